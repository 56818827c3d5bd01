//! Edits the title and body of a pull request that is about to be opened. That makes a new preview.

use gpui_kit::component::input::{InputState, Textarea, TextareaState};
use patchwright_protocol::call::RewordPull;
use patchwright_protocol::view::ApprovalView;

use super::{Form, Sending, field};
use crate::prelude::*;

pub struct Reword {
    approval: ApprovalView,
    title: Entity<InputState>,
    body: Entity<TextareaState>,
    original: (SharedString, SharedString),
    sending: Sending,
}

impl Focusable for Reword {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.title.focus_handle(cx)
    }
}

impl Reword {
    pub fn new(
        approval: ApprovalView,
        (title, body): (&str, &str),
        window: &mut Window,
        cx: &mut Context<Self>,
    ) -> Self {
        let body = patchwright_core::notice::unmarked(body).to_owned();
        Self {
            approval,
            original: (title.to_owned().into(), body.clone().into()),
            title: cx.new(|cx| InputState::new(window, cx).default_value(title.to_owned())),
            body: cx.new(|cx| TextareaState::new(window, cx).auto_grow(8, 18).default_value(body)),
            sending: Sending::default(),
        }
    }
}

impl Form for Reword {
    fn sending(&mut self) -> &mut Sending {
        &mut self.sending
    }

    fn is_edited(&self, cx: &App) -> bool {
        (self.title.read(cx).value(), self.body.read(cx).value()) != self.original
    }

    fn submit(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let call = RewordPull {
            id: self.approval.id.clone(),
            title: self.title.read(cx).value().into(),
            body: self.body.read(cx).value().into(),
        };
        self.send(
            window,
            cx,
            |client| client.call(call),
            |task, cx| {
                go(task.approvals.first().map_or(Intent::Task(task.id), |new| Intent::Sheet(new.id.clone())), cx)
            },
        );
    }
}

impl Render for Reword {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let fields = v_flex()
            .child(field("Title", line_field(&self.title, "Title")))
            .child(field("Body", Textarea::new(&self.body).small().aria_label("Body")))
            .child(dim("This voids the sheet behind it and makes a new one. Nothing is sent until you approve that."));
        self.frame("Edit the pull request", "Make a new preview", fields, cx)
    }
}
