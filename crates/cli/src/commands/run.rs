//! `run` and `task attach`.

use std::process::ExitCode;

use patchwright_protocol::Client;
use patchwright_protocol::call::{ShowTask, WaitTask};
use patchwright_protocol::view::TaskView;

use super::task::create;
use crate::arguments::Request;
use crate::follow::{self, Decider, Interrupts, Parting};
use crate::show::document::{Document, bold, dim, plain};
use crate::{Context, Result, terminal};

pub fn run(context: &Context<'_>, request: Request) -> Result<ExitCode> {
    let mut client = context.client()?;
    let task = create(&mut client, request)?;
    watch(context, &mut client, &task, 0)
}

pub fn attach(context: &Context<'_>, id: String) -> Result<ExitCode> {
    let mut client = context.client()?;
    let detail = client.call(ShowTask { task: id })?;
    watch(context, &mut client, &detail.task, detail.sequence)
}

pub fn heading(task: &TaskView) -> Document {
    Document::of([
        bold(format!("Task {}", task.id)),
        plain(format!("  {}", task.title)),
        dim(format!(
            "  on {}{}",
            task.github.as_ref().map(|link| format!("{} ", link.remote)).unwrap_or_default(),
            task.base_branch
        )),
    ])
}

pub fn watch(context: &Context<'_>, client: &mut Client, task: &TaskView, after: u64) -> Result<ExitCode> {
    if context.json {
        let task = client.call(WaitTask { task: task.id.to_string(), timeout_millis: None })?;
        context.print(&task, |_| Document::default());
        return Ok(Parting::AtRest(Box::new(task)).exit_code());
    }
    let (decider, interrupts) =
        (if terminal::is_interactive() { Decider::Operator } else { Decider::Nobody }, Interrupts::catch()?);
    heading(task).print();
    if decider == Decider::Operator && task.approvals.is_empty() {
        follow::keys().print();
    }
    let parting = follow::follow(client, task, after, decider, interrupts)?;
    if matches!(parting, Parting::Left) {
        let mut document = Document::of([]);
        document.line([
            plain(format!("Task {} goes on without you. Come back with: ", task.id)),
            bold(format!("patchwright task attach {}", task.id)),
        ]);
        document.print();
    }
    Ok(parting.exit_code())
}
