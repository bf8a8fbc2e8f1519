//! Keeps the dashboard's list of each branch's commits as the branch was last fetched.

use std::time::Duration;

use anyhow::Result;

use super::host::RepoHost;
use crate::model::{Branch, Sha, clip};
use crate::policy;

const LONGEST_TEXT: usize = 200;

/// Nothing tells when a branch other than a main one is deleted, so its list goes when it has not moved for this long.
const LISTED_FOR: Duration = Duration::from_secs(30 * 86400);

impl RepoHost {
    /// A failure is only logged, since no test waits for the list. The next fetch tries again.
    pub(super) async fn note_fetched(&self, branch: &Branch, tip: Option<&Sha>) {
        if self.services.settings.dashboard.is_some()
            && let Err(error) = self.list_commits(branch, tip).await
        {
            tracing::warn!(%branch, "cannot list the commits for the dashboard: {error:#}");
        }
    }

    async fn list_commits(&self, branch: &Branch, tip: Option<&Sha>) -> Result<()> {
        let services = &self.services;
        let repo = self.watched.id();
        if services.store.listed_tip(repo, branch)?.as_ref() == tip {
            return Ok(());
        }
        let mut commits = match tip {
            Some(tip) => services.mirrors.latest_commits(self.watched.url(), tip).await?,
            None => Vec::new(),
        };
        let masker = services.runner.masker();
        for text in commits.iter_mut().flat_map(|commit| [&mut commit.subject, &mut commit.author]) {
            *text = clip(&masker.mask(text), LONGEST_TEXT);
        }
        let now = services.clock.now();
        services.store.list_commits(repo, branch, &commits, now)?;
        let main_branches = policy::main_branches(&self.watched.rules, &self.watched.client().repo().default_branch);
        services.store.forget_commit_lists(repo, now.checked_sub(LISTED_FOR)?, &main_branches)
    }
}
