//! The operator's shell and development server, in a task's worktree and sandbox, beside its services.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use patchwright_core::Problem;
use patchwright_core::argv::Argv;
use patchwright_core::contract::Gate;
use patchwright_core::evidence::Kind;
use patchwright_core::service::{HOST, PORT};
use patchwright_core::task::{Stage, Task};
use patchwright_protocol::call::Streams;
use rustix::fs::{Mode, OFlags};
use tokio::io::copy;
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::command::{Invocation, Network, Prepared, prepare};
use super::services::Services;
use super::step::gate;
use crate::engine::Engine;
use crate::failure::{Context, Result, cannot, expected};
use crate::job::Job;
use crate::process::Process;
use crate::process::output::{Capture, tail};
use crate::repo::checkout::Purpose;
use crate::sandbox::ports::{Endpoint, LOOPBACK};

/// Inside the server's own loopback.
const USUAL_PORT: u16 = 3000;
const LONGEST_START: Duration = Duration::from_secs(5 * 60);
/// The log starts again when it is this long.
const LONGEST_LOG: u64 = 8 << 20;

pub fn log_of(engine: &Engine, task: &Task) -> PathBuf {
    engine.checkout(task, Purpose::Work).root.join("server.log")
}

/// Starts the services, gives `work` the command, and ends them after it.
async fn with_services<T>(
    job: &Job,
    command: Invocation<'_>,
    work: impl AsyncFnOnce(Prepared) -> Result<T>,
) -> Result<T> {
    let (task, checkout) = (&job.task, job.checkout(Purpose::Work));
    if task.worktree.is_none() || checkout.is_lost() {
        return Err(Problem::new(
            format!("task {} has no worktree", task.id),
            "it has one from the approval of its preparation until `gc`",
        ));
    }
    if task.stage == Stage::Preparing && task.hold.is_none() {
        let hint = format!("wait for it, or stop it with `patchwright task take-over {}`", task.id);
        return Err(Problem::new(
            "setup is running in the worktree, and your edits would be taken for its output",
            hint,
        ));
    }
    let (commit, what) = (expected(task.head().or(task.base.as_ref()), "base")?, format!("start {}", command.name));
    let services = Services::start(job, &checkout, commit).await?.or_cannot(&what)?;
    let run = async {
        let mut prepared = prepare(job, &checkout, commit, &Invocation { services: Some(&services), ..command })
            .await?
            .or_cannot(&what)?;
        // Under it, tools do not watch files or ask questions.
        prepared.spec.environment.remove(std::ffi::OsStr::new("CI"));
        work(prepared).await
    };
    let result = run.await;
    let _ = services.stop().await;
    result
}

/// Returns the exit code.
pub async fn shell(job: &Job, argv: &Argv, streams: Streams) -> Result<u8> {
    let mut variables = vec![("PATCHWRIGHT_TASK", job.task.id.to_string())];
    if let Streams::Terminal { kind, .. } = &streams {
        variables.push(("TERM", kind.clone()));
    }
    let command = Invocation {
        name: "the shell",
        argv,
        cwd: &job.task.request.folder,
        network: Network::Listed { asks: false },
        timeout: Duration::MAX,
        gate: Gate::Open,
        variables: variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        writable: None,
        services: None,
    };
    with_services(job, command, async |prepared| {
        let (mut process, output) = attach(job, &prepared, streams).await.or_cannot("start the shell")?;
        let status = job.stop.run_until_cancelled(process.child.wait()).await.and_then(Result::ok);
        process.end(Duration::ZERO).await;
        job.stop.run_until_cancelled(futures_util::future::join_all(output)).await;
        let ended = || Problem::new("the shell was ended, since its task or Patchwright was stopped", "open another");
        status
            .map(|status| status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
            .ok_or_else(ended)
    })
    .await
}

type Copying = tokio::task::JoinHandle<io::Result<u64>>;

async fn attach(job: &Job, prepared: &Prepared, streams: Streams) -> io::Result<(Process, Vec<Copying>)> {
    let mut spec = prepared.spec.clone();
    let socket = match streams {
        Streams::Socket(socket) => socket,
        Streams::Terminal { path, .. } => {
            let terminal = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
            spec.jail.iter_mut().for_each(|(_, jail)| jail.takes_terminal = true);
            let sides = [terminal.try_clone()?.into(), terminal.try_clone()?.into(), terminal.into()];
            return Ok((job.engine.spawner.spawn(spec, sides)?, vec![]));
        }
    };
    let connect = async || UnixStream::connect(&socket).await;
    let (mut input, mut output, mut errors) = (connect().await?, connect().await?, connect().await?);
    let mut process = job.engine.spawner.spawn(spec, [(); 3].map(|()| Stdio::piped()))?;
    let child = &mut process.child;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, mut stdout), mut stderr) = pipes.expect("piped above");
    tokio::spawn(job.stop.clone().run_until_cancelled_owned(async move { copy(&mut input, &mut stdin).await }));
    let output = tokio::spawn(async move { copy(&mut stdout, &mut output).await });
    Ok((process, vec![output, tokio::spawn(async move { copy(&mut stderr, &mut errors).await })]))
}

