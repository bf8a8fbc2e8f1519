//! Where the scheduler puts the changes of its rounds.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::driver::Orders;
use crate::engine::{AttemptSink, Ledger};
use crate::model::{Attempt, AttemptId, JobName, Plan, Round, Timestamp};
use crate::store::{RepoLedger, Store};

/// Puts a round's changes into the store, and stops attempts through their drivers.
pub(super) struct Sink<'a> {
    pub store: &'a Store,
    pub driven: &'a HashMap<AttemptId, Orders>,
}

impl AttemptSink for Sink<'_> {
    fn add(&mut self, job: &JobName, attempt: Attempt) -> Result<Attempt> {
        self.store.add_attempt(job, attempt)
    }

    fn save(&mut self, attempt: &Attempt) -> Result<()> {
        self.store.save_attempt(attempt, None)
    }

    fn stop(&mut self, attempt: AttemptId) -> bool {
        self.driven.get(&attempt).inspect(|orders| orders.cancel.cancel()).is_some()
    }

    fn withdraw(&mut self, attempt: AttemptId) {
        if let Some(orders) = self.driven.get(&attempt) {
            orders.withdraw.cancel();
        }
    }

    fn end(&mut self, round: &Round, now: Timestamp) -> Result<()> {
        self.store.end_round(round, now)
    }

    fn ledger(&self, plan: &Plan) -> Result<Option<Arc<dyn Ledger>>> {
        let watched = plan.repo.map(|repo| self.store.repo(repo)).transpose()?.flatten();
        Ok(watched.map(|watched| Arc::new(RepoLedger::new(self.store.clone(), watched)) as _))
    }
}
