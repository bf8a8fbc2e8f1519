//! The results of each attempt's cases: storing them, reading them back and forgetting them.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::attempts::save_attempt;
use super::blocking::off_async_threads;
use super::case_totals::{self, HistoryId, Tallying};
use super::columns::{Millis, json};
use super::database::{Store, execute, select};
use crate::model::{
    Attempt, AttemptId, AttemptState, CaseId, CaseOutcome, CaseResult, Inputs, JobName, Nesting, Plan, RerunWork,
    Signature, Timestamp, Transcript, digest, fills_room_for_cases,
};

/// A row of `tests`.
pub(super) type TestId = i64;

/// The `program` of a test that is inside none.
const NO_PROGRAM: TestId = 0;

/// What to select for `read_case`, where `t` is a row of `tests`.
pub(super) const CASE: &str = "t.name, t.is_program, (SELECT name FROM tests WHERE id = t.program) AS within";

pub(super) fn read_case(row: &Row) -> rusqlite::Result<CaseId> {
    let nesting = match row.get::<_, Option<String>>("within")? {
        Some(program) => Nesting::Inside(program.into()),
        None if row.get("is_program")? => Nesting::Program,
        None => Nesting::Plain,
    };
    Ok(CaseId { name: row.get("name")?, nesting })
}

/// From the columns `outcome` and `signature`. Queries spell these numbers out, so they belong to the format.
pub(super) fn read_outcome(row: &Row) -> rusqlite::Result<CaseOutcome> {
    Ok(match row.get("outcome")? {
        0 => CaseOutcome::Passed,
        1 => CaseOutcome::Failed(row.get::<_, Option<String>>("signature")?.map(Signature)),
        2 => CaseOutcome::Skipped,
        3 => CaseOutcome::PassedUnlisted,
        4 => CaseOutcome::FailedInside,
        other => return Err(rusqlite::Error::IntegralValueOutOfRange(0, other)),
    })
}

fn outcome_columns(outcome: &CaseOutcome) -> (u8, Option<&str>) {
    match outcome {
        CaseOutcome::Passed => (0, None),
        CaseOutcome::Failed(signature) => (1, signature.as_ref().map(|signature| signature.0.as_str())),
        CaseOutcome::Skipped => (2, None),
        CaseOutcome::PassedUnlisted => (3, None),
        CaseOutcome::FailedInside => (4, None),
    }
}

impl Store {
    /// Stores an attempt's end together with its cases, or neither. Doing it again replaces them.
    pub fn save_ended_attempt(
        &self,
        attempt: &Attempt,
        transcript: Option<&Transcript>,
        cases: &[CaseResult],
    ) -> Result<()> {
        // The steps after an excuse may have no cases of their own, and still complete a pass.
        if cases.is_empty() && attempt.rerun.is_none() {
            return self.save_attempt(attempt, transcript);
        }
        off_async_threads(|| {
            self.transaction(|connection| {
                save_attempt(connection, attempt, transcript)?;
                delete_test_run(connection, attempt.id)?;
                add_test_run(connection, attempt, cases)
            })
        })
    }

    /// In no particular order.
    pub fn cases_of(&self, attempt: AttemptId) -> Result<Vec<CaseResult>> {
        self.search_together(|connection| cases_of(connection, attempt))
    }

    /// Each attempt is a transaction of its own, so that no other write waits long.
    pub(super) fn forget_cases_before(&self, horizon: Timestamp) -> Result<()> {
        let sql = "SELECT attempt FROM test_runs WHERE ended_at < ?";
        let old: Vec<AttemptId> = self.search(|reader| reader.all(sql, [Millis(horizon)], |row| row.get(0)))?;
        let mut shortened = HashMap::new();
        for &attempt in &old {
            let history = self.transaction(|connection| delete_test_run(connection, attempt))?;
            shortened.extend(history.map(|history| (history, attempt)));
        }
        for (history, attempt) in shortened {
            self.transaction(|connection| case_totals::judge_flakes(connection, history, attempt))?;
        }
        if !old.is_empty() {
            let sql = "DELETE FROM tests WHERE id NOT IN (
                           SELECT test FROM case_totals UNION SELECT program FROM tests
                           UNION SELECT test FROM test_runs CROSS JOIN case_results USING (attempt) WHERE history IS NULL)";
            self.execute(sql, [])?;
        }
        Ok(())
    }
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

fn add_test_run(connection: &Connection, attempt: &Attempt, cases: &[CaseResult]) -> Result<()> {
    let sql = "SELECT a.job, r.plan, j.inputs FROM attempts a JOIN rounds r ON r.id = a.round
               JOIN jobs j ON j.round = a.round AND j.name = a.job WHERE a.id = ?";
    let read = |row: &Row| Ok((row.get("job")?, json(row, "plan")?, row.get("inputs")?));
    let (job, plan, inputs): (JobName, Plan, Inputs) = select(connection, sql, [attempt.workspace().attempt], read)?
        .pop()
        .context("an attempt's workspace is missing from the state database")?;
    let is_history = matches!(attempt.state, AttemptState::Passed | AttemptState::Failed)
        && plan.commanded_cases().is_none_or(<[_]>::is_empty);
    let history = plan.repo.filter(|_| is_history).map(|repo| case_totals::history_of(connection, repo, &job));
    let history = history.transpose()?;
    let pull = plan.subject.pull().filter(|_| !plan.subject.is_target());
    let ended_at = Millis(attempt.ended_at.unwrap_or(attempt.created_at));
    let is_filtered = attempt.rerun.as_ref().is_some_and(|rerun| matches!(rerun.work, RerunWork::Cases(_)));
    execute(
        connection,
        "INSERT INTO test_runs VALUES (?, ?, ?, ?, ?, ?, ?, NULL)",
        params![attempt.id, history, plan.target, pull, inputs, ended_at, is_filtered],
    )?;
    add_results(connection, attempt, cases)?;
    let Some(history) = history else { return Ok(()) };
    if !attempt.is_sample() {
        let suite = match attempt.rerun {
            Some(_) => suite_digest(&cases_behind(connection, attempt.id)?),
            None => suite_digest(cases),
        };
        execute(connection, "UPDATE test_runs SET suite = ? WHERE attempt = ?", params![suite, attempt.id])?;
    }
    case_totals::tally(connection, attempt.id, Tallying::Add)?;
    case_totals::find_unsteady(connection, history, &inputs)?;
    case_totals::judge_flakes(connection, history, attempt.id)
}

