//! The issues and pull requests that a description says it depends on, or closes.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::id::RepositoryName;
use crate::link::Address;
use crate::notice::{ISSUE, closings};

/// Far above what people write.
const MOST: usize = 100;

/// Templates keep their examples in comments and code.
static NOT_SAID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->|```.*?```|`[^`\n]*`").expect("tested"));
static ONE: LazyLock<Regex> = LazyLock::new(|| Regex::new(&format!("(?i){ISSUE}")).expect("tested"));
static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[[^\]\n]*\]\((?<target>[^)\s]*)\)").expect("tested"));
/// A reference follows at once, and the rest of its sentence may hold more. Or a list follows.
static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?<not>(?:not|no longer|n['’]t)[ \t]+)?(?-u:\b)(?:depend(?:s|ent|ing)?[ -](?:up)?on|blocked[ -](?:by|on)|stacked on|on top of)";
    let sentence = format!(r"(?:[\s:*_<(]|PRs?|issues?|pull requests?)*(?:{ISSUE})(?:[^.;!?\n]|[.?][^\s])*");
    let list = r"[ \t:*_]*\s*(?:\n[ \t]*(?:[-*+]|[0-9]+[.)])[ \t][^\n]*)+";
    Regex::new(&format!("(?i){words}(?:(?<list>{list})|{sentence})")).expect("tested")
});

/// On the host of the text that holds it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    /// Absent for the text's own.
    pub repository: Option<RepositoryName>,
    pub number: u64,
}

fn parse(text: &str) -> Option<Reference> {
    match text.to_ascii_lowercase().trim_start_matches('#').trim_start_matches("gh-").parse() {
        Ok(number) => Some(Reference { repository: None, number }),
        Err(_) => text
            .parse()
            .ok()
            .and_then(|address: Address| Some(Reference { repository: Some(address.name), number: address.number? })),
    }
}

fn distinct(found: impl Iterator<Item = Reference>) -> Vec<Reference> {
    std::collections::BTreeSet::from_iter(found.take(MOST)).into_iter().collect()
}

pub fn dependencies(body: &str) -> Vec<Reference> {
    let said = NOT_SAID.replace_all(body, "");
    let said = LINK.replace_all(&said, "$target ");
    let named = |phrase: regex::Captures<'_>| -> Vec<_> {
        let text = phrase.get_match().as_str();
        match phrase.name("list") {
            Some(_) => text.lines().filter_map(|item| parse(ONE.find(item)?.as_str())).collect(),
            None => ONE.find_iter(text).filter_map(|one| parse(one.as_str())).collect(),
        }
    };
    distinct(DEPENDENCY.captures_iter(&said).filter(|phrase| phrase.name("not").is_none()).flat_map(named))
}

pub fn closed_by(body: &str) -> Vec<Reference> {
    distinct(closings(&NOT_SAID.replace_all(body, "")).filter_map(|issue| parse(&issue)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dependencies_are_read_as_people_write_them() {
        for (body, expected) in [
            ("Depends on #12.", "12"),
            ("**Blocked by:** #3, #4 and acme/api#5; see #6", "3 4 acme/api#5"),
            ("depends on\r\n- [ ] #1\r\n- [x] https://github.com/acme/api/pull/2\r\n\r\nFixes #9", "1 acme/api#2"),
            ("Stacked on PR #7, depends-on: GH-7", "7"),
            ("Blocked on [#1](https://github.com/a/b/pull/1), [the fix](https://github.com/a/b/pull/2)", "a/b#1 a/b#2"),
            ("Depends on:\n- #9 parser, like #8\n- #1 lexer\nSee #7", "1 9"),
            (
                "Breaking: probably not\n\nDepends on #9 (merged), https://github.com/a/b/pull/2/files and #1. See #7",
                "1 9 a/b#2",
            ),
            ("Doesn’t depend on #1", ""),
            ("Depends on <https://github.com/a/b/pull/1> (#2) and pull request #3", "2 3 a/b#1"),
            ("Depends on:\n1. #4\n2. #5", "4 5"),
            ("No longer blocked by #1. It isn't blocked by #2. Unblocked by #3.", ""),
            ("<!-- Depends on #1 -->\n```\ndepends on #2\n```\n`depends on #3`", ""),
            ("It depends on the weather, see #4", ""),
        ] {
            let show = |found: &Reference| match &found.repository {
                Some(name) => format!("{name}#{}", found.number),
                None => found.number.to_string(),
            };
            assert_eq!(dependencies(body).iter().map(show).collect::<Vec<_>>().join(" "), expected, "{body}");
        }
    }
}
