//! A task's log as the parts of a conversation. They are made off the thread that draws.

use std::time::Duration;

use patchwright_core::Timestamp;
use patchwright_core::contract::Plan;
use patchwright_core::evidence::ReviewReport;
use patchwright_core::problem::some_of;
use patchwright_core::task::{Event, Feedback};
use patchwright_core::transcript::{ChecklistItem, Entry, Role};
use patchwright_protocol::view::Record;
use patchwright_words::outline::Span;
use patchwright_words::{event, evidence, transcript};

use crate::prelude::*;

pub enum Part {
    Stage {
        title: String,
        from: Timestamp,
        until: Option<Timestamp>,
    },
    /// Words for the agent.
    Told {
        by: String,
        text: Markdown,
    },
    Said(Markdown),
    /// One line, which unfolds if it has a body.
    Step {
        icon: IconName,
        line: Vec<Span>,
        took: Option<Duration>,
        body: SharedString,
    },
    /// What the check above it shows.
    Meaning(Span),
    Facts(Outline),
    Checklist(Vec<ChecklistItem>),
}

#[derive(Default)]
pub struct Story {
    pub parts: Vec<Part>,
    /// The agent's newest.
    pub checklist: Vec<ChecklistItem>,
    /// Rises whenever the agent may have changed a file.
    pub steps: usize,
    open_stage: Option<usize>,
}

impl Story {
    pub fn add(&mut self, record: &Record, parts: Vec<Part>) {
        if matches!(record.event, Event::Entered { .. } | Event::Held(_))
            && let Some(Part::Stage { until, .. }) = self.open_stage.take().map(|index| &mut self.parts[index])
        {
            *until = Some(record.at);
        }
        for part in parts {
            match &part {
                Part::Stage { .. } => self.open_stage = Some(self.parts.len()),
                Part::Checklist(items) => {
                    // It is told once, when it is made. Later versions only tick it off.
                    let old = std::mem::replace(&mut self.checklist, items.clone());
                    if old.iter().map(|item| &item.text).eq(items.iter().map(|item| &item.text))
                        && let Some(told) = self.parts.iter_mut().rfind(|part| matches!(part, Part::Checklist(_)))
                    {
                        *told = part;
                        continue;
                    }
                }
                Part::Step { .. } => self.steps += 1,
                _ => {}
            }
            self.parts.push(part);
        }
    }
}

fn step(icon: IconName, line: impl IntoIterator<Item = Span>, body: &str) -> Part {
    Part::Step { icon, line: Vec::from_iter(line), took: None, body: body.to_owned().into() }
}

pub fn parts(record: &Record) -> Vec<Part> {
    let text = record.text.as_deref().unwrap_or_default();
    let told = |by: String| Some(Part::Told { by, text: Markdown::new(text) });
    let part = match &record.event {
        Event::Created { .. } => told("Request".into()),
        Event::PlanNoted { .. } | Event::FeedbackGiven(Feedback::Note { .. }) => told("Your note".into()),
        Event::FeedbackGiven(Feedback::Comment { author, .. }) => told(format!("Review comment from {author}")),
        Event::FeedbackGiven(Feedback::Ci { .. }) => Some(step(IconName::Activity, event::lines(record), text)),
        Event::Entered { stage } => {
            transcript::heading(*stage).map(|title| Part::Stage { title, from: record.at, until: None })
        }
        Event::EvidenceRecorded(item) => {
            let run = step(IconName::FlaskConical, evidence::logged(item), text);
            return [run].into_iter().chain(evidence::meaning(item).map(Part::Meaning)).collect();
        }
        Event::Reviewed(_) => serde_json::from_str::<ReviewReport>(text).ok().map(|report| {
            let findings = report.findings.iter().map(|finding| {
                format!(
                    "\n- **{}** at {}: {}",
                    if finding.blocking { "Blocking" } else { "Remark" },
                    finding.location,
                    finding.problem
                )
            });
            Part::Said(Markdown::new(&format!("{}\n{}", report.summary, findings.collect::<String>())))
        }),
        Event::Transcribed { role, .. } => serde_json::from_str(text).ok().and_then(|found| entry(found, *role)),
        Event::ApprovalRequested { .. } | Event::CheckedOut(_) => None,
        _ => {
            return event::lines(record)
                .into_iter()
                .map(|line| step(IconName::Dot, [Span { text: words::capitalised(line.text.trim()), ..line }], ""))
                .collect();
        }
    };
    part.into_iter().collect()
}

fn entry(entry: Entry, role: Role) -> Option<Part> {
    let ending = |outcome, code| transcript::ending(outcome, code).map(|end| end.tone.say(format!("  {}", end.text)));
    Some(match entry {
        Entry::Message { text } if transcript::is_prose(role, &text) => Part::Said(Markdown::new(&text)),
        Entry::Message { text } => {
            let plan: Plan = serde_json::from_str(&text).ok()?;
            Part::Facts(Outline::of(|outline| words::contract::plan(outline, &plan)))
        }
        Entry::Prompt { text } => step(IconName::FileText, [Tone::Dim.say("Prompt")], &text),
        Entry::Thought { text } => step(IconName::Brain, [Tone::Dim.say("Thought")], &text),
        Entry::Command { command, outcome, exit_code, output, millis } => {
            let line =
                [Tone::Plain.code(transcript::first_line(&command))].into_iter().chain(ending(outcome, exit_code));
            let body = format!("$ {command}\n{output}").into();
            Part::Step {
                icon: IconName::SquareTerminal,
                line: line.collect(),
                took: millis.map(Duration::from_millis),
                body,
            }
        }
        Entry::Edit { paths, outcome } => {
            let line = [Tone::Dim.say("Edited "), Tone::Plain.code(some_of(&paths))];
            step(IconName::Pencil, line.into_iter().chain(ending(outcome, None)), "")
        }
        Entry::Tool { name, outcome } => {
            step(IconName::Wrench, [Tone::Plain.say(name)].into_iter().chain(ending(outcome, None)), "")
        }
        Entry::Checklist { items } => Part::Checklist(items),
        Entry::Notice { text } => step(IconName::Info, [Tone::Warning.say(text)], ""),
    })
}
