//! Finds whose fault each of a round's causes is, from its reruns and from the runs on the target.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use super::causes::{MOST_CAUSES, groups, shared_axes};
use super::counted_blame::{conclusion, excused_causes, firmness, rerun_evidence};
use super::evidence::{ControlSpec, Evidence, has_same_tools};
use super::inquiry::{ALWAYS, TargetRuns};
use super::round::{awaited_controls, is_final, with_supplier_cards};
use crate::model::{
    Attempt, AttemptState, Blame, BlamedCause, Cause, CauseKind, Certainty, Code, Conclusion, ControlRun,
    DependencyMove, DependencyPin, Diagnosis, Doubt, Drift, FailedCase, Flakiness, FlakyCase, Inputs, JobName,
    OnTarget, RerunEvidence, Round, RoundJob, Run, Signature, Unsettled,
};

/// The causes that runs on the round's base have shown, each with the job that showed it.
pub type TipCauses = BTreeSet<(Signature, JobName)>;

/// Whether a cause of this kind comes back on every run of the same code, so that one run on each side proves it.
pub(super) fn is_repeatable(kind: CauseKind) -> bool {
    matches!(kind, CauseKind::Configure | CauseKind::Compile | CauseKind::Link)
}

/// The jobs that `explain` wants evidence about: a few for each cause, and those that wait for a control.
pub fn suspects(round: &Round) -> Vec<&RoundJob> {
    const PER_CAUSE: usize = 8;
    let mut suspects = IndexMap::<_, _>::from_iter(awaited_controls(round).map(|(job, _)| (&job.card.name, job)));
    for mut group in groups(round).into_iter().take(MOST_CAUSES) {
        group.jobs.sort_by_key(|job| (Reverse(firmness(job, &group.cause)), !job.card.controls));
        suspects.extend(group.jobs.into_iter().take(PER_CAUSE).map(|job| (&job.card.name, job)));
    }
    suspects.into_values().collect()
}

/// The round's causes with their blame, and the controls that the blame rests on or waits for.
pub fn diagnose(
    round: &Round,
    evidence: &HashMap<JobName, Evidence>,
    tip_causes: &TipCauses,
) -> (Diagnosis, Vec<ControlSpec>) {
    let mut groups = groups(round);
    let more = groups.split_off(groups.len().min(MOST_CAUSES)).len();
    let mut causes = Vec::new();
    let mut wanted = Vec::<ControlSpec>::new();
    let Some(code) = round.plan.code() else { return Default::default() };
    for group in groups {
        let cause = &group.cause;
        let known = group.jobs.iter().filter_map(|job| Some((*job, job.latest()?, evidence.get(&job.card.name)?)));
        let cases = known.map(|(job, attempt, evidence)| CauseInJob { round, code, job, attempt, evidence, cause });
        // One job speaks for a cause: for choice, one whose reruns have an answer, or whose control is there already.
        let has_control =
            |case: &CauseInJob| case.evidence.plain_result().is_some() || wanted.contains(&case.evidence.plain);
        let witness =
            cases.min_by_key(|case| (Reverse(firmness(case.job, cause)), !has_control(case), !case.job.card.controls));
        let witness = witness.as_ref();
        let reruns = witness.and_then(|case| rerun_evidence(case.job, case.attempt, cause));
        let mut blame = match witness {
            _ if group.jobs.iter().all(|job| job.state() == AttemptState::Error) => Blame::Infrastructure,
            Some(case) => case.blame(reruns.as_ref(), &mut wanted),
            None => Blame::Unknown { why: Unsettled::ControlsOff },
        };
        let certainty = certainty(cause, reruns.as_ref());
        let jobs = Vec::from_iter(group.jobs.iter().map(|job| job.card.name.clone()));
        if let Blame::Change { control } = &blame
            && reruns.as_ref().and_then(conclusion) != Some(Conclusion::Change)
        {
            let others = tip_causes.iter().filter(|(shown, job)| *shown == cause.signature && *job != control.job);
            // A build may well break in one more configuration than it does on the target.
            let mut contrary = others.filter(|(_, job)| certainty == Certainty::Likely || jobs.contains(job));
            if let Some((_, job)) = contrary.next() {
                blame = Blame::Unknown { why: Unsettled::ShownByAnotherJob(job.clone()) };
            }
        }
        let is_by_chance = !is_repeatable(cause.kind)
            && matches!(
                blame,
                Blame::Flaky { .. } | Blame::Unknown { why: Unsettled::Reruns | Unsettled::ShownByAnotherJob(_) }
            );
        causes.push(BlamedCause {
            shared: if is_by_chance { Vec::new() } else { shared_axes(round, &group.jobs) },
            jobs,
            drift: witness.map(CauseInJob::drift).unwrap_or_default(),
            flaky_cases: witness.map(CauseInJob::flaky_cases).unwrap_or_default(),
            blame,
            certainty,
            reruns,
            trace: None,
            cause: group.cause.clone(),
        });
    }
    (Diagnosis { causes, more, excused: excused_causes(round), suites: Vec::new() }, wanted)
}

