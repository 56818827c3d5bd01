//! From a preview to a write: what may be proposed, when it may start, and what follows from its outcome.

use super::draft::Draft;
use super::{Ending, Event, HoldKind, Proposal, Settlement, Stage};
use crate::approval::{Intent, LAPSED};
use crate::link::PullMode;
use crate::preview::{Action, Change, Delivery, Landing, Merge, Subject};
use crate::remote::{Mutation, Receipt};
use crate::{Digest, Problem};

/// Attempts at one write that provably did nothing.
const MOST_MISSES: u32 = 4;

impl Draft {
    /// Only the verified head may go out, only to the task's own branch, and never as a merge.
    fn is_fit_to_deliver(&self, action: &Action) -> bool {
        let own = self.task.contract.as_ref().map(|contract| &contract.branch).zip(self.task.head());
        match (action.mutation(), action.advances()) {
            (Some(Mutation::Review { pull, .. }), _) => Some(&pull.head) == self.task.head(),
            _ if self.task.only_reviews() => false,
            (Some(Mutation::CreatePull { branch, head, .. }), _) => Some((branch, head)) == own,
            (Some(Mutation::Reply { .. } | Mutation::ResolveThread { .. }), _) => true,
            (Some(Mutation::Push { rewinds: true, .. }), _) => false,
            (_, target) => target.is_some() && target == own,
        }
    }

    pub(super) fn propose(&mut self, Proposal { base, commits, flags, mut actions }: Proposal) -> Option<()> {
        let (change, review) = (self.task.change.clone()?, self.task.current_review()?.clone());
        let is_verified = self.is_verified(&change.head) || self.task.only_reviews();
        if !is_verified || !actions.iter().all(|action| self.is_fit_to_deliver(action)) {
            return None;
        }
        self.task.wording.iter().for_each(|wording| _ = wording.apply(&mut actions));
        actions.retain(|action| !self.task.written.contains(&action.key(&self.task.id)));
        if actions.is_empty() {
            return (self.task.delivered.as_ref() == Some(&change.head)).then(|| self.finish_delivery());
        }
        let (evidence, since) =
            (self.evidence_for(&change.head), self.task.delivered.clone().filter(|_| !self.task.only_reviews()));
        let change = Change { base, ..change };
        self.enter(Stage::AwaitingDeliveryApproval);
        self.ask(Subject::Delivery(Box::new(Delivery { change, since, commits, evidence, review, flags, actions })));
        Some(())
    }

    fn finish_delivery(&mut self) {
        if self.task.only_reviews() {
            return self.end(Ending::Reviewed);
        }
        if !self.task.threads.is_empty() {
            self.emit(Event::ThreadsAnswered);
        }
        self.enter(Stage::Monitoring);
    }

    pub(super) fn found_landing(&mut self, landing: Landing) -> Option<()> {
        let is_of_head = match &landing.action {
            Action::AdvanceBranch { branch, from, to, .. } => {
                (branch, from.as_ref(), to, &landing.checked)
                    == (&self.task.request.base_branch, Some(&landing.base), &landing.result, &landing.result)
            }
            Action::Github(write) => write.mutation.is_merge() && write.mutation.pull()?.head == landing.head,
        };
        let is_sound = is_of_head
            && Some(&landing.head) == self.task.delivered.as_ref()
            && [&landing.head, &landing.result].contains(&&landing.checked);
        is_sound.then(|| self.emit(Event::LandingFound(Box::new(landing.clone()))))?;
        if self.is_verified(&landing.checked) { self.ask_merge() } else { Some(()) }
    }

    pub(super) fn ask_merge(&mut self) -> Option<()> {
        let landing = self.task.landing.clone()?;
        let evidence = self.evidence_for(&landing.checked);
        self.enter(Stage::AwaitingMergeApproval);
        self.ask(Subject::Merge(Box::new(Merge { landing, evidence })));
        Some(())
    }

