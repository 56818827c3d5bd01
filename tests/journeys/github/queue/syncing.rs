//! What a sync reads, what it costs, and that nothing doubtful comes out ready.

use patchwright_practice::github::fill;
use serde_json::json;

use super::*;

#[test]
fn a_hundred_pull_requests_take_few_requests_and_no_change_takes_one_query() {
    for hub in [Hub::signed_in(), Hub::new()] {
        hub.screen(&["repo", "add", &hub.key()]);
        hub.screen(&["engine", "stop"]);
        hub.issue();
        fill(&hub.github, REPO, 100);
        let cost = || {
            let (before, report, after) = (hub.github.request_counts(), hub.sync(), hub.github.request_counts());
            assert_eq!(report["notModified"], after.1 - before.1);
            (after.0 - before.0, after.1 - before.1, report)
        };

        let (requests, _, report) = cost();
        assert!(requests <= 12 && report["changed"] == 101, "{requests} requests: {report}");
        let (requests, not_modified, report) = cost();
        assert!(not_modified <= 3 && requests == not_modified + 1, "{report}");
        assert_eq!((&report["requests"], &report["changed"], hub.queue(&[]).len()), (&json!(requests), &json!(0), 101));
        assert_eq!(hub.github.writes(), []);
    }
}

#[test]
fn none_of_three_hundred_whose_last_check_or_last_review_objects_is_ready() {
    let (hub, count) = (Hub::signed_in(), 301);
    let github = &hub.github;
    fill(github, REPO, count);
    for pull in github.pulls(REPO) {
        let (number, head) = (pull.number, pull.head.as_str());
        // All that could hold it back is taken away first.
        github.set_draft_as("maintainer", REPO, number, false);
        github.edit_as("maintainer", REPO, number, "A change", "");
        github.run_ci(REPO, head, "build", "success", "");
        github.review_as("acme", REPO, number, "APPROVE", "");
        for job in 0..if number % 25 < 2 { 148 } else { 2 } {
            github.report_check(REPO, head, &format!("job {job:03}"), "success", "");
            github.review_as("maintainer", REPO, number, "APPROVE", "");
        }
        match number {
            1 => {}
            _ if number % 2 == 0 => _ = github.report_check(REPO, head, "the last", "failure", ""),
            _ => _ = github.review_as("maintainer", REPO, number, "REQUEST_CHANGES", "On second thought, no."),
        }
    }
    hub.sync();

    assert_eq!(hub.numbers(&["tier:ready"]), [1]);
    assert_eq!([hub.queue(&["is:failing"]).len(), hub.queue(&["is:changes-requested"]).len()], [150, 150]);
    assert_has(&hub.place(1), "149 checks passed");
    assert_has(&hub.place(50), "failing: the last");
    assert_has(&hub.place(51), "maintainer asked for changes");
}

#[test]
fn each_change_that_no_probe_shows_leaves_ready_after_one_sync() {
    let hub = Hub::signed_in();
    let github = &hub.github;
    let [check, status, run, thread, conflict, label] = ["a", "b", "c", "d", "e", "f"].map(|name| hub.ready_pull(name));
    let started = github.start_thread_as("maintainer", REPO, thread, "d", 1, "Why?");
    hub.sync();
    assert_has(&hub.place(thread), "repair: 1 open review thread");
    github.resolve_as("ada", REPO, thread, &started.id);
    hub.sync();
    assert_eq!(hub.queue(&["tier:ready"]).len(), 6);

    let turns = |number, change: &dyn Fn(&str), expected: &str| {
        change(&hub.head(number));
        hub.sync();
        assert_has(&hub.place(number), expected);
    };
    turns(check, &|head| _ = github.run_ci(REPO, head, "build", "failure", ""), "repair: failing: build");
    turns(
        status,
        &|head| github.set_status(REPO, head, "deploy", "pending"),
        "blocked: approved by maintainer; still running: deploy",
    );
    turns(run, &|head| github.end_run_early(REPO, head, "startup_failure"), "repair: failing: CI");
    turns(
        conflict,
        &|_| _ = github.push_as("maintainer", REPO, "main", &[("e", "other\n")]),
        "repair: conflicts with main",
    );
    // Within the second of its last change, as likely as not.
    turns(label, &|_| github.label_as("maintainer", REPO, label, "on hold"), "blocked: labelled on hold");
    assert_eq!(hub.numbers(&["tier:ready"]), [thread]);

    github.push_as("ada", REPO, "d", &[("d", "newer\n")]);
    hub.sync();
    assert_has(&hub.place(thread), "review: needs a review; no check has reported");
}

#[test]
fn a_pull_request_without_checks_is_ready_only_while_the_repository_shows_no_ci() {
    let hub = Hub::signed_in();
    let github = &hub.github;
    github.push_as("ada", REPO, "topic", &[("a", "a")]);
    github.review_as("maintainer", REPO, github.open_pull_as("ada", REPO, "topic", "main", "A", ""), "APPROVE", "");
    hub.sync();
    assert_eq!(hub.place(1), "ready: approved by maintainer; the repository shows no CI");

    github.set_status(REPO, &github.tip(REPO, "main").unwrap(), "build", "success");
    hub.sync();
    assert_eq!(hub.place(1), "blocked: approved by maintainer; no check has reported");
}

