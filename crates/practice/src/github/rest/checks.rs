//! Check runs, commit statuses, and workflow runs with their jobs and logs.

use serde_json::{Value, json};

use super::Call;
use crate::github::auth::Caller;
use crate::github::http::{Outcome, Response};
use crate::github::render::{View, each, links, merge, time};
use crate::github::state::{CheckRun, Run, now, random_hex};

fn commit(call: &Call) -> Outcome<String> {
    call.repo()
        .resolve(&call.name)
        .ok_or_else(|| Response::error(404, format!("No commit found for SHA: {}", call.name)))
}

pub fn list(call: &mut Call) -> Outcome {
    let (view, request, sha) = (call.view(), call.request, commit(call)?);
    let mut checks = match request.admits("filter", "latest") {
        true => view.repo.latest_checks(&sha),
        false => view.repo.checks_on(&sha).iter().collect(),
    };
    checks.retain(|check| {
        request.admits("check_name", &check.name)
            && request.admits("app_id", &check.app.1.to_string())
            && request.admits("status", if check.is_pending() { &check.outcome } else { "completed" })
    });
    checks.sort_by_key(|check| std::cmp::Reverse(check.id));
    call.counted_page("check_runs", &checks, |check| view.check(check))
}

fn check<'a>(call: &'a Call) -> Outcome<&'a CheckRun> {
    call.repo().checks.values().flatten().find(|check| check.id == call.number).ok_or_else(Response::not_found)
}

pub fn get(call: &mut Call) -> Outcome {
    Ok(Response::ok(call.view().check(check(call)?)))
}

pub fn create(call: &mut Call) -> Outcome {
    let (Caller::Installation(token), request) = (call.caller, call.request) else {
        return Err(Response::error(403, "You must authenticate via a GitHub App."));
    };
    let sha = call.repo().git.find_commit(request.required("head_sha")?);
    let outcome = request.text("conclusion").or(request.text("status").filter(|status| *status != "completed"));
    let output = |field: &str| request.json["output"][field].as_str().map(String::from);
    if output("summary").is_some_and(|summary| summary.chars().count() > 65_535) {
        return Err(Response::invalid("summary exceeds a maximum length of 65535"));
    }
    let check = CheckRun {
        sha: sha.ok_or_else(|| Response::error(422, "No commit found for SHA"))?,
        name: request.required("name")?.into(),
        app: (token.app.slug.clone(), token.app.id),
        outcome: outcome.unwrap_or("queued").into(),
        external_id: request.text("external_id").map(String::from),
        title: output("title"),
        summary: output("summary"),
        ..CheckRun::default()
    };
    let check = call.state.put_check(call.repo, check);
    Ok(Response::written(201, call.view().check(&check)))
}

pub fn status(call: &mut Call) -> Outcome {
    let (view, sha) = (call.view(), commit(call)?);
    let statuses: Vec<_> = view.repo.statuses.get(&sha).into_iter().flatten().collect();
    let has = |wanted: &str| statuses.iter().any(|(_, status)| status.state == wanted);
    let state = match () {
        () if has("failure") || has("error") => "failure",
        () if has("pending") || statuses.is_empty() => "pending",
        () => "success",
    };
    let url = format!("{}/commits/{sha}", view.api);
    let mut page = call.counted_page("statuses", &statuses, |(context, status)| {
        json!({
            "id": status.id, "node_id": format!("SC_{}", status.id), "context": context, "state": status.state,
            "description": format!("{context}: {}", status.state), "target_url": null, "avatar_url": null, "url": url,
            "created_at": time(status.created), "updated_at": time(status.created),
        })
    })?;
    let whole = json!({ "state": state, "sha": sha, "repository": view.repository(), "commit_url": url, "url": format!("{url}/status") });
    page.json = merge(page.json, whole);
    Ok(page)
}

