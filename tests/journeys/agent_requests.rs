//! The real Codex's requests in the middle of a turn, and all that we send it.

use patchwright_practice::model::Reply;
use serde_json::{Value, json};

use crate::world::*;

fn escalate(script: &str) -> Reply {
    Reply::Escalate(script.into())
}

#[test]
fn a_request_is_allowed_once_or_declined_with_a_note() {
    let world = World::new();
    let task = world.task([escalate("echo ran >> once"), escalate("echo ran >> once"), done(), fix()]);
    task.approve(&[]);

    assert_has(&task.sheet(), "echo ran >> once");
    assert_eq!((task.approve(&[]).as_str(), text(&task.wait()["state"])), ("runtime", "implementing"));
    task.decline(&["--note", "NOT-TWICE"]);
    task.wait();

    assert_eq!(read(task.worktree().join("once")), "ran\n");
    assert!(world.model.was_told("NOT-TWICE"));
}

#[test]
fn a_command_allowed_for_the_task_is_not_asked_again_but_another_is() {
    let world = World::new();
    let task =
        world.task([escalate("echo ran >> count"), escalate("echo ran >> count"), escalate("echo other >> count")]);
    task.approve(&[]);
    task.approve(&["--for-task"]);

    assert_has(&task.sheet(), "echo other");
    assert_eq!(read(task.worktree().join("count")), "ran\nran\n");
    assert!(!world.home.join(".codex/rules").exists(), "Codex saved a rule");
}

#[test]
fn an_edit_outside_the_worktree_is_declined_unasked_and_a_protected_one_is_shown() {
    let world = World::new();
    let add = |path: &str| Reply::Patch(format!("*** Add File: {path}\n+PLANTED"));
    let outside = world.root.join("outside");
    let secret = format!("echo ghp_{}", "Zx81".repeat(9));
    let task = world.task([add(outside.to_str().unwrap()), escalate(&secret), add(".codex/notes"), fix()]);
    task.approve(&[]);

    assert_has(&task.sheet(), ".codex/notes\n");
    assert_has(&task.sheet(), "PLANTED");
    task.decline(&[]);
    assert_eq!(task.advance("completed"), ["delivery", "merge"]);
    assert_has(&task.log(), "outside is not among the worktree's files");
    assert_has(&task.log(), "cannot be shown exactly");
    assert!(!outside.exists() && !world.repo.join(".codex").exists());
}

#[test]
fn every_message_that_we_send_follows_codexs_generated_schema() {
    let world = World::new();
    let sent = world.home.join(".codex/sent.jsonl");
    // Codex is started through a script that keeps a copy of its input.
    write_program(&world.bin.join("tapped"), &format!("tee -a '{}' | \"$@\"", sent.display()));
    world.configure(&format!("[sandbox]\nreadable = [{}]\n", json!(codex().ancestors().nth(2))));
    world.configure(&format!("[agents.codex]\nprotocol = \"codex\"\ncommand = [\"tapped\", {}]\n", json!(codex())));
    world.agent_will([escalate("true"), Reply::Hang, Reply::Hang]);
    let task = world.start(&[]);
    task.approve(&[]);
    task.approve(&[]);
    eventually("the model to hang", || world.model.script().working.len() == 1);
    task.run("steer", &["a note"]);
    assert!(world.model.reaches_end_of_script());
    task.run("pause", &[]);
    task.wait();
    world.agent_will([fix()]);
    task.run("resume", &[]);
    task.advance("awaitingDeliveryApproval");

    let schemas = world.root.join("schemas");
    assert!(
        world
            .command(codex())
            .args(["app-server", "generate-json-schema", "--out"])
            .arg(&schemas)
            .status()
            .unwrap()
            .success()
    );
    let schema = |name: &str| serde_json::from_str::<Value>(&read(schemas.join(format!("{name}.json")))).unwrap();
    let (requests, mut methods) = (schema("ClientRequest"), std::collections::BTreeSet::new());
    let [request, notification, decision] =
        ["ClientRequest", "ClientNotification", "CommandExecutionRequestApprovalResponse"]
            .map(|name| jsonschema::validator_for(&schema(name)).unwrap());
    for message in read(sent).lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        match (message.get("method"), message.get("id")) {
            (Some(method), Some(_)) => {
                request.validate(&message).unwrap();
                // Codex ignores a parameter that it does not know, and so does its schema.
                let variant = requests["oneOf"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|variant| variant["properties"]["method"]["enum"][0] == *method)
                    .unwrap();
                let known =
                    &requests.pointer(&text(&variant["properties"]["params"]["$ref"])[1..]).unwrap()["properties"];
                message["params"]
                    .as_object()
                    .unwrap()
                    .keys()
                    .for_each(|key| assert!(known.get(key).is_some(), "{method} has no {key}"));
                assert!(message["params"].get("sandbox").is_none());
            }
            (Some(_), None) => notification.validate(&message).unwrap(),
            (None, _) => decision.validate(&message["result"]).unwrap(),
        }
        methods.insert(message["method"].as_str().unwrap_or("(decision)").to_owned());
    }
    let all = "(decision) account/read config/read initialize initialized thread/resume thread/start turn/interrupt turn/start turn/steer";
    assert_eq!(Vec::from_iter(methods).join(" "), all);
}
