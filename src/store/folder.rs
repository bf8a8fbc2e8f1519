//! The state folder, and the one process that owns it.
//!
//! | Path | Holds |
//! |---|---|
//! | `autotester.db` | all that must last |
//! | `lock`, `reserve` | the owner's lock; room for the database on a full disk |
//! | `mirrors/` | a bare repository for each URL, made again if it is lost |
//! | `attempts/TAG/` | an attempt's log, artifacts, equipment and kept workspace |
//! | `caches/`, `caches.json` | the jobs' named caches; their sizes at the last look |
//! | `given-secrets/` | salted prints of the secrets that jobs were given |
//! | `image-digests/` | the digests of container images, with their files' times |
//! | `runs/`, `run-mirrors/`, `named-caches/` | the attempts and mirrors of `run`; marks for the caches that it began |

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::reserve::Reserve;

/// Held by the one process that may act on a state folder.
pub struct Ownership {
    state_dir: PathBuf,
    _lock: File,
}

impl Ownership {
    /// Makes the folder if need be. The system lets go of the lock when the process ends, however it ends.
    pub fn take(state_dir: &Path) -> Result<Self> {
        let cannot = || format!("cannot use the state folder {}", state_dir.display());
        make_state_dir(state_dir).with_context(cannot)?;
        let lock = File::create(state_dir.join("lock")).with_context(cannot)?;
        // A child that a killed process was just starting holds the lock until it runs its program.
        for _ in 0..20 {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
                Err(error) => return Err(error).with_context(cannot),
                Ok(()) => {
                    // Even opening the database writes. Work that needs more room is refused when it asks.
                    let _ = Reserve::of(state_dir).hold_or_free();
                    return Ok(Self { state_dir: state_dir.into(), _lock: lock });
                }
            }
        }
        bail!("another autotester is using the state folder {}", state_dir.display())
    }

    pub(super) fn state_dir(&self) -> &Path {
        &self.state_dir
    }
}

pub(super) fn database_in(state_dir: &Path) -> PathBuf {
    state_dir.join("autotester.db")
}

/// Others may pass through it, for a job may run as another user, but not list it.
pub fn make_state_dir(state_dir: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o711).create(state_dir)?;
    // It often lies in a work tree, and must not become part of what `autotester run` tests.
    let ignore = state_dir.join(".gitignore");
    if ignore.exists() { Ok(()) } else { std::fs::write(ignore, "*\n") }
}
