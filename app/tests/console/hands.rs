//! The operator's own hands: taking a task over, its shell and its server, where it starts, and `init`.

use std::fs;
use std::net::TcpStream;

use gpui_kit::VisualTestContext;
use gpui_kit::test::TestWindowExt;
use patchwright_core::task::Stage as At;
use patchwright_practice::agent::Script;

use crate::console::Console;
use crate::stage::*;

crate::tests![
    a_task_is_taken_over_edited_and_handed_back,
    the_diff_has_the_operators_edits_when_the_window_comes_back,
    each_kind_of_terminal_runs_the_tasks_shell,
    the_dev_server_is_started_opened_and_stopped,
    a_dev_server_that_fails_says_why,
    a_task_starts_from_another_branch_or_from_uncommitted_work,
    init_writes_the_file_and_tries_it_until_it_passes,
];

/// Answers each connection with the file `new.txt`.
pub const SERVER: &str = r#"use IO::Socket;
my $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 5, ReuseAddr => 1) or die;
while (my $c = $s->accept) { $SIG{PIPE} = 'IGNORE'; print $c `cat new.txt`; close $c }"#;

fn adds_a_file() -> Script {
    script(vec![("copy my notes", vec![shell("cp NOTES seen")]), ("", vec![write("new.txt", "new\n")])])
}

fn a_task_is_taken_over_edited_and_handed_back() {
    let stage = Stage::local(&adds_a_file());
    let task = stage.task_at("add a file", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());

    console.click("Awaiting Approval").click("Open task").click("Task actions").click("Take over");
    console
        .see("You have taken it over")
        .see("Taken over by the operator")
        .see("Active Tasks: 1")
        .snapshot("state-taken-over");
    fs::write(task.worktree.as_ref().unwrap().join("NOTES"), "by hand\n").unwrap();
    console.click("Hand back…").see("Hand the task back").snapshot("hand-back").click("Hand back");
    console.click("Review delivery").see("Viewed NOTES");
    assert!(!console.has("Viewed seen"));

    console.press("escape").command("Take Over").see("You have taken it over");
    console.command("Hand Back…").see("Hand the task back").keys("copy my notes").press("mod-enter");
    console.approve("delivery").approve("merge").see("Completed: 1");
    assert_eq!(fs::read_to_string(stage.repo.join("seen")).unwrap(), "by hand\n");
}

fn the_diff_has_the_operators_edits_when_the_window_comes_back() {
    let stage = Stage::local(&adds_a_file());
    let task = stage.task_at("add a file", At::AwaitingDeliveryApproval);
    stage.run(&["task", "take-over", task.id.as_str()]);
    let mut console = Console::on_desktop(stage.launch());
    console.click("Active Tasks").click("Open task").click("Changes").see("Viewed new.txt");

    VisualTestContext::from_window(console.desktop().windows()[0], console.desktop()).deactivate_window();
    fs::write(task.worktree.unwrap().join("NOTES"), "by hand\n").unwrap();
    console.with(|window, _| window.activate_window());
    console.see("Viewed NOTES");
}

fn each_kind_of_terminal_runs_the_tasks_shell() {
    let stage = Stage::local(&adds_a_file());
    stage.task_at("add a file", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());

    for (name, options, expected) in [
        ("xterm", "", "-e"),
        ("gnome-terminal", "--window", "--window --"),
        ("kitty", "", ""),
        ("open", "-a Terminal .", "-a Terminal"),
        ("other", "run {}", "run"),
    ] {
        let (terminal, seen) = (stage.root.join(name), stage.root.join(format!("{name}.seen")));
        let types = "for last; do :; done; echo \"$*\"; echo 'cat new.txt' | \"$last\"";
        // The stage's `patchwright` sets its own home, so the one that it is given is printed first.
        stage.start_through("echo \"$PATCHWRIGHT_HOME\"", "");
        write_program(&terminal, &format!("({types}) > $0.part; mv $0.part $0.seen"));
        console.press("mod-,").fill("Terminal", &format!("{} {options}", terminal.display()));
        console.click("Awaiting Approval").see("Open task").command("Open Shell in the Sandbox");

        let seen = console.wait(name, Default::default(), |_| fs::read_to_string(&seen).ok());
        let (arguments, output) = seen.split_once('\n').unwrap();
        let (lead, script) = arguments.rsplit_once(' ').unwrap_or(("", arguments));
        assert_eq!((lead, output), (expected, &*format!("{}\nnew\n", stage.home.path().display())));
        assert!(script.ends_with(".command") && !fs::exists(script).unwrap(), "{script}");
    }
}

