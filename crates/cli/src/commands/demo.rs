//! `demo`: the real engine, relay, git and sandbox, in a directory of their own, with a scripted agent and the
//! practice GitHub.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use patchwright_core::Problem;
use patchwright_core::task::Stage;
use patchwright_protocol::call::{Approve, Control, ControlTask, GithubOptions, NewTask, StartSync, Status, WaitTask};
use patchwright_protocol::home::HOME_VARIABLE;
use patchwright_protocol::relay::PROGRAM;
use patchwright_protocol::view::TaskView;
use patchwright_protocol::{Client, Home};
use serde_json::json;

use crate::arguments::Demo;
use crate::follow::{self, Decider, Interrupts, Parting};
use crate::show::document::{Document, bold, plain, warning};
use crate::{Context, DemoGithub, Result, Staging, terminal};

const SHOWN_PULL_REQUESTS: usize = 28;

fn cannot_stage(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("cannot set up the demo: {error}"), "it needs git, and a temporary directory with some room")
}

struct Play<'a> {
    context: &'a Context<'a>,
    client: Client,
    repository: PathBuf,
    is_watched: bool,
}

pub fn demo(context: &Context<'_>, options: Demo) -> Result<ExitCode> {
    let console = options.console.then(super::console::command).transpose()?;
    let interrupts = Interrupts::catch()?;
    let stage = tempfile::Builder::new().prefix("pw-demo-").tempdir().map_err(cannot_stage)?;
    let (home, program) = (Home::at(&stage.path().join("home"))?, crate::own_program()?);
    let (repository, script) = (stage.path().join("list-parser"), stage.path().join("script.json"));
    let is_watched = terminal::is_interactive() && !context.json && !options.serve;
    let has_showcase = options.console || options.showcase;
    let pull_requests = options.pull_requests.max(if has_showcase { SHOWN_PULL_REQUESTS } else { 0 });
    let staging = Staging { is_watched: is_watched || options.console, has_showcase, pull_requests };
    let request = context.host.stage_demo(&repository, &script, staging).map_err(cannot_stage)?;
    // A JSON string or list of strings is TOML too.
    let command = json!([program, "scripted-agent", script]);
    let mut config =
        format!("default_agent = \"scripted\"\n[agents.scripted]\nprotocol = \"codex\"\ncommand = {command}\n");
    let github = (!options.local)
        .then(|| context.host.stage_github(stage.path(), &repository, staging))
        .transpose()
        .map_err(cannot_stage)?;
    if let Some(github) = &github {
        let key = json!(format!("{}/{}", github.host, github.repository));
        config += &format!(
            "[sync]\ndiscover = []\nlogin = \"sample\"\n[monitoring]\ninterval = \"250ms\"\n[github.{key}]\npath = {}\n",
            json!(repository)
        );
        import_app(&program, &home, github)?;
    }
    std::fs::write(home.config(), config).map_err(cannot_stage)?;

    let apart = vec![("CODEX_HOME", stage.path().join("codex")), ("GIT_CONFIG_GLOBAL", "/dev/null".into())];
    let mut play =
        Play { context, client: Client::new(home, program).with_environment(apart.clone()), repository, is_watched };
    let played = match (&github, console) {
        (Some(github), Some(mut console)) => {
            console.envs(apart);
            play.open(console, github, interrupts)
        }
        (Some(github), _) if options.serve => play.serve(github, request, options.tasks, interrupts),
        _ => play.run(github.as_ref().map_or(request, |github| &github.issue_url), interrupts),
    };
    super::engine::stop(&mut play.client)?;
    played
}

fn import_app(program: &Path, home: &Home, github: &DemoGithub) -> Result<()> {
    let mut relay = Command::new(program.with_file_name(PROGRAM));
    relay
        .env(HOME_VARIABLE, home.path())
        .args(["setup", "--host", &github.host, "--app-id", &github.app_id.to_string(), "--key"])
        .arg(&github.key);
    let ran = relay.output().map_err(|error| cannot_stage(format!("{PROGRAM}: {error}")))?;
    ran.status.success().then_some(()).ok_or_else(|| cannot_stage(String::from_utf8_lossy(&ran.stderr)))
}

