//! The entries of the default branches' disabled-test lists, and how long each has been there.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, Millis, time};
use super::database::{Store, execute, select};
use crate::config::Job;
use crate::model::{DisabledTest, JobName, PullNumber, RepoId, Sha, Timestamp};

/// Where a list was read.
pub struct ListOrigin<'a> {
    pub repo: RepoId,
    pub path: &'a str,
    /// The job that generated it. Absent for one that is committed.
    pub job: Option<&'a JobName>,
    /// The default branch's commit.
    pub tip: &'a Sha,
    /// The pull request that was merged into that for the job.
    pub pull: Option<PullNumber>,
}

pub struct DisabledEntry {
    pub test: DisabledTest,
    pub first_seen: Timestamp,
    /// Present if only runs of pull requests have generated it.
    pub pull: Option<PullNumber>,
}

impl Store {
    /// Oldest first. A name on several lists comes once.
    pub fn disabled_tests(&self, repo: RepoId) -> Result<Vec<DisabledEntry>> {
        let sql = "SELECT name, max(reason) AS reason, min(first_seen) AS since,
                          iif(count(pull) = count(*), max(pull), NULL) AS pull
                   FROM disabled_tests WHERE repo = ? GROUP BY name ORDER BY since, name";
        self.all(sql, [repo], |row| {
            let test = DisabledTest { name: row.get("name")?, reason: row.get("reason")? };
            Ok(DisabledEntry { test, first_seen: time(row, "since")?, pull: row.get("pull")? })
        })
    }

    /// Replaces the entries of a list. Those that stay keep their age. A pull request may have changed what its run
    /// generates, so that never replaces what the branch's own run has generated on the same commit.
    pub fn note_disabled_list(&self, origin: &ListOrigin, tests: &[DisabledTest], now: Timestamp) -> Result<()> {
        const LIST: &str = "disabled_tests WHERE repo = ? AND path = ? AND job = ?";
        let ListOrigin { repo, path, job, tip, pull } = origin;
        let job = job.map_or("", JobName::as_str);
        let names = Json(Vec::from_iter(tests.iter().map(|test| &test.name)));
        self.transaction(|connection| {
            let sql = format!("SELECT 1 FROM {LIST} AND tip = ? AND pull IS NULL LIMIT 1");
            if pull.is_some() && !select(connection, &sql, params![repo, path, job, tip], |_| Ok(()))?.is_empty() {
                return Ok(());
            }
            let sql = format!("DELETE FROM {LIST} AND name NOT IN (SELECT value FROM json_each(?))");
            execute(connection, &sql, params![repo, path, job, names])?;
            for DisabledTest { name, reason } in tests {
                let sql = "INSERT INTO disabled_tests VALUES (?, ?, ?, ?, ?, ?, ?, ?)
                           ON CONFLICT DO UPDATE SET (reason, tip, pull) = (excluded.reason, excluded.tip, excluded.pull)";
                execute(connection, sql, params![repo, path, job, name, reason, Millis(now), tip, pull])?;
            }
            Ok(())
        })
    }

    /// Forgets the lists that these jobs, which are all of the default branch's, no longer name.
    pub fn keep_disabled_lists_of(&self, repo: RepoId, jobs: &[Job]) -> Result<()> {
        let lists = jobs.iter().flat_map(|job| job.disabled_tests.iter().map(|path| (path, &job.name)));
        let sql = "WITH named(path, job) AS (SELECT value ->> 0, value ->> 1 FROM json_each(?2))
                   DELETE FROM disabled_tests WHERE repo = ?1
                   AND (path, job) NOT IN (SELECT path, job FROM named UNION SELECT path, '' FROM named)";
        self.execute(sql, params![repo, Json(Vec::from_iter(lists))]).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_keeps_its_age_for_as_long_as_it_is_listed() {
        let store = Store::in_memory().unwrap();
        let tip = &"a".repeat(40).parse().unwrap();
        let at = |second| Timestamp::from_second(second).unwrap();
        let note = |repo, path, tests: &[DisabledTest], second| {
            let origin = ListOrigin { repo: RepoId(repo), path, job: None, tip, pull: None };
            store.note_disabled_list(&origin, tests, at(second)).unwrap();
        };
        let test =
            |name: &str, reason: Option<&str>| DisabledTest { name: name.into(), reason: reason.map(Into::into) };
        note(1, "linux", &[test("gemm", None), test("scan", None)], 1);
        note(1, "windows", &[test("gemm", None), test("sort", None)], 2);
        note(1, "linux", &[test("axpy", None), test("gemm", Some("hangs"))], 3);
        note(2, "linux", &[], 4);
        let left = store.disabled_tests(RepoId(1)).unwrap().into_iter().map(|entry| (entry.test, entry.first_seen));
        let kept = [(test("gemm", Some("hangs")), at(1)), (test("sort", None), at(2)), (test("axpy", None), at(3))];
        assert_eq!(Vec::from_iter(left), kept);
    }
}
