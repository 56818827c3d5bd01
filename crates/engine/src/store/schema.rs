//! Opens the database and brings it to this version's format.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use patchwright_core::Problem;
use rusqlite::{Connection, OpenFlags};

use crate::failure::{Context, Result, cannot};

/// The format's number is the count of those applied. A released one is never edited.
pub(super) const MIGRATIONS: &[&str] = &[
    include_str!("../../../../migrations/0001_event_log.sql"),
    include_str!("../../../../migrations/0002_queue.sql"),
    include_str!("../../../../migrations/0003_task_shelves.sql"),
];

pub(super) fn open_for_writing(path: &Path) -> Result<Connection> {
    let what = format!("open {}", path.display());
    // SQLite gives the write-ahead log the mode of the database.
    OpenOptions::new().create(true).append(true).mode(0o600).open(path).or_cannot(&what)?;
    let (mut connection, format) = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // `fullfsync` is what makes a commit durable on macOS.
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        .or_cannot(&what)?;
    for (index, migration) in MIGRATIONS.iter().enumerate().skip(format) {
        let migrate = |connection: &mut Connection| {
            let transaction = connection.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", index as u32 + 1)?;
            transaction.commit()
        };
        migrate(&mut connection).or_cannot(format!("bring {} to format {}", path.display(), index + 1))?;
    }
    Ok(connection)
}

pub(super) fn open_for_reading(path: &Path) -> Result<Connection> {
    match open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)? {
        (connection, format) if format == MIGRATIONS.len() => Ok(connection),
        (_, format) => Err(Problem::new(
            format!("{} has the older format {format}", path.display()),
            "`patchwright engine status` starts the engine, which brings it up to date",
        )),
    }
}

/// Refuses a database that this version cannot open.
pub fn check_format(path: &Path) -> Result<()> {
    open(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map(drop)
}

fn open(path: &Path, flags: OpenFlags) -> Result<(Connection, usize)> {
    let opened = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX).and_then(|connection| {
        connection.busy_timeout(Duration::from_secs(5))?;
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        Ok((connection, format as usize))
    });
    let (connection, format) = opened.map_err(|error| cannot(format!("open {}", path.display()), describe(&error)))?;
    if format > MIGRATIONS.len() {
        let known = MIGRATIONS.len();
        return Err(Problem::new(
            format!(
                "{} was written by a newer Patchwright: it has format {format}, and this version knows {known}",
                path.display()
            ),
            "upgrade Patchwright, or set PATCHWRIGHT_HOME to another directory. The database was not changed",
        ));
    }
    Ok((connection, format))
}

/// SQLite calls it an I/O error when there is no room for its shared-memory file.
pub(super) fn describe(error: &rusqlite::Error) -> String {
    match error.sqlite_error().map(|error| error.extended_code.get()) {
        Some(rusqlite::ffi::SQLITE_IOERR_SHMSIZE) => "the disk is full".into(),
        _ => error.to_string(),
    }
}
