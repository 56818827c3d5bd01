//! `policy explain`

use std::path::PathBuf;
use std::process::ExitCode;

use patchwright_core::policy::{Capability, Decision, Sourced};
use patchwright_protocol::call::ExplainPolicy;
use patchwright_protocol::view::Explanation;

use crate::show::document::{Document, Span, bad, bold, dim, good, plain, warning};
use crate::{Context, Result};

pub fn explain(
    context: &Context<'_>,
    capability: Option<Capability>,
    subject: Option<String>,
    repo: Option<PathBuf>,
) -> Result<ExitCode> {
    let call = ExplainPolicy { directory: crate::directory(repo)?, capability, subject: subject.unwrap_or_default() };
    Ok(context.print(&context.client()?.call(call)?, explanation))
}

fn decision(sourced: &Sourced) -> Span {
    match sourced.rule.decision {
        decision @ Decision::Allow => good(decision),
        decision @ Decision::Confirm => warning(decision),
        decision @ Decision::Deny => bad(decision),
    }
}

fn explanation(explanation: &Explanation) -> Document {
    let mut document = Document::default();
    if let Some((capability, decided)) = explanation.capability.zip(explanation.decided.as_ref()) {
        document.line([
            bold(format!("{capability} {}", explanation.subject).trim_end()),
            plain(": "),
            decision(decided),
        ]);
        document.prose(vec![plain("  ")], plain, &format!("decided by {}", decided.cite()));
        document.blank();
    }
    let which = if explanation.decided.is_some() { "that match" } else { "that apply" };
    document.line([dim(format!("Rules {which} in {}; the strictest wins:", explanation.repository.display()))]);
    for sourced in &explanation.rules {
        let rule = &sourced.rule;
        document.line([
            plain("  "),
            decision(sourced),
            plain(format!("  {:?}", rule.name)),
            dim(format!(" in {}", sourced.source)),
        ]);
        let mut covers = rule.capabilities.iter().map(|capability| capability.name()).collect::<Vec<_>>().join(", ");
        for (word, patterns) in [("for", &rule.subjects), ("except", &rule.except)] {
            covers.extend(patterns.as_ref().map(|patterns| format!(" {word} {}", patterns.join(", "))));
        }
        document.prose(vec![plain("    ")], dim, &covers);
    }
    document
}
