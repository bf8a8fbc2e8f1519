//! Running failed cases again in a workspace that is already built, and what came of it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AttemptId, AttemptTag, CaseId, RoundId, Signature};

/// What the rules need to know of a job that has `rerun`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RerunRule {
    pub times: u32,
    pub excuse: bool,
    /// The job's own.
    pub timeout: Duration,
    /// How many steps the job has.
    pub steps: usize,
    pub has_artifacts: bool,
}

/// What an attempt does that builds nothing itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rerun {
    /// The failed attempt that it follows up.
    pub of: AttemptId,
    pub workspace: Workspace,
    /// The position of the step that failed, counted from 1. It is the last if only the results failed.
    pub step: usize,
    pub work: RerunWork,
    /// The cases whose passes its report names.
    pub watched: Vec<CaseId>,
    pub timeout: Duration,
}

impl Rerun {
    pub fn is_sample(&self) -> bool {
        !matches!(self.work, RerunWork::LaterSteps { .. })
    }
}

/// The attempt that built a workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workspace {
    pub attempt: AttemptId,
    pub round: RoundId,
    pub tag: AttemptTag,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RerunWork {
    /// One sample: the job's `rerun.run`, with these cases.
    Cases(Vec<CaseId>),
    /// The failed step again, whole.
    Step,
    /// The steps after the failed one, once its failure is excused. It must leave these entries of the job's
    /// `results`, by their positions.
    LaterSteps { owed_results: Vec<usize> },
}

/// How far a run of tests came. It tells what an excuse would still have to show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    /// It is certain that its step was done: the command that failed was the last, and its cases are what failed it.
    pub is_step_done: bool,
    /// The CTest tests that ended before all of their inner cases had run.
    pub cut_programs: Vec<String>,
    /// No case ran after a failed one, so the harness may have stopped there.
    pub ends_on_failure: bool,
    /// The positions of the entries of the job's `results` that were not read whole.
    pub unread_results: Vec<usize>,
    /// Something other than its cases fails it, such as a finding.
    pub fails_otherwise: bool,
}

/// Where the reruns of a failed attempt stand, once they wait or have ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inquiry {
    /// For a build of the target, newer than the one in the `rejected` round.
    AwaitsControl { rejected: Option<RoundId> },
    /// The job goes on, or passes.
    Excused(Vec<CaseFinding>),
    /// `bar` is present if the job fails although all its failed cases are flaky.
    Failed { findings: Vec<CaseFinding>, bar: Option<ExcuseBar> },
}

impl Inquiry {
    /// Absent while it has not ended.
    pub fn findings(&self) -> Option<&[CaseFinding]> {
        match self {
            Self::AwaitsControl { .. } => None,
            Self::Excused(findings) | Self::Failed { findings, .. } => Some(findings),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExcuseBar {
    /// The job has `excuse: false`.
    TurnedOff,
    /// The failure may have cut something off, and no rerun got to the end of it.
    CutShort,
    /// Something other than these cases failed too.
    OtherFailure,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub failures: u32,
    pub passes: u32,
}

impl Counts {
    pub fn runs(self) -> u32 {
        self.failures + self.passes
    }
}

/// What the counts say of one failed case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CaseFinding {
    pub case: CaseId,
    /// Of its first failure.
    pub signature: Signature,
    /// In the round's own workspace, with the first failure.
    pub own: Counts,
    pub target: OnTarget,
    pub conclusion: Conclusion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnTarget {
    /// Nothing is known of the case there, or the round's code is the target's own.
    NotRun,
    LacksCase,
    /// On the commit that the round was tested against.
    Tip(Counts),
    /// In its recent history.
    Lately(Counts),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    /// The target lacks the case, or the counts differ by more than chance allows.
    Change,
    /// It never passed here and never failed there, in too few runs to rule out chance.
    LikelyChange,
    /// It fails every time on the target.
    Target,
    Flaky,
    Unknown(Doubt),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    /// The counts on the two sides could be chance, and do not show a flake of the target either.
    Counts,
    /// A rerun hung, could not run, wrote no results or did not run the case.
    RerunFailed,
    /// No build of the target could run the case.
    NoTarget,
}
