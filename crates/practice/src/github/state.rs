//! What the practice GitHub knows. The public parts double as snapshots for assertions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use super::Github;
use super::auth::{Installation, Token};
use super::faults::Switch;
use super::git::Bare;
use super::http::{Outcome, Response};
use super::inspect::{Exchange, Write};
use super::merging::AsyncMerge;
use super::server::Quota;
use super::webhooks::Webhook;

/// From a permission's name to `read` or `write`.
pub type Permissions = BTreeMap<String, String>;
pub type PushListener = Arc<dyn Fn(&Github, &Push) + Send + Sync>;

#[derive(Debug, Clone)]
pub struct App {
    pub id: u64,
    pub slug: String,
    pub client_id: String,
    pub pem: String,
    /// Null unless the manifest flow made it.
    pub manifest: Value,
}

impl App {
    /// As REST shows it.
    pub fn login(&self) -> String {
        format!("{}[bot]", self.slug)
    }
}

/// A new head. That of a pull request from a fork is also announced in the base, with `branch` as `OWNER:BRANCH`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Push {
    pub repository: String,
    pub branch: String,
    pub sha: String,
}

/// For one base branch. A branch with rules takes no direct push.
#[derive(Debug, Clone, Default)]
pub struct Rules {
    pub required_checks: Vec<String>,
    pub required_approvals: usize,
    pub resolved_threads: bool,
    /// The head must contain the base.
    pub up_to_date: bool,
    pub merge_queue: bool,
    /// It lists only these, if there are any.
    pub merge_methods: Vec<String>,
    /// Apps may skip all of these, and the synchronous merge does so without being asked.
    pub app_bypass: bool,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: u64,
    pub author: String,
    pub body: String,
    pub created: i64,
    /// For a comment in a thread, the review that it belongs to.
    pub review: Option<u64>,
}

#[derive(Debug, Clone, Default)]
pub struct Issue {
    pub id: u64,
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub open: bool,
    pub state_reason: Option<String>,
    pub labels: BTreeSet<String>,
    pub assignees: BTreeSet<String>,
    pub comments: Vec<Comment>,
    pub created: i64,
    pub updated: i64,
    pub closed: Option<i64>,
    pub closed_by: Option<String>,
    pub(super) timeline: Vec<Value>,
    /// Orders changes within one second.
    pub(super) revision: u64,
}

#[derive(Debug, Clone, Default)]
pub struct Pull {
    pub issue: Issue,
    pub branch: String,
    pub head: String,
    pub base: String,
    pub base_sha: String,
    pub draft: bool,
    pub maintainer_can_modify: bool,
    pub merged: Option<Merged>,
    pub reviews: Vec<Review>,
    pub threads: Vec<Thread>,
    pub requested_users: BTreeSet<String>,
    pub requested_teams: BTreeSet<String>,
    /// Who put it in the merge queue, while it is there.
    pub queued_by: Option<String>,
    /// The numbers in its stack, from the bottom.
    pub stack: Vec<u64>,
    pub(super) queue_entry: u64,
    pub(super) source: usize,
}

impl Deref for Pull {
    type Target = Issue;

    fn deref(&self) -> &Issue {
        &self.issue
    }
}

impl DerefMut for Pull {
    fn deref_mut(&mut self) -> &mut Issue {
        &mut self.issue
    }
}

#[derive(Debug, Clone)]
pub struct Merged {
    pub by: String,
    pub commit: String,
    pub method: String,
    /// A rule would have stopped it.
    pub bypassed: bool,
}

#[derive(Debug, Clone)]
pub struct Review {
    pub id: u64,
    pub author: String,
    /// `APPROVED`, `CHANGES_REQUESTED`, `COMMENTED` or `PENDING`.
    pub state: &'static str,
    pub body: String,
    pub commit: String,
    pub created: i64,
}

#[derive(Debug, Clone)]
pub struct Thread {
    /// Its GraphQL id.
    pub id: String,
    pub path: String,
    pub line: u64,
    pub commit: String,
    pub resolved: bool,
    /// Never empty.
    pub comments: Vec<Comment>,
}

