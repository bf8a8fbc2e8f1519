//! The places where attempts run, behind one trait.
//!
//! An executor keeps no state in memory that it needs: all that it knows of a job is in the
//! [`Launch`] and its `Handle`, which the runner stores, so jobs outlive the bot.
//!
//! Each attempt has a [`Folder`] on the bot's machine. The runner fills its `work` before `submit`
//! and reads it after `collect`. An executor that runs the job elsewhere carries it there and back.

mod blocking;
mod caches;
mod enclosure;
mod error;
mod faults;
mod host;
mod images;
mod interface;
mod jenkins;
mod launch;
mod listing;
mod local;
mod pace;
mod progress;
mod records;
mod shell;
mod slurm;
mod supervisor;
mod survey;
#[cfg(test)]
mod tests;
mod transfer;
mod transport;

use std::sync::Arc;

use anyhow::Context;

pub use self::caches::{Cache, CacheFolder};
pub use self::error::{ExecutorError, ExecutorResult};
use self::host::ShellHost;
pub use self::images::pin_images;
pub use self::interface::Executor;
use self::jenkins::Jenkins;
pub use self::launch::{CacheUse, CacheWrites, Folder, Launch, Placed};
use self::local::Local;
pub use self::progress::{Appraisal, Collected, Exit, Health, Progress, Sighting};
use self::slurm::Slurm;
use crate::config::{ExecutorKind, ExecutorSettings, Settings};
use crate::model::ExecutorName;

/// The executor of this name. Nothing is contacted until it is used.
pub fn open(name: &ExecutorName, settings: &Settings) -> anyhow::Result<Arc<dyn Executor>> {
    let executor = settings.executors.get(name).with_context(|| format!("there is no executor named {name}"))?;
    open_with(executor, settings)
}

/// An executor that `settings` need not have any more. They still say what its jobs must not see.
pub fn open_with(executor: &ExecutorSettings, settings: &Settings) -> anyhow::Result<Arc<dyn Executor>> {
    Ok(match &executor.kind {
        ExecutorKind::Local(host) => Arc::new(Local(ShellHost::new(host, executor.max_log, None, settings))),
        ExecutorKind::Slurm(slurm) => {
            let host = ShellHost::new(&slurm.host, executor.max_log, slurm.health.as_deref(), settings);
            Arc::new(Slurm::new(host, slurm))
        }
        ExecutorKind::Jenkins(jenkins) => Arc::new(Jenkins::new(jenkins, executor.max_log)?),
    })
}
