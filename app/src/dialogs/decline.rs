//! Sends a note and the line comments to the agent as one request, declining the approval if there is one.

use gpui_kit::component::input::{InputEvent, Textarea, TextareaState};
use patchwright_core::TaskId;
use patchwright_core::preview::Class;
use patchwright_protocol::call::{self, Control, ControlTask};
use patchwright_protocol::view::ApprovalView;
use patchwright_words::changes::{LineComment, request};

use super::{Form, Sending};
use crate::prelude::*;

pub struct Decline {
    task: TaskId,
    approval: Option<ApprovalView>,
    note: Entity<TextareaState>,
    sending: Sending,
}

impl Focusable for Decline {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.note.focus_handle(cx)
    }
}

impl Decline {
    pub fn new(task: TaskId, approval: Option<ApprovalView>, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let note = text_input("What should the agent do differently?", (3, 10), window, cx);
        cx.subscribe(&note, |_, _, _: &InputEvent, cx| cx.notify()).detach();
        Self { task, approval, note, sending: Sending::default() }
    }

    fn request(&self, cx: &App) -> String {
        request(&self.note.read(cx).value(), Memory::of(cx).comments(&self.task))
    }
}

pub fn remover(task: TaskId, comment: LineComment) -> Button {
    icon_button("Remove comment", IconName::Trash).on_click(move |_, _, cx| {
        Memory::change(cx, |memory| memory.reading(&task).comments.retain(|kept| *kept != comment))
    })
}

impl Form for Decline {
    fn sending(&mut self) -> &mut Sending {
        &mut self.sending
    }

    fn is_edited(&self, cx: &App) -> bool {
        !self.note.read(cx).value().trim().is_empty()
    }

    fn submit(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let (note, task, approval) = (self.request(cx), self.task.clone(), self.approval.clone());
        let (said, name) =
            (if note.is_empty() { "Declined." } else { "Your request went to the agent." }, task.to_string());
        let job = move |client: &mut patchwright_protocol::Client| match approval {
            Some(approval) => client.call(call::Decline { id: approval.id, note: Some(note) }),
            None => client.call(ControlTask { task: name, control: Control::Steer { note } }),
        };
        self.send(window, cx, job, move |_, cx| {
            Memory::change(cx, |memory| memory.reading(&task).comments.clear());
            go(Intent::Done(said.into()), cx);
        });
    }
}

impl Render for Decline {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let comments = Memory::of(cx).comments(&self.task).iter().enumerate().map(|(index, comment)| {
            let text =
                v_flex().flex_1().min_w_0().child(dim(comment.place()).mono().truncate()).child(prose(&comment.text));
            div()
                .id(index)
                .flex()
                .pl_3()
                .pr_1()
                .py_2()
                .rounded_lg()
                .bg(colors().well)
                .child(text)
                .child(remover(self.task.clone(), comment.clone()))
        });
        let (class, is_silent) = (self.approval.as_ref().map(|approval| approval.class), self.request(cx).is_empty());
        let effect = match class {
            Some(Class::Preparation) if is_silent => "Without a note, the task is cancelled. It can be retried.",
            Some(Class::Runtime) if is_silent => "Without a note, the agent is only told no, and goes on.",
            Some(_) if is_silent => "Without a note, the task stops until you resume or steer it.",
            Some(Class::Preparation) => "The agent plans again with your note.",
            _ => "All of this goes to the agent as one request.",
        };
        let fields =
            v_flex().child(Textarea::new(&self.note).small().aria_label("Note")).children(comments).child(dim(effect));
        let title =
            class.map_or("Request changes".into(), |class| format!("Decline the {}", words::sheet::noun(class)));
        self.frame(&title, if is_silent && class.is_some() { "Decline" } else { "Send to the agent" }, fields, cx)
    }
}
