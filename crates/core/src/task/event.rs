//! What the log records, and what each record does to a task. This is a stored format.

use serde::{Deserialize, Serialize};

use super::{
    Ending, Feedback, Hold, Incoming, Mark, OpenWrite, Request, Settlement, Stage, Task, Thread, Wording, Worktree,
};
use crate::approval::{Approval, Intent, Scope, Status};
use crate::contract::Contract;
use crate::evidence::{Evidence, Review};
use crate::link::PullMode;
use crate::network::Hosts;
use crate::preview::{Change, Landing, Preview, Subject};
use crate::pull::Waiting;
use crate::remote::Mutation;
use crate::transcript::{Role, Usage};
use crate::{ApprovalId, CommitId, Digest, TaskId, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    Created {
        request: Box<Request>,
        policy: Digest,
    },
    Entered {
        stage: Stage,
    },
    Held(Hold),
    Released,
    /// The operator stepped in, so the repair budget starts again.
    BudgetRenewed,
    /// Feedback from GitHub starts new local rounds.
    RoundsRenewed,
    /// The process that was working on the task is gone.
    Interrupted,
    PolicyChanged {
        policy: Digest,
    },
    PlanNoted {
        text: Digest,
    },
    Assessed(Box<Contract>),

    ApprovalRequested {
        id: ApprovalId,
        digest: Digest,
        preview: Box<Preview>,
    },
    ApprovalGranted {
        id: ApprovalId,
        scope: Scope,
    },
    ApprovalUsed {
        id: ApprovalId,
    },
    ApprovalDeclined {
        id: ApprovalId,
        note: Option<Digest>,
    },
    ApprovalVoided {
        id: ApprovalId,
        why: String,
    },
    /// The agent ran a command that the operator had allowed for the whole task.
    StandingUsed {
        command: Digest,
    },

    CheckedOut(Worktree),
    WorktreeLost,
    BaseAdopted {
        base: CommitId,
    },
    BaseMerged(Incoming),
    BaseApplied,

    ThreadStarted {
        id: String,
    },
    Transcribed {
        role: Role,
        entry: Digest,
    },
    TokensUsed(Usage),
    FeedbackGiven(Feedback),
    RepairBegan,
    TakenOver,
    /// Unless a turn is due, the worktree is committed as it is.
    HandedBack {
        turn_due: bool,
    },
    /// The turn was told this many items of the inbox.
    TurnEnded {
        heard: usize,
        summary: Digest,
    },

    Committed(Change),
    EvidenceRecorded(Evidence),
    Reviewed(Review),
    Delivered {
        head: CommitId,
    },
    PullFound {
        number: u64,
    },
    Reworded(Wording),
    Waited(Waiting),
    Handled(Mark),
    HeadAdopted(Change),
    ThreadsAnswered,
    LandingFound(Box<Landing>),
    WriteIntended(Box<Intent>),
    WriteSettled {
        key: Digest,
        settlement: Settlement,
    },
    Ended(Ending),
    Collected,
}

impl Event {
    /// Whether projections stay as they are. Transcripts are most of the log, and they change nothing.
    pub fn is_inert(&self) -> bool {
        matches!(self, Self::Transcribed { .. })
    }

    /// The stored text that a reader of the log wants beside the event.
    pub fn text(&self) -> Option<&Digest> {
        match self {
            Self::Created { request, .. } => Some(&request.goal),
            Self::PlanNoted { text }
            | Self::FeedbackGiven(
                Feedback::Note { text } | Feedback::Ci { text, .. } | Feedback::Comment { text, .. },
            ) => Some(text),
            Self::StandingUsed { command } => Some(command),
            Self::Transcribed { entry, .. } => Some(entry),
            // A pass gets its trial later, in a record of its own.
            Self::EvidenceRecorded(Evidence {
                trial: Some(trial), status: crate::evidence::Status::Passed, ..
            }) => Some(&trial.run.output),
            Self::EvidenceRecorded(evidence) => evidence.run.as_ref().map(|run| &run.output),
            Self::Reviewed(review) => Some(&review.report),
            _ => None,
        }
    }
}

