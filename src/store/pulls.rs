//! Repositories and their pull requests.

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::columns::{Json, Millis, json, optional_json, time};
use super::database::{Store, execute};
use super::{baselines, machine_time};
use crate::engine::PullRow;
use crate::model::{ButtonPress, Pull, PullNumber, PullState, Repo, RepoId, Sha, Snapshot, Timestamp};
use crate::policy::{Record, Sharer};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchedRepo {
    pub repo: Repo,
    /// The bot's first look at it, by GitHub's clock.
    pub since: Timestamp,
}

fn read_pull(row: &Row) -> rusqlite::Result<PullRow> {
    Ok(PullRow {
        repo: row.get("repo")?,
        number: row.get("number")?,
        record: json(row, "record")?,
        snapshot: optional_json(row, "snapshot")?,
        standing: optional_json(row, "standing")?,
        watches_target: row.get("watches_target")?,
        watched_job_file: row.get("watched_job_file")?,
    })
}

fn read_repo(row: &Row) -> rusqlite::Result<WatchedRepo> {
    Ok(WatchedRepo { repo: json(row, "data")?, since: time(row, "watched_since")? })
}

pub(super) fn save_pull(connection: &Connection, row: &PullRow) -> Result<()> {
    let Some(snapshot @ Snapshot { pull, .. }) = &row.snapshot else { return Ok(()) };
    machine_time::count_batched_retest(connection, row)?;
    execute(
        connection,
        "INSERT OR REPLACE INTO pulls
             (repo, number, is_open, head, target, watched_job_file, watches_target, unpublished, record, snapshot, standing)
         VALUES (?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?)",
        params![
            row.repo,
            row.number,
            pull.state == PullState::Open,
            pull.head,
            pull.target,
            row.watched_job_file,
            row.watches_target,
            Json(&row.record),
            Json(snapshot),
            row.standing.as_ref().map(Json),
        ],
    )?;
    for delivery in row.record.consumed_deliveries() {
        execute(connection, "DELETE FROM button_presses WHERE delivery = ?", [delivery])?;
    }
    baselines::note_merge(connection, row)
}

impl Store {
    pub fn repo(&self, id: RepoId) -> Result<Option<WatchedRepo>> {
        self.one("SELECT * FROM repos WHERE id = ?", [id], read_repo)
    }

    pub fn repos(&self) -> Result<Vec<WatchedRepo>> {
        let mut repos = self.all("SELECT * FROM repos", [], read_repo)?;
        repos.sort_by(|one, other| one.repo.name.as_str().cmp(other.repo.name.as_str()));
        Ok(repos)
    }

    /// Notes a repository, with first records for those of its pull requests that have none.
    pub fn watch_repo(&self, watched: &WatchedRepo, pulls: &[(&Pull, Record)]) -> Result<()> {
        let WatchedRepo { repo, since } = watched;
        self.transaction(|connection| {
            let sql = "INSERT INTO repos VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET data = excluded.data";
            execute(connection, sql, params![repo.id, Millis(*since), Json(repo)])?;
            for (pull, record) in pulls {
                let sql = "INSERT OR IGNORE INTO pulls (repo, number, is_open, head, target, record) VALUES (?, ?, 1, ?, ?, ?)";
                execute(connection, sql, params![repo.id, pull.number, pull.head, pull.target, Json(record)])?;
            }
            Ok(())
        })
    }

    pub fn pull(&self, repo: RepoId, number: PullNumber) -> Result<Option<PullRow>> {
        self.one("SELECT * FROM pulls WHERE repo = ? AND number = ?", params![repo, number], read_pull)
    }

    /// Newest first.
    pub fn open_pulls(&self, repo: RepoId) -> Result<Vec<PullRow>> {
        self.all("SELECT * FROM pulls WHERE repo = ? AND is_open ORDER BY number DESC", [repo], read_pull)
    }

    /// The closed pull requests that a process ended before it had finished with them.
    pub fn unfinished_pulls(&self, repo: RepoId) -> Result<Vec<PullNumber>> {
        let sql = "SELECT number FROM pulls WHERE repo = ?1 AND NOT is_open AND (unpublished OR number IN
                       (SELECT pull FROM rounds WHERE repo = ?1 AND ended_at IS NULL))";
        self.all(sql, [repo], |row| row.get(0))
    }

    pub fn save_pull(&self, row: &PullRow) -> Result<()> {
        self.transaction(|connection| save_pull(connection, row))
    }

    /// Notes that GitHub shows the pull request's last word, unless a round of it has more to say.
    pub fn finish_pull(&self, repo: RepoId, number: PullNumber) -> Result<()> {
        self.execute("UPDATE pulls SET unpublished = 0 WHERE repo = ? AND number = ?", params![repo, number])?;
        Ok(())
    }

    /// The open pull requests with this head, which share its statuses.
    pub fn sharers(&self, repo: RepoId, head: &Sha) -> Result<Vec<Sharer>> {
        let sql = "SELECT number, target, standing FROM pulls INDEXED BY pulls_by_head
                   WHERE repo = ? AND head = ? AND is_open";
        let mut sharers = self.all(sql, params![repo, head], |row| {
            Ok(Sharer {
                number: row.get("number")?,
                target: row.get("target")?,
                standing: optional_json(row, "standing")?,
            })
        })?;
        // There is nearly always just one, and SQLite would set up a sorter even for that.
        sharers.sort_by_key(|sharer| sharer.number);
        Ok(sharers)
    }

    pub fn head_of(&self, repo: RepoId, number: PullNumber) -> Result<Option<Sha>> {
        self.one("SELECT head FROM pulls WHERE repo = ? AND number = ?", params![repo, number], |row| row.get(0))
    }

    pub fn press_button(&self, repo: RepoId, number: PullNumber, press: &ButtonPress) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO button_presses VALUES (?, ?, ?, ?)";
        self.execute(sql, params![press.delivery, repo, number, Json(press)])?;
        Ok(())
    }

    pub fn button_presses(&self, repo: RepoId, number: PullNumber) -> Result<Vec<ButtonPress>> {
        let sql = "SELECT data FROM button_presses WHERE repo = ? AND number = ? ORDER BY rowid";
        self.all(sql, params![repo, number], |row| json(row, "data"))
    }
}
