//! An approval sheet: everything that the digest covers.

use patchwright_core::Digest;
use patchwright_core::approval::Status;
use patchwright_core::contract::{Contract, Gate, Origin, Plan, RiskLevel, Step};
use patchwright_core::evidence::Confinement;
use patchwright_core::preview::{Escalation, EscalationKind, Launch, Subject};
use patchwright_core::problem::counted;
use patchwright_protocol::view::Sheet;

use super::document::{Document, accent, bad, bold, dim, good, margin, plain, warning};
use super::{diff, evidence, word, writes};

pub fn sheet(sheet: &Sheet) -> Document {
    let (approval, text) = (&sheet.approval, |digest: &Digest| sheet.texts.get(digest).map_or("", String::as_str));
    let mut document = Document::of([bold(format!("Approval {}: {}", approval.id, approval.class))]);
    if approval.status != Status::Pending {
        document.paragraph("Status", warning, &approval.status.words());
    }
    if !matches!(sheet.preview.subject, Subject::Preparation(_) | Subject::Errand(_)) {
        document.field("Task", [plain(&approval.title)]);
    }
    if sheet.github.as_ref().is_none_or(|link| link.has_clone) {
        document.field("Repository", [plain(sheet.preview.repository.display())]);
    }
    sheet.github.as_ref().inspect(|link| document.field("On GitHub", [plain(&link.remote)]));
    match &sheet.preview.subject {
        Subject::Preparation(terms) => {
            document.paragraph("Request", plain, text(&terms.goal));
            document
                .list("Your notes", &terms.notes, |document, label, note| document.paragraph(label, plain, text(note)));
            terms
                .plan
                .as_ref()
                .and_then(|digest| serde_json::from_str(text(digest)).ok())
                .inspect(|found| plan(&mut document, found));
            contract(&mut document, terms);
        }
        Subject::Runtime(asked) => runtime(&mut document, asked, text(&asked.text), asked.reason.as_ref().map(text)),
        Subject::Command(launch) => command(&mut document, launch),
        Subject::Delivery(delivery) => {
            delivery.since.as_ref().inspect(|since| {
                document.field("Since", [plain(format!("{}, which is already delivered", since.short()))])
            });
            change(&mut document, sheet, true);
            document
                .list("Take care", &delivery.flags, |document, label, flag| document.paragraph(label, warning, flag));
            evidence::list(&mut document, &delivery.evidence);
            if let Ok(report) = serde_json::from_str(text(&delivery.review.report)) {
                evidence::review(&mut document, |is_first| margin(if is_first { "Review" } else { "" }), &report);
            }
        }
        Subject::Merge(merge) => {
            let landing = &merge.landing;
            let (style, words): (fn(String) -> _, _) =
                match (landing.result == landing.head, landing.checked == landing.result) {
                    (true, _) => (plain, "has not moved"),
                    (false, true) => (warning, "has moved; the checks below ran on the merged result"),
                    (false, false) => {
                        (warning, "has moved; the checks below ran on the head, and not on the merged result")
                    }
                };
            document.paragraph("Base", style, &format!("{} {words}", landing.base.short()));
            change(&mut document, sheet, false);
            evidence::list(&mut document, &merge.evidence);
            if landing.action.mutation().is_some() {
                writes::remote_checks(&mut document, &landing.remote_checks);
            }
            document
                .list("Take care", &landing.flags, |document, label, flag| document.paragraph(label, warning, flag));
        }
        Subject::Errand(errand) => {
            change(&mut document, sheet, true);
            document.list("Take care", &errand.flags, |document, label, flag| document.paragraph(label, warning, flag));
        }
    }
    let actions = sheet.preview.subject.actions();
    writes::actions(&mut document, sheet);
    if !actions.is_empty() {
        document.paragraph(
            "Valid",
            dim,
            "once, within 10 minutes of your decision, and only if none of this has changed",
        );
    }
    document.field("Digest", [dim(&approval.digest)]);
    document
}

pub fn plan(document: &mut Document, plan: &Plan) {
    document.paragraph("Plan", plain, &plan.summary);
    for (step, number) in plan.steps.iter().zip(1..) {
        document.prose(vec![margin(""), dim(format!("{number}. "))], plain, step);
    }
    document.bullets("Done when", &plan.acceptance);
    document.bullets("Open points", &plan.questions);
    if !plan.files.is_empty() {
        document.paragraph("Files", plain, &plan.files.join(", "));
    }
}

