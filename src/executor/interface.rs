//! What every executor does.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use super::error::ExecutorResult;
use super::launch::{Launch, Placed};
use super::progress::{Appraisal, Collected, Health, Sighting};
use crate::config::Globs;
use crate::model::{AttemptTag, Handle};

#[async_trait]
pub trait Executor: Send + Sync {
    /// The least time between two calls of `poll`.
    fn tick(&self) -> Duration;

    /// The job with this launch's tag, if an earlier `submit` took effect.
    async fn find(&self, launch: &Launch) -> ExecutorResult<Option<Handle>>;

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle>;

    /// One sighting for each job, in order, and each job's local log brought up to date. A job that can never start
    /// is cancelled, and has ended.
    async fn poll(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Sighting>>;

    /// Asks the job and all its processes to end; `poll` tells when they have. Safe to repeat.
    async fn cancel(&self, job: &Placed) -> ExecutorResult<()>;

    /// Completes the local log, and brings the checkout's `wanted` files to the local checkout.
    async fn collect(&self, job: &Placed, wanted: &Globs) -> ExecutorResult<Collected>;

    /// Removes what the attempt left outside its local folder.
    async fn discard(&self, tag: &AttemptTag, folder: &Path) -> ExecutorResult<()>;

    /// The size of what `discard` would remove.
    async fn bytes_elsewhere(&self, tag: &AttemptTag) -> ExecutorResult<u64>;

    /// Runs the operator's health check of a device on the executor's host, outside the sandbox.
    async fn check_device(&self, command: &str, env: &BTreeMap<String, String>) -> ExecutorResult<Health>;

    /// What would stop jobs from running here, each with how to mend it.
    async fn faults(&self) -> Vec<String>;

    /// Whether it can be reached now. It may have faults all the same.
    async fn answers(&self) -> bool {
        self.faults().await.is_empty()
    }

    /// What is no fault, but may not be what the operator expects.
    async fn remarks(&self) -> Vec<String> {
        Vec::new()
    }

    /// What can be told of a job without starting it.
    async fn appraise(&self, _launch: &Launch) -> Appraisal {
        Appraisal::Triable
    }
}
