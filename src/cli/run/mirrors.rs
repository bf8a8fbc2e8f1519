//! The mirrors that local runs keep between them, so that each fetches only what is new.
//!
//! A mirror's locks hold within one process. So these are not the bot's, and runs that go on at once each take a
//! set of their own.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::workspace::Mirrors;

pub struct RunMirrors {
    pub mirrors: Mirrors,
    _lock: File,
}

impl RunMirrors {
    /// The first set that no other run is using.
    pub fn take(state_dir: &Path) -> Result<Self> {
        let mut number = 0;
        loop {
            if let Some(taken) = Self::take_if_free(state_dir, number)? {
                return Ok(taken);
            }
            number += 1;
        }
    }

    /// Prunes this set, and each that no run is using.
    pub async fn prune(&self, state_dir: &Path, age: Duration) -> Result<()> {
        self.mirrors.prune(age, &[]).await;
        for number in (0..).take_while(|number| state_dir.join(format!("run-mirrors/{number}.lock")).exists()) {
            if let Some(other) = Self::take_if_free(state_dir, number)? {
                other.mirrors.prune(age, &[]).await;
            }
        }
        Ok(())
    }

    fn take_if_free(state_dir: &Path, number: u32) -> Result<Option<Self>> {
        let sets = state_dir.join("run-mirrors");
        let cannot = || format!("cannot use {}", sets.display());
        fs::create_dir_all(&sets).with_context(cannot)?;
        let lock = File::create(sets.join(format!("{number}.lock"))).with_context(cannot)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { mirrors: Mirrors::new(sets.join(number.to_string())), _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(error) => Err(error).with_context(cannot),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_that_go_on_at_once_get_different_mirrors() {
        let state = tempfile::TempDir::new().unwrap();
        let _first = RunMirrors::take(state.path()).unwrap();
        let _second = RunMirrors::take(state.path()).unwrap();
        let is_free = |number| RunMirrors::take_if_free(state.path(), number).unwrap().is_some();
        assert_eq!([0, 1, 2].map(is_free), [false, false, true]);
    }
}
