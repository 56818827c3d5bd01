//! Both ways of giving the relay an App.

use std::io::{BufRead, BufReader};
use std::process::{Output, Stdio};

use patchwright_core::remote::Writer;
use patchwright_github::api::escape;
use patchwright_practice::github::ALL_PERMISSIONS;
use serde_json::{Value, json};

use super::driver::http;
use super::scene::{REPO, Scene};

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    text.split_once(start)
        .and_then(|(_, rest)| rest.split_once(end))
        .unwrap_or_else(|| panic!("no {start} in {text}"))
        .0
}

fn complaint(ran: Output) -> String {
    assert_eq!(ran.status.code(), Some(1));
    String::from_utf8(ran.stderr).unwrap()
}

#[test]
fn the_manifest_flow_makes_an_app_with_least_permissions() {
    let mut scene = Scene::without_set_up();
    let host = scene.github.host();
    let mut setup = scene.desk.relay(&["setup", "--host", &host, "--org", "acme", "--name", "Mine \"<b>", "--json"]);
    let mut setup = setup.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(setup.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = lines.next().unwrap().strip_prefix("Open ").unwrap().to_owned();
    let origin = url.split_once("/?").unwrap().0;

    let strangers = [format!("{origin}/"), format!("{origin}/created?code=theirs&state=guessed")];
    let strangers = strangers.map(|url| http("GET", &url, "", ""));
    let page = http("GET", &url, "", "");
    let manifest = between(&page, "value=\"", "\"").replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">");
    let action = between(&page, "action=\"", "\"");
    let redirect = http("POST", action, "", &format!("manifest={}", escape(&manifest)));
    let last_page = http("GET", between(&redirect, "location: ", "\r\n"), "", "");

    assert!(setup.wait().unwrap().success());
    assert!(strangers.iter().all(|page| page.contains(" 403 ")) && !page.contains("<b>"));
    assert!(action.starts_with(&format!("http://{host}/organizations/acme/settings/apps/new?state=")));
    let app = scene.github.apps().pop().unwrap();
    let said: Value = serde_json::from_str(&lines.last().unwrap()).unwrap();
    assert_eq!(json!([said["host"], said["id"], said["slug"]]), json!([host, app.id, app.slug]));
    assert_eq!(between(&last_page, "href=\"", "\""), said["installUrl"]);
    assert_eq!(
        app.manifest["default_permissions"],
        json!({
            "actions": "write", "checks": "write", "contents": "write", "issues": "write", "pull_requests": "write",
            "metadata": "read", "statuses": "read",
        })
    );
    assert_eq!((&app.manifest["public"], app.manifest.get("hook_attributes")), (&json!(false), None));
    scene.github.install_app(REPO, ALL_PERMISSIONS);
    assert_eq!(scene.relay.access(&scene.remote, false).writer, Ok(Writer::App { login: app.login() }));
    scene.finish();
}

#[test]
fn an_import_takes_a_key_however_it_was_saved_and_only_if_github_does() {
    let mut scene = Scene::without_set_up();
    let (host, id, pem) = (scene.github.host(), scene.app.id, scene.app.pem.clone());
    let refusal = complaint(scene.desk.import(&host, id, &pem[..200], &[]));
    assert!(refusal.starts_with("error: the App's key is not an RSA private key in PEM\nhint: "), "{refusal}");
    assert!(complaint(scene.desk.import(&host, id + 7, &pem, &[])).contains("does not take this key"));
    assert!(scene.relay.access(&scene.remote, false).writer.is_err());

    for saved in [pem.replace('\n', "\r\n"), format!("\u{feff}{pem}"), pem.trim_end().into()] {
        let ran = scene.desk.import(&host, id, &saved, &["--replace"]);
        assert!(String::from_utf8_lossy(&ran.stdout).contains("/installations/new"), "{ran:?}");
        assert_eq!(scene.relay.access(&scene.remote, false).writer, Ok(scene.writer.clone()));
    }

    let other = scene.github.create_app();
    assert!(complaint(scene.desk.import(&host, other.id, &other.pem, &[])).contains("--replace"));
    assert!(scene.desk.import(&host, other.id, &other.pem, &["--replace"]).status.success());
    assert_eq!(scene.desk.files().iter().filter(|file| file.extension() == Some("pem".as_ref())).count(), 1);
    scene.finish();
}
