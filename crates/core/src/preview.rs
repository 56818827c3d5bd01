//! Exactly what an approval covers. Its digest is the SHA-256 of its canonical JSON.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::argv::Argv;
use crate::contract::Contract;
use crate::evidence::{Confinement, Evidence, Review};
use crate::network::Hosts;
use crate::pull::RemoteCheck;
use crate::remote::{Mutation, Write};
use crate::{BranchName, CommitId, Digest, TaskId, TreeId};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    pub task: TaskId,
    pub repository: PathBuf,
    pub policy: Digest,
    /// Of the contract, and so of the instruction sources. Absent while the task is being planned.
    pub contract: Option<Digest>,
    pub subject: Subject,
}

impl Preview {
    pub fn digest(&self) -> Digest {
        Digest::of_value(self)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "class", rename_all = "camelCase")]
pub enum Subject {
    Preparation(Box<Contract>),
    Runtime(Escalation),
    Command(Launch),
    Delivery(Box<Delivery>),
    Merge(Box<Merge>),
    Errand(Box<Errand>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Class {
    Preparation,
    Runtime,
    Command,
    Delivery,
    Merge,
}

impl Class {
    /// Whether a live process waits for the answer, so that the request ends with it.
    pub fn is_in_flight(self) -> bool {
        matches!(self, Self::Runtime | Self::Command)
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Preparation => "preparation",
            Self::Runtime => "runtime",
            Self::Command => "command",
            Self::Delivery => "delivery",
            Self::Merge => "merge",
        })
    }
}

impl Subject {
    pub fn class(&self) -> Class {
        match self {
            Self::Preparation(_) => Class::Preparation,
            Self::Runtime(_) => Class::Runtime,
            Self::Command(_) => Class::Command,
            Self::Delivery(_) => Class::Delivery,
            Self::Merge(_) => Class::Merge,
            Self::Errand(errand) if errand.action.mutation().is_some_and(Mutation::is_merge) => Class::Merge,
            Self::Errand(_) => Class::Delivery,
        }
    }

    /// The outside writes that it covers, in order.
    pub fn actions(&self) -> &[Action] {
        match self {
            Self::Delivery(delivery) => &delivery.actions,
            Self::Merge(merge) => std::slice::from_ref(&merge.landing.action),
            Self::Errand(errand) => std::slice::from_ref(&errand.action),
            Self::Preparation(_) | Self::Runtime(_) | Self::Command(_) => &[],
        }
    }

    /// The stored texts that it refers to.
    pub fn texts(&self) -> Vec<&Digest> {
        match self {
            Self::Preparation(contract) => {
                [&contract.goal].into_iter().chain(&contract.notes).chain(&contract.plan).collect()
            }
            Self::Runtime(escalation) => [&escalation.text].into_iter().chain(&escalation.reason).collect(),
            Self::Delivery(delivery) => {
                delivery.actions.iter().flat_map(Action::texts).chain([&delivery.review.report]).collect()
            }
            Self::Errand(errand) => errand.action.texts(),
            Self::Command(_) | Self::Merge(_) => vec![],
        }
    }
}

/// Something that the agent asks for in the middle of a turn. Patchwright's own sandbox still holds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Escalation {
    pub kind: EscalationKind,
    /// The command or the patch.
    pub text: Digest,
    pub directory: String,
    pub reason: Option<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EscalationKind {
    Command,
    Edit,
}

impl Escalation {
    /// What "this exact command for this task" remembers.
    pub fn standing_key(&self) -> Option<Digest> {
        (self.kind == EscalationKind::Command).then(|| Digest::of_value(&(&self.text, &self.directory)))
    }
}

/// One run of a program that the contract alone does not cover.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub name: String,
    pub argv: Argv,
    pub directory: PathBuf,
    pub commit: CommitId,
    pub network: bool,
    pub confinement: Confinement,
    pub why: String,
    /// Hosts that setup was refused. Approving lets it reach them for the rest of the task.
    #[serde(default, skip_serializing_if = "Hosts::is_empty")]
    pub hosts: Hosts,
}

/// The engine's commit of the agent's work.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub head: CommitId,
    pub tree: TreeId,
    /// The merge-base with the base branch.
    pub base: CommitId,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    pub change: Change,
    /// The head that was delivered before.
    pub since: Option<CommitId>,
    /// Every commit that the target lacks, newest first.
    pub commits: Vec<CommitId>,
    pub evidence: Vec<Evidence>,
    pub review: Review,
    /// What policy wants pointed out.
    pub flags: Vec<String>,
    pub actions: Vec<Action>,
}

/// Where the base branch stands and where a merge would take it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    pub head: CommitId,
    pub base: CommitId,
    pub base_tree: TreeId,
    /// The head itself, if the merge is a fast-forward.
    pub result: CommitId,
    pub result_tree: TreeId,
    /// Every commit that the base branch gains, newest first.
    pub commits: Vec<CommitId>,
    /// The commit that needs evidence: the result, or the head where a merge queue or a waiver stands in.
    pub checked: CommitId,
    /// What GitHub reports for the head.
    pub remote_checks: Vec<RemoteCheck>,
    pub flags: Vec<String>,
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merge {
    pub landing: Landing,
    pub evidence: Vec<Evidence>,
}

/// One write that the operator proposes by hand. No agent works on it, and nothing verifies it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Errand {
    pub action: Action,
    /// The commits that it pushes or merges, newest first, and the two that show their change.
    pub commits: Vec<CommitId>,
    pub range: Option<(CommitId, CommitId)>,
    pub flags: Vec<String>,
    /// For a merge, what CI had reported on the head when it was proposed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote_checks: Option<Vec<RemoteCheck>>,
}

/// A write to the outside.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Action {
    /// Creates a branch in the operator's repository, or fast-forwards it from exactly `from`.
    AdvanceBranch { repository: PathBuf, branch: BranchName, from: Option<CommitId>, to: CommitId },
    /// Through the relay.
    Github(Box<Write>),
}

impl Action {
    pub fn mutation(&self) -> Option<&Mutation> {
        if let Self::Github(write) = self { Some(&write.mutation) } else { None }
    }

    /// The branch that it moves, and where to.
    pub fn advances(&self) -> Option<(&BranchName, &CommitId)> {
        match (self, self.mutation()) {
            (Self::AdvanceBranch { branch, to, .. }, _) | (_, Some(Mutation::Push { branch, to, .. })) => {
                Some((branch, to))
            }
            _ => None,
        }
    }

    pub fn texts(&self) -> Vec<&Digest> {
        self.mutation().map(Mutation::texts).unwrap_or_default()
    }

    /// The idempotency key. It does not depend on the approval, so approving again repeats nothing.
    pub fn key(&self, task: &TaskId) -> Digest {
        Digest::of_value(&(task, self))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AdvanceBranch { branch, from: None, to, .. } => write!(f, "create branch {branch} at {}", to.short()),
            Self::AdvanceBranch { branch, from: Some(from), to, .. } => {
                write!(f, "advance {branch} from {} to {}", from.short(), to.short())
            }
            Self::Github(write) => write.mutation.fmt(f),
        }
    }
}
