//! Failures, rate limits, the quota and cancelling.

use std::time::Duration;

use patchwright_practice::github::{Fault, fill};

use super::*;

/// All that the snapshot holds, apart from what staleness changes.
fn contents(hub: &Hub) -> Vec<String> {
    hub.query("SELECT items.body || item_details.body FROM items JOIN item_details USING (id) ORDER BY number")
}

#[test]
fn a_failure_or_a_rate_limit_on_any_one_request_leaves_the_old_snapshot_whole() {
    let hub = Hub::signed_in();
    let github = &hub.github;
    fill(github, REPO, 26);
    let (number, issue) = (hub.ready_pull("many"), github.open_issue("ada", REPO, "An issue", ""));
    (0..110).for_each(|job| _ = github.report_check(REPO, &hub.head(number), &format!("job {job}"), "success", ""));
    hub.sync();
    let requests = hub.ask(&["sync", "--full"])["requests"].as_u64().unwrap() as usize;
    assert!(requests >= 7, "every kind of request is among them");

    let (mut round, mut kept) = (0, 0);
    for fault in
        [Fault::Fail(500), Fault::Fail(422), Fault::Fail(401), Fault::Fail(403), Fault::DropReply, Fault::Limited(0)]
    {
        for skipped in 0..requests {
            let (old, words) = (contents(&hub), format!("change {round}."));
            [number, issue, 1].into_iter().for_each(|number| _ = github.comment_as("ada", REPO, number, &words));
            github.fault_after(skipped, fault.clone());
            let (succeeded, report) = hub.try_sync(&["--full"]);
            assert_eq!(github.pending_faults(), 0, "request {skipped} was never made");
            round += 1;

            // A query that may have been too large is asked again in halves, and a failed discovery or probe stops nothing.
            let own = report["repositories"].as_array().unwrap().iter().find(|it| it["name"] == hub.key()).unwrap();
            if own["problem"].is_null() {
                assert_eq!(contents(&hub).iter().filter(|item| item.contains(&words)).count(), 3, "{report}");
                continue;
            }
            kept += 1;
            assert!(!succeeded && contents(&hub) == old, "{report}");
            let entries = hub.queue(&[]);
            assert!(entries.len() == 28 && entries.iter().all(|entry| entry["tier"] != "ready"));
            assert_has(&hub.place(number), text(&own["problem"]["message"]));
        }
    }
    assert!(kept >= 4 * (requests - 2), "only {kept} of {round} failed");
    hub.sync();
    assert_has(&hub.place(number), "ready");
}

#[test]
fn after_a_rate_limit_nothing_is_sent_until_it_lifts_even_by_a_new_engine() {
    for is_primary in [false, true] {
        let hub = Hub::signed_in();
        hub.ready_pull("a");
        hub.sync();
        match is_primary {
            true => hub.github.set_rate_limit(0, Duration::from_secs(3_600)),
            false => hub.github.fault("POST", "graphql", 1, Fault::Limited(3_600)),
        }
        assert_has(&hub.try_sync(&[]).1.to_string(), "rate limit");
        hub.screen(&["engine", "stop"]);

        let sent = hub.github.request_counts();
        assert!(!hub.try_sync(&[]).0);
        assert_eq!(hub.github.request_counts(), sent);
        assert_has(&hub.screen(&["queue"]), "GitHub's rate limit is reached");
    }
}

#[test]
fn most_of_the_quota_is_left_to_the_operator() {
    let hub = Hub::signed_in();
    fill(&hub.github, REPO, 300);
    hub.github.set_rate_limit(100, Duration::from_secs(3_600));

    assert_eq!(hub.sync()["repositories"][0]["isPartial"], true);
    let refusal = (0..20).map(|_| hub.try_sync(&[])).find(|(succeeded, _)| !succeeded).unwrap().1;

    assert_has(&refusal.to_string(), "quota is left to you");
    let spent: u64 =
        hub.github.exchanges().iter().filter_map(|it| it.response["data"]["rateLimit"]["cost"].as_u64()).sum();
    assert!((40..50).contains(&spent), "{spent} of 100 points");
    assert_eq!(hub.queue(&[]).len(), 300);
}

