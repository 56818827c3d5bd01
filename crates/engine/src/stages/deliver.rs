//! Works out a delivery and a merge in the operator's own repository. It only reads that repository.

use patchwright_core::argv::Argv;
use patchwright_core::contract::Plan;
use patchwright_core::policy::Capability;
use patchwright_core::preview::{Action, Change, Landing};
use patchwright_core::problem::some_of;
use patchwright_core::redact::redact;
use patchwright_core::task::{Proposal, Report};
use patchwright_core::{CommitId, Problem};

use super::commit;
use crate::concerns::{Concerns, in_evidence, outside_plan, secrets};
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::Purpose;

/// What the sheet must point out about the files. Refuses those that policy denies, and secrets in the commits to be sent.
pub async fn flags(job: &Job, since: &CommitId, change: &Change, commits: &[CommitId]) -> Result<Vec<String>> {
    let mirror = job.mirror();
    let mut paths = mirror.changed_paths((since.clone(), change.head.clone())).await?;
    // What a merge of the base brought in is not the task's.
    if job.task.delivered.is_some() {
        let own: std::collections::HashSet<_> =
            mirror.changed_paths((change.base.clone(), change.head.clone())).await?.into_iter().collect();
        paths.retain(|path| own.contains(path));
    }
    let steer =
        format!("`patchwright task steer {}` can tell the agent to undo that; or change policy.toml", job.task.id);
    let plan = job.contract()?.plan.clone();
    let plan: Option<Plan> = job.engine.store.read(move |texts| plan.map(|plan| texts.json(&plan)).transpose()).await?;
    let unplanned = plan.and_then(|plan| outside_plan(&plan, &paths));
    let mut flags =
        job.settings()?.policy.permit_changes(paths).map_err(|denial| Problem::new(denial.message, steer))?;
    let (secrets, concerns) = tokio::try_join!(
        secrets::screen(&mirror, commits.into(), &job.settings()?.config.harmless_secrets),
        mirror.fold_versions((change.base.clone(), change.head.clone()), Concerns::new(job.contract()?), Concerns::add)
    )?;
    flags.splice(..0, in_evidence(&job.task.evidence, &change.head));
    flags.extend(secrets.into_iter().chain(concerns.flags()).chain(unplanned).map(|flag| redact(&flag)));
    let left_out = job.checkout(Purpose::Work).left_out().await.unwrap_or_default();
    flags.extend(
        (!left_out.is_empty())
            .then(|| redact(&format!("not included, since git ignores them: {}", some_of(&left_out)))),
    );
    Ok(flags)
}

/// `instead` says why a task for GitHub cannot go there.
pub async fn propose_locally(job: &Job, instead: Option<Problem>) -> Result<()> {
    let (task, contract, repository, mirror) = (&job.task, job.contract()?, job.repository(), job.mirror());
    let change = expected(task.change.as_ref(), "commit")?;
    if instead.is_none() && !repository.branch_holds(&contract.base_branch, &change.base).await? {
        let base = mirror.fetch(&repository, &contract.base_branch, task.id.as_str()).await?;
        return job.report(Report::Conflict { base }).await;
    }
    let commits = mirror.commits_between(&change.base, &change.head).await?;
    let mut flags = flags(job, &change.base, change, &commits).await?;
    flags.extend(instead.map(|why| format!("this goes only to your clone, since {}; {}", why.message, why.hint)));
    if let Some(delivered) = &task.delivered
        && !mirror.is_ancestor(delivered, &change.head).await?
    {
        flags.push(format!("{} was rewritten, so this replaces what was delivered before", contract.base_branch));
    }

    // A branch that the operator has deleted is made again.
    let from = repository.tip(&contract.branch).await?;
    if from.is_some() && from != task.delivered {
        return Err(foreign_commits(job)?);
    }
    let action = Action::AdvanceBranch {
        repository: repository.path,
        branch: contract.branch.clone(),
        from,
        to: change.head.clone(),
    };
    job.permit(&action)?;
    let actions = Vec::from_iter((task.delivered.as_ref() != Some(&change.head)).then_some(action));
    job.report(Report::Proposed(Proposal { base: change.base.clone(), commits, flags, actions })).await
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

/// Builds the merge in the mirror.
pub async fn inspect(job: &Job) -> Result<()> {
    let (task, contract, repository, mirror) = (&job.task, job.contract()?, job.repository(), job.mirror());
    let (head, branch) = (expected(task.delivered.clone(), "delivered commit")?, contract.base_branch.clone());
    job.activity(&format!("Fetching {branch}"));
    let base = match repository.tip(&branch).await? {
        Some(unmoved) if Some(&unmoved) == task.base.as_ref() => unmoved,
        _ => mirror.fetch(&repository, &branch, task.id.as_str()).await?,
    };
    let base_tree = mirror.tree_of(&base).await?;
    // This also finds a squash or a cherry-pick.
    if !mirror.is_ancestor(&base, &head).await?
        && mirror.merge_commits(&base, &head).await?.as_ref() == Some(&base_tree)
        || base == head
    {
        return job.report(Report::MergedElsewhere).await;
    }
    job.settings()?.policy.permit(Capability::Merge, branch.as_str())?;
    if repository.tip(&contract.branch).await?.is_some_and(|tip| tip != head) {
        return Err(foreign_commits(job)?);
    }
    // A merge would bring back the commits that the operator has taken off the base branch.
    let is_intact = mirror.is_ancestor(expected(task.delivered_base.as_ref(), "delivered base")?, &base).await?;
    let merged = if is_intact { commit::merged(job, &base, &head).await? } else { None };
    let Some((result, result_tree)) = merged else { return job.report(Report::Conflict { base }).await };

    let (commits, checked) = (mirror.commits_between(&base, &result).await?, result.clone());
    let flags = Vec::from_iter(task.request.working_tree.as_ref().map(|copy| {
        let fetch = Argv::new("git", ["fetch", &mirror.path().to_string_lossy(), copy.as_str()]);
        format!(
            "the uncommitted files that the task started from become the merged ones; `{fetch}` gets them as they were"
        )
    }));
    let action =
        Action::AdvanceBranch { repository: repository.path, branch, from: Some(base.clone()), to: result.clone() };
    job.report(Report::Landing(Box::new(Landing {
        head,
        base,
        base_tree,
        result,
        result_tree,
        commits,
        checked,
        remote_checks: vec![],
        flags,
        action,
    })))
    .await
}
