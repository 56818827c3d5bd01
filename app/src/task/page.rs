//! A task's page: its heading, its tabs, and its facts at the side.

use patchwright_core::TaskId;
use patchwright_protocol::view::{TaskDetail, TaskView};

use super::checks::{self, Checks};
use super::composer::Composer;
use super::pull::Pull;
use super::timeline::Timeline;
use super::transcript::{Transcript, checklist};
use super::{TaskModel, controls, standing};
use crate::prelude::*;
use crate::review::Review;

const SIDE: Pixels = px(320.);

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Transcript,
    Changes,
    Contract,
    Checks,
    Findings,
    Pull,
    Timeline,
}

const TABS: [(Tab, &str); 7] = [
    (Tab::Transcript, "Transcript"),
    (Tab::Changes, "Changes"),
    (Tab::Contract, "Contract"),
    (Tab::Checks, "Checks"),
    (Tab::Findings, "Review"),
    (Tab::Pull, "Pull request"),
    (Tab::Timeline, "Timeline"),
];

pub struct TaskPage {
    pub model: Entity<TaskModel>,
    tab: Tab,
    transcript: Entity<Transcript>,
    composer: Entity<Composer>,
    /// It was asked for before the task had loaded.
    awaits_composer: bool,
    checks: Entity<Checks>,
    timeline: Entity<Timeline>,
    /// These two ask git and GitHub, so they exist only while they are shown.
    review: Option<Entity<Review>>,
    pull: Option<Entity<Pull>>,
    scroll: ScrollHandle,
    side_scroll: ScrollHandle,
    focus: FocusHandle,
    pub width: Pixels,
}

impl Focusable for TaskPage {
    fn focus_handle(&self, cx: &App) -> FocusHandle {
        self.review.as_ref().map_or(self.focus.clone(), |review| review.focus_handle(cx))
    }
}

impl TaskPage {
    pub fn new(id: TaskId, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let model = cx.new(|cx| TaskModel::new(id, cx));
        cx.observe_in(&model, window, |page, _, window, cx| {
            if page.awaits_composer {
                page.steer(window, cx);
            }
            cx.notify();
        })
        .detach();
        Self {
            tab: Tab::Transcript,
            transcript: cx.new(|cx| Transcript::new(model.clone(), cx)),
            composer: cx.new(|cx| Composer::new(model.clone(), window, cx)),
            checks: cx.new(|_| Checks::new(model.clone())),
            timeline: cx.new(|_| Timeline::new(model.clone())),
            awaits_composer: false,
            review: None,
            pull: None,
            scroll: ScrollHandle::new(),
            side_scroll: ScrollHandle::new(),
            focus: cx.focus_handle(),
            width: px(1200.),
            model,
        }
    }

    pub fn show(&mut self, tab: Tab, window: &mut Window, cx: &mut Context<Self>) {
        if std::mem::replace(&mut self.tab, tab) != tab {
            self.review.iter().for_each(|review| review.update(cx, |review, cx| review.keep_draft(window, cx)));
            (self.scroll, self.pull) = (ScrollHandle::new(), None);
            self.review = (tab == Tab::Changes).then(|| cx.new(|cx| Review::new(self.model.clone(), None, window, cx)));
        }
        window.focus(&self.focus_handle(cx), cx);
        cx.notify();
    }

    pub fn steer(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        self.show(Tab::Transcript, window, cx);
        self.awaits_composer = self.model.read(cx).task(cx).is_none();
        if !self.awaits_composer {
            self.composer.read(cx).input.clone().update(cx, |input, cx| input.focus(window, cx));
        }
    }

    fn turn(&mut self, by: usize, window: &mut Window, cx: &mut Context<Self>) {
        let at = TABS.iter().position(|(tab, _)| *tab == self.tab).unwrap_or(0);
        self.show(TABS[(at + by) % TABS.len()].0, window, cx);
    }

    fn has_side(&self, cx: &App) -> bool {
        self.width >= px(980.) && self.tab != Tab::Changes && Memory::of(cx).shows_inspector
    }

    fn heading(&self, task: &TaskView) -> Div {
        let state = words::task::short_state(task);
        let opens = |title, icon| task.worktree.as_ref().map(|_| icon_button(title, icon));
        bar()
            .px_2()
            .child(icon_button("Back", IconName::ArrowLeft).sends(act::Dismiss))
            .child(prose(task.id.as_str()).mono().flex_none().toned(Tone::Dim))
            .child(selectable(&task.title).toned(Tone::Bold).role(Role::Heading).text_size(theme::HEADING).truncate())
            .child(pill(&state.text, state.tone))
            .child(spacer())
            .children(opens("Open worktree in editor", IconName::Code).map(|open| open.sends(act::OpenEditor)))
            .children(
                opens("Open worktree in terminal", IconName::SquareTerminal).map(|open| open.sends(act::OpenTerminal)),
            )
            .children(controls::menu(task, self.focus.clone()))
    }

