//! What earlier rounds have to say about a job.

use anyhow::Result;
use rusqlite::{Row, params};

use super::attempts::{WHOLE_ATTEMPT, read_attempt, read_environment};
use super::batches::IS_BATCH;
use super::columns::{Millis, json, time};
use super::database::Store;
use crate::model::{
    Attempt, AttemptId, AttemptState, Branch, Inputs, JobName, Plan, PullNumber, RepoId, RoundJob, Run, Timestamp,
};
use crate::policy::{ControlResult, PastRun};

const ON_TARGET: &str = "r.purpose IN ('control', 'merged', 'schedule')";
const ATTEMPTS_OF_JOB: &str = "FROM attempts a INDEXED BY attempts_by_job
     CROSS JOIN rounds r ON r.id = a.round CROSS JOIN jobs j ON j.round = a.round AND j.name = a.job
     WHERE a.job = ?1 AND r.repo = ?2 AND NOT a.is_sample";

/// What to select for `read_run`.
const RUN: &str = "a.id, j.inputs, a.state, a.host, a.modules, a.fingerprint,
     (SELECT json_group_array(signature) FROM attempt_causes WHERE attempt = a.id) AS causes";

fn read_run(row: &Row) -> rusqlite::Result<Run> {
    Ok(Run {
        attempt: row.get("id")?,
        inputs: row.get("inputs")?,
        passed: row.get::<_, AttemptState>("state")? == AttemptState::Passed,
        causes: json(row, "causes")?,
        environment: read_environment(row)?,
    })
}

impl Store {
    /// The job's latest passes and failures on the target's own code, and on `pull` if one is given; newest first.
    ///
    /// A pull request's pruned rounds are left out, since a failure that has lost its causes would seem to lack them.
    pub fn runs(&self, repo: RepoId, job: &JobName, pull: Option<PullNumber>) -> Result<Vec<Run>> {
        let sql = format!(
            "SELECT {RUN} {ATTEMPTS_OF_JOB} AND a.state IN ('passed', 'failed')
             AND ({ON_TARGET} OR r.purpose = 'pull_request' AND r.pull = ?3 AND NOT r.is_pruned)
             ORDER BY a.id DESC LIMIT 100"
        );
        self.search(|reader| reader.all(&sql, params![job, repo, pull], read_run))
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
            "SELECT {WHOLE_ATTEMPT}, r.plan {ATTEMPTS_OF_JOB} AND a.state = 'passed' AND r.target = ?3 AND a.id < ?4
             AND r.purpose IN ('pull_request', 'merged', 'schedule') AND NOT r.has_upstream
             ORDER BY a.id DESC LIMIT 1"
        );
        let read = |row: &Row| Ok((read_attempt(row)?, json(row, "plan")?));
        self.search(|reader| reader.one(&sql, params![job, repo, target, before], read))
    }

    /// The job's latest passes and failures after that attempt in rounds for the branch, newest first. Left out are
    /// commands, tried job files and a dependency's unmerged code.
    pub fn past_runs(&self, repo: RepoId, job: &JobName, target: &Branch, after: AttemptId) -> Result<Vec<PastRun>> {
        let sql = format!(
            "SELECT {RUN}, a.round, r.plan, j.card -> 'recipe' AS recipe {ATTEMPTS_OF_JOB}
             AND a.state IN ('passed', 'failed') AND r.target = ?3 AND a.id > ?4 AND r.purpose != 'command'
             AND NOT r.has_upstream AND r.plan ->> '$.job_file.tried_by' IS NULL ORDER BY a.id DESC LIMIT 300"
        );
        let read = |row: &Row| {
            let (plan, recipe) = (json(row, "plan")?, json(row, "recipe")?);
            Ok(PastRun { round: row.get("round")?, plan, recipe, run: read_run(row)? })
        };
        self.search(|reader| reader.all(&sql, params![job, repo, target, after], read))
    }

    /// The jobs with this identity in rounds on the branch's own code that started after `since`, oldest first.
    pub fn control_results(
        &self,
        repo: RepoId,
        branch: &Branch,
        inputs: &Inputs,
        since: Timestamp,
    ) -> Result<Vec<ControlResult>> {
        let sql = format!(
            "SELECT j.round, j.card, r.started_at, {IS_BATCH} AS is_batch
             FROM jobs j INDEXED BY jobs_by_inputs JOIN rounds r ON r.id = j.round
             WHERE j.inputs = ? AND r.repo = ? AND r.target = ? AND r.started_at >= ? AND r.cancelled IS NULL
             AND ({ON_TARGET} OR {IS_BATCH})
             ORDER BY j.round"
        );
        let read = |row: &Row| {
            let job = RoundJob::new(json(row, "card")?, Vec::new());
            Ok(ControlResult {
                round: row.get("round")?,
                started_at: time(row, "started_at")?,
                job,
                is_batch: row.get("is_batch")?,
            })
        };
        self.search(|reader| {
            let mut results = reader.all(&sql, params![inputs, repo, branch, Millis(since)], read)?;
            for ControlResult { round, job, .. } in &mut results {
                *job = RoundJob::new(job.card.clone(), reader.attempts_serving(*round, &job.card.name)?);
            }
            results.retain(|result| !result.is_batch || result.job.state() == AttemptState::Passed);
            Ok(results)
        })
    }
}
