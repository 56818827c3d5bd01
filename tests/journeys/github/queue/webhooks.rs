//! The relay's webhook door, with GitHub's own example payloads.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use patchwright_practice::github::Fault;
use serde_json::json;

use super::*;
use crate::world::webhooks::{Hook, Listener, SECRET, Sender, sign};

fn payload(number: u64, padding: usize) -> Vec<u8> {
    let repository = json!({ "id": 7, "html_url": "https://github.com/acme/calc" });
    json!({ "repository": repository, "issue": { "number": number, "body": "private words ".repeat(padding / 14) } })
        .to_string()
        .into()
}

fn form(json: &[u8]) -> Vec<u8> {
    format!("payload={}", patchwright_github::api::escape(std::str::from_utf8(json).unwrap())).into()
}

#[test]
fn every_example_payload_is_acknowledged_as_json_and_as_a_form_and_never_with_a_wrong_signature() {
    let world = World::new();
    world.ask(&["engine", "status"]);
    let relay = world.listen();
    let events: Vec<Value> =
        serde_json::from_str(&schemas::peer("webhooks-examples/api.github.com/index.json")).unwrap();
    let examples = events
        .iter()
        .flat_map(|event| event["examples"].as_array().unwrap().iter().map(|it| (text(&event["name"]), it)));

    let (mut sender, mut sent, mut accepted) = (relay.connect(), 0, 0);
    for (event, example) in examples {
        let json = example.to_string().into_bytes();
        for (kind, body) in [("application/x-www-form-urlencoded", form(&json)), ("application/json", json)] {
            sent += 1;
            let guid = format!("guid-{sent}");
            let hook = || Hook { kind, ..Hook::new(&guid, event, &body) };
            assert_eq!(
                sender.send(&Hook { signature: sign("another", &body), ..hook() }.bytes()).unwrap(),
                401,
                "{event}"
            );
            let status = sender.send(&hook().bytes()).unwrap();
            assert!(matches!(status, 200 | 202), "{event}: {status}");
            accepted += usize::from(status == 202);
        }
    }
    assert!(sent == 2 * 329 && accepted > 250, "{accepted} of {sent}");
    eventually("the engine to have them", || world.deliveries().len() == accepted);
    assert_eq!(world.query::<String>("SELECT DISTINCT event FROM deliveries").len(), 15);
}

#[test]
fn the_signature_comes_before_any_parsing_and_sizes_are_bounded() {
    let world = World::new();
    let relay = world.listen();
    let status = |request: &[u8]| relay.connect().send(request).unwrap();
    let (vector, good) = (b"Hello, World!", payload(1, 0));
    assert_has(&sign(SECRET, vector), "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17");
    assert_eq!(status(&Hook::new("a", "issues", vector).bytes()), 400);
    let right = sign(SECRET, &good);
    for signature in ["", "sha256=", &right[..39], &right[7..], &right.replace("sha256", "sha1"), &sign(SECRET, vector)]
    {
        assert_eq!(
            status(&Hook { signature: signature.into(), ..Hook::new("a", "issues", &good) }.bytes()),
            401,
            "{signature}"
        );
    }
    assert_eq!(status(&Hook { signature: sign("wrong", vector), ..Hook::new("a", "issues", vector) }.bytes()), 401);
    assert_eq!(status(&Hook::new("", "issues", &good).bytes()), 400);
    assert_eq!(status(&Hook::new("a", "novel_event", b"[]").bytes()), 200);
    assert_eq!(status(&Hook::new("a", "issues", &[vec![b'['; 500_000], vec![b']'; 500_000]].concat()).bytes()), 200);

    assert_eq!(status(&Hook::new("large", "issues", &payload(2, 25_000_000)).bytes()), 202);
    let claim = Hook::new("a", "issues", b"").head().replace("Length: 0", "Length: 26214401");
    assert_eq!(status(claim.as_bytes()), 413);
    let stored = ["inbox.db", "inbox.db-wal"].map(|name| read(world.state.join("relay").join(name))).concat();
    assert!(stored.contains("large") && !stored.contains("private words") && !stored.contains(SECRET));
}

#[test]
fn a_sender_that_stalls_is_given_up_on_and_holds_nobody_up() {
    let world = World::new();
    let (relay, body) = (world.listen(), payload(1, 0));
    let request = Hook::new("a", "issues", &body).bytes();
    std::thread::scope(|scope| {
        let [head, body] = [20, request.len() - 1].map(|end| {
            let (mut sender, part) = (relay.connect(), &request[..end]);
            scope.spawn(move || sender.send(part).unwrap_or(408))
        });
        assert_eq!(relay.connect().send(&request).unwrap(), 202);
        assert!(!head.is_finished() && !body.is_finished());
        assert_eq!([head, body].map(|stalled| stalled.join().unwrap()), [408, 408]);
    });
}

#[test]
fn it_listens_only_on_loopback_and_reads_a_secret_as_editors_save_it() {
    let world = World::new();
    for (address, secret, words) in [
        ("0.0.0.0:0", SECRET, "only on loopback"),
        ("[::]:0", SECRET, "only on loopback"),
        ("example.invalid:80", SECRET, "only on loopback"),
        ("127.0.0.1:0", " \r\n", "is empty"),
        ("127.0.0.1:0", "one\ntwo", "more than one line"),
    ] {
        let ran = world.relay_serve(address, secret).output().unwrap();
        assert!(!ran.status.success());
        assert_has(&String::from_utf8_lossy(&ran.stderr), words);
    }
    let relay = Listener::start(world.relay_serve("localhost:0", &format!("\u{feff}{SECRET} \r\n\r\n")));
    assert_eq!(relay.connect().send(&Hook::new("a", "ping", b"{}").bytes()).unwrap(), 200);
}

