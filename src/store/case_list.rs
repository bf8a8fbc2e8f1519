//! Lists cases with their history, for `autotester tests` and the dashboard.
//!
//! A page costs the same however long the history is: the order and the sums come from `case_totals`, and each listed
//! case reads a bounded number of results.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::case_history::{SHOWN_OUTCOME, WITH_SHOWN_RESULT};
use super::case_names::{CASE, HistoryId, TestKey, read_case};
use super::columns::{Json, optional_json, read_outcome, time};
use super::database::{Store, select};
use crate::model::{
    CaseOutcome, CaseSummary, CauseCount, JobName, LatestResult, Repo, RepoId, RepoName, Search, Signature, TimedPass,
};

/// How many of a job's runs are searched for each result that is wanted. Most reruns are of other cases.
const RUNS_PER_RESULT: u32 = 10;
/// How many of a case's latest failures give its causes.
const LATEST_FAILURES: u32 = 20;

#[derive(Default)]
pub struct CaseQuery<'a> {
    pub repos: Vec<&'a Repo>,
    pub job: Option<&'a JobName>,
    /// Of the names of the case, its CTest test and its job. The keys are the repository, `is:flaky` and `is:failed`.
    pub search: Search,
    pub only_flaky: bool,
    /// How many to pass over, for a later page.
    pub skip: usize,
    pub most: Option<usize>,
    /// How many of its latest results each case gets, on each side.
    pub latest: u32,
    /// Into how many equal periods its job's history is cut, of which each gives the case's last duration.
    pub periods: u32,
}

/// A case with only its sums, and what finds its results.
struct Listed {
    history: HistoryId,
    key: TestKey,
    summary: CaseSummary,
}

impl Store {
    /// The flaky first, then by their failures. A CTest test gives way to its inner cases unless it has failed by itself.
    pub fn list_cases(&self, query: &CaseQuery) -> Result<Vec<CaseSummary>> {
        self.search_together(|connection| {
            let with_results = |Listed { history, key, summary }| {
                Ok(CaseSummary {
                    on_target: latest_results(connection, history, key, true, query.latest)?,
                    on_pulls: latest_results(connection, history, key, false, query.latest)?,
                    durations: durations(connection, history, key, query.periods)?,
                    causes: if summary.failures > 0 { causes(connection, history, key)? } else { Vec::new() },
                    ..summary
                })
            };
            worst_first(connection, query)?.into_iter().map(with_results).collect()
        })
    }
}

/// It reads no further than the last case that is wanted.
fn worst_first(connection: &Connection, query: &CaseQuery) -> Result<Vec<Listed>> {
    let sql = format!(
        "SELECT {CASE}, h.repo, h.job, s.history, s.test, t.program, s.failures, s.reruns, s.flake,
                s.millis / nullif(s.timed, 0) AS mean_millis,
                s.failures + s.passes + coalesce(
                    (SELECT unlisted_passes FROM case_totals WHERE history = s.history AND test = t.program), 0) AS runs
         FROM case_totals s INDEXED BY case_totals_worst_first
         CROSS JOIN histories h ON h.id = s.history CROSS JOIN tests t ON t.id = s.test
         WHERE (s.flake IS NULL) <= (NOT ?1) AND h.repo IN (SELECT value FROM json_each(?2)) AND h.job = coalesce(?3, h.job)
         AND NOT (t.is_program AND s.failures = 0 AND EXISTS (
             SELECT 1 FROM tests i CROSS JOIN case_totals ON history = s.history AND test = i.id WHERE i.program = t.id))
         ORDER BY s.flake IS NULL, s.failures DESC, s.history, s.test"
    );
    let repos = HashMap::from_iter(query.repos.iter().map(|repo| (repo.id, &repo.name)));
    let ids = Json(Vec::from_iter(repos.keys()));
    let mut statement = connection.prepare_cached(&sql)?;
    let all = statement.query_map(params![query.only_flaky, ids, query.job], |row| read_sums(row, &repos))?;
    let found = all.filter(|read| read.as_ref().map_or(true, |listed| is_found(&listed.summary, &query.search)));
    Ok(found.skip(query.skip).take(query.most.unwrap_or(usize::MAX)).collect::<Result<_, _>>()?)
}

