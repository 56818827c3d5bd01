//! Checks the hash chain, and that replaying the log gives the stored projections.

use std::collections::BTreeMap;
use std::path::Path;

use patchwright_core::task::{Event, Task};
use patchwright_core::{Digest, Problem, TaskId, Timestamp};
use patchwright_protocol::view::Audit;
use rusqlite::{Connection, OptionalExtension};

use super::Reader;
use super::rows::{EngineEvent, Head, NO_TASK, Projection, decode, seq};
use crate::failure::{Result, cannot};

enum Fault {
    Altered(String),
    Unreadable(rusqlite::Error),
}

impl<E: Into<rusqlite::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        Self::Unreadable(error.into())
    }
}

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault::Altered(otherwise())) }
}

/// Reads one snapshot, so an engine may be running.
pub fn verify(database: &Path) -> Result<Audit> {
    if !database.exists() {
        return Err(Problem::new(format!("there is no database at {}", database.display()), "check PATCHWRIGHT_HOME"));
    }
    Reader::open(database)?.snapshot(|reader| {
        check(&reader.0).map_err(|fault| match fault {
            Fault::Unreadable(error) => cannot("read the database", error),
            Fault::Altered(what) => Problem::new(
                format!("the audit failed: {what}"),
                "something other than Patchwright changed the database; keep a copy of it, and restore a backup",
            ),
        })
    })
}

fn check(connection: &Connection) -> Result<Audit, Fault> {
    let head = chain(connection)?;
    let mut audit = Audit { events: head.seq, head: head.hash.parse().ok(), ..Audit::default() };
    let mut tasks = connection.prepare("SELECT DISTINCT task FROM events WHERE task != ?")?;
    for id in tasks.query_map([NO_TASK], |row| row.get::<_, String>(0))? {
        let id = TaskId::try_from(id?).map_err(|problem| Fault::Altered(problem.message))?;
        audit.approvals += replay(connection, &id)?;
        audit.tasks += 1;
    }
    for (table, replayed) in [("tasks", audit.tasks), ("approvals", audit.approvals)] {
        let stored = connection.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| seq(row, 0))?;
        require(stored == replayed, || format!("{stored} {table} are stored, but the log has {replayed}"))?;
    }
    let mut texts = connection.prepare("SELECT digest, text FROM texts")?;
    let mut rows = texts.query([])?;
    while let Some(row) = rows.next()? {
        let digest = row.get_ref(0)?.as_str()?;
        require(Digest::of(row.get_ref(1)?.as_bytes()?).as_str() == digest, || format!("text {digest} was altered"))?;
        audit.texts += 1;
    }
    Ok(audit)
}

fn chain(connection: &Connection) -> Result<Head, Fault> {
    let mut head = Head::default();
    let mut events = connection.prepare("SELECT seq, task, at, body, hash FROM events ORDER BY seq")?;
    let mut rows = events.query([])?;
    while let Some(row) = rows.next()? {
        let task = row.get_ref(1)?.as_str()?;
        head.advance(task, row.get(2)?, row.get_ref(3)?.as_str()?);
        require(seq(row, 0)? == head.seq, || format!("event {} is missing", head.seq))?;
        require(row.get_ref(4)?.as_str()? == head.hash, || format!("event {} does not match its hash", head.seq))?;
        if task == NO_TASK {
            head.halted = matches!(decode(row, 3)?, EngineEvent::Halted);
        }
    }
    require(Head::read(connection)? == head, || {
        format!("the log ends at event {}, which is not its recorded head", head.seq)
    })?;
    Ok(head)
}

/// Returns how many approvals the task has had.
fn replay(connection: &Connection, id: &TaskId) -> Result<u64, Fault> {
    let (mut task, mut approvals) = (None::<(u64, Task)>, BTreeMap::new());
    let mut events = connection.prepare_cached("SELECT seq, at, body FROM events WHERE task = ? ORDER BY seq")?;
    let mut rows = events.query([id.as_str()])?;
    while let Some(row) = rows.next()? {
        let (seq, at, event) = (seq(row, 0)?, Timestamp::from_millis(row.get(1)?), decode::<Event>(row, 2)?);
        match &mut task {
            None => task = Task::begin(id.clone(), at, &event).map(|task| (seq, task)),
            Some((_, task)) => {
                if let Some(approval) = task.apply(at, &event) {
                    let first_seq = approvals.get(&approval.id).map_or(seq, |(first_seq, _)| *first_seq);
                    approvals.insert(approval.id.clone(), (first_seq, approval));
                }
            }
        }
    }
    let (first_seq, task) = task.ok_or_else(|| Fault::Altered(format!("task {id} was never created")))?;
    compare(connection, "tasks", first_seq, &Projection::from(&task))?;
    for (first_seq, approval) in approvals.values() {
        compare(connection, "approvals", *first_seq, &Projection::from(approval))?;
    }
    Ok(approvals.len() as u64)
}

fn compare(connection: &Connection, table: &str, first_seq: u64, replayed: &Projection) -> Result<(), Fault> {
    let mut query = connection.prepare_cached(&format!("SELECT * FROM {table} WHERE id = ?"))?;
    let stored = query
        .query_row([&replayed.id], |row| {
            Ok((seq(row, 0)?, Projection { id: row.get(1)?, flag: row.get(2)?, body: row.get(3)? }))
        })
        .optional()?;
    require(stored.is_some_and(|(seq, stored)| seq == first_seq && stored == *replayed), || {
        format!("the stored state of {} {} differs from its events", table.trim_end_matches('s'), replayed.id)
    })
}
