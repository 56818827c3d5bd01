//! What the engine's effects report, and where each outcome takes the task.

use super::draft::Draft;
use super::{Effect, Ending, Event, Feedback, HoldKind, Report, Stage, Worktree};
use crate::approval::LAPSED;
use crate::contract::Gate;
use crate::evidence::{self, Confinement, Evidence, Kind, Status, Verdict};
use crate::preview::Subject;
use crate::problem::{counted, some_of};
use crate::{ApprovalId, CommitId, Problem};

impl Draft {
    /// A report counts only from the effect that the task now calls for.
    pub(super) fn accept(&mut self, step: u64, report: Report) -> Result<(), Problem> {
        let effect = self.task.next().filter(|_| step == self.task.step);
        effect.and_then(|effect| self.follow(effect, report)).ok_or_else(|| self.out_of_turn())
    }

    pub(super) fn out_of_turn(&self) -> Problem {
        let message = format!("task {} does not expect that outcome while it is {}", self.task.id, self.task.state());
        Problem::new(message, format!("{} tries the step again", self.command("resume")))
    }

    /// `None` refuses the report.
    fn follow(&mut self, effect: Effect, report: Report) -> Option<()> {
        match (effect, report) {
            (Effect::Settle(_), _) => return None,
            (_, Report::Stuck(reason)) => self.hold(HoldKind::Blocked, reason),
            (Effect::Assess, Report::Assessed(contract)) => {
                self.emit(Event::Assessed(contract.clone()));
                self.enter(Stage::Planned);
                self.enter(Stage::AwaitingPreparationApproval);
                self.ask(Subject::Preparation(contract));
            }
            (Effect::CheckOut, Report::CheckedOut(path)) => {
                // A worktree that was lost is made again from the last commit.
                let base = self.task.change.as_ref().map(|change| change.base.clone()).or(self.task.base.clone())?;
                self.emit(Event::CheckedOut(Worktree { path, base, head: self.task.parent().cloned() }));
            }
            (
                Effect::SetUp | Effect::MergeBase | Effect::ApplyBase | Effect::Implement | Effect::Commit,
                Report::WorktreeLost,
            ) => {
                self.emit(Event::WorktreeLost);
                self.enter(Stage::Preparing);
            }
            (Effect::SetUp, Report::SetUp) if self.task.only_reviews() => self.enter(Stage::Verifying),
            (Effect::SetUp, Report::SetUp) => self.enter(Stage::Implementing),
            (Effect::MergeBase, Report::BaseMerged(incoming)) => self.emit(Event::BaseMerged(incoming)),
            (Effect::ApplyBase, Report::BaseApplied) => self.emit(Event::BaseApplied),

            (Effect::Implement, Report::ThreadStarted(id)) => self.emit(Event::ThreadStarted { id }),
            (Effect::Implement, Report::TurnEnded { heard, summary }) => {
                self.void("the agent's turn has ended", |_| true);
                self.emit(Event::TurnEnded { heard, summary });
            }
            (Effect::Implement, Report::AskRuntime(escalation)) => {
                match escalation.standing_key().filter(|key| self.task.standing.contains(key)) {
                    Some(_) => self.emit(Event::StandingUsed { command: escalation.text }),
                    None => self.ask(Subject::Runtime(escalation)),
                }
            }
            (_, Report::AskCommand(launch)) => self.ask(Subject::Command(launch)),
            (_, Report::Use(id)) => self.use_grant(id)?,
            (_, Report::Withdraw(id)) => {
                self.void("the agent no longer asks for it", |approval| {
                    approval.id == id && approval.class().is_in_flight()
                });
            }

            (Effect::Commit, Report::Committed(change)) => {
                self.emit(Event::Committed(change));
                self.enter(Stage::Verifying);
            }
            (Effect::Commit, Report::Unchanged) => self.unchanged()?,
            (Effect::Commit, Report::Empty { .. })
                if self.task.change.as_ref().is_some_and(|change| Some(&change.base) != self.task.base.as_ref()) =>
            {
                self.end(Ending::MergedElsewhere)
            }
            (Effect::Commit, Report::Empty { left_out }) if self.task.repairs == 0 => {
                self.end(Ending::NoChange { left_out })
            }
            (Effect::Commit, Report::Empty { .. }) => {
                self.enter(Stage::Implementing);
                self.fail("the agent undid its change instead of repairing it".into());
            }
            (Effect::Commit, Report::Unresolved(paths)) => {
                let trouble = format!("conflict markers remain in {}", some_of(&paths));
                self.repair_or_fail([Feedback::Unresolved { paths }], &trouble);
            }
            // What runs in the agent's worktree is never a check.
            (Effect::SetUp | Effect::Implement | Effect::Commit, Report::Ran(evidence))
                if Some(&evidence.commit) == self.task.parent().or(self.task.base.as_ref())
                    && evidence.kind != Kind::Check =>
            {
                self.record(evidence)?
            }
            (Effect::Verify(commit), Report::Ran(evidence)) if evidence.commit == commit => self.record(evidence)?,
            (Effect::Verify(commit), Report::Verified) => self.verified(&commit)?,
            (Effect::Review, Report::Reviewed(review)) if Some(&review.commit) == self.task.head() => {
                self.emit(Event::Reviewed(review.clone()));
                if review.blocking > 0
                    && !self.task.only_reviews()
                    && !self.repair([Feedback::Findings { report: review.report }])
                {
                    self.objection(review.blocking);
                }
            }

            (Effect::Propose, Report::Proposed(proposal)) => self.propose(proposal)?,
            (Effect::Propose, Report::PullFound(number)) if self.task.pull.is_none() => {
                self.emit(Event::PullFound { number })
            }
            (Effect::Inspect, Report::Landing(landing)) => self.found_landing(*landing)?,
            (Effect::Inspect, Report::Waiting(waiting)) => self.emit(Event::Waited(waiting)),
            (Effect::SetUp | Effect::Inspect, Report::Wanted(wants)) if !self.task.only_reviews() => {
                self.take_wants(wants)?
            }
            (Effect::Propose | Effect::Inspect, Report::HeadMoved(change)) if self.task.delivered.is_some() => {
                self.adopt_head(change)
            }
            (Effect::Propose | Effect::Inspect, Report::Closed) => self.end(Ending::Closed),
            (Effect::Inspect, Report::Merged(commit)) => self.end(Ending::Merged { commit, race: None }),
            (Effect::Propose | Effect::Inspect, Report::Conflict { base }) => {
                let trouble = format!("the change conflicts with {}", self.task.request.base_branch);
                self.repair_or_fail([Feedback::BaseMoved { base }], &trouble);
            }
            (Effect::Propose | Effect::Inspect, Report::MergedElsewhere) => self.end(Ending::MergedElsewhere),
            (Effect::Propose | Effect::Inspect, Report::MergedWithout) => self.end(Ending::MergedWithout),
            (Effect::Write(action), Report::Intend) => self.intend(action)?,
            (Effect::Write(_) | Effect::Watch, Report::Stale(why)) => self.stale(&why),
            _ => return None,
        }
        Some(())
    }

