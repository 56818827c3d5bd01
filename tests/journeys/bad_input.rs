//! Each gets a message with the cause and the way out, and nothing is lost.

use serde_json::json;

use crate::world::*;

#[test]
fn mistakes_read_as_a_cause_and_a_way_out() {
    let mut world = World::new();
    std::fs::create_dir(world.root.join("plain")).unwrap();
    world.git(&["init", "-qb", "main", "../empty"]);
    world.git(&["init", "-q", "--bare", "../bare"]);
    let mut transcript = String::new();
    let mut show = |world: &World, arguments: &[&str]| {
        transcript += &format!("$ patchwright {}\n{}\n", arguments.join(" "), world.refusal(arguments))
    };

    for place in ["../plain", "../empty", "../bare", "../absent"] {
        show(&world, &["run", "--repo", place, "do it"]);
    }
    show(&world, &["run", " "]);
    show(&world, &["run", "--agent", "nobody", "do it"]);
    show(&world, &["task", "show", "zzz"]);
    show(&world, &["approval", "show", "zzzzzz-1"]);
    for (name, content) in [
        ("config.toml", "[budget]\nrepair_round = 1"),
        ("config.toml", "[agents.mine]\nprotocol = \"codex\"\ncommand = \"codex app-server\""),
        ("config.toml", "[repositories.\"my repo\"]"),
        ("policy.toml", "[[rule]\n"),
        ("policy.toml", "[[rule]]\nname = \"trust\"\ncapabilities = [\"merge\"]\ndecision = \"allow\""),
    ] {
        world.set(name, content);
        show(&world, &["run", "do it"]);
        world.set(name, "");
    }
    assert_eq!(world.ask(&["task", "list"]), json!([]));
    world.environment.insert("PATCHWRIGHT_HOME", world.root.join("long".repeat(30)).display().to_string());
    show(&world, &["task", "list"]);
    world.environment.remove("PATCHWRIGHT_HOME");

    let filters = vec![(r"\(\d+ bytes, of at most 10\d\)", "(N bytes, of at most M)")];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(transcript.replace(world.root.to_str().unwrap(), "")) });
}

#[test]
fn a_shell_string_blocks_the_task_until_it_is_corrected() {
    let world = World::new();
    world.commit(&[(".patchwright.toml", "[[check]]\nname = \"tests\"\nrun = \"npm ci && npm test\"\n")]);
    let task = world.fixing();

    let reason = task.stops_as("blocked");
    assert_has(&reason, ".patchwright.toml, line 3: the command is a shell string: \"npm ci && npm test\"");
    assert_has(&reason, "run = [\"npm\", \"test\"]");

    world.commit(&[(".patchwright.toml", &format!("\u{feff}{}", CHECK.replace('\n', "\r\n")))]);
    task.run("resume", &[]);
    assert_eq!(task.advance("completed"), THREE);
}

#[test]
fn a_missing_identity_is_found_before_the_agent_works() {
    let world = World::new();
    write(&world.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n");

    assert_has(&world.fixing().stops_as("blocked"), "git config --global user.name");
}

#[test]
fn a_repository_that_is_moved_away_blocks_until_it_is_back() {
    let mut world = World::new();
    let id = world.fixing().id;
    Task { world: &world, id: id.clone() }.advance("awaitingDeliveryApproval");
    let (place, away) = (world.repo.clone(), world.root.join("away"));
    std::fs::rename(&place, &away).unwrap();
    world.repo = away.clone();
    assert_has(&Task { world: &world, id: id.clone() }.stops_as("blocked"), "No such file or directory");

    std::fs::rename(&away, &place).unwrap();
    world.repo = place;
    let task = Task { world: &world, id };
    task.run("resume", &[]);
    task.advance("completed");
}

#[test]
fn a_database_from_a_newer_version_is_refused_and_left_as_it_is() {
    let world = World::new();
    world.ask(&["engine", "status"]);
    world.ask(&["engine", "stop"]);
    let path = world.state.join("patchwright.db");
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(&path).unwrap();

    for command in [["task", "list"], ["audit", "verify"]] {
        assert_has(&world.refusal(&command), "was written by a newer Patchwright: it has format 99");
    }
    assert!(std::fs::read(&path).unwrap() == before);
}

/// Runs itself again where /var/tmp/pw-small is a file system of 24 MiB.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_named_and_loses_nothing() {
    const SMALL: &str = "PATCHWRIGHT_TEST_SMALL_DISK";
    let Ok(small) = std::env::var(SMALL) else {
        let mount = tempfile::tempdir_in("/var/tmp").unwrap();
        let mut again = std::process::Command::new("bwrap");
        again
            .args(["--dev-bind", "/", "/", "--size", "25165824", "--tmpfs"])
            .arg(mount.path())
            .env(SMALL, mount.path());
        let ran = again
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", "bad_input::a_full_disk_is_named_and_loses_nothing"])
            .output()
            .unwrap();
        return assert_has(
            &format!("{}{}", String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr)),
            "1 passed",
        );
    };
    let mut world = World::new();
    world.state = std::path::Path::new(&small).join("state");
    world.environment.insert("PATCHWRIGHT_HOME", world.state.display().to_string());
    let ballast = std::path::Path::new(&small).join("ballast");
    let fill = || std::fs::write(&ballast, vec![0; 32 << 20]).unwrap_err();
    let empty = || std::fs::remove_file(&ballast).unwrap();
    let task = world.task([fix(), shell("touch started; while [ ! -e ~/go ]; do sleep 0.02; done")]);
    let approval = task.pending();

    fill();
    let refused = world.refusal(&["approval", "approve", text(&approval["id"]), "--digest", text(&approval["digest"])]);
    assert_has(&refused, "the disk is full; free some space");
    assert_has(&world.refusal(&["task", "new", "another"]), "the disk is full");
    assert_eq!(task.pending(), approval);
    empty();

    task.approve(&[]);
    eventually("the agent's command", || task.worktree().join("started").exists());
    fill();
    write(&task.worktree().join("../.home/go"), "");
    eventually("the engine to say why it waits", || {
        task.show()["activity"].as_str().is_some_and(|activity| activity.contains("disk is full"))
    });
    empty();

    assert_eq!(task.advance("completed"), ["delivery", "merge"]);
    assert!(world.is_fixed("main") && task.count_events("turnEnded") == 1);
    world.ask(&["audit", "verify"]);
}
