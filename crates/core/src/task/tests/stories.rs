//! The machine's edges, one story each.

use super::*;

fn at(stage: Stage) -> Bench {
    Bench::new().reach(stage)
}

fn fail_check(bench: &mut Bench) {
    let Some(Effect::Verify(commit)) = bench.task.next() else { panic!("nothing is being verified") };
    bench.check(&commit, Status::Failed);
}

fn decline(bench: &mut Bench, note: Option<&str>) {
    bench.order(Order::Decline { id: bench.pending().id, note: note.map(Digest::of) }).unwrap();
}

fn committing(bench: Bench) -> Bench {
    bench.until(|task| task.next() == Some(Effect::Commit))
}

#[test]
fn a_request_takes_three_decisions_and_passes_every_stage() {
    let bench = at(Stage::Completed);

    assert_eq!(bench.approved(), [Class::Preparation, Class::Delivery, Class::Merge]);
    let stages = bench
        .log
        .iter()
        .filter_map(|(_, e)| if let Event::Entered { stage } = e { Some(*stage as usize) } else { None });
    assert!(stages.eq(1..=Stage::Completed as usize));
    assert_eq!(bench.task.reason().unwrap(), "merged into main as 0000000000");
}

#[test]
fn repairs_stop_after_three_rounds_until_the_operator_retries() {
    let mut bench = Bench::new();
    for _ in 0..4 {
        bench = bench.reach(Stage::Verifying);
        fail_check(&mut bench);
    }
    assert_eq!(bench.task.reason().unwrap(), "\"tests\" failed after 3 repair rounds");
    assert!(bench.task.is_held(HoldKind::Failed) && bench.order(Order::Resume).is_err());

    bench.order(Order::Retry { replan: false }).unwrap();
    fail_check(&mut bench);
    assert_eq!((bench.task.stage, bench.task.repairs), (Stage::Implementing, 1));
}

#[test]
fn a_repair_that_changes_nothing_or_undoes_everything_fails() {
    for (report, reason) in
        [(Report::Unchanged, "changed nothing"), (Report::Empty { left_out: vec![] }, "undid its change")]
    {
        let mut bench = at(Stage::Verifying);
        fail_check(&mut bench);
        let mut bench = committing(bench);
        bench.report(report).unwrap();

        assert!(bench.task.is_held(HoldKind::Failed) && bench.task.reason().unwrap().contains(reason));
    }
}

#[test]
fn a_task_that_needs_no_change_ends_without_further_approvals() {
    let mut bench = committing(Bench::new());
    bench.report(Report::Empty { left_out: vec![] }).unwrap();

    assert_eq!((bench.task.stage, bench.approved()), (Stage::Completed, vec![Class::Preparation]));
    assert_eq!(bench.task.ending, Some(Ending::NoChange { left_out: vec![] }));
}

#[test]
fn an_unresolved_objection_waits_for_the_operator() {
    let mut bench = at(Stage::Reviewing);
    bench.report(bench.review(1)).unwrap();
    assert!(matches!(bench.task.inbox[..], [Feedback::Findings { .. }]));
    let mut bench = committing(bench);
    bench.report(Report::Unchanged).unwrap();
    assert!(bench.task.is_held(HoldKind::Blocked));

    bench.order(Order::Resume).unwrap();
    bench.succeed();
    let crate::preview::Subject::Delivery(delivery) = bench.pending().preview.subject else { panic!() };
    assert_eq!(delivery.review.blocking, 1);
}

#[test]
fn a_decline_goes_where_its_class_and_note_say() {
    use {HoldKind::*, Stage::*, State::*};
    for (stage, note, state) in [
        (AwaitingPreparationApproval, None, Held(Cancelled)),
        (AwaitingPreparationApproval, Some("smaller"), At(Assessing)),
        (AwaitingDeliveryApproval, None, Held(Blocked)),
        (AwaitingDeliveryApproval, Some("add a test"), At(Implementing)),
        (AwaitingMergeApproval, None, Held(Blocked)),
        (AwaitingMergeApproval, Some("add a test"), At(Implementing)),
    ] {
        let mut bench = at(stage);
        decline(&mut bench, note);
        assert_eq!(bench.task.state(), state, "{stage:?} {note:?}");
        assert_eq!(bench.task.notes.len() + bench.task.inbox.len(), note.iter().len());
    }
}

#[test]
fn a_request_waits_for_days_but_a_grant_lasts_ten_minutes() {
    for (minutes, writes) in [(9, 1), (10, 0)] {
        let mut bench = at(Stage::AwaitingDeliveryApproval);
        bench.wait(3 * 24 * 60);
        bench.approve().unwrap();
        bench.wait(minutes);
        bench.report(Report::Intend).unwrap();

        assert_eq!(bench.task.writes_begun, writes);
    }
}

