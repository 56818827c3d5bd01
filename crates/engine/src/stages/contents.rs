//! What a checkout needs beyond its tree's own blobs.

use patchwright_core::problem::some_of;
use patchwright_core::{CommitId, Problem, TreeId};

use super::files::run_git;
use crate::failure::Result;
use crate::job::Job;
use crate::repo::checkout::{Checkout, Purpose};
use crate::repo::submodules::Supply;

/// Follows each change of the tracked files to those of `tree`.
pub async fn complete(job: &Job, checkout: &Checkout, tree: &TreeId) -> Result<()> {
    let has_submodules = checkout.has_submodules() || checkout.mirror.has_submodules(tree.as_str()).await?;
    if !has_submodules && !checkout.may_use_lfs() {
        return Ok(());
    }
    let supply = Supply::new(job.repository(), job.mirror(), tree.as_str(), trusted(job)).await?;
    let mut submodules = vec![];
    if has_submodules {
        job.activity("Checking out the submodules");
        let lacking;
        (submodules, lacking) = supply.submodules().await?;
        // A plan or a review can do without one.
        lacking.filter(|_| checkout.purpose != Purpose::Read).map_or(Ok(()), Err)?;
        checkout.place_submodules(&supply, &submodules).await?;
    }
    for source in checkout.may_use_lfs().then_some(&supply.top).into_iter().chain(&submodules) {
        checkout.place_lfs(&supply, source).await?;
    }
    Ok(())
}

/// The commits that are the operator's, newest first. Neither the agent nor a pull request chooses a server.
fn trusted(job: &Job) -> Vec<String> {
    let task = &job.task;
    let (landing, approved) = (task.landing.as_ref().map(|it| &it.base), task.contract.as_ref().map(|it| &it.base));
    let commits = [landing, task.base.as_ref(), approved, task.request.working_tree.as_ref()];
    let mut commits: Vec<_> = commits.into_iter().flatten().map(CommitId::to_string).collect();
    commits.dedup();
    commits
}

/// A submodule that cannot be had is better found before any approval.
pub async fn fetch_submodules(job: &Job, base: &CommitId) -> Result<()> {
    if !job.mirror().has_submodules(base.as_str()).await? {
        return Ok(());
    }
    job.activity("Fetching the submodules");
    let supply = Supply::new(job.repository(), job.mirror(), base.as_str(), vec![base.to_string()]).await?;
    supply.submodules().await?.1.map_or(Ok(()), Err)
}

/// Puts the operator's uncommitted work into a new worktree, if the task starts from it.
pub async fn add_working_tree(job: &Job, checkout: &Checkout) -> Result<()> {
    // A commit of the task holds it already.
    let Some(copy) = job.task.request.working_tree.as_ref().filter(|_| job.task.change.is_none()) else {
        return Ok(());
    };
    let (contract, mirror) = (job.contract()?, job.mirror());
    let (work, old) = tokio::try_join!(mirror.tree_of(copy), mirror.copied_on(copy))?;
    let (tree, conflicts) =
        mirror.merge_into_work(&work, &old, &contract.base, contract.base_branch.to_string()).await?;
    if !conflicts.is_empty() {
        let (branch, paths) = (&contract.base_branch, some_of(&conflicts));
        let message =
            format!("{branch} has moved since your uncommitted work was copied, and conflicts with it: {paths}");
        return Err(Problem::new(message, "cancel this task, and make a new one from what you have now"));
    }
    run_git(job, checkout, &contract.base, "add your uncommitted work", checkout.stage_tree(tree.as_str())?).await?;
    checkout.keep_staged()?;
    complete(job, checkout, &tree).await
}
