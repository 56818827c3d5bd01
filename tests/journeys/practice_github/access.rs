//! Who is let in, and to what.

use serde_json::{Value, json};

use super::{BOT, REPO, Stage, jwt, pluck};

#[test]
fn a_jwt_must_be_the_apps_own_and_short_lived() {
    let stage = Stage::new();
    let (app, good) = (&stage.app, stage.jwt());
    let other = jwt(app, json!(app.id), 500);
    let mismatched = format!("{}.{}", good.rsplit_once('.').unwrap().0, other.rsplit_once('.').unwrap().1);
    for (token, status) in [
        (good, 200),
        (other, 200),
        (jwt(app, json!(app.id.to_string()), 540), 200),
        (jwt(app, json!(app.id), 3_600), 401),
        (jwt(app, json!(app.id), -5), 401),
        (jwt(app, json!("nobody"), 540), 401),
        (mismatched, 401),
        (stage.token.clone(), 401),
    ] {
        assert_eq!(stage.get_as(&token, "/app").status, status, "{token}");
    }
    assert_eq!(stage.get_as(&stage.jwt(), "installation").is(200)["id"], stage.installation);
    assert_eq!(pluck(&stage.get_as(&stage.jwt(), "/app/installations").is(200), "id"), json!([stage.installation]));
    stage.get_as(&stage.jwt(), "pulls").is(401);
    stage.github.uninstall_app(REPO);
    stage.get_as(&stage.jwt(), "installation").is(404);
}

#[test]
fn a_token_reaches_only_its_repositories_and_permissions() {
    let stage = Stage::new();
    stage.github.create_repository("acme/vault", &stage.clone, "main");
    stage.github.set_private("acme/vault", true);
    stage.github.install_app("acme/vault", &[("issues", "write"), ("contents", "read")]);
    stage.github.open_issue("ada", REPO, "Broken", "");
    let narrow = stage.token_for(json!({ "repositories": ["calc"], "permissions": { "issues": "read" } }));

    let refused = stage.call_as(&narrow, "POST", "issues/1/comments", json!({ "body": "Hello" }));
    assert_eq!(
        (refused.status, refused.header("x-accepted-github-permissions")),
        (403, "issues=write; pull_requests=write")
    );
    stage.get_as(&narrow, "/repos/acme/vault").is(404);
    assert_eq!(
        pluck(&stage.get_as(&narrow, "/installation/repositories").is(200)["repositories"], "name"),
        json!(["calc"])
    );
    let vault = stage.token_for(json!({ "repository_ids": [1001], "permissions": { "issues": "write" } }));
    stage.get_as(&vault, "/repos/acme/vault/issues").is(200);
    stage.get_as(&vault, "/repos/acme/vault/git/ref/heads/main").is(403);
    stage.call_as(&vault, "POST", "issues/1/comments", json!({ "body": "Hello" })).is(403);
    stage.mint(json!({ "permissions": { "contents": "write" } })).is(422);
    stage.mint(json!({ "repositories": ["other"] })).is(422);
    assert_eq!(stage.github.writes(), []);
}

#[test]
fn a_token_ends_when_it_is_revoked_or_expires() {
    let stage = Stage::new();
    let revoked = stage.token_for(json!({}));
    stage.call_as(&revoked, "DELETE", "/installation/token", Value::Null).is(204);
    stage.get_as(&revoked, "pulls").is(401);
    stage.get("pulls");

    stage.github.expire_tokens();
    stage.get_as(&stage.token, "pulls").is(401);
    assert!(stage.push(&stage.token, REPO, "topic").unwrap_err().contains("Authentication failed"));
    assert_eq!(stage.github.issued_tokens(), [stage.token.clone(), revoked]);
}

#[test]
fn only_a_public_repository_is_read_without_a_token() {
    let stage = Stage::new();
    let (url, ada, eve) = (stage.github.git_url(REPO), stage.github.add_user("ada"), stage.github.add_user("eve"));
    stage.get_as("", "/repos/acme/calc").is(200);
    stage.git("", &["ls-remote", &url]).unwrap();
    stage.graphql_as("", "{ viewer { login } }", json!({})).is(401);
    stage.call_as("", "POST", "issues", json!({ "title": "Hello" })).is(401);
    stage.push("", REPO, "topic").unwrap_err();
    assert!(stage.push(&eve, REPO, "topic").unwrap_err().contains("denied to eve"));

    stage.github.set_private(REPO, true);
    for (token, status) in [("", 404), (&eve, 404), (&ada, 200), (&stage.token, 200)] {
        assert_eq!(stage.get_as(token, "/repositories/1000").status, status);
        assert_eq!(stage.git(token, &["ls-remote", &url]).is_ok(), status == 200);
    }
    assert_eq!(stage.get_as(&ada, "/user").is(200)["login"], "ada");
    assert_eq!(stage.get("collaborators/ada/permission")["permission"], "write");
    assert_eq!(stage.get("collaborators/eve/permission")["permission"], "none");
}

