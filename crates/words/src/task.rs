//! Where a task stands.

use patchwright_core::task::{HoldKind, Stage, State};
use patchwright_protocol::view::TaskView;

use crate::outline::Span;
use crate::outline::Tone::{self, *};
use crate::spaced;

/// The lifecycle in groups, each with its first stage.
pub const PHASES: [(&str, Stage); 7] = [
    ("Plan", Stage::Discovered),
    ("Implement", Stage::Preparing),
    ("Verify", Stage::Verifying),
    ("Review", Stage::Reviewing),
    ("Deliver", Stage::AwaitingDeliveryApproval),
    ("Monitor", Stage::Monitoring),
    ("Merge", Stage::AwaitingMergeApproval),
];

/// An index into [`PHASES`].
pub fn phase(stage: Stage) -> usize {
    PHASES.iter().rposition(|(_, first)| *first <= stage).unwrap_or(0)
}

pub fn tone(task: &TaskView) -> Tone {
    match task.state {
        State::At(Stage::Completed) => Good,
        State::Held(HoldKind::Blocked | HoldKind::Failed) => Bad,
        State::Held(_) => Dim,
        State::At(_) if !task.approvals.is_empty() => Warning,
        State::At(_) => Accent,
    }
}

pub fn state(task: &TaskView) -> Span {
    tone(task).say(spaced(&task.state.to_string()))
}

/// Whether it waits for the operator to hand it back.
pub fn is_in_hand(task: &TaskView) -> bool {
    task.is_taken_over && task.state == State::Held(HoldKind::Paused)
}

/// For a narrow column.
pub fn short_state(task: &TaskView) -> Span {
    match task.approvals.first() {
        Some(approval) => Warning.say(format!("{} to approve", crate::sheet::noun(approval.class))),
        None if task.is_delivery_unknown => Bad.say("delivery unknown"),
        None if is_in_hand(task) => Warning.say("taken over"),
        None => state(task),
    }
}

/// Its name on GitHub, or that of its directory.
pub fn repository(task: &TaskView) -> String {
    match &task.github {
        Some(link) => link.remote.name.to_string(),
        None => task.repository.file_name().unwrap_or_default().display().to_string(),
    }
}

/// Of the secrets that block it. Its hint names them, in the command that marks them.
pub fn fingerprints(task: &TaskView) -> Vec<String> {
    let hint = task.hint.as_deref().filter(|_| task.state == State::Held(HoldKind::Blocked)).unwrap_or_default();
    let named = hint.split('`').find_map(|part| part.strip_prefix("patchwright harmless "));
    named.unwrap_or_default().split_whitespace().map(String::from).collect()
}

/// A hint for someone with buttons: a command that has one goes by the button's name.
pub fn hint_with_buttons(hint: &str) -> String {
    const BUTTONS: [(&str, &str); 13] = [
        ("task take-over", "Take Over"),
        ("task hand-back", "Hand Back"),
        ("task resume", "Resume"),
        ("task retry", "Retry"),
        ("task steer", "Steering"),
        ("task cancel", "Cancel"),
        ("task attach", "Its page"),
        ("task show", "Its page"),
        ("task log", "The transcript"),
        ("task diff", "Changes"),
        ("doctor", "Set Up"),
        ("halt --release", "Release"),
        ("approval list", "Awaiting Approval"),
    ];
    let name = |command: &str| match command.strip_prefix("patchwright ")? {
        rest if rest.ends_with("--replan") => Some("Plan Again"),
        rest => BUTTONS.iter().find(|(start, _)| rest.starts_with(start)).map(|(_, name)| *name),
    };
    let parts = hint.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.to_owned(),
        _ => name(part).map_or_else(|| format!("`{part}`"), String::from),
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hint_names_the_button_where_there_is_one() {
        assert_eq!(
            hint_with_buttons(
                "`patchwright task retry k3m9qz --replan` or `patchwright task resume k3m9qz`, not `git gc`"
            ),
            "Plan Again or Resume, not `git gc`"
        );
    }
}
