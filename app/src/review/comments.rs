//! Comments on lines. They stay in the console until they go to the agent together.

use gpui_kit::component::diff::{DiffAnnotation, DiffLinePosition, DiffLineRange, DiffSide};
use gpui_kit::component::input::{InputEvent, Textarea, TextareaState};
use patchwright_words::changes::LineComment;

use super::Review;
use super::changes::{Changes, File};
use crate::prelude::*;

const MOST_QUOTED: usize = 12;
const DRAFT: ElementId = ElementId::Integer(u64::MAX);

pub struct Draft {
    comment: LineComment,
    input: Entity<TextareaState>,
}

fn quoted(first: usize, last: usize) -> std::ops::Range<usize> {
    first..(last + 1).min(first + MOST_QUOTED)
}

impl Review {
    pub(super) fn comment_on(
        &mut self,
        range: &DiffLineRange,
        window: &mut Window,
        cx: &mut Context<Self>,
    ) -> Option<()> {
        let changes = self.changes.clone()?;
        let (file, is_on_old) = (&changes.files[changes.index(range.path())?], range.end_side() == DiffSide::Original);
        // A selection that runs from removed lines into added ones has no one span of numbers.
        let (first, last) = (if range.side() == range.end_side() { range.start() } else { range.end() }, range.end());
        let quote = file.quote(is_on_old, quoted(first, last));
        self.keep_draft(window, cx);
        self.edit(
            LineComment { path: file.change.path.clone(), first, last, is_on_old, quote, text: String::new() },
            window,
            cx,
        );
        Some(())
    }

    fn edit(&mut self, comment: LineComment, window: &mut Window, cx: &mut Context<Self>) {
        let input = text_input("What should change here?", (2, 8), window, cx);
        input.update(cx, |input, cx| {
            input.set_value(comment.text.clone(), window, cx);
            input.focus(window, cx);
        });
        cx.subscribe(&input, |review, _, _: &InputEvent, cx| review.store_draft(cx)).detach();
        self.draft = Some(Draft { comment, input });
        cx.notify();
    }

    pub fn has_draft(&self) -> bool {
        self.draft.is_some()
    }

    /// After each key, so that no way of leaving loses a word.
    fn store_draft(&mut self, cx: &mut Context<Self>) {
        let Some(Draft { comment, input }) = &mut self.draft else { return };
        let (text, task) = (input.read(cx).value().trim().to_owned(), self.model.read(cx).id.clone());
        if text == comment.text {
            return;
        }
        Memory::change(cx, |memory| {
            let comments = &mut memory.reading(&task).comments;
            comments.retain(|old| old != comment);
            comment.text = text;
            comments.extend((!comment.text.is_empty()).then(|| comment.clone()));
        });
    }

    pub fn keep_draft(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        self.store_draft(cx);
        if self.draft.take().is_none() {
            return;
        }
        self.diff.update(cx, |diff, cx| diff.set_selected_lines(None, cx));
        self.focus_diff(window, cx);
        cx.defer_in(window, Self::take_changes);
        cx.notify();
    }

    pub(super) fn annotations(&self, changes: &Changes, cx: &App) -> Vec<DiffAnnotation> {
        let draft = self.draft.as_ref().map(|draft| &draft.comment);
        let kept = Memory::of(cx)
            .comments(&self.model.read(cx).id)
            .iter()
            .enumerate()
            .filter(|(_, comment)| Some(*comment) != draft);
        let all =
            kept.map(|(index, comment)| (ElementId::from(index), comment)).chain(draft.map(|draft| (DRAFT, draft)));
        let placed = all.filter_map(|(id, comment)| {
            // Another version may have other lines under these numbers. The comment then shows only when it is sent.
            let has_its_lines = |file: &File| {
                file.change.path == comment.path
                    && file.quote(comment.is_on_old, quoted(comment.first, comment.last)) == comment.quote
            };
            let file = self.batch.clone().find(|index| has_its_lines(&changes.files[*index]))?;
            let side = if comment.is_on_old { DiffSide::Original } else { DiffSide::Modified };
            Some(DiffAnnotation::line(id, DiffLinePosition::new(changes.key(file), side, comment.last)))
        });
        placed.collect()
    }

    pub(super) fn annotation(&self, id: &ElementId, cx: &Context<Self>) -> Div {
        let card =
            v_flex().my_1().p_2p5().gap_2().max_w(px(620.).min(self.width * 0.55)).w_full().rounded_lg().border_1();
        let card = card
            .border_color(colors().line)
            .bg(colors().raised)
            .font_family(theme::SANS)
            .text_size(theme::BODY)
            .whitespace_normal();
        if let Some(draft) = self.draft.as_ref().filter(|_| *id == DRAFT) {
            let keep = button("Add comment")
                .primary()
                .on_click(cx.listener(|review, _, window, cx| review.keep_draft(window, cx)));
            return card
                .key_context("Form")
                .on_action(cx.listener(|review, _: &act::Confirm, window, cx| review.keep_draft(window, cx)))
                .on_action(cx.listener(|review, _: &act::Dismiss, window, cx| review.keep_draft(window, cx)))
                .on_mouse_down(MouseButton::Left, |_, _, cx| cx.stop_propagation())
                .child(Textarea::new(&draft.input).small().aria_label("Comment"))
                .child(
                    h_flex()
                        .gap_2()
                        .child(dim(draft.comment.place()).flex_1().truncate())
                        .child(keys("mod-enter"))
                        .child(keep),
                );
        }
        let task = self.model.read(cx).id.clone();
        let found = Memory::of(cx).comments(&task).iter().enumerate().find(|(index, _)| ElementId::from(*index) == *id);
        let Some(comment) = found.map(|(_, comment)| comment.clone()) else { return div() };
        let (text, edited) = (prose(&comment.text).flex_1().py_1(), comment.clone());
        let edit = icon_button("Edit comment", IconName::Pencil).on_click(cx.listener(move |review, _, window, cx| {
            review.keep_draft(window, cx);
            review.edit(edited.clone(), window, cx);
        }));
        card.py_1().child(div().flex().child(text).child(edit).child(crate::dialogs::decline::remover(task, comment)))
    }
}
