//! The live transcript. It follows the newest entry until the operator scrolls away.

use std::collections::HashSet;
use std::time::Duration;

use patchwright_core::excerpt::excerpt;
use patchwright_core::transcript::ChecklistItem;
use patchwright_words::outline::Span;

use super::TaskModel;
use super::story::Part;
use crate::dialogs::log;
use crate::prelude::*;

const INLINE_LINES: usize = 30;
const INLINE_BYTES: usize = 4000;

pub struct Transcript {
    model: Entity<TaskModel>,
    pub list: ListState,
    unfolded: HashSet<usize>,
}

impl Transcript {
    pub fn new(model: Entity<TaskModel>, cx: &mut Context<Self>) -> Self {
        cx.observe(&model, |_, _, cx| cx.notify()).detach();
        let list = ListState::new(0, ListAlignment::Top, px(200.));
        list.set_follow_mode(FollowMode::Tail);
        Self { model, list, unfolded: HashSet::new() }
    }

    fn part(&self, index: usize, cx: &Context<Self>) -> AnyElement {
        let parts = &self.model.read(cx).story.parts;
        let view = match &parts[index] {
            Part::Stage { title, from, until } => {
                let took = until.map(|until| dim(words::quantity::duration(until.since(*from))));
                h_flex()
                    .pt_4()
                    .pb_1()
                    .gap_2()
                    .child(caption(title).text_color(colors().soft))
                    .children(took)
                    .child(spacer().h(px(1.)).bg(colors().faint_line))
            }
            Part::Told { by, text } => {
                let card = v_flex().my_2().px_3().py_2p5().gap_1().rounded_lg().border_1().border_color(colors().line);
                card.bg(colors().well).child(caption(by)).child(text.view())
            }
            Part::Said(text) => div().py_1p5().child(text.view()),
            Part::Meaning(words) => meaning(words),
            Part::Facts(outline) => div().py_1p5().child(facts(outline)),
            Part::Checklist(items) => checklist(items).py_1p5(),
            Part::Step { icon, line, took, body } => {
                let toggle = cx.listener(move |this, _, _, cx| {
                    if !this.unfolded.remove(&index) {
                        this.unfolded.insert(index);
                    }
                    cx.notify();
                });
                fold(*icon, line, *took, body, self.unfolded.contains(&index), toggle)
            }
        };
        let (is_first, is_last) = (index == 0, index + 1 == parts.len());
        let padded = column().when(is_first, |part| part.pt_2()).when(is_last, |part| part.pb_4()).child(view);
        div().id(index).flex().w_full().child(padded).into_any_element()
    }
}

impl Render for Transcript {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let (known, model) = (self.list.item_count(), self.model.read(cx));
        if model.story.parts.len() > known {
            self.list.splice(known..known, model.story.parts.len() - known);
        }
        let again = self.model.clone();
        let gap = model.gap.as_ref().filter(|_| Link::of(cx).is_up()).map(|problem| {
            let way = button("Try again").on_click(move |_, _, cx| again.update(cx, TaskModel::read_on));
            Notice::problem("The transcript is not all here", problem).way(way).banner()
        });
        let parts = list(self.list.clone(), cx.processor(|this, index, _, cx| this.part(index, cx))).flex_1().w_full();
        let latest = (!self.list.is_following_tail()).then(|| {
            let follow = cx.listener(|this, _, _, cx| {
                this.list.set_follow_mode(FollowMode::Tail);
                cx.notify();
            });
            h_flex()
                .absolute()
                .bottom_2()
                .w_full()
                .justify_center()
                .child(button("Jump to the latest").on_click(follow))
        });
        v_flex()
            .relative()
            .flex_1()
            .min_h_0()
            .children(gap)
            .child(parts)
            .children(latest)
            .vertical_scrollbar(&self.list)
    }
}

pub fn checklist(items: &[ChecklistItem]) -> Div {
    v_flex().gap_1().children(items.iter().enumerate().map(|(index, item)| {
        let (mark, tone) =
            if item.done { (IconName::CircleCheck, Tone::Good) } else { (IconName::CircleDashed, Tone::Dim) };
        let text = prose(&item.text)
            .flex_1()
            .aria_toggled(item.done.into())
            .when(item.done, |text| text.text_color(colors().dim));
        div().id(index).flex().gap_2().child(icon(mark, colors().tone(tone)).size(px(14.)).mt(px(3.))).child(text)
    }))
}

/// Under a check's line, and wrapped, since that one is cut where the column ends.
pub fn meaning(words: &Span) -> Div {
    div().pl(px(22.)).pb_1().child(span(&Span { text: words::capitalised(&words.text), ..words.clone() }))
}

/// A line that unfolds to the telling part of its body, and from there to all of it.
pub fn fold(
    mark: IconName,
    line: &[Span],
    took: Option<Duration>,
    body: &SharedString,
    is_open: bool,
    toggle: impl Fn(&ClickEvent, &mut Window, &mut App) + 'static,
) -> Div {
    let (mark, took) =
        (icon(mark, colors().dim).size(px(14.)), took.map(|took| dim(words::quantity::duration(took)).flex_none()));
    if body.trim().is_empty() {
        return div().flex().py(px(3.)).gap_2().child(mark.mt(px(3.))).child(spans(line).flex_1()).children(took);
    }
    let name: String = line.iter().map(|part| part.text.as_str()).collect();
    let texts = line.iter().map(|part| {
        let text = patchwright_core::visible::line(&part.text).into_owned();
        div()
            .toned(part.tone)
            .map(|text| if part.is_code { text.mono().truncate() } else { text.flex_none() })
            .child(text)
    });
    let chevron =
        icon(if is_open { IconName::ChevronDown } else { IconName::ChevronRight }, colors().dim).size(px(13.));
    let head = pressable(Role::Button, &name).aria_expanded(is_open).mx(px(-7.)).px_1p5().h(px(26.)).on_click(toggle);
    let head = head
        .child(mark)
        .child(h_flex().min_w_0().overflow_hidden().children(texts))
        .child(chevron)
        .child(spacer())
        .children(took);
    v_flex().child(head).when(is_open, |fold| {
        let (short, whole) = (excerpt(body, INLINE_LINES), body.clone());
        let short = short[..short.floor_char_boundary(INLINE_BYTES)].trim_end();
        let more = (short != body.trim_end()).then(|| {
            button("Open all of it").ghost().on_click(move |_, window, cx| log::open(&name, &whole, window, cx))
        });
        fold.child(v_flex().items_start().gap_1().pl(px(22.)).py_1().child(listing(short)).children(more))
    })
}
