//! What the order of starts knows of a job's past.

use std::time::Duration;

use super::ids::{JobName, PullNumber};

/// How a job ended in one earlier round.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobOutcome {
    pub job: JobName,
    pub pull: Option<PullNumber>,
    pub has_failed: bool,
    /// All its attempts together.
    pub took: Duration,
}
