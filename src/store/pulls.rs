//! Repositories and their pull requests.

use anyhow::Result;
use rusqlite::{Connection, Row, params};

use super::columns::{Json, Millis, json, optional_json, time};
use super::{Store, execute};
use crate::model::*;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchedRepo {
    pub repo: Repo,
    /// The bot's first look at it, by GitHub's clock.
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRow {
    pub repo: RepoId,
    pub number: PullNumber,
    pub record: Record,
    /// Absent while it sleeps.
    pub snapshot: Option<Snapshot>,
    /// Absent while it gets no writes.
    pub standing: Option<Standing>,
    pub watches_target: bool,
}

impl PullRow {
    pub fn new(repo: RepoId, number: PullNumber) -> Self {
        Self { repo, number, record: Record::default(), snapshot: None, standing: None, watches_target: false }
    }
}

fn read_pull(row: &Row) -> rusqlite::Result<PullRow> {
    Ok(PullRow {
        repo: row.get("repo")?,
        number: row.get("number")?,
        record: json(row, "record")?,
        snapshot: optional_json(row, "snapshot")?,
        standing: optional_json(row, "standing")?,
        watches_target: row.get("watches_target")?,
    })
}

fn read_repo(row: &Row) -> rusqlite::Result<WatchedRepo> {
    Ok(WatchedRepo { repo: json(row, "data")?, since: time(row, "watched_since")? })
}

pub(super) fn save_pull(connection: &Connection, row: &PullRow) -> Result<()> {
    let Some(snapshot @ Snapshot { pull, .. }) = &row.snapshot else { return Ok(()) };
    execute(
        connection,
        "INSERT OR REPLACE INTO pulls
             (repo, number, is_open, head, target, queued_at, watches_target, unpublished, record, snapshot, standing)
         VALUES (?, ?, ?, ?, ?, ?, ?, 1, ?, ?, ?)",
        params![
            row.repo,
            row.number,
            pull.state == PullState::Open,
            pull.head,
            pull.target,
            row.record.queued_at.map(Millis),
            row.watches_target,
            Json(&row.record),
            Json(snapshot),
            row.standing.as_ref().map(Json),
        ],
    )?;
    for origin in &row.record.consumed {
        if let Origin::Button(delivery) = origin {
            execute(connection, "DELETE FROM button_presses WHERE delivery = ?", [delivery])?;
        }
    }
    Ok(())
}

impl Store {
    pub fn repo(&self, id: RepoId) -> Result<Option<WatchedRepo>> {
        self.one("SELECT * FROM repos WHERE id = ?", [id], read_repo)
    }

    pub fn repos(&self) -> Result<Vec<WatchedRepo>> {
        self.all("SELECT * FROM repos ORDER BY data ->> 'name'", [], read_repo)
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
    pub fn standings_on(&self, repo: RepoId, head: &Sha) -> Result<Vec<(PullNumber, Standing)>> {
        let sql = "SELECT number, standing FROM pulls INDEXED BY pulls_by_head
                   WHERE repo = ? AND head = ? AND is_open AND standing IS NOT NULL";
        self.all(sql, params![repo, head], |row| Ok((row.get("number")?, json(row, "standing")?)))
    }

    pub fn merge_queue(&self, repo: RepoId, target: &Branch) -> Result<Vec<(Timestamp, PullNumber)>> {
        // The record's own time: by the column's milliseconds, two that joined together would each wait for the other.
        let sql = "SELECT record -> '$.queued_at' AS queued_at, number FROM pulls INDEXED BY pulls_in_queue
                   WHERE repo = ? AND target = ? AND pulls.queued_at IS NOT NULL";
        self.all(sql, params![repo, target], |row| Ok((json(row, "queued_at")?, row.get("number")?)))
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

#[cfg(test)]
mod tests {
    /// Each compares its own exact time with the others', so two that see each other as earlier would wait for ever.
    #[test]
    fn the_merge_queue_tells_apart_those_that_joined_within_a_millisecond() {
        let store = crate::store::samples::samples().last().unwrap();
        let repo = store.repos().unwrap()[0].repo.id;
        let mut row = store.open_pulls(repo).unwrap().into_iter().find(|row| row.snapshot.is_some()).unwrap();
        let joined = "2030-01-01T00:00:00.000400Z".parse().unwrap();
        row.record.queued_at = Some(joined);
        store.save_pull(&row).unwrap();
        let queue = store.merge_queue(repo, &row.snapshot.unwrap().pull.target).unwrap();
        assert!(queue.contains(&(joined, row.number)), "{queue:?}");
    }
}
