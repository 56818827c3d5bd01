//! Makes the agent's worktree, runs setup in it, and brings a moved base into it.

use patchwright_core::Problem;
use patchwright_core::evidence::{Kind, Status};
use patchwright_core::task::{Incoming, Report, could_not_run};

use super::command::{self, Subject, run_git, run_step, snapshot};
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::Purpose;

pub async fn check_out(job: &Job) -> Result<()> {
    let (contract, checkout) = (job.contract()?, job.checkout(Purpose::Work));
    let (commit, base) =
        job.task.change.as_ref().map_or((&contract.base, &contract.base), |change| (&change.head, &change.base));
    command::check_out(job, contract, &checkout, commit, base).await?;
    checkout.set_head(Some(&contract.branch), commit)?;
    job.report(Report::CheckedOut(checkout.files)).await
}

pub async fn set_up(job: &Job) -> Result<()> {
    let (contract, checkout) = (job.contract()?, job.checkout(Purpose::Work));
    if contract.setup.is_empty() {
        return job.report(Report::SetUp).await;
    }
    // Under a new contract, the agent's own new files must not be taken for what setup left.
    let has_work = job.task.thread.is_some();
    let base_tree = job.mirror().tree_of(&contract.base).await?;
    let tree = if has_work { snapshot(job, &checkout, &contract.base).await? } else { base_tree };
    let subject = Subject { checkout: &checkout, commit: &contract.base, tree };
    for step in &contract.setup {
        let evidence = run_step(job, &subject, Kind::Setup, step).await?;
        if evidence.status != Status::Passed {
            checkout.remember_setup().await?;
            let Problem { message, hint } = could_not_run(&evidence, &job.task.id);
            return Err(Problem::new(format!("setup {message}"), hint));
        }
    }
    checkout.remember_setup().await?;
    job.report(Report::SetUp).await
}

pub async fn merge_base(job: &Job) -> Result<()> {
    let (worktree, base) =
        (expected(job.task.worktree.as_ref(), "worktree")?, expected(job.task.base.clone(), "base")?);
    let work = snapshot(job, &job.checkout(Purpose::Work), &worktree.base).await?;
    let (tree, conflicts) =
        job.mirror().merge_into_work(&work, &worktree.base, &base, job.task.request.base_branch.to_string()).await?;
    job.report(Report::BaseMerged(Incoming { base, tree, conflicts })).await
}

pub async fn apply_base(job: &Job) -> Result<()> {
    let (incoming, checkout) = (expected(job.task.incoming.as_ref(), "merge to apply")?, job.checkout(Purpose::Work));
    run_git(
        job,
        &checkout,
        &incoming.base,
        "bring the base into the worktree",
        checkout.stage_tree(incoming.tree.as_str())?,
    )
    .await?;
    checkout.keep_staged()?;
    // The task's whole change now shows as uncommitted, on top of the new base.
    let contract = job.contract()?;
    checkout.set_branch(&contract.base_branch, &incoming.base)?;
    checkout.set_head(Some(&contract.branch), &incoming.base)?;
    job.report(Report::BaseApplied).await
}
