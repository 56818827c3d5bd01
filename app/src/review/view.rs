//! Draws a review.

use gpui_kit::component::checkbox::Checkbox;
use gpui_kit::component::diff::{Diff, DiffHoverHighlight};
use gpui_kit::component::menu::{DropdownMenu, PopupMenuItem};
use patchwright_core::problem::counted;
use patchwright_words::quantity::grouped;

use super::Review;
use super::changes::Changes;
use crate::prelude::*;

const ROOM_FOR_TREE: Pixels = px(640.);

fn size(added: usize, removed: usize) -> Div {
    let count = |sign: char, count: usize, tone| dim(format!("{sign}{}", grouped(count as u64))).mono().toned(tone);
    h_flex().flex_none().gap_1p5().child(count('+', added, Tone::Good)).child(count('−', removed, Tone::Bad))
}

impl Review {
    fn toolbar(&self, cx: &Context<Self>) -> Div {
        let (scopes, title, review) = (self.scopes(cx), self.scope.title, cx.weak_entity());
        let chooser = match scopes.len() {
            1 => dim(title).px_2().flex_none().text_color(colors().text).into_any_element(),
            _ => Button::new("scope")
                .label(title)
                .accessibility_label("Compare")
                .ghost()
                .xsmall()
                .h(px(26.))
                .px_2()
                .dropdown_caret(true)
                .dropdown_menu(move |menu, _, _| {
                    scopes.iter().cloned().fold(menu, |menu, scope| {
                        let (item, review) =
                            (PopupMenuItem::new(scope.title).checked(scope.title == title), review.clone());
                        menu.item(item.on_click(move |_, window, cx| {
                            drop(review.update(cx, |review, cx| review.choose(scope.clone(), window, cx)))
                        }))
                    })
                })
                .into_any_element(),
        };
        let totals = self.changes.as_ref().filter(|changes| !changes.files.is_empty()).map(|changes| {
            let marks = Memory::of(cx)
                .readings
                .get(&self.model.read(cx).id)
                .map(|reading| &reading.viewed)
                .filter(|marks| !marks.is_empty());
            let viewed =
                marks.map_or(0, |marks| changes.files.iter().filter(|file| marks.contains(&file.version)).count());
            let files = format!("{} of {} viewed", grouped(viewed as u64), grouped(changes.files.len() as u64));
            h_flex().min_w_0().gap_3().child(size(changes.added, changes.removed)).child(dim(files).truncate())
        });
        let is_split = Memory::of(cx).splits_diffs;
        let layout = [("Unified", false), ("Split", true)].map(|(name, splits)| {
            tab(name, splits == is_split)
                .when(splits != is_split, |tab| tab.on_click(cx.listener(|review, _, _, cx| review.toggle_split(cx))))
        });
        let comments = Memory::of(cx).comments(&self.model.read(cx).id).len();
        let send = (comments > 0 && self.covered.is_none())
            .then(|| button(format!("Send {}…", counted(comments, "comment"))).primary().sends(act::RequestChanges));
        bar()
            .h(px(40.))
            .px_2()
            .child(chooser)
            .children(totals)
            .child(spacer())
            .child(h_flex().children(layout))
            .children(send)
    }

    fn file_heading(&self, key: &str, cx: &Context<Self>) -> Div {
        let Some((index, file)) =
            self.changes.as_ref().and_then(|changes| changes.index(key).map(|index| (index, &changes.files[index])))
        else {
            return div();
        };
        let (kind, path) = (words::changes::kind(file.change.kind), words::changes::path(&file.change));
        let viewed = Checkbox::new("viewed").xsmall().label("Viewed").checked(self.is_viewed(file, cx));
        let viewed = viewed
            .accessibility_label(format!("Viewed {}", patchwright_core::visible::line(&file.change.path)))
            .on_click(cx.listener(move |review, _: &bool, _, cx| _ = review.toggle_viewed(index, cx)));
        let line = h_flex()
            .min_h(px(26.))
            .gap_3()
            .child(selectable(path).mono().whitespace_normal().text_color(if index == self.current {
                colors().accent
            } else {
                colors().text
            }))
            .when(kind.tone != Tone::Plain, |line| line.child(dim(kind.text).flex_none().toned(kind.tone)))
            .child(spacer())
            .children(file.change.lines.filter(|lines| *lines != (0, 0)).map(|(added, removed)| size(added, removed)))
            .child(div().flex_none().child(viewed));
        let notes = (!file.notes.is_empty())
            .then(|| dim(file.notes.join(". ") + ".").pb_1().whitespace_normal().toned(Tone::Warning));
        let heading = v_flex().relative().w_full().min_w_0().font_family(theme::SANS);
        heading.child(Self::heading_marker(index, cx)).child(line).children(notes)
    }

    fn lines(&self, changes: &Changes, cx: &Context<Self>) -> Diff {
        let (for_heading, for_annotation, for_hover) = (cx.entity(), cx.entity(), cx.entity());
        Diff::new(&self.diff)
            .size_full()
            .mono()
            .border_0()
            .soft_wrap(true)
            .hover_highlight(DiffHoverHighlight::Line)
            .annotations(self.annotations(changes, cx))
            .render_header(move |file, _, cx| for_heading.update(cx, |review, cx| review.file_heading(file.path(), cx)))
            .render_annotation(move |note, _, cx| {
                for_annotation.update(cx, |review, cx| review.annotation(note.id(), cx))
            })
            .on_line_hover(move |line, _, cx| {
                line.into_iter().for_each(|line| for_hover.update(cx, |review, cx| review.saw_line_of(line.path(), cx)))
            })
            .on_add_annotation(cx.listener(|review, range, window, cx| _ = review.comment_on(range, window, cx)))
    }

