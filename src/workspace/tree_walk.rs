//! Walks a folder that a job has written. However deep it is, the walk takes no stack and two descriptors, and it
//! follows no link.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags, fstat, openat, statat};

pub(super) const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A name in an open folder.
pub(super) struct Entry<'a> {
    pub folder: BorrowedFd<'a>,
    pub name: &'a OsStr,
    /// From where the walk began.
    pub path: &'a Path,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    /// Into it, if it is a folder.
    Enter,
    Skip,
    Stop,
}

pub(super) trait Visitor {
    fn visit(&mut self, entry: &Entry, kind: FileType) -> io::Result<Next>;

    /// A folder that was to be entered cannot be opened or listed.
    fn unreadable(&mut self, path: &Path, error: io::Error) -> io::Result<()>;

    /// Everything in this folder has been visited.
    fn leave(&mut self, _: &Entry) -> io::Result<()> {
        Ok(())
    }
}

/// A folder on the way to the current one.
struct Level {
    /// Its device and inode, by which it is recognised on the way back up.
    identity: (u64, u64),
    unvisited: Vec<OsString>,
}

/// Visits all that is below `top`, which goes by the name `path`.
pub(super) fn walk(top: OwnedFd, mut path: PathBuf, visitor: &mut impl Visitor) -> io::Result<()> {
    let mut folder = top;
    let Some(first) = list(&folder, &mut path, visitor)? else { return Ok(()) };
    let mut levels = vec![first];
    while let Some(level) = levels.last_mut() {
        if let Some(name) = level.unvisited.pop() {
            path.push(&name);
            // Opening `.` in it takes the permission that the way back through `..` takes too.
            let inner =
                openat(&folder, &name, FOLDER, Mode::empty()).and_then(|it| openat(it, ".", FOLDER, Mode::empty()));
            match inner {
                Ok(inner) => folder = inner,
                Err(error) => {
                    visitor.unreadable(&path, error.into())?;
                    path.pop();
                    continue;
                }
            }
            let Some(inner) = list(&folder, &mut path, visitor)? else { return Ok(()) };
            levels.push(inner);
            continue;
        }
        levels.pop();
        let Some(parent) = levels.last() else { break };
        folder = openat(&folder, "..", FOLDER, Mode::empty())?;
        if identity(&folder)? != parent.identity {
            return Err(io::Error::other("a folder was moved while it was being read"));
        }
        visitor.leave(&Entry { folder: folder.as_fd(), name: path.file_name().unwrap_or_default(), path: &path })?;
        path.pop();
    }
    Ok(())
}

/// Visits the names in one folder. Absent if the visitor stops the walk.
fn list(folder: &OwnedFd, path: &mut PathBuf, visitor: &mut impl Visitor) -> io::Result<Option<Level>> {
    let mut level = Level { identity: identity(folder)?, unvisited: Vec::new() };
    for listed in Dir::read_from(folder)? {
        let listed = match listed {
            Ok(listed) => listed,
            Err(error) => return visitor.unreadable(path, error.into()).map(|()| Some(level)),
        };
        let name = OsStr::from_bytes(listed.file_name().to_bytes());
        if name == "." || name == ".." {
            continue;
        }
        let kind = match listed.file_type() {
            FileType::Unknown => FileType::from_raw_mode(statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode),
            known => known,
        };
        path.push(name);
        match visitor.visit(&Entry { folder: folder.as_fd(), name, path }, kind)? {
            Next::Enter if kind == FileType::Directory => level.unvisited.push(name.to_owned()),
            Next::Enter | Next::Skip => {}
            Next::Stop => return Ok(None),
        }
        path.pop();
    }
    Ok(Some(level))
}

fn identity(folder: &OwnedFd) -> io::Result<(u64, u64)> {
    let stat = fstat(folder)?;
    Ok((stat.st_dev, stat.st_ino))
}
