//! Settling by reading, when the reads themselves lag, fail or mislead.

use patchwright_core::remote::{Mutation, wording};
use patchwright_core::task::Settlement;
use patchwright_practice::github::Fault;

use super::driver::{assert_refused, assert_stale, done};
use super::fixtures::{self, create_pull, push};
use super::scene::{Gate, REPO, Scene};

#[test]
fn a_marker_that_somebody_else_copied_is_not_our_write() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|pen| topic.comment(pen));
    scene.github.comment_as("mallory", REPO, topic.number, approved.texts.values().next().unwrap());
    scene.github.fault("POST", "comments$", 1, Fault::Fail(502));

    assert_eq!(scene.relay.perform(&approved), Settlement::NotDone);
    scene.finish();
}

#[test]
fn stale_reads_do_not_make_a_write_look_lost() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    scene.github.fault("POST", "comments$", 1, Fault::Fail(502));
    let approved = scene.approve(|pen| topic.comment(pen));
    assert_eq!(scene.relay.perform(&approved), Settlement::NotDone);
    // The first of these reads comes before the write.
    scene.github.fault("GET", "comments$", 4, Fault::Stale);
    scene.github.fault("POST", "comments$", 1, Fault::DropReply);

    done(scene.relay.perform(&approved.again()));

    assert_eq!((scene.writes(), scene.github.pending_faults()), (1, 0));
    scene.finish();
}

#[test]
fn a_write_that_arrives_after_it_was_given_up_is_not_repeated() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|pen| topic.comment(pen));
    let ((before, hold), (after, arrived)) = (Gate::new(), Gate::new());
    scene.github.fault("POST", "comments$", 1, Fault::before(hold));
    scene.github.fault("POST", "comments$", 1, Fault::after(arrived));
    scene.relay.begin(&approved);
    before.wait();
    scene.restart();
    assert_eq!(scene.relay.settle(&approved), Settlement::NotDone);
    drop(before);
    after.wait();

    done(scene.relay.perform(&approved.again()));

    assert_eq!(scene.writes(), 1);
    scene.finish();
}

#[test]
fn a_push_that_outlives_its_relay_is_unknown_until_it_ends() {
    let mut scene = Scene::new();
    let (topic, (gate, hold)) = (scene.topic(), Gate::new());
    let approved = scene.approve(|_| push(&scene, &topic, "ours.txt"));
    scene.github.fault("GET", "info/refs", 1, Fault::before(hold));
    scene.relay.begin(&approved);
    gate.wait();
    scene.restart();

    assert!(matches!(scene.relay.settle(&approved), Settlement::Unknown(_)));
    drop(gate);

    assert_eq!(done(scene.relay.settle(&approved)).commit, scene.tip(&topic.branch));
    scene.finish();
}

#[test]
fn while_reads_fail_nothing_is_sent_again() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|pen| topic.comment(pen));
    scene.github.fault("POST", "comments$", 1, Fault::DropReply);
    scene.github.fault("GET", "comments$", 100, Fault::Fail(503));

    assert!(matches!(scene.relay.perform(&approved), Settlement::Unknown(_)));
    assert!(matches!(scene.relay.perform(&approved.again()), Settlement::Unknown(_)));
    scene.github.clear_faults();

    done(scene.relay.settle(&approved));
    assert_eq!(scene.writes(), 1);
    scene.finish();
}

#[test]
fn a_write_that_was_undone_before_the_read_still_counts() {
    let mut scene = Scene::new();
    let mut topic = scene.topic();
    let approved = scene.approve(|pen| (fixtures::named("draft").arrange)(&scene, &mut topic, pen));
    let undo = Fault::after(move |github| github.set_draft_as("grace", REPO, topic.number, false));
    [undo, Fault::DropReply].into_iter().for_each(|fault| scene.github.fault("POST", "convertPull", 1, fault));

    assert!(done(scene.relay.perform(&approved)).race.is_some());
    scene.finish();
}

#[test]
fn a_push_that_somebody_built_on_still_counts() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|_| push(&scene, &topic, "ours.txt"));
    let build = Fault::after(move |github| drop(topic.move_head(github)));
    [build, Fault::DropReply].into_iter().for_each(|fault| scene.github.fault("POST", "git-receive-pack", 1, fault));

    assert!(done(scene.relay.perform(&approved)).race.unwrap().contains("moved on"));
    scene.finish();
}

#[test]
fn a_pull_request_waits_for_github_to_show_our_push() {
    let mut scene = Scene::new();
    let mut topic = scene.topic();
    scene.github.close_as("grace", REPO, topic.number);
    let mutation = push(&scene, &topic, "ours.txt");
    topic.head = done(scene.perform(|_| mutation)).commit.unwrap();
    scene.github.fault("GET", "git/ref/", 3, Fault::Stale);
    let approved = scene.approve(|pen| create_pull(&scene, &topic, pen));

    assert_eq!(done(scene.relay.perform(&approved)).race, None);

    assert_eq!(scene.github.pending_faults(), 0);
    scene.finish();
}

#[test]
fn an_intent_that_was_settled_as_not_done_can_no_longer_be_sent() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|pen| topic.comment(pen));

    assert_eq!(scene.relay.settle(&approved), Settlement::NotDone);
    assert_refused(scene.relay.perform(&approved), "already settled");

    assert_eq!(scene.github.exchanges().len(), 1, "only the set-up asked GitHub anything");
    scene.finish();
}

#[test]
fn two_tokens_at_once_for_one_key_make_one_write() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|pen| topic.comment(pen));

    scene.relay.begin(&approved);
    scene.relay.begin(&approved.again());

    assert_eq!(done(scene.relay.settlement()), done(scene.relay.settlement()));
    assert_eq!(scene.writes(), 1);
    scene.finish();
}

#[test]
fn a_rate_limit_is_a_refusal() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    scene.github.fault("POST", "comments$", 1, Fault::Limited(30));

    assert_refused(scene.perform(|pen| topic.comment(pen)), "rate limit");
    scene.finish();
}

#[test]
fn an_edit_does_not_overwrite_a_persons() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    scene.github.edit_as("grace", REPO, topic.number, "Title", "Better");
    let was = wording("Title", "Body");

    let edited =
        scene.perform(|pen| Mutation::EditPull { pull: topic.at(), was, title: pen.text("A"), body: pen.text("B") });

    assert_stale(edited, "was edited");
    scene.finish();
}

#[test]
fn a_label_comes_off_an_issue_once() {
    let mut scene = Scene::new();
    let (number, label) = (scene.github.open_issue("grace", REPO, "Broken", ""), "area/größe 100%");
    scene.github.label_as("grace", REPO, number, label);
    scene.github.fault("DELETE", "labels", 1, Fault::DropReply);

    done(scene.perform(|_| Mutation::Label { number, head: None, label: label.into(), remove: true }));

    assert_eq!((scene.github.issue(REPO, number).labels.len(), scene.writes()), (0, 1));
    scene.finish();
}
