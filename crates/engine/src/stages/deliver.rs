//! Delivery and merge: the previews, the writes, and settling a write by reading.

use std::collections::BTreeMap;
use std::time::Duration;

use patchwright_core::Problem;
use patchwright_core::policy::Capability;
use patchwright_core::preview::{Action, Landing};
use patchwright_core::problem::some_of;
use patchwright_core::task::{Command, Event, Report, Settlement};

use super::commit;
use crate::driver::with_way_on;
use crate::failure::{Result, expected};
use crate::job::{Job, persist};
use crate::repo::checkout::Purpose;
use crate::repo::write;

/// For a git that a dead engine left writing.
const ORPHAN_PATIENCE: Duration = Duration::from_secs(60);

pub async fn propose(job: &Job) -> Result<()> {
    let (task, contract, policy) = (&job.task, job.contract()?, &job.settings()?.policy);
    let (change, mirror) = (expected(task.change.as_ref(), "commit")?, job.mirror());
    policy.permit(Capability::Deliver, contract.branch.as_str())?;
    if !job.repository().branch_holds(&contract.base_branch, &change.base).await? {
        let base = mirror.fetch(&job.repository(), &contract.base_branch, &task.id).await?;
        return job.report(Report::Conflict { base }).await;
    }
    let mut flagged = BTreeMap::<_, Vec<_>>::new();
    for path in mirror.changed_paths((change.base.clone(), change.head.clone())).await? {
        let steer =
            format!("`patchwright task steer {}` can tell the agent to undo that; or change policy.toml", task.id);
        if let Some(rule) =
            policy.permit(Capability::Change, &path).map_err(|denial| Problem::new(denial.message, steer))?
        {
            flagged.entry(rule.cite()).or_default().push(path);
        }
    }
    let mut flags: Vec<_> = flagged
        .iter()
        .map(|(rule, paths)| patchwright_core::redact::redact(&format!("{} ({rule})", some_of(paths))))
        .collect();

    let left_out = job.checkout(Purpose::Work).left_out().await.unwrap_or_default();
    flags.extend(
        (!left_out.is_empty()).then(|| format!("not included, since git ignores them: {}", some_of(&left_out))),
    );
    if let Some(delivered) = &task.delivered
        && !mirror.is_ancestor(delivered, &change.head).await?
    {
        flags.push(format!("{} was rewritten, so this replaces what was delivered before", contract.base_branch));
    }

    // A branch that the operator has deleted is made again.
    let from = job.repository().tip(&contract.branch).await?;
    if from.is_some() && from != task.delivered {
        return Err(foreign_commits(job)?);
    }
    let commits = mirror.commits_between(&change.base, &change.head).await?;
    let action = Action::AdvanceBranch {
        repository: task.request.repository.clone(),
        branch: contract.branch.clone(),
        from,
        to: change.head.clone(),
    };
    job.report(Report::Proposed { commits, flags, actions: vec![action] }).await
}

fn foreign_commits(job: &Job) -> Result<Problem> {
    let branch = &job.contract()?.branch;
    let undo =
        job.task.delivered.as_ref().map_or(format!("git branch -m {branch} NEW-NAME"), |head| {
            format!("git branch -f {branch} {}", head.short())
        });
    let hint = format!("keep what you need of it under another name, and run `{undo}`; or merge it yourself");
    Ok(Problem::new(
        format!("{branch} is not where Patchwright left it, and only verified commits are delivered or merged"),
        hint,
    ))
}

