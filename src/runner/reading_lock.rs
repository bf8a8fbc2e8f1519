//! Lets one reader at a time at what an ended job left, and remembers the readings that never came to their end.
//!
//! A reading blocks its thread, so it goes on after a reload has dropped its driver. The lock is the system's, and
//! goes with the reading.

use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::spawn_blocking;

use crate::executor::Folder;

const RETRY_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub(super) struct ReadingLock {
    /// Its length counts the unfinished readings, which takes no room on a full disk.
    file: Arc<File>,
    /// How many processes ended in the middle of a reading.
    pub interruptions: u64,
}

impl ReadingLock {
    pub async fn take(folder: &Folder) -> Result<Self> {
        let folder = folder.0.clone();
        let open = move || {
            std::fs::create_dir_all(&folder)?;
            File::options().write(true).create(true).truncate(false).open(folder.join("reading"))
        };
        let file = spawn_blocking(open).await??;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self { interruptions: file.metadata()?.len(), file: Arc::new(file) }),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(RETRY_EVERY).await,
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Runs `reading` off the async threads. If the process ends meanwhile, the next one finds one more interruption.
    pub async fn read<T: Send + 'static>(&self, reading: impl FnOnce() -> T + Send + 'static) -> Result<T> {
        let lock = self.clone();
        let counted = move || {
            lock.file.set_len(lock.interruptions + 1)?;
            let result = reading();
            lock.file.set_len(lock.interruptions)?;
            Ok(result)
        };
        spawn_blocking(counted).await?
    }
}
