//! The operator's own hands on a task.

use crate::world::*;

#[test]
fn edits_by_hand_are_committed_checked_and_asked_for_anew_without_waking_the_agent() {
    let world = World::new();
    let task = world.fixing();
    task.advance("awaitingDeliveryApproval");
    let asked = task.pending();

    assert_has(&world.screen(&["task", "take-over", &task.id]), &task.worktree().display().to_string());
    assert_has(
        &world.refusal(&["approval", "approve", text(&asked["id"]), "--digest", text(&asked["digest"])]),
        "took the task over",
    );
    write(&task.worktree().join("NOTES"), "by hand\n");
    task.run("hand-back", &[]);
    task.advance("completed");

    assert!(world.is_fixed("main") && read(world.repo.join("NOTES")) == "by hand\n");
    assert_eq!((task.count_events("turnEnded"), task.count_events("reviewed")), (1, 2));
}

#[test]
fn taking_over_stops_the_agent_which_is_then_told_of_the_edits_and_the_note() {
    let world = World::new();
    let after = vec![running("rm ticks; cp NOTES seen"), scripted_fix()];
    let task = world.scripted(&repairing(vec![running(TICKING)], "operator has worked in your worktree", after));
    assert_has(&world.refusal(&["task", "take-over", &task.id]), "once its preparation is approved");
    let ticks = task.start_ticking();
    assert_has(&world.refusal(&["task", "hand-back", &task.id]), "take-over");

    assert_eq!(task.run("take-over", &[])["isTakenOver"], true);
    assert_stopped_ticking(&ticks);
    write(&task.worktree().join("NOTES"), "by hand\n");
    world.kill_engine();
    task.run("hand-back", &["finish", "it"]);
    task.advance("completed");

    assert_eq!(read(world.repo.join("seen")), "by hand\n");
    assert_has(&task.log(), "Your note: finish it");
}
