//! Where the scheduler puts the changes of its rounds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::driver::Orders;
use super::kept_artifacts::KeptArtifacts;
use super::shared::Shared;
use crate::engine::{AttemptSink, Ledger};
use crate::model::{Attempt, AttemptId, Inputs, JobName, Plan, Round, RoundId, RoundJob, Timestamp};
use crate::store::{RepoLedger, Store};

/// Puts a round's changes into the store, and stops attempts through their drivers.
pub(super) struct Sink<'a> {
    shared: &'a Shared,
    store: &'a Store,
    driven: &'a HashMap<AttemptId, Orders>,
}

impl<'a> Sink<'a> {
    pub fn new(shared: &'a Shared, driven: &'a HashMap<AttemptId, Orders>) -> Self {
        Self { shared, store: &shared.context.store, driven }
    }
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

    fn rounds_that_ran(&self, plan: &Plan, inputs: &Inputs) -> Result<Vec<Round>> {
        plan.repo.map_or(Ok(Vec::new()), |repo| self.store.rounds_that_ran(repo, inputs))
    }

    /// Where the settings still have an earlier name of the repository, the shortest limit of any is a safe one.
    fn fresh_for(&self, plan: &Plan) -> Result<Option<Duration>> {
        let name = plan.repo.map(|repo| self.store.repo(repo)).transpose()?.flatten().map(|watched| watched.repo.name);
        let all = &self.shared.site.settings.repositories;
        let named = all.iter().find(|rules| Some(&rules.name) == name.as_ref());
        Ok(named.map_or_else(|| all.iter().filter_map(|rules| rules.stale_after).min(), |rules| rules.stale_after))
    }

    fn has_artifacts(&self, pass: &Attempt) -> bool {
        KeptArtifacts::of(pass, self.shared.context.folder(&pass.tag)).is_none_or(|kept| kept.verify().is_ok())
    }

    fn keep(&mut self, round: RoundId, job: &RoundJob) -> Result<()> {
        self.store.keep_result(round, job)
    }
}
