//! A task's pull request as GitHub has it now: its text, its CI and its threads.

use patchwright_core::pull::CheckStatus;
use patchwright_protocol::browse::{PullState, PullView, ThreadView};
use patchwright_protocol::call::ShowPull;
use patchwright_protocol::view::TaskView;
use patchwright_protocol::wish::Wish;

use crate::prelude::*;

pub struct Pull {
    pull: Entity<Live<PullView>>,
}

impl Pull {
    pub fn new(task: &TaskView, cx: &mut Context<Self>) -> Self {
        let (id, name) = (task.id.clone(), task.id.to_string());
        let pull =
            Live::new(cx, move |news| news.changes(&id), move |client| client.call(ShowPull { task: name.clone() }));
        Self { pull }
    }
}

fn proposes(title: &'static str, url: &str, wish: Wish) -> Button {
    let url = url.to_owned();
    button(title).on_click(move |_, _, cx| crate::sheet::propose(url.clone(), wish.clone(), cx))
}

fn thread(index: usize, thread: &ThreadView) -> Stateful<Div> {
    let place = format!("{}{}", thread.path, thread.line.map(|line| format!(":{line}")).unwrap_or_default());
    let state = if thread.is_resolved { pill("resolved", Tone::Good) } else { pill("open", Tone::Warning) };
    let comments = thread.comments.iter().enumerate().map(|(index, (author, body))| {
        v_flex()
            .id(index)
            .gap_0p5()
            .pt_2()
            .border_t_1()
            .border_color(colors().faint_line)
            .child(caption(author))
            .child(Markdown::new(patchwright_core::notice::unmarked(body)).view())
    });
    card().id(index).child(h_flex().gap_2().child(state).child(spans(&[Tone::Plain.code(place)]))).children(comments)
}

impl Render for Pull {
    fn render(&mut self, _: &mut Window, cx: &mut Context<Self>) -> impl IntoElement {
        let live = self.pull.read(cx);
        let Some(pull) = &live.value else {
            return Notice::missing(&self.pull, "the pull request", cx).page().into_any_element();
        };
        let (is_open, again) = (matches!(pull.state, PullState::Open | PullState::Draft), self.pull.clone());
        let has_failed = pull.checks.iter().any(|check| check.status == CheckStatus::Failed);
        let tools = h_flex()
            .flex_wrap()
            .gap_2()
            .child(button("Open on GitHub").sends(act::OpenInBrowser))
            .when(pull.state == PullState::Draft, |tools| {
                tools.child(proposes("Mark ready…", &pull.url, Wish::MarkReady))
            })
            .when(is_open && has_failed, |tools| {
                tools.child(proposes("Re-run failed jobs…", &pull.url, Wish::RerunFailed { run: None }))
            })
            .when(is_open && pull.is_behind, |tools| {
                tools.child(proposes("Update branch…", &pull.url, Wish::UpdateBranch))
            })
            .child(
                icon_button("Read it again", IconName::RefreshCw)
                    .on_click(move |_, _, cx| again.update(cx, Live::refresh)),
            );
        let title = prose(format!("#{} {}", pull.number, pull.title))
            .text_size(theme::HEADING)
            .font_weight(FontWeight::SEMIBOLD);
        let tone = match pull.state {
            PullState::Merged => Tone::Good,
            PullState::Open => Tone::Accent,
            _ => Tone::Dim,
        };
        let standing = Outline::of(|outline| {
            outline.field("Head", [Tone::Plain.code(pull.head.short())]);
            words::evidence::remote_checks(outline, &pull.checks);
            pull.review
                .iter()
                .for_each(|review| outline.field("Review", [Tone::Plain.say(review.to_lowercase().replace('_', " "))]));
        });
        let threads =
            v_flex().gap_2().children(pull.threads.iter().enumerate().map(|(index, found)| thread(index, found)));
        v_flex()
            .gap_5()
            .children(live.problem.as_ref().map(|problem| Notice::problem("This may be out of date", problem)))
            .child(
                v_flex()
                    .gap_3()
                    .child(h_flex().gap_2().child(pill(&words::word(&pull.state), tone)).child(title))
                    .child(tools)
                    .child(facts(&standing)),
            )
            .child(section(
                "Threads",
                threads.when(pull.threads.is_empty(), |none| none.child(dim("Nobody has started one."))),
            ))
            .child(section(
                "Description",
                card().child(Markdown::new(patchwright_core::notice::unmarked(&pull.body)).view()),
            ))
            .into_any_element()
    }
}
