//! Merging and enqueueing: never by a bypass, and never with a stack's other pull requests.

use std::collections::BTreeSet;

use patchwright_core::remote::{MergeMethod, Mutation, PullAt, Receipt};
use patchwright_core::{BranchName, CommitId};
use patchwright_github::Failure;
use patchwright_github::api::escape;
use patchwright_github::model::branch_path;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::read::{FullPull, at_commit};
use super::send::Miss;
use super::{Call, Check, Job, Sent, Trouble, refuse, renewing};
use crate::pace::pause;

const NO_BYPASS: &str = "take the App off the rule's bypass list, or merge on GitHub";

/// Of a merge that GitHub runs in the background.
pub(super) enum Progress {
    Merged(Receipt),
    Failed(String),
    Pending,
    /// GitHub keeps a result for a day. After that, only the pull request can tell.
    Forgotten,
}

fn progress(result: &Value) -> Progress {
    let details = &result["details"];
    match (result["status"].as_str(), CommitId::deserialize(&details["sha"])) {
        (Some("merged"), Ok(commit)) => Progress::Merged(at_commit(&commit)),
        (Some("failed"), _) => {
            Progress::Failed(format!("GitHub did not merge it: {}", details["message"].as_str().unwrap_or("it failed")))
        }
        (Some("enqueued"), _) => Progress::Failed("it is in the merge queue".into()),
        (Some("pending"), _) => Progress::Pending,
        _ => Progress::Forgotten,
    }
}

