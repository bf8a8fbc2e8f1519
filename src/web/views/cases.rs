//! Test cases: what their reruns counted, and how a pull request changes the suite.

use serde::Serialize;

use crate::model::{CaseFinding, CaseId, Counts, JobName, OnTarget, Plan, Sha, SomeCases, SuiteChange};
use crate::view;

#[derive(Serialize)]
pub(super) struct CaseName {
    name: String,
    /// The CTest test that it is inside.
    within: Option<String>,
}

#[derive(Serialize)]
pub(super) struct CountedCase {
    #[serde(flatten)]
    case: CaseName,
    own: Runs,
    target: Option<Runs>,
}

#[derive(Serialize)]
struct Runs {
    failures: u32,
    runs: u32,
}

#[derive(Serialize)]
pub(super) struct SuiteJson {
    jobs: Vec<JobName>,
    baseline: Sha,
    dropped: CaseList,
    newly_skipped: CaseList,
    added: u64,
    /// The same for people.
    note: String,
}

#[derive(Serialize)]
struct CaseList {
    count: u64,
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
