//! `kill -9` in every state, and the switch that stops everything.

use std::process::Stdio;

use patchwright_practice::model::Reply;
use serde_json::json;

use crate::world::*;

#[test]
fn a_kill_at_every_wait_loses_nothing() {
    let world = World::new();
    let task = world.fixing();
    for state in ["awaitingPreparationApproval", "awaitingDeliveryApproval", "awaitingMergeApproval", "completed"] {
        task.advance(state);
        let before = task.wait();
        world.kill_engine();
        assert_eq!(task.wait(), before);
    }
    assert_eq!(world.git(&["rev-list", "--count", "main"]), "2");
}

/// The engine's git is a script that kills the engine the first time that it is called with these words.
#[test]
fn a_kill_before_or_after_each_git_step_does_nothing_twice() {
    let steps = ["--update-shallow", "read-tree", "commit-tree", "fetch.writeCommitGraph", "update-ref", "--ff-only"];
    let git = which::which("git").unwrap();
    for moment in ["kill -9 $PPID; exit 1", "GIT \"$@\"; kill -9 $PPID; exit", "kill -9 $PPID; sleep 1"] {
        let world = World::new();
        let marks = world.root.join("killed");
        std::fs::create_dir(&marks).unwrap();
        let once =
            |words: &str| format!("*{words}*) mkdir {}/{words} 2>/dev/null && {{ {moment}; }} ;;", marks.display());
        write_program(
            &world.bin.join("git"),
            &format!("case \"$*\" in\n{}\nesac\nexec GIT \"$@\"", steps.map(once).join("\n"))
                .replace("GIT", git.to_str().unwrap()),
        );
        world.add_agent("scripted", &script(vec![scripted_fix()]));
        // A reply may be lost with the engine, so these look at what happened and not at the answer.
        world.call(&["task", "new", "--agent", "scripted", "make it add"]);
        let task = Task { id: text(&world.ask(&["task", "list"])[0]["id"]).into(), world: &world };
        for _ in THREE {
            let approval = task.pending();
            world.call(&["approval", "approve", text(&approval["id"]), "--digest", text(&approval["digest"])]);
        }

        assert_eq!(task.wait()["state"], "completed", "{moment}\n{}", task.log());
        assert_eq!(std::fs::read_dir(&marks).unwrap().count(), steps.len());
        assert_eq!(world.git(&["reflog", "main"]).lines().count(), 2);
        assert_eq!(world.git(&["reflog", &task.branch()]).lines().count(), 1);
        assert_eq!((task.count_events("turnEnded"), world.git(&["status", "--porcelain"])), (1, String::new()));
        world.ask(&["audit", "verify"]);
    }
}

#[test]
fn a_kill_while_planning_working_or_reviewing_resumes_there() {
    let world = World::new();
    world.model.script().planning.push_back(Reply::Hang);
    world.model.script().reviewing.push_back(Reply::Hang);
    world.agent_will([fix(), shell(TICKING), shell("rm ticks")]);
    let task = world.start(&[]);
    eventually("planning", || world.model.script().planning.is_empty());
    world.kill_engine();

    let ticks = task.start_ticking();
    world.kill_engine();
    if cfg!(target_os = "linux") {
        std::thread::sleep(std::time::Duration::from_millis(200));
        assert_stopped_ticking(&ticks);
    }
    task.show();
    eventually("the review", || world.model.script().reviewing.is_empty());
    world.kill_engine();

    assert_eq!(task.advance("completed"), ["delivery", "merge"]);
    assert_eq!((task.count_events("threadStarted"), task.count_events("evidenceRecorded")), (1, 1));
}

#[cfg(target_os = "linux")]
#[test]
fn a_request_from_an_agent_that_died_with_the_engine_is_void() {
    let world = World::new();
    let task = world.task([Reply::Escalate("touch never".into()), fix()]);
    task.approve(&[]);
    let asked = task.pending();

    world.kill_engine();

    assert_has(
        &world.refusal(&["approval", "approve", text(&asked["id"]), "--digest", text(&asked["digest"])]),
        "void",
    );
    assert_eq!(task.advance("completed"), ["delivery", "merge"]);
    assert!(!world.repo.join("never").exists());
}

