//! What people and CI do on the practice GitHub. No token is asked for, and none of it counts as a write.

use std::sync::Arc;

use serde_json::json;

use super::git::import_commit;
use super::http::Response;
use super::merging::Order;
use super::state::{Status, now};
use super::{CheckRun, Github, Push, Run, Thread, render};

impl Github {
    /// Gives its number.
    #[track_caller]
    pub fn open_issue(&self, user: &str, repository: &str, title: &str, body: &str) -> u64 {
        self.tell(repository, |state, repo| state.open_issue(repo, user, title, body))
    }

    /// On an issue or a pull request. Gives the comment's id.
    #[track_caller]
    pub fn comment_as(&self, user: &str, repository: &str, number: u64, body: &str) -> u64 {
        self.tell(repository, |state, repo| state.comment(repo, number, user, body)).id
    }

    #[track_caller]
    pub fn label_as(&self, user: &str, repository: &str, number: u64, label: &str) {
        self.tell(repository, |state, repo| state.set_label(repo, number, user, label, true));
    }

    #[track_caller]
    pub fn assign_as(&self, user: &str, repository: &str, number: u64, assignee: &str) {
        self.tell(repository, |state, repo| {
            state.repos[repo].issue_mut(number)?.assignees.insert(assignee.into());
            let details = json!({ "assignee": state.user(assignee) });
            state.note(repo, number, user, "assigned", details.clone())?;
            state.touch_about(repo, number, user, "assigned", details)
        });
    }

    /// Of an issue or a pull request.
    #[track_caller]
    pub fn edit_as(&self, user: &str, repository: &str, number: u64, title: &str, body: &str) {
        self.tell(repository, |state, repo| {
            let issue = state.repos[repo].issue_mut(number)?;
            (issue.title, issue.body) = (title.into(), body.into());
            state.touch_about(repo, number, user, "edited", json!({ "changes": {} }))
        });
    }

    #[track_caller]
    pub fn close_as(&self, user: &str, repository: &str, number: u64) {
        self.tell(repository, |state, repo| state.set_open(repo, number, user, false, None));
    }

    /// It leaves no trace, so no change probe sees it.
    #[track_caller]
    pub fn delete_issue(&self, repository: &str, number: u64) {
        self.tell(repository, |state, repo| state.repos[repo].issues.remove(&number).ok_or_else(Response::not_found));
    }

    /// Moves the times of an issue or a pull request into the past.
    #[track_caller]
    pub fn age(&self, repository: &str, number: u64, days: i64) {
        self.tell(repository, |state, repo| {
            let issue = state.repos[repo].issue_mut(number)?;
            (issue.created, issue.updated) = (issue.created - days * 86_400, issue.updated - days * 86_400);
            Ok(())
        });
    }

    #[track_caller]
    pub fn request_review_as(&self, user: &str, repository: &str, number: u64, reviewer: &str) {
        self.tell(repository, |state, repo| {
            state.repos[repo].pull_mut(number)?.requested_users.insert(reviewer.into());
            state.touch_about(
                repo,
                number,
                user,
                "review_requested",
                json!({ "requested_reviewer": state.user(reviewer) }),
            )
        });
    }

    /// A workflow run that ends before it has any job, with a conclusion such as `startup_failure` or `action_required`.
    #[track_caller]
    pub fn end_run_early(&self, repository: &str, sha: &str, conclusion: &str) {
        self.tell(repository, |state, repo| {
            let (id, early_end) = (state.next_id(), Some(conclusion.into()));
            state.repos[repo].runs.push(Run {
                id,
                sha: sha.into(),
                attempt: 1,
                created: now(),
                early_end,
                ..Run::default()
            });
            Ok(())
        });
    }

    /// One commit that writes these files, whatever the rules say. A new branch starts at the default branch.
    #[track_caller]
    pub fn push_as(&self, user: &str, repository: &str, branch: &str, files: &[(&str, &str)]) -> String {
        self.tell(repository, |state, index| {
            let repo = &state.repos[index];
            let parent = repo
                .branches
                .get(branch)
                .or(repo.branches.get(&repo.default_branch))
                .ok_or_else(Response::not_found)?;
            let message = format!("Update {}\n", files.first().map_or("nothing", |(path, _)| path));
            repo.git.import(&import_commit(branch, parent, user, &message, files))?;
            state.sync(index, user)?;
            Ok(state.repos[index].branches[branch].clone())
        })
    }

