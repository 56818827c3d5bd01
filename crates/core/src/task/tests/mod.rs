//! A bench for the task machine: the test plays the operator, and a stand-in plays the engine.

mod github;
mod properties;
mod stories;

use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::approval::Scope;
use crate::argv::Argv;
use crate::contract::{AgentChoice, Gate, Origin, Step};
use crate::evidence::{Confinement, Kind, Run, Status};
use crate::link::{PullMode, Source};
use crate::preview::{Action, Class, Escalation, EscalationKind};
use crate::remote::{MergeMethod, Mutation, PullAt, Remote, ReviewVerdict, Write, Writer};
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
    Launch {
        name,
        argv: argv(),
        directory: "/c".into(),
        commit: commit.clone(),
        network: true,
        confinement,
        why,
        hosts: Default::default(),
    }
}

fn evidence(commit: &CommitId, status: Status, confinement: Confinement) -> Evidence {
    let run = Run { argv: argv(), confinement, exit_code: None, millis: 1, output: Digest::of(""), truncated: false };
    let (commit, tree) = (commit.clone(), tree(commit));
    Evidence {
        kind: Kind::Check,
        name: "tests".into(),
        commit,
        tree,
        status,
        run: Some(run),
        reason: None,
        reused: false,
        trial: None,
    }
}

fn remote() -> Remote {
    Remote { host: "github.com".parse().unwrap(), name: "acme/api".parse().unwrap(), id: 1 }
}

fn on_github(mutation: Mutation) -> Action {
    Action::Github(Box::new(Write {
        remote: remote(),
        writer: Writer::App { login: "app[bot]".into() },
        mutation,
        repeat: 0,
    }))
}

fn done() -> Settlement {
    Settlement::Done(Receipt { id: Some(7), commit: Some(commit(999)), ..Receipt::default() })
}

fn red_ci(head: &CommitId) -> Want {
    let mark = Mark { key: Digest::of_value(&(head, "build")), trouble: Digest::of("build"), counts: true };
    Want { mark, feedback: Feedback::Ci { names: vec!["build".into()], text: Digest::of("log") } }
}

