//! Which rounds a run on the target has served: they asked for it, or their blame rests on it.

use anyhow::Result;
use rusqlite::params;

use super::database::Store;
use super::rounds::read_round;
use crate::model::{Branch, Diagnosis, RepoId, Round, RoundId, Subject};
use crate::policy;

impl Store {
    /// Notes whom the branch's open controls serve. It follows each new control, and each change of the asks.
    pub(super) fn note_askers(&self, repo: RepoId, branch: &Branch) -> Result<()> {
        let mut controls = self.open_rounds_on(repo, branch)?;
        controls.retain(|round| round.plan.subject == Subject::Control);
        if controls.is_empty() {
            return Ok(());
        }
        let asks = Vec::from_iter(self.asks_on(repo, branch)?.into_iter().map(|(_, asks)| asks));
        let record = self.branch(repo, branch)?;
        for control in &controls {
            for round in policy::askers(control, &asks, record.health.breakages()) {
                self.execute("INSERT OR IGNORE INTO served VALUES (?, ?)", [control.id, round])?;
            }
        }
        Ok(())
    }

    pub(super) fn note_cited_controls(&self, round: RoundId, diagnosis: &Diagnosis) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO served SELECT round, ?1 FROM attempts WHERE id = ?2 AND round != ?1";
        for control in diagnosis.causes.iter().filter_map(|blamed| blamed.blame.control()) {
            self.execute(sql, params![round, control.attempt])?;
        }
        Ok(())
    }

    /// Oldest first, without their jobs.
    pub fn rounds_served_by(&self, control: RoundId) -> Result<Vec<Round>> {
        let sql = "SELECT r.* FROM served s JOIN rounds r ON r.id = s.round WHERE s.control = ? ORDER BY r.id";
        self.all(sql, [control], read_round)
    }

    /// Oldest first, without their jobs.
    pub fn rounds_serving(&self, round: RoundId) -> Result<Vec<Round>> {
        let sql = "SELECT r.* FROM served s JOIN rounds r ON r.id = s.control WHERE s.round = ? ORDER BY r.id";
        self.all(sql, [round], read_round)
    }
}
