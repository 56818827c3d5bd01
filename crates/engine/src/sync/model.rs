//! Turns GitHub's answers into items. People may be null and words may be new, and neither fails a page.

use std::collections::{BTreeMap, HashMap};

use patchwright_core::pull::CheckStatus;
use patchwright_core::queue::item::{Check, Checks, Detail, Pull, Remark, Review, Run, Thread};
use patchwright_core::queue::trigger::{Act, Call, is_command};
use patchwright_core::queue::{Item, reference};
use patchwright_core::redact::redact;
use patchwright_core::{Digest, Timestamp};
use patchwright_github::Failure;
use serde::Deserialize;
use serde_json::Value;

use super::pages::is_cut;
use super::quota::Miss;

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn written(value: &Value) -> String {
    redact(value.as_str().unwrap_or_default())
}

pub fn needed<'a, T: Deserialize<'a>>(value: &'a Value) -> Result<T, Miss> {
    T::deserialize(value)
        .map_err(|error| Miss::Github(Failure::Unavailable(format!("its answer is not understood: {error}"))))
}

pub fn nodes(connection: &Value) -> impl Iterator<Item = &Value> + Clone {
    connection["nodes"].as_array().into_iter().flatten().filter(|node| !node.is_null())
}

/// As REST spells it, so that an App cannot pass for the user of the same name.
fn login(actor: &Value) -> Option<String> {
    actor["login"].as_str().map(|login| format!("{login}{}", if actor["__typename"] == "Bot" { "[bot]" } else { "" }))
}

fn remark(node: &Value) -> Result<Remark, Miss> {
    Ok(Remark { author: login(&node["author"]), at: needed(&node["createdAt"])?, body: written(&node["body"]) })
}

/// What holds the checks that count: the pull request, or once it is merged, its commit on the base.
fn checked(node: &Value) -> &Value {
    if node["mergedAt"].is_null() { node } else { &node["mergeCommit"] }
}

/// The same for a listed node as for its details. Mergeability is left out, since each push to the base changes it.
pub fn fingerprint(node: &Value) -> Digest {
    let fields = [
        "state",
        "title",
        "updatedAt",
        "headRefOid",
        "baseRefName",
        "isDraft",
        "isInMergeQueue",
        "reviewDecision",
        "tags",
        "resolutions",
    ];
    Digest::of_value(&(fields.map(|field| &node[field]), &checked(node)["tally"]))
}

/// Whether the fingerprint leaves some of its threads out.
pub fn has_many_threads(node: &Value) -> bool {
    node["resolutions"]["totalCount"].as_u64().is_some_and(|count| count > 100)
}

pub fn set_mergeability(pull: &mut Pull, node: &Value) {
    let words = [("MERGEABLE", true), ("CONFLICTING", false)];
    pull.is_mergeable = words.into_iter().find(|(word, _)| node["mergeable"] == *word).map(|(_, can)| can);
    pull.merge_state = text(&node["mergeStateStatus"]);
}

/// All that a listing shows, which is only part.
pub fn listed(node: &Value) -> Result<Item, Miss> {
    let pull = || {
        let mut pull = Pull {
            commit: needed(checked(node).get("oid").unwrap_or(&node["headRefOid"]))?,
            branch: text(&node["headRefName"]),
            base: text(&node["baseRefName"]),
            is_from_fork: node["isCrossRepository"] == true,
            is_draft: node["isDraft"] == true,
            is_queued: node["isInMergeQueue"] == true,
            merged_at: needed(&node["mergedAt"])?,
            is_mergeable: None,
            merge_state: String::new(),
            review_decision: node["reviewDecision"].as_str().map(String::from),
            approvers: vec![],
            objectors: vec![],
            asked_to_review: vec![],
            open_threads: nodes(&node["resolutions"]).filter(|thread| thread["isResolved"] != true).count(),
            checks: Checks::default(),
            lines: 0,
            paths: vec![],
            closes: vec![],
        };
        set_mergeability(&mut pull, node);
        Ok(pull)
    };
    Ok(Item {
        number: needed(&node["number"])?,
        title: written(&node["title"]),
        author: login(&node["author"]),
        labels: vec![],
        assignees: vec![],
        created_at: needed(&node["createdAt"])?,
        updated_at: needed(&node["updatedAt"])?,
        depends_on: vec![],
        calls: vec![],
        is_partial: true,
        is_unlisted: false,
        fingerprint: fingerprint(node),
        pull: (node["__typename"] == "PullRequest").then(pull).transpose()?,
    })
}

