//! What GitHub is known to show, and how much has been written to it lately.

use anyhow::Result;
use rusqlite::params;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::columns::{Json, Millis, json};
use super::database::{Store, execute};
use crate::model::{PullNumber, RepoId, Timestamp};

impl Store {
    pub fn published<T: DeserializeOwned>(&self, repo: RepoId, slot: &str) -> Result<Option<T>> {
        self.one("SELECT data FROM published WHERE repo = ? AND slot = ?", params![repo, slot], |row| json(row, "data"))
    }

    /// The slots that start with `prefix` and were last written for this pull request.
    pub fn published_slots(&self, repo: RepoId, number: PullNumber, prefix: &str) -> Result<Vec<String>> {
        let sql = "SELECT slot FROM published WHERE repo = ? AND pull = ? AND instr(slot, ?) = 1";
        self.all(sql, params![repo, number, prefix], |row| row.get(0))
    }

    pub fn set_published(
        &self,
        repo: RepoId,
        slot: &str,
        pull: Option<PullNumber>,
        shown: &impl Serialize,
    ) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO published VALUES (?, ?, ?, ?)", params![repo, slot, pull, Json(shown)])?;
        Ok(())
    }

    /// Counts a write against an account's budget, and forgets those before `horizon`.
    pub fn note_write(&self, account: u64, now: Timestamp, horizon: Timestamp) -> Result<()> {
        self.transaction(|connection| {
            execute(
                connection,
                "DELETE FROM writes WHERE account = ? AND at < ?",
                params![account.cast_signed(), Millis(horizon)],
            )?;
            execute(connection, "INSERT INTO writes VALUES (?, ?)", params![account.cast_signed(), Millis(now)])?;
            Ok(())
        })
    }

    /// When the account's writes after `horizon` were made, oldest first.
    pub fn writes(&self, account: u64, horizon: Timestamp) -> Result<Vec<Timestamp>> {
        let sql = "SELECT at FROM writes WHERE account = ? AND at > ? ORDER BY at";
        self.all(sql, params![account.cast_signed(), Millis(horizon)], |row| Ok(row.get::<_, Millis>(0)?.0))
    }
}
