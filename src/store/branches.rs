//! Target branches: their records, and what their pull requests ask of them.

use anyhow::Result;
use rusqlite::{Connection, params};

use super::columns::{Json, json};
use super::database::{Store, execute};
use crate::model::{Branch, PullNumber, RepoId};
use crate::policy::{Asks, BranchRecord};

pub(super) fn save_branch(connection: &Connection, repo: RepoId, branch: &Branch, record: &BranchRecord) -> Result<()> {
    execute(connection, "INSERT OR REPLACE INTO branches VALUES (?, ?, ?)", params![repo, branch, Json(record)])?;
    Ok(())
}

impl Store {
    pub fn branch(&self, repo: RepoId, branch: &Branch) -> Result<BranchRecord> {
        let sql = "SELECT record FROM branches WHERE repo = ? AND name = ?";
        Ok(self.one(sql, params![repo, branch], |row| json(row, "record"))?.unwrap_or_default())
    }

    pub fn save_branch(&self, repo: RepoId, branch: &Branch, record: &BranchRecord) -> Result<()> {
        self.transaction(|connection| save_branch(connection, repo, branch, record))
    }

    pub fn asks_of(&self, repo: RepoId, number: PullNumber) -> Result<Option<(Branch, Asks)>> {
        let sql = "SELECT branch, data FROM asks WHERE repo = ? AND pull = ?";
        self.one(sql, params![repo, number], |row| Ok((row.get("branch")?, json(row, "data")?)))
    }

    pub fn save_asks(&self, repo: RepoId, number: PullNumber, asks: Option<&(Branch, Asks)>) -> Result<()> {
        match asks {
            Some((branch, asks)) => self.execute(
                "INSERT OR REPLACE INTO asks VALUES (?, ?, ?, ?)",
                params![repo, number, branch, Json(asks)],
            )?,
            None => self.execute("DELETE FROM asks WHERE repo = ? AND pull = ?", params![repo, number])?,
        };
        asks.map_or(Ok(()), |(branch, _)| self.note_askers(repo, branch))
    }

    pub fn asks_on(&self, repo: RepoId, branch: &Branch) -> Result<Vec<(PullNumber, Asks)>> {
        let sql = "SELECT pull, data FROM asks WHERE repo = ? AND branch = ? ORDER BY pull";
        self.all(sql, params![repo, branch], |row| Ok((row.get("pull")?, json(row, "data")?)))
    }
}
