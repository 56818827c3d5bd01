//! Checks and reviews.

use std::time::Duration;

use patchwright_core::evidence::{Confinement, Evidence, Kind, ReviewReport, Status};

use super::document::{Document, Span, bad, dim, good, plain, warning};

pub const NO_CHECKS: &str = "No checks were found, so nothing tests this change.";

pub fn outcome(evidence: &Evidence) -> Vec<Span> {
    let (style, sign): (fn(String) -> Span, _) = match evidence.status {
        Status::Passed => (good, '✓'),
        Status::Failed | Status::TimedOut => (bad, '✗'),
        Status::CouldNotRun | Status::Skipped => (warning, '!'),
        Status::Absent => return vec![warning(format!("! {NO_CHECKS}"))],
    };
    let kind = if evidence.kind == Kind::Setup { "setup " } else { "" };
    let mut spans = vec![
        style(format!("{sign} ")),
        dim(kind),
        plain(&evidence.name),
        style(format!(" {}", evidence.status.words())),
    ];
    spans.extend(evidence.reason.as_ref().map(|reason| plain(format!(": {reason}"))));
    if let Some(run) = &evidence.run {
        spans.push(dim(format!(
            "  {} on {}",
            super::duration(Duration::from_millis(run.millis)),
            evidence.commit.short()
        )));
        spans.extend((run.confinement == Confinement::Unconfined).then(|| warning("  unconfined")));
    }
    spans
}

pub fn list<'a>(document: &mut Document, evidence: impl IntoIterator<Item = &'a Evidence>) {
    document.list("Checks", evidence, |document, label, item| document.field(label, outcome(item)));
}

/// `margin` gives the start of the first line, or of a later one.
pub fn review(document: &mut Document, margin: impl Fn(bool) -> Span, report: &ReviewReport) {
    let sign = match &report.findings[..] {
        findings if findings.iter().any(|finding| finding.blocking) => bad("✗ "),
        [] => good("✓ "),
        _ => warning("! "),
    };
    document.prose(vec![margin(true), sign], plain, &report.summary);
    for finding in &report.findings {
        let weight = if finding.blocking { bad("  blocking  ") } else { warning("  remark    ") };
        document.prose(vec![margin(false), weight], plain, &format!("{}: {}", finding.location, finding.problem));
    }
}
