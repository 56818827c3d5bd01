//! The window: the sidebar, the page beside it, and the dialogs above them.

mod actions;
mod inspector;
mod sidebar;
mod view;

use std::time::Duration;

use patchwright_core::TaskId;
use patchwright_core::task::Event;

use self::inspector::Inspector;
use crate::dialogs::link::LinkCheck;
use crate::engine::News;
use crate::prelude::*;
use crate::settings::Settings;
use crate::setup::Setup;
use crate::sheet::SheetView;
use crate::surfaces::{Surface, Totals};
use crate::table::Table;
use crate::task::{TaskModel, TaskPage};
use crate::{intent, notifications};

/// Ages are in whole minutes.
const TICK: Duration = Duration::from_secs(60);
const TOAST_TIME: Duration = Duration::from_secs(4);

/// Each lies over the table, which keeps its place.
enum Page {
    Table,
    Task(Entity<TaskPage>),
    Settings(Entity<Settings>),
    Setup(Entity<Setup>),
}

struct Dialog {
    view: AnyView,
    focus: FocusHandle,
    trap: FocusHandle,
    /// Where the focus goes back to.
    origin: Option<FocusHandle>,
}

pub struct Shell {
    totals: Totals,
    table: Entity<Table>,
    inspector: Entity<Inspector>,
    page: Page,
    /// Kept while other pages are shown, so that unsaved edits last.
    settings: Option<Entity<Settings>>,
    dialogs: Vec<Dialog>,
    toast: Option<(Result<String>, Task<()>)>,
}

impl Shell {
    pub fn new(window: &mut Window, cx: &mut Context<Self>) -> Self {
        theme::apply(window, cx);
        notifications::init(window, cx);
        cx.observe_window_appearance(window, |_, window, cx| theme::apply(window, cx)).detach();
        cx.observe_window_bounds(window, |_, window, cx| {
            if let WindowBounds::Windowed(Bounds { size, .. }) = window.window_bounds() {
                Memory::change(cx, |memory| memory.window = (size.width.into(), size.height.into()));
            }
        })
        .detach();
        cx.observe_global::<Memory>(|_, cx| cx.notify()).detach();
        cx.observe(&Link::entity(cx), |_, _, cx| cx.notify()).detach();
        cx.subscribe_in(&Link::entity(cx), window, |_, _, news, window, cx| Self::hear(news, window, cx)).detach();
        cx.subscribe_in(&intent::bus(cx), window, |shell, _, intent, window, cx| {
            shell.follow(intent.clone(), window, cx)
        })
        .detach();
        cx.on_focus_lost(window, |shell, window, cx| shell.refocus(window, cx)).detach();
        cx.spawn(async |shell, cx| {
            while shell.update(cx, |_, cx| cx.notify()).is_ok() {
                cx.background_executor().timer(TICK).await;
            }
        })
        .detach();

        let totals = Totals::new(cx);
        cx.observe_in(&totals.tasks, window, |shell, _, window, cx| shell.greet(window, cx)).detach();
        cx.observe_in(&totals.queue, window, |shell, _, window, cx| shell.greet(window, cx)).detach();
        let table = Self::table(Memory::of(cx).surface, &totals, window, cx);
        let inspector = cx.new(|_| Inspector::default());
        let shell = Self { totals, table, inspector, page: Page::Table, settings: None, dialogs: vec![], toast: None };
        shell.refocus(window, cx);
        shell
    }

    fn table(surface: Surface, totals: &Totals, window: &mut Window, cx: &mut Context<Self>) -> Entity<Table> {
        let table = cx.new(|cx| Table::new(surface, totals.clone(), window, cx));
        cx.observe(&table, |_, _, cx| cx.notify()).detach();
        table
    }

    /// A home with no task and no repository starts with the set-up, until that has been left once.
    fn greet(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let counts: Option<usize> = Surface::ALL.iter().map(|surface| surface.count(&self.totals, cx)).sum();
        if counts == Some(0) && !Memory::of(cx).is_set_up && matches!(self.page, Page::Table) && self.dialogs.is_empty()
        {
            self.open_setup(window, cx);
        }
    }

    fn hear(news: &News, window: &mut Window, cx: &mut Context<Self>) {
        notifications::announce(news, window, cx);
        for record in news.changes.iter().filter(|record| matches!(record.event, Event::Ended(_))) {
            Memory::change(cx, |memory| drop(memory.readings.remove(&record.task)));
        }
    }

    fn page_focus(&self, cx: &App) -> FocusHandle {
        match &self.page {
            Page::Table => self.table.focus_handle(cx),
            Page::Task(page) => page.focus_handle(cx),
            Page::Settings(page) => page.focus_handle(cx),
            Page::Setup(page) => page.focus_handle(cx),
        }
    }

