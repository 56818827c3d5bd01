//! The facts that items have through each other. All of it takes time in proportion to the items and their paths.

use std::collections::HashMap;
use std::ops::Range;

use super::Fact::*;
use super::reference::Reference;
use super::{Place, Ranking};

/// Of a pull request's paths, the one that the most others change too. Pairs are never listed, since a single path can
/// be in thousands.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Overlap {
    pub path: usize,
    pub others: usize,
    /// The first who change it, perhaps with this one among them.
    pub first: [Place; 4],
}

enum Target {
    Open(Place),
    Closed,
    Unseen,
}

impl Ranking {
    pub(super) fn relate(&mut self) {
        let name = |index: usize| self.inputs.snapshots[index].remote.name.as_str().to_lowercase();
        let by_name: HashMap<_, _> = (0..self.inputs.snapshots.len())
            .map(|index| ((self.inputs.snapshots[index].remote.host.clone(), name(index)), index))
            .collect();
        let target = |this: &Self, from: Place, reference: &Reference| {
            let snapshot = match &reference.repository {
                None => Some(this.nodes[from].snapshot),
                Some(name) => {
                    by_name.get(&(this.snapshot(from).remote.host.clone(), name.as_str().to_lowercase())).copied()
                }
            };
            let Some(snapshot) = snapshot else { return Target::Unseen };
            // Another repository may have been read before the number existed.
            let read = &this.inputs.snapshots[snapshot];
            let is_behind = snapshot != this.nodes[from].snapshot
                && (read.problem.is_some() || read.read_at < this.item(from).updated_at);
            match this.find_in(snapshot, reference.number) {
                Some(place) if !this.nodes[place].facts.has(Merged) => Target::Open(place),
                None if read.is_partial || is_behind => Target::Unseen,
                _ => Target::Closed,
            }
        };
        for place in 0..self.nodes.len() {
            if self.nodes[place].facts.has(Merged) {
                continue;
            }
            let item = self.nodes[place].item.clone();
            let mut closed = vec![place];
            for reference in item.pull.iter().flat_map(|pull| &pull.closes) {
                if let Target::Open(issue) = target(self, place, reference)
                    && self.nodes[issue].facts.has(Issue)
                {
                    closed.push(issue);
                    self.nodes[issue].claimant.get_or_insert(place);
                    self.nodes[issue].facts.set(Claimed, true);
                }
            }
            for reference in &item.depends_on {
                match target(self, place, reference) {
                    Target::Open(blocker) if !closed.contains(&blocker) => self.depend(place, blocker),
                    Target::Unseen => {
                        self.nodes[place].unseen.push(reference.clone());
                        self.nodes[place].facts.set(Dependent, true);
                    }
                    _ => {}
                }
            }
        }
        let mut start = 0;
        for count in self.nodes.chunk_by(|a, b| a.snapshot == b.snapshot).map(<[_]>::len).collect::<Vec<_>>() {
            let places = start..start + count;
            self.find_stacks(places.clone());
            self.find_overlaps(places.clone());
            self.find_breaker(places);
            start += count;
        }
        self.measure_depths();
    }

    fn depend(&mut self, place: Place, blocker: Place) {
        if !self.nodes[place].blockers.contains(&blocker) {
            self.nodes[place].blockers.push(blocker);
            self.nodes[place].facts.set(Dependent, true);
            self.nodes[blocker].dependents.push(place);
            self.nodes[blocker].facts.set(Blocking, true);
        }
    }

    fn open_pulls(&self, places: Range<Place>) -> impl Iterator<Item = (Place, &super::item::Pull)> {
        places
            .filter_map(|place| Some((place, self.item(place).pull.as_ref().filter(|pull| pull.merged_at.is_none())?)))
    }

