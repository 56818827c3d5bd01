//! Paging, ETags, limits, renames, GraphQL and webhooks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use patchwright_practice::github::fill;
use serde_json::{Value, json};

use super::{REPO, Stage, pluck};

#[test]
fn a_thousand_pull_requests_are_real_and_come_in_pages() {
    let stage = Stage::new();
    fill(&stage.github, REPO, 1_000);

    let first = stage.get_as("", "pulls?per_page=3&direction=asc");
    let link = |rel: &str| {
        first.header("link").split(", ").find_map(|link| link[1..].strip_suffix(&format!(">; rel=\"{rel}\""))).unwrap()
    };
    assert_eq!(pluck(&stage.get(link("next")), "number"), json!([4, 5, 6]));
    let last = stage.get_as("", link("last"));
    assert!(!last.header("link").contains("next"));
    assert_eq!(pluck(&last.json, "number"), json!([1_000]));
    assert_eq!(last.json[0]["head"]["sha"], stage.github.git(REPO, &["rev-parse", "refs/pull/1000/head"]));
    assert_eq!(
        [1, 3, 9].map(|number| stage.get(&format!("pulls/{number}"))["mergeable_state"].take()),
        ["clean", "unstable", "draft"]
    );
}

#[test]
fn an_unchanged_answer_is_free_and_the_others_run_out() {
    let stage = Stage::new();
    stage.github.open_issue("ada", REPO, "Broken", "");
    stage.github.set_rate_limit(3, Duration::from_secs(3_600));
    let tag = stage.get_as(&stage.token, "issues").header("etag").to_owned();
    let again = |token: &str| {
        let headers = format!("authorization: token {token}\r\nif-none-match: {tag}\r\n");
        let reply =
            stage.send("GET", &format!("{}/repos/{REPO}/issues", stage.github.api_url()), &headers, "").unwrap();
        format!("{} with {} left", reply.status, reply.header("x-ratelimit-remaining"))
    };

    assert_eq!(again(&stage.token), "304 with 2 left");
    assert_eq!(again(&stage.token_for(json!({}))), "200 with 1 left");
    stage.github.comment_as("ada", REPO, 1, "Still broken.");
    assert_eq!(again(&stage.token), "200 with 0 left");
    assert_eq!(again(&stage.token), "403 with 0 left");
    let errors = [(); 4].map(|()| {
        stage.graphql_as(&stage.token, "{ viewer { login } }", json!({})).is(200)["errors"][0]["type"].clone()
    });
    assert_eq!(json!(errors), json!([null, null, null, "RATE_LIMITED"]));
}

#[test]
fn a_renamed_repository_redirects_until_its_name_is_taken() {
    let stage = Stage::new();
    stage.pull("topic");
    stage.github.rename(REPO, "acme/sums");

    let moved = stage.get_as("", "pulls?state=all");
    assert_eq!(
        (moved.status, moved.header("location")),
        (301, &*format!("{}/repositories/1000/pulls?state=all", stage.github.api_url()))
    );
    assert_eq!(stage.get(moved.header("location"))[0]["html_url"], format!("{}/acme/sums/pull/1", stage.github.url()));
    stage.call("PATCH", "pulls/1", json!({ "state": "closed" })).is(307);
    assert_eq!(stage.fields(1, "state")["state"], "OPEN");
    stage.github.create_repository(REPO, &stage.clone, "main");
    assert_eq!(stage.get("/repos/acme/calc")["id"], 1_001);
}

