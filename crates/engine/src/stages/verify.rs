//! Runs setup and the checks on a fresh checkout of one commit.

use patchwright_core::CommitId;
use patchwright_core::evidence::{Kind, Status};
use patchwright_core::task::{Report, Stage};

use super::files::check_out;
use super::services::Services;
use super::step::{Subject, run_step};
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::Purpose;

pub async fn verify(job: &Job, commit: &CommitId) -> Result<()> {
    let checkout = job.checkout(Purpose::Check);
    let subject = Subject { checkout: &checkout, commit, tree: job.mirror().tree_of(commit).await?, services: None };
    if job.contract()?.checks.is_empty() {
        job.report(Report::Ran(subject.evidence(Kind::Check, "checks", Status::Absent))).await?;
    } else {
        let ran = run_all(job, &subject).await;
        checkout.discard()?;
        ran?;
    }
    job.report(Report::Verified).await
}

/// Every check runs, so that one repair round can answer all failures.
async fn run_all(job: &Job, subject: &Subject<'_>) -> Result<()> {
    let (task, contract) = (&job.task, job.contract()?);
    let landing = task.landing.as_ref().filter(|_| task.stage == Stage::Monitoring);
    let base = expected(
        landing.filter(|landing| landing.result == *subject.commit).map(|landing| &landing.base).or(task.base.as_ref()),
        "base",
    )?;
    check_out(job, contract, subject.checkout, subject.commit, base).await?;
    let mut is_set_up = true;
    for step in &contract.setup {
        if is_set_up {
            let mut status = run_step(job, subject, Kind::Setup, step).await?.status;
            // A registry that falters is not the change's fault.
            if step.network && status == Status::Failed {
                status = run_step(job, subject, Kind::Setup, step).await?.status;
            }
            is_set_up = status == Status::Passed;
        } else {
            job.report(Report::Ran(subject.evidence(Kind::Setup, &step.name, Status::Skipped))).await?;
        }
    }
    let unrun = async |status, reason: Option<String>| {
        for step in &contract.checks {
            let evidence = subject.evidence(Kind::Check, &step.name, status);
            job.report(Report::Ran(patchwright_core::evidence::Evidence { reason: reason.clone(), ..evidence }))
                .await?;
        }
        Ok(())
    };
    if !is_set_up {
        return unrun(Status::Skipped, None).await;
    }
    let services = match Services::start(job, subject.checkout, subject.commit).await? {
        Ok(services) => services,
        Err(reason) => return unrun(Status::CouldNotRun, Some(reason)).await,
    };
    for step in &contract.checks {
        let subject = Subject { services: Some(&services), tree: subject.tree.clone(), ..*subject };
        run_step(job, &subject, Kind::Check, step).await?;
    }
    match services.stop().await {
        Ok(()) => Ok(()),
        Err(reason) => unrun(Status::CouldNotRun, Some(reason)).await,
    }
}
