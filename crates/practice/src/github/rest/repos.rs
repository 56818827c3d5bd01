//! A repository itself: access, rules, branches and commits.

use serde_json::{Value, json};

use super::Call;
use crate::github::auth::Caller;
use crate::github::http::{Outcome, Response, escape};
use crate::github::render::{each, merge};
use crate::github::state::Rules;

pub fn get(call: &mut Call) -> Outcome {
    let mut shown = match call.caller {
        Caller::User(login) => call.view().repository_for(login),
        _ => call.view().repository(),
    };
    if let Some(parent) = call.repo().parent {
        shown = merge(shown, each("parent source", call.state.view(parent).repository()));
    }
    Ok(Response::ok(shown))
}

pub fn permission(call: &mut Call) -> Outcome {
    if matches!(call.caller, Caller::Anonymous) {
        return Err(Response::error(401, "Requires authentication"));
    }
    if matches!(call.caller, Caller::User(login) if !call.repo().has_writer(login)) {
        return Err(Response::error(403, "Must have push access to view collaborator permission."));
    }
    let role = call.repo().role(&call.name).unwrap_or(if call.repo().private { "none" } else { "read" });
    let permission = match role {
        "maintain" => "write",
        "triage" => "read",
        role => role,
    };
    let user = merge(call.state.user(&call.name), json!({ "role_name": role }));
    Ok(Response::ok(json!({ "permission": permission, "role_name": role, "user": user })))
}

fn listed(rules: &Rules) -> Vec<Value> {
    let mut listed = vec![json!({ "type": "pull_request", "parameters": {
        "required_approving_review_count": rules.required_approvals, "required_review_thread_resolution": rules.resolved_threads,
        "dismiss_stale_reviews_on_push": false, "require_code_owner_review": false, "require_last_push_approval": false,
    } })];
    if !rules.merge_methods.is_empty() {
        listed[0]["parameters"]["allowed_merge_methods"] = json!(rules.merge_methods);
    }
    if !rules.required_checks.is_empty() || rules.up_to_date {
        let checks: Value = rules.required_checks.iter().map(|name| json!({ "context": name })).collect();
        listed.push(json!({ "type": "required_status_checks", "parameters": {
            "required_status_checks": checks, "strict_required_status_checks_policy": rules.up_to_date,
        } }));
    }
    if rules.merge_queue {
        listed.push(json!({ "type": "merge_queue", "parameters": {
            "merge_method": "MERGE", "grouping_strategy": "ALLGREEN", "check_response_timeout_minutes": 60,
            "max_entries_to_build": 5, "max_entries_to_merge": 5, "min_entries_to_merge": 1, "min_entries_to_merge_wait_minutes": 0,
        } }));
    }
    listed
}

pub fn rules(call: &mut Call) -> Outcome {
    let (id, rules) = call.repo().rules.get(&call.name).map(|(id, rules)| (*id, listed(rules))).unwrap_or_default();
    let source = json!({ "ruleset_id": id, "ruleset_source_type": "Repository", "ruleset_source": call.repo().name });
    call.page(&rules, |rule| merge(rule.clone(), source.clone()))
}

pub fn ruleset(call: &mut Call) -> Outcome {
    let repo = call.repo();
    let (branch, (id, rules)) =
        repo.rules.iter().find(|(_, (id, _))| *id == call.number).ok_or_else(Response::not_found)?;
    Ok(Response::ok(json!({
        "id": id, "name": format!("Protect {branch}"), "target": "branch", "source_type": "Repository", "source": repo.name,
        "enforcement": "active", "rules": listed(rules),
        "current_user_can_bypass": if repo.lets_bypass(branch, &call.login) { "always" } else { "never" },
    })))
}