impl Task {
    /// The state after a task's first event, which must be `Created`.
    pub fn begin(id: TaskId, at: Timestamp, event: &Event) -> Option<Self> {
        let Event::Created { request, policy } = event else { return None };
        Some(Self {
            id,
            created_at: at,
            updated_at: at,
            request: Request::clone(request),
            stage: Stage::Discovered,
            hold: None,
            step: 0,
            policy: policy.clone(),
            notes: vec![],
            contract: None,
            approvals: vec![],
            approvals_asked: 0,
            standing: vec![],
            launched: None,
            hosts: Hosts::default(),
            base: None,
            worktree: None,
            incoming: None,
            conflicts: vec![],
            thread: None,
            turn_due: false,
            taken_over: false,
            inbox: vec![],
            repairs: 0,
            usage: Usage::default(),
            change: None,
            evidence: vec![],
            review: None,
            delivered: None,
            delivered_base: None,
            landing: None,
            landing_is_fresh: false,
            pull: None,
            wording: None,
            waiting: None,
            handled: vec![],
            threads: vec![],
            enqueued: vec![],
            has_heard_from_ci: false,
            summary: None,
            write: None,
            misses: 0,
            writes_begun: 0,
            written: vec![],
            ending: None,
            collected: false,
        })
    }

    /// Returns the approval that the event changed, for the approvals' own projection.
    pub fn apply(&mut self, at: Timestamp, event: &Event) -> Option<Approval> {
        if !event.is_inert() {
            self.updated_at = at;
        }
        match event {
            Event::Created { .. } | Event::Transcribed { .. } | Event::StandingUsed { .. } => {}
            Event::Entered { stage } => {
                self.stage = *stage;
                self.turn_due = *stage == Stage::Implementing;
                (self.landing_is_fresh, self.waiting) = (false, None);
                self.new_step();
            }
            Event::Held(hold) => {
                self.taken_over &= hold.kind != super::HoldKind::Cancelled;
                self.hold = Some(hold.clone());
                self.new_step();
            }
            Event::Released => {
                (self.hold, self.misses) = (None, 0);
                self.write.iter_mut().for_each(|write| write.unknown = false);
                self.new_step();
            }
            Event::BudgetRenewed => {
                self.repairs = 0;
                self.handled.iter_mut().for_each(|mark| mark.counts = false);
            }
            Event::RoundsRenewed => self.repairs = 0,
            Event::Interrupted => self.new_step(),
            Event::PolicyChanged { policy } => self.policy = policy.clone(),
            Event::PlanNoted { text } => self.notes.push(text.clone()),
            Event::Assessed(contract) => {
                self.base = Some(contract.start.as_ref().map_or(&contract.base, |start| &start.base).clone());
                let source = self.request.github.as_ref().map(|link| &link.source);
                if let Some((start, source)) = contract.start.as_ref().zip(source) {
                    self.change = Some(start.clone());
                    if source.mode() != Some(PullMode::Replace) {
                        (self.delivered, self.pull) = (Some(start.head.clone()), source.number());
                    }
                }
                self.contract = Some(Contract::clone(contract));
                // All of this belonged to the earlier contract, if there was one. The log keeps it.
                (self.evidence, self.standing, self.review, self.landing) = (vec![], vec![], None, None);
                self.thread.iter_mut().for_each(|thread| thread.briefed = false);
            }

            Event::ApprovalRequested { id, digest, preview } => {
                self.approvals_asked += 1;
                self.approvals.push(Approval {
                    id: id.clone(),
                    digest: digest.clone(),
                    preview: Preview::clone(preview),
                    requested_at: at,
                    status: Status::Pending,
                });
                return self.approvals.last().cloned();
            }
            Event::ApprovalGranted { id, scope } => {
                let approval = self.approvals.iter_mut().find(|approval| approval.id == *id)?;
                approval.status = Status::Granted { at };
                if let (Scope::Task, Subject::Runtime(escalation)) = (scope, &approval.preview.subject) {
                    self.standing.extend(escalation.standing_key());
                }
                return Some(approval.clone());
            }
            Event::ApprovalUsed { id } => {
                let approval = self.close(id, Status::Used)?;
                if let Subject::Command(launch) = &approval.preview.subject {
                    self.launched = Some(launch.clone());
                    self.hosts.extend(&launch.hosts);
                }
                return Some(approval);
            }
            Event::ApprovalDeclined { id, .. } => return self.close(id, Status::Declined),
            Event::ApprovalVoided { id, why } => return self.close(id, Status::Void { why: why.clone() }),

            Event::CheckedOut(worktree) => self.worktree = Some(worktree.clone()),
            Event::WorktreeLost => (self.worktree, self.incoming, self.conflicts) = (None, None, vec![]),
            Event::BaseAdopted { base } => self.base = Some(base.clone()),
            Event::BaseMerged(incoming) => self.incoming = Some(incoming.clone()),
            Event::BaseApplied => {
                let incoming = self.incoming.take()?;
                let worktree = self.worktree.as_mut()?;
                (worktree.base, worktree.head) = (incoming.base, incoming.head);
                self.conflicts.extend(incoming.conflicts);
            }

            Event::ThreadStarted { id } => self.thread = Some(Thread { id: id.clone(), briefed: false }),
            Event::TokensUsed(usage) => self.usage += *usage,
            Event::FeedbackGiven(feedback) => {
                if let Feedback::Comment { thread: Some(thread), .. } = feedback {
                    self.threads.retain(|known| known.id != thread.id);
                    self.threads.push(thread.clone());
                }
                self.has_heard_from_ci |= matches!(feedback, Feedback::Ci { .. });
                self.inbox.push(feedback.clone());
            }
            Event::RepairBegan => self.repairs += 1,
            Event::TakenOver => self.taken_over = true,
            Event::HandedBack { turn_due } => (self.taken_over, self.turn_due) = (false, *turn_due),
            Event::TurnEnded { heard, summary } => {
                self.summary = Some(summary.clone());
                for feedback in self.inbox.drain(..self.inbox.len().min(*heard)) {
                    let is_answered = |thread: &&mut super::ReviewThread| match &feedback {
                        Feedback::Comment { thread: Some(heard), .. } => heard.id == thread.id,
                        other => matches!(other, Feedback::Note { .. }),
                    };
                    self.threads
                        .iter_mut()
                        .filter(is_answered)
                        .for_each(|thread| thread.answer = Some(summary.clone()));
                }
                self.turn_due = !self.inbox.is_empty();
                self.thread.iter_mut().for_each(|thread| thread.briefed = true);
            }

            Event::Committed(change) => {
                self.change = Some(change.clone());
                self.conflicts.clear();
            }
            Event::EvidenceRecorded(new) => {
                self.evidence.retain(|old| (old.kind, &old.name, &old.commit) != (new.kind, &new.name, &new.commit));
                self.evidence.push(new.clone());
                self.launched = None;
            }
            Event::Reviewed(review) => self.review = Some(review.clone()),
            Event::Delivered { head } => {
                self.delivered = Some(head.clone());
                self.worktree.iter_mut().for_each(|worktree| worktree.head = Some(head.clone()));
                self.delivered_base = self.change.as_ref().map(|change| change.base.clone());
            }
            Event::PullFound { number } => self.pull = Some(*number),
            Event::Reworded(wording) => self.wording = Some(wording.clone()),
            Event::Waited(waiting) => self.waiting = Some(waiting.clone()),
            Event::Handled(mark) => self.handled.push(mark.clone()),
            Event::HeadAdopted(change) => {
                (self.delivered, self.base) = (Some(change.head.clone()), Some(change.base.clone()));
                self.change = Some(change.clone());
            }
            Event::ThreadsAnswered => self.threads.clear(),
            Event::LandingFound(landing) => {
                self.landing = Some(Landing::clone(landing));
                self.has_heard_from_ci |= !landing.remote_checks.is_empty();
                self.waiting = None;
                self.landing_is_fresh = true;
            }
            Event::WriteIntended(intent) => {
                self.writes_begun += 1;
                self.write = Some(OpenWrite { intent: Intent::clone(intent), unknown: false });
            }
            Event::WriteSettled { key, settlement } => match settlement {
                Settlement::Unknown(_) => self.write.as_mut()?.unknown = true,
                Settlement::NotDone => (self.write, self.misses) = (None, self.misses + 1),
                Settlement::Stale(_) | Settlement::Refused(_) => self.write = None,
                Settlement::Done(receipt) => {
                    match self.write.take()?.intent.action.mutation() {
                        Some(Mutation::CreatePull { .. }) if self.request.errand.is_none() => self.pull = receipt.id,
                        Some(Mutation::Enqueue { pull, .. }) => self.enqueued.push(pull.head.clone()),
                        _ => {}
                    }
                    self.misses = 0;
                    self.written.push(key.clone());
                }
            },
            Event::Ended(ending) => {
                self.ending = Some(ending.clone());
                self.hold = None;
            }
            Event::Collected => self.collected = true,
        }
        None
    }

    fn new_step(&mut self) {
        self.step += 1;
        self.launched = None;
    }

    fn close(&mut self, id: &ApprovalId, status: Status) -> Option<Approval> {
        let index = self.approvals.iter().position(|approval| approval.id == *id)?;
        Some(Approval { status, ..self.approvals.remove(index) })
    }
}
