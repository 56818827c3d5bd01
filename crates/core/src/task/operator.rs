//! The operator's orders.

use super::draft::Draft;
use super::{Event, Feedback, HoldKind, Order, Stage};
use crate::approval::{Approval, Scope};
use crate::preview::{Class, Subject};
use crate::{ApprovalId, Digest, Problem};

impl Draft {
    pub(super) fn obey(&mut self, order: Order) -> Result<(), Problem> {
        match order {
            Order::Approve { id, digest, scope } => self.approve(id, &digest, scope),
            Order::Decline { id, note } => self.decline(id, note),
            Order::Outdate { id, why } => self.find_pending(&id).map(|_| self.stale(&why)),
            Order::Reword { id, title, body } => self.reword(&id, title, body),
            _ if self.task.stage == Stage::Completed => Err(self.refuse("changed", "start a new task")),
            Order::TakeOver => self.take_over(),
            Order::HandBack { note } => self.hand_back(note),
            Order::Resume | Order::Retry { replan: false } if self.task.taken_over => self.hand_back(None),
            Order::Retry { .. } if self.task.taken_over => {
                Err(self.refuse("planned again", format!("{} comes first", self.command("hand-back"))))
            }
            Order::Steer { note } => self.steer(note),
            Order::Pause => self.pause(),
            Order::Resume => self.resume(),
            Order::Cancel => {
                if !self.task.is_held(HoldKind::Cancelled) {
                    self.cancel("cancelled by the operator");
                }
                Ok(())
            }
            Order::Retry { replan } => self.retry(replan),
        }
    }

    pub(super) fn find_pending(&self, id: &ApprovalId) -> Result<Approval, Problem> {
        let found = self.task.pending().find(|approval| approval.id == *id).cloned();
        found.ok_or_else(|| {
            Problem::new(format!("approval {id} is not pending"), "`patchwright approval list` shows what is")
        })
    }

    fn approve(&mut self, id: ApprovalId, digest: &Digest, scope: Scope) -> Result<(), Problem> {
        let approval = self.find_pending(&id)?;
        if approval.digest != *digest {
            let hint = format!("`patchwright approval show {id}` shows what it covers, and its digest");
            return Err(Problem::new(format!("that is not the digest of approval {id}"), hint));
        }
        let can_stand = matches!(&approval.preview.subject, Subject::Runtime(asked) if asked.standing_key().is_some());
        if scope == Scope::Task && !can_stand {
            let message = "only an agent's command can be approved for the whole task";
            return Err(Problem::new(message, "approve it once instead"));
        }
        self.emit(Event::ApprovalGranted { id: id.clone(), scope });
        match approval.class() {
            Class::Preparation => {
                self.emit(Event::ApprovalUsed { id });
                self.enter(Stage::Preparing);
            }
            Class::Delivery => self.enter(Stage::Delivering),
            Class::Merge => self.enter(Stage::Merging),
            Class::Runtime | Class::Command => {}
        }
        Ok(())
    }

    fn decline(&mut self, id: ApprovalId, note: Option<Digest>) -> Result<(), Problem> {
        let approval = self.find_pending(&id)?;
        self.emit(Event::ApprovalDeclined { id, note: note.clone() });
        let what = match (approval.preview.subject, note) {
            (Subject::Errand(_), _) => {
                self.cancel("it was declined");
                return Ok(());
            }
            (subject, Some(note)) => {
                // The effect that asked to run a command would otherwise ask again without the note.
                if subject.class() == Class::Command {
                    self.emit(Event::Interrupted);
                }
                return self.steer(note);
            }
            (Subject::Runtime(_), None) => return Ok(()),
            (Subject::Preparation(_), None) => {
                self.cancel("the plan was declined");
                return Ok(());
            }
            (Subject::Command(launch), None) if !launch.hosts.is_empty() => {
                format!("letting {} reach {}", launch.name, launch.hosts.names().join(", "))
            }
            (Subject::Command(launch), None) => format!("running {}", launch.name),
            (subject, None) => format!("the {}", subject.class()),
        };
        let (resume, steer) = (self.command("resume"), self.command("steer"));
        let hint = format!("{resume} asks again\n{steer} with a note sends it back to the agent");
        self.hold(HoldKind::Blocked, Problem::new(format!("{what} was declined"), hint));
        Ok(())
    }

