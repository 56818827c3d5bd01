//! A bench for the task machine: the test plays the operator, and a stand-in plays the engine.

mod properties;
mod stories;

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::approval::Scope;
use crate::argv::Argv;
use crate::contract::{AgentChoice, Gate, Origin, Step};
use crate::evidence::{Confinement, Kind, Run, Status};
use crate::preview::{Action, Class, Escalation, EscalationKind};
use crate::{Problem, task};

pub(crate) fn seeded(cases: u32) -> Config {
    let base = Config::default();
    let rng_seed = if base.rng_seed == RngSeed::Random { RngSeed::Fixed(1) } else { base.rng_seed };
    Config { cases, rng_seed, failure_persistence: None, ..base }
}

fn commit(number: u32) -> CommitId {
    format!("{number:040x}").parse().unwrap()
}

fn tree(commit: &CommitId) -> TreeId {
    commit.as_str().parse().unwrap()
}

fn argv() -> Argv {
    Argv::new("make", ["test"])
}

fn escalation(kind: EscalationKind) -> Escalation {
    Escalation { kind, text: Digest::of("ls"), directory: "/w".into(), reason: None }
}

fn launch(commit: &CommitId) -> Launch {
    let (name, why, confinement) = ("tests".into(), "policy".into(), Confinement::Unconfined);
    Launch { name, argv: argv(), directory: "/c".into(), commit: commit.clone(), network: true, confinement, why }
}

fn evidence(commit: &CommitId, status: Status, confinement: Confinement) -> Evidence {
    let run = Run { argv: argv(), confinement, exit_code: None, millis: 1, output: Digest::of(""), truncated: false };
    let (commit, tree) = (commit.clone(), tree(commit));
    Evidence { kind: Kind::Check, name: "tests".into(), commit, tree, status, run: Some(run), reason: None }
}

struct Bench {
    task: Task,
    log: Vec<(Timestamp, Event)>,
    now: Timestamp,
    commits: u32,
    /// Where the base branch stands in the stand-in repository.
    base: CommitId,
    gate: Gate,
}

impl Bench {
    fn new() -> Self {
        let request = Request {
            repository: "/r".into(),
            base_branch: "main".parse().unwrap(),
            title: "add".into(),
            goal: Digest::of("add"),
            agent: None,
            plan: true,
            identity: Default::default(),
        };
        let (now, events) = (Timestamp::from_millis(0), task::create(request, Digest::of("policy")));
        let task = Task::begin("k3m9qz".parse().unwrap(), now, &events[0]).unwrap();
        let mut bench = Self { task, log: vec![], now, commits: 1, base: commit(1), gate: Gate::Open };
        bench.append(events);
        bench
    }

    /// Approves whatever is asked, and lets every effect succeed, until the task would do `wanted`.
    fn until(mut self, wanted: impl Fn(&Task) -> bool) -> Self {
        for _ in 0..100 {
            if wanted(&self.task) {
                return self;
            }
            if self.task.pending().next().is_some() { self.approve().unwrap() } else { self.succeed() }
        }
        panic!("stuck in {} ({:?})", self.task.state(), self.task.reason());
    }

    fn reach(self, stage: Stage) -> Self {
        self.until(|task| task.stage == stage)
    }

    fn append(&mut self, events: Vec<Event>) {
        for event in events {
            self.task.apply(self.now, &event);
            self.log.push((self.now, event));
        }
    }

    fn send(&mut self, command: Command) -> Result<(), Problem> {
        decide(&self.task, command, self.now).map(|events| self.append(events))
    }

    fn order(&mut self, order: Order) -> Result<(), Problem> {
        self.send(Command::Order(order))
    }

    fn report(&mut self, report: Report) -> Result<(), Problem> {
        self.send(Command::Report { step: self.task.step, report })
    }

    fn pending(&self) -> Approval {
        self.task.pending().next().expect("a pending approval").clone()
    }

    fn approve(&mut self) -> Result<(), Problem> {
        let Approval { id, digest, .. } = self.pending();
        self.order(Order::Approve { id, digest, scope: Scope::Once })
    }

    fn settle(&mut self, settlement: Settlement) -> Result<(), Problem> {
        let key = self.task.write.as_ref().map_or(Digest::of(""), |write| write.intent.key.clone());
        self.send(Command::Settle { key, settlement })
    }

    fn wait(&mut self, minutes: u64) {
        self.now = self.now.plus(Duration::from_secs(minutes * 60));
    }

    fn new_commit(&mut self) -> CommitId {
        self.commits += 1;
        commit(self.commits)
    }

