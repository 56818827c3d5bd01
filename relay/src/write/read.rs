//! The reads that preconditions and reconciliation share.

use patchwright_core::id::RepositoryName;
use patchwright_core::remote::{Mutation, Receipt};
use patchwright_core::{BranchName, CommitId};
use patchwright_github::Failure;
use patchwright_github::api::escape;
use patchwright_github::model::{Comment, Pull, User};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Job;

/// A pull request, with the parts that only the relay reads.
#[derive(Deserialize)]
pub struct FullPull {
    #[serde(flatten)]
    pub pull: Pull,
    pub stack: Option<Stack>,
    pub commits: Option<usize>,
    requested_reviewers: Option<Vec<Option<User>>>,
    requested_teams: Option<Vec<Team>>,
}

#[derive(Deserialize)]
pub struct Stack {
    pub position: Option<u64>,
}

#[derive(Deserialize)]
struct Team {
    slug: String,
}

#[derive(Deserialize)]
pub struct Run {
    pub html_url: String,
    pub head_sha: CommitId,
    pub head_branch: Option<String>,
    pub head_repository: Option<Identified>,
    pub status: Option<String>,
    pub run_attempt: u64,
    pub triggering_actor: Option<User>,
}

#[derive(Deserialize)]
pub struct Identified {
    pub id: u64,
}

pub struct Thread {
    pub is_resolved: bool,
    /// The pull request's node id.
    pub pull: String,
}

impl FullPull {
    pub fn receipt(&self) -> Receipt {
        at_url(&self.pull.html_url)
    }

    pub fn awaits(&self, users: &[String], teams: &[String]) -> bool {
        let (asked, asked_teams) =
            (self.requested_reviewers.iter().flatten().flatten(), self.requested_teams.iter().flatten());
        users.iter().all(|user| asked.clone().any(|asked| asked.login.eq_ignore_ascii_case(user)))
            && teams.iter().all(|team| asked_teams.clone().any(|asked| asked.slug.eq_ignore_ascii_case(team)))
    }

    pub fn reads(&self, title: &str, body: &str) -> bool {
        is_same(Some(&self.pull.title), title) && is_same(self.pull.body.as_deref(), body)
    }
}

pub fn at_url(url: &str) -> Receipt {
    Receipt { url: Some(url.into()), ..Receipt::default() }
}

pub fn at_commit(commit: &CommitId) -> Receipt {
    Receipt { commit: Some(commit.clone()), ..Receipt::default() }
}

pub fn created(id: u64, url: &str) -> Receipt {
    Receipt { id: Some(id), ..at_url(url) }
}

/// GitHub may trim a text or change its line ends. To miss a write for that would be to repeat it.
pub fn is_same(stored: Option<&str>, sent: &str) -> bool {
    stored.unwrap_or_default().trim().lines().eq(sent.trim().lines())
}

