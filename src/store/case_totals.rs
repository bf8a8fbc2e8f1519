//! Keeps each case's sums and flakiness up to date as results come and go.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::case_history::case_runs;
use super::case_names::{HistoryId, TestKey};
use super::columns::Json;
use super::database::{execute, select};
use crate::model::{AttemptId, Inputs, Timestamp};
use crate::policy;

/// Each costs a reading of its history. The rest take their turn when the job's next attempts end.
const MOST_JUDGED: u32 = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tallying {
    Add = 1,
    Remove = -1,
}

/// Adds an attempt's stored results to the sums, or takes them out.
pub(super) fn tally(connection: &Connection, attempt: AttemptId, tallying: Tallying) -> Result<()> {
    let sql = "INSERT INTO case_totals
               SELECT x.history, c.test, ?2,
                      ?2 * ((c.outcome IN (0, 3)) - (p.outcome IS 3 AND NOT x.is_filtered)),
                      ?2 * (c.outcome = 3 AND NOT x.is_filtered),
                      ?2 * (c.outcome = 1),
                      ?2 * c.is_rerun,
                      ?2 * (c.outcome IN (0, 3) AND c.millis IS NOT NULL),
                      ?2 * (c.outcome IN (0, 3)) * coalesce(c.millis, 0),
                      NULL, NULL
               FROM test_runs x CROSS JOIN case_results c ON c.attempt = x.attempt CROSS JOIN tests t ON t.id = c.test
               LEFT JOIN case_results p ON p.attempt = x.attempt AND p.test = t.program
               WHERE x.attempt = ?1 AND x.history IS NOT NULL
               ON CONFLICT DO UPDATE SET
                   results = results + excluded.results, passes = passes + excluded.passes,
                   unlisted_passes = unlisted_passes + excluded.unlisted_passes, failures = failures + excluded.failures,
                   reruns = reruns + excluded.reruns, timed = timed + excluded.timed, millis = millis + excluded.millis";
    execute(connection, sql, params![attempt, tallying as i8])?;
    if tallying == Tallying::Remove {
        let sql =
            "DELETE FROM case_totals WHERE history = (SELECT history FROM test_runs WHERE attempt = ?) AND results = 0";
        execute(connection, sql, [attempt])?;
    }
    Ok(())
}

/// Marks the cases that have come to both fail and pass on these inputs, since only such a case can be flaky.
pub(super) fn find_unsteady(connection: &Connection, history: HistoryId, inputs: &Inputs) -> Result<()> {
    let sql = "WITH peers AS MATERIALIZED (
                   SELECT attempt FROM test_runs INDEXED BY test_runs_by_inputs WHERE history = ?1 AND inputs = ?2)
               UPDATE case_totals AS s SET judged_at = 0
               WHERE history = ?1 AND failures > 0 AND judged_at IS NULL
               AND EXISTS (SELECT 1 FROM peers CROSS JOIN case_results c USING (attempt) WHERE c.test = s.test AND c.outcome = 1)
               AND EXISTS (SELECT 1 FROM peers CROSS JOIN case_results c USING (attempt)
                           WHERE c.test IN (s.test, (SELECT program FROM tests WHERE id = s.test))
                           AND (c.outcome = 3 OR c.outcome = 0 AND c.test = s.test))";
    execute(connection, sql, params![history, inputs]).map(drop)
}

/// Works out anew whether the marked cases are flaky, now that `attempt` has come or gone. Those that are not lose
/// their mark once no inputs are left on which they both failed and passed.
pub(super) fn judge_flakes(connection: &Connection, history: HistoryId, attempt: AttemptId) -> Result<()> {
    let sql = format!(
        "SELECT t.id, t.program FROM case_totals s CROSS JOIN tests t ON t.id = s.test
         WHERE s.history = ? AND s.judged_at IS NOT NULL ORDER BY s.judged_at LIMIT {MOST_JUDGED}"
    );
    let marked = select(connection, &sql, [history], |row| Ok(TestKey { test: row.get(0)?, program: row.get(1)? }))?;
    let sql =
        "SELECT max(ended_at) FROM test_runs INDEXED BY test_runs_by_side WHERE history = ? AND (pull IS NULL) = 1";
    let has_run_on_target = select(connection, sql, [history], |row| row.get::<_, Option<i64>>(0))? != [None];
    for key in marked {
        let runs = case_runs(connection, history, key, None, Timestamp::UNIX_EPOCH)?;
        let judged_at = policy::is_unsteady(&runs).then_some(attempt);
        let flake = policy::flake(&runs, has_run_on_target).map(Json);
        let sql = "UPDATE case_totals SET judged_at = ?, flake = ? WHERE history = ? AND test = ?";
        execute(connection, sql, params![judged_at, flake, history, key.test])?;
    }
    Ok(())
}
