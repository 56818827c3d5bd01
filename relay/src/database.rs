//! Opens one of the relay's own databases: owner-only, and durable at each commit.

use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use patchwright_core::Problem;
use rusqlite::Connection;

use crate::file_problem;

/// `schema` makes whatever is missing. `broken` words a failure.
pub fn open(path: &Path, schema: &str, broken: fn(rusqlite::Error) -> Problem) -> Result<Connection, Problem> {
    // SQLite would make it readable by all.
    OpenOptions::new().append(true).create(true).mode(0o600).open(path).map_err(file_problem(path))?;
    let connection = Connection::open(path).map_err(broken)?;
    connection
        .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
        .map_err(broken)?;
    connection.execute_batch(schema).map_err(broken)?;
    Ok(connection)
}
