//! Syncing, ranking, the first page and webhooks, each as a ratio within this run. `docs/performance.md` has the method
//! and the figures. A word on the command line chooses one part: `sync`, `rank` or `webhooks`.

mod ranking;
mod webhooks;
#[expect(dead_code, unused_imports, reason = "the journeys use the rest")]
#[path = "../../tests/journeys/world/mod.rs"]
mod world;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use patchwright_practice::github::{Github, fill};
use world::{World, write_program};

/// Prints a figure beside its target, and says whether it is met.
fn judge(what: &str, figure: String, target: &str, is_met: bool) -> bool {
    println!("{what:<44} {figure:<52} {target:<14} {}", if is_met { "met" } else { "MISSED" });
    is_met
}

fn note(what: &str, figure: String) {
    println!("{what:<44} {figure}");
}

fn time(work: impl FnOnce()) -> Duration {
    let began = Instant::now();
    work();
    began.elapsed()
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// An operator with a `gh` login, who may push to so many repositories with so many pull requests each.
fn stage(repositories: usize, pulls: usize) -> (World, Github) {
    let mut world = World::new();
    let github = Github::start(world.root.join("github")).unwrap();
    github.stop_recording();
    github.set_rate_limit(u32::MAX.into(), Duration::from_secs(3_600));
    for n in 0..repositories {
        let name = format!("acme/service-{n}");
        github.create_repository(&name, &world.repo, "main");
        github.open_issue("ada", &name, "Broken", "It is.");
        fill(&github, &name, pulls);
    }
    write_program(&world.bin.join("gh"), &format!("echo {}", github.add_user("acme")));
    world.environment.insert("GH_HOST", github.host());
    world.set("config.toml", "[sync]\npoll = false\n");
    world.ask(&["engine", "status"]);
    (world, github)
}

/// The requests as the server counts them, those answered 304, and the time.
fn sync(world: &World, github: &Github) -> (u64, u64, Duration) {
    let (before, took, after) = (github.request_counts(), time(|| drop(world.ask(&["sync"]))), github.request_counts());
    (after.0 - before.0, after.1 - before.1, took)
}

fn syncs() -> bool {
    let words = |(requests, not_modified, took): (u64, u64, Duration)| {
        format!("{requests} requests, {not_modified} of them 304, {took:.0?}")
    };
    let (world, github) = stage(1, 100);
    let (first, again) = (sync(&world, &github), sync(&world, &github));
    let is_met = judge("Sync of 100 pull requests", words(first), "12", first.0 <= 12)
        & judge("  when nothing changed", words(again), "3 + 1", again.1 <= 3 && again.0 - again.1 <= 1);
    let (world, github) = stage(100, 7);
    note("Sync of 100 repositories with 7 each", words(sync(&world, &github)));
    note("  when nothing changed", words(sync(&world, &github)));
    is_met
}

fn main() -> ExitCode {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if chosen == [webhooks::BARE] {
        webhooks::serve_bare();
    }
    let parts = [("sync", syncs as fn() -> bool), ("rank", ranking::run), ("webhooks", webhooks::run)];
    let wanted = parts.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|word| word == name));
    if wanted.fold(true, |is_met, (_, part)| part() && is_met) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
