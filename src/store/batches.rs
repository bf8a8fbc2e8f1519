//! The rounds of a branch's batches.

use anyhow::Result;
use rusqlite::params;

use super::database::Store;
use super::rounds::read_round;
use crate::model::{Branch, RepoId, Round};

/// The round `r` tests a batch.
pub(super) const IS_BATCH: &str =
    "r.purpose = 'pull_request' AND r.pull IS NULL AND r.plan -> '$.subject.batch' IS NOT NULL";

impl Store {
    pub fn latest_batch_round(&self, repo: RepoId, branch: &Branch) -> Result<Option<Round>> {
        let sql = format!(
            "SELECT * FROM rounds r INDEXED BY rounds_by_branch WHERE repo = ? AND target = ? AND {IS_BATCH}
             ORDER BY id DESC LIMIT 1"
        );
        self.one(&sql, params![repo, branch], read_round)?.map(|round| self.with_jobs(round)).transpose()
    }
}
