//! How soon a task has a worktree, and how soon a second task has its dependencies and its build.
//! `docs/performance.md` has the method and the figures.

#[expect(dead_code, reason = "the journeys use the rest")]
#[path = "../tests/journeys/world/mod.rs"]
mod world;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use patchwright_core::Timestamp;
use serde_json::{Value, json};
use world::*;

const FILES: usize = 50_000;
const ROUNDS: usize = 3;
const USAGE: &str =
    "give no argument, or a project's checkout, one of its source files, and the command that compiles it";

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn timed(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn until_warm(world: &World) {
    while world.ask(&["engine", "status"])["warming"] != 0 {
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// From the log, so that no polling is timed.
fn entered(task: &Task<'_>, stage: &str) -> Timestamp {
    loop {
        let log = task.run("log", &[]);
        if let Some(record) = log.as_array().unwrap().iter().find(|record| record["event"]["entered"]["stage"] == stage)
        {
            return serde_json::from_value(record["at"].clone()).unwrap();
        }
        assert!(task.show()["hint"].is_null(), "{}", task.log());
        std::thread::sleep(Duration::from_millis(250));
    }
}

fn verdict(what: &str, ratio: f64, target: f64) -> bool {
    println!("{what}: {ratio:.1}x. The target, {target}x, is {}.", if ratio >= target { "met" } else { "missed" });
    ratio >= target
}

fn ready_worktree() -> bool {
    let world = World::new();
    world.git(&["config", "gc.auto", "0"]);
    let path = |number: usize| format!("src/{}/{}/{number}.txt", number % 50, number / 50 % 40);
    // Pieces of our own source, of 8 KB on average.
    let source = include_str!("../crates/core/src/remote.rs").repeat(3);
    let content = |number: usize| {
        format!(
            "{number}\n{}",
            String::from_utf8_lossy(&source.as_bytes()[number * 7 % 10_000..][..number * 31 % 16_000])
        )
    };
    (0..FILES).for_each(|number| write(&world.repo.join(path(number)), &content(number)));
    world.commit(&[]);
    world.git(&["gc", "--quiet"]);
    world.add_agent("idle", &script(vec![running("sleep 3600")]));
    let start = || {
        let (began, task) = (Timestamp::from(SystemTime::now()), world.start(&["--no-plan", "--agent", "idle"]));
        task.approve(&[]);
        entered(&task, "implementing").since(began).as_secs_f64()
    };
    println!("The first task, which also makes the mirror: {:.2} s", start());

    let [mut ours, mut moved, mut theirs, mut refills] = [(); 4].map(|()| vec![]);
    until_warm(&world);
    for round in 0..ROUNDS {
        rustix::fs::sync();
        ours.push(start());
        refills.push(timed(|| until_warm(&world)));
        rustix::fs::sync();
        let place = world.root.join(format!("worktree-{round}"));
        theirs.push(timed(|| drop(world.git(&["worktree", "add", "--quiet", "--detach", place.to_str().unwrap()]))));
    }
    for round in 0..ROUNDS {
        until_warm(&world);
        (0..20).for_each(|number| write(&world.repo.join(path(number * 997)), &format!("round {round}\n")));
        world.commit(&[]);
        rustix::fs::sync();
        moved.push(start());
    }
    until_warm(&world);
    let [ours, moved, theirs, refill] = [ours, moved, theirs, refills].map(median);
    println!("git worktree add: {theirs:.2} s; a task: {ours:.3} s; after the base has moved: {moved:.3} s");
    println!("Replacing one spare, in the background: {refill:.2} s");
    rustix::fs::sync();
    println!("Five in a row: {:.2?} s", [(); 5].map(|()| start()));
    println!("After the base has moved: {:.1}x.", theirs / moved);
    verdict("A ready worktree", theirs / ours, 10.)
}

fn second_task(project: &Path, source: &str, compile: &[String]) -> bool {
    let mut world = World::new();
    // The real toolchains, and the real registries.
    world.environment.remove("HTTPS_PROXY");
    world.environment.insert("PATH", format!("{}:{}", world.bin.display(), std::env::var("PATH").unwrap()));
    world.environment.insert(
        "RUSTUP_HOME",
        std::env::var("RUSTUP_HOME").unwrap_or(format!("{}/.rustup", std::env::var("HOME").unwrap())),
    );
    for name in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"] {
        world.environment.extend(std::env::var(name).map(|value| (name, value)));
    }
    std::fs::remove_dir_all(&world.repo).unwrap();
    let clone = |world: &World, to: &Path| {
        assert!(
            world
                .command("git")
                .current_dir("/")
                .args(["clone", "--quiet"])
                .args([project, to])
                .status()
                .unwrap()
                .success()
        )
    };
    clone(&world, &world.repo);
    let setup = if project.join("Cargo.toml").exists() { ["cargo", "fetch"] } else { ["npm", "ci"] };
    world.configure(&format!(
        "[repositories.{}]\nsetup = [{{ run = {}, network = true }}]\ncheck = [{{ run = {} }}]\n",
        json!(world.repo),
        json!(setup),
        json!(compile)
    ));

    let (mut ours, mut fresh) = (vec![], vec![]);
    // The first round builds the base, and fills the download caches of the fresh clones. It does not count.
    for round in 0..=ROUNDS {
        let edit = format!("echo '// round {round}' >> {source}");
        let name = format!("edit{round}");
        world.add_agent(&name, &script(vec![running(&edit)]));
        rustix::fs::sync();
        let task = world.start(&["--no-plan", "--agent", &name]);
        task.advance("awaitingDeliveryApproval");
        assert!(task.show()["evidence"].as_array().unwrap().iter().all(|item: &Value| item["status"] == "passed"));
        let between = |from, to| entered(&task, to).since(entered(&task, from)).as_secs_f64();
        let took = between("preparing", "implementing") + between("verifying", "reviewing");
        until_warm(&world);

        let place = world.root.join(format!("clone-{round}"));
        clone(&world, &place);
        rustix::fs::sync();
        let bare = timed(|| {
            for words in [&["sh", "-c", &edit][..], &setup, &Vec::from_iter(compile.iter().map(String::as_str))] {
                let ran = world.command(words[0]).args(&words[1..]).current_dir(&place).output().unwrap();
                assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
            }
        });
        std::fs::remove_dir_all(place).unwrap();
        if round == 0 {
            println!("With nothing downloaded yet, a task: {took:.2} s; a fresh clone: {bare:.2} s");
        } else {
            ours.push(took);
            fresh.push(bare);
        }
    }
    let [ours, fresh] = [ours, fresh].map(median);
    println!("Later, a task: {ours:.2} s; a fresh clone: {fresh:.2} s");
    verdict("Setup and compilation", fresh / ours, 5.)
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let is_met = match &arguments[..] {
        [] => ready_worktree(),
        [project, source, compile @ ..] if !compile.is_empty() => {
            second_task(&Path::new(project).canonicalize().unwrap(), source, compile)
        }
        _ => panic!("{USAGE}"),
    };
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
