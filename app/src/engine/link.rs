//! Whether the engine is there, and what it has just said.

use std::collections::{HashMap, HashSet};
use std::sync::mpsc;
use std::time::Duration;

use patchwright_core::TaskId;
use patchwright_protocol::call::HaltCause;
use patchwright_protocol::queue::QueueStatus;
use patchwright_protocol::view::{Record, TaskView, Update};

use super::Engine;
use super::watcher::{Signal, watch};
use crate::prelude::*;

/// However much the agents say, the window hears of it no more often than this.
const BEAT: Duration = Duration::from_millis(80);
const BACKLOG: usize = 1024;

#[derive(Clone, PartialEq)]
pub enum Connection {
    Connecting,
    Up,
    Reconnecting,
    Unreachable(Problem),
}

#[derive(Default)]
pub struct News {
    /// Anything may have changed.
    pub is_general: bool,
    pub queue_moved: bool,
    /// The events that changed a task.
    pub changes: Vec<Record>,
    /// The tasks with any new event, if only a line of transcript.
    pub logged: HashSet<TaskId>,
}

impl News {
    pub fn changes(&self, task: &TaskId) -> bool {
        self.changes.iter().any(|record| record.task == *task)
    }
}

pub struct Link {
    pub connection: Connection,
    pub halted: Option<HaltCause>,
    pub queue: QueueStatus,
    /// From this console, and none has started since.
    pub was_sync_cancelled: bool,
    activities: HashMap<TaskId, String>,
    wishes: mpsc::Sender<()>,
}

impl EventEmitter<News> for Link {}

struct Shared(Entity<Link>);

impl Global for Shared {}

impl Link {
    pub(super) fn init(cx: &mut App) {
        let (engine, (sender, signals), (wishes, wished)) =
            (cx.global::<Engine>().clone(), async_channel::bounded(BACKLOG), mpsc::channel());
        std::thread::spawn(move || watch(engine, sender, wished));
        let link = cx.new(|cx| {
            cx.spawn(async move |link: WeakEntity<Self>, cx| {
                while let Ok(first) = signals.recv().await {
                    let batch = [first].into_iter().chain(std::iter::from_fn(|| signals.try_recv().ok()).take(BACKLOG));
                    link.update(cx, |link, cx| link.hear(batch, cx)).ok()?;
                    cx.background_executor().timer(BEAT).await;
                }
                Some(())
            })
            .detach();
            Self {
                connection: Connection::Connecting,
                halted: None,
                queue: QueueStatus::default(),
                was_sync_cancelled: false,
                activities: HashMap::new(),
                wishes,
            }
        });
        cx.set_global(Shared(link));
    }

    pub fn entity(cx: &App) -> Entity<Self> {
        cx.global::<Shared>().0.clone()
    }

    pub fn of(cx: &App) -> &Self {
        cx.global::<Shared>().0.read(cx)
    }

    pub fn is_up(&self) -> bool {
        self.connection == Connection::Up
    }

    pub fn activity<'a>(&'a self, task: &'a TaskView) -> Option<&'a str> {
        self.activities.get(&task.id).or(task.activity.as_ref()).filter(|_| !task.is_at_rest).map(String::as_str)
    }

    pub fn start_engine(cx: &mut App) {
        Self::entity(cx).update(cx, |link, cx| {
            if matches!(link.connection, Connection::Unreachable(_)) && link.wishes.send(()).is_ok() {
                link.connection = Connection::Reconnecting;
                cx.notify();
            }
        });
    }

    /// For a change that the engine does not announce, such as one to a settings file.
    pub fn refresh_all(cx: &mut App) {
        Self::entity(cx).update(cx, |_, cx| cx.emit(News { is_general: true, ..News::default() }));
    }

    fn hear(&mut self, signals: impl Iterator<Item = Signal>, cx: &mut Context<Self>) {
        let mut news = News::default();
        for signal in signals {
            match signal {
                Signal::Connected => {
                    (self.connection, self.activities, news.is_general) = (Connection::Up, HashMap::new(), true)
                }
                Signal::Lost => self.connection = Connection::Reconnecting,
                Signal::Unreachable(problem) => self.connection = Connection::Unreachable(problem),
                Signal::Queue(status) => {
                    news.queue_moved |=
                        (status.edition, status.sync.is_some()) != (self.queue.edition, self.queue.sync.is_some());
                    self.was_sync_cancelled &= status.sync.is_none() || self.queue.sync.is_some();
                    self.queue = status;
                }
                Signal::Update(Update::Halted(cause)) => {
                    news.is_general |= std::mem::replace(&mut self.halted, cause) != cause
                }
                Signal::Update(Update::Activity { task, text }) => drop(self.activities.insert(task, text)),
                Signal::Update(Update::Event(record)) => {
                    news.logged.insert(record.task.clone());
                    if !record.event.is_inert() {
                        self.activities.remove(&record.task);
                        news.changes.push(*record);
                    }
                }
            }
        }
        cx.emit(news);
        cx.notify();
    }
}
