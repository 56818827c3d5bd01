//! `repo`, `doctor`, the operator's own login, and `demo --serve`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::*;

#[test]
fn repo_add_keeps_comments_and_doctor_checks_each_installation() {
    let hub = Hub::new();
    hub.configure("# my own words\n");
    hub.github.create_repository("other/bare", &hub.repo, "main");

    assert_has(&hub.screen(&["repo", "add", &hub.key()]), "as patchwright[bot]");
    assert_has(&hub.screen(&["doctor"]), "acme/calc: as patchwright[bot]");
    assert_has(&hub.screen(&["repo", "add", &hub.github.git_url("other/bare")]), "Only reads");
    assert_has(&hub.refusal(&["doctor"]), "not in order: GitHub");
    assert_has(&hub.refusal(&["repo", "add", &hub.github.git_url("no/such")]), "does not exist, or is private");

    let config = read(hub.state.join("config.toml"));
    assert!(
        config.contains("# my own words")
            && config.contains("my repo")
            && hub.ask(&["repo", "list"]).as_array().unwrap().len() == 2
    );
}

#[test]
fn the_operators_login_delivers_only_when_chosen_and_never_merges() {
    let hub = Hub::without_app();
    hub.github.set_private(REPO, true);
    write_program(&hub.bin.join("gh"), &format!("echo {}", hub.github.add_user("maintainer")));
    let comment = ["github", "comment", &hub.issue(), "--body", "hello"];
    assert_has(&hub.refusal(&comment), "--use-login");

    hub.ask(&["repo", "add", &hub.key(), "--use-login"]);
    let task = hub.play(&script(vec![scripted_fix()]), &[&hub.url("issues", 1)]);
    task.advance("awaitingDeliveryApproval");
    assert_has(&task.sheet(), "as maintainer");
    task.approve(&[]);
    assert_has(text(&task.wait()["reason"]), "is yours to merge");
    assert!(hub.github.writes().iter().all(|write| write.actor == "maintainer") && !hub.is_fixed_on_github());

    hub.github.merge_as("maintainer", REPO, 2, "merge");
    waits_for(&task, "main already has the change");
}

#[test]
fn a_rule_can_name_a_repository_on_github() {
    let mut hub = Hub::new();
    hub.set(
        "policy.toml",
        "[[rule]]\nname = \"no\"\ncapabilities = [\"provider\"]\nrepositories = [\"ACME/*\"]\ndecision = \"deny\"",
    );
    assert_has(&hub.play(&script(vec![]), &["--local", "do it"]).stops_as("blocked"), "policy denies `provider`");
    hub.world.repo = hub.home.clone();
    assert_has(&hub.play(&script(vec![]), &[&hub.issue()]).stops_as("blocked"), "policy denies `provider`");
}

#[test]
fn demo_serve_follows_the_public_contract() {
    let mut world = World::new();
    let mut demo = world
        .command(PROGRAM)
        .args(["demo", "--serve", "--pull-requests", "3", "--tasks", "2"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let line = BufReader::new(demo.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let served: Value = serde_json::from_str(&line).unwrap();
    world.environment.insert("PATCHWRIGHT_HOME", text(&served["home"]).into());
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        assert_eq!(world.ask(&["task", "list"]).as_array().unwrap().len(), 2);
        let task =
            Task { id: text(&world.ask(&["task", "new", text(&served["issueUrl"])])["id"]).into(), world: &world };
        assert_eq!(task.advance("completed"), THREE);
        assert_has(text(&task.show()["pullRequest"]), &format!("{}/pull/5", text(&served["repository"])));
        assert!(text(&served["githubApi"]).starts_with("http://127.0.0.1:"));
    }));

    kill_process(Pid::from_child(&demo), Signal::TERM).unwrap();
    assert!(demo.wait().unwrap().success() && !std::path::Path::new(text(&served["home"])).exists() && outcome.is_ok());
    world.environment.remove("PATCHWRIGHT_HOME");
}
