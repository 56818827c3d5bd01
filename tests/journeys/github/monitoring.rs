//! Following a pull request, while other people and CI act on it.

use std::time::Duration;

use patchwright_practice::github::{Fault, Rules};

use super::*;

fn hub_with(rules: Rules) -> Hub {
    let hub = Hub::new();
    hub.github.set_rules(REPO, "main", rules);
    hub
}

fn requiring_build() -> Hub {
    hub_with(Rules { required_checks: vec!["build".into()], ..Rules::default() })
}

#[test]
fn checks_are_late_then_absent_then_pending_and_polling_is_conditional() {
    let hub = requiring_build();
    let task = hub.delivered(vec![]);

    waits_for(&task, "checks have not been reported yet: build");
    assert_has(text(&task.wait()["reason"]), "required checks were never reported: build");
    hub.github.set_status(REPO, &hub.head(2), "build", "pending");
    waits_for(&task, "checks are running: build");

    let before = hub.github.exchanges().len();
    eventually("some polls", || hub.github.exchanges().len() > before + 60);
    let polls = &hub.github.exchanges()[before + 12..];
    assert!(polls.iter().all(|poll| poll.status == 304 || poll.path.ends_with("/graphql")));
    assert!(polls.iter().filter(|poll| poll.status != 304).count() <= 2);

    hub.github.set_status(REPO, &hub.head(2), "build", "success");
    assert_has(&task.sheet(), "✓ build passed");
}

#[test]
fn feedback_that_comes_together_is_one_repair_and_wakes_nobody_again_after_a_restart() {
    let hub = requiring_build();
    let task = hub.delivered(vec![("CI fails", vec![Step::Say("That is CI's own fault.".into())])]);
    let head = hub.head(2);
    hub.github.run_ci(REPO, &head, "build", "in_progress", "");
    hub.github.start_thread_as("maintainer", REPO, 2, "calc.sh", 2, "Why?");
    waits_for(&task, "checks are running");
    hub.github.run_ci(REPO, &head, "build", "failure", "boom");

    task.advance("awaitingDeliveryApproval");
    assert!(task.sheet().contains("Nothing was changed for this.") && !task.sheet().contains("resolve thread"));
    task.approve(&[]);
    waits_for(&task, "checks still fail");
    hub.kill_engine();
    std::thread::sleep(Duration::from_millis(200));
    task.show();
    std::thread::sleep(Duration::from_secs(1));

    assert_eq!((task.count_events("repairBegan"), task.count_events("turnEnded"), hub.head(2)), (1, 2, head.clone()));
    hub.github.run_ci(REPO, &head, "build", "success", "");
    eventually("the merge request", || task.show()["state"] == "awaitingMergeApproval");
}

#[test]
fn a_required_review_is_waited_for_through_an_outage_and_an_expired_token() {
    let hub = hub_with(Rules { required_approvals: 1, ..Rules::default() });
    let task = hub.delivered(vec![("PLEASE-RENAME", adding("renamed"))]);
    waits_for(&task, "it needs an approving review");

    hub.github.expire_tokens();
    hub.github.fault("GET", "/pulls/2$", 2, Fault::Fail(502));
    hub.github.review_as("maintainer", REPO, 2, "REQUEST_CHANGES", "PLEASE-RENAME");
    assert_eq!(task.approve(&[]), "delivery");
    waits_for(&task, "asked for changes");
    hub.github.review_as("maintainer", REPO, 2, "APPROVE", "");

    assert_eq!(task.advance("completed"), ["merge"]);
    assert!(hub.github.file(REPO, "main", "renamed").is_some());
}

#[test]
fn a_moved_head_voids_the_merge_request_and_is_verified_and_built_on() {
    let hub = Hub::new();
    let task = hub.delivered(vec![("A note from the operator", adding("ours"))]);
    let asked = task.pending();

    let theirs = hub.github.push_as("maintainer", REPO, &task.branch(), &[("theirs", "")]);
    eventually("a new request", || task.show()["approvals"][0]["id"].as_str().is_some_and(|id| id != asked["id"]));
    assert_has(
        &hub.refusal(&["approval", "approve", text(&asked["id"]), "--digest", text(&asked["digest"])]),
        "void: the branch has moved",
    );
    assert_eq!((text(&task.show()["head"]), task.evidence()), (theirs.as_str(), vec!["tests passed".into()]));

    task.decline(&["--note", "one more"]);
    task.advance("awaitingDeliveryApproval");
    hub.github.push_as("maintainer", REPO, &task.branch(), &[("theirs-too", "")]);
    assert_eq!(task.advance("completed"), ["delivery", "delivery", "merge"]);
    assert!(
        ["theirs", "theirs-too", "ours"].iter().all(|path| hub.github.file(REPO, "main", path).is_some())
            && hub.is_fixed_on_github()
    );
}

