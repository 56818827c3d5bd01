//! How replies look to a person.

pub mod diff;
pub mod document;
pub mod evidence;
pub mod record;
pub mod sheet;
pub mod task;
mod writes;

use std::time::Duration;

use patchwright_core::Problem;

use self::document::{Document, bad, dim, plain};

pub fn problem(problem: &Problem) -> Document {
    let mut document = Document::default();
    document.prose(vec![bad("error: ")], plain, &problem.message);
    document.prose(vec![dim("hint: ")], plain, &problem.hint);
    document
}

/// "0.4s", "12s", "3m 5s", "2h", "4d"
pub fn duration(duration: Duration) -> String {
    match duration.as_secs() {
        0..10 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 10..600 => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
        seconds @ 600..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

pub fn age(since: patchwright_core::Timestamp) -> String {
    match patchwright_core::Timestamp::from(std::time::SystemTime::now()).since(since).as_secs() / 60 {
        0 => "just now".into(),
        minutes => format!("{} ago", duration(Duration::from_secs(minutes * 60))),
    }
}

/// The name that a unit variant has in JSON.
pub fn word(value: &impl serde::Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| value.as_str().map(String::from)).unwrap_or_default()
}
