//! Everything that can be asked of a task, and the one function that answers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::{Event, Feedback, Incoming, Mark, Request, Stage, Task};
use crate::approval::Scope;
use crate::contract::Contract;
use crate::evidence::{Evidence, Review};
use crate::preview::{Action, Change, Escalation, Landing, Launch};
use crate::pull::Waiting;
use crate::remote::Receipt;
use crate::transcript::{Role, Usage};
use crate::{ApprovalId, CommitId, Digest, Problem, TaskId, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Command {
    Order(Order),
    /// From the effect that was started at `step`.
    Report {
        step: u64,
        report: Report,
    },
    /// What became of the open write. It counts whatever has happened to the task since.
    Settle {
        key: Digest,
        settlement: Settlement,
    },
    /// What an agent said and spent. It too counts after a pause or a cancel.
    Transcribe {
        role: Role,
        entries: Vec<Digest>,
        usage: Usage,
    },
    /// The digest of the policy as it is now.
    SeePolicy(Digest),
    /// Whatever was working on the task has stopped, through a halt or a restart.
    Interrupt,
    Collect,
}

/// What the operator asks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Order {
    Approve {
        id: ApprovalId,
        digest: Digest,
        scope: Scope,
    },
    Decline {
        id: ApprovalId,
        note: Option<Digest>,
    },
    Reword {
        id: ApprovalId,
        title: Digest,
        body: Digest,
    },
    /// A fresh read has shown that this pending approval no longer fits.
    Outdate {
        id: ApprovalId,
        why: String,
    },
    Steer {
        note: Digest,
    },
    Pause,
    /// The operator wants the worktree to themselves.
    TakeOver,
    HandBack {
        note: Option<Digest>,
    },
    Resume,
    Cancel,
    Retry {
        replan: bool,
    },
}

/// What an effect has found or needs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Report {
    /// It cannot go on.
    Stuck(Problem),
    Assessed(Box<Contract>),
    CheckedOut(PathBuf),
    WorktreeLost,
    SetUp,
    BaseMerged(Incoming),
    BaseApplied,

    ThreadStarted(String),
    TurnEnded {
        heard: usize,
        summary: Digest,
    },
    AskRuntime(Escalation),
    AskCommand(Launch),
    /// It is about to act on a granted `runtime` or `command` approval.
    Use(ApprovalId),
    /// The agent no longer waits for this approval.
    Withdraw(ApprovalId),

    Committed(Change),
    /// The worktree holds what the last commit holds.
    Unchanged,
    /// The worktree holds what the base holds.
    Empty {
        left_out: Vec<String>,
    },
    Unresolved(Vec<String>),
    Ran(Evidence),
    Verified,
    Reviewed(Review),

    Proposed(Proposal),
    /// The task's branch has a pull request that the task did not open.
    PullFound(u64),
    Waiting(Waiting),
    /// Feedback from GitHub. From setup, it also says that setup is done.
    Wanted(Vec<Want>),
    HeadMoved(Change),
    Closed,
    /// The merge queue has merged it.
    Merged(CommitId),
    Landing(Box<Landing>),
    /// The change conflicts with the base, or stands on commits that the base no longer has.
    Conflict {
        base: CommitId,
    },
    MergedElsewhere,
    MergedWithout,
    /// The precondition holds, and it is about to write.
    Intend,
    /// The precondition no longer holds, for this reason.
    Stale(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposal {
    /// The merge-base with the target's own base branch.
    pub base: CommitId,
    pub commits: Vec<CommitId>,
    pub flags: Vec<String>,
    pub actions: Vec<Action>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Want {
    pub mark: Mark,
    pub feedback: Feedback,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Settlement {
    Done(Receipt),
    /// A fresh read showed that it no longer fits, for this reason. Nothing was sent, or GitHub refused it.
    Stale(String),
    /// Reading shows that it did not take effect and no longer can.
    NotDone,
    Refused(Problem),
    /// It may have taken effect. Settle it by reading, never by writing again.
    Unknown(Problem),
}

/// The new task as it is before its events, and those events.
pub fn create(id: TaskId, request: Request, policy: Digest, now: Timestamp) -> (Task, Vec<Event>) {
    let created = Event::Created { request: Box::new(request), policy };
    let task = Task::begin(id, now, &created).expect("a task starts with `Created`");
    let mut draft = Draft::new(&task, now);
    draft.emit(created);
    if task.request.errand.is_some() {
        draft.ask_again()
    } else {
        draft.enter(Stage::Assessing)
    }
    (task, draft.finish())
}

/// A refusal changes nothing.
pub fn decide(task: &Task, command: Command, now: Timestamp) -> Result<Vec<Event>, Problem> {
    let mut draft = Draft::new(task, now);
    match command {
        Command::Order(order) => draft.obey(order)?,
        Command::Report { step, report } => draft.accept(step, report)?,
        Command::Settle { key, settlement } => draft.settle(key, settlement)?,
        Command::Transcribe { role, entries, usage } => {
            entries.into_iter().for_each(|entry| draft.emit(Event::Transcribed { role, entry }));
            if usage != Usage::default() {
                draft.emit(Event::TokensUsed(usage));
            }
        }
        Command::SeePolicy(policy) => draft.see_policy(policy),
        Command::Interrupt => draft.interrupt("the process that asked has stopped"),
        Command::Collect if task.stage == Stage::Completed && !task.collected => draft.emit(Event::Collected),
        Command::Collect => return Err(draft.refuse("collected", "only a completed task is removed")),
    }
    Ok(draft.finish())
}
