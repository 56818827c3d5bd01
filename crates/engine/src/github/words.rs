//! The text of a pull request that a task opens.

use patchwright_core::evidence::{Confinement, Evidence, Kind, ReviewReport, Status};
use patchwright_core::notice::harmless;

use crate::repo::mirror::Files;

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
                    "- `{}` {} on {}{place}{}",
                    evidence.name.replace('`', "'"),
                    status.words(),
                    evidence.commit.short(),
                    evidence.meaning().map(|meaning| format!("; {meaning}")).unwrap_or_default()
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
