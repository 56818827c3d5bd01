//! A task with its log, read page by page and kept current.

use patchwright_core::approval::LAPSED;
use patchwright_core::preview::{Change, Subject};
use patchwright_core::task::Event;
use patchwright_core::{ApprovalId, TaskId};
use patchwright_protocol::call::{ShowTask, TaskLog};
use patchwright_protocol::view::{Record, TaskDetail, TaskView};

use super::story::{self, Story};
use crate::prelude::*;

pub struct TaskModel {
    pub id: TaskId,
    pub detail: Entity<Live<TaskDetail>>,
    /// All but the transcript.
    pub events: Vec<Record>,
    pub story: Story,
    /// Why the log is not all here.
    pub gap: Option<Problem>,
    cursor: Option<u64>,
    is_reading: bool,
    is_behind: bool,
}

pub fn detail<V: 'static>(id: &TaskId, cx: &mut Context<V>) -> Entity<Live<TaskDetail>> {
    let (id, name) = (id.clone(), id.to_string());
    let detail =
        Live::new(cx, move |news| news.changes(&id), move |client| client.call(ShowTask { task: name.clone() }));
    super::server::watch(&detail, cx);
    detail
}

impl TaskModel {
    pub fn new(id: TaskId, cx: &mut Context<Self>) -> Self {
        cx.subscribe(&Link::entity(cx), |model, _, news, cx| {
            if news.is_general || news.logged.contains(&model.id) {
                model.read_on(cx);
            }
        })
        .detach();
        let (detail, story) = (detail(&id, cx), Story::default());
        let mut model =
            Self { id, detail, events: vec![], story, gap: None, cursor: None, is_reading: false, is_behind: false };
        model.read_on(cx);
        model
    }

    pub fn task<'a>(&self, cx: &'a App) -> Option<&'a TaskView> {
        self.detail.read(cx).value.as_ref().map(|detail| &detail.task)
    }

    /// From where it left off, so nothing is missed across a restart of the engine.
    pub fn read_on(&mut self, cx: &mut Context<Self>) {
        self.is_behind = self.is_reading;
        if std::mem::replace(&mut self.is_reading, true) {
            return;
        }
        let call = TaskLog { task: self.id.to_string(), cursor: self.cursor };
        let reading = engine::run(cx, move |client| {
            let page = client.call(call)?;
            Ok((page.items.into_iter().map(|record| (story::parts(&record), record)).collect::<Vec<_>>(), page.next))
        });
        cx.spawn(async move |model, cx| {
            let read = reading.await;
            model.update(cx, |model, cx| {
                (model.is_reading, model.gap) = (false, read.as_ref().err().cloned());
                let (records, next) = read.unwrap_or_default();
                for (parts, record) in records {
                    model.cursor = Some(record.sequence);
                    model.story.add(&record, parts);
                    model.events.extend((!record.event.is_inert()).then_some(record));
                }
                if next.is_some() || model.is_behind {
                    model.read_on(cx);
                }
                cx.notify();
            })
        })
        .detach();
    }

    /// The newest delivery that the operator approved, or else declined.
    pub fn last_decided(&self, was_approved: bool) -> Option<&Change> {
        let delivery = |wanted: &ApprovalId| {
            self.events.iter().find_map(|record| match &record.event {
                Event::ApprovalRequested { id, preview, .. } if id == wanted => match &preview.subject {
                    Subject::Delivery(delivery) => Some(&delivery.change),
                    _ => None,
                },
                _ => None,
            })
        };
        self.events.iter().rev().find_map(|record| match &record.event {
            Event::ApprovalGranted { id, .. } if was_approved => delivery(id),
            Event::ApprovalDeclined { id, .. } if !was_approved => delivery(id),
            _ => None,
        })
    }

    /// Whether the last approval that ended did so because its grant ran out.
    pub fn has_lapsed(&self) -> bool {
        let ended = self.events.iter().rev().find_map(|record| match &record.event {
            Event::ApprovalVoided { why, .. } => Some(why == LAPSED),
            Event::ApprovalGranted { .. } | Event::ApprovalDeclined { .. } => Some(false),
            _ => None,
        });
        ended.unwrap_or(false)
    }
}
