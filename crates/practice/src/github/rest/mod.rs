//! The REST routes, and the permission that each needs.

mod apps;
mod checks;
mod issues;
mod merges;
mod pulls;
mod repos;
mod reviews;

use serde_json::Value;

use super::auth::Need::{Read, Take, Write};
use super::auth::{Caller, Need};
use super::http::{Outcome, Request, Response, unescape};
use super::render::View;
use super::state::{Issue, Pull, Repo, State, now};

const ACTIONS: &[&str] = &["actions"];
const CHECKS: &[&str] = &["checks"];
const CONTENTS: &[&str] = &["contents"];
const ISSUES: &[&str] = &["issues", "pull_requests"];
const METADATA: &[&str] = &["metadata"];
const PULLS: &[&str] = &["pull_requests"];

type Handler = fn(&mut Call) -> Outcome;

/// Below a repository. `#` stands for a number, and `*` for a name, which may hold slashes. The first match wins.
const ROUTES: &[(&str, &str, Need, Handler)] = &[
    ("GET", "", Read(METADATA), repos::get),
    ("GET", "collaborators/*/permission", Read(METADATA), repos::permission),
    ("GET", "rules/branches/*", Read(METADATA), repos::rules),
    ("GET", "rulesets/#", Read(METADATA), repos::ruleset),
    ("GET", "git/ref/heads/*", Read(CONTENTS), repos::get_ref),
    ("POST", "git/refs", Write(CONTENTS), repos::create_ref),
    ("DELETE", "git/refs/heads/*", Write(CONTENTS), repos::delete_ref),
    ("GET", "git/commits/*", Read(CONTENTS), repos::git_commit),
    ("GET", "compare/*", Read(CONTENTS), repos::compare),
    ("GET", "commits/*/check-runs", Read(CHECKS), checks::list),
    ("GET", "commits/*/status", Read(&["statuses"]), checks::status),
    ("GET", "commits/*", Read(CONTENTS), repos::commit),
    ("POST", "check-runs", Write(CHECKS), checks::create),
    ("GET", "check-runs/#", Read(CHECKS), checks::get),
    ("GET", "actions/runs", Read(ACTIONS), checks::runs),
    ("GET", "actions/runs/#", Read(ACTIONS), checks::run),
    ("GET", "actions/runs/#/attempts/*", Read(ACTIONS), checks::attempt),
    ("GET", "actions/runs/#/jobs", Read(ACTIONS), checks::jobs),
    ("POST", "actions/runs/#/rerun-failed-jobs", Write(ACTIONS), checks::rerun),
    ("GET", "actions/jobs/#", Read(ACTIONS), checks::job),
    ("GET", "actions/jobs/#/logs", Read(ACTIONS), checks::log),
    ("GET", "issues", Read(ISSUES), issues::list),
    ("POST", "issues", Take(&["issues"]), issues::create),
    ("GET", "issues/#", Read(ISSUES), issues::get),
    ("PATCH", "issues/#", Take(ISSUES), issues::update),
    ("GET", "issues/#/comments", Read(ISSUES), issues::comments),
    ("POST", "issues/#/comments", Take(ISSUES), issues::comment),
    ("GET", "issues/#/labels", Read(ISSUES), issues::labels),
    ("POST", "issues/#/labels", Write(ISSUES), issues::add_labels),
    ("DELETE", "issues/#/labels/*", Write(ISSUES), issues::remove_label),
    ("GET", "issues/#/timeline", Read(ISSUES), issues::timeline),
    ("GET", "pulls", Read(PULLS), pulls::list),
    ("POST", "pulls", Take(PULLS), pulls::create),
    ("GET", "pulls/#", Read(&["pull_requests", "contents"]), pulls::get),
    ("PATCH", "pulls/#", Take(PULLS), pulls::update),
    ("GET", "pulls/#/commits", Read(PULLS), pulls::commits),
    ("GET", "pulls/#/files", Read(PULLS), pulls::files),
    ("PUT", "pulls/#/update-branch", Take(PULLS), pulls::update_branch),
    ("GET", "pulls/#/comments", Read(PULLS), reviews::comments),
    ("POST", "pulls/#/comments/*/replies", Take(PULLS), reviews::reply),
    ("GET", "pulls/#/reviews", Read(PULLS), reviews::list),
    ("POST", "pulls/#/reviews", Take(PULLS), reviews::submit),
    ("GET", "pulls/#/reviews/*/comments", Read(PULLS), reviews::comments),
    ("GET", "pulls/#/requested_reviewers", Read(PULLS), reviews::requested),
    ("POST", "pulls/#/requested_reviewers", Write(PULLS), reviews::request),
    ("GET", "pulls/#/merge", Read(PULLS), merges::is_merged),
    ("PUT", "pulls/#/merge", Write(CONTENTS), merges::merge),
    ("PUT", "pulls/#/merge-async", Write(CONTENTS), merges::start),
    ("GET", "pulls/#/merge-async/*", Read(CONTENTS), merges::poll),
];

