//! How long an attempt may wait to start, and how long its executor may be silent.

use std::time::Duration;

use crate::config::QueueTimeout;
use crate::model::{Attempt, Timestamp, between, brief};

/// Why an executor tells nothing of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Silence {
    /// It may come back by itself, with the job's result.
    OutOfReach,
    /// It will not answer until the operator acts.
    Refusal,
}

/// Why the attempt ends as an error, if it has waited too long. The wait begins when the job is ready to run.
pub fn overdue_in_queue(attempt: &Attempt, limit: QueueTimeout, now: Timestamp) -> Option<String> {
    let QueueTimeout::After(limit) = limit else { return None };
    let is_overdue = attempt.started_at.is_none() && !attempt.is_held && between(attempt.created_at, now) >= limit;
    is_overdue.then(|| format!("it did not start within its `queue_timeout` of {}", brief(limit)))
}

/// Whether to stop asking about a job. That is never before its timeout has ended it, so its devices are free.
pub fn is_past_hope(attempt: &Attempt, timeout: Duration, silence: Silence, now: Timestamp) -> bool {
    let grace = match silence {
        Silence::OutOfReach => Duration::from_secs(24 * 3600),
        Silence::Refusal => Duration::from_secs(5),
    };
    let began = attempt.started_at.or(attempt.placed_at).unwrap_or(attempt.created_at);
    between(began, now) >= timeout.saturating_add(grace)
}