pub fn whole(node: &Value) -> Result<(Item, Detail), Miss> {
    let (mut item, names) =
        (listed(node)?, |field, name: &str| nodes(&node[field]).map(|it| text(&it[name])).collect());
    let thread = |node: &Value| {
        let comments = nodes(&node["comments"]).map(remark).collect::<Result<_, _>>()?;
        Ok(Thread {
            path: text(&node["path"]),
            line: node["line"].as_u64(),
            is_resolved: node["isResolved"] == true,
            comments,
        })
    };
    // A pending review is its author's own draft.
    let reviews = nodes(&node["reviews"]).filter(|review| review["state"] != "PENDING");
    let mut detail = Detail {
        body: written(&node["body"]),
        comments: nodes(&node["comments"]).map(remark).collect::<Result<_, _>>()?,
        reviews: reviews
            .map(|it| Ok(Review { state: text(&it["state"]), remark: remark(it)? }))
            .collect::<Result<_, _>>()?,
        threads: nodes(&node["reviewThreads"]).map(thread).collect::<Result<_, _>>()?,
        checks: vec![],
    };
    (item.labels, item.assignees) = (names("labels", "name"), names("assignees", "login"));
    item.depends_on = reference::dependencies(&detail.body);
    if let Some(pull) = &mut item.pull {
        (pull.checks, detail.checks) = checks(&checked(node)["statusCheckRollup"]["contexts"]);
        (pull.approvers, pull.objectors) = verdicts(node);
        pull.asked_to_review =
            nodes(&node["reviewRequests"]).filter_map(|it| login(&it["requestedReviewer"])).collect();
        pull.open_threads = detail.threads.iter().filter(|thread| !thread.is_resolved).count();
        pull.lines = ["additions", "deletions"].iter().filter_map(|field| node[field].as_u64()).sum();
        (pull.paths, pull.closes) = (names("files", "path"), reference::closed_by(&detail.body));
    }
    item.is_partial = is_partial(node);
    if !item.is_partial {
        item.calls = calls(node, &item)?;
    }
    Ok((item, detail))
}

/// A review, thread or check that is null or uncounted could be the one that objects.
fn is_partial(node: &Value) -> bool {
    let (contexts, counted) =
        (&checked(node)["statusCheckRollup"]["contexts"], &checked(node)["tally"]["contexts"]["totalCount"]);
    let has_null =
        |connection: &Value| connection["nodes"].as_array().is_some_and(|nodes| nodes.contains(&Value::Null));
    node.as_object().into_iter().flat_map(|fields| fields.values()).chain([contexts]).any(is_cut)
        || nodes(&node["reviewThreads"]).any(|thread| is_cut(&thread["comments"]))
        || [&node["reviews"], &node["reviewThreads"]].into_iter().any(has_null)
        || node.get("reviews").is_some_and(Value::is_null)
        || counted.as_u64().unwrap_or(0) != nodes(contexts).count() as u64
}

/// Who approves the head, and who objects. A comment changes nobody's verdict, and any word but "approved" ends an approval.
fn verdicts(node: &Value) -> (Vec<String>, Vec<String>) {
    let verdicts =
        nodes(&node["reviews"]).filter(|review| !matches!(review["state"].as_str(), Some("COMMENTED" | "PENDING")));
    // Two deleted users cannot be told apart, so each of their reviews stands by itself.
    let last: BTreeMap<_, _> =
        verdicts.map(|review| (login(&review["author"]).ok_or(review["id"].as_str()), review)).collect();
    let those = |holds: &dyn Fn(&Value) -> bool| {
        last.iter()
            .filter(|(_, review)| holds(review))
            .map(|(who, _)| who.clone().unwrap_or("a deleted user".into()))
            .collect()
    };
    let approves = |it: &Value| {
        it["state"] == "APPROVED"
            && it["authorCanPushToRepository"] == true
            && it["commit"]["oid"] == node["headRefOid"]
    };
    (those(&approves), those(&|review| review["state"] == "CHANGES_REQUESTED"))
}

/// Two workflows can each have a job of one name, but a workflow that runs again replaces its earlier run's.
fn checks(contexts: &Value) -> (Checks, Vec<Check>) {
    fn job(node: &Value) -> Option<([Option<&str>; 3], u64)> {
        let run = &node["checkSuite"]["workflowRun"];
        let id = run["url"].as_str()?.rsplit('/').next()?.parse().ok()?;
        Some(([&node["name"], &run["workflow"]["id"], &run["event"]].map(Value::as_str), id))
    }
    let (mut newest, mut summary, mut all) = (HashMap::new(), Checks::default(), vec![]);
    for (name, run) in nodes(contexts).filter_map(job) {
        newest.entry(name).and_modify(|known: &mut u64| *known = run.max(*known)).or_insert(run);
        summary.runs.push(run);
    }
    summary.runs.sort_unstable();
    summary.runs.dedup();
    for node in nodes(contexts).filter(|node| job(node).is_none_or(|(name, run)| newest[&name] == run)) {
        let (name, status, url) = match node["__typename"].as_str() {
            Some("StatusContext") => {
                (&node["context"], CheckStatus::of_state(node["state"].as_str()), &node["targetUrl"])
            }
            _ => (
                &node["name"],
                CheckStatus::of_run(node["status"].as_str(), node["conclusion"].as_str()),
                &node["detailsUrl"],
            ),
        };
        let check = Check { name: written(name), status, url: url.as_str().map(redact) };
        summary.add(&check.name, status);
        all.push(check);
    }
    (summary, all)
}

