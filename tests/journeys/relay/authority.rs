//! Whom the relay writes as, to which repository, and with how much power.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use patchwright_core::Digest;
use patchwright_core::remote::{CloseReason, Mutation, Remote, Writer};
use patchwright_practice::github::{ALL_PERMISSIONS, Fault};
use patchwright_protocol::relay::Reply;
use serde_json::{Value, json};

use super::driver::{assert_refused, done};
use super::fixtures::{self, create_pull};
use super::scene::{Gate, REPO, Scene, Topic};
use crate::world::write_program;

fn last_scope(scene: &Scene) -> Value {
    scene.github.exchanges().into_iter().rfind(|exchange| exchange.path.ends_with("access_tokens")).unwrap().request
}

fn sign_in(scene: &mut Scene, login: &str) {
    write_program(&scene.desk.bin.join("gh"), &format!("echo {}", scene.github.add_user(login)));
    scene.writer = Writer::Login { login: login.into() };
}

#[test]
fn each_token_has_one_repository_and_only_what_its_use_needs() {
    let mut scene = Scene::new();
    for (name, permissions) in [
        ("push", json!({ "metadata": "read", "contents": "write" })),
        ("comment", json!({ "metadata": "read", "pull_requests": "write" })),
        ("close-issue", json!({ "metadata": "read", "issues": "write" })),
        ("merge", json!({ "metadata": "read", "contents": "write", "pull_requests": "read" })),
    ] {
        let mut topic = scene.topic();
        let approved = scene.approve(|pen| (fixtures::named(name).arrange)(&scene, &mut topic, pen));
        done(scene.relay.perform(&approved));
        assert_eq!(last_scope(&scene), json!({ "repository_ids": [scene.remote.id], "permissions": permissions }));
    }

    assert!(scene.relay.access(&scene.remote, false).reading.is_some());
    let scope = last_scope(&scene);
    assert_eq!(scope["repositories"], json!(["calc"]));
    assert!(scope["permissions"].as_object().unwrap().values().all(|level| level == "read"));
    scene.finish();
}

#[test]
fn an_installation_token_that_has_lapsed_is_replaced() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    done(scene.perform(|pen| topic.comment(pen)));
    scene.github.expire_tokens();
    scene.github.fault("POST", "comments$", 1, Fault::after(|github| github.expire_tokens()));
    scene.github.fault("POST", "comments$", 1, Fault::DropReply);

    assert_eq!(done(scene.perform(|pen| topic.comment(pen))).race, None);

    assert_eq!((scene.writes(), scene.github.issued_tokens().len()), (2, 3));
    scene.finish();
}

#[test]
fn a_write_must_be_what_it_says_it_is() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let mut rekeyed = scene.approve(|pen| topic.comment(pen));
    let impostor = rekeyed.changed(|write| write.writer = Writer::App { login: "other[bot]".into() });
    rekeyed.intent.key = Digest::of("another");
    let (number, head) = (topic.number, Some(topic.head.clone()));
    let comment = |length| {
        scene.approve(|pen| Mutation::Comment { number, head: head.clone(), body: pen.text(&"ö".repeat(length)) })
    };
    let (longest, too_long) = (comment(65_536), comment(65_537));

    assert_refused(scene.relay.perform(&rekeyed), "idempotency key");
    assert_refused(scene.relay.perform(&impostor), "approved for other[bot]");
    assert_refused(scene.relay.perform(&too_long), "65,536");
    assert_refused(
        scene.perform(|_| Mutation::CloseIssue { number, reason: CloseReason::Completed }),
        "is a pull request",
    );
    scene.relay.say(r#"{"id": 99, "body": {"erase": {}}}"#);
    assert!(matches!(scene.relay.reply(), Reply::Error(_)));

    assert_eq!(scene.writes(), 0);
    done(scene.relay.perform(&longest));
    scene.finish();
}

#[test]
fn a_write_follows_the_repository_and_not_its_name() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    scene.github.rename(REPO, "ada/calculator");
    done(scene.perform(|pen| topic.comment(pen)));
    assert!(scene.relay.access(&scene.remote, false).reading.is_some());

    scene.github.create_repository(REPO, scene.clone_path(), "main");
    scene.github.install_app(REPO, ALL_PERMISSIONS);
    assert_refused(scene.perform(|pen| topic.comment(pen)), "another repository");

    assert_eq!(scene.writes(), 1);
    scene.finish();
}

#[test]
fn a_pull_request_is_opened_from_a_fork() {
    let mut scene = Scene::new();
    for (owner, is_installed) in [("installed", true), ("public", false)] {
        scene.github.set_private(REPO, false);
        let fork = scene.github.fork(REPO, owner);
        if is_installed {
            scene.github.set_private(&fork, true);
            scene.github.install_app(&fork, ALL_PERMISSIONS);
        }
        let id = scene.github.path(&fork).file_stem().unwrap().to_str().unwrap().parse().unwrap();
        let head = scene.github.push_as(owner, &fork, "fix", &[("fix.txt", owner)]).parse().unwrap();
        let topic = Topic { branch: "fix".parse().unwrap(), base: "main".parse().unwrap(), number: 0, head };
        let approved = scene.approve(|pen| create_pull(&scene, &topic, pen)).changed(|write| {
            if let Mutation::CreatePull { source, .. } = &mut write.mutation {
                *source = Remote { name: fork.parse().unwrap(), id, host: source.host.clone() };
            }
        });
        scene.github.fault("POST", "pulls$", 1, Fault::DropReply);

        let number = done(scene.relay.perform(&approved)).id.unwrap();

        assert_eq!(scene.github.pull(REPO, number).head, topic.head.as_str());
    }
    scene.finish();
}

