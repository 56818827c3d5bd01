//! What the operator sees and types, on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::mpsc;
use std::time::Duration;

use patchwright_practice::agent::Step;
use patchwright_practice::model::Reply;
use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::world::*;

struct Terminal {
    child: Child,
    keyboard: File,
    output: mpsc::Receiver<Vec<u8>>,
    screen: Vec<u8>,
    read_to: usize,
}

impl Terminal {
    fn open(world: &World, arguments: &[&str]) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let slave =
            File::options().read(true).write(true).open(ptsname(&master, vec![]).unwrap().to_str().unwrap()).unwrap();
        rustix::termios::tcsetwinsize(
            &slave,
            rustix::termios::Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 },
        )
        .unwrap();
        let side = || slave.try_clone().unwrap();
        let child = world
            .command(PROGRAM)
            .env("TERM", "xterm")
            .args(arguments)
            .stdin(side())
            .stdout(side())
            .stderr(side())
            .spawn()
            .unwrap();
        let (keyboard, (sender, output)) = (File::from(master), mpsc::channel());
        let mut display = keyboard.try_clone().unwrap();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self { child, keyboard, output, screen: vec![], read_to: 0 }
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen).into_owned()
    }

    /// Waits for words that come after those last seen.
    #[track_caller]
    fn sees(&mut self, words: &str) -> &mut Self {
        let began = std::time::Instant::now();
        loop {
            if let Some(at) =
                self.screen[self.read_to..].windows(words.len()).position(|window| window == words.as_bytes())
            {
                self.read_to += at + words.len();
                return self;
            }
            match self.output.recv_timeout(Duration::from_secs(60).saturating_sub(began.elapsed())) {
                Ok(bytes) => self.screen.extend(bytes),
                Err(_) => panic!("{words:?} never came:\n{}", self.screen()),
            }
        }
    }

    fn types(&mut self, line: &str) -> &mut Self {
        writeln!(self.keyboard, "{line}").unwrap();
        self
    }

    fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn only_task(world: &World) -> Task<'_> {
    Task { id: text(&world.ask(&["task", "list"])[0]["id"]).into(), world }
}

#[test]
fn run_shows_the_plan_the_work_the_checks_and_a_coloured_diff_and_asks_three_times() {
    let world = World::new();
    world.agent_will([shell("cat calc.sh"), fix(), Reply::Say("It adds now.".into())]);
    let mut terminal = Terminal::open(&world, &["run", "make", "it", "add"]);

    terminal
        .sees("Change the operator.")
        .sees("sh test.sh")
        .sees("Start?")
        .types("")
        .sees("Start?")
        .types("maybe")
        .sees("Start?")
        .types("y");
    terminal.sees("$ cat calc.sh").sees("It adds now.").sees("passed").sees("It does what was asked.");
    terminal.sees("\x1b[31m-    echo $(($1 - $2))").sees("\x1b[32m+    echo $(($1 + $2))").sees("Deliver?");
    world.kill_engine();
    terminal
        .types("YES")
        .sees("Merge?")
        .types("d")
        .sees("diff --git")
        .sees("Merge?")
        .types("y")
        .sees("merged into main");

    assert_eq!(terminal.exit_code(), Some(0));
    assert!(world.is_fixed("main"));
}

#[test]
fn ctrl_c_leaves_the_task_running_and_says_how_to_come_back() {
    let world = World::new();
    world.agent_will([Reply::Hang]);
    let mut terminal = Terminal::open(&world, &["run", "--no-plan", "make it add"]);
    terminal.sees("Start?").types("y").sees("Waiting for the model");
    assert!(world.model.reaches_end_of_script());

    kill_process(Pid::from_child(&terminal.child), Signal::INT).unwrap();
    let task = only_task(&world);
    terminal.sees(&format!("patchwright task attach {}", task.id));
    assert_eq!((terminal.exit_code(), text(&task.show()["state"])), (Some(130), "implementing"));

    world.agent_will([fix()]);
    let mut terminal = Terminal::open(&world, &["task", "attach", &task.id]);
    terminal.sees("Waiting for the model").types("hurry up\nHURRY-UP").sees("Deliver?");
    task.approve(&[]);
    terminal
        .sees("settled elsewhere")
        .sees("Merge?")
        .types("n")
        .sees("the merge was declined")
        .sees("What now?")
        .types("later");
    assert!(terminal.exit_code() == Some(1) && world.model.was_told("HURRY-UP") && !world.is_fixed("main"));
}

