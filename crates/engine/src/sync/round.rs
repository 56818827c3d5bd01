//! One sync: finds its repositories, refreshes them side by side, stores each by itself, and fires the triggers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use patchwright_core::Problem;
use patchwright_core::id::HostName;
use patchwright_core::link::Address;
use patchwright_core::queue::Snapshot;
use patchwright_github::Failure;
use patchwright_protocol::queue::{Followed, SyncReport};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::follow::{self, Target, Targets};
use super::line::{Account, Line, Tally, Wire};
use super::quota::Miss;
use super::refresh::{Reading, Refresh};
use super::{Memory, Scope};
use crate::engine::Engine;
use crate::failure::Result;
use crate::machine::now;
use crate::queue::Held;
use crate::settings::Settings;
use crate::store::queue::{Hint, put_sync_memory};

/// Enough to fill a query with the first looks of small repositories.
const AT_ONCE: usize = 32;

struct Round<'a> {
    engine: &'a Engine,
    scope: &'a Scope,
    settings: Settings,
    watch_merges: Duration,
    account: Arc<Account>,
    /// By host and `gh` account. `None` where nobody is signed in.
    logins: Mutex<HashMap<String, Option<Arc<Line>>>>,
}

/// Why a repository could not be read, and whether signing in would help.
struct Trouble(Problem, bool);

impl From<Problem> for Trouble {
    fn from(problem: Problem) -> Self {
        Self(problem, false)
    }
}

impl Trouble {
    fn signed_out(host: &HostName, account: Option<&str>) -> Self {
        let (who, variable) = (
            account.map(|login| format!(" as {login}")).unwrap_or_default(),
            if host.is_githubs_own() { "GH_TOKEN" } else { "GH_ENTERPRISE_TOKEN" },
        );
        Self(
            Problem::new(
                format!("you are not signed in to {host}{who}"),
                format!("run `gh auth login --hostname {host}`, or set {variable}; GH_HOST chooses another host"),
            ),
            true,
        )
    }

    fn of(miss: Miss, host: &HostName, name: &str) -> Self {
        match miss {
            Miss::Github(Failure::Refused { status: 401, .. }) => {
                Self(Problem::new(format!("{host} refused the token"), Self::signed_out(host, None).0.hint), true)
            }
            Miss::Github(failure) if failure.is_not_found() => {
                let hint = format!(
                    "check the name and your access; `patchwright repo ignore {name}` takes it out of the queue"
                );
                Problem::new(format!("GitHub cannot find it, or you may not read it: {}", failure.words()), hint).into()
            }
            miss => Problem::from(miss).into(),
        }
    }

    fn unread(self, name: String) -> Followed {
        Followed { name, problem: Some(self.0.redacted()), needs_credential: self.1, ..Followed::default() }
    }
}

pub async fn run(
    engine: &Engine,
    memory: &mut Memory,
    scope: &Scope,
    switch: &CancellationToken,
) -> Result<SyncReport> {
    memory.polled_at = if scope.is_all { Some(now()) } else { memory.polled_at };
    let read = memory.deliveries_read;
    let hints = if scope.is_all || scope.takes_hints {
        engine.store.read(move |reader| reader.hints(read)).await?
    } else {
        vec![]
    };
    if hints.is_empty() && !scope.is_all && scope.named.is_empty() {
        return Ok(SyncReport::default());
    }
    let (settings, watch_merges) = (engine.settings("/".as_ref())?, engine.tuning()?.watch_merges);
    let tally = Tally { meters: memory.meters.clone(), budget: settings.config.sync.budget, ..Tally::default() };
    let account = Account::new(tally, engine.queue.clone(), scope.is_asked_for);
    let round = Round { engine, scope, settings, watch_merges, account, logins: Mutex::default() };
    round.account.advance(|_| {});
    let report = round.run(memory, &hints, switch).await;

    let (requests, not_modified) = {
        let tally = round.account.tally();
        memory.meters.clone_from(&tally.meters);
        (tally.progress.requests, tally.not_modified)
    };
    round.account.close();
    memory.polled_at = if scope.is_all { Some(now()) } else { memory.polled_at };
    let saved = engine.store.apply(put_sync_memory(memory, memory.deliveries_read)).await;
    let report = report?;
    saved?;
    Ok(SyncReport { requests, not_modified, is_cancelled: switch.is_cancelled(), ..report })
}

