//! Tasks that start from a pull request that they did not open.

use patchwright_practice::github::Rules;
use serde_json::json;

use super::*;

/// From a fork, with instructions and checks of its own.
fn outsiders(hub: &Hub) -> u64 {
    let fork = hub.github.fork(REPO, "outsider");
    let files = [
        ("new.sh", "one\ntwo\n"),
        ("AGENTS.md", "OUTSIDERS-RULE"),
        (".patchwright.toml", "[[check]]\nname = \"theirs\"\nrun = [\"true\"]\n"),
    ];
    hub.github.push_as("outsider", &fork, "idea", &files);
    hub.github.open_pull_as("outsider", REPO, "outsider:idea", "main", "An idea", "")
}

#[test]
fn a_task_continues_on_the_branch_with_all_that_it_already_needs() {
    let hub = Hub::new();
    let head = hub.github.push_as("maintainer", REPO, "feature", &[("calc.sh", &CALC.replace('-', "*"))]);
    let number = hub.github.open_pull_as("maintainer", REPO, "feature", "main", "Multiply", "");
    hub.github.run_ci(REPO, &head, "build", "failure", "error: RED-LOG");
    hub.github.start_thread_as("maintainer", REPO, number, "calc.sh", 2, "SHOULD-ADD");
    hub.github.push_as("maintainer", REPO, "main", &[("calc.sh", &CALC.replace('-', "/"))]);
    hub.github.on_push(pass_ci);
    let task = hub.play(&script(vec![scripted_fix()]), &[&hub.url("pull", number)]);

    assert_has(&task.sheet(), "It has 1 failing check");
    assert_eq!(task.advance("awaitingMergeApproval"), ["preparation", "delivery"]);
    assert!(["RED-LOG", "SHOULD-ADD", "conflicts with your work"].iter().all(|words| task.log().contains(words)));
    assert_eq!((task.count_events("turnEnded"), hub.github.git(REPO, &["rev-parse", "feature^"])), (1, head));
    task.advance("completed");
    assert!(
        hub.is_fixed_on_github() && hub.github.threads(REPO, number)[0].resolved && hub.github.pulls(REPO).len() == 1
    );
}

#[test]
fn a_fork_that_cannot_be_pushed_to_is_refused_before_planning_and_can_be_replaced() {
    let hub = Hub::new();
    hub.configure(&format!("[repositories.\"{}\"]\nagent_network = true\n", hub.key()));
    let url = hub.url("pull", outsiders(&hub));
    let refusal = hub.refusal(&["task", "new", &url]);
    assert!(
        refusal.contains("nothing can be pushed to") && refusal.contains("--review") && refusal.contains("--replace"),
        "{refusal}"
    );

    let task = hub.play(&script(vec![scripted_fix()]), &["--replace", &url]);
    let sheet = task.sheet();
    assert!(
        sheet.contains("its commands have no network")
            && sheet.contains("its author has no write access")
            && !sheet.contains("AGENTS.md")
    );
    task.advance("awaitingMergeApproval");

    assert!(task.evidence() == ["tests passed"] && !task.log().contains("Instructions from"));
    assert_eq!(hub.github.git(REPO, &["log", "-2", "--format=%an", &task.branch()]), "Operator\noutsider");
    assert_has(&hub.github.pull(REPO, 2).issue.body, "This takes the place of #1");
    assert_eq!(hub.github.pull(REPO, 2).issue.title, "An idea");
}

#[test]
fn a_review_task_changes_nothing_and_proposes_a_review_with_inline_comments() {
    let hub = Hub::new();
    let url = hub.url("pull", outsiders(&hub));
    let finding = |location: &str, problem: &str| json!({ "blocking": true, "location": location, "problem": problem });
    let findings =
        [finding("new.sh:2", "Ask @owner.\n```suggestion\nthree\n```"), finding("calc.sh:2", "OUTSIDE-THE-DIFF")];
    let task = hub.play(
        &Script { review: json!({ "summary": "Not yet.", "findings": findings }), ..script(vec![]) },
        &["--review", &url],
    );

    assert_eq!(task.advance("completed"), ["preparation", "delivery"]);
    let pull = hub.github.pull(REPO, 1);
    assert!(
        pull.reviews.len() == 1
            && pull.reviews[0].state == "COMMENTED"
            && pull.reviews[0].body.contains("OUTSIDE-THE-DIFF")
    );
    assert_eq!(
        (pull.threads[0].line, pull.threads[0].comments[0].body.as_str()),
        (2, "**Blocking.** Ask ＠owner.\n```suggestion\nthree\n```")
    );
    assert_eq!((hub.github.writes().len(), task.count_events("turnEnded")), (1, 0));
}

