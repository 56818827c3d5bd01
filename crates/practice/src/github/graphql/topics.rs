//! Issues and pull requests, as GraphQL shows them.

use serde_json::{Value, json};

use super::checks::rollup;
use super::fields::{Node, actor, connection, leaf, optional, queue_entry, unsupported};
use super::{Failure, Resolved};
use crate::github::auth::Caller;
use crate::github::render::time;
use crate::github::state::{Issue, State};

/// A repository's `issues` or `pullRequests`.
pub fn list(state: &State, index: usize, are_pulls: bool, arguments: &Value) -> Result<Resolved, Failure> {
    let repo = &state.repos[index];
    let wanted = arguments["states"].as_array().cloned().or(arguments.get("states").map(|one| vec![one.clone()]));
    let since = arguments["filterBy"]["since"].as_str();
    let mut all: Vec<&Issue> =
        if are_pulls { repo.pulls.values().map(|pull| &pull.issue).collect() } else { repo.issues.values().collect() };
    all.retain(|issue| {
        let word = state_of(state, index, issue);
        wanted.as_ref().is_none_or(|wanted| wanted.iter().any(|state| state == word))
            && since.is_none_or(|since| time(issue.updated).as_str() >= since)
    });
    if arguments["orderBy"]["field"] == "UPDATED_AT" {
        all.sort_by_key(|issue| (issue.updated, issue.revision));
    }
    if arguments["orderBy"]["direction"] == "DESC" {
        all.reverse();
    }
    let node = if are_pulls { Node::Pull } else { Node::Issue };
    let name = if are_pulls { "PullRequestConnection" } else { "IssueConnection" };
    connection(name, all.iter().map(|issue| node(index, issue.number)), arguments)
}

fn state_of(state: &State, index: usize, issue: &Issue) -> &'static str {
    match issue.open {
        true => "OPEN",
        false if state.repos[index].pulls.get(&issue.number).is_some_and(|pull| pull.merged.is_some()) => "MERGED",
        false => "CLOSED",
    }
}

