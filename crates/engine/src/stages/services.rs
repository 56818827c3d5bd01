//! Starts the contract's services for a checkout, and ends them. Each has a jail of its own.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use patchwright_core::CommitId;
use patchwright_core::argv::Argv;
use patchwright_core::contract::Gate;
use patchwright_core::service::{DATA, HOST, PORT, Service};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::command::{Invocation, Network, Prepared, prepare};
use super::presets;
use crate::failure::{Context, Result};
use crate::job::{Job, stopped};
use crate::machine::make_private_directory;
use crate::process::output::{self, End, Finished, tail};
use crate::process::{Environment, Spec};
use crate::repo::checkout::Checkout;
use crate::sandbox::ports::{Endpoint, LOOPBACK, Passing, Wiring, free_port};

const PAUSE: Duration = Duration::from_millis(50);

/// How a service's process ended.
#[derive(Clone)]
struct Last {
    /// Absent if we ended it.
    fate: Option<String>,
    tail: String,
}

struct Running {
    service: Service,
    endpoint: Endpoint,
    last: watch::Receiver<Option<Last>>,
}

/// Dropping it ends them too, without waiting.
pub struct Services {
    running: Vec<Running>,
    data: Arc<Passing>,
    stop: CancellationToken,
}

impl Drop for Services {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

/// What the commands of one service have in common.
struct Setting<'a> {
    job: &'a Job,
    checkout: &'a Checkout,
    commit: &'a CommitId,
    service: Service,
    port: u16,
    data: PathBuf,
}

/// For a step whose inner error ends the start.
macro_rules! or_not_run {
    ($attempt:expr) => {
        match $attempt {
            Ok(value) => value,
            Err(why) => return Ok(Err(why)),
        }
    };
}

impl Services {
    /// Returns once all are ready. The inner error says which could not run, and why.
    pub async fn start(job: &Job, checkout: &Checkout, commit: &CommitId) -> Result<Result<Self, String>> {
        let data = Arc::new(Passing::new(&job.engine.home));
        let mut services = Self { running: vec![], data, stop: job.stop.child_token() };
        for service in &job.contract()?.services {
            let added = services.add(job, checkout, commit, service.clone()).await;
            if !matches!(added, Ok(Ok(()))) {
                let _ = services.stop().await;
                return Ok(Err(format!("the service {:?} {}", service.name, added?.err().unwrap_or_default())));
            }
        }
        Ok(Ok(services))
    }

    async fn add(
        &mut self,
        job: &Job,
        checkout: &Checkout,
        commit: &CommitId,
        mut service: Service,
    ) -> Result<Result<(), String>> {
        service.gate = service.gate_under(&job.settings()?.policy)?;
        or_not_run!(presets::locate(&mut service, &mut job.toolchains()?).map_err(does_not_start));
        let has_own_loopback = !matches!(service.gate, Gate::Unconfined { .. })
            && job.engine.sandbox.backend(&job.engine.spawner).await.is_ok_and(|backend| backend.has_own_loopback());
        let is_unused = |port: &u16| self.running.iter().all(|other| other.endpoint.port != *port);
        let port = match (service.port..=u16::MAX).find(is_unused) {
            Some(port) if has_own_loopback => port,
            _ => free_port().or_cannot("find a free port")?,
        };
        let data = self.data.path().map(|all| all.join(self.running.len().to_string()));
        let data = data.and_then(|data| make_private_directory(&data).map(|()| data));
        let setting =
            Setting { job, checkout, commit, service, port, data: data.or_cannot("make a service's directory")? };
        let service = &setting.service;

        job.activity(&format!("Starting {}", service.name));
        for argv in &service.init {
            let prepared = or_not_run!(setting.prepare(self, argv).await?);
            let finished = or_not_run!(setting.run(prepared.spec.clone()).await?);
            if finished.end != End::Exited(Some(0)) {
                let (program, fate) = (argv.program_name(), fate(finished.end));
                return Ok(Err(format!("was not initialised: `{program}` {fate}{}", tail(&finished.output))));
            }
        }
        let mut prepared = or_not_run!(setting.prepare(self, &service.run).await?);
        let endpoint = prepared.wiring.listen(&mut prepared.spec, port).or_cannot("give a service its port")?;
        let last = self.supervise(job, prepared);
        self.running.push(Running { service: service.clone(), endpoint: endpoint.clone(), last: last.clone() });

        let probe = match &service.ready {
            Some(argv) => Some(or_not_run!(setting.prepare(self, argv).await?)),
            None => None,
        };
        let (deadline, mut said) = (tokio::time::Instant::now() + service.timeout, String::new());
        while tokio::time::Instant::now() < deadline && last.borrow().is_none() {
            let is_ready = match &probe {
                None => tokio::time::timeout_at(deadline, endpoint.connect()).await.is_ok_and(|stream| stream.is_ok()),
                Some(probe) => {
                    let finished = or_not_run!(setting.run(probe.spec.clone()).await?);
                    said = tail(&finished.output);
                    finished.end == End::Exited(Some(0))
                }
            };
            if is_ready {
                return Ok(Ok(()));
            }
            sleep(PAUSE).await;
        }
        self.stop.cancel();
        let Last { fate, tail } = ended(last).await;
        let limit = humantime::format_duration(service.timeout);
        Ok(Err(match fate {
            _ if job.stop.is_cancelled() => return Err(stopped()),
            Some(fate) => format!("{fate} before it was ready{tail}"),
            None if probe.is_some() => format!("was not ready within {limit}{tail}\nits `ready` command failed{said}"),
            None => format!("did not listen at port {port} within {limit}{tail}"),
        }))
    }

