//! Reading a diff, and answering it.

use std::time::Duration;

use gpui_kit::test::TestEventExt;
use gpui_kit::{InputEvent, Role, ScrollDelta, ScrollWheelEvent, point, px};
use patchwright_core::task::Stage as At;
use patchwright_practice::agent::Step;
use patchwright_practice::sample;

use crate::console::Console;
use crate::hosted::*;
use crate::stage::*;

crate::tests![
    line_comments_go_back_as_one_request,
    a_repair_is_read_since_the_last_approval_and_viewed_marks_lapse,
    typed_words_outlast_leaving,
    odd_files_are_shown_honestly,
    many_files_come_in_batches,
    the_keys_act_on_the_file_that_was_scrolled_to,
];

fn line_comments_go_back_as_one_request() {
    let stage = Hosted::set_up(
        &script(vec![
            ("spell it in caps", vec![write("notes.txt", "ONE\ntwo\nthree\n")]),
            ("", vec![write("notes.txt", "one\ntwo\nthree\n"), write("other.txt", "other\n")]),
        ]),
        0,
    );
    let task = stage.task_at(&stage.issue(), At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());
    console.click("Awaiting Approval").click("Review delivery").see("Viewed notes.txt");

    console.press("mod-d shift-down c").see("Add comment").keys("spell it in caps [v]");
    console.armed("delivery").press("mod-shift-enter mod-enter");
    let line = console.see("spell it in caps [v]").find("Viewed other.txt").unwrap().bounds().bottom() + px(44.);
    let left = console.find("other.txt").unwrap().bounds().left();
    console.with(|window, cx| window.pointer_move(point(left + px(200.), line), None, cx));
    console.click("Add annotation*").paste("Is this needed?").click("Add comment").snapshot("line-comments");
    console
        .click("Decline with 2 comments…")
        .paste("Nearly there.")
        .snapshot("decline")
        .click("Send to the agent")
        .lose("Approval");

    console.until("the next delivery", |_| stage.wait(&task).head != task.head);
    let log = stage.run(&["task", "log", task.id.as_str()]);
    assert_eq!(log.matches("Your note:").count(), 1, "{log}");
    for words in
        ["Nearly there.", "notes.txt:1", "> one", "spell it in caps [v]", "other.txt:1", "> other", "Is this needed?"]
    {
        assert!(log.contains(words), "{words:?} is not in:\n{log}");
    }
    assert!(stage.github().pulls(REPO).is_empty());

    console.click("Review delivery").see("Viewed other.txt").see("Decline…");
    console.press("mod-d a").see("0 of 1 viewed").see("Viewed notes.txt").click("Approve delivery").see("Review merge");
    assert_eq!(
        stage.github().file(REPO, &stage.github().pull(REPO, 2).head, "notes.txt").unwrap().trim(),
        "ONE\ntwo\nthree"
    );
}

fn a_repair_is_read_since_the_last_approval_and_viewed_marks_lapse() {
    let stage = Hosted::set_up(
        &script(vec![
            ("Use a capital", vec![write("b.txt", "B\n"), Step::Say("It has one now.".into())]),
            ("", vec![write("a.txt", "a\n"), write("b.txt", "b\n")]),
        ]),
        0,
    );
    stage.task_at(&stage.issue(), At::AwaitingMergeApproval);
    let mut console = Console::open(stage.launch());
    console
        .press("mod-4")
        .see("Review merge")
        .press("mod-d")
        .see("Viewed a.txt")
        .press("v")
        .click("Viewed b.txt")
        .see("2 of 2 viewed");

    stage.github().start_thread_as("maintainer", REPO, 2, "b.txt", 1, "Use a capital.");
    console.see("Review delivery").see("1 of 2 viewed");
    console
        .click("Compare")
        .click("Since my last approval")
        .see("0 of 1 viewed")
        .see("Viewed b.txt")
        .snapshot("since-last-approval");
    assert!(!console.has("Viewed a.txt"));
    console
        .approve("delivery")
        .see("Review merge")
        .click("Pull request")
        .see("Use a capital.")
        .see("Resolved")
        .snapshot("task-threads");
}

