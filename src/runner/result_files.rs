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

const LOG: &str = "the job's log";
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
    for (position, source) in left.job.results.iter().enumerate() {
        let is_owed = left.owes_result(position);
        let mut reading =
            Reading { source, left, exit, disabled, gathered, is_owed, room: &mut room, case_count: 0, is_whole: true };
        reading.read();
        if !reading.is_whole && (is_owed || left.is_sample()) {
            gathered.result_files.unread.push(position);
        }
        gathered.faults.truncate(MOST_FAULTS);
    }
}

struct Reading<'a> {
    source: &'a ResultSource,
    left: &'a LeftFiles<'a>,
    exit: &'a Exit,
    disabled: &'a DisabledList,
    gathered: &'a mut Gathered,
    /// A rerun need not write all the results anew.
    is_owed: bool,
    /// How many more bytes of result files may be read.
    room: &'a mut u64,
    case_count: usize,
    is_whole: bool,
}

impl Reading<'_> {
    fn read(&mut self) {
        let fault_count = self.gathered.faults.len();
        let name = match self.source.path.patterns() {
            [] => {
                self.read_log();
                LOG.to_owned()
            }
            patterns => {
                let name = patterns.join(", ");
                match self.left.find(&self.source.path) {
                    Ok(found) if !found.files.is_empty() || !found.obstacles.is_empty() => self.read_files(&found),
                    Err(error) if error.kind() != ErrorKind::NotFound => self.refuse(format!("{name}: {error}")),
                    _ => self.miss(format!("{name}: {MISSING}")),
                }
                name
            }
        };
        if self.case_count == 0 && !self.source.format.is_review() && self.gathered.faults.len() == fault_count {
            self.miss(format!("{name}: it holds no test case"));
        }
    }

    fn read_log(&mut self) {
        let log = || File::open(self.left.folder.log());
        match log().map_err(Into::into).and_then(|log| parse(self.source, log)) {
            Ok(parsed) => {
                let in_log = &mut self.gathered.result_files.failure_in_log;
                *in_log = in_log.or(parsed.has_failure().then_some(self.source.format));
                self.count(parsed);
            }
            Err(error) => {
                let format = log().ok().and_then(|log| results::detect(BufReader::new(log)).ok()?);
                let cause = format!("{LOG}: {error:#}");
                if format == Some(self.source.format) { self.refuse(cause) } else { self.miss(cause) }
            }
        }
    }

    fn read_files(&mut self, found: &FoundFiles) {
        let bytes = found.files.iter().fold(0_u64, |bytes, file| bytes.saturating_add(file.size));
        let Some(room) = self.room.checked_sub(bytes) else {
            let patterns = self.source.path.patterns().join(", ");
            let cause = format!("{patterns}: the job's result files are over the limit of {} MiB", MOST_BYTES >> 20);
            return self.refuse(cause);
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
                self.miss(format!("{}: {MISSING}", path.display()));
            }
        }
        let written = found.files.iter().filter(|file| !self.left.is_an_earlier_runs(file));
        let is_own = |file: &&FoundFile| self.source.inherited || !self.left.is_inherited(file);
        let (own, inherited): (Vec<_>, Vec<_>) = written.partition(is_own);
        let has_own = !own.is_empty();
        let mut seen = HashSet::new();
        for file in own.into_iter().filter(|file| seen.insert(&file.direct_path)) {
            match self.parse_file(&file.path) {
                Ok(parsed) => {
                    let oldest = &mut self.gathered.result_files.oldest_failure;
                    *oldest = oldest.iter().copied().chain(parsed.has_failure().then_some(file.modified)).min();
                    self.count(parsed);
                }
                Err(error) => self.cannot_count(format!("{error:#}")),
            }
        }
        for file in inherited {
            let path = file.path.display();
            if has_own && self.may_leave_out(&file.path) {
                self.note(format!("not counted: {path} was there before the steps"));
            } else {
                self.gathered.result_files.has_damage |= has_own;
                self.miss(format!("{path}: {INHERITED}"));
            }
        }
    }

    /// An inherited file that a wildcard took along does no harm, unless leaving it out could hide a failure.
    fn may_leave_out(&self, path: &Path) -> bool {
        let is_clean = |parsed: Parsed| parsed.results.findings.is_empty() && !parsed.has_failure();
        !self.source.path.plain_paths().any(|named| named == path) && self.parse_file(path).is_ok_and(is_clean)
    }

    fn parse_file(&self, path: &Path) -> Result<Parsed> {
        // The workspace's errors name the file themselves.
        let file = workspace::open_file(&self.left.checkout(), path)?;
        let mut parsed = parse(self.source, file).with_context(|| path.display().to_string())?;
        if parsed.results.lacks_endings() {
            parsed.results.add_endings(BufReader::new(File::open(self.left.folder.log())?)).context(LOG)?;
        }
        Ok(parsed)
    }

    fn count(&mut self, parsed: Parsed) {
        self.case_count += parsed.results.cases.len();
        self.gathered.results.add(parsed.results, self.disabled);
    }

    /// For what is not there, and may yet be written by a later step.
    fn miss(&mut self, fault: String) {
        self.is_whole = false;
        self.gathered.faults.extend(self.is_owed.then_some(fault));
    }

    /// For what is there, and cannot be read.
    fn refuse(&mut self, fault: String) {
        self.is_whole = false;
        self.gathered.result_files.has_damage = true;
        self.gathered.faults.push(fault);
    }

    fn cannot_count(&mut self, cause: String) {
        self.is_whole = false;
        self.gathered.result_files.has_damage = true;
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

impl Parsed {
    fn has_failure(&self) -> bool {
        self.results.cases.iter().any(|case| case.status == CaseStatus::Failed)
    }
}

fn parse(source: &ResultSource, file: File) -> Result<Parsed> {
    let size = file.metadata()?.len();
    ensure!(size > 0, "it is empty");
    let turn = (size > LARGE_FILE).then(|| LARGE_READING.lock());
    Ok(Parsed { results: results::read(source.format, BufReader::new(file.take(size)))?, _turn: turn })
}
