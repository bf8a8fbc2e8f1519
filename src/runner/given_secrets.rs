//! The prints of every secret that jobs have been given, by which it stays masked after it has left the settings.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::model::{AttemptTag, SecretPrint};

/// A folder with one file for each time that secrets were new. Its files never change.
pub(super) struct GivenSecrets {
    folder: PathBuf,
    prints: Mutex<Vec<SecretPrint>>,
}

impl GivenSecrets {
    pub fn read(folder: PathBuf) -> Self {
        let mut prints = Vec::new();
        let files = match fs::read_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed.and_then(Iterator::collect),
        };
        let files = files.inspect_err(|error| tracing::error!("cannot read {}: {error}", folder.display()));
        for path in files.iter().flatten().map(fs::DirEntry::path).filter(|path| path.extension().is_some()) {
            let read = || anyhow::Ok(serde_json::from_slice::<Vec<SecretPrint>>(&fs::read(&path)?)?);
            match read() {
                Ok(more) => prints.extend(more),
                Err(error) => tracing::error!("old secrets may show, since {} is unreadable: {error}", path.display()),
            }
        }
        Self { folder, prints: Mutex::new(prints) }
    }

    /// The prints that are of none of these lines.
    pub fn other_than(&self, lines: &[&str]) -> Vec<SecretPrint> {
        let is_other = |print: &&SecretPrint| !lines.iter().any(|line| print.is_of(line.as_bytes()));
        self.prints.lock().iter().filter(is_other).cloned().collect()
    }

    /// When it returns, each line's print is on disk.
    pub fn add(&self, lines: &[&str]) -> Result<()> {
        let mut prints = self.prints.lock();
        let is_new = |line: &&&str| !prints.iter().any(|print| print.is_of(line.as_bytes()));
        let new = Vec::from_iter(lines.iter().filter(is_new).map(|line| SecretPrint::of(line)));
        if !new.is_empty() {
            self.write(&new).with_context(|| format!("cannot write to {}", self.folder.display()))?;
            prints.extend(new);
        }
        Ok(())
    }

    /// Only the bot's user may read a temporary file, and its name has no extension until it is whole.
    fn write(&self, prints: &[SecretPrint]) -> Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut file = NamedTempFile::with_prefix_in("new-", &self.folder)?;
        file.write_all(&serde_json::to_vec(prints)?)?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join(format!("{}.json", AttemptTag::random())))?;
        Ok(())
    }
}
