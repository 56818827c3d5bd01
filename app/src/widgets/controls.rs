//! Things to press, and small marks.

use gpui_kit::component::Icon;
use gpui_kit::component::input::{Input, InputState, TextareaState};
use gpui_kit::component::kbd::Kbd;

use crate::prelude::*;

pub fn icon(name: IconName, color: Hsla) -> Icon {
    Icon::new(name).size(px(15.)).flex_none().text_color(color)
}

pub fn tone_icon(tone: Tone) -> Icon {
    let name = match tone {
        Tone::Good => IconName::CircleCheck,
        Tone::Bad => IconName::CircleX,
        Tone::Warning => IconName::TriangleAlert,
        _ => IconName::Info,
    };
    icon(name, colors().tone(tone))
}

#[track_caller]
pub fn pill(text: &str, tone: Tone) -> Div {
    let color = colors().tone(tone);
    let pill = h_flex().flex_none().h(px(20.)).px_2().gap_1p5().rounded_full().bg(colors().wash(tone));
    pill.child(div().size(px(6.)).rounded_full().bg(colors().fill(tone)))
        .child(dim(words::capitalised(text)).whitespace_nowrap().font_weight(FontWeight::MEDIUM).text_color(color))
}

pub fn button(title: impl Into<SharedString>) -> Button {
    let title = title.into();
    Button::new(title.clone()).label(title).small().h(px(28.)).px_2p5().flex_none()
}

pub fn icon_button(title: &'static str, name: IconName) -> Button {
    Button::new(title)
        .ghost()
        .small()
        .size(px(28.))
        .flex_none()
        .icon(icon(name, colors().dim))
        .accessibility_label(title)
        .tooltip(title)
}

pub trait Sends {
    /// Does what the command's shortcut does.
    fn sends(self, action: impl Action) -> Self;
    fn leads(self, intent: Intent) -> Self;
}

impl Sends for Button {
    fn sends(self, action: impl Action) -> Self {
        self.on_click(move |_, window, cx| window.dispatch_action(action.boxed_clone(), cx))
    }

    fn leads(self, intent: Intent) -> Self {
        self.on_click(move |_, _, cx| go(intent.clone(), cx))
    }
}

/// A row or a chip that the mouse and the keyboard can both press.
#[track_caller]
pub fn pressable(role: Role, name: &str) -> Named {
    let row =
        named(role, patchwright_core::visible::line(name).into_owned()).flex().items_center().gap_2().rounded_md();
    row.tab_index(0)
        .cursor_pointer()
        .border_1()
        .border_color(transparent_black())
        .focus_visible(|style| style.border_color(colors().accent))
        .hover(|style| style.bg(colors().hover))
}

/// One of several, of which one is chosen.
#[track_caller]
pub fn tab(name: &str, is_chosen: bool) -> Named {
    let tab = pressable(Role::Tab, name).aria_selected(is_chosen).flex_none().h(px(26.)).px_2().gap_1p5();
    tab.text_size(theme::SMALL)
        .font_weight(FontWeight::MEDIUM)
        .text_color(if is_chosen { colors().text } else { colors().dim })
        .when(is_chosen, |tab| tab.bg(colors().well).border_color(colors().line))
        .child(patchwright_core::visible::line(name).into_owned())
}

/// "mod-k", as this system writes it.
pub fn keys(keys: &str) -> Div {
    let stroke = Keystroke::parse(&keys.replace("mod", act::MOD)).expect("written in this program");
    div().flex_none().text_size(theme::SMALL).text_color(colors().dim).child(Kbd::format(&stroke))
}

pub fn bar() -> Div {
    h_flex().flex_none().w_full().h(px(46.)).px_4().gap_2().border_b_1().border_color(colors().line)
}

pub fn card() -> Div {
    v_flex().p_3().gap_2().rounded_lg().border_1().border_color(colors().line)
}

pub fn spacer() -> Div {
    div().flex_1().min_w_0()
}

pub fn line_input(placeholder: &str, window: &mut Window, cx: &mut App) -> Entity<InputState> {
    cx.new(|cx| InputState::new(window, cx).placeholder(placeholder.to_owned()))
}

pub fn line_field(state: &Entity<InputState>, name: &'static str) -> Input {
    Input::new(state).small().min_h(px(28.)).aria_label(name)
}

pub fn text_input(placeholder: &str, rows: (usize, usize), window: &mut Window, cx: &mut App) -> Entity<TextareaState> {
    cx.new(|cx| TextareaState::new(window, cx).placeholder(placeholder.to_owned()).auto_grow(rows.0, rows.1))
}

/// The frame of a dialog. In it, Tab leaves a text field.
#[track_caller]
pub fn dialog(name: &str, width: Pixels) -> Named {
    let frame = named(Role::Dialog, name.to_owned()).occlude().flex().flex_col().w(width).max_w_full().max_h_full();
    frame
        .key_context("Form")
        .overflow_hidden()
        .rounded_xl()
        .border_1()
        .border_color(colors().line)
        .bg(colors().raised)
        .shadow_xl()
}

pub fn dialog_foot() -> Div {
    h_flex().flex_none().px_4().py_3().gap_2().border_t_1().border_color(colors().line)
}
