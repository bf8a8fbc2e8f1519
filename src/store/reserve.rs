//! Room that is set aside for the database. The bot records before it reports, so without any it could not even
//! withdraw a green.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
use rustix::process::{Resource, getrlimit};

use super::Store;

pub(super) const FILE: &str = "reserve";
const MOST_BYTES: u64 = 16 << 20;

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
        let disk = fstatvfs(&file)?;
        // A file beyond `ulimit -f` would kill the bot.
        let room =
            disk.f_blocks.saturating_mul(disk.f_frsize).min(getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX));
        let bytes = MOST_BYTES.min(room / 8);
        // Without a quarter as much again, the disk counts as full.
        fallocate(&file, FallocateFlags::empty(), 0, bytes + bytes / 4)?;
        file.set_len(bytes)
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