#[test]
fn a_query_that_times_out_is_asked_again_in_halves() {
    let hub = Hub::signed_in();
    fill(&hub.github, REPO, 25);
    hub.github.fault("POST", "fragment Pull on", 3, Fault::Fail(502));
    hub.sync();

    let queries = hub.github.exchanges().into_iter().filter_map(|it| it.request["query"].as_str().map(String::from));
    let sizes: Vec<_> = queries.map(|query| query.matches("{ ...Pull }").count()).filter(|size| *size > 0).collect();
    assert_eq!((sizes, hub.queue(&["not:partial"]).len()), (vec![25, 25, 12, 6, 6, 6, 6, 1], 25));
}

#[test]
fn a_page_that_is_too_much_is_halved_and_one_unreadable_pull_request_harms_no_other() {
    for poison in [Fault::Fail(502), Fault::Exhausted] {
        let hub = Hub::signed_in();
        let (github, id) = (&hub.github, 1_000);
        fill(github, REPO, 120);
        hub.add_repository("acme/other");
        fill(github, "acme/other", 3);
        github.fault("POST", "pullRequests(first: 100,", usize::MAX, poison.clone());
        (7..=10).for_each(|number| github.fault("POST", &format!("PR_{id}_{number}\\\""), usize::MAX, poison.clone()));

        assert_has(&hub.screen(&["sync"]), "lists what could not be read. GitHub is not available");
        assert_eq!((hub.numbers(&["is:partial", "--sort", "number"]), hub.queue(&[]).len()), (vec![7, 8, 9, 10], 123));
    }
}

#[test]
fn an_outage_in_the_middle_of_the_details_stores_nothing_and_is_given_up_on_soon() {
    let hub = Hub::signed_in();
    fill(&hub.github, REPO, 100);
    let outage = Fault::after(|github| github.fault("POST", "graphql", usize::MAX, Fault::Fail(503)));
    hub.github.fault("POST", "fragment Pull on", 1, outage);
    let (succeeded, report) = hub.try_sync(&[]);
    assert!(!succeeded && report["requests"].as_u64() < Some(20) && hub.queue(&[]).is_empty(), "{report}");
}

#[test]
fn a_token_that_may_not_read_actions_gives_a_queue_with_nothing_ready() {
    let hub = Hub::signed_in();
    let (number, _) = (hub.ready_pull("a"), hub.issue());
    hub.github.fault("GET", "actions/runs", 2, Fault::Fail(403));
    for _ in 0..2 {
        assert_has(&hub.screen(&["sync"]), "its Actions runs");
        assert_eq!((hub.numbers(&["is:partial"]), hub.queue(&[]).len()), (vec![number], 2));
    }
    hub.sync();
    assert_has(&hub.place(number), "ready");
}

#[test]
fn a_sync_runs_in_the_background_shows_its_progress_and_can_be_cancelled() {
    let hub = Hub::signed_in();
    hub.issue();
    hub.add_repository("acme/quiet");
    hub.sync();
    hub.issue();
    hub.github.fault("POST", "graphql", 1, Fault::Delay(Duration::from_secs(30)));

    hub.ask(&["sync", "--background"]);
    eventually("the quiet repository", || {
        hub.ask(&["sync", "--status"])["running"]["done"] == 1 && hub.github.pending_faults() == 0
    });
    assert_has(&hub.screen(&["sync", "--status"]), "A sync is running: read 1 of 2");
    assert_eq!((hub.queue(&[]).len(), &hub.ask(&["sync", "--cancel"])["cancelled"]), (1, &true.into()));

    let status = hub.ask(&["sync", "--status"]);
    assert!(status["running"].is_null() && status["repositories"][0]["problem"].is_null(), "{status}");
    assert_eq!(hub.ask(&["sync", "--cancel"])["cancelled"], false);
    hub.sync();
    assert_eq!(hub.queue(&[]).len(), 2);
}

#[test]
fn an_engine_that_is_killed_in_a_sync_keeps_the_old_snapshot() {
    let hub = Hub::signed_in();
    let number = hub.ready_pull("a");
    hub.sync();
    let old = contents(&hub);
    hub.github.comment_as("ada", REPO, number, "New");
    hub.github.fault("GET", "actions/runs", 1, Fault::Delay(Duration::from_secs(30)));

    hub.ask(&["sync", "--background"]);
    eventually("its last request", || hub.github.pending_faults() == 0);
    hub.kill_engine();

    assert_eq!((hub.numbers(&[]), contents(&hub)), (vec![number], old));
    hub.sync();
    assert_eq!(hub.numbers(&["New"]), [number]);
    hub.ask(&["audit", "verify"]);
}