    fn contract(&self, detail: &TaskDetail, cx: &App) -> Div {
        let plan = detail.plan.as_ref().map(|plan| facts(&Outline::of(|outline| words::contract::plan(outline, plan))));
        let terms =
            detail.contract.as_ref().map(|terms| facts(&Outline::of(|outline| words::contract::terms(outline, terms))));
        v_flex()
            .gap_6()
            .when(!self.has_side(cx), |page| page.child(section("Task", standing::particulars(&detail.task))))
            .child(section("Request", Markdown::new(&detail.request).view()))
            .children(plan.map(|plan| section("What the agent will do", plan)))
            .child(section(
                "Terms",
                terms.unwrap_or_else(|| div().child(dim("There are none until the task has been assessed."))),
            ))
    }

    fn body(&mut self, detail: &TaskDetail, cx: &mut Context<Self>) -> Div {
        let (task, body) = (&detail.task, v_flex().flex_1().min_h_0());
        let page = match self.tab {
            Tab::Transcript => {
                return body
                    .child(self.transcript.clone())
                    .children(standing::activity(task, cx).map(|activity| column().flex_none().pb_2().child(activity)))
                    .when(!controls::has_ended(task), |body| body.child(self.composer.clone()));
            }
            Tab::Changes => {
                self.review.iter().for_each(|review| review.update(cx, |review, _| review.width = self.width));
                return body.children(self.review.clone());
            }
            Tab::Timeline => return body.child(self.timeline.clone()),
            Tab::Contract => self.contract(detail, cx).into_any_element(),
            Tab::Checks => self.checks.clone().into_any_element(),
            Tab::Findings => checks::findings(self.model.read(cx), cx),
            Tab::Pull if task.pull_request.is_some() => {
                self.pull.get_or_insert_with(|| cx.new(|cx| Pull::new(task, cx))).clone().into_any_element()
            }
            Tab::Pull => {
                let why = if task.github.is_some() {
                    "The delivery opens one."
                } else {
                    "This task stays in your local repository."
                };
                Notice::new(Tone::Dim, IconName::GitPullRequest, "No pull request")
                    .detail(why)
                    .page()
                    .into_any_element()
            }
        };
        body.child(scrolling("page", &self.scroll, div().flex().child(column().py_5().child(page))))
    }

    fn side(&self, task: &TaskView, cx: &App) -> Div {
        let items = &self.model.read(cx).story.checklist;
        let content = v_flex().p_4().gap_6().child(standing::particulars(task));
        let content =
            content.when(!items.is_empty(), |side| side.child(section("The agent's checklist", checklist(items))));
        v_flex().flex_none().w(SIDE).border_l_1().border_color(colors().line).child(scrolling(
            "side",
            &self.side_scroll,
            content,
        ))
    }
}

impl Render for TaskPage {
    fn render(&mut self, window: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let (model, page) = (self.model.read(cx), v_flex().size_full().track_focus(&self.focus));
        let Some(detail) = model.detail.read(cx).value.clone() else {
            return page
                .child(Notice::missing(&model.detail, "the task", cx).way(button("Back").sends(act::Dismiss)).page());
        };
        let (task, is_tall) = (&detail.task, window.viewport_size().height >= px(640.));
        let notice = standing::notice(task, model.has_lapsed());
        let tabs = TABS.map(|(which, name)| {
            tab(name, which == self.tab).on_click(cx.listener(move |page, _, window, cx| page.show(which, window, cx)))
        });
        let main = v_flex()
            .flex_1()
            .min_w_0()
            .child(
                v_flex().flex_none().px_4().pt_3().gap_3().child(standing::lifecycle(task, is_tall)).children(notice),
            )
            .child(
                named(Role::TabList, "Task")
                    .flex()
                    .flex_none()
                    .flex_wrap()
                    .px_3()
                    .py_2()
                    .gap_0p5()
                    .border_b_1()
                    .border_color(colors().line)
                    .children(tabs),
            )
            .child(self.body(&detail, cx));
        let page = match self.tab {
            Tab::Transcript => scrolls_by_key(page, &self.transcript.read(cx).list),
            Tab::Timeline => scrolls_by_key(page, &self.timeline.read(cx).list),
            _ => scrolls_by_key(page, &self.scroll),
        };
        page.on_action(cx.listener(|page, _: &act::NextTab, window, cx| page.turn(1, window, cx)))
            .on_action(cx.listener(|page, _: &act::PreviousTab, window, cx| page.turn(TABS.len() - 1, window, cx)))
            .on_action(cx.listener(|page, _: &act::Interrupt, window, cx| {
                page.composer.update(cx, |composer, cx| composer.send(true, window, cx))
            }))
            .on_action(cx.listener(|page, _: &act::Dismiss, window, cx| {
                // Leaving the page would lose what is being typed.
                if page.composer.read(cx).input.focus_handle(cx).is_focused(window) {
                    window.focus(&page.focus, cx)
                } else {
                    cx.propagate()
                }
            }))
            .child(self.heading(task))
            .child(
                div()
                    .flex()
                    .flex_1()
                    .min_h_0()
                    .child(main)
                    .when(self.has_side(cx), |row| row.child(self.side(task, cx))),
            )
    }
}
