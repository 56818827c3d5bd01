//! Real merges, and the rules in their way.

use patchwright_practice::github::Rules;
use serde_json::{Value, json};

use super::{BOT, REPO, Stage, pluck};

#[test]
fn each_merge_method_leaves_its_own_history() {
    for (method, subjects, parents) in [
        ("merge", "Merge pull request #2 from acme/topic\nUpdate news", 2),
        ("squash", "A change (#2)\nUpdate news", 1),
        ("rebase", "Update more\nUpdate topic\nUpdate news", 1),
    ] {
        let stage = Stage::new();
        let (github, issue) = (&stage.github, stage.github.open_issue("ada", REPO, "Broken", ""));
        let (number, old) = stage.pull("topic");
        github.edit_as("ada", REPO, number, "A change", "Fixes #1.");
        let head = github.push_as("ada", REPO, "topic", &[("more", "more\n")]);
        github.push_as("ada", REPO, "main", &[("news", "news\n")]);
        let merge = |sha: &str| stage.call("PUT", "pulls/2/merge", json!({ "sha": sha, "merge_method": method }));

        merge(&old).is(409);
        stage.get_as("", "pulls/2/merge").is(404);
        let merged = merge(&head).is(200);
        merge(&head).is(405);

        assert_eq!(merged["sha"], github.tip(REPO, "main").unwrap());
        assert_eq!(github.git(REPO, &["log", "--first-parent", "--format=%s", "main"]), format!("{subjects}\nChange"));
        assert_eq!(github.git(REPO, &["ls-tree", "--name-only", "main"]), "calc.sh\nmore\nnews\ntopic");
        assert_eq!(stage.get("commits/main")["parents"].as_array().unwrap().len(), parents);
        assert_eq!(stage.get("pulls/2")["merged_by"]["login"], BOT);
        assert_eq!(
            stage.fields(number, "state mergeCommit { oid }"),
            json!({ "state": "MERGED", "mergeCommit": { "oid": merged["sha"] } })
        );
        stage.get_as("", "pulls/2/merge").is(204);
        assert!(!github.issue(REPO, issue).open);
        assert_eq!(github.writes().len(), 1);
    }
}

#[test]
fn a_conflict_stops_a_merge_and_a_branch_update() {
    let stage = Stage::new();
    let (number, head) = stage.pull("topic");
    let base = stage.github.push_as("ada", REPO, "main", &[("news", "news\n")]);
    let update = |sha: &str| stage.call("PUT", "pulls/1/update-branch", json!({ "expected_head_sha": sha }));
    assert_eq!(stage.get("compare/main...topic")["status"], "diverged");
    update(&base).is(422);
    update(&head).is(202);
    let updated = stage.github.pull(REPO, number).head;
    assert_eq!(pluck(&stage.get(&format!("git/commits/{updated}"))["parents"], "sha"), json!([head, base]));
    assert_eq!(stage.get("pulls/1")["mergeable"], true);

    stage.github.push_as("ada", REPO, "main", &[("topic", "theirs\n")]);
    assert_eq!(
        stage.fields(number, "mergeable mergeStateStatus"),
        json!({ "mergeable": "CONFLICTING", "mergeStateStatus": "DIRTY" })
    );
    update(&updated).is(422);
    stage.call("PUT", "pulls/1/merge", json!({})).is(405);
    stage.github.hide_mergeability(true);
    assert_eq!(stage.get("pulls/1")["mergeable"], Value::Null);
}

#[test]
fn rules_hold_a_merge_until_each_is_met() {
    let stage = Stage::new();
    let (github, (number, head)) = (&stage.github, stage.pull("topic"));
    github.set_rules(
        REPO,
        "main",
        Rules { required_checks: vec!["tests".into()], required_approvals: 1, ..Rules::default() },
    );
    let is_blocked = || {
        assert_eq!(stage.fields(number, "mergeStateStatus")["mergeStateStatus"], "BLOCKED");
        stage.call("PUT", "pulls/1/merge", json!({})).is(405);
    };
    stage.commit("direct", "direct\n");
    assert!(stage.push(&stage.token, REPO, "main").unwrap_err().contains("GH013"));

    github.review_as("acme", REPO, number, "APPROVE", "");
    is_blocked();
    github.run_ci(REPO, &head, "tests", "failure", "");
    is_blocked();
    github.run_ci(REPO, &head, "tests", "success", "");
    github.review_as("acme", REPO, number, "REQUEST_CHANGES", "No.");
    github.review_as("outsider", REPO, number, "APPROVE", "");
    is_blocked();
    github.review_as("acme", REPO, number, "APPROVE", "");
    github.set_status(REPO, &head, "optional", "failure");
    assert_eq!(stage.get("pulls/1")["mergeable_state"], "unstable");
    stage.call("PUT", "pulls/1/merge", json!({})).is(200);
    assert!(!github.pull(REPO, number).merged.unwrap().bypassed);
}

