//! What is remembered of each case's results.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AttemptId, CaseId, CaseStatus, Environment, Inputs, JobName, PullNumber, RepoName, Sha, Signature, TimeSchema,
    Timestamp,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CaseOutcome {
    Passed,
    /// With its cause, where that is known.
    Failed(Option<Signature>),
    Skipped,
    /// A CTest test that passed, and whose output does not name all of its inner cases.
    PassedUnlisted,
    /// A CTest test whose failure is wholly that of its inner cases.
    FailedInside,
}

impl From<CaseStatus> for CaseOutcome {
    fn from(status: CaseStatus) -> Self {
        match status {
            CaseStatus::Passed => Self::Passed,
            CaseStatus::Failed => Self::Failed(None),
            CaseStatus::Skipped => Self::Skipped,
        }
    }
}

impl CaseOutcome {
    /// What a run showed of a case, from its `own` result and that of the `program` that it is inside.
    pub fn shown(own: Option<&Self>, program: Option<&Self>) -> Option<Self> {
        match (own, program) {
            (Some(Self::PassedUnlisted), _) | (None, Some(Self::PassedUnlisted)) => Some(Self::Passed),
            (own, _) => own.cloned(),
        }
    }
}

/// One case of one attempt.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CaseResult {
    pub case: CaseId,
    pub outcome: CaseOutcome,
    pub millis: Option<u32>,
}

/// Whether so many results, with so many bytes of names, are as much as is kept of one attempt.
pub fn fills_room_for_cases(count: usize, name_bytes: usize) -> bool {
    count >= 100_000 || name_bytes >= 16 << 20
}

/// Whose code ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Target,
    Pull(PullNumber),
}

/// A pass or a failure in a case's history. A rerun has the side, inputs and environment of its workspace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CaseRun {
    pub attempt: AttemptId,
    /// The attempt that built the workspace: for a whole run, `attempt` itself.
    pub workspace: AttemptId,
    pub ended_at: Timestamp,
    pub side: Side,
    pub inputs: Inputs,
    pub environment: Environment,
    /// `Passed` or `Failed`.
    pub outcome: CaseOutcome,
}

/// How often a flaky case has failed lately, with its real failures left out of both counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Flake {
    pub failures: usize,
    pub runs: usize,
    pub last_failure: AttemptId,
}

/// The history of a case in one job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CaseSummary {
    pub repository: RepoName,
    pub job: JobName,
    pub case: CaseId,
    /// Its passes and failures, of any cause.
    pub runs: u32,
    pub failures: u32,
    pub flake: Option<Flake>,
    /// How many samples have run for its sake.
    pub reruns: u32,
    /// Of its passes.
    pub mean_millis: Option<u32>,
    /// Both newest first.
    pub on_target: Vec<LatestResult>,
    pub on_pulls: Vec<LatestResult>,
    /// Oldest first.
    pub durations: Vec<TimedPass>,
    /// Of its latest failures, the commonest first.
    pub causes: Vec<CauseCount>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct LatestResult {
    pub attempt: AttemptId,
    #[schemars(with = "TimeSchema")]
    pub ended_at: Timestamp,
    pub pull: Option<PullNumber>,
    pub passed: bool,
    pub millis: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct TimedPass {
    #[schemars(with = "TimeSchema")]
    pub ended_at: Timestamp,
    pub millis: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct CauseCount {
    /// The cause without its paths, ids and numbers.
    #[schemars(with = "String")]
    pub signature: Signature,
    pub failures: u32,
    pub last_attempt: AttemptId,
}

/// How a pull request changes the cases of some jobs, beside the target's latest known run of each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuiteChange {
    /// Those that it changes alike.
    pub jobs: Vec<JobName>,
    /// The target's commit in the run that it is compared with.
    pub baseline: Sha,
    pub dropped: SomeCases,
    pub newly_skipped: SomeCases,
    pub added: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SomeCases {
    pub count: u64,
    /// At most twenty.
    pub first: Vec<CaseId>,
}
