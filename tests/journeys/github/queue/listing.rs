//! The list as the operator uses it: the screen, searches, marks, presets and the suggested commands.

use std::collections::BTreeSet;

use patchwright_practice::github::fill;

use super::*;

/// One of each tier.
fn busy(hub: Hub) -> Hub {
    let github = &hub.github;
    let [_, red, draft, old, asked] = ["retry", "cache", "search", "legacy", "docs"].map(|name| hub.ready_pull(name));
    github.run_ci(REPO, &hub.head(red), "lint", "failure", "");
    github.start_thread_as("maintainer", REPO, red, "cache", 1, "Is this thread-safe?");
    github.set_draft_as("ada", REPO, draft, true);
    [old, asked]
        .iter()
        .for_each(|number| _ = github.push_as("ada", REPO, &github.pull(REPO, *number).branch, &[("README", "")]));
    github.age(REPO, old, 60);
    github.request_review_as("ada", REPO, asked, "maintainer");
    github.label_as(
        "ada",
        REPO,
        github.open_issue("ada", REPO, "Tokens leak \u{1b}[31minto logs", "In the naïve logger."),
        "security",
    );
    github.open_issue("ada", REPO, "Use the cache", "Depends on #2");
    hub.sync();
    hub
}

#[test]
fn the_queue_says_what_to_do_next_and_why() {
    let hub = busy(Hub::signed_in());
    let screens =
        [&["queue"][..], &["queue", "--limit", "1", "--offset", "1"], &["queue", "show", "2"], &["queue", "presets"]];
    let shown =
        screens.map(|arguments| format!("$ patchwright {}\n{}", arguments.join(" "), hub.screen(arguments))).join("\n");
    let filters = vec![(r"127\.0\.0\.1:\d+", "HOST"), (r"\b[0-9a-f]{40,64}\b", "HASH"), (r"runs/\d+", "runs/ID")];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(shown) });
}

#[test]
fn the_engine_searches_filters_and_sorts() {
    let hub = busy(Hub::signed_in());
    for (arguments, expected) in [
        (&["cache"][..], &[2, 7][..]),
        (&["CACH", "is:issue"], &[7]),
        (&["thread-safe"], &[2]),
        (&["naive", "logger"], &[6]),
        (&["use the cache"], &[7]),
        (&["cache the use"], &[]),
        (&["\"unclosed", "OR", "NEAR(*"], &[]),
        (&["is:pr not:draft", "path:README"], &[5, 4]),
        (&["is:pr", "--sort", "title"], &[2, 5, 4, 1, 3]),
        (&["--preset", "waiting on me"], &[5]),
        (&["--preset", "ci-rescue", "author:grace"], &[]),
    ] {
        assert_eq!(hub.numbers(arguments), expected, "{arguments:?}");
    }
    assert_has(&hub.refusal(&["queue", "--preset", "nope"]), "quick-wins");
    assert_has(&hub.refusal(&["queue", "is:green"]), "passing");

    hub.github.edit_as("ada", REPO, 7, "Something else", "");
    hub.sync();
    assert_eq!((hub.numbers(&["cache"]), hub.numbers(&["something"])), (vec![2], vec![7]));
}

#[test]
fn marks_and_the_operators_own_presets_take_effect_at_once_and_outlast_the_engine() {
    let hub = busy(Hub::signed_in());
    let before = hub.queue(&[]);
    hub.ask(&["queue", "pin", "7"]);
    hub.ask(&["queue", "snooze", &hub.url("pull", 1), "--for", "2weeks"]);
    hub.ask(&["queue", "snooze", "#3", "--for", "1ms"]);
    hub.set("queue.toml", "[[preset]]\nname = \"words\"\nshow = [\"logger\", \"is:draft\"]\nsort = [\"number\"]\n");
    hub.screen(&["engine", "stop"]);

    assert_eq!(hub.numbers(&[]), [7, 6, 2, 5, 3, 4]);
    assert_has(&hub.screen(&["queue", "is:snoozed"]), "snoozed for another 14 days");
    assert_eq!(hub.numbers(&["--preset", "words"]), [3, 6]);

    ["7", "1", "3"].iter().for_each(|number| drop(hub.ask(&["queue", "unpin", number])));
    assert_eq!(hub.queue(&[]), before);
    assert_has(&hub.refusal(&["queue", "pin", "99"]), "99 is not in the queue");
}

#[test]
fn each_suggested_command_starts_what_it_says() {
    let hub = Hub::new();
    hub.configure("[sync]\ndiscover = []\nlogin = \"maintainer\"\n");
    hub.screen(&["repo", "add", &hub.key()]);
    hub.add_agent("codex", &script(vec![]));
    let hub = busy(hub);

    let mut started = vec![];
    for entry in hub.queue(&[]) {
        let command: Vec<_> = entry["next"]["command"].as_array().unwrap().iter().map(text).collect();
        assert_eq!(command[0], "patchwright");
        hub.call(&command[1..]);
        started.push(text(&entry["next"]["words"]).to_owned());
    }

    let words =
        ["Have it planned", "Merge it", "Have it repaired", "Have it reviewed", "Put it aside", "Close it", "Go to #2"];
    assert_eq!(started, words);
    let pending = hub.ask(&["approval", "list"]);
    let classes: Vec<_> = pending.as_array().unwrap().iter().map(|approval| text(&approval["class"])).collect();
    assert_eq!(classes, ["preparation", "merge", "preparation", "preparation", "delivery"]);
    assert_eq!((hub.numbers(&["is:task-waits"]), hub.numbers(&["is:snoozed"])), (vec![6, 2, 5], vec![3]));
    assert_eq!(hub.queue(&[])[0]["next"]["words"], "Answer its task");
    assert_eq!(hub.github.writes(), []);
}

#[test]
fn the_presets_differ_on_a_filled_repository() {
    let hub = Hub::signed_in();
    fill(&hub.github, REPO, 100);
    hub.github.request_review_as("ada", REPO, 2, "maintainer");
    hub.github.merge_as("maintainer", REPO, 1, "squash");
    hub.sync();

    let presets = hub.ask(&["queue", "presets"]);
    let lists: BTreeSet<BTreeSet<_>> = presets
        .as_array()
        .unwrap()
        .iter()
        .map(|it| hub.numbers(&["--preset", text(&it["name"])]).into_iter().collect())
        .collect();
    assert!(lists.len() == 9 && lists.iter().all(|list| (1..50).contains(&list.len())), "{lists:?}");
}
