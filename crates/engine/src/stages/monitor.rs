//! Follows a pull request by conditional polling, until it needs the agent, can be merged, or has ended.

use std::time::{Duration, Instant};

use patchwright_core::link::Link;
use patchwright_core::preview::Landing;
use patchwright_core::problem::counted;
use patchwright_core::pull::{Facts, Waiting};
use patchwright_core::remote::{Mutation, PullAt, Writer};
use patchwright_core::task::{Report, Stage};
use patchwright_core::{CommitId, Problem};
use patchwright_github::Failure;
use patchwright_github::model::State;

use super::{commit, meanwhile, publish, wants};
use crate::failure::{Result, expected};
use crate::github::pull::{Snapshot, reported};
use crate::github::{Reach, merging};
use crate::job::{Job, stopped};
use crate::store::Text;

/// How long feedback waits for running checks, whose failures could go into the same repair.
const GATHERING: Duration = Duration::from_secs(10 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(5 * 60);

struct Monitor<'a> {
    job: &'a Job,
    link: &'a Link,
    number: u64,
    head: &'a CommitId,
    began: Instant,
    expects_checks: Option<bool>,
    feedback_since: Option<Instant>,
}

enum Next {
    Report(Report, Vec<Text>),
    Wait(Option<Waiting>),
}

/// While the merge waits for the operator, anything but "still ready" withdraws the request.
pub async fn follow(job: &Job, link: &Link) -> Result<()> {
    let (number, head) =
        (expected(job.task.pull, "pull request")?, expected(job.task.delivered.as_ref(), "delivered commit")?);
    let mut monitor =
        Monitor { job, link, number, head, began: Instant::now(), expects_checks: None, feedback_since: None };
    let (interval, mut said) = (job.settings()?.config.monitoring.interval, job.task.waiting.clone());
    let (mut snapshot, mut failures) = (None, 0);
    loop {
        let news = job.engine.syncs.news(link.remote.id);
        // An outage, a limit or an expired token is waited out.
        let reach = if failures == 0 { job.reach(&link.remote).await } else { job.reach_anew(&link.remote).await };
        let read = async {
            Snapshot::read(
                &reach.as_ref().map_err(|problem| Failure::Unavailable(problem.message.clone()))?.api,
                &link.remote.name,
                number,
                snapshot.as_ref(),
            )
            .await
        };
        let looked = match job.stop.run_until_cancelled(read).await.ok_or_else(stopped)? {
            Err(failure @ Failure::Refused { .. }) if failures > 0 => return Err(failure.into()),
            Err(Failure::Limited { wait }) => Err((Failure::Limited { wait }.into(), wait)),
            Err(failure) => Err((Problem::from(failure), Duration::ZERO)),
            Ok(new) => {
                let is_steady = snapshot.as_ref().is_some_and(|old: &Snapshot| old.fingerprint == new.fingerprint);
                match monitor.judge(&reach?, snapshot.insert(new), is_steady).await {
                    Err(problem) if problem.is_passing => Err((problem, Duration::ZERO)),
                    judged => Ok(judged?),
                }
            }
        };
        let pause = match looked {
            Ok(Next::Report(report, texts)) => return job.report_with(report, texts).await.map(drop),
            Ok(Next::Wait(waiting)) => {
                if let Some(new) = waiting.filter(|new| Some(new) != said.as_ref()) {
                    job.report(Report::Waiting(said.insert(new).clone())).await?;
                }
                job.activity(&format!("Following pull request #{number}"));
                failures = 0;
                interval
            }
            Err((problem, at_least)) => {
                job.activity(&format!("{problem}; trying again"));
                failures += 1;
                at_least.max(LONGEST_PAUSE.min(interval * (1 << failures.min(8))))
            }
        };
        tokio::select! {
            () = tokio::time::sleep(pause) => {}
            () = news, if failures == 0 => {}
            () = job.stop.cancelled() => return Err(stopped()),
        }
    }
}