#[test]
fn keys_pressed_ahead_approve_nothing() {
    let world = World::new();
    let task = world.fixing();
    task.advance("awaitingDeliveryApproval");
    let mut terminal = Terminal::open(&world, &["task", "attach", &task.id]);

    terminal.sees("Deliver?").types("y\ny\ny").sees("Merge?").types("later");

    assert_eq!((terminal.exit_code(), text(&task.wait()["state"])), (Some(130), "awaitingMergeApproval"));
}

#[test]
fn approve_on_a_terminal_shows_the_sheet_and_asks() {
    let mut world = World::new();
    world.environment.insert("NO_COLOR", "1".into());
    let task = world.fixing();
    let id = task.pending()["id"].clone();

    for (answer, code) in [("", 1), ("y", 0)] {
        let mut terminal = Terminal::open(&world, &["approval", "approve", text(&id)]);
        terminal.sees("Digest").sees("[y/N]").types(answer);
        assert_eq!(terminal.exit_code(), Some(code));
        assert!(!terminal.screen().contains('\x1b'));
    }
}

#[test]
fn a_long_diff_goes_through_the_pager() {
    let mut world = World::new();
    world.environment.insert("PAGER", "sed 's/^/paged: /'".into());
    let task = world.scripted(&script(vec![Step::Write {
        path: "long".into(),
        content: "line\r\n".repeat(100) + "\x1b]0;title\x07\n",
    }]));
    task.advance("awaitingDeliveryApproval");

    Terminal::open(&world, &["task", "diff", &task.id]).sees("paged: ").sees("+line^M").sees("+^[]0;title^G");
    assert!(!world.screen(&["task", "diff", &task.id]).contains("paged"));
}

#[test]
fn run_without_a_terminal_stops_at_the_first_approval() {
    let world = World::new();
    world.add_agent("scripted", &script(vec![scripted_fix()]));

    assert_has(&world.screen(&["run", "--agent", "scripted", "make it add"]), "is awaiting preparation approval");
    assert_eq!(world.ask(&["run", "--agent", "scripted", "again"])["state"], "awaitingPreparationApproval");
}

#[test]
fn the_demo_needs_no_codex_and_leaves_nothing_behind() {
    let mut world = World::new();
    std::fs::remove_file(world.bin.join("codex")).unwrap();
    std::fs::remove_dir_all(&world.home).unwrap();
    let temporary = world.root.join("tmp");
    [&world.home, &temporary].iter().for_each(|path| std::fs::create_dir(path).unwrap());
    world.environment.insert("TMPDIR", temporary.display().to_string());

    assert_has(&world.screen(&["demo", "--local"]), "advance main from");
    let transcript = world.screen(&["demo"]);

    assert!([&world.home, &temporary].iter().all(|path| std::fs::read_dir(path).unwrap().count() == 0));
    let id = transcript.lines().find_map(|line| line.strip_prefix("Task ")).unwrap()[..6].to_owned();
    let filters = vec![
        (r"\S*/pw-demo-\w+", "DEMO"),
        (r"\b[0-9a-f]{10,64}\b", "HASH"),
        (r"127\.0\.0\.1:\d+", "HOST"),
        (r"\d+\.\ds", "TIME"),
        (r" +HASH  ", "  HASH  "),
    ];
    insta::with_settings!({ filters => filters }, { insta::assert_snapshot!(transcript.replace(&id, "ID").replace(PROGRAM, "patchwright")) });
}

#[test]
fn completions_know_the_commands() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish"] {
        assert_has(&world.screen(&["completions", shell]), "replan");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_tasks_shell_is_interactive_and_ctrl_c_stops_only_its_command() {
    let mut world = World::new();
    world.environment.insert("SHELL", "/bin/bash".into());
    let task = world.fixing();
    task.advance("awaitingDeliveryApproval");
    let mut terminal = Terminal::open(&world, &["task", "shell", &task.id]);

    terminal.sees("In the sandbox").sees("my repo");
    terminal.keyboard.write_all(b"stty size; sh -c 'echo $((6 * 7)); exec sleep 100'\r").unwrap();
    terminal.sees("40 120").sees("42").keyboard.write_all(b"\x03").unwrap();
    terminal.sees("my repo").keyboard.write_all(b"exit 3\r").unwrap();

    assert_eq!(terminal.child.wait().unwrap().code(), Some(3));
    assert!(!terminal.screen().contains("job control"), "{}", terminal.screen());
}
