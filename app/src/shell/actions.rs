//! What the commands do. Only those that apply get a handler, which is how the menu bar and the palette know.

use patchwright_protocol::call::{self, HaltCause};
use patchwright_protocol::view::TaskView;

use super::{Page, Shell};
use crate::dialogs::decline::Decline;
use crate::dialogs::new_task::{self, Draft};
use crate::dialogs::palette::Palette;
use crate::dialogs::{self, add_repository};
use crate::engine::Connection;
use crate::memory::Appearance;
use crate::prelude::*;
use crate::settings::Settings;
use crate::surfaces::{Item, Surface, queue, sync};
use crate::task::{Tab, controls};

fn shows<A>(surface: Surface) -> impl Fn(&A, &mut Window, &mut App) {
    move |_, _, cx| go(Intent::Surface(surface), cx)
}

fn looks<A>(appearance: Appearance) -> impl Fn(&A, &mut Window, &mut App) {
    move |_, window, cx| {
        Memory::change(cx, |memory| memory.appearance = appearance);
        theme::apply(window, cx);
    }
}

impl Shell {
    pub(super) fn handle_commands(&self, root: Div, cx: &Context<Self>) -> Div {
        let link = Link::of(cx);
        root.on_action(cx.listener(|shell, _: &act::Dismiss, window, cx| shell.dismiss(window, cx)))
            .on_action(|_: &act::FocusNext, window, cx| {
                window.dispatch_action(cx.build_action("root::Tab", None).expect("the toolkit's"), cx)
            })
            .on_action(|_: &act::FocusPrevious, window, cx| {
                window.dispatch_action(cx.build_action("root::TabPrev", None).expect("the toolkit's"), cx)
            })
            .on_action(cx.listener(|shell, _: &act::OpenPalette, window, cx| {
                let origin = window.focused(cx).unwrap_or_else(|| shell.page_focus(cx));
                dialogs::show(cx.new(|cx| Palette::new(origin, window, cx)), cx);
            }))
            .on_action(looks::<act::UseSystem>(Appearance::System))
            .on_action(looks::<act::UseLight>(Appearance::Light))
            .on_action(looks::<act::UseDark>(Appearance::Dark))
            .map(|root| match (&link.connection, link.halted) {
                (Connection::Unreachable(_), _) => root.on_action(|_: &act::StartEngine, _, cx| Link::start_engine(cx)),
                (_, Some(_)) => root.on_action(|_: &act::Release, _, cx| engine::send(call::Release {}, cx)),
                (_, None) => {
                    root.on_action(|_: &act::Halt, _, cx| engine::send(call::Halt { cause: HaltCause::Operator }, cx))
                }
            })
    }

    /// For the part of the window under the dialogs, so that no key reaches past one.
    pub(super) fn handle_page_commands(&self, page: Div, cx: &Context<Self>) -> Div {
        let page = page
            .on_action(shows::<act::ShowQueue>(Surface::Queue))
            .on_action(shows::<act::ShowRepositories>(Surface::Repositories))
            .on_action(shows::<act::ShowActive>(Surface::Active))
            .on_action(shows::<act::ShowApprovals>(Surface::Approval))
            .on_action(shows::<act::ShowMonitoring>(Surface::Monitoring))
            .on_action(shows::<act::ShowCompleted>(Surface::Completed))
            .on_action(|_: &act::NewTask, window, cx| new_task::open(Draft::default(), window, cx))
            .on_action(|_: &act::AddRepository, window, cx| add_repository::open(window, cx))
            .on_action(|_: &act::InitRepository, window, cx| dialogs::init::open(None, window, cx))
            .on_action(|_: &act::ToggleSidebar, _, cx| Memory::change(cx, |memory| memory.shows_sidebar ^= true))
            .on_action(|_: &act::ToggleInspector, _, cx| Memory::change(cx, |memory| memory.shows_inspector ^= true))
            .on_action(cx.listener(|shell, _: &act::OpenSetup, window, cx| shell.open_setup(window, cx)))
            .on_action(cx.listener(|shell, _: &act::OpenSettings, window, cx| {
                let settings = shell.settings.get_or_insert_with(|| cx.new(|cx| Settings::new(window, cx))).clone();
                settings.update(cx, |settings, cx| settings.refresh(window, cx));
                shell.turn_to(Page::Settings(settings), window, cx);
            }))
            .map(|page| match Link::of(cx).queue.sync {
                Some(_) => page.on_action(|_: &act::CancelSync, _, cx| sync::cancel(cx)),
                None => page.on_action(|_: &act::SyncNow, _, cx| sync::start(vec![], cx)),
            });
        match (&self.page, self.table.read(cx).selected().cloned()) {
            (Page::Task(shown), _) => match shown.read(cx).model.read(cx).task(cx) {
                Some(task) => Self::handle_task(page, task, cx),
                None => page,
            },
            (Page::Table, Some(Item::Task(task))) => {
                let id = task.id.clone();
                Self::handle_task(page, &task, cx)
                    .on_action(move |_: &act::Open, _, cx| go(Intent::Task(id.clone()), cx))
            }
            (Page::Table, Some(Item::Entry(entry))) => {
                let (opened, pinned, snoozed, url) = (entry.clone(), entry.clone(), entry.clone(), entry.url.clone());
                page.on_action(move |_: &act::Open, window, cx| queue::take_next_step(&opened, window, cx))
                    .on_action(move |_: &act::Pin, _, cx| queue::toggle_pin(&pinned, cx))
                    .on_action(move |_: &act::Snooze, _, cx| queue::toggle_snooze(&snoozed, cx))
                    .on_action(move |_: &act::OpenInBrowser, _, cx| cx.open_url(&url))
                    .on_action(move |_: &act::StartFromRow, window, cx| {
                        new_task::open(Draft { request: entry.url.clone(), ..Draft::default() }, window, cx)
                    })
            }
            (Page::Table, Some(Item::Repository(followed))) => {
                page.on_action(move |_: &act::Open, _, cx| go(Intent::Find(format!("repo:{}", followed.name)), cx))
            }
            _ => page,
        }
    }

    fn handle_task(page: Div, task: &TaskView, cx: &Context<Self>) -> Div {
        let (id, steered, task) = (task.id.clone(), task.id.clone(), task.clone());
        controls::handle(page, &task)
            .on_action(cx.listener(move |shell, _: &act::ShowChanges, window, cx| {
                shell.open_task(id.clone(), window, cx).update(cx, |page, cx| page.show(Tab::Changes, window, cx))
            }))
            .when(!controls::has_ended(&task), |page| {
                page.on_action(cx.listener(move |shell, _: &act::Steer, window, cx| {
                    shell.open_task(steered.clone(), window, cx).update(cx, |page, cx| page.steer(window, cx))
                }))
                .on_action(move |_: &act::RequestChanges, window, cx| {
                    let waiting = task.approvals.iter().find(|approval| !approval.class.is_in_flight()).cloned();
                    dialogs::show(cx.new(|cx| Decline::new(task.id.clone(), waiting, window, cx)), cx);
                })
            })
    }

    fn dismiss(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        if self.toast.take_if(|(toast, _)| toast.is_err()).is_some() {
            cx.notify();
        } else if self.dialogs.is_empty() {
            self.turn_to(Page::Table, window, cx);
        } else {
            self.follow(Intent::Close, window, cx);
        }
    }
}
