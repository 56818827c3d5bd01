//! Runs the commands of a `.patchwright.toml`, and shows how each went.

use patchwright_core::evidence::Status;
use patchwright_core::problem::some_of;
use patchwright_protocol::call::TrySettings;
use patchwright_protocol::init::{SettingsFile, Tryout};
use patchwright_words::outline::Block;
use patchwright_words::tryout::{NO_COMMANDS, ONCE_COMMITTED, TRYING, attempt};

use crate::outside::Tool;
use crate::prelude::*;

pub struct Trying {
    file: SettingsFile,
    /// Absent while the commands run.
    outcome: Option<Result<Tryout>>,
    scroll: ScrollHandle,
    focus: FocusHandle,
}

impl Focusable for Trying {
    fn focus_handle(&self, _: &App) -> FocusHandle {
        self.focus.clone()
    }
}

fn verdict(tryout: &Tryout) -> Result<String> {
    let failed = tryout.results.iter().filter(|it| ![Status::Passed, Status::Skipped].contains(&it.status));
    match &Vec::from_iter(failed.map(|it| &it.name))[..] {
        _ if tryout.results.is_empty() => Err(Problem::new(NO_COMMANDS, "add a `[[check]]`, then try it again")),
        [] => Ok(format!("Every command passed. {ONCE_COMMITTED}")),
        names => Err(Problem::new(
            format!("did not pass: {}", some_of(names)),
            "put the cause right or edit the file, then try it again",
        )),
    }
}

impl Trying {
    pub fn new(file: SettingsFile, cx: &mut Context<Self>) -> Self {
        let mut trying = Self { file, outcome: None, scroll: ScrollHandle::new(), focus: cx.focus_handle() };
        trying.run(cx);
        trying
    }

    /// A build can take long, so the dialog may be closed meanwhile. The verdict then comes by itself.
    fn run(&mut self, cx: &mut Context<Self>) {
        let call = TrySettings { path: self.file.path.clone() };
        let running = engine::run(cx, |client| client.call(call));
        self.outcome = None;
        cx.spawn(async move |view, cx| {
            let outcome = running.await;
            let verdict = outcome.clone().and_then(|tryout| verdict(&tryout));
            let shown = view.update(cx, |view, cx| {
                view.outcome = Some(outcome);
                cx.notify();
            });
            if shown.is_err() {
                cx.update(|cx| go(verdict.map_or_else(Intent::Failed, Intent::Said), cx));
            }
        })
        .detach();
        cx.notify();
    }

    fn again(&mut self, cx: &mut Context<Self>) {
        if self.outcome.is_some() {
            self.run(cx);
        }
    }
}

impl Render for Trying {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let outline = Outline::of(|outline| {
            outline.paragraph(
                if self.file.is_new { "Wrote" } else { "Found" },
                Tone::Plain.code(self.file.path.display()),
            );
            let Some(Ok(tryout)) = &self.outcome else { return };
            outline.field("Tried on", [Tone::Plain.code(tryout.commit.short())]);
            outline.list("Commands", &tryout.results, |outline, label, result| {
                outline.field(label, attempt(result));
                result.cause.iter().for_each(|cause| outline.push("", Block::Listing(cause.trim_end().into())));
            });
        });
        let notice = match self.outcome.as_ref().map(|outcome| outcome.as_ref().map(verdict)) {
            None => Notice::new(Tone::Accent, IconName::CircleDashed, format!("{TRYING}…"))
                .detail("It goes on if you close this."),
            Some(Ok(Ok(words))) => Notice::new(Tone::Good, IconName::CircleCheck, words),
            Some(Ok(Err(problem))) => Notice::problem("It is not ready", &problem),
            Some(Err(problem)) => Notice::problem("It could not be tried", problem),
        };
        let folder = self.file.path.parent().unwrap_or(&self.file.path).to_owned();
        let edit = button("Open in editor").on_click(move |_, _, cx| Tool::Editor.open(folder.clone(), cx));
        let again = button("Try again").disabled(self.outcome.is_none());
        dialog("Trying .patchwright.toml", px(720.))
            .track_focus(&self.focus)
            .map(|dialog| scrolls_by_key(dialog, &self.scroll))
            .on_action(cx.listener(|view, _: &act::Confirm, _, cx| view.again(cx)))
            .child(
                strong("The repository's commands")
                    .role(Role::Heading)
                    .flex_none()
                    .px_4()
                    .pt_4()
                    .text_size(theme::HEADING),
            )
            .child(scrolling("results", &self.scroll, v_flex().p_4().gap_3().child(notice).child(facts(&outline))))
            .child(
                dialog_foot()
                    .justify_end()
                    .child(button("Close").ghost().leads(Intent::Close))
                    .child(edit)
                    .child(again.on_click(cx.listener(|view, _, _, cx| view.again(cx))))
                    .child(keys("mod-enter")),
            )
    }
}
