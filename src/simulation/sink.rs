//! Where a simulated round's changes go.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::storage::Storage;
use crate::engine::{AttemptSink, Ledger};
use crate::model::{Attempt, AttemptId, JobName, Plan, Round, Timestamp};

pub struct Sink<'a> {
    pub storage: &'a dyn Storage,
    pub ledger: &'a Arc<dyn Ledger>,
    /// The attempts that machines have.
    pub held: Vec<AttemptId>,
    pub stopping: &'a mut BTreeSet<AttemptId>,
    pub last_attempt: &'a mut u64,
}

impl AttemptSink for Sink<'_> {
    fn add(&mut self, job: &JobName, attempt: Attempt) -> Result<Attempt> {
        let attempt = self.storage.add_attempt(job, attempt);
        *self.last_attempt = attempt.id.0;
        Ok(attempt)
    }

    fn save(&mut self, attempt: &Attempt) -> Result<()> {
        self.storage.save_attempt(attempt);
        Ok(())
    }

    fn stop(&mut self, attempt: AttemptId) -> bool {
        let is_held = self.held.contains(&attempt);
        self.stopping.extend(is_held.then_some(attempt));
        is_held
    }

    /// A simulated attempt that is stored as queued is so.
    fn withdraw(&mut self, attempt: AttemptId) {
        self.stop(attempt);
    }

    fn end(&mut self, round: &Round, now: Timestamp) -> Result<()> {
        self.storage.end_round(round, now);
        Ok(())
    }

    fn ledger(&self, _: &Plan) -> Result<Option<Arc<dyn Ledger>>> {
        Ok(Some(self.ledger.clone()))
    }
}
