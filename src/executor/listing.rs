//! Searches a checkout in a `work_dir` for the wanted files, through `listing.sh`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::error::{ExecutorError, ExecutorResult};
use super::shell::{self, Script};
use super::transport::Transport;
use crate::config::Globs;
use crate::model::{FileSearch, FolderVisit, FoundFiles, Listed, MOST_NAMES_OUTSIDE, ObstacleKind, file_time};

/// `enter` is shell that goes to the checkout, and ends the script in silence if it cannot. It runs at least once.
pub async fn find_files(transport: &Transport, enter: &Script, wanted: &Globs) -> ExecutorResult<FoundFiles> {
    if wanted.is_empty() {
        return transport.run(enter).await.map(|_| FoundFiles::default());
    }
    let mut search = FileSearch::new(wanted);
    while let Some(visits) = search.next_visits() {
        let script = Script::default().then(enter).set_list("paths", find_tests(wanted)).include(shell::LISTING);
        let script = visits.iter().fold(script, list);
        let listing = transport.run(&script).await?;
        let mut records = listing.split(|&byte| byte == 0).map_while(ListingRecord::parse);
        for visit in visits {
            note_records(&mut search, visit, &mut records)?;
        }
    }
    Ok(search.finish())
}

/// Tests for `find` that take each path that begins as a pattern does, and each folder on the way there.
fn find_tests(wanted: &Globs) -> Vec<String> {
    let mut tests = vec!["-false".to_owned()];
    for pattern in wanted.patterns() {
        let start = pattern.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
        let folders = start.match_indices('/').map(|(slash, _)| format!("./{}", &start[..slash]));
        tests.extend(folders.chain([format!("./{start}*")]).flat_map(|path| ["-o".into(), "-path".into(), path]));
    }
    tests
}

fn list(script: Script, visit: &FolderVisit) -> Script {
    let here = Path::new(".");
    let folder = if visit.path.as_os_str().is_empty() { here.to_owned() } else { here.join(&visit.path) };
    if visit.is_outside() {
        script.call_on_path("list_outside", &folder, &[(MOST_NAMES_OUTSIDE + 1).to_string()])
    } else {
        script.call_on_path("list_inside", &folder, &[])
    }
}

/// Takes one folder's records. If they stop before their end, the folder could not be read.
fn note_records<'a>(
    search: &mut FileSearch<Globs>,
    mut visit: FolderVisit,
    records: &mut impl Iterator<Item = ListingRecord<'a>>,
) -> ExecutorResult<()> {
    let mut target = PathBuf::new();
    for ListingRecord { kind, size, modified, path } in records {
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

struct ListingRecord<'a> {
    kind: &'a str,
    size: u64,
    modified: SystemTime,
    path: &'a Path,
}

impl<'a> ListingRecord<'a> {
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
