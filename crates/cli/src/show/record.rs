//! A task's events as a story, for `run` and `task log`.

use patchwright_core::evidence::Status;
use patchwright_core::excerpt::excerpt;
use patchwright_core::problem::some_of;
use patchwright_core::task::{Event, Feedback};
use patchwright_core::transcript::{Entry, Outcome, Role};
use patchwright_protocol::view::Record;
use patchwright_words::outline::Outline;
use patchwright_words::{event, evidence, transcript};

use super::document::{Document, Span, accent, bold, dim, plain, warning};
use super::outline::{span, style};

const FAILURE_LINES: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// The operator is there, and has seen the sheets and the holds for themselves.
    Live,
    Log,
    Full,
}

pub fn record(record: &Record, depth: Depth) -> Document {
    let (mut document, text) = (Document::default(), record.text.as_deref().unwrap_or_default());
    let (in_log, margin) = (depth != Depth::Live, || plain("  "));
    for line in event::lines(record).into_iter().filter(|_| in_log || !event::is_seen_live(&record.event)) {
        document.prose(vec![margin()], style(line.tone), &line.text);
    }
    match &record.event {
        Event::FeedbackGiven(Feedback::Comment { .. }) => document.verbatim(&dim("    │ "), plain, text),
        Event::FeedbackGiven(Feedback::Ci { .. }) => output(&mut document, text, true, depth),
        Event::Entered { stage } => {
            let time = in_log.then(|| dim(format!("  {}", record.at)));
            transcript::heading(*stage).inspect(|heading| document.line([bold(heading)].into_iter().chain(time)));
        }
        Event::EvidenceRecorded(item) => {
            let is_proof = evidence::is_proof(item);
            if !is_proof {
                document.line([margin()].into_iter().chain(evidence::outcome(item).into_iter().map(span)));
            }
            if let Some(meaning) = evidence::meaning(item) {
                let lead = if is_proof { span(evidence::sign(meaning.tone)) } else { plain("  ") };
                document.prose(vec![margin(), lead], style(meaning.tone), &meaning.text);
            }
            output(&mut document, text, item.status != Status::Passed, depth);
        }
        Event::Reviewed(_) => {
            if let Ok(report) = serde_json::from_str(text) {
                document.outline_beside(Outline::of(|outline| evidence::review(outline, &report)), |_| margin());
            }
        }
        Event::Transcribed { role, .. } => {
            drop(serde_json::from_str(text).map(|found| entry(&mut document, found, *role, depth)))
        }
        _ => {}
    }
    document
}

fn output(document: &mut Document, text: &str, failed: bool, depth: Depth) {
    let bar = dim("    │ ");
    if depth == Depth::Full {
        document.verbatim(&bar, dim, text);
    } else if failed {
        document.verbatim(&bar, dim, &excerpt(text, FAILURE_LINES));
    }
}

fn ending(outcome: Outcome, exit_code: Option<i32>) -> Span {
    transcript::ending(outcome, exit_code).map_or(plain(""), |end| style(end.tone)(format!("  {}", end.text)))
}

fn entry(document: &mut Document, entry: Entry, role: Role, depth: Depth) {
    let is_full = depth == Depth::Full;
    match entry {
        Entry::Prompt { text } if is_full => document.verbatim(&dim("  > "), dim, &text),
        Entry::Thought { text } if is_full => document.prose(vec![dim("  ∴ ")], dim, &text),
        Entry::Message { text } if is_full || transcript::is_prose(role, &text) => {
            document.prose(vec![accent("  • ")], plain, &text)
        }
        Entry::Prompt { .. } | Entry::Thought { .. } | Entry::Message { .. } => {}
        Entry::Command { command, outcome, exit_code, output: printed, .. } => {
            let shown = if is_full { command } else { transcript::first_line(&command) };
            document.line([dim(format!("  $ {shown}")), ending(outcome, exit_code)]);
            output(document, &printed, false, depth);
        }
        Entry::Edit { paths, outcome } => document.line([dim("  ✎ "), plain(some_of(&paths)), ending(outcome, None)]),
        Entry::Tool { name, outcome } => document.line([dim(format!("  ⚙ {name}")), ending(outcome, None)]),
        Entry::Checklist { items } => items
            .iter()
            .for_each(|item| document.prose(vec![dim(if item.done { "  [x] " } else { "  [ ] " })], dim, &item.text)),
        Entry::Notice { text } => document.prose(vec![plain("  ")], warning, &text),
    }
}
