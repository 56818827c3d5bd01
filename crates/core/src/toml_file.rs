//! Reads the TOML that people write, and says on which line it is wrong.

use serde::de::DeserializeOwned;

use crate::Problem;

/// Far above any real settings file.
pub const MAX_BYTES: usize = 1 << 20;

const HINT: &str = "\nhint: ";

/// Carries a hint through serde, whose errors are plain text.
pub(crate) fn hinted(problem: Problem) -> String {
    format!("{}{HINT}{}", problem.message, problem.hint)
}

pub(crate) fn with_hint<E: serde::de::Error>(problem: Problem) -> E {
    E::custom(hinted(problem))
}

pub fn parse<T: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<T, Problem> {
    if bytes.len() > MAX_BYTES {
        return Err(Problem::new(format!("{name} is larger than 1 MiB"), "check that this is the right file"));
    }
    let line_at = |offset: usize| 1 + bytes[..offset.min(bytes.len())].iter().filter(|byte| **byte == b'\n').count();
    let text = std::str::from_utf8(bytes).map_err(|error| {
        Problem::new(
            format!("{name}, line {}: the text is not UTF-8", line_at(error.valid_up_to())),
            "save it as UTF-8",
        )
    })?;
    toml::from_str(text).map_err(|error| {
        let place = error.span().map(|span| format!(", line {}", line_at(span.start))).unwrap_or_default();
        let (cause, hint) = error.message().rsplit_once(HINT).unwrap_or((error.message(), "correct that line"));
        Problem::new(format!("{name}{place}: {}", cause.trim_end()), hint)
    })
}