#[test]
fn access_prefers_the_app_and_uses_the_login_only_when_told_to() {
    let mut scene = Scene::without_set_up();
    let why_not = |scene: &mut Scene, as_login| scene.relay.access(&scene.remote, as_login).writer.unwrap_err().message;
    assert!(why_not(&mut scene, true).contains("not signed in"));
    sign_in(&mut scene, "ada");
    assert!(why_not(&mut scene, false).contains("no GitHub App is set up"));
    let access = scene.relay.access(&scene.remote, true);
    assert_eq!((access.writer, access.reading.is_none()), (Ok(scene.writer.clone()), true));

    scene.desk.import(&scene.github.host(), scene.app.id, &scene.app.pem, &[]);
    assert_eq!(scene.relay.access(&scene.remote, true).writer, Ok(Writer::App { login: scene.app.login() }));

    scene.github.uninstall_app(REPO);
    assert!(why_not(&mut scene, false).contains("not installed on ada/calc"));
    scene.finish();
}

#[test]
fn a_login_never_merges_and_never_writes_to_a_base_branch() {
    let mut scene = Scene::without_set_up();
    sign_in(&mut scene, "ada");
    for name in ["push", "create-pr", "comment", "merge", "check-run", "enqueue"] {
        let mut topic = scene.topic();
        let approved = scene.approve(|pen| (fixtures::named(name).arrange)(&scene, &mut topic, pen));
        match (name, scene.relay.perform(&approved)) {
            ("merge" | "check-run" | "enqueue", settlement) => {
                assert_refused(settlement, "never done with your own login")
            }
            (_, settlement) => drop(done(settlement)),
        }
    }
    let (lower, upper) = (scene.topic(), scene.topic());
    scene.github.open_pull_as("grace", REPO, upper.branch.as_str(), lower.branch.as_str(), "On top", "");
    let main = Topic { branch: lower.base.clone(), head: scene.tip(&lower.base).unwrap(), ..lower.clone() };
    for base in [&lower, &main] {
        let (branch, at) = (base.branch.clone(), base.head.clone());
        let push = fixtures::push(&scene, base, "ours.txt");
        for mutation in [
            push,
            Mutation::DeleteBranch { branch: branch.clone(), at: at.clone() },
            Mutation::CreateBranch { branch, at },
        ] {
            assert_refused(scene.perform(|_| mutation), "is a base branch");
        }
    }
    assert_refused(
        scene.perform(|_| Mutation::UpdateBranch { pull: lower.at(), workflows: false }),
        "is a base branch",
    );
    let approved = scene.approve(|pen| lower.comment(pen));
    sign_in(&mut scene, "grace");
    assert_refused(scene.relay.perform(&approved), "would be made by grace");

    assert_eq!(scene.github.writes().iter().map(|write| write.actor.as_str()).collect::<Vec<_>>(), ["ada"; 3]);
    scene.finish();
}

#[test]
fn a_key_that_others_can_read_is_not_used() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let key = scene.desk.files().into_iter().find(|file| file.extension() == Some("pem".as_ref())).unwrap();
    assert_eq!(fs::metadata(&key).unwrap().permissions().mode() & 0o777, 0o600);
    fs::set_permissions(key, Permissions::from_mode(0o640)).unwrap();

    assert_refused(scene.perform(|pen| topic.comment(pen)), "others have access");
    scene.finish();
}

#[test]
fn a_ledger_that_cannot_record_stops_the_write() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    done(scene.perform(|pen| topic.comment(pen)));
    let ledger = rusqlite::Connection::open(scene.desk.home.join(".patchwright/relay/ledger.db")).unwrap();
    for table in ["attempts", "burnt"] {
        let fail =
            format!("CREATE TRIGGER no_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(FAIL, '{table}'); END");
        ledger.execute(&fail, []).unwrap();
        assert_refused(scene.perform(|pen| topic.comment(pen)), &format!("ledger failed: {table}"));
    }
    assert_eq!(scene.writes(), 1);
    scene.finish();
}

#[test]
fn nothing_more_is_sent_once_the_engine_has_gone_or_automation_is_off() {
    let mut scene = Scene::new();
    let (topic, (gate, hook)) = (scene.topic(), Gate::new());
    scene.github.fault("GET", "/pulls/", 1, Fault::before(hook));
    scene.relay.begin(&scene.approve(|pen| topic.comment(pen)));
    gate.wait();
    scene.relay.hang_up();
    // Nothing tells when the relay has seen the end of its input, so its next read is slow.
    scene.github.fault("GET", "/installation", 1, Fault::Delay(std::time::Duration::from_millis(500)));
    scene.github.expire_tokens();
    drop(gate);
    assert_refused(scene.relay.settlement(), "the engine stopped");
    assert!(scene.relay.ends_well());

    scene.relay = scene.desk.start_with(&[("PATCHWRIGHT_AUTOMATION_DISABLED", "1")]);
    assert_refused(scene.perform(|pen| topic.comment(pen)), "automation is disabled");
    assert_eq!(scene.writes(), 0);
    scene.finish();
}
