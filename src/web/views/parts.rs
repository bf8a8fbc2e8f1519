//! The small shapes that several answers share.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{Attempt, AttemptId, Blame, Cause, CauseKind, Tally, Totals};
use crate::view;

/// How many jobs are in each state.
#[derive(Serialize, JsonSchema)]
pub(super) struct JobCounts {
    passed: usize,
    failed: usize,
    error: usize,
    cancelled: usize,
    skipped: usize,
    blocked: usize,
    running: usize,
    waiting: usize,
}

impl From<Tally> for JobCounts {
    fn from(Tally { passed, failed, error, cancelled, skipped, blocked, running, waiting }: Tally) -> Self {
        Self { passed, failed, error, cancelled, skipped, blocked, running, waiting }
    }
}

/// How many test cases had each result.
#[derive(Serialize, JsonSchema)]
pub(super) struct TestCounts {
    passed: u64,
    failed: u64,
    skipped: u64,
}

impl From<Totals> for TestCounts {
    fn from(Totals { passed, failed, skipped }: Totals) -> Self {
        Self { passed, failed, skipped }
    }
}

/// What a log says went wrong.
#[derive(Serialize, JsonSchema)]
pub(super) struct CauseJson {
    kind: CauseKind,
    /// The kind, for people.
    title: &'static str,
    message: String,
    /// How often it occurred.
    count: u64,
    /// Its place in the source.
    file: Option<String>,
    line: Option<u32>,
    /// That place on GitHub.
    place_url: Option<String>,
    /// An attempt that has it.
    attempt: Option<AttemptId>,
    /// The line of that attempt's log that first shows it.
    log_line: Option<u64>,
    /// Retention has removed that log.
    is_log_gone: bool,
}

impl CauseJson {
    pub fn new(cause: &Cause, blame: Option<&Blame>, seen_in: Option<&Attempt>, place_url: Option<String>) -> Self {
        let there =
            seen_in.iter().flat_map(|attempt| &attempt.report.causes).find(|it| it.signature == cause.signature);
        Self {
            kind: cause.kind,
            title: view::cause_title(cause.kind, blame),
            message: cause.message.clone(),
            count: cause.count,
            file: cause.file.clone(),
            line: cause.line,
            place_url,
            attempt: seen_in.map(|attempt| attempt.id),
            log_line: there.and_then(|cause| cause.log_line),
            is_log_gone: seen_in.is_some_and(view::has_lost_its_files),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Named {
    name: String,
    value: String,
}

pub(super) fn named<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Vec<Named> {
    pairs.into_iter().map(|(name, value)| Named { name: name.clone(), value: value.clone() }).collect()
}
