//! One execution of a job.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AttemptId, AttemptTag, Case, CaseId, Cause, DeviceId, DisabledTest, Finding, Handle, Inquiry, LogLine, Reach,
    Rerun, RoundId, Signature, Timestamp, Totals, Workspace,
};

/// Why a job runs, as `AUTOTESTER_PURPOSE` tells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// For a pull request, a batch or a merge group.
    PullRequest,
    /// On the target by itself, to explain a failure or to find its commit.
    Control,
    /// On the target, after a merge.
    Merged,
    Schedule,
    /// For `/autotest run`.
    Command,
    /// For `autotester run`.
    Local,
}

impl Purpose {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::PullRequest => "pull_request",
            Self::Control => "control",
            Self::Merged => "merged",
            Self::Schedule => "schedule",
            Self::Command => "command",
            Self::Local => "local",
        }
    }
}

/// Where an attempt ran, and with what.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub host: Option<String>,
    pub modules: Vec<String>,
    pub fingerprint: Vec<Fingerprint>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    pub command: String,
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AttemptState {
    /// For a slot or a device. A job may also wait for those that it needs.
    Waiting,
    /// It holds its slot and devices, and the executor may or may not have it yet.
    #[schemars(skip)]
    Submitting,
    /// In the executor's own queue.
    Queued,
    Running,
    Passed,
    Failed,
    /// The machinery failed, not the code.
    Error,
    Cancelled,
    /// None of its paths changed.
    Skipped,
    /// A need did not pass, or it may not run on this head.
    Blocked,
}

impl AttemptState {
    pub fn has_ended(self) -> bool {
        self != Self::Waiting && !self.holds_a_slot()
    }

    pub fn holds_a_slot(self) -> bool {
        matches!(self, Self::Submitting | Self::Queued | Self::Running)
    }

    pub fn is_green(self) -> bool {
        matches!(self, Self::Passed | Self::Skipped)
    }

    /// It ran or tried to, and did not pass.
    pub fn is_red(self) -> bool {
        matches!(self, Self::Failed | Self::Error)
    }

    /// As comments and pages have it: the moment of handing a job over is of no interest outside the runner.
    pub fn outward(self) -> Self {
        if self == Self::Submitting { Self::Queued } else { self }
    }

    pub fn shown(self) -> &'static str {
        self.outward().as_str()
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Waiting => "waiting",
            Self::Submitting => "submitting",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Cancelled => "cancelled",
            Self::Skipped => "skipped",
            Self::Blocked => "blocked",
        }
    }
}

/// What an attempt's slot and devices are, whatever the settings call them. Both are digests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Station {
    pub machine: String,
    pub devices: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub id: AttemptId,
    pub tag: AttemptTag,
    pub round: RoundId,
    pub state: AttemptState,
    pub created_at: Timestamp,
    /// When it got its slot.
    pub placed_at: Option<Timestamp>,
    /// When it left the executor's queue.
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub handle: Option<Handle>,
    /// Its lease, for as long as it holds a slot.
    pub devices: Vec<DeviceId>,
    /// Absent before it has a slot, and for the attempts of older releases.
    pub station: Option<Station>,
    /// Why it waits, or why it ended as it did.
    pub note: Option<String>,
    /// The executor's own name and page for it.
    pub label: Option<String>,
    pub url: Option<String>,
    /// The size of its folder; absent when it has none, or retention has removed it.
    pub kept_bytes: Option<u64>,
    pub report: AttemptReport,
    /// Present if it runs in another attempt's workspace.
    pub rerun: Option<Rerun>,
    /// For a failed attempt whose cases are run again.
    pub inquiry: Option<Inquiry>,
    /// `fail_fast` keeps it from starting: for now while it waits, and for good once it is cancelled.
    pub is_held: bool,
}

impl Attempt {
    /// The store gives it its id.
    pub fn new(round: RoundId, state: AttemptState, note: Option<String>, now: Timestamp) -> Self {
        Self {
            id: AttemptId(0),
            tag: AttemptTag::random(),
            round,
            state,
            created_at: now,
            placed_at: None,
            started_at: None,
            ended_at: state.has_ended().then_some(now),
            handle: None,
            devices: Vec::new(),
            station: None,
            note,
            label: None,
            url: None,
            kept_bytes: None,
            report: AttemptReport::default(),
            rerun: None,
            inquiry: None,
            is_held: false,
        }
    }

    /// The one that it ran in.
    pub fn workspace(&self) -> Workspace {
        let own = || Workspace { attempt: self.id, round: self.round, tag: self.tag.clone() };
        self.rerun.as_ref().map_or_else(own, |rerun| rerun.workspace.clone())
    }

    /// Whether it only gathers evidence about a failure, and is not a result of its job.
    pub fn is_sample(&self) -> bool {
        self.rerun.as_ref().is_some_and(Rerun::is_sample)
    }

    pub fn run_time(&self) -> Option<std::time::Duration> {
        Some(super::between(self.started_at?, self.ended_at?))
    }

    pub fn has_cause(&self, signature: &Signature) -> bool {
        self.report.causes.iter().any(|cause| cause.signature == *signature)
    }
}

/// What an ended attempt showed. All its text is masked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AttemptReport {
    /// Absent when every step passed, as when only the results fail the job.
    pub failed_step: Option<FailedStep>,
    pub causes: Vec<Cause>,
    /// What the build tool was making when it failed, as that tool names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_target: Option<String>,
    /// Absent when no results were read.
    pub totals: Option<Totals>,
    pub failed_cases: Vec<FailedCase>,
    /// How many cases failed, if `failed_cases` has no room for them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_failed_cases: Option<usize>,
    /// Failed cases that count as skipped, because a disabled-test list names them.
    pub excused: Vec<DisabledTest>,
    /// Cases on a disabled-test list that passed.
    pub revived: Vec<String>,
    pub findings: Vec<Finding>,
    /// A review tool's summary, and the result readers' remarks.
    pub notes: Vec<String>,
    pub environment: Environment,
    /// Paths under the attempt's `artifacts` folder.
    pub artifacts: Vec<String>,
    /// How many there are, if `artifacts` has no room for them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_artifacts: Option<usize>,
    /// Present if its job has `rerun`, it ended by itself, and `failed_cases` names every case that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    /// Those of a rerun's watched cases that passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub passed_cases: Vec<CaseId>,
}

impl AttemptReport {
    /// No list of a report is longer.
    pub const MOST_ITEMS: usize = 200;

    /// The reports of older releases have only their totals to tell of the cases that they do not list.
    pub fn failed_case_count(&self) -> usize {
        let in_totals = self.totals.map_or(0, |totals| totals.failed as usize);
        self.all_failed_cases.unwrap_or(self.failed_cases.len().max(in_totals))
    }

    pub fn artifact_count(&self) -> usize {
        self.all_artifacts.unwrap_or(self.artifacts.len())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedStep {
    pub name: String,
    /// Counted from 1; setup and modules are 0.
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCase {
    #[serde(flatten)]
    pub case: Case,
    /// Of its cause.
    pub signature: Signature,
}

/// The bulky text of an attempt that did not pass, stored apart so that it outlasts the log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Transcript {
    pub excerpt: Vec<LogLine>,
    pub tail: Vec<String>,
    pub reproducer: Option<String>,
    /// How to go on in the kept workspace.
    pub in_place: Option<String>,
}
