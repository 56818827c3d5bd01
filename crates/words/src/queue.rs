//! The queue and its repositories.

use patchwright_core::Problem;
use patchwright_core::queue::Tier;
use patchwright_core::remote::Writer;
use patchwright_protocol::view::RepositoryView;

use crate::outline::Tone;

pub fn tone(tier: Tier) -> Tone {
    match tier {
        Tier::Critical => Tone::Bad,
        Tier::Ready => Tone::Good,
        Tier::Repair => Tone::Warning,
        Tier::Review => Tone::Accent,
        Tier::Draft | Tier::Stale | Tier::Blocked => Tone::Dim,
    }
}

/// Who writes to it, or why nobody can.
pub fn access(repository: &RepositoryView) -> Result<String, &Problem> {
    match (&repository.writer, &repository.problem) {
        (Some(Writer::App { login }), _) => Ok(format!("as {login}, with {}", repository.may_write.join(", "))),
        (Some(Writer::Login { login }), _) => Ok(format!("as your login {login}, which never merges")),
        (None, problem) => problem.as_ref().map_or(Ok(String::new()), Err),
    }
}
