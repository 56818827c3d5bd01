//! What the engine and the relay say to each other, one line of JSON at a time, over the relay's standard
//! input and output. The engine starts it as `patchwright-relay engine` and sends a [`Hello`] first.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use patchwright_core::approval::Intent;
use patchwright_core::id::{HostName, RepositoryName};
use patchwright_core::remote::Writer;
use patchwright_core::task::Settlement;
use patchwright_core::token::Token;
use patchwright_core::{Digest, Problem, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Home;

pub const PROGRAM: &str = "patchwright-relay";

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub version: u32,
    /// For [`patchwright_core::token::TokenKey`]. It is new at each start.
    pub key: [u8; 32],
}

/// Requests run side by side, so each reply carries its request's id.
#[derive(Debug, Serialize, Deserialize)]
pub struct Numbered<T> {
    pub id: u64,
    pub body: T,
}

/// A write's texts by their digests. The relay checks each against its digest.
pub type Texts = BTreeMap<Digest, String>;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    /// Answered by [`Reply::Access`]. With `as_login`, the operator has opted in to their `gh` login for this repository.
    Access { host: HostName, name: RepositoryName, as_login: bool, account: Option<String> },
    /// Answered by [`Reply::Settled`]. For a push, `objects` is the mirror's object directory, and `lfs` the clone's Git LFS store.
    Perform { token: Box<Token>, texts: Texts, objects: PathBuf, lfs: Option<PathBuf> },
    /// That `Perform` has lost its purpose, and ends as not done unless its write has left. Answered by [`Reply::Noted`].
    Abandon { key: Digest, number: u32 },
    /// Answered by [`Reply::Settled`], from the ledger or by reading. It never writes, and after `NotDone` the
    /// intent's token can no longer be used.
    Settle { intent: Box<Intent>, texts: Texts },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reply {
    Access(Access),
    Settled(Settlement),
    Noted,
    Error(Problem),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    /// Or why nothing can be written: there is no App for the host, it is not installed here, or `gh` is signed out.
    pub writer: Result<Writer, Problem>,
    /// The App's permissions at write level. A login has them all if it may push, and otherwise
    /// `issues` and `pull_requests`.
    pub may_write: Vec<String>,
    /// For an App, a read-only token for this one repository. For a login there is none: the engine asks `gh` itself.
    pub reading: Option<ReadToken>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadToken {
    pub token: String,
    pub expires_at: Timestamp,
}

impl fmt::Debug for ReadToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ReadToken")
    }
}

impl Home {
    /// The relay's ledger, its push repositories and its Apps. The engine reads nothing in it.
    pub fn relay(&self) -> PathBuf {
        self.path().join("relay")
    }

    /// Says which App is set up for a host, and holds no secret. Others only look whether it exists.
    pub fn app(&self, host: &HostName) -> PathBuf {
        self.relay().join("apps").join(format!("{host}.json"))
    }
}
