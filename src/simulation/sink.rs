//! Where a simulated round's changes go.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::sabotage::Sabotage;
use super::site::STALE_AFTER;
use super::storage::Storage;
use crate::engine::{AttemptSink, Ledger};
use crate::model::{Attempt, AttemptId, Inputs, JobName, Plan, Round, RoundId, RoundJob, Timestamp};

pub struct Sink<'a> {
    pub storage: &'a dyn Storage,
    pub ledger: &'a Arc<dyn Ledger>,
    /// The attempts that machines have.
    pub held: Vec<AttemptId>,
    pub stopping: &'a mut BTreeSet<AttemptId>,
    pub last_attempt: &'a mut u64,
    /// The attempts up to this one have lost their artifacts.
    pub lost_up_to: u64,
    pub sabotage: Option<Sabotage>,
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

    fn rounds_that_ran(&self, _: &Plan, inputs: &Inputs) -> Result<Vec<Round>> {
        let mut rounds = self.storage.rounds_that_ran(inputs);
        match self.sabotage {
            Some(Sabotage::ShareWhatIsPrivate) => rounds.iter_mut().for_each(|round| round.plan.upstream.clear()),
            Some(Sabotage::HideSharedRuns) => rounds.clear(),
            _ => {}
        }
        Ok(rounds)
    }

    fn fresh_for(&self, _: &Plan) -> Result<Option<Duration>> {
        Ok(Some(STALE_AFTER))
    }

    fn has_artifacts(&self, pass: &Attempt) -> bool {
        pass.id.0 > self.lost_up_to
    }

    fn keep(&mut self, round: RoundId, job: &RoundJob) -> Result<()> {
        self.storage.keep_result(round, job);
        Ok(())
    }
}
