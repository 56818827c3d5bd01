//! The tree of changed files.

use std::ops::Range;

use super::Review;
use super::changes::Changes;
use crate::prelude::*;

impl Review {
    pub(super) fn list_nodes(&mut self) {
        let mut closed_at = usize::MAX;
        let nodes = self.changes.iter().flat_map(|changes| changes.tree.iter().enumerate()).filter(|(_, node)| {
            let is_shown = node.depth <= closed_at;
            if is_shown {
                let is_closed = node.folder.as_ref().is_some_and(|folder| self.closed_folders.contains(folder));
                closed_at = if is_closed { node.depth } else { usize::MAX };
            }
            is_shown
        });
        self.nodes = nodes.map(|(index, _)| index).collect();
    }

    pub(super) fn reveal_in_tree(&self, changes: &Changes) {
        let after = self.nodes.partition_point(|node| changes.tree[*node].file <= self.current);
        self.tree_scroll.scroll_to_item(after.saturating_sub(1), ScrollStrategy::Nearest);
    }

    fn node(&self, changes: &Changes, index: usize, cx: &Context<Self>) -> Stateful<Div> {
        let (node, file) = (&changes.tree[index], &changes.files[changes.tree[index].file]);
        let row = named(
            Role::TreeItem,
            patchwright_core::visible::line(node.folder.as_ref().unwrap_or(&file.change.path)).into_owned(),
        );
        let row =
            row.flex().items_center().h(px(26.)).pr_2().gap_1p5().rounded_md().cursor_pointer().text_size(theme::SMALL);
        let row = row
            .aria_level(node.depth + 1)
            .pl(px(6. + 12. * node.depth.min(8) as f32))
            .hover(|style| style.bg(colors().hover));
        let name = div().flex_1().truncate().child(patchwright_core::visible::line(&node.name).into_owned());
        let row = if let Some(folder) = node.folder.clone() {
            let is_open = !self.closed_folders.contains(&folder);
            let chevron =
                icon(if is_open { IconName::ChevronDown } else { IconName::ChevronRight }, colors().dim).size(px(13.));
            row.aria_expanded(is_open).text_color(colors().dim).child(chevron).child(name).on_click(cx.listener(
                move |review, _, _, cx| {
                    if !review.closed_folders.remove(&folder) {
                        review.closed_folders.insert(folder.clone());
                    }
                    review.list_nodes();
                    cx.notify();
                },
            ))
        } else {
            let (at, kind, is_viewed) = (node.file, words::changes::kind(file.change.kind), self.is_viewed(file, cx));
            let has_comments =
                Memory::of(cx).comments(&self.model.read(cx).id).iter().any(|comment| comment.path == file.change.path);
            let mark =
                if is_viewed { icon(IconName::Check, colors().good) } else { icon(IconName::File, colors().dim) };
            row.aria_selected(at == self.current)
                .when(at == self.current, |row| row.bg(colors().chosen))
                .child(mark.size(px(13.)))
                .child(name.text_color(if is_viewed { colors().dim } else { colors().text }))
                .when(has_comments, |row| row.child(icon(IconName::MessageSquare, colors().accent).size(px(12.))))
                .when(kind.tone != Tone::Plain, |row| {
                    row.child(div().mono().toned(kind.tone).child(kind.text[..1].to_uppercase()))
                })
                .on_click(cx.listener(move |review, _, window, cx| {
                    review.show(at, window, cx);
                    review.focus_diff(window, cx);
                }))
        };
        div().id(index).w_full().px_1p5().child(row)
    }

    pub(super) fn tree(&self, cx: &Context<Self>) -> impl IntoElement {
        let nodes = cx.processor(|review, shown: Range<usize>, _, cx| {
            let Some(changes) = review.changes.clone() else { return vec![] };
            shown.map(|index| review.node(&changes, review.nodes[index], cx)).collect()
        });
        let list = uniform_list("nodes", self.nodes.len(), nodes).track_scroll(&self.tree_scroll).size_full().py_1p5();
        let frame = named(Role::Tree, "Changed files")
            .relative()
            .flex_none()
            .h_full()
            .w((self.width * 0.22).clamp(px(160.), px(280.)));
        frame.border_r_1().border_color(colors().line).child(list).vertical_scrollbar(&self.tree_scroll)
    }
}
