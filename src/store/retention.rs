//! The sizes of what ended attempts keep, and forgetting the details that are no longer shown.

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::attempts::delete_report;
use super::blocking::off_async_threads;
use super::columns::{Millis, snapshot_pull, time};
use super::database::{Store, execute};
use crate::model::{AttemptId, PullNumber, RepoId, RoundId, Timestamp};

/// The pull request `p` is closed, and GitHub shows its last word.
const IS_FINISHED: &str = "NOT (p.is_open OR p.unpublished)";

impl Store {
    /// The attempts that still have files, newest first, each with its end and size.
    pub fn kept_files(&self) -> Result<Vec<(AttemptId, Timestamp, u64)>> {
        let sql = "SELECT id, ended_at, kept_bytes FROM attempts WHERE kept_bytes IS NOT NULL ORDER BY ended_at DESC";
        let read =
            |row: &Row| Ok((row.get("id")?, time(row, "ended_at")?, row.get::<_, i64>("kept_bytes")?.cast_unsigned()));
        self.search(|reader| reader.all(sql, [], read))
    }

    /// Those of open rounds, and those that such a round keeps from an earlier one.
    pub fn attempts_in_use(&self) -> Result<Vec<AttemptId>> {
        let sql = "SELECT a.id FROM rounds r INDEXED BY rounds_open CROSS JOIN jobs j ON j.round = r.id
                   CROSS JOIN attempts a ON a.round = coalesce(j.kept_from, j.round) AND a.job = j.name
                   WHERE r.ended_at IS NULL";
        self.search(|reader| reader.all(sql, [], |row| row.get(0)))
    }

    /// The workspaces that the reruns of open rounds use, or may yet use.
    pub fn workspaces_in_use(&self) -> Result<Vec<AttemptId>> {
        let sql = "SELECT DISTINCT coalesce(a.workspace, a.id) FROM rounds r INDEXED BY rounds_open
                   CROSS JOIN attempts a ON a.round = r.id CROSS JOIN jobs j ON j.round = a.round AND j.name = a.job
                   WHERE r.ended_at IS NULL
                   AND (a.workspace IS NOT NULL OR a.state = 'failed' AND j.card -> 'rerun' IS NOT NULL)";
        self.search(|reader| reader.all(sql, [], |row| row.get(0)))
    }

    /// Whether a rerun in it has not ended.
    pub fn is_workspace_busy(&self, workspace: AttemptId) -> Result<bool> {
        let sql =
            "SELECT 1 FROM attempts WHERE workspace = ? AND state IN ('waiting', 'submitting', 'queued', 'running')";
        Ok(self.one(sql, [workspace], |_| Ok(()))?.is_some())
    }

    pub fn set_kept_bytes(&self, attempt: AttemptId, bytes: Option<u64>) -> Result<()> {
        self.execute("UPDATE attempts SET kept_bytes = ? WHERE id = ?", params![bytes.map(u64::cast_signed), attempt])?;
        Ok(())
    }

    /// Its comment no longer offers to go on in its workspace.
    pub fn forget_workspace(&self, attempt: AttemptId) -> Result<()> {
        let sql = "UPDATE transcripts SET data = json_set(data, '$.in_place', NULL) WHERE attempt = ?";
        self.execute(sql, [attempt]).map(drop)
    }

    pub fn total_kept_bytes(&self) -> Result<i64> {
        let sql = "SELECT coalesce(sum(kept_bytes), 0) FROM attempts WHERE kept_bytes IS NOT NULL";
        Ok(self.one(sql, [], |row| row.get(0))?.unwrap_or(0))
    }

    /// Drops the details of the rounds that ended before `horizon`, unless their pull request is open or has been
    /// active since. The state, times and environment of every attempt stay, and so does each round's diagnosis.
    /// The history of cases goes by its age alone.
    ///
    /// Each round is a transaction of its own, so that no other write waits long.
    pub fn forget_before(&self, horizon: Timestamp) -> Result<()> {
        off_async_threads(|| {
            let rounds = self.search(|reader| reader.rounds_to_prune(horizon))?;
            for &round in &rounds {
                self.transaction(|connection| prune_round(connection, round))?;
            }
            self.forget_cases_before(horizon)?;
            self.forget_machine_days_before(horizon)?;
            self.forget_published(horizon)
        })
    }

    /// A round waits until its files are gone, since a pass whose report lacked its artifacts would hand none over.
    fn rounds_to_prune(&self, horizon: Timestamp) -> Result<Vec<RoundId>> {
        let sql = format!(
            "SELECT r.id, p.snapshot FROM rounds r LEFT JOIN pulls p ON p.repo = r.repo AND p.number = r.pull
             WHERE NOT r.is_pruned AND r.ended_at < ? AND (p.number IS NULL OR {IS_FINISHED})
             AND NOT EXISTS (SELECT 1 FROM attempts WHERE round = r.id AND kept_bytes IS NOT NULL)"
        );
        let read = |row: &Row| Ok(is_idle_since(row, horizon)?.then_some(row.get("id")?));
        Ok(self.all(&sql, [Millis(horizon)], read)?.into_iter().flatten().collect())
    }

    fn forget_published(&self, horizon: Timestamp) -> Result<()> {
        let find = format!(
            "SELECT repo, number, snapshot FROM pulls p
             WHERE {IS_FINISHED} AND (repo, number) IN (SELECT repo, pull FROM published)"
        );
        let read = |row: &Row| {
            let pull: (RepoId, PullNumber) = (row.get("repo")?, row.get("number")?);
            Ok(is_idle_since(row, horizon)?.then_some(pull))
        };
        // The pull request may have been opened again since it was found.
        let delete = format!(
            "DELETE FROM published WHERE repo = ?1 AND pull = ?2
             AND EXISTS (SELECT 1 FROM pulls p WHERE repo = ?1 AND number = ?2 AND {IS_FINISHED})"
        );
        for pull in self.search(|reader| reader.all(&find, [], read))?.into_iter().flatten() {
            self.execute(&delete, pull)?;
        }
        Ok(())
    }
}

/// Whether the row's snapshot, if it has one, shows no activity from `horizon` on.
fn is_idle_since(row: &Row, horizon: Timestamp) -> rusqlite::Result<bool> {
    Ok(snapshot_pull(row)?.is_none_or(|pull| pull.updated_at < horizon))
}

/// A failure on the target's own code keeps its report. The blame of a pull request that is still open may rest on
/// it, and a control that had lost its causes would seem to clear the target.
fn prune_round(connection: &Connection, round: RoundId) -> Result<()> {
    let sql = "UPDATE rounds AS r SET is_pruned = 1 WHERE id = ?
               AND NOT EXISTS (SELECT 1 FROM pulls p WHERE p.repo = r.repo AND p.number = r.pull AND p.is_open)";
    if execute(connection, sql, [round])? == 0 {
        // Its pull request has been opened again since the round was found.
        return Ok(());
    }
    execute(connection, "DELETE FROM transcripts WHERE attempt IN (SELECT id FROM attempts WHERE round = ?)", [round])?;
    let mut find = connection.prepare_cached(
        "SELECT a.id FROM attempts a JOIN rounds r ON r.id = a.round
         WHERE a.round = ? AND NOT (a.state = 'failed' AND NOT a.is_sample AND r.purpose IN ('control', 'merged', 'schedule'))",
    )?;
    let attempts: Vec<AttemptId> = find.query_map([round], |row| row.get(0))?.collect::<Result<_, _>>()?;
    attempts.into_iter().try_for_each(|attempt| delete_report(connection, attempt))
}
