//! What an event means, in a line.

use patchwright_core::problem::some_of;
use patchwright_core::task::{Event, Feedback, HoldKind, Settlement};
use patchwright_protocol::view::Record;

use crate::outline::Span;
use crate::outline::Tone::*;
use crate::word;

/// Whether someone who is following the task has seen it for themselves.
pub fn is_seen_live(event: &Event) -> bool {
    matches!(
        event,
        Event::Created { .. }
            | Event::ApprovalRequested { .. }
            | Event::ApprovalGranted { .. }
            | Event::ApprovalDeclined { .. }
            | Event::Held(_)
            | Event::Released
    )
}

/// Nothing for bookkeeping, nor for stages, evidence, reviews and transcripts, which have forms of their own.
pub fn lines(record: &Record) -> Vec<Span> {
    let text = record.text.as_deref().unwrap_or_default();
    vec![match &record.event {
        Event::Created { .. } => Plain.say(format!("Request: {text}")),
        Event::PlanNoted { .. } | Event::FeedbackGiven(Feedback::Note { .. }) => {
            Accent.say(format!("Your note: {text}"))
        }
        Event::FeedbackGiven(Feedback::BaseMoved { base }) => {
            Warning.say(format!("The base has moved to {}; the agent will bring the change onto it.", base.short()))
        }
        Event::FeedbackGiven(Feedback::Unresolved { paths }) => {
            Warning.say(format!("Conflict markers remain in {}.", some_of(paths)))
        }
        Event::BaseMerged(incoming) if !incoming.conflicts.is_empty() => {
            Warning.say(format!("Conflicts in {}", some_of(&incoming.conflicts)))
        }
        Event::FeedbackGiven(Feedback::Comment { author, .. }) => Warning.say(format!("Review comment from {author}")),
        Event::FeedbackGiven(Feedback::Ci { names, .. }) => Bad.say(format!("✗ CI failed: {}", some_of(names))),
        Event::HeadAdopted(change) => {
            Warning.say(format!("Someone else has pushed {} to the branch.", change.head.short()))
        }
        Event::Waited(waiting) => {
            (if waiting.needs_operator { Warning } else { Dim }).say(format!("Waiting: {}", waiting.words))
        }
        Event::WriteSettled { settlement: Settlement::Done(receipt), .. } => {
            let url = receipt.url.iter().map(|url| Dim.say(format!("  {url}")));
            return url.chain(receipt.race.iter().map(|race| Warning.say(format!("Meanwhile {race}.")))).collect();
        }
        Event::Reworded(_) => Dim.say("You edited the pull request's text."),
        Event::HandedBack { .. } => Accent.say("You handed the worktree back."),
        Event::RepairBegan => Warning.say("Back to the agent for a repair."),
        Event::ApprovalRequested { id, digest, preview } => {
            Dim.say(format!("Asked for {} approval {id}, digest {}", preview.subject.class(), digest.short()))
        }
        Event::ApprovalGranted { id, .. } => Good.say(format!("Approved {id}")),
        Event::ApprovalDeclined { id, .. } => Warning.say(format!("Declined {id}")),
        Event::ApprovalVoided { id, why } => Warning.say(format!("Approval {id} is void: {why}.")),
        Event::StandingUsed { .. } => Dim.say(format!("Allowed for this task: {text}")),
        Event::Held(hold) if hold.kind == HoldKind::Paused || hold.reason.message.starts_with(&word(&hold.kind)) => {
            Dim.say(&hold.reason.message)
        }
        Event::Held(hold) => Bad.say(format!("{}: {}", word(&hold.kind), hold.reason.message)),
        Event::Released => Dim.say("Taken up again."),
        Event::CheckedOut(worktree) => Dim.say(format!("Worktree {}", worktree.path.display())),
        Event::WorktreeLost => Warning.say("The worktree is gone, and is made again from the last commit."),
        Event::Committed(change) => Dim.say(format!("Committed {}", change.head.short())),
        Event::LandingFound(landing) if landing.result != landing.head => {
            Warning.say(format!("The base has moved; merged with it as {}.", landing.result.short()))
        }
        Event::WriteIntended(intent) => Plain.say(&intent.action),
        Event::WriteSettled { settlement: Settlement::NotDone, .. } => Warning.say("That did not take effect."),
        Event::Collected => Dim.say("The worktree was removed."),
        _ => return vec![],
    }]
}