/// Tells `announce` the URL once the server listens, and returns why it has ended.
pub async fn serve(job: &Job, announce: impl FnOnce(String)) -> Problem {
    let attempt = async {
        let hint = format!(
            "add [serve] with `run` to .patchwright.toml and commit it, then `patchwright task retry {} --replan`",
            job.task.id
        );
        let step = job.task.contract.as_ref().and_then(|contract| contract.serve.as_ref());
        let step = step.ok_or_else(|| Problem::new("the task's contract declares no development server", hint))?;
        let place = [("PORT", PORT), ("HOST", HOST)].map(|(name, value)| (name.into(), value.into()));
        let command = Invocation {
            name: "the server",
            argv: &step.run,
            cwd: &step.cwd,
            network: if step.network { Network::Open } else { Network::None },
            timeout: Duration::MAX,
            gate: gate(job, Kind::Check, step).await?,
            variables: place
                .into_iter()
                .chain(step.env.iter().map(|(name, value)| (name.into(), value.into())))
                .collect(),
            writable: None,
            services: None,
        };
        with_services(job, command, async |prepared| {
            supervise(job, prepared, step.timeout.min(LONGEST_START), announce).await
        })
        .await
    };
    attempt.await.unwrap_or_else(|problem| problem)
}

async fn supervise(
    job: &Job,
    mut prepared: Prepared,
    patience: Duration,
    announce: impl FnOnce(String),
) -> Result<Problem> {
    let what = "start the server";
    let (endpoint, outer) = prepared.publish(USUAL_PORT).or_cannot(what)?;
    let inner = endpoint.port;
    prepared.fill(PORT, &inner.to_string());
    prepared.fill(HOST, LOOPBACK);
    let log = File::options().append(true).create(true).open(log_of(&job.engine, &job.task)).or_cannot(what)?;
    let (reader, writer) = io::pipe().or_cannot(what)?;
    let streams = [Stdio::null(), writer.try_clone().or_cannot(what)?.into(), writer.into()];
    let mut process = job.engine.spawner.spawn(prepared.spec.clone(), streams).or_cannot(what)?;
    let mut reader = pipe::Receiver::from_owned_fd(reader.into()).or_cannot(what)?;
    let mut capture = Capture::new(8 << 10).copying(move |text| {
        let _ = log.metadata().is_ok_and(|file| file.len() > LONGEST_LOG).then(|| log.set_len(0));
        let _ = (&log).write_all(text.as_bytes());
    });
    let listen = async {
        let is_ready = tokio::time::timeout(patience, until_listening(&endpoint)).await.is_ok();
        if is_ready {
            announce(format!("http://{LOOPBACK}:{outer}"));
            std::future::pending().await
        }
    };
    let fate = tokio::select! {
        () = capture.read(&mut reader, |_| {}) => "it has ended".into(),
        () = listen => format!("it did not listen at port {inner} within {}", humantime::format_duration(patience)),
        () = job.stop.cancelled() => "it was stopped".into(),
    };
    process.end(Duration::ZERO).await;
    let Problem { message, .. } = cannot(what, format!("{fate}{}", tail(&capture.finish().0)));
    Ok(Problem::new(message, format!("under [serve], `run` must keep running, and listen at {PORT} or $PORT")))
}

async fn until_listening(endpoint: &Endpoint) {
    while endpoint.connect().await.is_err() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}
