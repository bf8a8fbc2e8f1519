//! Room that is set aside for the database. The bot records before it reports, so without any it could not even
//! withdraw a green.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate};

use super::Store;

pub(super) const FILE: &str = "reserve";
const BYTES: u64 = 16 << 20;
/// With less than this free beside the reserve, the disk counts as full.
const LEAST_FREE: u64 = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("the disk of the bot's state folder is full")]
pub struct DiskFull;

impl Store {
    /// Ask before work that fills the disk. It holds the reserve while there is room, and frees it when there is none.
    pub fn ensure_room(&self) -> Result<(), DiskFull> {
        // The attempt takes all the free room for a moment, in which nothing may be written.
        let _no_writes = self.connection.lock();
        self.reserve.as_deref().map_or(Ok(()), hold_or_free)
    }
}

/// It allocates in place of asking for the free room, which says nothing of a quota.
pub(super) fn hold_or_free(reserve: &Path) -> Result<(), DiskFull> {
    let hold = || -> io::Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(reserve)?;
        fallocate(&file, FallocateFlags::empty(), 0, BYTES + LEAST_FREE)?;
        file.set_len(BYTES)
    };
    match hold() {
        Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
            let _ = std::fs::remove_file(reserve);
            Err(DiskFull)
        }
        // A file system that cannot set room aside goes without a reserve.
        _ => Ok(()),
    }
}
