//! A plan, and the terms that the preparation approval freezes.

use patchwright_core::contract::{Contract, Gate, Origin, Plan, RiskLevel, Step};
use patchwright_core::problem::counted;

use crate::outline::Tone::*;
use crate::outline::{Block, Outline};
use crate::{evidence, word};

pub fn plan(outline: &mut Outline, plan: &Plan) {
    outline.paragraph("Plan", Plain.say(&plan.summary));
    for (step, number) in plan.steps.iter().zip(1..) {
        outline.item("", Dim.say(format!("{number}. ")), step);
    }
    outline.bullets("Done when", &plan.acceptance);
    outline.bullets("Open points", &plan.questions);
    if !plan.files.is_empty() {
        outline.paragraph("Files", Plain.code(plan.files.join(", ")));
    }
}

fn steps(outline: &mut Outline, label: &'static str, steps: &[Step]) {
    outline.list(label, steps, |outline, label, step| {
        let origin = match step.origin {
            Origin::Operator => "from config.toml",
            Origin::Repository => "from .patchwright.toml",
            Origin::Detected => "detected",
        };
        let reach = match step.gate {
            Gate::Unconfined { .. } => Bad.say("outside the sandbox"),
            _ if step.network => Warning.say("network"),
            _ => Dim.say("no network"),
        };
        let limit = Dim.say(format!(", {} at most, {origin}", humantime::format_duration(step.timeout)));
        outline.field(label, [Accent.code(format!("{}  ", step.run)), reach, limit]);
        let details = [
            (!step.cwd.is_empty()).then(|| format!("in {}", step.cwd)),
            (!step.env.is_empty()).then(|| {
                format!(
                    "with {}",
                    Vec::from_iter(step.env.iter().map(|(name, value)| format!("{name}={value}"))).join(" ")
                )
            }),
            (!step.paths.is_empty()).then(|| format!("for changes to {}", step.paths.patterns().join(", "))),
            (!step.after.is_empty()).then(|| format!("after {}", step.after.join(", "))),
        ];
        let details = Vec::from_iter(details.into_iter().flatten()).join("; ");
        if !details.is_empty() {
            outline.item("", Plain.say("  "), details);
        }
        if let Gate::Confirm { why } | Gate::Unconfined { why } = &step.gate {
            outline.paragraph("", Warning.say(format!("asks before each run: {why}")));
        }
    });
}

pub fn terms(outline: &mut Outline, contract: &Contract) {
    outline.field("Starts from", [Plain.say(format!("{} at {}", contract.base_branch, contract.base.short()))]);
    if let Some(start) = &contract.start {
        outline.field("Builds on", [Plain.say(format!("the pull request's head, {}", start.head.short()))]);
    }
    if let Some(copy) = &contract.working_tree {
        let words = format!("your uncommitted work, copied as {}; it becomes part of the change", copy.short());
        outline.field("Builds on", [Warning.say(words)]);
    }
    if !contract.folder.is_empty() {
        outline.field("Folder", [Plain.code(&contract.folder)]);
    }
    steps(outline, "Setup", &contract.setup);
    steps(outline, "Checks", &contract.checks);
    if contract.checks.is_empty() {
        outline.paragraph("Checks", Warning.say(format!("{} Name some in .patchwright.toml.", evidence::NO_CHECKS)));
    }
    crate::surroundings::terms(outline, contract);
    steps(outline, "Formatters", &contract.formatters);
    steps(outline, "Dev server", contract.serve.as_slice());
    if !contract.caches.is_empty() {
        outline.paragraph("Kept builds", Plain.code(contract.caches.join(", ")));
    }
    if !contract.copies.is_empty() {
        let readers = if contract.capabilities.reads_copies {
            Warning.say("for the checks and the agent")
        } else {
            Dim.say("for the checks only")
        };
        outline.field("Copied files", [Plain.code(format!("{}  ", contract.copies.join(", "))), readers]);
    }
    let (agent, may, budget) = (&contract.agent, &contract.capabilities, &contract.budget);
    let network = if may.network {
        Warning.say("its commands have the network")
    } else {
        Dim.say("its commands have no network")
    };
    outline.field("Agent", [Accent.code(format!("{}  ", agent.command)), network]);
    for (label, names) in [("Variables", &agent.env), ("MCP servers", &may.mcp_servers)] {
        if !names.is_empty() {
            outline.paragraph(label, Warning.say(names.join(", ")));
        }
    }
    let (rounds, time) =
        (counted(budget.repair_rounds as usize, "repair round"), humantime::format_duration(budget.turn_time));
    outline.field("Budget", [Plain.say(format!("{rounds}, {time} for each turn"))]);
    let sources = contract.instructions.iter().map(|source| {
        let force = if source.enforced { "enforced" } else { "advisory" };
        let scope = if source.scope == "." { String::new() } else { format!(", under {}/", source.scope) };
        vec![
            Plain.say(format!("{}. {}", source.precedence, source.path)),
            Dim.code(source.hash.short()),
            Dim.say(format!("{}, {force}{scope}", word(&source.kind))),
        ]
    });
    outline.push("Instructions", Block::Table(sources.collect()));
    let tone = match contract.risk.level {
        RiskLevel::Low => Good,
        RiskLevel::Medium => Warning,
        RiskLevel::High => Bad,
    };
    outline.field("Risk", [tone.say(word(&contract.risk.level))]);
    outline.bullets("", &contract.risk.reasons);
}
