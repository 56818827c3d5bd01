//! Steering, pausing and cancelling the real Codex in the middle of a turn.

use patchwright_practice::model::Reply;

use crate::world::*;

#[test]
fn a_note_steers_the_turn_that_is_running() {
    let world = World::new();
    let task = world.task([Reply::Hang]);
    task.approve(&[]);
    assert!(world.model.reaches_end_of_script());

    world.agent_will([fix()]);
    task.run("steer", &["TURN-LEFT"]);
    task.advance("awaitingDeliveryApproval");

    assert!(world.model.was_told("TURN-LEFT"));
    assert_eq!(task.count_events("turnEnded"), 1);
}

#[test]
fn a_pause_ends_the_commands_and_a_resume_goes_on_in_the_same_thread() {
    let world = World::new();
    let task = world.task([fix(), shell(TICKING)]);
    let ticks = task.start_ticking();
    assert_has(&world.screen(&["task", "diff", &task.id]), "b/ticks");

    task.run("pause", &[]);
    assert_eq!(task.wait()["state"], "paused");
    assert_stopped_ticking(&ticks);
    task.run("resume", &[]);

    assert_eq!(task.advance("completed"), ["delivery", "merge"]);
    assert_eq!(task.count_events("threadStarted"), 1);
}

#[test]
fn a_cancel_ends_the_commands_and_keeps_the_work() {
    let world = World::new();
    let task = world.task([fix(), shell(TICKING)]);
    let ticks = task.start_ticking();

    task.run("cancel", &[]);
    assert_eq!(task.wait()["state"], "cancelled");
    world.ask(&["gc"]);

    assert_stopped_ticking(&ticks);
    assert_has(&read(task.worktree().join("calc.sh")), "$1 + $2");
}
