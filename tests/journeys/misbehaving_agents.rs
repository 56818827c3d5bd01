//! An agent that misbehaves harms only its own task.

use patchwright_practice::agent::{Manner, Script, Step};
use serde_json::{Value, json};

use crate::world::*;

fn world() -> World {
    let world = World::new();
    world
        .configure("[budget]\nreply_time = \"4s\"\nturn_events = 30000\nturn_bytes = 20000000\nline_bytes = 2000000\n");
    world
}

/// Another task lands while the first misbehaves, on the same engine.
fn beside_a_good_task<'a>(world: &'a World, script: &Script) -> Task<'a> {
    let (engine, bad) = (world.ask(&["engine", "status"])["pid"].clone(), world.scripted(script));
    if bad.wait()["state"] == "awaitingPreparationApproval" {
        bad.approve(&[]);
    }
    let name = format!("beside-{}", bad.id);
    world
        .scripted(&crate::world::script(vec![Step::Write { path: name.clone(), content: String::new() }]))
        .advance("completed");
    assert!(world.repo.join(name).exists());
    assert_eq!(world.ask(&["engine", "status"])["pid"], engine);
    bad
}

fn notify(method: &str, params: Value) -> Step {
    Step::Notify { method: method.into(), params }
}

#[test]
fn lines_that_are_split_are_put_together() {
    let world = world();
    let task = beside_a_good_task(
        &world,
        &Script { manner: Manner::SplitsLines, ..script(vec![Step::Say("größe 修正".into()), scripted_fix()]) },
    );

    task.advance("completed");
    assert_has(&task.log(), "größe 修正");
}

#[test]
fn a_flood_ends_at_its_budget() {
    let flood = |method: &str, params| Step::Flood { method: method.into(), params };
    let world = world();
    for (step, reason) in [
        (flood("something/new", json!({})), "more than 30000 messages"),
        (
            flood("item/completed", json!({ "item": { "type": "agentMessage", "id": "a", "text": "again" } })),
            "more than 30000 messages",
        ),
        (
            flood("item/agentMessage/delta", json!({ "itemId": "a", "delta": "x".repeat(10_000) })),
            "more than 20000000 bytes",
        ),
        (Step::EndlessLine, "a line longer than 2000000 bytes"),
    ] {
        assert_has(&beside_a_good_task(&world, &script(vec![step])).stops_as("blocked"), reason);
    }
    assert!(world.ask(&["audit", "verify"])["events"].as_u64().unwrap() < 21_000, "the transcript has no bound");
}

#[test]
fn replies_with_wrong_ids_are_not_answers() {
    let world = world();
    let task = beside_a_good_task(&world, &Script { manner: Manner::AnswersWithWrongIds, ..script(vec![]) });

    assert_has(&task.stops_as("blocked"), "did not answer `initialize` within 4s");
}

#[test]
fn the_completion_of_another_thread_or_turn_does_not_end_ours() {
    let world = world();
    let completed = |thread: &str, turn: &str| {
        notify(
            "turn/completed",
            json!({ "threadId": thread, "turnId": null, "turn": { "id": turn, "status": "completed" } }),
        )
    };
    let strangers = vec![completed("other", "scripted-turn"), completed("scripted-thread", "other")];

    let task = beside_a_good_task(&world, &script([strangers.clone(), vec![Step::Stall]].concat()));
    assert_has(&task.stops_as("blocked"), "completed a turn that it was never given");

    let foreign = notify(
        "item/completed",
        json!({ "turnId": "other", "item": { "type": "agentMessage", "id": "a", "text": "FOREIGN" } }),
    );
    let task = world.scripted(&script([strangers, vec![foreign, scripted_fix()]].concat()));
    task.advance("awaitingDeliveryApproval");
    assert!(!task.log().contains("FOREIGN"));
}

#[test]
fn unknown_and_misaddressed_requests_are_refused_without_asking() {
    let world = world();
    let request = |method: &str, params| Step::Request { method: method.into(), params };
    let steps = vec![
        request("approval/grantEverything", json!({})),
        request("item/commandExecution/requestApproval", json!({ "turnId": "other", "command": "ls", "cwd": "/" })),
        request("item/fileChange/requestApproval", json!({ "itemId": "never-started" })),
        scripted_fix(),
    ];
    let task = beside_a_good_task(&world, &script(steps));

    assert_eq!(task.advance("awaitingDeliveryApproval"), [""; 0]);
    assert_has(&task.log(), "approval/grantEverything was answered with -32601");
    assert_eq!(task.log().matches(r#"was answered with {"decision":"decline"}"#).count(), 2);
}

#[test]
fn an_agent_that_ignores_sigterm_is_killed_with_its_children() {
    let world = world();
    let task = beside_a_good_task(&world, &script(vec![Step::Defy]));
    let ticks = task.worktree().join("ticks");
    eventually("the first tick", || ticks.exists());

    task.run("cancel", &[]);

    assert_eq!(task.wait()["state"], "cancelled");
    assert_stopped_ticking(&ticks);
}

#[test]
fn a_silent_turn_ends_at_its_time_and_a_split_secret_is_redacted() {
    let world = World::new();
    world.configure("[budget]\nturn_time = \"2s\"\n");
    let delta = |delta: &str| notify("item/agentMessage/delta", json!({ "itemId": "m", "delta": delta }));
    let started = notify("item/started", json!({ "item": { "type": "agentMessage", "id": "m", "text": "" } }));
    let task = world.scripted(&script(vec![
        started,
        delta("the key is gh"),
        delta("p_Zx81Zx81Zx81"),
        delta("Zx81Zx81Zx81 \x1b[2J\u{202e}"),
        Step::Stall,
    ]));

    assert_has(&task.stops_as("blocked"), "took longer than 2s");
    assert_has(&task.log(), "the key is [redacted] ^[[2J<U+202E>");
}
