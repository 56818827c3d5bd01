//! What the calls for browsing tasks carry.

use patchwright_core::CommitId;
use patchwright_core::pull::RemoteCheck;
use patchwright_core::task::State;
use serde::{Deserialize, Serialize};

use crate::view::TaskView;

/// Each task is on exactly one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Shelf {
    /// At work, or paused, blocked or failed.
    Active,
    /// It has a pending approval.
    Approval,
    /// Delivered, and being watched or merged.
    Monitoring,
    /// Ended or cancelled.
    Completed,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TaskSort {
    #[default]
    Created,
    Updated,
    Title,
    State,
    Repository,
}

impl Shelf {
    /// Its usual sort, and whether that descends. Tasks at work keep their places, and the longest wait comes first.
    pub fn order(self) -> (TaskSort, bool) {
        match self {
            Self::Active | Self::Monitoring => (TaskSort::Created, true),
            Self::Approval => (TaskSort::Updated, false),
            Self::Completed => (TaskSort::Updated, true),
        }
    }
}

/// Whatever is absent or empty does not narrow it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskQuery {
    pub shelf: Option<Shelf>,
    pub states: Vec<State>,
    /// As in [`TaskCount`].
    pub repository: Option<String>,
    /// Each word must be in the id, the title or the repository.
    pub search: String,
    pub sort: TaskSort,
    pub descends: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TaskSlice {
    pub items: Vec<TaskView>,
    /// Of all that the query finds.
    pub total: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TaskCount {
    pub shelf: Shelf,
    pub state: State,
    /// Its name on GitHub, or its path.
    pub repository: String,
    pub count: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullView {
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub state: PullState,
    pub head: CommitId,
    pub is_behind: bool,
    pub checks: Vec<RemoteCheck>,
    /// GitHub's decision, where a review is required.
    pub review: Option<String>,
    pub threads: Vec<ThreadView>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PullState {
    Draft,
    Open,
    Merged,
    Closed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadView {
    pub path: String,
    pub line: Option<u64>,
    pub is_resolved: bool,
    /// Each with its author.
    pub comments: Vec<(String, String)>,
}
