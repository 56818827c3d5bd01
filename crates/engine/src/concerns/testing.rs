//! Finds tests that a change removes, skips or weakens, by the patterns of the common frameworks.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::repo::versions::Versions;

fn regex(pattern: &str) -> Regex {
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)").replace(r"\w", "[A-Za-z0-9_]")).expect("tested")
}

static TEST_PATH: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(^|/)([Tt]ests?|specs?|__tests__|testdata)([/.])|(^|/)test_[^/]*$|[._-](test|spec)s?\.\w+$|[a-z]Tests?\.\w+$",
    )
});
/// The one group that matches is the test's name.
static CASE: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"#\[(?:\w+::)*(?:test|rstest|test_case)\b[^\n]*\]\s*(?:#\[[^\n]*\]\s*)*(?:pub\s+)?(?:async\s+)?fn\s+(\w+)",
        r"\b(?:def|func)\s+([Tt]est\w*)\s*\(",
        r#"(?m)^[ \t]*[xf]?(?:it|test|specify)(?:\.\w+)*[ (]\s*(?:'([^'\n]+)'|"([^"\n]+)"|`([^`\n]+)`)"#,
        r"(?:@(?:Parameterized)?Test\b|\[(?:Fact|Theory|Test)\])[^\n]*\s*(?:[@\[][^\n]*\s*)*(?:[\w<>]+\s+)+(\w+)\s*\(",
    ];
    regex(&patterns.join("|"))
});
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    let marks = r"#\[(?:cfg_attr\([^\n]*)?(?:ignore|should_panic)|#\[cfg\((?:any\(\)|false)\)|\b(?:pytest\.mark|unittest)\.(?:skip|xfail|expectedFailure)|@(?:Disabled|Ignore)\b";
    let calls = r"\b(?:it|test|describe|context|suite|this)\.(?:skip|only|todo|fails|failing)\b|(?m:^)[ \t]*[xf](?:it|describe|test)[ (]|\bt\.Skip|\bpytest\.(?:skip|xfail)\(|\.skipTest\(|\bXCTSkip";
    regex(&format!("{marks}|{calls}"))
});
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    let calls = r"(?:prop_|debug_|XCT)?[Aa]ssert\w*|#?expect|raises|require\.\w+|t\.(?:Error|Fatal)\w*|t\.(?:is|not|true|false|throws|\w*[eE]qual)";
    // A chained `.expect("…")` is Rust's, and asserts nothing of interest.
    regex(&format!(
        r#"^\s*(?:(?:await |return |with |try )?(?:\w+(?:\.|::))*(?:{calls})\b|\.expect\((?:[^"]|"[^"]*",))"#
    ))
});
pub(super) static SOURCE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\.(rs|py|[cm]?[jt]sx?|go|java|kt|cs|swift|rb|sh|bash|php|c|cc|cpp)$"));
/// Only those that start a line, since a glob in a string looks like one.
static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?m)^[ \t]*(?:/\*(?s:.*?)\*/|(?://|#[ \t]|#[a-df-z])[^\n]*)"));
/// The names by which runners find a file.
static DISCOVERED: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(^|/)test_[^/]*\.py$|_test\.(py|go)$|\.(test|spec)\.\w+$|_spec\.rb$"));

/// The same before and after a formatter has been over it.
pub(super) fn unformatted(code: &str) -> String {
    let bare: String = code.split_whitespace().collect();
    bare.replace('\'', "\"").replace(",)", ")").replace(",]", "]").replace(",}", "}").trim_end_matches(';').into()
}

/// Each from its first line until its brackets are closed.
fn assertions(code: &str) -> Vec<String> {
    let (mut lines, mut found) = (code.lines(), vec![]);
    while let Some(first) = lines.find(|line| ASSERTION.is_match(line)) {
        let is_open = |text: &str| text.matches(['(', '[', '{']).count() > text.matches([')', ']', '}']).count();
        let (mut statement, mut rest) = (first.to_owned(), lines.clone().take(40));
        while let Some(line) = rest.next().filter(|_| is_open(&statement)) {
            statement += line;
        }
        found.push(unformatted(&statement));
    }
    found
}

pub(super) struct Case<'a> {
    pub name: &'a str,
    /// With the attributes and decorators above it, up to those of the next.
    pub whole: &'a str,
}

pub(super) fn cases(code: &str) -> Vec<Case<'_>> {
    let start = |at: usize| {
        // An empty line separates it from what is before.
        let line = code[..at].rfind('\n').map_or(0, |end| end + 1);
        let above = &code[code.floor_char_boundary(line.saturating_sub(2_000))..line];
        let marks = above
            .rsplit("\n\n")
            .next()
            .filter(|block| block.trim_start().starts_with(['@', '#']) && !CASE.is_match(block));
        line - marks.map_or(0, str::len)
    };
    let named = CASE
        .captures_iter(code)
        .filter_map(|found| Some((found.iter().skip(1).flatten().next()?.as_str(), start(found.get_match().start()))));
    let named: Vec<_> = named.collect();
    let ends = named.iter().skip(1).map(|(_, start)| *start).chain([code.len()]);
    named.iter().zip(ends).map(|((name, start), end)| Case { name, whole: &code[*start..end.max(*start)] }).collect()
}

