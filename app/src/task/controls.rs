//! What can be done to a task as it stands. The menu, the palette and the buttons all ask here.

use gpui_kit::component::menu::DropdownMenu;
use patchwright_core::task::{HoldKind, Stage, State};
use patchwright_protocol::call::{Control, ControlTask};
use patchwright_protocol::view::TaskView;

use super::server;
use crate::dialogs::{hand_back, harmless};
use crate::outside::{self, Tool};
use crate::prelude::*;

type Run = Box<dyn Fn(&mut Window, &mut App)>;

pub struct Offer {
    title: &'static str,
    action: Box<dyn Action>,
    run: Run,
}

fn with<T: Clone + 'static>(subject: &T, run: impl Fn(T, &mut App) + 'static) -> Run {
    let subject = subject.clone();
    Box::new(move |_, cx| run(subject.clone(), cx))
}

pub fn offers(task: &TaskView) -> Vec<Offer> {
    let mut offers = vec![];
    let mut offer = |title, action: &dyn Action, run| offers.push(Offer { title, action: action.boxed_clone(), run });
    let order = |control| with(&ControlTask { task: task.id.to_string(), control }, engine::send);
    // The engine makes these addresses itself, so they need no second look.
    let browse = |url: &String| with(url, |url, cx| cx.open_url(&url));
    if let Some(approval) = task.approvals.first() {
        offer("Review approval…", &act::ReviewApproval, with(&Intent::Sheet(approval.id.clone()), go));
    }
    match task.state {
        _ if words::task::is_in_hand(task) => {
            let id = task.id.clone();
            offer("Hand back…", &act::HandBack, Box::new(move |window, cx| hand_back::open(id.clone(), window, cx)))
        }
        State::At(Stage::Completed) => {}
        State::At(_) => offer("Pause", &act::Pause, order(Control::Pause)),
        State::Held(HoldKind::Paused | HoldKind::Blocked) => offer("Resume", &act::Resume, order(Control::Resume)),
        State::Held(_) => offer("Retry", &act::Retry, order(Control::Retry { replan: false })),
    }
    if !words::task::fingerprints(task).is_empty() {
        offer("Mark secret as harmless…", &act::MarkHarmless, with(task, harmless::open));
    }
    if task.worktree.is_some() && task.stage >= Stage::Preparing && !task.is_taken_over && !has_ended(task) {
        offer("Take over", &act::TakeOver, order(Control::TakeOver));
    }
    if task.stage != Stage::Completed && task.is_at_rest && !task.is_taken_over {
        offer("Plan again", &act::Replan, order(Control::Retry { replan: true }));
    }
    if !has_ended(task) {
        offer("Cancel task", &act::Cancel, order(Control::Cancel));
    }
    if let Some(worktree) = &task.worktree {
        let opens = |tool: Tool| with(worktree, move |folder, cx| tool.open(folder, cx));
        offer("Open worktree in editor", &act::OpenEditor, opens(Tool::Editor));
        offer("Open worktree in terminal", &act::OpenTerminal, opens(Tool::Terminal));
        if !has_ended(task) {
            offer("Open shell in the sandbox", &act::OpenShell, with(&task.id, outside::open_shell));
        }
    }
    match &task.server_url {
        _ if !server::can_run(task) => {}
        Some(url) => {
            offer("Open dev server in browser", &act::OpenServer, browse(url));
            offer("Stop dev server", &act::StopServer, with(&task.id, server::stop));
        }
        None => offer("Start dev server", &act::StartServer, with(&task.id, server::start)),
    }
    if let Some(url) = &task.pull_request {
        offer("Open pull request", &act::OpenInBrowser, browse(url));
    }
    offers
}

pub fn has_ended(task: &TaskView) -> bool {
    matches!(task.state, State::At(Stage::Completed) | State::Held(HoldKind::Cancelled))
}

/// Makes `element` answer the commands that the task offers, and no others.
pub fn handle(element: Div, task: &TaskView) -> Div {
    offers(task).into_iter().fold(element, |element, Offer { action, run, .. }| {
        element.on_boxed_action(action.as_ref(), move |_, window, cx| run(window, cx))
    })
}

pub fn menu(task: &TaskView, focus: FocusHandle) -> Option<impl IntoElement + use<>> {
    let offers = offers(task);
    (!offers.is_empty()).then(|| {
        icon_button("Task actions", IconName::Ellipsis).dropdown_menu_with_anchor(
            Anchor::TopRight,
            move |menu, _, _| {
                offers.iter().fold(menu.action_context(focus.clone()), |menu, offer| {
                    menu.menu(offer.title, offer.action.boxed_clone())
                })
            },
        )
    })
}
