//! The next step of an inquiry, from all its cases together.

use std::time::Duration;

use super::own_runs::{Failure, MOST_CASES, MOST_LOST, Suspect, is_lost, selected_cases};
use super::target_runs::TargetRuns;
use super::weighing::{Budget, Build, OwnSide, TargetSide, Tip, Weighed, weigh, weigh_alone};
use crate::model::{
    Attempt, AttemptState, CaseFinding, CaseId, Conclusion, Counts, ExcuseBar, Inquiry, Purpose, Rerun, Round, RoundId,
    RoundJob, Timestamp, Workspace, between,
};
use crate::policy::evidence::Evidence;
use crate::policy::round::{gets_second_chance, is_final};

/// How long a failure waits for a build of the target, beyond the job's own timeout.
const CONTROL_PATIENCE: Duration = Duration::from_secs(6 * 3600);

/// What is known of the target. `autotester run` knows none of it.
#[derive(Clone, Debug)]
pub struct TargetFacts {
    pub evidence: Evidence,
    /// Somebody's rerun is using the control's workspace.
    pub is_busy: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InquiryStep {
    Sample(Rerun),
    /// For another job or round.
    Wait,
    /// The inquiry waits for a control, or has ended.
    Note(Inquiry),
    /// Every failed case is a flake of the target. It remains to ask `excuse`.
    Excusable(Vec<CaseFinding>),
}

/// Whether the job's inquiry goes on only when something outside the job changes, or time passes.
pub fn is_awaiting_evidence(job: &RoundJob) -> bool {
    job.is_under_inquiry() && job.newest().is_some_and(|attempt| attempt.state.has_ended())
}

/// For a job that awaits evidence. Each side gives at most `times` samples and every wait has a deadline, so it ends.
pub fn next_inquiry_step(round: &Round, job: &RoundJob, facts: Option<&TargetFacts>, now: Timestamp) -> InquiryStep {
    let failed = |findings, bar| InquiryStep::Note(Inquiry::Failed { findings, bar });
    let Some(failure) = Failure::of(job) else { return failed(Vec::new(), None) };
    let suspects = failure.suspects();
    if suspects.is_empty() || suspects.len() > MOST_CASES || gets_second_chance(job) {
        return failed(Vec::new(), None);
    }
    let waited = between(failure.attempt.ended_at.unwrap_or(now), now);
    let is_overdue = waited >= CONTROL_PATIENCE + failure.rule.timeout;
    let inquiry = OpenInquiry { control: control(round, &failure, facts, is_overdue), round, failure, facts };
    let weighed = Vec::from_iter(suspects.iter().map(|suspect| (suspect, inquiry.weigh(suspect))));
    let wanting = |want| Vec::from_iter(weighed.iter().filter(|(_, its)| *its == want).map(|(suspect, _)| *suspect));
    let cases = |suspects: &[&Suspect]| suspects.iter().map(|suspect| suspect.case.clone()).collect();
    let failure = &inquiry.failure;
    if let own @ [_, ..] = &wanting(Weighed::SampleOwn)[..] {
        return InquiryStep::Sample(failure.sample(failure.attempt.workspace(), cases(own)));
    }
    match (&inquiry.control, &wanting(Weighed::SampleTarget)[..], &wanting(Weighed::BuildTarget)[..]) {
        (Control::Built { workspace, .. }, there @ [_, ..], _) => {
            let is_busy = facts.is_some_and(|facts| facts.is_busy);
            let sample = failure.sample(workspace.clone(), cases(there));
            return if is_busy { InquiryStep::Wait } else { InquiryStep::Sample(sample) };
        }
        (Control::Wanted { rejected }, _, waiting @ [_, ..]) => {
            let is_led = waiting.iter().all(|suspect| inquiry.is_led_by_another_job(suspect));
            let awaits = Inquiry::AwaitsControl { rejected: *rejected };
            return if is_led { InquiryStep::Wait } else { InquiryStep::Note(awaits) };
        }
        _ => {}
    }
    let findings = Vec::from_iter(weighed.into_iter().filter_map(|(suspect, weighed)| finding(suspect, weighed)));
    let flaky = findings.iter().filter(|finding| finding.conclusion == Conclusion::Flaky).count();
    match (flaky == suspects.len(), failure.rule.excuse) {
        (true, true) => InquiryStep::Excusable(findings),
        (true, false) => failed(findings, Some(ExcuseBar::TurnedOff)),
        (false, _) => failed(findings, None),
    }
}

fn finding(suspect: &Suspect, weighed: Weighed) -> Option<CaseFinding> {
    let Weighed::Found(conclusion, target) = weighed else { return None };
    let own = Counts { failures: suspect.reruns.failures + 1, ..suspect.reruns };
    Some(CaseFinding { case: suspect.case.clone(), signature: suspect.first_cause.clone(), own, target, conclusion })
}

/// The run of the job on the target in whose workspace cases can be sampled.
enum Control {
    Wanted { rejected: Option<RoundId> },
    Impossible,
    Built { workspace: Workspace, has_passed: bool, is_overdue: bool },
}

fn control(round: &Round, failure: &Failure, facts: Option<&TargetFacts>, is_overdue: bool) -> Control {
    let Some(TargetFacts { evidence, .. }) = facts else { return Control::Impossible };
    // A sample is lost mostly because its workspace is gone, and then only a new build helps.
    let lost = Vec::from_iter(failure.target_samples.iter().filter(|it| is_lost(it)).map(|it| it.workspace().round));
    let result = evidence.plain_result().filter(|result| is_final(&result.job));
    let of_batch = result.filter(|result| result.is_batch).map(|result| result.round);
    let Some(attempt) = result
        .filter(|result| !lost.contains(&result.round) && !result.is_batch)
        .and_then(|result| result.job.latest())
    else {
        let may_ask = failure.job.card.controls && round.plan.purpose() != Purpose::Command;
        let rejected =
            evidence.rejected.get(&evidence.plain.inputs).into_iter().chain(&lost).chain(&of_batch).max().copied();
        let is_worth_it = may_ask && !is_overdue && lost.len() < MOST_LOST;
        return if is_worth_it { Control::Wanted { rejected } } else { Control::Impossible };
    };
    if !has_run_tests(attempt, failure.step()) {
        return Control::Impossible;
    }
    Control::Built { workspace: attempt.workspace(), has_passed: attempt.state == AttemptState::Passed, is_overdue }
}

/// Whether a control came as far as the tests of the step at this position.
fn has_run_tests(control: &Attempt, step: usize) -> bool {
    let reached = control.report.failed_step.as_ref().map_or(usize::MAX, |failed| failed.position);
    !is_lost(control) && (reached > step || reached == step && !control.report.failed_cases.is_empty())
}

struct OpenInquiry<'a> {
    round: &'a Round,
    failure: Failure<'a>,
    facts: Option<&'a TargetFacts>,
    control: Control,
}

