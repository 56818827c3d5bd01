//! Turns the errors of libraries and programs into problems that the operator can act on.

use std::fmt::Display;

use patchwright_core::Problem;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// "cannot `what`: `cause`"
pub fn cannot(what: impl Display, cause: impl Display) -> Problem {
    let cause = cause.to_string();
    let is_full = ["No space left", "disk is full", "quota exceeded", "Out of diskspace"]
        .iter()
        .any(|words| cause.contains(words));
    let hint = match is_full {
        true => "the disk is full; free some space (`patchwright gc` may help) and try again. Nothing was lost",
        false => "put that right and try again; `patchwright doctor` checks the set-up",
    };
    Problem::new(format!("cannot {what}: {}", cause.trim()), hint)
}

pub trait Context<T> {
    fn or_cannot(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_cannot(self, what: impl Display) -> Result<T> {
        self.map_err(|cause| cannot(what, cause))
    }
}

/// For state that the task machine guarantees at this step.
pub fn expected<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| {
        Problem::new(format!("the task has no {what}"), "`patchwright audit verify` checks the stored state")
    })
}

/// Runs file, SQLite or libgit2 work where it holds up no other task.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.or_cannot("finish a step")?
}