    fn supervise(&self, job: &Job, prepared: Prepared) -> watch::Receiver<Option<Last>> {
        let (spawner, stop, data) = (job.engine.spawner.clone(), self.stop.clone(), self.data.clone());
        let (report, last) = watch::channel(None);
        tokio::spawn(async move {
            let last = match output::run(&spawner, prepared.spec.clone(), Duration::MAX, &stop, |_| {}).await {
                Ok(Finished { end, output, .. }) => {
                    Last { fate: (end != End::Stopped).then(|| fate(end)), tail: tail(&output) }
                }
                Err(error) => Last { fate: Some("ended".into()), tail: format!(": {error}") },
            };
            report.send_replace(Some(last));
            drop((prepared, data));
        });
        last
    }

    /// Their addresses, for a command that has a loopback of its own.
    pub fn variables(&self) -> Environment {
        self.running.iter().flat_map(|running| running.variables(running.endpoint.port)).collect()
    }

    /// Lets a command reach them, and tells it where.
    pub(super) fn attach(&self, wiring: &Wiring, spec: &mut Spec) -> io::Result<()> {
        spec.environment.extend(self.variables());
        for running in &self.running {
            let port = wiring.connect(spec, &running.endpoint)?;
            spec.environment.extend(running.variables(port));
        }
        Ok(())
    }

    /// Names one that has ended by itself. A client can notice that a moment before we do, so this waits a little.
    pub(super) async fn casualty(&self) -> Option<String> {
        let endings = self.running.iter().map(|running| Box::pin(ended(running.last.clone())));
        if !self.running.is_empty() {
            let _ = timeout(5 * PAUSE, futures_util::future::select_all(endings)).await;
        }
        self.running.iter().find_map(Running::casualty)
    }

    /// The error names one that had ended by itself.
    pub async fn stop(self) -> Result<(), String> {
        // One may end because another is gone, so only what happened before counts.
        let casualty = self.running.iter().find_map(Running::casualty);
        self.stop.cancel();
        for running in &self.running {
            ended(running.last.clone()).await;
        }
        casualty.map_or(Ok(()), Err)
    }
}

impl Running {
    fn variables(&self, port: u16) -> impl Iterator<Item = (std::ffi::OsString, std::ffi::OsString)> {
        let fill = move |value: &str| value.replace(PORT, &port.to_string()).replace(HOST, LOOPBACK);
        self.service.provides.iter().map(move |(name, value)| (name.into(), fill(value).into()))
    }

    fn casualty(&self) -> Option<String> {
        let Last { fate, tail } = self.last.borrow().clone()?;
        Some(format!("the service {:?} {} while it was needed{tail}", self.service.name, fate?))
    }
}

impl Setting<'_> {
    /// It reaches the services that have been started so far.
    async fn prepare(&self, services: &Services, argv: &Argv) -> Result<Result<Prepared, String>> {
        let Self { job, checkout, commit, service, .. } = self;
        let command = Invocation {
            name: &format!("the service {}", service.name),
            argv,
            cwd: &service.cwd,
            network: Network::None,
            timeout: service.timeout,
            gate: service.gate.clone(),
            variables: service.env.iter().map(|(name, value)| (name.into(), value.into())).collect(),
            writable: None,
            services: Some(services),
        };
        let mut prepared = or_not_run!(prepare(job, checkout, commit, &command).await?.map_err(does_not_start));
        prepared.fill(PORT, &self.port.to_string());
        prepared.fill(HOST, LOOPBACK);
        prepared.fill(DATA, &self.data.to_string_lossy());
        if let Some((_, jail)) = &mut prepared.spec.jail {
            jail.writable.push(self.data.clone());
            jail.is_service = true;
        }
        Ok(Ok(prepared))
    }

    async fn run(&self, spec: Spec) -> Result<Result<Finished, String>> {
        match output::run(&self.job.engine.spawner, spec, self.service.timeout, &self.job.stop, |_| {}).await {
            Ok(Finished { end: End::Stopped, .. }) => Err(stopped()),
            ran => Ok(ran.map_err(|error| does_not_start(error.to_string()))),
        }
    }
}

async fn ended(mut last: watch::Receiver<Option<Last>>) -> Last {
    let reported = last.wait_for(Option::is_some).await.ok().and_then(|last| last.clone());
    reported.unwrap_or(Last { fate: None, tail: String::new() })
}

fn does_not_start(why: String) -> String {
    format!("does not start: {why}")
}

fn fate(end: End) -> String {
    match end {
        End::Exited(Some(code)) => format!("exited with code {code}"),
        End::Exited(None) | End::Stopped => "was killed".into(),
        End::TimedOut => "timed out".into(),
    }
}
