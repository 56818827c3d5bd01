//! The state as REST shows it, with every field that the official description requires.

use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::http::{Outcome, escape};
use super::state::{App, CheckRun, Comment, Issue, Pull, Repo, Review, State, Thread};

const USER_LINKS: &str =
    "avatar followers following gists starred subscriptions organizations repos events received_events";
const REPOSITORY_LINKS: &str = "archive assignees blobs branches collaborators comments commits compare contents \
    contributors deployments downloads events forks git_commits git_refs git_tags issue_comment issue_events issues keys \
    labels languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags \
    teams trees hooks";

pub fn time(seconds: i64) -> String {
    OffsetDateTime::from_unix_timestamp(seconds).ok().and_then(|time| time.format(&Rfc3339).ok()).unwrap_or_default()
}

/// The fields of both objects.
pub fn merge(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

/// `NAME_url` for each name. Nothing that we test follows these.
pub fn links(base: &str, names: &str) -> Value {
    names.split(' ').map(|name| (format!("{name}_url"), format!("{base}/{name}"))).collect()
}

/// The same value under each name.
pub fn each(names: &str, value: Value) -> Value {
    names.split(' ').map(|name| (name, value.clone())).collect()
}

fn reactions(base: &str) -> Value {
    merge(
        each("total_count +1 -1 laugh confused heart hooray eyes rocket", 0.into()),
        json!({ "url": format!("{base}/reactions") }),
    )
}

/// For things that are known by name alone.
pub fn id_of(name: &str) -> u32 {
    name.bytes().fold(7, |id: u32, byte| id.wrapping_mul(31).wrapping_add(byte.into())) >> 1
}

impl State {
    pub fn user(&self, login: &str) -> Value {
        let (id, url) = (id_of(login), format!("{}/users/{}", self.api(), escape(login)));
        let user = json!({
            "login": login, "id": id, "node_id": format!("U_{id}"), "gravatar_id": "", "url": url, "site_admin": false,
            "html_url": format!("{}/{}", self.web, escape(login)), "type": if login.ends_with("[bot]") { "Bot" } else { "User" },
        });
        merge(user, links(&url, USER_LINKS))
    }

    pub fn integration(&self, slug: &str, id: u64) -> Value {
        json!({
            "id": id, "slug": slug, "node_id": format!("A_{id}"), "owner": self.user("operator"), "name": slug,
            "description": null, "external_url": self.web, "html_url": format!("{}/github-apps/{slug}", self.web),
            "created_at": time(0), "updated_at": time(0), "permissions": {}, "events": [],
        })
    }

    /// An App that no manifest made asks for what it was last installed with.
    pub fn app(&self, app: &App) -> Value {
        let installed = self.installations.iter().rfind(|installation| self.apps[installation.app].id == app.id);
        let permissions =
            app.manifest.get("default_permissions").cloned().or(installed.map(|it| json!(it.permissions)));
        let own = json!({ "client_id": app.client_id, "permissions": permissions.unwrap_or(json!({})) });
        merge(self.integration(&app.slug, app.id), own)
    }

    pub fn view(&self, index: usize) -> View<'_> {
        let repo = &self.repos[index];
        View {
            state: self,
            index,
            repo,
            api: format!("{}/repos/{}", self.api(), repo.name),
            web: format!("{}/{}", self.web, repo.name),
        }
    }
}

/// One repository, with its addresses.
pub struct View<'a> {
    pub state: &'a State,
    pub index: usize,
    pub repo: &'a Repo,
    pub api: String,
    pub web: String,
}

