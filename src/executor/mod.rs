//! The places where attempts run, behind one trait.
//!
//! An executor keeps no state in memory that it needs: all that it knows of a job is in the
//! [`Launch`] and the [`Handle`], which the runner stores, so jobs outlive the bot.
//!
//! Each attempt has a [`Folder`] on the bot's machine. The runner fills its `work` before `submit`
//! and reads it after `collect`. An executor that runs the job elsewhere carries it there and back.

mod faults;
mod jenkins;
mod listing;
mod local;
mod site;
mod slurm;
mod supervisor;
mod survey;
#[cfg(test)]
mod tests;
mod transfer;
mod transport;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use async_trait::async_trait;
use secrecy::SecretString;

use self::jenkins::Jenkins;
use self::local::Local;
use self::site::Site;
use self::slurm::Slurm;
use crate::config::{ExecutorKind, Globs, Job, Settings};
use crate::model::{AttemptTag, Case, Environment, ExecutorName, FoundFiles, Handle};

/// The executor of this name. Nothing is contacted until it is used.
pub fn open(name: &ExecutorName, settings: &Settings) -> anyhow::Result<Arc<dyn Executor>> {
    let executor = settings.executors.get(name).with_context(|| format!("there is no executor named {name}"))?;
    Ok(match &executor.kind {
        ExecutorKind::Local(host) => Arc::new(Local(Site::new(host, executor.max_log, None, settings))),
        ExecutorKind::Slurm(slurm) => {
            let site = Site::new(&slurm.host, executor.max_log, slurm.health.as_deref(), settings);
            Arc::new(Slurm::new(site, slurm.defaults.clone()))
        }
        ExecutorKind::Jenkins(jenkins) => Arc::new(Jenkins::new(jenkins, executor.max_log)?),
    })
}

/// An attempt's folder on the bot's machine. Executors may keep files of their own in it.
#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// All that the job printed. The job cannot replace this file.
    pub fn log(&self) -> PathBuf {
        self.0.join("log")
    }

    /// All that the job may write to. Hostile once the job has started.
    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    /// The checkout, where each step starts.
    pub fn checkout(&self) -> PathBuf {
        self.work().join("src")
    }

    /// The declared artifacts, copied out of the checkout once the job has ended.
    pub fn artifacts(&self) -> PathBuf {
        self.0.join("artifacts")
    }

    /// Holds each dependency's checkout, under its alias.
    pub fn dependencies(&self) -> PathBuf {
        self.work().join("deps")
    }
}

/// All that an executor is told of an attempt. The runner makes the same one after a restart.
#[derive(Clone, Debug)]
pub struct Launch {
    pub tag: AttemptTag,
    pub folder: Folder,
    pub job: Arc<Job>,
    /// From `script::variables`, and the device pool's variable.
    pub variables: BTreeMap<String, String>,
    /// Empty except in the call to `submit`.
    pub secrets: BTreeMap<String, SecretString>,
    /// The leased devices' nodes, for the sandbox.
    pub device_nodes: Vec<PathBuf>,
    pub cache: CacheUse,
    /// Slurm nodes that failed their health check.
    pub avoid_nodes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct CacheUse {
    /// A plain folder name that keeps one repository's caches from another's.
    pub scope: String,
    pub writes: CacheWrites,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheWrites {
    Keep,
    Discard,
}

/// A job that an executor has accepted.
#[derive(Clone, Debug)]
pub struct Placed {
    pub launch: Arc<Launch>,
    pub handle: Handle,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub progress: Progress,
    /// Replaces the stored handle, as when a queue item has become a build.
    pub handle: Option<Handle>,
    /// The executor's own name and page for the job: "Slurm job 812", "Kernels_GCC #77".
    pub label: Option<String>,
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Queued {
        reason: Option<String>,
    },
    Running,
    /// Nothing of the job runs any more.
    Ended(Exit),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Every step ran, and exited 0.
    Success,
    /// The job's own doing. `detail` says what the log may not, such as "ran out of memory".
    Failure {
        code: Option<i32>,
        detail: Option<String>,
    },
    TimedOut,
    /// The machinery's doing: the node died, the sandbox did not start, the job vanished.
    Lost(String),
    /// The Slurm node failed its health check, before the job or after it failed.
    UnhealthyNode {
        node: String,
        output: String,
    },
}

/// What an ended job left, beside its log and the files now in its folder.
#[derive(Clone, Debug, Default)]
pub struct Collected {
    /// The last step that began, which may be `setup` or `modules`.
    pub last_step: Option<String>,
    pub environment: Environment,
    /// Jenkins' own test report.
    pub cases: Option<Vec<Case>>,
    /// A "Reproducer instructions" block in a Jenkins console.
    pub reproducer: Option<String>,
    /// Where the checkout stays, as a person would name it: `host:/path` or `/path`.
    pub workspace: Option<String>,
    /// When the job began, by the clock of the file system on which it ran.
    pub started: Option<SystemTime>,
    /// The wanted files of a checkout that is elsewhere. Absent where the local checkout is the job's own.
    pub found: Option<FoundFiles>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// With what the check printed.
    Unhealthy(String),
}

#[derive(Debug, thiserror::Error)]
pub enum ExecutorError {
    /// Asking again later may work, and the call may have taken effect. It never means a lost job.
    #[error("{0}")]
    Unreachable(String),
    /// Asking again will not help until the operator acts.
    #[error("{0}")]
    Refused(String),
}

/// Trouble with the bot's own disk or processes, which may pass.
impl From<std::io::Error> for ExecutorError {
    fn from(error: std::io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

pub type ExecutorResult<T> = Result<T, ExecutorError>;

#[async_trait]
pub trait Executor: Send + Sync {
    /// The least time between two calls of `poll`.
    fn tick(&self) -> Duration;

    /// The job with this launch's tag, if an earlier `submit` took effect.
    async fn find(&self, launch: &Launch) -> ExecutorResult<Option<Handle>>;

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle>;

    /// One sighting for each job, in order, and each job's local log brought up to date.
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
}
