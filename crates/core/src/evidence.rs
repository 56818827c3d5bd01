//! What was run or reviewed on which commit, and what that adds up to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::argv::Argv;
use crate::contract::Contract;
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
    /// Setup did not pass.
    Skipped,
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
            Self::Absent => "none found",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict<'a> {
    Passed,
    /// There is nothing to run. The operator may deliver, and is told.
    NoChecks,
    Failed(Vec<&'a Evidence>),
    CouldNotRun(&'a Evidence),
    Pending,
}

/// Only evidence for exactly this commit counts.
pub fn verdict<'a>(contract: &Contract, evidence: &'a [Evidence], commit: &CommitId) -> Verdict<'a> {
    let own = || evidence.iter().filter(|item| item.commit == *commit);
    if contract.checks.is_empty() {
        return if own().any(|item| item.status == Status::Absent) { Verdict::NoChecks } else { Verdict::Pending };
    }
    if let Some(item) = own().find(|item| item.status == Status::CouldNotRun) {
        return Verdict::CouldNotRun(item);
    }
    let failed: Vec<_> = own().filter(|item| matches!(item.status, Status::Failed | Status::TimedOut)).collect();
    if !failed.is_empty() {
        return Verdict::Failed(failed);
    }
    let passed = |name: &str| own().any(|e| e.kind == Kind::Check && e.name == name && e.status == Status::Passed);
    if contract.checks.iter().all(|check| passed(&check.name)) { Verdict::Passed } else { Verdict::Pending }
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
