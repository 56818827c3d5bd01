//! Checks, here and on GitHub, and reviews.

use std::time::Duration;

use patchwright_core::evidence::{Confinement, Evidence, Kind, Review, ReviewReport, Shows, Status};
use patchwright_core::problem::counted;
use patchwright_core::pull::{CheckStatus, RemoteCheck};
use patchwright_protocol::view::TaskView;

use crate::outline::Tone::{self, *};
use crate::outline::{Block, Outline, Span};
use crate::{quantity, word};

pub const NO_CHECKS: &str = "No checks were found, so nothing tests this change.";

pub fn tone(status: Status) -> Tone {
    match status {
        Status::Passed => Good,
        Status::Failed | Status::TimedOut => Bad,
        Status::CouldNotRun | Status::Skipped | Status::Absent => Warning,
        Status::Unaffected => Dim,
    }
}

/// A failure that is not the change's fault is only a warning.
fn weight(evidence: &Evidence) -> Tone {
    if evidence.has_failed() && !evidence.blames_change() { Warning } else { tone(evidence.status) }
}

pub fn sign(tone: Tone) -> Span {
    tone.say(match tone {
        Good => "✓ ",
        Bad => "✗ ",
        Dim => "– ",
        _ => "! ",
    })
}

pub fn outcome(evidence: &Evidence) -> Vec<Span> {
    if evidence.status == Status::Absent {
        return vec![Warning.say(format!("! {NO_CHECKS}"))];
    }
    let tone = weight(evidence);
    let kind = match evidence.kind {
        Kind::Setup => "setup ",
        Kind::Format => "formatter ",
        Kind::Check => "",
    };
    let mut spans =
        vec![sign(tone), Dim.say(kind), Plain.say(&evidence.name), tone.say(format!(" {}", evidence.status.words()))];
    spans.extend(evidence.reason.as_ref().map(|reason| Plain.say(format!(": {reason}"))));
    if let Some(run) = &evidence.run {
        let took = quantity::duration(Duration::from_millis(run.millis));
        let reused = if evidence.reused { ", reused from a run with the same inputs" } else { "" };
        spans.push(Dim.say(format!("  {took} on {}{reused}", evidence.commit.short())));
        spans.extend((run.confinement == Confinement::Unconfined).then(|| Warning.say("  unconfined")));
    }
    spans
}

/// What its trial shows.
pub fn meaning(evidence: &Evidence) -> Option<Span> {
    let tone = match evidence.shows()? {
        Shows::Fixed => Good,
        Shows::BrokenByChange | Shows::BrokenOtherwise => Bad,
        _ => Warning,
    };
    evidence.meaning().map(|words| tone.say(words))
}

/// Whether this record only adds the run of the change's tests on the base's code to a pass.
pub fn is_proof(evidence: &Evidence) -> bool {
    evidence.status == Status::Passed && evidence.trial.is_some()
}

/// Names the run whose log a record holds.
pub fn logged(evidence: &Evidence) -> Vec<Span> {
    match meaning(evidence).filter(|_| is_proof(evidence)) {
        Some(meaning) => {
            vec![sign(meaning.tone), Plain.say(&evidence.name), Dim.say("  run on the base's code, for a proof of fix")]
        }
        None => outcome(evidence),
    }
}

/// The line for one record in the log.
pub fn recorded(evidence: &Evidence) -> Vec<Span> {
    match meaning(evidence) {
        Some(meaning) if is_proof(evidence) => {
            vec![sign(meaning.tone), Plain.say(format!("{}: ", evidence.name)), meaning]
        }
        Some(meaning) => [outcome(evidence), vec![Plain.say("  "), meaning]].concat(),
        None => outcome(evidence),
    }
}

/// That of the head, and the newest, which is of the merged result if there is one.
pub fn current(task: &TaskView) -> impl Iterator<Item = &Evidence> {
    let newest = task.evidence.last().map(|evidence| &evidence.commit);
    task.evidence.iter().filter(move |item| [newest, task.head.as_ref()].contains(&Some(&item.commit)))
}

pub fn list<'a>(outline: &mut Outline, evidence: impl IntoIterator<Item = &'a Evidence>) {
    outline.list("Checks", evidence, |outline, label, item| {
        outline.field(label, outcome(item));
        meaning(item).into_iter().for_each(|text| outline.push("", Block::Prose { lead: vec![Plain.say("  ")], text }));
    });
}

pub fn objections(outline: &mut Outline, review: &Review) {
    let words = format!("{}, {} blocking", counted(review.findings, "finding"), review.blocking);
    outline.field("Review", [if review.findings == 0 { Good.say("no objection") } else { Warning.say(words) }]);
}

/// A line for all the checks, which is green only if every required one has passed, and a line for the review.
pub fn summary<'a>(outline: &mut Outline, evidence: impl IntoIterator<Item = &'a Evidence>, review: Option<&Review>) {
    let (skipped, checks): (Vec<_>, Vec<_>) = evidence
        .into_iter()
        .filter(|item| item.kind == Kind::Check || item.status != Status::Passed)
        .partition(|item| item.status == Status::Unaffected);
    let skipped = if skipped.is_empty() { String::new() } else { format!(", {} skipped", skipped.len()) };
    match checks.iter().filter(|item| item.status != Status::Passed).min_by_key(|item| !item.blames_change()) {
        Some(item) if item.status == Status::Absent => {
            outline.field("Checks", [sign(Warning), Warning.say(item.status.words())])
        }
        Some(item) => {
            outline.field("Checks", [sign(weight(item)), Plain.say(format!("{} {}", item.name, item.status.words()))])
        }
        None if checks.is_empty() => {}
        None => outline.field("Checks", [sign(Good), Plain.say(format!("{} passed{skipped}", checks.len()))]),
    }
    review.into_iter().for_each(|review| objections(outline, review));
}

pub fn verdict(report: &ReviewReport) -> Tone {
    match &report.findings[..] {
        findings if findings.iter().any(|finding| finding.blocking) => Bad,
        [] => Good,
        _ => Warning,
    }
}

pub fn review(outline: &mut Outline, report: &ReviewReport) {
    outline.item("Review", sign(verdict(report)), &report.summary);
    for finding in &report.findings {
        let weight = if finding.blocking { Bad.say("  blocking  ") } else { Warning.say("  remark    ") };
        outline.item("", weight, format!("{}: {}", finding.location, finding.problem));
    }
}

pub fn remote_checks(outline: &mut Outline, checks: &[RemoteCheck]) {
    if checks.is_empty() {
        outline.field("CI", [Warning.say("! none has reported on this head")]);
    }
    outline.list("CI", checks, |outline, label, check| {
        let tone = match check.status {
            CheckStatus::Passed => Good,
            CheckStatus::Failed => Bad,
            _ => Warning,
        };
        outline.field(label, [sign(tone), Plain.say(&check.name), tone.say(format!(" {}", word(&check.status)))]);
    });
}
