//! A round's causes, grouped across its jobs, each with whose fault it is.

use serde::{Deserialize, Serialize};

use super::{Alias, AttemptId, CaseFinding, Cause, Certainty, ExcuseBar, JobName, Sha, SuiteChange, Trace, words};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnosis {
    /// Most important first.
    pub causes: Vec<BlamedCause>,
    /// How many lesser causes are left out.
    pub more: usize,
    /// The causes that failed no job, since they are the target's flakes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excused: Vec<BlamedCause>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suites: Vec<SuiteChange>,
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
    #[serde(default, skip_serializing_if = "Certainty::is_likely")]
    pub certainty: Certainty,
    /// Present if its cases were run again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reruns: Option<RerunEvidence>,
    /// Present once the branch has looked for the commit that brought it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
}

/// What the reruns of one job showed of a cause's cases.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RerunEvidence {
    pub job: JobName,
    pub cases: Vec<CaseFinding>,
    /// Why that job fails although all its failed cases are flaky.
    pub bar: Option<ExcuseBar>,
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

words! {
    /// Whose fault a cause is.
    BlameWord {
        /// The pull request's.
        Change = "change",
        /// The target branch has it too.
        Target = "target",
        /// It came with a move of a dependency.
        Dependency = "dependency",
        /// It comes and goes on unchanged code.
        Flaky = "flaky",
        /// The test machines failed.
        Infrastructure = "infrastructure",
        /// It is not known, or not yet.
        Unknown = "unknown",
    }
}

impl Blame {
    pub fn word(&self) -> BlameWord {
        match self {
            Self::Change { .. } => BlameWord::Change,
            Self::Target { .. } => BlameWord::Target,
            Self::Dependency { .. } => BlameWord::Dependency,
            Self::Flaky { .. } => BlameWord::Flaky,
            Self::Infrastructure => BlameWord::Infrastructure,
            Self::Unknown { .. } => BlameWord::Unknown,
        }
    }

    pub fn kind(&self) -> &'static str {
        self.word().as_str()
    }

    /// The run on the target that it rests on.
    pub fn control(&self) -> Option<&ControlRun> {
        match self {
            Self::Change { control } | Self::Target { control } | Self::Dependency { control, .. } => Some(control),
            Self::Flaky { .. } | Self::Infrastructure | Self::Unknown { .. } => None,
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
    /// The counts of its reruns show it.
    Counted,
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
    /// The job's own control does not have this cause, but this other job's run on the same commit does.
    ShownByAnotherJob(JobName),
    /// Its cases were run again, and their findings say what is in doubt.
    Reruns,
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
