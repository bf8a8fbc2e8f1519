//! The entries of the target branches' disabled-test lists, and how long each has been there.

use anyhow::Result;
use rusqlite::params;

use super::columns::{Json, Millis, time};
use super::database::{Store, execute};
use crate::model::{DisabledTest, RepoId, Timestamp};

impl Store {
    /// Each with when it was first seen, oldest first. A name on several lists comes once.
    pub fn disabled_tests(&self, repo: RepoId) -> Result<Vec<(DisabledTest, Timestamp)>> {
        let sql = "SELECT name, max(reason) AS reason, min(first_seen) AS since FROM disabled_tests
                   WHERE repo = ? GROUP BY name ORDER BY since, name";
        self.all(sql, [repo], |row| {
            Ok((DisabledTest { name: row.get("name")?, reason: row.get("reason")? }, time(row, "since")?))
        })
    }

    /// Replaces the entries of the list at `path`. Those that stay keep their age.
    pub fn note_disabled_tests(&self, repo: RepoId, path: &str, tests: &[DisabledTest], now: Timestamp) -> Result<()> {
        let names = Json(Vec::from_iter(tests.iter().map(|test| &test.name)));
        self.transaction(|connection| {
            let sql = "DELETE FROM disabled_tests WHERE repo = ? AND path = ? AND name NOT IN (SELECT value FROM json_each(?))";
            execute(connection, sql, params![repo, path, names])?;
            for DisabledTest { name, reason } in tests {
                let sql = "INSERT INTO disabled_tests VALUES (?, ?, ?, ?, ?)
                           ON CONFLICT DO UPDATE SET reason = excluded.reason WHERE reason IS NOT excluded.reason";
                execute(connection, sql, params![repo, path, name, reason, Millis(now)])?;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_keeps_its_age_for_as_long_as_it_is_listed() {
        let store = Store::in_memory().unwrap();
        let repo = RepoId(1);
        let at = |second| Timestamp::from_second(second).unwrap();
        let test =
            |name: &str, reason: Option<&str>| DisabledTest { name: name.into(), reason: reason.map(Into::into) };
        store.note_disabled_tests(repo, "linux", &[test("gemm", None), test("scan", None)], at(1)).unwrap();
        store.note_disabled_tests(repo, "windows", &[test("gemm", None), test("sort", None)], at(2)).unwrap();
        store.note_disabled_tests(repo, "linux", &[test("axpy", None), test("gemm", Some("hangs"))], at(3)).unwrap();
        store.note_disabled_tests(RepoId(2), "linux", &[], at(4)).unwrap();
        let left = [(test("gemm", Some("hangs")), at(1)), (test("sort", None), at(2)), (test("axpy", None), at(3))];
        assert_eq!(store.disabled_tests(repo).unwrap(), left);
    }
}
