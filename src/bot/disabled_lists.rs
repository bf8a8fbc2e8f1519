//! The disabled-test lists in a repository: what a change adds to them, and what the dashboard shows of them.

use std::collections::BTreeSet;

use anyhow::Result;

use super::host::RepoHost;
use crate::config::{Job, JobSource};
use crate::engine::Git;
use crate::model::{Branch, DisabledTest, Sha};
use crate::runner;
use crate::store::ListOrigin;

const MOST_NEWLY_DISABLED: usize = 1000;

fn paths<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> BTreeSet<&'a String> {
    jobs.into_iter().flat_map(|job| &job.disabled_tests).collect()
}

impl RepoHost {
    /// What `commit` adds to the lists of these jobs.
    pub(super) async fn newly_disabled(&self, jobs: &[&Job], base: &Sha, commit: &Sha) -> Vec<DisabledTest> {
        let mut added = Vec::new();
        for path in paths(jobs.iter().copied()) {
            let known = BTreeSet::from_iter(self.disabled_list(base, path).await.into_iter().map(|test| test.name));
            let after = self.disabled_list(commit, path).await;
            added.extend(after.into_iter().filter(|test| !known.contains(&test.name)).take(MOST_NEWLY_DISABLED));
        }
        added
    }

    /// Notes the lists of all the branch's jobs, if it is the default one. A broken job file changes nothing.
    pub(super) async fn note_disabled_lists(&self, branch: &Branch, tip: &Sha) -> Result<()> {
        if *branch != self.watched.client().repo().default_branch {
            return Ok(());
        }
        let jobs = match &self.watched.rules.jobs {
            JobSource::File(jobs) => Ok(jobs.clone()),
            JobSource::InRepo(path) => self.job_file(tip, path).await?.jobs,
        };
        let Ok(jobs) = jobs.as_deref() else { return Ok(()) };
        let repo = self.watched.id();
        let store = &self.services.store;
        store.keep_disabled_lists_of(repo, jobs)?;
        for path in paths(jobs) {
            let tests = self.disabled_list(tip, path).await;
            let origin = ListOrigin { repo, path, job: None, tip, pull: None };
            store.note_disabled_list(&origin, &tests, self.services.clock.now())?;
        }
        Ok(())
    }

    async fn disabled_list(&self, commit: &Sha, path: &str) -> Vec<DisabledTest> {
        let masker = self.services.runner.masker();
        runner::committed_list(&self.services.mirrors, self.watched.url(), commit, path, &masker).await
    }
}
