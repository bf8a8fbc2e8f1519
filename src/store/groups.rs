//! The groups of GitHub's merge queue, and their rounds.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, json};
use super::database::Store;
use super::rounds::read_round;
use crate::model::{MergeGroup, PullNumber, QueueBranch, RepoId, Round, Sha};

impl Store {
    pub fn group(&self, repo: RepoId, commit: &Sha) -> Result<Option<MergeGroup>> {
        let sql = "SELECT data FROM merge_groups WHERE repo = ? AND sha = ?";
        self.one(sql, params![repo, commit], |row| json(row, "data"))
    }

    pub fn save_group(&self, repo: RepoId, group: &MergeGroup) -> Result<()> {
        let row = params![repo, group.branch.commit, group.pull(), group.is_gone, Json(group)];
        self.execute("INSERT OR REPLACE INTO merge_groups VALUES (?, ?, ?, ?, ?)", row)?;
        Ok(())
    }

    pub fn live_groups(&self, repo: RepoId) -> Result<Vec<QueueBranch>> {
        let sql = "SELECT data -> 'branch' AS branch FROM merge_groups WHERE repo = ? AND NOT is_gone";
        self.all(sql, [repo], |row| json(row, "branch"))
    }

    /// One that is live, or else the one that was stored last.
    pub fn latest_group_of(&self, repo: RepoId, number: PullNumber) -> Result<Option<MergeGroup>> {
        let sql = "SELECT data FROM merge_groups WHERE repo = ? AND pull = ? ORDER BY is_gone, rowid DESC LIMIT 1";
        self.one(sql, params![repo, number], |row| json(row, "data"))
    }

    pub fn rounds_of_group(&self, repo: RepoId, commit: &Sha) -> Result<Vec<Round>> {
        let sql = "SELECT * FROM rounds INDEXED BY rounds_of_groups WHERE repo = ? AND plan ->> 'head' = ?
                   AND plan -> '$.subject.group' IS NOT NULL ORDER BY id";
        self.all(sql, params![repo, commit], read_round)?.into_iter().map(|round| self.with_jobs(round)).collect()
    }
}