#[test]
fn a_changed_policy_voids_a_grant() {
    let mut bench = at(Stage::AwaitingMergeApproval);
    let before = bench.pending();
    bench.approve().unwrap();
    bench.send(Command::SeePolicy(Digest::of("stricter"))).unwrap();

    assert!(bench.report(Report::Intend).is_err());
    assert_ne!(bench.reach(Stage::AwaitingMergeApproval).pending().digest, before.digest);
}

#[test]
fn a_moved_base_is_verified_and_asked_again() {
    let mut bench = at(Stage::Merging);
    bench.base = bench.new_commit();
    let bench = bench.reach(Stage::Completed);

    assert_eq!(bench.approved(), [Class::Preparation, Class::Delivery, Class::Merge, Class::Merge]);
    let Some(Ending::Merged { commit, .. }) = &bench.task.ending else { panic!() };
    assert!(Some(commit) != bench.task.head() && bench.task.evidence.iter().any(|e| e.commit == *commit));
}

#[test]
fn a_write_that_lands_during_a_cancel_is_recorded() {
    let mut bench = at(Stage::Merging);
    bench.report(Report::Intend).unwrap();
    bench.order(Order::Cancel).unwrap();
    bench.settle(done()).unwrap();

    assert_eq!(bench.task.state(), State::At(Stage::Completed));
}

#[test]
fn an_unknown_write_is_read_again_and_never_repeated() {
    let mut bench = at(Stage::Delivering);
    bench.report(Report::Intend).unwrap();
    bench.settle(Settlement::Unknown(Problem::new("the disk is gone", "mount it"))).unwrap();
    assert_eq!((bench.task.next(), bench.task.reason().unwrap()), (None, "delivery unknown: the disk is gone".into()));
    assert!(bench.order(Order::Steer { note: Digest::of("x") }).is_err());

    bench.order(Order::Resume).unwrap();
    assert!(matches!(bench.task.next(), Some(Effect::Settle(_))) && bench.report(Report::Intend).is_err());
}

#[test]
fn a_command_allowed_for_the_task_is_not_asked_again_but_an_edit_is() {
    for (kind, stands) in [(EscalationKind::Command, true), (EscalationKind::Edit, false)] {
        let mut bench = at(Stage::Implementing);
        bench.report(Report::AskRuntime(escalation(kind))).unwrap();
        let Approval { id, digest, .. } = bench.pending();
        assert_eq!(bench.order(Order::Approve { id, digest, scope: Scope::Task }).is_ok(), stands);

        bench.report(Report::AskRuntime(escalation(kind))).unwrap();
        assert_eq!(bench.task.approvals_asked, if stands { 2 } else { 3 });
        bench.report(Report::AskRuntime(Escalation { directory: "/other".into(), ..escalation(kind) })).unwrap();
        assert!(bench.task.pending().next().is_some());
    }
}

#[test]
fn a_note_that_the_turn_missed_starts_another() {
    let mut bench = at(Stage::Implementing);
    bench.order(Order::Steer { note: Digest::of("also this") }).unwrap();
    bench.report(Report::TurnEnded { heard: 0, summary: Digest::of("") }).unwrap();

    assert_eq!((bench.task.next(), bench.task.inbox.len()), (Some(Effect::Implement), 1));
}

#[test]
fn a_report_from_before_a_pause_is_refused() {
    let mut bench = at(Stage::Implementing);
    let step = bench.task.step;
    bench.order(Order::Pause).unwrap();
    bench.order(Order::Resume).unwrap();

    assert!(
        bench.send(Command::Report { step, report: Report::TurnEnded { heard: 0, summary: Digest::of("") } }).is_err()
    );
}

#[test]
fn checks_that_did_not_run_are_not_passed() {
    let mut bench = at(Stage::Verifying);
    let head = bench.task.head().unwrap().clone();
    let unrun = |status| Report::Ran(Evidence { run: None, ..evidence(&head, status, Confinement::Sandboxed) });
    assert!(bench.report(Report::Verified).is_err());
    assert!(bench.report(unrun(Status::Passed)).is_err() && bench.report(unrun(Status::Absent)).is_err());
    bench.report(unrun(Status::Skipped)).unwrap();
    assert!(bench.report(Report::Verified).is_err());

    bench.report(unrun(Status::CouldNotRun)).unwrap();
    bench.report(Report::Verified).unwrap();
    assert_eq!((bench.task.state(), bench.task.repairs), (State::Held(HoldKind::Blocked), 0));
}
