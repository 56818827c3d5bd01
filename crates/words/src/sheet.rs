//! An approval sheet: everything that the digest covers.

use patchwright_core::Digest;
use patchwright_core::approval::Status;
use patchwright_core::evidence::Confinement;
use patchwright_core::policy::Capability;
use patchwright_core::preview::{Action, Class, Escalation, EscalationKind, Launch, Subject};
use patchwright_core::problem::counted;
use patchwright_core::remote::Mutation;
use patchwright_protocol::view::Sheet;

use crate::outline::Tone::*;
use crate::outline::{Block, Outline};
use crate::{changes, contract, evidence, writes};

pub fn text<'a>(sheet: &'a Sheet, digest: &Digest) -> &'a str {
    sheet.texts.get(digest).map_or("", String::as_str)
}

/// What the operator decides on, as in "Review plan".
pub fn noun(class: Class) -> &'static str {
    match class {
        Class::Preparation => "plan",
        Class::Runtime => "request",
        Class::Command => "command",
        Class::Delivery => "delivery",
        Class::Merge => "merge",
    }
}

/// The title and body of the pull request that it would open.
pub fn pull_request(sheet: &Sheet) -> Option<(&str, &str)> {
    let Subject::Delivery(delivery) = &sheet.preview.subject else { return None };
    delivery.actions.iter().find_map(|action| match action.mutation()? {
        Mutation::CreatePull { title, body, .. } => Some((text(sheet, title), text(sheet, body))),
        _ => None,
    })
}

/// All of it, in the order in which a terminal prints it: the writes come last, next to the question.
pub fn whole(sheet: &Sheet) -> Outline {
    Outline::of(|outline| {
        if sheet.approval.status != Status::Pending {
            outline.paragraph("Status", Warning.say(sheet.approval.status.words()));
        }
        if !matches!(sheet.preview.subject, Subject::Preparation(_) | Subject::Errand(_)) {
            outline.field("Task", [Plain.say(&sheet.approval.title)]);
        }
        place(outline, sheet);
        request(outline, sheet);
        subject(outline, sheet, true);
        writes::actions(outline, sheet);
        if !sheet.preview.subject.actions().is_empty() {
            let words = "once, within 10 minutes of your decision, and only if none of this has changed";
            outline.paragraph("Valid", Dim.say(words));
        }
        outline.field("Digest", [Dim.code(&sheet.approval.digest)]);
    })
}

/// All of it under headings, for a page that is read from the top. The warnings are there, before any scrolling.
pub fn sections(sheet: &Sheet) -> Vec<(&'static str, Outline)> {
    let heading = match sheet.preview.subject {
        Subject::Preparation(_) => "Contract",
        Subject::Runtime(_) | Subject::Command(_) => "Request",
        _ => "Change and evidence",
    };
    let sections = [
        ("", Outline::of(|outline| target(outline, sheet))),
        ("Writes", Outline::of(|outline| writes::actions(outline, sheet))),
        (heading, Outline::of(|outline| subject(outline, sheet, false))),
        ("Asked for", Outline::of(|outline| request(outline, sheet))),
        ("Terms", Outline::of(|outline| terms(outline, sheet))),
    ];
    sections.into_iter().filter(|(_, outline)| !outline.0.is_empty()).collect()
}

fn place(outline: &mut Outline, sheet: &Sheet) {
    if sheet.github.as_ref().is_none_or(|link| link.has_clone) {
        outline.field("Repository", [Plain.code(sheet.preview.repository.display())]);
    }
    if let Some(link) = &sheet.github {
        outline.field("On GitHub", [Plain.code(&link.remote)]);
    }
}

fn target(outline: &mut Outline, sheet: &Sheet) {
    place(outline, sheet);
    let (mut branches, mut capabilities) = (vec![], vec![]);
    for action in sheet.preview.subject.actions() {
        let needed = match action {
            Action::Github(write) => write.mutation.capabilities(),
            Action::AdvanceBranch { branch, .. } => {
                let is_merge = sheet.approval.class == Class::Merge;
                vec![(if is_merge { Capability::Merge } else { Capability::Deliver }, branch.to_string())]
            }
        };
        for (capability, subject) in needed {
            if capability == Capability::Github {
                capabilities.push(format!("{capability}:{subject}"));
            } else {
                capabilities.push(capability.to_string());
                branches.push(subject);
            }
        }
    }
    for (label, mut names) in [("Branch", branches), ("Capability", capabilities)] {
        names.sort();
        names.dedup();
        if !names.is_empty() {
            outline.field(label, [Plain.code(names.join(", "))]);
        }
    }
    if let Some((from, to)) = &sheet.range {
        let size = format!("  {}, {}", counted(sheet.commits.len(), "commit"), counted(sheet.files.len(), "file"));
        outline.field("Commit range", [Plain.code(format!("{}..{}", from.short(), to.short())), Dim.say(size)]);
    }
    let flags: &[String] = match &sheet.preview.subject {
        Subject::Delivery(delivery) => {
            evidence::summary(outline, &delivery.evidence, Some(&delivery.review));
            &delivery.flags
        }
        Subject::Merge(merge) => &merge.landing.flags,
        Subject::Errand(errand) => &errand.flags,
        _ => &[],
    };
    outline.warnings("Take care", flags);
}

