//! Lists the files in a job's checkout that match its patterns. It reads names only; `hostile` opens the files.

use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::hostile::{open_file, open_root};
use crate::model::{FileSearch, FolderVisit, FoundFiles, Listed, ObstacleKind, PathPatterns};

const MAX_MATCHES: usize = 100_000;

/// The files that match, also behind linked folders, and whatever kept a match from being read.
pub fn find_files(root: &Path, patterns: &impl PathPatterns) -> io::Result<FoundFiles> {
    open_root(root)?;
    let mut lister = Lister { root, real_root: root.canonicalize()?, patterns, search: FileSearch::new(patterns) };
    while let Some(visits) = lister.search.next_visits() {
        for visit in visits {
            lister.list(visit)?;
        }
    }
    Ok(lister.search.finish())
}

struct Lister<'a, P> {
    root: &'a Path,
    real_root: PathBuf,
    patterns: &'a P,
    search: FileSearch<'a, P>,
}

impl<P: PathPatterns> Lister<'_, P> {
    fn list(&mut self, mut visit: FolderVisit) -> io::Result<()> {
        let root = self.root;
        let patterns = self.patterns;
        let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
        let is_worth_a_look = |entry: &DirEntry| {
            let is_folder = entry.file_type().is_dir();
            entry.file_name() != ".git" && (!is_folder || patterns.may_match_within(&relative(entry.path())))
        };
        for entry in WalkDir::new(root.join(&visit.path)).min_depth(1).into_iter().filter_entry(is_worth_a_look) {
            self.search.count(&mut visit).map_err(io::Error::other)?;
            if visit.is_given_up() {
                break;
            }
            match entry {
                Ok(entry) => {
                    let path = relative(entry.path());
                    let may_be_folder = entry.path_is_symlink() && patterns.may_match_within(&path);
                    if !entry.file_type().is_dir() && (may_be_folder || patterns.matches(&path)) {
                        let listed = self.describe(&entry, &path);
                        self.search.note(&visit, &path, listed);
                    }
                }
                Err(error) => {
                    let folder = error.path().map_or_else(|| visit.path.clone(), relative);
                    self.search.note(&visit, &folder, Listed::Obstacle(ObstacleKind::UnreadableFolder));
                }
            }
            if self.search.file_count() > MAX_MATCHES {
                return Err(io::Error::other(format!("more than {MAX_MATCHES} files match")));
            }
        }
        Ok(())
    }

    fn describe(&self, entry: &DirEntry, path: &Path) -> Listed {
        if !entry.path_is_symlink() {
            return describe_file(entry.metadata().ok());
        }
        let Ok(target) = entry.path().canonicalize() else {
            let is_dangling = open_file(self.root, path).is_err_and(|error| error.kind() == ErrorKind::NotFound);
            let kind = if is_dangling { ObstacleKind::DanglingLink } else { ObstacleKind::UnfollowableLink };
            return Listed::Obstacle(kind);
        };
        match (target.strip_prefix(&self.real_root), target.is_dir()) {
            (Ok(inside), true) => Listed::LinkedFolder(inside.to_owned()),
            (Ok(_), false) => describe_file(fs::metadata(&target).ok()),
            (Err(_), true) => Listed::Obstacle(ObstacleKind::LinkToOutsideFolder),
            (Err(_), false) => Listed::Obstacle(ObstacleKind::LinkToOutsideFile),
        }
    }
}

fn describe_file(metadata: Option<Metadata>) -> Listed {
    match metadata.and_then(|metadata| Some((metadata.modified().ok()?, metadata))) {
        Some((modified, metadata)) if metadata.is_file() => Listed::File { size: metadata.len(), modified },
        Some(_) => Listed::Obstacle(ObstacleKind::SpecialFile),
        None => Listed::Obstacle(ObstacleKind::UnreadableFile),
    }
}
