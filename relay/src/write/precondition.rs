//! The fresh read before each mutation, and the one call that it allows.

use patchwright_core::remote::{Mutation, PullAt, Receipt, Writer, wording};
use patchwright_core::{BranchName, CommitId, Problem};
use patchwright_github::api::escape;
use patchwright_github::model::{Issue, Pull, State};
use reqwest::Method;
use serde_json::{Value, json};

use super::read::{FullPull, Run, at_commit, at_url, created};
use super::{Call, Check, Job, Trouble, refuse, renewing};
use crate::pace::pause;

impl Job<'_> {
    /// Anything that a lagging read could explain is read again before it is believed.
    pub async fn precondition(&mut self) -> Result<Check, Problem> {
        let mut check = renewing!(self.check())?;
        for &millis in &self.pace.lag[1..] {
            if matches!(check, Check::Go(_) | Check::Stale(_)) {
                break;
            }
            pause(millis).await;
            check = renewing!(self.check())?;
        }
        Ok(check)
    }

    pub(super) async fn check(&self) -> Result<Check, Trouble> {
        let Some(approved) = self.mutation().pull() else { return self.check_alone().await };
        let Some(found) = self.pull(approved.number).await? else {
            return Ok(Check::Behind(format!("there is no pull request #{}", approved.number)));
        };
        if found.pull.head.sha != approved.head {
            return Ok(self.moved(&format!("#{}", approved.number), Some(&approved.head), Some(&found.pull.head.sha)));
        }
        self.check_on_pull(&approved, &found).await
    }

    fn moved(&self, what: &str, expected: Option<&CommitId>, actual: Option<&CommitId>) -> Check {
        let why = match (expected, actual) {
            (Some(expected), Some(actual)) => format!("{what} moved from {} to {}", expected.short(), actual.short()),
            (None, _) => format!("{what} already exists"),
            (_, None) => format!("{what} does not exist"),
        };
        if expected.is_some_and(|commit| self.just_pushed.contains(commit)) {
            Check::Behind(why)
        } else {
            Check::Stale(why)
        }
    }

    fn go(&self, method: Method, path: impl std::fmt::Display, body: Value) -> Check {
        Check::Go(Call::Rest { method, path: self.path(path), body: Some(body) })
    }

    /// The mutations that are bound to no pull request.
    async fn check_alone(&self) -> Result<Check, Trouble> {
        Ok(match self.mutation() {
            Mutation::CreateBranch { branch, at } => {
                let go = self.go(Method::POST, "git/refs", json!({ "ref": branch.reference(), "sha": at }));
                self.check_branch(branch, None, Some(at)).await?.unwrap_or(go)
            }
            Mutation::Push { branch, from, to, .. } => {
                let call = Call::Git { branch: branch.clone(), from: from.clone(), to: Some(to.clone()) };
                self.check_branch(branch, from.as_ref(), Some(to)).await?.unwrap_or(Check::Go(call))
            }
            Mutation::DeleteBranch { branch, at } => {
                let call = Call::Git { branch: branch.clone(), from: Some(at.clone()), to: None };
                self.check_branch(branch, Some(at), None).await?.unwrap_or(Check::Go(call))
            }
            Mutation::CreatePull { source, branch, head, base, title, body, draft } => {
                let (api, mut name) = (self.fork_api.as_ref().unwrap_or(&self.api), self.name.clone());
                if self.fork.is_some() {
                    let fork = api.repository(&source.name).await?;
                    if fork.id != source.id {
                        return refuse(format!("{source} is now the name of another repository"), "add it again");
                    }
                    name = fork.full_name;
                }
                let is_twin = |pull: &&Pull| {
                    let is_from_source = pull.head.repo.as_ref().is_some_and(|repo| repo.id == source.id);
                    pull.state == State::Open
                        && pull.base.branch == *base
                        && pull.head.branch == *branch
                        && is_from_source
                };
                if let Some(twin) = self.pulls_from(&name, branch).await?.iter().find(is_twin) {
                    return Ok(match self.is_ours(twin.user.as_ref(), twin.body.as_deref(), self.text(body)) {
                        true => Check::Already(created(twin.number, &twin.html_url)),
                        false => Check::Stale(format!("#{} is already open from {branch} into {base}", twin.number)),
                    });
                }
                let tip = api.tip(&name, branch).await?;
                if tip.as_ref() != Some(head) {
                    return Ok(self.moved(&format!("branch {branch}"), Some(head), tip.as_ref()));
                }
                let (title, body) = (self.text(title), self.text(body));
                let mut request = json!({ "title": title, "body": body, "head": branch, "base": base, "draft": draft });
                if self.fork.is_some() {
                    request["head"] = json!(format!("{}:{branch}", name.owner()));
                    // The preview does not offer that access, and an App could not grant it.
                    request["maintainer_can_modify"] = json!(false);
                    if name.owner() == self.name.owner() {
                        request["head_repo"] = json!(name);
                    }
                }
                self.go(Method::POST, "pulls", request)
            }
            Mutation::CloseIssue { number, reason } => match self.issue(*number).await? {
                Err(stale) => stale,
                Ok(Issue { state: State::Open, .. }) => self.go(
                    Method::PATCH,
                    format!("issues/{number}"),
                    json!({ "state": "closed", "state_reason": reason }),
                ),
                Ok(issue) if json!(issue.state_reason) == json!(reason) => Check::Already(Receipt::default()),
                Ok(_) => Check::Stale(format!("#{number} was closed for another reason")),
            },
            Mutation::Comment { number, .. } | Mutation::Label { number, .. } => match self.issue(*number).await? {
                Err(stale) => stale,
                Ok(_) => self.check_conversation().await?,
            },
            Mutation::CheckRun { head, name, conclusion, title, summary } => {
                match self.our_check_run(head, name).await? {
                    Some(receipt) => Check::Already(receipt),
                    None => {
                        let output = json!({ "title": self.text(title), "summary": self.text(summary) });
                        let request = json!({
                            "name": name, "head_sha": head, "external_id": self.order.key,
                            "status": "completed", "conclusion": conclusion, "output": output,
                        });
                        self.go(Method::POST, "check-runs", request)
                    }
                }
            }
            Mutation::RerunFailed { run, attempt, head } => self.check_rerun(*run, *attempt, head).await?,
            other => unreachable!("{} is bound to a pull request", other.name()),
        })
    }

    /// The mutations of a pull request that is still at the approved head.
    async fn check_on_pull(&self, approved: &PullAt, found: &FullPull) -> Result<Check, Trouble> {
        let (pull, number) = (&found.pull, approved.number);
        let already = || Check::Already(found.receipt());
        let on_pull = json!({ "pullRequestId": pull.node_id });
        Ok(match self.mutation() {
            Mutation::Comment { .. } | Mutation::Label { .. } => self.check_conversation().await?,
            Mutation::EditPull { was, title, body, .. } => {
                let (title, body) = (self.text(title), self.text(body));
                if pull.title == title && pull.body.as_deref().unwrap_or_default() == body {
                    already()
                } else if wording(&pull.title, pull.body.as_deref().unwrap_or_default()) != *was {
                    Check::Stale(format!("the title or body of #{number} was edited"))
                } else {
                    self.go(Method::PATCH, format!("pulls/{number}"), json!({ "title": title, "body": body }))
                }
            }
            Mutation::Reply { comment, body, .. } => {
                match self.review_comments(number).await?.iter().find(|found| found.id == *comment) {
                    Some(first) if first.in_reply_to_id.is_none() => {
                        let path = format!("pulls/{number}/comments/{comment}/replies");
                        self.go(Method::POST, path, json!({ "body": self.text(body) }))
                    }
                    Some(_) => {
                        return refuse(format!("comment {comment} is itself a reply"), "name its thread's first");
                    }
                    None => Check::Stale(format!("#{number} has no review comment {comment}")),
                }
            }
            Mutation::ResolveThread { thread, .. } => {
                match self.thread(thread).await?.filter(|it| it.pull == pull.node_id) {
                    Some(found) if found.is_resolved => already(),
                    Some(_) => {
                        Check::Go(Call::Graphql { field: "resolveReviewThread", input: json!({ "threadId": thread }) })
                    }
                    None => Check::Stale(format!("#{number} has no thread {thread}")),
                }
            }
            _ if pull.merged_at.is_some() => Check::Stale(format!("#{number} is already merged")),
            Mutation::ClosePull { .. } if pull.state == State::Closed => already(),
            _ if pull.state == State::Closed => Check::Stale(format!("#{number} is closed")),
            Mutation::ClosePull { .. } => {
                self.go(Method::PATCH, format!("pulls/{number}"), json!({ "state": "closed" }))
            }
            Mutation::MarkReady { .. } if !pull.draft => already(),
            Mutation::MarkReady { .. } => {
                Check::Go(Call::Graphql { field: "markPullRequestReadyForReview", input: on_pull })
            }
            Mutation::ConvertToDraft { .. } if pull.draft => already(),
            Mutation::ConvertToDraft { .. } => {
                Check::Go(Call::Graphql { field: "convertPullRequestToDraft", input: on_pull })
            }
            Mutation::Review { verdict, body, comments, .. } => {
                let comments: Vec<_> = comments
                    .iter()
                    .map(|it| json!({ "path": it.path, "line": it.line, "side": "RIGHT", "body": self.text(&it.body) }))
                    .collect();
                let request = json!({ "commit_id": approved.head, "event": verdict, "body": self.text(body), "comments": comments });
                self.go(Method::POST, format!("pulls/{number}/reviews"), request)
            }
            Mutation::RequestReviewers { users, teams, .. } if found.awaits(users, teams) => already(),
            Mutation::RequestReviewers { users, teams, .. } => {
                let request = json!({ "reviewers": users, "team_reviewers": teams });
                self.go(Method::POST, format!("pulls/{number}/requested_reviewers"), request)
            }
            Mutation::UpdateBranch { .. } => {
                if self.fork.is_none() {
                    self.keep_login_off(&pull.head.branch).await?;
                }
                self.go(
                    Method::PUT,
                    format!("pulls/{number}/update-branch"),
                    json!({ "expected_head_sha": approved.head }),
                )
            }
            Mutation::Merge { base, .. } | Mutation::Enqueue { base, .. } => self.check_merge(found, base).await?,
            other => unreachable!("{} is bound to no pull request", other.name()),
        })
    }

    /// Comments and labels are the same on an issue and on a pull request.
    async fn check_conversation(&self) -> Result<Check, Trouble> {
        Ok(match self.mutation() {
            Mutation::Comment { number, body, .. } => {
                self.go(Method::POST, format!("issues/{number}/comments"), json!({ "body": self.text(body) }))
            }
            Mutation::Label { number, label, remove, .. } => match (self.has_label(*number, label).await?, remove) {
                (false, false) => {
                    self.go(Method::POST, format!("issues/{number}/labels"), json!({ "labels": [label] }))
                }
                // In a URL it would climb to another resource.
                (true, true) if matches!(label.as_str(), "" | "." | "..") => {
                    return refuse(format!("the label {label:?} cannot be named in a URL"), "take it off on GitHub");
                }
                (true, true) => {
                    let path = self.path(format!("issues/{number}/labels/{}", escape(label)));
                    Check::Go(Call::Rest { method: Method::DELETE, path, body: None })
                }
                _ => Check::Already(Receipt::default()),
            },
            other => unreachable!("{} is no comment or label", other.name()),
        })
    }

    async fn issue(&self, number: u64) -> Result<Result<Issue, Check>, Trouble> {
        match self.api.find::<Issue>(&self.path(format!("issues/{number}"))).await? {
            Some(Issue { pull_request: Some(_), .. }) => {
                refuse(format!("#{number} is a pull request, not an issue"), "propose the write for the pull request")
            }
            found => Ok(found.ok_or_else(|| Check::Stale(format!("there is no issue #{number}")))),
        }
    }

    /// Nothing, if the branch is at `from`.
    async fn check_branch(
        &self,
        branch: &BranchName,
        from: Option<&CommitId>,
        to: Option<&CommitId>,
    ) -> Result<Option<Check>, Trouble> {
        self.keep_login_off(branch).await?;
        if self.default_branch.as_ref() == Some(branch) {
            self.refuse_bypass(branch).await?;
        }
        let tip = self.api.tip(&self.name, branch).await?;
        Ok(match tip.as_ref() {
            tip if tip == to => Some(Check::Already(to.map(at_commit).unwrap_or_default())),
            tip if tip == from => None,
            tip => Some(self.moved(&format!("branch {branch}"), from, tip)),
        })
    }

    /// The operator's login may hold a bypass, and a push to a base branch would be a merge by another road.
    async fn keep_login_off(&self, branch: &BranchName) -> Result<(), Trouble> {
        if matches!(self.order.write.writer, Writer::App { .. }) {
            return Ok(());
        }
        let onto = self.path(format!("pulls?state=open&base={}&per_page=1", escape(branch.as_str())));
        if self.default_branch.as_ref() == Some(branch) || !self.api.get::<Vec<Value>>(&onto).await?.is_empty() {
            let message = format!("{branch} is a base branch, and your own login never writes to one");
            return refuse(message, "do it yourself, or install an App with `patchwright github setup`");
        }
        Ok(())
    }

    async fn check_rerun(&self, id: u64, attempt: u64, head: &CommitId) -> Result<Check, Trouble> {
        let Some(run) = self.api.find::<Run>(&self.path(format!("actions/runs/{id}"))).await? else {
            return Ok(Check::Stale(format!("there is no run {id}")));
        };
        if run.head_sha != *head {
            return Ok(Check::Stale(format!("run {id} is for {}, not {}", run.head_sha.short(), head.short())));
        }
        if run.run_attempt > attempt && self.is_us(run.triggering_actor.as_ref()) && self.is_repeat {
            return Ok(Check::Already(at_url(&run.html_url)));
        }
        if run.run_attempt != attempt || run.status.as_deref() != Some("completed") {
            return Ok(Check::Stale(format!("run {id} is no longer at the end of attempt {attempt}")));
        }
        if let Some((branch, tip)) = self.overtaken(&run).await? {
            return Ok(self.moved(&format!("branch {branch}"), Some(head), Some(&tip)));
        }
        Ok(self.go(Method::POST, format!("actions/runs/{id}/rerun-failed-jobs"), json!({})))
    }
}