#[test]
fn recovery_ends_its_own_orphans_and_no_other_process() {
    let [ours, theirs] = [(); 2].map(|()| {
        let world = World::new();
        world.add_rule("check", "confirm", &[]);
        let ticking = format!("cd {}; {TICKING}", world.root.display());
        world.commit(&[(".patchwright.toml", &format!("[[check]]\nrun = {}\n", json!(["sh", "-c", ticking])))]);
        let task = world.fixing();
        task.approve(&[]);
        task.approve(&[]);
        eventually("the check", || world.root.join("ticks").exists());
        world
    });
    let is_ticking = |world: &World| {
        let before = read(world.root.join("ticks"));
        eventually("a tick", || read(world.root.join("ticks")) != before);
    };

    ours.kill_engine();
    is_ticking(&ours);
    let task = Task { id: text(&ours.ask(&["task", "list"])[0]["id"]).into(), world: &ours };

    assert_stopped_ticking(&ours.root.join("ticks"));
    is_ticking(&theirs);
    assert_eq!(task.pending()["class"], "command", "an approval was used for two runs");
}

#[test]
fn halt_stops_agents_and_writes_across_a_restart_and_reading_still_works() {
    let world = World::new();
    let waiting = world.scripted(&script(vec![patchwright_practice::agent::Step::Write {
        path: "new".into(),
        content: String::new(),
    }]));
    waiting.advance("awaitingDeliveryApproval");
    let working = world.task([fix(), shell(TICKING)]);
    let (ticks, refs) = (working.start_ticking(), world.refs());

    world.ask(&["halt"]);
    assert_stopped_ticking(&ticks);
    world.kill_engine();

    assert_has(text(&working.wait()["reason"]), "halted");
    let delivery = waiting.pending();
    assert_has(
        &world.refusal(&["approval", "approve", text(&delivery["id"]), "--digest", text(&delivery["digest"])]),
        "halt --release",
    );
    assert_has(&waiting.sheet(), "create branch");
    assert_stopped_ticking(&ticks);
    assert_eq!(world.refs(), refs);

    world.ask(&["halt", "--release"]);
    working.advance("completed");
    world.ask(&["audit", "verify"]);
}

#[test]
fn the_variable_halts_a_running_engine_and_a_new_one() {
    let mut world = World::new();
    let task = world.task([fix(), shell(TICKING)]);
    let (id, ticks) = (task.id.clone(), task.start_ticking());

    world.environment.insert("PATCHWRIGHT_AUTOMATION_DISABLED", "1".into());
    assert_eq!(world.ask(&["engine", "status"])["halted"], "environment");
    assert_stopped_ticking(&ticks);
    world.ask(&["engine", "stop"]);
    assert_has(text(&world.ask(&["task", "wait", &id])["reason"]), "PATCHWRIGHT_AUTOMATION_DISABLED");
    world.refusal(&["halt", "--release"]);

    world.ask(&["engine", "stop"]);
    world.environment.remove("PATCHWRIGHT_AUTOMATION_DISABLED");
    Task { world: &world, id }.advance("completed");
}

#[test]
fn stopping_the_engine_ends_its_processes_and_tells_who_waits() {
    let world = World::new();
    let task = world.task([fix(), shell(TICKING)]);
    let ticks = task.start_ticking();
    assert_has(&world.refusal(&["task", "wait", &task.id, "--timeout", "0.1"]), "is still implementing after 100ms");
    let mut watcher = world
        .command(PROGRAM)
        .args(["task", "attach", &task.id])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    std::io::Read::read_exact(watcher.stdout.as_mut().unwrap(), &mut [0; 4]).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(300));

    world.ask(&["engine", "stop"]);

    assert_stopped_ticking(&ticks);
    assert_has(&String::from_utf8(watcher.wait_with_output().unwrap().stderr).unwrap(), "the engine was stopped");
    task.advance("completed");
}
