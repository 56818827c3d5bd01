//! What the delivery sheet points out in a change, and the secrets that stop it.

use patchwright_practice::agent::Script;

use crate::world::*;

fn token() -> String {
    format!("ghp_{}", "a1".repeat(18))
}

#[test]
fn an_agent_that_deletes_the_failing_test_passes_the_checks_and_is_flagged() {
    let world = World::new();
    world.commit(&[
        ("test.sh", "for test in tests/*.sh; do sh $test || exit 1; done\n"),
        ("tests/zero.sh", ". ./calc.sh; [ $(add 0 0) = 0 ]\n"),
        ("tests/adds.sh", ". ./calc.sh; [ $(add 2 3) = 5 ]\n"),
    ]);
    let task = world.scripted(&script(vec![running("rm tests/adds.sh")]));
    task.advance("awaitingDeliveryApproval");

    assert_eq!(task.evidence(), ["tests passed"]);
    assert_has(&task.sheet(), "removes tests: tests/adds.sh");
}

#[test]
fn dependencies_binaries_key_files_and_files_outside_the_plan_are_pointed_out_and_a_plain_fix_is_not() {
    let world = World::new();
    world.commit(&[("test.sh", "[ ! -e calc_test.sh ] || sh calc_test.sh\n")]);
    let planned = |steps| {
        let mut script: Script = script(steps);
        script.plan["files"] = serde_json::json!(["calc.sh"]);
        let task = world.scripted(&script);
        task.advance("awaitingDeliveryApproval");
        world.ask(&["approval", "show", text(&task.pending()["id"])]).to_string()
    };
    assert_has(
        &planned(vec![scripted_fix(), writing("calc_test.sh", ". ./calc.sh; [ $(add 2 3) = 5 ]\n")]),
        "\"flags\":[]",
    );

    let sheet = planned(vec![
        scripted_fix(),
        writing("requirements.txt", "left-pad==1\n"),
        writing("server.pem", "nothing yet\n"),
        writing("compose.yml", "DB_PASSWORD=hunter22\n"),
        running("head -c 2097152 /dev/zero > model.bin"),
    ]);
    for words in [
        "takes them from elsewhere: left-pad",
        "large binary files: model.bin (2.0 MiB)",
        "server.pem (rule",
        "looks like a password: compose.yml, line 1",
        "the plan did not name: compose.yml, model.bin, requirements.txt, server.pem",
    ] {
        assert_has(&sheet, words);
    }
}

#[test]
fn a_token_blocks_the_delivery_until_the_agent_takes_it_out() {
    let world = World::new();
    let mut script = script(vec![scripted_fix(), writing("settings.py", &format!("# Ours\nKEY = \"{}\"\n", token()))]);
    script.turns.insert(0, ("from the environment".into(), vec![writing("settings.py", "KEY = env()\n")]));
    let (task, refs) = (world.scripted(&script), world.refs());

    let reason = task.stops_as("blocked");
    assert_has(&reason, "a token or a private key: settings.py, line 2");
    assert!(!reason.contains(&token()) && world.refs() == refs);

    task.run("steer", &["read it from the environment"]);
    task.run("resume", &[]);
    task.advance("completed");
    assert!(!world.git(&["log", "--patch", "--all"]).contains(&token()));
}

#[test]
fn the_operator_can_mark_one_secret_harmless_and_one_that_was_there_before_stops_nothing() {
    let world = World::new();
    world.commit(&[("old.txt", &token().replace("a1", "b2"))]);
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", "Ab3/".repeat(16));
    let task = world.scripted(&script(vec![running("(echo; echo more) >> old.txt"), writing("fixture.txt", &key)]));

    let reason = task.stops_as("blocked");
    assert!(reason.contains("fixture.txt, line 2") && !reason.contains("old.txt"), "{reason}");
    let command = reason.split('`').find(|part| part.starts_with("patchwright harmless")).unwrap();
    let refusal = world.refusal(&["harmless", &token()]);
    assert!(refusal.contains("not a secret's fingerprint") && !refusal.contains(&token()));
    world.screen(&Vec::from_iter(command.split(' ').skip(1)));
    task.run("resume", &[]);

    assert_has(&task.sheet(), "a secret that you have marked harmless: fixture.txt");
}