/// A CI job is a check run too, with the same id.
#[derive(Debug, Clone, Default)]
pub struct CheckRun {
    pub id: u64,
    pub sha: String,
    pub name: String,
    /// The slug and id of the App that made it.
    pub app: (String, u64),
    /// A conclusion, or `queued` or `in_progress`.
    pub outcome: String,
    pub external_id: Option<String>,
    pub title: Option<String>,
    pub summary: Option<String>,
    pub run: Option<u64>,
    pub attempt: u64,
    pub log: String,
    pub created: i64,
}

impl CheckRun {
    pub fn is_pending(&self) -> bool {
        matches!(self.outcome.as_str(), "queued" | "in_progress")
    }

    pub fn has_passed(&self) -> bool {
        matches!(self.outcome.as_str(), "success" | "neutral" | "skipped")
    }
}

/// A workflow run.
#[derive(Debug, Clone, Default)]
pub struct Run {
    pub id: u64,
    pub sha: String,
    /// The one that was at the commit when the run began.
    pub branch: Option<String>,
    pub attempt: u64,
    pub triggered_by: String,
    pub created: i64,
    /// The conclusion of one that never got a job.
    pub(super) early_end: Option<String>,
    /// Who triggered each earlier attempt.
    pub(super) earlier: Vec<String>,
}

pub struct Status {
    pub id: u64,
    pub state: String,
    pub created: i64,
}

#[derive(Default)]
pub struct Repo {
    pub id: u64,
    pub name: String,
    pub former_names: Vec<String>,
    pub private: bool,
    pub archived: bool,
    pub parent: Option<usize>,
    pub git: Bare,
    pub default_branch: String,
    /// As of the last `State::sync`.
    pub branches: BTreeMap<String, String>,
    pub roles: BTreeMap<String, String>,
    pub issues: BTreeMap<u64, Issue>,
    pub pulls: BTreeMap<u64, Pull>,
    /// By branch, each with its ruleset's id.
    pub rules: BTreeMap<String, (u64, Rules)>,
    /// By commit, oldest first.
    pub checks: BTreeMap<String, Vec<CheckRun>>,
    pub runs: Vec<Run>,
    /// By commit, then by context.
    pub statuses: HashMap<String, BTreeMap<String, Status>>,
    /// Git LFS content, by its SHA-256.
    pub lfs: HashMap<String, Vec<u8>>,
    pub created: i64,
}

impl Repo {
    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    pub fn role(&self, login: &str) -> Option<&str> {
        if login == self.owner() { Some("admin") } else { self.roles.get(login).map(String::as_str) }
    }

    pub fn has_writer(&self, login: &str) -> bool {
        matches!(self.role(login), Some("write" | "maintain" | "admin"))
    }

    /// A pull request is an issue too.
    pub fn issue(&self, number: u64) -> Outcome<&Issue> {
        self.issues.get(&number).or(self.pulls.get(&number).map(|pull| &pull.issue)).ok_or_else(Response::not_found)
    }

    pub fn issue_mut(&mut self, number: u64) -> Outcome<&mut Issue> {
        let pull = self.pulls.get_mut(&number).map(|pull| &mut pull.issue);
        self.issues.get_mut(&number).or(pull).ok_or_else(Response::not_found)
    }

    pub fn pull(&self, number: u64) -> Outcome<&Pull> {
        self.pulls.get(&number).ok_or_else(Response::not_found)
    }

    pub fn pull_mut(&mut self, number: u64) -> Outcome<&mut Pull> {
        self.pulls.get_mut(&number).ok_or_else(Response::not_found)
    }

    pub fn rules_of(&self, branch: &str) -> Rules {
        self.rules.get(branch).map(|(_, rules)| rules.clone()).unwrap_or_default()
    }

    /// Of an issue or a pull request.
    pub fn node_id(&self, number: u64) -> String {
        format!("{}_{}_{number}", if self.pulls.contains_key(&number) { "PR" } else { "I" }, self.id)
    }

