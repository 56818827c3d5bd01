//! The programs as they are started, in a real window.

use std::collections::HashSet;
use std::process::{Command, Stdio};
use std::time::Duration;

use patchwright_core::task::Stage as At;
use patchwright_protocol::call::ShowTask;

use crate::backstage::eventually;
use crate::screen::{Running, Screen};
use crate::stage::*;

crate::tests![
    console_says_what_is_missing,
    real_keys_take_a_task_to_a_merge_in_a_real_window,
    the_demo_opens_a_window_and_leaves_nothing_behind,
];

fn xdotool(screen: &Screen, arguments: &[&str]) -> bool {
    let mut xdotool = Command::new("xdotool");
    xdotool
        .envs(screen.environment())
        .args(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status()
        .unwrap()
        .success()
}

/// Runs `patchwright` until its window is drawn and has the keyboard.
fn open(stage: &Stage, screen: &Screen, arguments: &[&str]) -> Running {
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_patchwright-app"), stage.root.join("bin/patchwright-app")).unwrap();
    stage.start_through("", &screen.environment().map(|(name, value)| format!("{name}={value}")).join(" "));
    let running = Running(
        Command::new(&stage.program).args(arguments).current_dir(&stage.repo).stderr(Stdio::null()).spawn().unwrap(),
    );
    eventually("the window", || {
        xdotool(screen, &["search", "--onlyvisible", "--name", "^Patchwright$", "windowfocus"])
    });
    // A blank window has a colour or two. Text has hundreds.
    eventually("text on the screen", || {
        std::fs::read(stage.root.join("Xvfb_screen0")).unwrap()[4096..]
            .chunks(4 * 7)
            .map(|pixel| &pixel[..3])
            .collect::<HashSet<_>>()
            .len()
            > 150
    });
    running
}

fn quit(screen: &Screen, mut running: Running) {
    xdotool(screen, &["key", "ctrl+q"]);
    eventually("it to quit", || running.0.try_wait().unwrap().is_some());
    assert!(running.0.wait().unwrap().success());
}

fn console_says_what_is_missing() {
    let stage = Stage::bare();
    let refusal = |program: &std::path::Path| {
        let ran = Command::new(program)
            .arg("console")
            .env_clear()
            .env("PATCHWRIGHT_HOME", stage.home.path())
            .env("PATH", stage.root.join("bin"))
            .output()
            .unwrap();
        assert!(!ran.status.success());
        String::from_utf8(ran.stderr).unwrap()
    };
    let alone = stage.root.join("alone");
    assert!(Command::new("cp").arg(program()).arg(&alone).status().unwrap().success());

    assert!(refusal(&alone).contains("the console is not installed"));
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_patchwright-app"), stage.root.join("bin/patchwright-app")).unwrap();
    assert!(refusal(&alone).contains("there is no display"));
}

fn real_keys_take_a_task_to_a_merge_in_a_real_window() {
    let stage = Stage::local(&script(vec![("", vec![write("new.txt", "new\n")])]));
    let (task, screen) = (stage.task_at("add a file", At::AwaitingPreparationApproval), Screen::start(&stage.root));
    let console = open(&stage, &screen, &["console"]);

    // What is on the screen cannot be read here, so the keys come round again until they have been heard.
    // An early key starts the sheet's wait again, so a slow machine gets longer each time.
    let mut reading = 1200;
    eventually("the merge", || {
        reading += 600;
        for (keys, pause) in [("Escape", 100), ("ctrl+4", 500), ("ctrl+shift+a", reading), ("ctrl+shift+Return", 500)] {
            xdotool(&screen, &["key", keys]);
            std::thread::sleep(Duration::from_millis(pause));
        }
        stage.call(ShowTask { task: task.id.to_string() }).task.stage == At::Completed
    });

    quit(&screen, console);
    assert!(stage.repo.join("new.txt").exists());
    assert!(
        std::fs::read_to_string(stage.home.path().join("console.json")).unwrap().contains("\"surface\": \"approval\"")
    );
}

fn the_demo_opens_a_window_and_leaves_nothing_behind() {
    let stage = Stage::bare();
    let screen = Screen::start(&stage.root);
    let staged = || {
        std::fs::read_dir(&stage.root)
            .unwrap()
            .any(|entry| entry.unwrap().file_name().to_string_lossy().starts_with("pw-demo-"))
    };

    let demo = open(&stage, &screen, &["demo", "--console"]);
    assert!(staged());
    quit(&screen, demo);

    assert!(!staged() && !stage.home.database().exists());
}
