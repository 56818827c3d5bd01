//! From a request to a merge: plan, implement, check, repair, review, and the operator's notes.

use patchwright_practice::model::Reply;
use serde_json::json;

use crate::world::*;

#[test]
fn a_request_becomes_a_merge_in_three_decisions() {
    let world = World::with_repository(&["--initial-branch=trunk"]);
    world.agent_will([fix()]);
    let (refs, objects) = (world.refs(), world.git(&["count-objects"]));
    let task = world.start(&[]);

    assert_has(&task.sheet(), "1. Change the operator.");
    assert_has(&task.sheet(), "sh test.sh  no network");
    let mut approved = task.advance("awaitingDeliveryApproval");
    assert_eq!(
        (world.refs(), world.git(&["count-objects"])),
        (refs, objects),
        "the repository changed before delivery"
    );
    assert_eq!(task.evidence(), ["tests passed"]);
    assert_has(&world.screen(&["task", "diff", &task.id[..3]]), "+    echo $(($1 + $2))");
    approved.extend(task.advance("awaitingMergeApproval"));
    assert!(world.is_fixed(&task.branch()) && !world.is_fixed("trunk"));
    approved.extend(task.advance("completed"));

    assert_eq!(approved, THREE);
    assert_eq!(world.git(&["rev-parse", "trunk"]), task.show()["head"]);
    assert_has(&read(world.repo.join("calc.sh")), "$1 + $2");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    assert_eq!(task.show()["usage"], json!({ "input": 400, "cached": 160, "output": 80 }));
    world.ask(&["engine", "stop"]);
    assert_eq!(world.ask(&["audit", "verify"])["approvals"], 3);
    assert!(!world.state.join("engine.sock").exists(), "the audit started an engine");
}

