//! Runs one of the contract's commands, and makes evidence of it.

use patchwright_core::contract::{Gate, Step};
use patchwright_core::evidence::{Evidence, Kind, Run, Status};
use patchwright_core::policy::Capability;
use patchwright_core::task::Report;
use patchwright_core::{CommitId, TreeId};

use super::command::{Invocation, Network, run};
use super::copies::Copies;
use super::services::Services;
use crate::failure::Result;
use crate::job::Job;
use crate::process::output::End;
use crate::repo::checkout::Checkout;
use crate::store::Text;

/// A checkout and the commit that it holds.
#[derive(Clone)]
pub struct Subject<'a> {
    pub checkout: &'a Checkout,
    pub commit: &'a CommitId,
    pub tree: TreeId,
    pub services: Option<&'a Services>,
    /// What they hold is taken out of the output.
    pub copies: Option<&'a Copies>,
}

pub struct Ran {
    pub evidence: Evidence,
    /// Absent if nothing was started, or the store has it.
    output: Option<Text>,
}

impl Ran {
    pub async fn record(&self, job: &Job) -> Result<()> {
        job.report_with(Report::Ran(self.evidence.clone()), self.output.iter().cloned().collect()).await.map(drop)
    }

    /// Stores only the output.
    pub async fn keep(&self, job: &Job) -> Result<()> {
        Ok(job.engine.store.keep(self.output.iter().cloned().collect()).await?)
    }

    pub async fn log(&self, job: &Job) -> Result<String> {
        match (&self.output, self.evidence.run.clone()) {
            (Some(text), _) => Ok(text.content().into()),
            (None, Some(run)) => job.engine.store.read(move |texts| texts.text(&run.output)).await,
            (None, None) => Ok(String::new()),
        }
    }
}

impl From<Evidence> for Ran {
    fn from(evidence: Evidence) -> Self {
        Self { evidence, output: None }
    }
}

impl<'a> Subject<'a> {
    pub fn new(checkout: &'a Checkout, commit: &'a CommitId, tree: TreeId) -> Self {
        Self { checkout, commit, tree, services: None, copies: None }
    }

    /// Of something that was not started.
    pub fn evidence(&self, kind: Kind, name: &str, status: Status) -> Evidence {
        let (name, commit, tree) = (name.into(), self.commit.clone(), self.tree.clone());
        Evidence { kind, name, commit, tree, status, run: None, reason: None, reused: false, trial: None }
    }

    pub fn reuse(&self, kind: Kind, step: &Step, status: Status, run: Run) -> Ran {
        Evidence { run: Some(run), reused: true, ..self.evidence(kind, &step.name, status) }.into()
    }
}

/// Under today's policy as well as the contract's.
pub async fn gate(job: &Job, kind: Kind, step: &Step) -> Result<Gate> {
    let capability = if kind == Kind::Setup { Capability::Setup } else { Capability::Check };
    let no_sandbox = job.engine.sandbox.backend(&job.engine.spawner).await.err();
    let gate = job.settings()?.policy.gate(capability, &step.run, step.network || no_sandbox.is_some())?;
    Ok(gate.max(step.gate.clone()).max(no_sandbox.map_or(Gate::Open, |why| Gate::Unconfined { why })))
}

/// Whether it runs without asking. Only such a command is run more often than the task itself needs.
pub async fn is_open(job: &Job, kind: Kind, step: &Step) -> bool {
    gate(job, kind, step).await.is_ok_and(|gate| gate == Gate::Open)
}

pub async fn attempt(job: &Job, subject: &Subject<'_>, kind: Kind, step: &Step) -> Result<Ran> {
    let unrun = subject.evidence(kind, &step.name, Status::CouldNotRun);
    if !subject.checkout.files.join(&step.cwd).is_dir() {
        let reason = Some(format!("there is no directory {}", step.cwd));
        return Ok(Evidence { reason, ..unrun }.into());
    }
    let command = Invocation {
        name: &step.name,
        argv: &step.run,
        cwd: &step.cwd,
        network: match (step.network, kind) {
            (false, _) => Network::None,
            (true, Kind::Setup) => Network::Listed { asks: !job.is_chore },
            (true, _) => Network::Open,
        },
        timeout: step.timeout,
        gate: gate(job, kind, step).await?,
        variables: step.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        writable: None,
        services: subject.services,
    };
    let (finished, confinement) = match run(job, subject.checkout, subject.commit, command).await? {
        Ok(ran) => ran,
        Err(reason) => {
            let reason = subject.copies.into_iter().fold(reason, |text, copies| copies.redact(text));
            return Ok(Evidence { reason: Some(reason), ..unrun }.into());
        }
    };
    let (status, exit_code) = match finished.end {
        End::Exited(Some(0)) => (Status::Passed, Some(0)),
        End::Exited(code) => (Status::Failed, code),
        End::TimedOut | End::Stopped => (Status::TimedOut, None),
    };
    let output = Text::new(&subject.copies.into_iter().fold(finished.output, |text, copies| copies.redact(text)));
    let (argv, millis, truncated) = (step.run.clone(), finished.took.as_millis() as u64, finished.truncated);
    let run = Run { argv, confinement, exit_code, millis, output: output.digest(), truncated };
    Ok(Ran { evidence: Evidence { status, run: Some(run), ..unrun }, output: Some(output) })
}
