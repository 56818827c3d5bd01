//! The events of a task, each with its place in the log.

use chrono::{DateTime, Local};
use patchwright_core::Timestamp;
use patchwright_core::task::Event;
use patchwright_protocol::view::Record;
use patchwright_words::outline::Span;

use super::TaskModel;
use crate::prelude::*;

const LONGEST: usize = 300;

pub struct Timeline {
    model: Entity<TaskModel>,
    pub list: ListState,
}

impl Timeline {
    pub fn new(model: Entity<TaskModel>) -> Self {
        Self { model, list: ListState::new(0, ListAlignment::Top, px(200.)) }
    }

    fn moment(&self, index: usize, cx: &App) -> AnyElement {
        let events = &self.model.read(cx).events;
        let (record, line) = (&events[index], line(&events[index]));
        let tone = line.iter().map(|part| part.tone).find(|tone| *tone != Tone::Dim).unwrap_or(Tone::Dim);
        let (moment, dot) =
            (local(record.at), div().flex_none().mt(px(7.)).size(px(6.)).rounded_full().bg(colors().tone(tone)));
        let time = dim(moment).mono().flex_none();
        let row =
            div().flex().py(px(3.)).gap_3().line_height(px(20.)).child(time).child(dot).child(spans(&line).flex_1());
        let row =
            column().when(index == 0, |row| row.pt_4()).when(index + 1 == events.len(), |row| row.pb_4()).child(row);
        div().id(index).flex().w_full().child(row).into_any_element()
    }
}

fn local(at: Timestamp) -> String {
    at.to_string()
        .parse::<DateTime<Local>>()
        .map_or_else(|_| at.to_string(), |at| at.format("%b %d %H:%M:%S").to_string())
}

fn line(record: &Record) -> Vec<Span> {
    let lines = match &record.event {
        Event::Entered { stage } => vec![Tone::Bold.say(words::spaced(&words::word(stage)))],
        Event::EvidenceRecorded(item) => return words::evidence::recorded(item),
        Event::TokensUsed(usage) => vec![Tone::Dim.say(format!("Tokens: {}", words::quantity::tokens(*usage)))],
        _ => words::event::lines(record),
    };
    let short = |line: Span| {
        let first = words::transcript::first_line(line.text.trim());
        Span { text: words::capitalised(&first[..first.floor_char_boundary(LONGEST)]) + " ", ..line }
    };
    if !lines.is_empty() {
        return lines.into_iter().map(short).collect();
    }
    // Bookkeeping goes by its name in the log.
    let stored = serde_json::to_value(&record.event).unwrap_or_default();
    let name = stored.as_str().or_else(|| Some(stored.as_object()?.keys().next()?)).unwrap_or_default();
    vec![Tone::Dim.say(words::capitalised(&words::spaced(name)))]
}

impl Render for Timeline {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let (known, count) = (self.list.item_count(), self.model.read(cx).events.len());
        if count > known {
            self.list.splice(known..known, count - known);
        }
        let moments = list(self.list.clone(), cx.processor(|this, index, _, cx| this.moment(index, cx))).size_full();
        div().relative().flex_1().min_h_0().child(moments).vertical_scrollbar(&self.list)
    }
}
