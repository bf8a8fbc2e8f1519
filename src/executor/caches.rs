//! Lists and removes the jobs' named caches on an executor's host.

use std::path::PathBuf;

use super::error::ExecutorResult;
use super::shell::{self, Script};
use super::transport::Transport;
use crate::config::{Host, Settings};
use crate::model::Timestamp;

/// The folder that holds the caches of all repositories. Executors with the same host and `work_dir` share one.
pub struct CacheFolder {
    transport: Transport,
    path: PathBuf,
}

pub struct Cache {
    /// `SCOPE/NAME`.
    pub name: String,
    pub bytes: u64,
    pub used_at: Timestamp,
}

impl CacheFolder {
    pub fn of(host: &Host, settings: &Settings) -> Self {
        let path = host.work_dir.as_ref().unwrap_or(&settings.state_dir).join("caches");
        Self { transport: Transport::new(host.ssh.as_ref(), &settings.state_dir), path }
    }

    /// `host:/path` or `/path`.
    pub fn place(&self) -> String {
        let host = self.transport.destination().map(|host| format!("{host}:")).unwrap_or_default();
        format!("{host}{}", self.path.display())
    }

    pub async fn list(&self) -> ExecutorResult<Vec<Cache>> {
        if self.transport.destination().is_none() && !tokio::fs::try_exists(&self.path).await? {
            return Ok(Vec::new());
        }
        let script = Script::new(shell::TREES).include(shell::CACHES).call_on_path("list_caches", &self.path, &[]);
        Ok(self.transport.text(&script).await?.lines().filter_map(listed_cache).collect())
    }

    pub async fn discard(&self, cache: &Cache) -> ExecutorResult<()> {
        let name = [cache.name.clone()];
        self.transport
            .run(&Script::new(shell::TREES).include(shell::CACHES).call_on_path("discard_cache", &self.path, &name))
            .await
            .map(drop)
    }
}

fn listed_cache(line: &str) -> Option<Cache> {
    let mut fields = line.splitn(3, ' ');
    let bytes = fields.next()?.parse().ok()?;
    let used_at = Timestamp::from_second(fields.next()?.parse().ok()?).ok()?;
    Some(Cache { name: fields.next()?.to_owned(), bytes, used_at })
}
