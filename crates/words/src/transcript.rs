//! An agent's turns.

use patchwright_core::task::Stage;
use patchwright_core::transcript::{Outcome, Role};

use crate::outline::Span;
use crate::outline::Tone::*;
use crate::{capitalised, word};

/// Of the stages in which something is done.
pub fn heading(stage: Stage) -> Option<String> {
    use Stage::*;
    matches!(stage, Assessing | Preparing | Implementing | Verifying | Reviewing | Delivering | Monitoring | Merging)
        .then(|| capitalised(&word(&stage)))
}

/// Nothing for a command, an edit or a tool that went well.
pub fn ending(outcome: Outcome, exit_code: Option<i32>) -> Option<Span> {
    match (outcome, exit_code) {
        (Outcome::Completed, _) => None,
        (Outcome::Failed, Some(code)) => Some(Bad.say(format!("exit {code}"))),
        (outcome, _) => Some(Warning.say(word(&outcome))),
    }
}

/// A plan or a review is JSON, and is shown in its own form.
pub fn is_prose(role: Role, message: &str) -> bool {
    role == Role::Implementer || !message.starts_with('{')
}

/// "cat <<EOF …"
pub fn first_line(command: &str) -> String {
    command.split_once('\n').map_or(command.into(), |(first, _)| format!("{first} …"))
}
