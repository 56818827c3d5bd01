//! Starts a task from a request, a URL or a row of the queue.

use std::path::PathBuf;

use gpui_kit::component::checkbox::Checkbox;
use gpui_kit::component::input::{InputEvent, InputState, Textarea, TextareaState};
use gpui_kit::component::menu::{DropdownMenu, PopupMenuItem};
use patchwright_core::link::{Address, PullMode};
use patchwright_protocol::call::{self, GithubOptions, IDENTITY_VARIABLES, Start};

use super::add_repository::{folder, folder_field};
use super::{Form, Sending, field};
use crate::prelude::*;
use crate::settings::files;

#[derive(Clone, Default)]
pub struct Draft {
    pub request: String,
    pub mode: PullMode,
    pub folder: Option<String>,
}

pub struct NewTask {
    request: Entity<TextareaState>,
    folder: Entity<InputState>,
    base: Entity<InputState>,
    is_from_working_tree: bool,
    agents: Vec<String>,
    /// Without one, the settings choose.
    agent: Option<String>,
    plans: bool,
    github: GithubOptions,
    sending: Sending,
}

impl Focusable for NewTask {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.request.focus_handle(cx)
    }
}

pub fn open(draft: Draft, window: &mut Window, cx: &mut App) {
    super::show(cx.new(|cx| NewTask::new(draft, window, cx)), cx);
}

impl NewTask {
    fn new(draft: Draft, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let request =
            text_input("Say what should be done, or paste the URL of an issue or a pull request", (4, 12), window, cx);
        request.update(cx, |input, cx| input.insert(draft.request, window, cx));
        cx.subscribe(&request, |_, _, _: &InputEvent, cx| cx.notify()).detach();
        let last =
            draft.folder.or_else(|| Some(Memory::of(cx).folders.first()?.display().to_string())).unwrap_or_default();
        let folder = cx.new(|cx| InputState::new(window, cx).placeholder("~/code/project").default_value(last));
        let home = cx.global::<engine::Engine>().home.clone();
        engine::then(
            window,
            cx,
            move |_| files::config(&home),
            |form, config, _, _| form.agents = config.map(|config| files::agents(&config)).unwrap_or_default(),
        );
        let github = GithubOptions { mode: draft.mode, ..GithubOptions::default() };
        let base = line_input("The one that is checked out, or for an issue the default one", window, cx);
        Self {
            request,
            folder,
            base,
            is_from_working_tree: false,
            agents: vec![],
            agent: None,
            plans: true,
            github,
            sending: Sending::default(),
        }
    }

    /// Whether the request starts with an address on GitHub, and whether that may be a pull request's.
    fn source(&self, cx: &App) -> (bool, bool) {
        let request = self.request.read(cx).value();
        let first = request.split_whitespace().next().unwrap_or_default();
        let is_address = first.parse::<Address>().is_ok_and(|address| address.number.is_some());
        (is_address, is_address && !first.contains("/issues/"))
    }

    /// A pull request keeps its own.
    fn takes_base(&self, cx: &App) -> bool {
        let request = self.request.read(cx).value();
        !(self.source(cx).0 && request.split_whitespace().next().is_some_and(|first| first.contains("/pull/")))
    }

    fn switch(&self, title: &'static str, is_on: bool, set: fn(&mut Self, bool), cx: &Context<Self>) -> Checkbox {
        Checkbox::new(title).small().label(title).checked(is_on).on_click(cx.listener(
            move |form, is_on: &bool, _, cx| {
                set(form, *is_on);
                cx.notify();
            },
        ))
    }

    fn agent_menu(&self, cx: &Context<Self>) -> impl IntoElement + use<> {
        let (form, chosen) = (cx.weak_entity(), self.agent.clone());
        let agents: Vec<_> = [None].into_iter().chain(self.agents.iter().cloned().map(Some)).collect();
        let name = |agent: &Option<String>| agent.clone().unwrap_or("Default agent".into());
        button(name(&chosen)).ghost().dropdown_caret(true).dropdown_menu(move |menu, _, _| {
            agents.iter().cloned().fold(menu, |menu, agent| {
                let (item, form) = (PopupMenuItem::new(name(&agent)).checked(agent == chosen), form.clone());
                menu.item(item.on_click(move |_, _, cx| drop(form.update(cx, |form, _| form.agent = agent.clone()))))
            })
        })
    }
}

