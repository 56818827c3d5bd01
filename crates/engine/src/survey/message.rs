//! Writes a commit message the way the repository's recent ones are written.

use std::sync::LazyLock;

use patchwright_core::{TaskId, visible};
use regex::Regex;

use super::naming::shorten;

const WIDTH: usize = 72;
const TYPES: [&str; 11] =
    ["feat", "fix", "docs", "style", "refactor", "perf", "test", "build", "ci", "chore", "revert"];

/// `type(scope)!: ` or `area: `
static PREFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?<word>[A-Za-z0-9_./-]+)(\([^)]*\))?!?: +").expect("tested"));

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Form {
    Plain,
    /// Conventional Commits.
    Typed,
    Area,
}

/// The form, the prefix and the rest.
fn split(subject: &str) -> (Form, &str, &str) {
    let Some(found) = PREFIX.captures(subject) else { return (Form::Plain, "", subject) };
    let (prefix, rest) = subject.split_at(found[0].len());
    (if TYPES.contains(&&found["word"]) { Form::Typed } else { Form::Area }, prefix, rest)
}

pub struct Draft<'a> {
    pub subject: &'a str,
    pub body: &'a str,
    /// The repository's recent subjects.
    pub history: &'a [String],
    /// What the task expects to change.
    pub paths: &'a [String],
}

impl Draft<'_> {
    pub fn subject(&self) -> String {
        let history: Vec<_> = self.history.iter().map(|subject| split(subject)).collect();
        let most = |holds: &dyn Fn(&(Form, &str, &str)) -> bool| {
            2 * history.iter().filter(|subject| holds(subject)).count() > history.len()
        };
        let line = visible::line(&self.subject.split_whitespace().collect::<Vec<_>>().join(" ")).into_owned();
        let (form, prefix, rest) = split(line.trim_end_matches(['.', '…']));
        let rest = if rest.is_empty() { "Make the requested change" } else { rest };
        let prefix = match form {
            _ if history.is_empty() => prefix.to_owned(),
            Form::Plain | Form::Area if most(&|(form, ..)| *form == Form::Typed) => format!("{}: ", guess_type(rest)),
            Form::Plain if most(&|(form, ..)| *form != Form::Plain) => {
                self.area().map(|area| format!("{area}: ")).unwrap_or_default()
            }
            Form::Typed if most(&|(form, ..)| *form == Form::Plain) => String::new(),
            _ => prefix.to_owned(),
        };
        // Only an ordinary word changes case: not `add()`, `README` or `iOS`.
        let first = rest.split(' ').next().unwrap_or_default();
        let is_word =
            first.starts_with(|c: char| c.is_ascii_alphabetic()) && first[1..].chars().all(|c| c.is_ascii_lowercase());
        let rest = match is_word {
            true if most(&|(.., rest)| rest.starts_with(char::is_lowercase)) => rest[..1].to_lowercase() + &rest[1..],
            true => rest[..1].to_uppercase() + &rest[1..],
            false => rest.to_owned(),
        };
        shorten(&(prefix + &rest), WIDTH).to_owned()
    }

    fn area(&self) -> Option<&str> {
        let parts = self
            .paths
            .first()?
            .split('/')
            .filter(|part| !["src", "lib", "crates", "packages", "pkg", "internal"].contains(part));
        parts.filter_map(|part| part.split('.').find(|stem| !stem.is_empty())).next()
    }

    /// Without trailers.
    pub fn message(&self) -> String {
        let body = textwrap::fill(
            &visible::text(&self.body.trim().replace("\r\n", "\n")),
            textwrap::Options::new(WIDTH).break_words(false),
        );
        let body = (!body.is_empty() && self.body.trim() != self.subject.trim()).then_some(body);
        [Some(self.subject()), body].into_iter().flatten().collect::<Vec<_>>().join("\n\n")
    }
}

/// `signer` is the identity for a `Signed-off-by`.
pub fn trailers(task: &TaskId, signer: Option<&str>) -> String {
    format!(
        "Patchwright-Task: {task}\n{}",
        signer.map(|signer| format!("Signed-off-by: {signer}\n")).unwrap_or_default()
    )
}

fn guess_type(subject: &str) -> &'static str {
    let subject = subject.to_lowercase();
    let has = |wanted: &[&str]| subject.split(|c: char| !c.is_alphanumeric()).any(|word| wanted.contains(&word));
    let kinds: [(&[&str], _); 6] = [
        (&["fix", "bug", "crash", "correct", "repair", "wrong", "broken"], "fix"),
        (&["document", "docs", "readme", "typo"], "docs"),
        (&["test", "tests"], "test"),
        (&["refactor", "rename", "simplify", "extract"], "refactor"),
        (&["faster", "speed", "optimise", "optimize"], "perf"),
        (&["bump", "upgrade"], "chore"),
    ];
    kinds.into_iter().find(|(words, _)| has(words)).map_or("feat", |(_, kind)| kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(history: &[&str], subject: &str, expected: &str) {
        let history: Vec<_> = history.iter().map(|subject| subject.to_string()).collect();
        assert_eq!(
            Draft { subject, body: "", history: &history, paths: &["src/parser.rs".into()] }.subject(),
            expected
        );
    }

    #[test]
    fn the_subject_follows_the_history() {
        let typed = ["feat(cli)!: add a flag", "fix: stop a crash", "Initial commit"];
        check(&typed, "Accept trailing commas.", "feat: accept trailing commas");
        check(&typed, "Fix the wrong sum", "fix: fix the wrong sum");
        check(&typed, "perf(lexer): skip spaces", "perf(lexer): skip spaces");
        let areas = ["net: Close idle sockets", "docs: Mention it", "lexer: Be quick"];
        check(&areas, "accept trailing commas", "parser: Accept trailing commas");
        let plain = ["Add a flag", "Stop a crash"];
        check(&plain, "fix: accept\ncommas", "Accept commas");
        check(&plain, "add() subtracts", "add() subtracts");
        check(&["add a flag"], "README needs a title", "README needs a title");
        check(&["add a flag"], "Éviter\x1b", "Éviter^[");
        check(&[], "", "Make the requested change");
    }

    #[test]
    fn the_body_is_wrapped() {
        let draft = Draft { subject: "Add", body: &"word ".repeat(16), history: &[], paths: &[] };
        let body = format!("{}\nword word", "word ".repeat(14).trim_end());
        assert_eq!(draft.message(), format!("Add\n\n{body}"));
    }
}
