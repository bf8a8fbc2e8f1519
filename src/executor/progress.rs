//! What an executor tells of a job or a device.

use std::time::SystemTime;

use super::error::{ExecutorError, ExecutorResult};
use crate::model::{Case, Environment, FoundFiles, Handle};

/// What one poll has seen of one job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub progress: Progress,
    /// Replaces the stored handle, as when a queue item has become a build.
    pub handle: Option<Handle>,
    /// The executor's own name and page for the job: "Slurm job 812", "Kernels_GCC #77".
    pub label: Option<String>,
    pub url: Option<String>,
}

impl Sighting {
    /// Of a job that could not be seen.
    pub fn failed(error: ExecutorError) -> Self {
        Self { progress: Progress::Unknown(error), handle: None, label: None, url: None }
    }

    /// The error, for a job that could not be seen.
    pub fn into_result(self) -> ExecutorResult<Self> {
        match self.progress {
            Progress::Unknown(error) => Err(error),
            _ => Ok(self),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    Queued {
        reason: Option<String>,
    },
    Running,
    /// Nothing of the job runs any more.
    Ended(Exit),
    /// The poll failed for this job, though perhaps not for the others.
    Unknown(ExecutorError),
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
    /// When the last command of the failed step began, by the same clock. Present only for a job with `rerun`, and
    /// only if that command is certain to be the one that failed.
    pub last_command_began: Option<SystemTime>,
    /// The wanted files of a checkout that is elsewhere. Absent where the local checkout is the job's own.
    pub found: Option<FoundFiles>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Healthy,
    /// With what the check printed.
    Unhealthy(String),
}

/// What an executor can tell of a job without starting it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Appraisal {
    /// Nothing is known against it, and a short attempt would tell more.
    Triable,
    /// All that can be checked is in order, as this says.
    Sound(String),
    /// It cannot or must not be tried now, for this reason.
    Untriable(String),
    Refused(String),
}
