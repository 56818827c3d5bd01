//! The fault switches, and the check against GitHub's schemas.

use std::time::{Duration, Instant};

use patchwright_practice::github::Fault;
use serde_json::{Value, json};

use super::{REPO, Stage};
use crate::world::schemas;

#[test]
fn a_fault_comes_before_or_after_the_effect_and_only_as_often_as_asked() {
    let stage = Stage::new();
    for (fault, status, effects) in [
        (Fault::Fail(502), Some(502), 0),
        (Fault::Limited(7), Some(403), 0),
        (Fault::DropRequest, None, 0),
        (Fault::FailAfter(504), Some(504), 2),
        (Fault::DropReply, None, 2),
    ] {
        let number = stage.github.open_issue("ada", REPO, "Broken", "");
        let path = format!("issues/{number}/comments");
        let comment =
            || stage.attempt(&stage.token, "POST", &path, json!({ "body": "Hello" })).map(|reply| reply.status);
        stage.github.fault("POST", "/comments$", 2, fault);

        stage.get(&path);
        assert_eq!([comment(), comment()], [status; 2]);
        assert_eq!((stage.github.comments(REPO, number).len(), stage.github.pending_faults()), (effects, 0));
        assert_eq!(comment(), Some(201));
    }
}

#[test]
fn a_push_can_land_and_lose_its_reply() {
    let stage = Stage::new();
    let head = stage.commit("a", "a\n");
    for (fault, tip) in [(Fault::Fail(503), None), (Fault::DropReply, Some(head))] {
        stage.github.fault("POST", "git-receive-pack", 1, fault);
        // On a connection that it has used before, curl sends the request again by itself.
        let push =
            ["-c", "http.extraHeader=Connection: close", "push", &stage.github.git_url(REPO), "HEAD:refs/heads/topic"];
        stage.git(&stage.token, &push).unwrap_err();
        assert_eq!(stage.github.tip(REPO, "topic"), tip);
    }
    assert_eq!(stage.github.writes().len(), 1);
}

#[test]
fn a_read_can_be_stale_or_slow() {
    let stage = Stage::new();
    let (number, old) = stage.pull("topic");
    let heads =
        || [stage.get("pulls/1")["head"]["sha"].take(), stage.fields(number, "headRefOid")["headRefOid"].take()];
    heads();
    let new = stage.github.push_as("ada", REPO, "topic", &[("more", "more\n")]);
    stage.github.fault("GET", "pulls/1", 1, Fault::Stale);
    stage.github.fault("POST", "headRefOid", 1, Fault::Stale);
    assert_eq!(heads(), [old.as_str(); 2]);

    let started = Instant::now();
    stage.github.fault("*", "", 1, Fault::Delay(Duration::from_millis(300)));
    assert_eq!(heads(), [new.as_str(); 2]);
    assert!(started.elapsed() >= Duration::from_millis(300));
}

#[test]
fn a_hook_tells_a_story_in_the_middle_of_a_request() {
    let stage = Stage::new();
    let (number, head) = stage.pull("topic");
    stage.github.fault(
        "PUT",
        "merge",
        1,
        Fault::before(|github| drop(github.push_as("ada", REPO, "topic", &[("late", "")]))),
    );
    stage.call("PUT", "pulls/1/merge", json!({ "sha": head })).is(409);

    stage.github.fault("PUT", "merge", 1, Fault::after(move |github| github.label_as("ada", REPO, number, "shipped")));
    stage.call("PUT", "pulls/1/merge", json!({})).is(200);
    assert_eq!(super::pluck(&stage.get("issues/1/timeline"), "event"), json!(["merged", "closed", "labeled"]));
}

#[test]
fn the_schemas_reject_what_github_does_not_describe() {
    let mut stage = Stage::new();
    stage.expects_violations = true;
    stage.pull("topic");
    let mut count = 0;
    let mut is_rejected = |words: &str| {
        let violations = schemas::violations(&stage.github);
        assert!(violations.len() > count && violations.iter().any(|it| it.contains(words)), "{words}: {violations:?}");
        count = violations.len();
    };
    for (method, path, body, words) in [
        ("GET", "pullz", Value::Null, "no such operation"),
        ("DELETE", "pulls/1", Value::Null, "DELETE /api/v3/repos/acme/calc/pulls/1: there is no such operation"),
        ("GET", "pulls?branch=topic", Value::Null, "no query parameter branch"),
        ("GET", "pulls?state=merged", Value::Null, "parameter state"),
        ("POST", "issues/1/comments", json!({ "body": 7 }), "request at /body"),
        ("POST", "check-runs", json!({ "name": "x", "head_sha": "1234567" }), "status 422 is not described"),
        ("PUT", "pulls/1/merge", json!({ "head_sha": "x" }), "no request field head_sha"),
    ] {
        stage.call(method, path, body);
        is_rejected(words);
    }
    let head = stage.github.tip(REPO, "topic").unwrap();
    stage.github.report_check(REPO, &head, "odd", "splendid", "");
    stage.get("commits/topic/check-runs");
    is_rejected("response 200 at /check_runs/0/conclusion");
    for (query, variables, words) in [
        ("{ viewer { nickname } }", json!({}), "does not have a field `nickname`"),
        ("{ viewer { bio } }", json!({}), "'bio' doesn't exist on type 'User' in the practice GitHub"),
        ("query($id: ID!) { node(id: $id) { id } }", json!({ "id": [] }), "variables"),
    ] {
        stage.graphql_as(&stage.token, query, variables);
        is_rejected(words);
    }
}

#[test]
fn the_schemas_reject_a_graphql_answer_of_the_wrong_shape() {
    let stage = Stage::new();
    stage.pull("topic");
    let query = r#"{ repository(owner: "acme", name: "calc") { pullRequest(number: 1) { state ...on PullRequest { number } } } }"#;
    stage.graphql_as(&stage.token, query, json!({}));
    let mut exchange = stage.github.exchanges().pop().unwrap();
    assert_eq!(schemas::check_graphql(&exchange), [""; 0]);

    for (pull, fault) in [
        (json!({}), "state is missing"),
        (json!({ "state": null }), "state is null, and no PullRequestState!"),
        (json!({ "state": "open" }), "state is \"open\", and no PullRequestState!"),
        (json!({ "state": "OPEN", "number": "1" }), "number is \"1\", and no Int!"),
    ] {
        exchange.response["data"]["repository"]["pullRequest"] = pull;
        assert_eq!(schemas::check_graphql(&exchange), [format!("repository pullRequest {fault}")]);
    }
}