    fn use_grant(&mut self, id: ApprovalId) -> Option<()> {
        let approval = self.task.approvals.iter().find(|a| a.id == id && a.class().is_in_flight())?.clone();
        if approval.validity()?.covers(self.now) {
            self.emit(Event::ApprovalUsed { id });
        } else {
            self.emit(Event::ApprovalVoided { id, why: LAPSED.into() });
            self.ask(approval.preview.subject);
        }
        Some(())
    }

    /// Evidence must be of the contract's own command, and a run behind a gate must have been approved.
    fn record(&mut self, evidence: Evidence) -> Option<()> {
        let contract = self.task.contract.as_ref()?;
        let steps = match evidence.kind {
            Kind::Setup => &contract.setup,
            Kind::Check => &contract.checks,
            Kind::Format => &contract.formatters,
        };
        let step = steps.iter().find(|step| step.name == evidence.name);
        let is_sound = match (&evidence.run, evidence.status) {
            (None, Status::Absent) => contract.checks.is_empty(),
            (None, Status::Unaffected) => evidence.kind == Kind::Check && !step?.paths.is_empty(),
            (None, status) => step.is_some() && matches!(status, Status::Skipped | Status::CouldNotRun),
            (Some(run), _) => {
                let approved = self.task.launched.as_ref().is_some_and(|launch| {
                    (&launch.argv, &launch.commit, launch.confinement) == (&run.argv, &evidence.commit, run.confinement)
                });
                let is_covered = step?.gate == Gate::Open && run.confinement == Confinement::Sandboxed;
                step?.run == run.argv && (is_covered || approved && !evidence.reused && evidence.trial.is_none())
            }
        };
        is_sound.then(|| self.emit(Event::EvidenceRecorded(evidence)))
    }

