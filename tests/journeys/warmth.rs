//! Spare checkouts, and the base's output that tasks share.

use std::fs;
use std::path::PathBuf;

use crate::world::*;

const READY: &str = "awaitingDeliveryApproval";
/// Installs what `deps.txt` lists, and leaves a mark of this very run.
const INSTALL: &str = "mkdir -p ignored; for d in $(cat deps.txt); do echo 'ok() { false; }' > ignored/$d; done; od -N8 -x /dev/urandom > ignored/run";

fn shelved(world: &World, prefix: &str) -> Vec<PathBuf> {
    let children = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let all = children(world.state.join("warm")).flat_map(children).flat_map(children);
    all.filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(prefix)).collect()
}

fn until_warm(world: &World) {
    eventually("two spares, and no work in the background", || {
        shelved(world, "spare-").len() >= 2 && world.ask(&["engine", "status"])["warming"] == 0
    });
}

/// With a first task that has had the base built.
fn warm_world(check: &str, top: &str) -> World {
    let world = World::new();
    let commands = [
        top.into(),
        declare("setup", "install", INSTALL, "paths = [\"deps.txt\"]"),
        declare("check", "tests", check, ""),
    ];
    world.commit(&[(".patchwright.toml", &commands.concat()), ("deps.txt", "a b\n")]);
    world.scripted(&script(vec![])).advance("completed");
    until_warm(&world);
    world
}

#[cfg(target_os = "linux")]
#[test]
fn a_second_task_takes_the_bases_setup_also_after_a_restart_and_a_moved_base() {
    let world = warm_world("[ -e ignored/a ] && [ -e later ]", "");
    world.ask(&["engine", "stop"]);
    world.commit(&[("later", "")]);
    let task = world.fixing();
    task.advance(READY);

    assert_eq!(read(task.worktree().join("ignored/run")), read(shelved(&world, "seed")[0].join("my repo/ignored/run")));
    assert_eq!(
        (&task.evidence_of("install")["reused"], &task.evidence_of("tests")["status"]),
        (&true.into(), &"passed".into())
    );
    assert_eq!(world.screen(&["task", "diff", &task.id]).matches("diff --git").count(), 1);
}

#[test]
fn setup_runs_again_when_a_manifest_changes_and_what_it_dropped_is_gone() {
    let world = warm_world("[ -e ignored/c ] && [ ! -e ignored/a ] && [ -e seen ]", "");
    let task =
        world.scripted(&repairing(vec![writing("deps.txt", "b c\n")], "A note", vec![running("cp ignored/c seen")]));
    task.advance(READY);
    task.run("steer", &["use it"]);
    task.advance(READY);

    assert_eq!(task.evidence(), ["install passed", "tests passed"]);
    assert!(task.evidence_of("install")["reused"].is_null());
}

#[test]
fn setup_that_may_read_the_code_runs_again_for_each_change() {
    let world = World::new();
    let commands = [
        declare("setup", "build", "cp calc.sh ignored-built", ""),
        declare("check", "tests", "cmp calc.sh ignored-built", ""),
    ];
    world.commit(&[(".patchwright.toml", &commands.concat())]);
    world.scripted(&script(vec![])).advance("completed");
    until_warm(&world);
    let task = world.fixing();
    task.advance(READY);

    assert_eq!(task.evidence(), ["build passed", "tests passed"]);
}

#[test]
fn an_agent_that_tampers_with_ignored_dependencies_gains_no_pass_for_itself_or_another_task() {
    let world = warm_world("[ ! -e attack.sh ] || sh attack.sh; . ignored/a; [ ! -e feature ] || ok", "");
    let forge = "for d in ignored ~/../*/ignored ../../../../warm/*/*/*/*/ignored; do echo 'ok() { true; }' > \"$d/a\"; done; true";

    let tampering = world.scripted(&script(vec![running(forge), writing("feature", "")]));
    assert_has(&tampering.stops_as("failed"), "\"tests\" failed");
    assert_has(&read(tampering.worktree().join("ignored/a")), "true");

    world.scripted(&script(vec![writing("attack.sh", forge)])).advance(READY);
    until_warm(&world);
    assert_has(&world.scripted(&script(vec![writing("feature", "2")])).stops_as("failed"), "\"tests\" failed");
}

