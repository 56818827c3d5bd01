//! Decides which checks one commit needs, and in what order, and records what they show.

use patchwright_core::CommitId;
use patchwright_core::contract::Step;
use patchwright_core::evidence::{Evidence, Kind, Status};
use patchwright_core::task::{Report, Stage};

use super::bench::{Bench, Workshop};
use super::step::{Ran, Subject, is_open};
use super::{blame, proof};
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::Purpose;

pub async fn verify(job: &Job, commit: &CommitId) -> Result<()> {
    let task = &job.task;
    if job.contract()?.checks.is_empty() {
        let checkout = job.checkout(Purpose::Check);
        let subject = Subject::new(&checkout, commit, job.mirror().tree_of(commit).await?);
        job.report(Report::Ran(subject.evidence(Kind::Check, "checks", Status::Absent))).await?;
        return job.report(Report::Verified).await;
    }
    let landing = task.landing.as_ref().filter(|landing| task.stage == Stage::Monitoring && landing.result == *commit);
    let shop =
        Workshop::new(job, expected(landing.map(|landing| &landing.base).or(task.base.as_ref()), "base")?).await?;
    let mut bench = shop.bench(Purpose::Check, commit.clone()).await?;
    let ran = run_required(&shop, &mut bench).await;
    let (lost_service, all) = (bench.close().await?, ran?);
    if let Some(reason) = lost_service {
        for failed in all.iter().filter(|evidence| evidence.has_failed()) {
            let unrun = bench.subject().evidence(Kind::Check, &failed.name, Status::CouldNotRun);
            job.report(Report::Ran(Evidence { reason: Some(reason.clone()), ..unrun })).await?;
        }
    }
    if task.stage == Stage::Verifying && !all.iter().any(Evidence::blames_change) {
        proof::prove(&shop, commit, &all).await?;
    }
    job.report(Report::Verified).await
}

/// Those of `checks` that a change of these files can break. A file that none of them names could break any.
pub fn affected<'a>(checks: &'a [Step], changed: &[String]) -> Vec<&'a Step> {
    let is_shared = changed.iter().any(|path| !checks.iter().any(|check| check.paths.covers(path)));
    let is_touched = |check: &&Step| check.paths.is_empty() || changed.iter().any(|path| check.paths.covers(path));
    checks.iter().filter(|check| is_shared || is_touched(check)).collect()
}

/// After a repair, the checks that failed or that it touched go first, and the others wait for them to pass.
async fn run_required(shop: &Workshop<'_>, bench: &mut Bench<'_>) -> Result<Vec<Evidence>> {
    let (job, mirror, checks) = (shop.job, shop.job.mirror(), &shop.job.contract()?.checks);
    let (commit, tree) = (bench.subject().commit.clone(), bench.subject().tree);
    let required = affected(checks, &mirror.differences(&mirror.tree_of(shop.base).await?, &tree).await?);
    // Only a new run replaces the record of a setup that did not pass.
    let is_stuck = |item: &Evidence| item.commit == commit && item.kind == Kind::Setup && item.status != Status::Passed;
    let (may_reuse, mut all, mut due) = (!job.task.evidence.iter().any(is_stuck), vec![], vec![]);
    for check in checks {
        let settled = match required.contains(&check) {
            true => bench.known(check).await.filter(|_| may_reuse),
            false => Some(bench.subject().evidence(Kind::Check, &check.name, Status::Unaffected).into()),
        };
        match settled {
            Some(ran) => all.push(ran.record(job).await.map(|()| ran.evidence)?),
            None => due.push(check),
        }
    }

    let earlier = || job.task.evidence.iter().filter(|item| item.kind == Kind::Check && item.commit != commit);
    let last = earlier().next_back();
    let failed: Vec<_> =
        earlier().filter(|item| Some(&item.commit) == last.map(|last| &last.commit) && item.blames_change()).collect();
    let mut later = vec![];
    if let Some(failure) = failed.first() {
        let touched = affected(checks, &mirror.differences(&failure.tree, &tree).await?);
        (due, later) = due
            .into_iter()
            .partition(|check| touched.contains(check) || failed.iter().any(|item| item.name == check.name));
    }
    all.extend(run_and_record(shop, bench, &due).await?);
    later.retain(|check| all.iter().all(|item| item.name != check.name));
    if all.iter().any(Evidence::blames_change) {
        for check in later {
            Ran::from(bench.subject().evidence(Kind::Check, &check.name, Status::Skipped)).record(job).await?;
        }
    } else {
        all.extend(run_and_record(shop, bench, &later).await?);
    }
    Ok(all)
}

/// Every one runs, so that one repair round can answer all failures. A failure is recorded once its cause is known.
async fn run_and_record(shop: &Workshop<'_>, bench: &mut Bench<'_>, checks: &[&Step]) -> Result<Vec<Evidence>> {
    let (job, mut open) = (shop.job, vec![]);
    for check in &job.contract()?.checks {
        open.extend(is_open(job, Kind::Check, check).await.then_some(check));
    }
    let step_of = |ran: &Ran| open.iter().find(|check| check.name == ran.evidence.name).copied();
    let ran = bench.run(checks, |ran| !ran.evidence.has_failed() || step_of(ran).is_none()).await?;
    let (mut all, mut failed) = (vec![], vec![]);
    for ran in ran {
        match step_of(&ran) {
            Some(check) if ran.evidence.has_failed() => failed.push((check, ran)),
            _ => all.push(ran.evidence),
        }
    }
    blame::assign(shop, bench, &mut failed).await?;
    for (_, ran) in failed {
        ran.record(job).await?;
        all.push(ran.evidence);
    }
    Ok(all)
}