fn show_run(view: &View, run: &Run) -> Value {
    let (jobs, url) = (view.repo.jobs(run), format!("{}/actions/runs/{}", view.api, run.id));
    let is_done = !jobs.iter().any(|job| job.is_pending());
    let conclusion = jobs.iter().find(|job| !job.has_passed()).map_or("success", |job| &job.outcome);
    let shown = json!({
        "id": run.id, "node_id": format!("WFR_{}", run.id), "name": "CI", "display_title": "CI", "workflow_id": 1 + u8::from(run.early_end.is_some()),
        "path": ".github/workflows/ci.yml", "event": "pull_request", "head_sha": run.sha, "head_branch": run.branch,
        "run_number": view.repo.runs.partition_point(|other| other.id <= run.id), "run_attempt": run.attempt,
        "status": if is_done { "completed" } else { "in_progress" },
        "conclusion": is_done.then_some(run.early_end.as_deref().unwrap_or(conclusion)),
        "triggering_actor": view.state.user(&run.triggered_by), "check_suite_id": run.id, "pull_requests": [], "head_commit": null,
        "url": url, "html_url": format!("{}/actions/runs/{}", view.web, run.id),
        "created_at": time(run.created), "updated_at": time(run.created),
    });
    let links = links(&url, "jobs logs check_suite artifacts cancel rerun workflow");
    merge(merge(shown, links), each("repository head_repository", view.repository()))
}

pub fn runs(call: &mut Call) -> Outcome {
    let view = call.view();
    let runs: Vec<_> = view.repo.runs.iter().rev().filter(|run| call.request.admits("head_sha", &run.sha)).collect();
    call.counted_page("workflow_runs", &runs, |run| show_run(&view, run))
}

fn asked_run<'a>(call: &'a Call) -> Outcome<&'a Run> {
    call.repo().runs.iter().find(|run| run.id == call.number).ok_or_else(Response::not_found)
}

pub fn run(call: &mut Call) -> Outcome {
    Ok(Response::ok(show_run(&call.view(), asked_run(call)?)))
}

pub fn attempt(call: &mut Call) -> Outcome {
    let (run, attempt) = (asked_run(call)?, call.name.parse::<u64>().unwrap_or(0));
    let mut attempts = (1..).zip(run.earlier.iter().chain([&run.triggered_by]));
    let (_, by) = attempts.find(|(number, _)| *number == attempt).ok_or_else(Response::not_found)?;
    Ok(Response::ok(show_run(&call.view(), &Run { attempt, triggered_by: by.clone(), ..run.clone() })))
}

fn show_job(view: &View, job: &CheckRun) -> Value {
    let (api, id, run) = (&view.api, job.id, job.run.unwrap_or_default());
    let own = json!({
        "run_id": run, "run_attempt": job.attempt, "run_url": format!("{api}/actions/runs/{run}"), "workflow_name": "CI",
        "url": format!("{api}/actions/jobs/{id}"), "check_run_url": format!("{api}/check-runs/{id}"),
        "created_at": time(job.created), "labels": ["ubuntu-latest"], "steps": [],
    });
    merge(
        merge(view.progress(job), own),
        each("runner_id runner_name runner_group_id runner_group_name head_branch", Value::Null),
    )
}

pub fn jobs(call: &mut Call) -> Outcome {
    let (view, run) = (call.view(), asked_run(call)?);
    let jobs = match call.request.admits("filter", "latest") {
        true => view.repo.jobs(run),
        false => view.repo.checks_on(&run.sha).iter().filter(|check| check.run == Some(run.id)).collect(),
    };
    call.counted_page("jobs", &jobs, |job| show_job(&view, job))
}

fn asked_job<'a>(call: &'a Call) -> Outcome<&'a CheckRun> {
    Some(check(call)?).filter(|check| check.run.is_some()).ok_or_else(Response::not_found)
}

pub fn job(call: &mut Call) -> Outcome {
    Ok(Response::ok(show_job(&call.view(), asked_job(call)?)))
}

pub fn log(call: &mut Call) -> Outcome {
    let (secret, log) = (random_hex(16), asked_job(call)?.log.clone());
    call.state.downloads.retain(|_, (_, lapses)| *lapses > now());
    call.state.downloads.insert(secret.clone(), (log, now() + 60));
    Ok(Response::redirect(format!("{}/_logs/{secret}", call.state.web)))
}

pub fn rerun(call: &mut Call) -> Outcome {
    call.state.rerun(call.repo, call.number, &call.login)?;
    Ok(Response::written(201, json!({})))
}