pub fn is_test_path(path: &str) -> bool {
    TEST_PATH.is_match(path)
}

/// Each thing with the files that lost it, and how many the change has gained anywhere. So what only moves is not missed.
#[derive(Default)]
struct Balance(HashMap<String, (Vec<String>, usize)>);

impl Balance {
    fn add(&mut self, path: &str, before: Vec<String>, after: Vec<String>) {
        let mut counts = HashMap::<_, isize>::new();
        before.into_iter().for_each(|thing| *counts.entry(thing).or_default() -= 1);
        after.into_iter().for_each(|thing| *counts.entry(thing).or_default() += 1);
        for (thing, count) in counts.into_iter().filter(|(_, count)| *count != 0) {
            let (lost, gained) = self.0.entry(thing).or_default();
            lost.extend((count..0).map(|_| path.to_owned()));
            *gained += count.max(0).unsigned_abs();
        }
    }

    /// By file.
    fn lost(self) -> Vec<(String, String)> {
        let lost = |(thing, (files, gained)): (String, (Vec<String>, usize))| {
            files.into_iter().skip(gained).map(move |file| (file, thing.clone()))
        };
        let mut all: Vec<_> = self.0.into_iter().flat_map(lost).collect();
        all.sort();
        all
    }
}

#[derive(Default)]
pub struct Tests {
    cases: Balance,
    assertions: Balance,
    /// Deleted, with no test in them that has a name.
    files: Vec<String>,
    skipping: Vec<String>,
}

impl Tests {
    pub fn add(&mut self, file: &Versions) {
        let code = |path: &str, text| if SOURCE.is_match(path) { COMMENT.replace_all(text, "") } else { "".into() };
        let is_hidden = DISCOVERED.is_match(&file.old_path) && !DISCOVERED.is_match(&file.path);
        let (old, new) =
            (code(&file.old_path, &file.before), code(&file.path, if is_hidden { "" } else { &file.after }));
        let (before, after) = (cases(&old), cases(&new));
        if before.is_empty() && after.is_empty() && !is_test_path(&file.old_path) {
            return;
        }
        self.files.extend((file.is_deleted && before.is_empty()).then(|| file.path.clone()));
        // One that has only got another name is still there.
        let body = |case: &Case<'_>| unformatted(&case.whole.replacen(case.name, "", 1));
        let [old_names, new_names] =
            [&before, &after].map(|cases| cases.iter().map(|case| case.name).collect::<HashSet<_>>());
        let added: Vec<_> = after.iter().filter(|case| !old_names.contains(case.name)).collect();
        let renamed: HashSet<_> = added.iter().map(|case| body(case)).collect();
        let kept = before.iter().filter(|case| new_names.contains(case.name) || !renamed.contains(&body(case)));
        self.cases.add(
            &file.old_path,
            kept.map(|case| case.name.into()).collect(),
            after.iter().map(|case| case.name.into()).collect(),
        );
        self.assertions.add(&file.old_path, assertions(&old), assertions(&new));
        // A new test may say when it does not apply.
        let skips = |code: &str| SKIP.find_iter(code).count();
        let of_new_tests: usize =
            added.iter().filter(|case| !case.whole.contains(".only")).map(|case| skips(case.whole)).sum();
        self.skipping.extend((skips(&new) > skips(&old) + of_new_tests).then(|| file.path.clone()));
    }

    /// A file that has lost whole tests is not named again for their assertions.
    pub fn findings(self) -> [(&'static str, Vec<String>); 3] {
        let (mut cases, mut assertions) = (self.cases.lost(), self.assertions.lost());
        cases.dedup();
        assertions.retain(|(file, _)| {
            !self.files.contains(file) && cases.binary_search_by_key(&file, |(file, _)| file).is_err()
        });
        let weakened =
            assertions.chunk_by(|a, b| a.0 == b.0).map(|lost| format!("{} in {}", lost.len(), lost[0].0)).collect();
        let removed = cases.iter().map(|(file, name)| format!("{name} in {file}")).chain(self.files).collect();
        [("removes tests", removed), ("skips tests", self.skipping), ("removes or alters assertions", weakened)]
    }
}
