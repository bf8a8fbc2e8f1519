//! The connections to the database, and the few ways in which the other files use them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row, TransactionBehavior};

use super::blocking::off_async_threads;
use super::reserve::{DiskFull, Reserve};

#[derive(Clone)]
pub struct Store {
    /// Absent for a reader, and for a database that does not outlast the process.
    folder: Option<Arc<InFolder>>,
    /// It is dropped last, since only a writer that closes last moves the write-ahead log into the file.
    connection: Arc<Mutex<Connection>>,
}

/// What goes with a database that lies in a state folder.
struct InFolder {
    reserve: Reserve,
    /// The reader that `search` uses. It is opened by the first search.
    searcher: Mutex<Option<Store>>,
}

impl Store {
    /// `state_dir` is the folder that holds the database, if one does.
    pub(super) fn new(mut connection: Connection, state_dir: Option<&Path>) -> Result<Self> {
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
        connection.set_transaction_behavior(TransactionBehavior::Immediate);
        set_caches(&connection)?;
        let in_folder = |state_dir| InFolder { reserve: Reserve::of(state_dir), searcher: Mutex::default() };
        Ok(Self { connection: Arc::new(Mutex::new(connection)), folder: state_dir.map(in_folder).map(Arc::new) })
    }

    /// Another connection to the same file, on which a long reading keeps nobody waiting.
    pub fn reader(&self) -> Result<Self> {
        let path = self.connection.lock().path().map(String::from).context("the state database has no file")?;
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        set_caches(&connection)?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), folder: None })
    }

    /// Runs queries that may read many rows, so that they hold up neither async tasks nor the writing connection.
    /// They see all that has been committed.
    pub(super) fn search<T>(&self, queries: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        off_async_threads(|| queries(&self.searcher()?))
    }

    /// A `search` whose queries all see the database as it was at the first.
    pub(super) fn search_together<T>(&self, queries: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.search(|reader| {
            let mut connection = reader.connection.lock();
            let snapshot = connection.transaction_with_behavior(TransactionBehavior::Deferred)?;
            queries(&snapshot)
        })
    }

    fn searcher(&self) -> Result<Self> {
        let Some(folder) = &self.folder else { return Ok(self.clone()) };
        let mut searcher = folder.searcher.lock();
        match &*searcher {
            Some(searcher) => Ok(searcher.clone()),
            None => Ok(searcher.insert(self.reader()?).clone()),
        }
    }

    /// `ensure_room` for async code that asks often.
    pub async fn look_for_room(&self) -> Result<(), DiskFull> {
        let store = self.clone();
        // It fails to run only when the process is on its way out.
        tokio::task::spawn_blocking(move || store.ensure_room()).await.unwrap_or(Ok(()))
    }

    /// Whether the disk was full when someone last asked for room.
    pub fn was_disk_full(&self) -> bool {
        self.folder.as_ref().is_some_and(|folder| folder.reserve.is_spent())
    }

    /// Ask before work that fills the disk. It holds the reserve while there is room, and frees it when there is none.
    pub fn ensure_room(&self) -> Result<(), DiskFull> {
        match &self.folder {
            Some(folder) => off_async_threads(|| folder.reserve.hold_or_free()),
            None => Ok(()),
        }
    }

    pub(super) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.lock().prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    pub(super) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        select(&self.connection.lock(), sql, params, read)
    }

    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.write(|connection| execute(connection, sql, params))
    }

    pub(super) fn transaction<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.write(|connection| {
            let transaction = connection.transaction()?;
            let result = work(&transaction)?;
            transaction.commit()?;
            Ok(result)
        })
    }

    /// A write that fails for lack of room frees the reserve, so that its next try works.
    pub(super) fn write<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let result = {
            let _steady = self.folder.as_ref().map(|folder| folder.reserve.keep_steady());
            work(&mut self.connection.lock())
        };
        if result.is_err() {
            self.ensure_room()?;
        }
        result
    }
}

fn set_caches(connection: &Connection) -> Result<()> {
    connection.set_prepared_statement_cache_capacity(96);
    // The system caches the file too, so half a MiB of pages is enough.
    Ok(connection.pragma_update(None, "cache_size", -512)?)
}

pub(super) fn select<T>(
    connection: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(connection.prepare_cached(sql)?.query_map(params, read)?.collect::<Result<_, _>>()?)
}

pub(super) fn execute(connection: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    connection.prepare_cached(sql)?.execute(params).context("cannot write to the state database")
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use crate::model::{AttemptId, RepoId, Timestamp};
    use crate::store::{Ownership, Store};

    /// This limit only ends a test that would hang.
    const PATIENCE: Duration = Duration::from_secs(120);

    #[test]
    fn searches_and_the_look_for_room_do_without_the_writing_connection() {
        let folder = tempfile::TempDir::new().unwrap();
        let store = Store::open(&Ownership::take(folder.path()).unwrap()).unwrap();
        store.searcher().unwrap();
        let _busy = store.connection.lock();
        let (done, is_done) = mpsc::channel();
        let other = store.clone();
        std::thread::spawn(move || {
            other.ensure_room().unwrap();
            other.runs(RepoId(1), &"test".into(), None).unwrap();
            other.last_pass(RepoId(1), &"test".into(), &"main".into(), AttemptId(1)).unwrap();
            other.control_results(RepoId(1), &"main".into(), &"inputs".into(), Timestamp::UNIX_EPOCH).unwrap();
            other.kept_files().unwrap();
            done.send(()).unwrap();
        });
        is_done.recv_timeout(PATIENCE).unwrap();
    }

    #[test]
    fn a_store_that_has_searched_leaves_everything_in_the_one_file() {
        let folder = tempfile::TempDir::new().unwrap();
        let store = Store::open(&Ownership::take(folder.path()).unwrap()).unwrap();
        store.kept_files().unwrap();
        let log = folder.path().join("autotester.db-wal");
        assert!(log.exists());
        drop(store);
        assert!(!log.exists());
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_go_on_during_a_search() {
        let store = Store::in_memory().unwrap();
        let search = tokio::spawn(async move {
            store.search(|_| {
                let (done, is_done) = mpsc::channel();
                tokio::spawn(async move { done.send(()) });
                Ok(is_done.recv_timeout(PATIENCE)?)
            })
        });
        search.await.unwrap().unwrap();
    }
}
