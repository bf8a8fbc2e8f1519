//! One bare repository for each URL: where it lies, who may use it when, and its upkeep.
//!
//! No object is ever pruned, so a commit that was fetched or made stays until the mirror is found damaged.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, RwLock};
use walkdir::WalkDir;

use super::blocking::off_thread;
use super::disposal::remove_tree;
use super::git::Git;
use crate::model::Sha;

/// The file that marks a mirror as possibly damaged.
const SUSPICION: &str = "suspect";

/// What git says of a damaged repository. It says some of it of a healthy one too, so `git fsck` decides.
const SIGNS_OF_DAMAGE: [&str; 15] = [
    "corrupt",
    "inflate",
    "is empty",
    "too small",
    "packfile",
    "bad object",
    "bad config",
    "invalid object",
    "unable to read",
    "could not read",
    "failed to unpack",
    "unresolved delta",
    "necessary objects",
    "not a git repository",
    "packed-refs",
];

/// The mirrors under one folder. Clones share their locks.
#[derive(Clone)]
pub struct Mirrors {
    dir: PathBuf,
    known: Arc<parking_lot::Mutex<HashMap<String, Arc<Mirror>>>>,
}

impl Mirrors {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir: std::path::absolute(&dir).unwrap_or(dir), known: Arc::default() }
    }

    pub(super) fn mirror(&self, url: &str) -> Arc<Mirror> {
        let create = || {
            let dir = self.dir.join(format!("{}.git", plain_name(url)));
            Arc::new(Mirror { dir, fetching: Mutex::default(), objects: RwLock::default() })
        };
        self.known.lock().entry(url.to_owned()).or_insert_with(create).clone()
    }
}

pub(super) struct Mirror {
    pub dir: PathBuf,
    /// Held for a whole fetch. Readers do not wait for it, since a fetch only adds.
    pub fetching: Mutex<()>,
    /// Shared by all who read objects; held alone to repack or to wipe.
    pub objects: RwLock<()>,
}

impl Mirror {
    pub fn git(&self) -> Git {
        Git::isolated(&self.dir)
    }

    pub async fn run(&self, git: Git) -> Result<Vec<u8>> {
        let _reading = self.objects.read().await;
        self.note_damage(git.run().await).await
    }

    /// Passes a result on. If it is an error that may come from damage, the next fetch checks the mirror.
    pub async fn note_damage<T>(&self, result: Result<T>) -> Result<T> {
        if let Err(error) = &result {
            let message = error.to_string();
            if SIGNS_OF_DAMAGE.iter().any(|sign| message.contains(sign)) {
                // A mirror whose folder is gone needs no check, since it is made anew.
                let _ = tokio::fs::write(self.dir.join(SUSPICION), message).await;
            }
        }
        result
    }

    pub async fn is_suspect(&self) -> bool {
        tokio::fs::metadata(self.dir.join(SUSPICION)).await.is_ok()
    }

    /// Keeps a commit of our own reachable. Renaming a file into place leaves no lock behind if we are killed.
    pub async fn keep(&self, commit: &Sha) -> io::Result<()> {
        let _reading = self.objects.read().await;
        let commit = commit.clone();
        self.in_folder(move |dir| {
            let folder = dir.join("refs/kept");
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            writeln!(file, "{commit}")?;
            file.persist(folder.join(commit.as_str()))?;
            Ok(())
        })
        .await
    }

    /// Makes the mirror ready for a fetch, afresh if it is damaged. The caller holds `fetching`.
    pub async fn prepare(&self) -> Result<()> {
        if self.is_suspect().await {
            match self.git().args(["fsck", "--no-dangling"]).run().await {
                Ok(_) => self.in_folder(|dir| remove_tree(&dir.join(SUSPICION))).await?,
                Err(error) => {
                    tracing::warn!(mirror = %self.dir.display(), "fetching a damaged mirror afresh: {error}");
                    self.wipe().await?;
                }
            }
        }
        self.in_folder(lay_out_if_absent).await?;
        if self.in_folder(|dir| Ok(is_scattered(dir))).await? {
            let _alone = self.objects.write().await;
            for upkeep in [&["repack", "-d", "-q", "-n", "--geometric=2"][..], &["pack-refs", "--all"]] {
                if let Err(error) = self.note_damage(self.git().args(upkeep).run().await).await {
                    tracing::warn!(mirror = %self.dir.display(), "cannot pack a mirror: {error}");
                }
            }
        }
        Ok(())
    }

    /// The folder is moved aside first, so that a removal which outlives its caller cannot reach the next mirror.
    async fn wipe(&self) -> io::Result<()> {
        let _alone = self.objects.write().await;
        self.in_folder(|dir| {
            let aside = tempfile::tempdir_in(dir.parent().unwrap_or(dir))?;
            fs::rename(dir, aside.path().join("damaged"))?;
            remove_tree(aside.path())
        })
        .await
    }

    /// Removes the locks of a git that was killed, and says if there were any. The caller holds `fetching`.
    pub async fn break_locks(&self) -> io::Result<bool> {
        self.in_folder(|dir| {
            let files = WalkDir::new(dir).into_iter().flatten().map(walkdir::DirEntry::into_path);
            let locks = files.filter(|file| file.extension().is_some_and(|extension| extension == "lock"));
            Ok(locks.filter(|lock| fs::remove_file(lock).is_ok()).count() > 0)
        })
        .await
    }

    /// Works on the mirror's files, off the async threads.
    pub async fn in_folder<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let dir = self.dir.clone();
        off_thread(move || work(&dir)).await
    }
}

/// Every checkout copies every file of objects, so they are kept few. One folder in 256 stands for the loose ones.
fn is_scattered(mirror: &Path) -> bool {
    let count = |folder| fs::read_dir(mirror.join(folder)).map_or(0, Iterator::count);
    count("objects/17") > 2 || count("objects/pack") > 90
}

fn lay_out_if_absent(mirror: &Path) -> io::Result<()> {
    if mirror.join("HEAD").exists() { Ok(()) } else { lay_out(mirror, "ref: refs/heads/none", "bare = true") }
}

/// Writes an empty repository. `git init` would cost a process, and bring the user's templates and defaults.
pub(super) fn lay_out(git_dir: &Path, head: &str, config: &str) -> io::Result<()> {
    for folder in ["objects/pack", "objects/info", "refs/heads", "refs/tags"] {
        fs::create_dir_all(git_dir.join(folder))?;
    }
    fs::write(git_dir.join("config"), format!("[core]\n\trepositoryformatversion = 0\n\t{config}\n"))?;
    fs::write(git_dir.join("HEAD"), format!("{head}\n"))
}

/// A file name for any text.
pub(super) fn plain_name(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
