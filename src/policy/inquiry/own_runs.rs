//! What a failed attempt and its own samples have shown.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;

use super::weighing::Budget;
use crate::model::{
    Attempt, AttemptState, CaseId, Cause, Conclusion, Counts, FailedCase, Inquiry, Rerun, RerunRule, RerunWork,
    RoundJob, Signature, Workspace,
};

/// So many failed cases are no flake, and are not run again.
pub(super) const MOST_CASES: usize = 20;

/// A side whose samples were lost this often gives no more.
pub(super) const MOST_LOST: usize = 2;

/// A sample may take twice as long as the whole job did, and this much more.
const SAMPLE_MARGIN: Duration = Duration::from_secs(30);

/// A job whose latest attempt has failed, with the samples that were taken for that.
pub(super) struct Failure<'a> {
    pub job: &'a RoundJob,
    pub attempt: &'a Attempt,
    pub rule: &'a RerunRule,
    pub own_samples: Vec<&'a Attempt>,
    pub target_samples: Vec<&'a Attempt>,
}

/// A case that has failed in the round's own workspace.
pub(super) struct Suspect<'a> {
    pub case: CaseId,
    pub first_cause: &'a Signature,
    pub causes: BTreeSet<&'a Signature>,
    /// Without the first failure.
    pub reruns: Counts,
}

impl<'a> Failure<'a> {
    pub fn of(job: &'a RoundJob) -> Option<Self> {
        let attempt = job.latest()?;
        let own = attempt.workspace();
        let samples = job.samples.iter().filter(|it| it.rerun.as_ref().is_some_and(|rerun| rerun.of == attempt.id));
        let (own_samples, target_samples) = samples.partition(|sample| sample.workspace() == own);
        Some(Self { job, attempt, rule: job.card.rerun.as_ref()?, own_samples, target_samples })
    }

    /// In the order of their first failures. A sample may bring more, such as a case that a crash had cut off.
    pub fn suspects(&self) -> Vec<Suspect<'a>> {
        let mut suspects = IndexMap::<CaseId, Suspect>::new();
        for run in [self.attempt].into_iter().chain(self.own_samples.iter().copied()) {
            let mut seen = BTreeSet::new();
            for FailedCase { case, signature } in &run.report.failed_cases {
                let is_new = !suspects.contains_key(&case.id());
                let suspect = suspects.entry(case.id()).or_insert_with(|| Suspect {
                    case: case.id(),
                    first_cause: signature,
                    causes: BTreeSet::new(),
                    reruns: Counts::default(),
                });
                suspect.causes.insert(signature);
                suspect.reruns.failures += u32::from(seen.insert(case.id()) && !is_new);
            }
            for case in &run.report.passed_cases {
                suspects.entry(case.clone()).and_modify(|suspect| suspect.reruns.passes += 1);
            }
        }
        suspects.into_values().collect()
    }

    /// The position of the step that failed.
    pub fn step(&self) -> usize {
        self.attempt.report.failed_step.as_ref().map_or(self.rule.steps, |step| step.position)
    }

    /// What `times` and the job's timeout leave of a side that has given these samples.
    pub fn budget(&self, samples: &[&Attempt]) -> Budget {
        let of_cases = Vec::from_iter(samples.iter().filter(|sample| selected_cases(sample).is_some()));
        let lost = of_cases.iter().filter(|sample| is_lost(sample)).count();
        let spent: Duration = of_cases.iter().filter_map(|sample| sample.run_time()).sum();
        if lost >= MOST_LOST || of_cases.iter().any(|sample| !is_lost(sample) && !shows_a_case(sample)) {
            Budget::Broken
        } else if spent >= self.rule.timeout {
            Budget::Left(0)
        } else {
            Budget::Left(self.rule.times.saturating_sub(of_cases.len() as u32))
        }
    }

    /// One run of these cases.
    pub fn sample(&self, workspace: Workspace, cases: Vec<CaseId>) -> Rerun {
        let own = self.job.attempts.iter().filter(|it| it.workspace() == self.attempt.workspace());
        let whole: Duration = own.filter_map(Attempt::run_time).sum();
        let timeout = self.rule.timeout.min(whole * 2 + SAMPLE_MARGIN);
        Rerun { workspace, timeout, ..self.rerun(RerunWork::Cases(cases.clone()), cases) }
    }

    /// Work in the round's own workspace that may take as long as the job.
    pub fn rerun(&self, work: RerunWork, watched: Vec<CaseId>) -> Rerun {
        let workspace = self.attempt.workspace();
        Rerun { of: self.attempt.id, workspace, step: self.step(), work, watched, timeout: self.rule.timeout }
    }
}

/// Absent for a run of the whole step.
pub(super) fn selected_cases(sample: &Attempt) -> Option<&[CaseId]> {
    let RerunWork::Cases(cases) = &sample.rerun.as_ref()?.work else { return None };
    Some(cases)
}

/// The machinery failed it, so it says nothing about the code.
pub(super) fn is_lost(sample: &Attempt) -> bool {
    !matches!(sample.state, AttemptState::Passed | AttemptState::Failed)
}

fn shows_a_case(sample: &Attempt) -> bool {
    let report = &sample.report;
    report.reach.is_some() && !(report.passed_cases.is_empty() && report.failed_cases.is_empty())
}

/// The failed cases of a job whose history is wanted. There are none once an inquiry has weighed it, or if they are many.
pub fn suspect_cases(job: &RoundJob) -> Vec<CaseId> {
    let Some(attempt) = job.latest() else { return Vec::new() };
    let findings = attempt.inquiry.as_ref().and_then(Inquiry::findings).unwrap_or_default();
    let cases: Vec<_> = match Failure::of(job) {
        _ if findings.iter().any(|it| !matches!(it.conclusion, Conclusion::Unknown(_))) => Vec::new(),
        Some(failure) => failure.suspects().into_iter().map(|suspect| suspect.case).collect(),
        None => attempt.report.failed_cases.iter().map(|failed| failed.case.id()).collect(),
    };
    if cases.len() > MOST_CASES { Vec::new() } else { cases }
}

/// The job's failed attempt with the end of its inquiry. Its report gains the failures that only a sample showed.
pub fn closed(job: &RoundJob, inquiry: Inquiry) -> Option<Attempt> {
    let mut attempt = Attempt { inquiry: Some(inquiry), ..job.latest()?.clone() };
    let report = &mut attempt.report;
    for sample in Failure::of(job).map(|failure| failure.own_samples).unwrap_or_default() {
        let is_new = |failed: &&FailedCase| report.failed_cases.iter().all(|known| known.case.id() != failed.case.id());
        let new_cases = Vec::from_iter(sample.report.failed_cases.iter().filter(is_new).take(MOST_CASES).cloned());
        let is_other_failure = selected_cases(sample).is_none()
            && sample.state == AttemptState::Failed
            && sample.report.failed_cases.is_empty();
        for cause in sample.report.causes.iter().filter(|_| is_other_failure || !new_cases.is_empty()) {
            if report.causes.iter().all(|known| known.signature != cause.signature) {
                report.causes.push(Cause { log_line: None, ..cause.clone() });
            }
        }
        report.failed_cases.extend(new_cases);
    }
    Some(attempt)
}
