//! Every surface and every tab of a task, on the work that `demo --console` stages.

use std::process::Command;

use patchwright_app::Launch;
use patchwright_protocol::Home;

use crate::console::Console;
use crate::screen::Running;
use crate::stage::Stage;

crate::tests![the_demo_fills_every_surface];

fn the_demo_fills_every_surface() {
    let stage = Stage::bare();
    let (_demo, line) = Running::with_first_line(Command::new(&stage.program).args(["demo", "--serve", "--showcase"]));
    let served: serde_json::Value = serde_json::from_str(&line).unwrap();
    let home = Home::at(served["home"].as_str().unwrap().as_ref()).unwrap();
    let mut console = Console::open(Launch { home, ..stage.launch() });

    console.see("Awaiting Approval: 3").see("Monitoring: 1").see("Active Tasks: 2").see("Completed: 1");
    console.click("Speed up the cache").see("Description").snapshot("queue");
    console.click("Repositories").see("Writes").snapshot("repositories");
    console.click("Active Tasks").click("#34 Sort the items of a list").see("Plan").snapshot("active");
    console.click("Monitoring").see("Waiting").see("Plan").snapshot("monitoring");
    console.click("Completed").see("Plan").snapshot("completed");
    console.click("Awaiting Approval").click("#35 Trim spaces around items").click("Review plan").see("Contract");
    console.snapshot("sheet-plan").press("escape");

    console.click("#33 Join items back into a list").see("Review delivery").see("Plan").snapshot("approvals");
    console.click("Open task").see("The agent's checklist").click("sh test.sh").snapshot("task-transcript");
    console.click("Changes").see("Viewed format.sh").snapshot("task-changes");
    console.click("Split").snapshot("task-changes-split").click("Unified");
    console.click("Contract").snapshot("task-contract");
    console.click("Checks").click("✓ tests passed*").snapshot("task-checks");
    console.click("Review").snapshot("task-review");
    console.click("Timeline").snapshot("task-timeline");
    console.click("Review delivery").see("Viewed format.sh").snapshot("sheet-delivery");
    console.click("Edit pull request…").snapshot("edit-pull-request").press("escape escape");

    console.press("mod-k").keys("pick an").see("#31 Pick an item by its position").snapshot("palette").press("enter");
    console.click("Pull request").see("Threads").snapshot("task-pull-request");
    console.click("Review merge").see("Viewed nth.sh").snapshot("sheet-merge").press("escape");
    console.press("mod-n").see("Default agent").snapshot("new-task").press("escape");

    console.click("Queue").click("Document the settings").see("Merge it").press("enter enter").armed("merge");
    console
        .see("CI")
        .see("build")
        .snapshot_without("sheet-single-write", "Button: ")
        .press("escape")
        .see("Awaiting Approval: 4");
}
