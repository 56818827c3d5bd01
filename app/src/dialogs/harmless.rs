//! Lets the secrets that block a task go out, once the operator has read which they are.

use patchwright_protocol::call::{Control, ControlTask, MarkHarmless};
use patchwright_protocol::view::TaskView;

use super::{Form, Sending};
use crate::prelude::*;

struct Harmless {
    /// As it was when the dialog opened, so that only what is shown is marked.
    task: TaskView,
    sending: Sending,
    focus: FocusHandle,
}

impl Focusable for Harmless {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

pub fn open(task: TaskView, cx: &mut App) {
    super::show(cx.new(|cx| Harmless { task, sending: Sending::default(), focus: cx.focus_handle() }), cx);
}

impl Form for Harmless {
    fn sending(&mut self) -> &mut Sending {
        &mut self.sending
    }

    fn submit(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let (task, fingerprints) = (self.task.id.to_string(), words::task::fingerprints(&self.task));
        let job = move |client: &mut patchwright_protocol::Client| {
            client.call(MarkHarmless { fingerprints })?;
            client.call(ControlTask { task, control: Control::Resume })
        };
        self.send(window, cx, job, |_, cx| go(Intent::Done("It is marked as harmless.".into()), cx));
    }
}

impl Render for Harmless {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let effect = "Any task can then deliver it, until its fingerprint is taken out of config.toml. The sheet still \
                      names it.";
        let fields = v_flex()
            .child(prose(words::capitalised(self.task.reason.as_deref().unwrap_or_default())))
            .child(fact("Fingerprint", prose(words::task::fingerprints(&self.task).join(" ")).mono()))
            .child(dim(effect));
        self.frame("Mark a secret as harmless", "Mark and resume", fields, cx).track_focus(&self.focus)
    }
}
