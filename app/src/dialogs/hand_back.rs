//! Ends a take-over, with a note for the agent if there is one.

use gpui_kit::component::input::{InputEvent, Textarea, TextareaState};
use patchwright_core::TaskId;
use patchwright_protocol::call::{Control, ControlTask};

use super::{Form, Sending};
use crate::prelude::*;

struct HandBack {
    task: TaskId,
    note: Entity<TextareaState>,
    sending: Sending,
}

impl Focusable for HandBack {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.note.focus_handle(cx)
    }
}

pub fn open(task: TaskId, window: &mut Window, cx: &mut App) {
    let note = text_input("What should the agent do next, if anything?", (3, 10), window, cx);
    let form = cx.new(|cx| {
        cx.subscribe(&note, |_, _, _: &InputEvent, cx| cx.notify()).detach();
        HandBack { task, note, sending: Sending::default() }
    });
    super::show(form, cx);
}

impl Form for HandBack {
    fn sending(&mut self) -> &mut Sending {
        &mut self.sending
    }

    fn is_edited(&self, cx: &App) -> bool {
        !self.note.read(cx).value().trim().is_empty()
    }

    fn submit(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let note = self.is_edited(cx).then(|| self.note.read(cx).value().to_string());
        let call = ControlTask { task: self.task.to_string(), control: Control::HandBack { note } };
        self.send(window, cx, |client| client.call(call), |_, cx| go(Intent::Done("It is handed back.".into()), cx));
    }
}

impl Render for HandBack {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let effect = match self.is_edited(cx) {
            true => "The agent goes on from your edits, with this note.",
            false => "Without a note, the agent only finishes what it had left. Your edits are checked and reviewed.",
        };
        let fields = v_flex().child(Textarea::new(&self.note).small().aria_label("Note")).child(dim(effect));
        self.frame("Hand the task back", "Hand back", fields, cx)
    }
}
