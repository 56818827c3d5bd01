//! Runs one command in a checkout: in the sandbox, or after an approval outside it. Nothing falls back silently.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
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
use crate::process::output::{self, End, Finished, tail};
use crate::process::{self, Environment, Spec};
use crate::proxy::registries::Registries;
use crate::proxy::{self, Proxy};
use crate::repo::checkout::Checkout;
use crate::sandbox::environment;
use crate::sandbox::ports::{Endpoint, Wiring, free_port, has_own_loopback, unused};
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

impl Invocation<'_> {
    fn launch(&self, directory: &Path, commit: &CommitId, confinement: Confinement, why: String) -> Launch {
        Launch {
            name: self.name.into(),
            argv: self.argv.clone(),
            directory: directory.into(),
            commit: commit.clone(),
            network: self.network != Network::None || confinement == Confinement::Unconfined,
            confinement,
            why,
            hosts: Default::default(),
        }
    }
}

/// A command that is ready to start. Its ports work for as long as this is kept.
pub struct Prepared {
    pub spec: Spec,
    pub confinement: Confinement,
    pub wiring: Wiring,
    proxy: Option<Arc<Proxy>>,
}

impl Prepared {
    /// Replaces a placeholder in the arguments and in the variables' values.
    pub fn fill(&mut self, placeholder: &str, value: &str) {
        for word in self.spec.arguments.iter_mut().chain(self.spec.environment.values_mut()) {
            if let Some(text) = word.to_str().filter(|text| text.contains(placeholder)) {
                *word = text.replace(placeholder, value).into();
            }
        }
    }

    /// Returns the port at which the command must listen, and the one that leads there from the host's loopback.
    /// The first is `wanted` only where the command has a loopback of its own.
    pub fn publish(&mut self, wanted: u16) -> io::Result<(Endpoint, u16)> {
        let port = if has_own_loopback(&self.spec) { unused(&self.spec, wanted) } else { free_port()? };
        let endpoint = self.wiring.listen(&mut self.spec, port)?;
        Ok((endpoint.clone(), self.wiring.publish(endpoint)?))
    }
}

/// Asks for the approval that the command needs, if any, and starts nothing. The inner error says why it cannot start.
pub async fn prepare(
    job: &Job,
    checkout: &Checkout,
    commit: &CommitId,
    command: &Invocation<'_>,
) -> Result<Result<Prepared, String>> {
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
    let (backend, why) = match (command.gate.clone(), job.engine.sandbox.backend(&job.engine.spawner).await) {
        (Gate::Unconfined { why }, _) | (_, Err(why)) => (None, Some(why)),
        (Gate::Confirm { why }, Ok(backend)) => (Some(backend), Some(why)),
        (Gate::Open, Ok(backend)) => (Some(backend), None),
    };
    let confinement = if backend.is_some() { Confinement::Sandboxed } else { Confinement::Unconfined };
    let is_listed = matches!(command.network, Network::Listed { .. });
    let network = command.network == Network::Open || backend.is_none() || is_listed && proxy::hosts_of(job).is_open();
    if let Some(why) = why {
        job.confirm(command.launch(&directory, commit, confinement, why)).await?;
    }

    let mut jail = checkout.jail(&toolchains, network);
    if let Some(writable) = &command.writable {
        (jail.writable, jail.root) = (writable.clone(), None);
    }
    let home = jail.seen(&checkout.scratch(), backend.as_ref());
    let mut spec = Spec {
        program,
        arguments: command.argv.arguments().iter().map(Into::into).collect(),
        directory,
        environment: environment::for_commands(&toolchains, &home, backend.as_ref(), network),
        jail: backend.map(|backend| (backend, jail)),
        kind: process::Kind::Untrusted,
    };
    let wiring = Wiring::new(&job.engine.home);
    if let Some(services) = command.services {
        services.attach(&wiring, &mut spec).or_cannot("connect a command to its services")?;
    }
    let mut proxy = None;
    if is_listed || command.writable.is_none() {
        let registries = Registries::of_operator(Some(&job.task.request.repository));
        registries.furnish(&checkout.scratch());
        spec.environment.extend(registries.variables());
        if is_listed {
            proxy = Some(Proxy::attach(job, registries, &wiring, &mut spec).await?);
        }
    }
    spec.environment.extend(command.variables.clone());
    if spec.jail.is_none() {
        environment::add_host(&mut spec.environment);
    }
    Ok(Ok(Prepared { spec, confinement, wiring, proxy }))
}

/// The inner error says why the command could not be started, or why its failure is not its own.
pub async fn run(
    job: &Job,
    checkout: &Checkout,
    commit: &CommitId,
    command: Invocation<'_>,
) -> Result<Result<(Finished, Confinement), String>> {
    let prepared = match prepare(job, checkout, commit, &command).await? {
        Ok(prepared) => prepared,
        Err(why) => return Ok(Err(why)),
    };
    loop {
        let mut finished = match attempt(job, checkout, &command, &prepared.spec).await? {
            Ok(finished) => finished,
            Err(why) => return Ok(Err(why)),
        };
        let refused = prepared.proxy.as_ref().map(|proxy| proxy.take_refused()).unwrap_or_default();
        let names = refused.names().join(", ");
        if refused.is_empty() || finished.end == End::Exited(Some(0)) {
            if !refused.is_empty() {
                finished.output += &format!("\npatchwright: not among the `hosts`, and so refused: {names}\n");
            }
            return Ok(Ok((finished, prepared.confinement)));
        }
        let why = format!("it was refused {names}, and failed{}", tail(&finished.output));
        if command.network != (Network::Listed { asks: true }) {
            return Ok(Err(format!(
                "{why}\nto allow that, add to config.toml: [network] hosts = {:?}",
                refused.names()
            )));
        }
        // It is for the same command and commit, so it also stands for the approval that a gate needs for the next run.
        let launch = command.launch(&prepared.spec.directory, commit, prepared.confinement, why);
        job.confirm(Launch { hosts: refused.clone(), ..launch }).await?;
        prepared.proxy.iter().for_each(|proxy| proxy.allow(&refused));
    }
}

async fn attempt(
    job: &Job,
    checkout: &Checkout,
    command: &Invocation<'_>,
    spec: &Spec,
) -> Result<Result<Finished, String>> {
    job.activity(&format!("Running {}", command.name));
    let on_line = |line: &str| job.activity(&format!("{}: {line}", command.name));
    let finished = match output::run(&job.engine.spawner, spec.clone(), command.timeout, &job.stop, on_line).await {
        Ok(Finished { end: End::Stopped, .. }) => return Err(stopped()),
        Ok(finished) => finished,
        Err(error) => return Ok(Err(format!("`{}` does not start: {error}", command.argv.program()))),
    };
    if finished.end == End::Exited(Some(0)) {
        return Ok(Ok(finished));
    }
    if disk_is_full(&checkout.files) {
        return Ok(Err("the disk is full".into()));
    }
    if spec.jail.as_ref().is_some_and(|(backend, _)| backend.failed_to_start(&finished.output)) {
        return Ok(Err(finished.output.trim().into()));
    }
    if let Some(services) = command.services
        && let Some(casualty) = services.casualty().await
    {
        return Ok(Err(casualty));
    }
    Ok(shortfall::explain(&spec.environment, &finished.output).map_or(Ok(finished), Err))
}
