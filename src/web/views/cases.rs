//! Test cases: what their reruns counted, and how a pull request changes the suite.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{CaseFinding, CaseId, Counts, JobName, OnTarget, Plan, Sha, SomeCases, SuiteChange};
use crate::view;

#[derive(Serialize, JsonSchema)]
pub(super) struct CaseName {
    name: String,
    /// The CTest test that it is inside.
    within: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct CountedCase {
    #[serde(flatten)]
    case: CaseName,
    /// Its runs in this round.
    own: Runs,
    /// Its runs on the target, if it had any.
    target: Option<Runs>,
}

#[derive(Serialize, JsonSchema)]
struct Runs {
    failures: u32,
    runs: u32,
}

/// How a pull request changes the cases of some jobs.
#[derive(Serialize, JsonSchema)]
pub(super) struct SuiteJson {
    jobs: Vec<JobName>,
    /// The commit of the target that the cases were compared with.
    baseline: Sha,
    dropped: CaseList,
    newly_skipped: CaseList,
    /// How many cases are new.
    added: u64,
    /// The same for people.
    note: String,
}

#[derive(Serialize, JsonSchema)]
struct CaseList {
    count: u64,
    /// The first few of them.
    first: Vec<CaseName>,
}

impl From<&CaseId> for CaseName {
    fn from(case: &CaseId) -> Self {
        Self { name: case.name.clone(), within: case.within().map(Into::into) }
    }
}

impl From<&CaseFinding> for CountedCase {
    fn from(finding: &CaseFinding) -> Self {
        let runs = |counts: Counts| Runs { failures: counts.failures, runs: counts.runs() };
        let target = match finding.target {
            OnTarget::NotRun | OnTarget::LacksCase => None,
            OnTarget::Tip(counts) | OnTarget::Lately(counts) => Some(runs(counts)),
        };
        Self { case: CaseName::from(&finding.case), own: runs(finding.own), target }
    }
}

impl SuiteJson {
    pub fn new(change: &SuiteChange, plan: &Plan) -> Self {
        let list =
            |cases: &SomeCases| CaseList { count: cases.count, first: cases.first.iter().map(Into::into).collect() };
        Self {
            jobs: change.jobs.clone(),
            baseline: change.baseline.clone(),
            dropped: list(&change.dropped),
            newly_skipped: list(&change.newly_skipped),
            added: change.added,
            note: view::suite_note(change, plan).to_string(),
        }
    }
}
