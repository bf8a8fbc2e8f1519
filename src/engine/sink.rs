//! What a round needs of the runner in order to move along.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::ledger::Ledger;
use crate::model::{Attempt, AttemptId, Inputs, JobName, Plan, Round, RoundId, RoundJob, Timestamp};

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
    /// The latest rounds of the plan's repository that ran a job with this identity themselves, or are about to.
    fn rounds_that_ran(&self, plan: &Plan, inputs: &Inputs) -> Result<Vec<Round>>;
    /// How long a pass stays fresh in the plan's repository; absent for ever.
    fn fresh_for(&self, plan: &Plan) -> Result<Option<Duration>>;
    fn has_artifacts(&self, pass: &Attempt) -> bool;
    /// Stores that the job has taken the attempts of another round.
    fn keep(&mut self, round: RoundId, job: &RoundJob) -> Result<()>;
}
