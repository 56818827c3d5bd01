//! Starting and cancelling a sync, and saying how far the snapshots can be trusted.

use patchwright_core::problem::some_of;
use patchwright_protocol::call::{CancelSync, StartSync};
use patchwright_protocol::queue::{Followed, GhVariables};

use crate::prelude::*;

/// Without names, all that is followed.
pub fn start(repositories: Vec<String>, cx: &mut App) {
    engine::send(
        StartSync { repositories, is_full: false, waits: true, variables: GhVariables::from_environment() },
        cx,
    );
}

pub fn cancel(cx: &mut App) {
    let cancelling = engine::run(cx, |client| client.call(CancelSync {}));
    cx.spawn(async move |cx| {
        let was_running = cancelling.await.unwrap_or(false);
        cx.update(|cx| {
            Link::entity(cx).update(cx, |link, cx| {
                link.was_sync_cancelled |= was_running;
                cx.notify();
            })
        });
    })
    .detach();
}

pub fn tool(cx: &App) -> Div {
    let Some(progress) = Link::of(cx).queue.sync else {
        return div().child(icon_button("Sync", IconName::RefreshCw).sends(act::SyncNow));
    };
    let words = if progress.total == 0 {
        "Syncing…".into()
    } else {
        format!("Syncing {} of {}", progress.done, progress.total)
    };
    h_flex()
        .flex_none()
        .pl_1()
        .child(dim(words).role(Role::Status))
        .child(icon_button("Cancel the sync", IconName::X).sends(act::CancelSync))
}

/// The gravest thing that is the matter with these repositories.
pub fn notice(repositories: &[Followed], cx: &App) -> Option<Notice> {
    let those = |test: fn(&Followed) -> bool| {
        let found: Vec<_> = repositories.iter().filter(|followed| test(followed)).collect();
        Some((*found.first()?, some_of(&found.iter().map(|followed| &followed.name).collect::<Vec<_>>())))
    };
    let (link, again) = (Link::of(cx), |title| button(title).sends(act::SyncNow));
    if let Some((first, names)) = those(|followed| followed.needs_credential) {
        let notice = Notice::new(Tone::Bad, IconName::KeyRound, format!("A credential is needed for {names}"));
        return Some(
            notice
                .because(first.problem.as_ref()?)
                .way(button("Set up GitHub").sends(act::OpenSetup))
                .way(again("Try again")),
        );
    }
    if link.was_sync_cancelled && link.queue.sync.is_none() {
        let notice = Notice::new(Tone::Dim, IconName::Ban, "The sync was cancelled");
        return Some(notice.detail("What it had not finished is as it was before.").way(again("Sync again")));
    }
    if let Some((first, names)) = those(|followed| followed.problem.is_some()) {
        let read = first.read_at.map_or("never read".into(), |at| format!("last read {}", words::quantity::age(at)));
        let notice = Notice::new(Tone::Warning, IconName::ClockAlert, format!("Stale: {names}, {read}"));
        return Some(notice.because(first.problem.as_ref()?).way(again("Try again")));
    }
    let (_, names) = those(|followed| followed.is_partial)?;
    let notice = Notice::new(Tone::Warning, IconName::CircleDotDashed, format!("Only partly read: {names}"));
    Some(
        notice
            .detail("The budget of requests ran out, so items may be missing. The next sync goes on from there.")
            .way(again("Read on")),
    )
}