/// Builds the merge in the mirror. The operator's repository is only read.
pub async fn inspect(job: &Job) -> Result<()> {
    let (task, contract, repository, mirror) = (&job.task, job.contract()?, job.repository(), job.mirror());
    let head = expected(task.delivered.clone(), "delivered commit")?;
    job.activity(&format!("Fetching {}", contract.base_branch));
    let base = mirror.fetch(&repository, &contract.base_branch, &task.id).await?;
    let base_tree = mirror.tree_of(&base).await?;
    let is_fast_forward = mirror.is_ancestor(&base, &head).await?;
    let merged =
        if is_fast_forward { Some(mirror.tree_of(&head).await?) } else { mirror.merge_commits(&base, &head).await? };
    // This also finds a squash or a cherry-pick.
    if merged.as_ref() == Some(&base_tree) {
        return job.report(Report::MergedElsewhere).await;
    }
    job.settings()?.policy.permit(Capability::Merge, contract.base_branch.as_str())?;
    if repository.tip(&contract.branch).await?.is_some_and(|tip| tip != head) {
        return Err(foreign_commits(job)?);
    }
    // A merge would bring back the commits that the operator has taken off the base branch.
    let is_rewritten = !mirror.is_ancestor(expected(task.delivered_base.as_ref(), "delivered base")?, &base).await?;
    let Some(result_tree) = merged.filter(|_| !is_rewritten) else {
        return job.report(Report::Conflict { base }).await;
    };

    let result = match &task.landing {
        _ if is_fast_forward => head.clone(),
        Some(earlier) if (&earlier.head, &earlier.base) == (&head, &base) => earlier.result.clone(),
        _ => {
            commit::make(
                job,
                &result_tree,
                &[base.clone(), head.clone()],
                format!("Merge branch '{}'", contract.branch),
            )
            .await?
        }
    };
    let commits = mirror.commits_between(&base, &result).await?;
    job.report(Report::Landing(Landing { head, base, base_tree, result, result_tree, commits })).await
}

/// A fresh read, a durable intent, then the write, which nothing interrupts.
pub async fn write(job: &Job, action: &Action) -> Result<()> {
    let (mirror, git) = (job.mirror(), job.engine.git(&job.engine.stopping));
    let _alone = mirror.writing.lock().await;
    if let Some(why) = staleness(job, action).await? {
        return job.report(Report::Stale(why)).await;
    }
    job.activity(&format!("Writing: {action}"));
    let events = job.report_with(Report::Intend, vec![]).await?;
    let Some(Event::WriteIntended(intent)) = events.into_iter().next() else { return Ok(()) };
    let key = intent.key.clone();
    let settlement = match job.engine.authorize(intent) {
        // Halted or lapsed in the last moment. The driver sees either, and does not come back here at once.
        Err(_) => Settlement::NotDone,
        Ok(authorized) => match write::perform(git, &mirror, authorized).await {
            Ok(()) => Settlement::Done(Default::default()),
            Err(problem) => return settle(job, action, Some(problem)).await,
        },
    };
    persist(&job.engine, &job.task.id, Command::Settle { key, settlement }, vec![], &job.engine.stopping)
        .await
        .map(drop)
}

/// A merge also binds the head: commits added to the task's branch would silently be left out.
async fn staleness(job: &Job, action: &Action) -> Result<Option<String>> {
    let branch = &job.contract()?.branch;
    if job.task.stage == patchwright_core::task::Stage::Merging
        && let Some(tip) = job.repository().tip(branch).await?.filter(|tip| Some(tip) != job.task.delivered.as_ref())
    {
        return Ok(Some(format!("{branch} has moved to {}", tip.short())));
    }
    write::staleness(job.engine.git(&job.stop), action).await
}

/// `failure` is what the write reported, if this engine saw it end.
pub async fn settle(job: &Job, action: &Action, failure: Option<Problem>) -> Result<()> {
    let (engine, id) = (&job.engine, &job.task.id);
    let read = async {
        if failure.is_none() && !engine.spawner.writes_end_within(ORPHAN_PATIENCE).await {
            return Err(Problem::new("a git process of an earlier engine is still writing", "wait until it has ended"));
        }
        write::took_effect(engine.git(&engine.stopping), action).await
    };
    job.activity(&format!("Finding out whether this was done: {action}"));
    // The intent stays open for the next engine.
    let Some(read) = engine.stopping.run_until_cancelled(read).await.filter(|_| !engine.stopping.is_cancelled()) else {
        return Ok(());
    };
    let settlement = match (read, failure) {
        (Ok(true), _) => Settlement::Done(Default::default()),
        (Ok(false), None) => Settlement::NotDone,
        (Ok(false), Some(problem)) => Settlement::Refused(with_way_on(problem, id)),
        (Err(problem), _) => Settlement::Unknown(with_way_on(problem, id)),
    };
    persist(engine, id, Command::Settle { key: action.key(id), settlement }, vec![], &engine.stopping).await.map(drop)
}
