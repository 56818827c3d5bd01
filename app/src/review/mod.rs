//! Reading a diff: on a task's page, and beside an approval.

mod changes;
mod comments;
mod scope;
mod sight;
mod tree;
mod view;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use gpui_kit::component::diff::{DiffEvent, DiffFile, DiffMode, DiffState};

use self::changes::{Changes, OPENING};
use self::comments::Draft;
use self::scope::{Commits, Scope, scopes};
use self::sight::Sight;
use crate::prelude::*;
use crate::task::TaskModel;

pub struct Review {
    model: Entity<TaskModel>,
    covered: Option<Commits>,
    scope: Scope,
    live: Entity<Live<Arc<Changes>>>,
    /// What is on the screen. The same diff, loaded again, does not replace it.
    changes: Option<Arc<Changes>>,
    /// The agent's steps when the diff was last asked for.
    steps: usize,
    current: usize,
    sight: Sight,
    batch: Range<usize>,
    diff: Entity<DiffState>,
    parsing: Option<Task<()>>,
    /// Whether `diff` has the files of `batch` yet.
    is_installed: bool,
    unparsed: Option<Problem>,
    /// The toolkit places new files by the size that it measures in their first frame, so they need a second.
    is_unmeasured: bool,
    draft: Option<Draft>,
    closed_folders: BTreeSet<String>,
    /// Indexes of the tree's nodes that are in no closed folder.
    nodes: Vec<usize>,
    tree_scroll: UniformListScrollHandle,
    focus: FocusHandle,
    pub width: Pixels,
}

impl Focusable for Review {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

fn mode(cx: &App) -> DiffMode {
    if Memory::of(cx).splits_diffs { DiffMode::Split } else { DiffMode::Unified }
}

impl Review {
    pub fn new(
        model: Entity<TaskModel>,
        covered: Option<Commits>,
        window: &mut Window,
        cx: &mut Context<Self>,
    ) -> Self {
        let scope = scopes(model.read(cx), covered.as_ref(), cx).remove(0);
        cx.observe_in(&model, window, |review, _, window, cx| review.follow_task(window, cx)).detach();
        // No event tells of an edit that the operator has made in another window.
        cx.observe_window_activation(window, |review, window, cx| {
            if window.is_window_active() && review.scope.range.is_none() {
                review.live.update(cx, Live::refresh);
            }
        })
        .detach();
        let diff = cx.new(|cx| DiffState::new([], cx).with_mode(mode(cx)));
        cx.subscribe(&diff, |review, diff, event, cx| {
            if let DiffEvent::SelectionChanged(_) = event
                && let Some((range, changes)) = diff.read(cx).selected_lines().zip(review.changes.as_ref())
            {
                review.current = changes.index(range.path()).unwrap_or(review.current);
                cx.notify();
            }
        })
        .detach();
        Self {
            live: Self::load(&model, &scope, window, cx),
            steps: model.read(cx).story.steps,
            diff,
            model,
            covered,
            scope,
            changes: None,
            current: 0,
            sight: Sight::default(),
            batch: 0..0,
            parsing: None,
            is_installed: false,
            unparsed: None,
            is_unmeasured: false,
            draft: None,
            closed_folders: BTreeSet::new(),
            nodes: vec![],
            tree_scroll: UniformListScrollHandle::new(),
            focus: cx.focus_handle(),
            width: px(900.),
        }
    }

    fn load(
        model: &Entity<TaskModel>,
        scope: &Scope,
        window: &mut Window,
        cx: &mut Context<Self>,
    ) -> Entity<Live<Arc<Changes>>> {
        let (task, range) = (model.read(cx).id.clone(), scope.range.clone());
        let moving = range.is_none().then(|| task.clone());
        let concerns = move |news: &engine::News| moving.as_ref().is_some_and(|task| news.changes(task));
        let live = Live::new(cx, concerns, move |client| Changes::load(client, &task, &range).map(Arc::new));
        cx.observe_in(&live, window, |review, _, window, cx| review.take_changes(window, cx)).detach();
        live
    }

    fn scopes(&self, cx: &App) -> Vec<Scope> {
        scopes(self.model.read(cx), self.covered.as_ref(), cx)
    }

    fn choose(&mut self, scope: Scope, window: &mut Window, cx: &mut Context<Self>) {
        if scope != self.scope {
            self.keep_draft(window, cx);
            (self.live, self.scope, self.changes) = (Self::load(&self.model, &scope, window, cx), scope, None);
            cx.notify();
        }
    }

    fn follow_task(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let steps = self.model.read(cx).story.steps;
        if std::mem::replace(&mut self.steps, steps) != steps && self.scope.range.is_none() {
            self.live.update(cx, Live::refresh);
        }
        if let Some(moved) = self.scopes(cx).into_iter().find(|scope| scope.title == self.scope.title) {
            self.choose(moved, window, cx);
        }
    }

