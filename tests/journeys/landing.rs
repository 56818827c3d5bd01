//! Delivery and merge, while the operator goes on working in the repository, and `gc` afterwards.

use patchwright_practice::agent::Step;
use serde_json::json;

use crate::world::*;

fn ready_to_merge(world: &World) -> Task<'_> {
    let task = world.fixing();
    task.advance("awaitingMergeApproval");
    task
}

#[test]
fn a_moved_base_is_verified_as_merged_and_asked_again() {
    let world = World::new();
    let task = ready_to_merge(&world);
    world.commit(&[("other", "theirs")]);
    let moved = world.git(&["rev-parse", "main"]);

    task.approve(&[]);
    assert_has(&task.sheet(), "has moved; the checks below ran on the merged result");
    assert_eq!(world.git(&["rev-parse", "main"]), moved);
    assert_eq!(task.advance("completed"), ["merge"]);

    let last = task.show()["evidence"].as_array().unwrap().last().unwrap().clone();
    assert_eq!((text(&last["commit"]), text(&last["status"])), (world.git(&["rev-parse", "main"]).as_str(), "passed"));
    assert!(world.is_fixed("main") && read(world.repo.join("other")) == "theirs");
}

#[test]
fn a_change_that_fails_on_the_moved_base_goes_back_to_the_agent() {
    let world = World::new();
    let task = world.task([fix(), done(), shell("test -f needs && touch provided")]);
    task.advance("awaitingMergeApproval");
    world.commit(&[
        ("needs", ""),
        ("test.sh", "grep -q ' - ' calc.sh || test -f provided || { echo BREAKS-TOGETHER; exit 1; }"),
    ]);

    assert_eq!(task.advance("completed"), ["merge", "delivery", "merge"]);
    assert!(world.model.was_told("BREAKS-TOGETHER") && world.repo.join("provided").exists());
}

#[test]
fn a_conflict_is_resolved_by_the_agent_and_markers_never_land() {
    let world = World::new();
    let resolve =
        format!("grep -q '^<<<<<<< ' calc.sh && printf '%s' '{}' > calc.sh", CALC.replace("- $2))", "+ $2)) # theirs"));
    let task = world.task([fix(), done(), done(), shell(&resolve)]);
    task.advance("awaitingMergeApproval");
    world.commit(&[("calc.sh", &CALC.replace("$2))", "$2)) # theirs"))]);

    assert_eq!(task.advance("completed"), ["merge", "delivery", "merge"]);
    assert!(world.model.was_told("conflicts with your work") && world.model.was_told("Conflict markers remain"));
    assert_eq!(read(world.repo.join("calc.sh")), CALC.replace("- $2))", "+ $2)) # theirs"));
}

#[test]
fn uncommitted_files_in_the_way_block_by_name_and_are_untouched() {
    let write_step = |path: &str| Step::Write { path: path.into(), content: "the agent's".into() };
    for in_the_way in ["calc.sh", "new file", "ignored-before"] {
        let world = World::new();
        world.git(&["config", "merge.autoStash", "true"]);
        let task = world.scripted(&script(vec![
            scripted_fix(),
            write_step("new file"),
            write_step(".gitignore"),
            write_step("ignored-before"),
        ]));
        task.advance("awaitingMergeApproval");
        write(&world.repo.join(in_the_way), "mine");
        write(&world.repo.join("test.sh"), "an edit that is not in the way");

        assert_has(&task.stops_as("blocked"), &format!("are in the way: {in_the_way}\n"));
        assert!(read(world.repo.join(in_the_way)) == "mine" && !world.is_fixed("main"));

        std::fs::remove_file(world.repo.join(in_the_way)).unwrap();
        task.run("resume", &[]);
        assert_eq!(task.advance("completed"), [""; 0]);
        assert_eq!(read(world.repo.join("test.sh")), "an edit that is not in the way");
    }
}

