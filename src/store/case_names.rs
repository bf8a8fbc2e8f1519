//! The numbers that stand for the names of cases and of their jobs.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::database::{execute, select};
use crate::model::{CaseId, JobName, Nesting, RepoId};

/// A row of `histories`.
pub(super) type HistoryId = i64;

pub(super) fn find_history(connection: &Connection, repo: RepoId, job: &JobName) -> Result<Option<HistoryId>> {
    let sql = "SELECT id FROM histories WHERE repo = ? AND job = ?";
    Ok(select(connection, sql, params![repo, job], |row| row.get(0))?.pop())
}

/// It is begun if the job has none.
pub(super) fn history_of(connection: &Connection, repo: RepoId, job: &JobName) -> Result<HistoryId> {
    if let Some(history) = find_history(connection, repo, job)? {
        return Ok(history);
    }
    execute(connection, "INSERT INTO histories (repo, job) VALUES (?, ?)", params![repo, job])?;
    Ok(connection.last_insert_rowid())
}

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

/// Finds a name that is stored.
fn find_test(connection: &Connection, program: TestId, case: &CaseId) -> Result<Option<TestId>> {
    let mut find =
        connection.prepare_cached("SELECT id FROM tests WHERE program = ? AND name = ? AND is_program = ?")?;
    Ok(find.query_row(params![program, case.name, case.nesting == Nesting::Program], |row| row.get(0)).optional()?)
}

/// Stores names as they come.
pub(super) struct Names<'a> {
    connection: &'a Connection,
    programs: HashMap<String, TestId>,
}

impl<'a> Names<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self { connection, programs: HashMap::new() }
    }

    pub fn id(&mut self, case: &CaseId) -> Result<TestId> {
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