fn comment(number: u64) -> Want {
    let (key, thread) = (
        Digest::of_value(&number),
        ReviewThread {
            id: format!("T{number}"),
            first: number,
            last: number,
            head: commit(0),
            path: "a".into(),
            answer: None,
        },
    );
    let feedback = Feedback::Comment { author: "reviewer".into(), text: Digest::of("why?"), thread: Some(thread) };
    Want { mark: Mark { trouble: key.clone(), key, counts: true }, feedback }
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
        Self::of(None, None)
    }

    fn on_github(source: Source) -> Self {
        Self::of(Some(Link { remote: remote(), push_to: remote(), source, has_clone: false }), None)
    }

    fn of(github: Option<Link>, errand: Option<Box<Errand>>) -> Self {
        let request = Request {
            folder: String::new(),
            working_tree: None,
            repository: "/r".into(),
            base_branch: "main".parse().unwrap(),
            title: "add".into(),
            goal: Digest::of("add"),
            agent: None,
            plan: true,
            github,
            errand,
            identity: Default::default(),
        };
        let now = Timestamp::from_millis(0);
        let (task, events) = task::create("k3m9qz".parse().unwrap(), request, Digest::of("policy"), now);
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
            folder: String::new(),
            working_tree: None,
            formatters: vec![],
            services: vec![],
            serve: None,
            hosts: Default::default(),
            caches: vec![],
            copies: vec![],
            goal: self.task.request.goal.clone(),
            notes: self.task.notes.clone(),
            plan: None,
            base_branch: self.task.request.base_branch.clone(),
            base: self.base.clone(),
            branch: "task".parse().unwrap(),
            start: self.task.request.github.as_ref().and_then(|link| link.source.mode()).map(|_| {
                let head = self.task.parent().cloned().unwrap_or(commit(500));
                Change { tree: tree(&head), head, base: self.base.clone() }
            }),
            setup: vec![],
            checks: vec![Step {
                cwd: String::new(),
                env: Default::default(),
                paths: Default::default(),
                after: vec![],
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

    fn delivery(&self, head: &CommitId) -> Vec<Action> {
        let (branch, from, to): (BranchName, _, _) =
            ("task".parse().unwrap(), self.task.delivered.clone(), head.clone());
        let (is_new, pull, text) =
            (from.as_ref() != Some(head), PullAt { number: 7, head: head.clone() }, Digest::of("text"));
        if self.task.request.github.is_none() {
            return Vec::from_iter(is_new.then_some(Action::AdvanceBranch {
                repository: "/r".into(),
                branch,
                from,
                to,
            }));
        }
        if self.task.only_reviews() {
            return vec![on_github(Mutation::Review {
                pull,
                verdict: ReviewVerdict::Comment,
                body: text,
                comments: vec![],
            })];
        }
        let (base, title, body) = ("main".parse().unwrap(), text.clone(), text.clone());
        let create = Mutation::CreatePull {
            source: remote(),
            branch: branch.clone(),
            head: to.clone(),
            base,
            title,
            body,
            draft: false,
        };
        let replies = self.task.threads.iter().map(|thread| Mutation::Reply {
            pull: pull.clone(),
            comment: thread.first,
            body: text.clone(),
        });
        let push =
            is_new.then_some(Mutation::Push { branch, from, to, rewinds: false, workflows: false, uploads: vec![] });
        push.into_iter().chain(self.task.pull.is_none().then_some(create)).chain(replies).map(on_github).collect()
    }

    /// What an effect reports when all goes well. Any effect can be named, also out of turn.
    fn success(&mut self, effect: &Effect) -> Report {
        let head = self.task.head().cloned().unwrap_or(commit(0));
        let base = self.task.base.clone().unwrap_or(commit(0));
        match effect {
            Effect::Assess => Report::Assessed(self.contract()),
            Effect::CheckOut => Report::CheckedOut("/w".into()),
            Effect::SetUp => Report::SetUp,
            Effect::MergeBase => Report::BaseMerged(Incoming {
                tree: tree(&base),
                base,
                head: self.task.parent().cloned(),
                conflicts: vec![],
            }),
            Effect::ApplyBase => Report::BaseApplied,
            Effect::Implement => Report::TurnEnded { heard: self.task.inbox.len(), summary: Digest::of("") },
            Effect::Commit => {
                let head = self.new_commit();
                Report::Committed(Change { tree: tree(&head), head, base })
            }
            Effect::Verify(_) => Report::Verified,
            Effect::Review => self.review(0),
            Effect::Propose => {
                Report::Proposed(Proposal { base, actions: self.delivery(&head), commits: vec![head], flags: vec![] })
            }
            Effect::Inspect => {
                let result = if base == self.base { head.clone() } else { self.new_commit() };
                let (base, base_tree, result_tree, branch) =
                    (self.base.clone(), tree(&self.base), tree(&result), "main".parse().unwrap());
                let action = match self.task.pull {
                    None => Action::AdvanceBranch {
                        repository: "/r".into(),
                        branch,
                        from: Some(base.clone()),
                        to: result.clone(),
                    },
                    Some(number) => {
                        let pull = PullAt { number, head: head.clone() };
                        on_github(Mutation::Merge {
                            wording: Digest::of(""),
                            workflows: false,
                            pull,
                            base: branch,
                            base_commit: Some(base.clone()),
                            method: MergeMethod::Squash,
                        })
                    }
                };
                let (commits, checked) = (vec![result.clone()], result.clone());
                Report::Landing(Box::new(Landing {
                    head,
                    base,
                    base_tree,
                    commits,
                    result,
                    result_tree,
                    checked,
                    remote_checks: vec![],
                    flags: vec![],
                    action,
                }))
            }
            Effect::Watch => Report::Stale("it has changed".into()),
            Effect::Write(_) | Effect::Settle(_) => Report::Intend,
        }
    }

    /// Lets the effect that is due take its next step.
    fn succeed(&mut self) {
        match self.task.next() {
            None => {}
            Some(Effect::Verify(commit)) => self.check(&commit, Status::Passed),
            Some(Effect::Settle(_)) => self.settle(done()).unwrap(),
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
