//! A job as it runs: one cell of the matrix, with defaults merged and placeholders filled in.
//!
//! Rounds store their jobs as JSON, so a new field needs a `#[serde(default)]`.

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Container, Globs, LabelGlobs, Schedule};
use crate::model::{Alias, Branch, ExecutorName, JobName, Label, PoolName, ResultFormat, Severity};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    pub name: JobName,
    /// Axis to value, in the file's order.
    pub matrix: IndexMap<String, String>,
    pub executor: ExecutorName,
    pub setup: Option<String>,
    pub modules: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub steps: Vec<Step>,
    /// In place of steps.
    pub jenkins: Option<JenkinsJob>,
    pub timeout: Duration,
    pub results: Vec<ResultSource>,
    /// Findings this severe, or worse, fail the job; absent for never.
    pub fail_on: Option<Severity>,
    pub disabled_tests: Vec<String>,
    pub logs: Globs,
    pub artifacts: Globs,
    pub cache: Vec<String>,
    pub fingerprint: Vec<String>,
    pub secrets: Vec<String>,
    pub device: Option<DeviceRequest>,
    pub slurm: SlurmOptions,
    /// The jobs that the file's globs matched.
    pub needs: Vec<JobName>,
    /// Empty for all paths.
    pub paths: Globs,
    pub paths_ignore: Globs,
    pub required: bool,
    pub on: Vec<Occasion>,
    /// A cron line, in UTC; present exactly when `on` has `schedule`.
    pub schedule: Option<Schedule>,
    pub retry: Retry,
    pub controls: bool,
    pub submodules: bool,
    pub dependencies: Vec<Dependency>,
    /// The labels that reach it and count as its inputs; absent for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<LabelGlobs>,
    /// It reads commits and not only their files, so an amended commit is a new input.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
    /// Absent for its executor's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queue_timeout: Option<QueueTimeout>,
    /// Its own, or else its executor's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<Container>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<RerunCommand>,
    /// Without one it sees only its dependencies, and one run serves all rounds.
    #[serde(default = "yes", skip_serializing_if = "Clone::clone")]
    pub checkout: bool,
}

fn yes() -> bool {
    true
}

/// How some of a job's cases are run again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RerunCommand {
    pub run: String,
    /// At most, on each side.
    pub times: u32,
    /// Whether a job passes whose only failures are flakes of the target.
    pub excuse: bool,
}

impl Job {
    pub fn sees(&self, label: &Label) -> bool {
        self.labels.as_ref().is_none_or(|globs| globs.matches(label))
    }
}

/// How long an attempt may wait to start before it is an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueueTimeout {
    Never,
    After(Duration),
}

impl From<Option<Duration>> for QueueTimeout {
    fn from(limit: Option<Duration>) -> Self {
        limit.map_or(Self::Never, Self::After)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    pub run: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JenkinsJob {
    /// With its folders: `folder/job`.
    pub job: String,
    pub parameters: BTreeMap<String, String>,
    /// It builds exactly the commits that it is given, merged.
    pub pinned: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResultSource {
    pub format: ResultFormat,
    /// Empty for the job's log.
    pub path: Globs,
    /// Its files count even if they were there before the steps.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeviceRequest {
    pub pool: PoolName,
    pub count: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SlurmOptions {
    pub partition: Option<String>,
    pub constraint: Option<String>,
    pub gres: Option<String>,
    pub cpus: Option<u32>,
    pub memory: Option<String>,
    pub nodes: Option<u32>,
    pub account: Option<String>,
    pub qos: Option<String>,
    /// More arguments for `sbatch`.
    pub args: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    PullRequest,
    Merged,
    Command,
    Schedule,
}

impl Occasion {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PullRequest => "pull_request",
            Self::Merged => "merged",
            Self::Command => "command",
            Self::Schedule => "schedule",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    pub after: Duration,
    pub times: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependency {
    pub alias: Alias,
    pub url: String,
    /// A branch, a tag or a full commit SHA.
    pub reference: Branch,
}
