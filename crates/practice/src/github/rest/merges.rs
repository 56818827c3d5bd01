//! The synchronous merge, and `merge-async` with its poll.

use serde_json::{Value, json};

use super::Call;
use crate::github::http::{Outcome, Response};
use crate::github::merging::{AsyncMerge, Order};
use crate::github::state::random_uuid;

pub fn is_merged(call: &mut Call) -> Outcome {
    call.pull()?.merged.as_ref().map(|_| Response::new(204, Value::Null)).ok_or_else(Response::not_found)
}

fn order(call: &Call, default_method: &str, bypass: bool) -> Outcome<Order> {
    call.state.permit_workflows(call.caller, call.repo, &call.pull()?.base_sha, &call.pull()?.head)?;
    let text = |field| call.request.text(field).map(String::from);
    let method = text("merge_method").unwrap_or(default_method.into());
    if ![default_method, "merge", "squash", "rebase"].contains(&method.as_str()) {
        return Err(Response::invalid("merge_method is invalid"));
    }
    let (title, message) = (text("commit_title"), text("commit_message"));
    Ok(Order { by: call.login.clone(), method, head: text("sha"), title, message, bypass })
}

pub fn merge(call: &mut Call) -> Outcome {
    if !call.pull()?.stack.is_empty() {
        return Err(Response::error(403, "Merging stacked pull requests is not supported by this endpoint."));
    }
    let order = order(call, "merge", true)?;
    let sha = call.state.merge(call.repo, call.number, &order)?;
    Ok(Response::written(200, json!({ "sha": sha, "merged": true, "message": "Pull Request successfully merged" })))
}

fn pending(AsyncMerge { uuid, action, order, .. }: &AsyncMerge) -> Value {
    json!({ "status": "pending", "details": {
        "message": "Merge request is in progress.", "uuid": uuid, "merge_method": order.method, "merge_action": action,
        "expected_head_sha": order.head, "bypass_rules": order.bypass,
    } })
}

pub fn start(call: &mut Call) -> Outcome {
    if call.state.lacks_async_merge {
        return Err(Response::not_found());
    }
    let (pull, repo, number) = (call.pull()?, call.repo, call.number);
    let told =
        |status, word: &str, details: Value| Ok(Response::new(status, json!({ "status": word, "details": details })));
    if let Some(merged) = &pull.merged {
        return told(200, "merged", json!({ "message": "Pull request is already merged.", "sha": merged.commit }));
    }
    if pull.queued_by.is_some() {
        return told(200, "enqueued", json!({ "message": "Pull request is already in the merge queue." }));
    }
    if !pull.open || pull.draft {
        return told(400, "failed", json!({ "message": "Pull request is closed or a draft." }));
    }
    let mut merges = call.state.async_merges.iter();
    if let Some(other) = merges.find(|merge| (merge.repo, merge.number) == (repo, number) && merge.result.is_none()) {
        return Ok(Response::new(409, pending(other)));
    }
    let mut order = order(call, "default", call.request.json["bypass_rules"] == true)?;
    order.head.get_or_insert_with(|| pull.head.clone());
    let action = call.request.text("merge_action").unwrap_or("default").to_owned();
    if !["default", "direct_merge", "merge_queue"].contains(&action.as_str()) {
        return Err(Response::invalid("merge_action is invalid"));
    }
    let merge = AsyncMerge { uuid: random_uuid(), repo, number, action, order, result: None };
    let accepted = Response::new(202, pending(&merge));
    call.state.async_merges.push(merge);
    if !call.state.holds_async_merges {
        call.state.finish_async_merges();
    }
    let result = call.state.async_merges.last().and_then(|merge| merge.result.as_ref());
    Ok(Response { wrote: result.is_none_or(|result| result["status"] != "failed"), ..accepted })
}

pub fn poll(call: &mut Call) -> Outcome {
    let is_asked =
        |merge: &&AsyncMerge| (merge.repo, merge.number, &merge.uuid) == (call.repo, call.number, &call.name);
    let merge = call.state.async_merges.iter().find(is_asked).ok_or_else(Response::not_found)?;
    Ok(Response::ok(merge.result.clone().unwrap_or_else(|| pending(merge))))
}
