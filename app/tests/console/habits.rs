//! The first run, settings, tables, links, and what is remembered.

use std::fs;

use gpui_kit::test::TestWindowExt;
use gpui_kit::{Role, point, px};
use patchwright_core::task::Stage as At;
use patchwright_practice::agent::Step;

use crate::console::Console;
use crate::hosted::*;
use crate::stage::*;

crate::tests![
    the_first_run_leads_to_a_filled_queue,
    settings_edit_the_files_and_keep_their_comments,
    a_table_pages_sorts_filters_and_is_remembered,
    untrusted_text_loads_nothing_and_shows_where_links_lead,
    text_can_be_selected_and_copied,
    the_worktree_opens_in_the_operators_tools,
];

fn the_first_run_leads_to_a_filled_queue() {
    let stage = Hosted::published(&script(vec![]), 0);
    fs::write(stage.home.config(), "[sync]\ndiscover = []\n").unwrap();
    let (github, key) = (stage.github(), stage.root.join("app.pem"));
    let mut console = Console::open(stage.launch());
    console.resize((1440., 1400.)).see("Welcome to Patchwright").see("Check again").see("Codex and the sandbox: to do");
    console.see("Run the agent in a terminal to see what stops it*");

    console.click("Import one").fill("Host", &github.host()).fill("App ID", &github.apps()[0].id.to_string());
    console
        .fill("Private key file", "/nowhere.pem")
        .click("Import")
        .see("The App was not set up")
        .snapshot_without("app-set-up", "Label: ")
        .resize((1440., 1400.));
    console.fill("Private key file", key.to_str().unwrap()).click("Import").see("GitHub App: done");

    console
        .click("Add a repository")
        .fill("On GitHub", "no such name")
        .click("Add")
        .see("That did not work")
        .snapshot("add-repository");
    console
        .fill("On GitHub", &format!("{}/{REPO}", github.url()))
        .fill("On this machine", stage.repo.to_str().unwrap())
        .click("Add");
    console
        .see("Choose a repository: done")
        .snapshot_without("first-run", "Label: ")
        .click("Go to the queue")
        .see(ISSUE);
    assert!(stage.config().contains(stage.repo.to_str().unwrap()));
}

fn settings_edit_the_files_and_keep_their_comments() {
    let stage = Stage::bare();
    let written = "# Mine.\n[budget]\n# Be patient.\nrepair_rounds = 3  # was 2\n";
    stage.configure(written);
    let mut console = Console::open(stage.launch());
    console
        .see("Welcome to Patchwright")
        .press("mod-,")
        .until("the values", |console| console.find("Repair rounds").is_some_and(|field| field.value() == Some("3")));

    console
        .fill("Repair rounds", "5")
        .fill("Time for a turn", "soon")
        .press("mod-s")
        .see("The file is as it was")
        .snapshot("settings");
    assert_eq!(stage.config(), written);
    console.fill("Time for a turn", "45m").click("Save").lose("Not saved");
    assert_eq!(stage.config(), written.replace("= 3", "= 5") + "turn_time = \"45m\"\n");
    console.fill("Hosts for setup", "https://cdn.invalid").press("mod-s").see("The file is as it was");
    console.fill("Hosts for setup", "cdn.invalid, *.corp.invalid").press("mod-s").lose("Not saved");
    assert!(
        stage.config().ends_with("[network]\nhosts = [\"cdn.invalid\", \"*.corp.invalid\"]\n"),
        "{}",
        stage.config()
    );

    let rule = "# No.\n[[rule]]\nname = \"mine\"\ncapabilities = [\"merge\"]\ndecision = \"deny\"\n";
    console
        .click("policy.toml")
        .paste(&rule.replace("deny", "maybe"))
        .press("mod-s")
        .see("The file is as it was")
        .snapshot("settings-file");
    console.press("mod-a").paste(rule).press("mod-s").lose("Not saved");
    assert!(stage.run(&["policy", "explain", "merge", "main"]).contains("mine"));

    fs::write(stage.home.policy(), "# Edited elsewhere.\n").unwrap();
    console.paste("# More.\n").press("mod-s").see("policy.toml has changed since it was opened*");
    assert_eq!(fs::read_to_string(stage.home.policy()).unwrap(), "# Edited elsewhere.\n");
}

