//! Reads one repository into a new snapshot. It stores nothing, so a failure anywhere leaves the old one whole.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use patchwright_core::id::RepositoryName;
use patchwright_core::pull::CheckStatus;
use patchwright_core::queue::item::{Detail, Run};
use patchwright_core::queue::{Item, Snapshot};
use patchwright_core::remote::Remote;
use patchwright_core::{CommitId, Problem, Timestamp};
use patchwright_github::Failure;
use patchwright_github::api::Answer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::documents::{self, List};
use super::follow::Target;
use super::line::Line;
use super::model::{self, needed, nodes};
use super::pages::{finish_list, finish_nested, is_cut};
use super::quota::Miss;
use crate::machine::now;
use crate::store::queue::Texts;

/// No probe shows an edited comment or a deleted issue, so this often everything is read again.
const WHOLE_EVERY: Duration = Duration::from_secs(6 * 60 * 60);
const MOST_RUNS_ASKED: usize = 20;
/// How many details are in memory as JSON at once.
const CHUNK: usize = 200;
/// Asking makes GitHub work out whether a pull request can be merged. This is how long it is given.
const WORKING_OUT: Duration = Duration::from_secs(2);

/// Where the next refresh goes on from.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cursors {
    probe_tag: Option<String>,
    runs_tag: Option<String>,
    has_runs: bool,
    /// The newest update to any issue or pull request, as the probe showed it before anything was read.
    newest: Option<Timestamp>,
    whole_at: Option<Timestamp>,
    /// The name by which it was asked for, which outlasts a renaming.
    pub followed_as: String,
    /// The operator has named it to `sync`, so it stays followed.
    pub is_named: bool,
    pub is_read_by_app: bool,
    pub needs_credential: bool,
}

pub struct Reading {
    pub snapshot: Snapshot,
    pub cursors: Cursors,
    pub texts: HashMap<u64, Texts>,
}

pub struct Refresh<'a> {
    pub line: &'a Line,
    pub target: &'a Target,
    pub is_full: bool,
    pub watch_merges: Duration,
}

/// An item as it was listed, and whether its old details can stand if new ones are cut off.
struct Wanted {
    id: String,
    listed: Item,
    is_unchanged: bool,
}

/// A repository that has issues turned off may refuse the probe. Then the lists decide.
fn if_offered(answer: Result<Option<Answer>, Miss>) -> Result<Option<Option<Answer>>, Miss> {
    match answer {
        Err(Miss::Github(Failure::Refused { status: 403 | 404 | 410, .. })) => Ok(None),
        answer => answer.map(Some),
    }
}

/// Makes it partial until it is next listed, and keeps its details.
fn set_aside(item: &mut Arc<Item>) {
    let item = Arc::make_mut(item);
    (item.is_unlisted, item.is_partial) = (item.is_unlisted || !item.is_partial, true);
}