    /// A comment that is being written holds the diff still.
    fn take_changes(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let Some(new) = self.live.read(cx).value.clone().filter(|_| self.draft.is_none()) else { return };
        if self.changes.as_ref().is_some_and(|old| old.is_same(&new)) {
            return;
        }
        let path = self.changes.as_ref().and_then(|old| old.files.get(self.current)).map(|file| &file.change.path);
        let current = path.and_then(|path| new.files.iter().position(|file| file.change.path == *path)).unwrap_or(0);
        (self.changes, self.batch, self.current) = (Some(new), 0..0, 0);
        self.diff.update(cx, |diff, cx| diff.set_files([], cx));
        self.list_nodes();
        self.show(current, window, cx);
    }

    /// Brings a file to the top, with its batch if that is another.
    fn show(&mut self, file: usize, window: &mut Window, cx: &mut Context<Self>) {
        let Some(changes) = self.changes.clone().filter(|changes| file < changes.files.len()) else { return };
        self.current = file;
        self.reveal_in_tree(&changes);
        cx.notify();
        if self.batch.contains(&file) {
            return self.scroll_to(file, cx);
        }
        self.keep_draft(window, cx);
        (self.batch, self.is_installed) = (changes.batch_of(file), false);
        let (batch, is_long) =
            (self.batch.clone(), changes.files[self.batch.clone()].iter().any(|file| file.lines > 5 * OPENING));
        self.parsing = Some(cx.spawn_in(window, async move |review, cx| {
            for most in is_long.then_some(OPENING).into_iter().chain([usize::MAX]) {
                let (changes, batch) = (changes.clone(), batch.clone());
                let files = blocking::unblock(move || changes.parse(batch, most)).await;
                let _ = review.update_in(cx, |review, window, cx| review.install(files, window, cx));
            }
        }));
    }

    fn install(&mut self, files: Result<Vec<DiffFile>>, window: &mut Window, cx: &mut Context<Self>) {
        let Some(changes) = self.changes.clone() else { return };
        (self.unparsed, self.is_installed, self.is_unmeasured) = (files.as_ref().err().cloned(), true, true);
        let folded = |index: usize| {
            changes.files[index].lines == 0
                || changes.files[index].is_generated
                || self.is_viewed(&changes.files[index], cx)
        };
        let folds: Vec<_> = self.batch.clone().map(|index| (changes.key(index), folded(index))).collect();
        self.diff.update(cx, |diff, cx| {
            diff.set_files(files.unwrap_or_default(), cx);
            folds.iter().for_each(|(key, is_folded)| diff.set_file_collapsed(key, *is_folded, cx));
        });
        self.scroll_to(self.current, cx);
        if self.focus.is_focused(window) {
            self.focus_diff(window, cx);
        }
        cx.notify();
    }

    /// Whether it shows its lines, or why it has none.
    pub fn is_loaded(&self, cx: &App) -> bool {
        match &self.changes {
            Some(changes) => {
                changes.files.is_empty() || !self.diff.read(cx).files().is_empty() || self.unparsed.is_some()
            }
            None => self.live.read(cx).problem.is_some(),
        }
    }

    pub fn focus_diff(&self, window: &mut Window, cx: &mut App) {
        let has_lines = self.changes.is_some() && !self.diff.read(cx).files().is_empty();
        window.focus(&if has_lines { self.diff.focus_handle(cx) } else { self.focus.clone() }, cx);
    }

    fn is_viewed(&self, file: &changes::File, cx: &App) -> bool {
        Memory::of(cx)
            .readings
            .get(&self.model.read(cx).id)
            .is_some_and(|reading| reading.viewed.contains(&file.version))
    }

    /// Returns whether it is viewed now.
    fn toggle_viewed(&mut self, index: usize, cx: &mut Context<Self>) -> Option<bool> {
        let changes = self.changes.clone()?;
        let (file, task) = (changes.files.get(index)?, self.model.read(cx).id.clone());
        let is_viewed = !self.is_viewed(file, cx);
        Memory::change(cx, |memory| {
            let viewed = &mut memory.reading(&task).viewed;
            if !viewed.remove(&file.version) {
                viewed.insert(file.version.clone());
            }
        });
        self.diff.update(cx, |diff, cx| diff.set_file_collapsed(&changes.key(index), is_viewed || file.lines == 0, cx));
        self.keep_in_sight(index, cx);
        Some(is_viewed)
    }

    fn toggle_split(&mut self, cx: &mut Context<Self>) {
        Memory::change(cx, |memory| memory.splits_diffs = !memory.splits_diffs);
        self.diff.update(cx, |diff, cx| diff.set_mode(mode(cx), cx));
    }
}
