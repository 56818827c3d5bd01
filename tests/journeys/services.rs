//! Each task has services of its own, and their trouble is never taken for the change's fault.

use std::fs::File;
use std::path::PathBuf;

use serde_json::json;

use crate::world::*;

fn check(script: &str) -> String {
    format!("[[check]]\nname = \"tests\"\nrun = {}\ntimeout = \"90s\"\n", json!(["sh", "-c", script]))
}

/// Answers each connection with its first argument, and exits when it is told "die".
const SERVER: &str = r#"use IO::Socket::INET; $| = 1;
my ($word, $port, $lock) = @ARGV;
if ($lock) { open(LOCK, $lock); flock(LOCK, 1) or die }
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$port", Listen => 9, ReuseAddr => 1) or die;
while (my $client = $server->accept) {
    if (<$client> =~ /die/) { print "LAST-WORDS\n"; exit 3 }
    print $client "$word\n";
}
"#;
const CLIENT: &str = r#"use IO::Socket::INET;
my $server = IO::Socket::INET->new($ENV{ECHO}) or die; print $server "$ARGV[0]\n"; print scalar(<$server>) || die;
"#;

fn with_echo(world: &World, more: &str, script: &str) -> PathBuf {
    let lock = world.bin.join("held");
    write(&lock, "");
    let run = json!(["perl", "server.pl", "HELLO", "{port}", lock]);
    let service = format!("[[service]]\nname = \"echo\"\nrun = {run}\nprovides.ECHO = \"{{host}}:{{port}}\"\n");
    let settings = service + &check(script) + more;
    world.commit(&[("server.pl", SERVER), ("client.pl", CLIENT), (".patchwright.toml", &settings)]);
    lock
}

fn is_held(lock: &PathBuf) -> bool {
    File::open(lock).unwrap().try_lock().is_err()
}

/// Tests run as a user whose `PATH` has these programs, wherever they were installed.
fn link(world: &World, programs: &[&str]) {
    for (name, found) in programs.iter().filter_map(|name| Some((name, which::which(name).ok()?))) {
        std::os::unix::fs::symlink(found, world.bin.join(name)).unwrap();
    }
}

#[test]
fn two_tasks_test_against_a_postgresql_each_at_the_same_time() {
    let world = World::new();
    link(&world, &["initdb", "psql"]);
    // Each makes the same table, and holds on until both have.
    let go = world.bin.join("go");
    let script = format!(
        "set -e; psql \"$DATABASE_URL\" -c 'create table t (n int); insert into t values (1)'; touch made
         until test -e {}; do sleep 0.05; done; echo ROWS=$(psql -Atc 'select count(*) from t')",
        go.display()
    );
    world.commit(&[(".patchwright.toml", &format!("service = [{{ preset = \"postgres\" }}]\n{}", check(&script)))]);
    let tasks = [world.fixing(), world.fixing()];

    assert_has(&tasks[0].sheet(), "DATABASE_URL");
    for task in &tasks {
        task.approve(&[]);
    }
    for task in &tasks {
        let made = world.state.join("tasks").join(&task.id).join("check/my repo/made");
        eventually("both tables", || {
            assert!(task.show()["reason"].is_null(), "{}", task.log());
            made.exists()
        });
    }
    write(&go, "");

    for task in &tasks {
        task.advance("awaitingDeliveryApproval");
        assert_eq!(task.evidence(), ["tests passed"]);
        assert_has(&task.log(), "│ ROWS=1");
    }
    eventually("the data to be removed", || world.state.join("passing").read_dir().unwrap().next().is_none());
}

#[test]
fn redis_is_one_line_and_a_later_service_reaches_it() {
    let world = World::new();
    link(&world, &["redis-server", "redis-cli"]);
    let init = json!([["sh", "-c", "redis-cli -u $REDIS_URL set seeded YES && echo KEPT > \"$0/file\"", "{data}"]]);
    let run = json!(["sh", "-c", "exec perl server.pl $(cat \"$DATA/file\") {port}"]);
    let settings = format!(
        "[[service]]\npreset = \"redis\"\n[[service]]\ninit = {init}\nrun = {run}\nenv.DATA = \"{{data}}\"\n\
         ready = [\"perl\", \"client.pl\", \"hi\"]\nprovides.ECHO = \"{{host}}:{{port}}\"\n{}",
        check("echo $(redis-cli -u $REDIS_URL get seeded)-$(perl client.pl hi)")
    );
    world.commit(&[("server.pl", SERVER), ("client.pl", CLIENT), (".patchwright.toml", &settings)]);
    let task = world.fixing();

    task.advance("awaitingDeliveryApproval");
    assert_has(&task.log(), "│ YES-KEPT");
}

