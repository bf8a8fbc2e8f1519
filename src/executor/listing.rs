//! Searches a checkout in a `work_dir` for the wanted files, through `listing.sh`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::transport::Transport;
use super::{ExecutorError, ExecutorResult};
use crate::config::Globs;
use crate::model::{FileSearch, FolderVisit, FoundFiles, Listed, MOST_NAMES_OUTSIDE, ObstacleKind, file_time};
use crate::script::quote;

/// `enter` is shell that goes to the checkout, and ends the script in silence if it cannot. It runs at least once.
pub async fn find_files(transport: &Transport, enter: &str, wanted: &Globs) -> ExecutorResult<FoundFiles> {
    if wanted.is_empty() {
        return transport.run(enter).await.map(|_| FoundFiles::default());
    }
    let mut search = FileSearch::new(wanted);
    while let Some(visits) = search.next_visits() {
        let calls: String = visits.iter().map(call).collect();
        let script = format!("{enter}\npaths=(-false{})\n{}{calls}", find_tests(wanted), include_str!("listing.sh"));
        let listing = transport.run(&script).await?;
        let mut records = listing.split(|&byte| byte == 0).map_while(Record::parse);
        for visit in visits {
            note_records(&mut search, visit, &mut records)?;
        }
    }
    Ok(search.finish())
}

/// Tests for `find` that take each path that begins as a pattern does, and each folder on the way there.
fn find_tests(wanted: &Globs) -> String {
    let mut tests = String::new();
    for pattern in wanted.patterns() {
        let start = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
        let folders = start.match_indices('/').map(|(slash, _)| format!("./{}", &start[..slash]));
        tests.extend(folders.chain([format!("./{start}*")]).map(|path| format!(" -o -path {}", quote(path))));
    }
    tests
}

fn call(visit: &FolderVisit) -> String {
    // A name need not be UTF-8, and a script must be.
    let bytes: String = visit.path.as_os_str().as_bytes().iter().map(|byte| format!("\\x{byte:02x}")).collect();
    let folder = if bytes.is_empty() { ".".to_owned() } else { format!("./$'{bytes}'") };
    if visit.is_outside() {
        format!("list_outside {folder} {}\n", MOST_NAMES_OUTSIDE + 1)
    } else {
        format!("list_inside {folder}\n")
    }
}

/// Takes one folder's records. If they stop before their end, the folder could not be read.
fn note_records<'a>(
    search: &mut FileSearch<Globs>,
    mut visit: FolderVisit,
    records: &mut impl Iterator<Item = Record<'a>>,
) -> ExecutorResult<()> {
    let mut target = PathBuf::new();
    for Record { kind, size, modified, path } in records {
        let listed = match kind {
            "end" => return Ok(()),
            "target" => {
                target = path.to_owned();
                continue;
            }
            "file" => Listed::File { size, modified },
            "linked-folder" => Listed::LinkedFolder(target.clone()),
            "closed" => Listed::Obstacle(ObstacleKind::UnreadableFolder),
            "special" => Listed::Obstacle(ObstacleKind::SpecialFile),
            "dangling" => Listed::Obstacle(ObstacleKind::DanglingLink),
            "unfollowable" => Listed::Obstacle(ObstacleKind::UnfollowableLink),
            "outside-file" => Listed::Obstacle(ObstacleKind::LinkToOutsideFile),
            "outside-folder" => Listed::Obstacle(ObstacleKind::LinkToOutsideFolder),
            _ => Listed::Obstacle(ObstacleKind::UnreadableFile),
        };
        search.count(&mut visit).map_err(|error| ExecutorError::Refused(error.to_string()))?;
        search.note(&visit, path, listed);
    }
    search.note(&visit, &visit.path, Listed::Obstacle(ObstacleKind::UnreadableFolder));
    Ok(())
}

struct Record<'a> {
    kind: &'a str,
    size: u64,
    modified: SystemTime,
    path: &'a Path,
}

impl<'a> Record<'a> {
    fn parse(record: &'a [u8]) -> Option<Self> {
        let mut fields = record.splitn(4, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let kind = text()?;
        let size = text()?.parse().ok()?;
        // A time before 1970 is as old as any.
        let modified = file_time(text()?).unwrap_or(SystemTime::UNIX_EPOCH);
        let path = Path::new(OsStr::from_bytes(fields.next()?)).strip_prefix(".").ok()?;
        Some(Self { kind, size, modified, path })
    }
}
