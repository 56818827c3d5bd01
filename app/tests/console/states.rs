//! Each explicit state, reached for real, and left by the way that it offers.

use std::time::Duration;

use patchwright_core::task::Stage as At;
use patchwright_practice::github::{ALL_PERMISSIONS, Fault};

use crate::console::Console;
use crate::hosted::*;
use crate::stage::*;

crate::tests![
    loading_and_empty,
    partial_stale_cancelled_and_credential_needed,
    halted_blocked_failed_and_cancelled,
    delivery_unknown,
    #[cfg(target_os = "linux")]
    approval_expired,
    an_engine_that_cannot_start_says_why,
];

fn adds_a_file() -> patchwright_practice::agent::Script {
    script(vec![("", vec![write("new.txt", "new\n")])])
}

fn loading_and_empty() {
    let stage = Stage::local(&adds_a_file());
    let gate = stage.root.join("gate");
    stage.start_through(
        &format!("while [ ! -e {} ] && [ -e {} ]; do sleep 0.05; done", gate.display(), stage.root.display()),
        "",
    );
    let mut console = Console::open(stage.launch());
    console.see("Loading queue…").snapshot("state-loading");

    std::fs::write(gate, "").unwrap();
    console.click("Go to the queue").see("No repository is followed").snapshot("state-empty-queue");
    console
        .click("Awaiting Approval")
        .see("Nothing waits for you")
        .snapshot("state-empty-approvals")
        .click("Start a task")
        .see("Create task");
}

fn partial_stale_cancelled_and_credential_needed() {
    let stage = Hosted::set_up(&adds_a_file(), 3);
    let (github, config) = (stage.github(), stage.config());
    std::fs::write(stage.home.config(), config.replace("poll = false", "poll = false\nbudget = 0")).unwrap();
    let mut console = Console::open(stage.launch());

    console
        .click("Go to the queue")
        .click("Sync with GitHub")
        .see("Only partly read*")
        .lose("Syncing*")
        .click("Accept a trailing comma")
        .see("Opened")
        .snapshot("state-partial");
    std::fs::write(stage.home.config(), config).unwrap();
    console.click("Read on").lose("Only partly read*").lose("Syncing*");

    github.fault("GET", "/repos/", 1000, Fault::Fail(503));
    console
        .click("Sync")
        .see("Stale: *")
        .lose("Syncing*")
        .click("Repositories")
        .see("The last sync failed")
        .see("Clone")
        .snapshot("state-stale");
    github.clear_faults();
    console.click("Try again").see("Current").lose("Syncing*");

    github.fault("GET", "/repos/", 1000, Fault::Delay(Duration::from_secs(20)));
    console.click("Sync").click("Cancel the sync").see("The sync was cancelled").snapshot("state-sync-cancelled");
    github.clear_faults();
    console.click("Sync again").lose("The sync was cancelled").lose("Syncing*");

    github.set_private(REPO, true);
    github.uninstall_app(REPO);
    stage.kill_engine();
    console.until("another engine", |_| stage.engine_pid().is_some()).see("Engine running");
    console
        .click("Sync")
        .see("A credential is needed*")
        .lose("Syncing*")
        .see("Clone")
        .lose("Writes")
        .snapshot("state-credential-needed");
    github.install_app(REPO, ALL_PERMISSIONS);
    console.click("Try again").see("Current");
}

fn halted_blocked_failed_and_cancelled() {
    let stage = Stage::local(&adds_a_file());
    stage.configure("[budget]\nrepair_rounds = 0\n");
    stage.task_at("add a file", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());

    console
        .click("Awaiting Approval")
        .see("Plan")
        .click("Halt everything")
        .see("Everything is halted")
        .snapshot("state-halted");
    console
        .click("Open task")
        .click("Review delivery")
        .see("Nothing can be approved during a halt")
        .pass(patchwright_app::ARMING);
    assert!(!console.is_enabled("Approve delivery"));
    console.click("Release the halt").until("the button", |console| console.is_enabled("Approve delivery"));

    console
        .click("Decline…")
        .click("Decline")
        .see("Blocked")
        .see("Active Tasks: 1")
        .see("Blocked: the delivery*")
        .snapshot("state-blocked");
    console.click("Resume").see("Review delivery");

    console
        .click("Task actions")
        .click("Cancel task")
        .see("Cancelled")
        .see("Completed: 1")
        .see("Cancelled by the operator")
        .snapshot("state-cancelled");
    console.click("Retry").see("Review delivery");

    stage.agent_will(&script(vec![("", vec![write("parse.sh", "parse() { :; }\n")])]));
    console.press("mod-l").paste("break it").press("mod-enter").see("Plan again").see("Active Tasks: 1");
    console.click("Checks").see("✗ tests failed*").snapshot("state-failed").click("Plan again").see("Review plan");
}

fn delivery_unknown() {
    let stage = Hosted::set_up(&adds_a_file(), 0);
    stage.task_at(&stage.issue(), At::AwaitingDeliveryApproval);
    stage.github().fault("POST", "/pulls$", 1, Fault::DropReply);
    stage.github().fault(
        "POST",
        "/pulls$",
        1,
        Fault::after(|github| github.fault("GET", "/pulls", 1000, Fault::Fail(503))),
    );
    let mut console = Console::open(stage.launch());

    console
        .click("Awaiting Approval")
        .click("Open task")
        .approve("delivery")
        .see("Resume and read again")
        .see("Active Tasks: 1");
    console.see("Blocked: delivery unknown*").snapshot("state-delivery-unknown");
    stage.github().clear_faults();
    console.click("Resume and read again").see("Review merge");
    assert_eq!(stage.github().pulls(REPO).len(), 1);
}

/// The engine goes down between the approval and the write, and comes back with its clock eleven minutes on.
#[cfg(target_os = "linux")]
fn approval_expired() {
    let stage = Stage::local(&adds_a_file());
    let task = stage.task_at("add a file", At::AwaitingDeliveryApproval);
    let (git, hold) = (stage.root.join("bin/git"), stage.root.join("hold"));
    let waits = format!(
        "while [ -e {} ]; do sleep 0.05; done\nexec {} \"$@\"",
        hold.display(),
        git.canonicalize().unwrap().display()
    );
    write_program(&git, &waits);
    std::fs::write(&hold, "").unwrap();
    stage.approve(&task);
    stage.stop_engine();
    std::fs::remove_file(hold).unwrap();
    stage.start_through(
        "",
        &format!(
            "{} --exclude-monotonic -m -f +11m",
            which::which("faketime").expect("faketime: run ops/test").display()
        ),
    );
    let mut console = Console::open(stage.launch());

    console
        .see("Awaiting Approval: 1")
        .click("Awaiting Approval")
        .click("Open task")
        .see("Approval expired")
        .snapshot("state-approval-expired");
    console.click("Review delivery").see("Your earlier approval expired").click("Approve delivery").see("Review merge");
}

fn an_engine_that_cannot_start_says_why() {
    let stage = Stage::local(&adds_a_file());
    std::fs::write(stage.home.database(), "not a database, whatever its name").unwrap();
    let mut console = Console::open(stage.launch());

    console.see("The engine is unreachable").see("Cannot open*");
    std::fs::remove_file(stage.home.database()).unwrap();
    console.click("Start the engine").see("Engine running");
}
