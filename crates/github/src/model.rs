//! The parts of GitHub's REST objects that both sides read. Whatever may be null or new is tolerated.

use patchwright_core::id::RepositoryName;
use patchwright_core::remote::wording;
use patchwright_core::{BranchName, CommitId, Digest, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::api::escape;
use crate::{Api, Failure};

#[derive(Debug, Clone, Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Repository {
    pub id: u64,
    pub full_name: RepositoryName,
    pub default_branch: BranchName,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    #[serde(other)]
    Closed,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Issue {
    pub title: String,
    pub body: Option<String>,
    pub state: State,
    pub state_reason: Option<String>,
    /// Absent for a deleted user.
    pub user: Option<User>,
    /// There if the number is a pull request's.
    pub pull_request: Option<IgnoredAny>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Side {
    #[serde(rename = "ref")]
    pub branch: BranchName,
    pub sha: CommitId,
    /// Absent for a deleted fork.
    pub repo: Option<Repository>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Pull {
    pub number: u64,
    pub node_id: String,
    pub html_url: String,
    pub title: String,
    pub body: Option<String>,
    pub state: State,
    #[serde(default)]
    pub draft: bool,
    pub user: Option<User>,
    pub head: Side,
    pub base: Side,
    pub merged_at: Option<String>,
    /// These two are not in lists. `None` also means that GitHub is still working it out.
    pub mergeable: Option<bool>,
    pub merged_by: Option<User>,
    #[serde(default)]
    pub maintainer_can_modify: bool,
}

impl Pull {
    pub fn wording(&self) -> Digest {
        wording(&self.title, self.body.as_deref().unwrap_or_default())
    }
}

/// On an issue or a pull request, or in a review thread.
#[derive(Debug, Clone, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub html_url: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub in_reply_to_id: Option<u64>,
    pub created_at: Option<Timestamp>,
}

impl Api {
    pub async fn repository(&self, name: &RepositoryName) -> Result<Repository, Failure> {
        self.get(&format!("/repos/{name}")).await
    }

    pub async fn issue(&self, name: &RepositoryName, number: u64) -> Result<Issue, Failure> {
        self.get(&format!("/repos/{name}/issues/{number}")).await
    }

    pub async fn pull(&self, name: &RepositoryName, number: u64) -> Result<Pull, Failure> {
        self.get(&format!("/repos/{name}/pulls/{number}")).await
    }

    pub async fn review_comments(&self, name: &RepositoryName, number: u64) -> Result<Vec<Comment>, Failure> {
        self.all(&format!("/repos/{name}/pulls/{number}/comments"), None).await
    }

    /// Absent if there is no such branch.
    pub async fn tip(&self, name: &RepositoryName, branch: &BranchName) -> Result<Option<CommitId>, Failure> {
        #[derive(Deserialize)]
        struct Reference {
            object: Object,
        }
        #[derive(Deserialize)]
        struct Object {
            sha: CommitId,
        }
        let found: Option<Reference> =
            self.find(&format!("/repos/{name}/git/ref/heads/{}", branch_path(branch))).await?;
        Ok(found.map(|reference| reference.object.sha))
    }
}

/// A branch's name within a URL's path.
pub fn branch_path(branch: &BranchName) -> String {
    branch.as_str().split('/').map(escape).collect::<Vec<_>>().join("/")
}
