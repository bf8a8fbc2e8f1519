//! The packs that a mirror lends to checkouts, and the entries that say which of them belong together.
//!
//! A pack never changes once it is here, and the mirror's own git never reads it. A checkout gets hard links, so
//! whatever happens to the shelf or to the mirror afterwards, the checkout keeps its objects.
//!
//! The packs are one more copy of the history, however many attempts there are. Only where no hard link can be made,
//! as over ssh or on another file system, does each attempt get a copy.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::dates::{is_dated_before, set_date};
use super::disposal::remove_tree;
use crate::model::Sha;

/// The files of a pack, in the order in which they are to appear.
const PARTS: [&str; 2] = ["pack", "idx"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Pack {
    /// What git named it by.
    id: Sha,
    /// The commit for which it was made.
    pub tip: Sha,
    /// Of both its files.
    pub bytes: u64,
}

impl Pack {
    /// Its files in `folder`.
    fn files(&self, folder: &Path) -> [PathBuf; 2] {
        PARTS.map(|part| folder.join(format!("pack-{}.{part}", self.id)))
    }

    fn bytes_in(&self, folder: &Path) -> io::Result<u64> {
        self.files(folder).iter().map(|file| Ok(file.metadata()?.len())).sum()
    }
}

/// All that a checkout needs for one commit's history, or for one set of tags.
#[derive(Default)]
pub(super) struct Entry {
    pub packs: Vec<Pack>,
    /// Lines of `packed-refs`.
    pub refs: Vec<u8>,
}

pub(super) struct Shelf {
    packs: PathBuf,
    /// Each file is a line of JSON that lists the packs, and then the refs. It is dated when it is used.
    entries: PathBuf,
}

impl Shelf {
    pub fn of(mirror: &Path) -> Self {
        Self { packs: mirror.join("shelf/packs"), entries: mirror.join("shelf/entries") }
    }

    /// Nothing unless each of its packs is there at its full size.
    pub fn entry(&self, key: &str) -> Option<Entry> {
        let text = fs::read(self.entries.join(key)).ok()?;
        let end_of_list = memchr::memchr(b'\n', &text)?;
        let packs: Vec<Pack> = serde_json::from_slice(&text[..end_of_list]).ok()?;
        let is_whole = packs.iter().all(|pack| pack.bytes_in(&self.packs).is_ok_and(|bytes| bytes == pack.bytes));
        is_whole.then(|| Entry { packs, refs: text[end_of_list + 1..].to_vec() })
    }

    /// As `entry`, for someone who is going to use it.
    pub fn use_entry(&self, key: &str, now: SystemTime) -> Option<Entry> {
        set_date(&self.entries.join(key), now).ok()?;
        self.entry(key)
    }

    pub fn keys(&self) -> HashSet<String> {
        let files = fs::read_dir(&self.entries).into_iter().flatten().flatten();
        files.map(|file| file.file_name().to_string_lossy().into_owned()).collect()
    }

    pub fn add_entry(&self, key: &str, entry: &Entry, now: SystemTime) -> io::Result<()> {
        fs::create_dir_all(&self.entries)?;
        let draft = tempfile::NamedTempFile::new_in(&self.entries)?;
        fs::write(&draft, [&serde_json::to_vec(&entry.packs)?[..], b"\n", &entry.refs].concat())?;
        set_date(draft.path(), now)?;
        draft.persist(self.entries.join(key))?;
        Ok(())
    }

    /// A folder for git to write a pack to.
    pub fn scratch(&self) -> io::Result<tempfile::TempDir> {
        fs::create_dir_all(&self.packs)?;
        tempfile::tempdir_in(&self.packs)
    }

    /// Takes the pack out of `scratch`. It replaces one of the same name, which may be damaged.
    pub fn add_pack(&self, scratch: &Path, id: Sha, tip: Sha) -> io::Result<Pack> {
        let mut pack = Pack { id, tip, bytes: 0 };
        pack.bytes = pack.bytes_in(scratch)?;
        for (from, to) in pack.files(scratch).iter().zip(pack.files(&self.packs)) {
            fs::rename(from, to)?;
        }
        Ok(pack)
    }

    /// Links the packs into `folder`. They are copied where the file system makes no such link.
    pub fn lend(&self, packs: &[Pack], folder: &Path) -> io::Result<()> {
        fs::create_dir_all(folder)?;
        for (from, to) in packs.iter().flat_map(|pack| pack.files(&self.packs).into_iter().zip(pack.files(folder))) {
            match fs::hard_link(&from, &to) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => drop(fs::copy(from, to)?),
                _ => {}
            }
        }
        Ok(())
    }

    /// Removes what was last used before `horizon`. What a workspace still borrows stays, since removing it would
    /// free nothing, and so do the older layers of what stays, since other commits can build on them.
    pub fn prune(&self, horizon: SystemTime) -> io::Result<()> {
        let entries = Vec::from_iter(self.keys().into_iter().map(|key| (self.entries.join(&key), self.entry(&key))));
        let is_lent = |pack: &Pack| pack.files(&self.packs)[0].metadata().is_ok_and(|file| file.nlink() > 1);
        let mut wanted = HashSet::new();
        for (file, entry) in &entries {
            let packs = entry.as_ref().map_or(&[][..], |entry| &entry.packs);
            if !is_dated_before(file, horizon) || packs.last().is_some_and(is_lent) {
                wanted.extend(packs.iter().flat_map(|pack| pack.files(&self.packs)));
            }
        }
        let is_wanted = |pack: &Pack| wanted.contains(&pack.files(&self.packs)[0]);
        for (file, entry) in &entries {
            let is_layer =
                entry.as_ref().is_some_and(|entry| !entry.packs.is_empty() && entry.packs.iter().all(is_wanted));
            if !is_layer && is_dated_before(file, horizon) {
                fs::remove_file(file)?;
            }
        }
        let files = fs::read_dir(&self.packs).into_iter().flatten().flatten().map(|file| file.path());
        files.filter(|file| !wanted.contains(file)).try_for_each(|file| remove_tree(&file))
    }

    pub fn clear(&self) -> io::Result<()> {
        remove_tree(&self.entries)?;
        remove_tree(&self.packs)
    }
}
