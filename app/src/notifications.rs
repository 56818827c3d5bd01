//! Tells the desktop when a task needs the operator, and takes it back when it no longer does.

use patchwright_core::task::{Event, HoldKind};
use patchwright_core::visible;
use patchwright_protocol::call::ShowTask;

use crate::engine::News;
use crate::prelude::*;

/// A click leads to the task. It never opens a sheet.
pub fn init(window: &Window, cx: &mut App) {
    let window = window.window_handle();
    cx.on_system_notification_response(move |response, cx| {
        let _ = window.update(cx, |_, window, _| window.activate_window());
        response.tag.parse().into_iter().for_each(|task| go(Intent::Task(task), cx));
    });
}

pub fn announce(news: &News, window: &Window, cx: &mut App) {
    for record in &news.changes {
        let (task, tag) = (record.task.to_string(), SharedString::from(record.task.to_string()));
        let title = match &record.event {
            Event::ApprovalRequested { preview, .. } => {
                format!("A {} needs your decision", words::sheet::noun(preview.subject.class()))
            }
            Event::Held(hold) if hold.kind == HoldKind::Blocked => "A task is blocked".into(),
            Event::Held(hold) if hold.kind == HoldKind::Failed => "A task has failed".into(),
            Event::Waited(waiting) if waiting.needs_operator => "A pull request needs you".into(),
            Event::ApprovalGranted { .. }
            | Event::ApprovalDeclined { .. }
            | Event::ApprovalVoided { .. }
            | Event::Released => {
                cx.dismiss_system_notification(&tag);
                continue;
            }
            _ => continue,
        };
        if window.is_window_active() || !Memory::of(cx).notifies {
            continue;
        }
        let asking = engine::run(cx, move |client| client.call(ShowTask { task }));
        cx.spawn(async move |cx| {
            let task = asking.await.ok()?.task;
            // Linux desktops read markup in a notification's body.
            let body = visible::line(&task.title).replace('<', "‹").replace('>', "›").into();
            let notification = SystemNotification { tag, title: title.into(), body, actions: vec![] };
            (task.is_at_rest || !task.approvals.is_empty())
                .then(|| cx.update(|cx| cx.show_system_notification(notification)))
        })
        .detach();
    }
}