fn terms(outline: &mut Outline, sheet: &Sheet) {
    let (grant, voiding) = match &sheet.preview.subject {
        Subject::Preparation(_) => ("It covers this contract, and no write.", "you send a note, or ask for a new plan"),
        Subject::Runtime(_) | Subject::Command(_) => (EXPIRY, "the process that asks stops, or the task moves on"),
        Subject::Delivery(_) => (EXPIRY, "the commit, the branch's head or any text changes, or you send a note"),
        Subject::Merge(_) => (EXPIRY, "the head or the base moves, or the evidence no longer holds"),
        Subject::Errand(_) => (EXPIRY, "what it writes to has changed"),
    };
    const EXPIRY: &str = "It is good once, for 10 minutes from your decision.";
    outline.paragraph("Expiry", Plain.say(format!("The request can wait. {grant}")));
    outline.paragraph("Void if", Plain.say(format!("{voiding}; the policy changes; or the task is stopped")));
    outline.field("Digest", [Dim.code(&sheet.approval.digest)]);
}

fn request(outline: &mut Outline, sheet: &Sheet) {
    if let Subject::Preparation(terms) = &sheet.preview.subject {
        outline.paragraph("Request", Plain.say(text(sheet, &terms.goal)));
        outline.list("Your notes", &terms.notes, |outline, label, note| {
            outline.paragraph(label, Plain.say(text(sheet, note)))
        });
    }
}

fn subject(outline: &mut Outline, sheet: &Sheet, with_flags: bool) {
    let warn = |outline: &mut Outline, flags| outline.warnings("Take care", if with_flags { flags } else { &[] });
    let text = |digest| text(sheet, digest);
    match &sheet.preview.subject {
        Subject::Preparation(terms) => {
            if let Some(plan) = terms.plan.as_ref().and_then(|digest| serde_json::from_str(text(digest)).ok()) {
                contract::plan(outline, &plan);
            }
            contract::terms(outline, terms);
        }
        Subject::Runtime(asked) => runtime(outline, asked, text(&asked.text), asked.reason.as_ref().map(text)),
        Subject::Command(launch) => command(outline, launch),
        Subject::Delivery(delivery) => {
            if let Some(since) = &delivery.since {
                outline.field("Since", [Plain.say(format!("{}, which is already delivered", since.short()))]);
            }
            change(outline, sheet, true);
            warn(outline, &delivery.flags[..]);
            evidence::list(outline, &delivery.evidence);
            if let Ok(report) = serde_json::from_str(text(&delivery.review.report)) {
                evidence::review(outline, &report);
            }
        }
        Subject::Merge(merge) => {
            let landing = &merge.landing;
            let (tone, words) = match (landing.result == landing.head, landing.checked == landing.result) {
                (true, _) => (Plain, "has not moved"),
                (false, true) => (Warning, "has moved; the checks below ran on the merged result"),
                (false, false) => {
                    (Warning, "has moved; the checks below ran on the head, and not on the merged result")
                }
            };
            outline.paragraph("Base", tone.say(format!("{} {words}", landing.base.short())));
            change(outline, sheet, false);
            evidence::list(outline, &merge.evidence);
            if landing.action.mutation().is_some() {
                evidence::remote_checks(outline, &landing.remote_checks);
            }
            warn(outline, &landing.flags);
        }
        Subject::Errand(errand) => {
            change(outline, sheet, true);
            warn(outline, &errand.flags);
        }
    }
}

fn runtime(outline: &mut Outline, asked: &Escalation, text: &str, reason: Option<&str>) {
    let is_command = asked.kind == EscalationKind::Command;
    let wish =
        if is_command { "to run this beyond its own sandbox:" } else { "to make this edit to a protected file:" };
    outline.field("Agent asks", [Plain.say(wish)]);
    outline.push("", Block::Listing(text.into()));
    if is_command {
        outline.field("Directory", [Plain.code(&asked.directory)]);
        let reach = "Patchwright's sandbox still holds it, so it gains no network and no other files";
        outline.paragraph("Reach", Plain.say(reach));
    }
    if let Some(reason) = reason {
        outline.paragraph("Its reason", Plain.say(reason));
    }
}

fn command(outline: &mut Outline, launch: &Launch) {
    outline.field("Purpose", [Plain.say(&launch.name)]);
    outline.field("Command", [Accent.code(&launch.argv)]);
    outline.field("Directory", [Plain.code(launch.directory.display())]);
    outline.field("Commit", [Plain.code(&launch.commit)]);
    let reach = match launch.confinement {
        Confinement::Unconfined => Bad.say("unconfined: it can do whatever you can"),
        Confinement::Sandboxed => Warning.say(if launch.network { "sandboxed, with the network" } else { "sandboxed" }),
    };
    outline.paragraph("Reach", reach);
    crate::surroundings::hosts(outline, launch);
    outline.paragraph("Why ask", Plain.say(&launch.why));
}

/// A delivery shows whole messages. By the merge they have been read, unless the commit is new.
fn change(outline: &mut Outline, sheet: &Sheet, whole_messages: bool) {
    let label = if sheet.commits.len() == 1 { "Commit" } else { "Commits" };
    outline.list(label, sheet.commits.iter().enumerate(), |outline, label, (index, commit)| {
        let (subject, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
        outline.field(label, [Warning.code(commit.id.short()), Plain.say(format!(" {subject}"))]);
        if whole_messages || index == 0 && sheet.commits.len() > 1 {
            outline.quote(Dim.say(format!("by {}{}", commit.author, if commit.signed { ", signed" } else { "" })));
            outline.quote(Plain.say(body.trim()));
        }
    });
    if !sheet.files.is_empty() {
        outline.push("Files", Block::Table(sheet.files.iter().map(changes::file_row).collect()));
    }
}