    /// A pull request from the default branch, such as one for a release, carries no stack.
    fn find_stacks(&mut self, places: Range<Place>) {
        let default = self.snapshot(places.start).default_branch.as_ref();
        let mut on_branch = HashMap::<_, Vec<_>>::new();
        for (place, pull) in self.open_pulls(places.clone()).filter(|(_, pull)| Some(&pull.base) != default) {
            on_branch.entry(&pull.base).or_default().push(place);
        }
        let bases = self.open_pulls(places).filter(|(_, pull)| !pull.is_from_fork);
        let stacks: Vec<_> = bases.filter_map(|(place, pull)| Some((place, on_branch.remove(&pull.branch)?))).collect();
        for (base, above) in stacks {
            above.into_iter().filter(|place| *place != base).for_each(|place| self.depend(place, base));
        }
    }

    fn find_overlaps(&mut self, places: Range<Place>) {
        let count = self.open_pulls(places.clone()).map(|(_, pull)| pull.paths.len()).sum();
        let (mut groups, mut known, mut seen) =
            (Vec::<Overlap>::new(), HashMap::with_capacity(count), Vec::with_capacity(count));
        for (place, pull) in self.open_pulls(places.clone()) {
            for path in &pull.paths {
                let group = *known.entry((pull.base.as_str(), path.as_str())).or_insert(groups.len());
                match groups.get_mut(group) {
                    None => groups.push(Overlap { first: [place; 4], ..Overlap::default() }),
                    Some(Overlap { others, first, .. }) => {
                        *others += 1;
                        first.get_mut(*others).into_iter().for_each(|slot| *slot = place);
                    }
                }
                seen.push(group);
            }
        }
        for ((_, path), group) in known {
            if groups[group].others > 0 && self.inputs.tuning.overlap_ignores.matches(path) {
                groups[group].others = 0;
            }
        }
        let mut seen = seen.into_iter();
        let widest = |(place, pull): (Place, &super::item::Pull)| {
            let own =
                seen.by_ref().take(pull.paths.len()).enumerate().map(|(path, group)| Overlap { path, ..groups[group] });
            Some((place, own.min_by_key(|overlap| std::cmp::Reverse(overlap.others)).filter(|it| it.others > 0)?))
        };
        for (place, overlap) in self.open_pulls(places).filter_map(widest).collect::<Vec<_>>() {
            self.nodes[place].overlap = overlap;
            self.nodes[place].facts.set(Overlapping, true);
        }
    }

    /// While the default branch is red: the merge at which the failures began, as far as the watch goes back.
    fn find_breaker(&mut self, places: Range<Place>) {
        let snapshot = self.snapshot(places.start);
        let merged = |place: Place| {
            let pull =
                self.item(place).pull.as_ref().filter(|pull| Some(&pull.base) == snapshot.default_branch.as_ref())?;
            Some((pull.merged_at?, place))
        };
        let mut merges: Vec<_> = places.filter(|_| snapshot.base_is_red).filter_map(merged).collect();
        merges.sort_unstable();
        let since_green =
            merges.iter().rev().map(|(_, place)| *place).take_while(|place| !self.nodes[*place].facts.has(Passing));
        if let Some(place) = since_green.filter(|place| self.nodes[*place].facts.has(Failing)).last() {
            self.nodes[place].facts.set(BrokeBase, true);
        }
    }

    /// Releases each item once all before it are released. What is left is in a circle, or behind one.
    fn measure_depths(&mut self) {
        let mut waits: Vec<_> = self.nodes.iter().map(|node| node.blockers.len()).collect();
        let mut free: Vec<_> = (0..waits.len()).filter(|place| waits[*place] == 0).collect();
        while let Some(place) = free.pop() {
            for index in 0..self.nodes[place].dependents.len() {
                let next = self.nodes[place].dependents[index];
                self.nodes[next].depth = self.nodes[next].depth.max(self.nodes[place].depth + 1);
                waits[next] -= 1;
                free.extend((waits[next] == 0).then_some(next));
            }
        }
        for (node, _) in self.nodes.iter_mut().zip(waits).filter(|(_, waits)| *waits > 0) {
            node.facts.set(Circular, true);
            node.depth = u32::MAX;
        }
    }
}
