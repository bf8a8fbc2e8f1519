//! Excusing flakes without hiding anything: whatever their failure may have cut off must have run.

use std::collections::BTreeSet;

use super::own_runs::{Failure, is_lost, selected_cases};
use super::step::InquiryStep;
use crate::model::{
    Attempt, AttemptReport, AttemptState, CaseFinding, CaseId, CaseOutcome, CaseResult, ExcuseBar, Inquiry, Reach,
    RerunWork, RoundJob, Timestamp, Totals,
};

/// The cases that the failed attempt ran, beside those that it should have.
#[derive(Clone, Debug, Default)]
pub struct Expected {
    pub own: Vec<CaseResult>,
    /// Those of the job's last pass, and of the target's run on the commit that the round was tested against.
    pub elsewhere: Vec<CaseResult>,
    /// That run has passed, so it cannot have been cut off itself.
    pub has_tip_passed: bool,
}

impl Expected {
    /// Of the CTest tests that failed, those that lack an inner case. A script may have stopped between two programs.
    fn programs_that_lack_a_case(&self) -> impl Iterator<Item = &str> {
        let own = BTreeSet::from_iter(self.own.iter().map(|result| &result.case));
        let failed = self.own.iter().filter(|result| result.outcome == CaseOutcome::FailedInside);
        let failed = BTreeSet::from_iter(failed.map(|result| result.case.name.as_str()));
        let missing =
            self.elsewhere.iter().filter(move |it| it.outcome != CaseOutcome::Skipped && !own.contains(&it.case));
        missing.filter_map(|result| result.case.within()).filter(move |program| failed.contains(program))
    }

    /// For the cases that the result files name.
    fn is_met(&self) -> bool {
        fn that_ran(results: &[CaseResult]) -> BTreeSet<&str> {
            let listed = results.iter().filter(|it| it.case.within().is_none() && it.outcome != CaseOutcome::Skipped);
            listed.map(|result| result.case.name.as_str()).collect()
        }
        that_ran(&self.elsewhere).is_subset(&that_ran(&self.own))
    }
}

/// For a job whose failed cases are all flakes of the target. It is excused only if its step is certain to have been
/// done and each program that was cut off has passed whole since, or else if the whole step has passed.
pub fn excuse(job: &RoundJob, findings: Vec<CaseFinding>, expected: &Expected) -> InquiryStep {
    let barred = |findings, bar| InquiryStep::Note(Inquiry::Failed { findings, bar: Some(bar) });
    let Some((failure, reach)) = Failure::of(job).zip(job.latest().and_then(|it| it.report.reach.as_ref())) else {
        return barred(findings, ExcuseBar::CutShort);
    };
    if reach.fails_otherwise {
        return barred(findings, ExcuseBar::OtherFailure);
    }
    let watched = Vec::from_iter(findings.iter().map(|finding| finding.case.clone()));
    let steps = whole_steps(&failure);
    if steps.is_empty() && is_nothing_cut_off(&failure, reach, expected) {
        let programs = programs_to_finish(&failure, reach, expected);
        if programs.is_empty() {
            return InquiryStep::Note(Inquiry::Excused(findings));
        } else if failure.budget(&failure.own_samples).left() > 0 {
            let watched = BTreeSet::from_iter(watched.into_iter().chain(programs.clone()));
            return InquiryStep::Sample(failure.rerun(RerunWork::Cases(programs), watched.into_iter().collect()));
        }
    }
    let Some(last) = steps.last() else { return InquiryStep::Sample(failure.rerun(RerunWork::Step, watched)) };
    let report = &last.report;
    if last.state == AttemptState::Passed {
        // Without the flakes among its cases, this step was not the one whose tests had failed.
        let has_run_them = watched.iter().all(|case| report.passed_cases.contains(case));
        if has_run_them { InquiryStep::Note(Inquiry::Excused(findings)) } else { barred(findings, ExcuseBar::CutShort) }
    } else if !is_lost(last) && report.failed_cases.is_empty() {
        barred(findings, ExcuseBar::OtherFailure)
    } else if report.reach.is_some() && steps.len() < failure.rule.times as usize {
        InquiryStep::Sample(failure.rerun(RerunWork::Step, watched))
    } else {
        barred(findings, ExcuseBar::CutShort)
    }
}

fn whole_steps<'a>(failure: &Failure<'a>) -> Vec<&'a Attempt> {
    failure.own_samples.iter().copied().filter(|sample| selected_cases(sample).is_none()).collect()
}

fn is_nothing_cut_off(failure: &Failure, reach: &Reach, expected: &Expected) -> bool {
    let may_get_its_results = reach.unread_results.is_empty() || failure.step() < failure.rule.steps;
    reach.is_step_done
        && may_get_its_results
        && expected.is_met()
        && (!reach.ends_on_failure || expected.has_tip_passed)
}

/// The CTest tests that were cut off, and have not passed with all their inner cases since.
fn programs_to_finish(failure: &Failure, reach: &Reach, expected: &Expected) -> Vec<CaseId> {
    let has_passed_whole = |program: &CaseId| {
        failure.own_samples.iter().any(|sample| {
            selected_cases(sample).is_some_and(|cases| cases.contains(program))
                && sample.report.passed_cases.contains(program)
        })
    };
    let cut = reach.cut_programs.iter().map(String::as_str).chain(expected.programs_that_lack_a_case());
    BTreeSet::from_iter(cut).into_iter().map(CaseId::program).filter(|program| !has_passed_whole(program)).collect()
}

/// The attempt with which an excused job goes on. It has passed already if nothing is left to run or to collect.
/// Its report starts with what the job has shown so far.
pub fn later_steps(job: &RoundJob, now: Timestamp) -> Option<Attempt> {
    let failure = Failure::of(job).filter(|it| matches!(it.attempt.inquiry, Some(Inquiry::Excused(_))))?;
    let failed = &failure.attempt.report;
    let whole = whole_steps(&failure).last().map_or(failed, |step| &step.report);
    let mut owed_results = failed.reach.as_ref()?.unread_results.clone();
    owed_results.retain(|source| whole.reach.as_ref().is_none_or(|reach| reach.unread_results.contains(source)));
    let is_done = failure.step() == failure.rule.steps && !failure.rule.has_artifacts && owed_results.is_empty();
    let state = if is_done { AttemptState::Passed } else { AttemptState::Waiting };
    let excused = |it: Totals| Totals { passed: it.passed + it.failed, failed: 0, ..it };
    let report = AttemptReport {
        totals: [failed, whole].iter().filter_map(|it| it.totals).map(excused).max_by_key(|totals| totals.passed),
        excused: whole.excused.clone(),
        revived: whole.revived.clone(),
        findings: failed.findings.clone(),
        environment: failed.environment.clone(),
        ..AttemptReport::default()
    };
    let rerun = failure.rerun(RerunWork::LaterSteps { owed_results }, Vec::new());
    Some(Attempt { report, rerun: Some(rerun), ..Attempt::new(failure.attempt.round, state, None, now) })
}
