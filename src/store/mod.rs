//! All the SQL. One SQLite file in the state folder holds everything but logs, workspaces and mirrors.
//!
//! Calls are short, so they are made straight from async code.

mod backup;
mod columns;
mod dashboard;
mod disabled;
mod folder;
mod history;
mod migrations;
mod outages;
mod published;
mod pulls;
mod reserve;
mod retention;
mod rounds;
#[cfg(test)]
pub mod samples;
mod schedules;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior};

pub use backup::back_up;
pub use dashboard::JobDay;
pub use folder::{Ownership, make_state_dir};
pub use pulls::{PullRow, WatchedRepo};
pub use rounds::{NewJob, SavedWith};

const FILE: &str = "autotester.db";

#[derive(Clone)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
    /// Absent where nothing is written to a disk.
    reserve: Option<Arc<Path>>,
}

impl Store {
    /// Opens the state folder's database, making or migrating it. One from a newer version is refused untouched.
    pub fn open(state_dir: &Path) -> Result<Self> {
        let (path, reserve) = (state_dir.join(FILE), state_dir.join(reserve::FILE));
        let open = || {
            make_state_dir(state_dir)?;
            if !path.exists() {
                File::options().create(true).append(true).mode(0o600).open(&path)?;
            }
            anyhow::Ok(Self { reserve: Some(reserve.into()), ..Self::prepare(Connection::open(&path)?)? })
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    /// For the commands that only look, and should not leave a state folder where there was none.
    pub fn open_or_empty(state_dir: &Path) -> Result<Self> {
        if state_dir.join(FILE).exists() { Self::open(state_dir) } else { Self::in_memory() }
    }

    /// For `autotester run`, which remembers nothing.
    pub fn in_memory() -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?)
    }

    /// A copy in memory of the state folder's database, if there is one, for a dry run.
    pub fn copy_of(state_dir: &Path) -> Result<Self> {
        let (mut connection, path) = (Connection::open_in_memory()?, state_dir.join(FILE));
        if path.exists() {
            let restored = connection.restore(rusqlite::MAIN_DB, &path, None::<fn(rusqlite::backup::Progress)>);
            restored.with_context(|| format!("cannot read {}", path.display()))?;
        }
        Self::prepare(connection)
    }

    fn prepare(mut connection: Connection) -> Result<Self> {
        migrations::format_of(&connection)?;
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
        // The system caches the file too, so half a MiB of pages is enough.
        connection.pragma_update(None, "cache_size", -512)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.set_transaction_behavior(TransactionBehavior::Immediate);
        migrations::migrate(&mut connection)?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), reserve: None })
    }

    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.write(|connection| execute(connection, sql, params))
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.lock().prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> rusqlite::Result<T>) -> Result<Vec<T>> {
        Ok(self.connection.lock().prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
    }

    fn transaction<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.write(|connection| {
            let transaction = connection.transaction()?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }

    /// A write that fails for lack of room frees the reserve, so that its next try works.
    fn write<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let result = work(&mut self.connection.lock());
        result.map_err(|error| self.ensure_room().err().map_or(error, Into::into))
    }
}

fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    connection.prepare_cached(sql)?.execute(params).context("cannot write to the state database")
}
