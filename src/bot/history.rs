//! The past of one repository and of its dependencies, from GitHub and the mirrors.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::host::RepoHost;
use crate::engine::History;
use crate::model::{LoggedCommit, Pull, Sha, Timestamp};

#[async_trait]
impl History for RepoHost {
    async fn first_parents(&self, dependency: Option<&str>, newest: &Sha, old: &Sha) -> Result<Vec<LoggedCommit>> {
        let url = dependency.unwrap_or(self.watched.url());
        self.services.mirrors.first_parents(url, newest, old, Some(&self.access().await?)).await
    }

    async fn closed_since(&self, since: Timestamp) -> Result<Vec<Arc<Pull>>> {
        Ok(self.watched.client().closed_since(since).await?)
    }
}