fn reference(call: &Call, branch: &str) -> Outcome<Value> {
    let (sha, api) = (call.repo().branches.get(branch).ok_or_else(Response::not_found)?, call.view().api);
    Ok(json!({
        "ref": format!("refs/heads/{branch}"), "node_id": format!("REF_{branch}"), "url": format!("{api}/git/refs/heads/{}", escape(branch)),
        "object": { "type": "commit", "sha": sha, "url": format!("{api}/git/commits/{sha}") },
    }))
}

pub fn get_ref(call: &mut Call) -> Outcome {
    reference(call, &call.name).map(Response::ok)
}

pub fn create_ref(call: &mut Call) -> Outcome {
    let refuse = |why: &str| Response::error(422, why);
    let branch =
        call.request.required("ref")?.strip_prefix("refs/heads/").ok_or_else(|| refuse("Reference name is invalid"))?;
    let sha =
        call.repo().git.find_commit(call.request.required("sha")?).ok_or_else(|| refuse("Object does not exist"))?;
    if call.repo().branches.contains_key(branch) {
        return Err(refuse("Reference already exists"));
    }
    call.repo().git.set_branch(branch, &sha).map_err(|_| refuse("Reference update failed"))?;
    call.state.sync(call.repo, &call.login)?;
    Ok(Response::written(201, reference(call, branch)?))
}

pub fn delete_ref(call: &mut Call) -> Outcome {
    let (repo, branch) = (call.repo(), &call.name);
    if !repo.branches.contains_key(branch) {
        return Err(Response::error(422, "Reference does not exist"));
    }
    if *branch == repo.default_branch || repo.rules.contains_key(branch) && !repo.lets_bypass(branch, &call.login) {
        return Err(Response::error(422, "Cannot delete the default branch or a protected one"));
    }
    repo.git.run(&["update-ref", "-d", &format!("refs/heads/{branch}")])?;
    call.state.sync(call.repo, &call.login)?;
    Ok(Response::written(204, Value::Null))
}

pub fn commit(call: &mut Call) -> Outcome {
    let missing = || Response::error(422, format!("No commit found for SHA: {}", call.name));
    call.view().commit(&call.repo().resolve(&call.name).ok_or_else(missing)?).map(Response::ok)
}

/// The same commit, in the flat form of the git database.
pub fn git_commit(call: &mut Call) -> Outcome {
    let mut shown = call.view().commit(&call.repo().git.find_commit(&call.name).ok_or_else(Response::not_found)?)?;
    let details = shown["commit"].take();
    let mut shown = merge(shown, details);
    shown.as_object_mut().map(|fields| fields.remove("commit"));
    Ok(Response::ok(shown))
}

pub fn compare(call: &mut Call) -> Outcome {
    let (view, git) = (call.view(), &call.repo().git);
    let ends =
        call.name.split_once("...").and_then(|(base, head)| view.repo.resolve(base).zip(view.repo.resolve(head)));
    let (base, head) = ends.ok_or_else(Response::not_found)?;
    let common = git.fact(&["merge-base", &base, &head]).map_err(|_| Response::error(404, "No common ancestor"))?;
    let (ahead, behind) = (git.commits(&base, &head)?, git.commits(&head, &base)?);
    let status = match (ahead.len(), behind.len()) {
        (0, 0) => "identical",
        (_, 0) => "ahead",
        (0, _) => "behind",
        _ => "diverged",
    };
    let commits = ahead.iter().take(250).map(|sha| view.commit(sha)).collect::<Outcome<Value>>()?;
    let shown = json!({
        "status": status, "ahead_by": ahead.len(), "behind_by": behind.len(), "total_commits": ahead.len(), "commits": commits,
        "base_commit": view.commit(&base)?, "merge_base_commit": view.commit(&common)?,
        "files": view.files(&base, &head)?.into_iter().take(300).collect::<Value>(),
    });
    let page = format!("{}/compare/{base}...{head}", view.web);
    Ok(Response::ok(merge(shown, each("url html_url permalink_url diff_url patch_url", page.into()))))
}
