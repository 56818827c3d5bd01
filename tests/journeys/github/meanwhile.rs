//! What other people do while a repair is made, or waits for its approval.

use super::*;

fn rewriting() -> Vec<Step> {
    let content = format!("# explained\n{}", CALC.replace('-', "+"));
    vec![Step::Write { path: "calc.sh".into(), content }, Step::Say("EXPLAINED".into())]
}

fn repairing<'a>(hub: &'a Hub, turns: Vec<(&str, Vec<Step>)>) -> (Task<'a>, u64) {
    let task = hub.delivered(turns);
    let first = hub.github.start_thread_as("maintainer", REPO, 2, "calc.sh", 2, "FIRST").comments[0].id;
    eventually("the repair", || task.show()["state"] == "awaitingDeliveryApproval");
    (task, first)
}

#[test]
fn a_repair_is_not_pushed_to_a_merged_pull_request_and_is_kept() {
    let hub = Hub::new();
    let (task, _) = repairing(&hub, vec![("FIRST", adding("repair"))]);
    hub.github.merge_as("maintainer", REPO, 2, "squash");

    task.approve(&[]);

    assert_has(text(&task.wait()["reason"]), "merged without its last commit");
    assert_eq!((hub.github.writes().len(), hub.ask(&["gc"])[0]["removed"].as_bool()), (2, Some(false)));
    assert_has(&hub.screen(&["task", "diff", &task.id]), "repair");
}

#[test]
fn a_thread_that_goes_on_is_not_resolved_unheard() {
    let hub = Hub::new();
    let (task, first) = repairing(&hub, vec![("SECOND", adding("second")), ("FIRST", rewriting())]);
    assert_has(&task.sheet(), "resolve thread");
    hub.github.reply_as("maintainer", REPO, 2, first, "SECOND");

    assert_eq!(task.advance("awaitingMergeApproval"), ["delivery", "delivery"]);

    let thread = &hub.github.threads(REPO, 2)[0];
    assert!(!thread.resolved && hub.github.file(REPO, &hub.head(2), "second").is_some());
    assert_has(&thread.comments[2].body, "EXPLAINED");
    assert_has(&thread.comments[3].body, "changes other files, and not this one");
    assert_has(&task.sheet(), "it has 1 open review thread");
}

#[test]
fn a_deleted_thread_gets_no_reply() {
    let hub = Hub::new();
    let (task, first) = repairing(&hub, vec![("FIRST", rewriting())]);
    hub.github.delete_thread(REPO, 2, first);

    assert_eq!((task.advance("completed"), hub.github.writes().len()), (vec!["delivery".into(), "merge".into()], 4));
}

#[test]
fn feedback_on_the_old_head_that_comes_during_a_repair_is_heard() {
    let hub = Hub::new();
    let (task, _) = repairing(&hub, vec![("SECOND", adding("second")), ("FIRST", rewriting())]);
    hub.github.review_as("maintainer", REPO, 2, "REQUEST_CHANGES", "SECOND");

    assert_eq!([task.approve(&[]), task.approve(&[])], ["delivery"; 2]);
    eventually("the second repair", || hub.github.file(REPO, &hub.head(2), "second").is_some());
}

#[test]
fn a_login_that_cannot_push_still_hears_the_maintainers_and_only_them() {
    let hub = Hub::without_app();
    let (token, fork) = (hub.github.add_user("guest"), hub.github.fork(REPO, "guest"));
    write_program(&hub.bin.join("gh"), &format!("echo {token}"));
    hub.ask(&["repo", "add", &hub.key(), "--use-login", "--push-to", &fork]);
    let task = hub.delivered(vec![("FIRST", rewriting())]);

    hub.github.start_thread_as("stranger", REPO, 2, "calc.sh", 2, "UNHEARD");
    hub.github.start_thread_as("maintainer", REPO, 2, "calc.sh", 2, "FIRST");

    eventually("the repair", || task.show()["state"] == "awaitingDeliveryApproval");
    assert!(task.log().contains("FIRST") && !task.log().contains("UNHEARD"));
}
