//! Each way in which the agent can be unavailable gives a clear state that can be resumed.

use patchwright_practice::agent::{Manner, Script, Step};
use patchwright_practice::model::Reply;

use crate::world::*;

fn resumes_to_a_merge(task: &Task<'_>) {
    task.world.agent_will([fix()]);
    task.run("resume", &[]);
    task.advance("completed");
    assert!(task.world.is_fixed("main"));
}

#[test]
fn signed_out() {
    let world = World::new();
    let config = world.home.join(".codex/config.toml");
    write(&config, &(world.model.codex_config() + "requires_openai_auth = true\n"));
    let task = world.start(&[]);

    assert_has(&task.stops_as("blocked"), "Codex is signed out\nrun `codex login`");
    assert!(world.model.script().requests.is_empty());
    write(&world.home.join(".codex/auth.json"), r#"{"OPENAI_API_KEY": "made-up-key"}"#);
    resumes_to_a_merge(&task);
    assert_eq!(world.model.script().authorization.as_deref(), Some("Bearer made-up-key"));
}

#[test]
fn missing_and_then_too_old() {
    let mut world = World::new();
    world.environment.insert("PATH", world.bin.display().to_string());
    std::os::unix::fs::symlink("/bin/sh", world.bin.join("sh")).unwrap();
    std::fs::remove_file(world.bin.join("codex")).unwrap();
    let task = world.start(&[]);
    assert_has(&task.stops_as("blocked"), "npm install -g @openai/codex");

    write_program(&world.bin.join("codex"), "echo \"error: unexpected argument '--strict-config' found\" >&2; exit 2");
    task.run("resume", &[]);
    assert_has(&task.stops_as("blocked"), "Codex is too old");

    std::fs::remove_file(world.bin.join("codex")).unwrap();
    std::os::unix::fs::symlink(codex(), world.bin.join("codex")).unwrap();
    resumes_to_a_merge(&task);
}

#[test]
fn rate_limited_and_then_refused() {
    let world = World::new();
    let task = world.task([Reply::Status(429), Reply::Status(401)]);

    assert_has(&task.stops_as("blocked"), "the agent is rate-limited");
    task.run("resume", &[]);
    assert_has(&task.stops_as("blocked"), "its key was refused");
    resumes_to_a_merge(&task);
    assert_eq!(task.count_events("threadStarted"), 1);
}

#[test]
fn a_misspelt_key_in_codexs_own_settings() {
    let world = World::new();
    let config = world.home.join(".codex/config.toml");
    write(&config, &format!("modle = 1\n{}", world.model.codex_config()));
    let task = world.start(&[]);

    assert_has(&task.stops_as("blocked"), "modle");
    write(&config, &world.model.codex_config());
    resumes_to_a_merge(&task);
}

#[test]
fn a_thread_that_codex_has_lost_starts_again_with_the_whole_brief() {
    let world = World::new();
    let task = world.task([shell("touch first")]);
    task.advance("awaitingDeliveryApproval");
    std::fs::remove_dir_all(world.home.join(".codex")).unwrap();
    write(&world.home.join(".codex/config.toml"), &world.model.codex_config());
    world.model.script().requests.clear();

    task.run("steer", &["go on"]);
    task.wait();

    assert_eq!(task.count_events("threadStarted"), 2);
    assert_has(&world.model.script().requests[0].to_string(), "add() subtracts");
}

#[test]
fn crashed() {
    let world = World::new();
    let task = world.scripted(&script(vec![scripted_fix(), Step::Crash]));
    assert_has(&task.stops_as("blocked"), "exited unexpectedly: the scripted agent crashes here");

    script(vec![]).save(text(&task.show()["contract"]["agent"]["command"][2]).as_ref()).unwrap();
    resumes_to_a_merge(&task);
}

#[test]
fn an_old_version_or_a_dropped_profile_is_given_no_work() {
    let world = World::new();
    for (manner, reason) in
        [(Manner::IsOld, "too old: it is 0.42.0"), (Manner::DropsTheProfile, "did not take on the permission profile")]
    {
        let task = world.scripted(&Script { manner, ..script(vec![]) });

        assert_has(&task.stops_as("blocked"), reason);
        assert_eq!(task.count_events("transcribed"), 0);
    }
}
