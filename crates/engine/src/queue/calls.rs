//! The answers to the requests about the queue and its syncs.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::time::Duration;

use patchwright_core::queue::{Entry, Mark, Place, Ranking, Tier};
use patchwright_protocol::call::*;
use patchwright_protocol::queue::{ItemView, Marking, QueuePage};

use crate::engine::Engine;
use crate::failure::Result;
use crate::machine::now;
use crate::server::Answer;
use crate::settings::read_config;
use crate::store::queue::put_deliveries;

/// A longer one would end after the last date that can be written down.
const LONGEST_SNOOZE: Duration = Duration::from_secs(100 * 365 * 86_400);

impl Engine {
    fn entries(&self, ranking: &Ranking, places: &[Place]) -> Result<Vec<Entry>> {
        let (config, now, mut known) = (read_config(&self.home)?, now(), HashMap::new());
        let entry = |place: &Place| {
            let remote = &ranking.snapshot(*place).remote;
            let means = match known.entry((&remote.host, remote.id)) {
                Slot::Occupied(slot) => slot.into_mut(),
                Slot::Vacant(slot) => slot.insert(self.means(&config, remote)?),
            };
            Ok(ranking.entry(*place, means, now))
        };
        places.iter().map(entry).collect()
    }
}

impl Answer for ListQueue {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let selection = engine.select((self.preset, self.filter, self.sort)).await?;
        let rest = selection.places.get(self.offset..).unwrap_or_default();
        let items = engine.entries(&selection.ranking, &rest[..rest.len().min(self.limit)])?;
        let state = engine.queue.state();
        let all = || state.held.values().map(|held| &held.summary).chain(&state.unread);
        Ok(QueuePage {
            items,
            total: selection.places.len(),
            tiers: selection.tiers.clone(),
            followed: all().count(),
            troubled: all().filter(|followed| followed.is_partial || followed.problem.is_some()).cloned().collect(),
            read_at: all().filter_map(|followed| followed.read_at).min(),
        })
    }
}

impl Answer for ShowItem {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let ranking = engine.ranking().await?;
        let place = engine.look_up(&ranking, &self.directory, &self.item).await?;
        let (key, pull) = (ranking.key(place), ranking.item(place).pull.as_ref());
        let runs = ranking.snapshot(place).runs.iter().filter(|run| pull.is_some_and(|pull| pull.commit == run.commit));
        Ok(ItemView {
            entry: engine.entries(&ranking, &[place])?.remove(0),
            runs: runs.cloned().collect(),
            paths: pull.map(|pull| pull.paths.clone()).unwrap_or_default(),
            detail: engine.store.read(move |reader| reader.detail(&key)).await?,
        })
    }
}

impl Answer for MarkItem {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let before = engine.ranking().await?;
        let place = engine.look_up(&before, &self.directory, &self.item).await?;
        let mark = match self.marking {
            Marking::Pin => Some(Mark::Pinned),
            Marking::Snooze { millis } => Some(Mark::Snoozed {
                until: now().plus(Duration::from_millis(millis).min(LONGEST_SNOOZE)),
                was_critical: before.tier(place) == Tier::Critical,
            }),
            Marking::Clear => None,
        };
        engine.set_mark(before.key(place), mark).await?;
        let after = engine.ranking().await?;
        let (ranking, place) = after.find(&before.key(place)).map_or((&before, place), |place| (&after, place));
        Ok(engine.entries(ranking, &[place])?.remove(0))
    }
}

impl Answer for ListPresets {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        Ok(engine.tuning()?.presets.clone())
    }
}

impl Answer for ListFollowed {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        Ok(engine.loaded_queue().await?.followed())
    }
}

impl Answer for WatchQueue {
    const WAITS: bool = true;

    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let mut status = engine.queue.status.subscribe();
        let changed = status.wait_for(|status| Some(status.revision) != self.after).await;
        Ok(changed.expect("the engine keeps the sender").clone())
    }
}

impl Answer for StartSync {
    const WAITS: bool = true;

    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let named = self.repositories.iter().map(|name| name.parse()).collect::<Result<_>>()?;
        engine.github.hold_variables(self.variables);
        let report = engine.syncs.ask(named, self.is_full);
        if self.waits { report.await.map(Some) } else { Ok(None) }
    }
}

impl Answer for CancelSync {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        Ok(engine.syncs.cancel().await)
    }
}

impl Answer for IgnoreRepository {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let address = self.name.parse()?;
        engine.set_in_config(&address, [("ignore", Some(true.into()))])?;
        engine.unfollow(&address).await.map(|()| address.key())
    }
}

impl Answer for Deliver {
    async fn answer(self, engine: &Engine) -> Result<Self::Reply> {
        let repositories: std::collections::HashSet<_> =
            self.deliveries.iter().map(|delivery| delivery.repository).collect();
        engine.store.apply(put_deliveries(self.deliveries)).await?;
        repositories.into_iter().for_each(|repository| engine.syncs.hint(repository));
        Ok(())
    }
}
