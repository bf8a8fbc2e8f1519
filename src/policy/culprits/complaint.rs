//! What a round's blame tells its branch: that the branch itself, or a dependency, has a cause.

use serde::{Deserialize, Serialize};

use crate::model::{
    AttemptId, Blame, BlamedCause, Cause, DependencyMove, JobName, PullNumber, Purpose, Round, RoundId, SearchOutcome,
    Sha, Trace, Verdict,
};
use crate::policy::verdict::of_jobs;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Complaint {
    /// The round that failed. A search runs its definitions, with its labels and dependency commits.
    pub round: RoundId,
    pub cause: Cause,
    /// The job that has shown the cause on the branch's own code.
    pub witness: JobName,
    /// The witness's failure in the round.
    pub failure: AttemptId,
    /// All that have the cause in the round.
    pub jobs: Vec<JobName>,
    /// The branch's commit that has it.
    pub commit: Sha,
    /// The dependency commits with which it has it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dependencies: Vec<Sha>,
    /// Empty unless a dependency is at fault.
    pub moved: Vec<DependencyMove>,
    /// The pull request that is blamed for it by the jobs after its merge, and so hears of it anyway.
    pub merged_pull: Option<PullNumber>,
}

/// A pull request's complaint, with what its comment says of the search. It is woken when there is more to say.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ComplaintAsk {
    pub complaint: Complaint,
    pub shown: Option<Trace>,
    is_after_merge: bool,
}

impl ComplaintAsk {
    pub(in crate::policy) fn of(round: &Round, blamed: &BlamedCause) -> Option<Self> {
        let is_after_merge = round.plan.purpose() == Purpose::Merged;
        Some(Self { complaint: Complaint::of(round, blamed)?, shown: blamed.trace.clone(), is_after_merge })
    }

    /// A merged pull request asks only until the search has ended, since nothing else would ever end its asking.
    pub fn is_worth_asking(&self) -> bool {
        !self.is_after_merge || self.shown.as_ref().is_none_or(|trace| trace.outcome == SearchOutcome::Running)
    }
}

impl Complaint {
    pub(super) fn of(round: &Round, blamed: &BlamedCause) -> Option<Self> {
        let purpose = round.plan.purpose();
        let (control, commit, moved) = match &blamed.blame {
            Blame::Target { control } => (control, &control.commit, Vec::new()),
            Blame::Dependency { control, moved } => (control, &control.commit, moved.clone()),
            Blame::Change { control } if purpose == Purpose::Merged => (control, &round.plan.head, Vec::new()),
            _ => return None,
        };
        // Such a round asks for no controls, so its blame is not the last word.
        if purpose == Purpose::Command || matches!(of_jobs(round), Verdict::Running | Verdict::Cancelled(_)) {
            return None;
        }
        Some(Self {
            round: round.id,
            cause: blamed.cause.clone(),
            witness: control.job.clone(),
            failure: round.job(&control.job)?.latest()?.id,
            jobs: blamed.jobs.clone(),
            commit: commit.clone(),
            dependencies: round.plan.code()?.base.dependencies.iter().map(|it| it.pin.sha.clone()).collect(),
            moved,
            merged_pull: round.plan.subject.pull().filter(|_| matches!(blamed.blame, Blame::Change { .. })),
        })
    }

    pub fn is_of_dependency(&self) -> bool {
        !self.moved.is_empty()
    }
}
