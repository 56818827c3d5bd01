//! Above a table: its name, search, filters and presets.

use gpui_kit::component::menu::{DropdownMenu, PopupMenuItem};

use super::query::name_of;
use super::{Facet, Query, Table};
use crate::prelude::*;

impl Table {
    fn asks(query: Query, cx: &Context<Self>) -> impl Fn(&ClickEvent, &mut Window, &mut App) + use<> {
        let table = cx.weak_entity();
        move |_, window, cx| {
            let _ = table.update(cx, |table, cx| {
                table.ask(query.clone(), window, cx);
                window.focus(&table.focus, cx);
            });
        }
    }

    pub(super) fn heading(&self, cx: &Context<Self>) -> Div {
        let total = self.slice.read(cx).value.as_ref().map(|slice| dim(words::quantity::grouped(slice.total as u64)));
        let search = line_field(&self.search, "Search").prefix(icon(IconName::Search, colors().dim).size(px(13.)));
        bar()
            .pr_2()
            .child(strong(self.surface.title()).role(Role::Heading).text_size(theme::HEADING).whitespace_nowrap())
            .children(total)
            .child(spacer())
            .child(div().key_context("Finder").w(px(220.)).min_w(px(90.)).child(search))
            .children(self.surface.tools(cx))
            .child(icon_button("Toggle inspector", IconName::PanelRight).sends(act::ToggleInspector))
    }

    fn facet(&self, facet: &Facet, facets: &[Facet], cx: &Context<Self>) -> impl IntoElement + use<> {
        let (key, chosen) = (facet.key, self.query.filter(facet.key));
        let title = chosen.map_or(facet.title.into(), |value| {
            patchwright_core::visible::line(&name_of(facets, key, value)).into_owned()
        });
        let choices = facet.choices.iter().map(|(value, name)| (Some(value.as_str()), name.as_str()));
        let items: Vec<_> = [(None, "Any")]
            .into_iter()
            .chain(choices)
            .map(|(value, name)| {
                let mut query = self.query.clone();
                query.filters.remove(key);
                query.filters.extend(value.map(|value| (key.to_owned(), value.to_owned())));
                (
                    patchwright_core::visible::line(name).into_owned(),
                    value == chosen,
                    std::rc::Rc::new(Self::asks(query, cx)),
                )
            })
            .collect();
        let trigger = Button::new(key).label(title).ghost().xsmall().h(px(26.)).px_2().dropdown_caret(true);
        let trigger = trigger.text_color(if chosen.is_some() { colors().accent } else { colors().dim });
        trigger.accessibility_label(format!("Filter by {}", facet.title)).dropdown_menu(move |menu, _, _| {
            items.iter().cloned().fold(menu.scrollable(true).max_h(px(360.)), |menu, (name, is_chosen, ask)| {
                menu.item(
                    PopupMenuItem::new(name)
                        .checked(is_chosen)
                        .on_click(move |click, window, cx| ask(click, window, cx)),
                )
            })
        })
    }

    fn known_presets(&self, cx: &App) -> Vec<(String, Query)> {
        [("All".into(), Query::default())].into_iter().chain(self.surface.presets(&self.totals, cx)).collect()
    }

    fn saved(&self, cx: &App) -> Vec<Query> {
        Memory::of(cx).presets.get(&self.surface).cloned().unwrap_or_default()
    }

    fn is_new_view(&self, cx: &App) -> bool {
        !self.saved(cx).contains(&self.query) && self.known_presets(cx).iter().all(|(_, query)| *query != self.query)
    }

    pub(super) fn save_preset(&mut self, cx: &mut Context<Self>) {
        if self.is_new_view(cx) {
            Memory::change(cx, |memory| memory.presets.entry(self.surface).or_default().push(self.query.clone()));
        }
    }

    pub(super) fn presets(&self, cx: &Context<Self>) -> Div {
        let (facets, surface) = (self.surface.facets(&self.totals, cx), self.surface);
        let saved = self.saved(cx).into_iter().map(|query| (query.describe(&facets), query));
        let chips = self.known_presets(cx).into_iter().chain(saved).enumerate().map(|(index, (name, query))| {
            div().id(index).child(tab(&name, query == self.query).on_click(Self::asks(query, cx)))
        });
        let keep = if self.is_new_view(cx) {
            Some(icon_button("Save as preset", IconName::BookmarkPlus).sends(act::SavePreset))
        } else {
            let query = self.query.clone();
            self.saved(cx).contains(&query).then(|| {
                icon_button("Remove this preset", IconName::BookmarkMinus).on_click(move |_, _, cx| {
                    Memory::change(cx, |memory| {
                        memory.presets.entry(surface).or_default().retain(|saved| *saved != query)
                    })
                })
            })
        };
        let filters = facets.iter().map(|facet| self.facet(facet, &facets, cx));
        let row = h_flex()
            .flex_none()
            .flex_wrap()
            .min_h(px(40.))
            .py_1()
            .px_2()
            .gap_0p5()
            .border_b_1()
            .border_color(colors().line);
        row.children(chips).children(keep).child(spacer()).child(h_flex().children(filters))
    }
}