#[test]
fn deliveries_are_held_while_no_engine_runs_and_duplicates_are_known_after_a_restart() {
    let world = World::new();
    let (first, second) = (payload(1, 0), payload(2, 0));
    assert_eq!(world.listen().connect().send(&Hook::new("one", "issues", &first).bytes()).unwrap(), 202);

    let relay = world.listen();
    let statuses = [("one", &first), ("replayed", &first), ("one", &second), ("two", &second)]
        .map(|(guid, body)| relay.connect().send(&Hook::new(guid, "issues", body).bytes()).unwrap());
    assert_eq!((statuses, world.state.join("engine.sock").exists()), ([200, 200, 200, 202], false));

    world.ask(&["engine", "status"]);
    eventually("both", || world.deliveries() == ["one", "two"]);
}

#[test]
fn killing_the_relay_or_the_engine_under_load_loses_nothing_acknowledged() {
    let world = World::new();
    world.ask(&["engine", "status"]);
    let mut relay = world.listen();
    let (address, acknowledged, is_over) =
        (Mutex::new(relay.address.clone()), Mutex::new(HashSet::new()), AtomicBool::new(false));
    let load = |thread: u64| {
        let mut sender = None;
        for n in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
            let (guid, body) = (format!("{thread}-{n}"), payload(n * 8 + thread, 2_000));
            let mut connected = sender.take().or_else(|| Sender::to(&address.lock().unwrap()).ok());
            match connected.as_mut().map(|sender| sender.send(&Hook::new(&guid, "issues", &body).bytes())) {
                Some(Ok(202)) => (sender, _) = (connected, acknowledged.lock().unwrap().insert(guid)),
                _ => std::thread::sleep(std::time::Duration::from_millis(5)),
            }
        }
    };
    std::thread::scope(|scope| {
        (0..8).for_each(|thread| drop(scope.spawn(move || load(thread))));
        let killed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            for round in 1..=6 {
                let so_far = acknowledged.lock().unwrap().len();
                eventually("more load", || acknowledged.lock().unwrap().len() > so_far + 150);
                if round % 2 == 0 {
                    world.kill_engine();
                    world.ask(&["engine", "status"]);
                } else {
                    relay.child.kill().unwrap();
                    relay = world.listen();
                    address.lock().unwrap().clone_from(&relay.address);
                }
            }
        }));
        is_over.store(true, Ordering::Relaxed);
        killed.unwrap();
    });

    let acknowledged = acknowledged.into_inner().unwrap();
    eventually("every acknowledged delivery", || acknowledged.is_subset(&world.deliveries().into_iter().collect()));
}

#[test]
fn a_burst_is_one_reason_to_read_again_and_a_payload_is_believed_in_nothing() {
    let hub = Hub::signed_in();
    let (github, relay, number) = (&hub.github, hub.listen(), hub.ready_pull("a"));
    hub.add_repository("acme/other");
    hub.sync();
    hub.screen(&["engine", "stop"]);
    github.set_webhook(&relay.url(), SECRET);
    (0..40).for_each(|job| _ = github.report_check(REPO, &hub.head(number), &format!("job {job}"), "failure", ""));
    assert!(github.deliveries().iter().all(|delivery| delivery.status == Some(202)));
    let mut forged: Value = serde_json::from_str(&github.deliveries()[39].body).unwrap();
    forged["check_run"]["conclusion"] = "success".into();
    assert_eq!(
        relay.connect().send(&Hook::new("forged", "check_run", forged.to_string().as_bytes()).bytes()).unwrap(),
        202
    );
    let before = github.exchanges().len();

    eventually("the queue to follow", || hub.place(number).contains("failing: job 0, job 1, job 2 and 37 more"));
    let reads = &github.exchanges()[before..];
    assert!(reads.len() <= 8 && reads.iter().all(|read| !read.path.contains("other")), "{} requests", reads.len());
}

#[test]
fn the_reads_after_a_webhook_come_ever_more_slowly_while_they_fail() {
    let hub = Hub::signed_in();
    let (github, relay) = (&hub.github, hub.listen());
    hub.sync();
    github.set_webhook(&relay.url(), SECRET);
    let began = std::sync::Arc::new(Mutex::new(vec![]));
    let noting = began.clone();
    let faults = [
        Fault::before(move |_| noting.lock().unwrap().push(Instant::now())),
        Fault::Delay(Duration::from_millis(1_100)),
        Fault::Fail(503),
    ];
    faults.into_iter().for_each(|fault| github.fault("GET", "/issues?", 3, fault));

    hub.issue();
    eventually("the fourth try", || hub.queue(&[]).len() == 1);

    let began = began.lock().unwrap();
    assert!(began[1] - began[0] >= Duration::from_millis(2_100) && began[2] - began[1] >= Duration::from_millis(3_100));
}

#[test]
fn a_webhook_wakes_a_task_that_follows_its_pull_request() {
    let hub = Hub::new();
    hub.set("config.toml", "[monitoring]\ninterval = \"1h\"\n");
    hub.github.on_push(|github, push| _ = github.run_ci(REPO, &push.sha, "build", "in_progress", ""));
    let (relay, task) = (hub.listen(), hub.delivered(vec![]));
    waits_for(&task, "checks are running");
    hub.github.set_webhook(&relay.url(), SECRET);

    hub.github.run_ci(REPO, &hub.head(2), "build", "success", "");

    assert_eq!(task.pending()["class"], "merge");
}