#[test]
fn policy_sees_what_a_merge_brings_in_and_a_push_to_the_default_branch() {
    let hub = Hub::new();
    hub.github.push_as("maintainer", REPO, "ci", &[(".github/workflows/x.yml", "")]);
    let number = hub.github.open_pull_as("maintainer", REPO, "ci", "main", "CI", "Fixes #9").to_string();
    let deny = |capability: &str| {
        hub.set(
            "policy.toml",
            &format!("[[rule]]\nname = \"no\"\ncapabilities = [\"{capability}\"]\ndecision = \"deny\""),
        )
    };

    let sheet = Task { world: &hub, id: text(&hub.ask(&["github", "merge", &number])["id"]).into() }.sheet();
    assert!(sheet.contains(".github/workflows/x.yml (") && sheet.contains("its description closes #9"), "{sheet}");
    for capability in ["workflows", "change"] {
        deny(capability);
        assert_has(&hub.refusal(&["github", "merge", &number]), &format!("policy denies `{capability}`"));
    }
    deny("merge");
    hub.commit(&[("sneaked", "")]);
    assert_has(&hub.refusal(&["github", "push", "main"]), "policy denies `merge`");
}

#[test]
fn a_maintainers_login_may_use_a_forks_invitation_but_not_its_default_branch() {
    let hub = Hub::without_app();
    write_program(&hub.bin.join("gh"), &format!("echo {}", hub.github.add_user("maintainer")));
    let (number, fork) = (outsiders(&hub), "outsider/calc");
    hub.ask(&["repo", "add", &hub.key(), "--use-login"]);
    hub.ask(&["repo", "add", &hub.github.git_url(fork), "--use-login"]);
    hub.github.set_maintainer_can_modify(REPO, number, false);
    assert_has(&hub.refusal(&["task", "new", &hub.url("pull", number)]), "there is no write access");
    hub.github.push_as("outsider", fork, "main", &[("more", "")]);
    let from_main = hub.github.open_pull_as("outsider", REPO, "outsider:main", "main", "More", "");
    assert_has(&hub.refusal(&["task", "new", &hub.url("pull", from_main)]), "never writes to a default branch");

    hub.github.set_maintainer_can_modify(REPO, number, true);
    let task = hub.play(&script(vec![scripted_fix()]), &[&hub.url("pull", number)]);
    task.advance("awaitingDeliveryApproval");
    task.approve(&[]);

    eventually("the push", || hub.github.file(fork, "idea", "calc.sh").unwrap().contains("$1 + $2"));
}

#[test]
fn a_push_to_the_default_branch_uses_no_bypass() {
    let hub = Hub::new();
    hub.github.set_rules(REPO, "main", Rules { required_approvals: 1, app_bypass: true, ..Rules::default() });
    hub.commit(&[("sneaked", "")]);
    let task = Task { world: &hub, id: text(&hub.ask(&["github", "push", "main"])["id"]).into() };

    assert_has(&task.stops_as("blocked"), "may be able to bypass");
    assert_eq!(hub.github.writes(), []);
}

#[test]
fn an_outsiders_setup_is_lent_no_credential_and_no_open_network() {
    let hub = Hub::new();
    let registry = registry::Registry::start(&hub, "http");
    let (url, host) = (&registry.url, &registry.host);
    write(&hub.home.join(".npmrc"), &format!("registry={url}/\n//{host}/:_authToken={}\n", registry::SECRET));
    write(&hub.home.join(".netrc"), &format!("machine 127.0.0.1 login me password {}\n", registry::SECRET));
    let setup = json!(["sh", "-c", format!("curl -s {url}/package; git ls-remote {url}/acme/lib; true")]);
    hub.configure(&format!(
        "[repositories.\"{}\"]\nhosts = [\"*\", \"{host}/acme/*\"]\nsetup = [{{ run = {setup}, network = true }}]\n",
        hub.key()
    ));
    let task = hub.play(&script(vec![scripted_fix()]), &["--replace", &hub.url("pull", outsiders(&hub))]);
    assert!(!task.sheet().contains("whole network") && !task.sheet().contains("Git login"));

    task.advance("awaitingDeliveryApproval");
    let seen = registry.seen();
    assert!(seen.contains(&"GET /package".into()) && !seen.iter().any(|seen| seen.ends_with('+')), "{seen:?}");
    assert_has(&task.log(), "this task is lent none");
}