impl Round<'_> {
    async fn run(&self, memory: &mut Memory, hints: &[Hint], switch: &CancellationToken) -> Result<SyncReport> {
        let (engine, mut report) = (self.engine, SyncReport::default());
        let mut targets = Targets::new(engine.loaded_queue().await?.held());
        let Some(found) = switch.run_until_cancelled(self.find(memory, hints, &mut targets)).await else {
            return Ok(report);
        };
        report.repositories = found?;
        if self.scope.is_all {
            let is_followed = |held: &Held| {
                targets.all.iter().flat_map(|it| &it.old).any(|old| old.snapshot.remote == held.snapshot.remote)
            };
            for held in targets.held().iter().filter(|held| !is_followed(held)) {
                engine.drop_snapshot(&held.snapshot.remote).await?;
            }
        }
        // When the quota runs short, those that have waited longest get it.
        targets.all.sort_by_key(|target| target.old.as_ref().map(|old| old.snapshot.read_at));
        self.account.advance(|progress| progress.total = targets.all.len());

        let refreshes = targets.all.iter().map(|target| self.refresh(target, switch)).collect::<Vec<_>>();
        let mut refreshes = futures_util::stream::iter(refreshes).buffer_unordered(AT_ONCE);
        let mut fresh = vec![];
        while let Some(outcome) = refreshes.next().await {
            self.account.advance(|progress| progress.done += 1);
            let Some((followed, snapshot, changed)) = outcome else { continue };
            report.changed += changed;
            report.repositories.push(followed);
            fresh.extend(snapshot);
        }
        report.repositories.sort_by_cached_key(|followed| followed.name.to_lowercase());
        report.repositories.dedup_by(|a, b| a.name == b.name);
        if switch.is_cancelled() {
            return Ok(report);
        }

        let is_asked = |name: &str| targets.all.iter().any(|target| target.followed_as.eq_ignore_ascii_case(name));
        let is_ignored =
            |name: &str| name.parse().is_ok_and(|it| self.settings.config.github(&it).is_ok_and(|own| own.ignore));
        memory.unread.retain(|followed| !self.scope.is_all && !is_asked(&followed.name) && !is_ignored(&followed.name));
        // A name that was only mistyped to `sync` is not remembered.
        memory
            .unread
            .extend(report.repositories.iter().filter(|it| it.read_at.is_none() && self.scope.is_all).cloned());
        engine.queue.set_unread(&memory.unread);
        let is_behind = |target: &Target| {
            target.is_hinted
                && report.repositories.iter().any(|it| {
                    it.name == target.address.key() && it.problem.as_ref().is_some_and(|problem| problem.is_passing)
                })
        };
        if targets.all.iter().any(is_behind) {
            engine.syncs.hinted.notify_one();
        } else {
            memory.deliveries_read = hints.iter().map(|hint| hint.seq).max().unwrap_or(memory.deliveries_read);
        }
        report.triggered =
            switch.run_until_cancelled(engine.fire_triggers(&fresh)).await.transpose()?.unwrap_or_default();
        Ok(report)
    }

    /// Fills `targets`, and returns the hosts on which discovery failed.
    async fn find(&self, memory: &mut Memory, hints: &[Hint], targets: &mut Targets) -> Result<Vec<Followed>> {
        let (config, mut failed, mut signed_out) = (&self.settings.config, vec![], None);
        for address in &self.scope.named {
            if config.github(address)?.ignore {
                let hint = format!("`patchwright repo add {}` follows it again", address.key());
                return Err(Problem::new(format!("config.toml keeps {} out of the queue", address.key()), hint));
            }
            let target = targets.add(Address { number: None, ..address.clone() }, None);
            target.is_named |= target.old.is_none();
        }
        if self.scope.is_all {
            self.engine.chosen(config)?.into_iter().for_each(|address| _ = targets.add(address, None));
            targets.add_held(|held| held.cursors.is_named);
            let mut hosts = follow::hosts(config, self.engine.github.default_host().as_deref())?;
            // `GH_HOST` differs from shell to shell, so a host stays until the settings leave it out.
            let earlier =
                memory.discovered.iter().filter(|(_, pages)| config.sync.discover.is_none() && !pages.is_empty());
            hosts.extend(earlier.filter_map(|(host, _)| host.parse().ok()));
            for host in hosts {
                let known = memory.discovered.entry(host.to_string()).or_default();
                let pages = match self.login(&host, None).await? {
                    Some(line) => follow::discover(&line, known).await.map_err(|miss| Trouble::of(miss, &host, "")),
                    None => Err(Trouble::signed_out(&host, None)),
                };
                match pages {
                    Ok(pages) => *known = pages,
                    // Whoever has only chosen repositories need not have a login on the default host.
                    Err(trouble @ Trouble(_, true)) if known.is_empty() && config.sync.discover.is_none() => {
                        signed_out = Some(trouble.0)
                    }
                    Err(trouble) => failed.push(trouble.unread(host.to_string())),
                }
                for found in known.iter().flat_map(|page| &page.found) {
                    let address = Address { host: host.clone(), name: found.name.clone(), number: None };
                    if config.sync.discover.as_ref().is_none_or(|patterns| patterns.matches(address.key())) {
                        targets.add(address, Some(found.id)).open_count = found.open_count;
                    }
                }
            }
        }
        let is_about = |hint: &Hint, held: &Held| {
            (&hint.host, hint.repository) == (&held.snapshot.remote.host, held.snapshot.remote.id)
        };
        if !self.scope.is_all {
            targets.add_held(|held| hints.iter().any(|hint| is_about(hint, held)));
        }
        for target in &mut targets.all {
            let own: Vec<_> =
                hints.iter().filter(|hint| target.old.as_ref().is_some_and(|old| is_about(hint, old))).collect();
            (target.is_hinted, target.hinted) = (!own.is_empty(), own.iter().filter_map(|hint| hint.number).collect());
        }
        let is_ignored = |address: &Address| config.github(address).is_ok_and(|own| own.ignore);
        targets.all.retain(|target| {
            !is_ignored(&target.address) && !target.followed_as.parse().is_ok_and(|address| is_ignored(&address))
        });
        signed_out.filter(|_| targets.all.is_empty()).map_or(Ok(failed), Err)
    }

    async fn login(&self, host: &HostName, account: Option<&str>) -> Result<Option<Arc<Line>>> {
        let (mut logins, key) = (self.logins.lock().await, format!("{host} {}", account.unwrap_or_default()));
        if !logins.contains_key(&key) {
            let api = self.engine.github.login(host, account).await?;
            let owner = key.clone();
            logins.insert(
                key.clone(),
                api.token.is_some().then(|| Line::new(Wire { api, owner, account: self.account.clone() })),
            );
        }
        Ok(logins[&key].clone())
    }

    /// With the operator's login, which serves all their repositories in one query, else with the App's read-only token.
    async fn read(&self, target: &Target) -> Result<Reading, Trouble> {
        let (address, engine) = (&target.address, self.engine);
        let own = self.settings.config.github(&target.followed_as.parse()?)?;
        let read = async |line: &Line| {
            Refresh { line, target, is_full: self.scope.is_full, watch_merges: self.watch_merges }.read().await
        };
        let has_app = engine.home.app(&address.host).exists();
        let prefers_app = has_app
            && own.account.is_none()
            && !self.scope.is_full
            && target.old.as_ref().is_some_and(|old| old.cursors.is_read_by_app);
        let mut trouble = Trouble::signed_out(&address.host, own.account.as_deref());
        for by_app in [prefers_app, !prefers_app] {
            for is_anew in [false, true] {
                let line = match by_app {
                    false if is_anew => None,
                    false => self.login(&address.host, own.account.as_deref()).await?,
                    true if has_app && own.account.is_none() => {
                        let owner = format!("{} App on {}", address.host, address.name.owner());
                        let api = engine.app_reader(address, &self.settings, is_anew).await?;
                        api.map(|api| Line::new(Wire { api, owner, account: self.account.clone() }))
                    }
                    true => None,
                };
                let Some(line) = line else { break };
                match read(&line).await {
                    Ok(mut reading) => {
                        reading.cursors.is_read_by_app = by_app;
                        reading.snapshot.operator = reading.snapshot.operator.filter(|_| !by_app);
                        return Ok(reading);
                    }
                    Err(miss @ Miss::Github(Failure::Refused { status: status @ (401 | 403 | 404), .. })) => {
                        trouble = Trouble::of(miss, &address.host, &target.followed_as);
                        if status != 401 {
                            break;
                        }
                    }
                    Err(miss) => return Err(Trouble::of(miss, &address.host, &target.followed_as)),
                }
            }
        }
        Err(trouble)
    }

    /// What became of it, its snapshot if that is fresh, and how many items changed. `None` if it was cancelled.
    async fn refresh(
        &self,
        target: &Target,
        switch: &CancellationToken,
    ) -> Option<(Followed, Option<Arc<Snapshot>>, usize)> {
        let store = async |Reading { mut snapshot, mut cursors, texts }| {
            (cursors.followed_as, cursors.is_named, cursors.needs_credential) =
                (target.followed_as.clone(), target.is_named, false);
            snapshot.operator =
                self.settings.config.sync.login.clone().filter(|_| cursors.is_read_by_app).or(snapshot.operator);
            let (held, changed) = self.engine.commit_snapshot(snapshot, cursors, texts).await?;
            if let Some(old) = target.old.as_ref().filter(|old| old.snapshot.remote.id != held.snapshot.remote.id) {
                self.engine.drop_snapshot(&old.snapshot.remote).await?;
            }
            Result::<_>::Ok((held.summary, Some(held.snapshot), changed))
        };
        let stored = match switch.run_until_cancelled(self.read(target)).await? {
            Ok(reading) => store(reading).await.map_err(Trouble::from),
            Err(trouble) => Err(trouble),
        };
        let trouble = match stored {
            Ok(outcome) => return Some(outcome),
            Err(trouble) => trouble.unread(target.followed_as.clone()),
        };
        let Some(old) = &target.old else { return Some((trouble, None, 0)) };
        let Followed { problem, needs_credential, .. } = trouble;
        let (snapshot, mut cursors) =
            (Snapshot { problem: problem.clone(), ..(*old.snapshot).clone() }, old.cursors.clone());
        cursors.needs_credential = needs_credential;
        // If this cannot be stored either, its age will show.
        let _ = self.engine.commit_snapshot(snapshot, cursors, HashMap::new()).await;
        Some((Followed { problem, needs_credential, ..old.summary.clone() }, None, 0))
    }
}
