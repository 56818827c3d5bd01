//! Commits the worktree. Rounds that were not delivered are squashed, since a delivery sends history.

use patchwright_core::contract::Plan;
use patchwright_core::preview::Change;
use patchwright_core::task::{Report, Task};
use patchwright_core::{CommitId, TreeId};

use super::command::snapshot;
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::Purpose;
use crate::survey::message::{Draft, trailers};

pub async fn commit(job: &Job) -> Result<()> {
    let (task, mirror, checkout) = (&job.task, job.mirror(), job.checkout(Purpose::Work));
    let base = expected(task.base.clone(), "base")?;
    let tree = snapshot(job, &checkout, &base).await?;

    let unresolved = mirror.unresolved(&tree, task.conflicts.clone()).await?;
    if !unresolved.is_empty() {
        return job.report(Report::Unresolved(unresolved)).await;
    }
    if task.change.as_ref().is_some_and(|change| (&change.tree, &change.base) == (&tree, &base)) {
        return job.report(Report::Unchanged).await;
    }
    if tree == mirror.tree_of(&base).await? {
        return job.report(Report::Empty).await;
    }

    // A delivered commit is never rewritten. A base that it lacks comes in as a second parent.
    let mut parents: Vec<_> = task.delivered.iter().cloned().collect();
    let lacks_base = match &task.delivered {
        Some(delivered) => !mirror.commits_between(delivered, &base).await?.is_empty(),
        None => true,
    };
    parents.extend(lacks_base.then(|| base.clone()));
    job.activity("Committing");
    let head = make(job, &tree, &parents, message(job, &base, parents.len() > 1).await?).await?;
    checkout.set_head(Some(&job.contract()?.branch), &head)?;
    job.report(Report::Committed(Change { head, tree, base })).await
}

/// Adds the trailers to `message`, and pins the commit.
pub async fn make(job: &Job, tree: &TreeId, parents: &[CommitId], message: String) -> Result<CommitId> {
    let (repository, mirror) = (job.repository(), job.mirror());
    let signs_off = job.settings()?.repository.sign_off || repository.flag("format.signOff").await?;
    let signer = if signs_off { Some(repository.identity().await?) } else { None };
    let message = format!("{message}\n\n{}", trailers(&job.task.id, signer.as_deref()));
    let commit = repository
        .commit(&mirror, tree, parents, &message, || job.activity("Signing the commit; your key may be asking for you"))
        .await?;
    mirror.pin(&job.task.id, &commit).await?;
    Ok(commit)
}

async fn message(job: &Job, base: &CommitId, is_merge: bool) -> Result<String> {
    let (task, contract): (&Task, _) = (&job.task, job.contract()?);
    if is_merge {
        return Ok(format!("Merge branch '{}' into {}", contract.base_branch, contract.branch));
    }
    let (id, goal, plan) = (task.id.clone(), contract.goal.clone(), contract.plan.clone());
    let read = job.engine.store.read(move |texts| {
        Ok((texts.text(&goal)?, plan.map(|plan| texts.json::<Plan>(&plan)).transpose()?, texts.notes(&id)?))
    });
    let ((goal, plan, mut notes), history) = (read.await?, job.mirror().recent_subjects(base).await?);
    let paths = plan.as_ref().map_or(&[][..], |plan| &plan.files);
    // A commit on top of a delivered one answers the operator's last note.
    let request = notes.pop().filter(|_| task.delivered.is_some());
    let (subject, body) = match (&request, &plan) {
        (None, Some(plan)) => (plan.subject.as_str(), plan.summary.as_str()),
        (request, _) => {
            let request = request.as_ref().unwrap_or(&goal).trim();
            let (first_line, rest) = request.split_once('\n').unwrap_or((request, ""));
            (first_line.trim_start_matches(['#', ' ']), if first_line.len() > 60 { request } else { rest })
        }
    };
    Ok(Draft { subject, body, history: &history, paths }.message())
}