#[test]
fn a_rerun_that_moves_the_failure_to_another_check_is_noticed() {
    let hub = Hub::signed_in();
    let (github, number) = (&hub.github, hub.ready_pull("a"));
    let (head, ci) = (hub.head(number), |head: &str, job, outcome| github.run_ci(REPO, head, job, outcome, ""));
    let run = ci(&head, "lint", "failure");
    hub.sync();

    github.rerun_as("ada", REPO, run);
    [("lint", "success"), ("build", "failure")].into_iter().for_each(|(job, outcome)| _ = ci(&head, job, outcome));
    hub.sync();
    assert_has(&hub.place(number), "failing: build;");
}

#[test]
fn what_the_budget_cuts_off_is_partial_and_never_ready_and_the_next_sync_goes_on() {
    let hub = Hub::signed_in();
    let number = hub.ready_pull("many");
    (0..149).for_each(|job| _ = hub.github.report_check(REPO, &hub.head(number), &format!("job {job}"), "success", ""));
    for (budget, expected) in [(0, "blocked: only partly read"), (1, "blocked: only partly read"), (2, "ready")] {
        hub.sync_settings(&format!("budget = {budget}"));
        assert_eq!(hub.sync()["repositories"][0]["isPartial"], budget < 2);
        assert_has(&hub.place(number), expected);
        assert_eq!(hub.queue(&["is:passing,approved"]).len(), usize::from(budget == 2));
    }

    fill(&hub.github, REPO, 130);
    let partial = || (hub.sync(), hub.queue(&["is:partial"]).len()).1;
    assert_eq!([(); 6].map(|()| partial()), [130, 105, 80, 55, 30, 5]);
    assert_has(&hub.screen(&["queue"]), "only partly read; the next sync goes on");
    assert_eq!((partial(), hub.queue(&[]).len()), (0, 131));

    // What a listing did not reach is partial, and needs no second reading once one does.
    hub.sync_settings("budget = 0");
    assert_eq!(partial(), 31);
    hub.sync_settings("budget = 1");
    assert_eq!(partial(), 0);
}

#[test]
fn long_conversations_are_read_to_their_ends_and_deleted_people_fail_nothing() {
    let hub = Hub::signed_in();
    let (github, number) = (&hub.github, hub.ready_pull("long"));
    let threads: Vec<_> =
        (0..12).map(|n| github.start_thread_as("gone", REPO, number, "long", 1, &format!("thread {n}"))).collect();
    for n in 0..35 {
        github.reply_as("ada", REPO, number, threads[11].comments[0].id, &format!("reply {n}"));
        github.comment_as("gone", REPO, number, &format!("comment {n}"));
        github.label_as("gone", REPO, number, &format!("label {n}"));
    }
    github.review_as("gone", REPO, number, "REQUEST_CHANGES", "No.");
    let issue = github.open_issue("gone", REPO, "Orphan", "");
    github.delete_user("gone");
    hub.sync();

    let shown = hub.ask(&["queue", "show", &number.to_string()]);
    let count = |list: &Value| list.as_array().unwrap().len();
    assert_eq!(
        [&shown["comments"], &shown["labels"], &shown["threads"], &shown["threads"][11]["comments"]].map(count),
        [35, 35, 12, 36]
    );
    assert_eq!((count(&shown["runs"]), text(&shown["checks"][0]["name"])), (1, "build"));
    assert_has(&hub.place(number), "repair: a deleted user asked for changes; 12 open review threads");
    assert_has(&hub.screen(&["queue", "show", &issue.to_string()]), "a deleted user");
}

#[test]
fn what_is_closed_merged_or_deleted_leaves_and_a_merge_that_breaks_the_base_is_critical() {
    let hub = Hub::signed_in();
    let github = &hub.github;
    let [deleted, closed, kept] = ["One", "Two", "Three"].map(|title| github.open_issue("ada", REPO, title, ""));
    let [merged, dropped] = ["a", "b"].map(|name| hub.ready_pull(name));
    hub.sync();

    github.delete_issue(REPO, deleted);
    [closed, dropped].into_iter().for_each(|number| github.close_as("ada", REPO, number));
    let commit = github.merge_as("maintainer", REPO, merged, "squash");
    hub.sync();
    assert_eq!((hub.numbers(&[]), hub.numbers(&["--preset", "post-merge-watch"])), (vec![kept], vec![merged]));
    assert_eq!(hub.numbers(&["One"]), [0; 0]);

    github.run_ci(REPO, &commit, "build", "failure", "");
    hub.sync();
    assert_has(&hub.place(merged), "critical: main has been failing since this merge");
    assert_eq!(hub.numbers(&[]), [merged, kept]);
}

#[test]
fn mergeability_that_github_is_still_working_out_is_asked_for_again() {
    let hub = Hub::signed_in();
    let number = hub.ready_pull("a");
    hub.github.hide_mergeability(true);
    let reveal = patchwright_practice::github::Fault::before(|github| github.hide_mergeability(false));
    hub.github.fault("POST", "{ ...Mergeability }", 1, reveal);
    hub.sync();
    assert_eq!((hub.numbers(&["tier:ready"]), hub.github.pending_faults()), (vec![number], 0));
}
