//! What the calls about the queue, syncs and webhooks carry.

use std::collections::BTreeMap;
use std::{env, fmt};

use patchwright_core::id::HostName;
use patchwright_core::queue::item::{Detail, Run};
use patchwright_core::queue::{Entry, Tier};
use patchwright_core::{Digest, Problem, TaskId, Timestamp};
use serde::{Deserialize, Serialize};

/// The variables that `gh` honours. A client sends its own, since the engine may have started without them.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GhVariables {
    pub host: Option<String>,
    pub token: Option<String>,
    pub enterprise_token: Option<String>,
}

impl GhVariables {
    pub fn from_environment() -> Self {
        let first = |names: &[&str]| {
            names
                .iter()
                .filter_map(|name| env::var(name).ok())
                .map(|value| value.trim().to_owned())
                .find(|value| !value.is_empty())
        };
        Self {
            host: first(&["GH_HOST"]),
            token: first(&["GH_TOKEN", "GITHUB_TOKEN"]),
            enterprise_token: first(&["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]),
        }
    }

    /// As in `gh`, a token for GitHub itself never goes to another host.
    pub fn token_for(&self, host: &HostName) -> Option<String> {
        if host.is_githubs_own() { self.token.clone() } else { self.enterprise_token.clone() }
    }
}

impl fmt::Debug for GhVariables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("GhVariables")
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SyncReport {
    pub requests: u64,
    /// Those among them that GitHub answered with 304, which cost no quota.
    pub not_modified: u64,
    /// Issues and pull requests that are new, different or gone.
    pub changed: usize,
    pub repositories: Vec<Followed>,
    pub triggered: Vec<Triggered>,
    pub is_cancelled: bool,
}

/// A repository in the queue, or a host on which discovery failed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Followed {
    /// With its host in front, unless that is github.com.
    pub name: String,
    /// Absent if it has never been read.
    pub read_at: Option<Timestamp>,
    pub issues: usize,
    pub pull_requests: usize,
    /// The budget or the quota cut something off. The next sync goes on with it.
    pub is_partial: bool,
    /// What GitHub said, if that is why something is partial.
    pub unreadable: Option<String>,
    /// Why it is stale.
    pub problem: Option<Problem>,
    pub needs_credential: bool,
}

/// What a trigger did about one item.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Triggered {
    pub item: String,
    pub words: String,
    pub task: Option<TaskId>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct QueueStatus {
    /// Changes with anything in this status.
    pub revision: u64,
    /// Changes when a snapshot, a mark or a task on GitHub does.
    pub edition: u64,
    /// While a sync runs.
    pub sync: Option<Progress>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// Repositories. The total is zero while they are being discovered.
    pub done: usize,
    pub total: usize,
    pub requests: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct QueuePage {
    pub items: Vec<Entry>,
    /// Both count all that the view shows, on every page.
    pub total: usize,
    pub tiers: BTreeMap<Tier, usize>,
    /// How many repositories are followed, and those of them that are stale, partial or unread.
    pub followed: usize,
    pub troubled: Vec<Followed>,
    /// Of the snapshot that was read longest ago.
    #[serde(rename = "readAt")]
    pub read_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ItemView {
    #[serde(flatten)]
    pub entry: Entry,
    #[serde(flatten)]
    pub detail: Detail,
    pub paths: Vec<String>,
    pub runs: Vec<Run>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Marking {
    Pin,
    Snooze { millis: u64 },
    Clear,
}

/// All that is kept of a webhook.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub guid: String,
    /// Of its body.
    pub digest: Digest,
    pub event: String,
    pub host: HostName,
    pub repository: u64,
    pub number: Option<u64>,
}
