//! Finds whose fault each of a round's causes is, from the controls that have been run.

use std::collections::HashMap;

use super::causes::{MOST_CAUSES, groups, shared_axes};
use super::evidence::{ControlSpec, Evidence, has_same_tools};
use super::flakiness::flaky_cases;
use super::round::{is_final, with_supplier_cards};
use crate::model::{
    Attempt, AttemptState, Blame, BlamedCause, Code, ControlRun, DependencyMove, DependencyPin, Diagnosis, Drift,
    FailedCase, Flakiness, FlakyCase, Inputs, JobName, Round, RoundJob, Signature, Unsettled,
};

/// The round's causes with their blame, and the controls that the blame rests on or waits for.
pub fn diagnose(round: &Round, evidence: &HashMap<JobName, Evidence>) -> (Diagnosis, Vec<ControlSpec>) {
    let mut groups = groups(round);
    let more = groups.split_off(groups.len().min(MOST_CAUSES)).len();
    let mut causes = Vec::new();
    let mut wanted = Vec::<ControlSpec>::new();
    let Some(code) = round.plan.code() else { return Default::default() };
    for group in groups {
        let known = group.jobs.iter().filter_map(|job| Some((*job, job.latest()?, evidence.get(&job.card.name)?)));
        let cases: Vec<_> = known
            .map(|(job, attempt, evidence)| CauseInJob {
                round,
                code,
                job,
                attempt,
                evidence,
                signature: &group.cause.signature,
            })
            .collect();
        // One job speaks for a cause: for choice, one whose control is there already.
        let has_control = |case: &CauseInJob| {
            case.evidence.result(&case.evidence.plain).is_some() || wanted.contains(&case.evidence.plain)
        };
        let witness = cases.iter().min_by_key(|case| (!has_control(case), !case.job.card.controls));
        let blame = match witness {
            _ if group.jobs.iter().all(|job| job.state() == AttemptState::Error) => Blame::Infrastructure,
            Some(case) => case.blame(&mut wanted),
            None => Blame::Unknown { why: Unsettled::ControlsOff },
        };
        causes.push(BlamedCause {
            shared: shared_axes(round, &group.jobs),
            jobs: group.jobs.iter().map(|job| job.card.name.clone()).collect(),
            drift: witness.map(CauseInJob::drift).unwrap_or_default(),
            flaky_cases: witness.map(CauseInJob::flaky_cases).unwrap_or_default(),
            blame,
            certainty: Default::default(),
            reruns: None,
            cause: group.cause.clone(),
        });
    }
    (Diagnosis { causes, more, ..Diagnosis::default() }, wanted)
}

/// One cause in one job.
struct CauseInJob<'a> {
    round: &'a Round,
    code: &'a Code,
    job: &'a RoundJob,
    attempt: &'a Attempt,
    evidence: &'a Evidence,
    signature: &'a Signature,
}

