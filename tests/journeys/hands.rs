//! The operator's own hands on a task.

use crate::world::*;

#[test]
fn edits_by_hand_are_committed_checked_and_asked_for_anew_without_waking_the_agent() {
    let world = World::new();
    let task = world.fixing();
    task.advance("awaitingDeliveryApproval");
    let asked = task.pending();

    assert_has(&world.screen(&["task", "take-over", &task.id]), &task.worktree().display().to_string());
    assert_has(
        &world.refusal(&["approval", "approve", text(&asked["id"]), "--digest", text(&asked["digest"])]),
        "took the task over",
    );
    write(&task.worktree().join("NOTES"), "by hand\n");
    task.run("hand-back", &[]);
    task.advance("completed");

    assert!(world.is_fixed("main") && read(world.repo.join("NOTES")) == "by hand\n");
    assert_eq!((task.count_events("turnEnded"), task.count_events("reviewed")), (1, 2));
}

#[test]
fn taking_over_stops_the_agent_which_is_then_told_of_the_edits_and_the_note() {
    let world = World::new();
    let after = vec![running("rm ticks; cp NOTES seen"), scripted_fix()];
    let task = world.scripted(&repairing(vec![running(TICKING)], "operator has worked in your worktree", after));
    assert_has(&world.refusal(&["task", "take-over", &task.id]), "once its preparation is approved");
    let ticks = task.start_ticking();
    assert_has(&world.refusal(&["task", "hand-back", &task.id]), "take-over");

    assert_eq!(task.run("take-over", &[])["isTakenOver"], true);
    assert_stopped_ticking(&ticks);
    write(&task.worktree().join("NOTES"), "by hand\n");
    world.kill_engine();
    task.run("hand-back", &["finish", "it"]);
    task.advance("completed");

    assert_eq!(read(world.repo.join("seen")), "by hand\n");
    assert_has(&task.log(), "Your note: finish it");
}

/// Answers each connection with the file that it is given.
const SERVER: &str = r#"use IO::Socket; $| = 1; print "starting\n";
my $s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 5, ReuseAddr => 1) or die;
while (my $c = $s->accept) { $SIG{PIPE} = 'IGNORE'; print $c `cat $ARGV[1]`; close $c }"#;

fn fetch(url: &str) -> std::io::Result<String> {
    std::io::read_to_string(std::net::TcpStream::connect(url.trim_start_matches("http://"))?)
}

fn serving_world(serve: &str) -> World {
    let world = World::new();
    let service = "[[service]]\nname = \"store\"\nrun = [\"perl\", \"server.pl\", \"{port}\", \"stored\"]\nprovides.STORE = \"{host}:{port}\"\n";
    world.commit(&[
        ("server.pl", SERVER),
        ("stored", "kept\n"),
        (".patchwright.toml", &format!("{CHECK}{service}[serve]\nrun = {serve}\n")),
    ]);
    world
}

#[test]
fn a_command_in_the_tasks_shell_has_its_files_and_services_and_nothing_private() {
    let world = serving_world("[\"false\"]");
    let task = world.fixing();
    assert_has(&world.refusal(&["task", "shell", &task.id, "--", "true"]), "has no worktree");
    task.advance("awaitingDeliveryApproval");

    let script = format!(
        "grep -c ' + ' calc.sh; cat; perl -MIO::Socket -e 'print readline IO::Socket::INET->new($ENV{{STORE}})'; cat {} > /dev/stderr; exit 7",
        world.home.join(".gitconfig").display()
    );
    write(&world.root.join("typed"), "typed\n");
    let input = std::fs::File::open(world.root.join("typed")).unwrap();
    let ran = world
        .command(PROGRAM)
        .args(["task", "shell", &task.id, "--", "sh", "-c", &script])
        .stdin(input)
        .output()
        .unwrap();

    assert_eq!((ran.status.code(), &*String::from_utf8_lossy(&ran.stdout)), (Some(7), "1\ntyped\nkept\n"));
    assert!(!ran.stderr.is_empty() && !String::from_utf8_lossy(&ran.stderr).contains("Operator"));
}

#[test]
fn a_shell_ends_with_its_client_and_at_a_halt() {
    let world = World::new();
    let task = world.fixing();
    task.advance("awaitingDeliveryApproval");
    let ticks = task.worktree().join("ticks");
    for halts in [false, true] {
        let _ = std::fs::remove_file(&ticks);
        let mut client = world
            .command(PROGRAM)
            .args(["task", "shell", &task.id, "--", "sh", "-c", TICKING])
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        eventually("a tick", || !read(&ticks).is_empty());
        if halts {
            drop(world.ask(&["halt"]))
        } else {
            client.kill().unwrap()
        }
        assert!(!client.wait().unwrap().success());
        eventually("the ticks to end", || {
            let before = read(&ticks);
            std::thread::sleep(std::time::Duration::from_millis(400));
            read(&ticks) == before && before.lines().count() < 1_000
        });
    }
    assert_has(&world.refusal(&["task", "shell", &task.id, "--", "true"]), "halted");
}

#[test]
fn two_tasks_serve_their_own_files_at_their_own_urls_until_they_are_stopped_or_end() {
    let world = serving_world("[\"perl\", \"server.pl\", \"{port}\", \"page\"]");
    let tasks = ["one", "two"].map(|page| world.scripted(&script(vec![writing("page", page)])));
    let urls = tasks.each_ref().map(|task| {
        task.advance("awaitingDeliveryApproval");
        text(&task.run("serve", &[])["url"]).to_owned()
    });

    assert_eq!(urls.each_ref().map(|url| fetch(url).unwrap()), ["one", "two"]);
    let again = tasks[0].run("serve", &[]);
    assert_eq!((text(&again["url"]), read(text(&again["log"]))), (urls[0].as_str(), "starting\n".into()));
    tasks[0].run("serve", &["--stop"]);
    tasks[1].advance("completed");
    eventually("both to stop", || urls.iter().all(|url| fetch(url).is_err()));
}

#[test]
fn a_server_that_is_not_declared_or_does_not_start_says_so() {
    let world = serving_world("[\"sh\", \"-c\", \"echo no such module; exit 1\"]");
    let task = world.fixing();
    task.advance("awaitingDeliveryApproval");
    assert_has(&world.refusal(&["task", "serve", &task.id]), "no such module");

    world.commit(&[(".patchwright.toml", CHECK)]);
    assert_has(&world.refusal(&["task", "serve", &world.fixing().id]), "declares no development server");
}

#[test]
fn edits_that_repair_setup_are_the_tasks_and_what_a_stopped_setup_left_is_not() {
    let world = World::new();
    let setup = declare("setup", "install", &format!("touch half; [ -e needed ] || {{ {TICKING}; }}"), "");
    world.commit(&[(".patchwright.toml", &format!("{setup}{CHECK}"))]);
    let task = world.scripted(&script(vec![]));
    task.start_ticking();
    assert_has(&world.refusal(&["task", "shell", &task.id, "--", "true"]), "setup is running");

    task.run("take-over", &[]);
    world.screen(&["task", "shell", &task.id, "--", "sh", "-c", "touch needed; echo >> calc.sh"]);
    task.run("resume", &[]);
    task.advance("awaitingMergeApproval");

    assert_eq!(world.git(&["show", "--format=", "--name-only", &task.branch()]), "calc.sh\nneeded");
}
