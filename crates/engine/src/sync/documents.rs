//! The GraphQL that a sync sends. A listing is cheap and shows what has changed; details are read only for that.

use std::sync::LazyLock;

use patchwright_core::Timestamp;
use patchwright_core::id::RepositoryName;
use serde_json::json;

use super::batch::Part;

/// Of the most recently updated merged pull requests.
const MERGES_WATCHED: usize = 20;

const WHO: &str = "{ __typename login }";

/// A connection that is read to its end.
struct Paged {
    field: &'static str,
    arguments: &'static str,
    /// Small, since a query costs by what it could hold.
    first_page: usize,
    later_pages: usize,
    nodes: String,
}

fn paged(field: &str) -> Option<Paged> {
    let remark = format!("id author {WHO} body createdAt");
    let (field, first_page, later_pages, nodes) = match field {
        "labels" => ("labels", 20, 100, "name".into()),
        "assignees" => ("assignees", 10, 100, "login".into()),
        "comments" => ("comments", 30, 100, remark),
        "files" => ("files", 100, 100, "path".into()),
        "reviews" => ("reviews", 30, 100, format!("{remark} state authorCanPushToRepository commit {{ oid }}")),
        // Naming a team would need a further permission.
        "reviewRequests" => ("reviewRequests", 20, 100, "requestedReviewer { ... on User { login } }".into()),
        "reviewThreads" => {
            ("reviewThreads", 10, 50, format!("__typename id isResolved path line {}", first("comments")))
        }
        "timelineItems" => {
            let (event, assignee) = (
                format!("id createdAt actor {WHO}"),
                "assignee { __typename ... on User { login } ... on Bot { login } }",
            );
            (
                "timelineItems",
                30,
                100,
                format!(
                    "... on LabeledEvent {{ {event} label {{ name }} }} ... on AssignedEvent {{ {event} {assignee} }}"
                ),
            )
        }
        "contexts" => {
            let run = "name status conclusion detailsUrl checkSuite { workflowRun { url event workflow { id } } }";
            (
                "contexts",
                100,
                100,
                format!("__typename ... on CheckRun {{ {run} }} ... on StatusContext {{ context state targetUrl }}"),
            )
        }
        _ => return None,
    };
    let arguments = if field == "timelineItems" { ", itemTypes: [LABELED_EVENT, ASSIGNED_EVENT]" } else { "" };
    Some(Paged { field, arguments, first_page, later_pages, nodes })
}

fn page(field: &str, arguments: &str, nodes: &str) -> String {
    format!("{field}({arguments}) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {nodes} }} }}")
}

fn first(field: &str) -> String {
    let Paged { field, arguments, first_page, nodes, .. } = paged(field).expect("one of the fields above");
    page(field, &format!("first: {first_page}{arguments}"), &nodes)
}

/// Each before those that it uses.
static FRAGMENTS: LazyLock<[(&str, &str, String); 8]> = LazyLock::new(|| {
    let topic = format!("__typename id number state title createdAt updatedAt author {WHO}");
    let branches = "headRefName headRefOid baseRefName isCrossRepository";
    let all = |fields: &[&str]| fields.iter().map(|field| first(field)).collect::<Vec<_>>().join(" ");
    let talk = all(&["labels", "assignees", "comments", "timelineItems"]);
    let review = all(&["files", "reviews", "reviewRequests", "reviewThreads"]);
    let counts = "totalCount checkRunCountsByState { state count } statusContextCountsByState { state count }";
    let (tally, checks) = (
        format!("tally: statusCheckRollup {{ state contexts(first: 1) {{ {counts} }} }}"),
        "statusCheckRollup { ...Checks }",
    );
    let state = "isDraft isInMergeQueue reviewDecision ...Mergeability tags: labels(first: 20) { nodes { name } } resolutions: reviewThreads(first: 100) { totalCount nodes { isResolved } }";
    [
        ("Issue", "Issue", format!("...ListedIssue body {talk}")),
        ("Pull", "PullRequest", format!("...ListedPull body additions deletions {talk} {review} {checks}")),
        ("Merge", "PullRequest", format!("...ListedMerge body additions deletions mergeCommit {{ {checks} }}")),
        ("ListedIssue", "Issue", topic.clone()),
        ("ListedPull", "PullRequest", format!("{topic} {branches} {state} {tally}")),
        ("ListedMerge", "PullRequest", format!("{topic} {branches} mergedAt mergeCommit {{ oid {tally} }}")),
        ("Mergeability", "PullRequest", "headRefOid mergeable mergeStateStatus".into()),
        ("Checks", "StatusCheckRollup", format!("__typename id {}", first("contexts"))),
    ]
});

