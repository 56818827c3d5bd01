//! A surface as a virtual table. It holds only the rows around the screen, however many there are.

mod query;
mod rows;
mod toolbar;

use std::ops::Range;

use gpui_kit::component::input::{InputEvent, InputState};

pub use self::query::{Facet, Query, variant};
pub use self::rows::{Cell, Column, Row};
use crate::prelude::*;
use crate::surfaces::{Item, Surface, Totals};

/// Rows in one request. It is more than twice what a tall screen shows.
pub const WINDOW: usize = 150;

pub struct Slice {
    pub offset: usize,
    pub rows: Vec<Row>,
    pub total: usize,
}

impl Slice {
    fn get(&self, index: usize) -> Option<&Row> {
        self.rows.get(index.checked_sub(self.offset)?)
    }
}

pub struct Table {
    pub surface: Surface,
    totals: Totals,
    query: Query,
    offset: usize,
    slice: Entity<Live<Slice>>,
    cursor: usize,
    /// It stays selected when it moves in the order, or is scrolled out of the slice.
    selected: Option<Row>,
    search: Entity<InputState>,
    scroll: UniformListScrollHandle,
    focus: FocusHandle,
    /// Decides which columns there is room for.
    pub width: Pixels,
}

impl Focusable for Table {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

impl Table {
    pub fn new(surface: Surface, totals: Totals, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let query = Memory::of(cx).queries.get(&surface).cloned().unwrap_or_default();
        let first = query.clone();
        let slice = Live::new(cx, move |news| surface.heeds(news), move |client| surface.load(client, &first, 0));
        cx.observe(&slice, |table, _, cx| table.reselect(cx)).detach();
        let search = cx.new(|cx| InputState::new(window, cx).placeholder("Search").default_value(query.search.clone()));
        cx.subscribe_in(&search, window, |table, search, event, window, cx| match event {
            InputEvent::Change => {
                table.ask(Query { search: search.read(cx).value().into(), ..table.query.clone() }, window, cx)
            }
            InputEvent::PressEnter { .. } => window.focus(&table.focus, cx),
            _ => {}
        })
        .detach();
        let (scroll, focus) = (UniformListScrollHandle::new(), cx.focus_handle().tab_stop(true));
        Self {
            surface,
            totals,
            query,
            offset: 0,
            slice,
            cursor: 0,
            selected: None,
            search,
            scroll,
            focus,
            width: px(900.),
        }
    }

    pub fn selected(&self) -> Option<&Item> {
        self.selected.as_ref().map(|row| &row.item)
    }

    pub fn find(&mut self, search: String, window: &mut Window, cx: &mut Context<Self>) {
        self.ask(Query { search, ..Query::default() }, window, cx);
    }

    fn total(&self, cx: &App) -> usize {
        self.slice.read(cx).value.as_ref().map_or(0, |slice| slice.total)
    }

    fn ask(&mut self, query: Query, window: &mut Window, cx: &mut Context<Self>) {
        if query == self.query {
            return;
        }
        if self.search.read(cx).value() != query.search {
            self.search.update(cx, |search, cx| search.set_value(query.search.clone(), window, cx));
        }
        Memory::change(cx, |memory| drop(memory.queries.insert(self.surface, query.clone())));
        (self.query, self.cursor, self.selected) = (query, 0, None);
        self.scroll.scroll_to_item(0, ScrollStrategy::Top);
        self.load(0, cx);
        cx.notify();
    }

    fn load(&mut self, offset: usize, cx: &mut Context<Self>) {
        let (surface, query) = (self.surface, self.query.clone());
        self.offset = offset;
        self.slice.update(cx, |slice, cx| slice.ask(move |client| surface.load(client, &query, offset), cx));
    }

    /// Asks for other rows shortly before those on the screen run out.
    fn keep_loaded(&mut self, shown: &Range<usize>, cx: &mut Context<Self>) {
        let margin = WINDOW.saturating_sub(shown.len()) / 2;
        let wanted = shown.start.saturating_sub(margin / 3)..(shown.end + margin / 3).min(self.total(cx));
        let offset = shown.start.saturating_sub(margin);
        if (wanted.start < self.offset || wanted.end > self.offset + WINDOW) && offset != self.offset {
            self.load(offset, cx);
        }
    }