#[test]
fn a_moved_base_is_verified_again_unless_policy_waives_it() {
    for (waived, approvals, checks) in [("release", 2, 2), ("main", 1, 1)] {
        let hub = Hub::new();
        hub.configure(&format!("[github.\"{}\"]\nmerge_method = \"rebase\"\n", hub.key()));
        let waiver =
            format!("[[waiver]]\nwhat = \"merged-result\"\nrepositories = [\"*/acme/*\"]\nbases = [\"{waived}\"]");
        hub.set("policy.toml", &waiver);
        let task = hub.delivered(vec![]);
        task.pending();
        hub.github.push_as("maintainer", REPO, "main", &[("other", "")]);

        assert_eq!(task.advance("completed"), vec!["merge"; approvals]);
        assert_eq!((task.count_events("evidenceRecorded"), hub.is_fixed_on_github()), (checks, true));
    }
}

#[test]
fn a_merge_queue_is_used_and_followed_and_an_ejection_asks_again() {
    let hub = hub_with(Rules { merge_queue: true, ..Rules::default() });
    let task = hub.delivered(vec![]);
    assert_has(&task.sheet(), "to the merge queue of main");
    task.approve(&[]);
    waits_for(&task, "it is in the merge queue");

    hub.github.eject(REPO, 2);
    assert_eq!(task.approve(&[]), "merge");
    waits_for(&task, "it is in the merge queue");
    hub.github.run_merge_queue(REPO);

    assert_has(text(&task.wait()["reason"]), "merged into main as");
}

#[test]
fn a_pull_request_that_someone_else_merges_or_closes_ends_the_task() {
    for (merges, reason) in
        [(true, "main already has the change"), (false, "its pull request was closed without a merge")]
    {
        let hub = Hub::new();
        let task = hub.delivered(vec![]);
        task.pending();

        if merges {
            drop(hub.github.merge_as("maintainer", REPO, 2, "squash"))
        } else {
            hub.github.close_as("maintainer", REPO, 2)
        }

        waits_for(&task, reason);
        task.wait();
        assert_eq!((hub.github.writes().len(), hub.ask(&["gc"])[0]["removed"].as_bool()), (2, Some(merges)));
    }
}

#[test]
fn a_workflow_that_runs_again_replaces_its_failed_run() {
    let hub = requiring_build();
    let task = hub.delivered(vec![("CI fails", vec![Step::Say("That is CI's own fault.".into())])]);
    hub.github.run_ci(REPO, &hub.head(2), "build", "cancelled", "");
    waits_for(&task, "checks still fail");

    hub.github.trigger_again(REPO, &hub.head(2));
    hub.github.run_ci(REPO, &hub.head(2), "build", "success", "");

    eventually("the merge request", || task.show()["state"] == "awaitingMergeApproval");
}

#[test]
fn a_branch_that_must_be_up_to_date_gets_the_base_and_a_method_that_the_rules_allow() {
    let merge_methods = vec!["merge".into()];
    let hub = hub_with(Rules { up_to_date: true, required_approvals: 1, merge_methods, ..Rules::default() });
    let task = hub.delivered(vec![("has moved", vec![])]);
    let base = hub.github.push_as("maintainer", REPO, "main", &[("other", "")]);
    hub.github.review_as("maintainer", REPO, 2, "APPROVE", "");

    assert_eq!(task.approve(&[]), "delivery");
    assert_has(&task.sheet(), "Will write   merge #2");
    assert_eq!(hub.github.git(REPO, &["rev-parse", &format!("{}^2", hub.head(2))]), base);
    assert_has(&hub.refusal(&["github", "merge", "2", "--method", "squash"]), "are [\"merge\"]");
}

#[test]
fn a_task_says_so_when_its_app_is_gone() {
    let hub = hub_with(Rules { required_approvals: 1, ..Rules::default() });
    let task = hub.delivered(vec![]);
    waits_for(&task, "it needs an approving review");

    hub.github.uninstall_app(REPO);
    hub.github.expire_tokens();

    waits_for(&task, "the pull request cannot be followed");
}