#[test]
fn a_check_with_the_network_reaches_its_service_from_a_home_with_a_long_path() {
    let mut world = World::new();
    // The engine's own socket still fits in 108 bytes, and a service's would not.
    world.state = world.root.join("h".repeat(88 - world.root.as_os_str().len()));
    world.environment.insert("PATCHWRIGHT_HOME", world.state.display().to_string());
    let lock = with_echo(&world, "network = true\n", "perl client.pl hi");
    let task = world.fixing();

    task.advance("awaitingDeliveryApproval");
    assert_has(&task.log(), "│ HELLO");
    assert!(!is_held(&lock), "the service outlived the checks");
}

#[test]
fn a_check_beside_a_service_fails_as_any_other_does() {
    for (script, code) in [("exit 7", json!(7)), ("kill -9 $$", json!(cfg!(target_os = "linux").then_some(137)))] {
        let world = World::new();
        with_echo(&world, "", &format!("grep -q + calc.sh || exit 0; {script}"));
        world.configure("[budget]\nrepair_rounds = 0\n");
        let task = world.fixing();

        task.stops_as("failed");
        assert_eq!(task.evidence(), ["tests failed"]);
        assert_eq!(task.show()["evidence"][0]["exitCode"], code);
    }
}

#[test]
fn a_service_that_is_missing_or_never_ready_could_not_run() {
    for (service, words) in [
        (r#"run = ["no-such-server"]"#, &["`no-such-server` is not installed"][..]),
        (
            r#"run = ["sh", "-c", "echo BAD-$0; exit 2", "FLAG"]"#,
            &["exited with code 2 before it was ready", "BAD-FLAG"],
        ),
        ("run = [\"sh\", \"-c\", \"echo SLOW; sleep 99\"]\ntimeout = \"2s\"", &["did not listen", "within 2s", "SLOW"]),
        ("run = [\"sleep\", \"99\"]\nready = [\"false\"]\ntimeout = \"1s\"", &["was not ready within 1s"]),
        ("init = [[\"sh\", \"-c\", \"echo NO-ROOM; exit 1\"]]\nrun = [\"true\"]", &["was not initialised", "NO-ROOM"]),
    ] {
        let world = World::new();
        world.commit(&[(".patchwright.toml", &format!("[[service]]\nname = \"db\"\n{service}\n{CHECK}"))]);
        let task = world.fixing();

        let reason = task.stops_as("blocked");
        words.iter().chain(&["the service \"db\""]).for_each(|words| assert_has(&reason, words));
        assert_eq!(task.evidence(), ["tests couldNotRun"]);
    }
}

#[test]
fn a_check_whose_service_dies_could_not_run() {
    let world = World::new();
    with_echo(&world, "", "perl client.pl die");
    let task = world.fixing();

    let reason = task.stops_as("blocked");
    assert_has(&reason, "the service \"echo\" exited with code 3");
    assert_has(&reason, "LAST-WORDS");
    assert!(task.evidence().iter().all(|evidence| evidence == "tests couldNotRun") && !task.evidence().is_empty());
}

#[test]
fn services_end_on_cancel_on_halt_and_with_the_engine() {
    let world = World::new();
    let lock = with_echo(&world, "", "sleep 80");
    let task = world.fixing();
    task.approve(&[]);

    eventually("the service", || is_held(&lock));
    task.run("cancel", &[]);
    eventually("its end after a cancel", || !is_held(&lock));

    task.run("retry", &[]);
    eventually("the service", || is_held(&lock));
    world.kill_engine();
    if cfg!(target_os = "linux") {
        eventually("its end with the engine", || !is_held(&lock));
    }

    task.show();
    eventually("the service", || is_held(&lock));
    world.ask(&["halt"]);
    eventually("its end after a halt", || !is_held(&lock));
}

#[test]
fn policy_applies_to_a_services_commands() {
    let world = World::new();
    with_echo(&world, "", "perl client.pl hi");
    world.add_rule("check", "confirm", &["perl"]);
    let task = world.fixing();
    assert_has(&task.sheet(), "outside the sandbox");
    task.approve(&[]);

    assert_has(&task.sheet(), "the service echo");
    assert_eq!(task.advance("awaitingDeliveryApproval"), ["command"]);
    assert_has(&task.log(), "│ HELLO");

    world.set("policy.toml", "");
    world.add_rule("check", "deny", &["perl"]);
    assert_has(&world.fixing().stops_as("blocked"), "rule \"mine\"");
}
