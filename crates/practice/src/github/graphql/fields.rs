//! The part of GitHub's GraphQL schema that the practice GitHub can answer.

use serde_json::{Value, json};

use super::{Failure, Resolved};
use crate::github::auth::{Caller, Need};
use crate::github::render::time;
use crate::github::state::State;

/// The numbers are a repository's place, a pull request's number, and places among its threads and their comments.
#[derive(Clone)]
pub enum Node {
    Query,
    Mutation,
    Repository(usize),
    Pull(usize, u64),
    Thread(usize, u64, usize),
    Comment(usize, u64, usize, usize),
    /// An object whose fields are all at hand: its type, its scalars and its objects.
    Record(&'static str, Value, Vec<(&'static str, Node)>),
    /// One page, and where it starts in how many.
    Connection {
        name: &'static str,
        nodes: Vec<Node>,
        start: usize,
        total: usize,
    },
}

impl Node {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Query => "Query",
            Self::Mutation => "Mutation",
            Self::Repository(_) => "Repository",
            Self::Pull(..) => "PullRequest",
            Self::Thread(..) => "PullRequestReviewThread",
            Self::Comment(..) => "PullRequestReviewComment",
            Self::Record(name, ..) | Self::Connection { name, .. } => name,
        }
    }

    pub fn is_a(&self, name: &str) -> bool {
        match name {
            "Node" => true,
            "Actor" => matches!(self.type_name(), "User" | "Bot"),
            "Comment" => matches!(self, Self::Pull(..) | Self::Comment(..)),
            _ => name == self.type_name(),
        }
    }
}

pub fn unsupported(type_name: &str, field: &str) -> Failure {
    Failure::malformed(format!("Field '{field}' doesn't exist on type '{type_name}' in the practice GitHub"))
}

fn leaf(value: impl Into<Value>) -> Resolved {
    Resolved::Leaf(value.into())
}

fn optional(node: Option<Node>) -> Resolved {
    node.map_or(Resolved::Leaf(Value::Null), Resolved::One)
}

fn actor(login: &str) -> Node {
    let (kind, login) = login.strip_suffix("[bot]").map_or(("User", login), |slug| ("Bot", slug));
    Node::Record(kind, json!({ "login": login }), vec![])
}

fn commit(sha: &str) -> Node {
    Node::Record("Commit", json!({ "oid": sha }), vec![])
}

pub fn queue_entry(state: &State, repo: usize, number: u64) -> Option<Node> {
    let pulls = &state.repos[repo].pulls;
    let pull = pulls.get(&number)?;
    let objects = vec![("enqueuer", actor(pull.queued_by.as_ref()?)), ("pullRequest", Node::Pull(repo, number))];
    let position =
        pulls.values().filter(|other| other.queued_by.is_some() && other.queue_entry <= pull.queue_entry).count();
    let scalars = json!({ "id": format!("MQE_{}", pull.queue_entry), "state": "QUEUED", "position": position });
    Some(Node::Record("MergeQueueEntry", scalars, objects))
}

/// A cursor is the number of nodes up to and with its own.
fn connection(name: &'static str, nodes: impl Iterator<Item = Node>, arguments: &Value) -> Result<Resolved, Failure> {
    let nodes: Vec<_> = nodes.collect();
    let cursor = |name: &str| arguments[name].as_str().and_then(|cursor| cursor.parse::<usize>().ok());
    let mut end = cursor("before").map_or(nodes.len(), |before| before.saturating_sub(1).min(nodes.len()));
    let mut start = cursor("after").unwrap_or(0).min(end);
    match (arguments["first"].as_u64(), arguments["last"].as_u64()) {
        (Some(first @ ..=100), None) => end = end.min(start + first as usize),
        (None, Some(last @ ..=100)) => start = start.max(end.saturating_sub(last as usize)),
        (None, None) => {
            return Err(Failure::new("MISSING_PAGINATION_BOUNDARIES", "You must provide a `first` or `last` value."));
        }
        _ => {
            return Err(Failure::new(
                "EXCESSIVE_PAGINATION",
                "Give one of `first` and `last`, of at most 100 records.",
            ));
        }
    }
    Ok(Resolved::One(Node::Connection { name, total: nodes.len(), nodes: nodes[start..end].to_vec(), start }))
}

