//! Reads GitHub into snapshots: when it is asked to, when a webhook gives a reason, and on a timer. One round at a time.

mod batch;
mod documents;
mod follow;
mod line;
mod model;
mod pages;
mod quota;
mod refresh;
mod round;
mod triggers;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use patchwright_core::link::Address;
use patchwright_core::{Timestamp, policy};
use patchwright_protocol::queue::{Followed, SyncReport};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, broadcast, oneshot};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

pub use self::refresh::Cursors;
use crate::engine::Engine;
use crate::failure::{Context, Result};
use crate::machine::{now, read_optional};
use crate::settings::read_config;

/// How soon a change to the settings is noticed.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// Webhooks wait for others of their burst. While they keep coming, the wait doubles up to the longest.
const SHORTEST_GATHERING: Duration = Duration::from_millis(500);
const LONGEST_GATHERING: Duration = Duration::from_secs(60);

/// What one round leaves for the next, also across a restart.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Memory {
    /// By whose quota it is.
    meters: BTreeMap<String, quota::Meter>,
    /// By host.
    discovered: BTreeMap<String, Vec<follow::Page>>,
    pub unread: Vec<Followed>,
    deliveries_read: u64,
    polled_at: Option<Timestamp>,
}

/// What a round covers.
#[derive(Default)]
struct Scope {
    /// Everything that is followed or can be discovered.
    is_all: bool,
    named: Vec<Address>,
    takes_hints: bool,
    /// Trusts no ETag and no fingerprint.
    is_full: bool,
    /// Someone waits for it, so it may spend more of the quota.
    is_asked_for: bool,
}

/// All who asked while a round was running are served by the next.
#[derive(Default)]
struct Wish {
    scope: Scope,
    askers: Vec<oneshot::Sender<Result<SyncReport>>>,
}

pub struct Syncs {
    wish: Mutex<Option<Wish>>,
    wished: Notify,
    hinted: Notify,
    /// The ids of repositories that a webhook spoke of, for the tasks that follow a pull request.
    hints: broadcast::Sender<u64>,
    /// The running round's switch, and one that it throws when it has ended.
    running: Mutex<Option<(CancellationToken, CancellationToken)>>,
}

impl Syncs {
    pub fn new() -> Self {
        Self {
            wish: Mutex::default(),
            wished: Notify::new(),
            hinted: Notify::new(),
            hints: broadcast::Sender::new(256),
            running: Mutex::default(),
        }
    }

    /// The round runs whether or not its report is waited for.
    pub fn ask(&self, named: Vec<Address>, is_full: bool) -> impl Future<Output = Result<SyncReport>> + use<> {
        let (asker, report) = oneshot::channel();
        let mut wish = self.wish.lock().expect("not poisoned");
        let Wish { scope, askers } = wish.get_or_insert_default();
        (scope.is_all, scope.is_full, scope.is_asked_for) =
            (scope.is_all || named.is_empty(), scope.is_full || is_full, true);
        scope.named.extend(named);
        askers.push(asker);
        self.wished.notify_one();
        async { report.await.unwrap_or_else(|_| Ok(SyncReport { is_cancelled: true, ..SyncReport::default() })) }
    }

    /// Ends the running round and the one that waits. Says whether there was any.
    pub async fn cancel(&self) -> bool {
        let was_wished = self.wish.lock().expect("not poisoned").take().is_some();
        let Some((switch, ended)) = self.running.lock().expect("not poisoned").clone() else { return was_wished };
        switch.cancel();
        ended.cancelled().await;
        true
    }

    pub fn hint(&self, repository: u64) {
        let _ = self.hints.send(repository);
        self.hinted.notify_one();
    }

    /// Resolves a moment after a webhook about the repository, counting from this call.
    pub fn news(&self, repository: u64) -> impl Future<Output = ()> + use<> {
        let mut hints = self.hints.subscribe();
        async move {
            while hints.recv().await.is_ok_and(|named| named != repository) {}
            sleep(2 * SHORTEST_GATHERING).await;
        }
    }
}

impl Engine {
    fn triggers(&self) -> Result<Vec<patchwright_core::queue::trigger::Trigger>> {
        policy::triggers(&read_optional(&self.home.policy()).or_cannot("read policy.toml")?)
    }

    /// How long until the next poll. GitHub is never read unasked before there is a snapshot or a trigger.
    async fn until_poll(&self, memory: &Memory) -> Result<Duration> {
        let settings = read_config(&self.home)?.sync;
        let is_on =
            settings.poll && (!self.triggers()?.is_empty() || self.store.read(|reader| reader.has_snapshots()).await?);
        Ok(match memory.polled_at.filter(|at| *at <= now()) {
            _ if !is_on => settings.interval,
            Some(at) => settings.interval.saturating_sub(now().since(at)),
            None => Duration::ZERO,
        })
    }
}

pub async fn work(engine: Arc<Engine>) {
    let syncs = &engine.syncs;
    let mut memory: Memory = engine.store.read(|reader| reader.sync_memory()).await.unwrap_or_default();
    // Deliveries may be left from before a restart.
    let (mut gathering, mut hints_due, mut last_gathered) =
        (SHORTEST_GATHERING, Some(Instant::now() + SHORTEST_GATHERING), None);
    while !engine.stopping.is_cancelled() {
        // A mistake in the settings is for the next command to report.
        let until_poll = engine.until_poll(&memory).await.unwrap_or(LONGEST_SLEEP);
        let (switch, ended) = (engine.stopping.child_token(), CancellationToken::new());
        let wish = {
            let mut running = syncs.running.lock().expect("not poisoned");
            let wish = syncs.wish.lock().expect("not poisoned").take().or_else(|| {
                let (is_all, takes_hints) =
                    (until_poll.is_zero(), hints_due.take_if(|due| *due <= Instant::now()).is_some());
                (is_all || takes_hints)
                    .then(|| Wish { scope: Scope { is_all, takes_hints, ..Scope::default() }, askers: vec![] })
            });
            *running = wish.as_ref().map(|_| (switch.clone(), ended.clone()));
            wish
        };
        let Some(Wish { scope, askers }) = wish else {
            tokio::select! {
                () = engine.stopping.cancelled() => {}
                () = syncs.wished.notified() => {}
                () = sleep(until_poll.min(LONGEST_SLEEP)) => {}
                () = sleep_until(hints_due.unwrap_or_else(Instant::now)), if hints_due.is_some() => {}
                () = syncs.hinted.notified(), if hints_due.is_none() => {
                    let goes_on = last_gathered.is_some_and(|at: Instant| at.elapsed() < 2 * gathering);
                    gathering = if goes_on { LONGEST_GATHERING.min(2 * gathering) } else { SHORTEST_GATHERING };
                    hints_due = Some(Instant::now() + gathering);
                }
            }
            continue;
        };
        let report = round::run(&engine, &mut memory, &scope, &switch).await;
        if let Err(problem) = &report {
            tracing::warn!("sync: {}", problem.redacted());
        }
        last_gathered = if scope.takes_hints { Some(Instant::now()) } else { last_gathered };
        *syncs.running.lock().expect("not poisoned") = None;
        ended.cancel();
        askers.into_iter().for_each(|asker| drop(asker.send(report.clone())));
    }
}
