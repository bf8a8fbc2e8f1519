//! What a round needs of the runner in order to move along.

use std::sync::Arc;

use anyhow::Result;

use super::ledger::Ledger;
use crate::model::{Attempt, AttemptId, JobName, Plan, Round, Timestamp};

/// Where a round's changes go.
pub trait AttemptSink {
    /// Stores a new attempt, and gives it its id.
    fn add(&mut self, job: &JobName, attempt: Attempt) -> Result<Attempt>;
    fn save(&mut self, attempt: &Attempt) -> Result<()>;
    /// Asks the machine that has the attempt to stop it. False if none has it.
    fn stop(&mut self, attempt: AttemptId) -> bool;
    /// Has the attempt stopped if it turns out to be still in its executor's queue.
    fn withdraw(&mut self, attempt: AttemptId);
    fn end(&mut self, round: &Round, now: Timestamp) -> Result<()>;
    /// That of the round's repository. Absent for `autotester run`.
    fn ledger(&self, plan: &Plan) -> Result<Option<Arc<dyn Ledger>>>;
}
