//! What batches need of GitHub and git.

use anyhow::Result;
use async_trait::async_trait;

use super::host::RepoHost;
use crate::config::MergeMethod;
use crate::engine::Batches;
use crate::model::{PullNumber, Sha};
use crate::policy::Stacking;
use crate::workspace::Merge;

#[async_trait]
impl Batches for RepoHost {
    async fn is_blocked(&self, number: PullNumber) -> Result<bool> {
        Ok(self.watched.client().is_blocked(number).await?)
    }

    async fn stack(&self, tip: &Sha, onto: &Sha, head: &Sha) -> Result<Stacking> {
        let mirrors = &self.services.mirrors;
        let url = self.watched.url();
        let Merge::Clean { commit, tree } = mirrors.merge(url, onto, head).await? else {
            return Ok(Stacking::Conflict);
        };
        let own = mirrors.commits_beyond(url, tip, head).await?;
        let shares_commits = mirrors.commits_beyond(url, onto, head).await?.len() != own.len();
        let lands_otherwise = self.watched.rules.automerge == Some(MergeMethod::Rebase)
            && mirrors.rebased_tree(url, onto, &own).await?.as_ref() != Some(&tree);
        Ok(if shares_commits || lands_otherwise { Stacking::Uncertain } else { Stacking::Clean { commit, tree } })
    }
}
