//! Where the operator steers or interrupts the agent.

use gpui_kit::component::input::{InputEvent, Textarea, TextareaState};
use patchwright_core::task::{Stage, State};
use patchwright_protocol::call::{Control, ControlTask};

use super::TaskModel;
use crate::prelude::*;

pub struct Composer {
    model: Entity<TaskModel>,
    pub input: Entity<TextareaState>,
    is_sending: bool,
}

impl Composer {
    pub fn new(model: Entity<TaskModel>, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let input = text_input("Steer the agent…", (1, 8), window, cx);
        let unsent = Memory::of(cx).readings.get(&model.read(cx).id).map(|reading| reading.note.clone());
        input.update(cx, |input, cx| input.insert(unsent.unwrap_or_default(), window, cx));
        cx.subscribe(&input, |composer, _, _: &InputEvent, cx| composer.store(cx)).detach();
        Self { model, input, is_sending: false }
    }

    fn store(&self, cx: &mut Context<Self>) {
        let (note, task) = (self.input.read(cx).value().to_string(), self.model.read(cx).id.clone());
        if !note.is_empty() || Memory::of(cx).readings.contains_key(&task) {
            Memory::change(cx, |memory| memory.reading(&task).note = note);
        }
        cx.notify();
    }

    fn is_agent_at_work(&self, cx: &App) -> bool {
        let at_work = [Stage::Assessing, Stage::Implementing, Stage::Reviewing].map(State::At);
        self.model.read(cx).task(cx).is_some_and(|task| at_work.contains(&task.state) && !task.is_at_rest)
    }

    /// An interruption ends the turn. With a note, a new turn starts from it; without, the task stays paused.
    pub fn send(&mut self, interrupts: bool, window: &mut Window, cx: &mut Context<Self>) {
        let (note, task) = (self.input.read(cx).value().to_string(), self.model.read(cx).id.to_string());
        let steer = (!note.trim().is_empty()).then(|| Control::Steer { note: note.clone() });
        let controls = match (interrupts && self.is_agent_at_work(cx), steer) {
            (true, Some(steer)) => vec![Control::Pause, steer, Control::Resume],
            (true, None) => vec![Control::Pause],
            (false, steer) => steer.into_iter().collect(),
        };
        if controls.is_empty() || std::mem::replace(&mut self.is_sending, true) {
            return;
        }
        let job = move |client: &mut patchwright_protocol::Client| {
            controls
                .into_iter()
                .try_for_each(|control| client.call(ControlTask { task: task.clone(), control }).map(drop))
        };
        engine::then(window, cx, job, move |this, sent, window, cx| {
            this.is_sending = false;
            match sent {
                // What was typed in the meantime stays.
                Ok(()) => this.input.update(cx, |input, cx| {
                    let rest = input.value().strip_prefix(&note).map(String::from);
                    rest.into_iter().for_each(|rest| input.set_value(rest, window, cx));
                }),
                Err(problem) => go(Intent::Failed(problem), cx),
            }
            this.store(cx);
        });
    }
}

impl Render for Composer {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let is_empty = self.input.read(cx).value().trim().is_empty();
        let voids = self
            .model
            .read(cx)
            .task(cx)
            .is_some_and(|task| task.approvals.iter().any(|asked| !asked.class.is_in_flight()));
        let waits = self.model.read(cx).task(cx).is_some_and(words::task::is_in_hand);
        let interrupt = self.is_agent_at_work(cx).then(|| button("Interrupt").ghost().sends(act::Interrupt));
        let send = button("Send").when(!is_empty, Button::primary).disabled(is_empty || self.is_sending);
        let field = div()
            .flex()
            .items_end()
            .p_1()
            .gap_1()
            .rounded_lg()
            .border_1()
            .border_color(colors().line)
            .bg(colors().raised);
        let field = field
            .child(
                div()
                    .flex_1()
                    .min_w_0()
                    .self_center()
                    .child(Textarea::new(&self.input).small().appearance(false).aria_label("Note for the agent")),
            )
            .children(interrupt)
            .child(send.on_click(cx.listener(|this, _, window, cx| this.send(false, window, cx))));
        column()
            .key_context("Form")
            .on_action(cx.listener(|this, _: &act::Confirm, window, cx| this.send(false, window, cx)))
            .flex_none()
            .pb_3()
            .gap_1()
            .when(voids && !is_empty, |column| {
                column.child(dim("A note voids the approval that is waiting.").toned(Tone::Warning))
            })
            .when(waits && !is_empty, |column| column.child(dim("The agent reads it once you hand the task back.")))
            .child(field)
    }
}