#[test]
fn graphql_takes_variables_aliases_fragments_and_cursors() {
    let stage = Stage::new();
    let (number, _) = stage.pull("topic");
    let threads = [1, 2, 1].map(|line| stage.github.start_thread_as("acme", REPO, number, "topic", line, "Why?").id);
    let query = "query($id: ID!, $size: Int = 2, $after: String) {
            it: node(id: $id) { __typename ... on PullRequestReviewThread { path } ...page }
        }
        fragment page on PullRequest {
            reviewThreads(first: $size, after: $after) { totalCount nodes { id } pageInfo { hasNextPage endCursor } }
        }";
    let ask = |variables: Value| stage.graphql_as(&stage.token, query, variables).is(200);
    let id = stage.get("pulls/1")["node_id"].take();

    let first = ask(json!({ "id": id }))["data"]["it"]["reviewThreads"].take();
    assert_eq!(
        json!([first["totalCount"], pluck(&first["nodes"], "id"), first["pageInfo"]["hasNextPage"]]),
        json!([3, threads[..2], true])
    );
    let rest = ask(json!({ "id": id, "after": first["pageInfo"]["endCursor"] }))["data"]["it"]["reviewThreads"].take();
    assert_eq!(json!([pluck(&rest["nodes"], "id"), rest["pageInfo"]["hasNextPage"]]), json!([threads[2..], false]));
    assert_eq!(
        ask(json!({ "id": threads[0] }))["data"]["it"],
        json!({ "__typename": "PullRequestReviewThread", "path": "topic" })
    );
    assert_eq!(ask(json!({ "id": id, "size": 101 }))["errors"][0]["type"], "EXCESSIVE_PAGINATION");
    assert_eq!(ask(json!({ "id": "PR_0" }))["errors"][0]["type"], "NOT_FOUND");
}

#[test]
fn every_kind_of_webhook_fits_githubs_schema() {
    let (stage, nobody) = (Stage::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let github = &stage.github;
    github.set_webhook(&format!("http://{}/", nobody.local_addr().unwrap()), "secret");
    std::thread::spawn(move || nobody.incoming().for_each(drop));

    let (issue, head) =
        (github.open_issue("ada", REPO, "Broken", "Very"), github.push_as("ada", REPO, "topic", &[("a", "a")]));
    let pull = github.open_pull_as("ada", REPO, "topic", "main", "Mend it", "");
    for number in [issue, pull] {
        github.comment_as("grace", REPO, number, "Hello");
        github.label_as("ada", REPO, number, "bug");
        github.assign_as("ada", REPO, number, "grace");
        github.edit_as("ada", REPO, number, "New", "Words");
    }
    [true, false].into_iter().for_each(|draft| github.set_draft_as("ada", REPO, pull, draft));
    github.run_ci(REPO, &head, "build", "queued", "");
    github.run_ci(REPO, &head, "build", "success", "");
    github.set_status(REPO, &head, "lint", "success");
    github.resolve_as("ada", REPO, pull, &github.start_thread_as("grace", REPO, pull, "a", 1, "Why?").id);
    github.push_as("ada", REPO, "topic", &[("b", "b")]);
    github.merge_as("ada", REPO, pull, "merge");
    github.close_as("ada", REPO, issue);

    let events: std::collections::BTreeSet<_> =
        github.deliveries().into_iter().map(|delivery| delivery.event).collect();
    assert_eq!(events.len(), 9, "{events:?}");
    crate::world::schemas::validate(github);
}

#[test]
fn a_webhook_is_signed() {
    let (stage, listener) = (Stage::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    stage.github.set_webhook(&format!("http://{}/hook", listener.local_addr().unwrap()), "secret");
    stage.github.open_issue("ada", REPO, "Broken", "");

    let mut stream = BufReader::new(listener.accept().unwrap().0);
    let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).unwrap();
    let mut body = vec![0; header("Content-Length: ").parse().unwrap()];
    stream.read_exact(&mut body).unwrap();
    stream.get_mut().write_all(b"HTTP/1.1 202 Accepted\r\n\r\n").unwrap();

    let signature = hex::decode(header("X-Hub-Signature-256: sha256=")).unwrap();
    Hmac::<sha2::Sha256>::new_from_slice(b"secret").unwrap().chain_update(&body).verify_slice(&signature).unwrap();
    let event: Value = serde_json::from_slice(&body).unwrap();
    assert_eq!(
        json!([header("X-GitHub-Event: "), event["action"], event["issue"]["number"]]),
        json!(["issues", "opened", 1])
    );
    let delivery = &stage.github.deliveries()[0];
    assert_eq!((delivery.guid.as_str(), delivery.status), (header("X-GitHub-Delivery: "), Some(202)));
}
