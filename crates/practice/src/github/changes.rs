//! What happens to branches, issues, pull requests and checks, whether a request or a story causes it.

use serde_json::{Value, json};

use super::http::{Outcome, Response};
use super::render::{self, merge};
use super::state::{CheckRun, Comment, Issue, Pull, Push, Review, State, Thread, now};

/// A branch, where it was and where it is.
pub type Move = (String, Option<String>, Option<String>);

pub fn within_limit(body: &str) -> Outcome<&str> {
    match body.chars().count() {
        ..=65_536 => Ok(body),
        _ => Err(Response::error(422, "Body is too long (maximum is 65536 characters)")),
    }
}

impl State {
    /// Reads the branches again, and makes the pull requests follow them.
    pub fn sync(&mut self, repo: usize, by: &str) -> Outcome<Vec<Move>> {
        let after = self.repos[repo].git.branches()?;
        let before = std::mem::replace(&mut self.repos[repo].branches, after.clone());
        let names = after.keys().chain(before.keys().filter(|name| !after.contains_key(*name)));
        let moves = names.map(|name| (name.clone(), before.get(name).cloned(), after.get(name).cloned()));
        let moves: Vec<Move> = moves.filter(|(_, from, to)| from != to).collect();
        for (branch, from, to) in &moves {
            let [from_sha, to_sha] = [from, to].map(|sha| sha.clone().unwrap_or_else(|| "0".repeat(40)));
            self.notify(
                repo,
                by,
                "push",
                |state| json!({
                    "ref": format!("refs/heads/{branch}"), "before": from_sha, "after": to_sha, "base_ref": null,
                    "created": from.is_none(), "deleted": to.is_none(), "forced": false, "commits": [], "head_commit": null,
                    "compare": format!("{}/compare/{from_sha}...{to_sha}", state.view(repo).web), "pusher": { "name": by },
                }),
            );
            if let Some(sha) = to.clone() {
                self.pushes.push(Push { repository: self.repos[repo].name.clone(), branch: branch.clone(), sha });
            }
            self.follow(repo, branch, to.as_deref(), by)?;
        }
        Ok(moves)
    }

    fn follow(&mut self, moved: usize, branch: &str, tip: Option<&str>, by: &str) -> Outcome<()> {
        for repo in 0..self.repos.len() {
            let is_head = |pull: &Pull| pull.source == moved && pull.branch == branch;
            let open = self.repos[repo].pulls.values().filter(|pull| pull.open);
            let affected = open.filter(|pull| is_head(pull) || repo == moved && pull.base == branch);
            for (number, is_head) in affected.map(|pull| (pull.number, is_head(pull))).collect::<Vec<_>>() {
                match tip {
                    None => self.set_open(repo, number, by, false, None)?,
                    Some(tip) if is_head => {
                        self.dequeue(repo, number, by)?;
                        let before = std::mem::replace(&mut self.repos[repo].pull_mut(number)?.head, tip.into());
                        self.publish_head(repo, number)?;
                        self.touch_about(repo, number, by, "synchronize", json!({ "before": before, "after": tip }))?;
                    }
                    Some(tip) => self.repos[repo].pull_mut(number)?.base_sha = tip.into(),
                }
            }
        }
        Ok(())
    }

    /// Sets `refs/pull/N/head`.
    fn publish_head(&mut self, repo: usize, number: u64) -> Outcome<()> {
        let (base, name) = (&self.repos[repo], format!("refs/pull/{number}/head"));
        let pull = base.pull(number)?;
        if pull.source == repo {
            return base.git.run(&["update-ref", &name, &pull.head]).map(drop);
        }
        let fork = &self.repos[pull.source];
        base.git.fetch(&fork.git.path, &format!("+{}:{name}", pull.head))?;
        let branch = format!("{}:{}", fork.owner(), pull.branch);
        self.pushes.push(Push { repository: base.name.clone(), branch, sha: pull.head.clone() });
        Ok(())
    }

    fn mark_updated(&mut self, repo: usize, number: u64) -> Outcome<()> {
        let revision = self.next_id();
        let issue = self.repos[repo].issue_mut(number)?;
        (issue.updated, issue.revision) = (now(), revision);
        Ok(())
    }

    /// Marks it as updated, and sends the `issues` or `pull_request` webhook with this action.
    pub fn touch(&mut self, repo: usize, number: u64, by: &str, action: &str) -> Outcome<()> {
        self.touch_about(repo, number, by, action, json!({}))
    }

