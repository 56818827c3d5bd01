//! What a text does on GitHub beside being read: whom it notifies, and which issues it closes.

use std::sync::LazyLock;

use regex::Regex;

use crate::Digest;

/// GitHub's limit, less room for a marker.
pub const LONGEST: usize = 65_000;

/// The ways in which a text names an issue or a pull request.
pub(crate) const ISSUE: &str =
    r"(?:[A-Za-z0-9_.-]+/[A-Za-z0-9_.-]+)?#[0-9]+|GH-[0-9]+|https?://[^ \n]+/(?:issues|pull)/[0-9]+";

/// Code is not treated apart: GitHub's idea of where it starts and ends need not be ours.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<before>^|[^A-Za-z0-9])(?:@|&#0*64;|&#[xX]0*40;|&commat;)(?<name>[A-Za-z0-9][A-Za-z0-9/-]*)")
        .expect("tested")
});
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?i)\b(?<verb>close[sd]?|fix(?:e[sd])?|resolve[sd]?)[:*_\s]+(?<issue>{ISSUE})"))
        .expect("tested")
});

/// For a commit message, where an `@` is mostly code.
pub fn without_closings(text: &str) -> String {
    CLOSING.replace_all(text, "$verb what is in $issue").into_owned()
}

/// For text that a model or Patchwright wrote: it notifies nobody, closes nothing, hides nothing, and fits.
pub fn harmless(text: &str) -> String {
    let quiet = MENTION.replace_all(text, "$before＠$name").replace("<!--", "&lt;!--");
    let text = without_closings(&quiet);
    text.char_indices().nth(LONGEST).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}

/// Ends a body with a marker made from `identity`, by which a read can find it among others with the same words.
pub fn marked(body: &str, identity: &impl serde::Serialize) -> String {
    format!("{}\n\n<!-- patchwright:{} -->", body.trim_end(), &Digest::of_value(&(identity, body)).as_str()[..32])
}

/// A body without the marker at its end, if it has one.
pub fn unmarked(body: &str) -> &str {
    let is_marker =
        |rest: &str| rest.strip_suffix(" -->").is_some_and(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit()));
    body.trim_end()
        .rsplit_once("<!-- patchwright:")
        .filter(|(_, rest)| is_marker(rest))
        .map_or(body, |(text, _)| text.trim_end())
}

pub fn is_marked(body: &str) -> bool {
    body.contains("<!-- patchwright:")
}

/// The issues that a text closes, as it names them.
pub fn closings(text: &str) -> impl Iterator<Item = String> {
    CLOSING.captures_iter(text).map(|closing| closing["issue"].to_owned())
}

/// For a sheet: "notifies @a", "closes #12".
pub fn consequences<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut found = vec![];
    for text in texts {
        found.extend(MENTION.captures_iter(text).map(|mention| format!("may notify @{}", &mention["name"])));
        found.extend(closings(text).map(|issue| format!("closes {issue} when merged")));
    }
    found.sort();
    found.dedup();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOUD: &str = "@ceo (@acme/all) &#64;x `@y`: Fixes #7, resolves: acme/api#8, **closed** https://github.com/a/b/issues/9. Mail a@b.c, see #10.";

    #[test]
    fn a_sheet_names_every_mention_and_closing() {
        let closings =
            ["#7", "acme/api#8", "https://github.com/a/b/issues/9"].map(|issue| format!("closes {issue} when merged"));
        let mentions = ["acme/all", "ceo", "x", "y"].map(|name| format!("may notify @{name}"));
        assert_eq!(consequences([LOUD]), [&closings[..], &mentions].concat());
    }

    #[test]
    fn what_we_write_has_none() {
        let text = harmless(&format!("{LOUD} @@twice <!-- hidden -->"));
        assert_eq!(consequences([text.as_str()]), [""; 0]);
        assert!(text.contains("Fixes what is in #7") && text.contains("a@b.c, see #10") && !text.contains("<!--"));
        assert_eq!(harmless(&"é".repeat(70_000)).chars().count(), LONGEST + 1);
    }

    #[test]
    fn a_marker_is_steady_and_its_own() {
        assert_eq!(marked("Done.", &1), marked("Done.", &1));
        assert_ne!(marked("Done.", &1), marked("Done.", &2));
    }
}
