//! `demo`: the real engine, git and sandbox, in a directory of their own, with a scripted agent.

use std::path::Path;
use std::process::ExitCode;

use patchwright_core::Problem;
use patchwright_protocol::call::{Approve, NewTask, WaitTask};
use patchwright_protocol::view::TaskView;
use patchwright_protocol::{Client, Home};

use crate::follow::{self, Decider, Interrupts, Parting};
use crate::show::document::{Document, bold, plain, warning};
use crate::{Context, Result, terminal};

fn cannot_stage(error: std::io::Error) -> Problem {
    Problem::new(format!("cannot set up the demo: {error}"), "it needs a temporary directory with some room")
}

pub fn demo(context: &Context<'_>) -> Result<ExitCode> {
    let interrupts = Interrupts::catch()?;
    let stage = tempfile::Builder::new().prefix("pw-demo-").tempdir().map_err(cannot_stage)?;
    let (home, program) = (Home::at(&stage.path().join("home"))?, crate::own_program()?);
    let (repository, script) = (stage.path().join("list-parser"), stage.path().join("script.json"));
    let is_watched = terminal::is_interactive() && !context.json;
    let request = context.host.stage_demo(&repository, &script, is_watched)?;
    // A JSON list of strings is TOML too.
    let command = serde_json::json!([program, "scripted-agent", script]);
    let config =
        format!("default_agent = \"scripted\"\n[agents.scripted]\nprotocol = \"codex\"\ncommand = {command}\n");
    std::fs::write(home.config(), config).map_err(cannot_stage)?;

    let apart = vec![("CODEX_HOME", stage.path().join("codex")), ("GIT_CONFIG_GLOBAL", "/dev/null".into())];
    let mut client = Client::new(home, program).with_environment(apart);
    let played = play(context, &mut client, &repository, request, is_watched, interrupts);
    super::engine::stop(&mut client)?;
    played
}

fn play(
    context: &Context<'_>,
    client: &mut Client,
    repository: &Path,
    request: &str,
    is_watched: bool,
    interrupts: Interrupts,
) -> Result<ExitCode> {
    let task = client.call(NewTask {
        directory: repository.into(),
        request: request.into(),
        agent: None,
        plan: true,
        identity: Default::default(),
        github: Default::default(),
    })?;
    if context.json {
        let task = approve_throughout(client, task)?;
        context.print(&serde_json::json!({ "scripted": true, "task": task }), |_| Document::default());
        return Ok(Parting::AtRest(Box::new(task)).exit_code());
    }
    let mut opening = Document::default();
    let words = "This is a demo. The agent is scripted: no model is called and no network is used. The engine, git, the checks and \
        the approvals are real, and work on a sample repository that is removed at the end.";
    opening.prose(vec![], warning, words);
    opening.blank();
    opening.append(super::run::heading(&task));
    opening.print();
    let parting =
        follow::follow(client, &task, 0, if is_watched { Decider::Operator } else { Decider::Demo }, interrupts)?;
    let mut closing = Document::of([]);
    closing.line([plain("The demo is over. With Codex signed in, try this in a repository of your own:")]);
    closing.line([bold("  patchwright run \"what to do\"")]);
    closing.print();
    Ok(parting.exit_code())
}

fn approve_throughout(client: &mut Client, mut task: TaskView) -> Result<TaskView> {
    loop {
        task = client.call(WaitTask { task: task.id.to_string(), timeout_millis: None })?;
        let Some(approval) = task.approvals.first().cloned() else { return Ok(task) };
        client.call(Approve { id: approval.id, digest: approval.digest, scope: Default::default() })?;
    }
}
