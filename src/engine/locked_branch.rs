//! The one way in which an errand changes its branch's record.

use anyhow::Result;
use parking_lot::MutexGuard;

use super::context::Engine;
use super::ledger::SavedWith;
use crate::model::{Branch, Plan};
use crate::policy::{BranchRecord, PlannedJob};

/// A branch's record as it is stored, with the branch lock. Nobody else changes it until this is dropped.
pub(super) struct LockedBranch<'a> {
    pub record: BranchRecord,
    engine: &'a Engine,
    branch: &'a Branch,
    _lock: MutexGuard<'a, ()>,
}

impl<'a> LockedBranch<'a> {
    pub fn read(engine: &'a Engine, branch: &'a Branch) -> Result<Self> {
        let lock = engine.branch_lock.lock();
        Ok(Self { record: engine.ledger.branch(branch)?, engine, branch, _lock: lock })
    }

    pub fn save(&self) -> Result<()> {
        self.engine.ledger.save_branch(self.branch, &self.record)
    }

    /// Saves it in the transaction that creates the round.
    pub fn save_with_round(&self, plan: &Plan, jobs: &[PlannedJob]) -> Result<()> {
        self.engine.host.open_round(plan, jobs, SavedWith::Branch(&self.record)).map(drop)
    }
}
