//! The command palette: the commands that apply where it was opened, and any task by its words.

use gpui_kit::component::input::{Input, InputEvent, InputState};
use gpui_kit::component::kbd::Kbd;
use patchwright_protocol::browse::TaskQuery;
use patchwright_protocol::call::BrowseTasks;
use patchwright_protocol::view::TaskView;

use crate::commands::Command;
use crate::prelude::*;

pub struct Palette {
    commands: Vec<(Command, Option<Kbd>)>,
    /// With the words that found them.
    tasks: Entity<Live<(String, Vec<TaskView>)>>,
    input: Entity<InputState>,
    cursor: usize,
    scroll: ScrollHandle,
    /// Where the commands go.
    origin: FocusHandle,
}

enum Choice<'a> {
    Command(&'a Command, Option<&'a Kbd>),
    Task(&'a TaskView),
}

impl Focusable for Palette {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.input.focus_handle(cx)
    }
}

impl Palette {
    pub fn new(origin: FocusHandle, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let mut commands = act::all();
        commands.retain(|command| {
            let action = command.action.as_ref();
            !action.partial_eq(&act::OpenPalette)
                && (window.is_action_available(action, cx) || action.partial_eq(&act::Quit))
        });
        commands.sort_by_key(|command| {
            ["Task", "Review", "File", "Go", "View"].iter().position(|menu| *menu == command.menu).unwrap_or(usize::MAX)
        });
        let with_keys =
            |command: Command| (Kbd::binding_for_action_in(command.action.as_ref(), &origin, window), command);
        let commands = commands.into_iter().map(with_keys).map(|(keys, command)| (command, keys)).collect();
        let input = line_input("Type a command, or search the tasks", window, cx);
        cx.subscribe_in(&input, window, |palette, input, event, window, cx| match event {
            InputEvent::Change => {
                let query = TaskQuery { search: input.read(cx).value().into(), ..TaskQuery::default() };
                let call = BrowseTasks { query, offset: 0, limit: 8 };
                palette.tasks.update(cx, |tasks, cx| {
                    tasks.ask(move |client| Ok((call.query.search.clone(), client.call(call.clone())?.items)), cx)
                });
                palette.point_at(0, cx);
            }
            InputEvent::PressEnter { .. } => palette.choose(palette.cursor, window, cx),
            _ => {}
        })
        .detach();
        let tasks = Live::new(cx, |_| false, |_| Ok(Default::default()));
        Self { commands, tasks, input, cursor: 0, scroll: ScrollHandle::new(), origin }
    }

    fn choices<'a>(&'a self, cx: &'a App) -> Vec<Choice<'a>> {
        let typed = self.input.read(cx).value();
        let wanted = typed.to_lowercase();
        let fits = |command: &Command| {
            let name = format!("{} {}", command.menu, command.title).to_lowercase();
            wanted.split_whitespace().all(|word| name.contains(word))
        };
        let mut commands: Vec<_> = self.commands.iter().filter(|(command, _)| fits(command)).collect();
        // What throws work away is never the first guess.
        let discards =
            |command: &Command| command.action.partial_eq(&act::Cancel) || command.action.partial_eq(&act::Replan);
        commands.sort_by_key(|(command, _)| (discards(command), !command.title.to_lowercase().starts_with(&wanted)));
        let tasks = self
            .tasks
            .read(cx)
            .value
            .iter()
            .filter(|(words, _)| *words == *typed && !words.trim().is_empty())
            .flat_map(|(_, tasks)| tasks);
        commands
            .into_iter()
            .map(|(command, keys)| Choice::Command(command, keys.as_ref()))
            .chain(tasks.map(Choice::Task))
            .collect()
    }

    fn point_at(&mut self, index: usize, cx: &mut Context<Self>) {
        self.cursor = index.min(self.choices(cx).len().saturating_sub(1));
        self.scroll.scroll_to_item(self.cursor);
        cx.notify();
    }

    fn choose(&mut self, index: usize, window: &mut Window, cx: &mut Context<Self>) {
        match self.choices(cx).get(index) {
            Some(Choice::Task(task)) => go(Intent::Task(task.id.clone()), cx),
            Some(Choice::Command(command, _)) => {
                let (action, origin) = (command.action.boxed_clone(), self.origin.clone());
                go(Intent::Close, cx);
                window.defer(cx, move |window, cx| origin.dispatch_action(action.as_ref(), window, cx));
            }
            None => {}
        }
    }
}

impl Render for Palette {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let rows = self.choices(cx).into_iter().enumerate().map(|(index, choice)| {
            let (group, title, end) = match choice {
                Choice::Command(command, keys) => {
                    (command.menu, command.title, keys.cloned().map(IntoElement::into_any_element))
                }
                Choice::Task(task) => {
                    let state = words::task::short_state(task);
                    (task.id.as_str(), task.title.as_str(), Some(pill(&state.text, state.tone).into_any_element()))
                }
            };
            let title = patchwright_core::visible::line(title).into_owned();
            h_flex()
                .id(index)
                .role(Role::ListBoxOption)
                .aria_label(title.clone())
                .aria_selected(index == self.cursor)
                .test_support()
                .flex_none()
                .h(px(34.))
                .px_2p5()
                .gap_2()
                .rounded_md()
                .cursor_pointer()
                .map(|row| {
                    if index == self.cursor {
                        row.bg(colors().chosen)
                    } else {
                        row.hover(|style| style.bg(colors().well))
                    }
                })
                .child(
                    div()
                        .flex_none()
                        .w(px(76.))
                        .text_size(theme::SMALL)
                        .text_color(colors().dim)
                        .child(group.to_owned()),
                )
                .child(div().flex_1().truncate().child(title))
                .children(end)
                .on_click(cx.listener(move |palette, _, window, cx| palette.choose(index, window, cx)))
        });
        let rows: Vec<_> = rows.collect();
        let list =
            v_flex().id("choices").role(Role::ListBox).min_h_0().p_1p5().overflow_y_scroll().track_scroll(&self.scroll);
        let input = Input::new(&self.input).appearance(false).aria_label("Command");
        let palette = dialog("Command palette", px(600.))
            .on_action(
                cx.listener(|palette, _: &act::Up, _, cx| palette.point_at(palette.cursor.saturating_sub(1), cx)),
            )
            .on_action(cx.listener(|palette, _: &act::Down, _, cx| palette.point_at(palette.cursor + 1, cx)))
            .on_action(|_: &act::OpenPalette, _, cx| go(Intent::Close, cx))
            .on_mouse_down_out(|_, _, cx| go(Intent::Close, cx))
            .child(bar().px_1().key_context("Finder").child(input))
            .child(
                list.when(rows.is_empty(), |list| list.child(dim("No command or task has these words.").p_3()))
                    .children(rows),
            );
        // Its top stays where it is while the list shrinks.
        v_flex().h(px(440.)).max_h_full().max_w_full().child(palette)
    }
}
