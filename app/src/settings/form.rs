//! The console's own choices, and the common values of `config.toml`.

use gpui_kit::component::input::{InputEvent, InputState};
use gpui_kit::component::switch::Switch;
use patchwright_core::settings::{Config, DEFAULT_AGENT};
use toml_edit::Value;

use super::files::{self, File};
use crate::memory::Appearance;
use crate::prelude::*;

struct Setting {
    key: &'static str,
    title: &'static str,
    about: &'static str,
    read: fn(&Config) -> String,
}

fn time(duration: std::time::Duration) -> String {
    humantime::format_duration(duration).to_string()
}

const HOSTS: &str = "network.hosts";

fn value(key: &str, typed: String) -> Value {
    match key {
        HOSTS => typed.split([',', ' ']).filter(|host| !host.is_empty()).collect(),
        _ => typed.parse::<i64>().map_or_else(|_| Value::from(typed), Value::from),
    }
}

const SETTINGS: [Setting; 6] = [
    Setting {
        key: "default_agent",
        title: "Default agent",
        about: "codex, or one under [agents]",
        read: |config| config.default_agent.clone().unwrap_or(DEFAULT_AGENT.into()),
    },
    Setting {
        key: "budget.repair_rounds",
        title: "Repair rounds",
        about: "How often a failure goes back to the agent before the task stops",
        read: |config| config.budget.repair_rounds.to_string(),
    },
    Setting {
        key: "budget.turn_time",
        title: "Time for a turn",
        about: "Waiting for you does not count",
        read: |config| time(config.budget.turn_time),
    },
    Setting {
        key: HOSTS,
        title: "Hosts for setup",
        about: "Beside the package registries, for every repository, with commas between",
        read: |config| Vec::from_iter(config.network.hosts.iter().map(ToString::to_string)).join(", "),
    },
    Setting {
        key: "monitoring.interval",
        title: "Watch pull requests every",
        about: "For a task that has been delivered",
        read: |config| time(config.monitoring.interval),
    },
    Setting {
        key: "sync.interval",
        title: "Sync the queue every",
        about: "Webhooks can make it sooner",
        read: |config| time(config.sync.interval),
    },
];

pub struct General {
    /// For each setting, its field and the value in the file.
    fields: Vec<(Entity<InputState>, String)>,
    editor: Entity<InputState>,
    terminal: Entity<InputState>,
    refusal: Option<Problem>,
    scroll: ScrollHandle,
}

fn row(title: &'static str, about: &'static str, control: impl IntoElement) -> Stateful<Div> {
    let words = v_flex().flex_1().min_w_0().child(div().font_weight(FontWeight::MEDIUM).child(title)).child(dim(about));
    h_flex()
        .id(title)
        .py_2p5()
        .gap_4()
        .border_t_1()
        .border_color(colors().faint_line)
        .child(words)
        .child(h_flex().flex_none().justify_end().w(px(220.)).child(control))
}

impl General {
    pub fn new(window: &mut Window, cx: &mut Context<Self>) -> Self {
        let mut remembered = |slot: fn(&mut Memory) -> &mut String| {
            let value = slot(&mut Memory::of(cx).clone()).clone();
            let field = cx.new(|cx| InputState::new(window, cx).placeholder("Automatic").default_value(value));
            cx.subscribe(&field, move |_, field, _: &InputEvent, cx| {
                let value = field.read(cx).value().into();
                Memory::change(cx, |memory| *slot(memory) = value)
            })
            .detach();
            field
        };
        let (editor, terminal) = (remembered(|memory| &mut memory.editor), remembered(|memory| &mut memory.terminal));
        let fields = SETTINGS.iter().map(|_| {
            let field = line_input("", window, cx);
            cx.subscribe_in(&field, window, |general, _, event, window, cx| match event {
                InputEvent::PressEnter { .. } => general.save(window, cx),
                _ => cx.notify(),
            })
            .detach();
            (field, String::new())
        });
        Self { fields: fields.collect(), editor, terminal, refusal: None, scroll: ScrollHandle::new() }
    }

