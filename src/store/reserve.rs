//! Room that is set aside for the database. The bot records before it reports, so without any it could not even
//! withdraw a green.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use parking_lot::{RwLock, RwLockReadGuard};
use rustix::fs::{FallocateFlags, fallocate, fstatvfs};
use rustix::process::{Resource, getrlimit};

const MOST_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("the disk of the bot's state folder is full")]
pub struct DiskFull;

pub(super) struct Reserve {
    file: PathBuf,
    /// Trying to hold the reserve may take all the free room for a moment, in which a write would fail.
    /// So such a try holds this alone, and writes share it.
    free_room: RwLock<()>,
}

impl Reserve {
    pub fn of(state_dir: &Path) -> Self {
        Self { file: state_dir.join("reserve"), free_room: RwLock::default() }
    }

    /// Until the guard is dropped, the reserve takes none of the free room.
    pub fn keep_steady(&self) -> RwLockReadGuard<'_, ()> {
        self.free_room.read()
    }

    /// Whether the last try to hold it found no room.
    pub fn is_spent(&self) -> bool {
        !self.file.exists()
    }

    /// Holds the reserve if there is room, and frees it if there is none.
    pub fn hold_or_free(&self) -> Result<(), DiskFull> {
        let _no_writes = self.free_room.write();
        match self.hold() {
            Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
                let _ = std::fs::remove_file(&self.file);
                Err(DiskFull)
            }
            // A file system that cannot set room aside goes without a reserve.
            _ => Ok(()),
        }
    }

    /// It allocates in place of asking for the free room, which says nothing of a quota.
    fn hold(&self) -> io::Result<()> {
        let file = File::options().write(true).create(true).truncate(false).open(&self.file)?;
        let disk = fstatvfs(&file)?;
        // A file beyond `ulimit -f` would kill the bot.
        let largest_file = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let room = disk.f_blocks.saturating_mul(disk.f_frsize).min(largest_file);
        let bytes = MOST_BYTES.min(room / 8);
        // Without a quarter as much again, the disk counts as full.
        fallocate(&file, FallocateFlags::empty(), 0, bytes + bytes / 4)?;
        file.set_len(bytes)
    }
}
