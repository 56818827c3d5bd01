//! Webhooks until they are durable in the engine, against a handler that only verifies and parses them.

use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;

use crate::world::webhooks::{Hook, Listener, SECRET, Sender};
use crate::world::{World, schemas};
use crate::{judge, median, time};

/// With this word, the benchmark's own program is the bare handler.
pub const BARE: &str = "bare-handler";
const CONNECTIONS: usize = 32;
const EACH: usize = 400;
const ROUNDS: usize = 5;

pub fn serve_bare() {
    async fn handle(headers: HeaderMap, body: Bytes) -> StatusCode {
        let signature = hex::decode(&headers["x-hub-signature-256"].as_bytes()[7..]).unwrap();
        Hmac::<sha2::Sha256>::new_from_slice(SECRET.as_bytes())
            .unwrap()
            .chain_update(&body)
            .verify_slice(&signature)
            .unwrap();
        assert!(serde_json::from_slice::<Value>(&body).unwrap()["repository"]["id"].is_u64());
        StatusCode::ACCEPTED
    }
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap().block_on(async {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        println!("http://{}/", listener.local_addr().unwrap());
        axum::serve(listener, axum::Router::new().fallback(handle)).await.unwrap();
    });
}

/// GitHub's example of a pull request event that is nearest to 21 KB.
fn example() -> Value {
    let events: Vec<Value> =
        serde_json::from_str(&schemas::peer("webhooks-examples/api.github.com/index.json")).unwrap();
    let examples = events.iter().find(|event| event["name"] == "pull_request").unwrap()["examples"].as_array().unwrap();
    examples.iter().min_by_key(|example| example.to_string().len().abs_diff(21_000)).unwrap().clone()
}

fn send(listener: &Listener, requests: &[Vec<u8>]) {
    std::thread::scope(|scope| {
        for own in requests.chunks(EACH) {
            let mut sender = Sender::to(&listener.address).unwrap();
            scope.spawn(move || own.iter().for_each(|request| assert_eq!(sender.send(request).unwrap(), 202)));
        }
    });
}

pub fn run() -> bool {
    let (world, example) = (World::new(), example().to_string());
    world.ask(&["engine", "status"]);
    let mut bare = world.command(std::env::current_exe().unwrap());
    bare.arg(BARE);
    let (bare, relay, count) = (Listener::start(bare), world.listen(), CONNECTIONS * EACH);
    let (mut ours, mut theirs) = (vec![], vec![]);
    for round in 1..=ROUNDS {
        let request = |n| {
            let guid = patchwright_core::Digest::of(format!("{round} {n}")).as_str()[..36].to_owned();
            Hook::new(&guid, "pull_request", example.replacen('{', &format!("{{\"nonce\":\"{guid}\","), 1).as_bytes())
                .bytes()
        };
        let requests: Vec<_> = (0..count).map(request).collect();
        rustix::fs::sync();
        theirs.push(time(|| send(&bare, &requests)));
        ours.push(time(|| {
            send(&relay, &requests);
            while world.query::<i64>("SELECT count(*) FROM deliveries")[0] < (round * count) as i64 {
                std::thread::sleep(Duration::from_millis(5));
            }
        }));
    }
    let [ours, bare] = [ours, theirs].map(|times| count as f64 / median(times).as_secs_f64());
    let what = format!("Webhooks of {:.1} KB, durable in the engine", example.len() as f64 / 1e3);
    judge(&what, format!("{ours:.0}/s against {bare:.0}/s bare: {:.2}", ours / bare), "a third", 3.0 * ours >= bare)
}