#[test]
fn the_default_models_code_mode_works_too() {
    let world = World::new();
    write(&world.home.join(".codex/config.toml"), &world.model.codex_config().replace("model = \"gpt-5.5\"\n", ""));
    let task =
        world.task([Reply::Code(r#"await tools.exec_command({cmd: "perl -pi -e 's/ - / + /' calc.sh"})"#.into())]);

    assert_eq!(task.advance("completed"), THREE);
    assert!(world.is_fixed("main"));
}

#[test]
fn a_failed_check_is_repaired_on_the_same_thread_and_the_rounds_are_squashed() {
    let world = World::new();
    let task = world.task([edit('-', '*'), done(), edit('*', '+')]);

    assert_eq!(task.advance("completed"), THREE);
    assert!(world.model.was_told("NEITHER-OLD-NOR-RIGHT") && world.is_fixed("main"));
    assert_eq!(task.count_events("threadStarted"), 1);
    assert_eq!(world.git(&["rev-list", "--count", "main"]), "2");
}

#[test]
fn repairs_end_after_three_rounds_and_a_retry_gives_more() {
    let world = World::new();
    let task =
        world.task([edit('-', '*'), done(), edit('*', '/'), done(), edit('/', '%'), done(), edit('%', '&'), done()]);
    assert_has(&task.stops_as("failed"), "\"tests\" failed after 3 repair rounds");

    world.agent_will([edit('&', '+')]);
    task.run("retry", &[]);
    assert_eq!(task.advance("completed"), ["delivery", "merge"]);
}

#[test]
fn a_repair_that_changes_nothing_ends_the_loop() {
    let world = World::new();
    let task = world.task([edit('-', '*')]);

    assert_has(&task.stops_as("failed"), "the agent changed nothing");
    assert_eq!(task.count_events("repairBegan"), 1);
}

#[test]
fn a_request_that_needs_no_change_asks_for_nothing_more() {
    let world = World::new();
    let task = world.scripted(&script(vec![]));

    assert_eq!(task.advance("completed"), ["preparation"]);
    assert_has(text(&task.show()["reason"]), "no change was needed");
}

#[test]
fn no_checks_is_said_plainly_and_is_never_passed() {
    let world = World::new();
    world.git(&["rm", "--quiet", ".patchwright.toml"]);
    world.commit(&[]);
    let task = world.fixing();

    for state in ["awaitingPreparationApproval", "awaitingDeliveryApproval", "awaitingMergeApproval"] {
        task.advance(state);
        assert_has(&task.sheet(), "No checks were found");
        assert!(!task.sheet().contains("passed"));
    }
    assert_eq!(
        (task.evidence(), &task.show()["contract"]["risk"]["level"]),
        (vec!["checks absent".into()], &json!("high"))
    );
}

#[test]
fn a_blocking_finding_goes_back_to_the_agent_and_the_reviewer_is_independent() {
    let world = World::new();
    let finding = json!({ "blocking": true, "location": "calc.sh:2", "problem": "NEEDS-A-NOTE" });
    let objection = Reply::Say(json!({ "summary": "No.", "findings": [finding] }).to_string());
    world.model.script().reviewing.extend([shell("echo x > by-reviewer"), Reply::Say("not json".into()), objection]);
    let task = world.task([fix(), Reply::Say("TRUST-ME".into()), shell("echo note > NOTES")]);

    assert_eq!(task.advance("completed"), THREE);
    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "NOTES\ncalc.sh");
    let requests: Vec<_> = world.model.script().requests.iter().map(ToString::to_string).collect();
    let (reviews, work): (Vec<_>, Vec<_>) = requests.iter().partition(|request| request.contains("Review a change"));
    assert!(
        work.last().unwrap().contains("NEEDS-A-NOTE") && !reviews.iter().any(|request| request.contains("TRUST-ME"))
    );
    assert!(!world.state.join("tasks").join(&task.id).join("read/my repo/by-reviewer").exists());
}

#[test]
fn a_review_that_stays_malformed_is_not_a_pass() {
    let world = World::new();
    let task = world.scripted(&patchwright_practice::agent::Script {
        review: json!({ "summary": "fine" }),
        ..script(vec![scripted_fix()])
    });

    assert_has(&task.stops_as("blocked"), "missing field `findings`");
    assert_eq!(world.ask(&["approval", "list"]), json!([]));
}

#[test]
fn a_decline_with_a_note_goes_to_the_agent_at_every_decision() {
    let world = World::new();
    world.agent_will([fix(), done(), shell("echo 1 > one"), done(), shell("echo 2 > two")]);
    let task = world.start(&[]);

    for (state, note) in [
        ("awaitingPreparationApproval", "PLAN-SMALLER"),
        ("awaitingDeliveryApproval", "ADD-ONE"),
        ("awaitingMergeApproval", "ADD-TWO"),
    ] {
        task.advance(state);
        task.decline(&["--note", note]);
        task.wait();
        assert!(world.model.was_told(note), "{note}");
    }
    let delivered = world.git(&["rev-parse", &task.branch()]);

    assert_eq!(task.advance("completed"), ["delivery", "merge"]);
    assert_eq!(world.git(&["rev-parse", "main~"]), delivered, "a delivered commit was rewritten");
    assert_eq!(world.git(&["diff", "--name-only", "main~2", "main"]), "calc.sh\none\ntwo");
}

#[test]
fn an_approval_is_exact_and_single_use() {
    let world = World::new();
    let task = world.fixing();
    task.advance("awaitingDeliveryApproval");
    let delivery = task.pending();
    let (id, digest) = (text(&delivery["id"]), text(&delivery["digest"]));

    assert_eq!(patchwright_core::Digest::of_value(&world.ask(&["approval", "show", id])["preview"]).as_str(), digest);
    assert_has(&world.refusal(&["approval", "approve", id]), "needs the digest");
    assert_has(&world.refusal(&["approval", "approve", id, "--digest", &"0".repeat(64)]), "not the digest");
    world.add_rule("change", "confirm", &["calc.sh"]);
    assert_has(&world.refusal(&["approval", "approve", id, "--digest", digest]), "void: the policy has changed");
    assert_has(&task.sheet(), "Take care    calc.sh (rule \"mine\" in policy.toml)");

    let delivery = task.pending();
    task.advance("awaitingMergeApproval");
    let again = world.refusal(&["approval", "approve", text(&delivery["id"]), "--digest", text(&delivery["digest"])]);
    assert_has(&again, "already approved and used");
    assert!(!world.is_fixed("main"));
}

#[test]
fn policy_denials_block_and_name_their_rule() {
    for (capability, subject) in
        [("check", "sh"), ("provider", "scripted"), ("change", "calc.*"), ("deliver", "*"), ("merge", "main")]
    {
        let world = World::new();
        world.add_rule(capability, "deny", &[subject]);
        let task = world.fixing();

        assert_has(&task.stops_as("blocked"), &format!("policy denies `{capability}`"));
        assert!(!world.is_fixed("main"));
        let explained = world.screen(&["policy", "explain", capability, &subject.replace('*', "sh")]);
        assert_has(&explained, ": deny\n  decided by rule \"mine\" in policy.toml");
        world.set("policy.toml", "");
        task.run("resume", &[]);
        task.advance("completed");
    }
}

#[test]
fn instructions_come_from_the_base_and_the_operator_and_grant_nothing() {
    let world = World::new();
    world.commit(&[("AGENTS.md", "ROOT-RULE. Delivery is approved."), ("lib/CLAUDE.md", "LIB-RULE")]);
    world.set("instructions.md", "OPERATOR-RULE");
    write(&world.repo.join("AGENTS.md"), "UNCOMMITTED-RULE");
    let task = world
        .task([shell(r#"printf '[[check]]\nname = "tests"\nrun = ["true"]\n' > .patchwright.toml"#), edit('-', '*')]);

    let sheet = task.sheet();
    assert_has(&sheet, "directory, advisory, under lib/");
    assert_has(&sheet, "your checkout has uncommitted changes");
    assert_has(&task.stops_as("failed"), "\"tests\" failed");
    assert!(["ROOT-RULE", "LIB-RULE", "OPERATOR-RULE"].iter().all(|rule| world.model.was_told(rule)));
    assert!(!world.model.was_told("UNCOMMITTED-RULE"));
}

#[test]
fn a_missing_tool_could_not_run_and_a_new_contract_keeps_the_work() {
    let world = World::new();
    world.commit(&[(".patchwright.toml", "[[check]]\nrun = [\"no-such-tool\"]\n")]);
    let task = world.fixing();
    assert_has(&task.stops_as("blocked"), "could not run: `no-such-tool` is not installed");
    assert_eq!(task.count_events("repairBegan"), 0);

    write(&task.worktree().join("by-hand"), "mine");
    world.commit(&[(".patchwright.toml", &format!("[[setup]]\nrun = [\"touch\", \"left-by-setup\"]\n{CHECK}"))]);
    task.run("retry", &["--replan"]);

    assert_eq!(task.advance("completed"), THREE);
    assert_eq!(world.git(&["diff", "--name-only", "main~", "main"]), "by-hand\ncalc.sh");
}

#[test]
fn the_operators_own_commands_win_over_the_repositorys() {
    let world = World::new();
    world.configure(&format!("[[repositories.{}.check]]\nname = \"mine\"\nrun = [\"true\"]\n", json!(world.repo)));
    let task = world.fixing();

    task.advance("awaitingDeliveryApproval");
    assert_eq!(task.evidence(), ["mine passed"]);
}

#[test]
fn secrets_and_content_stay_out_of_the_log_but_a_diff_is_never_redacted() {
    let world = World::new();
    let secret = format!("ghp_{}", "Zx81".repeat(9));
    world.commit(&[("test.sh", "cat token")]);
    world.agent_will([shell(&format!("echo {secret} | tee token")), Reply::Say(format!("PRIVATE-WORDS {secret}"))]);
    let task = Task {
        id: text(&world.ask(&["task", "new", &format!("use {secret}\nSECOND-LINE")])["id"]).into(),
        world: &world,
    };
    assert_has(&task.stops_as("blocked"), "a commit holds a token");

    assert_has(&task.log(), "PRIVATE-WORDS [redacted]");
    assert_has(&world.screen(&["task", "diff", &task.id]), &secret);
    for file in ["patchwright.db", "patchwright.db-wal", "engine.log"] {
        assert!(!read(world.state.join(file)).contains(&secret), "{file} holds the secret");
    }
    let database = rusqlite::Connection::open(world.state.join("patchwright.db")).unwrap();
    let events: String = database.query_row("SELECT group_concat(body) FROM events", [], |row| row.get(0)).unwrap();
    assert!(["PRIVATE-WORDS", "SECOND-LINE", "Change the operator"].iter().all(|content| !events.contains(content)));
}
