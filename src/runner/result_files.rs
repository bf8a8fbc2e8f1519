//! Reads a job's `results`. All that each entry names must be there, be the job's own, and be read whole.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use parking_lot::{Mutex, MutexGuard};

use super::gathered::Gathered;
use super::left_files::LeftFiles;
use crate::config::ResultSource;
use crate::executor::Exit;
use crate::model::{CaseStatus, FoundFile, FoundFiles};
use crate::results::{self, DisabledList, Results};
use crate::workspace;

const MISSING: &str = "the job left no such result file";
const INHERITED: &str = "it was there before the steps, so it is not this job's result; \
                         if the job only gathers it, give the result `inherited: true`";

/// Of all of a job's result files together.
const MOST_BYTES: u64 = 512 << 20;

/// A file's cases take several times its size in memory, so only one file above this size is read at a time.
const LARGE_FILE: u64 = 1 << 20;
static LARGE_READING: Mutex<()> = Mutex::new(());

const MOST_FAULTS: usize = 200;

/// Adds the job's cases and findings to `gathered`, or else the faults that say why not.
pub(super) fn read_all(left: &LeftFiles, exit: &Exit, disabled: &DisabledList, gathered: &mut Gathered) {
    let mut room = MOST_BYTES;
    for source in &left.job.results {
        read(Reading { source, left, exit, disabled, gathered, room: &mut room, case_count: 0 });
        gathered.faults.truncate(MOST_FAULTS);
    }
}

fn read(mut reading: Reading) {
    let Reading { source, left, .. } = reading;
    let fault_count = reading.gathered.faults.len();
    let name = match source.path.patterns() {
        [] => {
            let name = "the job's log";
            let read = File::open(left.folder.log()).map_err(Into::into).and_then(|log| parse(source, log));
            match read {
                Ok(parsed) => reading.count(parsed),
                Err(error) => reading.gathered.faults.push(format!("{name}: {error:#}")),
            }
            name.to_owned()
        }
        patterns => {
            let name = patterns.join(", ");
            match left.find(&source.path) {
                Ok(found) if !found.files.is_empty() || !found.obstacles.is_empty() => reading.read_files(&found),
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    reading.gathered.faults.push(format!("{name}: {error}"));
                }
                _ => reading.gathered.faults.push(format!("{name}: {MISSING}")),
            }
            name
        }
    };
    if reading.case_count == 0 && !source.format.is_review() && reading.gathered.faults.len() == fault_count {
        reading.gathered.faults.push(format!("{name}: it holds no test case"));
    }
}

struct Reading<'a> {
    source: &'a ResultSource,
    left: &'a LeftFiles<'a>,
    exit: &'a Exit,
    disabled: &'a DisabledList,
    gathered: &'a mut Gathered,
    /// How many more bytes of result files may be read.
    room: &'a mut u64,
    case_count: usize,
}

impl Reading<'_> {
    fn read_files(&mut self, found: &FoundFiles) {
        let bytes = found.files.iter().fold(0_u64, |bytes, file| bytes.saturating_add(file.size));
        let Some(room) = self.room.checked_sub(bytes) else {
            let patterns = self.source.path.patterns().join(", ");
            let cause = format!("{patterns}: the job's result files are over the limit of {} MiB", MOST_BYTES >> 20);
            return self.gathered.faults.push(cause);
        };
        *self.room = room;
        let mut obstacles = found.obstacles.clone();
        obstacles.dedup_by(|one, other| one.path == other.path);
        for obstacle in obstacles {
            self.cannot_count(obstacle.to_string());
        }
        for path in self.source.path.plain_paths() {
            let is_obstructed = found.obstacles.iter().any(|obstacle| path.starts_with(&obstacle.path));
            if !is_obstructed && !found.files.iter().any(|file| file.path == path) {
                self.gathered.faults.push(format!("{}: {MISSING}", path.display()));
            }
        }
        let is_own = |file: &&FoundFile| self.source.inherited || !self.left.is_inherited(file);
        let (own, inherited): (Vec<_>, Vec<_>) = found.files.iter().partition(is_own);
        let has_own = !own.is_empty();
        let mut seen = HashSet::new();
        for file in own.into_iter().filter(|file| seen.insert(&file.direct_path)) {
            match self.parse_file(&file.path) {
                Ok(parsed) => self.count(parsed),
                Err(error) => self.cannot_count(format!("{error:#}")),
            }
        }
        for file in inherited {
            let path = file.path.display();
            if has_own && self.may_leave_out(&file.path) {
                self.note(format!("not counted: {path} was there before the steps"));
            } else {
                self.gathered.faults.push(format!("{path}: {INHERITED}"));
            }
        }
    }

    /// An inherited file that a wildcard took along does no harm, unless leaving it out could hide a failure.
    fn may_leave_out(&self, path: &Path) -> bool {
        let is_clean = |Parsed { results, .. }| {
            results.findings.is_empty() && results.cases.iter().all(|case| case.status != CaseStatus::Failed)
        };
        !self.source.path.plain_paths().any(|named| named == path) && self.parse_file(path).is_ok_and(is_clean)
    }

    fn parse_file(&self, path: &Path) -> Result<Parsed> {
        // The workspace's errors name the file themselves.
        let file = workspace::open_file(&self.left.folder.checkout(), path)?;
        parse(self.source, file).with_context(|| path.display().to_string())
    }

    fn count(&mut self, parsed: Parsed) {
        self.case_count += parsed.results.cases.len();
        self.gathered.results.add(parsed.results, self.disabled);
    }

    fn cannot_count(&mut self, cause: String) {
        if *self.exit == Exit::Success {
            self.gathered.faults.push(cause);
        } else {
            // The failed step is the cause, but the totals lack this file's cases.
            self.note(format!("not counted: {cause}"));
        }
    }

    fn note(&mut self, note: String) {
        self.gathered.results.note(note);
    }
}

struct Parsed {
    results: Results,
    /// For a large file. It is dropped last.
    _turn: Option<MutexGuard<'static, ()>>,
}

fn parse(source: &ResultSource, file: File) -> Result<Parsed> {
    let size = file.metadata()?.len();
    ensure!(size > 0, "it is empty");
    let turn = (size > LARGE_FILE).then(|| LARGE_READING.lock());
    Ok(Parsed { results: results::read(source.format, BufReader::new(file.take(size)))?, _turn: turn })
}
