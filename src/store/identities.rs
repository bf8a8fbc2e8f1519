//! Gives the jobs that format 1 stored the identities that they have today, so that their passes and controls count.
//!
//! It is not part of the migration, since an identity holds the executor's setup, which only the settings know.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, json};
use super::database::{Store, execute};
use crate::config::{Job, Settings};
use crate::model::{Inputs, JobCard, Plan, RoundId};
use crate::policy;

impl Store {
    /// Each round is done in one transaction, oldest first, so a crash loses nothing.
    pub fn identify_old_jobs(&self, settings: &Settings) -> Result<()> {
        let sql = "SELECT id, plan FROM rounds WHERE id = (SELECT min(round) FROM unidentified_rounds)";
        while let Some((round, plan)) = self.one(sql, [], |row| Ok((row.get("id")?, json(row, "plan")?)))? {
            let cards = self.identified_cards(round, &plan, settings)?;
            self.transaction(|connection| {
                for card in &cards {
                    let sql = "UPDATE jobs SET inputs = ?, card = ? WHERE round = ? AND name = ?";
                    execute(connection, sql, params![card.inputs, Json(card), round, card.name])?;
                    let sql = "UPDATE test_runs SET inputs = ?
                               WHERE attempt IN (SELECT id FROM attempts WHERE round = ? AND job = ?)";
                    execute(connection, sql, params![card.inputs, round, card.name])?;
                }
                execute(connection, "DELETE FROM unidentified_rounds WHERE round = ?", [round])
            })?;
        }
        Ok(())
    }

    fn identified_cards(&self, round: RoundId, plan: &Plan, settings: &Settings) -> Result<Vec<JobCard>> {
        let Some(code) = plan.code() else { return Ok(Vec::new()) };
        let sql = "SELECT j.card, origin.inputs FROM jobs j
                   LEFT JOIN jobs origin ON origin.round = j.kept_from AND origin.name = j.name
                   WHERE j.round = ? ORDER BY j.position";
        let old: Vec<(JobCard, Option<Inputs>)> =
            self.all(sql, [round], |row| Ok((json(row, "card")?, row.get("inputs")?)))?;
        let jobs = old.iter().map(|(card, _)| self.definition(&card.definition)).collect::<Result<Vec<Job>>>()?;
        let cards = policy::cards(&Vec::from_iter(&jobs), settings, code).into_iter().zip(old);
        // A result that was kept stands for what it ran with, and its suppliers may have changed since.
        let identified = cards.map(|(new, (old, kept))| JobCard {
            inputs: kept.unwrap_or(new.inputs),
            recipe: new.recipe,
            suppliers: new.suppliers,
            ..old
        });
        Ok(identified.collect())
    }
}
