//! How the jobs of a branch's latest pull requests have ended, for the order of starts.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{Row, params};

use super::database::Store;
use crate::model::{Branch, JobOutcome, PullNumber, RepoId};
use crate::policy::{BRANCH_ROUNDS_FOR_ORDER, OWN_ROUNDS_FOR_ORDER};

impl Store {
    /// Oldest first.
    pub fn job_outcomes(&self, repo: RepoId, target: &Branch, pull: Option<PullNumber>) -> Result<Vec<JobOutcome>> {
        // Beside a single `max`, SQLite takes the other columns from the row that has it: the job's last attempt.
        let sql = format!(
            "WITH of_branch AS (
                 SELECT id, pull FROM rounds INDEXED BY rounds_by_branch
                 WHERE repo = ?1 AND purpose = 'pull_request' AND target = ?2
                 ORDER BY id DESC LIMIT {BRANCH_ROUNDS_FOR_ORDER}),
             own AS (
                 SELECT id, pull FROM rounds INDEXED BY rounds_by_pull
                 WHERE repo = ?1 AND pull = ?3 AND purpose = 'pull_request'
                 ORDER BY id DESC LIMIT {OWN_ROUNDS_FOR_ORDER})
             SELECT a.job, r.pull, max(a.id) AS last, a.state = 'failed' AS has_failed,
                 coalesce(sum(a.ended_at - a.started_at), 0) AS millis
             FROM (SELECT * FROM of_branch UNION SELECT * FROM own) r CROSS JOIN attempts a ON a.round = r.id
             WHERE a.state IN ('passed', 'failed') AND NOT a.is_sample
             GROUP BY a.round, a.job ORDER BY last"
        );
        let read = |row: &Row| {
            let took = Duration::from_millis(row.get::<_, i64>("millis")?.max(0).cast_unsigned());
            Ok(JobOutcome { job: row.get("job")?, pull: row.get("pull")?, has_failed: row.get("has_failed")?, took })
        };
        self.search(|reader| reader.all(&sql, params![repo, target, pull], read))
    }
}