impl Job<'_> {
    pub(super) fn is_us(&self, user: Option<&User>) -> bool {
        user.is_some_and(|user| user.login.eq_ignore_ascii_case(self.order.write.writer.login()))
    }

    /// Anyone can copy a marker, so the author counts too.
    pub(super) fn is_ours(&self, user: Option<&User>, body: Option<&str>, sent: &str) -> bool {
        self.is_us(user) && is_same(body, sent)
    }

    pub(super) async fn pull(&self, number: u64) -> Result<Option<FullPull>, Failure> {
        self.api.find(&self.path(format!("pulls/{number}"))).await
    }

    /// For a pull request that was there before the write, so that a 404 proves nothing.
    pub(super) async fn known_pull(&self, number: u64) -> Result<FullPull, Failure> {
        self.api.get(&self.path(format!("pulls/{number}"))).await
    }

    /// Fields that only GraphQL has.
    pub(super) async fn pull_fields(&self, number: u64, fields: &str) -> Result<Value, Failure> {
        let selection = format!(
            "($owner: String!, $name: String!, $number: Int!) \
             {{ repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ {fields} }} }} }}"
        );
        let variables = json!({ "owner": self.name.owner(), "name": self.name.name(), "number": number });
        let data: Value = self.api.query(&selection, variables).await?;
        let pull = data.pointer("/repository/pullRequest").filter(|pull| pull.is_object());
        pull.cloned().ok_or_else(|| Failure::Unavailable(format!("it did not show #{number}")))
    }

    /// In any state, and into any base.
    pub(super) async fn pulls_from(&self, source: &RepositoryName, branch: &BranchName) -> Result<Vec<Pull>, Failure> {
        let head = escape(&format!("{}:{branch}", source.owner()));
        self.api.all(&self.path(format!("pulls?state=all&head={head}")), None).await
    }

    pub(super) async fn review_comments(&self, number: u64) -> Result<Vec<Comment>, Failure> {
        self.api.review_comments(&self.name, number).await
    }

    pub(super) async fn has_label(&self, number: u64, label: &str) -> Result<bool, Failure> {
        let labels: Vec<Value> = self.api.all(&self.path(format!("issues/{number}/labels")), None).await?;
        Ok(labels
            .iter()
            .filter_map(|found| found["name"].as_str())
            .any(|name| name.to_lowercase() == label.to_lowercase()))
    }

    pub(super) async fn thread(&self, id: &str) -> Result<Option<Thread>, Failure> {
        let selection =
            "($id: ID!) { node(id: $id) { ... on PullRequestReviewThread { isResolved pullRequest { id } } } }";
        let data: Value = match self.api.query(selection, json!({ "id": id })).await {
            Err(failure) if failure.is_not_found() => return Ok(None),
            data => data?,
        };
        let found = data["node"]["isResolved"].as_bool().zip(data["node"]["pullRequest"]["id"].as_str());
        Ok(found.map(|(is_resolved, pull)| Thread { is_resolved, pull: pull.into() }))
    }

    pub(super) async fn our_check_run(&self, head: &CommitId, name: &str) -> Result<Option<Receipt>, Failure> {
        let path = self.path(format!("commits/{head}/check-runs?check_name={}&filter=all", escape(name)));
        let runs: Vec<Value> = self.api.all(&path, Some("check_runs")).await?;
        let slug = self.order.write.writer.login().trim_end_matches("[bot]");
        let is_ours = |run: &&Value| {
            run["external_id"] == self.order.key.as_str() && run["app"]["slug"].as_str().is_none_or(|app| app == slug)
        };
        Ok(runs.iter().find(is_ours).map(super::send::receipt_of))
    }

    /// The run's branch and its tip, if it has moved on: an old run can cancel a newer one. The default branch moves
    /// all the time, so it is exempt.
    pub(super) async fn overtaken(&self, run: &Run) -> Result<Option<(BranchName, CommitId)>, Failure> {
        let is_here = run.head_repository.as_ref().is_some_and(|it| it.id == self.order.write.remote.id);
        let branch = run.head_branch.as_ref().and_then(|branch| branch.parse::<BranchName>().ok());
        let Some(branch) = branch.filter(|branch| is_here && self.default_branch.as_ref() != Some(branch)) else {
            return Ok(None);
        };
        Ok(self.api.tip(&self.name, &branch).await?.filter(|tip| *tip != run.head_sha).map(|tip| (branch, tip)))
    }

    pub(super) async fn parents(&self, commit: &CommitId) -> Result<Vec<CommitId>, Failure> {
        #[derive(Deserialize)]
        struct Commit {
            parents: Vec<Parent>,
        }
        #[derive(Deserialize)]
        struct Parent {
            sha: CommitId,
        }
        let found: Commit = self.api.get(&self.path(format!("commits/{commit}"))).await?;
        Ok(found.parents.into_iter().map(|parent| parent.sha).collect())
    }

    /// How often the timeline shows us making a write of this kind. It remembers one that somebody has since undone.
    pub(super) async fn our_events(&self) -> Result<usize, Failure> {
        let (number, kind) = match self.mutation() {
            Mutation::MarkReady { pull } => (pull.number, "ready_for_review"),
            Mutation::ConvertToDraft { pull } => (pull.number, "convert_to_draft"),
            Mutation::ClosePull { pull } => (pull.number, "closed"),
            Mutation::CloseIssue { number, .. } => (*number, "closed"),
            Mutation::RequestReviewers { pull, .. } => (pull.number, "review_requested"),
            Mutation::Label { number, remove, .. } => (*number, if *remove { "unlabeled" } else { "labeled" }),
            Mutation::Enqueue { pull, .. } => (pull.number, "added_to_merge_queue"),
            _ => return Ok(0),
        };
        let events: Vec<Value> = match self.api.all(&self.path(format!("issues/{number}/timeline")), None).await {
            Err(failure) if failure.is_not_found() => vec![],
            events => events?,
        };
        let is_about_it = |event: &Value| match (self.mutation(), event["label"]["name"].as_str()) {
            (Mutation::Label { label, .. }, Some(name)) => name.to_lowercase() == label.to_lowercase(),
            _ => true,
        };
        let by_us = |event: &Value| self.is_us(User::deserialize(&event["actor"]).ok().as_ref());
        Ok(events.iter().filter(|event| event["event"] == kind && by_us(event) && is_about_it(event)).count())
    }
}
