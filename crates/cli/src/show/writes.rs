//! The writes on a sheet, each with its full text and with what that text sets off.

use patchwright_core::Digest;
use patchwright_core::notice::consequences;
use patchwright_core::preview::Action;
use patchwright_core::pull::{CheckStatus, RemoteCheck};
use patchwright_core::remote::{Mutation, Upload};
use patchwright_protocol::view::Sheet;

use super::document::{Document, accent, bad, bold, dim, good, plain, warning};
use super::word;

pub fn actions(document: &mut Document, sheet: &Sheet) {
    let (actions, bar) = (sheet.preview.subject.actions(), dim(format!("{:>17}", "│ ")));
    let text = |digest: &Digest| sheet.texts.get(digest).map_or("", String::as_str);
    document.list("Will write", actions, |document, label, action| {
        document.field(label, [bold(action)]);
        let Action::Github(write) = action else { return };
        document.field("", [dim(format!("  in {}, as {}", write.remote.name, write.writer.login()))]);
        match &write.mutation {
            Mutation::CreatePull { title, body, .. }
            | Mutation::EditPull { title, body, .. }
            | Mutation::CheckRun { title, summary: body, .. } => {
                document.line([bar.clone(), bold(text(title))]);
                document.verbatim(&bar, plain, text(body));
            }
            Mutation::Review { body, comments, .. } => {
                document.verbatim(&bar, plain, text(body));
                for comment in comments {
                    document.field("", [accent(format!("on {}, line {}", comment.path, comment.line))]);
                    document.verbatim(&bar, plain, text(&comment.body));
                }
            }
            Mutation::Push { workflows, uploads, .. } => {
                if *workflows {
                    let words = "this changes workflow files, which run with the repository's secrets";
                    document.paragraph("", warning, words);
                }
                for Upload { path, oid, size } in uploads {
                    let detail = dim(format!(" ({}, {})", indicatif::HumanBytes(*size), oid.short()));
                    document.field("", [plain(format!("  uploads {path} to Git LFS")), detail]);
                }
            }
            other => other.texts().into_iter().for_each(|body| document.verbatim(&bar, plain, text(body))),
        }
    });
    if actions.iter().any(|action| action.mutation().is_some()) {
        let sends_commits = actions
            .iter()
            .any(|action| action.advances().is_some() || action.mutation().is_some_and(Mutation::is_merge));
        let messages = sheet.commits.iter().filter(|_| sends_commits).map(|commit| commit.message.as_str());
        let effects = consequences(actions.iter().flat_map(Action::texts).map(text).chain(messages));
        document.list("Its text", effects, |document, label, effect| document.field(label, [warning(effect)]));
    }
}

pub fn remote_checks(document: &mut Document, checks: &[RemoteCheck]) {
    if checks.is_empty() {
        document.field("CI", [warning("! none has reported on this head")]);
    }
    document.list("CI", checks, |document, label, check| {
        let (style, sign): (fn(String) -> _, _) = match check.status {
            CheckStatus::Passed => (good, '✓'),
            CheckStatus::Failed => (bad, '✗'),
            _ => (warning, '!'),
        };
        document
            .field(label, [style(format!("{sign} ")), plain(&check.name), style(format!(" {}", word(&check.status)))]);
    });
}
