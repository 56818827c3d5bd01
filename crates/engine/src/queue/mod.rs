//! The snapshots in memory, and their ranking. It is worked out again only when something that it rests on has changed.

mod calls;
mod lookup;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use patchwright_core::id::HostName;
use patchwright_core::queue::{Inputs, Item, ItemKey, LiveTask, Mark, Place, Ranking, Snapshot, Tier, Tuning, View};
use patchwright_core::remote::Remote;
use patchwright_core::task::{HoldKind, Task};
use patchwright_core::{TaskId, queue::view::Sort};
use patchwright_protocol::queue::{Followed, QueueStatus};
use tokio::sync::{OnceCell, watch};

use crate::engine::Engine;
use crate::failure::{Context, Result, blocking};
use crate::machine::{now, read_optional};
use crate::store::queue::{self as tables, Texts};
use crate::sync::{Cursors, Memory};

const VIEWS_KEPT: usize = 16;

pub struct Queue {
    state: Mutex<State>,
    /// Nothing is read from the database until the queue is first used.
    loaded: OnceCell<()>,
    /// Held from a write to the database until the memory agrees with it.
    writing: tokio::sync::Mutex<()>,
    pub status: watch::Sender<QueueStatus>,
}

#[derive(Clone)]
pub struct Held {
    pub snapshot: Arc<Snapshot>,
    pub cursors: Cursors,
    pub summary: Followed,
}

/// A preset, a filter and an order.
type Question = (Option<String>, String, Vec<Sort>);

/// What one view shows of one ranking.
pub struct Selection {
    pub ranking: Arc<Ranking>,
    pub places: Vec<Place>,
    pub tiers: BTreeMap<Tier, usize>,
}

#[derive(Default)]
struct State {
    held: BTreeMap<(HostName, u64), Held>,
    /// What failed, and has no snapshot to say so.
    unread: Vec<Followed>,
    marks: BTreeMap<ItemKey, Mark>,
    tasks: HashMap<TaskId, Vec<(ItemKey, LiveTask)>>,
    /// With the content of `queue.toml`.
    tuning: Option<(Vec<u8>, Arc<Tuning>)>,
    edition: u64,
    ranking: Option<Arc<Ranking>>,
    selections: VecDeque<(Question, Arc<Selection>)>,
}

impl Held {
    fn new(snapshot: Snapshot, cursors: Cursors) -> Self {
        let pulls = snapshot.items.iter().filter_map(|item| item.pull.as_ref());
        let summary = Followed {
            name: snapshot.remote.to_string(),
            read_at: Some(snapshot.read_at),
            issues: snapshot.items.len() - pulls.clone().count(),
            pull_requests: pulls.filter(|pull| pull.merged_at.is_none()).count(),
            is_partial: snapshot.is_partial || snapshot.items.iter().any(|item| item.is_partial),
            unreadable: snapshot.unreadable.clone(),
            problem: snapshot.problem.clone(),
            needs_credential: cursors.needs_credential,
        };
        Self { snapshot: Arc::new(snapshot), cursors, summary }
    }
}

fn place_of(remote: &Remote) -> (HostName, u64) {
    (remote.host.clone(), remote.id)
}

fn claims(task: &Task) -> Vec<(ItemKey, LiveTask)> {
    let is_live = task.ending.is_none() && !task.is_held(HoldKind::Cancelled) && task.request.errand.is_none();
    let Some(link) = task.request.github.as_ref().filter(|_| is_live) else { return vec![] };
    let live = |number| LiveTask {
        id: task.id.clone(),
        needs_operator: task.is_at_rest(),
        has_opened_it: link.source.number() != Some(number),
    };
    link.source
        .number()
        .into_iter()
        .chain(task.pull)
        .map(|number| (ItemKey::new(&link.remote, number), live(number)))
        .collect()
}

impl Queue {
    pub fn new() -> Arc<Self> {
        // A client that watches across a restart sees another revision.
        let start = now().millis().unsigned_abs();
        let status = watch::Sender::new(QueueStatus { revision: start, edition: start, sync: None });
        Arc::new(Self { state: Mutex::default(), loaded: OnceCell::new(), writing: Default::default(), status })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("not poisoned")
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state();
        change(&mut state);
        (state.edition, state.ranking) = (state.edition + 1, None);
        state.selections.clear();
        self.status.send_modify(|status| (status.revision, status.edition) = (status.revision + 1, status.edition + 1));
    }

    /// Takes a task's newest state.
    pub fn note(&self, task: &Task) {
        let claims = claims(task);
        if task.request.github.is_some() && self.state().tasks.get(&task.id) != Some(&claims) {
            self.change(|state| drop(state.tasks.insert(task.id.clone(), claims)));
        }
    }

    pub fn held(&self) -> Vec<Held> {
        self.state().held.values().cloned().collect()
    }

    /// By name.
    pub fn followed(&self) -> Vec<Followed> {
        let state = self.state();
        let mut all: Vec<_> = state.held.values().map(|held| &held.summary).chain(&state.unread).cloned().collect();
        all.sort_by_cached_key(|followed| followed.name.to_lowercase());
        all
    }

    pub fn set_unread(&self, unread: &[Followed]) {
        if self.state().unread != unread {
            self.change(|state| state.unread = unread.into());
        }
    }
}

