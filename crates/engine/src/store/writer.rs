//! The only code that writes to the database. Whatever has queued up goes into one transaction.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use patchwright_core::task::{self, Event, Task};
use patchwright_core::{Problem, TaskId, Timestamp};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use tokio::sync::watch;

use super::read::no_such_task;
use super::rows::{EngineEvent, Head, NO_TASK, Projection, decode, encode, signed};
use super::{Committed, Operation, Submission, Text, WriteError, schema};
use crate::failure::cannot;
use crate::machine::{now, random};

const LARGEST_GROUP: usize = 256;

type Answer = Result<Option<Committed>, Problem>;

pub(super) fn run(
    mut connection: Connection,
    inbox: &mpsc::Receiver<Submission>,
    announce: &watch::Sender<u64>,
    on_change: impl Fn(&Arc<Task>),
) {
    while let Ok(first) = inbox.recv() {
        let group = std::iter::once(first).chain(inbox.try_iter().take(LARGEST_GROUP - 1));
        let (work, replies): (Vec<_>, Vec<_>) = group.map(|s| ((s.operation, s.texts), s.reply)).unzip();
        match commit(&mut connection, work) {
            Ok((seq, answers)) => {
                let committed = answers.iter().flatten().flatten();
                committed.filter(|c| !c.events.iter().all(Event::is_inert)).for_each(|c| on_change(&c.task));
                announce.send_if_modified(|head| std::mem::replace(head, seq) != seq);
                for (reply, answer) in replies.into_iter().zip(answers) {
                    let _ = reply.send(answer.map_err(WriteError::Refused));
                }
            }
            Err(error) => {
                let error = WriteError::Storage(cannot("write to the database", schema::describe(&error)));
                replies.into_iter().for_each(|reply| drop(reply.send(Err(error.clone()))));
            }
        }
    }
}

/// All state is read inside the transaction, so a rollback leaves nothing to undo.
fn commit(connection: &mut Connection, work: Vec<(Operation, Vec<Text>)>) -> rusqlite::Result<(u64, Vec<Answer>)> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let before = Head::read(&transaction)?;
    let mut group = Group { connection: &transaction, head: before.clone(), tasks: HashMap::new(), now: now() };
    let answers =
        work.into_iter().map(|(operation, texts)| group.perform(operation, &texts)).collect::<Result<_, _>>()?;
    let head = group.head;
    if head != before {
        let mut update = transaction.prepare_cached("UPDATE head SET seq = ?, hash = ?, halted = ?")?;
        update.execute(params![signed(head.seq), head.hash, head.halted])?;
    }
    transaction.commit()?;
    Ok((head.seq, answers))
}

struct Group<'a> {
    connection: &'a Connection,
    head: Head,
    tasks: HashMap<TaskId, Arc<Task>>,
    now: Timestamp,
}

impl Group<'_> {
    fn perform(&mut self, operation: Operation, texts: &[Text]) -> rusqlite::Result<Answer> {
        let (task, events) = match operation {
            Operation::SetHalted(halted) => {
                if std::mem::replace(&mut self.head.halted, halted) != halted {
                    self.append(NO_TASK, &encode(&if halted { EngineEvent::Halted } else { EngineEvent::Released }))?;
                }
                return Ok(Ok(None));
            }
            Operation::KeepTexts => return self.keep(texts).map(|()| Ok(None)),
            Operation::Apply(change) => return change(self.connection).map(|()| Ok(None)),
            Operation::Create(request, policy, change) => {
                change.map(|change| change(self.connection)).transpose()?;
                let (task, events) = task::create(self.unused_id()?, *request, policy, self.now);
                (Arc::new(task), events)
            }
            Operation::Command(id, command) => {
                let task = match self.load(&id) {
                    Ok(Some(task)) => task,
                    Ok(None) => return Ok(Err(no_such_task(id.as_str()))),
                    // One damaged row must not fail the other tasks in the group.
                    Err(rusqlite::Error::FromSqlConversionFailure(_, _, error)) => {
                        return Ok(Err(cannot(format!("read task {id}"), error)));
                    }
                    Err(error) => return Err(error),
                };
                match task::decide(&task, *command, self.now) {
                    Ok(events) => (task, events),
                    Err(refusal) => return Ok(Err(refusal)),
                }
            }
        };
        self.keep(texts)?;
        let task = self.record(task, &events)?;
        Ok(Ok(Some(Committed { task, events })))
    }

    fn keep(&self, texts: &[Text]) -> rusqlite::Result<()> {
        let mut insert = self.connection.prepare_cached("INSERT OR IGNORE INTO texts VALUES (?, ?)")?;
        texts.iter().try_for_each(|text| insert.execute([text.digest.as_str(), &text.content]).map(drop))
    }

    fn record(&mut self, mut task: Arc<Task>, events: &[Event]) -> rusqlite::Result<Arc<Task>> {
        let first_seq = self.head.seq + 1;
        for event in events {
            self.append(task.id.as_str(), &encode(event))?;
            if !event.is_inert()
                && let Some(approval) = Arc::make_mut(&mut task).apply(self.now, event)
            {
                self.project("approvals", "pending", self.head.seq, &Projection::from(&approval))?;
            }
        }
        if !events.iter().all(Event::is_inert) {
            self.project("tasks", "has_work", first_seq, &Projection::from(&*task))?;
        }
        self.tasks.insert(task.id.clone(), task.clone());
        Ok(task)
    }

    fn append(&mut self, task: &str, body: &str) -> rusqlite::Result<()> {
        self.head.advance(task, self.now.millis(), body);
        let mut insert = self.connection.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?)")?;
        insert.execute(params![signed(self.head.seq), task, self.now.millis(), body, self.head.hash]).map(drop)
    }

    fn project(&self, table: &str, flag: &str, seq: u64, row: &Projection) -> rusqlite::Result<()> {
        let upsert = format!(
            "INSERT INTO {table} VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO UPDATE SET {flag} = ?3, body = ?4"
        );
        self.connection.prepare_cached(&upsert)?.execute(params![signed(seq), row.id, row.flag, row.body]).map(drop)
    }

    fn load(&self, id: &TaskId) -> rusqlite::Result<Option<Arc<Task>>> {
        if let Some(task) = self.tasks.get(id) {
            return Ok(Some(task.clone()));
        }
        let mut query = self.connection.prepare_cached("SELECT body FROM tasks WHERE id = ?")?;
        query.query_row([id.as_str()], |row| decode(row, 0).map(Arc::new)).optional()
    }

    fn unused_id(&self) -> rusqlite::Result<TaskId> {
        loop {
            let id = TaskId::from_random(random());
            if self.load(&id)?.is_none() {
                return Ok(id);
            }
        }
    }
}
