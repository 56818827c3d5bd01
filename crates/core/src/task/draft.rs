//! The events that one command gives rise to, and the moves that orders and reports share.

use super::{Ending, Event, Feedback, Hold, HoldKind, Stage, Task};
use crate::approval::Approval;
use crate::preview::{Class, Preview, Subject};
use crate::{ApprovalId, Digest, Problem, Timestamp};

/// Each event is applied as it is added, so that later rules see its effect.
pub(super) struct Draft {
    pub task: Task,
    pub now: Timestamp,
    events: Vec<Event>,
}

impl Draft {
    pub fn new(task: &Task, now: Timestamp) -> Self {
        Self { task: task.clone(), now, events: vec![] }
    }

    pub fn finish(self) -> Vec<Event> {
        self.events
    }

    pub fn emit(&mut self, event: Event) {
        self.task.apply(self.now, &event);
        self.events.push(event);
    }

    /// "task k3m9qz is completed, so it cannot be `what`"
    pub fn refuse(&self, what: &str, hint: impl Into<String>) -> Problem {
        Problem::new(format!("task {} is {}, so it cannot be {what}", self.task.id, self.task.state()), hint)
    }

    /// "`patchwright task retry k3m9qz`"
    pub fn command(&self, verb: &str) -> String {
        format!("`patchwright task {verb} {}`", self.task.id)
    }

    pub fn enter(&mut self, stage: Stage) {
        self.void("the task has moved on", |approval| approval.class().is_in_flight());
        self.emit(Event::Entered { stage });
    }

    pub fn void(&mut self, why: &str, which: impl Fn(&Approval) -> bool) {
        let ids: Vec<_> = self.task.approvals.iter().filter(|approval| which(approval)).map(|a| a.id.clone()).collect();
        ids.into_iter().for_each(|id| self.emit(Event::ApprovalVoided { id, why: why.into() }));
    }

    pub fn ask(&mut self, subject: Subject) {
        let preview = Preview {
            task: self.task.id.clone(),
            repository: self.task.request.repository.clone(),
            policy: self.task.policy.clone(),
            contract: self.task.contract.as_ref().map(Digest::of_value),
            subject,
        };
        let id = ApprovalId::new(&self.task.id, self.task.approvals_asked + 1);
        self.emit(Event::ApprovalRequested { id, digest: preview.digest(), preview: Box::new(preview) });
    }

    /// A paused or blocked task keeps a grant for a write, which lapses by itself.
    pub fn hold(&mut self, kind: HoldKind, reason: Problem) {
        let keeps_grant = matches!(kind, HoldKind::Paused | HoldKind::Blocked);
        let why = format!("the task was {}", super::State::Held(kind));
        self.void(&why, |approval| !keeps_grant || approval.is_pending() || approval.class().is_in_flight());
        self.emit(Event::Held(Hold { kind, reason }));
    }

    pub fn release(&mut self) {
        self.emit(Event::Released);
        if self.task.approvals.is_empty() {
            self.ask_again();
        }
    }

    /// With the stage's approval gone, steps back to where its preview is made.
    /// An open write is settled first, and comes here afterwards if it did not take effect.
    pub fn ask_again(&mut self) {
        if let Some(errand) = self.task.request.errand.clone() {
            if self.task.hold.is_none() && self.task.write.is_none() {
                let subject = Subject::Errand(errand);
                self.enter(if subject.class() == Class::Merge {
                    Stage::AwaitingMergeApproval
                } else {
                    Stage::AwaitingDeliveryApproval
                });
                self.ask(subject);
            }
            return;
        }
        match self.task.stage {
            _ if self.task.write.is_some() => {}
            Stage::AwaitingPreparationApproval => self.enter(Stage::Assessing),
            Stage::AwaitingDeliveryApproval | Stage::Delivering => self.enter(Stage::Reviewing),
            Stage::Monitoring | Stage::AwaitingMergeApproval | Stage::Merging => self.enter(Stage::Monitoring),
            _ => {}
        }
    }

    pub fn interrupt(&mut self, why: &str) {
        if self.task.approvals.iter().any(|approval| approval.class().is_in_flight()) {
            self.void(why, |approval| approval.class().is_in_flight());
            self.emit(Event::Interrupted);
        }
    }

    pub fn see_policy(&mut self, policy: Digest) {
        const WHY: &str = "the policy has changed";
        if policy == self.task.policy || self.task.stage == Stage::Completed {
            return;
        }
        self.emit(Event::PolicyChanged { policy });
        self.interrupt(WHY);
        if !self.task.approvals.is_empty() {
            self.void(WHY, |_| true);
            self.ask_again();
        }
    }

    /// Sends the work back to the agent. Returns false, and changes nothing, if the budget is spent.
    pub fn repair(&mut self, feedback: impl IntoIterator<Item = Feedback>) -> bool {
        if self.task.contract.as_ref().is_none_or(|contract| self.task.repairs >= contract.budget.repair_rounds) {
            return false;
        }
        self.emit(Event::RepairBegan);
        feedback.into_iter().for_each(|feedback| self.give(feedback));
        self.enter(Stage::Implementing);
        true
    }

    pub fn give(&mut self, feedback: Feedback) {
        if let Feedback::BaseMoved { base } = &feedback {
            self.emit(Event::BaseAdopted { base: base.clone() });
        }
        self.emit(Event::FeedbackGiven(feedback));
    }

    pub fn end(&mut self, ending: Ending) {
        self.void("the task has ended", |_| true);
        self.emit(Event::Ended(ending));
        self.enter(Stage::Completed);
    }
}
