//! Queries. Each starts with a seek in an index, so none slows down as other tasks fill the log.

use std::path::Path;

use patchwright_core::approval::Approval;
use patchwright_core::task::{Event, Feedback, Task};
use patchwright_core::{ApprovalId, Digest, Problem, TaskId, Timestamp};
use patchwright_protocol::view::{Page, Record};
use rusqlite::{Connection, Params, Row, params};
use serde::de::DeserializeOwned;

use super::rows::{Head, decode, seq, signed};
use super::schema;
use crate::failure::{Context, Result};

const READ: &str = "read the database";
pub(super) const LARGEST_PAGE: usize = 200;
const LARGEST_PAGE_BYTES: usize = 1 << 20;

pub struct Reader(pub(super) Connection);

pub(super) fn no_such_task(name: &str) -> Problem {
    Problem::new(format!("there is no task {name:?}"), "`patchwright task list` shows the ids")
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        schema::open_for_reading(path).map(Self)
    }

    pub(super) fn snapshot<T>(&self, query: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let _transaction = self.0.unchecked_transaction().or_cannot(READ)?;
        query(self)
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare_cached(sql).and_then(|mut query| query.query_map(params, read)?.collect()).or_cannot(READ)
    }

    /// `sql` selects `first_seq` and `body`, and takes a cursor and a limit.
    fn page<T: DeserializeOwned>(&self, sql: &str, cursor: u64, limit: usize) -> Result<Page<T>> {
        let limit = limit.min(LARGEST_PAGE);
        let rows = self.all(sql, params![signed(cursor), limit as i64], |row| Ok((seq(row, 0)?, decode(row, 1)?)))?;
        let next = rows.last().filter(|_| rows.len() == limit).map(|(seq, _)| *seq);
        Ok(Page { items: rows.into_iter().map(|(_, item)| item).collect(), next })
    }

    pub(super) fn head(&self) -> Result<Head> {
        Head::read(&self.0).or_cannot(READ)
    }

    pub fn sequence(&self) -> Result<u64> {
        Ok(self.head()?.seq)
    }

    pub fn is_halted(&self) -> Result<bool> {
        Ok(self.head()?.halted)
    }

    /// `name` is an id, or the start of one.
    pub fn task(&self, name: &str) -> Result<Task> {
        let sql = "SELECT body FROM tasks WHERE id >= ?1 AND id < ?1 || '~' AND ?1 != '' ORDER BY id LIMIT 2";
        let mut found: Vec<Task> = self.all(sql, [name.trim().to_ascii_lowercase()], |row| decode(row, 0))?;
        if let [one, another] = &found[..] {
            let message = format!("more than one task starts with {name:?}, such as {} and {}", one.id, another.id);
            return Err(Problem::new(message, "type more of the id"));
        }
        found.pop().ok_or_else(|| no_such_task(name))
    }

    pub fn tasks(&self, cursor: Option<u64>, limit: usize) -> Result<Page<Task>> {
        let sql = "SELECT first_seq, body FROM tasks WHERE first_seq < ? ORDER BY first_seq DESC LIMIT ?";
        self.page(sql, cursor.unwrap_or(u64::MAX), limit)
    }

    pub fn tasks_with_work(&self) -> Result<Vec<Task>> {
        self.all("SELECT body FROM tasks WHERE has_work ORDER BY first_seq", [], |row| decode(row, 0))
    }

    /// Those that have not ended, on any host's repository with this id.
    pub fn tasks_on_remote(&self, id: u64) -> Result<Vec<Task>> {
        let sql =
            "SELECT body FROM tasks WHERE body ->> '$.request.github.remote.id' = ? AND body ->> '$.ending' IS NULL";
        self.all(sql, [signed(id)], |row| decode(row, 0))
    }

    pub fn approval(&self, id: &ApprovalId) -> Result<Approval> {
        let found = self.all("SELECT body FROM approvals WHERE id = ?", [id.as_str()], |row| decode(row, 0))?.pop();
        found.ok_or_else(|| {
            Problem::new(format!("there is no approval {id}"), "`patchwright approval list` shows the ids")
        })
    }

    pub fn pending_approvals(&self, cursor: Option<u64>) -> Result<Page<Approval>> {
        let sql = "SELECT first_seq, body FROM approvals WHERE pending AND first_seq > ? ORDER BY first_seq LIMIT ?";
        self.page(sql, cursor.unwrap_or(0), LARGEST_PAGE)
    }

    /// Checked against its digest, since previews name texts by it.
    pub fn text(&self, digest: &Digest) -> Result<String> {
        let found = self
            .all("SELECT text FROM texts WHERE digest = ?", [digest.as_str()], |row| row.get::<_, String>(0))?
            .pop();
        found.filter(|text| Digest::of(text) == *digest).ok_or_else(|| {
            Problem::new(
                format!("the stored text {} is missing or altered", digest.short()),
                "run `patchwright audit verify`",
            )
        })
    }

    pub fn json<T: DeserializeOwned>(&self, digest: &Digest) -> Result<T> {
        serde_json::from_str(&self.text(digest)?).or_cannot(READ)
    }

    /// What the operator and reviewers have told the agent about its work, oldest first.
    pub fn notes(&self, task: &TaskId) -> Result<Vec<String>> {
        let sql = r#"SELECT body FROM events WHERE task = ? AND body GLOB '{"feedbackGiven":*' ORDER BY seq"#;
        let events = self.all(sql, [task.as_str()], |row| decode::<Event>(row, 0))?;
        events
            .iter()
            .filter(|event| matches!(event, Event::FeedbackGiven(Feedback::Note { .. } | Feedback::Comment { .. })))
            .filter_map(Event::text)
            .map(|note| self.text(note))
            .collect()
    }

    /// Tasks' events after a sequence number, oldest first.
    pub fn records(&self, task: Option<&TaskId>, after: u64) -> Result<Page<Record>> {
        let sql = match task {
            Some(_) => "SELECT seq, task, at, body FROM events WHERE task = ? AND seq > ? ORDER BY seq LIMIT ?",
            None => "SELECT seq, task, at, body FROM events WHERE task != ? AND seq > ? ORDER BY seq LIMIT ?",
        };
        let params = params![task.map_or(super::rows::NO_TASK, TaskId::as_str), signed(after), LARGEST_PAGE as i64];
        let rows = self.all(sql, params, |row| {
            Ok((seq(row, 0)?, row.get::<_, String>(1)?, row.get(2)?, decode::<Event>(row, 3)?))
        })?;
        let (mut items, mut bytes) = (Vec::with_capacity(rows.len()), 0);
        for (sequence, task, at, event) in rows {
            let text = event.text().and_then(|digest| self.text(digest).ok());
            bytes += text.as_ref().map_or(0, String::len);
            items.push(Record { sequence, task: task.try_into()?, at: Timestamp::from_millis(at), event, text });
            if items.len() == LARGEST_PAGE || bytes > LARGEST_PAGE_BYTES {
                return Ok(Page { items, next: Some(sequence) });
            }
        }
        Ok(Page { items, next: None })
    }
}