    pub fn checks_on(&self, sha: &str) -> &[CheckRun] {
        self.checks.get(sha).map_or(&[], Vec::as_slice)
    }

    /// It takes the place of one that has the same id.
    pub fn put_check(&mut self, check: CheckRun) {
        let on_commit = self.checks.entry(check.sha.clone()).or_default();
        on_commit.retain(|other| other.id != check.id);
        on_commit.push(check);
    }

    /// Of each name and App, the newest.
    pub fn latest_checks(&self, sha: &str) -> Vec<&CheckRun> {
        self.checks_on(sha)
            .iter()
            .map(|check| ((&check.name, &check.app), check))
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .collect()
    }

    /// Of each job, the newest up to the run's attempt.
    pub fn jobs(&self, run: &Run) -> Vec<&CheckRun> {
        let own =
            self.checks_on(&run.sha).iter().filter(|check| check.run == Some(run.id) && check.attempt <= run.attempt);
        own.map(|job| (&job.name, job)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    /// The commit that a branch or a SHA names.
    pub fn resolve(&self, name: &str) -> Option<String> {
        let branch = name.strip_prefix("refs/").unwrap_or(name);
        let tip = self.branches.get(branch.strip_prefix("heads/").unwrap_or(name));
        tip.cloned().or_else(|| self.git.find_commit(name))
    }
}

#[derive(Default)]
pub struct State {
    pub web: String,
    pub directory: PathBuf,
    last_id: u64,
    /// Everything else names a repository by its place in this list.
    pub repos: Vec<Repo>,
    pub apps: Vec<App>,
    pub installations: Vec<Installation>,
    /// From token to login.
    pub users: HashMap<String, String>,
    pub deleted_users: BTreeSet<String>,
    pub tokens: Vec<Token>,
    /// By the code that converts them.
    pub manifests: HashMap<String, Value>,
    /// From the secret part of a URL to a log and the time at which the URL lapses.
    pub downloads: HashMap<String, (String, i64)>,
    pub async_merges: Vec<AsyncMerge>,
    pub lacks_async_merge: bool,
    pub holds_async_merges: bool,
    pub hides_mergeability: bool,
    pub quota: Quota,
    pub switches: Vec<Switch>,
    /// The last answer to each read, for serving it stale.
    pub answers: HashMap<String, Response>,
    pub is_forgetful: bool,
    pub request_counts: (u64, u64),
    pub exchanges: Vec<Exchange>,
    pub writes: Vec<Write>,
    pub pushes: Vec<Push>,
    pub push_listeners: Vec<PushListener>,
    pub webhook: Option<Webhook>,
}

impl State {
    pub fn new(web: String, directory: PathBuf) -> Self {
        // Past 32 bits, as GitHub's ids are.
        Self { web, directory, last_id: 5_000_000_000, ..Self::default() }
    }

    pub fn api(&self) -> String {
        format!("{}/api/v3", self.web)
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// By its present name or, failing that, a former one.
    pub fn named(&self, name: &str) -> Outcome<usize> {
        let present = self.repos.iter().position(|repo| repo.name.eq_ignore_ascii_case(name));
        let was_named = |repo: &Repo| repo.former_names.iter().any(|former| former.eq_ignore_ascii_case(name));
        present.or_else(|| self.repos.iter().position(was_named)).ok_or_else(Response::not_found)
    }
}

/// In seconds since 1970.
pub fn now() -> i64 {
    time::OffsetDateTime::now_utc().unix_timestamp()
}

pub fn random_hex(bytes: usize) -> String {
    let mut random = vec![0; bytes];
    getrandom::fill(&mut random).expect("the system has randomness");
    hex::encode(random)
}

pub fn random_uuid() -> String {
    format!("{}-{}-4{}-8{}-{}", random_hex(4), random_hex(2), &random_hex(2)[1..], &random_hex(2)[1..], random_hex(6))
}
