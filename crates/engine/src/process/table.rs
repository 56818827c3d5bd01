//! Finds our processes in the system's table, wherever they have moved in the process tree.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::time::{Instant, sleep};

use super::MARK;

const PAUSE: Duration = Duration::from_millis(10);

/// The processes whose mark starts with `mark`, and `root`, and all their descendants.
#[derive(Clone)]
pub(super) struct Selection {
    pub mark: String,
    pub root: Option<Pid>,
}

impl Selection {
    /// Each process, and whether it is bubblewrap.
    async fn find(&self) -> Vec<(Pid, bool)> {
        let Self { mark, root } = self.clone();
        let scan = move || {
            let mut system = System::new().expect("Linux and macOS have a process table");
            let wanted = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
            let (entry, own) = (format!("{MARK}={mark}"), sysinfo::Pid::from_u32(std::process::id()));
            let (mut children, mut queue) = (HashMap::<_, Vec<_>>::new(), vec![]);
            for (pid, process) in system.processes().iter().filter(|(pid, _)| **pid != own) {
                children.entry(process.parent()).or_default().push(process);
                let is_root = root.is_some_and(|root| root.as_raw_pid().cast_unsigned() == pid.as_u32());
                if is_root || process.environ().iter().any(|variable| variable.as_bytes().starts_with(entry.as_bytes()))
                {
                    queue.push(process);
                }
            }
            let (mut seen, mut found) = (HashSet::new(), vec![]);
            while let Some(process) = queue.pop() {
                if seen.insert(process.pid()) && process.status() != ProcessStatus::Zombie {
                    found.extend(
                        Pid::from_raw(process.pid().as_u32().cast_signed()).map(|pid| (pid, process.name() == "bwrap")),
                    );
                    queue.extend(children.remove(&Some(process.pid())).unwrap_or_default());
                }
            }
            found
        };
        tokio::task::spawn_blocking(scan).await.unwrap_or_default()
    }

    /// Returns how many there were. Bubblewrap is spared a SIGTERM, which would take the grace from all within it.
    pub async fn signal(&self, signal: Signal) -> usize {
        let found = self.find().await;
        for (pid, _) in found.iter().filter(|(_, is_bubblewrap)| signal == Signal::KILL || !is_bubblewrap) {
            let _ = kill_process(*pid, signal);
        }
        found.len()
    }

    /// Repeats, since a process may fork between the scan and the signal.
    pub async fn kill(&self) {
        for _ in 0..200 {
            if self.signal(Signal::KILL).await == 0 {
                return;
            }
            sleep(PAUSE).await;
        }
        tracing::warn!("processes marked {} survive SIGKILL", self.mark);
    }

    pub async fn gone_within(&self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while !self.find().await.is_empty() {
            if Instant::now() > deadline {
                return false;
            }
            sleep(5 * PAUSE).await;
        }
        true
    }
}
