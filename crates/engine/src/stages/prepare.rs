//! Makes the agent's worktree, runs setup in it, and brings a moved base into it.

use patchwright_core::Problem;
use patchwright_core::evidence::{Evidence, Kind, Status};
use patchwright_core::link::{Link, Source};
use patchwright_core::task::{Incoming, Report, could_not_run};

use super::copies::Copies;
use super::files::{self, run_git, snapshot};
use super::setup::{self, Done};
use super::step::{Subject, is_open};
use super::{contents, seed};
use crate::chores;
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::{Checkout, Purpose};
use crate::warm::inputs::SetupInputs;

pub async fn check_out(job: &Job) -> Result<()> {
    let (contract, checkout) = (job.contract()?, job.checkout(Purpose::Work));
    let (commit, base) =
        job.task.change.as_ref().map_or((&contract.base, &contract.base), |change| (&change.head, &change.base));
    let begun = files::begin(job, contract, &checkout, commit, base).await?;
    files::fill(job, &checkout, commit, &begun).await?;
    if begun.label.is_some_and(|label| label.has_output) {
        checkout.remember_setup().await?;
    }
    checkout.set_head(Some(&contract.branch), commit)?;
    contents::add_working_tree(job, &checkout).await?;
    job.report(Report::CheckedOut(checkout.files)).await
}

pub async fn set_up(job: &Job) -> Result<()> {
    let (contract, checkout) = (job.contract()?, job.checkout(Purpose::Work));
    if job.task.only_reviews() {
        return finish(job).await;
    }
    let base = expected(job.task.base.as_ref(), "base")?;
    let commit = job.task.parent().unwrap_or(base);
    let takes_copies = contract.capabilities.reads_copies && !contract.copies.is_empty();
    // A missing one is better found before the agent has worked.
    let copies = Copies::read(job).await?;
    if !contract.setup.is_empty() || takes_copies {
        let mut tree = job.mirror().tree_of(commit).await?;
        let mut inputs = setup::inputs(job, &tree).await?;
        let is_new =
            job.task.thread.is_none() && job.task.request.working_tree.is_none() && job.task.evidence.is_empty();
        let is_set_up =
            Done::read(&checkout).is_some_and(|done| done.key == inputs.key) && inputs.shared == contract.setup.len();
        // The files that the agent or the operator has made must not be taken for what setup left.
        if !is_new || (takes_copies || !is_set_up) && job.engine.sandbox.backend(&job.engine.spawner).await.is_ok() {
            tree = snapshot(job, &checkout, base).await?;
            inputs = setup::inputs(job, &tree).await?;
        }
        let ran = run_setup(job, &Subject::new(&checkout, commit, tree), &inputs, true).await?;
        let failed = ran.last().filter(|evidence| evidence.status != Status::Passed);
        if takes_copies && failed.is_none() {
            copies.place(&checkout)?;
            checkout.remember_setup().await?;
        }
        if let Some(evidence) = failed {
            let Problem { message, hint, .. } = could_not_run(evidence, &job.task.id);
            return Err(Problem::new(format!("setup {message}"), hint));
        }
    }
    if !(contract.setup.is_empty() && contract.caches.is_empty()) {
        seed::start(job);
    }
    finish(job).await
}

/// What it leaves stays out of every commit, however it ends.
async fn run_setup(job: &Job, subject: &Subject<'_>, inputs: &SetupInputs, records: bool) -> Result<Vec<Evidence>> {
    subject.checkout.begin_setup()?;
    let ran = setup::run(job, subject, &job.contract()?.setup, inputs, records).await;
    if !ran.as_ref().is_ok_and(|all| all.iter().all(|evidence| evidence.reused)) {
        subject.checkout.remember_setup().await?;
    }
    subject.checkout.end_setup();
    ran
}

/// Runs setup again if the agent or a moved base has changed a manifest. If it fails, the checks will say so.
pub async fn keep_set_up(job: &Job, checkout: &Checkout) -> Result<()> {
    let (contract, base) = (job.contract()?, expected(job.task.base.as_ref(), "base")?);
    let mut is_due = !contract.setup.is_empty() && job.task.thread.is_some();
    // What is typed there meanwhile could not be told from what setup leaves.
    is_due &= !job.engine.chores.in_worktree(&job.task.id).contains(&chores::Kind::Shell);
    for step in &contract.setup {
        is_due = is_due && is_open(job, Kind::Setup, step).await;
    }
    // The turn may be meant to repair what keeps the worktree from being read.
    let Ok(tree) = (if is_due { snapshot(job, checkout, base).await } else { return Ok(()) }) else { return Ok(()) };
    let inputs = setup::inputs(job, &tree).await?;
    if Done::read(checkout).is_some_and(|done| done.manifests == inputs.manifests) {
        return Ok(());
    }
    let subject = Subject::new(checkout, job.task.parent().unwrap_or(base), tree);
    let ran = run_setup(job, &subject, &inputs, false).await?;
    for evidence in ran.into_iter().filter(|evidence| evidence.status == Status::Passed) {
        job.report(Report::Ran(evidence)).await?;
    }
    Ok(())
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