fn is_found(CaseSummary { repository, job, case, failures, flake, .. }: &CaseSummary, search: &Search) -> bool {
    let flaky = if flake.is_some() { "is:flaky" } else { "" };
    let failed = if *failures > 0 { "is:failed" } else { "" };
    let names = [&case.name, case.within().unwrap_or_default(), job.as_str()].join("\n");
    search.finds_with_keys(&names, &format!("{repository} {flaky} {failed}"))
}

fn read_sums(row: &Row, repos: &HashMap<RepoId, &RepoName>) -> rusqlite::Result<Listed> {
    let summary = CaseSummary {
        repository: repos[&row.get::<_, RepoId>("repo")?].clone(),
        job: row.get("job")?,
        case: read_case(row)?,
        runs: row.get("runs")?,
        failures: row.get("failures")?,
        flake: optional_json(row, "flake")?,
        reruns: row.get("reruns")?,
        mean_millis: row.get("mean_millis")?,
        on_target: Vec::new(),
        on_pulls: Vec::new(),
        durations: Vec::new(),
        causes: Vec::new(),
    };
    let key = TestKey { test: row.get("test")?, program: row.get("program")? };
    Ok(Listed { history: row.get("history")?, key, summary })
}

fn latest_results(
    connection: &Connection,
    history: HistoryId,
    key: TestKey,
    is_on_target: bool,
    most: u32,
) -> Result<Vec<LatestResult>> {
    let sql = format!(
        "SELECT x.attempt, x.ended_at, x.pull, iif(c.test = ?1, c.millis, NULL) AS millis, {SHOWN_OUTCOME}
         FROM test_runs x INDEXED BY test_runs_by_side {WITH_SHOWN_RESULT}
         WHERE x.history = ?3 AND (x.pull IS NULL) = ?4 AND x.ended_at >= coalesce(
             (SELECT ended_at FROM test_runs INDEXED BY test_runs_by_side WHERE history = ?3 AND (pull IS NULL) = ?4
              ORDER BY ended_at DESC LIMIT 1 OFFSET ?5 * {RUNS_PER_RESULT}), 0)
         ORDER BY x.ended_at DESC, x.attempt DESC LIMIT +?5"
    );
    select(connection, &sql, params![key.test, key.program, history, is_on_target, most], |row| {
        Ok(LatestResult {
            attempt: row.get("attempt")?,
            ended_at: time(row, "ended_at")?,
            pull: row.get("pull")?,
            passed: read_outcome(row)? == CaseOutcome::Passed,
            millis: row.get("millis")?,
        })
    })
}

/// Oldest first.
fn durations(connection: &Connection, history: HistoryId, key: TestKey, periods: u32) -> Result<Vec<TimedPass>> {
    let sql = format!(
        "WITH RECURSIVE
         whole(first, last) AS MATERIALIZED (
             SELECT (SELECT min(ended_at) FROM test_runs WHERE history = ?1),
                    (SELECT max(ended_at) + 1 FROM test_runs WHERE history = ?1)),
         numbers(n) AS (SELECT 0 WHERE ?3 > 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?3),
         periods(start, end) AS (
             SELECT first + (last - first) * n / ?3, first + (last - first) * (n + 1) / ?3 FROM whole, numbers)
         SELECT x.ended_at, c.millis FROM periods CROSS JOIN case_results c ON c.test = ?2 AND c.attempt = (
             SELECT attempt FROM (
                 SELECT attempt, ended_at FROM test_runs INDEXED BY test_runs_by_time
                 WHERE history = ?1 AND ended_at >= start AND ended_at < end ORDER BY ended_at DESC LIMIT {RUNS_PER_RESULT})
             CROSS JOIN case_results USING (attempt)
             WHERE test = ?2 AND outcome IN (0, 3) AND millis IS NOT NULL LIMIT 1)
         CROSS JOIN test_runs x ON x.attempt = c.attempt ORDER BY x.ended_at"
    );
    select(connection, &sql, params![history, key.test, periods], |row| {
        Ok(TimedPass { ended_at: time(row, "ended_at")?, millis: row.get("millis")? })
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
