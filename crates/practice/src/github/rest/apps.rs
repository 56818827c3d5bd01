//! Apps, their installations and tokens, the manifest flow, and who a token's user is.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::github::auth::{Caller, Installation, Token, grants};
use crate::github::http::{Outcome, Request, Response, strings};
use crate::github::render::{each, links, merge, time};
use crate::github::state::{Permissions, State, now, random_hex};

pub fn serve(state: &mut State, request: &Request, caller: &Caller, path: &[&str]) -> Outcome {
    match (request.method.as_str(), path, caller) {
        ("GET", ["user"], Caller::User(login)) => {
            let profile = [
                each("name company blog location email hireable bio", Value::Null),
                each("public_repos public_gists followers following", 0.into()),
                each("created_at updated_at", time(0).into()),
            ];
            Ok(Response::ok(profile.into_iter().fold(state.user(login), merge)))
        }
        ("GET", ["user", "repos"], Caller::User(login)) => {
            let own: Vec<_> = (0..state.repos.len()).filter(|&repo| state.repos[repo].role(login).is_some()).collect();
            Ok(request.page(&state.web, &own, None, |&repo| state.view(repo).repository_for(login)))
        }
        ("GET", ["user"] | ["user", "repos"], Caller::Installation(_)) => {
            Err(Response::error(403, "Resource not accessible by integration"))
        }
        ("GET", ["app"], _) => Ok(Response::ok(state.app(&state.apps[app(caller)?]))),
        ("GET", ["app", "installations"], _) => {
            let app = app(caller)?;
            let own: Vec<_> = state.installations.iter().filter(|installation| installation.app == app).collect();
            Ok(request.page(&state.web, &own, None, |installation| show(state, installation)))
        }
        ("POST", ["app", "installations", id, "access_tokens"], _) => mint(state, request, app(caller)?, id),
        ("GET", ["installation", "repositories"], Caller::Installation(token)) => {
            let repos: Vec<_> = token.repos.iter().collect();
            Ok(request.page(&state.web, &repos, Some("repositories"), |&&repo| state.view(repo).repository()))
        }
        ("DELETE", ["installation", "token"], Caller::Installation(token)) => {
            state.tokens.iter_mut().filter(|other| other.secret == token.secret).for_each(|token| token.expires = 0);
            Ok(Response::new(204, Value::Null))
        }
        ("POST", ["app-manifests", code, "conversions"], _) => convert(state, code),
        (_, ["user", ..] | ["installation", _], _) => Err(Response::error(401, "Requires authentication")),
        _ => Err(Response::not_found()),
    }
}

fn app(caller: &Caller) -> Outcome<usize> {
    match caller {
        Caller::App(app) => Ok(*app),
        _ => Err(Response::error(401, "A JSON web token could not be decoded")),
    }
}

pub fn installation(state: &State, caller: &Caller, repo: usize) -> Outcome {
    let app = app(caller)?;
    let found =
        state.installations.iter().find(|installation| installation.app == app && installation.repos.contains(&repo));
    Ok(Response::ok(show(state, found.ok_or_else(Response::not_found)?)))
}

fn show(state: &State, installation: &Installation) -> Value {
    let (app, name) = (&state.apps[installation.app], &installation.account);
    // The description wants an account to be a user and an enterprise at once.
    let account =
        merge(state.user(name), json!({ "name": name, "slug": name, "created_at": null, "updated_at": null }));
    let shown = json!({
        "id": installation.id, "account": account, "target_id": account["id"], "target_type": "User",
        "app_id": app.id, "app_slug": app.slug, "client_id": app.client_id, "repository_selection": "selected",
        "permissions": installation.permissions, "events": [], "created_at": time(0), "updated_at": time(0),
        "single_file_name": null, "suspended_by": null, "suspended_at": null,
        "html_url": format!("{}/settings/installations/{}", state.web, installation.id),
    });
    merge(shown, links(&format!("{}/app/installations/{}", state.api(), installation.id), "access_tokens repositories"))
}

fn mint(state: &mut State, request: &Request, app: usize, id: &str) -> Outcome {
    let found =
        state.installations.iter().find(|installation| installation.app == app && installation.id.to_string() == id);
    let installation = found.ok_or_else(Response::not_found)?;
    let installed = || installation.repos.iter().copied();
    let by_name = strings(&request.json["repositories"]).into_iter();
    let by_name =
        by_name.map(|name| installed().find(|&repo| state.repos[repo].short_name().eq_ignore_ascii_case(&name)));
    let by_id = request.json["repository_ids"].as_array().into_iter().flatten();
    let by_id = by_id.map(|id| installed().find(|&repo| *id == state.repos[repo].id));
    let outside =
        "There is at least one repository that does not exist or is not accessible to the parent installation.";
    let repos = by_name.chain(by_id).collect::<Option<BTreeSet<_>>>().ok_or_else(|| Response::error(422, outside))?;
    let repos = if repos.is_empty() { installation.repos.clone() } else { repos };

    let asked = serde_json::from_value::<Permissions>(request.json["permissions"].clone()).ok();
    let mut permissions = asked.filter(|asked| !asked.is_empty()).unwrap_or_else(|| installation.permissions.clone());
    if !permissions.iter().all(|(name, level)| level != "admin" && grants(&installation.permissions, name, level)) {
        return Err(Response::error(422, "The permissions requested are not granted to this installation."));
    }
    permissions.insert("metadata".into(), "read".into());

    // In the newer form, which has more than letters and digits.
    let (app, expires) = (state.apps[app].clone(), now() + 3_600);
    let secret = format!("ghs_{}_{}.{}-{}", app.id, random_hex(12), random_hex(12), random_hex(6));
    let shown = json!({ "token": secret, "expires_at": time(expires), "permissions": permissions, "repository_selection": "selected" });
    state.tokens.push(Token { secret, installation: installation.id, app, repos, permissions, expires });
    Ok(Response::new(201, shown))
}

/// Skips the page on which a person would confirm, and answers with the redirect that follows it.
pub fn register(state: &mut State, request: &Request) -> Outcome {
    let field = |name: &str| {
        form_urlencoded::parse(&request.body).find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    };
    let manifest: Value = field("manifest").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    let lacks_hook_url = manifest.get("hook_attributes").is_some_and(|hook| !hook["url"].is_string());
    if !manifest["url"].is_string() || lacks_hook_url {
        return Err(Response::plain(422, "Invalid GitHub App configuration: \"url\" wasn't supplied."));
    }
    let (code, back) = (random_hex(20), manifest["redirect_url"].as_str().unwrap_or(&state.web));
    let mut query = form_urlencoded::Serializer::new(String::new());
    query
        .append_pair("code", &code)
        .extend_pairs(request.parameter("state").or_else(|| field("state")).map(|value| ("state", value)));
    let location = format!("{back}{}{}", if back.contains('?') { '&' } else { '?' }, query.finish());
    state.manifests.insert(code, manifest);
    Ok(Response::redirect(location))
}

fn convert(state: &mut State, code: &str) -> Outcome {
    let manifest = state.manifests.remove(code).ok_or_else(Response::not_found)?;
    let app = state.add_app(manifest["name"].as_str().unwrap_or("patchwright"), manifest.clone());
    let webhook_secret = manifest.get("hook_attributes").map(|_| random_hex(20));
    let secrets = json!({ "pem": app.pem, "client_secret": random_hex(20), "webhook_secret": webhook_secret });
    Ok(Response::new(201, merge(state.app(&app), secrets)))
}
