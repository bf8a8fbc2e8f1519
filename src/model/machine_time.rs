//! Machine time: what it was spent on, and what spared it.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ExecutorName, JobName};

/// What machine time was spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeUse {
    /// A pull request's rounds, and its `run` commands.
    PullRequest,
    /// Pull requests that automerge tested together, whether they passed or not.
    Batch,
    /// The groups of GitHub's merge queue.
    MergeGroup,
    /// Runs on the target that tell whose fault a failure is, or whether it is mended.
    Control,
    /// The search for a culprit.
    Bisection,
    /// Failed cases that were run again, on either side.
    Rerun,
    /// The jobs after a merge.
    Merged,
    /// Scheduled jobs.
    Schedule,
}

/// What made a run needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Saving {
    KeptPass,
    SharedJob,
    /// The retest of a pull request that was merged on a batch's pass. The batches' own time is not taken off.
    BatchedRetest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(untagged)]
pub enum TimeKind {
    Spent(TimeUse),
    Saved(Saving),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeOutcome {
    /// A pass or a failure.
    Result,
    Cancelled,
    /// The machinery failed.
    Lost,
}

/// The sum of some runs of one job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeSum {
    pub job: JobName,
    pub executor: ExecutorName,
    pub kind: TimeKind,
    pub outcome: TimeOutcome,
    pub runs: u64,
    pub time: Duration,
}

impl TimeUse {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PullRequest => "pull_request",
            Self::Batch => "batch",
            Self::MergeGroup => "merge_group",
            Self::Control => "control",
            Self::Bisection => "bisection",
            Self::Rerun => "rerun",
            Self::Merged => "merged",
            Self::Schedule => "schedule",
        }
    }
}

impl TimeOutcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Result => "result",
            Self::Cancelled => "cancelled",
            Self::Lost => "lost",
        }
    }
}
