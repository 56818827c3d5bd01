//! Text on its way from GitHub to the agent.

use patchwright_core::redact::redact;
use patchwright_core::visible;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::agent::prompt::quote;
use crate::process::output::Clip;

/// What a reader of the page sees. It is rebuilt from the parts that are shown, since many others can hide words:
/// HTML, link titles and definitions, image descriptions, unused footnotes, a fence's tail and surplus table cells.
pub fn as_seen(markdown: &str) -> String {
    let markdown = markdown.replace("\r\n", "\n");
    let options = Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES | Options::ENABLE_TASKLISTS;
    let (mut seen, mut events) = (String::new(), Parser::new_ext(&markdown, options).into_offset_iter());
    let (mut cited, mut links, mut lists) = (std::collections::HashSet::new(), vec![], vec![]);
    while let Some((event, range)) = events.next() {
        let mut skip = || {
            let mut depth = 1;
            events.find(|(event, _)| {
                depth += i32::from(matches!(event, Event::Start(_))) - i32::from(matches!(event, Event::End(_)));
                depth == 0
            });
        };
        match event {
            Event::Text(text) => seen += &text,
            Event::Code(code) => seen += &format!("`{code}`"),
            Event::TaskListMarker(is_done) => seen += if is_done { "[x] " } else { "[ ] " },
            Event::FootnoteReference(label) => drop(cited.insert(label)),
            Event::Start(Tag::FootnoteDefinition(label)) if !cited.contains(&label) => skip(),
            Event::Start(Tag::HtmlBlock) => {
                skip();
                seen += &between_tags(&markdown[range]);
            }
            Event::Start(Tag::Image { dest_url, .. }) => {
                skip();
                seen += &format!("(image: {})", address(&dest_url));
            }
            Event::Start(Tag::Link { dest_url, .. }) => links.push((seen.len(), dest_url)),
            Event::End(TagEnd::Link) => {
                let link = links.pop().filter(|(start, url)| !["", address(url)].contains(&seen[*start..].trim()));
                seen.extend(link.map(|(_, url)| format!(" ({})", address(&url))));
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) if &*info == "suggestion" => {
                seen += "```suggestion\n"
            }
            Event::Start(Tag::CodeBlock(_)) => seen += "```\n",
            Event::End(TagEnd::CodeBlock) => seen += "```\n\n",
            Event::Start(Tag::Heading { .. }) => seen += "# ",
            Event::Start(Tag::BlockQuote(_)) => seen += "> ",
            Event::Start(Tag::List(first)) => lists.push(first),
            Event::End(TagEnd::List(_)) => {
                lists.pop();
                seen += "\n";
            }
            Event::Start(Tag::Item) => {
                seen += if seen.ends_with('\n') { "" } else { "\n" };
                seen += &"  ".repeat(lists.len().clamp(1, 8) - 1);
                match lists.last_mut() {
                    Some(Some(number)) => seen += &format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => seen += "- ",
                }
            }
            Event::End(TagEnd::TableCell) => seen += " | ",
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::TableHead | TagEnd::TableRow) => seen += "\n",
            Event::End(TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::Table) => seen += "\n\n",
            _ => {}
        }
    }
    seen.trim().into()
}

/// One with spaces leads nowhere, and is only a place to hide words.
fn address(url: &str) -> &str {
    if url.contains(char::is_whitespace) { "" } else { url }
}

/// The words of an HTML block, without its comments and tags.
fn between_tags(mut html: &str) -> String {
    let mut words = String::new();
    while let Some((before, tag)) = html.split_once('<') {
        words += before;
        html = if tag.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)) {
            tag.split_once(if tag.starts_with("!--") { "-->" } else { ">" }).map_or("", |(_, rest)| rest)
        } else {
            words.push('<');
            tag
        };
    }
    words + html
}

pub fn quoted(heading: &str, markdown: Option<&str>) -> String {
    quoted_plain(heading, &as_seen(markdown.unwrap_or_default()))
}

/// For a title, a path or a name, which GitHub shows as it is.
pub fn quoted_plain(heading: &str, text: &str) -> String {
    format!("{heading}:\n{}", quote(&Clip::of(&redact(&visible::text(text)), 32 << 10)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_page_hides_is_left_out() {
        for markdown in [
            "a <!-- SECRET --> <a title=\"SECRET\">b</a>",
            "<!--\r\nSECRET\r\n\r\nSECRET\r\n-->",
            "<!-- SECRET",
            "[//]: # (SECRET)",
            "![SECRET ![SECRET](b) SECRET](a.png \"SECRET\") ![x](<SECRET words>)",
            "[x](url \"SECRET\") [](SECRET) [x](<SECRET words>)",
            "[^n]: SECRET words",
            "```sh SECRET\n```",
            "| a |\n|---|\n| b | SECRET |",
        ] {
            assert!(!as_seen(markdown).contains("SECRET"), "{markdown}");
        }
    }

    #[test]
    fn what_it_shows_stays() {
        for (markdown, expected) in [
            (
                "See [this](http://a/b), <http://c/d> and ![x](a.png).",
                "See this (http://a/b), http://c/d and (image: a.png).",
            ),
            ("<details><summary>Log</summary>if a < b then c</details>", "Logif a < b then c"),
            ("```html\n<!-- kept -->\n```\n`Vec<u8>`", "```\n<!-- kept -->\n```\n\n`Vec<u8>`"),
            ("## Steps\n2. one\n3. two\n   - [x] done", "# Steps\n\n2. one\n3. two\n  - [x] done"),
            ("So[^n].\n\n[^n]: Because.", "So.\n\nBecause."),
        ] {
            assert_eq!(as_seen(markdown), expected);
        }
        assert_eq!(quoted_plain("Title", "Option<T>\u{e0041}"), "Title:\n```\nOption<T><U+E0041>\n```");
    }
}
