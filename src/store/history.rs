//! What earlier rounds have to say about a job, and who waits for which control.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, Millis, json};
use super::rounds::read_attempt;
use super::{Store, execute};
use crate::model::*;

const ON_TARGET: &str = "r.purpose IN ('control', 'merged', 'schedule')";
const ATTEMPTS_OF_JOB: &str = "FROM attempts a INDEXED BY attempts_by_job
     JOIN rounds r ON r.id = a.round JOIN jobs j ON j.round = a.round AND j.name = a.job
     WHERE a.job = ?1 AND r.repo = ?2";

impl Store {
    /// The job's latest passes and failures on the target's own code, and on `pull` if one is given.
    pub fn runs(&self, repo: RepoId, job: &JobName, pull: Option<PullNumber>) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT a.*, j.inputs {ATTEMPTS_OF_JOB} AND a.state IN ('passed', 'failed')
             AND ({ON_TARGET} OR r.purpose = 'pull_request' AND r.pull = ?3) ORDER BY a.id DESC LIMIT 100"
        );
        self.all(&sql, params![job, repo, pull], |row| {
            Ok(Run { inputs: row.get("inputs")?, attempt: read_attempt(row)? })
        })
    }

    /// The job's last pass on a target branch before `before`, with its round's plan. Controls are left
    /// out, since they may go back in time, and so are rounds with a dependency's unmerged code.
    pub fn last_pass(
        &self,
        repo: RepoId,
        job: &JobName,
        target: &Branch,
        before: AttemptId,
    ) -> Result<Option<(Attempt, Plan)>> {
        let sql = format!(
            "SELECT a.*, r.plan {ATTEMPTS_OF_JOB} AND a.state = 'passed' AND r.target = ?3 AND a.id < ?4
             AND r.purpose IN ('pull_request', 'merged', 'schedule') AND NOT r.has_upstream
             ORDER BY a.id DESC LIMIT 1"
        );
        self.one(&sql, params![job, repo, target, before], |row| Ok((read_attempt(row)?, json(row, "plan")?)))
    }

    /// The jobs with these inputs in rounds on the target's own code that started after `since`, oldest first.
    pub fn trials(&self, repo: RepoId, inputs: &Inputs, since: Timestamp) -> Result<Vec<(RoundId, RoundJob)>> {
        let sql = format!(
            "SELECT j.round, j.card FROM jobs j INDEXED BY jobs_by_inputs JOIN rounds r ON r.id = j.round
             WHERE j.inputs = ? AND r.repo = ? AND r.started_at >= ? AND r.cancelled IS NULL AND {ON_TARGET} ORDER BY j.round"
        );
        let jobs =
            self.all(&sql, params![inputs, repo, Millis(since)], |row| Ok((row.get("round")?, json(row, "card")?)))?;
        let with_attempts = |(round, card): (RoundId, JobCard)| {
            let sql = "SELECT * FROM attempts WHERE round = ? AND job = ? ORDER BY id";
            Ok((round, RoundJob { attempts: self.all(sql, params![round, card.name], read_attempt)?, card }))
        };
        jobs.into_iter().map(with_attempts).collect()
    }

    /// Replaces the rounds that `subject` waits for, and returns the controls that nobody waits for
    /// any more and that have not begun.
    pub fn set_interests(&self, repo: RepoId, subject: &Subject, rounds: &[RoundId]) -> Result<Vec<RoundId>> {
        let sql = "SELECT round FROM interests WHERE repo = ? AND subject = ? ORDER BY round";
        let before: Vec<RoundId> = self.all(sql, params![repo, Json(subject)], |row| row.get(0))?;
        if before == rounds {
            return Ok(Vec::new());
        }
        self.transaction(|connection| {
            execute(connection, "DELETE FROM interests WHERE repo = ? AND subject = ?", params![repo, Json(subject)])?;
            for round in rounds {
                execute(
                    connection,
                    "INSERT OR IGNORE INTO interests VALUES (?, ?, ?)",
                    params![repo, Json(subject), round],
                )?;
            }
            Ok(())
        })?;
        let sql = "SELECT id FROM rounds r WHERE id IN (SELECT value FROM json_each(?)) AND purpose = 'control' AND ended_at IS NULL
                   AND NOT EXISTS (SELECT 1 FROM interests WHERE round = r.id)
                   AND NOT EXISTS (SELECT 1 FROM attempts WHERE round = r.id AND state != 'waiting')";
        self.all(sql, [Json(before)], |row| row.get(0))
    }

    pub fn interested_in(&self, round: RoundId) -> Result<Vec<Subject>> {
        self.all("SELECT subject FROM interests WHERE round = ?", [round], |row| json(row, "subject"))
    }

    /// Who waits for some round of the repository's.
    pub fn interested(&self, repo: RepoId) -> Result<Vec<Subject>> {
        self.all("SELECT DISTINCT subject FROM interests WHERE repo = ?", [repo], |row| json(row, "subject"))
    }
}
