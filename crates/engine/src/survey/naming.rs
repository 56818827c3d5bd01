//! A task's title and branch name, from any request.

use patchwright_core::{BranchName, TaskId};

/// At most `limit` characters, ending at a word where there is one.
pub fn shorten(text: &str, limit: usize) -> &str {
    let Some((end, _)) = text.char_indices().nth(limit) else { return text };
    if text[end..].starts_with(' ') {
        &text[..end]
    } else {
        text[..end].rsplit_once(' ').map_or(&text[..end], |(words, _)| words)
    }
}

pub fn title(request: &str) -> String {
    let first_line = request.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    // "# A heading" loses its mark, and "#12" keeps it.
    let line = first_line
        .trim_start_matches('#')
        .strip_prefix(' ')
        .unwrap_or(first_line)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    match shorten(&line, 72) {
        whole if whole == line => line,
        start => format!("{start}…"),
    }
}

/// The id makes it unique. Git cannot keep `patchwright/…` beside a branch named `patchwright`.
pub fn branch(title: &str, task: &TaskId, prefix_is_taken: bool) -> BranchName {
    let ascii = deunicode::deunicode_with_tofu(title, " ").to_ascii_lowercase();
    let words =
        ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    let slug = shorten(&words, 40).split_whitespace().chain([task.as_str()]).collect::<Vec<_>>().join("-");
    format!("patchwright{}{slug}", if prefix_is_taken { '-' } else { '/' })
        .try_into()
        .expect("only letters, digits and hyphens")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn name(request: &str) -> String {
        branch(&title(request), &"k3m9qz".parse().unwrap(), false).to_string()
    }

    #[test]
    fn names_stay_readable() {
        assert_eq!(name("\r\n# Fix: a..b.lock @{now}\r\nmore"), "patchwright/fix-a-b-lock-now-k3m9qz");
        assert_eq!(name("Größe ändern"), "patchwright/grosse-andern-k3m9qz");
        assert_eq!(name("???"), "patchwright/k3m9qz");
        assert_eq!(name(&"long words ".repeat(30)), "patchwright/long-words-long-words-long-words-long-k3m9qz");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn git_accepts_the_name_from_any_request(request in "(?s).{0,120}") {
            let name = name(&request);
            let reference = format!("refs/heads/{name}");
            prop_assert!(git2::Reference::is_valid_name(&reference) && name.len() < 60 && name.ends_with("k3m9qz"));
        }
    }
}