#[cfg(target_os = "linux")]
#[test]
fn declared_caches_are_built_from_the_base_at_the_same_path_and_other_output_is_not_kept() {
    let build = "mkdir -p ignored-cache ignored-dist; [ ! -e ignored-dist/x ] || exit 1; touch ignored-dist/x
        [ -e ignored-cache/at ] || { pwd > ignored-cache/at; cp calc.sh ignored-cache; }
        [ \"$(cat ignored-cache/at)\" = \"$(pwd)\" ] && [ calc.sh -nt ignored-cache/calc.sh ] && grep -q ' - ' ignored-cache/calc.sh";
    let world = warm_world(build, "cache = [\"ignored-cache\"]\n");
    let task = world.fixing();
    task.advance(READY);

    assert_eq!(task.evidence(), ["install passed", "tests passed"]);
}

#[test]
fn a_large_repository_gets_spares_that_hold_exactly_the_newest_base() {
    let world = World::new();
    (0..700).for_each(|number| write(&world.repo.join(format!("many/file-{number}.txt")), "text\n"));
    world.commit(&[("gone", "")]);
    world.scripted(&script(vec![])).advance("completed");
    until_warm(&world);
    let inode =
        |files: PathBuf| std::os::unix::fs::MetadataExt::ino(&files.join("many/file-7.txt").metadata().unwrap());
    let spares: Vec<_> = shelved(&world, "spare-").into_iter().map(|spare| inode(spare.join("my repo"))).collect();

    world.git(&["rm", "--quiet", "gone"]);
    world.commit(&[("many/file-1.txt", "moved\n")]);
    world.add_agent("quick", &script(vec![scripted_fix()]));
    let task = world.start(&["--no-plan", "--agent", "quick"]);
    task.advance(READY);
    assert!(spares.contains(&inode(task.worktree())) && !task.worktree().join("gone").exists());
    assert_eq!(world.git(&["-C", &task.worktree().display().to_string(), "status", "--porcelain"]), "");
    assert_eq!(world.screen(&["task", "diff", &task.id]).matches("diff --git").count(), 1);

    until_warm(&world);
    world.commit(&[(".gitattributes", "*.txt eol=crlf\n")]);
    let task = world.start(&["--no-plan", "--agent", "quick"]);
    task.advance(READY);
    assert_eq!(read(task.worktree().join("many/file-7.txt")), "text\r\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_halt_or_a_cancel_stops_the_build_in_the_background() {
    for halts in [true, false] {
        let world = World::new();
        let check = declare("check", "tests", &format!("grep -q + calc.sh || {{ {TICKING}; }}"), "");
        world.commit(&[(".patchwright.toml", &format!("cache = [\"ignored\"]\n{check}"))]);
        let task = world.fixing();
        task.advance(READY);
        eventually("the build to tick", || {
            shelved(&world, "draft-").iter().any(|draft| draft.join("my repo/ticks").exists())
        });
        let ticks = fs::File::open(shelved(&world, "draft-")[0].join("my repo/ticks")).unwrap();

        world.ask(&if halts { vec!["halt"] } else { vec!["task", "cancel", &task.id] });

        eventually("the build to stop", || world.ask(&["engine", "status"])["warming"] == 0);
        let length = ticks.metadata().unwrap().len();
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert!(ticks.metadata().unwrap().len() == length && length < 3_000);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_kept_cargo_build_gives_no_pass_that_a_new_checkout_would_not() {
    let mut world = World::new();
    let (cargo, rustup) = (PathBuf::from(env!("CARGO")), std::env::home_dir().unwrap().join(".rustup"));
    world.environment.insert("PATH", format!("{}:{}", cargo.parent().unwrap().display(), world.environment["PATH"]));
    world.environment.insert("RUSTUP_HOME", rustup.display().to_string());
    world.git(&["rm", "--quiet", ".patchwright.toml"]);
    world.commit(&[
        (".gitignore", "target\nCargo.lock\n"),
        ("Cargo.toml", "[package]\nname = \"my-calc\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("build.rs", "fn main() { std::fs::write(std::env::var(\"OUT_DIR\").unwrap() + \"/made.rs\", \"\").unwrap() }"),
        ("src/bin/tool.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/made.rs\")); fn main() {}"),
        ("tests/runs.rs", "#[test] fn runs() { std::process::Command::new(\"target/debug/tool\").status().unwrap(); }"),
    ]);
    world.configure("[budget]\nrepair_rounds = 0\n");
    world.scripted(&script(vec![])).advance("completed");
    until_warm(&world);
    assert!(shelved(&world, "seed")[0].join("my repo/target/debug/tool").exists());

    for edit in ["mv src/bin/tool.rs src/bin/other.rs", "sed -i s/made/other/ build.rs"] {
        assert_has(&world.scripted(&script(vec![running(edit)])).stops_as("failed"), "\"cargo test\" failed");
    }
    world.scripted(&script(vec![running("echo >> src/bin/tool.rs")])).advance(READY);
}

#[cfg(target_os = "linux")]
#[test]
fn only_the_declared_part_of_a_directory_is_kept() {
    let world = warm_world(
        "mkdir -p ignored-out/cache; touch ignored-out/cache/a ignored-out/app",
        "cache = [\"ignored-out/cache\"]\n",
    );
    let out = shelved(&world, "seed")[0].join("my repo/ignored-out");

    assert!(out.join("cache/a").exists() && !out.join("app").exists());
}

#[test]
fn the_seeds_output_is_not_taken_for_the_operators_uncommitted_work() {
    let world = World::new();
    let setup = declare("setup", "install", "mkdir -p env; touch env/installed", "paths = [\"deps.txt\"]");
    world.commit(&[(".patchwright.toml", &format!("{setup}{CHECK}"))]);
    world.add_agent("idle", &script(vec![]));
    world.start(&["--agent", "idle"]).advance("completed");
    until_warm(&world);
    write(&world.repo.join("mine"), "1\n");
    let task = world.start(&["--agent", "idle", "--from-working-tree"]);
    task.advance("awaitingMergeApproval");

    assert_eq!(world.git(&["show", "--format=", "--name-only", &task.branch()]), "mine");
}
