//! Text on its way from GitHub to the agent, and from the task to GitHub.

use patchwright_core::evidence::{Confinement, Evidence, Kind, ReviewReport, Status};
use patchwright_core::notice::harmless;
use pulldown_cmark::{Event, Parser, Tag};

use crate::agent::prompt::quote;
use crate::repo::mirror::Files;

/// What a reader of the page sees. HTML, link definitions and image descriptions can all hide words from them.
pub fn as_seen(markdown: &str) -> String {
    let markdown = markdown.replace("\r\n", "\n");
    let events = Parser::new(&markdown).into_offset_iter();
    let mut hidden: Vec<_> =
        events.reference_definitions().iter().map(|(_, definition)| (definition.span.clone(), String::new())).collect();
    for (event, range) in events {
        match event {
            Event::InlineHtml(_) => hidden.push((range, String::new())),
            Event::Start(Tag::HtmlBlock) => hidden.push((range.clone(), between_tags(&markdown[range]))),
            Event::Start(Tag::Image { dest_url, .. }) => hidden.push((range, format!("(image: {dest_url})"))),
            _ => {}
        }
    }
    hidden.sort_by_key(|(range, _)| range.start);
    let (mut seen, mut from) = (String::new(), 0);
    for (range, replacement) in hidden {
        if range.start >= from {
            seen.extend([&markdown[from..range.start], &replacement]);
            from = range.end;
        }
    }
    seen += &markdown[from..];
    patchwright_core::visible::text(seen.trim()).into_owned()
}

/// The words of an HTML block, without its comments and tags.
fn between_tags(mut html: &str) -> String {
    let mut words = String::new();
    while let Some((before, tag)) = html.split_once('<') {
        words += before;
        html = tag.split_once(if tag.starts_with("!--") { "-->" } else { ">" }).map_or("", |(_, rest)| rest);
    }
    words + html
}

pub fn quoted(heading: &str, markdown: Option<&str>) -> String {
    let text = crate::process::output::Clip::of(
        &patchwright_core::redact::redact(&as_seen(markdown.unwrap_or_default())),
        32 << 10,
    );
    format!("{heading}:\n{}", quote(&text))
}

pub fn template(files: &dyn Files) -> String {
    let is_template = |path: &&String| {
        ["", ".github/", "docs/"]
            .iter()
            .any(|place| path.eq_ignore_ascii_case(&format!("{place}pull_request_template.md")))
    };
    files.paths().iter().find(is_template).map(|path| files.text(path)).unwrap_or_default()
}

pub struct Body<'a> {
    pub template: &'a str,
    pub summary: &'a str,
    /// Such as "Closes #12". It is the only part that may close anything, and the sheet says so.
    pub link: Option<String>,
    pub evidence: &'a [&'a Evidence],
    pub review: &'a ReviewReport,
}

impl Body<'_> {
    /// Each part goes under the template's heading for it, if there is one. No box is ticked.
    pub fn text(&self) -> String {
        let mut parts = [
            (Some(harmless(self.summary)), &["summary", "description", "what", "change", "overview"][..], ""),
            (Some(harmless(&self.checks())), &["test", "verif", "check"][..], "## Verification\n\n"),
            (self.link.clone(), &["issue", "related", "link", "context"][..], ""),
        ];
        let mut body = String::new();
        for line in harmless(&without_comments(self.template)).lines() {
            body += &format!("{line}\n");
            let heading = line.to_lowercase();
            let is_for = |words: &[&str]| {
                line.starts_with('#')
                    && !heading.contains("checklist")
                    && words.iter().any(|word| heading.contains(word))
            };
            if let Some(text) = parts
                .iter_mut()
                .rev()
                .find(|(text, words, _)| text.is_some() && is_for(words))
                .and_then(|(text, ..)| text.take())
            {
                body += &format!("\n{text}\n\n");
            }
        }
        while body.contains("\n\n\n") {
            body = body.replace("\n\n\n", "\n\n");
        }
        let [summary, checks, link] = parts.map(|(text, _, heading)| text.map(|text| format!("{heading}{text}")));
        [summary, link, Some(body), checks]
            .into_iter()
            .flatten()
            .map(|part| part.trim().to_owned())
            .filter(|part| !part.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    pub fn checks(&self) -> String {
        let line = |evidence: &&Evidence| match (evidence.status, &evidence.run) {
            (Status::Absent, _) => "- No checks were found, so nothing has tested this change.".into(),
            (status, run) => {
                let place = if run.as_ref().is_some_and(|run| run.confinement == Confinement::Unconfined) {
                    ", unconfined"
                } else {
                    ""
                };
                format!(
                    "- `{}` {} on {}{place}",
                    evidence.name.replace('`', "'"),
                    status.words(),
                    evidence.commit.short()
                )
            }
        };
        let findings =
            self.review.findings.iter().map(|finding| format!("  - {}: {}", finding.location, finding.problem));
        let checks = self.evidence.iter().filter(|evidence| evidence.kind == Kind::Check).map(line);
        checks
            .chain([format!("- Review by a model: {}", self.review.summary)])
            .chain(findings)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// A template's comments are for whoever fills it in.
fn without_comments(template: &str) -> String {
    let mut parts = template.split("<!--");
    let kept = parts.next().into_iter().chain(parts.map(|part| part.split_once("-->").map_or("", |(_, rest)| rest)));
    kept.collect::<String>().replace("\r\n", "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_page_hides_is_left_out_and_code_stays() {
        let markdown = "Fix <!-- SECRET --> it <a title=\"SECRET\">now</a>\r\n\r\n<!--\nSECRET\n\nSECRET\n-->\n\n[//]: # (SECRET)\n\n![SECRET](a.png)\n\n\
            <details><summary>Log</summary>\n\n```html\n<!-- kept -->\n```\n\n`Vec<u8>`\u{e0041}\n\n<!-- SECRET";
        let seen = as_seen(markdown);

        assert!(!seen.contains("SECRET"), "{seen}");
        assert!(
            ["Fix  it now", "(image: a.png)", "Log", "<!-- kept -->", "`Vec<u8>`<U+E0041>"]
                .iter()
                .all(|words| seen.contains(words)),
            "{seen}"
        );
    }

    #[test]
    fn the_body_follows_the_template_and_only_the_link_closes() {
        let review = ReviewReport { summary: "Fine, @ceo.".into(), findings: vec![] };
        let body = |template| {
            Body {
                template,
                summary: "Adds. Fixes #3.",
                link: Some("Closes #12".into()),
                evidence: &[],
                review: &review,
            }
            .text()
        };

        assert_eq!(
            body(""),
            "Adds. Fixes what is in #3.\n\nCloses #12\n\n## Verification\n\n- Review by a model: Fine, ＠ceo."
        );
        assert_eq!(
            body(
                "## What changed\r\n<!-- say -->\r\n## Related issue\n## How was it tested?\n## Checklist\n- [ ] Docs\n"
            ),
            "## What changed\n\nAdds. Fixes what is in #3.\n\n## Related issue\n\nCloses #12\n\n## How was it tested?\n\n- Review by a model: Fine, ＠ceo.\n\n## Checklist\n- [ ] Docs"
        );
    }
}
