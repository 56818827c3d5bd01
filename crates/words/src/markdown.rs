//! Makes Markdown from outside safe to draw.

use patchwright_core::visible;
use pulldown_cmark::{Event, Options, Parser, Tag};

/// Nothing in the result loads or hides: an image is a link, HTML is text, and hidden characters show, also those
/// that are written as entities.
pub fn defused(markdown: &str) -> String {
    let source = visible::text(&markdown.replace("\r\n", "\n")).into_owned();
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
    let (mut safe, mut copied) = (String::with_capacity(source.len()), 0);
    for (event, mut range) in Parser::new_ext(&source, options).into_offset_iter() {
        let written = &source[range.clone()];
        let instead = match event {
            Event::Start(Tag::Image { .. }) => {
                range.end = range.start + 1;
                "Image: ".into()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_loads_and_nothing_hides() {
        for (given, drawn) in [
            ("See ![a chart](http://a.invalid/b.png).", "See Image: [a chart](http://a.invalid/b.png)."),
            ("![a][b]\n\n[b]: /c.png", "Image: [a][b]\n\n[b]: /c.png"),
            ("<img src=x> and <!-- psst -->", "&lt;img src=x> and &lt;!-- psst -->"),
            ("<div>\n![a](b)\n</div>", "&lt;div>\n!&#91;a](b)\n&lt;/div>"),
            ("a&#x202e;b&rlm;c &amp; d\u{202e}", "a&amp;#x202e;b&amp;rlm;c &amp; d<U+202E>"),
            ("`<b>` and\r\n```\n![a](b) &rlm;\n```", "`<b>` and\n```\n![a](b) &rlm;\n```"),
        ] {
            assert_eq!(defused(given), drawn);
        }
    }
}
