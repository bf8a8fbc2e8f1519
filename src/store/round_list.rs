//! All the rounds there have been, and what a search for one looks at.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, json, snapshot_pull};
use super::database::Store;
use super::rounds::read_round;
use crate::model::{AttemptReport, JobName, Pull, PullNumber, RepoId, Round, RoundId};

impl Store {
    /// Newest first, without their jobs. SQLite reads no more than `most` of each repository, however many it has.
    pub fn rounds_before(&self, repos: &[RepoId], before: Option<RoundId>, most: u32) -> Result<Vec<Round>> {
        let sql = "SELECT * FROM rounds WHERE id IN (
                       SELECT id FROM rounds INDEXED BY rounds_by_repo
                       WHERE repo IN (SELECT value FROM json_each(?)) AND id < coalesce(?, 1 << 62)
                       ORDER BY id DESC LIMIT ?)
                   ORDER BY id DESC";
        self.all(sql, params![Json(repos), before, most], read_round)
    }

    /// As it was last read, whether open or not.
    pub fn last_read_pull(&self, repo: RepoId, number: PullNumber) -> Result<Option<Pull>> {
        let sql = "SELECT snapshot FROM pulls WHERE repo = ? AND number = ?";
        Ok(self.one(sql, params![repo, number], snapshot_pull)?.flatten())
    }

    /// In no particular order.
    pub fn job_names(&self, round: RoundId) -> Result<Vec<JobName>> {
        self.all("SELECT name FROM jobs WHERE round = ?", [round], |row| row.get(0))
    }

    /// Of the round's own attempts, as far as retention has left them.
    pub fn reports_with_causes(&self, round: RoundId) -> Result<Vec<AttemptReport>> {
        let sql = "SELECT p.data FROM attempts a CROSS JOIN reports p ON p.attempt = a.id
                   WHERE a.round = ? AND EXISTS (SELECT 1 FROM attempt_causes WHERE attempt = a.id)";
        self.all(sql, [round], |row| json(row, "data"))
    }
}
