//! A merge takes only what was approved, and only by the rules that hold for everybody.

use patchwright_core::remote::MergeMethod;
use patchwright_core::task::Settlement;
use patchwright_practice::github::{Fault, Rules};

use super::driver::{assert_refused, assert_stale, done};
use super::fixtures::merge;
use super::scene::{REPO, Scene, Topic};

fn squash(scene: &mut Scene, topic: &Topic) -> Settlement {
    let mutation = merge(scene, topic, MergeMethod::Squash);
    scene.perform(|_| mutation)
}

#[test]
fn each_method_merges_with_either_call() {
    let mut scene = Scene::new();
    for has_async in [true, false] {
        scene.github.set_async_merge(has_async);
        for (method, name) in
            [(MergeMethod::Merge, "merge"), (MergeMethod::Squash, "squash"), (MergeMethod::Rebase, "rebase")]
        {
            let mut topic = scene.topic();
            topic.head = topic.move_head(&scene.github);
            let mutation = merge(&scene, &topic, method);

            let receipt = done(scene.perform(|_| mutation));

            assert_eq!((receipt.commit, receipt.race), (scene.tip(&topic.base), None));
            assert_eq!(scene.github.pull(REPO, topic.number).merged.unwrap().method, name);
        }
    }
    let writes = scene.github.writes();
    assert_eq!(writes.iter().filter(|write| write.body["bypass_rules"] == false).count(), 3);
    assert_eq!(writes.len(), 6);
    scene.finish();
}

#[test]
fn an_app_that_could_bypass_the_rules_does_not_merge() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    scene.github.set_async_merge(false);
    scene.github.set_rules(REPO, "main", Rules { required_approvals: 1, app_bypass: true, ..Rules::default() });

    assert_refused(squash(&mut scene, &topic), "bypass");
    let enqueue = super::fixtures::enqueue(&scene, &topic);
    assert_refused(scene.perform(|_| enqueue), "bypass");

    assert_eq!(scene.writes(), 0);
    scene.finish();
}

#[test]
fn only_the_lowest_of_a_stack_is_merged() {
    let mut scene = Scene::new();
    let (lower, upper) = (scene.topic(), scene.topic());
    scene.github.stack(REPO, &[lower.number, upper.number]);

    assert_refused(squash(&mut scene, &upper), "stack");
    done(squash(&mut scene, &lower));

    assert!(scene.github.pull(REPO, upper.number).merged.is_none());
    scene.finish();
}

#[test]
fn a_merge_that_no_longer_fits_is_stale() {
    type Change = fn(&Scene, &mut Topic);
    let changes: [(&str, Change); 6] = [
        ("main is no longer at", |scene, _| drop(scene.github.push_as("ada", REPO, "main", &[("news.txt", "")]))),
        ("is a draft", |scene, topic| scene.github.set_draft_as("grace", REPO, topic.number, true)),
        ("is closed", |scene, topic| scene.github.close_as("grace", REPO, topic.number)),
        ("already merged", |scene, topic| drop(scene.github.merge_as("ada", REPO, topic.number, "merge"))),
        ("unstable", |scene, topic| scene.github.set_status(REPO, topic.head.as_str(), "lint", "failure")),
        ("blocked", |scene, _| {
            scene.github.set_rules(REPO, "main", Rules { required_approvals: 1, ..Rules::default() })
        }),
    ];
    let mut scene = Scene::new();
    for (why, change) in changes {
        let mut topic = scene.topic();
        let mutation = merge(&scene, &topic, MergeMethod::Merge);
        change(&scene, &mut topic);
        assert_stale(scene.perform(|_| mutation), why);
    }
    let elsewhere = Topic { base: "release".parse().unwrap(), ..scene.topic() };
    assert_stale(squash(&mut scene, &elsewhere), "goes into main, not release");
    let topic = scene.topic();
    scene.github.hide_mergeability(true);
    assert_stale(squash(&mut scene, &topic), "not worked out");
    assert_eq!(scene.writes(), 0);
    scene.finish();
}

#[test]
fn a_base_that_moves_after_the_last_read_is_reported() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let push = Fault::before(|github| drop(github.push_as("ada", REPO, "main", &[("news.txt", "")])));
    scene.github.fault("PUT", "merge-async", 1, push);

    assert!(done(squash(&mut scene, &topic)).race.unwrap().contains("main moved"));
    scene.finish();
}

#[test]
fn a_merge_that_github_is_slow_over_stays_unknown_until_it_ends() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|_| merge(&scene, &topic, MergeMethod::Merge));
    scene.github.hold_async_merges(true);

    assert!(matches!(scene.relay.perform(&approved), Settlement::Unknown(_)));
    scene.restart();
    assert!(matches!(scene.relay.perform(&approved.again()), Settlement::Unknown(_)));
    scene.github.hold_async_merges(false);

    assert_eq!(done(scene.relay.settle(&approved)).commit, scene.tip(&topic.base));
    assert_eq!(scene.writes(), 1);
    scene.finish();
}
