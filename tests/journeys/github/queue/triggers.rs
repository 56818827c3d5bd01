//! A label, an assignment or a comment that becomes a planned task.

use patchwright_practice::github::Fault;

use super::*;

fn triggering(more: &str) -> Hub {
    let hub = Hub::signed_in();
    hub.add_agent("codex", &script(vec![scripted_fix()]));
    let trigger = "labels = [\"Agent\"]\nassignees = [\"@robot\"]\ncomments = true";
    hub.set(
        "policy.toml",
        &format!("[[trigger]]\nname = \"mine\"\nrepositories = [\"{}\"]\n{trigger}\n{more}", hub.key()),
    );
    hub
}

impl Hub {
    fn new_issue(&self) -> u64 {
        self.github.open_issue("reporter", REPO, "add() subtracts", "It should add.")
    }

    /// The numbers of their issues, oldest first.
    fn tasks(&self) -> Vec<u64> {
        let all = self.ask(&["task", "list"]);
        all.as_array().unwrap().iter().rev().map(|task| task["github"]["source"]["number"].as_u64().unwrap()).collect()
    }

    fn newest_task(&self) -> Task<'_> {
        Task { world: self, id: text(&self.ask(&["task", "list"])[0]["id"]).into() }
    }
}

#[test]
fn a_labelled_issue_becomes_a_planned_task_by_polling_alone_and_waits_for_approval() {
    let hub = triggering("");
    hub.configure("[sync]\ninterval = \"100ms\"\n");
    hub.ask(&["engine", "status"]);
    hub.github.label_as("maintainer", REPO, hub.new_issue(), "agent");

    eventually("the task", || hub.tasks() == [1]);
    let task = hub.newest_task();
    assert_eq!(task.wait()["state"], "awaitingPreparationApproval");
    assert_has(&task.sheet(), "started because maintainer labelled it \"agent\"");
    assert!(task.show()["plan"].is_object() && hub.github.writes().is_empty());
}

#[test]
fn nothing_triggers_until_policy_says_so_and_only_for_those_with_write_access() {
    let hub = triggering("");
    let (github, policy) = (&hub.github, read(hub.state.join("policy.toml")));
    github.add_collaborator(REPO, "helper", "triage");
    let numbers = [(); 8].map(|()| hub.new_issue());
    github.label_as("maintainer", REPO, numbers[0], "agent");
    github.assign_as("maintainer", REPO, numbers[1], "robot");
    github.comment_as("maintainer", REPO, numbers[2], "/patchwright and keep it short");
    github.label_as("helper", REPO, numbers[3], "agent");
    github.comment_as("reporter", REPO, numbers[4], "/patchwright");
    github.comment_as("maintainer[bot]", REPO, numbers[5], "/patchwright");
    github.comment_as("maintainer", REPO, numbers[6], "> /patchwright\n\nPlease do not write that.");
    github.assign_as("maintainer", REPO, numbers[7], "someone");

    hub.set("policy.toml", &policy.replace("acme/calc", "acme/other*"));
    hub.sync();
    assert_eq!(hub.tasks(), [0; 0]);

    hub.set("policy.toml", &policy);
    let screen = hub.screen(&["sync"]);
    assert_eq!(hub.tasks(), numbers[..3]);
    assert_has(&screen, "helper labelled it \"agent\", and has no write access");
    assert_has(text(&hub.newest_task().show()["request"]), "keep it short");
}

#[test]
fn one_trigger_makes_one_task_by_webhook_by_poll_or_by_both() {
    let hub = triggering("");
    let (github, relay, number) = (&hub.github, hub.listen(), hub.new_issue());
    hub.sync();
    github.set_webhook(&relay.url(), crate::world::webhooks::SECRET);

    github.label_as("maintainer", REPO, number, "agent");
    github.comment_as("maintainer", REPO, number, "/patchwright");
    eventually("the webhook's task", || !hub.tasks().is_empty());
    hub.ask(&["sync", "--full"]);
    hub.newest_task().run("cancel", &[]);
    hub.kill_engine();
    hub.ask(&["sync", "--full"]);
    assert_eq!(hub.tasks(), [number]);

    // Asking again is another trigger.
    github.comment_as("maintainer", REPO, number, "/patchwright once more");
    hub.sync();
    assert_eq!(hub.tasks(), [number, number]);
}

#[test]
fn a_trigger_outlasts_an_outage_and_a_kill_while_its_task_is_being_made() {
    let hub = triggering("");
    hub.configure("[sync]\npoll = false\n");
    hub.github.label_as("maintainer", REPO, hub.new_issue(), "agent");

    for status in [503, 403] {
        hub.github.fault("GET", "/permission", 1, Fault::Fail(status));
        assert_has(&hub.screen(&["sync"]), "no task could be made yet");
    }
    hub.github.fault("GET", "/issues/1/comments", 1, Fault::Delay(std::time::Duration::from_secs(30)));
    hub.ask(&["sync", "--background"]);
    eventually("the last read", || hub.github.pending_faults() == 0);
    hub.kill_engine();

    assert_eq!((hub.tasks(), hub.sync()["triggered"][0]["task"].is_string(), hub.tasks()), (vec![], true, vec![1]));
}

#[test]
fn the_daily_cap_holds_the_rest_back_without_losing_them() {
    let hub = triggering("daily_cap = 2");
    (0..3).for_each(|_| hub.github.label_as("maintainer", REPO, hub.new_issue(), "agent"));
    hub.sync();
    hub.screen(&["engine", "stop"]);

    assert_has(&hub.screen(&["sync"]), "has reached its daily cap of 2");
    assert_eq!(hub.tasks(), [1, 2]);

    hub.query::<i64>("UPDATE calls SET at = at - 86400000");
    hub.sync();
    assert_eq!(hub.tasks(), [1, 2, 3]);
}
