//! Where a task stands, and how to say so.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Ending, Task};
use crate::Problem;
use crate::problem::some_of;

/// The lifecycle, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stage {
    Discovered,
    Assessing,
    Planned,
    AwaitingPreparationApproval,
    Preparing,
    Implementing,
    Verifying,
    Reviewing,
    AwaitingDeliveryApproval,
    Delivering,
    Monitoring,
    AwaitingMergeApproval,
    Merging,
    Completed,
}

/// Stops a task without moving it from its stage.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub kind: HoldKind,
    pub reason: Problem,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HoldKind {
    Paused,
    /// Something outside the task must change first.
    Blocked,
    /// The agent's work did not succeed within the budget.
    Failed,
    Cancelled,
}

/// What the operator sees: the hold if there is one, else the stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum State {
    At(Stage),
    Held(HoldKind),
}

/// The name that it has in JSON.
impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(serde_json::to_value(self).map_err(|_| fmt::Error)?.as_str().ok_or(fmt::Error)?)
    }
}

impl Task {
    pub fn state(&self) -> State {
        self.hold.as_ref().map_or(State::At(self.stage), |hold| State::Held(hold.kind))
    }

    pub fn is_held(&self, kind: HoldKind) -> bool {
        self.state() == State::Held(kind)
    }

    /// Whether nothing more will happen to it without the operator.
    pub fn is_at_rest(&self) -> bool {
        self.next().is_none() || self.needs_operator()
    }

    /// Also while the engine goes on watching its pull request.
    pub fn needs_operator(&self) -> bool {
        self.pending().next().is_some()
            || self.hold.is_none() && self.waiting.as_ref().is_some_and(|waiting| waiting.needs_operator)
    }

    fn why_unchanged(&self, left_out: &[String]) -> String {
        match (&self.delivered, &self.change) {
            (Some(_), _) => "the agent undid its change; the task's branch still has what was delivered".into(),
            (None, Some(_)) => "the agent undid its change".into(),
            _ if left_out.is_empty() => "no change was needed: the agent left the files as they were".into(),
            _ => format!(
                "there is nothing to commit; git ignores what the agent made, which stays in the worktree: {}",
                some_of(left_out)
            ),
        }
    }

    /// Why it stands still, if it does.
    pub fn reason(&self) -> Option<String> {
        let branch = &self.request.base_branch;
        if let Some(hold) = &self.hold {
            let unknown = self.write.as_ref().is_some_and(|write| write.unknown) && hold.kind != HoldKind::Blocked;
            return Some(format!("{}{}", hold.reason.message, if unknown { "; delivery unknown" } else { "" }));
        }
        let raced =
            |race: &Option<String>| race.as_ref().map(|race| format!("; but meanwhile {race}")).unwrap_or_default();
        let waiting = self
            .waiting
            .as_ref()
            .zip(self.pull)
            .map(|(waiting, pull)| format!("pull request #{pull}: {}", waiting.words));
        Some(match &self.ending {
            Some(Ending::Merged { commit, race }) => {
                format!("merged into {branch} as {}{}", commit.short(), raced(race))
            }
            Some(Ending::NoChange { left_out }) => self.why_unchanged(left_out),
            Some(Ending::MergedElsewhere) => format!("{branch} already has the change"),
            Some(Ending::MergedWithout) => format!(
                "its pull request was merged without its last commit, which `patchwright task diff {}` still shows",
                self.id
            ),
            Some(Ending::Closed) => "its pull request was closed without a merge".into(),
            Some(Ending::Reviewed) => "the review was submitted".into(),
            Some(Ending::DeliveredToClone) => "its branch is in your clone, and nothing went to GitHub".into(),
            Some(Ending::Done { receipt }) => format!(
                "written{}{}",
                receipt.url.as_ref().map(|url| format!(", {url}")).unwrap_or_default(),
                raced(&receipt.race)
            ),
            None => self
                .pending()
                .next()
                .map(|approval| format!("waits for {} approval {}", approval.class(), approval.id))
                .or(waiting)?,
        })
    }
}
