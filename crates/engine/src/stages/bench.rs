//! Runs checks on one commit, in a checkout that is made, set up and given its services when the first needs it.

use std::num::NonZero;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use patchwright_core::contract::Step;
use patchwright_core::evidence::{Evidence, Kind, Status};
use patchwright_core::{CommitId, Digest, TreeId};

use super::copies::Copies;
use super::files::check_out;
use super::services::Services;
use super::setup;
use super::step::{Ran, Subject, attempt, is_open};
use crate::failure::Result;
use crate::job::Job;
use crate::repo::checkout::{Checkout, Purpose};
use crate::warm::inputs;

/// What all the benches of one verification share.
pub struct Workshop<'a> {
    pub job: &'a Job,
    pub base: &'a CommitId,
    copies: Copies,
    /// Of all that a result depends on, but for the tree and the check.
    surroundings: Digest,
}

impl<'a> Workshop<'a> {
    pub async fn new(job: &'a Job, base: &'a CommitId) -> Result<Self> {
        let (contract, copies) = (job.contract()?, Copies::read(job).await?);
        let machine = inputs::machine(job.toolchains()?, contract.setup.iter().chain(&contract.checks));
        let surroundings = Digest::of_value(&(machine, &contract.setup, &contract.services, copies.digest()));
        Ok(Self { job, base, copies, surroundings })
    }

    /// What these checks give on another commit, from the cache where it has them. Those that did not run are left out.
    pub async fn try_on(&'a self, commit: &CommitId, checks: &[&Step]) -> Result<Vec<Ran>> {
        let (mut bench, mut all, mut due) = (self.bench(Purpose::Trial, commit.clone()).await?, vec![], vec![]);
        for check in checks {
            match bench.known(check).await {
                Some(ran) => all.push(ran),
                None => due.push(*check),
            }
        }
        let ran = bench.run(&due, |_| false).await;
        let is_sound = bench.close().await?.is_none();
        all.extend(ran?.into_iter().filter(|ran| is_sound && ran.evidence.run.is_some()));
        Ok(all)
    }

    /// Runs these checks in a new checkout, one by one, and returns the last.
    pub async fn try_in_order(&'a self, commit: &CommitId, checks: &[&Step]) -> Result<Option<Ran>> {
        let mut bench = Bench { is_second_try: true, ..self.bench(Purpose::Trial, commit.clone()).await? };
        let ran = bench.run(checks, |_| false).await;
        bench.close().await?;
        Ok(ran?.pop())
    }

    /// Follow it with [`Bench::close`]. Only what runs for [`Purpose::Check`] goes into the log by itself.
    pub async fn bench(&'a self, purpose: Purpose, commit: CommitId) -> Result<Bench<'a>> {
        let (checkout, tree) = (self.job.checkout(purpose), self.job.mirror().tree_of(&commit).await?);
        Ok(Bench { shop: self, checkout, commit, tree, ready: None, is_second_try: false, tried: vec![] })
    }
}

pub struct Bench<'a> {
    shop: &'a Workshop<'a>,
    checkout: Checkout,
    commit: CommitId,
    tree: TreeId,
    /// Its checks run in order, and their results are not kept.
    is_second_try: bool,
    tried: Vec<String>,
    /// The error is what becomes of each check.
    ready: Option<Result<Services, (Status, Option<String>)>>,
}

