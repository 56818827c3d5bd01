//! The control socket, as a program other than our own client meets it.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use patchwright_practice::agent::Step;
use serde_json::{Value, json};

use crate::world::*;

struct Socket(BufReader<UnixStream>);

impl Socket {
    fn open(world: &World) -> Self {
        Self(BufReader::new(UnixStream::connect(text(&world.ask(&["engine", "status"])["socket"])).unwrap()))
    }

    fn send(&mut self, request: Value) -> &mut Self {
        writeln!(self.0.get_mut(), "{}", json!({ "version": 1, "request": request })).unwrap();
        self
    }

    fn receive(&mut self) -> Value {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn sequences_until(&mut self, last: u64) -> Vec<u64> {
        let mut seen = vec![];
        while seen.last() != Some(&last) {
            seen.extend(self.receive()["ok"]["event"]["sequence"].as_u64());
        }
        seen
    }
}

#[test]
fn the_home_is_owner_only_and_has_one_engine() {
    let world = World::new();
    std::fs::create_dir(&world.state).unwrap();
    let starters = [(); 6]
        .map(|()| world.command(PROGRAM).args(["--json", "engine", "status"]).stdout(Stdio::piped()).spawn().unwrap());
    let answers = starters.map(|starter| starter.wait_with_output().unwrap().stdout);

    assert!(!answers[0].is_empty() && answers.iter().all(|answer| *answer == answers[0]));
    assert_has(&world.refusal(&["engine", "serve"]), "an engine already runs");
    let mode = |name: &str| world.state.join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "engine.sock", "patchwright.db", "patchwright.db-wal"].map(mode), [0o700, 0o600, 0o600, 0o600]);
}

/// Only root can be two users at once. For anyone else, this checks that the owner is let in.
#[test]
fn only_the_owner_is_answered_even_if_the_files_are_opened_up() {
    use std::os::unix::process::CommandExt;
    let world = World::new();
    let socket = world.ask(&["engine", "status"])["socket"].clone();
    let client = r#"use IO::Socket::UNIX; $SIG{PIPE} = 'IGNORE'; my $s = IO::Socket::UNIX->new(Peer => shift) or die $!;
        print $s qq({"version":1,"request":{"status":{}}}\n); print scalar <$s>"#;
    let mut command = world.command("perl");
    command.args(["-e", client, text(&socket)]).current_dir("/");
    assert_has(&String::from_utf8(command.output().unwrap().stdout).unwrap(), "\"pid\"");

    if rustix::process::geteuid().is_root() {
        std::path::Path::new(text(&socket))
            .ancestors()
            .take(4)
            .for_each(|path| std::fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap());
        assert_has(
            &String::from_utf8(command.uid(65534).gid(65534).output().unwrap().stdout).unwrap(),
            "belongs to another user",
        );
    }
}

#[test]
fn requests_are_typed_versioned_and_bounded() {
    let world = World::new();
    let mut socket = Socket::open(&world);
    let mut error = |line: String| {
        let _ = writeln!(socket.0.get_mut(), "{line}");
        text(&socket.receive()["error"]["message"]).to_owned()
    };

    assert_has(&error("not json".into()), "does not understand");
    assert_has(
        &error(json!({ "version": 1, "request": { "approveAll": {} } }).to_string()),
        "unknown variant `approveAll`",
    );
    assert_has(
        &error(json!({ "version": 1, "request": { "showApproval": { "id": "../x" } } }).to_string()),
        "not an approval id",
    );
    assert_has(&error(json!({ "version": 2, "request": { "collect": {} } }).to_string()), "speaks protocol version 1");
    assert_has(&error("[".repeat(100_000)), "does not understand");
    assert_has(&error("x".repeat(5 << 20)), "max line length");

    let mut socket = Socket::open(&world);
    writeln!(socket.0.get_mut(), "{}", json!({ "version": 2, "request": { "status": {} } })).unwrap();
    assert!(socket.receive()["ok"]["pid"].is_u64());
}

#[test]
fn a_subscription_resumes_from_a_sequence_number_and_a_slow_one_stalls_nobody() {
    let world = World::new();
    let mut slow = Socket::open(&world);
    slow.send(json!({ "subscribe": { "after": 0 } }));
    let mut half_sent = Socket::open(&world);
    half_sent.0.get_mut().write_all(b"{\"version\"").unwrap();

    // Far more than a socket's buffer holds.
    let talk = (0..300).map(|n| Step::Say(format!("{n} {}", "words ".repeat(2000))));
    let task = world.scripted(&script(talk.chain([scripted_fix()]).collect()));
    task.advance("completed");
    let last = world.ask(&["engine", "status"])["sequence"].as_u64().unwrap();

    assert_eq!(slow.sequences_until(last), Vec::from_iter(1..=last));
    assert_eq!(task.run("log", &[]).as_array().unwrap().len() as u64, last);
    world.kill_engine();
    let mut resumed = Socket::open(&world);
    resumed.send(json!({ "subscribe": { "after": last - 2 } }));
    world.ask(&["gc"]);
    assert_eq!(resumed.sequences_until(last + 1), [last - 1, last, last + 1]);
}

#[test]
fn audit_verify_fails_on_an_edited_approval() {
    let world = World::new();
    world.fixing().wait();
    world.ask(&["engine", "stop"]);

    let database = rusqlite::Connection::open(world.state.join("patchwright.db")).unwrap();
    database.execute("UPDATE approvals SET body = replace(body, 'test.sh', 'evil.sh')", []).unwrap();

    assert_has(&world.refusal(&["audit", "verify"]), "differs from its events");
}
