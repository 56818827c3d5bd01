//! `patchwright init`

use serde_json::Value;

use crate::world::*;

fn world_without_settings(files: &[(&str, &str)]) -> World {
    let world = World::new();
    world.git(&["rm", "-q", ".patchwright.toml"]);
    world.commit(files);
    world
}

#[test]
fn it_writes_what_it_detects_and_a_task_can_use_that() {
    let world = world_without_settings(&[("Makefile", "test:\n\tsh test.sh && touch built\n"), ("src/a", "")]);

    let answer = world.ask(&["init", "--repo", "src"]);

    assert_eq!((&answer["isNew"], text(&answer["results"][0]["status"])), (&true.into(), "passed"));
    assert_eq!(world.git(&["status", "--porcelain"]), "?? .patchwright.toml");
    assert_eq!(world.ask(&["task", "list"]), Value::Array(vec![]));
    world.commit(&[]);
    let task = world.fixing();
    assert_has(&task.sheet(), "from .patchwright.toml");
    task.advance("awaitingDeliveryApproval");
    assert_eq!(task.evidence(), ["make test passed"]);
}

#[test]
fn a_file_that_is_there_is_kept_and_tried_and_each_failure_has_its_cause() {
    let world = World::new();
    let mine = "\u{feff}[[check]]\r\nrun = [\"sh\", \"-c\", \"echo error: two is not $((1 + 2)); exit 1\"]\r\n\
                [[check]]\r\nrun = [\"no-such-tool\"]\r\n[[check]]\r\nname = \"confined\"\r\nrun = [\"test\", \"!\", \"-e\", \"HOME\"]\r\n"
        .replace("HOME", world.home.join(".gitconfig").to_str().unwrap());
    write(&world.repo.join(".patchwright.toml"), &mine);

    let ran = world.call(&["init"]);

    let screen = String::from_utf8_lossy(&ran.stdout);
    for words in ["is left as it is", "│ error: two is not 3", "`no-such-tool` is not installed", "✓ confined"] {
        assert_has(&screen, words);
    }
    assert_eq!((ran.status.code(), read(world.repo.join(".patchwright.toml"))), (Some(1), mine));
}

#[test]
fn a_projects_folder_gets_its_own_file_and_a_halt_runs_nothing() {
    let world = world_without_settings(&[("api/Makefile", "test:\n\ttest -f here\n"), ("api/here", "")]);
    assert_has(&world.screen(&["init", "--repo", "api"]), "✓ make test");
    assert!(!read(world.repo.join("api/.patchwright.toml")).contains("\ncwd"));

    world.ask(&["halt"]);
    assert_has(&world.refusal(&["init", "--repo", "api"]), "halted");
}

#[test]
fn where_nothing_is_detected_it_says_so() {
    let world = world_without_settings(&[]);

    assert_has(&world.screen(&["init"]), "none was detected");
    assert_has(&read(world.repo.join(".patchwright.toml")), "# [[check]]");
}
