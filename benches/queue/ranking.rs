//! Ranking by itself, and the first page through the socket and the command, on what real syncs have stored.

use std::collections::HashMap;
use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use patchwright_core::queue::{Inputs, Item, Ranking, Snapshot, Tuning, View};
use patchwright_protocol::call::ListQueue;
use patchwright_protocol::{Client, Home};

use crate::world::World;
use crate::{judge, median, note, stage, sync, time};

const PAGE: usize = 50;

/// The sizes take turns, so that a slow moment of the machine falls on all of them.
fn medians<const N: usize>(rounds: usize, mut work: impl FnMut(usize, usize)) -> [Duration; N] {
    let mut times = [(); N].map(|()| vec![]);
    for round in 0..rounds {
        (0..N).for_each(|size| times[size].push(time(|| work(size, round))));
    }
    times.map(median)
}

/// Every pull request also changes one and the same file, which is the worst case for overlap.
fn inputs(world: &World) -> Inputs {
    let mut snapshot: Snapshot = serde_json::from_str(&world.query::<String>("SELECT body FROM snapshots")[0]).unwrap();
    for body in world.query::<String>("SELECT body FROM items ORDER BY number") {
        let mut item: Item = serde_json::from_str(&body).unwrap();
        item.pull.iter_mut().for_each(|pull| pull.paths.push("src/lib.rs".into()));
        snapshot.items.push(Arc::new(item));
    }
    let tuning = Arc::new(Tuning::load(b"").unwrap());
    Inputs { snapshots: vec![Arc::new(snapshot)], marks: Default::default(), tasks: Default::default(), tuning }
}

fn ratio([small, large]: [Duration; 2]) -> (String, f64) {
    let ratio = large.div_duration_f64(small);
    (format!("{large:.2?} against {small:.2?}: {ratio:.2}x"), ratio)
}

pub fn run() -> bool {
    let stages = [100, 1_000, 10_000].map(|pulls| stage(1, pulls));
    for (world, github) in &stages {
        let (requests, _, took) = sync(world, github);
        let count = world.query::<i64>("SELECT count(*) - 1 FROM items")[0];
        assert_eq!(world.ask(&["queue", "is:partial"]), serde_json::json!([]));
        note(&format!("First sync of {count}"), format!("{requests} requests, {took:.1?}"));
        world.ask(&["engine", "stop"]);
    }
    let [(small, _), (middle, _), (large, _)] = &stages;

    let all = [inputs(middle), inputs(large)];
    let (words, ranking) = ratio(medians(31, |size, _| {
        let (ranking, view) =
            (Ranking::new(all[size].clone(), SystemTime::now().into()), View::new(&all[size].tuning, None, "", &[]));
        black_box(ranking.select(&view.unwrap(), &HashMap::new()));
    }));
    let is_met = judge("Ranking 10,000 against 1,000", words, "15x", ranking <= 15.0);

    let cold = [small, large].map(|world| time(|| drop(world.ask(&["queue"]))));
    note("`queue` that starts the engine, against 100", ratio(cold).0);
    let mut clients = [small, large].map(|world| Client::that_starts_nothing(Home::at(&world.state).unwrap()));
    let mut page = |size: usize, filter: String| {
        clients[size]
            .call(ListQueue { preset: None, filter, sort: vec![], offset: 0, limit: PAGE })
            .unwrap()
            .items
            .len()
    };
    let (words, first) = ratio(medians(301, |size, _| assert_eq!(page(size, String::new()), PAGE)));
    let is_met = is_met & judge("First page of 10,000 against 100", words, "1.5x", first <= 1.5);
    let (words, command) = ratio(medians(51, |size, _| drop([small, large][size].screen(&["queue"]))));
    let is_met = is_met & judge("  through the command", words, "1.5x", command <= 1.5);
    // Another filter each time, so that no answer is remembered.
    note(
        "  with a new filter",
        ratio(medians(101, |size, round| _ = page(size, format!("is:pr not:author:x{round}")))).0,
    );
    note(
        "  with a new search that all match",
        ratio(medians(101, |size, round| _ = page(size, format!("small not:author:x{round}")))).0,
    );

    let pid = large.ask(&["engine", "status"])["pid"].to_string();
    let memory = large.command("ps").args(["-o", "rss=", "-p", &pid]).output().unwrap().stdout;
    note(
        "The engine's memory with 10,000",
        format!("{} MiB", String::from_utf8_lossy(&memory).trim().parse::<u64>().unwrap() / 1024),
    );
    is_met
}
