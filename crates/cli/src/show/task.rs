//! A task, and lists of tasks and approvals.

use patchwright_core::task::{HoldKind, Stage, State};
use patchwright_protocol::view::{ApprovalView, TaskDetail, TaskView};
use patchwright_words::outline::Outline;
use patchwright_words::{self as words, quantity};

use super::age;
use super::document::{Document, Span, bold, dim, plain, warning};

fn state(task: &TaskView) -> Span {
    super::outline::span(words::task::state(task))
}

/// Where it stands, and what the operator can do next.
pub fn standing(task: &TaskView) -> Document {
    let mut document = Document::default();
    let verb = if task.state == State::Held(HoldKind::Failed) { " has " } else { " is " };
    let start = vec![plain("Task "), bold(&task.id), plain(verb), state(task)];
    match &task.reason {
        Some(reason) if task.state == State::At(Stage::Completed) => {
            document.line(start.into_iter().chain([plain(format!(": {reason}"))]))
        }
        reason => {
            document.line(start.into_iter().chain(task.activity.as_ref().map(|activity| dim(format!("  {activity}")))));
            reason.as_ref().inspect(|reason| document.prose(vec![plain("  ")], plain, reason));
        }
    }
    if let Some(worktree) = task.worktree.as_ref().filter(|_| task.is_taken_over) {
        document.line([plain("  "), bold(worktree.display())]);
    }
    let next = match (&task.hint, task.approvals.first()) {
        (Some(hint), _) => hint.clone(),
        (None, Some(approval)) => {
            format!("`patchwright task attach {}` or `patchwright approval show {}`", task.id, approval.id)
        }
        (None, None) if task.state != State::At(Stage::Completed) => {
            format!("`patchwright task attach {}` follows it", task.id)
        }
        (None, None) => return document,
    };
    document.prose(vec![dim("  hint: ")], plain, &next);
    document
}

pub fn detail(detail: &TaskDetail) -> Document {
    let (task, mut document) = (&detail.task, standing(&detail.task));
    document.blank();
    document.paragraph("Request", plain, &detail.request);
    if task.github.as_ref().is_none_or(|link| link.has_clone) {
        document.field("Repository", [plain(task.repository.display())]);
    }
    task.github.as_ref().inspect(|link| {
        document.field("On GitHub", [plain(task.pull_request.clone().unwrap_or(link.remote.to_string()))])
    });
    task.branch.as_ref().inspect(|branch| document.field("Branch", [plain(branch)]));
    task.worktree.as_ref().inspect(|path| document.field("Worktree", [plain(path.display())]));
    task.head.as_ref().inspect(|head| document.field("Head", [plain(head.short())]));
    document.outline(Outline::of(|outline| {
        words::evidence::list(outline, words::evidence::current(task));
        task.review.iter().for_each(|review| words::evidence::objections(outline, review));
    }));
    document.field("Tokens", [plain(quantity::tokens(task.usage))]);
    document.field("Started", [plain(age(task.created_at))]);
    if let Some(contract) = &detail.contract {
        document.blank();
        document.line([bold("Contract")]);
        document.outline(Outline::of(|outline| {
            detail.plan.iter().for_each(|plan| words::contract::plan(outline, plan));
            words::contract::terms(outline, contract);
        }));
    }
    document
}

fn table(headings: &[&str], rows: Vec<Vec<Span>>, when_empty: &str) -> Document {
    if rows.is_empty() {
        return Document::of([plain(when_empty)]);
    }
    let mut document = Document::default();
    document.table(None, [headings.iter().map(dim).collect()].into_iter().chain(rows).collect());
    document
}

pub fn list(tasks: &[TaskView]) -> Document {
    let row = |task: &TaskView| {
        let repository = task.repository.file_name().unwrap_or_default().display();
        vec![bold(&task.id), state(task), plain(repository), dim(age(task.updated_at)), plain(&task.title)]
    };
    table(
        &["ID", "STATE", "REPOSITORY", "UPDATED", "TITLE"],
        tasks.iter().map(row).collect(),
        "No tasks yet. Start one with: patchwright run \"what to do\"",
    )
}

pub fn approvals(approvals: &[ApprovalView]) -> Document {
    let row = |approval: &ApprovalView| {
        vec![bold(&approval.id), warning(approval.class), dim(age(approval.requested_at)), plain(&approval.title)]
    };
    table(&["ID", "CLASS", "ASKED", "TASK"], approvals.iter().map(row).collect(), "Nothing waits for you.")
}

pub fn serving(server: &patchwright_protocol::view::Serving) -> Document {
    let mut document = Document::of([server.url.as_ref().map_or(plain("No server runs for the task."), bold)]);
    server
        .log
        .iter()
        .for_each(|log| document.line([dim(format!("Its output goes to {}, and --stop ends it.", log.display()))]));
    document
}
