//! Puts every item of every repository in one order.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::judge::Judge;
use super::reference::Reference;
use super::relate::Overlap;
use super::{Fact, Facts, Item, ItemKey, Snapshot, Tier, Tuning};
use crate::{TaskId, Timestamp};

/// What the operator has said about one item.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Mark {
    Pinned,
    /// An item that turns critical comes back early.
    Snoozed {
        until: Timestamp,
        was_critical: bool,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveTask {
    pub id: TaskId,
    pub needs_operator: bool,
    /// The item is the pull request that this task opened.
    pub has_opened_it: bool,
}

#[derive(Clone)]
pub struct Inputs {
    pub snapshots: Vec<Arc<Snapshot>>,
    pub marks: BTreeMap<ItemKey, Mark>,
    pub tasks: BTreeMap<ItemKey, LiveTask>,
    pub tuning: Arc<Tuning>,
}

/// Names an item within one [`Ranking`].
pub type Place = usize;

pub(super) struct Node {
    pub snapshot: usize,
    pub item: Arc<Item>,
    pub facts: Facts,
    pub tier: Tier,
    /// What it depends on or is stacked on.
    pub blockers: Vec<Place>,
    /// Dependencies that no snapshot can show to be closed.
    pub unseen: Vec<Reference>,
    pub dependents: Vec<Place>,
    /// How many steps of dependency lie before it.
    pub depth: u32,
    /// For an issue, a pull request that would close it.
    pub claimant: Option<Place>,
    pub overlap: Overlap,
}

pub struct Ranking {
    pub(super) inputs: Inputs,
    /// By repository, then by number.
    pub(super) nodes: Vec<Node>,
    pub(super) order: Vec<Place>,
    /// From then on, time alone gives another ranking.
    pub valid_until: Timestamp,
}

impl Ranking {
    pub fn new(mut inputs: Inputs, now: Timestamp) -> Self {
        inputs
            .snapshots
            .sort_by_cached_key(|snapshot| (snapshot.remote.to_string().to_lowercase(), snapshot.remote.id));
        let mut nodes = Vec::with_capacity(inputs.snapshots.iter().map(|snapshot| snapshot.items.len()).sum());
        let mut valid_until = Timestamp::from_millis(i64::MAX);
        for (index, snapshot) in inputs.snapshots.iter().enumerate() {
            let (mut judge, mut key) = (Judge::new(&inputs.tuning, snapshot, now), ItemKey::new(&snapshot.remote, 0));
            for item in &snapshot.items {
                key.number = item.number;
                let task = inputs.tasks.get(&key);
                let Some(mut facts) = judge.facts(item, task.is_some_and(|task| task.has_opened_it)) else { continue };
                facts.set(Fact::HasTask, task.is_some());
                facts.set(Fact::TaskWaits, task.is_some_and(|task| task.needs_operator));
                nodes.push(Node {
                    snapshot: index,
                    item: item.clone(),
                    facts,
                    tier: Tier::Blocked,
                    blockers: vec![],
                    unseen: vec![],
                    dependents: vec![],
                    depth: 0,
                    claimant: None,
                    overlap: Overlap::default(),
                });
            }
            valid_until = valid_until.min(judge.valid_until);
        }
        let mut ranking = Self { inputs, nodes, order: vec![], valid_until };
        ranking.relate();
        ranking.nodes.iter_mut().for_each(|node| node.tier = node.facts.tier());
        ranking.apply_marks(now);
        let key = |(place, node): (Place, &Node)| {
            let (facts, waiting) = (node.facts, Reverse(node.dependents.len()));
            let first = (!facts.has(Fact::Pinned), node.tier, !facts.is_on_operator());
            (first, waiting, facts.has(Fact::Issue), Reverse(node.item.updated_at), place)
        };
        let mut keys: Vec<_> = ranking.nodes.iter().enumerate().map(key).collect();
        keys.sort_unstable();
        ranking.order = keys.into_iter().map(|(.., place)| place).collect();
        ranking
    }

    fn apply_marks(&mut self, now: Timestamp) {
        let marked: Vec<_> =
            self.inputs.marks.iter().filter_map(|(key, mark)| Some((self.find(key)?, *mark))).collect();
        for (place, mark) in marked {
            let node = &mut self.nodes[place];
            match mark {
                Mark::Pinned => node.facts.set(Fact::Pinned, true),
                Mark::Snoozed { until, was_critical } if until > now => {
                    node.facts.set(Fact::Snoozed, was_critical || node.tier != Tier::Critical);
                    self.valid_until = self.valid_until.min(until);
                }
                Mark::Snoozed { .. } => {}
            }
        }
    }

    pub fn snapshots(&self) -> &[Arc<Snapshot>] {
        &self.inputs.snapshots
    }

    pub fn find(&self, key: &ItemKey) -> Option<Place> {
        let is_it = |snapshot: &Arc<Snapshot>| snapshot.remote.id == key.repository && snapshot.remote.host == key.host;
        self.find_in(self.inputs.snapshots.iter().position(is_it)?, key.number)
    }

    pub(super) fn find_in(&self, snapshot: usize, number: u64) -> Option<Place> {
        self.nodes.binary_search_by_key(&(snapshot, number), |node| (node.snapshot, node.item.number)).ok()
    }

    pub fn item(&self, place: Place) -> &Item {
        &self.nodes[place].item
    }

    pub fn snapshot(&self, place: Place) -> &Snapshot {
        &self.inputs.snapshots[self.nodes[place].snapshot]
    }

    pub fn key(&self, place: Place) -> ItemKey {
        ItemKey::new(&self.snapshot(place).remote, self.item(place).number)
    }

    pub fn tier(&self, place: Place) -> Tier {
        self.nodes[place].tier
    }
}
