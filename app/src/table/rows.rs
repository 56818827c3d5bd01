//! A table's columns and rows.

use std::ops::Range;

use patchwright_core::Timestamp;
use patchwright_words::outline::Span;

use super::Table;
use crate::prelude::*;
use crate::surfaces::Item;

const HEIGHT: Pixels = px(36.);
/// In a narrower table, only a stump would be left of the note beside a task's title.
const ROOM_FOR_NOTES: Pixels = px(560.);

pub struct Column {
    pub title: &'static str,
    /// The key that sorts by it. Empty if there is none.
    pub sort: &'static str,
    /// Zero takes what is left.
    pub width: f32,
    /// A table that is narrower than this leaves it out.
    pub needs: f32,
}

#[derive(Clone)]
pub enum Cell {
    Id(String),
    Title(Option<(IconName, Tone)>, String),
    Note(Span),
    Pill(Span),
    Age(Option<Timestamp>),
    /// A title, and why the task stands still. Without a reason, what it is doing at this moment.
    Task(String, Option<String>),
}

#[derive(Clone)]
pub struct Row {
    pub key: String,
    /// For a screen reader.
    pub name: String,
    pub cells: Vec<Cell>,
    pub item: Item,
}

impl Column {
    pub const fn new(title: &'static str, sort: &'static str, width: f32, needs: f32) -> Self {
        Self { title, sort, width, needs }
    }

    fn slot(&self) -> Stateful<Div> {
        let slot = h_flex().id(self.title).h_full().px_2().min_w_0().overflow_hidden();
        if self.width == 0. { slot.flex_1() } else { slot.flex_none().w(px(self.width)) }
    }
}

impl Cell {
    fn view(&self, item: &Item, table_width: Pixels, cx: &App) -> AnyElement {
        match self {
            Self::Id(id) => dim(id).mono().truncate().into_any_element(),
            Self::Title(mark, title) => {
                let mark = mark.map(|(name, tone)| icon(name, colors().tone(tone)));
                h_flex().min_w_0().gap_2().children(mark).child(label(title).truncate()).into_any_element()
            }
            Self::Note(note) => dim(&note.text).toned(note.tone).truncate().into_any_element(),
            Self::Pill(state) => pill(&state.text, state.tone).into_any_element(),
            Self::Age(time) => dim(time.map_or("never".into(), words::quantity::age)).truncate().into_any_element(),
            Self::Task(title, reason) => {
                let activity = if let Item::Task(task) = item { Link::of(cx).activity(task) } else { None };
                let note = reason
                    .as_ref()
                    .map(|reason| dim(words::capitalised(reason)).truncate())
                    .or(activity.map(crate::task::standing::doing));
                h_flex()
                    .w_full()
                    .gap_3()
                    .child(label(title).truncate())
                    .children(note.filter(|_| table_width >= ROOM_FOR_NOTES).map(|note| note.flex_1()))
                    .into_any_element()
            }
        }
    }
}

impl Table {
    fn columns(&self) -> impl Iterator<Item = (usize, &'static Column)> {
        self.surface.columns().iter().enumerate().filter(|(_, column)| px(column.needs) <= self.width)
    }

    fn header(&self, cx: &Context<Self>) -> Div {
        let heading = |(_, column): (usize, &'static Column)| {
            let descends =
                self.query.sort.as_ref().filter(|(key, _)| key == column.sort).map(|(_, descends)| *descends);
            let arrow = descends.map(|down| {
                icon(if down { IconName::ArrowDown } else { IconName::ArrowUp }, colors().soft).size(px(12.))
            });
            let title = match column.sort {
                "" => dim(column.title).role(Role::ColumnHeader),
                key => pressable(Role::ColumnHeader, &format!("Sort by {}", column.title))
                    .gap_1()
                    .px_1()
                    .ml(px(-5.))
                    .text_size(theme::SMALL)
                    .text_color(if descends.is_some() { colors().text } else { colors().dim })
                    .child(column.title)
                    .children(arrow)
                    .on_click(cx.listener(move |table, _, window, cx| {
                        let mut query = table.query.clone();
                        query.cycle_sort(key);
                        table.ask(query, window, cx);
                    })),
            };
            column.slot().child(title)
        };
        h_flex()
            .flex_none()
            .h(px(30.))
            .px_2()
            .border_b_1()
            .border_color(colors().faint_line)
            .children(self.columns().map(heading))
    }

    fn row(&self, index: usize, cx: &Context<Self>) -> AnyElement {
        let Some(row) = self.slice.read(cx).value.as_ref().and_then(|slice| slice.get(index)) else {
            let bone = div().h(px(8.)).w(relative(0.3 + 0.05 * (index % 7) as f32)).rounded_full().bg(colors().well);
            return h_flex().h(HEIGHT).w_full().px_4().child(bone).into_any_element();
        };
        let is_selected = index == self.cursor;
        let cells = self
            .columns()
            .map(|(at, column)| column.slot().role(Role::Cell).child(row.cells[at].view(&row.item, self.width, cx)));
        h_flex()
            .id(SharedString::from(row.key.clone()))
            .role(Role::Row)
            .aria_label(patchwright_core::visible::line(&row.name).into_owned())
            .aria_row_index(index + 1)
            .aria_selected(is_selected)
            .test_support()
            .w_full()
            .h(HEIGHT)
            .px_2()
            .border_b_1()
            .border_color(colors().faint_line)
            .map(|row| {
                if is_selected {
                    row.aria_active_descendant().bg(colors().chosen)
                } else {
                    row.hover(|style| style.bg(colors().hover))
                }
            })
            .children(cells)
            .on_click(cx.listener(move |table, click: &ClickEvent, window, cx| {
                table.select(index, cx);
                if click.click_count() == 2 {
                    window.dispatch_action(Box::new(act::Open), cx);
                }
            }))
            .into_any_element()
    }

    pub(super) fn rows(&self, cx: &Context<Self>) -> impl IntoElement {
        let rows = cx.processor(|table, shown: Range<usize>, _, cx| {
            // The list also draws its first row alone, to measure it.
            if shown.len() > 1 {
                table.keep_loaded(&shown, cx);
            }
            shown.map(|index| table.row(index, cx)).collect()
        });
        let list = uniform_list("rows", self.total(cx), rows).track_scroll(&self.scroll).size_full();
        named(Role::Table, self.surface.title())
            .aria_row_count(self.total(cx))
            .flex()
            .flex_col()
            .size_full()
            .child(self.header(cx))
            .child(div().relative().flex_1().min_h_0().child(list).vertical_scrollbar(&self.scroll))
    }
}
