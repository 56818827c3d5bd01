//! Creates or imports the GitHub App by running `patchwright github setup`. The console never sees the key.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};

use gpui_kit::component::input::InputState;
use patchwright_core::id::HostName;
use patchwright_core::settings::expand_home;
use serde::Deserialize;

use super::cannot_run;
use crate::dialogs::field;
use crate::prelude::*;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Made {
    slug: String,
    install_url: String,
}

/// It waits for the browser, so it is ended when the page is left.
struct Running(Arc<Mutex<Option<Child>>>, #[expect(dead_code)] Task<()>);

impl Drop for Running {
    fn drop(&mut self) {
        kill(&self.0);
    }
}

fn kill(slot: &Mutex<Option<Child>>) {
    slot.lock().into_iter().for_each(|mut child| child.iter_mut().for_each(|child| drop(child.kill())));
}

pub struct AppSetup {
    host: Entity<InputState>,
    owner: Entity<InputState>,
    id: Entity<InputState>,
    key: Entity<InputState>,
    imports: bool,
    exists: bool,
    running: Option<Running>,
    /// Where the browser was sent.
    page: Option<String>,
    outcome: Option<Result<Made>>,
}

/// What a command printed when it failed.
pub fn complaint(stderr: &[u8]) -> Problem {
    let text = String::from_utf8_lossy(stderr);
    let (message, hint) = text.split_once("\nhint: ").unwrap_or((&text, "try again"));
    Problem::new(message.trim().trim_start_matches("error: "), hint.trim())
}

fn run(
    mut command: std::process::Command,
    slot: &Mutex<Option<Child>>,
    pages: async_channel::Sender<String>,
) -> Result<Made> {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(cannot_run)?;
    let (stdout, mut stderr) = child.stdout.take().zip(child.stderr.take()).expect("piped above");
    *slot.lock().expect("not poisoned") = Some(child);
    let (mut made, mut errors) = (None, vec![]);
    for line in BufReader::new(stdout).lines().map_while(std::io::Result::ok) {
        // Nobody listens if it was given up before the slot had the process.
        if line.strip_prefix("Open ").is_some_and(|page| pages.send_blocking(page.into()).is_err()) {
            kill(slot);
        }
        made = serde_json::from_str(&line).ok().or(made);
    }
    let _ = stderr.read_to_end(&mut errors);
    let ended = slot.lock().expect("not poisoned").take();
    ended.map(|mut child| child.wait());
    made.ok_or_else(|| complaint(&errors))
}

impl AppSetup {
    pub fn new(window: &mut Window, cx: &mut Context<Self>) -> Self {
        let host = cx.new(|cx| InputState::new(window, cx).default_value("github.com"));
        cx.observe_in(&host, window, |setup, _, window, cx| setup.look(window, cx)).detach();
        let [owner, id, key] =
            ["Your own account", "123456", "~/Downloads/app.private-key.pem"].map(|hint| line_input(hint, window, cx));
        let setup =
            Self { host, owner, id, key, imports: false, exists: false, running: None, page: None, outcome: None };
        setup.look(window, cx);
        setup
    }

    fn look(&self, window: &Window, cx: &mut Context<Self>) {
        let host = self.host.read(cx).value().trim().parse::<HostName>();
        let file = host.map(|host| cx.global::<engine::Engine>().home.app(&host));
        engine::then(
            window,
            cx,
            |_| file.map(|file| file.exists()),
            |setup, exists, _, _| setup.exists = exists.unwrap_or(false),
        );
    }

    pub fn is_done(&self) -> bool {
        self.exists || matches!(self.outcome, Some(Ok(_)))
    }

    /// The fields are checked here, since the command would complain in terms of its flags.
    fn arguments(&self, cx: &App) -> Result<Vec<String>> {
        let value = |field: &Entity<InputState>| field.read(cx).value().trim().to_owned();
        let refuse = |field, what: &str, hint: &str| Problem::new(format!("{:?} is not {what}", value(field)), hint);
        let host: HostName = value(&self.host).parse()?;
        let mut arguments = vec![format!("--host={host}")];
        if self.imports {
            let id: u64 = value(&self.id)
                .parse()
                .map_err(|_| refuse(&self.id, "an App ID", "it is the number on the App's settings page"))?;
            let key = expand_home(&value(&self.key), &std::env::home_dir().unwrap_or_default());
            if !key.is_absolute() {
                return Err(refuse(&self.key, "a full path", "give that of the .pem file, or one that starts with ~/"));
            }
            arguments.extend([format!("--app-id={id}"), format!("--key={}", key.display())]);
        } else if !value(&self.owner).is_empty() {
            arguments.push(format!("--org={}", value(&self.owner)));
        }
        Ok(arguments)
    }

    fn start(&mut self, cx: &mut Context<Self>) {
        let mut command = cx.global::<engine::Engine>().command();
        match self.arguments(cx) {
            Ok(arguments) => command.args(["--json", "github", "setup"]).args(arguments),
            Err(problem) => {
                self.outcome = Some(Err(problem));
                return cx.notify();
            }
        };
        let (slot, (sender, pages)) = (Arc::new(Mutex::new(None)), async_channel::unbounded());
        let shared = slot.clone();
        let ending = blocking::unblock(move || run(command, &shared, sender));
        let following = cx.spawn(async move |setup, cx| {
            while let Ok(page) = pages.recv().await {
                let _ = setup.update(cx, |setup, cx| {
                    cx.open_url(setup.page.insert(page));
                    cx.notify();
                });
            }
            let outcome = ending.await;
            let _ = setup.update(cx, |setup, cx| {
                (setup.outcome, setup.running) = (Some(outcome), None);
                Link::refresh_all(cx);
                cx.notify();
            });
        });
        (self.running, self.page, self.outcome) = (Some(Running(slot, following)), None, None);
        cx.notify();
    }
}

impl Render for AppSetup {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let (step, opens) =
            (v_flex().gap_3(), |title, url: String| button(title).on_click(move |_, _, cx| cx.open_url(&url)));
        if let Some(Ok(made)) = &self.outcome {
            let notice = Notice::new(Tone::Good, IconName::CircleCheck, format!("The App {} is set up", made.slug));
            return step.child(
                notice
                    .detail("It can write only where it is installed.")
                    .way(opens("Install it on GitHub", made.install_url.clone())),
            );
        }
        if self.running.is_some() {
            let cancel = button("Cancel").ghost().on_click(cx.listener(|setup, _, _, cx| {
                setup.running = None;
                cx.notify();
            }));
            return step.child(match self.page.clone() {
                Some(page) => Notice::new(Tone::Accent, IconName::ExternalLink, "Go on in your browser")
                    .detail("GitHub asks you to confirm the App there.")
                    .way(opens("Open it again", page.clone()))
                    .way(
                        button("Copy link")
                            .on_click(move |_, _, cx| cx.write_to_clipboard(ClipboardItem::new_string(page.clone()))),
                    )
                    .way(cancel),
                None => Notice::new(Tone::Dim, IconName::CircleDashed, "Asking GitHub…").way(cancel),
            });
        }
        let input = |name, state| field(name, line_field(state, name));
        let ways = [("Create one", false), ("Import one", true)].map(|(name, imports)| {
            tab(name, imports == self.imports).on_click(cx.listener(move |setup, _, _, cx| {
                setup.imports = imports;
                cx.notify();
            }))
        });
        let fields = h_flex().items_end().gap_2().child(input("Host", &self.host));
        if self.exists {
            return step.child(fields.child(dim("An App is set up for this host.").flex_1().pb_1()));
        }
        let fields = match self.imports {
            true => fields.child(input("App ID", &self.id)).child(input("Private key file", &self.key)),
            false => fields.child(input("Organisation", &self.owner)),
        };
        let start = button(if self.imports { "Import" } else { "Create on GitHub…" })
            .on_click(cx.listener(|setup, _, _, cx| setup.start(cx)));
        step.child(h_flex().gap_1().children(ways)).child(fields.child(start)).children(
            self.outcome
                .iter()
                .filter_map(|outcome| outcome.as_ref().err())
                .map(|problem| Notice::problem("The App was not set up", problem)),
        )
    }
}
