//! Writing a repository's `.patchwright.toml`, and trying its commands.

use std::time::Duration;

use patchwright_core::evidence::Status;
use patchwright_protocol::init::Attempt;

use crate::outline::Span;
use crate::outline::Tone::*;
use crate::quantity::duration;

pub const TRYING: &str = "Trying its commands in the sandbox";
pub const NO_COMMANDS: &str = "It names no command, and none was detected.";
pub const ONCE_COMMITTED: &str = "Tasks use the file once it is committed.";

pub fn attempt(attempt: &Attempt) -> [Span; 3] {
    let sign = match attempt.status {
        Status::Passed => Good.say("✓ "),
        Status::Skipped => Dim.say("- "),
        _ => Bad.say("✗ "),
    };
    let took = attempt.millis.map(|millis| format!(" in {}", duration(Duration::from_millis(millis))));
    let origin = if attempt.is_operators { ", from config.toml" } else { "" };
    let outcome = format!("  {}{}{origin}", attempt.status.words(), took.unwrap_or_default());
    [sign, Plain.say(&attempt.name), Dim.say(outcome)]
}