fn merge_async(stage: &Stage, number: u64, body: Value) -> Value {
    let accepted = stage.call("PUT", &format!("pulls/{number}/merge-async"), body).is(202);
    stage.get(&format!("pulls/{number}/merge-async/{}", accepted["details"]["uuid"].as_str().unwrap()))["status"].take()
}

#[test]
fn only_the_synchronous_merge_uses_a_bypass_unasked() {
    let stage = Stage::new();
    let (number, _) = stage.pull("topic");
    let rules =
        Rules { required_checks: vec!["tests".into()], merge_queue: true, app_bypass: true, ..Rules::default() };
    stage.github.set_rules(REPO, "main", rules);
    let listed = stage.get("rules/branches/main");
    assert_eq!(pluck(&listed, "type"), json!(["pull_request", "required_status_checks", "merge_queue"]));
    assert_eq!(stage.get(&format!("rulesets/{}", listed[0]["ruleset_id"]))["current_user_can_bypass"], "always");
    assert_eq!(stage.fields(number, "viewerCanMergeAsAdmin")["viewerCanMergeAsAdmin"], true);

    assert_eq!(merge_async(&stage, number, json!({ "merge_action": "direct_merge", "bypass_rules": false })), "failed");
    assert_eq!(stage.github.writes(), []);
    stage.call("PUT", "pulls/1/merge", json!({})).is(200);
    assert!(stage.github.pull(REPO, number).merged.unwrap().bypassed);
}

#[test]
fn an_async_merge_is_pending_for_a_time_and_takes_its_stack_along() {
    let stage = Stage::new();
    let (github, (lower, _), (upper, head)) = (&stage.github, stage.pull("lower"), stage.pull("upper"));
    github.stack(REPO, &[lower, upper]);
    assert_eq!(stage.get("pulls/2")["stack"]["position"], 2);
    stage.call("PUT", "pulls/2/merge", json!({})).is(403);
    github.set_async_merge(false);
    stage.call("PUT", "pulls/2/merge-async", json!({})).is(404);
    github.set_async_merge(true);

    github.hold_async_merges(true);
    assert_eq!(merge_async(&stage, upper, json!({ "sha": head, "merge_method": "squash" })), "pending");
    assert_eq!(stage.call("PUT", "pulls/2/merge-async", json!({})).is(409)["details"]["merge_method"], "squash");
    github.hold_async_merges(false);

    assert_eq!(stage.call("PUT", "pulls/2/merge-async", json!({})).is(200)["status"], "merged");
    assert!(github.pull(REPO, lower).merged.is_some());
    assert_eq!(github.writes().len(), 1);
}

#[test]
fn a_queue_takes_only_the_named_head_and_merges_or_ejects_it() {
    let stage = Stage::new();
    let (github, (first, head), (second, _)) = (&stage.github, stage.pull("first"), stage.pull("second"));
    github.set_rules(REPO, "main", Rules { merge_queue: true, ..Rules::default() });
    let id = stage.fields(first, "id")["id"].take();
    let enqueue = |head: &str| {
        stage.mutate_as(&stage.token, "enqueuePullRequest", json!({ "pullRequestId": id, "expectedHeadOid": head }))
    };

    stage.call("PUT", "pulls/1/merge", json!({})).is(405);
    assert_eq!(enqueue(&"1".repeat(40)), "UNPROCESSABLE");
    assert_eq!(enqueue(&head), Value::Null);
    assert_eq!(stage.fields(first, "mergeQueueEntry { state }"), json!({ "mergeQueueEntry": { "state": "QUEUED" } }));
    assert_eq!(merge_async(&stage, second, json!({})), "enqueued");
    github.eject(REPO, second);

    assert_eq!(github.run_merge_queue(REPO), [first]);
    assert_eq!(pluck(&stage.get("issues/1/timeline"), "event"), json!(["added_to_merge_queue", "merged", "closed"]));
    assert_eq!(
        pluck(&stage.get("issues/2/timeline"), "event"),
        json!(["added_to_merge_queue", "removed_from_merge_queue"])
    );
}
