//! A task's development server. No event tells of it, so the console asks.

use std::collections::HashSet;
use std::time::Duration;

use patchwright_core::TaskId;
use patchwright_protocol::call::{Serve, ShowTask};
use patchwright_protocol::view::{TaskDetail, TaskView};

use super::controls::has_ended;
use crate::prelude::*;

const POLL: Duration = Duration::from_secs(5);

/// Asking again for one of these would end it before it listens.
#[derive(Default)]
struct Starting(HashSet<TaskId>);

impl Global for Starting {}

pub fn can_run(task: &TaskView) -> bool {
    task.has_server && task.worktree.is_some() && !has_ended(task)
}

pub fn start(task: TaskId, cx: &mut App) {
    go(Intent::Said("Starting the dev server…".into()), cx);
    if cx.default_global::<Starting>().0.insert(task.clone()) {
        order(task, false, cx);
    }
}

pub fn stop(task: TaskId, cx: &mut App) {
    order(task, true, cx);
}

fn order(task: TaskId, stop: bool, cx: &mut App) {
    let call = Serve { task: task.to_string(), stop };
    let asking = engine::run(cx, |client| client.call(call));
    cx.spawn(async move |cx| {
        let words = asking.await.map(|serving| match serving.url {
            Some(url) => format!("The dev server is at {url}"),
            None => "The dev server is stopped.".into(),
        });
        cx.update(|cx| {
            cx.default_global::<Starting>().0.remove(&task);
            Link::refresh_all(cx);
            go(words.map_or_else(Intent::Failed, Intent::Said), cx);
        });
    })
    .detach();
}

/// For as long as `detail` lasts, notices a server that ends by itself, or that the command line starts or stops.
pub fn watch(detail: &Entity<Live<TaskDetail>>, cx: &mut App) {
    let detail = detail.downgrade();
    cx.spawn(async move |cx| {
        loop {
            cx.background_executor().timer(POLL).await;
            let asked = detail.read_with(cx, |detail, cx| {
                let task = detail.value.as_ref().map(|detail| &detail.task).filter(|task| can_run(task))?;
                let (call, shown) = (ShowTask { task: task.id.to_string() }, task.server_url.clone());
                Some(engine::run(cx, move |client| Ok(client.call(call)?.task.server_url != shown)))
            });
            let Ok(asked) = asked else { return };
            if let Some(has_changed) = asked
                && has_changed.await == Ok(true)
            {
                cx.update(Link::refresh_all);
            }
        }
    })
    .detach();
}

/// Its row among a task's facts.
pub fn row(task: &TaskView) -> Option<Div> {
    let small = |button: Button| button.h(px(20.)).px_1p5();
    let state = match task.server_url.clone() {
        Some(url) => {
            let shown = div().mono().toned(Tone::Accent).truncate().child(url.clone());
            let link = pressable(Role::Link, &url).mx(px(-5.)).my(px(-1.)).px_1().min_w_0().child(shown);
            let stop = icon_button("Stop dev server", IconName::CircleStop).size(px(20.)).sends(act::StopServer);
            h_flex().gap_2().child(link.on_click(move |_, _, cx| cx.open_url(&url))).child(stop)
        }
        None => h_flex().child(small(button("Start")).accessibility_label("Start dev server").sends(act::StartServer)),
    };
    can_run(task).then(|| fact("Dev server", state))
}
