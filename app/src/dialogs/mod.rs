//! Small dialogs, and the form that most of them are.

pub mod add_repository;
pub mod decline;
pub mod hand_back;
pub mod harmless;
pub mod init;
pub mod link;
pub mod log;
pub mod new_task;
pub mod palette;
pub mod reword;
mod tryout;

use patchwright_protocol::Client;

use crate::prelude::*;

pub fn show<V: Render + Focusable>(view: Entity<V>, cx: &mut App) {
    go(Intent::Dialog(view.clone().into(), view.focus_handle(cx)), cx);
}

/// A form's request: one at a time, and a refusal leaves the form as it is.
#[derive(Default)]
pub struct Sending {
    pub is_under_way: bool,
    pub refusal: Option<Problem>,
    /// Escape has been pressed once on text that it would discard.
    is_warned: bool,
    scroll: ScrollHandle,
}

pub trait Form: Sized + 'static {
    fn sending(&mut self) -> &mut Sending;

    fn submit(&mut self, window: &mut Window, cx: &mut Context<Self>);

    /// Whether it holds words that would be a pity to lose.
    fn is_edited(&self, _: &App) -> bool {
        false
    }

    /// It stays for the answer to its request, which would otherwise go unseen.
    fn escape(&mut self, cx: &mut Context<Self>) {
        let (is_edited, sending) = (self.is_edited(cx), self.sending());
        if !sending.is_under_way && (!is_edited || std::mem::replace(&mut sending.is_warned, true)) {
            go(Intent::Close, cx);
        }
        cx.notify();
    }

    fn send<T: Send + 'static>(
        &mut self,
        window: &Window,
        cx: &mut Context<Self>,
        job: impl FnOnce(&mut Client) -> Result<T> + Send + 'static,
        done: impl FnOnce(T, &mut App) + 'static,
    ) {
        if std::mem::replace(&mut self.sending().is_under_way, true) {
            return;
        }
        engine::then(window, cx, job, |form, answer, _, cx| {
            form.sending().is_under_way = false;
            form.sending().refusal = answer.map(|answer| done(answer, cx)).err();
        });
        cx.notify();
    }

    fn frame(&mut self, title: &str, verb: &'static str, fields: Div, cx: &Context<Self>) -> Named {
        let Sending { is_under_way, refusal, is_warned, scroll } = self.sending();
        let submit = button(verb)
            .primary()
            .disabled(*is_under_way)
            .on_click(cx.listener(|form, _, window, cx| form.submit(window, cx)));
        dialog(title, px(640.))
            .on_action(cx.listener(|form, _: &act::Confirm, window, cx| form.submit(window, cx)))
            .on_action(cx.listener(|form, _: &act::Dismiss, _, cx| form.escape(cx)))
            .child(strong(title).role(Role::Heading).flex_none().px_4().pt_4().text_size(theme::HEADING))
            .child(scrolling("fields", scroll, fields.p_4().gap_3()))
            .children(
                refusal.as_ref().map(|problem| {
                    div().flex_none().px_4().pb_3().child(Notice::problem("That did not work", problem))
                }),
            )
            .child(
                dialog_foot()
                    .when(*is_under_way, |foot| foot.child(dim("Working…")))
                    .when(*is_warned && !*is_under_way, |foot| {
                        foot.child(dim("Escape again discards what you wrote.").toned(Tone::Warning))
                    })
                    .child(spacer())
                    .child(button("Cancel").ghost().disabled(*is_under_way).leads(Intent::Close))
                    .child(submit)
                    .child(keys("mod-enter")),
            )
    }
}

pub fn field(name: &'static str, control: impl IntoElement) -> Stateful<Div> {
    v_flex()
        .id(name)
        .flex_1()
        .min_w_0()
        .gap_1()
        .child(div().text_size(theme::SMALL).text_color(colors().dim).child(name))
        .child(control)
}
