//! The sums of machine time. Each run is added once, in the transaction that stores its end.

use std::time::Duration;

use anyhow::Result;
use jiff::civil::{Date, date};
use rusqlite::{Connection, Row, ToSql, params};

use super::columns::{Millis, json};
use super::database::{Store, execute, select};
use crate::engine::PullRow;
use crate::model::{AttemptId, MergeOutcome, PullState, RepoId, RoundId, TimeSum, Timestamp};
use crate::policy::Record;

/// What to select for `read_sum`.
const SUM: &str = "job, executor, json_quote(kind) AS kind, json_quote(outcome) AS outcome, runs, millis";

const DAY_ZERO: Date = date(1970, 1, 1);

fn read_sum(row: &Row) -> rusqlite::Result<TimeSum> {
    Ok(TimeSum {
        job: row.get("job")?,
        executor: row.get("executor")?,
        kind: json(row, "kind")?,
        outcome: json(row, "outcome")?,
        runs: row.get::<_, i64>("runs")?.cast_unsigned(),
        time: Duration::from_millis(row.get::<_, i64>("millis")?.cast_unsigned()),
    })
}

/// Adds each row of the query `runs`, which has the columns of `spent_time`.
fn add(connection: &Connection, runs: &str, params: &[&dyn ToSql]) -> Result<()> {
    for (table, period) in [("machine_days", "day, "), ("machine_totals", "")] {
        let sql = format!(
            "INSERT INTO {table} SELECT repo, {period} job, executor, kind, outcome, 1, millis FROM ({runs}) WHERE true
             ON CONFLICT DO UPDATE SET runs = runs + 1, millis = millis + excluded.millis"
        );
        execute(connection, &sql, params)?;
    }
    Ok(())
}

/// Whether the attempt is stored as one that holds a slot, and so has not been counted.
pub(super) fn is_uncounted(connection: &Connection, attempt: AttemptId) -> Result<bool> {
    let sql = "SELECT 1 FROM attempts WHERE id = ? AND state IN ('submitting', 'queued', 'running')";
    Ok(connection.prepare_cached(sql)?.exists([attempt])?)
}

pub(super) fn count_attempt(connection: &Connection, attempt: AttemptId) -> Result<()> {
    add(connection, "SELECT * FROM spent_time WHERE attempt = ?", params![attempt])
}

pub(super) fn count_kept_passes(connection: &Connection, round: RoundId) -> Result<()> {
    add(connection, "SELECT * FROM kept_time WHERE round = ?", params![round])
}

/// Counts the retest that a batch has spared a pull request, if `row` is about to store its merge.
///
/// That is what the batch's pass took, without the shared jobs and those that the pull request's own paths do not
/// start. A first member that had passed on the batch's tip needed no retest.
pub(super) fn count_batched_retest(connection: &Connection, row: &PullRow) -> Result<()> {
    let state = row.snapshot.as_ref().map(|snapshot| &snapshot.pull.state);
    let (Some(PullState::Merged { at, .. }), Some(MergeOutcome::AsTested)) = (state, row.record.merge_outcome()) else {
        return Ok(());
    };
    let sql = "SELECT record FROM pulls WHERE repo = ? AND number = ?";
    let stored: Vec<Record> = select(connection, sql, params![row.repo, row.number], |row| json(row, "record"))?;
    if stored.iter().any(|record| record.merge_outcome().is_some()) {
        return Ok(());
    }
    let runs = "WITH own AS (
             SELECT id, plan ->> 'tip' AS tip FROM rounds INDEXED BY rounds_by_pull
             WHERE repo = ?1 AND pull = ?2 AND purpose = 'pull_request' ORDER BY id DESC LIMIT 1),
         batch AS (
             SELECT id, plan FROM rounds r INDEXED BY rounds_by_pull
             WHERE repo = ?1 AND pull IS NULL AND id > (SELECT id FROM own)
             AND ?2 IN (SELECT value FROM json_each(r.plan, '$.subject.batch'))
             AND cancelled IS NULL AND tally ->> 'failed' = 0 AND tally ->> 'error' = 0 ORDER BY id DESC LIMIT 1)
         SELECT ?1 AS repo, ?3 / 86400000 AS day, a.job, j.executor, 'batched_retest' AS kind, 'result' AS outcome,
                max(0, a.ended_at - a.started_at) AS millis
         FROM own CROSS JOIN batch CROSS JOIN attempts a ON a.round = batch.id
         CROSS JOIN jobs j ON j.round = a.round AND j.name = a.job
         WHERE NOT (batch.plan ->> '$.subject.batch[0]' = ?2 AND batch.plan ->> 'tip' = own.tip)
         AND a.state = 'passed' AND NOT a.is_sample AND a.ended_at - a.started_at IS NOT NULL
         AND j.card ->> 'reads' IS NOT 'nothing'
         AND NOT EXISTS (SELECT 1 FROM attempts INDEXED BY attempts_by_round
                         WHERE round = own.id AND job = a.job AND state = 'skipped')";
    add(connection, runs, params![row.repo, row.number, Millis(*at)])
}

impl Store {
    /// By the day in UTC on which they ended, from `first` on.
    pub fn machine_days(&self, repo: RepoId, first: Date) -> Result<Vec<(Date, TimeSum)>> {
        let sql = format!("SELECT day, {SUM} FROM machine_days WHERE repo = ? AND day >= ?");
        self.all(&sql, params![repo, (first - DAY_ZERO).get_days()], |row| {
            let day = DAY_ZERO.saturating_add(jiff::Span::new().days(row.get::<_, i32>("day")?));
            Ok((day, read_sum(row)?))
        })
    }

    /// Since the state folder began. They never fall.
    pub fn machine_totals(&self, repo: RepoId) -> Result<Vec<TimeSum>> {
        self.all(&format!("SELECT {SUM} FROM machine_totals WHERE repo = ?"), [repo], read_sum)
    }

    pub(super) fn forget_machine_days_before(&self, horizon: Timestamp) -> Result<()> {
        self.execute("DELETE FROM machine_days WHERE day < ? / 86400000", [Millis(horizon)]).map(drop)
    }
}
