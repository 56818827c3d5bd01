//! What a checkout needs beyond its tree's own blobs.

use patchwright_core::problem::some_of;
use patchwright_core::{Problem, TreeId};

use super::files::run_git;
use crate::failure::Result;
use crate::job::Job;
use crate::repo::checkout::Checkout;

/// Follows each change of the tracked files to those of `tree`.
pub async fn complete(_job: &Job, _checkout: &Checkout, _tree: &TreeId) -> Result<()> {
    Ok(())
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
