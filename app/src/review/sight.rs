//! Keeps the current file one that is on the screen.
//!
//! The toolkit does not tell how far a diff is scrolled. The headings that it draws do, as long as there is one.

use gpui_kit::base::TextSelection;
use gpui_kit::component::input::SelectAll;

use super::Review;
use crate::prelude::*;

/// A heading that starts lower than this leaves a line of the file before it in sight.
const SLIVER: Pixels = px(24.);

#[derive(Default)]
pub struct Sight {
    /// The files whose headings this frame has drawn so far, and how high each is.
    drawing: Vec<(usize, Pixels)>,
    /// The first heading of the last frame. Without one, all that shows is of one file.
    first_heading: Option<usize>,
}

/// Fills its parent, and reports where that is drawn.
fn marker(report: impl Fn(&mut Review, Pixels, &mut Context<Review>) + 'static, cx: &Context<Review>) -> AnyElement {
    let review = cx.entity();
    let drawn = move |bounds: Bounds<Pixels>, _: &mut Window, cx: &mut App| {
        review.update(cx, |review, cx| report(review, bounds.top(), cx))
    };
    canvas(drawn, |_, (), _, _| {}).absolute().inset_0().into_any_element()
}

impl Review {
    pub(super) fn heading_marker(file: usize, cx: &Context<Self>) -> AnyElement {
        marker(move |review, top, _| review.sight.drawing.push((file, top)), cx)
    }

    /// Goes after the diff, in the same box.
    pub(super) fn frame_marker(&self, cx: &Context<Self>) -> AnyElement {
        // Until a new batch is parsed and measured, the screen has the old one or the wrong place.
        let is_placed = self.is_installed && !self.is_unmeasured;
        marker(
            move |review, top, cx| {
                let headings = std::mem::take(&mut review.sight.drawing);
                review.sight.first_heading = headings.first().map(|(file, _)| *file);
                let Some((&(first, height), &(last, _))) = headings.first().zip(headings.last()) else { return };
                let highest = first.saturating_sub((height - top > SLIVER).into()).max(review.batch.start);
                if is_placed && !(highest..=last).contains(&review.current) {
                    review.arrive_at(highest, cx);
                }
            },
            cx,
        )
    }

    fn is_inside_a_file(&self) -> bool {
        self.is_installed && self.sight.first_heading.is_none()
    }

    /// Brings a file's heading to the top. The next key may come before that is drawn.
    pub(super) fn scroll_to(&mut self, file: usize, cx: &mut Context<Self>) {
        let Some(changes) = &self.changes else { return };
        self.diff.update(cx, |diff, cx| diff.scroll_to_file(&changes.key(file), cx));
        self.sight.first_heading = Some(file);
    }

    /// For a file that has been folded from within, which would otherwise vanish above the screen.
    pub(super) fn keep_in_sight(&mut self, file: usize, cx: &mut Context<Self>) {
        if self.sight.first_heading.is_none_or(|first| file < first) {
            self.scroll_to(file, cx);
        }
    }

    fn arrive_at(&mut self, file: usize, cx: &mut Context<Self>) {
        if std::mem::replace(&mut self.current, file) != file {
            self.changes.iter().for_each(|changes| self.reveal_in_tree(changes));
            // A notice that is given while a frame is drawn is lost.
            let review = cx.entity_id();
            cx.defer(move |cx| cx.notify(review));
        }
    }

    /// `key` names the file of a line that is on the screen.
    pub(super) fn saw_line_of(&mut self, key: &str, cx: &mut Context<Self>) {
        let file = self.changes.as_ref().and_then(|changes| changes.index(key));
        if let Some(file) = file.filter(|_| self.is_inside_a_file()) {
            self.arrive_at(file, cx);
        }
    }

    /// The file that a key acts on. Without a heading, the one way to learn it is to see what Select All takes.
    pub(super) fn file_in_sight(&mut self, window: &mut Window, cx: &mut Context<Self>) -> usize {
        if self.is_inside_a_file() && self.batch.len() > 1 {
            let unselect = |review: &Self, cx: &mut App| {
                review.diff.update(cx, |diff, cx| diff.set_selected_lines(None, cx));
            };
            unselect(self, cx);
            TextSelection::clear(window, cx);
            self.focus_diff(window, cx);
            self.diff.focus_handle(cx).dispatch_action(&SelectAll, window, cx);
            if let Some(lines) = self.diff.read(cx).selected_lines() {
                self.saw_line_of(lines.path(), cx);
            }
            unselect(self, cx);
        }
        self.current
    }
}
