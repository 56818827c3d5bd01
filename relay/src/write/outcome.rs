//! From what came back, or did not, to a settlement. Everything here only reads.

use patchwright_core::Problem;
use patchwright_core::remote::{Mutation, PullAt, Receipt, Recovery};
use patchwright_core::task::Settlement;

use super::merge::Progress;
use super::{Check, Job, Sent, Trouble, renewing};
use crate::ledger::Trace;
use crate::pace::pause;

fn unknown(why: impl std::fmt::Display) -> Settlement {
    let message = format!("the write may have taken effect: {why}");
    Settlement::Unknown(Problem::new(message, "nothing is repeated until reading GitHub settles it"))
}

impl Job<'_> {
    /// What must be known from before the write in order to recognise it later.
    pub async fn trace(&mut self) -> Result<Trace, Problem> {
        Ok(Trace { events: renewing!(self.count_events())?, ticket: None })
    }

    async fn count_events(&self) -> Result<usize, Trouble> {
        Ok(self.our_events().await?)
    }

    /// One read for the write's effect.
    pub async fn look(&mut self, trace: &Trace) -> Result<Option<Receipt>, Problem> {
        match renewing!(self.find(trace))? {
            Some(receipt) => Ok(Some(self.with_race(receipt).await)),
            None => Ok(None),
        }
    }

    pub async fn outcome(&mut self, sent: Sent, trace: &Trace) -> Settlement {
        let refusal = match sent {
            Sent::Done(receipt) => return Settlement::Done(self.with_race(receipt).await),
            Sent::Unknown | Sent::Accepted { ticket: Some(_) } => return self.reconcile(trace).await,
            Sent::Accepted { ticket: None } => {
                return match self.watch(trace, self.pace.background).await {
                    Settlement::NotDone => unknown("GitHub accepted it, and has not done it yet"),
                    settlement => settlement,
                };
            }
            Sent::TooEarly => {
                pause(self.pace.lag.iter().sum()).await;
                return Settlement::NotDone;
            }
            Sent::Stale(why) => Settlement::Stale(why),
            Sent::Refused(problem) => Settlement::Refused(problem),
        };
        // GitHub's wording is no contract. Reading again tells whether things changed since the precondition.
        match self.check().await {
            Ok(Check::Stale(why)) => Settlement::Stale(why),
            Ok(Check::Already(receipt)) => Settlement::Done(receipt),
            _ => refusal,
        }
    }

    /// Settles a write that was sent, and whose outcome is not known.
    pub async fn reconcile(&mut self, trace: &Trace) -> Settlement {
        if let Some(ticket) = &trace.ticket {
            match self.follow_merge(ticket).await {
                Progress::Merged(receipt) => return Settlement::Done(self.with_race(receipt).await),
                Progress::Failed(why) => return Settlement::Stale(why),
                Progress::Pending => return unknown("GitHub accepted the merge, and has not finished it"),
                Progress::Forgotten => {}
            }
        }
        let mut patience = self.pace.background.iter();
        while self.is_still_pushing() {
            if let Ok(Some(receipt)) = self.look(trace).await {
                return Settlement::Done(receipt);
            }
            let Some(&millis) = patience.next() else { return unknown("git is still pushing") };
            pause(millis).await;
        }
        let runs_in_background = matches!(self.mutation(), Mutation::Merge { .. } | Mutation::UpdateBranch { .. });
        let pauses = match self.mutation().recovery() {
            Recovery::SafeToRepeat if !runs_in_background => &[0],
            _ => self.pace.doubt,
        };
        self.watch(trace, pauses).await
    }

    /// Any read can show the effect. Its absence takes all of them.
    async fn watch(&mut self, trace: &Trace, pauses: &[u64]) -> Settlement {
        let mut verdict = Settlement::NotDone;
        for &millis in pauses {
            pause(millis).await;
            match self.look(trace).await {
                Ok(Some(receipt)) => return Settlement::Done(receipt),
                Ok(None) => {}
                Err(problem) => verdict = unknown(problem),
            }
        }
        verdict
    }

    async fn with_race(&mut self, mut receipt: Receipt) -> Receipt {
        let race = renewing!(self.race(&receipt)).unwrap_or_else(|trouble| {
            Some(format!("it could not be checked afterwards: {}", Problem::from(trouble).redacted()))
        });
        receipt.race = receipt.race.into_iter().chain(race).reduce(|first, second| format!("{first}; {second}"));
        receipt
    }

    /// What changed under a write that GitHub could not make conditional.
    async fn race(&self, receipt: &Receipt) -> Result<Option<String>, Trouble> {
        let approved = match (self.mutation(), receipt.id) {
            (Mutation::Merge { pull, base, base_commit, method, .. }, _) => {
                return Ok(self.merge_race(pull, base, base_commit.as_ref(), *method, receipt).await?);
            }
            (Mutation::RerunFailed { run, .. }, _) => {
                let overtaken = self.overtaken(&self.api.get(&self.path(format!("actions/runs/{run}"))).await?).await?;
                return Ok(overtaken.map(|(branch, tip)| format!("branch {branch} moved to {} meanwhile", tip.short())));
            }
            (Mutation::UpdateBranch { .. } | Mutation::Enqueue { .. }, _) => None,
            (Mutation::CreatePull { head, .. }, Some(number)) => Some(PullAt { number, head: head.clone() }),
            (other, _) => other.pull(),
        };
        let Some(PullAt { number, head }) = approved else { return Ok(None) };
        let mut found = self.pull(number).await?;
        // A new pull request may not show at once.
        for &millis in &self.pace.lag[1..] {
            if found.is_none() {
                pause(millis).await;
                found = self.pull(number).await?;
            }
        }
        Ok(match found.map(|found| found.pull.head.sha) {
            Some(actual) if actual == head => None,
            Some(actual) => Some(format!("#{number} moved from {} to {} meanwhile", head.short(), actual.short())),
            None => Some(format!("#{number} could not be read afterwards")),
        })
    }
}
