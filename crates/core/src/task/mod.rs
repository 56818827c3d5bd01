//! The task machine: [`decide`] turns a command into events, [`Task::apply`] folds them into state, and
//! [`Task::next`] says what the engine should do about that state.

mod command;
mod draft;
mod effect;
mod event;
mod feedback;
mod hands;
mod operator;
mod outcome;
mod state;
#[cfg(test)]
pub(crate) mod tests;
mod wording;
mod writes;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::command::{Command, Order, Proposal, Report, Settlement, Want, create, decide};
pub use self::effect::Effect;
pub use self::event::Event;
pub use self::outcome::could_not_run;
pub use self::state::{Hold, HoldKind, Stage, State};
pub use self::wording::Wording;
use crate::approval::{Approval, Intent};
use crate::contract::Contract;
use crate::evidence::{Evidence, Review};
use crate::link::Link;
use crate::network::Hosts;
use crate::preview::{Change, Errand, Landing, Launch};
use crate::pull::Waiting;
use crate::remote::Receipt;
use crate::transcript::Usage;
use crate::{BranchName, CommitId, Digest, TaskId, Timestamp, TreeId};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub repository: PathBuf,
    pub base_branch: BranchName,
    pub title: String,
    pub goal: Digest,
    /// Absent means the agent that the settings choose.
    pub agent: Option<String>,
    pub plan: bool,
    pub github: Option<Link>,
    /// The task is only this write.
    pub errand: Option<Box<Errand>>,
    /// Git's identity variables, where the task was made.
    pub identity: BTreeMap<String, String>,
    /// Where in the repository it was made. Empty for the top.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
    /// A private commit of the operator's uncommitted work, which the task starts from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub working_tree: Option<CommitId>,
}

