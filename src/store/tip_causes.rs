//! The causes that one commit of a target branch has shown by itself.

use anyhow::Result;
use rusqlite::{Row, params};

use super::columns::Millis;
use super::database::Store;
use crate::model::{Branch, RepoId, Sha, Signature, Timestamp};
use crate::policy::TipCauses;

impl Store {
    pub fn tip_causes(&self, repo: RepoId, branch: &Branch, commit: &Sha, since: Timestamp) -> Result<TipCauses> {
        let sql = "SELECT c.signature, a.job FROM rounds r INDEXED BY rounds_by_branch
                   CROSS JOIN attempts a ON a.round = r.id CROSS JOIN attempt_causes c ON c.attempt = a.id
                   WHERE r.repo = ? AND r.purpose IN ('control', 'merged', 'schedule') AND r.target = ?
                   AND r.started_at >= ? AND r.plan ->> 'head' = ? AND a.state = 'failed'";
        let read = |row: &Row| Ok((Signature(row.get("signature")?), row.get("job")?));
        let found = self.search(|reader| reader.all(sql, params![repo, branch, Millis(since), commit], read))?;
        Ok(found.into_iter().collect())
    }
}