    fn edits(&self, cx: &App) -> Vec<(&'static str, String)> {
        let typed = SETTINGS
            .iter()
            .zip(&self.fields)
            .map(|(setting, (field, saved))| (setting.key, field.read(cx).value(), saved));
        typed.filter(|(_, typed, saved)| typed != *saved).map(|(key, typed, _)| (key, typed.trim().into())).collect()
    }

    fn take(&mut self, config: Result<Config>, keeps_edits: bool, window: &mut Window, cx: &mut App) {
        // The form puts the quotes in itself.
        self.refusal = config.as_ref().err().map(|why| Problem::new(&why.message, why.hint.replace(", in quotes", "")));
        let Ok(config) = config else { return };
        for (setting, (field, saved)) in SETTINGS.iter().zip(&mut self.fields) {
            let was = std::mem::replace(saved, (setting.read)(&config));
            if !keeps_edits || field.read(cx).value() == was {
                field.update(cx, |field, cx| field.set_value(saved.clone(), window, cx));
            }
        }
    }

    pub fn load(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let home = cx.global::<engine::Engine>().home.clone();
        engine::then(
            window,
            cx,
            move |_| files::config(&home),
            |general, config, window, cx| general.take(config, true, window, cx),
        );
    }

    /// Only the edited values are written, into the file as it is now.
    pub fn save(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let (home, edits) = (cx.global::<engine::Engine>().home.clone(), self.edits(cx));
        let job = move |_: &mut _| {
            let was = File::Config.read(&home)?;
            let text = edits
                .into_iter()
                .try_fold(was.clone(), |text, (key, typed)| files::with_value(&text, key, value(key, typed)))?;
            let config: Config = patchwright_core::toml_file::parse(File::Config.name(), text.as_bytes())?;
            config.default_agent.iter().try_for_each(|name| config.agent(name).map(drop))?;
            File::Config.write(&home, &was, &text).map(|()| config)
        };
        engine::then(window, cx, job, |general, config, window, cx| general.take(config, false, window, cx));
    }
}

impl Render for General {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let memory = Memory::of(cx);
        let looks: [(_, _, Box<dyn Action>); 3] = [
            ("System", Appearance::System, Box::new(act::UseSystem)),
            ("Light", Appearance::Light, Box::new(act::UseLight)),
            ("Dark", Appearance::Dark, Box::new(act::UseDark)),
        ];
        let looks = looks.map(|(name, look, action)| {
            tab(name, look == memory.appearance)
                .on_click(move |_, window, cx| window.dispatch_action(action.boxed_clone(), cx))
        });
        let notifies = Switch::new("notifies").small().accessibility_label("Notifications").checked(memory.notifies);
        let notifies = notifies.on_click(|is_on, _, cx| Memory::change(cx, |memory| memory.notifies = *is_on));
        let console = v_flex()
            .child(row("Appearance", "Light or dark", h_flex().children(looks)))
            .child(row("Notifications", "When a task needs you and the window is in the background", notifies))
            .child(row("Editor", "A command, which is given the worktree", line_field(&self.editor, "Editor")))
            .child(row(
                "Terminal",
                "A command, started in the worktree. {} can stand for what it is to run",
                line_field(&self.terminal, "Terminal"),
            ))
            .child(row(
                "Set-up",
                "Repositories, Codex and the GitHub App",
                button("Open the set-up").sends(act::OpenSetup),
            ));
        let shared = SETTINGS
            .iter()
            .zip(&self.fields)
            .map(|(setting, (field, _))| row(setting.title, setting.about, line_field(field, setting.title)));
        let content = column()
            .py_5()
            .gap_6()
            .child(section("Console", console))
            .child(section("Tasks and sync", v_flex().children(shared)));
        let place = File::Config.path(&cx.global::<engine::Engine>().home).display().to_string();
        v_flex()
            .flex_1()
            .min_h_0()
            .child(scrolling("general", &self.scroll, div().flex().child(content)))
            .child(super::save_bar(place, !self.edits(cx).is_empty(), self.refusal.as_ref(), None))
    }
}
