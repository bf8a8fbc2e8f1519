//! What a search of a job's checkout has found, and what was in its way.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Patterns over the paths in a checkout.
pub trait PathPatterns {
    fn matches(&self, path: &Path) -> bool;

    /// False only if nothing below the folder can match.
    fn may_match_within(&self, folder: &Path) -> bool;

    /// Whether a pattern leads into the folder without the help of `**`.
    fn names_folder(&self, folder: &Path) -> bool;
}

/// Both lists are sorted by path.
#[derive(Clone, Debug, Default)]
pub struct FoundFiles {
    pub files: Vec<FoundFile>,
    pub obstacles: Vec<Obstacle>,
}

impl FoundFiles {
    /// The part that concerns these patterns.
    pub fn narrowed_to(&self, patterns: &impl PathPatterns) -> Self {
        Self {
            files: self.files.iter().filter(|file| patterns.matches(&file.path)).cloned().collect(),
            obstacles: self.obstacles.iter().filter(|obstacle| obstacle.concerns(patterns)).cloned().collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct FoundFile {
    pub path: PathBuf,
    /// Its path without linked folders, which is the same however the file was reached.
    pub direct_path: PathBuf,
    pub size: u64,
    /// By the clock of the file system on which the job ran.
    pub modified: SystemTime,
}

/// Something that may be, or may hide, a wanted file, and that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    /// Empty for the checkout itself.
    pub path: PathBuf,
    pub kind: ObstacleKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObstacleKind {
    UnreadableFile,
    UnreadableFolder,
    /// A FIFO, a socket or a device.
    SpecialFile,
    /// It stays in the checkout, and leads to nothing there.
    DanglingLink,
    /// It leaves the checkout and leads to nothing that can be seen, or it goes round in a circle.
    UnfollowableLink,
    LinkToOutsideFile,
    LinkToOutsideFolder,
    /// A link to a folder outside, with a file behind it that has this path and is never shown.
    LinkToOutsideMatch(PathBuf),
    /// A link to a folder outside that is too large to search, or partly closed.
    LinkToUnsearchedFolder,
}

impl Obstacle {
    pub fn concerns(&self, patterns: &impl PathPatterns) -> bool {
        use ObstacleKind as Kind;
        let path = &self.path;
        match &self.kind {
            Kind::UnreadableFile | Kind::SpecialFile | Kind::DanglingLink | Kind::LinkToOutsideFile => {
                patterns.matches(path)
            }
            Kind::UnfollowableLink | Kind::LinkToOutsideFolder => patterns.matches(path) || patterns.names_folder(path),
            Kind::LinkToOutsideMatch(hidden) => patterns.matches(hidden),
            Kind::UnreadableFolder | Kind::LinkToUnsearchedFolder => {
                path.as_os_str().is_empty() || patterns.may_match_within(path)
            }
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use ObstacleKind as Kind;
        let cause = match self.kind {
            Kind::UnreadableFile => "the file may not be read",
            Kind::UnreadableFolder => "the folder cannot be read, and may hold files that match",
            Kind::SpecialFile => "it is not a regular file",
            Kind::DanglingLink | Kind::UnfollowableLink => "it is a link that leads to nothing in the workspace",
            Kind::LinkToOutsideFile | Kind::LinkToOutsideFolder => "it is a link out of the workspace",
            Kind::LinkToOutsideMatch(_) => "it is a link out of the workspace, and files behind it match",
            Kind::LinkToUnsearchedFolder => "it is a link out of the workspace, and files behind it may match",
        };
        let path = if self.path.as_os_str().is_empty() { Path::new("the checkout") } else { &self.path };
        write!(f, "{}: {cause}", path.display())
    }
}

/// Reads seconds since 1970 with a fraction, as `stat` and `find` print them.
pub fn file_time(text: &str) -> Option<SystemTime> {
    let (seconds, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let nanoseconds = format!("{fraction:0<9.9}").parse().ok()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.parse().ok()?, nanoseconds))
}
