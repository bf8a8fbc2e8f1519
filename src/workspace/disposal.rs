//! Measures and removes what a job has written, however deep its folders are and whatever their modes.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, openat, unlinkat};
use rustix::io::Errno;

use super::tree_walk::{Entry, FOLDER, Next, Visitor, walk};

const READ_AND_ENTER: u32 = 0o500;
const EVERYTHING: u32 = 0o700;

/// The room that the files and folders at or under `path` take. A file with several names counts in part for each.
pub fn size_of(path: &Path) -> u64 {
    let Ok(metadata) = open_up(CWD, path, READ_AND_ENTER) else { return 0 };
    let mut measure = Measure { bytes: room_of(&metadata) };
    if let Ok(top) = openat(CWD, path, FOLDER, Mode::empty()) {
        // What was measured before an error is still the best answer.
        let _ = walk(top, PathBuf::new(), &mut measure);
    }
    measure.bytes
}

/// Removes whatever is at `path`, if anything.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let remove = || {
        if !open_up(CWD, path, EVERYTHING)?.is_dir() {
            return fs::remove_file(path);
        }
        walk(openat(CWD, path, FOLDER, Mode::empty())?, PathBuf::new(), &mut Removal)?;
        fs::remove_dir(path)
    };
    match remove() {
        Err(error) if error.kind() == ErrorKind::NotFound && fs::symlink_metadata(path).is_err() => Ok(()),
        removed => removed,
    }
}

/// Looks at a name without following it, and gives its owner these permissions if it is a folder.
fn open_up(folder: impl AsFd, name: &Path, permissions: u32) -> io::Result<Metadata> {
    let found = File::from(openat(folder, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?);
    let metadata = found.metadata()?;
    if metadata.is_dir() && metadata.mode() & permissions != permissions {
        // By its descriptor, since the name may have become a link. If it fails, so does entering the folder.
        let itself = format!("/proc/self/fd/{}", found.as_raw_fd());
        let _ = fs::set_permissions(itself, Permissions::from_mode(metadata.mode() | permissions));
    }
    Ok(metadata)
}

fn room_of(metadata: &Metadata) -> u64 {
    let room = metadata.len().max(metadata.blocks().saturating_mul(512));
    if metadata.is_dir() { room } else { room / metadata.nlink().max(1) }
}

struct Measure {
    bytes: u64,
}

impl Visitor for Measure {
    fn visit(&mut self, entry: &Entry, _: FileType) -> io::Result<Next> {
        let metadata = open_up(entry.folder, Path::new(entry.name), READ_AND_ENTER);
        self.bytes = self.bytes.saturating_add(metadata.as_ref().map_or(0, room_of));
        Ok(Next::Enter)
    }

    fn unreadable(&mut self, _: &Path, _: io::Error) -> io::Result<()> {
        Ok(())
    }
}

struct Removal;

impl Visitor for Removal {
    fn visit(&mut self, entry: &Entry, kind: FileType) -> io::Result<Next> {
        if kind == FileType::Directory {
            open_up(entry.folder, Path::new(entry.name), EVERYTHING)?;
        } else {
            unlink(entry, AtFlags::empty())?;
        }
        Ok(Next::Enter)
    }

    fn unreadable(&mut self, _: &Path, error: io::Error) -> io::Result<()> {
        Err(error)
    }

    fn leave(&mut self, entry: &Entry) -> io::Result<()> {
        unlink(entry, AtFlags::REMOVEDIR)
    }
}

fn unlink(entry: &Entry, flags: AtFlags) -> io::Result<()> {
    match unlinkat(entry.folder, entry.name, flags) {
        Ok(()) | Err(Errno::NOENT) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