fn serving(run: &str) -> Stage {
    let stage = Stage::local(&adds_a_file());
    stage.commit(&[("server.pl", SERVER), (".patchwright.toml", &format!("check = []\n[serve]\nrun = {run}\n"))]);
    stage
}

fn the_dev_server_is_started_opened_and_stopped() {
    let stage = serving(r#"["perl", "server.pl", "{port}"]"#);
    let task = stage.task_at("add a file", At::AwaitingDeliveryApproval);
    let mut console = Console::on_desktop(stage.launch());

    console.click("Awaiting Approval").click("Open task").click("Start dev server").click("http://*");
    let url = console.desktop().opened_url().unwrap();
    let fetch = || std::io::read_to_string(TcpStream::connect(url.trim_start_matches("http://"))?);
    assert_eq!(fetch().unwrap(), "new\n");
    console.command("Stop Dev Server").see("Start dev server");
    assert!(fetch().is_err());

    drop(console);
    let mut console = Console::open(stage.launch());
    console.click("Awaiting Approval").click("Open task").see("Start dev server");
    stage.run(&["task", "serve", task.id.as_str()]);
    console.see("http://*").snapshot("dev-server").click("Stop dev server").lose("http://*");
}

fn a_dev_server_that_fails_says_why() {
    let stage = serving(r#"["sh", "-c", "echo no such module; exit 1"]"#);
    stage.task_at("add a file", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());

    console.click("Awaiting Approval").see("Start dev server").command("Start Dev Server").see("That did not work");
    let mut labels = console.find_all("*").into_iter();
    assert!(labels.any(|text| text.label().unwrap().to_lowercase().contains("no such module")));
}

fn a_task_starts_from_another_branch_or_from_uncommitted_work() {
    let stage = Stage::local(&adds_a_file());
    stage.git(&["branch", "release"]);
    fs::write(stage.repo.join("draft.txt"), "unfinished\n").unwrap();
    let mut console = Console::open(stage.launch());
    let begin = |console: &mut Console| {
        console.press("mod-n").paste("add a file").fill("Repository", stage.repo.to_str().unwrap());
    };

    begin(console.see("Engine running"));
    console.fill("Base branch", "no such..name").press("mod-enter").see("That did not work");
    console.fill("Base branch", "release").press("mod-enter").click("Review plan").see("release at *").press("escape");
    console.approve("plan").approve("delivery").approve("merge").see("Completed: 1");
    assert_eq!(stage.git(&["diff", "--name-only", "main", "release"]), "new.txt\n");

    begin(&mut console);
    console.click("Start from my uncommitted work").snapshot("new-task-from-working-tree").click("Create task");
    console.click("Review plan").see("your uncommitted work, copied as *").click("Approve plan").lose("Approval");
    console.click("Review delivery").see("Viewed draft.txt");
}

fn init_writes_the_file_and_tries_it_until_it_passes() {
    let stage = Stage::local(&adds_a_file());
    let file = stage.repo.join(".patchwright.toml");
    fs::remove_file(&file).unwrap();
    stage.commit(&[]);
    let mut console = Console::open(stage.launch());

    console.see("Engine running").command("Write and Try .patchwright.toml…");
    console.fill("Repository", stage.repo.to_str().unwrap()).snapshot("init").press("mod-enter");
    console.see("Wrote").see("It names no command*");
    assert!(fs::read_to_string(&file).unwrap().starts_with('#'));

    fs::write(&file, "[[check]]\nname = \"tests\"\nrun = [\"sh\", \"-c\", \"echo error: no parser; exit 1\"]\n")
        .unwrap();
    console.click("Try again").see("Did not pass: tests*").see("error: no parser").snapshot("init-failed");
    fs::write(&file, "[[check]]\nrun = [\"sh\", \"test.sh\"]\n").unwrap();
    console.press("mod-enter").see("Every command passed*");

    // In one go, so that the commands cannot end between the two keys.
    let again = if cfg!(target_os = "macos") { "cmd-enter" } else { "ctrl-enter" };
    console.with(|window, cx| [again, "escape"].map(|key| window.press(key, cx)));
    console.lose("Trying .patchwright.toml").see("Every command passed*");
}
