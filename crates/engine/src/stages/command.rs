//! Runs one command in a checkout: in the sandbox, or after an approval outside it. Nothing falls back silently.

use std::path::{Path, PathBuf};
use std::time::Duration;

use patchwright_core::CommitId;
use patchwright_core::argv::Argv;
use patchwright_core::contract::Gate;
use patchwright_core::evidence::Confinement;
use patchwright_core::preview::Launch;

use super::services::Services;
use crate::failure::{Context, Result};
use crate::job::{Job, stopped};
use crate::machine::disk_is_full;
use crate::process::output::{self, End, Finished};
use crate::process::{self, Environment, Spec};
use crate::repo::checkout::Checkout;
use crate::sandbox::environment;
use crate::sandbox::versions::shortfall;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Network {
    None,
    /// The hosts of the contract, and those that the operator has approved since.
    Listed {
        /// Whether the operator is asked about a host that was refused.
        asks: bool,
    },
    Open,
}

pub struct Invocation<'a> {
    pub name: &'a str,
    pub argv: &'a Argv,
    /// Within the checkout.
    pub cwd: &'a str,
    pub network: Network,
    pub timeout: Duration,
    pub gate: Gate,
    pub variables: Environment,
    /// In place of what the checkout's commands may write. It then knows the checkout only by its real path.
    pub writable: Option<Vec<PathBuf>>,
    pub services: Option<&'a Services>,
}

/// The inner error says why the command could not be started.
pub async fn run(
    job: &Job,
    checkout: &Checkout,
    commit: &CommitId,
    command: Invocation<'_>,
) -> Result<Result<(Finished, Confinement), String>> {
    let (mut toolchains, name) = (job.toolchains()?, command.argv.program());
    if command.writable.is_none() {
        toolchains.follow(&checkout.files, command.cwd).or_cannot("choose the tools' versions")?;
    }
    let directory: PathBuf = checkout.files.join(command.cwd).components().collect();
    // A program in the checkout that is missing is the change's fault, so it is tried, and fails.
    let program = if name.contains('/') && Path::new(name).is_relative() {
        Some(directory.join(name))
    } else {
        toolchains.locate(name)
    };
    let Some(program) = program else {
        return Ok(Err(shortfall::not_installed(name)));
    };
    let (backend, why) = match (command.gate, job.engine.sandbox.backend(&job.engine.spawner).await) {
        (Gate::Unconfined { why }, _) | (_, Err(why)) => (None, Some(why)),
        (Gate::Confirm { why }, Ok(backend)) => (Some(backend), Some(why)),
        (Gate::Open, Ok(backend)) => (Some(backend), None),
    };
    let confinement = if backend.is_some() { Confinement::Sandboxed } else { Confinement::Unconfined };
    let network = command.network != Network::None || backend.is_none();
    if let Some(why) = why {
        let (name, argv, directory) = (command.name.into(), command.argv.clone(), directory.clone());
        job.confirm(Launch {
            name,
            argv,
            directory,
            commit: commit.clone(),
            network,
            confinement,
            why,
            hosts: Default::default(),
        })
        .await?;
    }

    let mut jail = checkout.jail(&toolchains, network);
    if let Some(writable) = command.writable {
        (jail.writable, jail.root) = (writable, None);
    }
    let home = jail.seen(&checkout.scratch(), backend.as_ref());
    let mut variables = environment::for_commands(&toolchains, &home, backend.as_ref(), network);
    variables.extend(command.services.into_iter().flat_map(Services::variables));
    variables.extend(command.variables);
    if backend.is_none() {
        environment::add_host(&mut variables);
    }
    let spec = Spec {
        program,
        arguments: command.argv.arguments().iter().map(Into::into).collect(),
        directory,
        environment: variables.clone(),
        jail: backend.clone().map(|backend| (backend, jail)),
        kind: process::Kind::Untrusted,
    };
    job.activity(&format!("Running {}", command.name));
    let on_line = |line: &str| job.activity(&format!("{}: {line}", command.name));
    Ok(match output::run(&job.engine.spawner, spec, command.timeout, &job.stop, on_line).await {
        Ok(Finished { end: End::Stopped, .. }) => return Err(stopped()),
        Ok(finished) if finished.end == End::Exited(Some(0)) => Ok((finished, confinement)),
        Ok(_) if disk_is_full(&checkout.files) => Err("the disk is full".into()),
        Ok(finished) if backend.is_some_and(|backend| backend.failed_to_start(&finished.output)) => {
            Err(finished.output.trim().into())
        }
        Ok(finished) => shortfall::explain(&variables, &finished.output).map_or(Ok((finished, confinement)), Err),
        Err(error) => Err(format!("`{name}` does not start: {error}")),
    })
}
