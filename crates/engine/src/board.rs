//! The tasks that the engine has work for, and what it is doing for each. None of this is stored.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use patchwright_core::TaskId;
use patchwright_core::task::Task;
use tokio::sync::{broadcast, mpsc, watch};

pub type Live = watch::Receiver<Arc<Task>>;

struct Place {
    task: watch::Sender<Arc<Task>>,
    /// False while a halt keeps its driver idle.
    busy: bool,
    activity: Option<String>,
}

pub struct Board {
    places: Mutex<HashMap<TaskId, Place>>,
    /// Each task that arrives needs a driver.
    arrivals: mpsc::UnboundedSender<Live>,
    changes: watch::Sender<()>,
    activities: broadcast::Sender<(TaskId, String)>,
}

impl Board {
    pub fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Live>) {
        let (arrivals, arrived) = mpsc::unbounded_channel();
        let board = Self {
            places: Mutex::default(),
            arrivals,
            changes: watch::Sender::new(()),
            activities: broadcast::Sender::new(256),
        };
        (Arc::new(board), arrived)
    }

    fn places(&self) -> MutexGuard<'_, HashMap<TaskId, Place>> {
        self.places.lock().expect("not poisoned")
    }

    /// Takes a task's newest state.
    pub fn post(&self, task: &Arc<Task>) {
        let mut places = self.places();
        if let Some(place) = places.get(&task.id) {
            place.task.send_replace(task.clone());
        } else if task.next().is_some() {
            let (sender, live) = watch::channel(task.clone());
            places.insert(task.id.clone(), Place { task: sender, busy: true, activity: None });
            let _ = self.arrivals.send(live);
        }
        self.changes.send_replace(());
    }

    /// The driver may go only if no work has arrived since it looked.
    pub fn leave_if_done(&self, id: &TaskId) -> bool {
        let mut places = self.places();
        let is_done = places.get(id).is_none_or(|place| place.task.borrow().next().is_none());
        if is_done {
            places.remove(id);
            self.changes.send_replace(());
        }
        is_done
    }

    pub fn set_busy(&self, id: &TaskId, busy: bool) {
        if let Some(place) = self.places().get_mut(id) {
            (place.busy, place.activity) = (busy, None);
        }
        self.changes.send_replace(());
    }

    /// Whether a process may be running for the task.
    pub fn is_busy(&self, id: &TaskId) -> bool {
        self.places().get(id).is_some_and(|place| place.busy)
    }

    /// Whether the task is held, and a process may still be running for it.
    pub fn is_stopping(&self, id: &TaskId) -> bool {
        self.places().get(id).is_some_and(|place| place.busy && place.task.borrow().hold.is_some())
    }

    pub fn busy_count(&self) -> usize {
        self.places().values().filter(|place| place.busy).count()
    }

    /// Runs `work` unless the task has a driver. None starts in the meantime, so it must be quick.
    pub fn while_idle<T>(&self, id: &TaskId, work: impl FnOnce() -> T) -> Option<T> {
        let places = self.places();
        (!places.contains_key(id)).then(work)
    }

    pub fn set_activity(&self, id: &TaskId, text: &str) {
        if let Some(place) = self.places().get_mut(id) {
            let text: String = text.chars().take(200).collect();
            place.activity = Some(text.clone());
            let _ = self.activities.send((id.clone(), text));
        }
    }

    pub fn activity(&self, id: &TaskId) -> Option<String> {
        self.places().get(id)?.activity.clone()
    }

    pub fn activities(&self) -> broadcast::Receiver<(TaskId, String)> {
        self.activities.subscribe()
    }

    /// Changes with any task's state, and when work on one starts or stops.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }
}