/// What follows the word `query`. GitHub refuses a fragment that is not used.
pub fn query(fields: &str) -> String {
    FRAGMENTS.iter().fold(format!("{{ rateLimit {{ cost }} {fields} }}"), |document, (name, kind, selection)| {
        match document.contains(&format!(" ...{name} ")) {
            true => format!("{document}\nfragment {name} on {kind} {{ {selection} }}"),
            false => document,
        }
    })
}

/// One of a repository's lists, newest first, in an order that no change disturbs.
#[derive(Clone, Copy)]
pub enum List {
    Pulls,
    OpenIssues,
    /// Closed ones too.
    IssuesSince(Timestamp),
}

impl List {
    pub fn field(self) -> &'static str {
        if matches!(self, Self::Pulls) { "pullRequests" } else { "issues" }
    }

    fn page(self, size: usize, after: &serde_json::Value) -> String {
        let (which, nodes) = match self {
            Self::Pulls => ("states: [OPEN]".into(), "...ListedPull"),
            Self::OpenIssues => ("states: [OPEN]".into(), "...ListedIssue"),
            Self::IssuesSince(since) => (format!("filterBy: {{ since: {} }}", json!(since)), "...ListedIssue"),
        };
        page(
            self.field(),
            &format!("first: {size}, after: {after}, {which}, orderBy: {{ field: CREATED_AT, direction: DESC }}"),
            nodes,
        )
    }

    pub fn part(self, name: &RepositoryName, after: serde_json::Value) -> Part {
        let name = name.clone();
        Part::optional(if matches!(self, Self::Pulls) { 100 } else { 25 }, move |size| {
            repository(&name, &self.page(size, &after))
        })
    }
}

/// A string in JSON is one in GraphQL too, so a name or a cursor stays text.
fn repository(name: &RepositoryName, fields: &str) -> String {
    format!("repository(owner: {}, name: {}) {{ databaseId {fields} }}", json!(name.owner()), json!(name.name()))
}

/// The first page of each list, with room for about this many pull requests.
pub fn first_look(name: &RepositoryName, pulls: usize, issues: Option<List>) -> Part {
    let (name, pulls) = (name.clone(), (pulls + 5).min(100));
    Part::required(pulls + 5, move |size| {
        let (start, order) = (serde_json::Value::Null, "orderBy: { field: UPDATED_AT, direction: DESC }");
        let fields = [
            "nameWithOwner defaultBranchRef { name target { ... on Commit { statusCheckRollup { state } } } }".into(),
            "open: issues(first: 1, states: [OPEN]) { totalCount }".into(),
            format!(
                "merged: pullRequests(first: {MERGES_WATCHED}, states: [MERGED], {order}) {{ nodes {{ ...ListedMerge }} }}"
            ),
            List::Pulls.page(pulls.min(size), &start),
            issues.map(|list| list.page(size, &start)).unwrap_or_default(),
        ];
        repository(&name, &fields.join(" "))
    })
}

/// `fragment` is one of those above.
pub fn node(id: &str, fragment: &'static str) -> Part {
    let id = json!(id);
    let weight = match fragment {
        "Pull" => 4,
        "Mergeability" => 1,
        _ => 2,
    };
    Part::optional(weight, move |_| format!("node(id: {id}) {{ ...{fragment} }}"))
}

/// The page after `cursor` of a connection in `owner`, if it is one that is read to its end.
pub fn next_page(owner: &serde_json::Value, field: &str, cursor: &serde_json::Value) -> Option<Part> {
    let Paged { field, arguments, later_pages, nodes, .. } = paged(field)?;
    let kinds = ["Issue", "PullRequest", "PullRequestReviewThread", "StatusCheckRollup"];
    let (id, kind, cursor) = (
        json!(owner["id"].as_str()?),
        kinds.into_iter().find(|kind| owner["__typename"] == *kind)?,
        json!(cursor.as_str()?),
    );
    Some(Part::optional(4, move |size| {
        let page = page(field, &format!("first: {}, after: {cursor}{arguments}", later_pages.min(size)), &nodes);
        format!("node(id: {id}) {{ ... on {kind} {{ {page} }} }}")
    }))
}
