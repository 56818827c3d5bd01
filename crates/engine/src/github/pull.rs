//! Reads where a pull request stands, for one exact head.

use std::collections::{BTreeMap, BTreeSet};

use patchwright_core::id::RepositoryName;
use patchwright_core::pull::{CheckStatus, Facts, RemoteCheck};
use patchwright_core::{BranchName, CommitId, Digest, Timestamp};
use patchwright_github::model::{Pull, User, branch_path};
use patchwright_github::{Api, Failure};
use serde::Deserialize;
use serde_json::{Value, json};

/// GraphQL has no ETags, so it is asked only when REST shows a change, and on every this many reads.
const FULL_READ_EVERY: u32 = 8;

const QUERY: &str = "($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    headRefOid mergeStateStatus reviewDecision isMergeQueueEnabled isInMergeQueue mergeCommit { oid }
    reviewThreads(first: 50, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved isOutdated path line comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}";

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Graph {
    head_ref_oid: String,
    merge_state_status: String,
    review_decision: Option<String>,
    pub is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
    merge_commit: Value,
    review_threads: Value,
    #[serde(skip)]
    pub threads: Vec<Thread>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub id: String,
    pub is_resolved: bool,
    pub is_outdated: bool,
    pub path: String,
    pub line: Option<u64>,
    comments: Value,
}

impl Thread {
    pub fn first_comment(&self) -> Option<u64> {
        self.comments["nodes"][0]["fullDatabaseId"].as_str()?.parse().ok()
    }
}

impl Graph {
    pub fn open_threads(&self) -> impl Iterator<Item = &Thread> {
        self.threads.iter().filter(|thread| !thread.is_resolved)
    }

    pub fn merge_commit(&self) -> Option<CommitId> {
        self.merge_commit["oid"].as_str()?.parse().ok()
    }
}

#[derive(Clone, Deserialize)]
pub struct Review {
    pub id: u64,
    pub state: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub commit_id: Option<String>,
    pub submitted_at: Option<Timestamp>,
}

/// A check run or a commit status.
#[derive(Clone)]
pub struct Reported {
    pub check: RemoteCheck,
    /// For GitHub Actions, the job whose log there is.
    pub job: Option<u64>,
    pub summary: String,
}

pub struct Snapshot {
    pub pull: Pull,
    pub graph: Graph,
    pub reported: Vec<Reported>,
    pub required: Vec<String>,
    pub reviews: Vec<Review>,
    pub comments: Vec<patchwright_github::model::Comment>,
    /// Changes when anything that REST shows does.
    pub fingerprint: Digest,
    reads: u32,
}

pub async fn graph(api: &Api, name: &RepositoryName, number: u64) -> Result<Graph, Failure> {
    let (mut threads, mut after) = (vec![], Value::Null);
    for _ in 0..100 {
        let mut data: Value = api
            .query(QUERY, json!({ "owner": name.owner(), "name": name.name(), "number": number, "after": after }))
            .await?;
        let odd = |error: serde_json::Error| Failure::Unavailable(format!("its answer is not understood: {error}"));
        let graph: Graph = serde_json::from_value(data["repository"]["pullRequest"].take()).map_err(odd)?;
        threads.extend(
            Vec::<Option<Thread>>::deserialize(&graph.review_threads["nodes"]).map_err(odd)?.into_iter().flatten(),
        );
        if graph.review_threads["pageInfo"]["hasNextPage"] != true {
            return Ok(Graph { threads, ..graph });
        }
        after = graph.review_threads["pageInfo"]["endCursor"].clone();
    }
    Err(Failure::Unavailable("the pull request has more than 5,000 review threads".into()))
}

/// The newest result under each name.
pub async fn reported(api: &Api, name: &RepositoryName, commit: &CommitId) -> Result<Vec<Reported>, Failure> {
    let (runs, statuses) =
        (format!("/repos/{name}/commits/{commit}/check-runs"), format!("/repos/{name}/commits/{commit}/status"));
    let (mut runs, statuses) =
        tokio::try_join!(api.all::<Value>(&runs, Some("check_runs")), api.all::<Value>(&statuses, Some("statuses")))?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    runs.sort_by_key(|run| run["id"].as_u64());
    let (mut newest, workflows) = (BTreeMap::new(), workflows(api, name, commit, &runs).await?);
    for run in runs {
        let status = CheckStatus::of_run(run["status"].as_str(), run["conclusion"].as_str());
        let (job, summary) = (
            run["id"].as_u64().filter(|_| run["app"]["slug"] == "github-actions"),
            ["title", "summary", "text"].map(|part| text(&run["output"][part])),
        );
        // Two workflows can each have a job of this name, but a workflow that runs again replaces its earlier run.
        let suite = run["check_suite"]["id"].to_string();
        let key = (text(&run["name"]), workflows.get(&suite).cloned().unwrap_or(suite));
        newest.insert(
            key,
            Reported { check: RemoteCheck { name: text(&run["name"]), status }, job, summary: summary.join("\n") },
        );
    }
    let statuses = statuses.iter().map(|status| {
        let outcome = CheckStatus::of_state(status["state"].as_str());
        Reported {
            check: RemoteCheck { name: text(&status["context"]), status: outcome },
            job: None,
            summary: text(&status["description"]),
        }
    });
    Ok(newest.into_values().chain(statuses).collect())
}