impl Monitor<'_> {
    async fn judge(&mut self, reach: &Reach, snapshot: &Snapshot, is_steady: bool) -> Result<Next> {
        let (job, pull) = (self.job, &snapshot.pull);
        let is_asking = job.task.stage == Stage::AwaitingMergeApproval;
        let withdraw = |why: &str| Ok(Next::Report(Report::Stale(why.into()), vec![]));
        let report = |why: &str, report| if is_asking { withdraw(why) } else { Ok(Next::Report(report, vec![])) };
        if pull.state != State::Open {
            let was_queued = job.task.enqueued.last() == Some(&pull.head.sha);
            return report(
                "the pull request is no longer open",
                match (&pull.merged_at, snapshot.graph.merge_commit()) {
                    (Some(_), Some(commit)) if was_queued => Report::Merged(commit),
                    _ => meanwhile::ending(job, self.link, pull).await?,
                },
            );
        }
        if pull.head.sha != *self.head {
            let change = publish::moved_head(job, self.link).await?;
            // GitHub shows the old head for a while after a push.
            return if change.head == *self.head {
                Ok(Next::Wait(None))
            } else {
                report("the branch has moved", Report::HeadMoved(change))
            };
        }
        if pull.base.branch != job.contract()?.base_branch {
            return Err(Problem::new(
                format!("the pull request now goes into {}", pull.base.branch),
                "change its base back, or cancel the task and run the pull request",
            ));
        }

        let asked = job.task.landing.as_ref().and_then(|landing| landing.action.mutation()?.wording());
        if is_asking && asked != Some(&pull.wording()) {
            return withdraw("its title or description has changed");
        }

        // Without a token, threads and the merge state cannot be read.
        if let (None, Err(Problem { message, hint, .. })) = (&reach.api.token, &reach.writer) {
            return Err(Problem::new(format!("the pull request cannot be followed: {message}"), hint));
        }

        let is_due = is_asking || self.began.elapsed() >= job.settings()?.config.monitoring.checks_due;
        let facts = snapshot.facts(self.expects_checks(reach).await?, is_due);
        let found = wants::find(job, self.link, reach, snapshot).await?;
        if !found.is_empty() && !facts.is_queued {
            if is_asking {
                return withdraw("there is new feedback on the pull request");
            }
            let waited = self.feedback_since.get_or_insert_with(Instant::now).elapsed();
            if (!is_steady || facts.is_running()) && waited < GATHERING {
                return Ok(Next::Wait(facts.waiting().filter(|_| facts.is_running())));
            }
            return found
                .into_wants(job, self.link, reach)
                .await
                .map(|(wants, texts)| Next::Report(Report::Wanted(wants), texts));
        }
        self.feedback_since = None;
        match (facts.waiting(), &reach.writer) {
            // Each push to the base makes GitHub work this out again.
            (Some(_), _) if is_asking && (facts.is_mergeable.is_none() || facts.merge_state == "UNKNOWN") => {
                Ok(Next::Wait(None))
            }
            (Some(waiting), _) if is_asking => withdraw(&waiting.words),
            (Some(waiting), _) => Ok(Next::Wait(Some(waiting))),
            (None, _) if is_asking => Ok(Next::Wait(None)),
            (None, Ok(Writer::App { .. })) => self.landing(reach, snapshot, &facts).await,
            (None, _) => Ok(Next::Wait(Some(Waiting {
                words: format!("it is ready, and is yours to merge at {}", pull.html_url),
                needs_operator: true,
            }))),
        }
    }

    /// A repository without CI is not kept waiting for it.
    async fn expects_checks(&mut self, reach: &Reach) -> Result<bool> {
        if self.expects_checks.is_none() {
            let has_workflows = self
                .job
                .mirror()
                .survey(self.head, |files| files.paths().iter().any(|path| path.starts_with(".github/workflows/")))
                .await?;
            let base = expected(self.job.task.base.as_ref(), "base")?;
            let on_base = reported(&reach.api, &self.link.remote.name, base).await;
            let on_base =
                on_base.or_else(
                    |failure| if matches!(failure, Failure::Refused { .. }) { Ok(vec![]) } else { Err(failure) },
                )?;
            self.expects_checks = Some(has_workflows || !on_base.is_empty() || self.job.task.has_heard_from_ci);
        }
        Ok(self.expects_checks == Some(true))
    }

    async fn landing(&self, reach: &Reach, snapshot: &Snapshot, facts: &Facts) -> Result<Next> {
        let (job, branch, head, mirror) =
            (self.job, self.job.contract()?.base_branch.clone(), self.head.clone(), self.job.mirror());
        let (own, (remote, _)) =
            (job.settings()?.config.github(&(&self.link.remote).into())?, reach.confirm(&self.link.remote).await?);
        let base = job.fetch(&remote, &branch.reference()).await?;
        let Some((result, result_tree)) = commit::merged(job, &base, &head).await? else {
            return Ok(Next::Report(Report::Conflict { base }, vec![]));
        };

        let (pull, is_queued) =
            (PullAt { number: self.number, head: head.clone() }, snapshot.graph.is_merge_queue_enabled);
        let is_waived = job.settings()?.policy.waives_merged_result(&(&remote).into(), &branch);
        let checks_result = !is_waived && !is_queued;
        let (wording, workflows) = (snapshot.pull.wording(), mirror.brings_workflows(&base, &head).await?);
        let mutation = match is_queued {
            true => Mutation::Enqueue { pull, base: branch, wording, workflows },
            false => Mutation::Merge {
                pull,
                method: merging::method(&reach.api, &remote.name, &branch, own.merge_method).await?,
                base: branch,
                base_commit: checks_result.then(|| base.clone()),
                wording,
                workflows,
            },
        };
        let warning = reach.warning(&mutation);
        // After the queue has thrown it out, a second try is a new write.
        let action = reach.write(&remote, mutation, job.task.enqueued.len() as u32)?;
        job.permit(&action)?;
        let mut flags = merging::flags(&job.settings()?.policy, &mirror, &snapshot.pull, &base, &head).await?;
        flags.extend(warning);
        if is_waived && !is_queued && result != head {
            flags.push("the base has moved, and your policy waives checking the merged result".into());
        }
        let open = snapshot.graph.open_threads().count();
        flags.extend((open > 0).then(|| format!("it has {}", counted(open, "open review thread"))));
        let (checked, commits, base_tree) = (
            if checks_result { &result } else { &head }.clone(),
            mirror.commits_between(&base, &head).await?,
            mirror.tree_of(&base).await?,
        );
        let landing = Landing {
            head,
            base,
            base_tree,
            result,
            result_tree,
            commits,
            checked,
            remote_checks: facts.checks(),
            flags,
            action,
        };
        Ok(Next::Report(Report::Landing(Box::new(landing)), vec![]))
    }
}

/// What a pull request already asks for when a task takes it up.
pub async fn first_wants(job: &Job, link: &Link, number: u64) -> Result<()> {
    let reach = job.reach_anew(&link.remote).await?;
    let snapshot = Snapshot::read(&reach.api, &link.remote.name, number, None).await?;
    let (mut wants, texts) = wants::find(job, link, &reach, &snapshot).await?.into_wants(job, link, &reach).await?;
    // A replacement cannot answer in the threads of the pull request that it replaces.
    for want in wants.iter_mut().filter(|_| job.task.pull.is_none()) {
        if let patchwright_core::task::Feedback::Comment { thread, .. } = &mut want.feedback {
            *thread = None;
        }
    }
    job.report_with(Report::Wanted(wants), texts).await.map(drop)
}