    /// Forces a branch to a commit that the repository has, or deletes it.
    #[track_caller]
    pub fn move_branch_as(&self, user: &str, repository: &str, branch: &str, to: Option<&str>) {
        self.tell(repository, |state, repo| {
            state.repos[repo].git.set_branch(branch, to.unwrap_or(&"0".repeat(40)))?;
            state.sync(repo, user)
        });
    }

    /// `head` is `BRANCH`, or `OWNER:BRANCH` for a fork. Gives its number.
    #[track_caller]
    pub fn open_pull_as(&self, user: &str, repository: &str, head: &str, base: &str, title: &str, body: &str) -> u64 {
        self.tell(repository, |state, repo| {
            let issue = state.new_issue(repo, user, title, body);
            state.open_pull(repo, issue, head, base, false)
        })
    }

    #[track_caller]
    pub fn set_draft_as(&self, user: &str, repository: &str, number: u64, draft: bool) {
        self.tell(repository, |state, repo| state.set_draft(repo, number, user, draft));
    }

    /// A pull request from a fork starts with this on. It lets the base's users push, and never an App.
    #[track_caller]
    pub fn set_maintainer_can_modify(&self, repository: &str, number: u64, can: bool) {
        self.tell(repository, |state, repo| {
            state.repos[repo].pull_mut(number).map(|pull| pull.maintainer_can_modify = can)
        });
    }

    /// Makes a stack of pull requests, from the bottom.
    #[track_caller]
    pub fn stack(&self, repository: &str, numbers: &[u64]) {
        self.tell(repository, |state, repo| {
            numbers
                .iter()
                .try_for_each(|&number| state.repos[repo].pull_mut(number).map(|pull| pull.stack = numbers.into()))
        });
    }

    /// `event` is `APPROVE`, `REQUEST_CHANGES` or `COMMENT`. Gives the review's id.
    #[track_caller]
    pub fn review_as(&self, user: &str, repository: &str, number: u64, event: &str, body: &str) -> u64 {
        self.tell(repository, |state, repo| state.review(repo, number, user, Some(event), body, None)).id
    }

    /// On a line of the head's version of the file.
    #[track_caller]
    pub fn start_thread_as(
        &self,
        user: &str,
        repository: &str,
        number: u64,
        path: &str,
        line: u64,
        body: &str,
    ) -> Thread {
        self.tell(repository, |state, repo| {
            let review = state.review(repo, number, user, Some("COMMENT"), "", None)?;
            state.start_thread(repo, number, &review, path, line, body)
        })
    }

    /// `first` is the id of the thread's first comment. Gives the reply's id.
    #[track_caller]
    pub fn reply_as(&self, user: &str, repository: &str, number: u64, first: u64, body: &str) -> u64 {
        self.tell(repository, |state, repo| state.reply(repo, number, user, first, body)).last().id
    }

    /// `thread` is its GraphQL id.
    #[track_caller]
    pub fn resolve_as(&self, user: &str, repository: &str, number: u64, thread: &str) {
        self.tell(repository, |state, repo| state.set_resolved(repo, number, user, thread, true));
    }

    /// `method` is `merge`, `squash` or `rebase`. The rules apply. Gives the base's new tip.
    #[track_caller]
    pub fn merge_as(&self, user: &str, repository: &str, number: u64, method: &str) -> String {
        let order = Order { by: user.into(), method: method.into(), ..Order::default() };
        self.tell(repository, |state, repo| state.merge(repo, number, &order))
    }

    /// Gives the numbers that it merged. One that conflicts is ejected.
    #[track_caller]
    pub fn run_merge_queue(&self, repository: &str) -> Vec<u64> {
        self.tell(repository, |state, repo| state.run_queue(repo))
    }

    #[track_caller]
    pub fn eject(&self, repository: &str, number: u64) {
        self.tell(repository, |state, repo| state.dequeue(repo, number, "github-merge-queue[bot]"));
    }

