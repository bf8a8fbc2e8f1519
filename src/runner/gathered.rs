//! All that was read of an ended job, before it is judged.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use super::disabled_lists::LeftList;
use crate::model::{Cause, LogLine, ResultFormat, Signature};
use crate::policy::RunEnding;
use crate::results::Sifted;

#[derive(Default)]
pub(super) struct Gathered {
    pub results: Sifted,
    /// Declared files that are missing, empty, unreadable or not the job's own.
    pub faults: Vec<String>,
    pub result_files: ResultFiles,
    /// Those that could be read.
    pub disabled_lists: Vec<LeftList>,
    pub ending: RunEnding,
    /// The case or the tests that the log ends in.
    pub running: Option<String>,
    pub failed_target: Option<String>,
    pub artifacts: Vec<PathBuf>,
    pub log_causes: Vec<Cause>,
    /// The failed tests that are only echoes of the log's causes.
    pub explained: BTreeSet<Signature>,
    pub excerpt: Vec<LogLine>,
    pub tail: Vec<String>,
}

/// How the reading of the job's `results` went.
#[derive(Default)]
pub(super) struct ResultFiles {
    /// The positions of the entries that were not there, or not whole.
    pub unread: Vec<usize>,
    /// Something was there and could not be read.
    pub has_damage: bool,
    /// When the oldest file with a failed case was written.
    pub oldest_failure: Option<SystemTime>,
    /// The format in which the log itself has a failed case.
    pub failure_in_log: Option<ResultFormat>,
}
