//! Puts a commit's files into a checkout, and reads a worktree's files back.

use std::time::Duration;

use patchwright_core::contract::{Contract, Gate};
use patchwright_core::{CommitId, Problem, TreeId};

use super::command::{Invocation, Network, run};
use super::spares::Shelves;
use crate::failure::{Result, cannot};
use crate::job::Job;
use crate::process::output::{self, End};
use crate::repo::checkout::{Checkout, Purpose};
use crate::repo::git::NO_SETTINGS;
use crate::repo::snapshot::{Staged, nested_repository};
use crate::warm::shelf::Label;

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

/// A checkout that is laid out, and what it holds so far.
pub struct Begun {
    pub has_filters: bool,
    /// Of the spare or the seed that it was made from.
    pub label: Option<Label>,
    pub shelves: Shelves,
}

/// Makes a checkout hold exactly `commit`, with `base` as its base branch.
pub async fn check_out(
    job: &Job,
    contract: &Contract,
    checkout: &Checkout,
    commit: &CommitId,
    base: &CommitId,
) -> Result<()> {
    let begun = begin(job, contract, checkout, commit, base).await?;
    fill(job, checkout, commit, &begun).await
}

/// Follow it with [`fill`].
pub async fn begin(
    job: &Job,
    contract: &Contract,
    checkout: &Checkout,
    commit: &CommitId,
    base: &CommitId,
) -> Result<Begun> {
    let settings = job.repository().file_settings().await?;
    let (has_filters, mut label) = (settings.has_filters(), None);
    let shelves = Shelves::of(job, contract, checkout.purpose, &settings).await?;
    let is_reusable = checkout.purpose == Purpose::Read
        && !has_filters
        && checkout.git_directory().join("index").exists()
        && !checkout.is_lost();
    if !is_reusable {
        checkout.discard()?;
        label = shelves.provide(job, checkout, commit).await?;
    }
    checkout.begin(settings, commit, (&contract.base_branch, base)).await?;
    Ok(Begun { has_filters, label, shelves })
}

pub async fn fill(job: &Job, checkout: &Checkout, commit: &CommitId, begun: &Begun) -> Result<()> {
    job.activity(&format!("Checking out {}", commit.short()));
    let is_there = match &begun.label {
        Some(label) if label.commit == *commit => true,
        Some(label) => !begun.has_filters && checkout.advance(&job.engine.git(&job.stop), &label.commit, commit).await,
        None => false,
    };
    if !is_there {
        switch(job, checkout, commit, begun.has_filters).await?;
    }
    if checkout.purpose == Purpose::Work && begun.label.is_none() && !begun.has_filters {
        checkout.backdate().await?;
        checkout.settle(&job.engine.git(&job.stop)).await?;
    }
    let tree = job.mirror().tree_of(commit).await?;
    super::contents::complete(job, checkout, &tree).await?;
    if let Some(label) = begun.label.as_ref().filter(|label| label.has_output) {
        super::setup::drop_if_outdated(job, checkout, &tree, &label.caches).await?;
    }
    begun.shelves.refill(job, checkout, commit);
    Ok(())
}

/// Makes the tracked files those of `commit`.
pub async fn switch(job: &Job, checkout: &Checkout, commit: &CommitId, has_filters: bool) -> Result<()> {
    if !has_filters {
        return checkout.fill(&job.engine.git(&job.stop), commit).await;
    }
    run_git(job, checkout, commit, "check out the files", checkout.stage_tree(commit.as_str())?).await?;
    checkout.keep_staged()
}

/// The worktree's files, as a tree in the mirror.
pub async fn snapshot(job: &Job, checkout: &Checkout, base: &CommitId) -> Result<TreeId> {
    run_git(job, checkout, job.task.head().unwrap_or(base), "read the worktree", checkout.stage_files()?).await?;
    checkout.staged_tree(base).await
}