/// An object with a person under `role`, who is null if they were deleted.
fn by(
    state: &State,
    kind: &'static str,
    mut scalars: Value,
    role: &'static str,
    login: &str,
    mut objects: Vec<(&'static str, Node)>,
) -> Node {
    scalars[role] = Value::Null;
    objects.extend(actor(state, login).map(|person| (role, person)));
    Node::Record(kind, scalars, objects)
}

fn event(state: &State, entry: &Value) -> Option<(&'static str, Node)> {
    let (wanted, kind, object) = match entry["event"].as_str()? {
        "labeled" => {
            ("LABELED_EVENT", "LabeledEvent", ("label", Node::Record("Label", entry["label"].clone(), vec![])))
        }
        "assigned" => {
            ("ASSIGNED_EVENT", "AssignedEvent", ("assignee", actor(state, entry["assignee"]["login"].as_str()?)?))
        }
        _ => return None,
    };
    let scalars = json!({ "id": entry["node_id"], "createdAt": entry["created_at"] });
    Some((wanted, by(state, kind, scalars, "actor", entry["actor"]["login"].as_str()?, vec![object])))
}

/// What issues and pull requests share.
pub fn of_topic(state: &State, index: usize, number: u64, field: &str, arguments: &Value) -> Result<Resolved, Failure> {
    let (repo, issue) = (&state.repos[index], state.repos[index].issue(number)?);
    Ok(match field {
        "id" => leaf(repo.node_id(number)),
        "number" => leaf(number),
        "title" => leaf(issue.title.as_str()),
        "body" => leaf(issue.body.as_str()),
        "url" => leaf(state.view(index).page_of(number)),
        "author" => optional(actor(state, &issue.author)),
        "repository" => Resolved::One(Node::Repository(index)),
        "closed" => leaf(!issue.open),
        "state" => leaf(state_of(state, index, issue)),
        "createdAt" => leaf(time(issue.created)),
        "updatedAt" => leaf(time(issue.updated)),
        "labels" => {
            let labels = issue.labels.iter().map(|name| Node::Record("Label", json!({ "name": name }), vec![]));
            connection("LabelConnection", labels, arguments)?
        }
        "assignees" => {
            connection("UserConnection", issue.assignees.iter().filter_map(|login| actor(state, login)), arguments)?
        }
        "comments" => {
            let comments = issue.comments.iter().map(|comment| {
                let scalars = json!({ "id": format!("IC_{}", comment.id), "body": comment.body, "createdAt": time(comment.created) });
                by(state, "IssueComment", scalars, "author", &comment.author, vec![])
            });
            connection("IssueCommentConnection", comments, arguments)?
        }
        "timelineItems" => {
            let is_wanted =
                |kind: &str| arguments["itemTypes"].as_array().is_none_or(|kinds| kinds.iter().any(|it| it == kind));
            let events = issue.timeline.iter().filter_map(|entry| event(state, entry));
            connection(
                "IssueTimelineItemsConnection",
                events.filter(|(kind, _)| is_wanted(kind)).map(|(_, node)| node),
                arguments,
            )?
        }
        _ => return Err(unsupported(if repo.pulls.contains_key(&number) { "PullRequest" } else { "Issue" }, field)),
    })
}

pub fn of_pull(
    state: &State,
    caller: &Caller,
    index: usize,
    number: u64,
    field: &str,
    arguments: &Value,
) -> Result<Resolved, Failure> {
    let repo = &state.repos[index];
    let pull = repo.pull(number)?;
    let changes = || repo.git.changes(&pull.base_sha, &pull.head);
    Ok(match field {
        "baseRepository" => Resolved::One(Node::Repository(index)),
        "headRepository" => Resolved::One(Node::Repository(pull.source)),
        "isCrossRepository" => leaf(pull.source != index),
        "maintainerCanModify" => leaf(pull.maintainer_can_modify),
        "headRefName" => leaf(pull.branch.as_str()),
        "headRefOid" => leaf(pull.head.as_str()),
        "baseRefName" => leaf(pull.base.as_str()),
        "baseRefOid" => leaf(pull.base_sha.as_str()),
        "isDraft" => leaf(pull.draft),
        "merged" => leaf(pull.merged.is_some()),
        "mergedAt" => leaf(pull.merged.as_ref().and(pull.closed).map(time)),
        "statusCheckRollup" => optional(rollup(state, index, &pull.head)),
        "additions" => leaf(changes()?.iter().map(|change| change.additions).sum::<u64>()),
        "deletions" => leaf(changes()?.iter().map(|change| change.deletions).sum::<u64>()),
        "files" => {
            let files = changes()?
                .into_iter()
                .map(|change| Node::Record("PullRequestChangedFile", json!({ "path": change.path }), vec![]));
            connection("PullRequestChangedFileConnection", files, arguments)?
        }
        "reviewRequests" => {
            let teams = pull.requested_teams.iter().map(|slug| Node::Record("Team", json!({ "slug": slug }), vec![]));
            let asked = pull.requested_users.iter().filter_map(|login| actor(state, login)).chain(teams);
            let requests =
                asked.map(|asked| Node::Record("ReviewRequest", json!({}), vec![("requestedReviewer", asked)]));
            connection("ReviewRequestConnection", requests, arguments)?
        }
        "mergeable" => {
            leaf(state.mergeable(index, pull).map_or("UNKNOWN", |can| if can { "MERGEABLE" } else { "CONFLICTING" }))
        }
        "mergeStateStatus" => leaf(state.merge_state(index, pull).to_uppercase()),
        "reviewDecision" => leaf(repo.review_decision(pull)),
        "viewerCanMergeAsAdmin" => leaf(repo.lets_bypass(&pull.base, &caller.login())),
        "isMergeQueueEnabled" => leaf(repo.rules_of(&pull.base).merge_queue),
        "isInMergeQueue" => leaf(pull.queued_by.is_some()),
        "mergeQueueEntry" => optional(queue_entry(state, index, number)),
        "mergeCommit" => optional(pull.merged.as_ref().map(|merged| Node::Commit(index, merged.commit.clone()))),
        "mergedBy" => optional(pull.merged.as_ref().and_then(|merged| actor(state, &merged.by))),
        "reviews" => {
            let reviews = pull.reviews.iter().map(|review| {
                let scalars =
                    json!({
                    "id": format!("PRR_{}", review.id), "state": review.state, "body": review.body, "createdAt": time(review.created),
                    "authorCanPushToRepository": repo.has_writer(&review.author),
                });
                let commit = ("commit", Node::Commit(index, review.commit.clone()));
                by(state, "PullRequestReview", scalars, "author", &review.author, vec![commit])
            });
            connection("PullRequestReviewConnection", reviews, arguments)?
        }
        "reviewThreads" => {
            let threads = (0..pull.threads.len()).map(|thread| Node::Thread(index, number, thread));
            connection("PullRequestReviewThreadConnection", threads, arguments)?
        }
        _ => of_topic(state, index, number, field, arguments)?,
    })
}