/// A pull request or a thread that the caller may see, by its id.
pub fn find(state: &State, caller: &Caller, id: &Value) -> Result<Node, Failure> {
    let id = id.as_str().unwrap_or_default();
    let missing = || Failure::new("NOT_FOUND", format!("Could not resolve to a node with the global id of '{id}'"));
    for (repo, pull) in
        state.repos.iter().enumerate().flat_map(|(place, repo)| repo.pulls.values().map(move |pull| (place, pull)))
    {
        let thread = pull.threads.iter().position(|thread| thread.id == id);
        if thread.is_some() || id == format!("PR_{}", pull.id) {
            let permitted = state.permit(caller, repo, Need::Read(&["pull_requests"]));
            permitted.map_err(|refusal| if refusal.status == 404 { missing() } else { refusal.into() })?;
            return Ok(thread.map_or(Node::Pull(repo, pull.number), |thread| Node::Thread(repo, pull.number, thread)));
        }
    }
    Err(missing())
}

pub fn resolve(
    state: &State,
    caller: &Caller,
    node: &Node,
    field: &str,
    arguments: &Value,
) -> Result<Resolved, Failure> {
    let unknown = || unsupported(node.type_name(), field);
    Ok(match *node {
        Node::Query | Node::Mutation => match field {
            "repository" => {
                let [owner, name] = ["owner", "name"].map(|part| arguments[part].as_str().unwrap_or_default());
                let found = state.named(&format!("{owner}/{name}"));
                let found = found.and_then(|repo| state.permit(caller, repo, Need::Read(&["metadata"])).map(|()| repo));
                let missing = |_| {
                    Failure::new(
                        "NOT_FOUND",
                        format!("Could not resolve to a Repository with the name '{owner}/{name}'."),
                    )
                };
                Resolved::One(Node::Repository(found.map_err(missing)?))
            }
            "node" => Resolved::One(find(state, caller, &arguments["id"])?),
            "viewer" => Resolved::One(Node::Record("User", json!({ "login": caller.login() }), vec![])),
            _ => return Err(unknown()),
        },
        Node::Repository(repo) => of_repository(state, caller, repo, field, arguments)?,
        Node::Pull(repo, number) => of_pull(state, caller, repo, number, field, arguments)?,
        Node::Thread(repo, number, place) => {
            let pull = state.repos[repo].pull(number)?;
            let thread = &pull.threads[place];
            match field {
                "id" => leaf(thread.id.as_str()),
                "isResolved" => leaf(thread.resolved),
                "isOutdated" => leaf(state.view(repo).line_of(pull, thread).is_none()),
                "path" => leaf(thread.path.as_str()),
                "line" => leaf(state.view(repo).line_of(pull, thread)),
                "originalLine" => leaf(thread.line),
                "pullRequest" => Resolved::One(Node::Pull(repo, number)),
                "repository" => Resolved::One(Node::Repository(repo)),
                "comments" => {
                    let comments =
                        (0..thread.comments.len()).map(|comment| Node::Comment(repo, number, place, comment));
                    connection("PullRequestReviewCommentConnection", comments, arguments)?
                }
                _ => return Err(unknown()),
            }
        }
        Node::Comment(repo, number, thread, comment) => {
            let comment = &state.repos[repo].pull(number)?.threads[thread].comments[comment];
            match field {
                "id" => leaf(format!("PRRC_{}", comment.id)),
                // A `BigInt` travels as a string.
                "fullDatabaseId" => leaf(comment.id.to_string()),
                "body" => leaf(comment.body.as_str()),
                "author" => Resolved::One(actor(&comment.author)),
                "authorAssociation" => leaf(state.view(repo).association(&comment.author)),
                "createdAt" | "updatedAt" => leaf(time(comment.created)),
                "url" => leaf(format!("{}#discussion_r{}", state.view(repo).page_of(number), comment.id)),
                _ => return Err(unknown()),
            }
        }
        Node::Record(_, ref scalars, ref objects) => match objects.iter().find(|(name, _)| *name == field) {
            Some((_, node)) => Resolved::One(node.clone()),
            None => leaf(scalars.get(field).ok_or_else(unknown)?.clone()),
        },
        Node::Connection { ref nodes, start, total, .. } => match field {
            "nodes" => Resolved::Many(nodes.clone()),
            "totalCount" => leaf(total),
            "pageInfo" => {
                let (end, cursor) =
                    (start + nodes.len(), |place: usize| (!nodes.is_empty()).then(|| place.to_string()));
                let info = json!({
                    "hasNextPage": end < total, "hasPreviousPage": start > 0, "startCursor": cursor(start + 1), "endCursor": cursor(end),
                });
                Resolved::One(Node::Record("PageInfo", info, vec![]))
            }
            _ => return Err(unknown()),
        },
    })
}

