//! The ways to open the database. Only the state folder's owner migrates it: anyone else may be running beside a bot
//! of an older version, which could not go on with a newer format.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use rusqlite::Connection;

use super::backup::copy_pages;
use super::database::Store;
use super::folder::{Ownership, database_in, make_state_dir};
use super::migrations::{LATEST_FORMAT, NO_FORMAT, format_of, migrate};
use crate::model::{Outage, OutageKind, Unit};

impl Store {
    /// Opens the state folder's database, making or migrating it. One from a newer version is refused untouched.
    pub fn open(ownership: &Ownership) -> Result<Self> {
        let state_dir = ownership.state_dir();
        let (store, _) = connect(state_dir)?;
        store.write(migrate).with_context(|| {
            let path = database_in(state_dir);
            format!("cannot bring {} to format {LATEST_FORMAT}, so it is left as it was", path.display())
        })?;
        Ok(store)
    }

    /// For the commands that only look. They leave no state folder where there was none, and see an older format
    /// through a migrated copy.
    pub fn open_or_empty(state_dir: &Path) -> Result<Self> {
        if !database_in(state_dir).exists() {
            return Self::in_memory();
        }
        match connect(state_dir)? {
            (store, LATEST_FORMAT) => Ok(store),
            _ => Self::copy_of(state_dir),
        }
    }

    /// For `autotester run`, which remembers nothing.
    pub fn in_memory() -> Result<Self> {
        Self::migrated(Connection::open_in_memory()?)
    }

    /// A copy of the state folder's database, if there is one, in the latest format. Changes to it are thrown away.
    pub fn copy_of(state_dir: &Path) -> Result<Self> {
        let path = database_in(state_dir);
        let copy = || {
            // Without a name, SQLite keeps what does not fit its cache in a temporary file that nobody else can open.
            let mut connection = Connection::open("")?;
            if path.exists() {
                copy_pages(&path, &mut connection)?;
            }
            Self::migrated(connection)
        };
        copy().with_context(|| format!("cannot read {}", path.display()))
    }

    /// For filling a database that is thrown away: writes are far faster, and a crash may damage it.
    #[cfg(feature = "demo")]
    pub fn forgo_durability(&self) -> Result<()> {
        let sql = "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA locking_mode = EXCLUSIVE;
                   PRAGMA temp_store = MEMORY; PRAGMA cache_size = -65536";
        self.write(|connection| Ok(connection.execute_batch(sql)?))
    }

    /// For a database that lies in no state folder.
    pub(super) fn migrated(connection: Connection) -> Result<Self> {
        format_of(&connection)?;
        let store = Self::new(connection, None)?;
        store.write(migrate)?;
        Ok(store)
    }
}

/// Takes a unit out of service, whichever version of the bot owns the folder: outages are alike in every format.
pub fn begin_outage_in(state_dir: &Path, outage: &Outage) -> Result<()> {
    let (store, format) = connect(state_dir)?;
    if format == NO_FORMAT {
        store.write(migrate)?;
    }
    store.begin_outage(outage)
}

/// Ends an outage, whichever version of the bot owns the folder. It makes no database where there is none.
pub fn end_outage_in(state_dir: &Path, unit: &Unit, kind: OutageKind) -> Result<()> {
    if !database_in(state_dir).exists() {
        return Ok(());
    }
    match connect(state_dir)? {
        (_, NO_FORMAT) => Ok(()),
        (store, _) => store.end_outage(unit, kind),
    }
}

/// The state folder's database as it is, with its format. A missing one is made, without any tables.
fn connect(state_dir: &Path) -> Result<(Store, u32)> {
    let path = database_in(state_dir);
    let open = || {
        make_state_dir(state_dir)?;
        if !path.exists() {
            File::options().create(true).append(true).mode(0o600).open(&path)?;
        }
        let connection = Connection::open(&path)?;
        let format = format_of(&connection)?;
        anyhow::Ok((Store::new(connection, Some(state_dir))?, format))
    };
    open().with_context(|| format!("cannot open {}", path.display()))
}
