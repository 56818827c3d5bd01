//! The writes short of a merge, each read back as a client would.

use serde_json::{Value, json};

use super::{BOT, REPO, Stage, pluck};

#[test]
fn a_branch_and_its_pull_request_exist_once() {
    let stage = Stage::new();
    let branch = || {
        stage.call("POST", "git/refs", json!({ "ref": "refs/heads/fix/add", "sha": stage.github.tip(REPO, "main") }))
    };
    let open = || {
        stage.call("POST", "pulls", json!({ "title": "Fix", "head": "acme:fix/add", "base": "main", "draft": true }))
    };
    branch().is(201);
    branch().is(422);
    assert_eq!(open().is(422)["errors"][0]["message"], "No commits between main and fix/add");
    let head = stage.github.push_as("ada", REPO, "fix/add", &[("calc.sh", "one\n2\nthree\n")]);
    assert_eq!(stage.get("git/ref/heads/fix/add")["object"]["sha"], head);
    let input = json!({ "pullRequestId": open().is(201)["node_id"] });
    open().is(422);
    stage.pull("other");

    let narrow = stage.token_for(json!({ "permissions": { "pull_requests": "write" } }));
    assert_eq!(stage.mutate_as(&narrow, "markPullRequestReadyForReview", input.clone()), "FORBIDDEN");
    for (mutation, draft) in [("markPullRequestReadyForReview", false), ("convertPullRequestToDraft", true)] {
        assert_eq!(stage.mutate_as(&stage.token, mutation, input.clone()), Value::Null);
        assert_eq!(stage.get("pulls/1")["draft"], draft);
    }
    assert_eq!(pluck(&stage.get("pulls/1/files"), "status"), json!(["modified"]));
    assert_eq!(pluck(&stage.get("pulls/1/commits"), "sha"), json!([head]));
    stage.call("PATCH", "pulls/1", json!({ "title": "Mend", "state": "closed" })).is(200);
    assert_eq!(stage.get("pulls?head=acme:fix/add"), json!([]));
    assert_eq!(pluck(&stage.get("pulls?state=all&head=acme%3Afix%2Fadd&base=main"), "title"), json!(["Mend"]));
    stage.call("DELETE", "git/refs/heads/main", Value::Null).is(422);
    stage.call("DELETE", "git/refs/heads/fix/add", Value::Null).is(204);
    stage.get_as("", "git/ref/heads/fix/add").is(404);
    assert_eq!(stage.github.writes().len(), 6);
}

#[test]
fn an_issue_keeps_its_comments_labels_and_timeline() {
    let stage = Stage::new();
    stage.github.open_issue("eve", REPO, "Broken", "It subtracts.");
    stage.pull("topic");
    for _ in 0..2 {
        stage.call("POST", "issues/1/comments", json!({ "body": "Twice" })).is(201);
    }
    stage.call("POST", "issues/1/comments", json!({ "body": "x".repeat(65_537) })).is(422);
    assert_eq!(
        pluck(&stage.call("POST", "issues/1/labels", json!({ "labels": ["good first"] })).is(200), "name"),
        json!(["good first"])
    );
    stage.call("DELETE", "issues/1/labels/good%20first", Value::Null).is(200);
    stage.call("DELETE", "issues/1/labels/good%20first", Value::Null).is(404);
    stage.call_as(&stage.github.add_user("passer-by"), "PATCH", "issues/1", json!({ "state": "closed" })).is(403);
    stage.call("PATCH", "issues/1", json!({ "state": "closed", "state_reason": "not_planned" })).is(200);

    assert_eq!(pluck(&pluck(&stage.get("issues/1/comments"), "user"), "login"), json!([BOT, BOT]));
    assert_eq!(
        pluck(&stage.get("issues/1/timeline"), "event"),
        json!(["commented", "commented", "labeled", "unlabeled", "closed"])
    );
    let issues = stage.get("issues?state=all&sort=updated");
    assert_eq!(pluck(&issues, "state_reason"), json!(["not_planned", null]));
    assert!(issues[0].get("pull_request").is_none() && issues[1]["pull_request"].is_object());
}