#[test]
fn a_base_that_is_not_checked_out_moves_without_touching_any_file() {
    let world = World::new();
    let task = ready_to_merge(&world);
    world.git(&["switch", "-qc", "elsewhere"]);
    task.advance("completed");

    assert!(world.is_fixed("main") && !world.is_fixed("elsewhere"));
    assert_eq!(read(world.repo.join("calc.sh")), CALC);
}

#[test]
fn a_rebase_or_a_merge_in_progress_blocks() {
    for (operation, begin) in [
        ("rebase", &["rebase", "--root", "--exec", "false"][..]),
        ("merge", &["merge", "--no-ff", "--no-commit", "side"]),
    ] {
        let world = World::new();
        world.git(&["switch", "-qc", "side"]);
        world.commit(&[("side", "")]);
        world.git(&["switch", "-q", "main"]);
        let task = ready_to_merge(&world);
        world.command("git").args(begin).output().unwrap();

        assert_has(&task.stops_as("blocked"), &format!("a {operation} of main is in progress"));
        world.git(&[operation, "--abort"]);
        task.run("resume", &[]);
        task.advance("completed");
    }
}

#[test]
fn a_change_that_the_operator_merged_ends_without_a_write() {
    let world = World::new();
    let task = ready_to_merge(&world);
    world.git(&["merge", "--squash", &task.branch()]);
    world.commit(&[]);
    let refs = world.refs();
    task.advance("completed");

    assert_eq!((text(&task.show()["reason"]), world.refs()), ("main already has the change", refs));
}

#[test]
fn commits_added_to_the_tasks_branch_void_the_merge() {
    let world = World::new();
    let task = ready_to_merge(&world);
    world.git(&["switch", "-q", &task.branch()]);
    world.commit(&[("unverified", "")]);

    assert_has(&task.stops_as("blocked"), "is not where Patchwright left it");
    assert!(!world.is_fixed("main"));
}

#[test]
fn tasks_made_at_once_all_land() {
    let world = World::new();
    let tasks: Vec<_> = (0..4)
        .map(|n| world.scripted(&script(vec![Step::Write { path: format!("file{n}"), content: String::new() }])))
        .collect();

    std::thread::scope(|scope| tasks.iter().for_each(|task| drop(scope.spawn(|| task.advance("completed")))));

    assert!((0..4).all(|n| world.repo.join(format!("file{n}")).exists()));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(world.ask(&["task", "list", "--limit", "3"]).as_array().unwrap().len(), 3);
}

#[test]
fn gc_removes_only_what_is_merged_and_clean() {
    let world = World::new();
    let adding = |name: &str, state: &str| {
        let task = world.scripted(&script(
            [name, "ignored"].map(|path| Step::Write { path: path.into(), content: String::new() }).into(),
        ));
        task.advance(state);
        task
    };
    let [clean, edited, stashed, undone] = ["a", "b", "c", "d"].map(|name| adding(name, "completed"));
    write(&edited.worktree().join("by hand"), "mine");
    write(&stashed.worktree().join("c"), "mine");
    world.git(&["-C", stashed.worktree().to_str().unwrap(), "stash"]);
    world.git(&["reset", "--hard", "main~"]);
    world.git(&["branch", "-D", &undone.branch()]);
    let [waiting, cancelled] = ["e", "f"].map(|name| adding(name, "awaitingDeliveryApproval"));
    cancelled.run("cancel", &[]);

    let said = world.screen(&["gc"]);

    assert!(!world.state.join("tasks").join(&clean.id).exists() && clean.show()["worktree"] == json!(null));
    for (task, reason) in [
        (&edited, "by hand"),
        (&stashed, "refs/stash"),
        (&undone, "on none of its branches"),
        (&waiting, "awaiting"),
        (&cancelled, "cancelled"),
    ] {
        assert_has(said.lines().find(|line| line.contains(&task.id)).unwrap(), reason);
        assert!(task.worktree().join("calc.sh").exists());
    }
    assert_has(&world.screen(&["task", "diff", &clean.id]), "diff --git a/a b/a");
    cancelled.run("retry", &[]);
    cancelled.advance("completed");
}