fn certainty(cause: &Cause, reruns: Option<&RerunEvidence>) -> Certainty {
    let is_shown = match reruns.and_then(|reruns| Some((conclusion(reruns)?, &reruns.cases))) {
        Some((Conclusion::Change | Conclusion::Flaky, _)) => true,
        Some((Conclusion::Target, cases)) => cases.iter().any(|finding| match finding.target {
            OnTarget::Tip(counts) => counts.failures >= ALWAYS,
            _ => finding.own.failures >= ALWAYS,
        }),
        _ => is_repeatable(cause.kind),
    };
    if is_shown { Certainty::Shown } else { Certainty::Likely }
}

/// One cause in one job.
struct CauseInJob<'a> {
    round: &'a Round,
    code: &'a Code,
    job: &'a RoundJob,
    attempt: &'a Attempt,
    evidence: &'a Evidence,
    cause: &'a Cause,
}

impl CauseInJob<'_> {
    fn blame(&self, reruns: Option<&RerunEvidence>, wanted: &mut Vec<ControlSpec>) -> Blame {
        let blame = match reruns.and_then(conclusion) {
            Some(Conclusion::Flaky) => Ok(Blame::Flaky { evidence: Flakiness::Counted }),
            Some(Conclusion::Change | Conclusion::LikelyChange) => {
                self.control(wanted).map(|(control, _)| Blame::Change { control })
            }
            Some(Conclusion::Target) => self.control(wanted).map(|(control, _)| self.blame_target(control, wanted)),
            Some(Conclusion::Unknown(Doubt::Counts)) => Err(Unsettled::Reruns),
            Some(Conclusion::Unknown(Doubt::RerunFailed | Doubt::NoTarget)) | None => {
                let has_passed = reruns.is_some_and(|it| it.cases.iter().any(|finding| finding.own.passes > 0));
                match self.blame_by_whole_runs(wanted) {
                    Ok(Blame::Change { .. }) if has_passed => Err(Unsettled::Reruns),
                    blame => blame,
                }
            }
        };
        blame.unwrap_or_else(|why| Blame::Unknown { why })
    }

    fn blame_by_whole_runs(&self, wanted: &mut Vec<ControlSpec>) -> Result<Blame, Unsettled> {
        if let Some(evidence) = self.flakiness() {
            return Ok(Blame::Flaky { evidence });
        }
        let (control, attempt) = self.control(wanted)?;
        match attempt.state {
            AttemptState::Failed if attempt.has_cause(&self.cause.signature) => Ok(self.blame_target(control, wanted)),
            AttemptState::Failed if !self.would_have_shown(attempt) => {
                let message = attempt.report.causes.first().map(|cause| cause.message.clone());
                Err(Unsettled::ControlFailedOtherwise(message.unwrap_or_default()))
            }
            // An earlier run of the same thing had the cause, so it comes and goes there.
            AttemptState::Failed if self.has_shown_it(&self.evidence.plain.inputs) => {
                Ok(Blame::Flaky { evidence: Flakiness::OnTarget })
            }
            AttemptState::Passed | AttemptState::Failed => Ok(Blame::Change { control }),
            _ => Err(Unsettled::ControlDidNotRun),
        }
    }

    /// The result of this control, which is wanted from now on.
    fn result(&self, spec: &ControlSpec, wanted: &mut Vec<ControlSpec>) -> Result<&Attempt, Unsettled> {
        let run = self.evidence.result(spec);
        if run.is_none() && !self.job.card.controls {
            return Err(Unsettled::ControlsOff);
        } else if !wanted.contains(spec) {
            wanted.push(spec.clone());
        }
        run.filter(|run| is_final(&run.job)).and_then(|run| run.job.latest()).ok_or(Unsettled::ControlPending)
    }

    fn control(&self, wanted: &mut Vec<ControlSpec>) -> Result<(ControlRun, &Attempt), Unsettled> {
        let plain = &self.evidence.plain;
        let attempt = self.result(plain, wanted)?;
        let passed = attempt.state == AttemptState::Passed;
        let commit = self.code.base.commit.clone();
        Ok((ControlRun { job: plain.job.clone(), attempt: attempt.id, commit, passed }, attempt))
    }

    /// For a cause that the target has too.
    fn blame_target(&self, control: ControlRun, wanted: &mut Vec<ControlSpec>) -> Blame {
        let Evidence { plain, rolled_back, .. } = self.evidence;
        match rolled_back {
            Some(old) if self.result(old, wanted).is_ok_and(|attempt| attempt.state == AttemptState::Passed) => {
                Blame::Dependency { control, moved: self.moves(&old.dependencies, &plain.dependencies) }
            }
            _ => Blame::Target { control },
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

    /// What passed with other tools may well fail with these every time, so such runs are left out.
    fn runs_under(&self, inputs: &Inputs) -> impl Iterator<Item = &Run> {
        self.evidence
            .history
            .iter()
            .filter(|run| run.inputs == *inputs && has_same_tools(&run.environment, self.attempt))
    }

    fn has_shown_it(&self, inputs: &Inputs) -> bool {
        self.runs_under(inputs).any(|run| run.causes.contains(&self.cause.signature))
    }

    /// The pull request's earlier heads are no evidence, since they may have had the same race of its own.
    fn flakiness(&self) -> Option<Flakiness> {
        let has_passed = |inputs| self.runs_under(inputs).any(|run| run.passed);
        let on_target = &self.evidence.plain.inputs;
        if has_passed(&self.job.card.inputs) {
            Some(Flakiness::PassedBefore)
        } else if has_passed(on_target) && self.has_shown_it(on_target) {
            Some(Flakiness::OnTarget)
        } else {
            let flaky = self.flaky_cases().len();
            (flaky > 0 && flaky == self.failed_cases().count()).then_some(Flakiness::KnownCases)
        }
    }

    fn failed_cases(&self) -> impl Iterator<Item = &FailedCase> {
        self.attempt.report.failed_cases.iter().filter(|failed| failed.signature == self.cause.signature)
    }

    /// Those of the cause's cases that are known to fail with it now and then on the target.
    fn flaky_cases(&self) -> Vec<FlakyCase> {
        let flaky = |FailedCase { case, signature }: &FailedCase| {
            let history = self.evidence.case_histories.get(&case.id())?;
            let runs = TargetRuns::new(history, self.attempt, self.round.plan.subject.pull(), [signature].into());
            let counts = runs.known_flake()?;
            Some(FlakyCase {
                name: case.name.clone(),
                failures: counts.failures as usize,
                runs: counts.runs() as usize,
            })
        };
        self.failed_cases().filter_map(flaky).collect()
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
