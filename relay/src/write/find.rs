//! How one read recognises each mutation's effect. Search is never used, since its index lags by minutes.

use patchwright_core::remote::{Mutation, Receipt};
use patchwright_core::{BranchName, CommitId};
use patchwright_github::Failure;
use patchwright_github::model::{Comment, State, User};
use serde::Deserialize;
use serde_json::Value;

use super::read::{Run, at_commit, at_url, created};
use super::{Job, Trouble};
use crate::ledger::Trace;

/// How many later commits may hide a branch update.
const DEEPEST: usize = 10;

#[derive(Deserialize)]
struct Review {
    id: u64,
    html_url: String,
    body: Option<String>,
    user: Option<User>,
    commit_id: Option<CommitId>,
}

impl Job<'_> {
    pub(super) async fn find(&self, trace: &Trace) -> Result<Option<Receipt>, Trouble> {
        if let Some(receipt) = self.effect().await? {
            return Ok(Some(receipt));
        }
        let race = Some("it took effect, and things have changed again since".into());
        Ok((self.our_events().await? > trace.events).then(|| Receipt { race, ..Receipt::default() }))
    }

    async fn effect(&self) -> Result<Option<Receipt>, Failure> {
        let ours = |comments: Vec<Comment>, parent: Option<u64>, body| {
            let mut comments = comments.into_iter().filter(|comment| comment.in_reply_to_id == parent);
            let found = comments.find(|it| self.is_ours(it.user.as_ref(), it.body.as_deref(), self.text(body)));
            found.map(|comment| created(comment.id, &comment.html_url))
        };
        Ok(match self.mutation() {
            Mutation::CreateBranch { branch, at } => self.landed(branch, None, at, false).await?,
            Mutation::Push { branch, from, to, rewinds, .. } => {
                self.landed(branch, from.as_ref(), to, *rewinds).await?
            }
            Mutation::DeleteBranch { branch, .. } => {
                self.api.tip(&self.name, branch).await?.is_none().then(Receipt::default)
            }
            Mutation::CreatePull { source, branch, body, .. } => {
                let source = if self.fork.is_some() { &source.name } else { &self.name };
                let mut pulls = self.pulls_from(source, branch).await?.into_iter();
                let found = pulls.find(|pull| self.is_ours(pull.user.as_ref(), pull.body.as_deref(), self.text(body)));
                found.map(|pull| created(pull.number, &pull.html_url))
            }
            Mutation::EditPull { pull, title, body, .. } => {
                let found = self.known_pull(pull.number).await?;
                found.reads(self.text(title), self.text(body)).then(|| found.receipt())
            }
            Mutation::MarkReady { pull } | Mutation::ConvertToDraft { pull } => {
                let found = self.known_pull(pull.number).await?;
                (found.pull.draft == matches!(self.mutation(), Mutation::ConvertToDraft { .. }))
                    .then(|| found.receipt())
            }
            Mutation::ClosePull { pull } => {
                let found = self.known_pull(pull.number).await?;
                (found.pull.state == State::Closed && found.pull.merged_at.is_none()).then(|| found.receipt())
            }
            Mutation::CloseIssue { number, reason } => {
                let issue = self.api.issue(&self.name, *number).await?;
                let is_for_reason = issue.state_reason.is_none_or(|actual| serde_json::json!(reason) == actual);
                (issue.state == State::Closed && is_for_reason).then(Receipt::default)
            }
            Mutation::Comment { number, body, .. } => {
                ours(self.api.all(&self.path(format!("issues/{number}/comments")), None).await?, None, body)
            }
            Mutation::Reply { pull, comment, body } => {
                ours(self.review_comments(pull.number).await?, Some(*comment), body)
            }
            Mutation::Review { pull, body, .. } => {
                let reviews: Vec<Review> =
                    self.api.all(&self.path(format!("pulls/{}/reviews", pull.number)), None).await?;
                // A force push can take the commit from a review.
                let mut reviews =
                    reviews.iter().filter(|review| review.commit_id.as_ref().is_none_or(|id| *id == pull.head));
                let found = reviews.find(|it| self.is_ours(it.user.as_ref(), it.body.as_deref(), self.text(body)));
                found.map(|review| created(review.id, &review.html_url))
            }
            Mutation::ResolveThread { thread, .. } => {
                self.thread(thread).await?.is_some_and(|thread| thread.is_resolved).then(Receipt::default)
            }
            Mutation::RequestReviewers { pull, users, teams } => {
                let found = self.known_pull(pull.number).await?;
                found.awaits(users, teams).then(|| found.receipt())
            }
            Mutation::Label { number, label, remove, .. } => {
                (self.has_label(*number, label).await? != *remove).then(Receipt::default)
            }
            Mutation::CheckRun { head, name, .. } => self.our_check_run(head, name).await?,
            Mutation::RerunFailed { run, attempt, .. } => {
                let mut found: Run = self.api.get(&self.path(format!("actions/runs/{run}"))).await?;
                if found.run_attempt > attempt + 1 {
                    found = self.api.get(&self.path(format!("actions/runs/{run}/attempts/{}", attempt + 1))).await?;
                }
                (found.run_attempt > *attempt && self.is_us(found.triggering_actor.as_ref()))
                    .then(|| at_url(&found.html_url))
            }
            Mutation::UpdateBranch { pull, .. } => {
                let mut commit = self.known_pull(pull.number).await?.pull.head.sha;
                for _ in 0..DEEPEST {
                    if commit == pull.head {
                        break;
                    }
                    match self.parents(&commit).await?.as_slice() {
                        [first, _] if *first == pull.head => return Ok(Some(at_commit(&commit))),
                        [first, ..] => commit = first.clone(),
                        [] => break,
                    }
                }
                None
            }
            Mutation::Merge { pull, .. } => self.our_merge(pull).await?,
            Mutation::Enqueue { pull, .. } => {
                let found = self.pull_fields(pull.number, "merged mergeQueueEntry { id }").await?;
                (found["merged"] == true || found["mergeQueueEntry"].is_object()).then(Receipt::default)
            }
        })
    }

    async fn landed(
        &self,
        branch: &BranchName,
        from: Option<&CommitId>,
        to: &CommitId,
        rewinds: bool,
    ) -> Result<Option<Receipt>, Failure> {
        let Some(tip) = self.api.tip(&self.name, branch).await? else { return Ok(None) };
        if tip == *to {
            return Ok(Some(at_commit(to)));
        }
        // A branch that was never rewound can hold `to` as well.
        if rewinds || Some(&tip) == from {
            return Ok(None);
        }
        let compared: Option<Value> = self.api.find(&self.path(format!("compare/{to}...{tip}"))).await?;
        let race = Some(format!("branch {branch} has since moved on to {}", tip.short()));
        Ok(compared.is_some_and(|compared| compared["status"] == "ahead").then(|| Receipt { race, ..at_commit(to) }))
    }
}