    /// A check run by some other App, which has no log. `outcome` is a conclusion such as `success` or `failure`, or
    /// `queued` or `in_progress`. Gives its id.
    #[track_caller]
    pub fn report_check(&self, repository: &str, sha: &str, name: &str, outcome: &str, summary: &str) -> u64 {
        let (sha, name, outcome, summary) = (sha.into(), name.to_owned(), outcome.into(), Some(summary.into()));
        let (app, title) = (("other-ci".into(), 77), Some(name.clone()));
        self.report(repository, CheckRun { sha, name, app, outcome, title, summary, ..CheckRun::default() })
    }

    /// A job in the commit's newest workflow run, with an outcome as for [`Self::report_check`]. It finishes a pending
    /// job of that name, such as a re-run leaves. Gives the run's id.
    #[track_caller]
    pub fn run_ci(&self, repository: &str, sha: &str, job: &str, outcome: &str, log: &str) -> u64 {
        let run = self.tell(repository, |state, repo| {
            let (id, repo) = (state.next_id(), &mut state.repos[repo]);
            if let Some(run) = repo.runs.iter().rfind(|run| run.sha == sha) {
                return Ok(run.clone());
            }
            let run = Run {
                branch: repo.branches.iter().find(|(_, tip)| *tip == sha).map(|(branch, _)| branch.clone()),
                id,
                sha: sha.into(),
                attempt: 1,
                triggered_by: repo.owner().into(),
                created: now(),
                ..Run::default()
            };
            repo.runs.push(run.clone());
            Ok(run)
        });
        let (name, outcome, log, app) = (job.into(), outcome.into(), log.into(), ("github-actions".into(), 15_368));
        let (sha, attempt) = (run.sha, run.attempt);
        self.report(
            repository,
            CheckRun { sha, name, app, outcome, log, run: Some(run.id), attempt, ..CheckRun::default() },
        );
        run.id
    }

    #[track_caller]
    pub fn delete_thread(&self, repository: &str, number: u64, first: u64) {
        self.tell(repository, |state, repo| {
            state.repos[repo].pull_mut(number)?.threads.retain(|thread| thread.comments[0].id != first);
            Ok(())
        });
    }

    /// Starts the workflow anew on a commit that it has run on, as an edit or a label can.
    #[track_caller]
    pub fn trigger_again(&self, repository: &str, sha: &str) {
        self.tell(repository, |state, repo| {
            let (id, runs) = (state.next_id(), &mut state.repos[repo].runs);
            let again = runs.iter().rfind(|run| run.sha == sha).map(|run| Run {
                id,
                attempt: 1,
                earlier: vec![],
                ..run.clone()
            });
            runs.extend(again);
            Ok(())
        });
    }

    /// Queues the run's failed jobs again, for [`Self::run_ci`] to finish.
    #[track_caller]
    pub fn rerun_as(&self, user: &str, repository: &str, run: u64) {
        self.tell(repository, |state, repo| state.rerun(repo, run, user));
    }

    #[track_caller]
    fn report(&self, repository: &str, mut check: CheckRun) -> u64 {
        self.tell(repository, |state, repo| {
            let latest = state.repos[repo].latest_checks(&check.sha);
            if let Some(pending) =
                latest.iter().find(|other| other.is_pending() && (&other.name, &other.app) == (&check.name, &check.app))
            {
                (check.id, check.created) = (pending.id, pending.created);
            }
            Ok(state.put_check(repo, check).id)
        })
    }

    /// A commit status: `success`, `failure`, `error` or `pending`.
    #[track_caller]
    pub fn set_status(&self, repository: &str, sha: &str, context: &str, outcome: &str) {
        self.tell(repository, |state, repo| {
            let status = Status { id: state.next_id(), state: outcome.into(), created: now() };
            let (id, at, commit) = (status.id, render::time(status.created), state.view(repo).commit(sha)?);
            state.repos[repo].statuses.entry(sha.into()).or_default().insert(context.into(), status);
            state.notify(repo, "other-ci[bot]", "status", |_| {
                json!({
                    "id": id, "sha": sha, "name": repository, "context": context, "state": outcome, "commit": commit,
                    "description": null, "target_url": null, "branches": [], "created_at": at, "updated_at": at,
                })
            });
            Ok(())
        });
    }

    /// Calls `listener` for each new head of any branch, whoever moved it, before they get their reply.
    pub fn on_push(&self, listener: impl Fn(&Github, &Push) + Send + Sync + 'static) {
        self.lock().push_listeners.push(Arc::new(listener));
    }
}
