//! The operator takes a task's worktree over, and hands it back.

use super::draft::Draft;
use super::{Event, Feedback, HoldKind, Stage};
use crate::{Digest, Problem};

impl Draft {
    pub(super) fn take_over(&mut self) -> Result<(), Problem> {
        self.refuse_rework("taken over")?;
        if self.task.is_held(HoldKind::Cancelled) {
            return Err(self.refuse("taken over", format!("{} takes it up again", self.command("retry"))));
        }
        if self.task.worktree.is_none() || self.task.stage < Stage::Preparing {
            return Err(self.refuse("taken over", "it has a worktree once its preparation is approved"));
        }
        if self.task.incoming.is_some() {
            return Err(self.refuse("taken over", "its base is being brought into the worktree; let it finish that"));
        }
        self.void("the operator took the task over", |_| true);
        self.emit(Event::TakenOver);
        let hint = format!("edit its worktree, then {}", self.command("hand-back"));
        self.hold(HoldKind::Paused, Problem::new("taken over by the operator", hint));
        Ok(())
    }

    /// The agent goes on only if it has something to do. The operator's edits are checked and reviewed like its own.
    pub(super) fn hand_back(&mut self, note: Option<Digest>) -> Result<(), Problem> {
        if !self.task.taken_over {
            return Err(self.refuse("handed back", format!("{} takes it over", self.command("take-over"))));
        }
        let has_notes = self.task.inbox.iter().any(|item| *item != Feedback::HandEdits);
        let turn_due = self.task.turn_due || has_notes || note.is_some();
        if !self.task.inbox.contains(&Feedback::HandEdits) {
            self.give(Feedback::HandEdits);
        }
        note.into_iter().for_each(|text| self.give(Feedback::Note { text }));
        self.renew_budget();
        self.emit(Event::Released);
        if self.task.stage > Stage::Preparing {
            self.enter(Stage::Implementing);
        }
        self.emit(Event::HandedBack { turn_due });
        Ok(())
    }
}
