//! The units of work on a repository, and the wake-ups that ask for them.

use std::fmt;
use std::time::Duration;

use crate::model::{Branch, PullNumber, RepoId, Sha, Timestamp};
use crate::policy::Errand;

/// No two of the same run at once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Task {
    Pull(PullNumber),
    Branch(Branch),
    /// Read the repository's own job file at the branch's tip.
    ReadJobs(Branch),
    /// Fetch a branch that has moved, so that the dashboard has its commits.
    Fetch(Branch),
    Errand(Branch, Errand),
    /// A group of GitHub's merge queue, by its commit.
    Group(Sha),
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pull(number) => write!(f, "pull request {number}"),
            Self::Branch(branch) | Self::Errand(branch, Errand::Control(_)) => write!(f, "the branch {branch}"),
            Self::Group(commit) => write!(f, "the merge group at {}", commit.short()),
            Self::ReadJobs(branch) => write!(f, "the job file of {branch}"),
            Self::Fetch(branch) => write!(f, "the commits of {branch}"),
            Self::Errand(branch, Errand::Merge | Errand::Batch) => write!(f, "the merge queue of {branch}"),
            Self::Errand(branch, Errand::Recheck(job, _)) => write!(f, "the recheck of {job} on {branch}"),
            Self::Errand(branch, Errand::Search(_)) => write!(f, "the search for a culprit on {branch}"),
            Self::Errand(branch, Errand::Schedule(_)) => write!(f, "the schedule of {branch}"),
        }
    }
}

/// Whether a pull request must be read from GitHub again. The stronger sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    Stored,
    /// Only if a pull request on which it depends has moved.
    IfUpstreamMoved,
    /// Nothing has happened lately, so the reading may wait for spare quota.
    Spare,
    Reread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Something has happened, so it runs at once even if it has been failing.
    News,
    /// There is work left, as there may have been before. A task that has been failing waits out its pause.
    Reminder,
    /// Only progress, which is gathered for this long.
    Progress(Duration),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wake {
    pub repo: RepoId,
    pub task: Task,
    pub freshness: Freshness,
    pub urgency: Urgency,
    /// The newest activity is served first.
    pub active_at: Timestamp,
}

impl Wake {
    pub fn news(repo: RepoId, task: Task, freshness: Freshness, now: Timestamp) -> Self {
        Self { repo, task, freshness, urgency: Urgency::News, active_at: now }
    }
}
