//! The first run: a repository, Codex and the sandbox, and the optional GitHub App.

mod app;

use patchwright_core::problem::some_of;
use patchwright_protocol::view::Diagnosis;

use self::app::AppSetup;
use crate::prelude::*;
use crate::surfaces::Totals;

pub struct Setup {
    totals: Totals,
    /// Absent while `doctor` runs.
    findings: Option<Result<Vec<Diagnosis>>>,
    app: Entity<AppSetup>,
    scroll: ScrollHandle,
    focus: FocusHandle,
}

impl Focusable for Setup {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

fn cannot_run(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("cannot run the program `patchwright`: {error}"), "install it again")
}

/// `doctor` needs no engine, and fails when it has found something, so only its output counts.
fn doctor(engine: &engine::Engine) -> Result<Vec<Diagnosis>> {
    let ran = engine.command().args(["--json", "doctor"]).output().map_err(cannot_run)?;
    serde_json::from_slice(&ran.stdout).map_err(|_| app::complaint(&ran.stderr))
}

fn step(
    number: usize,
    is_done: bool,
    title: &'static str,
    about: &'static str,
    content: impl IntoElement,
) -> Stateful<Div> {
    let tone = if is_done { colors().good } else { colors().dim };
    let mark = named(Role::Status, format!("{title}: {}", if is_done { "done" } else { "to do" }));
    let mark =
        mark.flex().flex_none().items_center().justify_center().size(px(22.)).rounded_full().bg(tone.opacity(0.15));
    let mark = if is_done {
        mark.child(icon(IconName::Check, tone).size(px(13.)))
    } else {
        mark.text_size(theme::SMALL).child(number.to_string())
    };
    let words = v_flex().child(strong(title).role(Role::Heading)).child(dim(about));
    let card = div().id(number).flex().p_4().gap_3().rounded_lg().border_1().border_color(colors().line);
    card.child(mark).child(v_flex().flex_1().min_w_0().gap_3().child(words).child(content))
}

impl Setup {
    pub fn new(totals: Totals, window: &mut Window, cx: &mut Context<Self>) -> Self {
        let app = cx.new(|cx| AppSetup::new(window, cx));
        cx.observe(&app, |_, _, cx| cx.notify()).detach();
        let mut setup = Self { totals, findings: None, app, scroll: ScrollHandle::new(), focus: cx.focus_handle() };
        setup.examine(window, cx);
        setup
    }

    fn examine(&mut self, window: &mut Window, cx: &mut Context<Self>) {
        let engine = cx.global::<engine::Engine>().clone();
        self.findings = None;
        engine::then(window, cx, move |_| doctor(&engine), |setup, findings, _, _| setup.findings = Some(findings));
        cx.notify();
    }

    fn findings(&self, cx: &Context<Self>) -> (bool, Div) {
        let again = h_flex()
            .child(button("Check again").on_click(cx.listener(|setup, _, window, cx| setup.examine(window, cx))));
        let found = match &self.findings {
            None => return (false, div().child(dim("Checking…"))),
            Some(Err(problem)) => {
                return (false, v_flex().gap_3().child(Notice::problem("The check did not run", problem)).child(again));
            }
            Some(Ok(found)) => found.iter().filter(|found| found.name != "GitHub"),
        };
        let rows = found.clone().enumerate().map(|(index, found)| {
            let hint = found.hint.as_ref().map(|hint| with_code(&sentence(hint), colors().warning));
            let mark = tone_icon(if found.ok { Tone::Good } else { Tone::Bad }).size(px(14.)).mt(px(2.));
            let detail =
                v_flex().flex_1().min_w_0().child(prose(&found.detail).text_color(colors().soft)).children(hint);
            div()
                .id(index)
                .flex()
                .gap_2()
                .text_size(theme::SMALL)
                .child(mark)
                .child(label(words::capitalised(&found.name)).flex_none().w(px(104.)))
                .child(detail)
        });
        (found.clone().all(|found| found.ok), v_flex().gap_3().child(v_flex().gap_1().children(rows)).child(again))
    }
}

impl Render for Setup {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let folders = Memory::of(cx).folders.iter().map(|folder| folder.display().to_string());
        let names: Vec<_> =
            self.totals.repositories(cx).iter().map(|followed| followed.name.clone()).chain(folders).collect();
        let add = button("Add a repository").when(names.is_empty(), Button::primary).sends(act::AddRepository);
        let repositories = v_flex()
            .gap_3()
            .when(!names.is_empty(), |step| step.child(prose(some_of(&names)).mono()))
            .child(h_flex().flex_wrap().gap_2().child(add).when(!Memory::of(cx).folders.is_empty(), |ways| {
                ways.child(button("Try its commands…").sends(act::InitRepository))
            }));
        let ((is_fit, findings), has_app) = (self.findings(cx), self.app.read(cx).is_done());
        let welcome =
            v_flex().pb_2().child(strong("Welcome to Patchwright").role(Role::Heading).text_size(theme::TITLE)).child(
                label(
                    "An agent does the work in a worktree of its own. You decide three times: start, deliver, merge.",
                )
                .toned(Tone::Dim),
            );
        let content = column()
            .py_8()
            .gap_3()
            .child(welcome)
            .child(step(
                1,
                !names.is_empty(),
                "Choose a repository",
                "A folder on this machine, or one on GitHub.",
                repositories,
            ))
            .child(step(
                2,
                is_fit,
                "Codex and the sandbox",
                "Codex uses your own sign-in. This tries it, and the sandbox, for real.",
                findings,
            ))
            .child(step(
                3,
                has_app,
                "GitHub App",
                "Optional. It is your own App, and lets Patchwright push, open and merge pull requests.",
                self.app.clone(),
            ));
        let foot = dialog_foot()
            .justify_end()
            .child(button("Go to the queue").ghost().leads(Intent::Surface(crate::surfaces::Surface::Queue)))
            .child(button("Start a task").when(!names.is_empty(), Button::primary).sends(act::NewTask));
        scrolls_by_key(v_flex().size_full().track_focus(&self.focus), &self.scroll)
            .child(scrolling("setup", &self.scroll, div().flex().child(content)))
            .child(foot)
    }
}
