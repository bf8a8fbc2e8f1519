//! How far each branch's schedules have been served, and the rounds that served them.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::columns::{Millis, time};
use super::rounds::read_round;
use super::{Store, execute};
use crate::model::*;

impl Store {
    /// Up to when the branch's schedules have been served.
    pub fn schedule_mark(&self, repo: RepoId, branch: &Branch) -> Result<Option<Timestamp>> {
        let sql = "SELECT served_at FROM schedules WHERE repo = ? AND branch = ?";
        self.one(sql, params![repo, branch], |row| time(row, "served_at"))
    }

    pub fn mark_schedule(&self, repo: RepoId, branch: &Branch, at: Timestamp) -> Result<()> {
        self.write(|connection| mark_schedule(connection, repo, branch, at))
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

pub(super) fn mark_schedule(connection: &Connection, repo: RepoId, branch: &Branch, at: Timestamp) -> Result<()> {
    execute(connection, "INSERT OR REPLACE INTO schedules VALUES (?, ?, ?)", params![repo, branch, Millis(at)])?;
    Ok(())
}
