//! What the dashboard asks. Some of it reads many rows, so it is asked of a `reader`.

use anyhow::{Context, Result};
use rusqlite::params;

use super::columns::{Millis, json, optional_json, snapshot_pull};
use super::database::Store;
use super::rounds::read_round;
use crate::model::{
    AttemptId, AttemptState, JobName, Plan, Pull, PullNumber, RepoId, Round, RoundId, Standing, Timestamp,
};

const WITH_JOBS: &str = "attempts a CROSS JOIN jobs j ON j.round = a.round AND j.name = a.job";

/// It has no standing while it gets no writes.
type ReadPull = (Pull, Option<Standing>);

/// One job's attempts that ended on one day.
pub struct JobDay {
    pub job: JobName,
    /// Counted from the period's start.
    pub day: u32,
    pub passed: u32,
    pub failed: u32,
    pub errors: u32,
    /// The run time of those that passed, and of all.
    pub passing_seconds: f64,
    pub seconds: f64,
}

impl Store {
    /// The open pull requests, newest first. One that has never been read is absent.
    pub fn open_standings(&self, repo: RepoId) -> Result<Vec<Option<ReadPull>>> {
        let sql = "SELECT snapshot, standing FROM pulls WHERE repo = ? AND is_open ORDER BY number DESC";
        self.all(sql, [repo], |row| {
            let standing = optional_json(row, "standing")?;
            Ok(snapshot_pull(row)?.map(|pull| (pull, standing)))
        })
    }

    /// Newest first, without their jobs.
    pub fn latest_rounds_of_pull(&self, repo: RepoId, number: PullNumber, most: u32) -> Result<Vec<Round>> {
        let sql = "SELECT * FROM rounds INDEXED BY rounds_by_pull WHERE repo = ? AND pull = ? ORDER BY id DESC LIMIT ?";
        self.all(sql, params![repo, number, most], read_round)
    }

    pub fn plan(&self, round: RoundId) -> Result<Plan> {
        let plan = self.one("SELECT plan FROM rounds WHERE id = ?", [round], |row| json(row, "plan"))?;
        plan.context("a round is missing from the state database")
    }

    /// By job and day, of the attempts that ran and have ended since `start`. A sample and an excused failure are only
    /// machine time, and the steps after an excuse are a pass that took the time of its workspace too.
    pub fn job_days(&self, repo: RepoId, start: Timestamp) -> Result<Vec<JobDay>> {
        let sql = "WITH ran AS MATERIALIZED (
                       SELECT a.job, (a.ended_at - ?2) / 86400000 AS day,
                              iif(a.is_sample OR EXISTS (SELECT 1 FROM attempts WHERE workspace = a.id AND NOT is_sample),
                                  '', a.state) AS state,
                              coalesce(max(0, w.ended_at - w.started_at), 0) / 1000.0 AS earlier_seconds,
                              max(0, a.ended_at - a.started_at) / 1000.0 AS seconds
                       FROM rounds r CROSS JOIN attempts a ON a.round = r.id LEFT JOIN attempts w ON w.id = a.workspace
                       WHERE r.repo = ?1 AND coalesce(r.ended_at, ?2) >= ?2 AND a.ended_at >= ?2)
                   SELECT job, day, sum(state = 'passed'), sum(state = 'failed'), sum(state = 'error'),
                          total(seconds + earlier_seconds) FILTER (WHERE state = 'passed'), total(seconds)
                   FROM ran WHERE seconds IS NOT NULL OR state = 'error' GROUP BY job, day ORDER BY job, day";
        self.all(sql, params![repo, Millis(start)], |row| {
            Ok(JobDay {
                job: row.get(0)?,
                day: row.get(1)?,
                passed: row.get(2)?,
                failed: row.get(3)?,
                errors: row.get(4)?,
                passing_seconds: row.get(5)?,
                seconds: row.get(6)?,
            })
        })
    }

    /// Every attempt before this one has ended.
    pub fn first_live_attempt(&self) -> Result<AttemptId> {
        let sql = "SELECT coalesce(
                       (SELECT min(a.id) FROM rounds r INDEXED BY rounds_open CROSS JOIN attempts a ON a.round = r.id
                        WHERE r.ended_at IS NULL AND a.state IN ('waiting', 'submitting', 'queued', 'running')),
                       (SELECT max(id) + 1 FROM attempts), 1)";
        Ok(self.one(sql, [], |row| row.get(0))?.unwrap_or(AttemptId(1)))
    }

    /// How many attempts from `first` up to but not `end` have ended, by executor and state. Samples are left out.
    pub fn count_ended(&self, first: AttemptId, end: Option<AttemptId>) -> Result<Vec<((String, String), u64)>> {
        let sql = format!(
            "SELECT j.executor, a.state, count(*) FROM {WITH_JOBS}
             WHERE a.id >= ? AND a.id < coalesce(?, 1 << 62) AND NOT a.is_sample
             AND a.state NOT IN ('waiting', 'submitting', 'queued', 'running') GROUP BY 1, 2"
        );
        self.all(&sql, params![first, end], |row| {
            let state: AttemptState = row.get(1)?;
            Ok(((row.get(0)?, state.as_str().into()), row.get::<_, u32>(2)?.into()))
        })
    }
}
