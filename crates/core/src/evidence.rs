//! What was run or reviewed on which commit, and what that adds up to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::argv::Argv;
use crate::contract::Contract;
use crate::problem::some_of;
use crate::{CommitId, Digest, TreeId};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    pub kind: Kind,
    pub name: String,
    pub commit: CommitId,
    pub tree: TreeId,
    pub status: Status,
    /// Absent if nothing was started.
    #[serde(flatten)]
    pub run: Option<Run>,
    /// Why nothing was started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The run is an earlier one, with the same inputs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trial: Option<Box<Trial>>,
}

/// Another run of a check, which says what its result means.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub shows: Shows,
    pub run: Run,
    /// Of the change's new or altered tests, those that the run names as failing, and the others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failing: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shows {
    /// It passes on the base.
    BrokenByChange,
    /// Each of its failures is on the base too.
    AlreadyBroken,
    /// It fails on the base too, but here it has other failures.
    BrokenOtherwise,
    /// It passed when it was run again.
    Flaky,
    /// The change's tests fail on the base's code.
    Fixed,
    /// The change's tests pass on the base's code.
    ProvesNothing,
    /// The base's code fails with the change's tests just as it does without them.
    Unclear,
}

impl Evidence {
    pub fn shows(&self) -> Option<Shows> {
        self.trial.as_ref().map(|trial| trial.shows)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.status, Status::Failed | Status::TimedOut)
    }

    /// Whether it is a failure that the agent should repair.
    pub fn blames_change(&self) -> bool {
        self.has_failed() && !matches!(self.shows(), Some(Shows::AlreadyBroken | Shows::Flaky))
    }

    /// Follows the status.
    pub fn meaning(&self) -> Option<String> {
        let Trial { shows, failing, others, .. } = self.trial.as_deref()?;
        let named = |tests: &[String]| if tests.is_empty() { String::new() } else { format!(" ({})", some_of(tests)) };
        Some(match shows {
            Shows::BrokenByChange => "broken by this change: it passes on the base".into(),
            Shows::AlreadyBroken => {
                "already broken: it fails in the same way on the base, so it may not have tested this change".into()
            }
            Shows::BrokenOtherwise => "it fails on the base too, but has new failures here".into(),
            Shows::Flaky => "flaky: it passed when it was run again; the cause may be old or new".into(),
            Shows::Fixed if others.is_empty() => {
                format!("the change's tests{} fail on the base's code and pass here", named(failing))
            }
            Shows::Fixed if failing.is_empty() => {
                format!("the change's tests{} fail or do not build on the base's code, and pass here", named(others))
            }
            Shows::Fixed => format!(
                "some of the change's tests{} fail on the base's code and pass here; the others{} are not among the failures there, and so prove nothing",
                named(failing),
                named(others)
            ),
            Shows::ProvesNothing => {
                format!("the change's tests{} prove nothing: they pass on the base's code too", named(others))
            }
            Shows::Unclear => "the change's tests prove nothing: the base fails alike with them and without".into(),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub argv: Argv,
    pub confinement: Confinement,
    pub exit_code: Option<i32>,
    pub millis: u64,
    pub output: Digest,
    /// The middle of the output was dropped.
    pub truncated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Setup,
    Check,
    Format,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Confinement {
    Sandboxed,
    Unconfined,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    Passed,
    Failed,
    TimedOut,
    /// The fault lies with the machine, not with the change.
    CouldNotRun,
    /// Something before it did not pass.
    Skipped,
    /// The change touches none of its `paths`, so it was not run and is not required.
    Unaffected,
    /// The contract has no checks.
    Absent,
}

impl Status {
    pub fn words(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
            Self::CouldNotRun => "could not run",
            Self::Skipped => "was skipped",
            Self::Unaffected => "was skipped, since the change touches none of its paths",
            Self::Absent => "none found",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict<'a> {
    Passed,
    /// There is nothing to run. The operator may deliver, and is told.
    NoChecks,
    /// Each of these also fails on the base, or is flaky. The operator may deliver, and is told.
    Excused(Vec<&'a Evidence>),
    Failed(Vec<&'a Evidence>),
    CouldNotRun(&'a Evidence),
    Pending,
}

/// Only evidence for exactly this commit counts.
pub fn verdict<'a>(contract: &Contract, evidence: &'a [Evidence], commit: &CommitId) -> Verdict<'a> {
    let own = || evidence.iter().filter(|item| item.commit == *commit && item.kind != Kind::Format);
    if contract.checks.is_empty() {
        return if own().any(|item| item.status == Status::Absent) { Verdict::NoChecks } else { Verdict::Pending };
    }
    if let Some(item) = own().find(|item| item.status == Status::CouldNotRun) {
        return Verdict::CouldNotRun(item);
    }
    let failed: Vec<_> = own().filter(|item| item.has_failed()).collect();
    let is_settled = |name: &str| {
        own().any(|item| {
            (item.kind, item.name.as_str()) == (Kind::Check, name)
                && match item.status {
                    Status::Passed | Status::Unaffected => true,
                    _ => matches!(item.shows(), Some(Shows::AlreadyBroken | Shows::BrokenOtherwise | Shows::Flaky)),
                }
        })
    };
    let has_set_up = failed.iter().all(|item| item.kind == Kind::Check);
    match has_set_up && contract.checks.iter().all(|check| is_settled(&check.name)) {
        true if failed.is_empty() => Verdict::Passed,
        true => Verdict::Excused(failed),
        false if failed.iter().any(|item| item.blames_change()) => Verdict::Failed(failed),
        false => Verdict::Pending,
    }
}

/// The log's record of a [`ReviewReport`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub commit: CommitId,
    pub report: Digest,
    pub findings: usize,
    pub blocking: usize,
}

// The doc comments on the fields go to the model, as the descriptions in its output schema.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct ReviewReport {
    /// What the change does and whether it meets the request, in one or two sentences.
    pub summary: String,
    /// Empty if there is no objection.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Finding {
    /// True if the change must not be delivered as it is.
    pub blocking: bool,
    /// The path, with ":LINE" where there is one.
    pub location: String,
    /// What is wrong, and how to put it right. A replacement for just that line can go in a ```suggestion block.
    pub problem: String,
}