impl Request {
    /// The title of its issue or pull request, without the "#12 " before it.
    pub fn title_on_github(&self) -> Option<&str> {
        self.github.as_ref()?.source.number()?;
        Some(self.title.split_once(' ').map_or("", |(_, title)| title))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: TaskId,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub request: Request,
    pub stage: Stage,
    pub hold: Option<Hold>,
    /// Rises whenever work in progress loses its purpose. A report from an earlier step is refused.
    pub step: u64,
    /// The policy that the engine last saw for this repository.
    pub policy: Digest,

    /// The operator's notes on plans.
    pub notes: Vec<Digest>,
    pub contract: Option<Contract>,

    /// Those that are pending or granted.
    pub approvals: Vec<Approval>,
    pub approvals_asked: u32,
    /// Agent commands that the operator allowed for the rest of the task.
    pub standing: Vec<Digest>,
    /// The run that a `command` approval was last used for, until its evidence arrives.
    pub launched: Option<Launch>,
    /// Those that the operator has let setup reach, beside the contract's.
    #[serde(default, skip_serializing_if = "Hosts::is_empty")]
    pub hosts: Hosts,

    /// The commit of the base branch that the work should stand on.
    pub base: Option<CommitId>,
    pub worktree: Option<Worktree>,
    /// A merge of `base` that is built but not yet in the worktree.
    pub incoming: Option<Incoming>,
    /// Files that a merge of the base left with conflict markers.
    pub conflicts: Vec<String>,

    pub thread: Option<Thread>,
    pub turn_due: bool,
    /// The operator is editing the worktree.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub taken_over: bool,
    /// What the agent must hear. It leaves only when a turn that was told it has ended.
    pub inbox: Vec<Feedback>,
    /// Repair rounds since the operator last stepped in.
    pub repairs: u32,
    pub usage: Usage,

    pub change: Option<Change>,
    pub evidence: Vec<Evidence>,
    pub review: Option<Review>,
    pub delivered: Option<CommitId>,
    /// The base that `delivered` stands on.
    pub delivered_base: Option<CommitId>,
    pub landing: Option<Landing>,
    /// Whether `landing` was worked out since the task last began monitoring.
    pub landing_is_fresh: bool,

    /// The number of its pull request.
    pub pull: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wording: Option<Wording>,
    pub waiting: Option<Waiting>,
    /// Feedback from GitHub that the agent has been given.
    pub handled: Vec<Mark>,
    /// Review threads that the next delivery answers.
    pub threads: Vec<ReviewThread>,
    /// The heads that went into the merge queue.
    pub enqueued: Vec<CommitId>,
    pub has_heard_from_ci: bool,
    /// The agent's last words.
    pub summary: Option<Digest>,

    pub write: Option<OpenWrite>,
    /// Writes in a row that provably did nothing.
    pub misses: u32,
    pub writes_begun: u32,
    /// Idempotency keys of the writes that took effect.
    pub written: Vec<Digest>,

    pub ending: Option<Ending>,
    /// `gc` has removed the worktree.
    pub collected: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    pub path: PathBuf,
    /// The newest commit of the base branch whose content it holds.
    pub base: CommitId,
    /// The newest commit of the task's own branch whose content it holds.
    pub head: Option<CommitId>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Incoming {
    pub base: CommitId,
    pub head: Option<CommitId>,
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    pub id: String,
    /// A turn that was told the current contract has ended on it.
    pub briefed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Feedback {
    Note {
        text: Digest,
    },
    Checks {
        failed: Vec<Evidence>,
    },
    Findings {
        report: Digest,
    },
    /// The base has moved, and the change conflicts with it or fails on it.
    BaseMoved {
        base: CommitId,
    },
    /// Someone else has pushed to the task's branch.
    HeadMoved {
        head: CommitId,
    },
    /// The part of CI's logs that says what failed.
    Ci {
        names: Vec<String>,
        text: Digest,
    },
    /// A reviewer's words. Those in a thread get a reply.
    Comment {
        author: String,
        text: Digest,
        thread: Option<ReviewThread>,
    },
    /// The operator has had the worktree. It waits for the next turn, and starts none.
    HandEdits,
    /// Conflict markers are still in the worktree.
    Unresolved {
        paths: Vec<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewThread {
    pub id: String,
    /// Its first comment, and the newest that the agent was told.
    pub first: u64,
    pub last: u64,
    /// The head at that time.
    pub head: CommitId,
    pub path: String,
    /// The last words of the turn that heard it, or of a later one that heard the operator.
    pub answer: Option<Digest>,
}

/// Names one piece of feedback.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// It wakes the agent only once. For CI, this is the head and the failing set.
    pub key: Digest,
    /// The same without the head.
    pub trouble: Digest,
    /// Whether it counts against the budget. The operator's retry clears this.
    pub counts: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenWrite {
    pub intent: Intent,
    /// Reading did not settle it. Nothing is repeated, and it is read again when the operator resumes.
    pub unknown: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Ending {
    Merged {
        commit: CommitId,
        race: Option<String>,
    },
    /// `left_out` names what the agent made that git ignores.
    NoChange {
        left_out: Vec<String>,
    },
    /// The base branch came to hold the change without Patchwright.
    MergedElsewhere,
    /// Its pull request was merged before the last commit reached it.
    MergedWithout,
    /// Its pull request was closed without a merge.
    Closed,
    Reviewed,
    /// Nothing could be written to GitHub.
    DeliveredToClone,
    /// Of an errand.
    Done {
        receipt: Receipt,
    },
}

impl Task {
    pub fn pending(&self) -> impl Iterator<Item = &Approval> {
        self.approvals.iter().filter(|approval| approval.is_pending())
    }

    pub fn head(&self) -> Option<&CommitId> {
        self.change.as_ref().map(|change| &change.head)
    }

    /// What the next commit goes on top of, if not the base.
    pub fn parent(&self) -> Option<&CommitId> {
        self.delivered.as_ref().or_else(|| Some(&self.contract.as_ref()?.start.as_ref()?.head))
    }

    /// The review of the current head.
    pub fn current_review(&self) -> Option<&Review> {
        self.review.as_ref().filter(|review| Some(&review.commit) == self.head())
    }
}
