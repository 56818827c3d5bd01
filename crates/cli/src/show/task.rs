//! A task, and lists of tasks and approvals.

use patchwright_core::problem::counted;
use patchwright_core::task::{HoldKind, Stage, State};
use patchwright_protocol::view::{ApprovalView, TaskDetail, TaskView};

use super::document::{Document, Span, accent, bad, bold, dim, good, plain, warning};
use super::{age, evidence, sheet};

fn state(task: &TaskView) -> Span {
    let words: String = task
        .state
        .to_string()
        .chars()
        .flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase()))
        .collect();
    match task.state {
        State::At(Stage::Completed) => good(words),
        State::Held(HoldKind::Blocked | HoldKind::Failed) => bad(words),
        State::Held(_) => dim(words),
        State::At(_) if !task.approvals.is_empty() => warning(words),
        State::At(_) => accent(words),
    }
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
    // The newest is of the merged result, if there is one.
    let newest = task.evidence.last().map(|evidence| &evidence.commit);
    evidence::list(
        &mut document,
        task.evidence.iter().filter(|item| [newest, task.head.as_ref()].contains(&Some(&item.commit))),
    );
    if let Some(review) = &task.review {
        let words = format!("{}, {} blocking", counted(review.findings, "finding"), review.blocking);
        document.field("Review", [if review.findings == 0 { good("no objection") } else { warning(words) }]);
    }
    let usage = task.usage;
    document.field("Tokens", [plain(format!("{} in ({} cached), {} out", usage.input, usage.cached, usage.output))]);
    document.field("Started", [plain(age(task.created_at))]);
    if let Some(contract) = &detail.contract {
        document.blank();
        document.line([bold("Contract")]);
        detail.plan.as_ref().inspect(|plan| sheet::plan(&mut document, plan));
        sheet::contract(&mut document, contract);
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
