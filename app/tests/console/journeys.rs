//! From an issue to a merge, and what can come between.

use std::time::Duration;

use gpui_kit::test::TestEventExt;
use patchwright_app::ARMING;
use patchwright_core::remote::CloseReason;
use patchwright_core::task::Stage as At;
use patchwright_practice::agent::Step;
use patchwright_practice::sample;
use patchwright_protocol::Client;
use patchwright_protocol::call::{Propose, ShowTask, Status};
use patchwright_protocol::wish::Wish;

use crate::console::Console;
use crate::hosted::*;
use crate::stage::*;

crate::tests![
    the_mouse_takes_an_issue_to_a_merge,
    the_keyboard_takes_an_issue_to_a_merge,
    a_stale_sheet_says_why_and_approves_nothing,
    a_merge_sheet_goes_stale_when_its_base_moves,
    a_write_asked_for_again_is_one_sheet,
    an_agents_request_has_a_sheet,
    a_command_that_policy_holds_back_has_a_sheet,
    a_key_on_its_way_approves_nothing,
    the_console_outlives_its_engine,
    the_agent_is_steered_and_interrupted,
];

fn sample_stage() -> Hosted {
    Hosted::set_up(&sample::script(Duration::ZERO), 0)
}

#[track_caller]
fn assert_merged(stage: &Hosted) {
    assert!(stage.github().file(REPO, "main", "parse.sh").unwrap().contains("list=${1%,}"));
    assert_eq!(stage.github().pulls(REPO).len(), 1);
}

fn the_mouse_takes_an_issue_to_a_merge() {
    let stage = sample_stage();
    let mut console = Console::open(stage.launch());

    console
        .click("Go to the queue")
        .click("Sync")
        .click(ISSUE)
        .click("Have it planned")
        .click("Create task")
        .approve("plan");
    console.click("Review delivery").click("Edit pull request…");
    console
        .fill("Title", "Allow one trailing comma")
        .fill("Body", "In my own words.\n\nCloses #1")
        .click("Make a new preview");
    console.see("Allow one trailing comma").see("closes #1 when merged");
    assert!(stage.github().pulls(REPO).is_empty());
    console.click("Approve delivery").lose("Approval").approve("merge").see("Merged into main as*").see("Completed: 1");

    assert_merged(&stage);
    let pull = stage.github().pull(REPO, 2).issue;
    assert_eq!(pull.title, "Allow one trailing comma");
    assert!(pull.body.starts_with("In my own words.\n\nCloses #1\n\n<!-- patchwright:"), "{}", pull.body);
    stage.run(&["audit", "verify"]);
}

fn the_keyboard_takes_an_issue_to_a_merge() {
    let stage = sample_stage();
    let mut console = Console::open(stage.launch());

    console
        .see("Go to the queue")
        .press("mod-1 mod-r")
        .see(ISSUE)
        .see("Have it planned")
        .press("enter")
        .see("Create task")
        .press("mod-enter");
    for what in ["plan", "delivery", "merge"] {
        console.see(&format!("Review {what}")).press("mod-shift-a").see(&format!("Approve the {what}"));
        if what == "delivery" {
            console.press("mod-shift-m mod-a").keys("Mine").press("tab mod-a").keys("Typed.").press("mod-enter");
            console.lose("Make a new preview").see("Mine");
        }
        console.armed(what).press("mod-shift-enter").lose("Approval");
    }
    console.see("Merged into main as*").press("mod-6").see("#1 Accept a trailing comma");

    assert_merged(&stage);
    assert!(stage.github().pull(REPO, 2).issue.body.starts_with("Typed.\n"));
}

