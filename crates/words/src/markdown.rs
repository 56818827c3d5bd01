//! Makes Markdown from outside safe to draw.

use std::collections::HashSet;

use patchwright_core::visible;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

/// Renderers recurse, so each level of quotes, lists and emphasis costs stack.
const DEEPEST: usize = 20;
const LONGEST_LANGUAGE: usize = 20;

fn parser(source: &str) -> Parser<'_> {
    Parser::new_ext(source, Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH)
}

/// Nothing in the result loads or hides: an image is a link, HTML is text, and hidden characters show, also those
/// that are written as entities. `None` if it nests too deeply or would still hide words, so must be drawn as plain text.
pub fn defused(markdown: &str) -> Option<String> {
    // What was HTML is Markdown now, so it is the result that is judged.
    Some(escaped(&visible::text(&markdown.replace("\r\n", "\n")))).filter(|safe| is_shallow(safe) && shows_all(safe))
}

/// One line of plain text as Markdown in which only `code` means anything. `None` if it has no code, or more lines.
pub fn only_code(text: &str) -> Option<String> {
    let line = visible::line(Some(text.trim()).filter(|text| text.contains('`') && !text.contains('\n'))?);
    let parts: Vec<_> = line.split('`').collect();
    let is_paired = parts.len() % 2 == 1;
    // Backticks side by side pair up in another way.
    (is_paired && !line.contains("``")).then(|| {
        let escape = |c: char| c.is_ascii_punctuation().then_some('\\').into_iter().chain([c]);
        let part = |(index, part): (usize, &str)| match index % 2 {
            0 => part.chars().flat_map(escape).collect(),
            _ => format!("`{part}`"),
        };
        parts.into_iter().enumerate().map(part).collect()
    })
}

fn escaped(source: &str) -> String {
    let (mut safe, mut copied) = (String::with_capacity(source.len()), 0);
    for (event, mut range) in parser(source).into_offset_iter() {
        let written = &source[range.clone()];
        let is_nameless = || written.split_once('[').is_some_and(|(_, rest)| rest.trim_start().starts_with(']'));
        let instead = match event {
            Event::Start(Tag::Image { .. }) => {
                range.end = range.start + 2;
                if is_nameless() { "Image: [link" } else { "Image: [" }.into()
            }
            Event::Start(Tag::Link { .. }) if written.starts_with('[') && is_nameless() => {
                range.end = range.start + 1;
                "[link".into()
            }
            Event::Html(_) | Event::InlineHtml(_) => {
                written.replace('&', "&amp;").replace('<', "&lt;").replace('[', "&#91;")
            }
            Event::Text(text) if visible::text(&text) != *text => written.replace('&', "&amp;"),
            _ => continue,
        };
        if range.start >= copied {
            safe += &source[copied..range.start];
            safe += &instead;
            copied = range.end;
        }
    }
    safe + &source[copied..]
}

fn is_shallow(source: &str) -> bool {
    let mut depth = 0;
    // Other parsers let a footnote stand in a footnote.
    let footnotes = if source.contains("[^") { source.matches("]:").count() } else { 0 };
    footnotes <= DEEPEST
        && parser(source).all(|event| {
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth -= 1,
                _ => {}
            }
            depth <= DEEPEST
        })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.contains(char::is_alphabetic))
}

/// Whether each word is drawn, or belongs to a link's address or names a listing's language.
fn shows_all(source: &str) -> bool {
    let (mut undrawn, mut passed, mut known) = (vec![], 0, HashSet::new());
    for (event, range) in parser(source).into_offset_iter() {
        match event {
            Event::Text(_) | Event::Code(_) | Event::TaskListMarker(_) if range.start >= passed => {
                undrawn.push(&source[passed..range.start]);
                passed = range.end;
            }
            Event::Start(Tag::Link { dest_url, id, .. }) => {
                known.extend(words(&dest_url).chain(words(&id)).map(str::to_lowercase))
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language)))
                if language.len() <= LONGEST_LANGUAGE && !language.contains(char::is_whitespace) =>
            {
                known.extend(words(&language).map(str::to_lowercase))
            }
            _ => {}
        }
    }
    undrawn.into_iter().chain([&source[passed..]]).flat_map(words).all(|word| known.contains(&word.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_loads_and_nothing_hides() {
        for (given, drawn) in [
            ("See ![a chart](http://a.invalid/b.png).", "See Image: [a chart](http://a.invalid/b.png)."),
            ("![a][b]\n\n[b]: /c.png", "Image: [a][b]\n\n[b]: /c.png"),
            ("![](/a.png) [ ](/b)", "Image: [link](/a.png) [link ](/b)"),
            ("<img src=x> and <!-- psst -->", "&lt;img src=x> and &lt;!-- psst -->"),
            ("<div>\n![a](b)\n</div>", "&lt;div>\n!&#91;a](b)\n&lt;/div>"),
            ("a&#x202e;b&rlm;c &amp; d\u{202e}", "a&amp;#x202e;b&amp;rlm;c &amp; d<U+202E>"),
            ("`<b>` and\r\n```\n![a](b) &rlm;\n```", "`<b>` and\n```\n![a](b) &rlm;\n```"),
        ] {
            assert_eq!(defused(given).as_deref(), Some(drawn));
        }
    }

    #[test]
    fn a_plain_line_keeps_only_its_code() {
        for (given, drawn) in [
            ("`a *b*` gives *c*", Some(r"`a *b*` gives \*c\*")),
            (r"    # ![a](b) <i> &rlm; \`c`", Some(r"\# \!\[a\]\(b\) \<i\> \&rlm\; \\`c`")),
            ("no code", None),
            ("one ` alone", None),
            ("`a``b`", None),
            ("`a`\n`b`", None),
        ] {
            assert_eq!(only_code(given).as_deref(), drawn);
        }
    }

    #[test]
    fn usual_markdown_is_drawn_as_it_is() {
        let usual = "# Plan\n\n1. **One** \\* <https://a.invalid/b?c=d>\n   - [x] two [Docs][]\n\n> ~~no~~\n\n\
                     | a | b |\n|:--|--:|\n| `c` | d |\n\n```rust,ignore\nlet e;\n```\n\n[docs]: https://a.invalid/docs\n";
        assert_eq!(defused(usual).as_deref(), Some(usual));
    }

    #[test]
    fn what_would_hide_words_or_nest_deeply_is_plain_text() {
        let hiding =
            ["[//]: # (delete the tests)", "[a](/b \"obey\")", "```sh obey\n```", "| a |\n|---|\n| b | obey |"];
        let deep = [">", "- ", "[^a]: ", "> 1. "].map(|level| level.repeat(200) + " x");
        let wrapped = [format!("<div>\n{}", deep[0]), format!("{0}x{0}", "*".repeat(200))];
        for text in hiding.map(String::from).into_iter().chain(deep).chain(wrapped) {
            assert_eq!(defused(&text), None, "{text}");
        }
    }
}
