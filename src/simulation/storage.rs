//! What outlasts the bot's process: the engine's ledger, and what the runner, the publisher and the webhook store.

use std::sync::Arc;

use super::site;
use super::world::REPO;
use crate::engine::{Ledger, SavedWith};
use crate::model::{
    Attempt, ButtonPress, CancelReason, CaseResult, Inputs, JobName, Plan, PullNumber, Round, RoundId, RoundJob,
    Timestamp,
};
use crate::policy::PlannedJob;
use crate::store::{RepoLedger, Store, WatchedRepo};

pub trait Storage: Send + Sync {
    fn ledger(self: Arc<Self>) -> Arc<dyn Ledger>;
    fn create_round(&self, plan: &Plan, jobs: &[PlannedJob], with: SavedWith, now: Timestamp) -> RoundId;
    fn cancel_round(&self, id: RoundId, reason: &CancelReason);
    fn end_round(&self, round: &Round, now: Timestamp);
    fn add_attempt(&self, job: &JobName, attempt: Attempt) -> Attempt;
    fn save_attempt(&self, attempt: &Attempt);
    fn save_ended_attempt(&self, attempt: &Attempt, cases: &[CaseResult]);
    fn rounds_that_ran(&self, inputs: &Inputs) -> Vec<Round>;
    fn keep_result(&self, round: RoundId, job: &RoundJob);
    fn finish_pull(&self, number: PullNumber);
    fn press_button(&self, number: PullNumber, press: &ButtonPress);
}

/// The real store. It is too slow for every history, so a share of them check that the one in memory acts alike.
impl Storage for Store {
    fn ledger(self: Arc<Self>) -> Arc<dyn Ledger> {
        Arc::new(RepoLedger::new((*self).clone(), WatchedRepo { repo: site::repo(), since: Timestamp::UNIX_EPOCH }))
    }

    fn create_round(&self, plan: &Plan, jobs: &[PlannedJob], with: SavedWith, now: Timestamp) -> RoundId {
        Store::create_round(self, plan, jobs, with, now).unwrap()
    }

    fn cancel_round(&self, id: RoundId, reason: &CancelReason) {
        Store::cancel_round(self, id, reason).unwrap();
    }

    fn end_round(&self, round: &Round, now: Timestamp) {
        Store::end_round(self, round, now).unwrap();
    }

    fn add_attempt(&self, job: &JobName, attempt: Attempt) -> Attempt {
        Store::add_attempt(self, job, attempt).unwrap()
    }

    fn save_attempt(&self, attempt: &Attempt) {
        Store::save_attempt(self, attempt, None).unwrap();
    }

    fn save_ended_attempt(&self, attempt: &Attempt, cases: &[CaseResult]) {
        Store::save_ended_attempt(self, attempt, None, cases).unwrap();
    }

    fn rounds_that_ran(&self, inputs: &Inputs) -> Vec<Round> {
        Store::rounds_that_ran(self, REPO, inputs).unwrap()
    }

    fn keep_result(&self, round: RoundId, job: &RoundJob) {
        Store::keep_result(self, round, job).unwrap();
    }

    fn finish_pull(&self, number: PullNumber) {
        Store::finish_pull(self, REPO, number).unwrap();
    }

    fn press_button(&self, number: PullNumber, press: &ButtonPress) {
        Store::press_button(self, REPO, number, press).unwrap();
    }
}
