//! What a push may carry, and what cannot steer it.

use std::fs;

use patchwright_core::remote::{Mutation, Writer};
use patchwright_practice::github::{ALL_PERMISSIONS, Rules};

use super::driver::{assert_refused, done};
use super::fixtures::push;
use super::scene::{REPO, Scene};
use crate::world::{write, write_program};

#[test]
fn a_rewind_needs_its_own_approval() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    scene.commit(&topic.branch, "so that the mirror has the old head");
    let to = scene.commit(&topic.base, "instead.txt");
    let (branch, from) = (topic.branch.clone(), Some(topic.head.clone()));
    let push = |rewinds| Mutation::Push {
        branch: branch.clone(),
        from: from.clone(),
        to: to.clone(),
        rewinds,
        workflows: false,
        uploads: vec![],
    };

    assert_refused(scene.perform(|_| push(false)), "would rewind");
    assert_eq!(scene.writes(), 0);
    done(scene.perform(|_| push(true)));

    assert_eq!(scene.tip(&topic.branch), Some(to));
    scene.finish();
}

#[test]
fn a_workflow_is_pushed_only_with_the_approval_and_the_permission() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let plain = scene.approve(|_| push(&scene, &topic, ".github/workflows/ci.yml"));
    let declared = plain.changed(|write| {
        if let Mutation::Push { workflows, .. } = &mut write.mutation {
            *workflows = true;
        }
    });

    assert_refused(scene.relay.perform(&plain), "workflow");
    scene.github.install_app(REPO, &[("contents", "write")]);
    assert_eq!(scene.relay.access(&scene.remote, false).may_write, ["contents"]);
    assert_refused(scene.relay.perform(&declared), "lacks the workflows permission");
    assert_eq!(scene.writes(), 0);

    scene.github.install_app(REPO, ALL_PERMISSIONS);
    done(scene.relay.perform(&declared.again()));
    scene.finish();
}

#[test]
fn a_login_that_could_push_a_workflow_does_so_only_if_the_approval_says_it() {
    let mut scene = Scene::new();
    write_program(&scene.desk.bin.join("gh"), &format!("echo {}", scene.github.add_user("grace")));
    scene.writer = Writer::Login { login: "grace".into() };
    scene.github.push_as("ada", REPO, "main", &[(".github/workflows/known.yml", "")]);
    let (main, branch) = ("main".parse().unwrap(), |name: &str| name.parse().unwrap());
    let [plain, changing] = ["ours.txt", ".github/workflows/ci.yml"].map(|file| scene.commit(&main, file));
    let push = |name, to, workflows| Mutation::Push {
        branch: branch(name),
        from: None,
        to,
        rewinds: false,
        workflows,
        uploads: vec![],
    };

    assert_refused(scene.perform(|_| push("one", changing.clone(), false)), "changes workflow files");
    assert_eq!(scene.writes(), 0);
    done(scene.perform(|_| push("two", plain, false)));
    done(scene.perform(|_| push("three", changing, true)));
    scene.finish();
}

#[test]
fn the_operators_git_settings_have_no_say() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|_| push(&scene, &topic, "ours.txt"));
    scene.git(&["tag", "--annotate", "--message=Private", "private"]);
    let (decoy, ran, hooks) = ["decoy", "ran", "hooks"].map(|name| scene.desk.home.join(name)).into();
    scene.git(&["init", "--quiet", "--bare", decoy.to_str().unwrap()]);
    write_program(&hooks.join("pre-push"), &format!(": > {}", ran.display()));
    let (url, config) = (scene.github.git_url(REPO), scene.desk.home.join(".gitconfig"));
    let (to_decoy, to_hooks) = (decoy.display(), hooks.display());
    write(
        &config,
        &format!(
            "[url \"{to_decoy}\"]\ninsteadOf = {url}\n[core]\nhooksPath = {to_hooks}\n[push]\nfollowTags = true\n"
        ),
    );
    let config = config.to_str().unwrap();
    scene.relay.kill();
    scene.relay = scene.desk.start_with(&[("GIT_CONFIG_GLOBAL", config), ("GIT_CONFIG_SYSTEM", config)]);

    assert_eq!(done(scene.relay.perform(&approved)).commit, scene.tip(&topic.branch));

    assert_eq!(scene.github.writes()[0].actor, scene.app.login());
    assert_eq!(scene.github.git(REPO, &["tag"]), "");
    assert_eq!(scene.git(&["-C", decoy.to_str().unwrap(), "for-each-ref"]), "");
    assert!(!ran.exists());
    scene.finish();
}

#[test]
fn git_is_given_no_token_in_its_arguments() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    let approved = scene.approve(|_| push(&scene, &topic, "ours.txt"));
    let (git, log) = (scene.desk.bin.join("git"), scene.desk.home.join("arguments"));
    write_program(
        &git,
        &format!("echo \"$@\" >> {}\nexec {} \"$@\"", log.display(), fs::read_link(&git).unwrap().display()),
    );

    done(scene.relay.perform(&approved));

    let arguments = fs::read_to_string(log).unwrap();
    assert!(arguments.contains("--force-with-lease"));
    assert!(!["ghs_", "Authorization", "x-access-token"].iter().any(|sign| arguments.contains(sign)), "{arguments}");
    scene.finish();
}

#[test]
fn a_shallow_mirror_can_start_a_branch() {
    let mut scene = Scene::new();
    scene.github.push_as("ada", REPO, "main", &[("second.txt", "")]);
    scene.github.push_as("ada", REPO, "main", &[("third.txt", "")]);
    fs::remove_dir_all(scene.clone_path().join(".git")).unwrap();
    scene.git(&["clone", "--quiet", "--depth=1", &format!("file://{}", scene.github.path(REPO).display()), "."]);
    scene.git(&["commit", "--quiet", "--allow-empty", "--message=Ours"]);
    let to = scene.git(&["rev-parse", "HEAD"]).parse().unwrap();

    let pushed = scene.perform(|_| Mutation::Push {
        branch: "new".parse().unwrap(),
        from: None,
        to,
        rewinds: false,
        workflows: false,
        uploads: vec![],
    });

    assert_eq!(done(pushed).commit, scene.tip(&"new".parse().unwrap()));
    scene.finish();
}

#[test]
fn a_protected_branch_refuses_in_githubs_words() {
    let mut scene = Scene::new();
    let topic = scene.topic();
    scene.github.set_rules(REPO, topic.branch.as_str(), Rules::default());
    let mutation = push(&scene, &topic, "ours.txt");

    assert_refused(scene.perform(|_| mutation), "GH013");
    scene.finish();
}
