//! One bare repository for each URL: where it lies, who may use it when, and its upkeep.
//!
//! A commit that was fetched or made gets a ref and a dated record of its use, and stays until it is pruned.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, RwLock};
use walkdir::WalkDir;

use super::blocking::off_thread;
use super::dates::{date_by, set_date};
use super::disposal::remove_tree;
use super::git::Git;
use crate::model::{Clock, Sha, TagSet};

/// Where the refs of fetched branches lie.
pub(super) const BRANCHES: &str = "refs/branches/";
/// The folder with an empty file for each commit that was asked for, dated when that last happened.
pub(super) const USES: &str = "uses";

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
    pub(super) dir: PathBuf,
    pub(super) opened_at: SystemTime,
    clock: Clock,
    known: Arc<parking_lot::Mutex<HashMap<PathBuf, Arc<Mirror>>>>,
}

impl Mirrors {
    pub fn new(dir: PathBuf) -> Self {
        let dir = std::path::absolute(&dir).unwrap_or(dir);
        Self { dir, opened_at: SystemTime::now(), clock: Clock::default(), known: Arc::default() }
    }

    /// The clock by which uses are dated.
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { opened_at: date_by(&clock), clock, ..self }
    }

    /// The URL's credentials count, so that nobody gets from a mirror what only another's password could fetch.
    pub(super) fn folder_of(&self, url: &str) -> PathBuf {
        self.dir.join(format!("{}.git", plain_name(url)))
    }

    pub(super) fn mirror(&self, url: &str) -> Arc<Mirror> {
        self.mirror_in(self.folder_of(url))
    }

    pub(super) fn mirror_in(&self, dir: PathBuf) -> Arc<Mirror> {
        let create = |dir: &PathBuf| {
            Arc::new(Mirror {
                dir: dir.clone(),
                fetching: Mutex::default(),
                shelving: Mutex::default(),
                objects: RwLock::default(),
                found_tags: Default::default(),
                clock: self.clock.clone(),
            })
        };
        self.known.lock().entry(dir).or_insert_with_key(create).clone()
    }
}

type FoundTags = parking_lot::Mutex<HashMap<Sha, Option<TagSet>>>;

/// Whoever holds several of its locks takes them in this order.
pub(super) struct Mirror {
    pub dir: PathBuf,
    /// Held for a whole fetch. Readers do not wait for it, since a fetch only adds.
    pub fetching: Mutex<()>,
    /// Held to add to the shelf, to lend from it, or to prune it.
    pub shelving: Mutex<()>,
    /// Shared by all who read objects; held alone to repack or to wipe.
    pub objects: RwLock<()>,
    /// Each fetch replaces it, so that a search which began earlier adds only to the old one.
    pub found_tags: parking_lot::Mutex<Arc<FoundTags>>,
    clock: Clock,
}

impl Mirror {
    pub fn now(&self) -> SystemTime {
        date_by(&self.clock)
    }

    pub fn git(&self) -> Git {
        Git::isolated(&self.dir)
    }

    pub async fn run(&self, git: Git) -> Result<Vec<u8>> {
        let _reading = self.objects.read().await;
        self.note_damage(git.run().await).await
    }

    /// Passes a result on. If it is an error that may come from damage, the next fetch checks the mirror.
    pub async fn note_damage<T>(&self, result: Result<T>) -> Result<T> {
        if let Some(error) = result.as_ref().err().filter(|error| is_sign_of_damage(error)) {
            // A mirror whose folder is gone needs no check, since it is made anew.
            let _ = tokio::fs::write(self.dir.join(SUSPICION), error.to_string()).await;
        }
        result
    }

    pub async fn is_suspect(&self) -> bool {
        tokio::fs::metadata(self.dir.join(SUSPICION)).await.is_ok()
    }

    /// Notes that a commit is used now, and keeps it reachable. The caller holds `fetching` or `objects`.
    pub async fn keep(&self, commit: &Sha) -> io::Result<()> {
        let commit = commit.clone();
        let now = self.now();
        self.in_folder(move |dir| {
            if set_date(&dir.join(USES).join(commit.as_str()), now).is_ok() {
                return Ok(());
            }
            let folder = dir.join("refs/kept");
            fs::create_dir_all(&folder)?;
            // Renaming a file into place leaves no lock behind if we are killed.
            let mut file = tempfile::NamedTempFile::new_in(dir)?;
            writeln!(file, "{commit}")?;
            file.persist(folder.join(commit.as_str()))?;
            note_use(dir, commit.as_str(), now)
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

    /// The caller holds `fetching`.
    pub async fn wipe(&self) -> io::Result<()> {
        let _shelving = self.shelving.lock().await;
        let _alone = self.objects.write().await;
        self.remove().await
    }

    /// The folder is moved aside first, so that a removal which outlives its caller cannot reach the next mirror.
    /// The caller holds all the locks.
    pub async fn remove(&self) -> io::Result<()> {
        self.in_folder(|dir| {
            let aside = tempfile::tempdir_in(dir.parent().unwrap_or(dir))?;
            fs::rename(dir, aside.path().join("removed"))?;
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

/// Git slows down among many files of objects. One folder in 256 stands for the loose ones.
fn is_scattered(mirror: &Path) -> bool {
    let count = |folder| fs::read_dir(mirror.join(folder)).map_or(0, Iterator::count);
    count("objects/17") > 2 || count("objects/pack") > 90
}

pub(super) fn is_sign_of_damage(error: &anyhow::Error) -> bool {
    let message = error.to_string();
    SIGNS_OF_DAMAGE.iter().any(|sign| message.contains(sign))
}

pub(super) fn note_use(mirror: &Path, commit: &str, now: SystemTime) -> io::Result<()> {
    fs::create_dir_all(mirror.join(USES))?;
    fs::File::create(mirror.join(USES).join(commit))?.set_modified(now)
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
pub(super) fn plain_name(text: &(impl AsRef<[u8]> + ?Sized)) -> String {
    hex::encode(&Sha256::digest(text.as_ref())[..16])
}
