//! The runs of a job that other rounds may take as theirs.

use anyhow::Result;
use rusqlite::{Row, params};

use super::columns::json;
use super::database::Store;
use super::rounds::read_round;
use crate::model::{Attempt, Inputs, JobCard, JobName, RepoId, Round, RoundId, RoundJob};

/// Only the last result counts, but rounds that share nothing may have run the job since.
const MOST_ROUNDS: u32 = 20;

impl Store {
    /// The latest rounds that have run a job with this identity themselves, or are about to, each with only that job.
    pub fn rounds_that_ran(&self, repo: RepoId, inputs: &Inputs) -> Result<Vec<Round>> {
        let sql = format!(
            "SELECT r.*, j.card FROM jobs j INDEXED BY jobs_by_inputs CROSS JOIN rounds r ON r.id = j.round
             WHERE j.inputs = ? AND j.kept_from IS NULL AND r.repo = ?
             AND EXISTS (SELECT 1 FROM attempts INDEXED BY attempts_by_round WHERE round = j.round AND job = j.name
                         AND state NOT IN ('skipped', 'blocked', 'cancelled'))
             ORDER BY j.rowid DESC LIMIT {MOST_ROUNDS}"
        );
        let read = |row: &Row| Ok((read_round(row)?, json(row, "card")?));
        let with_job = |(round, card): (Round, JobCard)| {
            let attempts = self.attempts_of(round.id, &card.name)?;
            Ok(Round { jobs: vec![RoundJob::new(card, attempts)], ..round })
        };
        self.all(&sql, params![inputs, repo], read)?.into_iter().map(with_job).collect()
    }

    /// The job's own attempts, or those that it has taken from another round; oldest first.
    pub(super) fn attempts_serving(&self, round: RoundId, job: &JobName) -> Result<Vec<Attempt>> {
        let sql = "SELECT coalesce(kept_from, round) FROM jobs WHERE round = ? AND name = ?";
        self.attempts_of(self.one(sql, params![round, job], |row| row.get(0))?.unwrap_or(round), job)
    }

    /// Notes that the round's job has the attempts of another round, and none of its own.
    pub fn keep_result(&self, round: RoundId, job: &RoundJob) -> Result<()> {
        let origin = job.latest().map(|attempt| attempt.round);
        self.execute(
            "UPDATE jobs SET kept_from = ? WHERE round = ? AND name = ?",
            params![origin, round, job.card.name],
        )?;
        Ok(())
    }
}
