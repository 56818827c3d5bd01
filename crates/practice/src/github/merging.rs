//! Whether a pull request may merge, and merging it: directly, in the background or through the queue.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::http::{Outcome, Response};
use super::state::{Merged, Pull, Repo, State};

pub const HEAD_MOVED: &str = "Head branch was modified. Review and try the merge again.";

#[derive(Clone, Default)]
pub struct Order {
    pub by: String,
    /// `merge`, `squash` or `rebase`. Anything else is `merge`.
    pub method: String,
    pub head: Option<String>,
    pub title: Option<String>,
    pub message: Option<String>,
    /// Uses a bypass, if `by` holds one.
    pub bypass: bool,
}

pub struct AsyncMerge {
    pub uuid: String,
    pub repo: usize,
    pub number: u64,
    /// `default`, `direct_merge` or `merge_queue`.
    pub action: String,
    pub order: Order,
    pub result: Option<Value>,
}

impl Repo {
    pub fn lets_bypass(&self, branch: &str, login: &str) -> bool {
        self.rules_of(branch).app_bypass && login.ends_with("[bot]")
    }

    pub fn is_mergeable(&self, pull: &Pull) -> bool {
        self.git.merged_tree(&pull.base_sha, &pull.head).is_some()
    }

    /// The name of each check and status on a commit, and whether it has passed.
    fn verdicts(&self, sha: &str) -> Vec<(&str, bool)> {
        let checks = self.latest_checks(sha).into_iter().map(|check| (check.name.as_str(), check.has_passed()));
        let statuses = self.statuses.get(sha).into_iter().flatten();
        checks.chain(statuses.map(|(context, status)| (context.as_str(), status.state == "success"))).collect()
    }

    /// Absent where no review is required. Only the last verdict of each writer counts.
    pub fn review_decision(&self, pull: &Pull) -> Option<&'static str> {
        let verdicts = pull.reviews.iter().filter(|review| matches!(review.state, "APPROVED" | "CHANGES_REQUESTED"));
        let counted = verdicts.filter(|review| self.has_writer(&review.author) || review.author.ends_with("[bot]"));
        let last: BTreeMap<_, _> = counted.map(|review| (&review.author, review.state)).collect();
        match self.rules_of(&pull.base).required_approvals {
            0 => None,
            _ if last.values().any(|state| *state == "CHANGES_REQUESTED") => Some("CHANGES_REQUESTED"),
            required if last.len() >= required => Some("APPROVED"),
            _ => Some("REVIEW_REQUIRED"),
        }
    }

    /// The merge state that a rule causes, and GitHub's words for it.
    fn obstacle(&self, pull: &Pull) -> Option<(&'static str, String)> {
        let (rules, verdicts) = (self.rules_of(&pull.base), self.verdicts(&pull.head));
        let passes = |name: &str| verdicts.contains(&(name, true)) && !verdicts.contains(&(name, false));
        if let Some(name) = rules.required_checks.iter().find(|name| !passes(name)) {
            Some(("blocked", format!("Required status check \"{name}\" has not succeeded.")))
        } else if self.review_decision(pull).is_some_and(|decision| decision != "APPROVED") {
            Some((
                "blocked",
                format!(
                    "At least {} approving review is required by reviewers with write access.",
                    rules.required_approvals
                ),
            ))
        } else if rules.resolved_threads && pull.threads.iter().any(|thread| !thread.resolved) {
            Some(("blocked", "A conversation must be resolved before this pull request can be merged.".into()))
        } else if rules.up_to_date
            && !self.git.commits(&pull.head, &pull.base_sha).is_ok_and(|lacking| lacking.is_empty())
        {
            Some(("behind", "The head branch is not up to date with the base branch.".into()))
        } else {
            None
        }
    }

    /// What stops a merge whatever the caller may bypass.
    fn require_ready(&self, pull: &Pull, head: Option<&str>) -> Outcome<()> {
        if !pull.open {
            Err(Response::error(405, "Pull Request is not mergeable"))
        } else if head.is_some_and(|head| head != pull.head) {
            Err(Response::error(409, HEAD_MOVED))
        } else if pull.draft {
            Err(Response::error(405, "Pull Request is still a draft"))
        } else if !self.is_mergeable(pull) {
            Err(Response::error(405, "Pull Request has merge conflicts"))
        } else {
            Ok(())
        }
    }
}

impl State {
    /// Absent while it is not known.
    pub fn mergeable(&self, repo: usize, pull: &Pull) -> Option<bool> {
        (pull.open && !self.hides_mergeability).then(|| self.repos[repo].is_mergeable(pull))
    }

