//! Which repositories are read, and with whose token.

use super::*;

#[test]
fn a_login_alone_discovers_a_hundred_repositories_and_few_queries_read_them() {
    let hub = Hub::signed_in();
    let github = &hub.github;
    for n in 0..102 {
        let name = format!("team/service-{n:03}");
        hub.add_repository(&name);
        github.open_issue("ada", &name, "Broken", "");
    }
    github.archive("team/service-000");
    github.add_collaborator("team/service-001", "maintainer", "read");
    github.create_repository("stranger/other", &hub.repo, "main");
    github.label_as("ada", "team/service-077", 1, "critical");

    let report = hub.sync();
    let queries = github.exchanges().iter().filter(|it| it.path == "/api/graphql").count();
    assert!(queries < 60 && report["repositories"].as_array().unwrap().len() == 101, "{queries} queries");
    let entries = hub.queue(&[]);
    assert_eq!(
        (entries.len(), text(&entries[0]["repository"]), text(&entries[0]["tier"])),
        (100, "team/service-077", "critical")
    );

    // Without pull requests, an unchanged repository costs no quota at all.
    let again = hub.sync();
    assert_eq!((&again["requests"], &again["notModified"]), (&103.into(), &103.into()));
}

#[test]
fn the_operator_narrows_ignores_and_names_repositories() {
    let hub = Hub::signed_in();
    ["acme/web", "side/toy"].iter().for_each(|name| hub.add_repository(name));
    hub.github.create_repository("stranger/library", &hub.repo, "main");
    let key = |name| format!("{}/{name}", hub.github.host());
    hub.sync();
    assert_eq!(hub.followed(), [REPO, "acme/web", "side/toy"]);

    hub.sync_settings(&format!("discover = [\"{}\"]", key("acme/*")));
    hub.screen(&["repo", "ignore", &key("acme/web")]);
    assert_eq!(hub.followed(), [REPO, "side/toy"]);
    hub.ask(&["sync", &hub.github.git_url("stranger/library")]);
    assert_has(&hub.try_sync(&[&key("no/such")]).1.to_string(), "cannot find it");
    assert_has(&hub.refusal(&["sync", &key("acme/web")]), "keeps");
    hub.sync();
    assert_eq!(hub.followed(), [REPO, "stranger/library"]);

    hub.sync_settings("discover = []");
    hub.screen(&["repo", "add", &key("acme/web")]);
    hub.sync();
    assert_eq!(hub.followed(), ["acme/web", "stranger/library"]);
}

#[test]
fn a_renamed_repository_keeps_its_pins_and_a_vanished_one_fails_no_other() {
    let hub = Hub::signed_in();
    let github = &hub.github;
    ["acme/chosen", "acme/found"].iter().for_each(|name| hub.add_repository(name));
    [REPO, "acme/chosen", "acme/found"].iter().for_each(|name| _ = github.open_issue("ada", name, "Broken", ""));
    hub.screen(&["repo", "add", &hub.key()]);
    hub.screen(&["repo", "add", &github.git_url("acme/chosen")]);
    hub.sync();
    hub.ask(&["queue", "pin", "acme/calc#1"]);

    github.rename(REPO, "acme/maths");
    ["acme/chosen", "acme/found"].iter().for_each(|name| github.delete_repository(name));
    for _ in 0..2 {
        assert_has(&hub.screen(&["sync"]), "acme/chosen: GitHub cannot find it");
        assert_eq!(hub.followed(), ["acme/chosen", "acme/maths"]);
    }

    let entries = hub.queue(&[]);
    assert_eq!((text(&entries[0]["repository"]), text(&entries[0]["reasons"][0])), ("acme/maths", "you pinned it"));
    assert_has(text(&entries[1]["reasons"][0]), "GitHub cannot find it");

    // Another repository of that name inherits nothing.
    hub.add_repository("acme/chosen");
    hub.sync();
    assert_eq!((hub.followed().len(), hub.queue(&[]).len()), (2, 1));
}

#[test]
fn a_token_comes_from_the_clients_environment_or_a_chosen_account_and_is_stored_nowhere() {
    let mut hub = Hub::without_app();
    let github = hub.github.clone();
    hub.world.environment.insert("GH_HOST", github.host());
    github.create_repository("work/secret", &hub.repo, "main");
    [REPO, "work/secret"].iter().for_each(|name| github.set_private(name, true));
    let [own, work] = ["maintainer", "work"].map(|login| github.add_user(login));
    github.open_issue("ada", REPO, "Leak", &format!("My token is ghp_{}", "a1".repeat(18)));
    assert_has(&hub.refusal(&["sync"]), "gh auth login");

    // The engine runs already, without it. One for github.com is not shown to another host.
    hub.world.environment.insert("GH_TOKEN", own.clone());
    assert_has(&hub.refusal(&["sync"]), "GH_ENTERPRISE_TOKEN");
    hub.world.environment.insert("GH_ENTERPRISE_TOKEN", own.clone());
    write_program(&hub.bin.join("gh"), &format!("case \"$*\" in *--user=work) echo {work} ;; *) exit 1 ;; esac"));
    hub.screen(&["repo", "add", &github.git_url("work/secret"), "--account", "work"]);
    hub.sync();
    assert_eq!(hub.followed(), [REPO, "work/secret"]);

    hub.screen(&["engine", "stop"]);
    let stored: String = ["patchwright.db", "patchwright.db-wal", "engine.log", "config.toml"]
        .map(|name| read(hub.state.join(name)))
        .concat();
    assert!(
        stored.contains("My token is") && ![own, work, "a1a1a1a1".into()].iter().any(|secret| stored.contains(secret))
    );
}

#[test]
fn a_shell_with_another_gh_host_loses_no_repository() {
    let (mut hub, other) = (Hub::signed_in(), Hub::signed_in());
    hub.sync();
    hub.world.environment.insert("GH_HOST", other.github.host());
    hub.sync();
    assert_eq!(hub.followed(), [REPO]);
}

#[test]
fn the_apps_token_reads_what_the_login_cannot_and_is_renewed() {
    let hub = Hub::new();
    hub.github.set_private(REPO, true);
    write_program(&hub.bin.join("gh"), &format!("echo {}", hub.github.add_user("outsider")));
    hub.configure("[sync]\ndiscover = []\nlogin = \"maintainer\"\n");
    hub.github.assign_as("acme", REPO, hub.github.open_issue("ada", REPO, "Broken", ""), "maintainer");

    hub.ask(&["sync", &hub.key()]);
    hub.github.expire_tokens();
    hub.sync();

    assert_eq!(hub.place(1), "ready: assigned to you");
    assert!(hub.github.exchanges().iter().all(|it| !it.request["permissions"].to_string().contains("write")));
}

#[test]
fn github_is_not_read_before_the_first_sync_and_is_polled_after_it() {
    let hub = Hub::signed_in();
    hub.sync_settings("interval = \"50ms\"");
    assert_has(&hub.screen(&["queue"]), "`patchwright sync` reads");
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert_eq!(hub.github.request_counts().0, 0);

    hub.sync();
    hub.issue();
    eventually("a poll", || hub.queue(&[]).len() == 1);
}