impl OpenInquiry<'_> {
    fn weigh(&self, suspect: &Suspect) -> Weighed {
        let failure = &self.failure;
        let own = OwnSide { reruns: suspect.reruns, budget: failure.budget(&failure.own_samples) };
        if matches!(self.round.plan.purpose(), Purpose::Control | Purpose::Schedule) {
            return weigh_alone(own);
        }
        let Some(TargetFacts { evidence, .. }) = self.facts else {
            return weigh(own, TargetSide { tip: Tip::default(), known_flake: None, build: Build::Impossible });
        };
        let history = evidence.case_histories.get(&suspect.case).map_or(&[][..], Vec::as_slice);
        let runs = TargetRuns::new(history, failure.attempt, self.round.plan.subject.pull(), suspect.causes.clone());
        let tip = runs.tip(&evidence.plain.inputs);
        let build = match self.control {
            Control::Impossible => Build::Impossible,
            Control::Wanted { .. } if self.is_settled_by_another_job(suspect) => Build::Impossible,
            Control::Wanted { .. } => Build::Wanted,
            Control::Built { has_passed: true, .. } if tip.counts.runs() == 0 => Build::LacksCase,
            Control::Built { .. } if tip.counts.failures == 0 && self.was_not_found(&suspect.case) => Build::LacksCase,
            Control::Built { is_overdue: true, .. } => Build::Ready(Budget::Left(0)),
            Control::Built { .. } => Build::Ready(match failure.budget(&failure.target_samples) {
                Budget::Broken => Budget::Broken,
                Budget::Left(left) => {
                    let by_anyone = runs.reruns_since(&evidence.plain.inputs, failure.attempt.id);
                    Budget::Left(left.min(failure.rule.times.saturating_sub(by_anyone)))
                }
            }),
        };
        weigh(own, TargetSide { tip, known_flake: runs.known_flake(), build })
    }

    /// Whether the target was asked for the case, and passed without naming it.
    fn was_not_found(&self, case: &CaseId) -> bool {
        self.failure.target_samples.iter().any(|sample| {
            let was_asked = selected_cases(sample).is_some_and(|cases| cases.contains(case));
            was_asked && sample.state == AttemptState::Passed && !sample.report.passed_cases.contains(case)
        })
    }

    /// The other jobs in which the case failed alike, if it has never passed in this one. Such a job cannot be excused
    /// as things stand, so one build of the target serves them all.
    fn jobs_that_fail_alike(&self, suspect: &Suspect) -> impl Iterator<Item = (&RoundJob, &Attempt)> {
        let others = self.round.jobs.iter().filter(|job| job.card.name != self.failure.job.card.name);
        others.filter_map(|job| Some((job, job.latest()?))).filter(|(_, attempt)| {
            let mut failed = attempt.report.failed_cases.iter();
            suspect.reruns.passes == 0
                && failed.any(|failed| failed.signature == *suspect.first_cause && failed.case.id() == suspect.case)
        })
    }

    fn is_led_by_another_job(&self, suspect: &Suspect) -> bool {
        let own = self.failure.attempt;
        // Whoever has asked for a control goes on, and so does the oldest failure, so that no two wait for each other.
        let leads = |(job, other): (&RoundJob, &Attempt)| {
            job.is_under_inquiry() && job.card.controls && (other.id < own.id || other.inquiry.is_some())
        };
        own.inquiry.is_none() && self.jobs_that_fail_alike(suspect).any(leads)
    }

    fn is_settled_by_another_job(&self, suspect: &Suspect) -> bool {
        let findings = self.jobs_that_fail_alike(suspect).filter_map(|(_, it)| it.inquiry.as_ref()?.findings());
        findings.flatten().any(|finding| {
            let is_real =
                matches!(finding.conclusion, Conclusion::Change | Conclusion::LikelyChange | Conclusion::Target);
            is_real && finding.case == suspect.case
        })
    }
}
