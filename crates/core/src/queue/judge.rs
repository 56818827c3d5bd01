//! The facts that an item has by itself, within its repository.

use std::borrow::Cow;
use std::collections::HashMap;

use super::Fact::*;
use super::item::{Checks, Pull, Run};
use super::{Facts, Item, Snapshot, Tuning};
use crate::pull::CheckStatus;
use crate::{CommitId, Timestamp};

pub(super) struct Judge<'a> {
    tuning: &'a Tuning,
    snapshot: &'a Snapshot,
    now: Timestamp,
    has_ci: bool,
    runs: HashMap<&'a CommitId, Vec<&'a Run>>,
    labels: HashMap<&'a str, Facts>,
    /// The earliest moment at which time alone changes an answer given so far.
    pub valid_until: Timestamp,
}

/// A run that has no job yet, or ended without one, shows in no check.
pub(super) fn with_runs<'a>(pull: &'a Pull, runs: impl IntoIterator<Item = &'a Run>) -> Cow<'a, Checks> {
    let mut checks = Cow::Borrowed(&pull.checks);
    for run in runs.into_iter().filter(|run| run.commit == pull.commit && !pull.checks.runs.contains(&run.id)) {
        if matches!(run.status, CheckStatus::Failed | CheckStatus::Pending) {
            checks.to_mut().add(&run.name, run.status);
        }
    }
    checks
}

impl<'a> Judge<'a> {
    pub fn new(tuning: &'a Tuning, snapshot: &'a Snapshot, now: Timestamp) -> Self {
        let mut runs = HashMap::<_, Vec<_>>::new();
        snapshot.runs.iter().for_each(|run| runs.entry(&run.commit).or_default().push(run));
        let has_checks = snapshot.items.iter().flat_map(|item| &item.pull).any(|pull| pull.checks.count() > 0);
        let (has_ci, valid_until) = (snapshot.has_ci || has_checks, Timestamp::from_millis(i64::MAX));
        Self { tuning, snapshot, now, has_ci, runs, labels: HashMap::new(), valid_until }
    }

    pub fn has_come(&mut self, moment: Timestamp) -> bool {
        if moment > self.now {
            self.valid_until = self.valid_until.min(moment);
        }
        moment <= self.now
    }

    fn is_operator(&self, login: &str) -> bool {
        self.snapshot.operator.as_ref().is_some_and(|operator| operator.eq_ignore_ascii_case(login))
    }

    /// `None` for a merge that is no longer watched.
    pub fn facts(&mut self, item: &'a Item, is_tasks_own: bool) -> Option<Facts> {
        let (tuning, mut facts) = (self.tuning, Facts::default());
        let merged_at = item.pull.as_ref().and_then(|pull| pull.merged_at);
        if merged_at.is_some_and(|at| self.has_come(at.plus(tuning.watch_merges))) {
            return None;
        }
        let is_old = self.has_come(self.snapshot.read_at.plus(tuning.outdated_after));
        facts.set(Outdated, is_old || self.snapshot.problem.is_some());
        facts.set(Partial, item.is_partial);
        facts.set(if item.pull.is_some() { Pull } else { Issue }, true);
        facts.set(Mine, is_tasks_own || item.author.as_ref().is_some_and(|login| self.is_operator(login)));
        facts.set(Bot, item.author.as_ref().is_some_and(|login| login.ends_with("[bot]")));
        facts.set(Merged, merged_at.is_some());
        if merged_at.is_none() {
            for label in &item.labels {
                let kinds = [
                    (Urgent, &tuning.urgent),
                    (Security, &tuning.security),
                    (Accepted, &tuning.accepted),
                    (Held, &tuning.held),
                ];
                let read =
                    || kinds.iter().filter(|(_, globs)| globs.matches_label(label)).map(|(fact, _)| *fact).collect();
                facts.add(*self.labels.entry(label).or_insert_with(read));
            }
            // Anyone can write a title, so this alone makes nothing critical.
            facts.set(Security, item.title.contains("CVE-") || item.title.contains("GHSA-"));
            facts.set(Assigned, item.assignees.iter().any(|login| self.is_operator(login)));
            facts.set(Idle, self.has_come(item.updated_at.plus(tuning.idle_after)));
        }
        item.pull.iter().for_each(|pull| self.add_pull(pull, &mut facts));
        Some(facts)
    }

    fn add_pull(&self, pull: &Pull, facts: &mut Facts) {
        let is_sure = !facts.any([Partial, Outdated]);
        let checks = with_runs(pull, self.runs.get(&pull.commit).into_iter().flatten().copied());
        facts.set(Failing, !checks.failed.is_empty());
        facts.set(Pending, !checks.pending.is_empty());
        facts.set(Passing, is_sure && checks.passed > 0 && !facts.any([Failing, Pending]));
        facts.set(if self.has_ci { Absent } else { NoCi }, is_sure && checks.count() == checks.skipped);
        if facts.has(Merged) {
            return;
        }
        let (state, decision) = (pull.merge_state.as_str(), pull.review_decision.as_deref());
        facts.set(Draft, pull.is_draft);
        facts.set(Queued, pull.is_queued);
        facts.set(Clean, is_sure && pull.is_mergeable == Some(true) && matches!(state, "CLEAN" | "HAS_HOOKS"));
        facts.set(Conflicting, pull.is_mergeable == Some(false) || state == "DIRTY");
        facts.set(Behind, state == "BEHIND");
        facts.set(Objected, !pull.objectors.is_empty() || decision == Some("CHANGES_REQUESTED"));
        facts.set(Unresolved, pull.open_threads > 0);
        facts.set(Asked, pull.asked_to_review.iter().any(|login| self.is_operator(login)));
        facts.set(Small, !facts.has(Partial) && pull.lines <= self.tuning.small_lines);
        // Where GitHub decides, its word counts. One that is not known is no approval.
        let has_approval = decision.map_or(!pull.approvers.is_empty(), |decision| decision == "APPROVED");
        facts.set(Approved, is_sure && has_approval && !facts.has(Objected));
        let needs_none = facts.has(Mine) && decision.is_none() && pull.asked_to_review.is_empty();
        facts.set(NeedsReview, !has_approval && !needs_none && !facts.has(Partial));
    }
}