    /// Leads to the other batches, if there are any.
    fn pager(&self, changes: &Changes, cx: &Context<Self>) -> Option<Div> {
        let (batch, count) = (self.batch.clone(), changes.files.len());
        let turn = |title, to: Option<usize>| {
            button(title).ghost().disabled(to.is_none()).on_click(
                cx.listener(move |review, _, window, cx| to.into_iter().for_each(|to| review.show(to, window, cx))),
            )
        };
        let place = format!(
            "Files {} to {} of {}",
            grouped(batch.start as u64 + 1),
            grouped(batch.end as u64),
            grouped(count as u64)
        );
        let bar = h_flex()
            .flex_none()
            .h(px(36.))
            .px_3()
            .gap_1()
            .border_t_1()
            .border_color(colors().line)
            .child(dim(place).flex_1());
        (batch.len() < count).then(|| {
            bar.child(turn("Earlier files", batch.start.checked_sub(1).map(|last| changes.batch_of(last).start)))
                .child(turn("Later files", Some(batch.end).filter(|next| *next < count)))
        })
    }

    fn body(&self, cx: &Context<Self>) -> Div {
        let body = div().flex().flex_1().min_h_0();
        let changes = match &self.changes {
            None => return body.child(Notice::missing(&self.live, "the diff", cx).page()),
            Some(changes) if changes.files.is_empty() => {
                let is_since = self.scope.title.starts_with("Since");
                let title = if is_since { "Nothing has changed since" } else { "No file has changed" };
                return body.child(Notice::new(Tone::Dim, IconName::FileDiff, title).page());
            }
            Some(changes) => changes,
        };
        let base =
            Notice::new(Tone::Warning, IconName::GitMerge, "The base has moved since, so its changes show here too");
        let problem = self.unparsed.as_ref().or(self.live.read(cx).problem.as_ref().filter(|_| Link::of(cx).is_up()));
        let lines = v_flex()
            .flex_1()
            .min_w_0()
            .when(self.scope.includes_base, |lines| lines.child(base.banner()))
            .children(
                problem.map(|problem| Notice::problem("This diff is incomplete or out of date", problem).banner()),
            )
            .child(
                div()
                    .relative()
                    .flex_1()
                    .min_h_0()
                    .when(!self.is_loaded(cx), |room| room.child(Notice::loading("the diff").page()))
                    .when(!self.diff.read(cx).files().is_empty(), |room| {
                        room.child(self.lines(changes, cx)).child(self.frame_marker(cx))
                    }),
            )
            .children(self.pager(changes, cx));
        body.when(self.width >= ROOM_FOR_TREE, |body| body.child(self.tree(cx))).child(lines)
    }
}

impl Render for Review {
    fn render(&mut self, window: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let body = self.body(cx);
        if std::mem::take(&mut self.is_unmeasured) {
            window.request_animation_frame();
        }
        v_flex()
            .key_context("Review")
            .track_focus(&self.focus)
            .flex_1()
            .size_full()
            .min_h_0()
            .min_w_0()
            .bg(colors().page)
            .on_action(cx.listener(|review, _: &act::NextFile, window, cx| {
                let file = review.file_in_sight(window, cx);
                review.show(file + 1, window, cx)
            }))
            .on_action(cx.listener(|review, _: &act::PreviousFile, window, cx| {
                let file = review.file_in_sight(window, cx);
                review.show(file.saturating_sub(1), window, cx)
            }))
            .on_action(
                cx.listener(|review, _: &act::NextChange, _, cx| {
                    review.diff.update(cx, |diff, cx| diff.next_change(cx))
                }),
            )
            .on_action(cx.listener(|review, _: &act::PreviousChange, _, cx| {
                review.diff.update(cx, |diff, cx| diff.previous_change(cx))
            }))
            .on_action(cx.listener(|review, _: &act::ToggleSplit, _, cx| review.toggle_split(cx)))
            .on_action(cx.listener(|review, _: &act::ToggleViewed, window, cx| {
                let file = review.file_in_sight(window, cx);
                if review.toggle_viewed(file, cx) == Some(true) {
                    review.show(file + 1, window, cx);
                }
            }))
            .on_action(cx.listener(|review, _: &act::ToggleFolded, window, cx| {
                let file = review.file_in_sight(window, cx);
                let Some(changes) = review.changes.as_ref().filter(|changes| !changes.files.is_empty()) else { return };
                let key = changes.key(file);
                review.diff.update(cx, |diff, cx| diff.set_file_collapsed(&key, !diff.is_file_collapsed(&key), cx));
                review.keep_in_sight(file, cx);
            }))
            .on_action(cx.listener(|review, _: &act::NextScope, window, cx| {
                let mut scopes = review.scopes(cx);
                let at = scopes.iter().position(|scope| scope.title == review.scope.title).unwrap_or(0);
                window.focus(&review.focus, cx);
                review.choose(scopes.swap_remove((at + 1) % scopes.len()), window, cx);
            }))
            .on_action(cx.listener(
                |review, _: &act::Comment, window, cx| match review.diff.read(cx).selected_lines() {
                    Some(range) => _ = review.comment_on(&range, window, cx),
                    None => go(
                        Intent::Said("Select lines first, by their numbers or with Shift and the arrow keys.".into()),
                        cx,
                    ),
                },
            ))
            .on_action(cx.listener(|review, _: &act::RequestChanges, window, cx| {
                review.keep_draft(window, cx);
                cx.propagate();
            }))
            .child(self.toolbar(cx))
            .child(body)
    }
}