fn a_stale_sheet_says_why_and_approves_nothing() {
    let stage = sample_stage();
    let task = stage.task_at(&stage.issue(), At::AwaitingMergeApproval);
    let mut console = Console::open(stage.launch());
    console.click("Awaiting Approval").click("Review merge").see("Viewed parse.sh").armed("merge");
    assert!(console.is_enabled("Approve merge"));

    stage.github().push_as("maintainer", REPO, task.branch.as_ref().unwrap().as_str(), &[("extra.txt", "unseen\n")]);
    console.see("This sheet is stale").see("Show the new preview").snapshot("state-stale-sheet");
    assert!(!console.is_enabled("Approve merge") && !console.has("Viewed extra.txt"));
    console.press("mod-shift-enter");
    assert_eq!(stage.github().file(REPO, "main", "extra.txt"), None);

    // The other's commit has been verified by now, and the new sheet shows it.
    console.click("Show the new preview").see("Viewed extra.txt").click("Approve merge").see("Completed: 1");
    assert!(stage.github().file(REPO, "main", "extra.txt").is_some());
}

fn a_merge_sheet_goes_stale_when_its_base_moves() {
    let (remote, here) = (sample_stage(), Stage::local(&script(vec![("", vec![write("new.txt", "new\n")])])));
    remote.task_at(&remote.issue(), At::AwaitingMergeApproval);
    remote.github().push_as("maintainer", REPO, "main", &[("extra.txt", "x\n")]);
    here.task_at("add a file", At::AwaitingMergeApproval);
    let commit = "git -c user.name=a -c user.email=a@b.invalid commit -q --allow-empty -m moved";
    assert!(std::process::Command::new("sh").args(["-c", commit]).current_dir(&here.repo).status().unwrap().success());

    for stage in [&*remote, &here] {
        let mut console = Console::open(stage.launch());

        console
            .click("Awaiting Approval")
            .click("Review merge")
            .see("This sheet is stale")
            .see("The base has moved: main is no longer at*");
        assert!(!console.pass(ARMING).is_enabled("Approve merge"));
        console.click("Show the new preview").lose("This sheet is stale").click("Approve merge").see("Completed: 1");
    }
}

fn a_write_asked_for_again_is_one_sheet() {
    let stage = sample_stage();
    let wish = Propose {
        directory: "/".into(),
        target: Some(stage.issue()),
        wish: Wish::CloseIssue { reason: CloseReason::NotPlanned },
    };

    let ids = std::thread::scope(|scope| {
        let ask = || Client::that_starts_nothing(stage.home.clone()).call(wish.clone()).unwrap().id;
        stage.call(Status {});
        [(); 3].map(|()| scope.spawn(ask)).map(|asking| asking.join().unwrap())
    });

    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    Console::open(stage.launch()).see("Awaiting Approval: 1");
}

fn an_agents_request_has_a_sheet() {
    let params = serde_json::json!({ "itemId": "one", "command": "make docs", "cwd": "/project", "reason": "It writes beside the sources." });
    let asks = Step::Request { method: "item/commandExecution/requestApproval".into(), params };
    let stage = Stage::local(&script(vec![("", vec![asks, write("new.txt", "new\n")])]));
    stage.task_at("build the docs", At::AwaitingPreparationApproval);
    let mut console = Console::open(stage.launch());

    console.click("Awaiting Approval").click("Open task").approve("plan").click("Review request");
    console.armed("request").snapshot("sheet-request").click("Approve request").see("Review delivery");
}

fn a_command_that_policy_holds_back_has_a_sheet() {
    let stage = Stage::local(&script(vec![("", vec![write("new.txt", "new\n")])]));
    let rule = "[[rule]]\nname = \"ask first\"\ncapabilities = [\"check\"]\ndecision = \"confirm\"\n";
    std::fs::write(stage.home.policy(), rule).unwrap();
    stage.task_at("add a file", At::AwaitingPreparationApproval);
    let mut console = Console::open(stage.launch());

    console.click("Awaiting Approval").click("Open task").approve("plan").click("Review command");
    console.armed("command").see("sh test.sh").snapshot("sheet-command");
    console.click("Approve command").see("Review delivery").see("1 passed");
}