impl Refresh<'_> {
    pub async fn read(&self) -> Result<Reading, Miss> {
        let old = self.target.old.as_ref().map(|held| (&*held.snapshot, &held.cursors));
        match self.read_after(old).await? {
            Some(reading) => Ok(reading),
            None => Ok(self.read_after(None).await?.expect("no old snapshot to differ from")),
        }
    }

    /// `None` if the name now belongs to another repository than the old snapshot's.
    async fn read_after(&self, old: Option<(&Snapshot, &Cursors)>) -> Result<Option<Reading>, Miss> {
        let (began, line, name) = (now(), self.line, &self.target.address.name);
        let (old, mut cursors) =
            (old.map(|(snapshot, _)| snapshot), old.map(|(_, cursors)| cursors.clone()).unwrap_or_default());
        let is_whole = self.is_full || cursors.whole_at.is_none_or(|at| at > began || began.since(at) >= WHOLE_EVERY);
        let was_partial = old.is_none_or(|old| old.is_partial || old.items.iter().any(|item| item.is_partial));

        let since = cursors.newest;
        let probe = format!("/repos/{name}/issues?state=all&sort=updated&per_page=1");
        let probed = if_offered(line.get(&probe, cursors.probe_tag.as_deref().filter(|_| !self.is_full)).await)?;
        let has_news = !matches!(probed, Some(None));
        if has_news {
            let answer = probed.flatten();
            let newest: Value =
                answer.as_ref().map(Answer::json).transpose().map_err(Miss::Github)?.unwrap_or_default();
            (cursors.probe_tag, cursors.newest) =
                (answer.as_ref().and_then(Answer::tag), needed(&newest[0]["updated_at"])?);
        }
        // Checks change with no news, but only pull requests have any.
        let is_quiet = !(has_news || is_whole || was_partial || self.target.is_hinted);
        if let Some(old) =
            old.filter(|old| is_quiet && old.remote.name == *name && old.items.iter().all(|item| item.pull.is_none()))
        {
            let snapshot = Snapshot { read_at: began, problem: None, ..old.clone() };
            return Ok(Some(Reading { snapshot, cursors, texts: HashMap::new() }));
        }

        let issues = match since.filter(|_| !is_whole && !was_partial) {
            Some(since) => (has_news || !self.target.hinted.is_empty()).then_some(List::IssuesSince(since)),
            None => Some(List::OpenIssues),
        };
        let expected = old
            .map(|old| old.items.iter().flat_map(|item| &item.pull).count())
            .or(self.target.open_count)
            .unwrap_or(100);
        let (mut found, viewer) = line.ask_first(documents::first_look(name, expected, issues)).await?;
        let remote = Remote {
            host: self.target.address.host.clone(),
            name: needed(&found["nameWithOwner"])?,
            id: needed(&found["databaseId"])?,
        };
        if old.is_some_and(|old| old.remote.id != remote.id) {
            return Ok(None);
        }

        let mut items =
            BTreeMap::from_iter(old.iter().flat_map(|old| &old.items).map(|item| (item.number, item.clone())));
        let (listed, is_partial) = self.list(&remote, &mut found, issues, &mut items).await?;
        let commits = listed.iter().map(model::listed).collect::<Result<Vec<_>, _>>()?;
        let commits = commits
            .iter()
            .chain(items.values().map(AsRef::as_ref).filter(|item| item.is_unlisted))
            .flat_map(|item| &item.pull);
        let (runs, refusal) =
            self.runs(&remote.name, old, &mut cursors, commits.map(|pull| &pull.commit).collect()).await?;
        let known: HashSet<_> = old.iter().flat_map(|old| &old.runs).map(|run| (run.id, run.attempt)).collect();
        let rerun: HashSet<_> =
            runs.iter().filter(|run| !known.contains(&(run.id, run.attempt))).map(|run| &run.commit).collect();
        // Counts do not show that one check has turned green and another red. Two changes within one second have the same time.
        let may_have_swapped = |item: &Item| {
            let pull = old.and_then(|old| old.item(item.number)?.pull.as_ref());
            pull.is_some_and(|pull| !pull.checks.failed.is_empty() && rerun.contains(&pull.commit))
        };
        let is_doubtful = |node: &Value, item: &Item| {
            model::has_many_threads(node)
                || self.target.hinted.contains(&item.number)
                || has_news && since.is_some_and(|since| item.updated_at >= since)
                || may_have_swapped(item)
        };
        let (mut wanted, mut ids) = (vec![], HashMap::new());
        for node in listed {
            let (listed, id) = (model::listed(&node)?, needed::<String>(&node["id"])?);
            if let Some(old) = items.get_mut(&listed.number).filter(|old| old.is_unlisted).map(Arc::make_mut) {
                (old.is_partial, old.is_unlisted) = (false, false);
            }
            let same =
                items.get_mut(&listed.number).filter(|old| !old.is_partial && old.fingerprint == listed.fingerprint);
            let is_unchanged = same.is_some();
            if let Some((old, new)) = same.zip(listed.pull.as_ref())
                && old
                    .pull
                    .as_ref()
                    .is_some_and(|old| (old.is_mergeable, &old.merge_state) != (new.is_mergeable, &new.merge_state))
            {
                Arc::make_mut(old).pull.iter_mut().for_each(|pull| model::set_mergeability(pull, &node));
            }
            ids.extend(listed.pull.as_ref().map(|_| (listed.number, id.clone())));
            let is_unchanged = is_unchanged && !is_doubtful(&node, &listed);
            if !is_unchanged || is_whole {
                wanted.push(Wanted { id, listed, is_unchanged });
            }
        }
        wanted.sort_by_key(|it| (it.is_unchanged, it.listed.pull.is_none(), std::cmp::Reverse(it.listed.updated_at)));
        let mut unreadable = None;
        let texts = self.read_details(wanted, &mut items, &mut unreadable).await?;
        self.ask_again(old, &ids, &mut items).await?;

        if refusal.is_some() {
            items.values_mut().filter(|item| item.pull.is_some()).for_each(set_aside);
        }
        let unreadable = unreadable.map(|failure| Problem::from(failure).redacted().message).or(refusal);
        cursors.whole_at = if is_whole { Some(began) } else { cursors.whole_at };
        let snapshot = Snapshot {
            remote,
            default_branch: found["defaultBranchRef"]["name"].as_str().map(String::from),
            base_is_red: matches!(
                found["defaultBranchRef"]["target"]["statusCheckRollup"]["state"].as_str(),
                Some("FAILURE" | "ERROR")
            ),
            has_ci: cursors.has_runs || found["defaultBranchRef"]["target"]["statusCheckRollup"].is_object(),
            unreadable: unreadable.filter(|_| items.values().any(|item| item.is_partial)),
            operator: viewer,
            read_at: began,
            is_partial,
            problem: None,
            runs,
            items: items.into_values().collect(),
        };
        Ok(Some(Reading { snapshot, cursors, texts }))
    }

    /// Finishes the lists, and takes out of `items` what they show to be gone. Says whether one was cut off.
    async fn list(
        &self,
        remote: &Remote,
        found: &mut Value,
        mut issues: Option<List>,
        items: &mut BTreeMap<u64, Arc<Item>>,
    ) -> Result<(Vec<Value>, bool), Miss> {
        let numbers = |connection: &Value, state: &str| -> HashSet<u64> {
            nodes(connection).filter(|node| node["state"] == state).filter_map(|node| node["number"].as_u64()).collect()
        };
        finish_list(self.line, &remote.name, remote.id, List::Pulls, &mut found["pullRequests"]).await?;
        if let Some(list) = issues {
            finish_list(self.line, &remote.name, remote.id, list, &mut found["issues"]).await?;
        }
        let closed = numbers(&found["issues"], "CLOSED");
        items.retain(|number, _| !closed.contains(number));
        // Only the count shows that one was deleted or transferred.
        let mut open = numbers(&found["issues"], "OPEN");
        open.extend(items.values().filter(|item| item.pull.is_none()).map(|item| item.number));
        let is_hinted_unseen = self
            .target
            .hinted
            .iter()
            .any(|number| open.contains(number) && nodes(&found["issues"]).all(|it| it["number"] != *number));
        if !matches!(issues, Some(List::OpenIssues)) && (found["open"]["totalCount"] != open.len() || is_hinted_unseen)
        {
            (found["issues"], issues) = (Value::Null, Some(List::OpenIssues));
            finish_list(self.line, &remote.name, remote.id, List::OpenIssues, &mut found["issues"]).await?;
        }

        let is_watched =
            |node: &Value| needed(&node["mergedAt"]).is_ok_and(|at: Timestamp| now().since(at) < self.watch_merges);
        found["merged"]["nodes"].as_array_mut().into_iter().for_each(|nodes| nodes.retain(is_watched));
        let (are_pulls_cut, are_issues_cut) = (is_cut(&found["pullRequests"]), is_cut(&found["issues"]));
        let lists_all_issues = matches!(issues, Some(List::OpenIssues)) && !are_issues_cut;
        // By number, since one can move from a list to a later one while they are read.
        let mut listed = BTreeMap::new();
        for list in ["issues", "pullRequests", "merged"] {
            let all =
                found[list].get_mut("nodes").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default();
            listed.extend(
                all.into_iter()
                    .filter(|node| node["state"] != "CLOSED")
                    .filter_map(|node| Some((node["number"].as_u64()?, node))),
            );
        }
        items.retain(|number, item| match &item.pull {
            _ if listed.contains_key(number) => true,
            None => !lists_all_issues,
            Some(pull) if are_pulls_cut && pull.merged_at.is_none() => {
                set_aside(item);
                true
            }
            Some(_) => false,
        });
        Ok((listed.into_values().collect(), are_pulls_cut || are_issues_cut))
    }

    async fn read_details(
        &self,
        wanted: Vec<Wanted>,
        items: &mut BTreeMap<u64, Arc<Item>>,
        unreadable: &mut Option<Failure>,
    ) -> Result<HashMap<u64, Texts>, Miss> {
        let mut texts = HashMap::new();
        for chunk in wanted.chunks(CHUNK) {
            let fragment = |item: &Item| {
                item.pull.as_ref().map_or("Issue", |pull| if pull.merged_at.is_some() { "Merge" } else { "Pull" })
            };
            let read = self
                .line
                .ask_each(chunk.iter().map(|it| documents::node(&it.id, fragment(&it.listed))).collect(), unreadable)
                .await?;
            let mut read: Value = read.into_iter().map(Option::unwrap_or_default).collect();
            finish_nested(self.line, &mut read, unreadable).await?;
            for (Wanted { listed, is_unchanged, .. }, node) in chunk.iter().zip(read.as_array().into_iter().flatten()) {
                let number = listed.number;
                match node.is_object().then(|| model::whole(node)).transpose()? {
                    // It was closed or merged since it was listed.
                    Some(_) if node["state"] != "OPEN" && node["mergedAt"].is_null() => drop(items.remove(&number)),
                    Some((item, detail))
                        if !item.is_partial || !is_unchanged || item.fingerprint != listed.fingerprint =>
                    {
                        texts.insert(number, Texts::new(&item, &detail));
                        items.insert(number, Arc::new(item));
                    }
                    _ if *is_unchanged => {}
                    // What is known of it is better than nothing, and decides nothing.
                    _ => {
                        let mut item = listed.clone();
                        match items.get(&number) {
                            Some(old) => {
                                (item.labels, item.assignees, item.depends_on) =
                                    (old.labels.clone(), old.assignees.clone(), old.depends_on.clone())
                            }
                            None => drop(texts.insert(number, Texts::new(&item, &Detail::default()))),
                        }
                        items.insert(number, Arc::new(item));
                    }
                }
            }
        }
        Ok(texts)
    }

    /// About those whose mergeability has only just become unknown.
    async fn ask_again(
        &self,
        old: Option<&Snapshot>,
        ids: &HashMap<u64, String>,
        items: &mut BTreeMap<u64, Arc<Item>>,
    ) -> Result<(), Miss> {
        let is_unknown = |item: &Item| {
            item.pull.as_ref().is_some_and(|pull| pull.merged_at.is_none() && pull.merge_state == "UNKNOWN")
        };
        let is_fresh = |item: &Item| {
            is_unknown(item) && !old.and_then(|old| old.item(item.number)).is_some_and(|old| is_unknown(old))
        };
        let unknown: Vec<_> = items
            .values_mut()
            .filter(|item| !item.is_partial && is_fresh(item))
            .filter_map(|item| Some((ids.get(&item.number)?, item)))
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(WORKING_OUT).await;
        let answers =
            self.line.ask(unknown.iter().map(|(id, _)| documents::node(id, "Mergeability")).collect()).await?;
        for ((_, item), node) in unknown.into_iter().zip(answers) {
            let pull = Arc::make_mut(item).pull.as_mut().zip(node);
            pull.filter(|(pull, node)| node["headRefOid"] == pull.commit.as_str())
                .into_iter()
                .for_each(|(pull, node)| model::set_mergeability(pull, &node));
        }
        Ok(())
    }

    /// The newest hundred and those known before, as far as they are on these commits. Or why a token has never been shown any.
    async fn runs(
        &self,
        name: &RepositoryName,
        old: Option<&Snapshot>,
        cursors: &mut Cursors,
        commits: HashSet<&CommitId>,
    ) -> Result<(Vec<Run>, Option<String>), Miss> {
        let known: HashSet<_> =
            old.iter().flat_map(|old| &old.items).flat_map(|item| &item.pull).map(|pull| &pull.commit).collect();
        let mut runs = old.map(|old| old.runs.clone()).unwrap_or_default();
        if !commits.is_empty() {
            // Runs on a commit that was not of interest then were not kept.
            let tag = cursors.runs_tag.as_deref().filter(|_| !self.is_full && commits.is_subset(&known));
            match self
                .line
                .get(&format!("/repos/{name}/actions/runs?per_page=100&exclude_pull_requests=true"), tag)
                .await
            {
                // A server without Actions.
                Err(Miss::Github(failure)) if failure.is_not_found() && cursors.runs_tag.is_none() => {}
                Err(Miss::Github(Failure::Refused { status: 403, message })) if cursors.runs_tag.is_none() => {
                    return Ok((vec![], Some(format!("The token may not read its Actions runs: {message}"))));
                }
                answer => {
                    if let Some(answer) = answer? {
                        let newest = model::runs(&answer.json().map_err(Miss::Github)?);
                        (cursors.runs_tag, cursors.has_runs) = (answer.tag(), !newest.is_empty());
                        // One that was unfinished when it left the newest hundred may have ended since.
                        let is_left = |run: &&mut Run| {
                            run.status == CheckStatus::Pending
                                && commits.contains(&run.commit)
                                && newest.iter().all(|new| new.id != run.id)
                        };
                        for run in runs.iter_mut().filter(is_left).take(MOST_RUNS_ASKED) {
                            let again = if_offered(
                                self.line.get(&format!("/repos/{name}/actions/runs/{}", run.id), None).await,
                            )?
                            .flatten();
                            let again: Option<Value> =
                                again.map(|answer| answer.json()).transpose().map_err(Miss::Github)?;
                            again.as_ref().and_then(model::run).into_iter().for_each(|again| *run = again);
                        }
                        runs.extend(newest);
                    }
                }
            }
        }
        runs.retain(|run| commits.contains(&run.commit));
        runs.sort_by_key(|run| run.id);
        let newest = runs.into_iter().map(|run| ((run.commit.clone(), run.workflow, run.event.clone()), run));
        Ok((BTreeMap::from_iter(newest).into_values().collect(), None))
    }
}
