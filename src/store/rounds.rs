//! Rounds and their jobs.

use std::collections::HashMap;

use anyhow::{Context, Result};
use rusqlite::{Row, params};
use serde::de::DeserializeOwned;

use super::attempts::{WHOLE_ATTEMPT, add_attempt, read_attempt};
use super::columns::{Json, Millis, json, optional_json, optional_time, time};
use super::database::{Store, execute};
use super::{baselines, branches, machine_time, pulls};
use crate::engine::SavedWith;
use crate::model::{
    Attempt, CancelReason, Definition, Diagnosis, JobCard, JobName, Plan, PullNumber, RepoId, Round, RoundId, RoundJob,
    Sha, Subject, Tally, Timestamp,
};
use crate::policy::PlannedJob;

/// A round without its jobs.
pub(super) fn read_round(row: &Row) -> rusqlite::Result<Round> {
    Ok(Round {
        id: row.get("id")?,
        plan: json(row, "plan")?,
        started_at: time(row, "started_at")?,
        ended_at: optional_time(row, "ended_at")?,
        cancelled: optional_json(row, "cancelled")?,
        tally: optional_json(row, "tally")?.unwrap_or_default(),
        jobs: Vec::new(),
    })
}

impl Store {
    pub fn create_round(&self, plan: &Plan, jobs: &[PlannedJob], with: SavedWith, now: Timestamp) -> Result<RoundId> {
        let round = self.transaction(|connection| {
            execute(
                connection,
                "INSERT INTO rounds (repo, pull, purpose, target, started_at, plan, has_upstream)
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![
                    plan.repo,
                    plan.subject.pull(),
                    plan.purpose(),
                    plan.target,
                    Millis(now),
                    Json(plan),
                    !plan.upstream.is_empty()
                ],
            )?;
            let round = RoundId(connection.last_insert_rowid().cast_unsigned());
            baselines::note_round(connection, round, plan, now)?;
            for (position, PlannedJob { job: definition, card, disposition }) in jobs.iter().enumerate() {
                execute(
                    connection,
                    "INSERT OR IGNORE INTO definitions VALUES (?, ?)",
                    params![card.definition, Json(definition)],
                )?;
                let job = params![
                    round,
                    position as i64,
                    card.name,
                    card.inputs,
                    card.executor,
                    disposition.kept_from(),
                    Json(card)
                ];
                let sql = "INSERT INTO jobs (round, position, name, inputs, executor, kept_from, card)
                           VALUES (?, ?, ?, ?, ?, ?, ?)";
                execute(connection, sql, job)?;
                if let Some((state, note)) = disposition.ending() {
                    add_attempt(connection, &card.name, &Attempt::new(round, state, note, now))?;
                }
            }
            match (with, plan.repo) {
                (SavedWith::Pull(row), _) => pulls::save_pull(connection, row)?,
                (SavedWith::Branch(record), Some(repo)) => {
                    branches::save_branch(connection, repo, &plan.target, record)?
                }
                _ => {}
            }
            Ok(round)
        })?;
        if let (Subject::Control, Some(repo)) = (&plan.subject, plan.repo) {
            self.note_askers(repo, &plan.target)?;
        }
        Ok(round)
    }

    pub fn round(&self, id: RoundId) -> Result<Option<Round>> {
        let round = self.one("SELECT * FROM rounds WHERE id = ?", [id], read_round)?;
        round.map(|round| self.with_jobs(round)).transpose()
    }

    pub(super) fn with_jobs(&self, round: Round) -> Result<Round> {
        let sql = format!(
            "SELECT {WHOLE_ATTEMPT} FROM jobs j
             JOIN attempts a ON a.round = coalesce(j.kept_from, j.round) AND a.job = j.name
             WHERE j.round = ? ORDER BY a.id"
        );
        let mut attempts = HashMap::<JobName, Vec<Attempt>>::new();
        for (job, attempt) in self.all(&sql, [round.id], |row| Ok((row.get("job")?, read_attempt(row)?)))? {
            attempts.entry(job).or_default().push(attempt);
        }
        let jobs = self.all("SELECT card FROM jobs WHERE round = ? ORDER BY position", [round.id], |row| {
            let card: JobCard = json(row, "card")?;
            let own = attempts.remove(&card.name).unwrap_or_default();
            Ok(RoundJob::new(card, own))
        })?;
        Ok(Round { jobs, ..round })
    }

    pub fn open_rounds(&self) -> Result<Vec<Round>> {
        let rounds = self.all("SELECT * FROM rounds WHERE ended_at IS NULL ORDER BY id", [], read_round)?;
        rounds.into_iter().map(|round| self.with_jobs(round)).collect()
    }

    /// Oldest first. Ended rounds of other heads than `head` come without their jobs, but for a merge's.
    pub fn rounds_of_pull(&self, repo: RepoId, number: PullNumber, head: &Sha) -> Result<Vec<Round>> {
        let sql = "SELECT * FROM rounds INDEXED BY rounds_by_pull WHERE repo = ? AND pull = ? ORDER BY id";
        let matters =
            |round: &Round| round.plan.head == *head || round.ended_at.is_none() || round.plan.subject.is_target();
        let rounds = self.all(sql, params![repo, number], read_round)?.into_iter();
        rounds.map(|round| if matters(&round) { self.with_jobs(round) } else { Ok(round) }).collect()
    }

    pub fn cancel_round(&self, id: RoundId, reason: &CancelReason) -> Result<()> {
        let sql = "UPDATE rounds SET cancelled = ? WHERE id = ? AND cancelled IS NULL AND ended_at IS NULL";
        self.execute(sql, params![Json(reason), id])?;
        Ok(())
    }

    pub fn end_round(&self, round: &Round, now: Timestamp) -> Result<()> {
        self.transaction(|connection| {
            let sql = "UPDATE rounds SET ended_at = ?, tally = ? WHERE id = ? AND ended_at IS NULL";
            if execute(connection, sql, params![Millis(now), Json(Tally::of(&round.jobs)), round.id])? > 0 {
                machine_time::count_kept_passes(connection, round.id)?;
            }
            let sql = "UPDATE pulls SET unpublished = 1 WHERE repo = ? AND number = ?";
            execute(connection, sql, params![round.plan.repo, round.plan.subject.pull()])?;
            Ok(())
        })
    }

    pub fn definition<D: DeserializeOwned>(&self, digest: &Definition) -> Result<D> {
        let definition =
            self.one("SELECT data FROM definitions WHERE digest = ?", [digest], |row| json(row, "data"))?;
        definition.context("a job's definition is missing from the state database")
    }

    pub fn save_diagnosis(&self, round: RoundId, diagnosis: &Diagnosis) -> Result<()> {
        let changed = self.execute(
            "UPDATE rounds SET diagnosis = ?1 WHERE id = ?2 AND diagnosis IS NOT ?1",
            params![Json(diagnosis), round],
        )?;
        if changed > 0 { self.note_cited_controls(round, diagnosis) } else { Ok(()) }
    }

    pub fn diagnosis(&self, round: RoundId) -> Result<Diagnosis> {
        let found =
            self.one("SELECT diagnosis FROM rounds WHERE id = ?", [round], |row| optional_json(row, "diagnosis"))?;
        Ok(found.flatten().unwrap_or_default())
    }
}
