//! A round's causes, grouped across its jobs, each with whose fault it is.

use serde::{Deserialize, Serialize};

use super::{Alias, AttemptId, Cause, JobName, Sha};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Most important first.
    pub causes: Vec<BlamedCause>,
    /// How many lesser causes are left out.
    pub more: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlamedCause {
    /// Counted over all its jobs.
    pub cause: Cause,
    pub jobs: Vec<JobName>,
    /// The axis values that all these jobs have, and some other job has not.
    pub shared: Vec<(String, String)>,
    pub blame: Blame,
    /// What differs in the fingerprint since the job last passed.
    pub drift: Vec<Drift>,
    pub flaky_cases: Vec<FlakyCase>,
}

/// Each carries its evidence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "kind")]
pub enum Blame {
    Change { control: ControlRun },
    Target { control: ControlRun },
    Dependency { control: ControlRun, moved: Vec<DependencyMove> },
    Flaky { evidence: Flakiness },
    Infrastructure,
    Unknown { why: Unsettled },
}

impl Blame {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Change { .. } => "change",
            Self::Target { .. } => "target",
            Self::Dependency { .. } => "dependency",
            Self::Flaky { .. } => "flaky",
            Self::Infrastructure => "infrastructure",
            Self::Unknown { .. } => "unknown",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ControlRun {
    pub job: JobName,
    pub attempt: AttemptId,
    pub commit: Sha,
    pub passed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DependencyMove {
    pub alias: Alias,
    pub url: String,
    pub good: Sha,
    pub bad: Sha,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flakiness {
    /// This very job has passed with these inputs.
    PassedBefore,
    /// On the target, the same inputs have both passed and shown this cause.
    OnTarget,
    /// Every failed case with this cause has both passed and failed on the same inputs.
    KnownCases,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unsettled {
    ControlsOff,
    ControlPending,
    /// None has run, and none will: the round is a command's, or was cancelled, or its pull request is closed.
    ControlNotAsked,
    ControlDidNotRun,
    /// The control stopped before it could show this cause, with that one.
    ControlFailedOtherwise(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Drift {
    /// A fingerprint command, or "modules".
    pub what: String,
    pub before: String,
    pub after: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FlakyCase {
    pub name: String,
    pub failures: usize,
    pub runs: usize,
}
