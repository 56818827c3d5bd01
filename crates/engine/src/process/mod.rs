//! The one place where agents, commands and git are started, and where they are ended.

pub mod output;
mod table;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use patchwright_core::Digest;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Child;
use tokio::time::timeout;

use self::table::Selection;
use crate::machine::unique_name;
use crate::sandbox::{Backend, Jail, cut_off_abstract_sockets};

/// Every process carries this variable, and passes it on. It is how a process is proved to be ours.
pub const MARK: &str = "PATCHWRIGHT_PROCESS";
const GRACE: Duration = Duration::from_secs(2);

pub type Environment = BTreeMap<OsString, OsString>;

#[derive(Clone)]
pub struct Spec {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub directory: PathBuf,
    /// All that it gets.
    pub environment: Environment,
    pub jail: Option<(Backend, Jail)>,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An agent or a repository's command. Nothing that it starts outlives it.
    Untrusted,
    /// Git on the engine's own files. It is ended if its engine has died.
    Internal,
    /// Git changing the operator's repository. Ending it halfway would do harm, so it is waited for.
    Write,
    /// Git reading or signing as the operator. It may start their key agent, which is not ours to end.
    Operator,
}

/// Starts processes for one home.
#[derive(Debug, Clone)]
pub struct Spawner {
    owner: String,
}

impl Spawner {
    /// The inode tells this home from another at the same path, as in a container.
    pub fn for_home(home: &Path) -> io::Result<Self> {
        let metadata = home.metadata()?;
        Ok(Self {
            owner: Digest::of(format!("{}\n{}\n{}", home.display(), metadata.dev(), metadata.ino())).short().into(),
        })
    }

    fn prefix(&self, kind: Kind) -> String {
        format!("{}:{}:", self.owner, if kind == Kind::Write { "write" } else { "work" })
    }

    pub fn spawn(&self, spec: Spec, [stdin, stdout, stderr]: [Stdio; 3]) -> io::Result<Process> {
        let mark = self.prefix(spec.kind) + &unique_name();
        let mut command = match &spec.jail {
            Some((backend, jail)) => backend.command(jail, &spec.directory, &spec.program),
            None => tokio::process::Command::new(&spec.program),
        };
        command.args(spec.arguments).current_dir(spec.directory).env_clear().envs(spec.environment);
        if spec.kind != Kind::Operator {
            command.env(MARK, &mark);
        }
        command.process_group(0).stdin(stdin).stdout(stdout).stderr(stderr).kill_on_drop(spec.kind != Kind::Write);
        let contained = spec.jail.is_some_and(|(backend, _)| backend.contains_descendants());
        let (keeper, kept) = mpsc::channel();
        let child = if contained { spawn_from_own_thread(command, kept)? } else { command.spawn()? };
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("a new child has an id");
        Ok(Process { child, group, mark, kind: spec.kind, contained, _keeper: keeper })
    }

    /// Ends what an earlier engine of this home left running. Only the holder of the home's lock may call it.
    pub async fn end_orphans(&self) {
        let orphans = Selection { mark: self.prefix(Kind::Untrusted), root: None };
        if orphans.signal(Signal::TERM).await > 0 && !orphans.gone_within(GRACE).await {
            orphans.kill().await;
        }
    }

    /// Whether, within `limit`, no git is changing an operator's repository any more.
    pub async fn writes_end_within(&self, limit: Duration) -> bool {
        Selection { mark: self.prefix(Kind::Write), root: None }.gone_within(limit).await
    }
}

/// Bubblewrap dies with the thread that started it, so that thread stays for as long as `kept` has a sender.
fn spawn_from_own_thread(mut command: tokio::process::Command, kept: mpsc::Receiver<()>) -> io::Result<Child> {
    let (runtime, (started, child)) = (tokio::runtime::Handle::current(), mpsc::channel());
    std::thread::Builder::new().spawn(move || {
        let _entered = runtime.enter();
        cut_off_abstract_sockets();
        let spawned = command.spawn();
        // It holds the child's ends of the pipes.
        drop(command);
        let _ = started.send(spawned);
        let _ = kept.recv();
    })?;
    child.recv().map_err(io::Error::other)?
}

pub struct Process {
    pub child: Child,
    group: Pid,
    mark: String,
    kind: Kind,
    /// The kernel ends all its descendants with it.
    contained: bool,
    _keeper: mpsc::Sender<()>,
}

impl Process {
    pub fn mark(&self) -> &str {
        &self.mark
    }

    /// Gives it `patience` to exit by itself, then SIGTERM, then SIGKILL. Afterwards no descendant is left.
    pub async fn end(&mut self, patience: Duration) -> Option<ExitStatus> {
        let mut status = timeout(patience, self.child.wait()).await.ok().and_then(Result::ok);
        let by_itself = status.is_some();
        if self.kind != Kind::Untrusted {
            for signal in [Signal::TERM, Signal::KILL] {
                if status.is_none() {
                    let _ = kill_process_group(self.group, signal);
                    status = timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok);
                }
            }
            return status;
        }
        if by_itself && self.contained {
            return status;
        }
        let tree = |root| Selection { mark: self.mark.clone(), root };
        if !by_itself {
            tree(Some(self.group)).signal(Signal::TERM).await;
            status = timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        }
        // Once the child is reaped, its id proves nothing.
        tree(status.is_none().then_some(self.group)).kill().await;
        let _ = kill_process_group(self.group, Signal::KILL);
        status.or(timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok))
    }
}