    fn steer(&mut self, note: Digest) -> Result<(), Problem> {
        if self.task.is_held(HoldKind::Cancelled) {
            return Err(self.refuse("steered", format!("{} takes it up again", self.command("retry"))));
        }
        self.refuse_rework("steered")?;
        if self.task.hold.is_some() && !self.task.is_held(HoldKind::Paused) {
            self.emit(Event::Released);
        }
        self.void("the operator sent a note", |approval| !approval.class().is_in_flight());
        if self.task.stage < Stage::Preparing || self.task.only_reviews() {
            self.emit(Event::PlanNoted { text: note });
            self.enter(Stage::Assessing);
            return Ok(());
        }
        self.emit(Event::FeedbackGiven(Feedback::Note { text: note }));
        self.renew_budget();
        // A turn that is running, or about to, reads the inbox by itself.
        if self.task.stage != Stage::Preparing && !self.task.turn_due {
            self.enter(Stage::Implementing);
        }
        Ok(())
    }

    fn pause(&mut self) -> Result<(), Problem> {
        match self.task.hold.as_ref().map(|hold| hold.kind) {
            Some(HoldKind::Paused) => {}
            Some(_) => return Err(self.refuse("paused", "it is not running")),
            None => {
                let hint = format!("{} carries on", self.command("resume"));
                self.hold(HoldKind::Paused, Problem::new("paused by the operator", hint));
            }
        }
        Ok(())
    }

    fn resume(&mut self) -> Result<(), Problem> {
        match self.task.hold.as_ref().map(|hold| hold.kind) {
            Some(HoldKind::Paused | HoldKind::Blocked) => self.release(),
            Some(_) => return Err(self.refuse("resumed", format!("{} takes it up again", self.command("retry")))),
            None => {}
        }
        Ok(())
    }

    fn cancel(&mut self, reason: &str) {
        let hint = format!("its work is kept; {} takes it up again", self.command("retry"));
        self.hold(HoldKind::Cancelled, Problem::new(reason, hint));
    }

    fn retry(&mut self, replan: bool) -> Result<(), Problem> {
        if self.task.hold.is_none() && !(replan && self.task.is_at_rest()) {
            return Err(self.refuse("retried", format!("it has not stopped; {} stops it", self.command("cancel"))));
        }
        self.renew_budget();
        if replan {
            self.refuse_rework("planned again")?;
            self.void("the task is being planned again", |_| true);
            if self.task.hold.is_some() {
                self.emit(Event::Released);
            }
            self.enter(Stage::Assessing);
            return Ok(());
        }
        let objection = self.task.current_review().filter(|review| review.blocking > 0);
        let objection = objection
            .filter(|_| self.task.stage == Stage::Reviewing && !self.task.only_reviews())
            .map(|review| review.report.clone());
        self.release();
        if let Some(report) = objection {
            self.repair([Feedback::Findings { report }]);
        }
        Ok(())
    }

    pub(super) fn renew_budget(&mut self) {
        if self.task.repairs > 0 || self.task.handled.iter().any(|mark| mark.counts) {
            self.emit(Event::BudgetRenewed);
        }
    }

    pub(super) fn refuse_rework(&self, what: &str) -> Result<(), Problem> {
        if self.task.request.errand.is_some() {
            return Err(Problem::new(
                format!("task {} is a single write, so it cannot be {what}", self.task.id),
                "cancel it, and propose another",
            ));
        }
        let Some(write) = &self.task.write else { return Ok(()) };
        let message = format!(
            "task {} cannot be {what} until it is known whether this was done: {}",
            self.task.id, write.intent.action
        );
        Err(Problem::new(message, format!("{} shows where it stands", self.command("show"))))
    }
}
