//! What can be done to a task as it stands. The menu, the palette and the buttons all ask here.

use gpui_kit::component::menu::DropdownMenu;
use patchwright_core::task::{HoldKind, Stage, State};
use patchwright_protocol::call::{Control, ControlTask};
use patchwright_protocol::view::TaskView;

use crate::outside::Tool;
use crate::prelude::*;

pub struct Offer {
    title: &'static str,
    action: Box<dyn Action>,
    run: Box<dyn Fn(&mut App)>,
}

pub fn offers(task: &TaskView) -> Vec<Offer> {
    let mut offers = vec![];
    let mut offer = |title, action: &dyn Action, run| offers.push(Offer { title, action: action.boxed_clone(), run });
    let order = |control: Control| -> Box<dyn Fn(&mut App)> {
        let call = ControlTask { task: task.id.to_string(), control };
        Box::new(move |cx| engine::send(call.clone(), cx))
    };
    if let Some(id) = task.approvals.first().map(|approval| approval.id.clone()) {
        offer(
            "Review approval…",
            &act::ReviewApproval,
            Box::new(move |cx: &mut App| go(Intent::Sheet(id.clone()), cx)) as Box<dyn Fn(&mut App)>,
        );
    }
    match task.state {
        State::At(Stage::Completed) => {}
        State::At(_) => offer("Pause", &act::Pause, order(Control::Pause)),
        State::Held(HoldKind::Paused | HoldKind::Blocked) => offer("Resume", &act::Resume, order(Control::Resume)),
        State::Held(_) => offer("Retry", &act::Retry, order(Control::Retry { replan: false })),
    }
    if task.stage != Stage::Completed && task.is_at_rest {
        offer("Plan again", &act::Replan, order(Control::Retry { replan: true }));
    }
    if !has_ended(task) {
        offer("Cancel task", &act::Cancel, order(Control::Cancel));
    }
    if let Some(worktree) = &task.worktree {
        let opens =
            |tool: Tool, folder: std::path::PathBuf| Box::new(move |cx: &mut App| tool.open(folder.clone(), cx));
        offer("Open worktree in editor", &act::OpenEditor, opens(Tool::Editor, worktree.clone()));
        offer("Open worktree in terminal", &act::OpenTerminal, opens(Tool::Terminal, worktree.clone()));
    }
    // The engine makes this address from the repository's name, so it needs no second look.
    if let Some(url) = task.pull_request.clone() {
        offer("Open pull request", &act::OpenInBrowser, Box::new(move |cx: &mut App| cx.open_url(&url)));
    }
    offers
}

pub fn has_ended(task: &TaskView) -> bool {
    matches!(task.state, State::At(Stage::Completed) | State::Held(HoldKind::Cancelled))
}

/// Makes `element` answer the commands that the task offers, and no others.
pub fn handle(element: Div, task: &TaskView) -> Div {
    offers(task).into_iter().fold(element, |element, Offer { action, run, .. }| {
        element.on_boxed_action(action.as_ref(), move |_, _, cx| run(cx))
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