fn typed_words_outlast_leaving() {
    let stage = Stage::local(&script(vec![("", vec![write("a.txt", "a\n")])]));
    stage.task_at("add a file", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());

    console.click("Awaiting Approval").click("Review delivery").see("Viewed a.txt");
    console.press("mod-d shift-down c").see("Add comment").paste("Half a thought").snapshot("comment-draft");
    console.click("Close").lose("Approval");
    console.click("Review delivery").see("Half a thought").see("Your comments have not been sent");

    console
        .click("Decline with 1 comment…")
        .paste("A note")
        .press("escape")
        .see("Escape again discards what you wrote.");
    console.press("escape").see("Approve the delivery").press("escape").lose("Approval");

    console.press("mod-l").see("Note for the agent").paste("Unsent").press("mod-4").click("Open task");
    assert_eq!(console.see("Note for the agent").find("Note for the agent").unwrap().value(), Some("Unsent"));
}

fn odd_files_are_shown_honestly() {
    let changes = r"mv AGENTS.md GUIDE.md; chmod +x test.sh; printf '\0\1\2' > logo.png; : > empty; ln -s parse.sh link
        seq 50 > Cargo.lock; head -c 17000000 /dev/zero | tr '\0' x > huge.txt; head -c 9000 /dev/zero | tr '\0' y > long.txt
        printf 'admin\342\200\256 = false\r\n' > 'trick
y.py'";
    let stage = Stage::local(&script(vec![("", vec![shell(changes)])]));
    stage.task_at("make odd changes", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());

    console
        .press("mod-4")
        .see("Review delivery")
        .press("mod-d")
        .see("0 of 9 viewed")
        .see("Viewed Cargo.lock")
        .snapshot("odd-files");
    console
        .see("Binary (3 B), so it is not shown.")
        .see("Too large to compare (16.21 MiB), so it is not shown.")
        .see("AGENTS.md → GUIDE.md");
}

fn many_files_come_in_batches() {
    let stage = Stage::local(&sample::script(Duration::ZERO));
    stage.agent_will(&script(vec![(
        "",
        vec![shell("mkdir a z; for n in $(seq 100 219); do echo $n > a/$n.txt; done; seq 5000 > z/long.txt")],
    )]));
    stage.task_at("add many files", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());

    console.press("mod-4").see("Review delivery").press("mod-d").see("Files 1 to 50 of 121");
    console.click("Later files").see("Viewed a/150.txt").press("[").see("Viewed a/149.txt");
    console
        .click("Later files")
        .click("Later files")
        .see("Files 101 to 120 of 121")
        .press("[ [")
        .see("Files 51 to 100 of 121");
    console
        .resize((1440., 4000.))
        .click("a/")
        .resize((1440., 900.))
        .click("z/long.txt")
        .see("Files 121 to 121 of 121")
        .see("Viewed z/long.txt");
}

fn the_keys_act_on_the_file_that_was_scrolled_to() {
    let files = "for name in a b c d; do seq 150 | sed s/^/$name/ > $name.txt; done";
    let stage = Stage::local(&script(vec![("", vec![shell(files)])]));
    stage.task_at("add long files", At::AwaitingDeliveryApproval);
    let mut console = Console::open(stage.launch());
    let is_current = |console: &mut Console, name: &str| {
        console
            .find_all(name)
            .iter()
            .any(|found| found.role() == Some(Role::TreeItem) && found.selected() == Some(true))
    };
    console.press("mod-4").see("Review delivery").press("mod-d").see("Viewed a.txt");

    // By keys, to where no heading shows.
    console.press("end").see("d150").press("v").see("1 of 4 viewed");
    assert_eq!(console.see("Viewed d.txt").find("Viewed d.txt").unwrap().checked(), Some(true));
    console.press("home").until("the tree to follow", |console| is_current(console, "a.txt"));

    // By the wheel, past a heading in one step.
    let position = console.find("a9").unwrap().bounds().center();
    let wheel =
        ScrollWheelEvent { position, delta: ScrollDelta::Pixels(point(px(0.), px(-4000.))), ..Default::default() };
    console.with(|window, cx| window.pointer_move(position, None, cx));
    console.with(|window, cx| window.dispatch_event(wheel.to_platform_input(), cx));
    console.until("the tree to follow", |console| is_current(console, "b.txt"));
    assert!(!console.has("Viewed b.txt"));
    console.press("f").see("Viewed b.txt").see("c1").press("v").see("2 of 4 viewed");
    assert!(is_current(&mut console, "c.txt"));
    assert_eq!(console.press("[").see("Viewed b.txt").find("Viewed b.txt").unwrap().checked(), Some(true));
}
