//! The surfaces with their counts, and the state of the engine.

use gpui_kit::component::tooltip::Tooltip;

use super::{Page, Shell};
use crate::engine::Connection;
use crate::prelude::*;
use crate::surfaces::Surface;

pub const WIDE: Pixels = px(216.);
pub const NARROW: Pixels = px(50.);

#[track_caller]
fn entry(title: &'static str, mark: IconName, is_chosen: bool, is_wide: bool) -> Named {
    let color = if is_chosen { colors().text } else { colors().soft };
    pressable(Role::Button, title)
        .aria_selected(is_chosen)
        .relative()
        .flex_none()
        .h(px(30.))
        .px_2()
        .when(is_chosen, |entry| entry.bg(colors().line.opacity(0.7)))
        .child(icon(mark, if is_chosen { colors().text } else { colors().dim }))
        .map(|entry| match is_wide {
            true => {
                entry.child(div().flex_1().truncate().font_weight(FontWeight::MEDIUM).text_color(color).child(title))
            }
            false => entry.tooltip(move |window, cx| Tooltip::new(title).build(window, cx)),
        })
}

impl Shell {
    pub(super) fn sidebar(&self, is_wide: bool, cx: &Context<Self>) -> impl IntoElement {
        let shown = matches!(self.page, Page::Table | Page::Task(_)).then_some(self.table.read(cx).surface);
        let surfaces = Surface::ALL.map(|surface| {
            let count = surface.count(&self.totals, cx).filter(|count| *count > 0);
            let (is_urgent, count) =
                (surface == Surface::Approval, count.map(|count| words::quantity::grouped(count as u64)));
            let badge = count.filter(|_| is_wide || is_urgent).map(|count| {
                let badge = named(Role::Status, format!("{}: {count}", surface.title()))
                    .text_size(theme::SMALL)
                    .text_color(colors().dim);
                match (is_wide, is_urgent) {
                    (false, _) => badge
                        .absolute()
                        .top(px(2.))
                        .right(px(2.))
                        .size(px(7.))
                        .rounded_full()
                        .bg(colors().fill(Tone::Warning)),
                    (true, true) => badge
                        .px_1p5()
                        .mr(px(-5.))
                        .rounded_full()
                        .bg(colors().wash(Tone::Warning))
                        .toned(Tone::Warning)
                        .child(count),
                    (true, false) => badge.child(count),
                }
            });
            entry(surface.title(), surface.icon(), shown == Some(surface), is_wide)
                .children(badge)
                .on_click(move |_, _, cx| go(Intent::Surface(surface), cx))
        });
        let command = |title, mark, shortcut, is_chosen, action: Box<dyn Action>| {
            entry(title, mark, is_chosen, is_wide)
                .when(is_wide, |entry| entry.child(keys(shortcut)))
                .on_click(move |_, window, cx| window.dispatch_action(action.boxed_clone(), cx))
        };
        let link = Link::of(cx);
        let (tone, state) = match (&link.connection, link.halted) {
            (Connection::Up, None) => (Tone::Good, "Engine running"),
            (Connection::Up, Some(_)) => (Tone::Warning, "Halted"),
            (Connection::Unreachable(_), _) => (Tone::Bad, "Engine stopped"),
            _ => (Tone::Dim, "Connecting…"),
        };
        let halt = (is_wide && tone == Tone::Good)
            .then(|| icon_button("Halt everything", IconName::OctagonPause).sends(act::Halt));
        let engine = named(Role::Status, state).flex().items_center().h(px(30.)).pl(px(13.)).gap(px(12.));
        let engine = engine
            .child(div().flex_none().size(px(7.)).rounded_full().bg(colors().tone(tone)))
            .when(is_wide, |engine| {
                engine.child(div().flex_1().text_size(theme::SMALL).text_color(colors().dim).child(state))
            })
            .children(halt);
        let name = h_flex().flex_none().h(px(46.)).px(px(9.)).gap_2().child(icon(IconName::GitMerge, colors().accent));
        named(Role::Navigation, "Sidebar")
            .flex()
            .flex_col()
            .flex_none()
            .w(if is_wide { WIDE } else { NARROW })
            .px_2()
            .pb_2()
            .gap_0p5()
            .bg(colors().side)
            .border_r_1()
            .border_color(colors().line)
            .child(name.when(is_wide, |name| name.child(strong("Patchwright").text_size(px(14.)))))
            .child(command("New task", IconName::SquarePen, "mod-n", false, Box::new(act::NewTask)))
            .child(command("Commands", IconName::Search, "mod-k", false, Box::new(act::OpenPalette)).mb_3())
            .children(surfaces)
            .child(div().flex_1())
            .child(command(
                "Settings",
                IconName::Settings,
                "mod-,",
                matches!(self.page, Page::Settings(_)),
                Box::new(act::OpenSettings),
            ))
            .child(engine)
    }
}
