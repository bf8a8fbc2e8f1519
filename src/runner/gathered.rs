//! All that was read of an ended job, before it is judged.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::model::{Cause, DisabledTest, LogLine, Signature};
use crate::results::Results;

#[derive(Default)]
pub(super) struct Gathered {
    /// Absent when no result was read.
    pub results: Option<Results>,
    /// Declared files that are missing, empty, unreadable or not the job's own.
    pub faults: Vec<String>,
    pub excused: Vec<DisabledTest>,
    pub revived: Vec<String>,
    pub artifacts: Vec<PathBuf>,
    pub log_causes: Vec<Cause>,
    /// The failed tests that are only echoes of the log's causes.
    pub explained: BTreeSet<Signature>,
    pub excerpt: Vec<LogLine>,
    pub tail: Vec<String>,
}