fn of_repository(
    state: &State,
    caller: &Caller,
    index: usize,
    field: &str,
    arguments: &Value,
) -> Result<Resolved, Failure> {
    let repo = &state.repos[index];
    Ok(match field {
        "id" => leaf(format!("R_{}", repo.id)),
        "databaseId" => leaf(repo.id),
        "name" => leaf(repo.short_name()),
        "nameWithOwner" => leaf(repo.name.as_str()),
        "isPrivate" => leaf(repo.private),
        "squashMergeAllowed" | "mergeCommitAllowed" | "rebaseMergeAllowed" => leaf(true),
        "pullRequest" => {
            state.permit(caller, index, Need::Read(&["pull_requests"]))?;
            let number = &arguments["number"];
            let missing = || {
                Failure::new("NOT_FOUND", format!("Could not resolve to a PullRequest with the number of {number}."))
            };
            Resolved::One(Node::Pull(
                index,
                number.as_u64().filter(|number| repo.pulls.contains_key(number)).ok_or_else(missing)?,
            ))
        }
        _ => return Err(unsupported("Repository", field)),
    })
}

fn of_pull(
    state: &State,
    caller: &Caller,
    index: usize,
    number: u64,
    field: &str,
    arguments: &Value,
) -> Result<Resolved, Failure> {
    let repo = &state.repos[index];
    let pull = repo.pull(number)?;
    Ok(match field {
        "id" => leaf(format!("PR_{}", pull.id)),
        "number" => leaf(number),
        "title" => leaf(pull.title.as_str()),
        "body" => leaf(pull.body.as_str()),
        "url" => leaf(state.view(index).page_of(number)),
        "author" => Resolved::One(actor(&pull.author)),
        "repository" | "baseRepository" => Resolved::One(Node::Repository(index)),
        "headRepository" => Resolved::One(Node::Repository(pull.source)),
        "isCrossRepository" => leaf(pull.source != index),
        "maintainerCanModify" => leaf(pull.maintainer_can_modify),
        "headRefName" => leaf(pull.branch.as_str()),
        "headRefOid" => leaf(pull.head.as_str()),
        "baseRefName" => leaf(pull.base.as_str()),
        "baseRefOid" => leaf(pull.base_sha.as_str()),
        "isDraft" => leaf(pull.draft),
        "closed" => leaf(!pull.open),
        "merged" => leaf(pull.merged.is_some()),
        "state" if pull.merged.is_some() => leaf("MERGED"),
        "state" => leaf(if pull.open { "OPEN" } else { "CLOSED" }),
        "mergeable" => {
            leaf(state.mergeable(index, pull).map_or("UNKNOWN", |can| if can { "MERGEABLE" } else { "CONFLICTING" }))
        }
        "mergeStateStatus" => leaf(state.merge_state(index, pull).to_uppercase()),
        "reviewDecision" => leaf(repo.review_decision(pull)),
        "viewerCanMergeAsAdmin" => leaf(repo.lets_bypass(&pull.base, &caller.login())),
        "isMergeQueueEnabled" => leaf(repo.rules_of(&pull.base).merge_queue),
        "isInMergeQueue" => leaf(pull.queued_by.is_some()),
        "mergeQueueEntry" => optional(queue_entry(state, index, number)),
        "mergeCommit" => optional(pull.merged.as_ref().map(|merged| commit(&merged.commit))),
        "mergedBy" => optional(pull.merged.as_ref().map(|merged| actor(&merged.by))),
        "reviews" => {
            let reviews = pull.reviews.iter().map(|review| {
                let scalars =
                    json!({ "state": review.state, "authorCanPushToRepository": repo.has_writer(&review.author) });
                Node::Record("PullRequestReview", scalars, vec![("author", actor(&review.author))])
            });
            connection("PullRequestReviewConnection", reviews, arguments)?
        }
        "reviewThreads" => {
            let threads = (0..pull.threads.len()).map(|thread| Node::Thread(index, number, thread));
            connection("PullRequestReviewThreadConnection", threads, arguments)?
        }
        _ => return Err(unsupported("PullRequest", field)),
    })
}