#[test]
fn a_push_honours_its_lease_and_needs_a_permission_for_workflows() {
    let stage = Stage::new();
    let token = stage.token_for(json!({ "permissions": { "contents": "write" } }));
    let first = stage.commit("a", "a\n");
    stage.push(&token, REPO, "topic").unwrap();
    let theirs = stage.github.push_as("ada", REPO, "topic", &[("b", "b\n")]);
    stage.commit("c", "c\n");
    let leased = |old: &str| {
        stage.git(
            &token,
            &["push", &format!("--force-with-lease=topic:{old}"), &stage.github.git_url(REPO), "HEAD:topic"],
        )
    };

    assert!(leased(&first).unwrap_err().contains("stale info"));
    leased(&theirs).unwrap();
    let last = stage.commit(".github/workflows/ci.yml", "on: push\n");
    assert!(stage.push(&token, REPO, "topic").unwrap_err().contains("without `workflows` permission"));
    stage.push(&stage.token, REPO, "topic").unwrap();
    stage.git(&token, &["push", &stage.github.git_url(REPO), "HEAD:refs/pull/1/head"]).unwrap_err();

    let writes = stage.github.writes();
    assert_eq!((writes.len(), writes[0].actor.as_str()), (3, BOT));
    assert_eq!(writes[0].body, json!([{ "branch": "topic", "from": null, "to": first }]));
    assert_eq!(stage.github.tip(REPO, "topic"), Some(last));
}

#[test]
fn a_forks_branch_is_open_to_maintainers_and_not_to_the_app() {
    let stage = Stage::new();
    let (fork, ada) = (stage.github.fork(REPO, "eve"), stage.github.add_user("ada"));
    let head = stage.github.push_as("eve", &fork, "idea", &[("idea", "idea\n")]);
    let number = stage.github.open_pull_as("eve", REPO, "eve:idea", "main", "An idea", "");
    assert_eq!(stage.get("pulls/1")["head"]["repo"]["full_name"], "eve/calc");
    stage.git("", &["pull", &stage.github.git_url(REPO), "refs/pull/1/head"]).unwrap();
    assert_eq!(stage.git("", &["rev-parse", "HEAD"]), Ok(head));

    let mended = stage.commit("idea", "better\n");
    stage.push(&stage.token, &fork, "idea").unwrap_err();
    stage.push(&ada, &fork, "main").unwrap_err();
    stage.push(&ada, &fork, "idea").unwrap();
    assert_eq!(stage.github.git(REPO, &["rev-parse", "refs/pull/1/head"]), mended);

    stage.github.push_as("ada", REPO, "main", &[("news", "news\n")]);
    stage.call("PUT", "pulls/1/update-branch", json!({})).is(403);
    stage.call_as(&ada, "PUT", "pulls/1/update-branch", json!({})).is(202);
    assert_eq!(stage.github.file(&fork, "idea", "news").unwrap(), "news\n");
    stage.github.set_maintainer_can_modify(REPO, number, false);
    assert!(stage.push(&ada, &fork, "idea").unwrap_err().contains("denied to ada"));
}

#[test]
fn a_manifest_becomes_an_app_once() {
    let stage = Stage::new();
    let manifest = json!({ "name": "My Wright", "url": "x", "redirect_url": "http://127.0.0.1:1/back", "default_permissions": { "issues": "write" } });
    let url = format!("{}/organizations/acme/settings/apps/new?state=s1", stage.github.url());
    assert_eq!(stage.send("POST", &url, "", "manifest={}").unwrap().status, 422);
    let redirect = stage.send("POST", &url, "", &format!("manifest={manifest}")).unwrap();
    let code = redirect
        .header("location")
        .strip_prefix("http://127.0.0.1:1/back?code=")
        .unwrap()
        .strip_suffix("&state=s1")
        .unwrap();

    let convert = || stage.call_as("", "POST", &format!("/app-manifests/{code}/conversions"), Value::Null);
    let made = convert().is(201);
    convert().is(404);
    assert_eq!((&made["slug"], &made["permissions"]), (&json!("my-wright"), &json!({ "issues": "write" })));
    assert!(made["pem"].as_str().unwrap().starts_with("-----BEGIN RSA"));
    assert_eq!(
        stage.get_as(&jwt(&stage.github.apps()[1], made["client_id"].clone(), 60), "/app").is(200)["id"],
        made["id"]
    );
}
