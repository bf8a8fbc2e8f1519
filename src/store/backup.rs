//! Copies the database while another process may be writing to it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};
use tempfile::NamedTempFile;

use super::folder::database_in;

/// `dest` appears whole or not at all, and only its owner can read it. The database is not migrated.
pub fn back_up(state_dir: &Path, dest: &Path) -> Result<()> {
    let source = database_in(state_dir);
    ensure!(source.exists(), "there is nothing to back up: {} does not exist", source.display());
    ensure!(dest.symlink_metadata().is_err(), "{} exists, and is never overwritten", dest.display());
    let write = || -> Result<()> {
        let draft = NamedTempFile::new_in(std::path::absolute(dest)?.with_file_name(""))?;
        copy(&source, draft.path())?;
        draft.persist_noclobber(dest).map_err(|refusal| refusal.error)?;
        Ok(())
    };
    write().with_context(|| format!("cannot copy {} to {}", source.display(), dest.display()))
}

fn copy(source: &Path, dest: &Path) -> Result<()> {
    let mut to = Connection::open(dest)?;
    copy_pages(source, &mut to)?;
    // Without a write-ahead log, the copy is one file whatever reads it.
    to.execute_batch("PRAGMA journal_mode = DELETE")?;
    let verdict: String = to.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "the database is damaged: {verdict}");
    Ok(())
}

/// Copies all pages in one step, since a copy in parts starts over at each of the bot's writes.
pub(super) fn copy_pages(source: &Path, to: &mut Connection) -> Result<()> {
    let from = Connection::open_with_flags(source, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    ensure!(Backup::new(&from, to)?.step(-1)? == StepResult::Done, "the database is locked; try again");
    Ok(())
}