/// A permitted request about one repository.
pub struct Call<'a> {
    state: &'a mut State,
    request: &'a Request,
    caller: &'a Caller,
    login: String,
    repo: usize,
    /// What stood for the route's `#` and `*`.
    number: u64,
    name: String,
}

impl Call<'_> {
    fn view(&self) -> View<'_> {
        self.state.view(self.repo)
    }

    fn repo(&self) -> &Repo {
        &self.state.repos[self.repo]
    }

    fn issue(&self) -> Outcome<&Issue> {
        self.repo().issue(self.number)
    }

    fn pull(&self) -> Outcome<&Pull> {
        self.repo().pull(self.number)
    }

    fn page<T>(&self, items: &[T], show: impl Fn(&T) -> Value) -> Outcome {
        Ok(self.request.page(&self.state.web, items, None, show))
    }

    fn counted_page<T>(&self, field: &str, items: &[T], show: impl Fn(&T) -> Value) -> Outcome {
        Ok(self.request.page(&self.state.web, items, Some(field), show))
    }
}

pub fn serve(state: &mut State, request: &Request, caller: &Caller) -> Outcome {
    let path = request.path.strip_prefix("/api/v3/").ok_or_else(Response::not_found)?;
    if request.json.is_null() && !request.body.is_empty() {
        return Err(Response::error(400, "Problems parsing JSON"));
    }
    let parts: Vec<_> = path.split('/').collect();
    let (repo, below) = match parts.as_slice() {
        ["repositories", id, below @ ..] => {
            (state.repos.iter().position(|repo| repo.id.to_string() == *id).ok_or_else(Response::not_found)?, below)
        }
        ["repos", owner, name, below @ ..] => {
            let name = format!("{owner}/{name}");
            let repo = state.named(&name)?;
            if !state.repos[repo].name.eq_ignore_ascii_case(&name) {
                return moved(state, request, caller, repo, below);
            }
            (repo, below)
        }
        _ => return apps::serve(state, request, caller, &parts),
    };
    if request.method == "GET" && below == ["installation"] {
        return apps::installation(state, caller, repo);
    }
    let mut routes = ROUTES.iter().filter(|route| route.0 == request.method);
    let found = routes.find_map(|(_, pattern, need, handler)| Some((fit(pattern, below)?, need, handler)));
    let ((number, name), need, handler) = found.ok_or_else(Response::not_found)?;
    state.permit(caller, repo, *need)?;
    handler(&mut Call { state, request, caller, login: caller.login(), repo, number, name })
}

/// The number and the name in a path that fits the pattern.
fn fit(pattern: &str, mut path: &[&str]) -> Option<(u64, String)> {
    let (pattern, mut found): (Vec<_>, _) = (pattern.split_terminator('/').collect(), (0, String::new()));
    for (place, &wanted) in pattern.iter().enumerate() {
        let length = if wanted == "*" { path.len().saturating_sub(pattern.len() - place) + 1 } else { 1 };
        let (taken, rest) = path.split_at_checked(length)?;
        match wanted {
            "*" => found.1 = unescape(&taken.join("/")),
            "#" => found.0 = taken[0].parse().ok()?,
            _ if wanted == taken[0] => {}
            _ => return None,
        }
        path = rest;
    }
    path.is_empty().then_some(found)
}

fn moved(state: &State, request: &Request, caller: &Caller, repo: usize, below: &[&str]) -> Outcome {
    if !matches!(caller, Caller::App(_)) {
        state.permit(caller, repo, Read(METADATA))?;
    }
    let mut url = format!("{}/repositories/{}", state.api(), state.repos[repo].id);
    url.extend(below.iter().flat_map(|part| ["/", part]));
    url += &request.target()[request.path.len()..];
    let mut response = Response::error(if request.method == "GET" { 301 } else { 307 }, "Moved Permanently");
    response.json["url"] = url.as_str().into();
    Ok(response.with("location", url))
}

/// What lies outside the API and git.
pub fn site(state: &mut State, request: &Request) -> Outcome {
    let parts: Vec<_> = request.path.split('/').skip(1).collect();
    match (request.method.as_str(), parts.as_slice()) {
        ("POST", ["settings", "apps", "new"] | ["organizations", _, "settings", "apps", "new"]) => {
            apps::register(state, request)
        }
        ("GET", ["_logs", secret]) => match state.downloads.get(*secret) {
            Some((log, lapses)) if *lapses > now() => Ok(Response::plain(200, log)),
            _ => Err(Response::plain(403, "This link has expired.")),
        },
        ("GET", [owner, name, "pull" | "issues", number]) => {
            let repo = state.named(&format!("{owner}/{name}"))?;
            state.permit(&Caller::Anonymous, repo, Read(ISSUES))?;
            let issue = state.repos[repo].issue(number.parse().unwrap_or(0))?;
            let status = if issue.open { "open" } else { "closed" };
            Ok(Response::plain(200, format!("#{number} {} ({status})\n\n{}\n", issue.title, issue.body)))
        }
        _ => Err(Response::not_found()),
    }
}