/// The last event for each label and assignee that it still has, and each command.
fn calls(node: &Value, item: &Item) -> Result<Vec<Call>, Miss> {
    let mut standing = BTreeMap::new();
    for event in nodes(&node["timelineItems"]) {
        let (label, assignee) = (text(&event["label"]["name"]), login(&event["assignee"]).unwrap_or_default());
        if item.labels.contains(&label) {
            standing.insert((0, label.clone()), (Act::Label(label), event, &event["actor"]));
        } else if item
            .assignees
            .iter()
            .any(|login| login.trim_end_matches("[bot]") == assignee.trim_end_matches("[bot]"))
        {
            standing.insert((1, assignee.clone()), (Act::Assignment(assignee), event, &event["actor"]));
        }
    }
    let commands = nodes(&node["comments"]).filter(|comment| comment["body"].as_str().is_some_and(is_command));
    let all = standing.into_values().chain(commands.map(|comment| (Act::Comment, comment, &comment["author"])));
    let call = |(act, node, actor): (Act, &Value, &Value)| {
        let by = login(actor)?;
        Some(needed::<Timestamp>(&node["createdAt"]).map(|at| Call { id: text(&node["id"]), act, by, at }))
    };
    all.filter_map(call).collect()
}

/// As REST shows it. One that makes no sense is left out, since its jobs still show as checks.
pub fn run(run: &Value) -> Option<Run> {
    // It waits for a maintainer's approval, and has not failed.
    let status = run["status"].as_str().filter(|_| run["conclusion"] != "action_required");
    Some(Run {
        id: run["id"].as_u64()?,
        commit: run["head_sha"].as_str()?.parse().ok()?,
        name: written(&run["name"]),
        workflow: run["workflow_id"].as_u64()?,
        event: text(&run["event"]),
        attempt: run["run_attempt"].as_u64().unwrap_or(1),
        status: CheckStatus::of_run(status, run["conclusion"].as_str()),
    })
}

pub fn runs(page: &Value) -> Vec<Run> {
    page["workflow_runs"].as_array().into_iter().flatten().filter_map(run).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pull(contexts: Value, reviews: Value) -> Item {
        let (at, count) = ("2030-01-01T00:00:00Z", contexts.as_array().unwrap().len());
        let node = json!({
            "__typename": "PullRequest", "number": 1, "createdAt": at, "updatedAt": at, "author": null, "headRefOid": "a".repeat(40),
            "mergeable": "NOVEL", "files": null, "reviews": { "nodes": reviews }, "tally": { "contexts": { "totalCount": count } },
            "statusCheckRollup": { "contexts": { "nodes": contexts } },
        });
        whole(&node).ok().unwrap().0
    }

    #[test]
    fn a_word_that_is_not_known_fails_no_page_and_is_never_green() {
        let review = |state| json!({ "author": { "login": "ada" }, "state": state, "createdAt": "2030-01-01T00:00:00Z", "authorCanPushToRepository": true, "commit": { "oid": "a".repeat(40) } });
        let contexts = json!([
            { "__typename": "CheckRun", "name": "a", "status": "COMPLETED", "conclusion": "NOVEL" },
            { "__typename": "CheckRun", "name": "b", "status": "NOVEL", "conclusion": "SUCCESS" },
            { "__typename": "StatusContext", "context": "c", "state": "NOVEL" },
            { "__typename": "Novel" },
        ]);
        let item = pull(contexts, json!([review("APPROVED"), review("NOVEL")]));
        let read = item.pull.unwrap();
        assert_eq!(
            (read.checks.failed, read.checks.pending.len(), read.checks.passed),
            (vec!["a".into(), "c".into()], 2, 0)
        );
        assert_eq!((item.is_partial, read.is_mergeable, read.approvers.len()), (false, None, 0));
        assert_eq!(pull(json!([]), json!([review("APPROVED"), review("COMMENTED")])).pull.unwrap().approvers, ["ada"]);
    }

    #[test]
    fn a_check_or_a_review_that_is_null_makes_it_partial() {
        assert!(pull(json!([null]), json!([])).is_partial && pull(json!([]), json!([null])).is_partial);
    }

    #[test]
    fn a_later_run_replaces_the_jobs_of_its_own_workflow_and_no_others() {
        let job = |workflow, run: u64, conclusion| {
            let run = json!({ "url": format!("https://host/a/b/actions/runs/{run}"), "event": "push", "workflow": { "id": workflow } });
            json!({ "__typename": "CheckRun", "name": "test", "status": "COMPLETED", "conclusion": conclusion, "checkSuite": { "workflowRun": run } })
        };
        let failures = |contexts| pull(contexts, json!([])).pull.unwrap().checks.failed.len();
        assert_eq!(failures(json!([job("one", 10, "SUCCESS"), job("one", 9, "FAILURE")])), 0);
        assert_eq!(failures(json!([job("one", 9, "FAILURE"), job("other", 10, "SUCCESS")])), 1);
        assert_eq!(failures(json!([job("one", 9, "FAILURE"), job("one", 9, "SUCCESS")])), 1);
    }
}
