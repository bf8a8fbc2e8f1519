//! All that was read of an ended job, before it is judged.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::model::{Cause, LogLine, Signature};
use crate::results::Sifted;

#[derive(Default)]
pub(super) struct Gathered {
    pub results: Sifted,
    /// Declared files that are missing, empty, unreadable or not the job's own.
    pub faults: Vec<String>,
    pub artifacts: Vec<PathBuf>,
    pub log_causes: Vec<Cause>,
    /// The failed tests that are only echoes of the log's causes.
    pub explained: BTreeSet<Signature>,
    pub excerpt: Vec<LogLine>,
    pub tail: Vec<String>,
}
