//! A failure as the operator reads it: the cause, and the way out.

use serde::{Deserialize, Serialize};

use crate::redact::redact;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub message: String,
    pub hint: String,
    /// An outage or a limit: the same step may work later, with nothing changed.
    #[serde(default, rename = "isPassing", skip_serializing_if = "std::ops::Not::not")]
    pub is_passing: bool,
}

impl Problem {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: hint.into(), is_passing: false }
    }

    pub fn passing(self) -> Self {
        Self { is_passing: true, ..self }
    }

    /// For problems that quote a program's output, before they are stored.
    pub fn redacted(&self) -> Self {
        Self { message: redact(&self.message), hint: redact(&self.hint), ..*self }
    }
}

/// Lists a few names in a sentence, and counts the rest.
pub fn some_of<T: AsRef<str>>(names: &[T]) -> String {
    listed(names.iter().take(10).map(|name| name.as_ref().to_owned()), names.len())
}

/// Like [`some_of`], where there is room for only three of the `count`.
pub fn first_of(names: impl Iterator<Item = String>, count: usize) -> String {
    listed(names.take(3), count)
}

fn listed(shown: impl Iterator<Item = String>, count: usize) -> String {
    let shown = Vec::from_iter(shown);
    match count.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// "1 file", "2 files".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
