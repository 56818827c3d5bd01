//! Puts one item's place into words. Only the items that are shown cost this.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Fact::{self, *};
use super::judge::with_runs;
use super::{Mark, Place, Ranking, Tier};
use crate::argv::Argv;
use crate::id::{HostName, RepositoryName};
use crate::problem::{counted, first_of};
use crate::{Digest, TaskId, Timestamp};

/// The facts that decide come before those that only inform.
const TOLD: [Fact; 33] = [
    Pinned,
    Snoozed,
    Urgent,
    BrokeBase,
    Merged,
    TaskWaits,
    HasTask,
    Partial,
    Outdated,
    Held,
    Circular,
    Dependent,
    Claimed,
    Queued,
    Draft,
    Failing,
    Conflicting,
    Objected,
    Unresolved,
    Behind,
    Idle,
    Asked,
    Assigned,
    Accepted,
    Approved,
    NeedsReview,
    Passing,
    Pending,
    Absent,
    NoCi,
    Security,
    Blocking,
    Overlapping,
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub host: HostName,
    pub repository: RepositoryName,
    pub number: u64,
    pub tier: Tier,
    pub reasons: Vec<String>,
    pub next: Next,
    /// Of all that the tier and the reasons come from. The clock counts only where it passes a threshold.
    pub digest: Digest,
    pub facts: Vec<Fact>,
    pub url: String,
    pub title: String,
    pub author: Option<String>,
    pub labels: Vec<String>,
    /// Added and removed.
    pub lines: Option<u64>,
    pub task: Option<TaskId>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Next {
    pub words: String,
    pub command: Argv,
}

/// What is set up for a repository.
#[derive(Debug, Clone, Default)]
pub struct Means {
    pub has_app: bool,
    /// Through the App, or with the operator's login.
    pub may_write: bool,
    pub clone: Option<String>,
}

fn span(duration: Duration) -> String {
    match duration.as_secs() as usize / 60 {
        minutes @ ..120 => counted(minutes.max(1), "minute"),
        minutes @ ..2880 => counted((minutes + 30) / 60, "hour"),
        minutes => counted((minutes + 720) / 1440, "day"),
    }
}

impl Ranking {
    pub fn entry(&self, place: Place, means: &Means, now: Timestamp) -> Entry {
        let (node, item, remote) = (&self.nodes[place], self.item(place), &self.snapshot(place).remote);
        let told = TOLD.into_iter().filter(|fact| node.facts.has(*fact));
        let reasons = told.filter_map(|fact| self.reason(place, fact, now)).chain(self.last_obstacle(place)).collect();
        let (facts, task) =
            (Vec::from_iter(node.facts.iter()), self.inputs.tasks.get(&self.key(place)).map(|task| task.id.clone()));
        let related = node.blockers.iter().chain(&node.dependents).chain(&node.claimant).chain(self.sharers(place));
        let related: Vec<_> = related.map(|other| self.name(place, *other)).collect();
        let checks = item.pull.as_ref().map(|pull| with_runs(pull, &self.snapshot(place).runs));
        let around = (&related, node.overlap.others, checks, &task, self.inputs.marks.get(&self.key(place)));
        Entry {
            digest: Digest::of_value(&(remote, item, &facts, around, &self.inputs.tuning.digest)),
            host: remote.host.clone(),
            repository: remote.name.clone(),
            number: item.number,
            tier: node.tier,
            reasons,
            next: self.next(place, means),
            facts,
            url: self.url(place),
            title: item.title.clone(),
            author: item.author.clone(),
            labels: item.labels.clone(),
            lines: item.pull.as_ref().map(|pull| pull.lines),
            task,
            created_at: item.created_at,
            updated_at: item.updated_at,
        }
    }

    fn url(&self, place: Place) -> String {
        let (remote, item) = (&self.snapshot(place).remote, self.item(place));
        let kind = if item.pull.is_some() { "pull" } else { "issues" };
        format!("{}/{}/{kind}/{}", remote.host.web(), remote.name, item.number)
    }

    /// As a text in `from` would name it.
    fn name(&self, from: Place, place: Place) -> String {
        let is_near = self.nodes[from].snapshot == self.nodes[place].snapshot;
        format!("{}#{}", if is_near { "" } else { self.snapshot(place).remote.name.as_str() }, self.item(place).number)
    }

    fn names<'a>(&self, from: Place, places: impl IntoIterator<Item = &'a Place>, count: usize) -> String {
        first_of(places.into_iter().map(|place| self.name(from, *place)), count)
    }

    fn sharers(&self, place: Place) -> impl Iterator<Item = &Place> {
        let overlap = &self.nodes[place].overlap;
        overlap.first.iter().filter(move |other| **other != place).take(overlap.others.min(3))
    }

    fn reason(&self, place: Place, fact: Fact, now: Timestamp) -> Option<String> {
        let (node, item, snapshot, tuning) =
            (&self.nodes[place], self.item(place), self.snapshot(place), &self.inputs.tuning);
        let (pull, facts) = (item.pull.as_ref(), node.facts);
        let checks = || pull.map(|pull| with_runs(pull, &snapshot.runs));
        let list = |names: &[String]| first_of(names.iter().cloned(), names.len());
        let labelled = |globs: &crate::globs::Globs| {
            item.labels.iter().find(|label| globs.matches_label(label)).map(|label| format!("labelled {label}"))
        };
        let task = || self.inputs.tasks.get(&self.key(place)).map(|task| &task.id);
        Some(match fact {
            Pinned => "you pinned it".into(),
            Snoozed => match self.inputs.marks.get(&self.key(place))? {
                Mark::Snoozed { until, .. } => format!("snoozed for another {}", span(until.since(now))),
                Mark::Pinned => return None,
            },
            Urgent => labelled(&tuning.urgent)?,
            Held => labelled(&tuning.held)?,
            Accepted => labelled(&tuning.accepted)?,
            Security if facts.has(Urgent) => return None,
            Security => labelled(&tuning.security).unwrap_or_else(|| "its title names a vulnerability".into()),
            BrokeBase => format!("{} has been failing since this merge", pull?.base),
            Merged => format!("merged {} ago", span(now.since(pull?.merged_at?))),
            TaskWaits => format!("task {} waits for you", task()?),
            HasTask if facts.has(TaskWaits) => return None,
            HasTask => format!("task {} is on it", task()?),
            Partial => "only partly read, so it counts as neither passing nor approved".into(),
            Outdated => {
                let cause = snapshot.problem.as_ref().map(|problem| format!(" ({problem})")).unwrap_or_default();
                format!("last read {} ago{cause}", span(now.since(snapshot.read_at)))
            }
            Circular => "its dependencies run in a circle".into(),
            Dependent => {
                let is_base = |other: &&Place| {
                    self.item(**other).pull.as_ref().zip(pull).is_some_and(|(other, own)| other.branch == own.base)
                };
                let (below, named): (Vec<_>, Vec<_>) = node.blockers.iter().partition(is_base);
                let unseen = node
                    .unseen
                    .iter()
                    .map(|it| format!("{}#{}", it.repository.as_ref().map_or("", |name| name.as_str()), it.number));
                let parts = [
                    (!below.is_empty())
                        .then(|| format!("stacked on {}", self.names(place, below.clone(), below.len()))),
                    (!named.is_empty())
                        .then(|| format!("depends on {}", self.names(place, named.clone(), named.len()))),
                    (!node.unseen.is_empty())
                        .then(|| format!("depends on {}, which no sync has read", first_of(unseen, node.unseen.len()))),
                ];
                parts.into_iter().flatten().collect::<Vec<_>>().join(", and ")
            }
            Claimed => format!("{} would close it", self.name(place, node.claimant?)),
            Queued => "in the merge queue".into(),
            Draft => "a draft".into(),
            Failing => format!("failing: {}", list(&checks()?.failed)),
            Pending => format!("still running: {}", list(&checks()?.pending)),
            Passing => format!("{} passed", counted(checks()?.passed, "check")),
            Absent if checks()?.skipped > 0 => "all its checks were skipped".into(),
            Absent => "no check has reported".into(),
            NoCi => "the repository shows no CI".into(),
            Conflicting => format!("conflicts with {}", pull?.base),
            Behind => format!("must be brought up to date with {}", pull?.base),
            Objected if pull?.objectors.is_empty() => "changes were requested".into(),
            Objected => format!("{} asked for changes", list(&pull?.objectors)),
            Unresolved => counted(pull?.open_threads, "open review thread"),
            Idle => format!("no activity for {}", span(now.since(item.updated_at))),
            Asked => "you are asked to review it".into(),
            Assigned => "assigned to you".into(),
            Approved if pull?.approvers.is_empty() => "approved at an earlier commit".into(),
            Approved => format!("approved by {}", list(&pull?.approvers)),
            NeedsReview if facts.any([Asked, Draft, Objected]) => return None,
            NeedsReview if pull?.asked_to_review.is_empty() => "needs a review".into(),
            NeedsReview => format!("waits for a review by {}", list(&pull?.asked_to_review)),
            Blocking => format!("holds up {}", self.names(place, &node.dependents, node.dependents.len())),
            Overlapping => {
                let others = self.names(place, self.sharers(place), node.overlap.others);
                format!("changes {}, like {others}", pull?.paths[node.overlap.path])
            }
            Issue | Pull | Mine | Bot | Clean | Small => return None,
        })
    }

    /// For a tier that no single fact explains.
    fn last_obstacle(&self, place: Place) -> Option<String> {
        let facts = self.nodes[place].facts;
        let is_explained = facts.any([Held, Dependent, Claimed, Queued, Pending, Absent, Partial, Outdated]);
        Some(match (facts.standing(), &self.item(place).pull) {
            (Tier::Review, None) => "nobody has triaged it for you".into(),
            (Tier::Ready, Some(_)) if !facts.has(Approved) => "yours, and needs no review".into(),
            (Tier::Blocked, Some(pull)) if !is_explained => match pull.merge_state.as_str() {
                state if state == "UNKNOWN" || pull.is_mergeable.is_none() => {
                    "GitHub is working out whether it can be merged".into()
                }
                state => format!("the repository's rules hold it back ({})", state.to_lowercase()),
            },
            _ => return None,
        })
    }

    fn next(&self, place: Place, means: &Means) -> Next {
        let (node, url, remote) = (&self.nodes[place], self.url(place), &self.snapshot(place).remote);
        let (facts, url, name) = (node.facts, url.as_str(), remote.to_string());
        let ours = |words: &str, arguments: &[&str]| Next {
            words: words.into(),
            command: Argv::new("patchwright", arguments.iter().copied()),
        };
        let (look, snooze) =
            (|words| ours(words, &["queue", "show", url]), |words| ours(words, &["queue", "snooze", url]));
        if let Some(task) = self.inputs.tasks.get(&self.key(place)) {
            return ours(
                if task.needs_operator { "Answer its task" } else { "Follow its task" },
                &["task", "attach", task.id.as_str()],
            );
        }
        if facts.any([Partial, Outdated]) {
            return ours("Read it again", &["sync", &name]);
        }
        if facts.has(Merged) {
            let request = format!("Fix the checks that have failed since #{} was merged", node.item.number);
            return match means.clone.as_ref().filter(|_| facts.has(BrokeBase)) {
                Some(clone) => ours("Have it fixed", &["run", "--repo", clone, &request]),
                None => look("See its checks"),
            };
        }
        if let Some(&first) = node.blockers.first().or(node.claimant.as_ref()) {
            return ours(&format!("Go to {}", self.name(place, first)), &["queue", "show", &self.url(first)]);
        }
        if let Some(reference) = node.unseen.first() {
            let name = reference.repository.clone().unwrap_or(remote.name.clone());
            let other = crate::link::Address { host: remote.host.clone(), name, number: None }.key();
            return ours("Read what it depends on", &["sync", &other]);
        }
        let is_issue = facts.has(Issue);
        let is_only_behind = !facts.any([Failing, Conflicting, Objected, Unresolved]);
        match facts.standing() {
            Tier::Blocked if facts.has(Held) => snooze("Put it aside"),
            Tier::Blocked => ours("Look again", &["sync", &name]),
            Tier::Stale if !facts.has(Urgent) && means.may_write => {
                ours("Close it", &["github", if is_issue { "close-issue" } else { "close-pr" }, url])
            }
            Tier::Stale if !facts.has(Urgent) => snooze("Put it aside"),
            _ if is_issue => ours("Have it planned", &["run", url]),
            Tier::Ready if means.has_app => ours("Merge it", &["github", "merge", url]),
            // Patchwright merges only as an App.
            Tier::Ready => {
                let head = node.item.pull.as_ref().map_or("", |pull| pull.commit.as_str());
                Next {
                    words: "Merge it".into(),
                    command: Argv::new("gh", ["pr", "merge", url, "--match-head-commit", head]),
                }
            }
            _ if facts.has(Draft) && !facts.has(Mine) => snooze("Put it aside"),
            _ if facts.needs_repair() && !means.may_write => look("See what it needs"),
            _ if facts.needs_repair() && is_only_behind => {
                ours("Bring it up to date", &["github", "update-branch", url])
            }
            _ if facts.needs_repair() => ours("Have it repaired", &["run", url]),
            _ if facts.has(Draft) && means.may_write => ours("Mark it ready", &["github", "ready", url]),
            _ if facts.any([Draft, Mine]) => look("See where it stands"),
            _ => ours("Have it reviewed", &["run", "--review", url]),
        }
    }
}
