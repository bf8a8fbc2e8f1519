//! Steers a search of a job's checkout through its links. The caller lists the folders, on whatever host they are.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::found_files::{FoundFile, FoundFiles, Obstacle, ObstacleKind, PathPatterns};

const MOST_ENTRIES: usize = 5_000_000;
const MOST_LINKED_FOLDERS: usize = 10_000;
const MOST_OBSTACLES: usize = 100_000;
/// Of all the paths that are found together.
const MOST_PATH_BYTES: usize = 16 << 20;
/// How many names are looked at behind one link out of the checkout.
pub const MOST_NAMES_OUTSIDE: usize = 100_000;

/// What a listing says of one name.
pub enum Listed {
    /// A regular file, or a link to one in the checkout.
    File {
        size: u64,
        modified: SystemTime,
    },
    /// A link to a folder in the checkout, with that folder's own path.
    LinkedFolder(PathBuf),
    Obstacle(ObstacleKind),
}

/// A folder to list with all that is below it, following no link but the folder's own.
#[derive(Debug, Default)]
pub struct FolderVisit {
    /// Empty for the checkout itself.
    pub path: PathBuf,
    /// Its path without links. Absent for a folder outside the checkout, of which only the names are wanted.
    direct_path: Option<PathBuf>,
    /// Where the links lie that led here.
    links: Vec<PathBuf>,
    names_seen: usize,
}

impl FolderVisit {
    pub fn is_outside(&self) -> bool {
        self.direct_path.is_none()
    }

    /// The rest of its listing would make no difference.
    pub fn is_given_up(&self) -> bool {
        self.is_outside() && self.names_seen > MOST_NAMES_OUTSIDE
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SearchTooLarge {
    #[error("the workspace holds more than {MOST_ENTRIES} files or {MOST_LINKED_FOLDERS} linked folders to search")]
    Searched,
    #[error("more than {MOST_OBSTACLES} matches cannot be read, or the paths that match are over {} MiB", MOST_PATH_BYTES >> 20)]
    Found,
}

/// Every name that the patterns can reach ends up among the files or the obstacles, so none is passed over in silence.
/// The one exception is that `**` takes no link back to a folder that it came through.
pub struct FileSearch<'a, P> {
    patterns: &'a P,
    pending: Vec<FolderVisit>,
    found: FoundFiles,
    entries: usize,
    linked_folders: usize,
    path_bytes: usize,
}

impl<'a, P: PathPatterns> FileSearch<'a, P> {
    pub fn new(patterns: &'a P) -> Self {
        let checkout = FolderVisit { direct_path: Some(PathBuf::new()), ..FolderVisit::default() };
        Self {
            patterns,
            pending: vec![checkout],
            found: FoundFiles::default(),
            entries: 0,
            linked_folders: 0,
            path_bytes: 0,
        }
    }

    /// The folders to list next. The search is over when there are none.
    pub fn next_visits(&mut self) -> Option<Vec<FolderVisit>> {
        Some(std::mem::take(&mut self.pending)).filter(|visits| !visits.is_empty())
    }

    /// Counts a name that the listing came by, whether or not it is noted.
    pub fn count(&mut self, visit: &mut FolderVisit) -> Result<(), SearchTooLarge> {
        self.entries += 1;
        visit.names_seen += 1;
        if visit.is_given_up() {
            self.note_obstacle(&visit.path, ObstacleKind::LinkToUnsearchedFolder);
        }
        if self.entries > MOST_ENTRIES || self.linked_folders > MOST_LINKED_FOLDERS {
            return Err(SearchTooLarge::Searched);
        }
        if self.found.obstacles.len() > MOST_OBSTACLES || self.path_bytes > MOST_PATH_BYTES {
            return Err(SearchTooLarge::Found);
        }
        Ok(())
    }

    /// `path` starts with the visit's.
    pub fn note(&mut self, visit: &FolderVisit, path: &Path, listed: Listed) {
        let Some(direct_folder) = &visit.direct_path else {
            let kind = match listed {
                Listed::Obstacle(ObstacleKind::UnreadableFolder) => ObstacleKind::LinkToUnsearchedFolder,
                _ => ObstacleKind::LinkToOutsideMatch(path.to_owned()),
            };
            return self.note_obstacle(&visit.path, kind);
        };
        let direct_path = direct_folder.join(path.strip_prefix(&visit.path).unwrap_or(path));
        match listed {
            Listed::File { size, modified } if self.patterns.matches(path) => {
                self.path_bytes += path.as_os_str().len();
                self.found.files.push(FoundFile { path: path.to_owned(), direct_path, size, modified });
            }
            Listed::File { .. } => {}
            Listed::LinkedFolder(target) => {
                let links = [&visit.links[..], &[direct_path]].concat();
                let leads_back = links.iter().any(|link| link.starts_with(&target));
                if !leads_back || self.patterns.names_folder(path) {
                    self.enter(FolderVisit { path: path.to_owned(), direct_path: Some(target), links, names_seen: 0 });
                }
            }
            Listed::Obstacle(kind) => {
                if kind == ObstacleKind::LinkToOutsideFolder {
                    self.enter(FolderVisit { path: path.to_owned(), ..FolderVisit::default() });
                }
                self.note_obstacle(path, kind);
            }
        }
    }

    pub fn file_count(&self) -> usize {
        self.found.files.len()
    }

    pub fn finish(mut self) -> FoundFiles {
        self.found.files.sort_by(|one, other| one.path.cmp(&other.path));
        self.found.obstacles.sort_by(|one, other| one.path.cmp(&other.path));
        self.found
    }

    fn enter(&mut self, visit: FolderVisit) {
        if self.patterns.may_match_within(&visit.path) {
            self.linked_folders += 1;
            self.path_bytes += visit.links.iter().map(|link| link.as_os_str().len()).sum::<usize>();
            self.pending.push(visit);
        }
    }

    fn note_obstacle(&mut self, path: &Path, kind: ObstacleKind) {
        let obstacle = Obstacle { path: path.to_owned(), kind };
        if obstacle.concerns(self.patterns) {
            self.path_bytes += path.as_os_str().len();
            self.found.obstacles.push(obstacle);
        }
    }
}
