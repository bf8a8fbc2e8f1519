//! What the tests of a pull request or a round have come to.

use serde::{Deserialize, Serialize};

use super::{CancelReason, Flood, StaleReason, StatusState, Tally};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Uninspected,
    Draft,
    Wip,
    /// Its target is not among the branches that are tested.
    Unwatched,
    /// Its conversation was not read, so nothing that it would take to start or to pass is known.
    Flooded(Flood),
    /// A round is due.
    Starting,
    /// A round is due, and this stops it.
    Troubled(String),
    /// A round is due, but the head has had all its automatic ones.
    Exhausted,
    Running,
    Cancelled(CancelReason),
    Conflict,
    /// The target's job file is broken.
    BadJobFile,
    /// The pull request breaks the job file.
    BadJobChange,
    /// The pull request's tree cannot be checked out.
    Unusable,
    Failed,
    /// No required job failed, but the machinery did.
    Errored,
    /// No required job failed, but one may not run on this head.
    Blocked,
    Passed,
    NothingToTest,
    /// Every gating job that has not passed is overridden. Only a pull request has this verdict, and never a round.
    Overridden,
    Stale(StaleReason),
}

impl Verdict {
    pub fn state(&self) -> StatusState {
        match self {
            Self::Passed | Self::NothingToTest | Self::Overridden => StatusState::Success,
            Self::Failed | Self::Conflict | Self::BadJobChange | Self::Unusable => StatusState::Failure,
            Self::Errored | Self::BadJobFile => StatusState::Error,
            _ => StatusState::Pending,
        }
    }

    /// Whether the round could run nothing, for a reason that a move of the target may remove.
    pub fn is_obstructed(&self) -> bool {
        matches!(self, Self::Conflict | Self::BadJobFile | Self::BadJobChange | Self::Unusable)
    }

    /// The description of the tests' status, with the `tally` of the required jobs.
    pub fn line(&self, tally: Tally) -> String {
        match self {
            Self::Uninspected => "Waiting for inspection",
            Self::Draft => "Waiting: this is a draft",
            Self::Wip => "Waiting: work in progress",
            Self::Unwatched => "This target branch is not tested",
            Self::Flooded(_) => "Too many comments, reviews or events to read",
            Self::Starting | Self::Running => "Testing",
            Self::Troubled(_) => "Cannot start yet; see the comment",
            Self::Exhausted => "Waiting for a retest to be asked for",
            Self::Cancelled(_) => "Cancelled",
            Self::Conflict => "Conflicts with the target branch",
            Self::BadJobFile => "The target branch's job file is broken",
            Self::BadJobChange => "This pull request breaks the job file",
            Self::Unusable => "This commit cannot be checked out",
            Self::Stale(StaleReason::NewJob) => "Stale: a required job has not run",
            Self::Stale(StaleReason::Labels) => "Stale: the labels have changed",
            Self::NothingToTest => "Nothing to test",
            Self::Overridden => "Overridden",
            Self::Stale(StaleReason::Age) => "Stale: the pass is too old",
            Self::Stale(StaleReason::TargetMoved) => "Stale: the target has moved",
            // Counts would cost a write for each job that ends.
            Self::Failed if tally.unfinished() > 0 => "A required job failed; others are still running",
            Self::Failed | Self::Errored | Self::Blocked | Self::Passed => {
                return format!("Required jobs: {tally}");
            }
        }
        .into()
    }

    pub fn is_green(&self) -> bool {
        self.state() == StatusState::Success
    }

    pub fn is_red(&self) -> bool {
        self.state() > StatusState::Pending
    }
}