    pub fn touch_about(&mut self, repo: usize, number: u64, by: &str, action: &str, details: Value) -> Outcome<()> {
        let event = if self.repos[repo].pulls.contains_key(&number) { "pull_request" } else { "issues" };
        self.touch_with(repo, number, by, event, merge(details, json!({ "action": action })))
    }

    pub fn touch_with(&mut self, repo: usize, number: u64, by: &str, event: &str, details: Value) -> Outcome<()> {
        self.mark_updated(repo, number)?;
        self.notify(repo, by, event, |state| {
            let view = state.view(repo);
            let subject = match (view.repo.pull(number), view.repo.issue(number)) {
                (Ok(pull), _) if event.starts_with("pull_request") => {
                    json!({ "number": number, "pull_request": view.whole_pull(pull).ok() })
                }
                (_, issue) => json!({ "issue": issue.ok().map(|issue| view.issue(issue)) }),
            };
            merge(subject, details)
        });
        Ok(())
    }

    /// Adds to the timeline.
    pub fn note(&mut self, repo: usize, number: u64, by: &str, event: &str, details: Value) -> Outcome<()> {
        let id = self.next_id();
        let entry = json!({
            "id": id, "node_id": format!("E_{id}"), "url": format!("{}/issues/events/{id}", self.view(repo).api),
            "actor": self.user(by), "event": event, "commit_id": null, "commit_url": null,
            "created_at": render::time(now()), "performed_via_github_app": null,
        });
        self.repos[repo].issue_mut(number)?.timeline.push(merge(entry, details));
        Ok(())
    }

    /// With the next free number, and not yet stored.
    pub fn new_issue(&mut self, repo: usize, author: &str, title: &str, body: &str) -> Issue {
        let last = self.repos[repo].issues.keys().next_back().max(self.repos[repo].pulls.keys().next_back());
        let (number, id) = (last.map_or(1, |last| last + 1), self.next_id());
        let (author, title, body) = (author.into(), title.into(), body.into());
        Issue {
            id,
            number,
            author,
            title,
            body,
            open: true,
            created: now(),
            updated: now(),
            revision: id,
            ..Issue::default()
        }
    }

    pub fn open_issue(&mut self, repo: usize, author: &str, title: &str, body: &str) -> Outcome<u64> {
        let issue = self.new_issue(repo, author, title, within_limit(body)?);
        let number = issue.number;
        self.repos[repo].issues.insert(number, issue);
        self.touch(repo, number, author, "opened").map(|()| number)
    }

    /// `head` is `BRANCH` or `OWNER:BRANCH`.
    pub fn open_pull(&mut self, repo: usize, issue: Issue, head: &str, base: &str, draft: bool) -> Outcome<u64> {
        let target = &self.repos[repo];
        let (owner, branch) = head.split_once(':').unwrap_or((target.owner(), head));
        let is_fork = |other: &usize| self.repos[*other].parent == Some(repo) && self.repos[*other].owner() == owner;
        let source = if owner == target.owner() { Some(repo) } else { (0..self.repos.len()).find(is_fork) };
        let found = source.and_then(|source| Some((source, self.repos[source].branches.get(branch)?.clone())));
        let (source, head) = found.ok_or_else(|| Response::invalid("head is invalid"))?;
        let base_sha = target.branches.get(base).ok_or_else(|| Response::invalid("base is invalid"))?.clone();
        if target
            .pulls
            .values()
            .any(|pull| pull.open && pull.source == source && pull.branch == branch && pull.base == base)
        {
            return Err(Response::invalid(format!("A pull request already exists for {owner}:{branch}.")));
        }
        if self.repos[source].git.commits(&base_sha, &head)?.is_empty() {
            return Err(Response::invalid(format!("No commits between {base} and {branch}")));
        }
        let (number, author, branch, base) = (issue.number, issue.author.clone(), branch.into(), base.into());
        let maintainer_can_modify = source != repo;
        let pull =
            Pull { issue, source, branch, head, base, base_sha, draft, maintainer_can_modify, ..Pull::default() };
        self.repos[repo].pulls.insert(number, pull);
        self.publish_head(repo, number)?;
        self.touch(repo, number, &author, "opened").map(|()| number)
    }