fn add_results(connection: &Connection, attempt: &Attempt, cases: &[CaseResult]) -> Result<()> {
    let sampled: &[CaseId] = match attempt.rerun.as_ref().map(|rerun| (&rerun.work, &rerun.watched)) {
        Some((RerunWork::Cases(asked), _)) => asked,
        Some((RerunWork::Step, watched)) => watched,
        Some((RerunWork::LaterSteps { .. }, _)) | None => &[],
    };
    let sampled = BTreeMap::from_iter(sampled.iter().map(|case| (case, case.within().map(CaseId::program))));
    let mut insert = connection.prepare_cached("INSERT OR IGNORE INTO case_results VALUES (?, ?, ?, ?, ?, ?)")?;
    let mut names = Names { connection, programs: HashMap::new() };
    let mut add = |case: &CaseId, outcome: &CaseOutcome, millis: Option<u32>| {
        let (outcome, signature) = outcome_columns(outcome);
        insert.execute(params![attempt.id, names.id(case)?, outcome, millis, sampled.contains_key(case), signature])?;
        anyhow::Ok(())
    };
    // Masking can make two names one, and then the failure stands.
    let (failed, others): (Vec<_>, Vec<_>) =
        cases.iter().partition(|result| matches!(result.outcome, CaseOutcome::Failed(_)));
    for CaseResult { case, outcome, millis } in failed.into_iter().chain(others) {
        add(case, outcome, *millis)?;
    }
    // A CTest test that passed unlisted vouches for the inner cases that the sample was for.
    for unlisted in cases.iter().filter(|result| result.outcome == CaseOutcome::PassedUnlisted) {
        for (case, _) in sampled.iter().filter(|(_, program)| program.as_ref() == Some(&unlisted.case)) {
            add(case, &CaseOutcome::Passed, None)?;
        }
    }
    Ok(())
}

/// Equal for two runs that ran and skipped the same cases. Absent if they may not all be there.
fn suite_digest(cases: &[CaseResult]) -> Option<String> {
    if fills_room_for_cases(cases.len(), cases.iter().map(|result| result.case.name.len()).sum()) {
        return None;
    }
    let mut suite = Vec::from_iter(cases.iter().map(|result| (&result.case, result.outcome == CaseOutcome::Skipped)));
    suite.sort();
    Some(digest(&suite))
}

/// Gives the history that it was part of.
fn delete_test_run(connection: &Connection, attempt: AttemptId) -> Result<Option<HistoryId>> {
    case_totals::tally(connection, attempt, Tallying::Remove)?;
    execute(connection, "DELETE FROM case_results WHERE attempt = ?", [attempt])?;
    let sql = "DELETE FROM test_runs WHERE attempt = ? RETURNING history";
    Ok(select(connection, sql, [attempt], |row| row.get(0))?.pop().flatten())
}

/// Finds a name that is stored.
fn find_test(connection: &Connection, program: TestId, case: &CaseId) -> Result<Option<TestId>> {
    let mut find =
        connection.prepare_cached("SELECT id FROM tests WHERE program = ? AND name = ? AND is_program = ?")?;
    Ok(find.query_row(params![program, case.name, case.nesting == Nesting::Program], |row| row.get(0)).optional()?)
}

/// Stores names as they come.
struct Names<'a> {
    connection: &'a Connection,
    programs: HashMap<String, TestId>,
}

impl Names<'_> {
    fn id(&mut self, case: &CaseId) -> Result<TestId> {
        let program = case.within().map_or(Ok(NO_PROGRAM), |program| self.program(program))?;
        if let Some(id) = find_test(self.connection, program, case)? {
            return Ok(id);
        }
        let sql = "INSERT INTO tests (program, name, is_program) VALUES (?, ?, ?)";
        execute(self.connection, sql, params![program, case.name, case.nesting == Nesting::Program])?;
        Ok(self.connection.last_insert_rowid())
    }

    fn program(&mut self, name: &str) -> Result<TestId> {
        if let Some(&id) = self.programs.get(name) {
            return Ok(id);
        }
        let id = self.id(&CaseId::program(name))?;
        self.programs.insert(name.to_owned(), id);
        Ok(id)
    }
}

/// What finds a case's results. An inner case that was never listed has only those of its CTest test.
#[derive(Clone, Copy)]
pub(super) struct TestKey {
    pub test: Option<TestId>,
    pub program: TestId,
}

impl TestKey {
    pub fn of(connection: &Connection, case: &CaseId) -> Result<Self> {
        let Some(within) = case.within() else {
            return Ok(Self { test: find_test(connection, NO_PROGRAM, case)?, program: NO_PROGRAM });
        };
        match find_test(connection, NO_PROGRAM, &CaseId::program(within))? {
            Some(program) => Ok(Self { test: find_test(connection, program, case)?, program }),
            None => Ok(Self { test: None, program: NO_PROGRAM }),
        }
    }
}
