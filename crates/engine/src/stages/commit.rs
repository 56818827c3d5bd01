//! Commits the worktree. Rounds that were not delivered are squashed, since a delivery sends history.

use patchwright_core::contract::Plan;
use patchwright_core::notice::without_closings;
use patchwright_core::preview::Change;
use patchwright_core::task::Report;
use patchwright_core::{CommitId, TreeId};

use super::copies;
use super::files::snapshot;
use super::format::format;
use crate::failure::{Result, expected};
use crate::job::Job;
use crate::repo::checkout::Purpose;
use crate::survey::message::{Draft, trailers};

pub async fn commit(job: &Job) -> Result<()> {
    let (task, mirror, checkout) = (&job.task, job.mirror(), job.checkout(Purpose::Work));
    let base = expected(task.base.clone(), "base")?;
    let mut tree = copies::leave_out(job, &base, snapshot(job, &checkout, &base).await?).await?;

    let unresolved = mirror.unresolved(&tree, task.conflicts.clone()).await?;
    if !unresolved.is_empty() {
        return job.report(Report::Unresolved(unresolved)).await;
    }
    let is_committed =
        |tree: &TreeId| task.change.as_ref().is_some_and(|change| (&change.tree, &change.base) == (tree, &base));
    let base_tree = mirror.tree_of(&base).await?;
    if !is_committed(&tree) && tree != base_tree {
        tree = format(job, &checkout, &base, tree).await?;
    }
    if is_committed(&tree) {
        return job.report(Report::Unchanged).await;
    }
    if tree == base_tree {
        return job.report(Report::Empty { left_out: checkout.left_out().await? }).await;
    }

    // A delivered commit stays, unless it is local and stands on commits that the operator has taken off the base
    // branch. A base that it lacks comes in as a second parent.
    let mut parents = Vec::from_iter(task.parent().cloned());
    if let Some(stands_on) = task.delivered_base.as_ref().filter(|_| task.request.github.is_none())
        && !mirror.is_ancestor(stands_on, &base).await?
    {
        parents.clear();
    }
    let is_follow_up = !parents.is_empty() && task.delivered_base.is_some();
    if parents.is_empty() || !mirror.is_ancestor(&base, &parents[0]).await? {
        parents.push(base.clone());
    }
    let message = match parents.len() {
        1 => message(job, &base, is_follow_up).await?,
        _ => format!("Merge branch '{}' into {}", task.request.base_branch, job.contract()?.branch),
    };
    job.activity("Committing");
    let head = make(job, &tree, &parents, message).await?;
    checkout.set_head(Some(&job.contract()?.branch), &head)?;
    job.report(Report::Committed(Change { head, tree, base })).await
}

/// The commit and tree that `base` would have with `head` merged in. Absent if they conflict.
pub async fn merged(job: &Job, base: &CommitId, head: &CommitId) -> Result<Option<(CommitId, TreeId)>> {
    let mirror = job.mirror();
    if let Some(earlier) = job.task.landing.as_ref().filter(|earlier| (&earlier.head, &earlier.base) == (head, base)) {
        return Ok(Some((earlier.result.clone(), earlier.result_tree.clone())));
    }
    if mirror.is_ancestor(base, head).await? {
        return Ok(Some((head.clone(), mirror.tree_of(head).await?)));
    }
    let Some(tree) = mirror.merge_commits(base, head).await? else { return Ok(None) };
    let commit =
        make(job, &tree, &[base.clone(), head.clone()], format!("Merge branch '{}'", job.contract()?.branch)).await?;
    Ok(Some((commit, tree)))
}

/// Adds the trailers to `message`, and pins the commit.
async fn make(job: &Job, tree: &TreeId, parents: &[CommitId], message: String) -> Result<CommitId> {
    let (repository, mirror) = (job.repository(), job.mirror());
    let signs_off = job.settings()?.repository.sign_off || repository.flag("format.signOff").await?;
    let signer = if signs_off { Some(repository.identity().await?) } else { None };
    let message = format!("{message}\n\n{}", trailers(&job.task.id, signer.as_deref()));
    let commit = repository
        .commit(&mirror, tree, parents, &message, || job.activity("Signing the commit; your key may be asking for you"))
        .await?;
    mirror.pin(job.task.id.as_str(), &commit).await?;
    Ok(commit)
}

async fn message(job: &Job, base: &CommitId, is_follow_up: bool) -> Result<String> {
    let (goal, plan) = (job.contract()?.goal.clone(), job.contract()?.plan.clone());
    let read = job
        .engine
        .store
        .read(move |texts| Ok((texts.text(&goal)?, plan.map(|plan| texts.json::<Plan>(&plan)).transpose()?)));
    let ((goal, plan), history) = (read.await?, job.mirror().recent_subjects(base).await?);
    let paths = plan.as_ref().map_or(&[][..], |plan| &plan.files);
    let (first_line, rest) = goal.split_once('\n').unwrap_or((&goal, ""));
    let (subject, body) = match (&plan, job.task.request.title_on_github()) {
        _ if is_follow_up => ("Correct the change after feedback", ""),
        (None, Some(title)) => (title, ""),
        (Some(plan), _) => (plan.subject.as_str(), plan.summary.as_str()),
        (None, None) => (first_line.trim_start_matches(['#', ' ']), if first_line.len() > 60 { &goal } else { rest }),
    };
    let message = Draft { subject, body, history: &history, paths }.message();
    Ok(if job.task.request.github.is_some() { without_closings(&message) } else { message })
}
