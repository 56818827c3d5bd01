//! Git's smart HTTP, through the real `git http-backend`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use super::auth::{Caller, Need, grants};
use super::http::{Outcome, Request, Response};
use super::inspect::Write;
use super::state::State;
use super::{Github, git};

/// Refuses what GitHub refuses for a single ref. The server says in the environment what the caller may do.
const UPDATE_HOOK: &str = r#"#!/bin/sh
refuse() { echo "$1" >&2; exit 1; }
branch=${1#refs/heads/}
case " $PROTECTED " in *" $branch "*) refuse "GH013: Repository rule violations found for $1." ;; esac
case " ${ONLY:-$branch} " in *" $branch "*) ;; *) refuse "permission denied" ;; esac
case $3 in *[!0]*) ;; *) exit 0 ;; esac
if [ -z "$WORKFLOWS" ] && [ -n "$(git rev-list -1 "$3" --not --all -- .github/workflows)" ]; then
    refuse 'refusing to allow a GitHub App to create or update workflow without `workflows` permission'
fi
"#;

pub fn write_hook(directory: &Path) -> std::io::Result<()> {
    let hook = directory.join("hooks/update");
    std::fs::create_dir_all(directory.join("hooks"))?;
    std::fs::write(&hook, UPDATE_HOOK)?;
    std::fs::set_permissions(hook, std::fs::Permissions::from_mode(0o755))
}

/// The repository's name, and the service's part of the path.
fn split(request: &Request) -> Option<(&str, &'static str)> {
    ["/info/refs", "/git-upload-pack", "/git-receive-pack"].into_iter().find_map(|service| {
        let name = request.path.strip_suffix(service)?.strip_prefix('/')?;
        Some((name.strip_suffix(".git").unwrap_or(name), service))
    })
}

pub fn is_git(request: &Request) -> bool {
    split(request).is_some()
}

pub fn serve(github: &Github, request: &Request) -> Response {
    transfer(github, request).unwrap_or_else(|refusal| {
        let response = Response::plain(refusal.status, refusal.message());
        if refusal.status == 401 { response.with("www-authenticate", "Basic realm=\"GitHub\"") } else { response }
    })
}

fn transfer(github: &Github, request: &Request) -> Outcome {
    let (name, service) = split(request).ok_or_else(Response::not_found)?;
    let mut state = github.lock();
    let caller = state.identify(request)?;
    // Git offers its credentials only after a 401, so GitHub asks for them before it admits to anything.
    let conceal = |refusal: Response| match (&caller, refusal.status) {
        (Caller::Anonymous, _) => Response::error(401, "Authentication required."),
        (_, 404) => Response::error(404, "Repository not found."),
        (_, 403) => Response::error(403, format!("Permission to {name}.git denied to {}.", caller.login())),
        _ => refusal,
    };
    let repo = state.named(name).map_err(conceal)?;
    let mut backend = backend(&state.repos[repo].git.path, service, request);
    if service == "/git-receive-pack" || request.parameter("service").as_deref() == Some("git-receive-pack") {
        restrict(&state, &caller, repo, &mut backend).map_err(conceal)?;
    } else {
        state.permit(&caller, repo, Need::Read(&["contents"])).map_err(conceal)?;
    }
    if service != "/git-receive-pack" {
        drop(state);
        return run(&mut backend, request);
    }
    // Under the lock, so that no reader sees a branch moved and its pull request not.
    let refs = |state: &State| state.repos[repo].git.run(&["for-each-ref", "--format=%(refname) %(objectname)"]);
    let before = refs(&state)?;
    let response = run(&mut backend, request);
    if refs(&state)? != before {
        let moved = state.sync(repo, &caller.login())?;
        let body: Value =
            moved.iter().map(|(branch, from, to)| json!({ "branch": branch, "from": from, "to": to })).collect();
        state.writes.push(Write {
            actor: caller.login(),
            method: request.method.clone(),
            path: request.path.clone(),
            body,
        });
    }
    response
}

fn restrict(state: &State, caller: &Caller, repo: usize, backend: &mut Command) -> Outcome<()> {
    if let Err(refusal) = state.permit(caller, repo, Need::Write(&["contents"])) {
        let branches = state.open_to_maintainer(caller, repo);
        if branches.is_empty() {
            return Err(refusal);
        }
        backend.env("ONLY", branches.join(" "));
    }
    if !matches!(caller, Caller::Installation(token) if !grants(&token.permissions, "workflows", "write")) {
        backend.env("WORKFLOWS", "yes");
    }
    let repo = &state.repos[repo];
    let protected = repo.rules.keys().filter(|branch| !repo.lets_bypass(branch, &caller.login()));
    backend.env("PROTECTED", protected.cloned().collect::<Vec<_>>().join(" "));
    Ok(())
}

fn backend(repository: &Path, service: &str, request: &Request) -> Command {
    let mut backend = git::command();
    backend.arg("http-backend").env("GIT_PROJECT_ROOT", repository).env("GIT_HTTP_EXPORT_ALL", "1");
    backend.env("PATH_INFO", service).env("REQUEST_METHOD", &request.method).env("QUERY_STRING", &request.query);
    backend.env("CONTENT_LENGTH", request.body.len().to_string());
    let passed = [
        ("content-type", "CONTENT_TYPE"),
        ("content-encoding", "HTTP_CONTENT_ENCODING"),
        ("git-protocol", "GIT_PROTOCOL"),
    ];
    backend.envs(passed.into_iter().filter_map(|(header, variable)| Some((variable, request.header(header)?))));
    backend
}

fn run(backend: &mut Command, request: &Request) -> Outcome {
    let mut printed = git::feed(backend, &request.body)?.stdout;
    let end = printed.windows(4).position(|window| window == b"\r\n\r\n");
    let raw = printed.split_off(end.ok_or_else(|| Response::error(500, "git http-backend gave no answer"))? + 4);
    let mut response = Response { status: 200, raw, ..Response::default() };
    for (name, value) in String::from_utf8_lossy(&printed).lines().filter_map(|line| line.split_once(": ")) {
        match name {
            "Status" => response.status = value.get(..3).and_then(|code| code.parse().ok()).unwrap_or(500),
            _ => response = response.with(name, value),
        }
    }
    Ok(response)
}
