//! Files in a folder that a job has written, where any name may be a link, a FIFO or a device.
//!
//! Paths are opened one component at a time from the root's descriptor, so a process that outlived
//! its job gains nothing by swapping a folder for a link meanwhile.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, mkdirat, openat, readlinkat, statat, unlinkat};
use rustix::io::Errno;

const MAX_LINKS: usize = 40;
const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);

/// Opens a regular file for reading, following only links that stay inside `root`.
pub fn open_file(root: &Path, relative: &Path) -> io::Result<File> {
    resolve(root, relative, Goal::File).map(File::from).map_err(|error| about(relative, &error))
}

pub fn read_file(root: &Path, relative: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open_file(root, relative)?;
    let mut bytes = Vec::new();
    if file.metadata()?.len() > limit || file.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64 > limit {
        return Err(about(relative, &over_limit(limit)));
    }
    Ok(bytes)
}

/// Copies at most `limit` bytes in all, and says how many. A link arrives as a copy of the file that it leads to.
pub fn copy_files(from_root: &Path, to_root: &Path, relative: &[PathBuf], limit: u64) -> io::Result<u64> {
    fs::create_dir_all(to_root)?;
    let mut copied = 0;
    for path in relative {
        let source = open_file(from_root, path)?;
        let copy = || {
            let metadata = source.metadata()?;
            if metadata.len() > limit - copied {
                return Err(over_limit(limit));
            }
            let mode = if metadata.mode() & 0o100 == 0 { 0o644 } else { 0o755 };
            let mut copy = create(to_root, path, Mode::from_raw_mode(mode))?;
            let size = io::copy(&mut (&source).take(metadata.len()), &mut copy)?;
            copy.set_modified(metadata.modified()?)?;
            Ok(size)
        };
        copied += copy().map_err(|error| about(path, &error))?;
    }
    Ok(copied)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Goal {
    /// A regular file to read.
    File,
    /// A folder to write in, which is made if need be.
    Folder,
}

/// Opens a path one component at a time, following only links that stay inside `root`.
fn resolve(root: &Path, relative: &Path, goal: Goal) -> io::Result<OwnedFd> {
    let parts = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<OsString>>();
    let leads_out = || io::Error::new(ErrorKind::PermissionDenied, "it is or follows a link out of the workspace");
    let not_a_file = || io::Error::new(ErrorKind::InvalidInput, "it is not a regular file");
    let mut folders = vec![open_root(root)?];
    let mut ahead = parts(relative);
    let mut links = 0;
    while let Some(name) = ahead.pop() {
        if name == ".." {
            folders.pop();
        }
        let folder = folders.last().filter(|_| name != "/").ok_or_else(leads_out)?;
        if name == ".." || name == "." {
            continue;
        }
        if goal == Goal::Folder {
            match mkdirat(folder, &name, Mode::from_raw_mode(0o755)) {
                Ok(()) | Err(Errno::EXIST) => {}
                Err(error) => return Err(error.into()),
            }
        }
        match FileType::from_raw_mode(statat(folder, &name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode) {
            FileType::Directory => folders.push(open_folder(folder, &name)?),
            FileType::Symlink if links == MAX_LINKS => return Err(Errno::LOOP.into()),
            FileType::Symlink => {
                links += 1;
                let target = readlinkat(folder, &name, Vec::new())?;
                let target = Path::new(OsStr::from_bytes(target.as_bytes()));
                // Build tools like to link by absolute path.
                let inside = target.strip_prefix(root.canonicalize()?).or(target.strip_prefix(root));
                if target.is_absolute() {
                    folders.truncate(1);
                    ahead.extend(parts(inside.map_err(|_| leads_out())?));
                } else {
                    ahead.extend(parts(target));
                }
            }
            _ if goal == Goal::Folder => return Err(not_a_folder(&name)),
            FileType::RegularFile if ahead.is_empty() => {
                // It may have become a FIFO since, and opening one would wait for ever.
                let file = File::from(openat(folder, &name, NO_LINK | OFlags::NONBLOCK, Mode::empty())?);
                return if file.metadata()?.is_file() { Ok(file.into()) } else { Err(not_a_file()) };
            }
            _ => break,
        }
    }
    folders.pop().filter(|_| goal == Goal::Folder).ok_or_else(not_a_file)
}

/// Replaces whatever has the name, rather than writing through it.
fn create(root: &Path, relative: &Path, mode: Mode) -> io::Result<File> {
    let is_plain = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let name = relative.file_name().filter(|_| is_plain).ok_or_else(|| io::Error::other("it is not a plain path"))?;
    let folder = resolve(root, relative.parent().unwrap_or(relative), Goal::Folder)?;
    match unlinkat(&folder, name, AtFlags::empty()) {
        Ok(()) | Err(Errno::NOENT) => {}
        Err(error) => return Err(error.into()),
    }
    Ok(openat(&folder, name, NO_LINK | OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL, mode)?.into())
}

pub(super) fn open_root(root: &Path) -> io::Result<OwnedFd> {
    // A trailing slash would make the system follow a link.
    open_folder(CWD, root.components().collect::<PathBuf>().as_os_str())
}

fn open_folder(parent: impl AsFd, name: &OsStr) -> io::Result<OwnedFd> {
    openat(parent, name, NO_LINK | OFlags::DIRECTORY, Mode::empty()).map_err(|error| match error {
        Errno::LOOP | Errno::NOTDIR => not_a_folder(name),
        error => error.into(),
    })
}

fn not_a_folder(name: &OsStr) -> io::Error {
    io::Error::other(format!("{} is a link or a file, not a folder", name.display()))
}

fn over_limit(limit: u64) -> io::Error {
    io::Error::new(ErrorKind::FileTooLarge, format!("over the limit of {}", indicatif::HumanBytes(limit)))
}

fn about(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