    fn approved(&self) -> Vec<Class> {
        let class = |wanted: &crate::ApprovalId| {
            self.log.iter().find_map(|(_, event)| match event {
                Event::ApprovalRequested { id, preview, .. } if id == wanted => Some(preview.subject.class()),
                _ => None,
            })
        };
        self.log
            .iter()
            .filter_map(|(_, e)| if let Event::ApprovalGranted { id, .. } = e { class(id) } else { None })
            .collect()
    }

    fn contract(&self) -> Box<Contract> {
        let (timeout, gate) = (Duration::from_secs(60), self.gate.clone());
        Box::new(Contract {
            goal: self.task.request.goal.clone(),
            notes: self.task.notes.clone(),
            plan: None,
            base_branch: self.task.request.base_branch.clone(),
            base: self.base.clone(),
            branch: "task".parse().unwrap(),
            setup: vec![],
            checks: vec![Step {
                name: "tests".into(),
                run: argv(),
                network: false,
                timeout,
                origin: Origin::Detected,
                gate,
            }],
            instructions: vec![],
            capabilities: Default::default(),
            agent: AgentChoice {
                name: "codex".into(),
                protocol: crate::settings::Protocol::Codex,
                command: argv(),
                env: vec![],
            },
            budget: Default::default(),
            risk: Default::default(),
        })
    }

    fn check(&mut self, commit: &CommitId, status: Status) {
        if self.gate == Gate::Open {
            self.report(Report::Ran(evidence(commit, status, Confinement::Sandboxed))).unwrap();
        } else if self.task.launched.as_ref() == Some(&launch(commit)) {
            self.report(Report::Ran(evidence(commit, status, Confinement::Unconfined))).unwrap();
        } else {
            let granted = self.task.approvals.iter().find(|approval| !approval.is_pending());
            return self
                .report(granted.map_or(Report::AskCommand(launch(commit)), |a| Report::Use(a.id.clone())))
                .unwrap();
        }
        self.report(Report::Verified).unwrap();
    }

    fn review(&self, blocking: usize) -> Report {
        let commit = self.task.head().cloned().unwrap_or(commit(0));
        Report::Reviewed(Review { commit, report: Digest::of("review"), findings: blocking, blocking })
    }

    /// What an effect reports when all goes well. Any effect can be named, also out of turn.
    fn success(&mut self, effect: &Effect) -> Report {
        let head = self.task.head().cloned().unwrap_or(commit(0));
        let base = self.task.base.clone().unwrap_or(commit(0));
        match effect {
            Effect::Assess => Report::Assessed(self.contract()),
            Effect::CheckOut => Report::CheckedOut("/w".into()),
            Effect::SetUp => Report::SetUp,
            Effect::MergeBase => Report::BaseMerged(Incoming { tree: tree(&base), base, conflicts: vec![] }),
            Effect::ApplyBase => Report::BaseApplied,
            Effect::Implement => Report::TurnEnded { heard: self.task.inbox.len() },
            Effect::Commit => {
                let head = self.new_commit();
                Report::Committed(Change { tree: tree(&head), head, base })
            }
            Effect::Verify(_) => Report::Verified,
            Effect::Review => self.review(0),
            Effect::Propose => {
                let (branch, from) = ("task".parse().unwrap(), self.task.delivered.clone());
                let actions = vec![Action::AdvanceBranch { repository: "/r".into(), branch, from, to: head.clone() }];
                Report::Proposed { commits: vec![head], flags: vec![], actions }
            }
            Effect::Inspect => {
                let result = if base == self.base { head.clone() } else { self.new_commit() };
                let (base, base_tree, result_tree) = (self.base.clone(), tree(&self.base), tree(&result));
                Report::Landing(Landing { head, base, base_tree, commits: vec![result.clone()], result, result_tree })
            }
            Effect::Write(_) | Effect::Settle(_) => Report::Intend,
        }
    }

    /// Lets the effect that is due take its next step.
    fn succeed(&mut self) {
        match self.task.next() {
            None => {}
            Some(Effect::Verify(commit)) => self.check(&commit, Status::Passed),
            Some(Effect::Settle(_)) => self.settle(Settlement::Done).unwrap(),
            Some(Effect::Write(Action::AdvanceBranch { from, .. }))
                if self.task.stage == Stage::Merging && from.as_ref() != Some(&self.base) =>
            {
                self.report(Report::Stale("main has moved".into())).unwrap();
            }
            Some(effect) => {
                let report = self.success(&effect);
                self.report(report).unwrap();
            }
        }
    }
}
