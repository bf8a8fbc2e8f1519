//! The files that an ended job left in its checkout, wherever it ran, and which of them it wrote itself.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::config::{Globs, Job};
use crate::executor::{Collected, Folder};
use crate::model::{FoundFile, FoundFiles, Rerun, RerunWork};
use crate::workspace;

/// The last second of 1999. A file gets this date to show that it was there before the steps, and any write undoes it.
/// Unlike a comparison of times, this holds between hosts whose clocks differ.
fn date_of_inherited_files() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(946_684_799)
}

/// Marks the files in a new checkout that would otherwise be taken for the job's results.
pub(super) fn mark_inherited_results(job: &Job, checkout: &Path) -> io::Result<()> {
    for source in job.results.iter().filter(|source| !source.inherited && !source.path.is_empty()) {
        for file in workspace::find_files(checkout, &source.path)?.files {
            match workspace::open_file(checkout, &file.path) {
                // A link that goes out and back in. It is refused after the steps too, as the job's fault.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                opened => opened?.set_modified(date_of_inherited_files())?,
            }
        }
    }
    Ok(())
}

pub(super) struct LeftFiles<'a> {
    pub job: &'a Job,
    pub folder: &'a Folder,
    pub collected: &'a Collected,
    /// Its executor's.
    pub max_log: u64,
    pub rerun: Option<&'a Rerun>,
}

impl LeftFiles<'_> {
    /// A rerun's files are in its workspace, unless that is elsewhere and they have been brought.
    pub fn checkout(&self) -> PathBuf {
        match self.rerun.filter(|_| self.collected.found.is_none()) {
            Some(rerun) => self.folder.beside(&rerun.workspace.tag).checkout(),
            None => self.folder.checkout(),
        }
    }

    /// Whether the attempt only gathers evidence.
    pub fn is_sample(&self) -> bool {
        self.rerun.is_some_and(Rerun::is_sample)
    }

    /// Whether it must leave the entry of the job's `results` at this position.
    pub fn owes_result(&self, position: usize) -> bool {
        self.rerun.is_none_or(|rerun| match &rerun.work {
            RerunWork::LaterSteps { owed_results } => owed_results.contains(&position),
            RerunWork::Cases(_) | RerunWork::Step => false,
        })
    }

    /// Whether the file was in the workspace before this rerun, so that another attempt has answered for it.
    pub fn is_an_earlier_runs(&self, file: &FoundFile) -> bool {
        self.rerun.is_some() && self.collected.started.is_none_or(|started| file.modified < started)
    }

    pub fn find(&self, patterns: &Globs) -> io::Result<FoundFiles> {
        match &self.collected.found {
            Some(elsewhere) => Ok(elsewhere.narrowed_to(patterns)),
            None => workspace::find_files(&self.checkout(), patterns),
        }
    }

    /// Whether the file was there before the steps.
    ///
    /// A step may also unpack an older file from a cache or from another job's artifacts, so for jobs that have those,
    /// any file from before their start counts. Other jobs may bring results from a board whose clock is wrong.
    pub fn is_inherited(&self, file: &FoundFile) -> bool {
        let is_supplied = !self.job.cache.is_empty() || !self.job.needs.is_empty();
        let is_older = self.collected.started.is_some_and(|started| file.modified < started);
        file.modified == date_of_inherited_files() || (is_supplied && is_older)
    }
}
