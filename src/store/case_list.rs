//! Lists cases with their history, for `autotester tests` and the dashboard.

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::case_history::{SHOWN_OUTCOME, WITH_SHOWN_RESULT};
use super::case_names::{CASE, HistoryId, TestKey, read_case};
use super::columns::{Json, optional_json, read_outcome, time};
use super::database::{Store, select};
use crate::model::{CaseOutcome, CaseSummary, CauseCount, JobName, LatestResult, RepoId, Signature};

/// Of each side.
const LATEST_RESULTS: u32 = 10;
/// How many of a side's latest runs of the job are searched for them.
const LATEST_RUNS: u32 = 50;
/// How many of a case's latest failures give its causes.
const LATEST_FAILURES: u32 = 20;

#[derive(Default)]
pub struct CaseQuery<'a> {
    pub repo: Option<RepoId>,
    pub job: Option<&'a JobName>,
    /// Each must be in the name of the case, of its CTest test or of its job, in any ASCII case.
    pub words: &'a [String],
    pub only_flaky: bool,
    /// How many to pass over, for a later page.
    pub skip: u32,
    pub most: Option<u32>,
}

impl Store {
    /// The flaky first, then by their failures. A CTest test gives way to its inner cases unless it has failed by itself.
    pub fn list_cases(&self, query: &CaseQuery) -> Result<Vec<CaseSummary>> {
        let sql = format!(
            "SELECT {CASE}, h.repo, h.job, s.history, s.test, t.program, s.failures, s.reruns, s.flake,
                    s.millis / nullif(s.timed, 0) AS mean_millis,
                    s.failures + s.passes + coalesce(
                        (SELECT unlisted_passes FROM case_totals WHERE history = s.history AND test = t.program), 0) AS runs
             FROM case_totals s INDEXED BY case_totals_worst_first
             CROSS JOIN histories h ON h.id = s.history CROSS JOIN tests t ON t.id = s.test
             WHERE (s.flake IS NULL) <= (NOT ?1) AND h.repo = coalesce(?2, h.repo) AND h.job = coalesce(?3, h.job)
             AND NOT EXISTS (SELECT 1 FROM json_each(?4) WHERE NOT instr(lower(concat_ws(' ', t.name, within, h.job)), lower(value)))
             AND NOT (t.is_program AND s.failures = 0 AND EXISTS (
                 SELECT 1 FROM tests i CROSS JOIN case_totals ON history = s.history AND test = i.id WHERE i.program = t.id))
             ORDER BY s.flake IS NULL, s.failures DESC, s.history, s.test LIMIT coalesce(?5, -1) OFFSET ?6"
        );
        let CaseQuery { repo, job, words, only_flaky, skip, most } = query;
        self.search_together(|connection| {
            let rows = select(connection, &sql, params![only_flaky, repo, job, Json(words), most, skip], read_totals)?;
            let with_latest = |(history, key, totals): (HistoryId, TestKey, CaseSummary)| {
                Ok(CaseSummary {
                    on_target: latest_results(connection, history, key, true)?,
                    on_pulls: latest_results(connection, history, key, false)?,
                    causes: if totals.failures > 0 { causes(connection, history, key)? } else { Vec::new() },
                    ..totals
                })
            };
            rows.into_iter().map(with_latest).collect()
        })
    }
}

fn read_totals(row: &Row) -> rusqlite::Result<(HistoryId, TestKey, CaseSummary)> {
    let totals = CaseSummary {
        repo: row.get("repo")?,
        job: row.get("job")?,
        case: read_case(row)?,
        runs: row.get("runs")?,
        failures: row.get("failures")?,
        flake: optional_json(row, "flake")?,
        reruns: row.get("reruns")?,
        mean_millis: row.get("mean_millis")?,
        on_target: Vec::new(),
        on_pulls: Vec::new(),
        causes: Vec::new(),
    };
    Ok((row.get("history")?, TestKey { test: row.get("test")?, program: row.get("program")? }, totals))
}

fn latest_results(
    connection: &Connection,
    history: HistoryId,
    key: TestKey,
    is_on_target: bool,
) -> Result<Vec<LatestResult>> {
    let sql = format!(
        "SELECT x.attempt, x.ended_at, x.pull, iif(c.test = ?1, c.millis, NULL) AS millis, {SHOWN_OUTCOME}
         FROM (SELECT * FROM test_runs INDEXED BY test_runs_by_side WHERE history = ?3 AND (pull IS NULL) = ?4
               ORDER BY ended_at DESC, attempt DESC LIMIT {LATEST_RUNS}) x {WITH_SHOWN_RESULT}
         ORDER BY x.ended_at DESC, x.attempt DESC LIMIT {LATEST_RESULTS}"
    );
    select(connection, &sql, params![key.test, key.program, history, is_on_target], |row| {
        Ok(LatestResult {
            attempt: row.get("attempt")?,
            ended_at: time(row, "ended_at")?,
            pull: row.get("pull")?,
            passed: read_outcome(row)? == CaseOutcome::Passed,
            millis: row.get("millis")?,
        })
    })
}

fn causes(connection: &Connection, history: HistoryId, key: TestKey) -> Result<Vec<CauseCount>> {
    let sql = format!(
        "SELECT signature, count(*), max(attempt) FROM (
             SELECT c.attempt, c.signature FROM case_results c INDEXED BY case_failures CROSS JOIN test_runs x USING (attempt)
             WHERE c.test = ? AND c.outcome = 1 AND x.history = ? ORDER BY c.attempt DESC LIMIT {LATEST_FAILURES})
         WHERE signature IS NOT NULL GROUP BY signature ORDER BY 2 DESC, 3 DESC"
    );
    select(connection, &sql, params![key.test, history], |row| {
        Ok(CauseCount { signature: Signature(row.get(0)?), failures: row.get(1)?, last_attempt: row.get(2)? })
    })
}