impl Form for NewTask {
    fn sending(&mut self) -> &mut Sending {
        &mut self.sending
    }

    fn is_edited(&self, cx: &App) -> bool {
        self.request.read(cx).value().split_whitespace().count() > usize::from(self.source(cx).0)
    }

    fn submit(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let ((is_address, is_pull), typed) = (self.source(cx), self.folder.read(cx).value());
        let github = GithubOptions {
            is_local: self.github.is_local && !is_address,
            mode: if is_pull { self.github.mode } else { PullMode::default() },
            includes_outsiders: self.github.includes_outsiders && is_address,
        };
        let identity =
            IDENTITY_VARIABLES.iter().filter_map(|name| Some((name.to_string(), std::env::var(name).ok()?))).collect();
        let (request, agent, plan) = (self.request.read(cx).value().to_string(), self.agent.clone(), self.plans);
        let base =
            Some(self.base.read(cx).value().trim().to_owned()).filter(|base| !base.is_empty() && self.takes_base(cx));
        let from_working_tree = self.is_from_working_tree && !is_address;
        let job = move |client: &mut patchwright_protocol::Client| {
            // For an address the folder only matters if it is that repository's clone.
            let directory =
                folder(&typed).or_else(|problem| if is_address { Ok(PathBuf::from("/")) } else { Err(problem) })?;
            let start = Start { base: base.map(|base| base.parse()).transpose()?, from_working_tree };
            client.call(call::NewTask { directory, request, agent, plan, identity, github, start })
        };
        self.send(window, cx, job, move |task, cx| {
            if !is_address {
                Memory::change(cx, |memory| memory.use_folder(task.repository));
            }
            go(Intent::Task(task.id), cx);
        });
    }
}

impl Render for NewTask {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let (is_address, is_pull) = self.source(cx);
        let modes =
            [("Continue it", PullMode::Continue), ("Review it", PullMode::Review), ("Replace it", PullMode::Replace)]
                .map(|(name, mode)| {
                    tab(name, mode == self.github.mode).on_click(cx.listener(move |form, _, _, cx| {
                        form.github.mode = mode;
                        cx.notify();
                    }))
                });
        let source = match is_address {
            true => self.switch(
                "Include comments by outsiders",
                self.github.includes_outsiders,
                |form, is_on| form.github.includes_outsiders = is_on,
                cx,
            ),
            false => {
                self.switch("Keep it off GitHub", self.github.is_local, |form, is_on| form.github.is_local = is_on, cx)
            }
        };
        let options = h_flex()
            .flex_wrap()
            .gap_x_4()
            .child(self.switch("Plan first", self.plans, |form, is_on| form.plans = is_on, cx))
            .child(source)
            .when(!is_address, |options| {
                let set = |form: &mut Self, is_on| form.is_from_working_tree = is_on;
                options.child(self.switch("Start from my uncommitted work", self.is_from_working_tree, set, cx))
            });
        let fields = v_flex()
            .child(Textarea::new(&self.request).small().aria_label("Request"))
            .when(!is_address, |fields| fields.child(field("Repository", folder_field(&self.folder, "Repository", cx))))
            .when(self.takes_base(cx), |fields| {
                fields.child(field("Base branch", line_field(&self.base, "Base branch")))
            })
            .when(is_pull, |fields| {
                fields.child(field("What to do with the pull request", h_flex().gap_1().children(modes)))
            })
            .child(options.child(spacer()).when(self.agents.len() > 1, |options| options.child(self.agent_menu(cx))))
            .child(dim("Nothing runs but the planner until you have approved the contract."));
        self.frame("New task", "Create task", fields, cx)
    }
}
