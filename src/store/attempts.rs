//! Attempts, with their reports, causes and transcripts.

use anyhow::Result;
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

use super::columns::{Json, Millis, json, optional_json};
use super::database::{Store, execute};
use super::machine_time;
use crate::model::{
    Attempt, AttemptId, AttemptReport, AttemptTag, DeviceId, Environment, Handle, Inquiry, JobCard, JobName, Rerun,
    RoundId, Station, Timestamp, Transcript,
};

/// What to select for `read_attempt`, where `a` is a row of `attempts`.
pub(super) const WHOLE_ATTEMPT: &str = "a.*, (SELECT data FROM reports WHERE attempt = a.id) AS report";

/// The column `data`: what no query asks for, and the times, which their own columns have only to the millisecond.
#[derive(Serialize, Deserialize)]
pub(super) struct AttemptData {
    tag: AttemptTag,
    created_at: Timestamp,
    placed_at: Option<Timestamp>,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    handle: Option<Handle>,
    devices: Vec<DeviceId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    station: Option<Station>,
    note: Option<String>,
    label: Option<String>,
    url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    rerun: Option<Rerun>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    inquiry: Option<Inquiry>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_held: bool,
}

impl AttemptData {
    fn of(attempt: &Attempt) -> Self {
        Self {
            tag: attempt.tag.clone(),
            created_at: attempt.created_at,
            placed_at: attempt.placed_at,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            handle: attempt.handle.clone(),
            devices: attempt.devices.clone(),
            station: attempt.station.clone(),
            note: attempt.note.clone(),
            label: attempt.label.clone(),
            url: attempt.url.clone(),
            rerun: attempt.rerun.clone(),
            inquiry: attempt.inquiry.clone(),
            is_held: attempt.is_held,
        }
    }
}

pub(super) fn read_attempt(row: &Row) -> rusqlite::Result<Attempt> {
    let data: AttemptData = json(row, "data")?;
    let report: AttemptReport = optional_json(row, "report")?.unwrap_or_default();
    Ok(Attempt {
        id: row.get("id")?,
        tag: data.tag,
        round: row.get("round")?,
        state: row.get("state")?,
        created_at: data.created_at,
        placed_at: data.placed_at,
        started_at: data.started_at,
        ended_at: data.ended_at,
        handle: data.handle,
        devices: data.devices,
        station: data.station,
        note: data.note,
        label: data.label,
        url: data.url,
        rerun: data.rerun,
        inquiry: data.inquiry,
        is_held: data.is_held,
        kept_bytes: row.get::<_, Option<i64>>("kept_bytes")?.map(i64::cast_unsigned),
        report: AttemptReport { environment: read_environment(row)?, ..report },
    })
}

pub(super) fn read_environment(row: &Row) -> rusqlite::Result<Environment> {
    Ok(Environment { host: row.get("host")?, modules: json(row, "modules")?, fingerprint: json(row, "fingerprint")? })
}

/// Stores a new attempt, and gives its id. The caller holds a transaction.
pub(super) fn add_attempt(connection: &Connection, job: &JobName, attempt: &Attempt) -> Result<AttemptId> {
    let sql = "INSERT INTO attempts (round, job, state, data) VALUES (?, ?, ?, '')";
    execute(connection, sql, params![attempt.round, job, attempt.state])?;
    let id = AttemptId(connection.last_insert_rowid().cast_unsigned());
    write_attempt(connection, id, attempt)?;
    Ok(id)
}

/// The caller holds a transaction.
pub(super) fn save_attempt(connection: &Connection, attempt: &Attempt, transcript: Option<&Transcript>) -> Result<()> {
    let is_ending = attempt.state.has_ended() && machine_time::is_uncounted(connection, attempt.id)?;
    write_attempt(connection, attempt.id, attempt)?;
    if is_ending {
        machine_time::count_attempt(connection, attempt.id)?;
    }
    if let Some(transcript) = transcript {
        execute(connection, "INSERT OR REPLACE INTO transcripts VALUES (?, ?)", params![attempt.id, Json(transcript)])?;
    }
    Ok(())
}

fn write_attempt(connection: &Connection, id: AttemptId, attempt: &Attempt) -> Result<()> {
    let Environment { host, modules, fingerprint } = &attempt.report.environment;
    execute(
        connection,
        "UPDATE attempts SET state = ?, started_at = ?, ended_at = ?, kept_bytes = ?,
             host = ?, modules = ?, fingerprint = ?, workspace = ?, is_sample = ?, data = ?
         WHERE id = ?",
        params![
            attempt.state,
            attempt.started_at.map(Millis),
            attempt.ended_at.map(Millis),
            attempt.kept_bytes.map(u64::cast_signed),
            host,
            Json(modules),
            Json(fingerprint),
            attempt.rerun.as_ref().map(|rerun| rerun.workspace.attempt),
            attempt.is_sample(),
            Json(AttemptData::of(attempt)),
            id,
        ],
    )?;
    delete_report(connection, id)?;
    add_report(connection, id, &AttemptReport { environment: Environment::default(), ..attempt.report.clone() })
}

fn add_report(connection: &Connection, attempt: AttemptId, report: &AttemptReport) -> Result<()> {
    if *report == AttemptReport::default() {
        return Ok(());
    }
    execute(connection, "INSERT INTO reports VALUES (?, ?)", params![attempt, Json(report)])?;
    for cause in &report.causes {
        let sql = "INSERT OR IGNORE INTO attempt_causes VALUES (?, ?, ?)";
        execute(connection, sql, params![attempt, cause.signature.0, cause.kind])?;
    }
    Ok(())
}

/// Deletes an attempt's report, with the causes that were taken from it.
pub(super) fn delete_report(connection: &Connection, attempt: AttemptId) -> Result<()> {
    if execute(connection, "DELETE FROM reports WHERE attempt = ?", [attempt])? > 0 {
        execute(connection, "DELETE FROM attempt_causes WHERE attempt = ?", [attempt])?;
    }
    Ok(())
}

impl Store {
    /// Gives the attempt back with its id.
    pub fn add_attempt(&self, job: &JobName, attempt: Attempt) -> Result<Attempt> {
        let id = self.transaction(|connection| add_attempt(connection, job, &attempt))?;
        Ok(Attempt { id, ..attempt })
    }

    pub fn save_attempt(&self, attempt: &Attempt, transcript: Option<&Transcript>) -> Result<()> {
        self.transaction(|connection| save_attempt(connection, attempt, transcript))
    }

    /// With the job that it is an attempt of.
    pub fn attempt(&self, id: AttemptId) -> Result<Option<(JobCard, Attempt)>> {
        let sql = format!(
            "SELECT {WHOLE_ATTEMPT}, j.card FROM attempts a JOIN jobs j ON j.round = a.round AND j.name = a.job
             WHERE a.id = ?"
        );
        self.one(&sql, [id], |row| Ok((json(row, "card")?, read_attempt(row)?)))
    }

    /// Oldest first.
    pub fn attempts_of(&self, round: RoundId, job: &JobName) -> Result<Vec<Attempt>> {
        let sql = format!("SELECT {WHOLE_ATTEMPT} FROM attempts a WHERE round = ? AND job = ? ORDER BY id");
        self.all(&sql, params![round, job], read_attempt)
    }

    pub fn transcript(&self, attempt: AttemptId) -> Result<Option<Transcript>> {
        self.one("SELECT data FROM transcripts WHERE attempt = ?", [attempt], |row| json(row, "data"))
    }
}
