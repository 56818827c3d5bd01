//! Reviews, their threads, and requests for them.

use serde_json::{Value, json};

use super::Call;
use crate::github::changes::within_limit;
use crate::github::http::{Outcome, Response, strings};

pub fn list(call: &mut Call) -> Outcome {
    let shown = call.pull()?.reviews.iter().filter(|review| review.state != "PENDING" || review.author == call.login);
    call.page(&shown.collect::<Vec<_>>(), |review| call.view().review(call.number, review))
}

/// Of the pull request, or of the one review that the path names.
pub fn comments(call: &mut Call) -> Outcome {
    let (view, pull) = (call.view(), call.pull()?);
    let mut comments: Vec<_> =
        pull.threads.iter().flat_map(|thread| thread.comments.iter().map(move |comment| (thread, comment))).collect();
    if !call.name.is_empty() {
        let review =
            pull.reviews.iter().find(|review| review.id.to_string() == call.name).ok_or_else(Response::not_found)?;
        comments.retain(|(_, comment)| comment.review == Some(review.id));
    }
    comments.sort_by_key(|(_, comment)| comment.id);
    call.page(&comments, |(thread, comment)| view.thread_comment(pull, thread, comment))
}

pub fn reply(call: &mut Call) -> Outcome {
    let (first, body) = (call.name.parse().unwrap_or(0), within_limit(call.request.required("body")?)?);
    let thread = call.state.reply(call.repo, call.number, &call.login, first, body)?;
    Ok(Response::written(201, call.view().thread_comment(call.pull()?, &thread, thread.last())))
}

pub fn submit(call: &mut Call) -> Outcome {
    let (request, git, pull) = (call.request, &call.repo().git, call.pull()?);
    let (event, body) = (request.text("event"), within_limit(request.text("body").unwrap_or_default())?);
    let commit = git.find_commit(request.text("commit_id").unwrap_or(&pull.head));
    let commit = commit.ok_or_else(|| Response::unprocessable("The commitOID is not part of the pull request"))?;
    let mut comments = vec![];
    for comment in request.json["comments"].as_array().into_iter().flatten() {
        let (path, line) = (comment["path"].as_str().unwrap_or_default(), comment["line"].as_u64().unwrap_or(0));
        if path.is_empty() || !shows_line(&git.patch(&pull.base_sha, &commit, path), line) {
            return Err(Response::unprocessable("Line could not be resolved"));
        }
        comments.push((path, line, within_limit(comment["body"].as_str().unwrap_or_default())?));
    }
    if matches!(event, Some("COMMENT" | "REQUEST_CHANGES")) && body.is_empty() {
        return Err(Response::unprocessable("Body is required for this event"));
    }
    let review = call.state.review(call.repo, call.number, &call.login, event, body, Some(commit))?;
    for (path, line, body) in comments {
        call.state.start_thread(call.repo, call.number, &review, path, line, body)?;
    }
    Ok(Response::written(200, call.view().review(call.number, &review)))
}

/// GitHub takes comments only on lines that a hunk shows.
fn shows_line(patch: &str, line: u64) -> bool {
    let hunks = patch.lines().filter_map(|header| header.strip_prefix("@@ ")?.split(' ').nth(1)?.strip_prefix('+'));
    hunks.map(|range| range.split_once(',').unwrap_or((range, "1"))).any(|(start, length)| {
        let [start, length] = [start, length].map(|number| number.parse().unwrap_or(0));
        (start..start + length).contains(&line)
    })
}

pub fn requested(call: &mut Call) -> Outcome {
    let pull = call.pull()?;
    let users: Value = pull.requested_users.iter().map(|login| call.state.user(login)).collect();
    let teams: Value = pull.requested_teams.iter().map(|slug| call.view().team(slug)).collect();
    Ok(Response::ok(json!({ "users": users, "teams": teams })))
}

pub fn request(call: &mut Call) -> Outcome {
    let (users, teams) = (strings(&call.request.json["reviewers"]), strings(&call.request.json["team_reviewers"]));
    if users.contains(&call.pull()?.author) {
        return Err(Response::error(422, "Review cannot be requested from pull request author."));
    }
    if users.iter().any(|login| call.repo().role(login).is_none()) {
        return Err(Response::error(422, "Reviews may only be requested from collaborators."));
    }
    let asked = users.iter().map(|login| ("requested_reviewer", call.state.user(login)));
    let asked: Vec<_> = asked.chain(teams.iter().map(|slug| ("requested_team", call.view().team(slug)))).collect();
    let pull = call.state.repos[call.repo].pull_mut(call.number)?;
    pull.requested_users.extend(users);
    pull.requested_teams.extend(teams);
    for (field, whom) in asked {
        let details = json!({ "review_requester": call.state.user(&call.login), field: whom });
        call.state.note(call.repo, call.number, &call.login, "review_requested", details)?;
        call.state.touch(call.repo, call.number, &call.login, "review_requested")?;
    }
    Ok(Response::written(201, call.view().pull(call.pull()?)))
}
