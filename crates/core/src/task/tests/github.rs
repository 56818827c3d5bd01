//! The machine's edges for tasks on GitHub.

use super::*;

pub fn pull(mode: PullMode) -> Source {
    Source::Pull { number: 7, mode, branch: "task".parse().unwrap(), is_outsiders: false }
}

fn monitoring() -> Bench {
    Bench::on_github(Source::Issue { number: 1 }).reach(Stage::Monitoring)
}

fn names(bench: &Bench) -> Vec<&'static str> {
    bench.pending().preview.subject.actions().iter().map(|action| action.mutation().unwrap().name()).collect()
}

#[test]
fn an_issue_takes_three_decisions() {
    let bench = monitoring().reach(Stage::Completed);
    assert_eq!((bench.approved(), bench.task.pull), (vec![Class::Preparation, Class::Delivery, Class::Merge], Some(7)));
}

#[test]
fn when_a_grant_lapses_midway_only_the_rest_is_asked_again() {
    let mut bench = Bench::on_github(Source::Request).reach(Stage::AwaitingDeliveryApproval);
    assert_eq!(names(&bench), ["push", "create-pr"]);
    bench = bench.until(|task| task.delivered.is_some());
    bench.wait(11);

    bench = bench.reach(Stage::AwaitingDeliveryApproval);

    assert_eq!(names(&bench), ["create-pr"]);
}

#[test]
fn feedback_that_comes_together_is_one_repair_and_wakes_the_agent_once() {
    let mut bench = monitoring();
    let wants = vec![red_ci(bench.task.head().unwrap()), comment(1)];
    bench.report(Report::Wanted(wants.clone())).unwrap();
    assert_eq!(bench.task.inbox.len(), 2);

    bench = bench.reach(Stage::AwaitingDeliveryApproval);
    assert_eq!(names(&bench), ["push", "reply"]);
    bench = bench.reach(Stage::Monitoring);
    assert!(bench.report(Report::Wanted(wants)).is_err() && bench.task.threads.is_empty());
}

#[test]
fn the_same_failing_set_gets_three_repairs() {
    let mut bench = monitoring();
    for _ in 0..4 {
        bench = bench.reach(Stage::Monitoring);
        bench.report(Report::Wanted(vec![red_ci(bench.task.head().unwrap())])).unwrap();
    }
    assert_eq!(bench.task.reason().unwrap(), "the same trouble is back on GitHub after 3 repairs");

    bench.order(Order::Retry { replan: false }).unwrap();
    bench.report(Report::Wanted(vec![red_ci(bench.task.head().unwrap())])).unwrap();
    assert_eq!(bench.task.state(), State::At(Stage::Implementing));
}

#[test]
fn a_head_that_someone_else_pushed_is_verified_before_a_merge() {
    let mut bench = monitoring();
    let head = bench.new_commit();
    bench
        .report(Report::HeadMoved(Change { tree: tree(&head), head: head.clone(), base: bench.base.clone() }))
        .unwrap();

    assert_eq!(bench.task.next(), Some(Effect::Verify(head)));
    assert_eq!(bench.reach(Stage::Completed).approved(), [Class::Preparation, Class::Delivery, Class::Merge]);
}

#[test]
fn a_delivery_cannot_carry_a_merge_a_rewind_or_another_branch() {
    let mut bench = Bench::on_github(Source::Request).until(|task| task.next() == Some(Effect::Propose));
    let (head, main): (_, BranchName) = (bench.task.head().unwrap().clone(), "main".parse().unwrap());
    let push = |branch: &str, rewinds| Mutation::Push {
        branch: branch.parse().unwrap(),
        from: None,
        to: head.clone(),
        rewinds,
        workflows: false,
        uploads: vec![],
    };
    for mutation in [
        Mutation::Enqueue {
            pull: PullAt { number: 7, head: head.clone() },
            base: main,
            wording: Digest::of(""),
            workflows: false,
        },
        push("task", true),
        push("main", false),
    ] {
        let proposal = Proposal { base: commit(1), commits: vec![], flags: vec![], actions: vec![on_github(mutation)] };
        assert!(bench.report(Report::Proposed(proposal)).is_err());
    }
}

#[test]
fn a_review_changes_nothing_whatever_it_finds() {
    let mut bench = Bench::on_github(pull(PullMode::Review)).reach(Stage::Verifying);
    bench.check(&commit(500), Status::Failed);
    bench.report(bench.review(2)).unwrap();
    bench = bench.reach(Stage::AwaitingDeliveryApproval);
    assert_eq!(names(&bench), ["review"]);

    let bench = bench.reach(Stage::Completed);
    assert_eq!((bench.task.ending, bench.task.worktree), (Some(Ending::Reviewed), None));
}

#[test]
fn an_errand_is_one_approval_of_its_own_class_and_stops_when_it_goes_stale_or_keeps_missing() {
    let pull = PullAt { number: 7, head: commit(2) };
    let errand = |mutation| {
        Bench::of(
            None,
            Some(Box::new(Errand {
                action: on_github(mutation),
                commits: vec![],
                range: None,
                flags: vec![],
                remote_checks: None,
            })),
        )
    };
    let merge = Mutation::Enqueue {
        pull: pull.clone(),
        base: "main".parse().unwrap(),
        wording: Digest::of(""),
        workflows: false,
    };
    assert_eq!(errand(merge).reach(Stage::Completed).approved(), [Class::Merge]);

    for (settlement, times, kind) in
        [(Settlement::Stale("moved".into()), 1, HoldKind::Failed), (Settlement::NotDone, 4, HoldKind::Blocked)]
    {
        let mut bench = errand(Mutation::ClosePull { pull: pull.clone() }).reach(Stage::Delivering);
        for _ in 0..times {
            bench.report(Report::Intend).unwrap();
            bench.settle(settlement.clone()).unwrap();
        }
        assert!(bench.task.is_held(kind) && bench.task.pending().next().is_none());
    }
}

#[test]
fn edited_text_makes_a_new_approval_and_outlasts_asking_again() {
    let texts = |bench: &Bench| -> Vec<Digest> {
        bench.pending().preview.subject.actions().iter().flat_map(Action::texts).cloned().collect()
    };
    let mut bench = Bench::on_github(Source::Request).reach(Stage::AwaitingDeliveryApproval);
    let (old, ours, [title, body]) = (bench.pending().clone(), texts(&bench), ["mine", "my body"].map(Digest::of));

    bench.order(Order::Reword { id: old.id.clone(), title: title.clone(), body: body.clone() }).unwrap();
    assert!(bench.order(Order::Approve { id: old.id, digest: old.digest.clone(), scope: Scope::Once }).is_err());
    assert!(bench.pending().digest != old.digest && texts(&bench) == [title.clone(), body.clone()]);

    bench.order(Order::Pause).unwrap();
    bench.order(Order::Resume).unwrap();
    bench = bench.reach(Stage::AwaitingDeliveryApproval);
    assert_eq!(texts(&bench), [title.clone(), body.clone()]);

    bench.order(Order::Steer { note: Digest::of("more") }).unwrap();
    bench = bench.reach(Stage::AwaitingDeliveryApproval);
    assert_eq!(texts(&bench), [title.clone(), ours[1].clone()]);

    bench = bench.reach(Stage::AwaitingMergeApproval);
    assert!(bench.order(Order::Reword { id: bench.pending().id.clone(), title, body }).is_err());
}
