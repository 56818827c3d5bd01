//! Opening, reading and changing pull requests.

use serde_json::{Value, json};

use super::{CONTENTS, Call, PULLS, issues};
use crate::github::auth::Need;
use crate::github::changes::within_limit;
use crate::github::http::{Outcome, Response};

pub fn list(call: &mut Call) -> Outcome {
    let view = call.view();
    // GitHub ignores a `head` that names no owner.
    let (head, base) =
        (call.request.parameter("head").filter(|head| head.contains(':')), call.request.parameter("base"));
    let mut pulls: Vec<_> =
        view.repo.pulls.values().filter(|pull| base.as_ref().is_none_or(|base| *base == pull.base)).collect();
    if let Some((owner, branch)) = head.as_ref().and_then(|head| head.split_once(':')) {
        pulls.retain(|pull| call.state.repos[pull.source].owner().eq_ignore_ascii_case(owner) && pull.branch == branch);
    }
    issues::arrange(call.request, &mut pulls, |pull| &pull.issue);
    call.page(&pulls, |pull| view.pull(pull))
}

pub fn get(call: &mut Call) -> Outcome {
    call.view().whole_pull(call.pull()?).map(Response::ok)
}

pub fn create(call: &mut Call) -> Outcome {
    let request = call.request;
    let body = within_limit(request.text("body").unwrap_or_default())?;
    let issue = call.state.new_issue(call.repo, &call.login, request.required("title")?, body);
    let draft = request.json["draft"] == true;
    call.number =
        call.state.open_pull(call.repo, issue, request.required("head")?, request.required("base")?, draft)?;
    call.state.repos[call.repo].pull_mut(call.number)?.maintainer_can_modify &=
        request.json["maintainer_can_modify"] != false;
    Ok(Response::written(201, call.view().whole_pull(call.pull()?)?))
}

pub fn update(call: &mut Call) -> Outcome {
    call.pull()?;
    call.state.permit_author(call.caller, call.repo, call.number, PULLS)?;
    if let Some(base) = call.request.text("base") {
        call.state.retarget(call.repo, call.number, base)?;
        call.state.touch(call.repo, call.number, &call.login, "edited")?;
    }
    issues::edit(call)?;
    Ok(Response::written(200, call.view().whole_pull(call.pull()?)?))
}

pub fn commits(call: &mut Call) -> Outcome {
    let (view, pull) = (call.view(), call.pull()?);
    let commits = view.repo.git.commits(&pull.base_sha, &pull.head)?;
    call.page(&commits[..commits.len().min(250)], |sha| view.commit(sha).unwrap_or_default())
}

pub fn files(call: &mut Call) -> Outcome {
    let pull = call.pull()?;
    call.page(&call.view().files(&pull.base_sha, &pull.head)?, Value::clone)
}

pub fn update_branch(call: &mut Call) -> Outcome {
    let pull = call.pull()?;
    if !call.state.open_to_maintainer(call.caller, pull.source).contains(&pull.branch) {
        call.state.permit(call.caller, pull.source, Need::Write(CONTENTS))?;
    }
    call.state.permit_workflows(call.caller, call.repo, &pull.head, &pull.base_sha)?;
    call.state.update_branch(call.repo, call.number, &call.login, call.request.text("expected_head_sha"))?;
    Ok(Response::written(
        202,
        json!({ "message": "Updating pull request branch.", "url": call.view().page_of(call.number) }),
    ))
}
