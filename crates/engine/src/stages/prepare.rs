//! Makes the agent's worktree, runs setup in it, and brings a moved base into it.

use patchwright_core::Problem;
use patchwright_core::evidence::{Kind, Status};
use patchwright_core::link::{Link, Source};
use patchwright_core::task::{Incoming, Report, could_not_run};

use super::contents;
use super::files::{self, run_git, snapshot};
use super::step::{Subject, run_step};
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::Purpose;

pub async fn check_out(job: &Job) -> Result<()> {
    let (contract, checkout) = (job.contract()?, job.checkout(Purpose::Work));
    let (commit, base) =
        job.task.change.as_ref().map_or((&contract.base, &contract.base), |change| (&change.head, &change.base));
    files::check_out(job, contract, &checkout, commit, base).await?;
    checkout.set_head(Some(&contract.branch), commit)?;
    contents::add_working_tree(job, &checkout).await?;
    job.report(Report::CheckedOut(checkout.files)).await
}

pub async fn set_up(job: &Job) -> Result<()> {
    let (contract, checkout) = (job.contract()?, job.checkout(Purpose::Work));
    if job.task.only_reviews() || contract.setup.is_empty() {
        return finish(job).await;
    }
    let base = expected(job.task.base.as_ref(), "base")?;
    let commit = job.task.parent().unwrap_or(base);
    // Under a new contract, the agent's own new files must not be taken for what setup left.
    let tree = if job.task.thread.is_some() || job.task.request.working_tree.is_some() {
        snapshot(job, &checkout, base).await?
    } else {
        job.mirror().tree_of(commit).await?
    };
    let subject = Subject { checkout: &checkout, commit, tree, services: None };
    for step in &contract.setup {
        let evidence = run_step(job, &subject, Kind::Setup, step).await?;
        if evidence.status != Status::Passed {
            checkout.remember_setup().await?;
            let Problem { message, hint, .. } = could_not_run(&evidence, &job.task.id);
            return Err(Problem::new(format!("setup {message}"), hint));
        }
    }
    checkout.remember_setup().await?;
    finish(job).await
}

async fn finish(job: &Job) -> Result<()> {
    match job.task.request.github.as_ref().filter(|_| !job.task.only_reviews()) {
        Some(link @ Link { source: Source::Pull { number, .. }, .. }) => {
            super::monitor::first_wants(job, link, *number).await
        }
        _ => job.report(Report::SetUp).await,
    }
}

/// What others pushed to the branch comes in first, and the base after it.
pub async fn merge_base(job: &Job) -> Result<()> {
    let (task, mirror) = (&job.task, job.mirror());
    let (worktree, wanted) = (expected(task.worktree.as_ref(), "worktree")?, expected(task.base.as_ref(), "base")?);
    let work = snapshot(job, &job.checkout(Purpose::Work), &worktree.base).await?;
    let (old, new, base, label) = match task.parent().filter(|head| Some(*head) != worktree.head.as_ref()) {
        Some(head) => (
            worktree.head.as_ref().unwrap_or(&worktree.base),
            head,
            mirror.merge_base(wanted, head).await?,
            &job.contract()?.branch,
        ),
        None => (&worktree.base, wanted, wanted.clone(), &task.request.base_branch),
    };
    let (tree, conflicts) = mirror.merge_into_work(&work, old, new, label.to_string()).await?;
    job.report(Report::BaseMerged(Incoming { base, head: task.parent().cloned(), tree, conflicts })).await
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
    contents::complete(job, &checkout, &incoming.tree).await?;
    // The task's whole change now shows as uncommitted, on top of the new base.
    let contract = job.contract()?;
    checkout.set_branch(&contract.base_branch, &incoming.base)?;
    checkout.set_head(Some(&contract.branch), &incoming.base)?;
    job.report(Report::BaseApplied).await
}
