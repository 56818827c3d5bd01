//! A request for the operator's decision, and what became of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::preview::{Action, Class, Preview};
use crate::{ApprovalId, Digest, Timestamp};

/// Counted from the operator's decision. A request itself never expires.
pub const GRANT_LIFETIME: Duration = Duration::from_secs(10 * 60);
/// Why an approval is void whose grant was not used in that time.
pub const LAPSED: &str = "the grant has expired";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Approval {
    pub id: ApprovalId,
    pub digest: Digest,
    pub preview: Preview,
    pub requested_at: Timestamp,
    pub status: Status,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "camelCase")]
pub enum Status {
    Pending,
    Granted { at: Timestamp },
    Used,
    Declined,
    Void { why: String },
}

impl Status {
    pub fn words(&self) -> String {
        match self {
            Self::Pending => "pending".into(),
            Self::Granted { .. } => "already approved".into(),
            Self::Used => "already approved and used".into(),
            Self::Declined => "declined".into(),
            Self::Void { why } => format!("void: {why}"),
        }
    }
}

impl Approval {
    pub fn class(&self) -> Class {
        self.preview.subject.class()
    }

    pub fn is_pending(&self) -> bool {
        self.status == Status::Pending
    }

    /// The span in which it may be used, once it is granted.
    pub fn validity(&self) -> Option<Validity> {
        match self.status {
            Status::Granted { at } => Some(Validity { from: at, until: at.plus(GRANT_LIFETIME) }),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Validity {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    /// A clock that was set back does not lengthen a grant.
    pub fn covers(self, now: Timestamp) -> bool {
        (self.from..self.until).contains(&now)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    #[default]
    Once,
    /// This exact command, for the rest of this task.
    Task,
}

/// A write that is about to start. It is durable first, and stays open until its outcome is known.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Intent {
    pub approval: ApprovalId,
    pub action: Action,
    pub key: Digest,
    /// Counts the task's intents, so that no two have the same token.
    pub number: u32,
    pub validity: Validity,
}
