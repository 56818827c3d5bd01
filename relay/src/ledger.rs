//! The relay's own durable record of burnt tokens and of writes. No row is ever removed.

use std::path::Path;
use std::sync::{Mutex, MutexGuard};

use patchwright_core::remote::Receipt;
use patchwright_core::token::{self, Authorized, Token, TokenKey};
use patchwright_core::{CommitId, Digest, Problem, Timestamp};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::now;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS burnt (token TEXT PRIMARY KEY, at INTEGER NOT NULL) STRICT, WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS attempts (
        key TEXT NOT NULL,
        number INTEGER NOT NULL,
        attempt TEXT NOT NULL,
        at INTEGER NOT NULL,
        PRIMARY KEY (key, number)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS attempts_by_time ON attempts (at);";

/// What became of one intent.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Attempt {
    pub number: u32,
    pub state: State,
    /// Absent if nothing was sent.
    pub trace: Option<Trace>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum State {
    /// It may or may not have reached GitHub.
    Sending,
    Done(Receipt),
    NotDone,
}

/// What a later read needs in order to recognise the write.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Trace {
    /// How many timeline events of its kind were ours before it was sent.
    pub events: usize,
    /// GitHub's name for a merge that runs in the background.
    pub ticket: Option<String>,
}

pub struct Ledger(Mutex<Connection>);

fn broken(error: impl std::fmt::Display) -> Problem {
    let hint = "check the free space. Do not delete relay/ledger.db: it is what keeps writes from being repeated";
    Problem::new(format!("the relay's ledger failed: {error}"), hint)
}

struct Burner<'a> {
    connection: &'a Connection,
    failure: Option<rusqlite::Error>,
}

impl token::Ledger for Burner<'_> {
    fn burn(&mut self, token: Digest) -> bool {
        let row = params![token.as_str(), now().millis()];
        let inserted = self.connection.execute("INSERT INTO burnt VALUES (?1, ?2) ON CONFLICT DO NOTHING", row);
        inserted.map_err(|error| self.failure = Some(error)) == Ok(1)
    }
}

impl Ledger {
    pub fn open(path: &Path) -> Result<Self, Problem> {
        Ok(Self(Mutex::new(crate::database::open(path, SCHEMA, broken)?)))
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().expect("not poisoned")
    }

    pub fn redeem(&self, key: &TokenKey, token: Token) -> Result<Authorized, Problem> {
        let connection = self.connection();
        let mut burner = Burner { connection: &connection, failure: None };
        key.redeem(token, now(), &mut burner).map_err(|rejection| {
            burner.failure.map_or_else(|| Problem::new(rejection.to_string(), "approve the action again"), broken)
        })
    }

    /// Oldest first.
    pub fn attempts(&self, key: &Digest) -> Result<Vec<Attempt>, Problem> {
        let connection = self.connection();
        let mut select =
            connection.prepare("SELECT attempt FROM attempts WHERE key = ?1 ORDER BY number").map_err(broken)?;
        let rows = select.query_map([key.as_str()], |row| row.get::<_, String>(0)).map_err(broken)?;
        rows.map(|row| serde_json::from_str(&row.map_err(broken)?).map_err(broken)).collect()
    }

    pub fn record(&self, key: &Digest, attempt: &Attempt) -> Result<(), Problem> {
        let row = params![key.as_str(), attempt.number, json!(attempt).to_string(), now().millis()];
        let upsert = "INSERT INTO attempts VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET attempt = ?3, at = ?4";
        self.connection().execute(upsert, row).map(drop).map_err(broken)
    }

    /// The commits that our own writes have left at the top of a branch.
    pub fn commits_since(&self, since: Timestamp) -> Result<Vec<CommitId>, Problem> {
        let connection = self.connection();
        let select = "SELECT attempt ->> '$.state.done.commit' AS id FROM attempts WHERE at >= ?1 AND id IS NOT NULL";
        let mut select = connection.prepare(select).map_err(broken)?;
        let rows = select.query_map([since.millis()], |row| row.get::<_, String>(0)).map_err(broken)?;
        rows.map(|row| row.map_err(broken)?.try_into()).collect()
    }
}
