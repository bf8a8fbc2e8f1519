//! What merge groups need of GitHub, git and the publisher.

use anyhow::Result;
use async_trait::async_trait;

use super::host::RepoHost;
use crate::engine::GitHubQueue;
use crate::model::{EnqueueAnswer, MergeGroup, PullNumber, QueueBranch, QueueCommit, Sha};
use crate::publish::Publication;

#[async_trait]
impl GitHubQueue for RepoHost {
    async fn queue_branches(&self) -> Result<Vec<QueueBranch>> {
        Ok(self.watched.client().queue_branches().await?)
    }

    async fn line_to(&self, tip: &Sha, commit: &Sha) -> Result<Vec<QueueCommit>> {
        self.services.mirrors.line_to(self.watched.url(), tip, commit).await
    }

    async fn enqueue(&self, number: PullNumber, head: &Sha) -> Result<EnqueueAnswer> {
        let answer = self.watched.client().enqueue(number, head).await?;
        tracing::info!(head = head.short(), ?answer, "asked for a place in GitHub's merge queue");
        Ok(answer)
    }

    fn show_group(&self, group: &MergeGroup) -> Result<()> {
        self.services.publisher.want(Publication::of_group(&self.watched.repo_target, group, self.services.clock.now()))
    }
}