impl Play<'_> {
    fn start(&mut self, request: String, plan: bool) -> Result<TaskView> {
        let (directory, github) = (self.repository.clone(), GithubOptions::default());
        self.client.call(NewTask {
            directory,
            request,
            agent: None,
            plan,
            identity: Default::default(),
            github,
            start: Default::default(),
        })
    }

    fn stage_work(&mut self, github: &DemoGithub) -> Result<()> {
        for (issue, state) in &github.work {
            let mut task = self.start(issue.clone(), true)?;
            while task.state.to_string() != *state && task.hint.is_none() {
                let (name, is_there) = (task.id.to_string(), |stage| task.stage == stage);
                // These two do not last, so they cannot be waited for.
                if *state == "implementing" && is_there(Stage::Preparing)
                    || *state == "monitoring" && is_there(Stage::Delivering)
                {
                    break;
                }
                task = match task.approvals.first().cloned() {
                    Some(_) if *state == "paused" && is_there(Stage::AwaitingDeliveryApproval) => {
                        self.client.call(ControlTask { task: name, control: Control::Pause })?
                    }
                    Some(approval) => self.client.call(Approve {
                        id: approval.id,
                        digest: approval.digest,
                        scope: Default::default(),
                    })?,
                    None if task.is_at_rest => break,
                    None => self.client.call(WaitTask { task: name, timeout_millis: Some(120_000) })?,
                };
            }
        }
        let sync = StartSync { repositories: vec![], is_full: false, waits: true, variables: Default::default() };
        if github.work.is_empty() { Ok(()) } else { self.client.call(sync).map(drop) }
    }

    /// Until the window is closed.
    fn open(&mut self, mut console: Command, github: &DemoGithub, mut interrupts: Interrupts) -> Result<ExitCode> {
        let words = "Staging the demo. Its agent is scripted and its GitHub is on this machine; all of it is removed at the end.";
        Document::of([warning(words)]).print_to_stderr();
        self.stage_work(github)?;
        console.env(HOME_VARIABLE, self.client.home().path()).arg("--repo").arg(&self.repository);
        let mut window = console.spawn().map_err(super::console::cannot_start)?;
        loop {
            if interrupts.take() {
                let _ = window.kill();
            }
            match window.try_wait().map_err(super::console::cannot_start)? {
                Some(status) => return Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
                None => std::thread::sleep(std::time::Duration::from_millis(100)),
            }
        }
    }

    fn serve(&mut self, github: &DemoGithub, request: &str, tasks: usize, interrupts: Interrupts) -> Result<ExitCode> {
        self.client.call(Status {})?;
        self.stage_work(github)?;
        (1..=tasks).try_for_each(|number| self.start(format!("{request} ({number})"), false).map(drop))?;
        let line = json!({ "home": self.client.home().path(), "githubApi": github.api_url, "repository": github.repository, "issueUrl": github.issue_url });
        terminal::write(&format!("{line}\n"));
        interrupts.wait();
        Ok(ExitCode::SUCCESS)
    }

    fn run(&mut self, request: &str, interrupts: Interrupts) -> Result<ExitCode> {
        let task = self.start(request.into(), true)?;
        if self.context.json {
            let task = self.approve_throughout(task)?;
            self.context.print(&json!({ "scripted": true, "task": task }), |_| Document::default());
            return Ok(Parting::AtRest(Box::new(task)).exit_code());
        }
        let mut opening = Document::default();
        let github = if task.github.is_some() { ", and GitHub is a stand-in on this machine" } else { "" };
        let words = format!(
            "This is a demo. The agent is scripted{github}: no model is called and no network is used. The engine, git, the checks \
             and the approvals are real, and work on a sample repository that is removed at the end."
        );
        opening.prose(vec![], warning, &words);
        opening.blank();
        opening.append(super::run::heading(&task));
        opening.print();
        let parting = follow::follow(
            &mut self.client,
            &task,
            0,
            if self.is_watched { Decider::Operator } else { Decider::Demo },
            interrupts,
        )?;
        let mut closing = Document::of([]);
        closing.line([plain("The demo is over. With Codex signed in, try this in a repository of your own:")]);
        closing.line([bold("  patchwright run \"what to do\"")]);
        closing.print();
        Ok(parting.exit_code())
    }

    fn approve_throughout(&mut self, mut task: TaskView) -> Result<TaskView> {
        loop {
            task = self.client.call(WaitTask { task: task.id.to_string(), timeout_millis: None })?;
            let Some(approval) = task.approvals.first().cloned() else { return Ok(task) };
            self.client.call(Approve { id: approval.id, digest: approval.digest, scope: Default::default() })?;
        }
    }
}
