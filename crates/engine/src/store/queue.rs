//! The tables of the queue. They are no projection of the log: snapshots come from GitHub, and marks from the operator.

use std::collections::BTreeMap;
use std::sync::Arc;

use patchwright_core::Timestamp;
use patchwright_core::id::HostName;
use patchwright_core::queue::item::Detail;
use patchwright_core::queue::{Item, ItemKey, Mark, Snapshot};
use patchwright_core::remote::Remote;
use patchwright_core::task::Task;
use patchwright_protocol::queue::Delivery;
use rusqlite::{Row, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rows::{decode, encode, seq, signed};
use super::{Change, Reader};
use crate::failure::Result;
use crate::machine::now;

/// Longer than GitHub redelivers.
const DELIVERIES_KEPT_MILLIS: i64 = 30 * 86_400_000;

fn host(row: &Row<'_>, column: usize) -> rusqlite::Result<HostName> {
    let text: String = row.get(column)?;
    text.parse().map_err(|problem| {
        rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, Box::new(problem))
    })
}

fn key(row: &Row<'_>) -> rusqlite::Result<ItemKey> {
    Ok(ItemKey { host: host(row, 0)?, repository: seq(row, 1)?, number: seq(row, 2)? })
}

/// A repository that webhooks have spoken of, and the number in it if they named one.
pub struct Hint {
    pub host: HostName,
    pub repository: u64,
    pub number: Option<u64>,
    /// Of the last such delivery.
    pub seq: u64,
}

impl Reader {
    /// Each with its items, and with its cursors.
    pub fn snapshots<C: DeserializeOwned>(&self) -> Result<Vec<(Snapshot, C)>> {
        let mut all: Vec<(Snapshot, C)> =
            self.all("SELECT body, cursors FROM snapshots", [], |row| Ok((decode(row, 0)?, decode(row, 1)?)))?;
        for (snapshot, _) in &mut all {
            let (sql, Remote { host, id, .. }) =
                ("SELECT body FROM items WHERE host = ? AND repository = ? ORDER BY number", &snapshot.remote);
            snapshot.items = self.all(sql, params![host.as_str(), signed(*id)], |row| decode(row, 0).map(Arc::new))?;
        }
        Ok(all)
    }

    pub fn has_snapshots(&self) -> Result<bool> {
        Ok(!self.all("SELECT 1 FROM snapshots LIMIT 1", [], |_| Ok(()))?.is_empty())
    }

    pub fn marks(&self) -> Result<BTreeMap<ItemKey, Mark>> {
        Ok(self.all("SELECT * FROM marks", [], |row| Ok((key(row)?, decode(row, 3)?)))?.into_iter().collect())
    }

    /// Empty for an item that was only listed.
    pub fn detail(&self, key: &ItemKey) -> Result<Detail> {
        let sql = "SELECT item_details.body FROM items JOIN item_details USING (id) WHERE host = ? AND repository = ? AND number = ?";
        let named = params![key.host.as_str(), signed(key.repository), signed(key.number)];
        Ok(self.all(sql, named, |row| decode(row, 0))?.pop().unwrap_or_default())
    }

    /// The items that have these words in a row. The last may be the start of a word.
    pub fn search(&self, words: &str) -> Result<Vec<ItemKey>> {
        let sql = "SELECT host, repository, number FROM item_words JOIN items ON id = item_words.rowid WHERE item_words MATCH ?";
        self.all(sql, [format!("\"{}\" *", words.replace('"', "\"\"").replace('\0', " "))], key)
    }

    pub fn sync_memory<T: DeserializeOwned + Default>(&self) -> Result<T> {
        Ok(self.all("SELECT body FROM sync_memory", [], |row| decode(row, 0))?.pop().unwrap_or_default())
    }

    pub fn hints(&self, after: u64) -> Result<Vec<Hint>> {
        let sql = "SELECT host, repository, number, max(seq) FROM deliveries WHERE seq > ? GROUP BY 1, 2, 3";
        self.all(sql, [signed(after)], |row| {
            let number = row.get::<_, Option<i64>>(2)?.map(|number| number as u64);
            Ok(Hint { host: host(row, 0)?, repository: seq(row, 1)?, number, seq: seq(row, 3)? })
        })
    }

    pub fn is_call_handled(&self, host: &HostName, id: &str) -> Result<bool> {
        Ok(!self.all("SELECT 1 FROM calls WHERE host = ? AND id = ?", [host.as_str(), id], |_| Ok(()))?.is_empty())
    }

    pub fn tasks_triggered(&self, trigger: &str, since: Timestamp) -> Result<u64> {
        let sql = "SELECT count(*) FROM calls WHERE made_task AND trigger = ? AND at > ?";
        Ok(self.all(sql, params![trigger, since.millis()], |row| seq(row, 0))?.pop().unwrap_or(0))
    }

    /// Those that have not ended.
    pub fn tasks_on_github(&self) -> Result<Vec<Task>> {
        let sql =
            "SELECT body FROM tasks WHERE body ->> '$.request.github.remote.id' > 0 AND body ->> '$.ending' IS NULL";
        self.all(sql, [], |row| decode(row, 0))
    }
}

