//! Hands deliveries to the engine as soon as it takes them. An engine that the operator has stopped is not started.

use std::time::{Duration, Instant};

use patchwright_core::Problem;
use patchwright_protocol::call::Deliver;
use patchwright_protocol::{Client, Home};

use super::inbox::Outbox;

const RETRY: Duration = Duration::from_millis(250);
/// The first delivery goes at once. Those that follow it this closely go together, so that two programs do not both wait
/// for the disk on each.
const PACE: Duration = Duration::from_millis(50);

pub fn run(home: Home, mut outbox: Outbox) {
    let (mut engine, mut trouble) = (Client::that_starts_nothing(home), None::<Problem>);
    loop {
        let forward = |(deliveries, last)| {
            let began = Instant::now();
            engine.call(Deliver { deliveries }).map(|()| (last, began))
        };
        match outbox.next().and_then(forward) {
            Ok((last, began)) => {
                outbox.confirm(last);
                trouble.take().inspect(|_| eprintln!("The engine takes deliveries again."));
                std::thread::sleep(PACE.saturating_sub(began.elapsed()));
            }
            Err(problem) => {
                if trouble.replace(problem.clone()).is_none() {
                    eprintln!("Deliveries are held until the engine takes them: {problem}");
                }
                std::thread::sleep(RETRY);
            }
        }
    }
}