impl View<'_> {
    pub fn repository(&self) -> Value {
        let (repo, created) = (self.repo, time(self.repo.created));
        let own = json!({
            "id": repo.id, "node_id": format!("R_{}", repo.id), "name": repo.short_name(), "full_name": repo.name,
            "owner": self.state.user(repo.owner()), "private": repo.private, "fork": repo.parent.is_some(),
            "visibility": if repo.private { "private" } else { "public" },
            "html_url": self.web, "url": self.api, "default_branch": repo.default_branch, "archived": repo.archived,
        });
        let constant = [
            links(&self.api, REPOSITORY_LINKS),
            each("clone_url git_url ssh_url svn_url", format!("{}.git", self.web).into()),
            each("created_at updated_at pushed_at", created.into()),
            each("description mirror_url homepage language license", Value::Null),
            each(
                "forks forks_count stargazers_count watchers watchers_count size open_issues open_issues_count",
                0.into(),
            ),
            each("subscribers_count network_count", 0.into()),
            each("has_projects has_wiki has_pages has_discussions has_downloads disabled", false.into()),
            each("has_issues", true.into()),
            each("topics", json!([])),
        ];
        constant.into_iter().fold(own, merge)
    }

    /// With what this user may do.
    pub fn repository_for(&self, login: &str) -> Value {
        let (admin, push) = (self.repo.role(login) == Some("admin"), self.repo.has_writer(login));
        merge(self.repository(), json!({ "permissions": { "admin": admin, "push": push, "pull": true } }))
    }

    pub fn association(&self, login: &str) -> &'static str {
        match self.repo.role(login) {
            _ if login == self.repo.owner() => "OWNER",
            Some(_) => "COLLABORATOR",
            None => "NONE",
        }
    }

    pub fn page_of(&self, number: u64) -> String {
        format!("{}/{}/{number}", self.web, if self.repo.pulls.contains_key(&number) { "pull" } else { "issues" })
    }

    pub fn label(&self, name: &str) -> Value {
        json!({
            "id": id_of(name), "node_id": format!("LA_{}", id_of(name)), "url": format!("{}/labels/{}", self.api, escape(name)),
            "name": name, "description": "", "color": "ededed", "default": false, "archived_at": null, "archived_by": null,
        })
    }

    pub fn labels(&self, issue: &Issue) -> Value {
        issue.labels.iter().map(|name| self.label(name)).collect()
    }

    pub fn team(&self, slug: &str) -> Value {
        let url = format!("{}/teams/{}", self.state.api(), id_of(slug));
        let team = json!({
            "id": id_of(slug), "node_id": format!("T_{}", id_of(slug)), "name": slug, "slug": slug, "description": null,
            "permission": "pull", "url": url, "type": "organization", "parent": null,
        });
        merge(team, links(&url, "html members repositories"))
    }

    /// What issues and pull requests share.
    fn topic(&self, issue: &Issue) -> Value {
        json!({
            "number": issue.number, "html_url": self.page_of(issue.number), "title": issue.title,
            "state": if issue.open { "open" } else { "closed" }, "body": Some(&issue.body).filter(|body| !body.is_empty()),
            "user": self.state.user(&issue.author), "author_association": self.association(&issue.author),
            "labels": self.labels(issue), "assignee": issue.assignees.first().map(|login| self.state.user(login)),
            "assignees": issue.assignees.iter().map(|login| self.state.user(login)).collect::<Value>(),
            "milestone": null, "locked": false, "active_lock_reason": null,
            "created_at": time(issue.created), "updated_at": time(issue.updated), "closed_at": issue.closed.map(time),
        })
    }

    pub fn issue(&self, issue: &Issue) -> Value {
        let url = format!("{}/issues/{}", self.api, issue.number);
        let mut shown = json!({
            "id": issue.id, "node_id": self.repo.node_id(issue.number), "url": url, "repository_url": self.api,
            "comments": issue.comments.len(), "state_reason": issue.state_reason, "reactions": reactions(&url),
            "closed_by": issue.closed_by.as_ref().map(|login| self.state.user(login)),
        });
        if self.repo.pulls.contains_key(&issue.number) {
            let pull = json!({ "url": format!("{}/pulls/{}", self.api, issue.number), "html_url": self.page_of(issue.number) });
            shown["pull_request"] = merge(pull, links(&self.page_of(issue.number), "diff patch"));
        }
        merge(merge(shown, links(&url, "labels comments events")), self.topic(issue))
    }

    fn side(&self, branch: &str, sha: &str) -> Value {
        let owner = self.repo.owner();
        let mut side =
            json!({ "label": format!("{owner}:{branch}"), "ref": branch, "sha": sha, "user": self.state.user(owner) });
        side["repo"] = self.repository();
        side
    }

    /// As in a list.
    pub fn pull(&self, pull: &Pull) -> Value {
        let url = format!("{}/pulls/{}", self.api, pull.number);
        let mut shown = json!({
            // Not the id of its issue.
            "id": pull.id + 1_000_000_000, "node_id": self.repo.node_id(pull.number), "url": url, "draft": pull.draft,
            "merged_at": pull.merged.as_ref().and(pull.closed).map(time), "auto_merge": null,
            "merge_commit_sha": pull.merged.as_ref().map(|merged| &merged.commit),
            "requested_reviewers": pull.requested_users.iter().map(|login| self.state.user(login)).collect::<Value>(),
            "requested_teams": pull.requested_teams.iter().map(|slug| self.team(slug)).collect::<Value>(),
            "_links": each("comments commits statuses html issue review_comments review_comment self", json!({ "href": url })),
        });
        shown["head"] = self.state.view(pull.source).side(&pull.branch, &pull.head);
        shown["base"] = self.side(&pull.base, &pull.base_sha);
        if let Some(bottom) = pull.stack.first().and_then(|number| self.repo.pulls.get(number)) {
            let position = pull.stack.iter().take_while(|&&number| number != pull.number).count() + 1;
            shown["stack"] = json!({
                "id": bottom.id, "number": bottom.number, "size": pull.stack.len(), "position": position,
                "base": { "ref": bottom.base, "sha": bottom.base_sha },
            });
        }
        let links = links(&url, "diff patch issue commits review_comments review_comment comments statuses");
        merge(merge(shown, links), self.topic(pull))
    }

    pub fn whole_pull(&self, pull: &Pull) -> Outcome<Value> {
        let changes = self.repo.git.changes(&pull.base_sha, &pull.head)?;
        let more = json!({
            "merged": pull.merged.is_some(), "merged_by": pull.merged.as_ref().map(|merged| self.state.user(&merged.by)),
            "mergeable": self.state.mergeable(self.index, pull), "mergeable_state": self.state.merge_state(self.index, pull),
            "comments": pull.comments.len(), "maintainer_can_modify": pull.maintainer_can_modify,
            "review_comments": pull.threads.iter().map(|thread| thread.comments.len()).sum::<usize>(),
            "commits": self.repo.git.commits(&pull.base_sha, &pull.head)?.len(), "changed_files": changes.len(),
            "additions": changes.iter().map(|change| change.additions).sum::<u64>(),
            "deletions": changes.iter().map(|change| change.deletions).sum::<u64>(),
        });
        Ok(merge(self.pull(pull), more))
    }

    fn remark(&self, comment: &Comment) -> Value {
        json!({
            "id": comment.id, "body": comment.body, "user": self.state.user(&comment.author),
            "author_association": self.association(&comment.author), "reactions": reactions(&self.api),
            "created_at": time(comment.created), "updated_at": time(comment.created),
        })
    }

    pub fn comment(&self, number: u64, comment: &Comment) -> Value {
        let (id, api) = (comment.id, &self.api);
        let own = json!({
            "node_id": format!("IC_{id}"), "url": format!("{api}/issues/comments/{id}"), "issue_url": format!("{api}/issues/{number}"),
            "html_url": format!("{}#issuecomment-{id}", self.page_of(number)), "performed_via_github_app": null,
        });
        merge(self.remark(comment), own)
    }

    /// Where the thread's line is now. Absent once the head no longer has it, which makes the thread outdated.
    pub fn line_of(&self, pull: &Pull, thread: &Thread) -> Option<u64> {
        let [then, now] = [&thread.commit, &pull.head].map(|commit| self.repo.git.file(commit, &thread.path));
        if then == now {
            return Some(thread.line);
        }
        let (then, now) = then.zip(now)?;
        let text = then.lines().nth(thread.line.checked_sub(1)? as usize)?;
        let places = (1..).zip(now.lines()).filter(|(_, line)| *line == text);
        places.map(|(place, _)| place).min_by_key(|place: &u64| place.abs_diff(thread.line))
    }

    pub fn thread_comment(&self, pull: &Pull, thread: &Thread, comment: &Comment) -> Value {
        let (id, url) = (comment.id, format!("{}/pulls/comments/{}", self.api, comment.id));
        let mut own = json!({
            "node_id": format!("PRRC_{id}"), "url": url, "pull_request_review_id": comment.review, "path": thread.path,
            "diff_hunk": self.repo.git.patch(&pull.base_sha, &thread.commit, &thread.path), "side": "RIGHT",
            "commit_id": thread.commit, "original_commit_id": thread.commit, "original_line": thread.line,
            "position": thread.line, "original_position": thread.line,
            "start_line": null, "original_start_line": null, "start_side": null,
            "html_url": format!("{}#discussion_r{id}", self.page_of(pull.number)),
            "pull_request_url": format!("{}/pulls/{}", self.api, pull.number),
            "_links": each("self html pull_request", json!({ "href": url })),
        });
        if let Some(line) = self.line_of(pull, thread) {
            own["line"] = line.into();
        }
        if id != thread.comments[0].id {
            own["in_reply_to_id"] = thread.comments[0].id.into();
        }
        merge(self.remark(comment), own)
    }

    pub fn review(&self, number: u64, review: &Review) -> Value {
        let page = format!("{}#pullrequestreview-{}", self.page_of(number), review.id);
        json!({
            "id": review.id, "node_id": format!("PRR_{}", review.id), "user": self.state.user(&review.author),
            "body": review.body, "state": review.state, "commit_id": review.commit, "submitted_at": time(review.created),
            "html_url": page, "pull_request_url": format!("{}/pulls/{number}", self.api),
            "author_association": self.association(&review.author), "_links": each("html pull_request", json!({ "href": page })),
        })
    }

    /// What a check run and a job share.
    pub fn progress(&self, check: &CheckRun) -> Value {
        let (id, is_done) = (check.id, !check.is_pending());
        let page = match check.run {
            Some(run) => format!("{}/actions/runs/{run}/job/{id}", self.web),
            None => format!("{}/runs/{id}", self.web),
        };
        json!({
            "id": id, "node_id": format!("CR_{id}"), "head_sha": check.sha, "name": check.name, "html_url": page,
            "status": if is_done { "completed" } else { &check.outcome }, "conclusion": is_done.then_some(&check.outcome),
            "started_at": time(check.created), "completed_at": is_done.then(|| time(check.created)),
        })
    }

    pub fn check(&self, check: &CheckRun) -> Value {
        let (url, progress) = (format!("{}/check-runs/{}", self.api, check.id), self.progress(check));
        let own = json!({
            "url": url, "details_url": progress["html_url"], "external_id": check.external_id.as_deref().unwrap_or_default(), "pull_requests": [],
            "check_suite": { "id": check.run.unwrap_or(check.app.1) }, "app": self.state.integration(&check.app.0, check.app.1),
            "output": {
                "title": check.title, "summary": check.summary, "text": null,
                "annotations_count": 0, "annotations_url": format!("{url}/annotations"),
            },
        });
        merge(progress, own)
    }

    pub fn commit(&self, sha: &str) -> Outcome<Value> {
        let [tree, parents, author, author_email, committer, committer_email, date, message] =
            self.repo.git.describe(sha, ["%T", "%P", "%an", "%ae", "%cn", "%ce", "%ct", "%B"])?;
        let (date, url) = (time(date.parse().unwrap_or(0)), |sha: &str| format!("{}/commits/{sha}", self.api));
        let account = |name: &str, email: &str| (email == super::git::email(name)).then(|| self.state.user(name));
        Ok(json!({
            "sha": sha, "node_id": format!("C_{sha}"), "url": url(sha), "html_url": format!("{}/commit/{sha}", self.web),
            "comments_url": format!("{}/comments", url(sha)),
            "author": account(&author, &author_email), "committer": account(&committer, &committer_email),
            "parents": parents.split_whitespace().map(|sha| json!({ "sha": sha, "url": url(sha), "html_url": url(sha) })).collect::<Value>(),
            "commit": {
                "url": url(sha), "message": message, "comment_count": 0,
                "verification": merge(json!({ "verified": false, "reason": "unsigned" }), each("signature payload verified_at", Value::Null)),
                "author": { "name": author, "email": author_email, "date": date },
                "committer": { "name": committer, "email": committer_email, "date": date },
                "tree": { "sha": tree, "url": format!("{}/git/trees/{tree}", self.api) },
            },
        }))
    }

    pub fn files(&self, base: &str, head: &str) -> Outcome<Vec<Value>> {
        let changes = self.repo.git.changes(base, head)?.into_iter().map(|change| {
            let file = json!({
                "sha": null, "filename": change.path, "status": change.status, "patch": self.repo.git.patch(base, head, &change.path),
                "additions": change.additions, "deletions": change.deletions, "changes": change.additions + change.deletions,
            });
            merge(file, each("blob_url raw_url contents_url", format!("{}/blob/{head}/{}", self.web, escape(&change.path)).into()))
        });
        Ok(changes.collect())
    }
}
