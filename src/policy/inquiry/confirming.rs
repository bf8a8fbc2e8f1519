//! Whether a commit that a search has found really breaks its cases, by reruns on it and on its parent.

use super::chance::fails_more;
use super::own_runs::Failure;
use crate::config::Job;
use crate::model::{
    Attempt, AttemptState, CaseId, CaseOutcome, CaseResult, Cause, Certainty, Counts, JobCard, Rerun, RoundId,
    RoundJob, Timestamp, Workspace, digest,
};
use crate::policy::blame::is_repeatable;
use crate::policy::counted_blame::rerun_evidence;
use crate::policy::selection::{Disposition, PlannedJob};

/// With the parent's whole run, these passes show a difference from four failed reruns.
const SAMPLES: u32 = 4;

pub enum Confirmation {
    Sample(Rerun),
    Flaky,
    Stands(Certainty),
}

/// Whether every case with this cause has passed too, in the workspace where it failed.
pub fn shows_a_flake(job: &RoundJob, cause: &Cause) -> bool {
    let failures = job.attempts.iter().filter(|attempt| attempt.has_cause(&cause.signature));
    let mut evidence = failures.filter_map(|attempt| rerun_evidence(job, attempt, cause));
    evidence.any(|reruns| reruns.cases.iter().all(|finding| finding.own.passes > 0))
}

/// The parent is given by its workspace, if that is kept, and by its cases. `samples` has the reruns there.
pub fn confirm(
    cause: &Cause,
    culprit: &RoundJob,
    (workspace, parent_cases): (Option<Workspace>, &[CaseResult]),
    samples: Option<&RoundJob>,
) -> Confirmation {
    if is_repeatable(cause.kind) {
        return Confirmation::Stands(Certainty::Shown);
    }
    let evidence = culprit.latest().and_then(|attempt| rerun_evidence(culprit, attempt, cause));
    let mut findings = evidence.map(|reruns| reruns.cases).unwrap_or_default();
    findings.retain(|finding| finding.own.passes == 0 && finding.own.failures > 1);
    let Some(failure) = Failure::of(culprit).filter(|_| !findings.is_empty()) else {
        return Confirmation::Stands(Certainty::Likely);
    };
    if findings.iter().any(|finding| lacks(parent_cases, &finding.case)) {
        return Confirmation::Stands(Certainty::Shown);
    }
    let Some(RoundJob { samples, .. }) = samples else {
        let cases = findings.into_iter().map(|finding| finding.case).collect();
        let sample = workspace.map(|workspace| Confirmation::Sample(failure.sample(workspace, cases)));
        return sample.unwrap_or(Confirmation::Stands(Certainty::Likely));
    };
    let failed = Vec::from_iter(samples.iter().flat_map(|it| &it.report.failed_cases).map(|failed| failed.case.id()));
    findings.retain(|finding| !failed.contains(&finding.case));
    let is_shown = findings.iter().any(|finding| {
        let passes = samples.iter().filter(|sample| sample.report.passed_cases.contains(&finding.case)).count();
        let reruns = Counts { failures: finding.own.failures - 1, passes: 0 };
        fails_more(reruns, Counts { failures: 0, passes: passes as u32 + 1 })
    });
    if findings.is_empty() {
        Confirmation::Flaky
    } else {
        Confirmation::Stands(if is_shown { Certainty::Shown } else { Certainty::Likely })
    }
}

/// Whether a run that listed all of its cases had no such case.
fn lacks(cases: &[CaseResult], case: &CaseId) -> bool {
    !cases.is_empty() && cases.iter().all(|it| it.case != *case && it.outcome != CaseOutcome::PassedUnlisted)
}

/// The one job of a round that only takes samples. It has an identity of its own, since it is no run of the job.
pub fn plan_samples<'j>(job: &'j Job, parent: &JobCard) -> PlannedJob<'j> {
    let inputs = digest(&("samples", &parent.inputs)).into();
    let card = JobCard { inputs, needs: Vec::new(), suppliers: Vec::new(), ..parent.clone() };
    PlannedJob { job, card, disposition: Disposition::Run }
}

/// For the job of a round that only takes these samples, when none of them runs: the next one, or the job's end.
pub fn next_confirming(rerun: &Rerun, job: &RoundJob, round: RoundId, now: Timestamp) -> Attempt {
    let wanted = job.card.rerun.as_ref().map_or(0, |rule| rule.times.min(SAMPLES));
    let has_passed = |sample: &Attempt| sample.state == AttemptState::Passed && !sample.report.passed_cases.is_empty();
    if job.samples.len() < wanted as usize && job.samples.iter().all(has_passed) {
        Attempt { rerun: Some(rerun.clone()), ..Attempt::new(round, AttemptState::Waiting, None, now) }
    } else {
        Attempt::new(round, AttemptState::Skipped, Some("only some of its cases were run again".into()), now)
    }
}