fn steps(document: &mut Document, label: &str, steps: &[Step]) {
    document.list(label, steps, |document, label, step| {
        let origin = match step.origin {
            Origin::Operator => "from config.toml",
            Origin::Repository => "from .patchwright.toml",
            Origin::Detected => "detected",
        };
        let network = if step.network { warning("network") } else { dim("no network") };
        let limit = dim(format!(", {} at most, {origin}", humantime::format_duration(step.timeout)));
        let command = accent(format!("{}  ", step.run));
        match &step.gate {
            Gate::Open => document.field(label, [command, network, limit]),
            Gate::Confirm { why } => {
                document.field(label, [command, network, limit]);
                document.paragraph("", warning, &format!("asks before each run: {why}"));
            }
            Gate::Unconfined { why } => {
                document.field(label, [command, bad("outside the sandbox"), limit]);
                document.paragraph("", warning, &format!("asks before each run: {why}"));
            }
        }
    });
}

pub fn contract(document: &mut Document, contract: &Contract) {
    document.field("Starts from", [plain(format!("{} at {}", contract.base_branch, contract.base.short()))]);
    contract.start.as_ref().inspect(|start| {
        document.field("Builds on", [plain(format!("the pull request's head, {}", start.head.short()))])
    });
    steps(document, "Setup", &contract.setup);
    steps(document, "Checks", &contract.checks);
    if contract.checks.is_empty() {
        document.paragraph("Checks", warning, &format!("{} Name some in .patchwright.toml.", evidence::NO_CHECKS));
    }
    let (agent, may, budget) = (&contract.agent, &contract.capabilities, &contract.budget);
    let network =
        if may.network { warning("its commands have the network") } else { dim("its commands have no network") };
    document.field("Agent", [accent(format!("{}  ", agent.command)), network]);
    for (label, names) in [("Variables", &agent.env), ("MCP servers", &may.mcp_servers)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty())
    {
        document.paragraph(label, warning, &names.join(", "));
    }
    let (rounds, time) =
        (counted(budget.repair_rounds as usize, "repair round"), humantime::format_duration(budget.turn_time));
    document.field("Budget", [plain(format!("{rounds}, {time} for each turn"))]);
    let sources = contract.instructions.iter().map(|source| {
        let force = if source.enforced { "enforced" } else { "advisory" };
        let scope = if source.scope == "." { String::new() } else { format!(", under {}/", source.scope) };
        vec![
            plain(format!("{}. {}", source.precedence, source.path)),
            dim(source.hash.short()),
            dim(format!("{}, {force}{scope}", word(&source.kind))),
        ]
    });
    document.table(Some("Instructions"), sources.collect());
    let level = word(&contract.risk.level);
    document.field(
        "Risk",
        [match contract.risk.level {
            RiskLevel::Low => good(level),
            RiskLevel::Medium => warning(level),
            RiskLevel::High => bad(level),
        }],
    );
    document.bullets("", &contract.risk.reasons);
}

fn runtime(document: &mut Document, asked: &Escalation, text: &str, reason: Option<&str>) {
    let is_command = asked.kind == EscalationKind::Command;
    document.field(
        "Agent asks",
        [plain(if is_command {
            "to run this beyond its own sandbox:"
        } else {
            "to make this edit to a protected file:"
        })],
    );
    // `lines` would hide a carriage return before a newline.
    text.split('\n').for_each(|line| document.verbatim(&dim(format!("{:>15}", "│ ")), accent, line));
    if is_command {
        document.field("Directory", [plain(&asked.directory)]);
        document.paragraph(
            "Reach",
            plain,
            "Patchwright's sandbox still holds it, so it gains no network and no other files",
        );
    }
    reason.inspect(|reason| document.paragraph("Its reason", plain, reason));
}

fn command(document: &mut Document, launch: &Launch) {
    document.field("Purpose", [plain(&launch.name)]);
    document.field("Command", [accent(&launch.argv)]);
    document.field("Directory", [plain(launch.directory.display())]);
    document.field("Commit", [plain(&launch.commit)]);
    match launch.confinement {
        Confinement::Unconfined => document.paragraph("Reach", bad, "unconfined: it can do whatever you can"),
        Confinement::Sandboxed => document.paragraph(
            "Reach",
            warning,
            if launch.network { "sandboxed, with the network" } else { "sandboxed" },
        ),
    }
    document.paragraph("Why ask", plain, &launch.why);
}

/// A delivery shows whole messages. By the merge they have been read, unless the commit is new.
fn change(document: &mut Document, sheet: &Sheet, whole_messages: bool) {
    document.list(
        if sheet.commits.len() == 1 { "Commit" } else { "Commits" },
        sheet.commits.iter().enumerate(),
        |document, label, (index, commit)| {
            let (subject, body) = commit.message.split_once('\n').unwrap_or((&commit.message, ""));
            document.field(label, [warning(commit.id.short()), plain(format!(" {subject}"))]);
            if whole_messages || index == 0 && sheet.commits.len() > 1 {
                let bar = dim(format!("{:>17}", "│ "));
                document.verbatim(
                    &bar,
                    dim,
                    &format!("by {}{}", commit.author, if commit.signed { ", signed" } else { "" }),
                );
                document.verbatim(&bar, plain, body.trim());
            }
        },
    );
    document.table(Some("Files"), sheet.files.iter().map(diff::file_row).collect());
}
