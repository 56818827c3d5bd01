//! What comes back from GitHub, and whether it wakes the agent.

use super::draft::Draft;
use super::{Event, Feedback, HoldKind, Stage, Task, Want};
use crate::preview::Change;
use crate::problem::counted;
use crate::{Digest, Problem};

impl Task {
    pub fn has_handled(&self, key: &Digest) -> bool {
        self.handled.iter().any(|handled| handled.key == *key)
    }
}

impl Draft {
    /// All of it makes one repair. The same trouble on head after head has a budget of its own, since each
    /// delivery in between starts the local rounds again.
    pub(super) fn take_wants(&mut self, mut wants: Vec<Want>) -> Option<()> {
        wants.retain(|want| !self.task.has_handled(&want.mark.key));
        let budget = self.task.contract.as_ref()?.budget.repair_rounds as usize;
        let tries = |want: &Want| {
            self.task.handled.iter().filter(|handled| handled.trouble == want.mark.trouble && handled.counts).count()
        };
        if self.task.stage == Stage::Monitoring {
            wants.first()?;
            if wants.iter().any(|want| tries(want) >= budget) {
                let hint = format!(
                    "{} gives the agent new rounds\n{} with a note guides it",
                    self.command("retry"),
                    self.command("steer")
                );
                self.hold(
                    HoldKind::Failed,
                    Problem::new(
                        format!("the same trouble is back on GitHub after {}", counted(budget, "repair")),
                        hint,
                    ),
                );
                return Some(());
            }
            self.emit(Event::RepairBegan);
            self.emit(Event::RoundsRenewed);
        }
        for Want { mark, feedback } in wants {
            self.emit(Event::Handled(mark));
            self.give(feedback);
        }
        self.enter(Stage::Implementing);
        Some(())
    }

    /// Someone else has pushed to the task's branch. Their head is verified like one of ours.
    pub(super) fn adopt_head(&mut self, change: Change) {
        let has_undelivered_work = self.task.head() != self.task.delivered.as_ref();
        let head = change.head.clone();
        self.void("the branch has moved", |_| true);
        self.emit(Event::HeadAdopted(change));
        if has_undelivered_work {
            self.give(Feedback::HeadMoved { head });
        }
        self.enter(if has_undelivered_work { Stage::Implementing } else { Stage::Verifying });
    }
}