    /// As REST spells it.
    pub fn merge_state(&self, repo: usize, pull: &Pull) -> &'static str {
        let is_green = || self.repos[repo].verdicts(&pull.head).iter().all(|(_, passed)| *passed);
        match (self.mergeable(repo, pull), self.repos[repo].obstacle(pull)) {
            (None, _) => "unknown",
            (Some(false), _) => "dirty",
            _ if pull.draft => "draft",
            (_, Some((state, _))) => state,
            _ if is_green() => "clean",
            _ => "unstable",
        }
    }

    pub fn merge(&mut self, repo: usize, number: u64, order: &Order) -> Outcome<String> {
        let target = &self.repos[repo];
        let pull = target.pull(number)?;
        target.require_ready(pull, order.head.as_deref())?;
        let queue =
            target.rules_of(&pull.base).merge_queue.then(|| "Changes must be made through the merge queue".to_owned());
        match target.obstacle(pull).map(|(_, why)| why).or(queue) {
            Some(why) if !(order.bypass && target.lets_bypass(&pull.base, &order.by)) => {
                Err(Response::error(405, format!("Repository rule violations found\n\n{why}")))
            }
            violation => self.land(repo, number, order, violation.is_some()),
        }
    }

    fn land(&mut self, repo: usize, number: u64, order: &Order, bypassed: bool) -> Outcome<String> {
        let (git, pull) = (&self.repos[repo].git, self.repos[repo].pull(number)?.clone());
        let conflict = || Response::error(405, "Pull Request has merge conflicts");
        let tree = git.merged_tree(&pull.base_sha, &pull.head).ok_or_else(conflict)?;
        let words = |title: String, message: &str| {
            format!("{}\n\n{}", order.title.as_ref().unwrap_or(&title), order.message.as_deref().unwrap_or(message))
        };
        let commit = match order.method.as_str() {
            "rebase" => git
                .rebase(&pull.base_sha, &pull.head)?
                .ok_or_else(|| Response::error(405, "This branch can't be rebased"))?,
            "squash" => git.commit(
                &tree,
                &[&pull.base_sha],
                &pull.author,
                words(format!("{} (#{number})", pull.title), "").trim_end(),
            )?,
            _ => {
                let title =
                    format!("Merge pull request #{number} from {}/{}", self.repos[pull.source].owner(), pull.branch);
                git.commit(&tree, &[&pull.base_sha, &pull.head], &order.by, &words(title, &pull.title))?
            }
        };
        git.set_branch(&pull.base, &commit)?;
        let merged = Merged { by: order.by.clone(), commit: commit.clone(), method: order.method.clone(), bypassed };
        let landed = self.repos[repo].pull_mut(number)?;
        (landed.merged, landed.queued_by) = (Some(merged), None);
        self.note(repo, number, &order.by, "merged", json!({ "commit_id": commit }))?;
        self.set_open(repo, number, &order.by, false, None)?;
        if pull.base == self.repos[repo].default_branch {
            for issue in closed_by(&pull.body) {
                if self.repos[repo].issues.contains_key(&issue) {
                    self.set_open(repo, issue, &order.by, false, None)?;
                }
            }
        }
        self.sync(repo, &order.by).map(|_| commit)
    }

    pub fn update_branch(&mut self, repo: usize, number: u64, by: &str, expected: Option<&str>) -> Outcome<()> {
        let (git, pull) = (&self.repos[repo].git, self.repos[repo].pull(number)?);
        let refuse = |why: &str| Response::error(422, why);
        if expected.is_some_and(|head| head != pull.head) {
            return Err(refuse("expected head sha didn't match current head ref."));
        }
        if !pull.open || git.commits(&pull.head, &pull.base_sha)?.is_empty() {
            return Err(refuse("There are no new commits on the base branch."));
        }
        let tree = git
            .merged_tree(&pull.base_sha, &pull.head)
            .ok_or_else(|| refuse("merge conflict between base and head"))?;
        let message = format!("Merge branch '{}' into {}", pull.base, pull.branch);
        let commit = git.commit(&tree, &[&pull.head, &pull.base_sha], by, &message)?;
        self.repos[pull.source].git.set_branch(&pull.branch, &commit)?;
        self.sync(pull.source, by).map(drop)
    }

    pub fn enqueue(&mut self, repo: usize, number: u64, by: &str, head: Option<&str>) -> Outcome<()> {
        let (entry, target) = (self.next_id(), &mut self.repos[repo]);
        let pull = target.pull(number)?;
        target.require_ready(pull, head)?;
        let refusal = match target.obstacle(pull) {
            _ if !target.rules_of(&pull.base).merge_queue => Some("The base branch has no merge queue".into()),
            _ if pull.queued_by.is_some() => Some("Pull request is already in the queue".into()),
            obstacle => obstacle.map(|(_, why)| why),
        };
        if let Some(why) = refusal {
            return Err(Response::error(422, why));
        }
        let pull = target.pull_mut(number)?;
        (pull.queued_by, pull.queue_entry) = (Some(by.into()), entry);
        self.note(repo, number, by, "added_to_merge_queue", json!({}))?;
        self.touch(repo, number, by, "enqueued")
    }

    pub fn dequeue(&mut self, repo: usize, number: u64, by: &str) -> Outcome<()> {
        if self.repos[repo].pull_mut(number)?.queued_by.take().is_none() {
            return Ok(());
        }
        self.note(repo, number, by, "removed_from_merge_queue", json!({}))?;
        self.touch(repo, number, by, "dequeued")
    }

    /// Merges in the order of arrival, and ejects what conflicts.
    pub fn run_queue(&mut self, repo: usize) -> Outcome<Vec<u64>> {
        let pulls = self.repos[repo].pulls.values();
        let queue: BTreeMap<_, _> =
            pulls.filter_map(|pull| Some((pull.queue_entry, (pull.number, pull.queued_by.clone()?)))).collect();
        let mut merged = vec![];
        for (number, by) in queue.into_values() {
            match self.land(repo, number, &Order { by, method: "merge".into(), ..Order::default() }, false) {
                Ok(_) => merged.push(number),
                Err(_) => self.dequeue(repo, number, "github-merge-queue[bot]")?,
            }
        }
        Ok(merged)
    }

    pub fn finish_async_merges(&mut self) {
        let mut merges = std::mem::take(&mut self.async_merges);
        for merge in merges.iter_mut().filter(|merge| merge.result.is_none()) {
            let failed = |refusal: Response| json!({ "status": "failed", "details": { "message": refusal.message() } });
            merge.result = Some(self.merge_in_background(merge).unwrap_or_else(failed));
        }
        self.async_merges = merges;
    }

    fn merge_in_background(&mut self, AsyncMerge { repo, number, action, order, .. }: &AsyncMerge) -> Outcome<Value> {
        let (target, repo, number) = (&self.repos[*repo], *repo, *number);
        let pull = target.pull(number)?.clone();
        if action == "merge_queue" || action == "default" && target.rules_of(&pull.base).merge_queue {
            self.enqueue(repo, number, &order.by, order.head.as_deref())?;
            return Ok(
                json!({ "status": "enqueued", "details": { "message": "Pull request is in the merge queue." } }),
            );
        }
        target.require_ready(&pull, order.head.as_deref())?;
        // A stacked pull request takes those below it along, whatever their heads are.
        let trunk = target.pull(*pull.stack.first().unwrap_or(&number))?.base.clone();
        for &below in pull.stack.iter().take_while(|&&member| member != number) {
            if self.repos[repo].pull(below)?.open {
                self.retarget(repo, below, &trunk)?;
                self.merge(repo, below, &Order { head: None, ..order.clone() })?;
            }
        }
        self.retarget(repo, number, &trunk)?;
        let sha = self.merge(repo, number, order)?;
        Ok(json!({ "status": "merged", "details": { "message": "Pull request was merged.", "sha": sha } }))
    }

    pub fn retarget(&mut self, repo: usize, number: u64, base: &str) -> Outcome<()> {
        let tip = self.repos[repo].branches.get(base).cloned().ok_or_else(|| Response::invalid("base is invalid"))?;
        let pull = self.repos[repo].pull_mut(number)?;
        (pull.base, pull.base_sha) = (base.into(), tip);
        Ok(())
    }
}

/// The issues that a text names after a closing keyword.
fn closed_by(body: &str) -> Vec<u64> {
    const KEYWORDS: [&str; 9] =
        ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];
    let body = body.to_lowercase();
    let words: Vec<_> = body.split_whitespace().collect();
    let closing = words.windows(2).filter(|pair| KEYWORDS.contains(&pair[0].trim_end_matches(':')));
    closing.filter_map(|pair| pair[1].strip_prefix('#')?.trim_end_matches(['.', ',', ';', ')']).parse().ok()).collect()
}
