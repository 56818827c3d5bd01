//! Issues, and what pull requests share with them: comments, labels and the timeline.

use serde_json::Value;

use super::{Call, ISSUES};
use crate::github::changes::within_limit;
use crate::github::http::{Outcome, Request, Response, strings};
use crate::github::render::time;
use crate::github::state::Issue;

/// Applies `state`, `sort` and `direction`.
pub fn arrange<T>(request: &Request, items: &mut Vec<T>, issue: impl Fn(&T) -> &Issue) {
    let state = request.parameter("state").unwrap_or("open".into());
    items.retain(|item| state == "all" || issue(item).open == (state == "open"));
    match request.parameter("sort").as_deref() {
        Some("updated") => items.sort_by_key(|item| (issue(item).updated, issue(item).revision)),
        _ => items.sort_by_key(|item| issue(item).number),
    }
    if request.admits("direction", "desc") {
        items.reverse();
    }
}

pub fn list(call: &mut Call) -> Outcome {
    let (view, since) = (call.view(), call.request.parameter("since").unwrap_or_default());
    let labels = call.request.parameter("labels").unwrap_or_default();
    let mut issues: Vec<_> =
        view.repo.issues.values().chain(view.repo.pulls.values().map(|pull| &pull.issue)).collect();
    issues.retain(|issue| {
        time(issue.updated) >= since && labels.split_terminator(',').all(|label| issue.labels.contains(label))
    });
    arrange(call.request, &mut issues, |issue| issue);
    call.page(&issues, |issue| view.issue(issue))
}

pub fn get(call: &mut Call) -> Outcome {
    Ok(Response::ok(call.view().issue(call.issue()?)))
}

pub fn create(call: &mut Call) -> Outcome {
    let (title, body) = (call.request.required("title")?, call.request.text("body").unwrap_or_default());
    call.number = call.state.open_issue(call.repo, &call.login, title, body)?;
    Ok(Response::written(201, call.view().issue(call.issue()?)))
}

pub fn update(call: &mut Call) -> Outcome {
    call.state.permit_author(call.caller, call.repo, call.number, ISSUES)?;
    edit(call)?;
    if call.request.json["labels"].is_array() {
        let wanted = strings(&call.request.json["labels"]);
        for label in call.issue()?.labels.clone().iter().chain(&wanted) {
            call.state.set_label(call.repo, call.number, &call.login, label, wanted.contains(label))?;
        }
    }
    Ok(Response::written(200, call.view().issue(call.issue()?)))
}

/// Applies `title`, `body` and `state`.
pub fn edit(call: &mut Call) -> Outcome<()> {
    let (title, body) = (call.request.text("title"), call.request.text("body").map(within_limit).transpose()?);
    let open = match call.request.text("state") {
        _ if title == Some("") => return Err(Response::invalid("title can't be blank")),
        None => call.issue()?.open,
        Some(state @ ("open" | "closed")) => state == "open",
        Some(_) => return Err(Response::invalid("state must be open or closed")),
    };
    call.state.set_open(call.repo, call.number, &call.login, open, call.request.text("state_reason"))?;
    if title.or(body).is_some() {
        let issue = call.state.repos[call.repo].issue_mut(call.number)?;
        issue.title = title.unwrap_or(&issue.title).to_owned();
        issue.body = body.unwrap_or(&issue.body).to_owned();
        call.state.touch_about(call.repo, call.number, &call.login, "edited", serde_json::json!({ "changes": {} }))?;
    }
    Ok(())
}

pub fn comments(call: &mut Call) -> Outcome {
    let (view, since) = (call.view(), call.request.parameter("since").unwrap_or_default());
    let comments: Vec<_> = call.issue()?.comments.iter().filter(|comment| time(comment.created) >= since).collect();
    call.page(&comments, |comment| view.comment(call.number, comment))
}

pub fn comment(call: &mut Call) -> Outcome {
    let comment =
        call.state.comment(call.repo, call.number, &call.login, within_limit(call.request.required("body")?)?)?;
    Ok(Response::written(201, call.view().comment(call.number, &comment)))
}

pub fn labels(call: &mut Call) -> Outcome {
    call.page(&Vec::from_iter(&call.issue()?.labels), |name| call.view().label(name))
}

pub fn add_labels(call: &mut Call) -> Outcome {
    let labels = strings(call.request.json.get("labels").unwrap_or(&call.request.json));
    if labels.is_empty() || labels.iter().any(|label| label.is_empty() || label.chars().count() > 50) {
        return Err(Response::invalid("labels must be names of 1 to 50 characters"));
    }
    for label in labels {
        call.state.set_label(call.repo, call.number, &call.login, &label, true)?;
    }
    Ok(Response::written(200, call.view().labels(call.issue()?)))
}

pub fn remove_label(call: &mut Call) -> Outcome {
    match call.state.set_label(call.repo, call.number, &call.login, &call.name, false)? {
        true => Ok(Response::written(200, call.view().labels(call.issue()?))),
        false => Err(Response::error(404, "Label does not exist")),
    }
}

pub fn timeline(call: &mut Call) -> Outcome {
    call.page(&call.issue()?.timeline, Value::clone)
}
