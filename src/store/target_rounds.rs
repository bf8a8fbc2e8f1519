//! The rounds on a target branch's own code.

use anyhow::Result;
use rusqlite::params;

use super::database::Store;
use super::rounds::read_round;
use crate::model::{Branch, RepoId, Round};

const OPEN_ON_TARGET: &str = "FROM rounds INDEXED BY rounds_open
     WHERE ended_at IS NULL AND repo = ?1 AND purpose IN ('control', 'merged', 'schedule')";

impl Store {
    /// The branches that have asks, breakages, or open rounds on their own code.
    pub fn busy_branches(&self, repo: RepoId) -> Result<Vec<Branch>> {
        let sql = format!(
            "SELECT branch FROM asks WHERE repo = ?1
             UNION SELECT name FROM branches WHERE repo = ?1 AND record -> 'health' IS NOT NULL
             UNION SELECT target {OPEN_ON_TARGET}"
        );
        self.all(&sql, [repo], |row| row.get(0))
    }

    pub fn open_rounds_on(&self, repo: RepoId, branch: &Branch) -> Result<Vec<Round>> {
        let sql = format!("SELECT * {OPEN_ON_TARGET} AND target = ?2 ORDER BY id");
        self.all(&sql, params![repo, branch], read_round)?.into_iter().map(|round| self.with_jobs(round)).collect()
    }

    /// The branch's scheduled rounds that hold some job's latest attempt, or have not ended; oldest first.
    pub fn scheduled_rounds(&self, repo: RepoId, branch: &Branch) -> Result<Vec<Round>> {
        let sql = "WITH recent AS (SELECT id, ended_at FROM rounds WHERE repo = ? AND purpose = 'schedule' AND target = ?
                                   ORDER BY id DESC LIMIT 1000)
                   SELECT * FROM rounds WHERE id IN
                       (SELECT max(round) FROM jobs WHERE round IN (SELECT id FROM recent WHERE ended_at IS NOT NULL) GROUP BY name
                        UNION SELECT id FROM recent WHERE ended_at IS NULL)
                   ORDER BY id";
        self.all(sql, params![repo, branch], read_round)?.into_iter().map(|round| self.with_jobs(round)).collect()
    }
}