fn a_table_pages_sorts_filters_and_is_remembered() {
    let stage = Hosted::set_up(&script(vec![]), 220);
    stage.run(&["sync"]);
    let mut console = Console::open(stage.launch());

    console.see("Queue: 221").click("Sort by #").see("sample/list-parser#1").press("down").see("sample/list-parser#2");
    console
        .press("end")
        .see("sample/list-parser#221")
        .click("Sort by #")
        .see("sample/list-parser#221")
        .press("end")
        .see("sample/list-parser#1");
    console
        .press("s")
        .see("Queue: 220")
        .click("Filter by Kind")
        .click("Snoozed")
        .see("Wake")
        .press("s")
        .see("Nothing matches")
        .snapshot("state-no-match");
    console
        .click("Clear filters")
        .see("Queue: 221")
        .see("Pin")
        .press("/")
        .keys("trailing")
        .see("sample/list-parser#1")
        .press("enter p")
        .see("Unpin");
    console.click("Save as preset").press("mod-b").see("“trailing”");

    let kept = || fs::read_to_string(stage.home.path().join("console.json")).unwrap_or_default();
    console.until("the file", |_| kept().contains("\"showsSidebar\": false"));
    drop(console);
    let mut console = Console::open(stage.launch());
    assert_eq!(console.see("sample/list-parser#1").find("“trailing”").unwrap().selected(), Some(true));
    assert!(console.has("Remove this preset") && !console.has("Patchwright"));
}

fn untrusted_text_loads_nothing_and_shows_where_links_lead() {
    let says = |text: &str| Step::Say(text.into());
    let stage = Stage::local(&script(vec![(
        "",
        vec![
            says(&(">".repeat(600) + " deep")),
            says("[https://github.com/your/repository](https://github.com@gіthub.invalid/x)"),
            says("![build status badge](file:///etc/hostname)"),
            says("<img src=\"logo.png\"> admin\u{202e}txt &#x202e;"),
            write("new.txt", "new\n"),
        ],
    )]));
    stage.task_at("say things", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());
    console
        .press("mod-4")
        .see("Review delivery")
        .press("enter")
        .see("&lt;img src=\"logo.png\"> admin<U+202E>txt &amp;#x202e;");
    console.see(">>>>*");
    let follow = |console: &mut Console, name| {
        let text = console.find(name).unwrap().bounds();
        console.click_at(point(text.left() + px(90.), text.center().y));
    };

    follow(&mut console, "[https://github.com/your*");
    console.see("This link leads to xn--gthub-n2e.invalid").snapshot("link").press("escape");
    follow(&mut console, "Image: [build status badge]*");
    assert!(!console.see("This is not a web address").see("file:///etc/hostname").has("Open in browser"));
}

fn drag_and_copy(console: &mut Console, name: &str) -> String {
    let texts = console.see(name).find_all(name);
    let text = texts.iter().find(|text| text.role() != Some(Role::TreeItem)).unwrap().bounds();
    let inset = point(px(1.), px(6.));
    console.with(|window, cx| window.drag(text.origin + inset, text.bottom_right() - inset, cx));
    console.press("mod-c").copied().trim().into()
}

fn text_can_be_selected_and_copied() {
    // It wraps, since the toolkit cannot select what is cut short.
    let long = "é".repeat(100);
    let steps = vec![Step::Say("Worth copying.".into()), write("new.txt", "new\n"), write(&long, "long\n")];
    let stage = Stage::local(&script(vec![("", steps)]));
    let task = stage.task_at("copy this title", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());
    let copy = |console: &mut Console, name: &str| assert_eq!(drag_and_copy(console, name), name);

    console.click("Awaiting Approval").click("Open task");
    copy(&mut console, "Worth copying.");
    console.click("Changes").see("Viewed new.txt");
    copy(&mut console, "copy this title");
    copy(&mut console, "new.txt");
    copy(console.resize((900., 900.)), &long);
    console.click("Review delivery").armed("delivery");
    copy(&mut console, &task.branch.unwrap().to_string());
    copy(&mut console, &task.approvals[0].id.to_string());
}

fn the_worktree_opens_in_the_operators_tools() {
    let stage = Stage::local(&script(vec![("", vec![write("new.txt", "new\n")])]));
    let worktree = stage.task_at("add a file", At::AwaitingDeliveryApproval).worktree.unwrap().display().to_string();
    let (tool, seen) = (stage.root.join("my tool"), stage.root.join("seen"));
    write_program(&tool, &format!("echo \"$PWD: $*\" >> {}", seen.display()));
    let mut console = Console::open(stage.launch());
    console.press("mod-,").fill("Editor", &format!("'{}' --new", tool.display())).fill("Terminal", "no-such-terminal");

    console.click("Awaiting Approval").click("Open task").click("Open worktree in editor");
    console.until("the editor", |_| {
        fs::read_to_string(&seen).is_ok_and(|seen| seen == format!("{worktree}: --new {worktree}\n"))
    });
    console.command("Open Worktree in Terminal").see("no-such-terminal was not found*");
}
