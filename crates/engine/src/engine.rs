//! What the drivers and the server share, and the switch that stops everything.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use patchwright_core::approval::Intent;
use patchwright_core::task::{Command, Task};
use patchwright_core::token::{Authorized, TokenKey};
use patchwright_core::{Digest, Problem};
use patchwright_protocol::Home;
use patchwright_protocol::call::HaltCause;
use patchwright_protocol::home::automation_is_disabled;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::board::Board;
use crate::chores::Chores;
use crate::failure::{Context, Result};
use crate::github::Github;
use crate::machine::{now, random, remove_tree};
use crate::process::Spawner;
use crate::queue::Queue;
use crate::repo::checkout::{Checkout, Purpose, trash_directory};
use crate::repo::git::Git;
use crate::repo::mirror::Mirrors;
use crate::sandbox::Probe;
use crate::settings::Settings;
use crate::store::Store;
use crate::sync::Syncs;
use crate::warm::{DAY, Warmth};

pub struct Engine {
    pub home: Home,
    pub store: Store,
    pub board: Arc<Board>,
    pub spawner: Spawner,
    pub sandbox: Probe,
    pub mirrors: Mirrors,
    pub warmth: Arc<Warmth>,
    pub chores: Arc<Chores>,
    pub github: Github,
    pub queue: Arc<Queue>,
    pub syncs: Syncs,
    /// Held from looking for a live task on an issue, or for the same write, until the new one is stored.
    pub admitting: tokio::sync::Mutex<()>,
    pub halted: watch::Sender<Option<HaltCause>>,
    pub stopping: CancellationToken,
    /// One `gc` at a time.
    pub collecting: tokio::sync::Mutex<()>,
    this: Weak<Self>,
    key: TokenKey,
    burnt: Mutex<HashSet<Digest>>,
}

impl Engine {
    /// Takes up every task that has work. The caller holds the home's lock.
    pub async fn start(home: Home) -> Result<Arc<Self>> {
        let (board, mut arrivals) = Board::new();
        let queue = Queue::new();
        let (warmth, chores) = (Warmth::new(&home), Arc::<Chores>::default());
        let (posting, noting, tending) = (board.clone(), queue.clone(), chores.clone());
        let store = Store::open(&home.database(), move |task| {
            noting.note(task);
            tending.note(task);
            posting.post(task);
        })?;
        let spawner = Spawner::for_home(home.path()).or_cannot("read Patchwright's home")?;
        spawner.end_orphans().await;
        let _ = remove_tree(&crate::sandbox::ports::passing_directory(&home));

        let (is_halted, unfinished) = store.read(|reader| Ok((reader.is_halted()?, reader.tasks_with_work()?))).await?;
        for task in unfinished.into_iter().map(Arc::new) {
            board.post(&task);
            // Its driver tries this again if the disk is full.
            let _ = store.submit(&task.id, Command::Interrupt, vec![]).await;
        }
        let halted =
            is_halted.then_some(HaltCause::Operator).or(automation_is_disabled().then_some(HaltCause::Environment));
        let trash = std::fs::read_dir(trash_directory(&home)).into_iter().flatten().flatten().collect::<Vec<_>>();
        tokio::task::spawn_blocking(move || trash.iter().try_for_each(|entry| remove_tree(&entry.path())));

        let expiring = warmth.clone();
        tokio::task::spawn_blocking(move || expiring.expire(7 * DAY));

        let engine = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            chores,
            warmth,
            mirrors: Mirrors::new(home.path().join("mirrors")),
            home,
            store,
            board,
            spawner,
            sandbox: Probe::default(),
            github: Github::default(),
            queue,
            syncs: Syncs::new(),
            admitting: tokio::sync::Mutex::default(),
            halted: watch::Sender::new(halted),
            stopping: CancellationToken::new(),
            collecting: tokio::sync::Mutex::default(),
            key: TokenKey::new(random()),
            burnt: Mutex::default(),
        });
        tokio::spawn(crate::sync::work(engine.clone()));
        let driving = engine.clone();
        tokio::spawn(async move {
            while let Some(live) = arrivals.recv().await {
                tokio::spawn(crate::driver::drive(driving.clone(), live));
            }
        });
        Ok(engine)
    }

    /// For work that outlasts a call.
    pub fn shared(&self) -> Arc<Self> {
        self.this.upgrade().expect("it is borrowed")
    }

    pub fn settings(&self, repository: &Path) -> Result<Settings> {
        Settings::load(&self.home, repository)
    }

    pub fn git(&self, stop: &CancellationToken) -> Git {
        Git { spawner: self.spawner.clone(), stop: stop.clone() }
    }

    pub fn checkout(&self, task: &Task, purpose: Purpose) -> Checkout {
        let repository = &task.request.repository;
        Checkout::new(&self.home, &task.id, repository, purpose, self.mirrors.of(repository))
    }

    pub fn halt_cause(&self) -> Option<HaltCause> {
        *self.halted.borrow()
    }

    pub fn refuse_if_halted(&self) -> Result<()> {
        self.halt_cause().map_or(Ok(()), |cause| Err(cause.problem()))
    }

    /// Stops first and records second, so that it also works on a full disk.
    pub async fn halt(&self, cause: HaltCause) -> Result<()> {
        self.halted
            .send_if_modified(|halted| *halted != Some(HaltCause::Operator) && halted.replace(cause) != Some(cause));
        let recorded = if cause == HaltCause::Operator { self.store.set_halted(true).await } else { Ok(()) };
        self.come_to_rest().await;
        Ok(recorded?)
    }

    pub async fn release(&self) -> Result<()> {
        self.store.set_halted(false).await?;
        self.halted.send_replace(None);
        Ok(())
    }

    /// Waits until nothing runs, after a halt or a stop.
    pub async fn come_to_rest(&self) {
        let mut changes = self.board.changes();
        while self.board.busy_count() > 0 && (self.halt_cause().is_some() || self.stopping.is_cancelled()) {
            let _ = changes.changed().await;
        }
        self.chores.stop(|_, _| true).await;
    }

    /// The last gate before a local write: it reads the clock once more.
    pub fn authorize(&self, intent: Intent) -> Result<Authorized, Problem> {
        let token = self.key.mint(intent);
        self.key.redeem(token, now(), &mut *self.burnt.lock().expect("not poisoned")).or_cannot("write")
    }
}
