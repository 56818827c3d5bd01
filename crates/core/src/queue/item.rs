//! What was read from GitHub. An [`Item`] holds what ranking needs, and its [`Detail`] the texts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::reference::Reference;
use super::trigger::Call;
use crate::id::HostName;
use crate::pull::CheckStatus;
use crate::remote::Remote;
use crate::{CommitId, Digest, Problem, Timestamp};

/// It outlasts a renaming of the repository.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ItemKey {
    pub host: HostName,
    pub repository: u64,
    pub number: u64,
}

impl ItemKey {
    pub fn new(remote: &Remote, number: u64) -> Self {
        Self { host: remote.host.clone(), repository: remote.id, number }
    }
}

/// One repository, as of its last refresh that went through.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    pub remote: Remote,
    /// Absent in an empty repository.
    pub default_branch: Option<String>,
    /// Whether checks fail at the tip of the default branch.
    pub base_is_red: bool,
    /// Whether its default branch has checks, or it has ever had an Actions run.
    pub has_ci: bool,
    /// The operator's login on its host.
    pub operator: Option<String>,
    pub read_at: Timestamp,
    /// Some open issues or pull requests may be missing.
    pub is_partial: bool,
    /// What GitHub said about an item that is partial because it could not be read.
    pub unreadable: Option<String>,
    /// Why a later refresh failed.
    pub problem: Option<Problem>,
    pub runs: Vec<Run>,
    /// What is open or was merged lately, by number. They are stored one by one.
    #[serde(skip)]
    pub items: Vec<Arc<Item>>,
}

impl Snapshot {
    pub fn position(&self, number: u64) -> Option<usize> {
        self.items.binary_search_by_key(&number, |item| item.number).ok()
    }

    pub fn item(&self, number: u64) -> Option<&Arc<Item>> {
        self.position(number).map(|position| &self.items[position])
    }
}

/// A run of GitHub Actions, and the newest of its workflow and event on its commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: u64,
    pub commit: CommitId,
    pub name: String,
    pub workflow: u64,
    pub event: String,
    pub status: CheckStatus,
    pub attempt: u64,
}

/// An issue or a pull request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub number: u64,
    pub title: String,
    /// Absent for a deleted user. An App's ends in `[bot]`.
    pub author: Option<String>,
    pub labels: Vec<String>,
    pub assignees: Vec<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub depends_on: Vec<Reference>,
    pub calls: Vec<Call>,
    /// Something of it was cut off, so it is neither passing nor approved.
    pub is_partial: bool,
    /// It is partial only because a listing was cut off before it or its runs are hidden, so its details may still hold.
    pub is_unlisted: bool,
    /// Of what a cheap listing shows, which tells when to read it again.
    pub fingerprint: Digest,
    pub pull: Option<Pull>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pull {
    /// Once it is merged, the commit on the base. `checks` are this commit's.
    pub commit: CommitId,
    pub branch: String,
    pub base: String,
    pub is_from_fork: bool,
    pub is_draft: bool,
    pub is_queued: bool,
    pub merged_at: Option<Timestamp>,
    /// `None` while GitHub works it out.
    pub is_mergeable: Option<bool>,
    /// GraphQL's `mergeStateStatus`.
    pub merge_state: String,
    /// GraphQL's `reviewDecision`. It is absent where no review is required.
    pub review_decision: Option<String>,
    /// People with write access whose last verdict approves this very commit.
    pub approvers: Vec<String>,
    /// People whose last verdict asks for changes.
    pub objectors: Vec<String>,
    pub asked_to_review: Vec<String>,
    pub open_threads: usize,
    pub checks: Checks,
    pub lines: u64,
    pub paths: Vec<String>,
    pub closes: Vec<Reference>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checks {
    pub passed: usize,
    pub skipped: usize,
    pub failed: Vec<String>,
    pub pending: Vec<String>,
    /// The Actions runs that have a job among them.
    pub runs: Vec<u64>,
}

impl Checks {
    pub fn add(&mut self, name: &str, status: CheckStatus) {
        match status {
            CheckStatus::Passed => self.passed += 1,
            CheckStatus::Skipped => self.skipped += 1,
            CheckStatus::Failed => self.failed.push(name.into()),
            CheckStatus::Pending | CheckStatus::Late | CheckStatus::Absent => self.pending.push(name.into()),
        }
    }

    pub fn count(&self) -> usize {
        self.passed + self.skipped + self.failed.len() + self.pending.len()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Detail {
    pub body: String,
    pub comments: Vec<Remark>,
    pub reviews: Vec<Review>,
    pub threads: Vec<Thread>,
    /// Check runs and commit statuses.
    pub checks: Vec<Check>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remark {
    pub author: Option<String>,
    pub at: Timestamp,
    pub body: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    /// As GitHub words it.
    pub state: String,
    #[serde(flatten)]
    pub remark: Remark,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub path: String,
    pub line: Option<u64>,
    pub is_resolved: bool,
    pub comments: Vec<Remark>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub status: CheckStatus,
    pub url: Option<String>,
}

impl Detail {
    /// All that people wrote, for the search index.
    pub fn words(&self) -> String {
        let (reviews, threads) =
            (self.reviews.iter().map(|review| &review.remark), self.threads.iter().flat_map(|thread| &thread.comments));
        let remarks = self.comments.iter().chain(reviews).chain(threads).map(|remark| remark.body.as_str());
        [self.body.as_str()].into_iter().chain(remarks).collect::<Vec<_>>().join("\n")
    }
}
