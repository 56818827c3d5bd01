//! The event store: one writer thread that commits in groups, and readers with their own connections.

pub mod audit;
mod browse;
pub mod queue;
mod read;
mod rows;
mod schema;
#[cfg(test)]
mod tests;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};

use patchwright_core::redact::redact;
use patchwright_core::task::{Command, Event, Request, Task};
use patchwright_core::{Digest, Problem, TaskId};
use serde::Serialize;
use tokio::sync::{oneshot, watch};

pub use self::read::Reader;
pub use self::schema::check_format;
use crate::failure::{Result, blocking, cannot};

/// Text on its way into the store. There is no way to make one without redaction.
#[derive(Debug, Clone)]
pub struct Text {
    digest: Digest,
    content: String,
}

impl Text {
    pub fn new(text: &str) -> Self {
        Self::clean(redact(text))
    }

    /// Redacts each string by itself, so that the JSON stays whole.
    pub fn json(value: &impl Serialize) -> Self {
        fn walk(value: &mut serde_json::Value) {
            match value {
                serde_json::Value::String(text) => *text = redact(text),
                serde_json::Value::Array(items) => items.iter_mut().for_each(walk),
                serde_json::Value::Object(fields) => fields.values_mut().for_each(walk),
                _ => {}
            }
        }
        let mut value = serde_json::to_value(value).expect("stored types have string keys");
        walk(&mut value);
        Self::clean(value.to_string())
    }

    fn clean(content: String) -> Self {
        Self { digest: Digest::of(&content), content }
    }

    pub fn digest(&self) -> Digest {
        self.digest.clone()
    }

    pub fn content(&self) -> &str {
        &self.content
    }
}

/// A command that is durable.
#[derive(Debug)]
pub struct Committed {
    pub task: Arc<Task>,
    pub events: Vec<Event>,
}

#[derive(Debug, Clone)]
pub enum WriteError {
    /// The task machine said no.
    Refused(Problem),
    /// The database could not be written. The same command may work later.
    Storage(Problem),
}

impl From<WriteError> for Problem {
    fn from(error: WriteError) -> Self {
        let (WriteError::Refused(problem) | WriteError::Storage(problem)) = error;
        problem
    }
}

/// A write to tables that are no part of the log.
pub type Change = Box<dyn FnOnce(&rusqlite::Connection) -> rusqlite::Result<()> + Send>;

enum Operation {
    Create(Box<Request>, Digest, Option<Change>),
    Apply(Change),
    Command(TaskId, Box<Command>),
    SetHalted(bool),
    KeepTexts,
}

struct Submission {
    operation: Operation,
    texts: Vec<Text>,
    reply: oneshot::Sender<Result<Option<Committed>, WriteError>>,
}

pub struct Store {
    path: PathBuf,
    submissions: mpsc::Sender<Submission>,
    idle_readers: Arc<Mutex<Vec<Reader>>>,
    head: watch::Receiver<u64>,
}

impl Store {
    /// `on_change` sees each new state of a task, in order, once it is durable and before anyone is answered.
    pub fn open(path: &Path, on_change: impl Fn(&Arc<Task>) + Send + 'static) -> Result<Self> {
        let connection = schema::open_for_writing(path)?;
        let reader = Reader::open(path)?;
        let (announce, head) = watch::channel(reader.head()?.seq);
        let (submissions, inbox) = mpsc::channel();
        std::thread::spawn(move || writer::run(connection, &inbox, &announce, on_change));
        Ok(Self { path: path.into(), submissions, idle_readers: Arc::new(Mutex::new(vec![reader])), head })
    }

    /// The sequence number of the newest durable event.
    pub fn head(&self) -> watch::Receiver<u64> {
        self.head.clone()
    }

    pub async fn create(&self, request: Request, policy: Digest, texts: Vec<Text>) -> Result<Committed, WriteError> {
        self.create_with(request, policy, texts, None).await
    }

    /// `change` is made in the same transaction.
    pub async fn create_with(
        &self,
        request: Request,
        policy: Digest,
        texts: Vec<Text>,
        change: Option<Change>,
    ) -> Result<Committed, WriteError> {
        Ok(self.send(Operation::Create(Box::new(request), policy, change), texts).await?.expect("a task was made"))
    }

    pub async fn apply(&self, change: Change) -> Result<(), WriteError> {
        self.send(Operation::Apply(change), vec![]).await.map(drop)
    }

    /// `texts` are stored in the same transaction, so no event refers to a text that is missing.
    pub async fn submit(&self, task: &TaskId, command: Command, texts: Vec<Text>) -> Result<Committed, WriteError> {
        Ok(self.send(Operation::Command(task.clone(), Box::new(command)), texts).await?.expect("a task was named"))
    }

    /// For texts that are read before any event refers to them.
    pub async fn keep(&self, texts: Vec<Text>) -> Result<(), WriteError> {
        if texts.is_empty() { Ok(()) } else { self.send(Operation::KeepTexts, texts).await.map(drop) }
    }

    pub async fn set_halted(&self, halted: bool) -> Result<(), WriteError> {
        self.send(Operation::SetHalted(halted), vec![]).await.map(drop)
    }

    async fn send(&self, operation: Operation, texts: Vec<Text>) -> Result<Option<Committed>, WriteError> {
        let (reply, answer) = oneshot::channel();
        let _ = self.submissions.send(Submission { operation, texts, reply });
        answer
            .await
            .unwrap_or_else(|_| Err(WriteError::Storage(cannot("write to the database", "its writer has stopped"))))
    }

    /// All of `query` sees one snapshot.
    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Reader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        const KEPT: usize = 4;
        let (path, idle) = (self.path.clone(), self.idle_readers.clone());
        blocking(move || {
            let spare = idle.lock().expect("not poisoned").pop();
            let reader = spare.map_or_else(|| Reader::open(&path), Ok)?;
            let result = reader.snapshot(query);
            let mut idle = idle.lock().expect("not poisoned");
            if idle.len() < KEPT {
                idle.push(reader);
            }
            result
        })
        .await
    }
}