    pub fn set_open(&mut self, repo: usize, number: u64, by: &str, open: bool, reason: Option<&str>) -> Outcome<()> {
        if self.repos[repo].issue(number)?.open == open {
            return Ok(());
        }
        let action = if open { "reopened" } else { "closed" };
        let mut reason = Some(reason.unwrap_or(if open { "reopened" } else { "completed" }).to_owned());
        if let Ok(pull) = self.repos[repo].pull(number) {
            let tips =
                self.repos[pull.source].branches.get(&pull.branch).zip(self.repos[repo].branches.get(&pull.base));
            match tips.filter(|_| pull.merged.is_none()).map(|(head, base)| (head.clone(), base.clone())) {
                _ if !open => self.dequeue(repo, number, by)?,
                None => return Err(Response::invalid("state cannot be changed. It is merged, or a branch is gone.")),
                Some(tips) => {
                    let pull = self.repos[repo].pull_mut(number)?;
                    (pull.head, pull.base_sha) = tips;
                    self.publish_head(repo, number)?;
                }
            }
            reason = None;
        }
        self.note(repo, number, by, action, json!({ "state_reason": reason }))?;
        let issue = self.repos[repo].issue_mut(number)?;
        (issue.open, issue.state_reason) = (open, reason);
        (issue.closed, issue.closed_by) = (!open).then(|| (now(), by.to_owned())).unzip();
        self.touch(repo, number, by, action)
    }

    pub fn set_draft(&mut self, repo: usize, number: u64, by: &str, draft: bool) -> Outcome<()> {
        let pull = self.repos[repo].pull_mut(number)?;
        if !pull.open {
            return Err(Response::error(422, "Pull request is closed"));
        }
        if std::mem::replace(&mut pull.draft, draft) == draft {
            return Ok(());
        }
        self.dequeue(repo, number, by)?;
        self.note(repo, number, by, if draft { "convert_to_draft" } else { "ready_for_review" }, json!({}))?;
        self.touch(repo, number, by, if draft { "converted_to_draft" } else { "ready_for_review" })
    }

    /// False if that changes nothing.
    pub fn set_label(&mut self, repo: usize, number: u64, by: &str, label: &str, present: bool) -> Outcome<bool> {
        let labels = &mut self.repos[repo].issue_mut(number)?.labels;
        let changed = if present { labels.insert(label.into()) } else { labels.remove(label) };
        if changed {
            let action = if present { "labeled" } else { "unlabeled" };
            self.note(repo, number, by, action, json!({ "label": { "name": label, "color": "ededed" } }))?;
            self.touch(repo, number, by, action)?;
        }
        Ok(changed)
    }

    fn new_comment(&mut self, author: &str, body: &str, review: Option<u64>) -> Comment {
        Comment { id: self.next_id(), author: author.into(), body: body.into(), created: now(), review }
    }

    pub fn comment(&mut self, repo: usize, number: u64, author: &str, body: &str) -> Outcome<Comment> {
        let comment = self.new_comment(author, body, None);
        let shown = self.view(repo).comment(number, &comment);
        let entry = merge(shown.clone(), json!({ "event": "commented", "actor": self.user(author) }));
        let issue = self.repos[repo].issue_mut(number)?;
        issue.comments.push(comment.clone());
        issue.timeline.push(entry);
        self.touch_with(repo, number, author, "issue_comment", json!({ "action": "created", "comment": shown }))?;
        Ok(comment)
    }

    /// `event` is `APPROVE`, `REQUEST_CHANGES` or `COMMENT`. Without one the review stays pending.
    pub fn review(
        &mut self,
        repo: usize,
        number: u64,
        author: &str,
        event: Option<&str>,
        body: &str,
        commit: Option<String>,
    ) -> Outcome<Review> {
        let id = self.next_id();
        let pull = self.repos[repo].pull_mut(number)?;
        let state = match event {
            Some("APPROVE") if pull.author == author => {
                return Err(Response::unprocessable("Can not approve your own pull request"));
            }
            Some("REQUEST_CHANGES") if pull.author == author => {
                return Err(Response::unprocessable("Can not request changes on your own pull request"));
            }
            Some("APPROVE") => "APPROVED",
            Some("REQUEST_CHANGES") => "CHANGES_REQUESTED",
            Some("COMMENT") => "COMMENTED",
            Some(_) => return Err(Response::unprocessable("event must be APPROVE, REQUEST_CHANGES or COMMENT")),
            None => "PENDING",
        };
        let commit = commit.unwrap_or_else(|| pull.head.clone());
        let review = Review { id, author: author.into(), state, body: body.into(), commit, created: now() };
        pull.reviews.push(review.clone());
        if event.is_some() {
            pull.requested_users.remove(author);
            let shown = self.view(repo).review(number, &review);
            self.repos[repo].issue_mut(number)?.timeline.push(merge(shown.clone(), json!({ "event": "reviewed" })));
            self.touch_with(
                repo,
                number,
                author,
                "pull_request_review",
                json!({ "action": "submitted", "review": shown }),
            )?;
        }
        Ok(review)
    }

