//! Keeps syncs within GitHub's limits, and within a share of the quota that leaves most of it to the operator.

use std::time::Duration;

use patchwright_core::{Problem, Timestamp};
use patchwright_github::Failure;
use patchwright_github::api::Quota;
use serde::{Deserialize, Serialize};

/// In percent of a limit. With less than this left, whoever spent the rest, nothing is asked.
const FLOOR: u64 = 20;

#[derive(Clone, Copy)]
pub enum Resource {
    Rest,
    Graphql,
}

/// In percent of a limit. Polling leaves some for a sync that is asked for, and details leave some for first looks.
pub fn share(is_asked_for: bool, is_optional: bool) -> u64 {
    (if is_asked_for { 40 } else { 30 }) - if is_optional { 5 } else { 0 }
}

/// Why a request was not made, or gave nothing.
#[derive(Clone)]
pub enum Miss {
    Github(Failure),
    /// GitHub answers other questions, and keeps failing on this one.
    Alone(Failure),
    /// For this long, our share is used up.
    Spent(Duration),
}

impl From<Miss> for Problem {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Github(failure) | Miss::Alone(failure) => failure.into(),
            Miss::Spent(wait) => {
                let hint = format!(
                    "it is renewed in {} minutes; `[sync] discover` in config.toml can narrow what is read",
                    wait.as_secs() / 60 + 1
                );
                Self::new("the rest of this hour's GitHub quota is left to you", hint).passing()
            }
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Window {
    ends_at: Timestamp,
    limit: u64,
    remaining: u64,
    /// By syncs.
    spent: u64,
}

/// For one user or installation. A server without limits sends no figures, and then nothing is held back.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meter {
    windows: [Option<Window>; 2],
    resumes_at: Option<Timestamp>,
    /// The size of query that worked after larger ones had not, and until when that is kept to.
    pub capacity: Option<(usize, Timestamp)>,
}

impl Meter {
    pub fn permit(&self, resource: Resource, share: u64, now: Timestamp) -> Result<(), Miss> {
        if let Some(at) = self.resumes_at.filter(|at| *at > now) {
            return Err(Miss::Github(Failure::Limited { wait: at.since(now) + Duration::from_secs(1) }));
        }
        match self.windows[resource as usize].filter(|window| window.ends_at > now) {
            Some(Window { ends_at, limit, remaining, spent })
                if spent * 100 >= limit * share || remaining * 100 <= limit * FLOOR =>
            {
                Err(Miss::Spent(ends_at.since(now)))
            }
            _ => Ok(()),
        }
    }

    pub fn record(&mut self, resource: Resource, quota: Option<Quota>, cost: u64, now: Timestamp) {
        let slot = &mut self.windows[resource as usize];
        let earlier = slot.filter(|window| window.ends_at > now).map_or(0, |window| window.spent);
        let new = quota.map(|Quota { limit, remaining, resets_at }| Window {
            ends_at: resets_at,
            limit,
            remaining,
            spent: 0,
        });
        *slot = new.or(*slot).map(|window| Window { spent: earlier + cost, ..window });
    }

    pub fn hold(&mut self, wait: Duration, now: Timestamp) {
        self.resumes_at = self.resumes_at.max(Some(now.plus(wait.min(Duration::from_secs(86_400)))));
    }
}
