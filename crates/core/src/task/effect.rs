//! The one thing that the engine should be doing for a task. Recovery is nothing but asking again.

use super::{Stage, Task};
use crate::CommitId;
use crate::preview::Action;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// Fetch, read the base, plan, and draft the contract.
    Assess,
    CheckOut,
    /// Run the setup commands in the agent's worktree.
    SetUp,
    /// Merge the task's base, or what others pushed to its branch, with the worktree's files, in memory.
    MergeBase,
    /// Put that merge into the worktree.
    ApplyBase,
    Implement,
    Commit,
    Verify(CommitId),
    Review,
    /// Work out the writes that a delivery takes.
    Propose,
    /// Read the base branch or follow the pull request, and work out the merge.
    Inspect,
    /// Keep reading the pull request while its merge waits for the operator.
    Watch,
    Write(Action),
    /// Find out by reading whether the open write took effect.
    Settle(Action),
}

impl Task {
    pub fn next(&self) -> Option<Effect> {
        if let Some(write) = &self.write {
            return (!write.unknown).then(|| Effect::Settle(write.intent.action.clone()));
        }
        if self.hold.is_some() {
            return None;
        }
        let behind = self.worktree.as_ref().is_some_and(|worktree| {
            (Some(&worktree.base), worktree.head.as_ref()) != (self.base.as_ref(), self.parent())
        });
        Some(match self.stage {
            Stage::Assessing => Effect::Assess,
            Stage::Preparing | Stage::Implementing if self.incoming.is_some() => Effect::ApplyBase,
            Stage::Preparing | Stage::Implementing if behind => Effect::MergeBase,
            Stage::Preparing if self.worktree.is_none() && !self.only_reviews() => Effect::CheckOut,
            Stage::Preparing => Effect::SetUp,
            Stage::Implementing if self.turn_due => Effect::Implement,
            Stage::Implementing => Effect::Commit,
            Stage::Verifying => Effect::Verify(self.head()?.clone()),
            Stage::Reviewing if self.current_review().is_none() => Effect::Review,
            Stage::Reviewing => Effect::Propose,
            Stage::Monitoring if self.landing_is_fresh => Effect::Verify(self.landing.as_ref()?.checked.clone()),
            Stage::Monitoring => Effect::Inspect,
            Stage::Delivering | Stage::Merging => Effect::Write(self.next_action()?.clone()),
            Stage::AwaitingMergeApproval if self.pull.is_some() => Effect::Watch,
            Stage::Discovered
            | Stage::Planned
            | Stage::AwaitingPreparationApproval
            | Stage::AwaitingDeliveryApproval
            | Stage::AwaitingMergeApproval
            | Stage::Completed => return None,
        })
    }

    /// The first granted action that has not taken effect.
    pub(super) fn next_action(&self) -> Option<&Action> {
        let granted = self.approvals.iter().filter(|approval| !approval.is_pending());
        let mut actions = granted.flat_map(|approval| approval.preview.subject.actions());
        actions.find(|action| !self.written.contains(&action.key(&self.id)))
    }
}