/// An item's texts, ready to be stored.
pub struct Texts {
    detail: String,
    words: String,
}

impl Texts {
    pub fn new(item: &Item, detail: &Detail) -> Self {
        let branch = item.pull.as_ref().map_or("", |pull| &pull.branch);
        let words =
            [&item.title, item.author.as_deref().unwrap_or_default(), &item.labels.join(" "), branch, &detail.words()];
        Self { detail: encode(detail), words: words.join("\n") }
    }
}

/// One refresh. An item that comes without texts keeps those that it has.
pub fn put_snapshot(
    snapshot: &Snapshot,
    cursors: &impl Serialize,
    changed: Vec<(Arc<Item>, Option<Texts>)>,
    gone: Vec<u64>,
) -> Change {
    let (host, id, body, cursors) =
        (snapshot.remote.host.to_string(), signed(snapshot.remote.id), encode(snapshot), encode(cursors));
    let changed: Vec<_> =
        changed.into_iter().map(|(item, texts)| (signed(item.number), encode(&*item), texts)).collect();
    Box::new(move |connection| {
        connection
            .prepare_cached("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?)")?
            .execute(params![host, id, body, cursors])?;
        let mut delete =
            connection.prepare_cached("DELETE FROM items WHERE host = ? AND repository = ? AND number = ?")?;
        gone.into_iter().try_for_each(|number| delete.execute(params![host, id, signed(number)]).map(drop))?;
        let upsert = "INSERT INTO items VALUES (NULL, ?, ?, ?, ?4) ON CONFLICT DO UPDATE SET body = ?4 RETURNING id";
        let mut texts_by_row = vec![];
        for (number, body, texts) in changed {
            let row: i64 =
                connection.prepare_cached(upsert)?.query_row(params![host, id, number, body], |row| row.get(0))?;
            texts_by_row.extend(texts.map(|texts| (row, texts)));
        }
        // Apart from the upserts, each of which would make the index write out what it has gathered.
        texts_by_row.sort_by_key(|(row, _)| *row);
        for (row, Texts { detail, words }) in texts_by_row {
            connection
                .prepare_cached("INSERT OR REPLACE INTO item_details VALUES (?, ?)")?
                .execute(params![row, detail])?;
            connection
                .prepare_cached("INSERT OR REPLACE INTO item_words (rowid, words) VALUES (?, ?)")?
                .execute(params![row, words])?;
        }
        Ok(())
    })
}

pub fn remove_snapshot(remote: &Remote) -> Change {
    let named = (remote.host.to_string(), signed(remote.id));
    Box::new(move |connection| {
        ["snapshots", "items"].iter().try_for_each(|table| {
            connection
                .execute(&format!("DELETE FROM {table} WHERE host = ? AND repository = ?"), named.clone())
                .map(drop)
        })
    })
}

pub fn put_mark(key: &ItemKey, mark: Option<Mark>) -> Change {
    let (host, repository, number) = (key.host.to_string(), signed(key.repository), signed(key.number));
    Box::new(move |connection| {
        match mark {
            Some(mark) => connection.execute(
                "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)",
                params![host, repository, number, encode(&mark)],
            ),
            None => connection.execute(
                "DELETE FROM marks WHERE host = ? AND repository = ? AND number = ?",
                params![host, repository, number],
            ),
        }
        .map(drop)
    })
}

/// Also forgets old deliveries, up to the last that was read.
pub fn put_sync_memory(memory: &impl Serialize, deliveries_read: u64) -> Change {
    let body = encode(memory);
    Box::new(move |connection| {
        connection.prepare_cached("INSERT OR REPLACE INTO sync_memory VALUES (1, ?)")?.execute([body])?;
        let prune = "DELETE FROM deliveries WHERE seq <= ?1 AND seq < coalesce((SELECT seq FROM deliveries WHERE at > ?2 ORDER BY seq LIMIT 1), ?1)";
        connection
            .prepare_cached(prune)?
            .execute([signed(deliveries_read), now().millis() - DELIVERIES_KEPT_MILLIS])
            .map(drop)
    })
}

pub fn put_deliveries(deliveries: Vec<Delivery>) -> Change {
    Box::new(move |connection| {
        let (mut insert, at) = (
            connection.prepare_cached("INSERT OR IGNORE INTO deliveries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)")?,
            now().millis(),
        );
        deliveries.iter().try_for_each(|Delivery { guid, digest, event, host, repository, number }| {
            insert
                .execute(params![
                    guid,
                    digest.as_str(),
                    event,
                    host.as_str(),
                    signed(*repository),
                    number.map(signed),
                    at
                ])
                .map(drop)
        })
    })
}

/// With `made_task`, the first of them made one.
pub fn put_calls(host: &HostName, ids: Vec<String>, trigger: &str, made_task: bool) -> Change {
    let (host, trigger) = (host.to_string(), trigger.to_owned());
    Box::new(move |connection| {
        let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?, ?)")?;
        ids.iter().enumerate().try_for_each(|(index, id)| {
            insert.execute(params![host, id, trigger, made_task && index == 0, now().millis()]).map(drop)
        })
    })
}
