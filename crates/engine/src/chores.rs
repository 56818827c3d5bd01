//! What runs for a task outside its lifecycle, and so outside its driver. None of it is stored.

use std::sync::Arc;

use patchwright_core::TaskId;
use patchwright_core::task::{HoldKind, Task};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    /// Makes checkouts or builds ready for later tasks.
    Warming,
    Shell,
    /// With its URL, once it listens.
    Server(Option<String>),
}

struct Entry {
    task: TaskId,
    kind: Kind,
    stop: CancellationToken,
}

#[derive(Default)]
pub struct Chores(watch::Sender<Vec<Entry>>);

/// Keep it until the work's processes have ended.
pub struct Chore {
    all: Arc<Chores>,
    pub stop: CancellationToken,
}

impl Chore {
    pub fn listens_at(&self, url: String) {
        self.all.0.send_modify(|all| {
            all.iter_mut()
                .filter(|entry| entry.stop == self.stop)
                .for_each(|own| own.kind = Kind::Server(Some(url.clone())));
        });
    }
}

impl Drop for Chore {
    fn drop(&mut self) {
        self.all.0.send_modify(|all| all.retain(|entry| entry.stop != self.stop));
    }
}

impl Chores {
    pub fn begin(self: &Arc<Self>, task: &TaskId, kind: Kind, stop: CancellationToken) -> Chore {
        self.0.send_modify(|all| all.push(Entry { task: task.clone(), kind, stop: stop.clone() }));
        Chore { all: self.clone(), stop }
    }

    /// Takes a task's newest state.
    pub fn note(&self, task: &Task) {
        let is_over = |kind: &Kind| match kind {
            _ if task.is_held(HoldKind::Cancelled) => true,
            Kind::Warming => task.is_held(HoldKind::Paused) && !task.taken_over,
            Kind::Server(_) => task.ending.is_some(),
            Kind::Shell => false,
        };
        self.0
            .borrow()
            .iter()
            .filter(|entry| entry.task == task.id && is_over(&entry.kind))
            .for_each(|entry| entry.stop.cancel());
    }

    pub fn warming(&self) -> usize {
        self.0.borrow().iter().filter(|entry| entry.kind == Kind::Warming).count()
    }

    /// The operator's shells and server in the task's worktree.
    pub fn in_worktree(&self, task: &TaskId) -> Vec<Kind> {
        let all = self.0.borrow();
        all.iter()
            .filter(|entry| entry.task == *task && entry.kind != Kind::Warming)
            .map(|entry| entry.kind.clone())
            .collect()
    }

    pub fn url(&self, task: &TaskId) -> Option<String> {
        self.in_worktree(task).into_iter().find_map(|kind| if let Kind::Server(url) = kind { url } else { None })
    }

    /// Returns once they have ended.
    pub async fn stop(&self, which: impl Fn(&TaskId, &Kind) -> bool) {
        let are_gone = |all: &Vec<Entry>| {
            let chosen = all.iter().filter(|entry| which(&entry.task, &entry.kind));
            chosen.inspect(|entry| entry.stop.cancel()).count() == 0
        };
        let _ = self.0.subscribe().wait_for(are_gone).await;
    }
}
