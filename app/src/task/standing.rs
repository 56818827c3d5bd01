//! Where a task is in its lifecycle, what it waits for, and its plain facts.

use patchwright_core::task::{HoldKind, Stage, State};
use patchwright_protocol::view::TaskView;
use patchwright_words::task::{PHASES, phase};

use crate::prelude::*;

/// A bar for each phase. Only `is_named` has room for their names.
pub fn lifecycle(task: &TaskView, is_named: bool) -> Named {
    let (now, is_done) = (phase(task.stage), task.stage == Stage::Completed);
    let tone = words::task::tone(task);
    // What is behind it went well, whatever holds it now.
    let passed = colors().fill(if matches!(tone, Tone::Good | Tone::Dim) { tone } else { Tone::Accent }).opacity(0.45);
    let name = if is_done {
        "Lifecycle: ended".into()
    } else {
        format!("Lifecycle: {}, {} of {}", PHASES[now].0, now + 1, PHASES.len())
    };
    let phases = PHASES.iter().enumerate().map(|(index, (title, _))| {
        let is_now = index == now && !is_done;
        let fill = if is_now {
            colors().fill(tone)
        } else if index <= now {
            passed
        } else {
            colors().line
        };
        let title =
            div().text_size(theme::SMALL).text_color(if is_now { colors().text } else { colors().dim }).child(*title);
        v_flex()
            .flex_1()
            .gap_1()
            .child(div().h(px(3.)).rounded_full().bg(fill))
            .when(is_named, |phase| phase.child(title))
    });
    named(Role::ProgressIndicator, name).flex().flex_none().w_full().gap_1().children(phases)
}

/// Nothing while it simply works.
pub fn notice(task: &TaskView, has_lapsed: bool) -> Option<Notice> {
    let why = [&task.reason, &task.hint].into_iter().flatten().cloned().collect::<Vec<_>>().join("\n");
    let why = sentence(why.trim_start_matches("delivery unknown: "));
    let held = |tone, icon, title| Notice::new(tone, icon, title).detail(&why);
    let (resume, retry) = (|title| button(title).sends(act::Resume), button("Retry").sends(act::Retry));
    if let Some(approval) = task.approvals.first() {
        let noun = words::sheet::noun(approval.class);
        let notice = match has_lapsed {
            true => Notice::new(Tone::Warning, IconName::TimerOff, "Approval expired")
                .detail("Your approval ran out before it was used up. What was not done yet is asked again."),
            false => Notice::new(Tone::Warning, IconName::ShieldCheck, format!("The {noun} needs your decision")),
        };
        return Some(notice.way(button(format!("Review {noun}")).primary().leads(Intent::Sheet(approval.id.clone()))));
    }
    Some(match task.state {
        _ if words::task::is_in_hand(task) => Notice::new(Tone::Warning, IconName::Hand, "You have taken it over")
            .detail("Edit the worktree. Once you hand it back, your edits are committed, checked and reviewed.")
            .way(button("Editor").sends(act::OpenEditor))
            .way(button("Terminal").sends(act::OpenTerminal))
            .way(button("Sandbox shell").sends(act::OpenShell))
            .way(button("Hand back…").primary().sends(act::HandBack)),
        State::Held(kind) if task.is_delivery_unknown => {
            let notice = held(Tone::Bad, IconName::CircleQuestionMark, "Delivery unknown");
            notice.way(if matches!(kind, HoldKind::Blocked | HoldKind::Paused) {
                resume("Resume and read again")
            } else {
                retry
            })
        }
        _ if !words::task::fingerprints(task).is_empty() => held(Tone::Bad, IconName::KeyRound, "Blocked by a secret")
            .detail(sentence(task.reason.as_ref()?))
            .way(button("Tell the agent").sends(act::Steer))
            .way(button("Mark as harmless…").sends(act::MarkHarmless)),
        State::Held(HoldKind::Blocked) => held(Tone::Bad, IconName::OctagonAlert, "Blocked").way(resume("Resume")),
        State::Held(HoldKind::Failed) => {
            held(Tone::Bad, IconName::CircleX, "Failed").way(retry).way(button("Plan again").sends(act::Replan))
        }
        State::Held(HoldKind::Paused) => Notice::new(Tone::Dim, IconName::Pause, "Paused").way(resume("Resume")),
        State::Held(HoldKind::Cancelled) => held(Tone::Dim, IconName::Ban, "Cancelled")
            .detail(why.trim_start_matches("Cancelled by the operator. "))
            .way(retry),
        State::At(Stage::Completed) => Notice::new(Tone::Good, IconName::CircleCheck, sentence(task.reason.as_ref()?)),
        State::At(_) => {
            task.reason.as_ref()?;
            held(if task.is_at_rest { Tone::Warning } else { Tone::Accent }, IconName::Clock3, "Waiting")
        }
    })
}

/// What the engine is doing for it at this moment.
pub fn activity(task: &TaskView, cx: &App) -> Option<Div> {
    let dot = div().flex_none().size(px(6.)).mx_1().rounded_full().bg(colors().accent);
    Some(h_flex().flex_none().gap_2().child(dot).child(doing(Link::of(cx).activity(task)?)))
}

pub fn doing(activity: &str) -> Named {
    dim(activity)
        .role(Role::Status)
        .aria_label(format!("Now: {}", patchwright_core::visible::line(activity)))
        .truncate()
}

pub fn particulars(task: &TaskView) -> Div {
    let branch = task.branch.as_ref().map(|branch| {
        let name = branch.to_string();
        let shown = div().mono().truncate().child(patchwright_core::visible::line(&name).into_owned());
        let copy =
            pressable(Role::Button, &format!("Copy {name}")).mx(px(-5.)).my(px(-1.)).px_1().child(shown).on_click(
                move |_, _, cx| {
                    cx.write_to_clipboard(ClipboardItem::new_string(name.clone()));
                    go(Intent::Said("The branch's name is copied.".into()), cx);
                },
            );
        fact("Branch", copy)
    });
    let rest = Outline::of(|outline| {
        outline.field("Into", [Tone::Plain.code(&task.base_branch)]);
        if let Some(head) = &task.head {
            outline.field("Head", [Tone::Plain.code(head.short())]);
        }
        if let Some(number) = task.pull_request.as_ref().and_then(|url| url.rsplit('/').next()) {
            outline.field("Pull request", [Tone::Plain.say(format!("#{number}"))]);
        }
        words::evidence::summary(outline, words::evidence::current(task), task.review.as_ref());
        let tokens = words::quantity::tokens(task.usage);
        // As two spans, so that a narrow column never parts a number from its word.
        let (read, written) = tokens.split_at(tokens.rfind(", ").map_or(0, |comma| comma + 2));
        outline.field("Tokens", [Tone::Plain.say(read), Tone::Plain.say(written)]);
        outline.field("Started", [Tone::Plain.say(words::quantity::age(task.created_at))]);
    });
    v_flex()
        .gap(px(8.))
        .child(fact("Repository", prose(words::task::repository(task))))
        .children(branch)
        .child(facts(&rest))
        .children(super::server::row(task))
}