    pub(super) fn intend(&mut self, action: Action) -> Option<()> {
        let grant = self.task.approvals.iter().find(|approval| approval.preview.subject.actions().contains(&action))?;
        let (approval, validity) = (grant.id.clone(), grant.validity()?);
        if validity.covers(self.now) {
            let (key, number) = (action.key(&self.task.id), self.task.writes_begun + 1);
            self.emit(Event::WriteIntended(Box::new(Intent { approval, action, key, number, validity })));
        } else {
            self.void(LAPSED, |_| true);
            self.ask_again();
        }
        Some(())
    }

    /// A single write has no work behind it that could be looked at again.
    pub(super) fn stale(&mut self, why: &str) {
        self.void(why, |_| true);
        if self.task.request.errand.is_some() && self.task.hold.is_none() {
            self.hold(
                HoldKind::Failed,
                Problem::new(format!("nothing was written: {why}"), "propose it again, to see it as things are now"),
            );
        }
        self.ask_again();
    }

    pub(super) fn settle(&mut self, key: Digest, settlement: Settlement) -> Result<(), Problem> {
        let open = self.task.write.as_ref().map(|write| write.intent.clone()).filter(|intent| intent.key == key);
        let intent = open.ok_or_else(|| self.out_of_turn())?;
        self.emit(Event::WriteSettled { key, settlement: settlement.clone() });
        let reason = match settlement {
            Settlement::Done(receipt) => return self.wrote(intent, receipt).ok_or_else(|| self.out_of_turn()),
            Settlement::Stale(why) => {
                self.stale(&why);
                return Ok(());
            }
            Settlement::Refused(reason) => Some(reason),
            Settlement::Unknown(reason) => {
                Some(Problem::new(format!("delivery unknown: {}", reason.message), reason.hint))
            }
            Settlement::NotDone => (self.task.misses >= MOST_MISSES).then(|| {
                Problem::new(
                    format!("this keeps failing without effect: {}", intent.action),
                    format!("{} tries again", self.command("resume")),
                )
            }),
        };
        if let Some(reason) = reason.filter(|_| self.task.hold.is_none()) {
            self.hold(HoldKind::Blocked, reason);
        }
        if self.task.approvals.is_empty() {
            self.ask_again();
        }
        Ok(())
    }

    /// Records the truth, also if the task was paused or cancelled while the write ran.
    fn wrote(&mut self, intent: Intent, receipt: Receipt) -> Option<()> {
        let (action, is_errand) = (&intent.action, self.task.request.errand.is_some());
        if let Some((_, head)) = action.advances().filter(|_| self.task.stage == Stage::Delivering && !is_errand) {
            self.emit(Event::Delivered { head: head.clone() });
        }
        if self.task.next_action().is_some() {
            return Some(());
        }
        let is_whole = self.task.approvals.iter().any(|approval| approval.id == intent.approval);
        if is_whole {
            self.emit(Event::ApprovalUsed { id: intent.approval });
        }
        match (self.task.stage, action) {
            _ if is_errand => self.end(Ending::Done { receipt }),
            (Stage::Merging, Action::AdvanceBranch { to, .. }) => {
                self.end(Ending::Merged { commit: to.clone(), race: None })
            }
            (Stage::Merging, _) => {
                match receipt.commit.filter(|_| matches!(action.mutation(), Some(Mutation::Merge { .. }))) {
                    Some(commit) => self.end(Ending::Merged { commit, race: receipt.race }),
                    // In the merge queue, which is followed to its end.
                    None => self.enter(Stage::Monitoring),
                }
            }
            (Stage::Delivering, Action::AdvanceBranch { .. }) if self.task.request.github.is_some() => {
                self.end(Ending::DeliveredToClone)
            }
            // The grant was withdrawn midway, so the rest is asked for again.
            (Stage::Delivering, Action::Github(_)) if !is_whole && !self.task.only_reviews() => self.ask_again(),
            (Stage::Delivering, _) => self.finish_delivery(),
            _ => return None,
        }
        Some(())
    }
}

impl super::Task {
    pub fn only_reviews(&self) -> bool {
        self.request.github.as_ref().is_some_and(|link| link.source.mode() == Some(PullMode::Review))
    }
}
