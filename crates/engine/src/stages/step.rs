//! Runs one of the contract's commands, and makes evidence of it.

use patchwright_core::contract::Step;
use patchwright_core::evidence::{Evidence, Kind, Run, Status};
use patchwright_core::policy::Capability;
use patchwright_core::task::Report;
use patchwright_core::{CommitId, TreeId};

use super::command::{Invocation, Network, run};
use super::services::Services;
use crate::failure::Result;
use crate::job::Job;
use crate::process::output::End;
use crate::repo::checkout::Checkout;

/// A checkout and the commit that it holds.
pub struct Subject<'a> {
    pub checkout: &'a Checkout,
    pub commit: &'a CommitId,
    pub tree: TreeId,
    pub services: Option<&'a Services>,
}

impl Subject<'_> {
    /// Of something that was not started.
    pub fn evidence(&self, kind: Kind, name: &str, status: Status) -> Evidence {
        Evidence {
            kind,
            name: name.into(),
            commit: self.commit.clone(),
            tree: self.tree.clone(),
            status,
            run: None,
            reason: None,
        }
    }
}

/// Runs a step of the contract under today's policy as well, and records its evidence.
pub async fn run_step(job: &Job, subject: &Subject<'_>, kind: Kind, step: &Step) -> Result<Evidence> {
    let capability = if kind == Kind::Setup { Capability::Setup } else { Capability::Check };
    let policy = &job.settings()?.policy;
    let network = step.network || job.engine.sandbox.backend(&job.engine.spawner).await.is_err();
    let gate = policy.gate(capability, &step.run, network)?.max(step.gate.clone());
    let command = Invocation {
        name: &step.name,
        argv: &step.run,
        cwd: &step.cwd,
        network: match (step.network, kind) {
            (false, _) => Network::None,
            (true, Kind::Setup) => Network::Listed { asks: true },
            (true, _) => Network::Open,
        },
        timeout: step.timeout,
        gate,
        variables: step.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        services: subject.services,
        writable: None,
    };
    let unrun = subject.evidence(kind, &step.name, Status::CouldNotRun);
    let (evidence, output) = match run(job, subject.checkout, subject.commit, command).await? {
        Err(reason) => (Evidence { reason: Some(reason), ..unrun }, None),
        Ok((finished, confinement)) => {
            let (status, exit_code) = match finished.end {
                End::Exited(Some(0)) => (Status::Passed, Some(0)),
                End::Exited(code) => (Status::Failed, code),
                End::TimedOut | End::Stopped => (Status::TimedOut, None),
            };
            let (output, millis) = (crate::store::Text::new(&finished.output), finished.took.as_millis() as u64);
            let run = Run {
                argv: step.run.clone(),
                confinement,
                exit_code,
                millis,
                output: output.digest(),
                truncated: finished.truncated,
            };
            (Evidence { status, run: Some(run), ..unrun }, Some(output))
        }
    };
    job.report_with(Report::Ran(evidence.clone()), output.into_iter().collect()).await?;
    Ok(evidence)
}
