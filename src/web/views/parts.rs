//! The small shapes that several answers share.

use serde::Serialize;

use crate::model::{Attempt, AttemptId, Blame, Cause, Tally, Totals};
use crate::view;

#[derive(Serialize)]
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

#[derive(Serialize)]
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

#[derive(Serialize)]
pub(super) struct CauseJson {
    kind: &'static str,
    title: &'static str,
    message: String,
    count: u64,
    file: Option<String>,
    line: Option<u32>,
    place_url: Option<String>,
    /// An attempt that has it, and the line of its log.
    attempt: Option<AttemptId>,
    log_line: Option<u64>,
}

impl CauseJson {
    pub fn new(cause: &Cause, blame: Option<&Blame>, seen_in: Option<&Attempt>, place_url: Option<String>) -> Self {
        let there =
            seen_in.iter().flat_map(|attempt| &attempt.report.causes).find(|it| it.signature == cause.signature);
        Self {
            kind: cause.kind.as_str(),
            title: view::cause_title(cause.kind, blame),
            message: cause.message.clone(),
            count: cause.count,
            file: cause.file.clone(),
            line: cause.line,
            place_url,
            attempt: seen_in.map(|attempt| attempt.id),
            log_line: there.and_then(|cause| cause.log_line),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Named {
    name: String,
    value: String,
}

pub(super) fn named<'a>(pairs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Vec<Named> {
    pairs.into_iter().map(|(name, value)| Named { name: name.clone(), value: value.clone() }).collect()
}
