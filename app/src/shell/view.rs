//! Lays the window out.

use gpui_kit::base::FocusTrapElement as _;

use super::{Page, Shell, sidebar};
use crate::engine::Connection;
use crate::prelude::*;

/// In a narrower window, the sidebar is only its icons.
const ROOM_FOR_SIDEBAR: Pixels = px(1040.);
const LEAST_TABLE: Pixels = px(430.);
const INSPECTOR: std::ops::Range<f32> = 280.0..640.0;

struct Resizing;

/// What holds for the whole window.
fn banner(cx: &App) -> Option<Notice> {
    let link = Link::of(cx);
    Some(match (&link.connection, link.halted) {
        (Connection::Unreachable(problem), _) => Notice::new(Tone::Bad, IconName::Unplug, "The engine is unreachable")
            .because(problem)
            .way(button("Start the engine").sends(act::StartEngine)),
        (Connection::Reconnecting, _) => Notice::new(Tone::Warning, IconName::RefreshCw, "Starting the engine again…"),
        (_, Some(_)) => Notice::new(Tone::Warning, IconName::OctagonPause, "Everything is halted")
            .detail("No agent, command or write runs. Reading still works.")
            .way(button("Release").sends(act::Release)),
        _ => return None,
    })
}

impl Shell {
    fn table_page(&self, room: Pixels, cx: &mut Context<Self>) -> Div {
        let memory = Memory::of(cx);
        let selected = self.table.read(cx).selected().filter(|_| memory.shows_inspector).cloned();
        let width = px(memory.inspector_width).min(room - LEAST_TABLE).clamp(px(INSPECTOR.start), px(INSPECTOR.end));
        let (has_inspector, origin) = (selected.is_some(), self.table.focus_handle(cx));
        self.table.update(cx, |table, _| table.width = if has_inspector { room - width } else { room });
        self.inspector.update(cx, |inspector, cx| {
            inspector.origin = Some(origin);
            inspector.show(selected, cx);
        });
        let grip = div().id("grip").absolute().top_0().left(px(-3.)).w(px(6.)).h_full().cursor_col_resize();
        let grip = grip.on_drag(Resizing, |_, _, _, cx| cx.new(|_| Empty));
        let inspector = div()
            .relative()
            .flex_none()
            .w(width)
            .border_l_1()
            .border_color(colors().line)
            .child(self.inspector.clone())
            .child(grip);
        div()
            .flex()
            .size_full()
            .on_drag_move(|drag: &DragMoveEvent<Resizing>, _, cx| {
                let width =
                    f32::from(drag.bounds.right() - drag.event.position.x).clamp(INSPECTOR.start, INSPECTOR.end);
                Memory::change(cx, |memory| memory.inspector_width = width);
            })
            .child(div().flex_1().min_w_0().child(self.table.clone()))
            .when(has_inspector, |page| page.child(inspector))
    }

    fn toast(&self, cx: &Context<Self>) -> Option<Div> {
        let notice = match &self.toast.as_ref()?.0 {
            Ok(words) => Notice::new(Tone::Accent, IconName::Info, words.clone()),
            Err(problem) => Notice::problem("That did not work", problem).way(button("Dismiss").on_click(cx.listener(
                |shell, _, _, cx| {
                    shell.toast = None;
                    cx.notify();
                },
            ))),
        };
        let card = div().occlude().w(px(420.)).rounded_lg().bg(colors().raised).shadow_lg().child(notice);
        Some(h_flex().absolute().bottom(px(76.)).w_full().justify_center().child(card))
    }
}

impl Render for Shell {
    fn render(&mut self, window: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let whole = window.viewport_size().width;
        let is_wide = whole >= ROOM_FOR_SIDEBAR && Memory::of(cx).shows_sidebar;
        let room = whole - if is_wide { sidebar::WIDE } else { sidebar::NARROW };
        let page = match &self.page {
            Page::Table => self.table_page(room, cx).into_any_element(),
            Page::Task(page) => {
                page.update(cx, |page, _| page.width = room);
                page.clone().into_any_element()
            }
            Page::Settings(page) => page.clone().into_any_element(),
            Page::Setup(page) => page.clone().into_any_element(),
        };
        let main = v_flex()
            .flex_1()
            .min_w_0()
            .children(banner(cx).map(Notice::banner))
            .child(div().flex_1().min_h_0().child(page));
        let base = self.handle_page_commands(div().flex().size_full(), cx).child(self.sidebar(is_wide, cx)).child(main);
        let dialogs = self.dialogs.iter().enumerate().map(|(index, dialog)| {
            let veil = h_flex().absolute().inset_0().occlude().p_6().justify_center().bg(colors().veil);
            // A click beside a dialog must not take the focus out of it.
            let veil = veil.on_mouse_down(MouseButton::Left, |_, window, _| window.prevent_default());
            veil.child(dialog.view.clone()).focus_trap(("dialog", index), &dialog.trap)
        });
        self.handle_commands(div(), cx)
            .relative()
            .size_full()
            .bg(colors().page)
            .font_family(theme::SANS)
            .literal()
            .text_size(theme::BODY)
            .line_height(relative(1.5))
            .text_color(colors().text)
            .child(base)
            .children(dialogs)
            .children(self.toast(cx))
    }
}