fn a_key_on_its_way_approves_nothing() {
    let stage = Stage::local(&script(vec![("", vec![write("new.txt", "new\n")])]));
    let task = stage.task_at("add a file", At::AwaitingPreparationApproval);
    let mut console = Console::open(stage.launch());
    console.press("mod-4").see("Review plan").press("mod-shift-enter mod-shift-a mod-shift-enter");
    console.wait("the sheet", Duration::ZERO, |console| console.find("Approve the plan"));

    // A key that repeats, for much longer than a sheet takes to arm, and then one that the system marks as held.
    for _ in 0..6 {
        assert!(!console.press("mod-shift-enter").pass(ARMING / 2).is_enabled("Approve plan"));
    }
    console.pass(ARMING).press("enter mod-enter space");
    let key = if cfg!(target_os = "macos") { "cmd-shift-enter" } else { "ctrl-shift-enter" };
    console.with(|window, cx| window.key_down(key, true, cx));
    assert!(console.pass(ARMING).is_enabled("Approve plan"));
    assert_eq!(stage.wait(&task).stage, At::AwaitingPreparationApproval);

    console.press("mod-shift-enter").see("Review delivery");
    assert!(!console.has("Approval"), "a sheet opened by itself");
}

fn the_console_outlives_its_engine() {
    let waits = shell("touch started; while [ ! -e go ]; do sleep 0.05; done; rm started go");
    let stage = Stage::local(&script(vec![(
        "",
        vec![Step::Say("Before the crash.".into()), waits, write("new.txt", "new\n"), Step::Say("After it.".into())],
    )]));
    let task = stage.task_at("add a file", At::AwaitingPreparationApproval);
    let mut console = Console::open(stage.launch());
    console.click("Awaiting Approval").click("Open task").approve("plan").see("Before the crash.");

    let (first, worktree) =
        (stage.engine_pid(), stage.call(ShowTask { task: task.id.to_string() }).task.worktree.unwrap());
    stage.kill_engine();
    console.until("another engine", |_| stage.engine_pid().is_some_and(|pid| Some(pid) != first));
    std::fs::write(worktree.join("go"), "").unwrap();
    console.see("After it.").see("Review delivery").press("escape").see("Plan").task_ids();

    // One that was stopped on purpose stays stopped.
    stage.stop_engine();
    console
        .see("The engine is unreachable")
        .snapshot("state-engine-unreachable")
        .click("Review delivery")
        .see("Nothing to show without the engine");
    assert_eq!(stage.engine_pid(), None);
    console
        .press("escape")
        .click("Start the engine")
        .see("Engine running")
        .click("Open task")
        .approve("delivery")
        .approve("merge")
        .see("Completed: 1");
    assert!(stage.repo.join("new.txt").exists());
}

fn the_agent_is_steered_and_interrupted() {
    let stage = Stage::local(&script(vec![
        ("keep it short", vec![write("short.txt", "short\n"), Step::Say("Shortened.".into())]),
        ("use a table", vec![write("table.txt", "table\n"), Step::Say("A table, then.".into())]),
        ("", vec![Step::Say("This will take long.".into()), Step::Stall]),
    ]));
    let mut console = Console::open(stage.launch());
    console.see("Engine running").press("mod-n").keys("write it down").fill("Repository", stage.repo.to_str().unwrap());
    console.click("Create task").approve("plan").see("This will take long.");

    console.click("Interrupt").see("Paused").click("Resume").see("Interrupt");
    console.press("mod-l").paste("use a table").press("mod-.").see("A table, then.").see("Review delivery");
    console
        .press("mod-4")
        .see("Open task")
        .press("mod-l")
        .see("Note for the agent")
        .paste("keep it short")
        .see("A note voids the approval that is waiting.")
        .press("mod-enter")
        .see("Shortened.");
    console.click("Changes").see("Viewed short.txt").see("Viewed table.txt");
}
