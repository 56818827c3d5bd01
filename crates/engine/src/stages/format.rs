//! Runs the declared formatters on the agent's work before it is committed.

use std::collections::HashSet;

use patchwright_core::evidence::{Kind, Status};
use patchwright_core::{CommitId, TreeId};

use super::files::{check_out, run_git, snapshot};
use super::step::{Subject, attempt};
use super::{contents, setup};
use crate::failure::Result;
use crate::job::Job;
use crate::repo::checkout::{Checkout, Purpose};

/// Returns the worktree's new tree. Formatters run in a copy, and only the files that the task changed are taken from it.
pub async fn format(job: &Job, worktree: &Checkout, base: &CommitId, tree: TreeId) -> Result<TreeId> {
    if job.contract()?.formatters.is_empty() {
        return Ok(tree);
    }
    let copy = job.checkout(Purpose::Trial);
    let formatted = run(job, &copy, base, &tree).await;
    copy.discard()?;
    let formatted = formatted?;
    if formatted != tree {
        run_git(job, worktree, base, "apply the formatting", worktree.stage_tree(formatted.as_str())?).await?;
        worktree.keep_staged()?;
        contents::complete(job, worktree, &formatted).await?;
    }
    Ok(formatted)
}

async fn run(job: &Job, copy: &Checkout, base: &CommitId, tree: &TreeId) -> Result<TreeId> {
    let (contract, mirror) = (job.contract()?, job.mirror());
    let own = mirror.differences(&mirror.tree_of(base).await?, tree).await?;
    let applies = |step: &&patchwright_core::contract::Step| {
        step.paths.is_empty() || own.iter().any(|path| step.paths.covers(path))
    };
    let formatters: Vec<_> = contract.formatters.iter().filter(applies).collect();
    if formatters.is_empty() {
        return Ok(tree.clone());
    }
    check_out(job, contract, copy, &mirror.scratch_commit(tree, base).await?, base).await?;
    let subject = Subject::new(copy, job.task.parent().unwrap_or(base), tree.clone());
    let set_up = setup::run(job, &subject, &contract.setup, &setup::inputs(job, tree).await?, false).await?;
    // Verification reports it.
    if set_up.iter().any(|evidence| evidence.status != Status::Passed) {
        return Ok(tree.clone());
    }
    copy.remember_setup().await?;
    for formatter in formatters {
        let ran = attempt(job, &subject, Kind::Format, formatter).await?;
        ran.record(job).await?;
        // One that was ended midway may have left half a file.
        if ran.evidence.run.is_some_and(|run| run.exit_code.is_none_or(|code| code > 128)) {
            return Ok(tree.clone());
        }
    }
    let (after, own) = (snapshot(job, copy, base).await?, HashSet::<_>::from_iter(own));
    let changed = mirror.differences(tree, &after).await?.into_iter().filter(|path| own.contains(path));
    mirror.graft(tree, &after, changed.map(|path| (path, None)).collect()).await
}
