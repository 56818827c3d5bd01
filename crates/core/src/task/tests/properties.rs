//! Random histories, judged by an auditor that reads only the log.

use std::collections::{HashMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::*;
use crate::ApprovalId;
use crate::approval::GRANT_LIFETIME;
use crate::preview::{Preview, Subject};

/// Plays move number `kind`. Most moves are refused in most states, which is the point.
fn play(bench: &mut Bench, kind: u8, pick: u8) {
    let any_approval = ApprovalId::new(&bench.task.id, 1 + u32::from(pick) % (bench.task.approvals_asked + 1));
    let open = bench.task.approvals.first().map_or(any_approval.clone(), |approval| approval.id.clone());
    let digest_of = |wanted: &ApprovalId| {
        let asked = bench.log.iter().find_map(|(_, event)| match event {
            Event::ApprovalRequested { id, digest, .. } if id == wanted => Some(digest.clone()),
            _ => None,
        });
        asked.unwrap_or(Digest::of(""))
    };
    let subject = if let Some(Effect::Verify(commit)) = bench.task.next() { commit } else { commit(pick.into()) };
    let (odd, trouble) = (pick % 2 == 1, Problem::new("trouble", "mend it"));
    let _ = match kind {
        0 => bench.order(Order::Approve { digest: digest_of(&any_approval), id: any_approval, scope: Scope::Once }),
        1 => bench.order(Order::Approve { digest: digest_of(&any_approval), id: open, scope: Scope::Task }),
        2 => bench.order(Order::Decline { id: open, note: odd.then(|| Digest::of("note")) }),
        3 => bench.order(Order::Steer { note: Digest::of([pick]) }),
        4 => bench.order(if odd { Order::Pause } else { Order::Cancel }),
        5 if pick < 60 => bench.order(if odd { Order::TakeOver } else { Order::HandBack { note: None } }),
        5 | 6 => bench.order(Order::Resume),
        7 | 8 => bench.order(Order::Retry { replan: pick < 30 }),
        9 => bench.send(Command::SeePolicy(Digest::of([pick % 2]))),
        10 => bench.send(if odd { Command::Interrupt } else { Command::Collect }),
        11 => {
            bench.wait(pick.into());
            Ok(())
        }
        12 => {
            bench.base = bench.new_commit();
            Ok(())
        }
        13 | 14 => {
            use Effect::*;
            let effects = [
                Assess,
                CheckOut,
                SetUp,
                MergeBase,
                ApplyBase,
                Implement,
                Commit,
                Verify(subject),
                Review,
                Propose,
                Inspect,
            ];
            let report = effects.get(usize::from(pick) % 13).map_or(Report::Intend, |effect| bench.success(effect));
            bench.send(Command::Report { step: bench.task.step - u64::from(pick > 200), report })
        }
        15 => bench.report(Report::Stuck(trouble)),
        16 => {
            let status = [Status::Passed, Status::Failed, Status::TimedOut][usize::from(pick) % 3];
            let confinement = if odd { Confinement::Unconfined } else { Confinement::Sandboxed };
            bench
                .report(Report::Ran(evidence(&subject, status, confinement)))
                .and_then(|()| bench.report(Report::Verified))
        }
        17 => bench.report(bench.review(1)),
        18 => bench.report(
            [Report::Unchanged, Report::Unresolved(vec![]), Report::Stale("moved".into())][usize::from(pick) % 3]
                .clone(),
        ),
        19 => bench.report(Report::Conflict { base: bench.base.clone() }),
        20 => {
            bench.report(if odd { Report::AskRuntime(escalation(EscalationKind::Command)) } else { Report::Use(open) })
        }
        21 => bench.report(if odd { Report::Withdraw(open) } else { Report::Intend }),
        22 | 23 => {
            use Settlement::*;
            bench.settle(
                [done(), Stale("moved".into()), NotDone, Refused(trouble.clone()), Unknown(trouble)]
                    [usize::from(pick) % 5]
                    .clone(),
            )
        }
        24 if pick > 200 => bench.report(Report::WorktreeLost),
        24 if pick < 20 => bench.report(if odd { Report::Empty { left_out: vec![] } } else { Report::MergedElsewhere }),
        25 => bench.report(Report::Wanted(vec![if odd { comment(pick.into()) } else { red_ci(&subject) }])),
        26 if bench.task.pull.is_some() => {
            let head = bench.new_commit();
            bench.report(Report::HeadMoved(Change { tree: tree(&head), head, base: bench.base.clone() }))
        }
        _ if bench.task.pending().next().is_some() => bench.approve(),
        _ => {
            bench.succeed();
            Ok(())
        }
    };
}

#[derive(Default)]
struct Auditor {
    asked: HashMap<ApprovalId, Preview>,
    granted: HashMap<ApprovalId, Timestamp>,
    policy: Option<Digest>,
    contract: Option<Contract>,
    contract_is_approved: bool,
    launch: Option<Launch>,
    passed: HashSet<CommitId>,
    reviewed: HashSet<CommitId>,
    /// The class and commit of the write that is under way.
    open_write: Option<(Class, Option<CommitId>)>,
    written: HashSet<Digest>,
    delivered: Option<CommitId>,
    is_merged: bool,
}

impl Auditor {
    fn live_grant(&self, id: &ApprovalId, at: Timestamp) -> &Subject {
        let granted = self.granted.get(id).expect("used without a grant, or twice");
        assert!(at.since(*granted) < GRANT_LIFETIME, "used after it expired");
        let preview = &self.asked[id];
        assert_eq!(Some(&preview.policy), self.policy.as_ref(), "used under another policy");
        assert_eq!(preview.contract, self.contract.as_ref().map(Digest::of_value), "used under another contract");
        &preview.subject
    }

    fn read(&mut self, at: Timestamp, event: &Event) {
        match event {
            Event::Created { policy, .. } | Event::PolicyChanged { policy } => self.policy = Some(policy.clone()),
            Event::Assessed(contract) => {
                (self.contract, self.contract_is_approved) = (Some(Contract::clone(contract)), false);
                self.passed.clear();
                self.delivered = contract.start.as_ref().map(|start| start.head.clone()).or(self.delivered.take());
            }
            Event::ApprovalRequested { id, digest, preview } => {
                assert_eq!(preview.digest(), *digest);
                assert!(self.asked.insert(id.clone(), Preview::clone(preview)).is_none());
            }
            Event::ApprovalGranted { id, .. } => {
                assert!(self.asked.contains_key(id) && self.granted.insert(id.clone(), at).is_none());
            }
            Event::ApprovalUsed { id } | Event::ApprovalDeclined { id, .. } | Event::ApprovalVoided { id, .. } => {
                if matches!(event, Event::ApprovalUsed { .. }) && self.asked[id].subject.actions().is_empty() {
                    match self.live_grant(id, at).clone() {
                        Subject::Preparation(contract) => self.contract_is_approved = Some(*contract) == self.contract,
                        Subject::Command(launch) => self.launch = Some(launch),
                        _ => {}
                    }
                }
                self.granted.remove(id);
                self.asked.remove(id).expect("closed twice");
            }
            Event::Entered { stage } if *stage >= Stage::Preparing => {
                assert!(self.contract_is_approved, "{stage:?} unapproved")
            }
            Event::EvidenceRecorded(evidence) => {
                let launch = self.launch.take();
                let gated = self.contract.as_ref().unwrap().checks[0].gate != Gate::Open;
                if gated || evidence.run.as_ref().unwrap().confinement == Confinement::Unconfined {
                    assert_eq!(launch.expect("ran without a command approval").commit, evidence.commit);
                }
                self.passed.remove(&evidence.commit);
                self.passed.extend((evidence.status == Status::Passed).then(|| evidence.commit.clone()));
            }
            Event::Reviewed(review) => drop(self.reviewed.insert(review.commit.clone())),
            Event::WriteIntended(intent) => {
                let subject = self.live_grant(&intent.approval, at).clone();
                let target = intent.action.advances();
                assert!(subject.actions().contains(&intent.action), "a write that was not shown");
                assert!(!self.written.contains(&intent.key), "a finished write was repeated");
                let merges = target.is_some_and(|(branch, _)| branch.as_str() == "main")
                    || intent.action.mutation().is_some_and(Mutation::is_merge);
                assert_eq!(merges, subject.class() == Class::Merge);
                match &subject {
                    Subject::Merge(merge) => assert!(
                        Some(&merge.landing.head) == self.delivered.as_ref()
                            && self.passed.contains(&merge.landing.result)
                    ),
                    _ => assert!(
                        target.is_none_or(|(_, to)| self.reviewed.contains(to) && self.passed.contains(to)),
                        "an unverified delivery"
                    ),
                }
                let open = (subject.class(), target.map(|(_, to)| to.clone()));
                assert!(self.open_write.replace(open).is_none(), "a write during an unsettled one");
            }
            Event::WriteSettled { settlement: Settlement::Unknown(_), .. } => {}
            Event::WriteSettled { key, settlement } => {
                let (class, commit) = self.open_write.take().expect("an outcome without an intent");
                if matches!(settlement, Settlement::Done(_)) {
                    self.written.insert(key.clone());
                    self.is_merged |= class == Class::Merge;
                    self.delivered = commit.filter(|_| class == Class::Delivery).or(self.delivered.take());
                }
            }
            Event::Delivered { head } => assert_eq!(Some(head), self.delivered.as_ref()),
            Event::HeadAdopted(change) => self.delivered = Some(change.head.clone()),
            Event::Ended(Ending::Merged { .. }) => assert!(self.is_merged),
            _ => {}
        }
    }
}

/// Plays seeded histories, and returns how many of them reached a merge.
fn histories(judge: impl Fn(Bench)) -> usize {
    let merged = std::cell::Cell::new(0);
    let moves = prop::collection::vec((0u8..70, any::<u8>()), 0..160);
    let result = TestRunner::new(seeded(600)).run(&(moves, any::<bool>(), 0..3), |(moves, gated, kind)| {
        let mut bench = match kind {
            0 => Bench::new(),
            1 => Bench::on_github(Source::Issue { number: 1 }),
            _ => Bench::on_github(github::pull(PullMode::Continue)),
        };
        if gated {
            bench.gate = Gate::Unconfined { why: "policy".into() };
        }
        moves.into_iter().for_each(|(kind, pick)| play(&mut bench, kind, pick));
        merged.set(merged.get() + usize::from(matches!(bench.task.ending, Some(Ending::Merged { .. }))));
        judge(bench);
        Ok(())
    });
    result.unwrap();
    merged.get()
}

#[test]
fn no_sequence_of_commands_skips_an_approval() {
    let merged = histories(|bench| {
        let mut auditor = Auditor::default();
        bench.log.iter().for_each(|(at, event)| auditor.read(*at, event));
    });
    assert!(merged > 150, "only {merged} histories reached a merge, so the late stages went untested");
}

#[test]
fn replay_of_the_stored_form_equals_the_live_state() {
    histories(|bench| {
        let stored: Vec<(Timestamp, Event)> =
            serde_json::from_str(&serde_json::to_string(&bench.log).unwrap()).unwrap();
        let mut replayed = Task::begin(bench.task.id.clone(), stored[0].0, &stored[0].1).unwrap();
        stored.iter().for_each(|(at, event)| drop(replayed.apply(*at, event)));
        assert_eq!(replayed, bench.task);
        assert_eq!(serde_json::from_str::<Task>(&serde_json::to_string(&replayed).unwrap()).unwrap(), replayed);
    });
}

#[test]
fn once_trouble_stops_every_task_can_finish() {
    histories(|mut bench| {
        for _ in 0..3 {
            assert!(bench.task.next().is_some() || bench.task.reason().is_some(), "it waits without saying for what");
            if bench.task.hold.is_some() {
                bench.order(Order::Retry { replan: false }).unwrap();
            }
            bench = bench.until(|task| task.hold.is_some() || task.stage == Stage::Completed);
        }
        assert_eq!(bench.task.state(), State::At(Stage::Completed));
    });
}