/// The workflow and event behind each check suite. It is asked for only where two checks share a name.
async fn workflows(
    api: &Api,
    name: &RepositoryName,
    commit: &CommitId,
    checks: &[Value],
) -> Result<BTreeMap<String, String>, Failure> {
    if checks.iter().map(|check| check["name"].as_str()).collect::<BTreeSet<_>>().len() == checks.len() {
        return Ok(BTreeMap::new());
    }
    let runs = workflow_runs(api, name, commit).await;
    let named =
        |run: &Value| (run["check_suite_id"].to_string(), format!("{} on {}", run["workflow_id"], run["event"]));
    Ok(if_offered(runs)?.iter().map(named).collect())
}

pub async fn workflow_runs(api: &Api, name: &RepositoryName, commit: &CommitId) -> Result<Vec<Value>, Failure> {
    api.all(&format!("/repos/{name}/actions/runs?head_sha={commit}"), Some("workflow_runs")).await
}

fn if_offered(list: Result<Vec<Value>, Failure>) -> Result<Vec<Value>, Failure> {
    match list {
        Err(Failure::Refused { status: 403 | 404, .. }) => Ok(vec![]),
        list => list,
    }
}

/// Some plans and older servers have no rulesets. The merge state still shows what holds a merge back.
pub async fn rules(api: &Api, name: &RepositoryName, branch: &BranchName) -> Result<Vec<Value>, Failure> {
    if_offered(api.all(&format!("/repos/{name}/rules/branches/{}", branch_path(branch)), None).await)
}

/// The reviewers who may push. Each comment in a thread belongs to a review, and anyone may ask this.
pub async fn reviewing_writers(api: &Api, name: &RepositoryName, number: u64) -> Result<BTreeSet<String>, Failure> {
    let query = "($owner: String!, $name: String!, $number: Int!) {
      repository(owner: $owner, name: $name) { pullRequest(number: $number) {
        reviews(last: 100) { nodes { authorCanPushToRepository author { login } } }
      } }
    }";
    let data: Value = api.query(query, json!({ "owner": name.owner(), "name": name.name(), "number": number })).await?;
    let reviews = data["repository"]["pullRequest"]["reviews"]["nodes"].as_array().into_iter().flatten();
    let writers = reviews.filter(|review| review["authorCanPushToRepository"] == true);
    Ok(writers.filter_map(|review| review["author"]["login"].as_str().map(String::from)).collect())
}

async fn required(api: &Api, name: &RepositoryName, pull: &Pull) -> Result<Vec<String>, Failure> {
    let rules = rules(api, name, &pull.base.branch).await?;
    let checks = rules.iter().filter_map(|rule| rule["parameters"]["required_status_checks"].as_array()).flatten();
    Ok(checks.filter_map(|check| check["context"].as_str().map(String::from)).collect())
}

impl Snapshot {
    pub async fn read(api: &Api, name: &RepositoryName, number: u64, earlier: Option<&Self>) -> Result<Self, Failure> {
        let pull = api.pull(name, number).await?;
        let reviews = format!("/repos/{name}/pulls/{number}/reviews");
        let (reported, required, reviews, comments): (_, _, Vec<Review>, _) = tokio::try_join!(
            reported(api, name, &pull.head.sha),
            required(api, name, &pull),
            api.all(&reviews, None),
            api.review_comments(name, number)
        )?;
        let fingerprint = Digest::of_value(&(
            (&pull.head.sha, &pull.base.sha, pull.draft, pull.mergeable, &pull.merged_at, &required),
            reported.iter().map(|reported| &reported.check).collect::<Vec<_>>(),
            reviews.iter().map(|review| (review.id, &review.state)).collect::<Vec<_>>(),
            comments.iter().map(|comment| comment.id).collect::<Vec<_>>(),
        ));
        let reads = earlier.map_or(0, |earlier| earlier.reads + 1);
        let is_settled = |graph: &Graph| {
            graph.merge_state_status != "UNKNOWN"
                && !graph.is_in_merge_queue
                && graph.head_ref_oid == pull.head.sha.as_str()
        };
        let graph = match earlier.filter(|earlier| {
            earlier.fingerprint == fingerprint && is_settled(&earlier.graph) && !reads.is_multiple_of(FULL_READ_EVERY)
        }) {
            Some(earlier) => earlier.graph.clone(),
            // Without a token there is no GraphQL.
            None if api.token.is_none() => Graph::default(),
            None => graph(api, name, number).await?,
        };
        Ok(Self { pull, graph, reported, required, reviews, comments, fingerprint, reads })
    }

    /// Whether the repository's rules want the base merged in first.
    pub fn is_behind(&self) -> bool {
        self.graph.head_ref_oid == self.pull.head.sha.as_str() && self.graph.merge_state_status == "BEHIND"
    }

    pub fn facts(&self, expects_checks: bool, checks_are_due: bool) -> Facts {
        let is_of_head = self.graph.head_ref_oid == self.pull.head.sha.as_str();
        Facts {
            address: self.pull.html_url.clone(),
            is_draft: self.pull.draft,
            is_queued: self.graph.is_in_merge_queue,
            is_mergeable: self.pull.mergeable,
            merge_state: if is_of_head { self.graph.merge_state_status.clone() } else { "UNKNOWN".into() },
            review_decision: self.graph.review_decision.clone(),
            reported: self.reported.iter().map(|reported| reported.check.clone()).collect(),
            required: self.required.clone(),
            expects_checks,
            checks_are_due,
        }
    }
}