    fn verdict(&self, commit: &CommitId) -> Verdict<'_> {
        let contract = self.task.contract.as_ref();
        contract.map_or(Verdict::Pending, |contract| evidence::verdict(contract, &self.task.evidence, commit))
    }

    pub(super) fn is_verified(&self, commit: &CommitId) -> bool {
        matches!(self.verdict(commit), Verdict::Passed | Verdict::NoChecks | Verdict::Excused(_))
    }

    pub(super) fn evidence_for(&self, commit: &CommitId) -> Vec<Evidence> {
        self.task
            .evidence
            .iter()
            .filter(|evidence| evidence.commit == *commit && evidence.kind != Kind::Format)
            .cloned()
            .collect()
    }

    fn verified(&mut self, commit: &CommitId) -> Option<()> {
        let merged = self.task.stage == Stage::Monitoring;
        match self.verdict(commit) {
            Verdict::Pending => return None,
            // A review reports what it finds, and repairs nothing.
            _ if self.task.only_reviews() => self.enter(Stage::Reviewing),
            Verdict::CouldNotRun(evidence) => {
                let reason = could_not_run(evidence, &self.task.id);
                self.hold(HoldKind::Blocked, reason);
            }
            Verdict::Failed(failed) | Verdict::Excused(failed) if failed.iter().any(|item| item.blames_change()) => {
                let trouble = failures(&failed);
                let failed = Feedback::Checks {
                    failed: failed.into_iter().filter(|item| item.blames_change()).cloned().collect(),
                };
                let landing = self.task.landing.as_ref().filter(|_| merged);
                let moved = landing.map(|landing| Feedback::BaseMoved { base: landing.base.clone() });
                if !self.repair(moved.into_iter().chain([failed])) {
                    let rounds = counted(self.task.repairs as usize, "repair round");
                    self.give_up(commit, format!("{trouble} after {rounds}"));
                }
            }
            _ if merged => self.ask_merge()?,
            _ => self.enter(Stage::Reviewing),
        }
        Some(())
    }

    /// The agent changed nothing, so asking it again would not help.
    fn unchanged(&mut self) -> Option<()> {
        let head = self.task.head()?.clone();
        let review = self.task.current_review().map(|review| review.blocking);
        match self.verdict(&head) {
            Verdict::Pending | Verdict::CouldNotRun(_) => self.enter(Stage::Verifying),
            // A review shows that the operator has already let it go on.
            Verdict::Failed(failed) | Verdict::Excused(failed)
                if failed.iter().any(|item| item.blames_change()) && (review.is_none() || !self.is_verified(&head)) =>
            {
                let trouble = failures(&failed);
                self.enter(Stage::Verifying);
                self.give_up(&head, format!("{trouble}, and the agent changed nothing"));
            }
            _ => {
                self.enter(Stage::Reviewing);
                if let Some(blocking @ 1..) = review.filter(|_| self.task.delivered.as_ref() != Some(&head)) {
                    self.objection(blocking);
                }
            }
        }
        Some(())
    }

    /// Logs are a poor guide to whose a failure is, so the operator judges a check that fails on the base too.
    fn give_up(&mut self, commit: &CommitId, message: String) {
        if !self.is_verified(commit) {
            return self.fail(message);
        }
        self.enter(if self.task.stage == Stage::Monitoring { Stage::Monitoring } else { Stage::Reviewing });
        let (log, resume, steer) = (self.command("log"), self.command("resume"), self.command("steer"));
        let hint = format!(
            "{log} shows the failures\n{resume} goes on to a sheet that names them, for you to judge\n{steer} with a note guides the agent"
        );
        self.hold(HoldKind::Blocked, Problem::new(format!("{message}; the base fails too, but not alike"), hint));
    }

    fn repair_or_fail(&mut self, feedback: impl IntoIterator<Item = Feedback>, trouble: &str) {
        if !self.repair(feedback) {
            self.fail(format!("{trouble} after {}", counted(self.task.repairs as usize, "repair round")));
        }
    }

    fn fail(&mut self, message: String) {
        let (log, steer, retry) = (self.command("log"), self.command("steer"), self.command("retry"));
        let hint =
            format!("{log} shows what happened\n{steer} with a note guides the agent\n{retry} gives it new rounds");
        self.hold(HoldKind::Failed, Problem::new(message, hint));
    }

    /// A reviewer can be wrong, so the operator may go on, with the findings on the delivery sheet.
    fn objection(&mut self, blocking: usize) {
        let (resume, retry) = (self.command("resume"), self.command("retry"));
        let hint = format!(
            "{resume} shows the findings on a delivery sheet, for you to judge\n{retry} gives the agent new rounds"
        );
        let message =
            format!("the review has {} that the agent did not resolve", counted(blocking, "blocking finding"));
        self.hold(HoldKind::Blocked, Problem::new(message, hint));
    }
}

fn failures(failed: &[&Evidence]) -> String {
    let own = failed.iter().filter(|evidence| evidence.blames_change());
    some_of(&own.map(|evidence| format!("{:?} {}", evidence.name, evidence.status.words())).collect::<Vec<_>>())
}

/// The same words for setup in the worktree and for verification.
pub fn could_not_run(evidence: &Evidence, task: &crate::TaskId) -> Problem {
    let why = evidence.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    let hint = format!(
        "`patchwright task log {task}` has the output; put the cause right, then `patchwright task resume {task}`\n\
         or change the commands, then `patchwright task retry {task} --replan`"
    );
    Problem::new(format!("{:?} {}{why}", evidence.name, evidence.status.words()), hint)
}
