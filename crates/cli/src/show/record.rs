//! A task's events as a story, for `run` and `task log`.

use patchwright_core::evidence::Status;
use patchwright_core::excerpt::excerpt;
use patchwright_core::problem::some_of;
use patchwright_core::task::{Event, Feedback, Settlement, Stage};
use patchwright_core::transcript::{Entry, Outcome, Role};
use patchwright_protocol::view::Record;

use super::document::{Document, Span, accent, bad, bold, dim, good, plain, warning};
use super::{evidence, word};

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
    let mut say = |style: fn(String) -> Span, words: String| document.prose(vec![margin()], style, &words);
    match &record.event {
        Event::Created { .. } if in_log => say(plain, format!("Request: {text}")),
        Event::PlanNoted { .. } | Event::FeedbackGiven(Feedback::Note { .. }) => {
            say(accent, format!("Your note: {text}"))
        }
        Event::FeedbackGiven(Feedback::BaseMoved { base }) => {
            say(warning, format!("The base has moved to {}; the agent will bring the change onto it.", base.short()))
        }
        Event::FeedbackGiven(Feedback::Unresolved { paths }) => {
            say(warning, format!("Conflict markers remain in {}.", some_of(paths)))
        }
        Event::BaseMerged(incoming) if !incoming.conflicts.is_empty() => {
            say(warning, format!("Conflicts in {}", some_of(&incoming.conflicts)))
        }
        Event::FeedbackGiven(Feedback::Comment { author, .. }) => {
            say(warning, format!("Review comment from {author}"));
            document.verbatim(&dim("    │ "), plain, text);
        }
        Event::FeedbackGiven(Feedback::Ci { names, .. }) => {
            say(bad, format!("✗ CI failed: {}", some_of(names)));
            output(&mut document, text, true, depth);
        }
        Event::HeadAdopted(change) => {
            say(warning, format!("Someone else has pushed {} to the branch.", change.head.short()))
        }
        Event::Waited(waiting) => {
            say(if waiting.needs_operator { warning } else { dim }, format!("Waiting: {}", waiting.words))
        }
        Event::WriteSettled { settlement: Settlement::Done(receipt), .. } => {
            receipt.url.iter().for_each(|url| say(dim, format!("  {url}")));
            receipt.race.iter().for_each(|race| say(warning, format!("Meanwhile {race}.")));
        }
        Event::RepairBegan => say(warning, "Back to the agent for a repair.".into()),
        Event::ApprovalRequested { id, digest, preview } if in_log => {
            say(dim, format!("Asked for {} approval {id}, digest {}", preview.subject.class(), digest.short()))
        }
        Event::ApprovalGranted { id, .. } if in_log => say(good, format!("Approved {id}")),
        Event::ApprovalDeclined { id, .. } if in_log => say(warning, format!("Declined {id}")),
        Event::ApprovalVoided { id, why } => say(warning, format!("Approval {id} is void: {why}.")),
        Event::StandingUsed { .. } => say(dim, format!("Allowed for this task: {text}")),
        Event::Held(hold) if in_log => say(bad, format!("{}: {}", word(&hold.kind), hold.reason.message)),
        Event::Released if in_log => say(dim, "Taken up again.".into()),
        Event::CheckedOut(worktree) => say(dim, format!("Worktree {}", worktree.path.display())),
        Event::WorktreeLost => say(warning, "The worktree is gone, and is made again from the last commit.".into()),
        Event::Committed(change) => say(dim, format!("Committed {}", change.head.short())),
        Event::LandingFound(landing) if landing.result != landing.head => {
            say(warning, format!("The base has moved; merged with it as {}.", landing.result.short()))
        }
        Event::WriteIntended(intent) => say(plain, intent.action.to_string()),
        Event::WriteSettled { settlement: Settlement::NotDone, .. } => say(warning, "That did not take effect.".into()),
        Event::Collected => say(dim, "The worktree was removed.".into()),
        Event::Entered { stage } => {
            let time = in_log.then(|| dim(format!("  {}", record.at)));
            heading(*stage).inspect(|heading| document.line([bold(heading)].into_iter().chain(time)));
        }
        Event::EvidenceRecorded(item) => {
            document.line([margin()].into_iter().chain(evidence::outcome(item)));
            output(&mut document, text, item.status != Status::Passed, depth);
        }
        Event::Reviewed(_) => {
            drop(serde_json::from_str(text).map(|report| evidence::review(&mut document, |_| margin(), &report)))
        }
        Event::Transcribed { role, .. } => {
            drop(serde_json::from_str(text).map(|found| entry(&mut document, found, *role, depth)))
        }
        _ => {}
    }
    document
}

fn heading(stage: Stage) -> Option<&'static str> {
    Some(match stage {
        Stage::Assessing => "Assessing",
        Stage::Preparing => "Preparing",
        Stage::Implementing => "Implementing",
        Stage::Verifying => "Verifying",
        Stage::Reviewing => "Reviewing",
        Stage::Delivering => "Delivering",
        Stage::Monitoring => "Monitoring",
        Stage::Merging => "Merging",
        _ => return None,
    })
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
    match (outcome, exit_code) {
        (Outcome::Completed, _) => plain(""),
        (Outcome::Failed, Some(code)) => bad(format!("  exit {code}")),
        (outcome, _) => warning(format!("  {}", word(&outcome))),
    }
}

fn entry(document: &mut Document, entry: Entry, role: Role, depth: Depth) {
    let is_full = depth == Depth::Full;
    match entry {
        Entry::Prompt { text } if is_full => document.verbatim(&dim("  > "), dim, &text),
        Entry::Thought { text } if is_full => document.prose(vec![dim("  ∴ ")], dim, &text),
        // A plan or a review is JSON, and is shown in its own form.
        Entry::Message { text } if is_full || role == Role::Implementer || !text.starts_with('{') => {
            document.prose(vec![accent("  • ")], plain, &text)
        }
        Entry::Prompt { .. } | Entry::Thought { .. } | Entry::Message { .. } => {}
        Entry::Command { command, outcome, exit_code, output: printed } => {
            let (first, rest) =
                command.split_once('\n').filter(|_| !is_full).map_or((&*command, ""), |(first, _)| (first, " …"));
            document.line([dim(format!("  $ {first}{rest}")), ending(outcome, exit_code)]);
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
