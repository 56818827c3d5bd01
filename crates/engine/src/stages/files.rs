//! Puts a commit's files into a checkout, and reads a worktree's files back.

use std::time::Duration;

use patchwright_core::contract::{Contract, Gate};
use patchwright_core::{CommitId, Problem, TreeId};

use super::command::{Invocation, Network, run};
use crate::failure::{Result, cannot};
use crate::job::Job;
use crate::process::output::{self, End};
use crate::repo::checkout::Checkout;
use crate::repo::git::NO_SETTINGS;
use crate::repo::snapshot::{Staged, nested_repository};

/// Git can run a program that the worktree's files name, so it is treated like one of them.
pub async fn run_git(job: &Job, checkout: &Checkout, commit: &CommitId, what: &str, staged: Staged) -> Result<()> {
    let settings = NO_SETTINGS
        .into_iter()
        .chain([("LC_ALL", "C"), ("HOME", "/nonexistent")])
        .map(|(name, value)| (name.into(), value.into()));
    let variables = settings.chain([("GIT_INDEX_FILE".into(), staged.index.into())]).collect();
    let (name, timeout, writable) = (&format!("git, to {what}"), Duration::from_secs(60 * 60), Some(staged.writable));
    let command = Invocation {
        name,
        argv: &staged.argv,
        cwd: "",
        network: Network::None,
        timeout,
        gate: Gate::Open,
        variables,
        writable,
        services: None,
    };
    let (finished, _) = run(job, checkout, commit, command).await?.map_err(|reason| cannot(what, reason))?;
    let empty_repository = finished
        .output
        .lines()
        .find_map(|line| line.strip_prefix("error: ")?.strip_suffix(" does not have a commit checked out"));
    match (finished.end, empty_repository) {
        // Unless a filter is `required`, git would carry on without it.
        _ if finished.output.contains("external filter") => Err(Problem::new(
            format!(
                "cannot {what}, since one of your git filters fails in the sandbox: {}",
                output::Clip::of(finished.output.trim(), 2000)
            ),
            "if its program is in your home, add that to `readable` under [sandbox] in config.toml",
        )),
        (End::Exited(Some(0)), _) => Ok(()),
        (_, Some(path)) => Err(nested_repository(path.trim_matches(['\'', '/']))),
        _ => Err(cannot(what, output::Clip::of(&finished.output, 2000))),
    }
}

/// Makes a checkout hold exactly `commit`, with `base` as its base branch.
pub async fn check_out(
    job: &Job,
    contract: &Contract,
    checkout: &Checkout,
    commit: &CommitId,
    base: &CommitId,
) -> Result<()> {
    let has_filters = checkout.begin(&job.repository(), commit, (&contract.base_branch, base)).await?;
    fill(job, checkout, commit, has_filters).await
}

pub async fn fill(job: &Job, checkout: &Checkout, commit: &CommitId, has_filters: bool) -> Result<()> {
    job.activity(&format!("Checking out {}", commit.short()));
    if has_filters {
        run_git(job, checkout, commit, "check out the files", checkout.stage_tree(commit.as_str())?).await?;
        checkout.keep_staged()?;
    } else {
        checkout.fill(&job.repository(), commit).await?;
    }
    super::contents::complete(job, checkout, &job.mirror().tree_of(commit).await?).await
}

/// The worktree's files, as a tree in the mirror.
pub async fn snapshot(job: &Job, checkout: &Checkout, base: &CommitId) -> Result<TreeId> {
    run_git(job, checkout, job.task.head().unwrap_or(base), "read the worktree", checkout.stage_files()?).await?;
    checkout.staged_tree(base).await
}
