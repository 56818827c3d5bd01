//! An approval sheet. It shows one preview for as long as it is open, and approves only that one's digest.

mod view;

use std::sync::Arc;
use std::time::Duration;

use patchwright_core::ApprovalId;
use patchwright_core::approval::{Scope, Status};
use patchwright_core::preview::Class;
use patchwright_protocol::call::{Approve, Propose, RecheckBase, ShowApproval};
use patchwright_protocol::view::{Sheet, TaskView};
use patchwright_protocol::wish::Wish;

use crate::dialogs::{self, decline::Decline, reword::Reword};
use crate::prelude::*;
use crate::review::Review;
use crate::task::TaskModel;

/// A sheet can be approved once it has been on the screen this long without an attempt. That is longer than a key
/// usually waits before it repeats, so one that is held down never gets through.
pub const ARMING: Duration = Duration::from_millis(800);
const RECHECK: Duration = Duration::from_secs(15);

/// A single write to an issue or a pull request. Like every other, it leads to a sheet.
pub fn propose(url: String, wish: Wish, cx: &mut App) {
    go(Intent::Said("Reading GitHub for the preview…".into()), cx);
    let proposing = engine::run(cx, |client| client.call(Propose { directory: "/".into(), target: Some(url), wish }));
    cx.spawn(async move |cx| {
        let sheet = |task: TaskView| {
            task.approvals.first().map_or(Intent::Task(task.id), |approval| Intent::Proposed(approval.id.clone()))
        };
        let intent = proposing.await.map_or_else(Intent::Failed, sheet);
        cx.update(|cx| go(intent, cx));
    })
    .detach();
}

struct Shown {
    sheet: Sheet,
    sections: Vec<(&'static str, Outline)>,
}

pub struct SheetView {
    id: ApprovalId,
    model: Entity<TaskModel>,
    /// Read again for its status alone.
    live: Entity<Live<Arc<Shown>>>,
    shown: Option<Arc<Shown>>,
    review: Option<Entity<Review>>,
    /// In a window without room for both.
    shows_changes: bool,
    is_armed: bool,
    arming: Option<Task<()>>,
    is_sending: bool,
    refusal: Option<Problem>,
    scroll: ScrollHandle,
    focus: FocusHandle,
}

impl Focusable for SheetView {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

impl SheetView {
    pub fn new(id: ApprovalId, model: Entity<TaskModel>, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let (task, call) = (id.task(), ShowApproval { id: id.clone() });
        let live = Live::new(
            cx,
            move |news| news.changes(&task),
            move |client| {
                client
                    .call(call.clone())
                    .map(|sheet| Arc::new(Shown { sections: words::sheet::sections(&sheet), sheet }))
            },
        );
        cx.observe_in(&live, window, |view, _, window, cx| view.take_sheet(window, cx)).detach();
        cx.observe(&model, |_, _, cx| cx.notify()).detach();
        let (scroll, focus) = (ScrollHandle::new(), cx.focus_handle());
        Self {
            id,
            model,
            live,
            shown: None,
            review: None,
            shows_changes: false,
            is_armed: false,
            arming: None,
            is_sending: false,
            refusal: None,
            scroll,
            focus,
        }
    }

    fn take_sheet(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let Some(shown) = self.live.read(cx).value.clone().filter(|_| self.shown.is_none()) else { return };
        let range = shown.sheet.range.clone();
        self.review = range.map(|range| cx.new(|cx| Review::new(self.model.clone(), Some(range), window, cx)));
        self.review.iter().for_each(|review| cx.observe(review, |_, _, cx| cx.notify()).detach());
        if shown.sheet.approval.class == Class::Merge {
            self.watch_base(cx);
        }
        self.shown = Some(shown);
    }

    /// The engine does not follow the base while nobody looks, since each move costs a run of the checks.
    fn watch_base(&self, cx: &mut Context<Self>) {
        let call = RecheckBase { id: self.id.clone() };
        cx.spawn(async move |view, cx| {
            loop {
                let call = call.clone();
                let Ok(checking) = view.update(cx, |_, cx| engine::run(cx, |client| client.call(call))) else { return };
                // A move that is missed here is found before the write.
                let _ = checking.await;
                cx.background_executor().timer(RECHECK).await;
            }
        })
        .detach();
    }

