//! How events and projections become rows. The writer and the audit share it, so they cannot disagree.

use patchwright_core::Digest;
use patchwright_core::approval::Approval;
use patchwright_core::task::Task;
use rusqlite::Connection;
use rusqlite::types::Type;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The `task` of an event about the engine itself.
pub const NO_TASK: &str = "";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EngineEvent {
    Halted,
    Released,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Head {
    pub seq: u64,
    pub hash: String,
    pub halted: bool,
}

impl Head {
    pub fn read(connection: &Connection) -> rusqlite::Result<Self> {
        let mut query = connection.prepare_cached("SELECT seq, hash, halted FROM head")?;
        query.query_row([], |row| Ok(Self { seq: seq(row, 0)?, hash: row.get(1)?, halted: row.get(2)? }))
    }

    /// Moves on to the next event.
    pub fn advance(&mut self, task: &str, at: i64, body: &str) {
        self.seq += 1;
        self.hash = Digest::of(format!("{}\n{}\n{task}\n{at}\n{body}", self.hash, self.seq)).to_string();
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Projection {
    pub id: String,
    /// `has_work` or `pending`.
    pub flag: bool,
    pub body: String,
}

impl From<&Task> for Projection {
    fn from(task: &Task) -> Self {
        Self { id: task.id.to_string(), flag: task.next().is_some(), body: encode(task) }
    }
}

impl From<&Approval> for Projection {
    fn from(approval: &Approval) -> Self {
        Self { id: approval.id.to_string(), flag: approval.is_pending(), body: encode(approval) }
    }
}

pub fn encode(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have string keys and UTF-8 paths")
}

pub fn decode<T: DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}

pub fn seq(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<u64> {
    row.get::<_, i64>(column).map(i64::cast_unsigned)
}

/// A sequence number as SQLite takes it.
pub fn signed(seq: u64) -> i64 {
    seq.try_into().unwrap_or(i64::MAX)
}
