//! What other people can do to a pull request while its task works or waits for an approval.

use patchwright_core::link::Link;
use patchwright_core::notice::is_marked;
use patchwright_core::preview::Action;
use patchwright_core::remote::Mutation;
use patchwright_core::task::{Report, ReviewThread};
use patchwright_github::Failure;
use patchwright_github::model::{Comment, Pull, State, User};

use crate::failure::{Result, expected};
use crate::github::Reach;
use crate::job::Job;

/// For a pull request that is no longer open. A merge counts only if it took the task's newest commit along.
pub async fn ending(job: &Job, link: &Link, pull: &Pull) -> Result<Report> {
    if pull.merged_at.is_none() {
        return Ok(Report::Closed);
    }
    let head = expected(job.task.head(), "commit")?;
    let has_all = pull.head.sha == *head || job.task.only_reviews() || {
        let merged = job.fetch(&link.remote, &format!("refs/pull/{}/head", pull.number)).await?;
        job.mirror().is_ancestor(head, &merged).await?
    };
    Ok(if has_all { Report::MergedElsewhere } else { Report::MergedWithout })
}

/// Anyone can quote a marker, so it counts only under our own name.
pub fn is_ours(reach: &Reach, user: Option<&User>, body: Option<&str>) -> bool {
    body.is_some_and(is_marked)
        && reach.writer.as_ref().ok().zip(user).is_some_and(|(writer, user)| writer.login() == user.login)
}

/// Whether someone has written in the thread since the agent was told of it.
pub fn has_gone_on(reach: &Reach, thread: &ReviewThread, comments: &[Comment]) -> bool {
    comments.iter().any(|comment| {
        comment.in_reply_to_id == Some(thread.first)
            && comment.id > thread.last
            && !is_ours(reach, comment.user.as_ref(), comment.body.as_deref())
    })
}

/// Why an approved write has lost its point. The relay cannot tell, since it knows nothing of the task.
pub async fn staleness(job: &Job, action: &Action) -> Result<Option<String>> {
    let Some((link, number)) = job.task.request.github.as_ref().zip(job.task.pull) else { return Ok(None) };
    let name = &link.remote.name;
    let look = |reach: Reach| async move {
        Ok(match action.mutation() {
            Some(Mutation::ResolveThread { thread: id, .. }) => {
                let comments = reach.api.review_comments(name, number).await?;
                let has_more =
                    job.task.threads.iter().any(|thread| thread.id == *id && has_gone_on(&reach, thread, &comments));
                has_more.then(|| "the thread has a new comment".into())
            }
            _ => (reach.api.pull(name, number).await?.state != State::Open)
                .then(|| "the pull request is no longer open".into()),
        })
    };
    if !matches!(action.mutation(), Some(Mutation::Push { .. } | Mutation::ResolveThread { .. })) {
        return Ok(None);
    }
    match look(job.reach(&link.remote).await?).await {
        Err(Failure::Refused { status: 401, .. }) => Ok(look(job.reach_anew(&link.remote).await?).await?),
        looked => Ok(looked?),
    }
}
