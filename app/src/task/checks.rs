//! A task's checks with their logs, and its review.

use std::collections::HashSet;

use patchwright_core::evidence::{Evidence, Kind, ReviewReport, Status};
use patchwright_core::task::Event;
use patchwright_protocol::view::TaskView;
use patchwright_words::evidence;

use super::TaskModel;
use super::transcript::{fold, meaning};
use crate::prelude::*;

pub struct Checks {
    model: Entity<TaskModel>,
    /// Those that the operator has turned over. A failure on the newest work starts open, and the rest folded.
    toggled: HashSet<u64>,
}

impl Checks {
    pub fn new(model: Entity<TaskModel>) -> Self {
        Self { model, toggled: HashSet::new() }
    }
}

/// A formatter runs before there is a commit, so its evidence names the parent.
fn on_newest_work(task: &TaskView) -> impl Iterator<Item = &Evidence> {
    let formatters = task.evidence.iter().filter(|item| item.kind == Kind::Format);
    let parent = formatters.clone().next_back().map(|item| &item.commit);
    let others = evidence::current(task).filter(|item| item.kind != Kind::Format);
    formatters.filter(move |item| Some(&item.commit) == parent).chain(others)
}

/// A pass with a proof of fix has two records: one with its own log, and one with that of the run on the base's code.
fn is_part_of(record: &Evidence, newest: &Evidence) -> bool {
    record == newest || evidence::is_proof(newest) && *record == Evidence { trial: None, ..newest.clone() }
}

impl Render for Checks {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let (model, mut newest, mut earlier) = (self.model.read(cx), vec![], vec![]);
        let current: Vec<_> = model.task(cx).into_iter().flat_map(on_newest_work).collect();
        for record in &model.events {
            let Event::EvidenceRecorded(item) = &record.event else { continue };
            let (is_current, sequence) = (current.iter().any(|newest| is_part_of(item, newest)), record.sequence);
            let is_open = (is_current && item.status != Status::Passed) != self.toggled.contains(&sequence);
            let toggle = cx.listener(move |this, _, _, cx| {
                if !this.toggled.remove(&sequence) {
                    this.toggled.insert(sequence);
                }
                cx.notify();
            });
            let proof = item.trial.as_ref().filter(|_| evidence::is_proof(item)).map(|trial| &trial.run);
            let log = proof.or(item.run.as_ref()).map(|run| {
                let cut = if run.truncated { "\n(The middle of the output was dropped.)" } else { "" };
                format!("$ {}\n{}{cut}", run.argv, record.text.as_deref().unwrap_or_default())
            });
            let row = fold(
                IconName::FlaskConical,
                &evidence::logged(item),
                None,
                &log.unwrap_or_default().into(),
                is_open,
                toggle,
            );
            if is_current { &mut newest } else { &mut earlier }
                .push(row.children(evidence::meaning(item).as_ref().map(meaning)).id(sequence as usize));
        }
        if newest.is_empty() && earlier.is_empty() {
            let notice = Notice::new(Tone::Dim, IconName::FlaskConical, "No check has run yet");
            return notice
                .detail("The contract's checks run on each commit, in a checkout of their own.")
                .page()
                .into_any_element();
        }
        let newest =
            if newest.is_empty() { div().child(dim("Nothing has run on it yet.")) } else { v_flex().children(newest) };
        let earlier = (!earlier.is_empty()).then(|| section("Earlier", v_flex().children(earlier.into_iter().rev())));
        v_flex().gap_6().child(section("On the newest work", newest)).children(earlier).into_any_element()
    }
}

pub fn findings(model: &TaskModel, cx: &App) -> AnyElement {
    let newest = model.events.iter().rev().find_map(|record| match &record.event {
        Event::Reviewed(review) => Some((review, serde_json::from_str::<ReviewReport>(record.text.as_ref()?).ok()?)),
        _ => None,
    });
    let Some((review, report)) = newest else {
        let notice = Notice::new(Tone::Dim, IconName::ScanSearch, "No review yet");
        return notice.detail("A second agent reads the change once its checks have passed.").page().into_any_element();
    };
    let is_current = model.task(cx).is_some_and(|task| task.head.as_ref() == Some(&review.commit));
    let of =
        format!("Review of {}{}", review.commit.short(), if is_current { "" } else { ", which is no longer the head" });
    let summary = v_flex()
        .flex_1()
        .min_w_0()
        .child(prose(&report.summary))
        .child(dim(of).when(!is_current, |of| of.toned(Tone::Warning)));
    let cards = report.findings.iter().enumerate().map(|(index, finding)| {
        let weight = if finding.blocking { pill("blocking", Tone::Bad) } else { pill("remark", Tone::Warning) };
        card()
            .id(index)
            .child(h_flex().gap_2().child(weight).child(spans(&[Tone::Plain.code(&finding.location)])))
            .child(Markdown::new(&finding.problem).view())
    });
    v_flex()
        .gap_3()
        .child(div().flex().gap_2().child(tone_icon(evidence::verdict(&report)).mt(px(3.))).child(summary))
        .children(cards)
        .into_any_element()
}
