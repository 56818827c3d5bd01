//! The threads that listen to the engine. They start it, and find it again after it has gone.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use async_channel::Sender;
use patchwright_core::Problem;
use patchwright_protocol::Client;
use patchwright_protocol::call::{Halt, HaltCause, Status, Subscribe, WatchQueue};
use patchwright_protocol::home::automation_is_disabled;
use patchwright_protocol::queue::QueueStatus;
use patchwright_protocol::view::Update;

use super::Engine;

/// How often an engine that someone else may start is looked for.
const LOOK: Duration = Duration::from_secs(1);
/// An engine that dies sooner than this, again and again, is not started once more unasked.
const SETTLED: Duration = Duration::from_secs(10);
const MOST_CRASHES: u32 = 3;

pub enum Signal {
    Connected,
    /// It is being started again.
    Lost,
    Unreachable(Problem),
    Update(Update),
    Queue(QueueStatus),
}

/// Ends when the console does. A message on `wishes` asks for an engine to be started.
pub fn watch(engine: Engine, signals: Sender<Signal>, wishes: Receiver<()>) -> Option<()> {
    let (mut after, mut may_start, mut crashes) = (None, true, 0);
    loop {
        let mut client =
            if may_start { Client::new(engine.home.clone(), engine.program.clone()) } else { engine.client() };
        let began = Instant::now();
        // As with any command, the variable also halts an engine that was started without it.
        let halts = after.is_none() && automation_is_disabled();
        let status = if halts { client.call(Halt { cause: HaltCause::Environment }) } else { client.call(Status {}) };
        let outage = match status {
            Err(problem) => may_start.then_some(problem),
            Ok(status) => {
                let after = after.get_or_insert(status.sequence);
                *after = status.sequence.min(*after);
                match listen(&engine, after, &signals) {
                    Err(problem) => Some(problem),
                    Ok(()) => {
                        crashes = if began.elapsed() < SETTLED { crashes + 1 } else { 1 };
                        if crashes <= MOST_CRASHES {
                            may_start = true;
                            signals.send_blocking(Signal::Lost).ok()?;
                            continue;
                        }
                        Some(Problem::new(
                            "the engine keeps stopping",
                            format!("its log is {}", engine.home.log().display()),
                        ))
                    }
                }
            }
        };
        if let Some(problem) = outage {
            signals.send_blocking(Signal::Unreachable(problem)).ok()?;
        }
        may_start = match wishes.recv_timeout(LOOK) {
            Ok(()) => true,
            Err(RecvTimeoutError::Timeout) => false,
            Err(RecvTimeoutError::Disconnected) => return None,
        };
        crashes = 0;
    }
}

/// Ends with the engine that it first reached.
fn follow_queue(mut client: Client, signals: Sender<Signal>) -> Option<()> {
    let mut after = None;
    loop {
        let status = client.call(WatchQueue { after }).ok()?;
        after = Some(status.revision);
        signals.send_blocking(Signal::Queue(status)).ok()?;
    }
}

/// `Ok` if the engine vanished, and its last words if it stopped in good order.
fn listen(engine: &Engine, after: &mut u64, signals: &Sender<Signal>) -> Result<(), Problem> {
    let ended = |last: Problem| Problem::new(last.message, "its tasks are kept, and what you see may be out of date");
    let closed = |_| Problem::new("the console is closing", "");
    let Ok(mut subscription) = engine.client().subscribe(Subscribe { after: *after, task: None }) else {
        return Ok(());
    };
    signals.send_blocking(Signal::Connected).map_err(closed)?;
    let (client, moves) = (engine.client(), signals.clone());
    std::thread::spawn(move || follow_queue(client, moves));
    while let Some(mut update) = subscription.receive().transpose().map_err(ended)? {
        if let Update::Event(record) = &mut update {
            // A view that wants the text reads the task's log.
            (*after, record.text) = (record.sequence, None);
        }
        signals.send_blocking(Signal::Update(update)).map_err(closed)?;
    }
    Ok(())
}
