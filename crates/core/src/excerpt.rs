//! Picks the part of a long log that says what failed. Test runners often say it in the middle.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

const LONGEST_LINE: usize = 240;
const BEFORE: usize = 2;
const AFTER: usize = 12;

/// How compilers and test runners start to report a failure. A test's name that holds "error" is not one.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let starts = r"not ok |FAIL|--- FAIL|ERROR|E  |error[:\[ ]|fatal:|panic:|Traceback |npm ERR!|##\[error\]|✗|✕|✘|✖|×|●|[A-Za-z]*(?:Error|Exception)(?: \[[A-Z_]+\])?:|[0-9]+\) |[0-9]+:[0-9]+ +error |rspec \./";
    Regex::new(&format!(
        r"^[ \t]*(?:{starts})|panicked at |: (?:fatal )?error[: ]|\.\.\. FAIL|:[0-9]+:[0-9]+: [A-Z]+[0-9]+ "
    ))
    .expect("tested")
});

/// At most `most` of the log's lines: the first failures with what follows them, and the end. Gaps are marked.
pub fn excerpt(log: &str, most: usize) -> String {
    let lines: Vec<_> = log.lines().collect();
    let mut kept = vec![false; lines.len()];
    let failures = (0..lines.len()).filter(|index| FAILURE.is_match(lines[*index]));
    let around = failures.flat_map(|index| index.saturating_sub(BEFORE)..lines.len().min(index + 1 + AFTER));
    let from_end = (0..lines.len()).rev();
    let mut count = 0;
    for index in from_end.clone().take(most / 3).chain(around).chain(from_end) {
        if count == most {
            break;
        }
        count += usize::from(!std::mem::replace(&mut kept[index], true));
    }
    let (mut shown, mut start) = (vec![], 0);
    for run in kept.chunk_by(|one, next| one == next) {
        match run[0] {
            true => shown.extend(lines[start..start + run.len()].iter().map(|line| shorten(line))),
            false => shown.push(format!("[{} left out]", crate::problem::counted(run.len(), "line"))),
        }
        start += run.len();
    }
    shown.join("\n")
}

/// The lines that report a failure.
pub fn failures(log: &str) -> Vec<&str> {
    log.lines().filter(|line| FAILURE.is_match(line)).collect()
}

static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([0-9]+) (?:tests? )?(?:failing|failed|failures?|errors?)(?-u:\b)|(?:fail |(?:[Ff]ailures|[Ee]rrors|[Ff]ailed)[=:] ?)([0-9]+)").expect("tested")
});

/// The sum of the failures that its summaries count.
fn counted(log: &str) -> u64 {
    let numbers = COUNT.captures_iter(log).filter_map(|found| found.get(1).or(found.get(2))?.as_str().parse().ok());
    numbers.fold(0, u64::saturating_add)
}

/// What differs from run to run, or moves when code is added: numbers, times, addresses and temporary names.
static NOISE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\(?[0-9.]+ ?m?s\)?|0x[0-9a-f]+|/(?:tmp|tasks)/\S*|[0-9]+|\s+").expect("tested"));

/// Whether `log` reports a failure that `other` does not, or more of them. In a form that is not known, any new line is one.
pub fn has_new_failures(log: &str, other: &str) -> bool {
    let (own, others) = match failures(log) {
        none if none.is_empty() => (log.lines().collect(), other.lines().collect()),
        own => (own, failures(other)),
    };
    let mut known = HashMap::<_, isize>::new();
    others.into_iter().for_each(|line| *known.entry(NOISE.replace_all(line, "")).or_default() += 1);
    let is_new = |line| {
        let left = known.entry(NOISE.replace_all(line, "")).or_default();
        *left -= 1;
        *left < 0
    };
    counted(log) > counted(other) || own.into_iter().any(is_new)
}

fn shorten(line: &str) -> String {
    line.char_indices().nth(LONGEST_LINE).map_or_else(|| line.into(), |(end, _)| format!("{}…", &line[..end]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_in_the_middle_is_kept_with_the_end() {
        let passing = "ok 1 - throws an error: it does\n".repeat(1000);
        let log = format!("{passing}  not ok 2 - adds\n  expected: 5\n{passing}# fail 1\n");

        let shown = excerpt(&log, 24);

        assert!(shown.starts_with("[998 lines left out]\nok 1") && shown.contains("not ok 2 - adds\n  expected: 5\n"));
        assert!(shown.ends_with("# fail 1") && shown.lines().count() == 24 + 2, "{shown}");
    }

    #[test]
    fn only_a_failure_that_the_other_log_lacks_is_new() {
        let base =
            "ok 1 - a\nnot ok 2 - b (12ms)\nsrc/x.c:4:1: error: no\nFAILED test_p[1] - /tmp/pytest-a/x\ntook 1.2s";
        let moved =
            "ok 1 - a\nok 2 - new\nnot ok 3 - b\nsrc/x.c:9:1: error: no\nFAILED test_p[1] - /tmp/pytest-b/x\nbye";
        assert!(!has_new_failures(moved, base) && !has_new_failures("not ok 1 - b", base));
        assert!(has_new_failures(&format!("not ok 1 - a\n{base}"), base));
        assert!(has_new_failures(&format!("FAILED test_p[2] - /tmp/y\n{base}"), base));
        assert!(has_new_failures("sum is wrong\n", "product is wrong\n") && !has_new_failures("", "anything"));
    }

    #[test]
    fn one_more_failure_is_found_in_each_form() {
        for (before, more) in [
            ("  1) adds\n  AssertionError [ERR_ASSERTION]: no\n    at a\n    at b\n    at c", "  2) subtracts"),
            ("a.js\n  1:1  error  No x  no-x\n\n✖ 1 problem", "  9:1  error  No y  no-y"),
            ("a.py:1:1: F401 unused\nDone", "b.py:2:1: E711 comparison"),
            ("FAIL all\n2 failing", "1 failing"),
            ("sum is wrong\na\nb\nc", "product is wrong"),
        ] {
            let after = format!("{more}\n{before}");
            assert!(has_new_failures(&after, before) && !has_new_failures(before, &after), "{more}");
        }
    }

    #[test]
    fn a_short_log_is_whole_and_a_long_line_is_cut() {
        assert_eq!(excerpt("a\nb\n", 5), "a\nb");
        assert_eq!(excerpt("1\n2\n3\n4\n", 2), "[2 lines left out]\n3\n4");
        assert_eq!(excerpt(&"é".repeat(300), 5), "é".repeat(240) + "…");
    }
}
