//! `task …`

use std::io::Read;
use std::process::ExitCode;

use patchwright_core::link::PullMode;
use patchwright_core::{CommitId, Problem};
use patchwright_protocol::Client;
use patchwright_protocol::call::{
    Control, ControlTask, GithubOptions, IDENTITY_VARIABLES, ListTasks, NewTask, Serve, ShowTask, Start, TaskDiff,
    TaskLog, WaitTask,
};
use patchwright_protocol::view::{FilePatch, TaskView};
use patchwright_protocol::wire::MAX_REQUEST_BYTES;

use crate::arguments::{Id, Request, TaskCommand};
use crate::show::document::{Document, plain};
use crate::show::record::{Depth, record};
use crate::{Context, Result, show};

pub fn dispatch(context: &Context<'_>, command: TaskCommand) -> Result<ExitCode> {
    let standing = |task: TaskView| context.print(&task, show::task::standing);
    let control = |task: Id, control| context.client()?.call(ControlTask { task: task.id, control }).map(standing);
    match command {
        TaskCommand::New(request) => create(&mut context.client()?, request).map(standing),
        TaskCommand::Attach(task) => super::run::attach(context, task.id),
        TaskCommand::Show(task) => {
            Ok(context.print(&context.client()?.call(ShowTask { task: task.id })?, show::task::detail))
        }
        TaskCommand::Wait { task, timeout } => {
            let timeout_millis = timeout.map(|limit| limit.as_millis().try_into().unwrap_or(u64::MAX));
            context.client()?.call(WaitTask { task: task.id, timeout_millis }).map(standing)
        }
        TaskCommand::List { limit } => {
            let tasks = context.client()?.collect(|cursor| ListTasks { limit, cursor }, limit)?;
            Ok(context.print(&tasks, |tasks| show::task::list(tasks)))
        }
        TaskCommand::Diff(task) => {
            Ok(context.page(&patches(&mut context.client()?, &task.id, None)?, |files| match &files[..] {
                [] => Document::of([plain("There is no change.")]),
                files => show::diff::patches(files),
            }))
        }
        TaskCommand::Log { task, full } => {
            let records = context.client()?.collect(|cursor| TaskLog { task: task.id.clone(), cursor }, usize::MAX)?;
            Ok(context.page(&records, |records| {
                let mut document = Document::default();
                records
                    .iter()
                    .for_each(|event| document.append(record(event, if full { Depth::Full } else { Depth::Log })));
                document
            }))
        }
        TaskCommand::Steer { task, note } => control(task, Control::Steer { note: text(note)? }),
        TaskCommand::TakeOver(task) => control(task, Control::TakeOver),
        TaskCommand::HandBack { task, note } => {
            control(task, Control::HandBack { note: (!note.is_empty()).then(|| text(note)).transpose()? })
        }
        TaskCommand::Shell { task, command } => super::shell::open(context, task.id, command),
        TaskCommand::Serve { task, stop } => {
            Ok(context.print(&context.client()?.call(Serve { task: task.id, stop })?, show::task::serving))
        }
        TaskCommand::Pause(task) => control(task, Control::Pause),
        TaskCommand::Resume(task) => control(task, Control::Resume),
        TaskCommand::Cancel(task) => control(task, Control::Cancel),
        TaskCommand::Retry { task, replan } => control(task, Control::Retry { replan }),
    }
}

pub fn create(client: &mut Client, request: Request) -> Result<TaskView> {
    let mode =
        request.review.then_some(PullMode::Review).or(request.replace.then_some(PullMode::Replace)).unwrap_or_default();
    let github = GithubOptions { is_local: request.local, mode, includes_outsiders: request.include_outsiders };
    client.call(NewTask {
        directory: crate::directory(request.repo)?,
        request: text(request.request)?,
        agent: request.agent,
        plan: !request.no_plan,
        identity: IDENTITY_VARIABLES
            .into_iter()
            .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
            .collect(),
        github,
        start: Start { base: request.base, from_working_tree: request.from_working_tree },
    })
}

pub fn patches(client: &mut Client, task: &str, range: Option<(CommitId, CommitId)>) -> Result<Vec<FilePatch>> {
    client.collect(|cursor| TaskDiff { task: task.into(), range: range.clone(), cursor }, usize::MAX)
}

/// The words of the command line, or standard input for `-`.
pub fn text(words: Vec<String>) -> Result<String> {
    if words != ["-"] {
        return Ok(words.join(" "));
    }
    std::io::read_to_string(std::io::stdin().take(MAX_REQUEST_BYTES as u64))
        .map_err(|error| Problem::new(format!("cannot read standard input: {error}"), "give the text as UTF-8"))
}
