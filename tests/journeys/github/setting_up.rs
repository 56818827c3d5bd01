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

#[test]
fn the_journey_for_a_real_github_holds_on_the_practice_one() {
    let hub = Hub::without_app();
    let (app, key) = (hub.github.create_app(), hub.root.join("app.pem"));
    hub.github.install_app(REPO, ALL_PERMISSIONS);
    write(&key, &app.pem);
    hub.github.on_push(|github, push| {
        let outcome = if github.file(REPO, &push.sha, "for-ci").is_some() { "success" } else { "failure" };
        github.run_ci(REPO, &push.sha, "build", outcome, "error, for-ci is missing");
    });
    ["curl", "jq"]
        .iter()
        .for_each(|tool| std::os::unix::fs::symlink(which::which(tool).unwrap(), hub.bin.join(tool)).unwrap());
    let mut script = hub.command(concat!(env!("CARGO_MANIFEST_DIR"), "/ops/live-github"));
    script.envs([("PATCHWRIGHT", PROGRAM), ("INTERVAL", "100ms"), ("GH_TOKEN", &hub.github.add_user("maintainer"))]);

    let ran = script.args([hub.github.git_url(REPO), app.id.to_string()]).arg(key).output().unwrap();

    assert!(
        ran.status.success() && hub.github.pull(REPO, 2).merged.is_some(),
        "{}",
        String::from_utf8_lossy(&ran.stderr)
    );
}