#[test]
fn a_review_thread_is_answered_resolved_and_outdated() {
    let stage = Stage::new();
    let (number, head) = stage.pull("topic");
    stage.call("POST", "pulls/1/requested_reviewers", json!({ "reviewers": ["eve"] })).is(422);
    stage
        .call("POST", "pulls/1/requested_reviewers", json!({ "reviewers": ["acme"], "team_reviewers": ["core"] }))
        .is(201);
    assert_eq!(pluck(&stage.get("pulls/1/requested_reviewers")["users"], "login"), json!(["acme"]));
    let thread = stage.github.start_thread_as("acme", REPO, number, "topic", 2, "Why?");
    assert_eq!(stage.get("pulls/1/requested_reviewers")["users"], json!([]));

    let reply =
        |to: &Value| stage.call("POST", &format!("pulls/1/comments/{to}/replies"), json!({ "body": "Because." }));
    let answer = reply(&json!(thread.comments[0].id)).is(201);
    reply(&answer["id"]).is(404);
    assert_eq!(stage.mutate_as(&stage.token, "resolveReviewThread", json!({ "threadId": thread.id })), Value::Null);
    let review = |line: u64| {
        let comments = json!([{ "path": "topic", "line": line, "body": "Here." }]);
        stage.call(
            "POST",
            "pulls/1/reviews",
            json!({ "commit_id": head, "event": "COMMENT", "body": "So.", "comments": comments }),
        )
    };
    review(3).is(422);
    let id = review(1).is(200)["id"].take();
    stage.call_as(&stage.github.add_user("ada"), "POST", "pulls/1/reviews", json!({ "event": "APPROVE" })).is(422);
    stage.github.push_as("ada", REPO, "topic", &[("topic", "new\nfirst\n")]);

    assert_eq!(pluck(&stage.get(&format!("pulls/1/reviews/{id}/comments")), "body"), json!(["Here."]));
    assert_eq!(pluck(&stage.get("pulls/1/comments"), "in_reply_to_id"), json!([null, thread.comments[0].id, null]));
    assert_eq!(pluck(&stage.get("pulls/1/reviews"), "body"), json!(["", "", "So."]));
    stage.get("issues/1/timeline");
    let threads = stage.fields(number, "reviewThreads(first: 9) { nodes { isResolved line comments(last: 1) { nodes { author { login __typename } } } } }");
    let comments = json!({ "nodes": [{ "author": { "login": "patchwright", "__typename": "Bot" } }] });
    let expected = json!([{ "isResolved": true, "line": null, "comments": comments }, { "isResolved": false, "line": 2, "comments": comments }]);
    assert_eq!(threads["reviewThreads"]["nodes"], expected);
}

#[test]
fn ci_runs_for_each_push_and_again_on_request() {
    let stage = Stage::new();
    stage.github.on_push(|github, push| {
        github.run_ci(&push.repository, &push.sha, "lint", "success", "");
        github.run_ci(&push.repository, &push.sha, "tests", "failure", "FAIL add");
    });
    let head = stage.commit("a", "a\n");
    stage.push(&stage.token, REPO, "topic").unwrap();

    let failed = stage.get(&format!("commits/{head}/check-runs?check_name=tests"))["check_runs"][0].take();
    assert_eq!((&failed["conclusion"], &failed["app"]["slug"]), (&json!("failure"), &json!("github-actions")));
    let redirect = stage.get_as(&stage.token, &format!("actions/jobs/{}/logs", failed["id"]));
    assert_eq!(stage.get_as("", redirect.header("location")).text, "FAIL add");

    let run = format!("actions/runs/{}", stage.get(&format!("actions/runs?head_sha={head}"))["workflow_runs"][0]["id"]);
    stage.call("POST", &format!("{run}/rerun-failed-jobs"), json!({})).is(201);
    stage.call("POST", &format!("{run}/rerun-failed-jobs"), json!({})).is(403);
    assert_eq!(pluck(&stage.get(&format!("{run}/jobs"))["jobs"], "status"), json!(["completed", "queued"]));
    stage.github.run_ci(REPO, &head, "tests", "success", "");
    for (path, expected) in
        [(format!("{run}/attempts/1"), json!([1, "failure", "acme"])), (run, json!([2, "success", BOT]))]
    {
        let shown = stage.get(&path);
        assert_eq!(json!([shown["run_attempt"], shown["conclusion"], shown["triggering_actor"]["login"]]), expected);
    }

    for _ in 0..2 {
        stage.call("POST", "check-runs", json!({ "name": "ours", "head_sha": head, "conclusion": "neutral" })).is(201);
    }
    let ours = |filter: &str| {
        stage.get(&format!("commits/topic/check-runs?app_id={}&filter={filter}", stage.app.id))["total_count"].take()
    };
    assert_eq!([ours("latest"), ours("all")], [1, 2]);
    assert_eq!(stage.get("commits/topic/status")["state"], "pending");
    stage.github.set_status(REPO, &head, "deploy", "success");
    assert_eq!(stage.get("commits/topic/status")["state"], "success");
}
