//! The writes on a sheet, each with its full text and with what that text sets off.

use patchwright_core::notice::consequences;
use patchwright_core::preview::{Action, Subject};
use patchwright_core::remote::{Mutation, Upload};
use patchwright_protocol::view::Sheet;

use crate::outline::Outline;
use crate::outline::Tone::*;
use crate::{evidence, quantity};

pub fn actions(outline: &mut Outline, sheet: &Sheet) {
    let (actions, text) = (sheet.preview.subject.actions(), |digest| crate::sheet::text(sheet, digest));
    outline.list("Will write", actions, |outline, label, action| {
        outline.field(label, [Bold.say(action)]);
        let Action::Github(write) = action else { return };
        outline.field("", [Dim.say(format!("  in {}, as {}", write.remote.name, write.writer.login()))]);
        match &write.mutation {
            Mutation::CreatePull { title, body, .. }
            | Mutation::EditPull { title, body, .. }
            | Mutation::CheckRun { title, summary: body, .. } => {
                outline.quote(Bold.say(patchwright_core::visible::line(text(title))));
                outline.quote(Plain.say(text(body)));
            }
            Mutation::Review { body, comments, .. } => {
                outline.quote(Plain.say(text(body)));
                for comment in comments {
                    outline.field("", [Accent.say(format!("on {}, line {}", comment.path, comment.line))]);
                    outline.quote(Plain.say(text(&comment.body)));
                }
            }
            Mutation::Push { workflows, uploads, .. } => {
                if *workflows {
                    let words = "this changes workflow files, which run with the repository's secrets";
                    outline.paragraph("", Warning.say(words));
                }
                for Upload { path, oid, size } in uploads {
                    let detail = Dim.say(format!(" ({}, {})", quantity::bytes(*size), oid.short()));
                    outline.field("", [Plain.say(format!("  uploads {path} to Git LFS")), detail]);
                }
            }
            other => other.texts().into_iter().for_each(|body| outline.quote(Plain.say(text(body)))),
        }
    });
    if let Subject::Errand(errand) = &sheet.preview.subject
        && let Some(checks) = &errand.remote_checks
    {
        evidence::remote_checks(outline, checks);
        outline.field("", [Dim.say("as of when this was proposed")]);
    }
    if actions.iter().any(|action| action.mutation().is_some()) {
        let sends_commits = actions
            .iter()
            .any(|action| action.advances().is_some() || action.mutation().is_some_and(Mutation::is_merge));
        let messages = sheet.commits.iter().filter(|_| sends_commits).map(|commit| commit.message.as_str());
        let effects = consequences(actions.iter().flat_map(Action::texts).map(text).chain(messages));
        outline.list("Its text", effects, |outline, label, effect| outline.field(label, [Warning.say(effect)]));
    }
}
