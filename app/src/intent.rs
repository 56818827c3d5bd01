//! How one view asks for another, without knowing it.

use gpui_kit::{AnyView, App, AppContext, Entity, EventEmitter, FocusHandle, Global};
use patchwright_core::{ApprovalId, Problem, TaskId};

use crate::surfaces::Surface;

#[derive(Clone)]
pub enum Intent {
    Surface(Surface),
    /// The queue, with this in its search field.
    Find(String),
    Task(TaskId),
    Sheet(ApprovalId),
    /// The sheet that was asked for a while ago. It displaces no dialog.
    Proposed(ApprovalId),
    Dialog(AnyView, FocusHandle),
    /// An address from text that someone else wrote. The operator sees it before anything opens.
    Link(String),
    /// Closes the topmost dialog.
    Close,
    /// Closes every dialog, and says what was done.
    Done(String),
    Said(String),
    Failed(Problem),
}

pub struct Bus;

impl EventEmitter<Intent> for Bus {}

struct Shared(Entity<Bus>);

impl Global for Shared {}

pub fn init(cx: &mut App) {
    let bus = cx.new(|_| Bus);
    cx.set_global(Shared(bus));
}

pub fn bus(cx: &App) -> Entity<Bus> {
    cx.global::<Shared>().0.clone()
}

pub fn go(intent: Intent, cx: &mut App) {
    bus(cx).update(cx, |_, cx| cx.emit(intent));
}
