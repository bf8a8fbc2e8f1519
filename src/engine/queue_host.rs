//! What the engine needs of the world for GitHub's merge queue.

use anyhow::Result;
use async_trait::async_trait;

use crate::model::{EnqueueAnswer, MergeGroup, PullNumber, QueueBranch, QueueCommit, Sha};

#[async_trait]
pub trait GitHubQueue {
    /// Those of all targets.
    async fn queue_branches(&self) -> Result<Vec<QueueBranch>>;
    /// The first parents from `commit` back to what `tip` holds, oldest first. Both have been fetched.
    async fn line_to(&self, tip: &Sha, commit: &Sha) -> Result<Vec<QueueCommit>>;
    /// Enqueues only if the head is still `head`. Asking twice does no harm.
    async fn enqueue(&self, number: PullNumber, head: &Sha) -> Result<EnqueueAnswer>;
    /// Has the statuses of a group written, as it is stored.
    fn show_group(&self, group: &MergeGroup) -> Result<()>;
}