    fn refocus(&self, window: &mut Window, cx: &mut App) {
        window.focus(&self.dialogs.last().map_or_else(|| self.page_focus(cx), |dialog| dialog.focus.clone()), cx);
    }

    fn turn_to(&mut self, page: Page, window: &mut Window, cx: &mut Context<Self>) {
        if matches!(std::mem::replace(&mut self.page, page), Page::Setup(_)) {
            Memory::change(cx, |memory| memory.is_set_up = true);
        }
        self.dialogs.clear();
        self.refocus(window, cx);
        cx.notify();
    }

    fn open_setup(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let page = cx.new(|cx| Setup::new(self.totals.clone(), window, cx));
        self.turn_to(Page::Setup(page), window, cx);
    }

    fn open_surface(&mut self, surface: Surface, window: &mut Window, cx: &mut Context<Self>) {
        if self.table.read(cx).surface != surface {
            self.table = Self::table(surface, &self.totals, window, cx);
            Memory::change(cx, |memory| memory.surface = surface);
        }
        self.turn_to(Page::Table, window, cx);
    }

    fn page_of(&self, id: &TaskId, cx: &App) -> Option<Entity<TaskPage>> {
        let Page::Task(page) = &self.page else { return None };
        (page.read(cx).model.read(cx).id == *id).then(|| page.clone())
    }

    fn open_task(&mut self, id: TaskId, window: &mut Window, cx: &mut Context<Self>) -> Entity<TaskPage> {
        let page = self.page_of(&id, cx).unwrap_or_else(|| cx.new(|cx| TaskPage::new(id, window, cx)));
        self.turn_to(Page::Task(page.clone()), window, cx);
        page
    }

    fn raise(&mut self, view: AnyView, focus: FocusHandle, window: &mut Window, cx: &mut Context<Self>) {
        self.dialogs.push(Dialog { view, focus, trap: cx.focus_handle(), origin: window.focused(cx) });
        self.refocus(window, cx);
    }

    /// Leaves this many dialogs open.
    fn lower(&mut self, kept: usize, window: &mut Window, cx: &mut Context<Self>) {
        match self.dialogs.split_off(kept).into_iter().next().and_then(|dialog| dialog.origin) {
            Some(origin) => window.focus(&origin, cx),
            None => self.refocus(window, cx),
        }
    }

    /// A failure stays until it is dismissed.
    fn say(&mut self, toast: Result<String>, cx: &mut Context<Self>) {
        let fades = toast.is_ok();
        let fading = cx.spawn(async move |shell, cx| {
            cx.background_executor().timer(TOAST_TIME).await;
            let _ = shell.update(cx, |shell, cx| {
                shell.toast.take_if(|_| fades);
                cx.notify();
            });
        });
        self.toast = Some((toast, fading));
    }

    fn follow(&mut self, intent: Intent, window: &mut Window, cx: &mut Context<Self>) {
        match intent {
            Intent::Surface(surface) => self.open_surface(surface, window, cx),
            Intent::Find(search) => {
                self.open_surface(Surface::Queue, window, cx);
                self.table.update(cx, |table, cx| table.find(search, window, cx));
            }
            Intent::Task(id) => drop(self.open_task(id, window, cx)),
            Intent::Proposed(_) if !self.dialogs.is_empty() => {
                self.say(Ok("The preview is under Awaiting Approval.".into()), cx)
            }
            Intent::Sheet(id) | Intent::Proposed(id) => {
                self.toast.take_if(|(toast, _)| toast.is_ok());
                self.lower(0, window, cx);
                let known = self.page_of(&id.task(), cx).map(|page| page.read(cx).model.clone());
                let model = known.unwrap_or_else(|| cx.new(|cx| TaskModel::new(id.task(), cx)));
                let sheet = cx.new(|cx| SheetView::new(id, model, window, cx));
                self.raise(sheet.clone().into(), sheet.focus_handle(cx), window, cx);
            }
            Intent::Dialog(view, focus) => self.raise(view, focus, window, cx),
            Intent::Link(target) => crate::dialogs::show(cx.new(|cx| LinkCheck::new(target, cx)), cx),
            Intent::Close => self.lower(self.dialogs.len().saturating_sub(1), window, cx),
            Intent::Done(words) => {
                self.lower(0, window, cx);
                self.say(Ok(words), cx);
            }
            Intent::Said(words) => self.say(Ok(words), cx),
            Intent::Failed(problem) => self.say(Err(problem), cx),
        }
        cx.notify();
    }
}
