//! What earlier attempts have to say about a job's cases.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::attempts::read_environment;
use super::case_names::{CASE, HistoryId, TestKey, find_history, read_case};
use super::columns::{Millis, read_outcome, time};
use super::database::{Store, select};
use crate::model::{
    AttemptId, Branch, CaseId, CaseOutcome, CaseResult, CaseRun, JobName, PullNumber, RepoId, Side, Timestamp,
};

/// How many of a case's latest passes and failures the rules go by.
const MOST_RUNS: u32 = 300;

/// Joins to each of the `test_runs` `x` the result `c` that it shows of the test `?1`, whose program is `?2`, if that is
/// a pass or a failure. This is `CaseOutcome::shown`.
pub(super) const WITH_SHOWN_RESULT: &str = "CROSS JOIN case_results c ON c.attempt = x.attempt
     AND c.test = iif(EXISTS (SELECT 1 FROM case_results WHERE attempt = x.attempt AND test = ?1), ?1, ?2)
     AND iif(c.test = ?1, c.outcome IN (0, 1, 3), c.outcome = 3 AND NOT x.is_filtered)";

/// What to select of `c` for `read_outcome`, which then gives only passes and failures.
pub(super) const SHOWN_OUTCOME: &str = "c.outcome = 1 AS outcome, c.signature";

/// Oldest first. Without a `target`, of every branch.
pub(super) fn case_runs(
    connection: &Connection,
    history: HistoryId,
    key: TestKey,
    target: Option<&Branch>,
    since: Timestamp,
) -> Result<Vec<CaseRun>> {
    let sql = format!(
        "SELECT x.attempt, w.id AS workspace, x.ended_at, x.pull, x.inputs, w.host, w.modules, w.fingerprint, {SHOWN_OUTCOME}
         FROM test_runs x INDEXED BY test_runs_by_time {WITH_SHOWN_RESULT}
         CROSS JOIN attempts a ON a.id = x.attempt CROSS JOIN attempts w ON w.id = coalesce(a.workspace, a.id)
         WHERE x.history = ?3 AND x.ended_at >= ?4 AND x.target = coalesce(?5, x.target)
         ORDER BY x.ended_at DESC, x.attempt DESC LIMIT {MOST_RUNS}"
    );
    let mut runs = select(connection, &sql, params![key.test, key.program, history, Millis(since), target], |row| {
        Ok(CaseRun {
            attempt: row.get("attempt")?,
            workspace: row.get("workspace")?,
            ended_at: time(row, "ended_at")?,
            side: row.get::<_, Option<PullNumber>>("pull")?.map_or(Side::Target, Side::Pull),
            inputs: row.get("inputs")?,
            environment: read_environment(row)?,
            outcome: read_outcome(row)?,
        })
    })?;
    runs.reverse();
    Ok(runs)
}

fn cases_of(connection: &Connection, attempt: AttemptId) -> Result<Vec<CaseResult>> {
    let sql = format!(
        "SELECT {CASE}, c.outcome, c.signature, c.millis FROM case_results c CROSS JOIN tests t ON t.id = c.test
         WHERE c.attempt = ?"
    );
    select(connection, &sql, [attempt], |row| {
        Ok(CaseResult { case: read_case(row)?, outcome: read_outcome(row)?, millis: row.get("millis")? })
    })
}

/// The cases that a job's result stands for, in their order. After an excuse, those are all that its round ran in its
/// workspace, each with its best outcome.
pub(super) fn cases_behind(connection: &Connection, result: AttemptId) -> Result<Vec<CaseResult>> {
    let sql = "SELECT a.id FROM attempts result CROSS JOIN attempts a ON a.round = result.round AND a.job = result.job
               WHERE result.id = ? AND a.id <= result.id
               AND (a.id = result.id OR result.workspace IN (a.id, a.workspace))";
    let worth = |result: &CaseResult| match result.outcome {
        CaseOutcome::Skipped => 0,
        CaseOutcome::Failed(_) | CaseOutcome::FailedInside => 1,
        CaseOutcome::Passed => 2,
        CaseOutcome::PassedUnlisted => 3,
    };
    let mut all = Vec::new();
    for attempt in select(connection, sql, [result], |row| row.get(0))? {
        all.extend(cases_of(connection, attempt)?);
    }
    all.sort_by(|one, other| one.case.cmp(&other.case).then(worth(other).cmp(&worth(one))));
    all.dedup_by(|one, other| one.case == other.case);
    Ok(all)
}

impl Store {
    /// In no particular order.
    pub fn cases_of(&self, attempt: AttemptId) -> Result<Vec<CaseResult>> {
        self.search_together(|connection| cases_of(connection, attempt))
    }

    /// The case's latest passes and failures in rounds for `target`, on all sides; oldest first.
    pub fn case_runs(
        &self,
        repo: RepoId,
        job: &JobName,
        target: &Branch,
        case: &CaseId,
        since: Timestamp,
    ) -> Result<Vec<CaseRun>> {
        self.search_together(|connection| {
            let Some(history) = find_history(connection, repo, job)? else { return Ok(Vec::new()) };
            case_runs(connection, history, TestKey::of(connection, case)?, Some(target), since)
        })
    }

    /// All cases of the job's latest whole pass on the target's own code, or if there is none on anybody's.
    pub fn last_passing_cases(&self, repo: RepoId, job: &JobName, target: &Branch) -> Result<Option<Vec<CaseResult>>> {
        let sql =
            "SELECT x.attempt FROM test_runs x INDEXED BY test_runs_by_side CROSS JOIN attempts a ON a.id = x.attempt
                   WHERE x.history = ? AND (x.pull IS NULL) = ? AND x.target = ? AND x.suite IS NOT NULL
                   AND a.state = 'passed' ORDER BY x.ended_at DESC, x.attempt DESC LIMIT 1";
        self.search_together(|connection| {
            let history = find_history(connection, repo, job)?;
            for is_on_target in [true, false] {
                if let Some(pass) =
                    select(connection, sql, params![history, is_on_target, target], |row| row.get(0))?.pop()
                {
                    return cases_behind(connection, pass).map(Some);
                }
            }
            Ok(None)
        })
    }
}
