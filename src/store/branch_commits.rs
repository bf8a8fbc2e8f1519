//! The commits of the tested branches, and the rounds and pull requests that go with each.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, Millis, json, snapshot_pull, time};
use super::database::{Store, execute};
use super::rounds::read_round;
use crate::model::{
    Branch, JobCard, JobName, ListedCommit, Pull, Purpose, Repo, RepoId, Round, RoundJob, Sha, Timestamp,
};

/// How many rounds of each purpose are read for one commit.
const MOST_ROUNDS: u32 = 30;

/// How many scheduled rounds are searched for a job's last.
const MOST_SCHEDULED_ROUNDS: u32 = 1000;

impl Store {
    /// The default branch, the targets of the pull requests that have a status, and those that are busy or listed.
    pub fn known_branches(&self, repo: &Repo) -> Result<BTreeSet<Branch>> {
        let sql =
            "SELECT target FROM pulls INDEXED BY pulls_by_head WHERE repo = ?1 AND is_open AND standing IS NOT NULL
                   UNION SELECT branch FROM branch_commits WHERE repo = ?1";
        let mut branches = BTreeSet::from_iter(self.all(sql, [repo.id], |row| row.get(0))?);
        branches.extend(self.busy_branches(repo.id)?);
        branches.insert(repo.default_branch.clone());
        Ok(branches)
    }

    pub fn listed_tip(&self, repo: RepoId, branch: &Branch) -> Result<Option<Sha>> {
        let sql = "SELECT tip FROM branch_commits WHERE repo = ? AND branch = ?";
        self.one(sql, params![repo, branch], |row| row.get(0))
    }

    /// Newest first. A branch that is gone has none.
    pub fn list_commits(&self, repo: RepoId, branch: &Branch, commits: &[ListedCommit], now: Timestamp) -> Result<()> {
        self.transaction(|connection| {
            execute(connection, "DELETE FROM branch_commits WHERE repo = ? AND branch = ?", params![repo, branch])?;
            if let Some(tip) = commits.first() {
                let row = params![repo, branch, Millis(now), tip.commit, Json(commits)];
                execute(connection, "INSERT INTO branch_commits VALUES (?, ?, ?, ?, ?)", row)?;
            }
            Ok(())
        })
    }

    /// Drops the lists that were made before `horizon`, but for those of the `kept` branches.
    pub fn forget_commit_lists(&self, repo: RepoId, horizon: Timestamp, kept: &[Branch]) -> Result<()> {
        let sql = "DELETE FROM branch_commits
                   WHERE repo = ? AND listed_at < ? AND branch NOT IN (SELECT value FROM json_each(?))";
        self.execute(sql, params![repo, Millis(horizon), Json(kept)]).map(drop)
    }

    /// Newest first.
    pub fn listed_commits(&self, repo: RepoId, branch: &Branch) -> Result<Vec<ListedCommit>> {
        let sql = "SELECT commits FROM branch_commits WHERE repo = ? AND branch = ?";
        Ok(self.one(sql, params![repo, branch], |row| json(row, "commits"))?.unwrap_or_default())
    }

    /// The pull request that landed as this commit, if the bot saw it.
    pub fn pull_merged_as(&self, repo: RepoId, commit: &Sha) -> Result<Option<Pull>> {
        let sql = "SELECT snapshot FROM pulls INDEXED BY pulls_by_merge
                   WHERE repo = ? AND snapshot ->> '$.pull.state.commit' = ? AND NOT is_open";
        Ok(self.one(sql, params![repo, commit], snapshot_pull)?.flatten())
    }

    /// The latest rounds for the branch that ran on the commit, or on its tree before it was merged.
    pub fn rounds_of_commit(&self, repo: RepoId, branch: &Branch, listed: &ListedCommit) -> Result<Vec<Round>> {
        let latest = format!("AND repo = ? AND target = ? ORDER BY id DESC LIMIT {MOST_ROUNDS}");
        let of_tree = format!("SELECT * FROM rounds INDEXED BY rounds_by_tree WHERE tree = ? {latest}");
        let mut rounds = self.all(&of_tree, params![listed.tree, repo, branch], read_round)?;
        let of_commit = format!(
            "SELECT * FROM rounds INDEXED BY rounds_by_commit
             WHERE purpose IN ('control', 'merged', 'schedule') AND plan ->> 'head' = ? AND purpose = ? {latest}"
        );
        for purpose in [Purpose::Control, Purpose::Merged, Purpose::Schedule] {
            rounds.extend(self.all(&of_commit, params![listed.commit, purpose, repo, branch], read_round)?);
        }
        rounds.into_iter().map(|round| self.with_jobs(round)).collect()
    }

    /// The job in the last scheduled round that has it, with when that started.
    pub fn last_scheduled(
        &self,
        repo: RepoId,
        branch: &Branch,
        job: &JobName,
    ) -> Result<Option<(Timestamp, RoundJob)>> {
        let sql = format!(
            "SELECT r.id, r.started_at, j.card
             FROM (SELECT id, started_at FROM rounds INDEXED BY rounds_by_branch
                   WHERE repo = ? AND purpose = 'schedule' AND target = ? ORDER BY id DESC LIMIT {MOST_SCHEDULED_ROUNDS}) r
             CROSS JOIN jobs j ON j.round = r.id AND j.name = ? ORDER BY r.id DESC LIMIT 1"
        );
        let found = self.one(&sql, params![repo, branch, job], |row| {
            Ok((row.get("id")?, time(row, "started_at")?, json::<JobCard>(row, "card")?))
        })?;
        let Some((round, started_at, card)) = found else { return Ok(None) };
        Ok(Some((started_at, RoundJob::new(card, self.attempts_serving(round, job)?))))
    }
}
