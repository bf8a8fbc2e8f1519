//! The passes of controls, whose workspaces are kept for a while.

use anyhow::Result;

use super::columns::Millis;
use super::database::Store;
use crate::model::{AttemptId, RoundId, Timestamp};

impl Store {
    pub fn is_control(&self, round: RoundId) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM rounds WHERE id = ? AND purpose = 'control'", [round], |_| Ok(()))?.is_some())
    }

    /// Those that still have files.
    pub fn control_passes_before(&self, end: Timestamp) -> Result<Vec<AttemptId>> {
        let sql = "SELECT a.id FROM attempts a INDEXED BY attempts_with_files CROSS JOIN rounds r ON r.id = a.round
                   WHERE a.kept_bytes IS NOT NULL AND a.ended_at < ? AND a.state = 'passed' AND r.purpose = 'control'";
        self.search(|reader| reader.all(sql, [Millis(end)], |row| row.get(0)))
    }
}