impl Bench<'_> {
    pub fn subject(&self) -> Subject<'_> {
        let services = self.ready.as_ref().and_then(|ready| ready.as_ref().ok());
        Subject {
            services,
            copies: Some(&self.shop.copies),
            ..Subject::new(&self.checkout, &self.commit, self.tree.clone())
        }
    }

    /// `steps` and those that they come after, in the contract's order.
    fn with_earlier<'s>(&self, all: &'s [Step], steps: &[&Step]) -> Vec<&'s Step> {
        let mut names: Vec<_> = steps.iter().map(|step| step.name.clone()).collect();
        for step in all.iter().rev() {
            if names.contains(&step.name) {
                names.extend(step.after.iter().cloned());
            }
        }
        all.iter().filter(|step| names.contains(&step.name)).collect()
    }

    /// Absent where the result depends on more than we know, or each run needs an approval.
    async fn key(&self, step: &Step) -> Option<Digest> {
        let job = self.shop.job;
        let steps = self.with_earlier(&job.contract().ok()?.checks, &[step]);
        let is_closed = steps.iter().all(|step| !step.network) && is_open(job, Kind::Check, step).await;
        is_closed.then(|| Digest::of_value(&(&self.shop.surroundings, &self.tree, steps)))
    }

    /// An earlier result. A change's own failure is never reused.
    pub async fn known(&self, step: &Step) -> Option<Ran> {
        let job = self.shop.job;
        let (status, run) = job.engine.warmth.results(&job.mirror()).find(&self.key(step).await?)?;
        let counts = status == Status::Passed || self.checkout.purpose == Purpose::Trial;
        counts.then(|| self.subject().reuse(Kind::Check, step, status, run))
    }

    pub fn has_run(&self, step: &Step) -> bool {
        self.tried.contains(&step.name)
    }

    /// Its output must be in the store.
    async fn remember(&self, evidence: &Evidence) {
        let job = self.shop.job;
        let Some(step) =
            job.contract().into_iter().flat_map(|contract| &contract.checks).find(|step| step.name == evidence.name)
        else {
            return;
        };
        // Nothing has shown yet that the services lived to the end.
        if evidence.has_failed() && self.shop.job.contract().is_ok_and(|contract| !contract.services.is_empty()) {
            return;
        }
        let counts =
            evidence.status == Status::Passed || evidence.has_failed() && self.checkout.purpose == Purpose::Trial;
        if let Some((key, run)) = self.key(step).await.zip(evidence.run.as_ref()).filter(|_| counts) {
            job.engine.warmth.results(&job.mirror()).keep(&key, evidence.status, run);
        }
    }

    async fn make_ready(&self) -> Result<Result<Services, (Status, Option<String>)>> {
        let (job, subject) = (self.shop.job, self.subject());
        let (contract, records) = (job.contract()?, self.checkout.purpose == Purpose::Check);
        check_out(job, contract, &self.checkout, &self.commit, self.shop.base).await?;
        if !contract.setup.is_empty() {
            let ran =
                setup::run(job, &subject, &contract.setup, &setup::inputs(job, &self.tree).await?, records).await?;
            if ran.iter().any(|evidence| evidence.status != Status::Passed) {
                for step in contract.setup.iter().skip(ran.len()).filter(|_| records) {
                    Ran::from(subject.evidence(Kind::Setup, &step.name, Status::Skipped)).record(job).await?;
                }
                return Ok(Err((Status::Skipped, None)));
            }
        }
        // After setup, which has a network to send them through.
        self.shop.copies.place(&self.checkout)?;
        let services = Services::start(job, &self.checkout, &self.commit).await?;
        Ok(services.map_err(|reason| (Status::CouldNotRun, Some(self.shop.copies.redact(reason)))))
    }

    /// Runs these checks, and those that they come after, several at a time. Each that `records` wants goes into the log as it ends.
    pub async fn run(&mut self, steps: &[&Step], records: impl Fn(&Ran) -> bool) -> Result<Vec<Ran>> {
        let (job, contract) = (self.shop.job, self.shop.job.contract()?);
        if !steps.is_empty() && self.ready.is_none() {
            self.ready = Some(self.make_ready().await?);
        }
        let mut waiting = self.with_earlier(&contract.checks, steps);
        self.tried.extend(waiting.iter().map(|step| step.name.clone()));
        let subject = self.subject();
        // They would share the services' data, and the operator is asked one thing at a time.
        let mut are_independent = contract.services.is_empty() && !self.is_second_try;
        for step in &waiting {
            are_independent = are_independent && !step.network && is_open(job, Kind::Check, step).await;
        }
        let most =
            if are_independent { std::thread::available_parallelism().map_or(2, NonZero::get).clamp(2, 8) } else { 1 };
        let (mut running, mut all, mut fault) = (FuturesUnordered::new(), Vec::<Ran>::new(), None);
        loop {
            let is_due = |step: &&Step| step.after.iter().all(|name| all.iter().any(|ran| ran.evidence.name == *name));
            while let Some(index) = waiting.iter().position(is_due).filter(|_| running.len() < most && fault.is_none())
            {
                running.push(self.run_one(&subject, waiting.remove(index)));
            }
            // After a fault too, so that no process is left behind.
            match running.next().await {
                Some(Ok(ran)) => {
                    let stored = if records(&ran) { ran.record(job).await } else { ran.keep(job).await };
                    // The second run of a flaky check is no pass to build on.
                    if stored.is_ok()
                        && (records(&ran) || self.checkout.purpose == Purpose::Trial && !self.is_second_try)
                    {
                        self.remember(&ran.evidence).await;
                    }
                    fault = fault.or(stored.err());
                    all.push(ran);
                }
                Some(Err(problem)) => fault = fault.or(Some(problem)),
                None => return fault.map_or(Ok(all), Err),
            }
        }
    }

    async fn run_one(&self, subject: &Subject<'_>, step: &Step) -> Result<Ran> {
        match &self.ready {
            Some(Err((status, reason))) => {
                Ok(Evidence { reason: reason.clone(), ..subject.evidence(Kind::Check, &step.name, *status) }.into())
            }
            _ => attempt(self.shop.job, subject, Kind::Check, step).await,
        }
    }

    /// Returns why a service had ended by itself, if one had. What failed then says nothing about the code.
    pub async fn close(&mut self) -> Result<Option<String>> {
        let trouble = match self.ready.take() {
            Some(Ok(services)) => services.stop().await.err().map(|reason| self.shop.copies.redact(reason)),
            _ => None,
        };
        self.checkout.discard().map(|()| trouble)
    }
}
