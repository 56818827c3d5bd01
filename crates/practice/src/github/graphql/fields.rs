//! The part of GitHub's GraphQL schema that the practice GitHub can answer.

use serde_json::{Value, json};

use super::{Failure, Resolved, checks, topics};
use crate::github::auth::{Caller, Need};
use crate::github::render::time;
use crate::github::state::{Pull, Repo, State};

/// The numbers are a repository's place, a pull request's number, and places among its threads and their comments.
#[derive(Clone)]
pub enum Node {
    Query,
    Mutation,
    Repository(usize),
    Issue(usize, u64),
    Pull(usize, u64),
    Commit(usize, String),
    Rollup(usize, String),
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
        /// Further fields.
        lists: Vec<(&'static str, Vec<Node>)>,
    },
}

impl Node {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Query => "Query",
            Self::Mutation => "Mutation",
            Self::Repository(_) => "Repository",
            Self::Issue(..) => "Issue",
            Self::Pull(..) => "PullRequest",
            Self::Commit(..) => "Commit",
            Self::Rollup(..) => "StatusCheckRollup",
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

pub fn leaf(value: impl Into<Value>) -> Resolved {
    Resolved::Leaf(value.into())
}

pub fn optional(node: Option<Node>) -> Resolved {
    node.map_or(Resolved::Leaf(Value::Null), Resolved::One)
}

/// Absent for a deleted user.
pub fn actor(state: &State, login: &str) -> Option<Node> {
    let (kind, name) = login.strip_suffix("[bot]").map_or(("User", login), |slug| ("Bot", slug));
    (!state.deleted_users.contains(login)).then(|| Node::Record(kind, json!({ "login": name }), vec![]))
}

pub fn queue_entry(state: &State, repo: usize, number: u64) -> Option<Node> {
    let pulls = &state.repos[repo].pulls;
    let pull = pulls.get(&number)?;
    let objects =
        vec![("enqueuer", actor(state, pull.queued_by.as_ref()?)?), ("pullRequest", Node::Pull(repo, number))];
    let position =
        pulls.values().filter(|other| other.queued_by.is_some() && other.queue_entry <= pull.queue_entry).count();
    let scalars = json!({ "id": format!("MQE_{}", pull.queue_entry), "state": "QUEUED", "position": position });
    Some(Node::Record("MergeQueueEntry", scalars, objects))
}

/// A cursor is the number of nodes up to and with its own.
pub fn connection(
    name: &'static str,
    nodes: impl Iterator<Item = Node>,
    arguments: &Value,
) -> Result<Resolved, Failure> {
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
    Ok(Resolved::One(Node::Connection {
        name,
        total: nodes.len(),
        nodes: nodes[start..end].to_vec(),
        start,
        lists: vec![],
    }))
}

/// An issue, a pull request, a thread or a rollup that the caller may see, by its id.
pub fn find(state: &State, caller: &Caller, id: &Value) -> Result<Node, Failure> {
    let id = id.as_str().unwrap_or_default();
    let missing = || Failure::new("NOT_FOUND", format!("Could not resolve to a node with the global id of '{id}'"));
    let look = |(place, repo): (usize, &Repo)| {
        let own = |kind: &str| id.strip_prefix(&format!("{kind}_{}_", repo.id));
        let number =
            |kind| own(kind)?.parse().ok().filter(|number| repo.issue(*number).is_ok() && repo.node_id(*number) == id);
        let thread =
            |pull: &Pull| Some(Node::Thread(place, pull.number, pull.threads.iter().position(|it| it.id == id)?));
        let found = match id.split('_').next()? {
            "I" => Node::Issue(place, number("I")?),
            "PR" => Node::Pull(place, number("PR")?),
            "SCR" => Node::Rollup(place, own("SCR")?.into()),
            _ => repo.pulls.values().find_map(thread)?,
        };
        Some((place, found))
    };
    let (repo, found) = state.repos.iter().enumerate().find_map(look).ok_or_else(missing)?;
    let permitted = state.permit(
        caller,
        repo,
        Need::Read(if let Node::Issue(..) = found { &["issues"] } else { &["pull_requests"] }),
    );
    permitted.map(|()| found).map_err(|refusal| if refusal.status == 404 { missing() } else { refusal.into() })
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
        Node::Issue(repo, number) => topics::of_topic(state, repo, number, field, arguments)?,
        Node::Pull(repo, number) => topics::of_pull(state, caller, repo, number, field, arguments)?,
        Node::Rollup(repo, ref sha) => checks::of_rollup(state, repo, sha, field, arguments)?,
        Node::Commit(repo, ref sha) => match field {
            "oid" => leaf(sha.as_str()),
            "statusCheckRollup" => optional(checks::rollup(state, repo, sha)),
            _ => return Err(unknown()),
        },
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
                "author" => optional(actor(state, &comment.author)),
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
        Node::Connection { ref nodes, start, total, ref lists, .. } => match field {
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
            _ => Resolved::Many(lists.iter().find(|(name, _)| *name == field).ok_or_else(unknown)?.1.clone()),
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
        "isArchived" => leaf(repo.archived),
        "viewerPermission" => match caller {
            Caller::User(login) => leaf(repo.role(login).unwrap_or("read").to_uppercase()),
            _ => leaf(Value::Null),
        },
        "defaultBranchRef" => optional(repo.branches.get(&repo.default_branch).map(|tip| {
            Node::Record(
                "Ref",
                json!({ "name": repo.default_branch }),
                vec![("target", Node::Commit(index, tip.clone()))],
            )
        })),
        "issues" | "pullRequests" => {
            state.permit(
                caller,
                index,
                Need::Read(if field == "issues" { &["issues"] } else { &["pull_requests"] }),
            )?;
            topics::list(state, index, field == "pullRequests", arguments)?
        }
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
