//! The sizes of what ended attempts keep, and forgetting the text that is no longer shown.

use anyhow::Result;
use rusqlite::params;

use super::Store;
use super::columns::{Millis, time};
use crate::model::*;

impl Store {
    /// The attempts that still have files, newest first, each with its end and size.
    pub fn kept_files(&self) -> Result<Vec<(AttemptId, Timestamp, u64)>> {
        let sql = "SELECT id, ended_at, kept_bytes FROM attempts WHERE kept_bytes IS NOT NULL ORDER BY ended_at DESC";
        self.all(sql, [], |row| {
            Ok((row.get("id")?, time(row, "ended_at")?, row.get::<_, i64>("kept_bytes")?.cast_unsigned()))
        })
    }

    /// Those of open rounds, and those that such a round keeps from an earlier one.
    pub fn attempts_in_use(&self) -> Result<Vec<AttemptId>> {
        let sql = "SELECT a.id FROM rounds r INDEXED BY rounds_open CROSS JOIN jobs j ON j.round = r.id
                   CROSS JOIN attempts a ON a.round = coalesce(j.kept_from, j.round) AND a.job = j.name
                   WHERE r.ended_at IS NULL";
        self.all(sql, [], |row| row.get(0))
    }

    pub fn set_kept_bytes(&self, attempt: AttemptId, bytes: Option<u64>) -> Result<()> {
        self.execute("UPDATE attempts SET kept_bytes = ? WHERE id = ?", params![bytes.map(u64::cast_signed), attempt])?;
        Ok(())
    }

    /// Drops the text that only comments need, once it is older than `horizon` and no pull request that is open,
    /// or was closed since, shows it. Results stay, as the history of their jobs.
    pub fn forget_before(&self, horizon: Timestamp) -> Result<()> {
        const IS_CURRENT: &str =
            "(p.is_open OR p.unpublished OR unixepoch(p.snapshot ->> '$.pull.updated_at') * 1000 >= ?1)";
        let transcripts = format!(
            "DELETE FROM transcripts WHERE EXISTS (SELECT 1 FROM attempts a JOIN rounds r ON r.id = a.round
                 WHERE a.id = attempt AND r.ended_at < ?1
                 AND NOT EXISTS (SELECT 1 FROM pulls p WHERE p.repo = r.repo AND p.number = r.pull AND {IS_CURRENT}))"
        );
        let published = format!(
            "DELETE FROM published WHERE EXISTS
                 (SELECT 1 FROM pulls p WHERE p.repo = published.repo AND p.number = published.pull AND NOT {IS_CURRENT})"
        );
        [transcripts, published].iter().try_for_each(|sql| self.execute(sql, [Millis(horizon)]).map(drop))
    }

    pub fn total_kept_bytes(&self) -> Result<i64> {
        let sql = "SELECT coalesce(sum(kept_bytes), 0) FROM attempts WHERE kept_bytes IS NOT NULL";
        Ok(self.one(sql, [], |row| row.get(0))?.unwrap_or(0))
    }
}
