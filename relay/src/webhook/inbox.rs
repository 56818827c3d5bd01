//! The deliveries that were acknowledged, on disk. Those that arrive together share one transaction.

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use patchwright_core::Problem;
use patchwright_protocol::queue::Delivery;
use rusqlite::{Connection, TransactionBehavior, params};
use tokio::sync::oneshot;

use crate::{database, now};

/// `forwarded` is the last `seq` that the engine has confirmed.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS deliveries (
        seq    INTEGER PRIMARY KEY AUTOINCREMENT,
        guid   TEXT NOT NULL UNIQUE,
        digest TEXT NOT NULL UNIQUE,
        at     INTEGER NOT NULL,
        body   TEXT NOT NULL
    ) STRICT;
    CREATE TABLE IF NOT EXISTS progress (one INTEGER PRIMARY KEY CHECK (one = 1), forwarded INTEGER NOT NULL) STRICT;
    INSERT OR IGNORE INTO progress VALUES (1, 0);
";
/// Longer than GitHub redelivers. What the engine has not confirmed is kept however old it is.
const KEPT_MILLIS: i64 = 30 * 86_400_000;
const LARGEST_BATCH: i64 = 2_000;

fn failed(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("the relay's inbox failed: {error}"), "check the free space")
}

enum Work {
    Keep(Delivery, oneshot::Sender<bool>),
    Forwarded(i64),
}

pub struct Inbox(mpsc::Sender<Work>);

/// The forwarder's end.
pub struct Outbox {
    connection: Connection,
    work: mpsc::Sender<Work>,
    arrivals: mpsc::Receiver<()>,
    forwarded: i64,
}

impl Inbox {
    pub fn open(path: &Path) -> Result<(Self, Outbox), Problem> {
        let (mut writer, connection) = (database::open(path, SCHEMA, failed)?, database::open(path, SCHEMA, failed)?);
        let forwarded = connection.query_row("SELECT forwarded FROM progress", [], |row| row.get(0)).map_err(failed)?;
        let ((work, waiting), (arrived, arrivals)) = (mpsc::channel(), mpsc::sync_channel(1));
        std::thread::spawn(move || {
            let mut forwarded = None;
            loop {
                // Progress rides along with deliveries. If it is lost, the engine is only told something twice.
                let first =
                    waiting.recv_timeout(if forwarded.is_some() { Duration::from_secs(1) } else { Duration::MAX });
                let (mut deliveries, mut replies) = (vec![], vec![]);
                let is_quiet = first.is_err();
                if matches!(first, Err(mpsc::RecvTimeoutError::Disconnected)) {
                    return;
                }
                for work in first.into_iter().chain(waiting.try_iter()) {
                    match work {
                        Work::Keep(delivery, reply) => {
                            deliveries.push(delivery);
                            replies.push(reply);
                        }
                        Work::Forwarded(seq) => forwarded = Some(seq),
                    }
                }
                if is_quiet || !deliveries.is_empty() {
                    match write(&mut writer, &deliveries, forwarded.take()) {
                        Ok(are_new) => {
                            replies.into_iter().zip(are_new).for_each(|(reply, is_new)| _ = reply.send(is_new))
                        }
                        Err(error) => eprintln!("error: {}", failed(error)),
                    }
                    let _ = arrived.try_send(());
                }
            }
        });
        Ok((Self(work.clone()), Outbox { connection, work, arrivals, forwarded }))
    }

    /// Says whether it is new, once it is durable. `None` if it could not be stored.
    pub async fn keep(&self, delivery: Delivery) -> Option<bool> {
        let (reply, is_new) = oneshot::channel();
        self.0.send(Work::Keep(delivery, reply)).ok()?;
        is_new.await.ok()
    }
}

/// A body counts once under any GUID, since only the body is signed.
fn write(connection: &mut Connection, deliveries: &[Delivery], forwarded: Option<i64>) -> rusqlite::Result<Vec<bool>> {
    let (transaction, at) = (connection.transaction_with_behavior(TransactionBehavior::Immediate)?, now().millis());
    let insert = |delivery: &Delivery| {
        let body = serde_json::to_string(delivery).expect("plain data");
        let mut insert = transaction.prepare_cached("INSERT OR IGNORE INTO deliveries VALUES (NULL, ?, ?, ?, ?)")?;
        Ok(insert.execute(params![delivery.guid, delivery.digest.as_str(), at, body])? == 1)
    };
    let are_new = deliveries.iter().map(insert).collect::<rusqlite::Result<_>>()?;
    if let Some(seq) = forwarded {
        transaction.prepare_cached("UPDATE progress SET forwarded = max(forwarded, ?)")?.execute([seq])?;
        let prune = "DELETE FROM deliveries WHERE seq < min(?1, coalesce((SELECT seq FROM deliveries WHERE at > ?2 ORDER BY seq LIMIT 1), ?1))";
        transaction.prepare_cached(prune)?.execute([seq, at - KEPT_MILLIS])?;
    }
    transaction.commit().map(|()| are_new)
}

impl Outbox {
    /// Blocks until there are some, oldest first. The number is for [`Self::confirm`].
    pub fn next(&self) -> Result<(Vec<Delivery>, i64), Problem> {
        loop {
            let read = || {
                let mut query = self
                    .connection
                    .prepare_cached("SELECT seq, body FROM deliveries WHERE seq > ? ORDER BY seq LIMIT ?")?;
                query.query_map([self.forwarded, LARGEST_BATCH], |row| Ok((row.get(0)?, row.get(1)?)))?.collect()
            };
            let rows: rusqlite::Result<Vec<(i64, String)>> = read();
            let rows = rows.map_err(failed)?;
            if let Some((last, _)) = rows.last() {
                return Ok((rows.iter().filter_map(|(_, body)| serde_json::from_str(body).ok()).collect(), *last));
            }
            self.arrivals.recv().map_err(failed)?;
        }
    }

    pub fn confirm(&mut self, last: i64) {
        self.forwarded = last;
        let _ = self.work.send(Work::Forwarded(last));
    }
}
