//! Each way in which Codex can fail, as a cause and a way out.

use patchwright_core::Problem;
use patchwright_core::contract::AgentChoice;
use serde_json::Value;

use super::wire::Failure;
use crate::failure::Result;
use crate::process::output::Clip;

/// The oldest minor version whose permission profiles we have tested.
const OLDEST: (u32, u32) = (0, 177);
const INSTALL: &str = "`npm install -g @openai/codex`";
const RESTART: &str = "`patchwright engine stop`, so that the engine starts again with your environment";

fn brief(text: &str) -> String {
    Clip::of(&patchwright_core::redact::redact(text), 1200)
}

pub fn missing(choice: &AgentChoice) -> Problem {
    let program = choice.command.program();
    let install = if program == "codex" { format!("install it with {INSTALL}") } else { "install it".into() };
    Problem::new(
        format!("`{program}` is not installed, or is not on the engine's PATH"),
        format!("{install}; if PATH has changed, run {RESTART}"),
    )
}

pub fn signed_out() -> Problem {
    Problem::new("Codex is signed out", "run `codex login`")
}

fn too_old(what: String) -> Problem {
    Problem::new(
        format!("Codex is too old: {what}, and Patchwright needs {}.{} or later", OLDEST.0, OLDEST.1),
        format!("upgrade it with {INSTALL}"),
    )
}

/// The user agent is "CLIENT/VERSION (…". Another program that speaks the protocol may give none.
pub fn check_version(user_agent: &str) -> Result<Option<String>> {
    let version = user_agent.split_once('/').and_then(|(_, rest)| rest.split(' ').next()).unwrap_or_default();
    let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
    match numbers.next().flatten().zip(numbers.next().flatten()) {
        Some(found) if found < OLDEST => Err(too_old(format!("it is {}", brief(version)))),
        found => Ok(found.map(|_| brief(version))),
    }
}

pub fn refused(method: &str, refusal: &str) -> Problem {
    let hint = match refusal.contains("active writer") {
        true => "close the Codex session that has this task's thread open",
        false => "check that `codex` works by itself, and its config.toml",
    };
    Problem::new(format!("the agent refused `{method}`: {}", brief(refusal)), hint)
}

pub fn exited(name: &str, stderr: &str) -> Problem {
    let unknown = ["unexpected argument", "unrecognized subcommand", "Unknown feature flag"];
    match stderr.lines().find(|line| unknown.iter().any(|words| line.contains(words))) {
        Some(line) => too_old(format!("it says {:?}", line.trim())),
        None => Problem::new(
            format!("the agent {name} exited unexpectedly: {stderr}"),
            "its work so far is kept; `patchwright doctor` checks the agent",
        ),
    }
}

pub fn turn_failed(failure: &Failure) -> Problem {
    // The cause is a word, or an object with one key that holds the HTTP status.
    let (kind, status) = match &failure.codex_error_info {
        Value::Object(fields) => {
            fields.iter().next().map_or(("", None), |(kind, detail)| (kind, detail["httpStatusCode"].as_u64()))
        }
        word => (word.as_str().unwrap_or_default(), None),
    };
    let (cause, hint) = match (kind, status) {
        (_, Some(401)) | ("unauthorized", _) => {
            ("Codex is signed out, or its key was refused", "run `codex login`".into())
        }
        (kind, status) if status == Some(429) || kind.ends_with("LimitExceeded") => {
            ("the agent is rate-limited", "wait until the limit resets".into())
        }
        ("serverOverloaded" | "internalServerError", _) => {
            ("the model's provider is in trouble", "wait a little".into())
        }
        ("httpConnectionFailed" | "responseStreamConnectionFailed", None) => {
            ("the agent cannot reach its provider", "check the network".into())
        }
        _ if failure.message.contains("environment variable") => {
            ("the agent lacks a variable", format!("export it, and run {RESTART}"))
        }
        _ => ("the agent's turn failed", "its work so far is kept".into()),
    };
    Problem::new(format!("{cause}: {}", brief(&failure.message)), hint)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert_eq!(check_version("patchwright/0.177.4 (Debian 12.0.0; x86_64)").unwrap().unwrap(), "0.177.4");
        assert!(check_version("p/1.2.0-alpha (x)").is_ok() && check_version("other").unwrap().is_none());
        assert!(check_version("p/0.99.0 (x)").unwrap_err().message.contains("too old: it is 0.99.0"));
        assert!(exited("codex", "error: unexpected argument '--strict-config' found").message.contains("too old"));
    }

    #[test]
    fn failed_turns_name_their_cause() {
        for (info, cause) in [
            (json!({"responseTooManyFailedAttempts": {"httpStatusCode": 429}}), "rate-limited"),
            (json!("usageLimitExceeded"), "rate-limited"),
            (json!({"httpConnectionFailed": {"httpStatusCode": 401}}), "signed out"),
            (json!({"httpConnectionFailed": {"httpStatusCode": null}}), "cannot reach"),
            (json!("serverOverloaded"), "in trouble"),
            (json!("somethingNew"), "turn failed"),
        ] {
            assert!(
                turn_failed(&Failure { message: String::new(), codex_error_info: info }).message.contains(cause),
                "{cause}"
            );
        }
    }
}
