//! How the command line and the console say things. Nothing here knows a terminal or a toolkit.
//!
//! Text from outside leaves this crate as it came. Whoever draws it makes its control characters visible.

pub mod changes;
pub mod contract;
pub mod event;
pub mod evidence;
pub mod markdown;
pub mod outline;
pub mod quantity;
pub mod queue;
pub mod sheet;
mod surroundings;
pub mod task;
pub mod transcript;
pub mod tryout;
mod writes;

/// The name that a unit variant has in JSON.
pub fn word(value: &impl serde::Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}

/// "awaitingMergeApproval" as "awaiting merge approval".
pub fn spaced(name: &str) -> String {
    name.chars().flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase())).collect()
}

/// A path, an address or a file's name keeps its case.
pub fn capitalised(text: &str) -> String {
    let first = text.split_whitespace().next().unwrap_or_default();
    if !first.trim_end_matches([':', ',', '.']).chars().all(|c| c.is_alphabetic() || c == '\'') {
        return text.into();
    }
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}
