//! Lists the files in a job's checkout that match its patterns. It reads names only; `hostile` opens the files.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode, OFlags, openat};

use super::hostile::{open_file, open_root};
use super::tree_walk::{Entry, FOLDER, Next, Visitor, walk};
use crate::model::{FileSearch, FolderVisit, FoundFiles, Listed, ObstacleKind, PathPatterns};

const MAX_MATCHES: usize = 100_000;

/// Each name's whole path is matched, so the work grows with the square of the depth.
const LONGEST_PATH: usize = 64 << 10;

/// The files that match, also behind linked folders, and whatever kept a match from being read.
pub fn find_files(root: &Path, patterns: &impl PathPatterns) -> io::Result<FoundFiles> {
    open_root(root)?;
    let real_root = root.canonicalize()?;
    let mut search = FileSearch::new(patterns);
    while let Some(visits) = search.next_visits() {
        for visit in visits {
            let path = visit.path.clone();
            let mut lister = Lister { root, real_root: &real_root, patterns, search: &mut search, visit };
            // The final dot has the system follow the link that leads to this folder.
            match openat(CWD, root.join(&path).join("."), FOLDER, Mode::empty()) {
                Ok(top) => walk(top, path, &mut lister)?,
                Err(error) => lister.unreadable(&path, error.into())?,
            }
        }
    }
    Ok(search.finish())
}

struct Lister<'a, 's, P> {
    root: &'a Path,
    real_root: &'a Path,
    patterns: &'a P,
    search: &'s mut FileSearch<'a, P>,
    visit: FolderVisit,
}

impl<P: PathPatterns> Visitor for Lister<'_, '_, P> {
    fn visit(&mut self, entry: &Entry, kind: FileType) -> io::Result<Next> {
        let path = entry.path;
        if entry.name == ".git" || kind == FileType::Directory && !self.patterns.may_match_within(path) {
            return Ok(Next::Skip);
        }
        self.search.count(&mut self.visit).map_err(io::Error::other)?;
        if self.visit.is_given_up() {
            return Ok(Next::Stop);
        }
        if path.as_os_str().len() > LONGEST_PATH {
            return Err(io::Error::other(format!("a path is longer than {} KiB", LONGEST_PATH >> 10)));
        }
        let listed = match kind {
            FileType::Directory => return Ok(Next::Enter),
            FileType::Symlink if self.patterns.may_match_within(path) || self.patterns.matches(path) => {
                self.describe_link(path)
            }
            _ if self.patterns.matches(path) => describe_file(metadata_of(entry).ok()),
            _ => return Ok(Next::Skip),
        };
        self.search.note(&self.visit, path, listed);
        if self.search.file_count() > MAX_MATCHES {
            return Err(io::Error::other(format!("more than {MAX_MATCHES} files match")));
        }
        Ok(Next::Skip)
    }

    fn unreadable(&mut self, path: &Path, _: io::Error) -> io::Result<()> {
        self.search.count(&mut self.visit).map_err(io::Error::other)?;
        self.search.note(&self.visit, path, Listed::Obstacle(ObstacleKind::UnreadableFolder));
        Ok(())
    }
}

impl<P: PathPatterns> Lister<'_, '_, P> {
    fn describe_link(&self, path: &Path) -> Listed {
        let Ok(target) = self.root.join(path).canonicalize() else {
            let is_dangling = open_file(self.root, path).is_err_and(|error| error.kind() == ErrorKind::NotFound);
            let kind = if is_dangling { ObstacleKind::DanglingLink } else { ObstacleKind::UnfollowableLink };
            return Listed::Obstacle(kind);
        };
        match (target.strip_prefix(self.real_root).map(PathBuf::from), target.is_dir()) {
            (Ok(inside), true) => Listed::LinkedFolder(inside),
            (Ok(_), false) => describe_file(fs::metadata(&target).ok()),
            (Err(_), true) => Listed::Obstacle(ObstacleKind::LinkToOutsideFolder),
            (Err(_), false) => Listed::Obstacle(ObstacleKind::LinkToOutsideFile),
        }
    }
}

fn metadata_of(entry: &Entry) -> io::Result<Metadata> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    File::from(openat(entry.folder, entry.name, flags, Mode::empty())?).metadata()
}

fn describe_file(metadata: Option<Metadata>) -> Listed {
    match metadata.and_then(|metadata| Some((metadata.modified().ok()?, metadata))) {
        Some((modified, metadata)) if metadata.is_file() => Listed::File { size: metadata.len(), modified },
        Some(_) => Listed::Obstacle(ObstacleKind::SpecialFile),
        None => Listed::Obstacle(ObstacleKind::UnreadableFile),
    }
}
