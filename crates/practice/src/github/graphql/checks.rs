//! A commit's checks and statuses, as GraphQL shows them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::fields::{Node, connection, leaf, unsupported};
use super::{Failure, Resolved};
use crate::github::state::{CheckRun, Repo, State};

/// Of each name in each suite, the newest. So a run that another has replaced still shows.
fn runs<'a>(repo: &'a Repo, sha: &str) -> Vec<&'a CheckRun> {
    let named = repo.checks_on(sha).iter().map(|check| ((check.run, &check.app, &check.name), check));
    let mut newest: Vec<_> = named.collect::<BTreeMap<_, _>>().into_values().collect();
    newest.sort_by_key(|check| check.id);
    newest
}

/// Absent for a commit on which nothing has reported.
pub fn rollup(state: &State, repo: usize, sha: &str) -> Option<Node> {
    let is_reported = !state.repos[repo].checks_on(sha).is_empty() || state.repos[repo].statuses.contains_key(sha);
    is_reported.then(|| Node::Rollup(repo, sha.into()))
}

fn check_run(state: &State, repo: usize, check: &CheckRun) -> Node {
    let (outcome, web) = (check.outcome.to_uppercase(), state.view(repo).web);
    let run = check.run.map(|run| {
        let workflow = Node::Record("Workflow", json!({ "id": "W_1", "name": "CI" }), vec![]);
        let scalars = json!({ "url": format!("{web}/actions/runs/{run}"), "event": "pull_request" });
        ("workflowRun", Node::Record("WorkflowRun", scalars, vec![("workflow", workflow)]))
    });
    let suite = Node::Record("CheckSuite", json!({ "workflowRun": null }), Vec::from_iter(run));
    let (status, conclusion) = if check.is_pending() { (outcome, None) } else { ("COMPLETED".into(), Some(outcome)) };
    let scalars = json!({
        "name": check.name, "status": status, "conclusion": conclusion, "detailsUrl": format!("{web}/runs/{}", check.id),
    });
    Node::Record("CheckRun", scalars, vec![("checkSuite", suite)])
}

fn counts(kind: &'static str, states: impl Iterator<Item = String>) -> Vec<Node> {
    let mut counts = BTreeMap::<_, u64>::new();
    states.for_each(|state| *counts.entry(state.to_uppercase()).or_default() += 1);
    counts.iter().map(|(state, count)| Node::Record(kind, json!({ "state": state, "count": count }), vec![])).collect()
}

pub fn of_rollup(state: &State, index: usize, sha: &str, field: &str, arguments: &Value) -> Result<Resolved, Failure> {
    let repo = &state.repos[index];
    let (runs, statuses) = (runs(repo, sha), || repo.statuses.get(sha).into_iter().flatten());
    Ok(match field {
        "id" => leaf(format!("SCR_{}_{sha}", repo.id)),
        "state" => {
            let has_failed = runs.iter().any(|run| !run.is_pending() && !run.has_passed())
                || statuses().any(|(_, status)| matches!(status.state.as_str(), "failure" | "error"));
            let is_pending = runs.iter().any(|run| run.is_pending()) || statuses().any(|(_, it)| it.state == "pending");
            leaf(if has_failed {
                "FAILURE"
            } else if is_pending {
                "PENDING"
            } else {
                "SUCCESS"
            })
        }
        "contexts" => {
            let contexts = statuses().map(|(context, status)| {
                let scalars = json!({ "context": context, "state": status.state.to_uppercase(), "targetUrl": null });
                Node::Record("StatusContext", scalars, vec![])
            });
            let all = runs.iter().map(|run| check_run(state, index, run)).chain(contexts);
            let mut page = connection("StatusCheckRollupContextConnection", all, arguments)?;
            if let Resolved::One(Node::Connection { lists, .. }) = &mut page {
                let of_statuses = counts("StatusContextStateCount", statuses().map(|(_, status)| status.state.clone()));
                let of_runs = counts("CheckRunStateCount", runs.iter().map(|run| run.outcome.clone()));
                *lists = vec![("checkRunCountsByState", of_runs), ("statusContextCountsByState", of_statuses)];
            }
            page
        }
        _ => return Err(unsupported("StatusCheckRollup", field)),
    })
}
