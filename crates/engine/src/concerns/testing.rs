//! Finds tests that a change removes, skips or weakens, by the patterns of the common frameworks.

use std::collections::HashMap;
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
    let marks = r"#\[(?:cfg_attr\([^\n]*)?ignore|@(?:pytest\.mark|unittest)\.(?:skip|xfail|expectedFailure)|@(?:Disabled|Ignore)\b|\bXCTSkip";
    regex(&format!(
        r"{marks}|\b(?:it|test|describe|context|suite)\.(?:skip|only|todo|fails|failing)\b|\b[xf](?:it|describe|test)[ (]|\bt\.Skip|\bpytest\.(?:skip|xfail)\(|\.skipTest\("
    ))
});
/// At the start of its line, so that one in a comment is none.
static ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^\s*(?:await |return |with |try )?(?:\w+(?:\.|::))*(?:(?:prop_|debug_|XCT)?[Aa]ssert\w*|#?expect|raises|require\.\w+|t\.(?:Error|Fatal)\w*|t\.(?:is|not|true|false|throws|\w*[eE]qual))\b",
    )
});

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
        let names = |text: &str| -> Vec<String> {
            CASE.captures_iter(text)
                .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str().into()))
                .collect()
        };
        let (before, after) = (names(&file.before), names(&file.after));
        if before.is_empty() && after.is_empty() && !is_test_path(&file.path) {
            return;
        }
        self.files.extend((file.is_deleted && before.is_empty()).then(|| file.path.clone()));
        self.cases.add(&file.path, before, after);
        let assertions = |text: &str| {
            text.lines().filter(|line| ASSERTION.is_match(line)).map(|line| line.split_whitespace().collect()).collect()
        };
        self.assertions.add(&file.path, assertions(&file.before), assertions(&file.after));
        let [before, after] = [&file.before, &file.after].map(|text| SKIP.find_iter(text).count());
        self.skipping.extend((after > before).then(|| file.path.clone()));
    }

    /// A file that has lost whole tests is not named again for their assertions.
    pub fn findings(self) -> [(&'static str, Vec<String>); 3] {
        let (cases, mut assertions) = (self.cases.lost(), self.assertions.lost());
        assertions.retain(|(file, _)| {
            !self.files.contains(file) && cases.binary_search_by_key(&file, |(file, _)| file).is_err()
        });
        let weakened =
            assertions.chunk_by(|a, b| a.0 == b.0).map(|lost| format!("{} in {}", lost.len(), lost[0].0)).collect();
        let removed = cases.iter().map(|(file, name)| format!("{name} in {file}")).chain(self.files).collect();
        [("removes tests", removed), ("skips tests", self.skipping), ("removes or alters assertions", weakened)]
    }
}