    pub fn start_thread(
        &mut self,
        repo: usize,
        number: u64,
        review: &Review,
        path: &str,
        line: u64,
        body: &str,
    ) -> Outcome<Thread> {
        let comment = self.new_comment(&review.author, body, Some(review.id));
        let (id, commit) = (format!("PRRT_{}", comment.id), review.commit.clone());
        let thread = Thread { id, path: path.into(), line, commit, resolved: false, comments: vec![comment] };
        self.repos[repo].pull_mut(number)?.threads.push(thread.clone());
        self.announce_last_comment(repo, number, &thread).map(|()| thread)
    }

    /// `first` is the comment that began the thread. Gives the thread, with the reply at its end.
    pub fn reply(&mut self, repo: usize, number: u64, author: &str, first: u64, body: &str) -> Outcome<Thread> {
        let place = self.repos[repo].pull(number)?.threads.iter().position(|thread| thread.comments[0].id == first);
        let place = place.ok_or_else(Response::not_found)?;
        // GitHub wraps each reply in an empty review.
        let review = self.review(repo, number, author, Some("COMMENT"), "", None)?;
        let comment = self.new_comment(author, body, Some(review.id));
        let thread = &mut self.repos[repo].pull_mut(number)?.threads[place];
        thread.comments.push(comment);
        let thread = thread.clone();
        self.announce_last_comment(repo, number, &thread).map(|()| thread)
    }

    fn announce_last_comment(&mut self, repo: usize, number: u64, thread: &Thread) -> Outcome<()> {
        let comment = thread.last();
        let shown = self.view(repo).thread_comment(self.repos[repo].pull(number)?, thread, comment);
        let details = json!({ "action": "created", "comment": shown });
        self.touch_with(repo, number, &comment.author, "pull_request_review_comment", details)
    }

    /// It leaves the pull request's `updated_at` alone, so that a change probe misses it.
    pub fn set_resolved(&mut self, repo: usize, number: u64, by: &str, id: &str, resolved: bool) -> Outcome<()> {
        let thread = self.repos[repo].pull_mut(number)?.threads.iter_mut().find(|thread| thread.id == id);
        let thread = thread.ok_or_else(Response::not_found)?;
        thread.resolved = resolved;
        let thread = thread.clone();
        self.notify(repo, by, "pull_request_review_thread", |state| {
            let (view, pull) = (state.view(repo), &state.repos[repo].pulls[&number]);
            let comments: Value = thread.comments.iter().map(|comment| view.thread_comment(pull, &thread, comment)).collect();
            let action = if resolved { "resolved" } else { "unresolved" };
            json!({ "action": action, "thread": { "node_id": id, "comments": comments }, "pull_request": view.pull(pull) })
        });
        Ok(())
    }

    /// It takes the place of an unfinished check that has the same id.
    pub fn put_check(&mut self, repo: usize, mut check: CheckRun) -> CheckRun {
        if check.id == 0 {
            (check.id, check.created) = (self.next_id(), now());
        }
        self.repos[repo].put_check(check.clone());
        self.notify(repo, &format!("{}[bot]", check.app.0), "check_run", |state| {
            json!({ "action": if check.is_pending() { "created" } else { "completed" }, "check_run": state.view(repo).check(&check) })
        });
        check
    }

    /// The failed jobs are queued again, until a story finishes them.
    pub fn rerun(&mut self, repo: usize, id: u64, by: &str) -> Outcome<()> {
        let place = self.repos[repo].runs.iter().position(|run| run.id == id).ok_or_else(Response::not_found)?;
        let jobs = self.repos[repo].jobs(&self.repos[repo].runs[place]);
        let failed: Vec<_> = jobs.into_iter().filter(|job| !job.has_passed()).cloned().collect();
        if failed.is_empty() || failed.iter().any(CheckRun::is_pending) {
            return Err(Response::error(403, "This workflow run is still running, or has no failed job"));
        }
        let run = &mut self.repos[repo].runs[place];
        run.earlier.push(std::mem::replace(&mut run.triggered_by, by.into()));
        run.attempt += 1;
        let attempt = run.attempt;
        for job in failed {
            self.put_check(repo, CheckRun { id: 0, outcome: "queued".into(), log: String::new(), attempt, ..job });
        }
        Ok(())
    }
}

impl Thread {
    pub fn last(&self) -> &Comment {
        self.comments.last().expect("a thread is never empty")
    }
}
