//! Where a pull request stands: the policy's finding, which the comment, statuses and dashboard show.

use serde::{Deserialize, Serialize};

use super::{
    Admission, Branch, Gate, Gates, JobName, Login, MergeOutcome, Override, PullNumber, QueuePlace, RoundId, Sha,
    StatusState, Tally, Timestamp, Verdict, clip, overrides_line,
};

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
    /// The round ran the pull request's own job file.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_tried: bool,
    /// The author is not trusted, and has had all the retests of this head.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retests_are_spent: bool,
    /// Those of this head and target, oldest first. The tally leaves out the jobs that they have set aside.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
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
        /// All that are tested or merged together with it, itself included.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        batch: Vec<PullNumber>,
    },
    /// It is in GitHub's own queue, on its way there, or has been thrown out.
    GitHubQueue(QueuePlace),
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
    /// It had the turn, and for five minutes neither began its retest nor was merged.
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
    pub fn has_override(&self) -> bool {
        !self.overrides.is_empty()
    }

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
        let mark = if self.is_tried { " (with its own job file)" } else { "" };
        let mut tests = self.verdict.line(self.tally);
        if self.verdict == Verdict::Overridden {
            tests += &format!(" by {}", overrides_line(&self.overrides));
        }
        tests += mark;
        if self.has_override() && !self.verdict.is_green() {
            tests += &format!(". Override by {}", overrides_line(&self.overrides));
        }
        Gates { inspection, tests, review }
    }

    /// Names the twins, if there are any.
    pub fn twins_line(&self) -> Option<String> {
        const MOST_NAMED: usize = 10;
        let named = self.twins.iter().take(MOST_NAMED).map(|twin| format!("#{} into {}", twin.number, twin.target));
        let names = Vec::from_iter(named).join(", ");
        match self.twins.len() {
            0 => None,
            1 => Some(format!("Kept pending by {names}, which has the same head")),
            2..=MOST_NAMED => Some(format!("Kept pending by {names}, which have the same head")),
            all => Some(format!("Kept pending by {names} and {} more with the same head", all - MOST_NAMED)),
        }
    }

    /// What stands between the pull request and its merge, in a line.
    pub fn waits_for(&self) -> String {
        let merge = match &self.merge {
            MergeState::Merged(_) => return "Merged".into(),
            MergeState::Closed => return "Closed".into(),
            MergeState::ByHand | MergeState::Offered | MergeState::Barred(_) | MergeState::Asked => {
                "Ready to merge".into()
            }
            MergeState::Queued { batch, .. } if !batch.is_empty() => {
                format!("In the batch of {}", super::numbers(batch))
            }
            MergeState::Queued { ahead, .. } => format!("In the merge queue, behind {ahead}"),
            MergeState::Aside(reason) => format!("Aside in the merge queue: {}", aside_line(reason)),
            MergeState::GitHubQueue(place) if place.is_out() => "Out of GitHub's merge queue".into(),
            MergeState::GitHubQueue(QueuePlace::Entering | QueuePlace::Delayed(_)) => {
                "Waiting to join GitHub's merge queue".into()
            }
            MergeState::GitHubQueue(_) => "In GitHub's merge queue".into(),
            MergeState::Refused(_) => "GitHub refused the merge".into(),
        };
        match (self.unmet_gate_line(), self.twins_line()) {
            (Some(gate), Some(twins)) => format!("{gate}. {twins}"),
            (Some(line), None) | (None, Some(line)) => line,
            (None, None) => merge,
        }
    }

    fn unmet_gate_line(&self) -> Option<String> {
        let states = self.states();
        let unmet = Gate::ALL.into_iter().find(|gate| states[*gate] != StatusState::Success)?;
        if let (Gate::Tests, Verdict::Troubled(trouble)) = (unmet, &self.verdict) {
            let one_line = Vec::from_iter(trouble.split_whitespace()).join(" ");
            return Some(format!("Cannot start: {}", clip(&one_line, 500)));
        }
        Some(self.descriptions()[unmet].clone())
    }
}

fn aside_line(reason: &AsideReason) -> &'static str {
    match reason {
        AsideReason::CannotStart(_) => "its retest cannot start",
        AsideReason::RetestStuck => "its retest waits for a device or a machine",
        AsideReason::NoAnswer => "it did not get on when it had the turn",
        AsideReason::StatusesNotShown => "GitHub does not show its statuses green",
        AsideReason::MergeFailed(_) => "the request to merge keeps failing",
        AsideReason::AwaitsCheck(_) => "GitHub does not allow the merge yet",
    }
}

fn joined<'a>(logins: impl IntoIterator<Item = &'a Login>) -> String {
    let unique: std::collections::BTreeSet<_> = logins.into_iter().map(Login::as_str).collect();
    Vec::from_iter(unique).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_request_is_not_ready_while_it_has_a_twin_or_has_stepped_aside() {
        let mut standing = Standing {
            inspection: Inspection::Cleared(Admission::Trusted),
            verdict: Verdict::Passed,
            review: ReviewCount { approvers: Vec::new(), objectors: Vec::new(), needed: 0 },
            merge: MergeState::Aside(AsideReason::RetestStuck),
            round: None,
            tally: Tally::default(),
            retry_at: None,
            retest_waits: false,
            missing_jobs: Vec::new(),
            twins: Vec::new(),
            is_parked: false,
            is_tried: false,
            retests_are_spent: false,
            overrides: Vec::new(),
        };
        assert_eq!(standing.waits_for(), "Aside in the merge queue: its retest waits for a device or a machine");
        standing.merge = MergeState::ByHand;
        assert_eq!(standing.waits_for(), "Ready to merge");
        standing.twins.push(Twin { number: PullNumber(12), target: "release".into() });
        assert_eq!(standing.waits_for(), "Kept pending by #12 into release, which has the same head");
        standing.verdict = Verdict::Troubled("cannot fetch:\n  no route".into());
        assert_eq!(
            standing.waits_for(),
            "Cannot start: cannot fetch: no route. Kept pending by #12 into release, which has the same head"
        );
    }
}
