//! The formats of the database, and the way from each to the next.
//!
//! A migration that has been released is never edited. None uses the types of `model`, since those go on changing.

mod format_2;
mod records_2;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

/// The format that this version writes.
pub(super) const LATEST_FORMAT: u32 = 3;

/// That of a database which has no tables yet.
pub(super) const NO_FORMAT: u32 = 0;

fn migrations() -> [M<'static>; LATEST_FORMAT as usize] {
    [
        M::up(include_str!("01-tables.sql")),
        M::up_with_hook(format_2::SQL, format_2::rewrite_json),
        M::up(concat!(
            include_str!("03-cases.sql"),
            include_str!("03-branches.sql"),
            include_str!("03-restorations.sql"),
            include_str!("03-served.sql")
        )),
    ]
}

/// The database's format. One that a newer version wrote is an error.
pub(super) fn format_of(connection: &Connection) -> Result<u32> {
    let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        format <= LATEST_FORMAT,
        "a newer autotester wrote it (format {format}; this one knows {LATEST_FORMAT}): upgrade"
    );
    Ok(format)
}

/// Brings the database to the latest format in one transaction, so that a failure or a crash leaves it as it was.
pub(super) fn migrate(connection: &mut Connection) -> Result<()> {
    Ok(Migrations::from_slice(&migrations()).to_latest(connection)?)
}
