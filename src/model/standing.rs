//! Where a pull request stands: the policy's finding, which the comment, statuses and dashboard show.

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    pub inspection: Inspection,
    pub verdict: Verdict,
    pub review: ReviewCount,
    pub merge: MergeState,
    /// The round that the verdict is of.
    pub round: Option<RoundId>,
    /// Of that round's required jobs.
    pub tally: Tally,
    pub retry_at: Option<Timestamp>,
    /// A retest waits for the round to end.
    pub retest_waits: bool,
    /// The required jobs that the round has no pass of, where the verdict is `Stale(NewJob)`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_jobs: Vec<JobName>,
    /// The other pull requests with this head that keep a status from being green, though this one has earned it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub twins: Vec<Twin>,
    /// No round can start by itself now, not even when a broken target is mended: the pull request is held or
    /// uninspected, or has had all its automatic rounds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_parked: bool,
}

/// Another open pull request with the same head. GitHub shows one set of statuses for both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Twin {
    pub number: PullNumber,
    pub target: Branch,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inspection {
    Cleared(Admission),
    /// With the commits that nobody has granted.
    Awaited(Vec<Sha>),
    /// GitHub did not say whether someone is trusted.
    Unknown,
}

impl Inspection {
    pub fn is_cleared(&self) -> bool {
        matches!(self, Self::Cleared(_))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Uninspected,
    Draft,
    Wip,
    /// Its target is not among the branches that are tested.
    Unwatched,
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
    Stale(StaleReason),
}

impl Verdict {
    pub fn state(&self) -> StatusState {
        match self {
            Self::Passed | Self::NothingToTest => StatusState::Success,
            Self::Failed | Self::Conflict | Self::BadJobChange | Self::Unusable => StatusState::Failure,
            Self::Errored | Self::BadJobFile => StatusState::Error,
            _ => StatusState::Pending,
        }
    }

    pub fn is_green(&self) -> bool {
        self.state() == StatusState::Success
    }

    pub fn is_red(&self) -> bool {
        self.state() > StatusState::Pending
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewCount {
    pub approvers: Vec<Login>,
    /// Those whose latest verdict requests changes.
    pub objectors: Vec<Login>,
    pub needed: usize,
}

impl ReviewCount {
    pub fn is_satisfied(&self) -> bool {
        self.objectors.is_empty() && self.approvers.len() >= self.needed
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeState {
    /// Automerge is off.
    ByHand,
    /// Automerge is on, and nobody has asked for it.
    Offered,
    Barred(MergeBar),
    /// Asked for, and waiting for the statuses.
    Asked,
    Queued {
        ahead: usize,
    },
    /// It lets those behind it go first, and comes back by itself.
    Aside(AsideReason),
    /// For good, until the head, the label or the approvals change.
    Refused(String),
    Merged(Option<MergeOutcome>),
    Closed,
}

/// Why a pull request has stepped aside in the merge queue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AsideReason {
    /// The retest that it needs cannot be prepared; with what stops it.
    CannotStart(String),
    /// A job of its retest waits for a device that is out, or has not been started by its machine for two hours.
    RetestStuck,
    /// Its turn came, and after five minutes its retest had still not begun.
    NoAnswer,
    /// GitHub does not show its three statuses green.
    StatusesNotShown,
    /// The request to merge keeps failing; with the error.
    MergeFailed(String),
    /// GitHub refuses for a reason that passes by itself, such as another required check; with its message.
    AwaitsCheck(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeBar {
    UntrustedLabel,
    LabelBeforeRetarget,
    Stacked,
    UnpinnedJob(JobName),
    /// With the URL of a pull request that has not merged.
    DependsOn(String),
    Exhausted,
}

impl Standing {
    /// What this pull request has earned by itself. Its `twins` may keep GitHub from showing it.
    pub fn states(&self) -> Gates<StatusState> {
        let gate = |open| if open { StatusState::Success } else { StatusState::Pending };
        Gates {
            inspection: gate(self.inspection.is_cleared()),
            tests: self.verdict.state(),
            review: gate(self.review.is_satisfied()),
        }
    }

    /// A line for each of the three statuses.
    pub fn descriptions(&self) -> Gates<String> {
        let inspection = match &self.inspection {
            Inspection::Cleared(Admission::Trusted) => "The author is trusted".into(),
            Inspection::Cleared(Admission::Inspected(grants)) => {
                format!("Inspected by {}", joined(grants.iter().map(|grant| &grant.by)))
            }
            Inspection::Awaited(_) => "Waiting for a maintainer to inspect this commit".into(),
            Inspection::Unknown => "GitHub did not say who is trusted; asking again".into(),
        };
        let review = match &self.review {
            ReviewCount { objectors, .. } if !objectors.is_empty() => {
                format!("Changes requested by {}", joined(objectors))
            }
            ReviewCount { approvers, needed, .. } if approvers.len() < *needed => {
                format!("Waiting for review: {} of {needed} approvals", approvers.len())
            }
            ReviewCount { approvers, .. } if approvers.is_empty() => "No approval is needed".into(),
            ReviewCount { approvers, .. } => format!("Approved by {}", joined(approvers)),
        };
        Gates { inspection, tests: self.verdict_line(), review }
    }

    fn verdict_line(&self) -> String {
        match &self.verdict {
            Verdict::Uninspected => "Waiting for inspection",
            Verdict::Draft => "Waiting: this is a draft",
            Verdict::Wip => "Waiting: work in progress",
            Verdict::Unwatched => "This target branch is not tested",
            Verdict::Starting | Verdict::Running => "Testing",
            Verdict::Troubled(_) => "Cannot start yet; see the comment",
            Verdict::Exhausted => "Waiting for a retest to be asked for",
            Verdict::Cancelled(_) => "Cancelled",
            Verdict::Conflict => "Conflicts with the target branch",
            Verdict::BadJobFile => "The target branch's job file is broken",
            Verdict::BadJobChange => "This pull request breaks the job file",
            Verdict::Unusable => "This commit cannot be checked out",
            Verdict::Stale(StaleReason::NewJob) => "Stale: a required job has not run",
            Verdict::Stale(StaleReason::Labels) => "Stale: the labels have changed",
            Verdict::NothingToTest => "Nothing to test",
            Verdict::Stale(StaleReason::Age) => "Stale: the pass is too old",
            Verdict::Stale(StaleReason::TargetMoved) => "Stale: the target has moved",
            Verdict::Failed | Verdict::Errored | Verdict::Blocked | Verdict::Passed => {
                return format!("Required jobs: {}", self.tally);
            }
        }
        .into()
    }

    /// What stands between the pull request and its merge, in a line.
    pub fn waits_for(&self) -> String {
        let unmet = Gate::ALL.into_iter().find(|gate| self.states()[*gate] != StatusState::Success);
        match (&self.merge, unmet) {
            (MergeState::Merged(_), _) => "Merged".into(),
            (MergeState::Closed, _) => "Closed".into(),
            (_, Some(gate)) => self.descriptions()[gate].clone(),
            (MergeState::Queued { ahead }, None) => format!("In the merge queue, behind {ahead}"),
            (MergeState::Refused(_), None) => "GitHub refused the merge".into(),
            (_, None) => "Ready to merge".into(),
        }
    }
}

fn joined<'a>(logins: impl IntoIterator<Item = &'a Login>) -> String {
    let unique: std::collections::BTreeSet<_> = logins.into_iter().map(Login::as_str).collect();
    Vec::from_iter(unique).join(", ")
}