impl Job<'_> {
    pub(super) async fn check_merge(&self, found: &FullPull, base: &BranchName) -> Result<Check, Trouble> {
        let (pull, number, head) = (&found.pull, found.pull.number, &found.pull.head.sha);
        if pull.base.branch != *base {
            return Ok(Check::Stale(format!("#{number} now goes into {}, not {base}", pull.base.branch)));
        }
        if self.mutation().wording() != Some(&pull.wording()) {
            return Ok(Check::Stale(format!("the title or description of #{number} has changed")));
        }
        if found.stack.as_ref().is_some_and(|stack| stack.position != Some(1)) {
            let message = format!("#{number} is in a stack, and would take the pull requests below it along");
            return refuse(message, "merge those first, each with its own approval");
        }
        if pull.draft {
            return Ok(Check::Behind(format!("#{number} is a draft")));
        }
        self.refuse_bypass(base).await?;
        let queue = if matches!(self.mutation(), Mutation::Enqueue { .. }) { "mergeQueueEntry { id }" } else { "" };
        let facts =
            self.pull_fields(number, &format!("headRefOid mergeStateStatus viewerCanMergeAsAdmin {queue}")).await?;
        if facts["viewerCanMergeAsAdmin"] != false {
            return refuse(format!("the App could merge #{number} past the protection of {base}"), NO_BYPASS);
        }
        if facts["headRefOid"] != head.as_str() {
            return Ok(Check::Behind(format!("#{number} is no longer at {}", head.short())));
        }
        let Mutation::Merge { base_commit, method, .. } = self.mutation() else {
            if facts["mergeQueueEntry"].is_object() {
                return Ok(Check::Already(found.receipt()));
            }
            let input = json!({ "pullRequestId": pull.node_id, "expectedHeadOid": head });
            return Ok(Check::Go(Call::Graphql { field: "enqueuePullRequest", input }));
        };
        // No merge call pins the base, so this read comes last.
        if let Some(expected) = base_commit
            && self.api.tip(&self.name, base).await?.as_ref() != Some(expected)
        {
            return Ok(Check::Stale(format!("{base} is no longer at {}", expected.short())));
        }
        Ok(match facts["mergeStateStatus"].as_str().unwrap_or("UNKNOWN") {
            "CLEAN" | "HAS_HOOKS" => {
                Check::Go(Call::Merge { number, body: json!({ "sha": head, "merge_method": method }) })
            }
            "UNKNOWN" => Check::Behind(format!("GitHub has not worked out whether #{number} can be merged")),
            state => Check::Stale(format!("#{number} is not ready to merge: GitHub calls it {}", state.to_lowercase())),
        })
    }

    /// A push and the synchronous merge silently use any bypass that their caller holds, so the App must hold none.
    pub(super) async fn refuse_bypass(&self, base: &BranchName) -> Result<(), Trouble> {
        let rules: Vec<Value> =
            match self.api.all(&self.path(format!("rules/branches/{}", branch_path(base))), None).await {
                // An old server, or a plan without rulesets.
                Err(Failure::Refused { status: 404, .. }) => vec![],
                Err(Failure::Refused { status: 403, message }) if message.starts_with("Upgrade to") => vec![],
                rules => rules?,
            };
        for id in rules.iter().filter_map(|rule| rule["ruleset_id"].as_u64()).collect::<BTreeSet<_>>() {
            let ruleset: Value = self.api.get(&self.path(format!("rulesets/{id}"))).await?;
            if ruleset["current_user_can_bypass"] != "never" {
                return refuse(
                    format!("the App may be able to bypass the ruleset {} on {base}", ruleset["name"]),
                    NO_BYPASS,
                );
            }
        }
        Ok(())
    }

    pub(super) async fn merge(&self, number: u64, body: Value) -> Result<Sent, Miss> {
        let mut explicit = body.clone();
        (explicit["merge_action"], explicit["bypass_rules"]) = (json!("direct_merge"), json!(false));
        let result: Value =
            match self.rest(Method::PUT, &self.path(format!("pulls/{number}/merge-async")), Some(&explicit)).await {
                // This server has no such call, so nothing was written.
                Err(Miss::Failed(Failure::Refused { status: 404, .. })) => {
                    let answer =
                        self.rest(Method::PUT, &self.path(format!("pulls/{number}/merge")), Some(&body)).await?;
                    let said: Value = answer.json().unwrap_or_default();
                    let commit = CommitId::deserialize(&said["sha"]).ok().filter(|_| said["merged"] == true);
                    return Ok(commit.map_or(Sent::Unknown, |commit| Sent::Done(at_commit(&commit))));
                }
                // The merge that is pending may be our own earlier one.
                Err(Miss::Failed(Failure::Refused { status: 409, .. })) if self.is_repeat => {
                    return Ok(Sent::Accepted { ticket: None });
                }
                answer => answer?.json().unwrap_or_default(),
            };
        Ok(match progress(&result) {
            Progress::Merged(receipt) => Sent::Done(receipt),
            Progress::Failed(why) => Sent::Stale(why),
            Progress::Pending => Sent::Accepted { ticket: result["details"]["uuid"].as_str().map(From::from) },
            Progress::Forgotten => Sent::Unknown,
        })
    }

    pub(super) async fn follow_merge(&mut self, ticket: &str) -> Progress {
        for &millis in self.pace.background {
            pause(millis).await;
            match renewing!(self.merge_progress(ticket)) {
                Ok(Progress::Pending) | Err(_) => {}
                Ok(ended) => return ended,
            }
        }
        Progress::Pending
    }

    async fn merge_progress(&self, ticket: &str) -> Result<Progress, Trouble> {
        let number = self.mutation().pull().map_or(0, |pull| pull.number);
        let result = self.api.find(&self.path(format!("pulls/{number}/merge-async/{}", escape(ticket)))).await?;
        Ok(result.as_ref().map_or(Progress::Forgotten, progress))
    }

    pub(super) async fn our_merge(&self, approved: &PullAt) -> Result<Option<Receipt>, Failure> {
        let pull = self.known_pull(approved.number).await?.pull;
        if pull.merged_at.is_none() || pull.head.sha != approved.head || !self.is_us(pull.merged_by.as_ref()) {
            return Ok(None);
        }
        let facts = self.pull_fields(approved.number, "mergeCommit { oid }").await?;
        let commit = CommitId::deserialize(&facts["mergeCommit"]["oid"]);
        commit
            .map(|commit| Some(at_commit(&commit)))
            .map_err(|_| Failure::Unavailable("it shows no merge commit yet".into()))
    }

    /// GitHub pins the head, but neither the base branch nor where it stands.
    pub(super) async fn merge_race(
        &self,
        approved: &PullAt,
        base: &BranchName,
        expected: Option<&CommitId>,
        method: MergeMethod,
        receipt: &Receipt,
    ) -> Result<Option<String>, Failure> {
        let FullPull { pull, commits, .. } = self.known_pull(approved.number).await?;
        if pull.base.branch != *base {
            return Ok(Some(format!("#{} went into {}, not {base}", pull.number, pull.base.branch)));
        }
        if let Some(other) = pull.merged_by.as_ref().filter(|user| !self.is_us(Some(user))) {
            return Ok(Some(format!("{} merged #{} first", other.login, pull.number)));
        }
        let (Some(expected), Some(mut commit)) = (expected, receipt.commit.clone()) else { return Ok(None) };
        for _ in 0..if method == MergeMethod::Rebase { commits.unwrap_or(1) } else { 1 } {
            match self.parents(&commit).await?.into_iter().next() {
                Some(parent) if parent == *expected => return Ok(None),
                Some(parent) => commit = parent,
                None => break,
            }
        }
        Ok(Some(format!(
            "{base} moved from {} just before the merge, so the result was not verified",
            expected.short()
        )))
    }
}