    fn reselect(&mut self, cx: &mut Context<Self>) {
        let live = self.slice.read(cx);
        // With another request under way, this answer may be to an earlier query.
        let Some(slice) = live.value.as_ref().filter(|_| self.selected.is_some() || !live.is_running()) else { return };
        let found = self.selected.as_ref().and_then(|old| slice.rows.iter().position(|row| row.key == old.key));
        self.cursor = found.map_or(self.cursor.min(slice.total.saturating_sub(1)), |index| slice.offset + index);
        if slice.total == 0 || slice.get(self.cursor).is_some() {
            self.selected = slice.get(self.cursor).cloned();
        }
    }

    fn select(&mut self, index: usize, cx: &mut Context<Self>) {
        self.cursor = index.min(self.total(cx).saturating_sub(1));
        self.selected = self.slice.read(cx).value.as_ref().and_then(|slice| slice.get(self.cursor)).cloned();
        self.scroll.scroll_to_item(self.cursor, ScrollStrategy::Nearest);
        cx.notify();
    }

    fn step<A>(by: isize, cx: &Context<Self>) -> impl Fn(&A, &mut Window, &mut App) + 'static
    where
        A: 'static,
    {
        cx.listener(move |table, _, window, cx| {
            let is_from_search = table.search.focus_handle(cx).is_focused(window);
            window.focus(&table.focus, cx);
            table.select(table.cursor.saturating_add_signed(if is_from_search { 0 } else { by }), cx);
        })
    }

    fn body(&self, cx: &mut Context<Self>) -> AnyElement {
        let notice = match &self.slice.read(cx).value {
            None => Notice::missing(&self.slice, &self.surface.title().to_lowercase(), cx),
            Some(slice) if slice.total > 0 => return self.rows(cx).into_any_element(),
            Some(_) if self.query.narrows() => Notice::new(Tone::Dim, IconName::Search, "Nothing matches")
                .detail("No row fits this search and these filters.")
                .way(button("Clear filters").sends(act::ClearFilters)),
            Some(_) => self.surface.empty(&self.totals, cx),
        };
        notice.page().into_any_element()
    }
}

impl Render for Table {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let live = self.slice.read(cx);
        let outdated = live.problem.as_ref().filter(|_| live.value.is_some() && Link::of(cx).is_up());
        let outdated = outdated.map(|problem| {
            Notice::problem("These rows may be out of date", problem)
                .way(button("Clear filters").sends(act::ClearFilters))
        });
        let notices =
            outdated.into_iter().chain(self.surface.notice(&self.totals, cx)).map(Notice::banner).collect::<Vec<_>>();
        let body = div().key_context("Table").track_focus(&self.focus).flex().flex_1().min_h_0().child(self.body(cx));
        v_flex()
            .size_full()
            .on_action(Self::step::<act::Up>(-1, cx))
            .on_action(Self::step::<act::Down>(1, cx))
            .on_action(Self::step::<act::PageUp>(-15, cx))
            .on_action(Self::step::<act::PageDown>(15, cx))
            .on_action(Self::step::<act::First>(isize::MIN, cx))
            .on_action(Self::step::<act::Last>(isize::MAX, cx))
            .on_action(cx.listener(|table, _: &act::Search, window, cx| {
                table.search.update(cx, |search, cx| search.focus(window, cx))
            }))
            .on_action(cx.listener(|table, _: &act::ClearFilters, window, cx| table.ask(Query::default(), window, cx)))
            .on_action(cx.listener(|table, _: &act::SavePreset, _, cx| table.save_preset(cx)))
            .on_action(cx.listener(|table, _: &act::Dismiss, window, cx| {
                table.ask(Query { search: String::new(), ..table.query.clone() }, window, cx);
                window.focus(&table.focus, cx);
            }))
            .child(self.heading(cx))
            .child(self.presets(cx))
            .children(notices)
            .child(body)
    }
}
