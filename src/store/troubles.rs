//! The executors' troubles.

use std::collections::BTreeMap;

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, json};
use super::database::Store;
use crate::model::{ExecutorName, ExecutorTrouble, TroubleKind};

impl Store {
    pub fn troubles(&self) -> Result<BTreeMap<ExecutorName, ExecutorTrouble>> {
        let sql = "SELECT name, trouble FROM executors WHERE trouble IS NOT NULL";
        Ok(self.all(sql, [], |row| Ok((row.get("name")?, json(row, "trouble")?)))?.into_iter().collect())
    }

    /// It takes the place of any earlier one.
    pub fn begin_trouble(&self, executor: &ExecutorName, trouble: &ExecutorTrouble) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO executors VALUES (?, ?)", params![executor, Json(trouble)]).map(drop)
    }

    pub fn end_trouble(&self, executor: &ExecutorName, kind: TroubleKind) -> Result<()> {
        let sql = "UPDATE executors SET trouble = NULL WHERE name = ? AND trouble -> 'kind' = ?";
        self.execute(sql, params![executor, Json(kind)]).map(drop)
    }
}
