//! What `board` does where it has `rerun`: a step that runs two cases, and a later step.

use fastrand::Rng;

use super::code::Content;
use super::history::Harness;
use crate::model::{
    Attempt, AttemptState, Case, CaseId, CaseOutcome, CaseResult, CaseStatus, Cause, CauseKind, FailedCase, FailedStep,
    Nesting, Reach, RerunWork, Signature,
};

/// The cases in the order in which they run. Each is also the message of its cause.
pub const RACY: &str = "racy";
pub const KERNEL: &str = "kernel";
const PROGRAM: &str = "both";

pub fn cause(kind: CauseKind, message: &str) -> Cause {
    let signature = Signature(message.into());
    Cause { kind, message: message.into(), count: 1, file: None, line: None, signature, log_line: None }
}

/// What really happened in one run, whatever its results say.
#[derive(Clone, Debug, Default)]
pub struct Happened {
    pub passed: Vec<&'static str>,
    pub failed: Vec<&'static str>,
    pub has_run_later_step: bool,
}

impl Harness {
    fn id(self, name: &str) -> CaseId {
        let nesting = if self == Self::Crashes { Nesting::Inside(PROGRAM.into()) } else { Nesting::Plain };
        CaseId { name: name.into(), nesting }
    }

    pub fn run(self, attempt: &Attempt, content: Content) -> Happened {
        let work = attempt.rerun.as_ref().map(|rerun| &rerun.work);
        let is_chosen = |name: &&str| match work {
            Some(RerunWork::Cases(cases)) => {
                cases.contains(&self.id(name)) || cases.contains(&CaseId::program(PROGRAM))
            }
            Some(RerunWork::LaterSteps { .. }) => false,
            Some(RerunWork::Step) | None => true,
        };
        let mut happened = Happened::default();
        for name in [RACY, KERNEL].into_iter().filter(is_chosen) {
            let loses_race = content.is_racy && Rng::with_seed(attempt.id.0).bool();
            if !happened.failed.is_empty() && self != Self::GoesOn {
                break;
            } else if if name == RACY { loses_race } else { content.breaks_board } {
                happened.failed.push(name);
            } else {
                happened.passed.push(name);
            }
        }
        happened.has_run_later_step = happened.failed.is_empty() && !attempt.is_sample();
        happened
    }

    /// Fills in the attempt as the runner would, and gives its cases.
    pub fn report(self, happened: &Happened, attempt: &mut Attempt) -> Vec<CaseResult> {
        let is_listed = |name: &&&str| self != Self::SkipsCommand || **name == RACY;
        let result = |case, outcome| CaseResult { case, outcome, millis: None };
        let passed = happened.passed.iter().filter(is_listed).map(|name| result(self.id(name), CaseOutcome::Passed));
        let mut cases = Vec::from_iter(passed);
        let report = &mut attempt.report;
        for name in happened.failed.iter().filter(is_listed) {
            let signature = Signature((*name).into());
            let case = Case { nesting: self.id(name).nesting, ..Case::plain(*name, CaseStatus::Failed, None) };
            cases.push(result(case.id(), CaseOutcome::Failed(Some(signature.clone()))));
            report.failed_cases.push(FailedCase { case, signature });
        }
        let has_failed = !happened.failed.is_empty();
        if self == Self::Crashes && !cases.is_empty() {
            let outcome = if has_failed { CaseOutcome::FailedInside } else { CaseOutcome::Passed };
            cases.push(result(CaseId::program(PROGRAM), outcome));
        }
        report.causes = happened.failed.iter().map(|name| cause(CauseKind::Test, name)).collect();
        report.failed_step = has_failed.then(|| FailedStep { name: "1".into(), position: 1 });
        let has_passed = |case: &&CaseId| cases.iter().any(|it| it.case == **case && it.outcome == CaseOutcome::Passed);
        report.passed_cases = attempt.rerun.iter().flat_map(|it| &it.watched).filter(has_passed).cloned().collect();
        let reach = Reach {
            is_step_done: self != Self::SkipsCommand,
            cut_programs: Vec::from_iter((self == Self::Crashes && has_failed).then(|| PROGRAM.to_owned())),
            ends_on_failure: has_failed && self != Self::Crashes && !happened.passed.contains(&KERNEL),
            ..Reach::default()
        };
        attempt.report.reach = (attempt.is_sample() || !attempt.report.failed_cases.is_empty()).then_some(reach);
        attempt.state = if has_failed { AttemptState::Failed } else { AttemptState::Passed };
        cases
    }
}
