//! Reads one entry of a job's `results`. All that it names must be there, be the job's own, and be read whole.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::gathered::Gathered;
use super::left_files::LeftFiles;
use crate::config::ResultSource;
use crate::executor::Exit;
use crate::model::{CaseStatus, FoundFile, FoundFiles};
use crate::results::{self, Results};
use crate::workspace;

const MISSING: &str = "the job left no such result file";
const INHERITED: &str = "it was there before the steps, so it is not this job's result; \
                         if the job only gathers it, give the result `inherited: true`";

/// Adds the source's cases and findings to `gathered`, or else a fault that says why not.
pub(super) fn read(source: &ResultSource, left: &LeftFiles, exit: &Exit, gathered: &mut Gathered) {
    let fault_count = gathered.faults.len();
    let mut reading = Reading { source, left, exit, gathered, case_count: 0 };
    let name = match source.path.patterns() {
        [] => {
            let name = "the job's log";
            let read = File::open(left.folder.log()).map_err(Into::into).and_then(|log| parse(source, log));
            match read {
                Ok(results) => reading.count(results),
                Err(error) => reading.gathered.faults.push(format!("{name}: {error:#}")),
            }
            name.to_owned()
        }
        patterns => {
            let name = patterns.join(", ");
            match left.find(&source.path) {
                Ok(found) if !found.files.is_empty() || !found.obstacles.is_empty() => reading.read_all(&found),
                Err(error) if error.kind() != ErrorKind::NotFound => {
                    reading.gathered.faults.push(format!("{name}: {error}"));
                }
                _ => reading.gathered.faults.push(format!("{name}: {MISSING}")),
            }
            name
        }
    };
    if reading.case_count == 0 && !source.format.is_review() && gathered.faults.len() == fault_count {
        gathered.faults.push(format!("{name}: it holds no test case"));
    }
}

struct Reading<'a> {
    source: &'a ResultSource,
    left: &'a LeftFiles<'a>,
    exit: &'a Exit,
    gathered: &'a mut Gathered,
    case_count: usize,
}

impl Reading<'_> {
    fn read_all(&mut self, found: &FoundFiles) {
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
                Ok(results) => self.count(results),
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
        let is_clean = |results: Results| {
            results.findings.is_empty() && results.cases.iter().all(|case| case.status != CaseStatus::Failed)
        };
        !self.source.path.plain_paths().any(|named| named == path) && self.parse_file(path).is_ok_and(is_clean)
    }

    fn parse_file(&self, path: &Path) -> Result<Results> {
        // The workspace's errors name the file themselves.
        let file = workspace::open_file(&self.left.folder.checkout(), path)?;
        parse(self.source, file).with_context(|| path.display().to_string())
    }

    fn count(&mut self, results: Results) {
        self.case_count += results.cases.len();
        self.gathered.results.get_or_insert_default().append(results);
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
        self.gathered.results.get_or_insert_default().notes.push(note);
    }
}

fn parse(source: &ResultSource, file: File) -> Result<Results> {
    ensure!(file.metadata()?.len() > 0, "it is empty");
    Ok(results::read(source.format, BufReader::new(file))?)
}