impl Engine {
    pub async fn loaded_queue(&self) -> Result<&Queue> {
        let load = || async {
            let read = self.store.read(|reader| {
                Ok((reader.snapshots()?, reader.marks()?, reader.tasks_on_github()?, reader.sync_memory::<Memory>()?))
            });
            let (snapshots, marks, tasks, memory) = read.await?;
            self.queue.change(|state| {
                let hold =
                    |(snapshot, cursors): (Snapshot, _)| (place_of(&snapshot.remote), Held::new(snapshot, cursors));
                (state.held, state.marks, state.unread) =
                    (snapshots.into_iter().map(hold).collect(), marks, memory.unread);
                // What was noted meanwhile is newer.
                tasks.iter().for_each(|task| _ = state.tasks.entry(task.id.clone()).or_insert_with(|| claims(task)));
            });
            Result::<()>::Ok(())
        };
        self.queue.loaded.get_or_try_init(load).await.map(|()| &*self.queue)
    }

    pub fn tuning(&self) -> Result<Arc<Tuning>> {
        let bytes = read_optional(&self.home.queue()).or_cannot("read queue.toml")?;
        if let Some((_, tuning)) = self.queue.state().tuning.as_ref().filter(|(known, _)| *known == bytes) {
            return Ok(tuning.clone());
        }
        let tuning = Arc::new(Tuning::load(&bytes)?);
        self.queue.change(|state| state.tuning = Some((bytes, tuning.clone())));
        Ok(tuning)
    }

    async fn ranking(&self) -> Result<Arc<Ranking>> {
        let (queue, tuning, now) = (self.loaded_queue().await?, self.tuning()?, now());
        let (inputs, edition) = {
            let state = queue.state();
            if let Some(ranking) = state.ranking.as_ref().filter(|ranking| now < ranking.valid_until) {
                return Ok(ranking.clone());
            }
            let snapshots = state.held.values().map(|held| held.snapshot.clone()).collect();
            let tasks = state.tasks.values().flatten().cloned().collect();
            (Inputs { snapshots, marks: state.marks.clone(), tasks, tuning }, state.edition)
        };
        let ranking = blocking(move || Ok(Arc::new(Ranking::new(inputs, now)))).await?;
        let mut state = queue.state();
        if state.edition == edition {
            state.ranking = Some(ranking.clone());
            state.selections.clear();
        }
        Ok(ranking)
    }

    async fn select(&self, question: Question) -> Result<Arc<Selection>> {
        let ranking = self.ranking().await?;
        let is_it = |(asked, selection): &&(Question, Arc<Selection>)| {
            *asked == question && Arc::ptr_eq(&selection.ranking, &ranking)
        };
        if let Some((_, selection)) = self.queue.state().selections.iter().find(is_it) {
            return Ok(selection.clone());
        }
        let view = View::new(&*self.tuning()?, question.0.as_deref(), &question.1, &question.2)?;
        let select = self.store.read(move |reader| {
            let search = |words: String| reader.search(&words).map(|found| (words, found));
            let places = ranking.select(&view, &view.searches().into_iter().map(search).collect::<Result<_>>()?);
            let mut tiers = BTreeMap::new();
            places.iter().for_each(|place| *tiers.entry(ranking.tier(*place)).or_default() += 1);
            Ok(Arc::new(Selection { ranking, places, tiers }))
        });
        let selection = select.await?;
        let mut state = self.queue.state();
        state.selections.truncate(VIEWS_KEPT - 1);
        state.selections.push_front((question, selection.clone()));
        Ok(selection)
    }

    /// All of it or none of it is stored. Returns how many items are new, different or gone.
    pub async fn commit_snapshot(
        &self,
        snapshot: Snapshot,
        cursors: Cursors,
        mut texts: HashMap<u64, Texts>,
    ) -> Result<(Held, usize)> {
        let _alone = self.queue.writing.lock().await;
        let old = self.queue.state().held.get(&place_of(&snapshot.remote)).map(|held| held.snapshot.clone());
        let differs = |item: &Arc<Item>| old.as_ref().and_then(|old| old.item(item.number)) != Some(item);
        let (mut changed, mut count) = (vec![], 0);
        for item in &snapshot.items {
            let (is_new, texts) = (differs(item), texts.remove(&item.number));
            count += usize::from(is_new);
            changed.extend((is_new || texts.is_some()).then(|| (item.clone(), texts)));
        }
        let numbers = old.iter().flat_map(|old| &old.items).map(|item| item.number);
        let gone: Vec<_> = numbers.filter(|number| snapshot.item(*number).is_none()).collect();
        count += gone.len();
        self.store.apply(tables::put_snapshot(&snapshot, &cursors, changed, gone)).await?;
        let held = Held::new(snapshot, cursors);
        self.queue.change(|state| drop(state.held.insert(place_of(&held.snapshot.remote), held.clone())));
        Ok((held, count))
    }

    pub async fn drop_snapshot(&self, remote: &Remote) -> Result<()> {
        let _alone = self.queue.writing.lock().await;
        self.store.apply(tables::remove_snapshot(remote)).await?;
        self.queue.change(|state| drop(state.held.remove(&place_of(remote))));
        Ok(())
    }

    async fn set_mark(&self, key: ItemKey, mark: Option<Mark>) -> Result<()> {
        let _alone = self.queue.writing.lock().await;
        self.store.apply(tables::put_mark(&key, mark)).await?;
        self.queue.change(|state| {
            state.marks.remove(&key);
            state.marks.extend(mark.map(|mark| (key, mark)));
        });
        Ok(())
    }
}
