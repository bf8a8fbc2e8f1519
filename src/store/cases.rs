//! Stores the results of each attempt's cases, and forgets them when they are old.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};
use rusqlite::{Connection, Row, params};

use super::attempts::save_attempt;
use super::blocking::off_async_threads;
use super::case_history::cases_behind;
use super::case_names::{HistoryId, Names, history_of};
use super::case_totals::{self, Tallying};
use super::columns::{Millis, json, outcome_columns};
use super::database::{Store, execute, select};
use crate::model::{
    Attempt, AttemptId, AttemptState, CaseId, CaseOutcome, CaseResult, Inputs, JobName, Plan, RerunWork, Timestamp,
    Transcript, digest, fills_room_for_cases,
};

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

fn add_test_run(connection: &Connection, attempt: &Attempt, cases: &[CaseResult]) -> Result<()> {
    let sql = "SELECT a.job, r.plan, j.inputs FROM attempts a JOIN rounds r ON r.id = a.round
               JOIN jobs j ON j.round = a.round AND j.name = a.job WHERE a.id = ?";
    let read = |row: &Row| Ok((row.get("job")?, json(row, "plan")?, row.get("inputs")?));
    let (job, plan, inputs): (JobName, Plan, Inputs) = select(connection, sql, [attempt.workspace().attempt], read)?
        .pop()
        .context("an attempt's workspace is missing from the state database")?;
    let is_history = matches!(attempt.state, AttemptState::Passed | AttemptState::Failed)
        && plan.commanded_cases().is_none_or(<[_]>::is_empty);
    let history = plan.repo.filter(|_| is_history).map(|repo| history_of(connection, repo, &job));
    let history = history.transpose()?;
    let pull = plan.subject.unmerged_pull();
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
    let mut names = Names::new(connection);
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
