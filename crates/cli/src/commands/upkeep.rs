//! `gc`, `harmless` and `audit verify`.

use std::process::ExitCode;

use patchwright_core::problem::counted;
use patchwright_protocol::Home;
use patchwright_protocol::call::{Collect, MarkHarmless};
use patchwright_protocol::view::Collection;

use crate::show::document::{Document, bold, dim, good, plain};
use crate::{Context, Result};

pub fn gc(context: &Context<'_>) -> Result<ExitCode> {
    Ok(context.print(&context.client()?.call(Collect {})?, |collections| {
        let mut document = if collections.is_empty() {
            Document::of([plain("There is nothing to remove.")])
        } else {
            Document::default()
        };
        let row = |one: &Collection| {
            vec![if one.removed { good("removed") } else { dim("kept") }, bold(&one.task), plain(&one.reason)]
        };
        document.table(None, collections.iter().map(row).collect());
        document
    }))
}

pub fn harmless(context: &Context<'_>, fingerprints: Vec<String>) -> Result<ExitCode> {
    Ok(context.print(&context.client()?.call(MarkHarmless { fingerprints })?, |all| {
        Document::of([plain(format!(
            "config.toml now lists {}. Resume the task.",
            counted(all.len(), "harmless secret")
        ))])
    }))
}

pub fn audit(context: &Context<'_>) -> Result<ExitCode> {
    Ok(context.print(&context.host.audit(&Home::from_environment()?)?, |audit| {
        let [events, tasks, approvals] =
            [(audit.events, "event"), (audit.tasks, "task"), (audit.approvals, "approval")]
                .map(|(count, noun)| counted(count as usize, noun));
        let mut document = Document::of([
            good("✓ "),
            plain(format!("The chain of {events} holds, and replays to the stored {tasks} and {approvals}.")),
        ]);
        audit.head.as_ref().inspect(|head| document.line([dim(format!("  Head {head}"))]));
        document
    }))
}