impl CauseInJob<'_> {
    fn blame(&self, wanted: &mut Vec<ControlSpec>) -> Blame {
        let Evidence { plain, rolled_back, .. } = self.evidence;
        if let Some(evidence) = self.flakiness(&plain.inputs) {
            return Blame::Flaky { evidence };
        }
        let mut result = |spec: &ControlSpec| -> Result<&Attempt, Unsettled> {
            let run = self.evidence.result(spec);
            if run.is_none() && !self.job.card.controls {
                return Err(Unsettled::ControlsOff);
            } else if !wanted.contains(spec) {
                wanted.push(spec.clone());
            }
            run.filter(|run| is_final(&run.job)).and_then(|run| run.job.latest()).ok_or(Unsettled::ControlPending)
        };
        let attempt = match result(plain) {
            Ok(attempt) => attempt,
            Err(why) => return Blame::Unknown { why },
        };
        let passed = attempt.state == AttemptState::Passed;
        let control =
            ControlRun { job: plain.job.clone(), attempt: attempt.id, commit: self.code.base.commit.clone(), passed };
        match attempt.state {
            AttemptState::Failed if attempt.has_cause(self.signature) => match rolled_back {
                Some(old) if result(old).is_ok_and(|attempt| attempt.state == AttemptState::Passed) => {
                    Blame::Dependency { control, moved: self.moves(&old.dependencies, &plain.dependencies) }
                }
                _ => Blame::Target { control },
            },
            AttemptState::Failed if !self.would_have_shown(attempt) => {
                let message = attempt.report.causes.first().map(|cause| cause.message.clone());
                Blame::Unknown { why: Unsettled::ControlFailedOtherwise(message.unwrap_or_default()) }
            }
            AttemptState::Passed | AttemptState::Failed => Blame::Change { control },
            _ => Blame::Unknown { why: Unsettled::ControlDidNotRun },
        }
    }

    /// Whether a failed control came far enough to show this cause, had the target had it.
    fn would_have_shown(&self, control: &Attempt) -> bool {
        let reach = |attempt: &Attempt| attempt.report.failed_step.as_ref().map_or(usize::MAX, |step| step.position);
        // Within one step: our run met all that stopped the control and went on, or the control ran its tests to the end.
        let went_on = control.report.causes.iter().all(|cause| self.attempt.has_cause(&cause.signature));
        let ran_its_tests = !control.report.failed_cases.is_empty() && self.failed_cases().next().is_some();
        reach(control) > reach(self.attempt) || reach(control) == reach(self.attempt) && (went_on || ran_its_tests)
    }

    fn flakiness(&self, on_target: &Inputs) -> Option<Flakiness> {
        // What passed with other tools may well fail with these every time.
        let runs = || self.evidence.history.iter().filter(|run| has_same_tools(&run.environment, self.attempt));
        let passed = |inputs: &Inputs| runs().any(|run| run.inputs == *inputs && run.passed);
        let ever = |inputs: &Inputs, shown| {
            runs().any(|run| run.inputs == *inputs && run.causes.contains(self.signature) == shown)
        };
        let flaky = self.flaky_cases();
        if passed(&self.job.card.inputs) {
            Some(Flakiness::PassedBefore)
        } else if passed(on_target) && ever(on_target, true) {
            Some(Flakiness::OnTarget)
        } else {
            // A flaky test can still be broken in a new way.
            let comes_and_goes = runs().any(|run| ever(&run.inputs, true) && ever(&run.inputs, false));
            let are_all_flaky = !flaky.is_empty() && flaky.len() == self.failed_cases().count();
            (comes_and_goes && are_all_flaky).then_some(Flakiness::KnownCases)
        }
    }

    fn failed_cases(&self) -> impl Iterator<Item = &FailedCase> {
        self.attempt.report.failed_cases.iter().filter(|failed| failed.signature == *self.signature)
    }

    fn flaky_cases(&self) -> Vec<FlakyCase> {
        let mut flaky = flaky_cases(&self.evidence.history);
        flaky.retain(|flaky| self.failed_cases().any(|failed| failed.case.name == flaky.name));
        flaky
    }

    fn drift(&self) -> Vec<Drift> {
        let Some(pass) = &self.evidence.last_pass else { return Vec::new() };
        let before = &pass.report.environment;
        let after = &self.attempt.report.environment;
        let prints = after.fingerprint.iter().filter_map(|now| {
            let then = before.fingerprint.iter().find(|then| then.command == now.command)?;
            let (before, after) = then
                .output
                .lines()
                .zip(now.output.lines())
                .find(|(a, b)| a != b)
                .unwrap_or((&then.output, &now.output));
            Some(Drift { what: now.command.clone(), before: before.into(), after: after.into() })
        });
        let modules =
            Drift { what: "modules".into(), before: before.modules.join(" "), after: after.modules.join(" ") };
        prints
            .chain((!after.modules.is_empty()).then_some(modules))
            .filter(|drift| drift.before != drift.after)
            .collect()
    }

    /// Only of the dependencies that the job or its suppliers have, since the others cannot have broken it.
    fn moves(&self, good: &[DependencyPin], bad: &[DependencyPin]) -> Vec<DependencyMove> {
        let cards = with_supplier_cards(self.round, &self.job.card.name);
        let is_used = |pin: &DependencyPin| cards.iter().any(|card| card.dependencies.contains(&pin.alias));
        let moved = good.iter().zip(bad).filter(|(good, bad)| good.pin.sha != bad.pin.sha && is_used(bad));
        moved
            .map(|(good, bad)| DependencyMove {
                alias: bad.alias.clone(),
                url: bad.pin.url.clone(),
                good: good.pin.sha.clone(),
                bad: bad.pin.sha.clone(),
            })
            .collect()
    }
}