    /// From the frame that first has all of it, the diff included.
    fn start_arming(&mut self, cx: &mut Context<Self>) {
        if self.arming.is_none() && self.review.as_ref().is_none_or(|review| review.read(cx).is_loaded(cx)) {
            self.arm(cx);
        }
    }

    fn arm(&mut self, cx: &mut Context<Self>) {
        self.is_armed = false;
        self.arming = Some(cx.spawn(async move |view, cx| {
            cx.background_executor().timer(ARMING).await;
            let _ = view.update(cx, |view, cx| {
                view.is_armed = true;
                cx.notify();
            });
        }));
    }

    fn status<'a>(&self, cx: &'a App) -> Option<&'a Status> {
        self.live.read(cx).value.as_ref().map(|newest| &newest.sheet.approval.status)
    }

    /// Whether the operator can still say anything about it.
    fn is_open(&self, cx: &App) -> bool {
        self.status(cx) == Some(&Status::Pending) && Link::of(cx).is_up() && !self.is_sending
    }

    fn can_approve(&self, cx: &App) -> bool {
        self.is_armed && self.is_open(cx) && Link::of(cx).halted.is_none()
    }

    fn approve(&mut self, scope: Scope, window: &mut Window, cx: &mut Context<Self>) {
        let Some(shown) = self.shown.as_ref().filter(|_| self.can_approve(cx)) else { return };
        let approval = &shown.sheet.approval;
        let (call, noun) = (
            Approve { id: approval.id.clone(), digest: approval.digest.clone(), scope },
            words::sheet::noun(approval.class),
        );
        self.is_sending = true;
        engine::then(
            window,
            cx,
            move |client| client.call(call),
            move |view, answer, _, cx| match answer {
                Ok(_) => go(Intent::Done(format!("The {noun} is approved.")), cx),
                Err(problem) => (view.is_sending, view.refusal) = (false, Some(problem)),
            },
        );
        cx.notify();
    }

    /// A key and not a command, so that neither a menu nor the palette can approve, and a repeat can be told apart.
    fn on_key(&mut self, key: &KeyDownEvent, window: &mut Window, cx: &mut Context<Self>) {
        if key.keystroke.key != "enter"
            || key.keystroke.modifiers != (Modifiers { shift: true, ..Modifiers::secondary_key() })
        {
            return;
        }
        cx.stop_propagation();
        // In a comment it is one finger away from the key that keeps the comment.
        let is_writing = self.review.as_ref().is_some_and(|review| review.read(cx).has_draft());
        if self.is_armed && !key.is_held && !is_writing {
            self.approve(Scope::Once, window, cx);
        } else if self.arming.is_some() {
            self.arm(cx);
            cx.notify();
        }
    }

    fn decline(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        if let Some(shown) = self.shown.clone().filter(|_| self.is_open(cx)) {
            self.review.iter().for_each(|review| review.update(cx, |review, cx| review.keep_draft(window, cx)));
            let approval = shown.sheet.approval.clone();
            dialogs::show(cx.new(|cx| Decline::new(approval.task.clone(), Some(approval), window, cx)), cx);
        }
    }

    fn reword(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        if let Some(shown) = self.shown.clone().filter(|_| self.is_open(cx))
            && let Some(text) = words::sheet::pull_request(&shown.sheet)
        {
            dialogs::show(cx.new(|cx| Reword::new(shown.sheet.approval.clone(), text, window, cx)), cx);
        }
    }

    fn show_changes(&mut self, shows: bool, window: &mut Window, cx: &mut Context<Self>) {
        self.shows_changes = shows;
        match self.review.clone().filter(|_| shows) {
            Some(review) => review.update(cx, |review, cx| review.focus_diff(window, cx)),
            None => window.focus(&self.focus, cx),
        }
        cx.notify();
    }

    /// The preview that took this one's place.
    fn successor(&self, cx: &App) -> Option<ApprovalId> {
        let pending = &self.model.read(cx).task(cx)?.approvals;
        pending
            .iter()
            .map(|approval| approval.id.clone())
            .find(|id| *id != self.id)
            .filter(|_| self.status(cx) != Some(&Status::Pending))
    }
}
