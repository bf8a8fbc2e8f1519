//! Which controls a failure asks of its branch, and when it asks to be told that the branch is mended.

use std::collections::{BTreeSet, HashMap};

use super::asks::{ControlAsk, RecheckAsk};
use super::blame::{TipCauses, diagnose};
use super::culprits::ComplaintAsk;
use super::evidence::{ControlSpec, Evidence, earliest_control};
use super::identity::{Exposure, expose};
use super::round::{awaited_controls, is_final};
use super::selection::{Disposition, PlannedJob};
use super::verdict::{is_under_way, of_jobs};
use crate::config::Job;
use crate::model::{
    Blame, Code, Diagnosis, JobCard, JobName, Pull, PullState, Purpose, Round, Standing, Unsettled, Verdict,
};

/// A round with its blame.
#[derive(Clone, Debug)]
pub struct Explained {
    pub round: Round,
    pub diagnosis: Diagnosis,
    /// The controls that the blame still waits for.
    pub asks: Vec<ControlAsk>,
}

impl Explained {
    /// Its causes that the branch or a dependency has. A control that is still to come may change which.
    pub fn complaints(&self) -> impl Iterator<Item = ComplaintAsk> {
        let all = self.diagnosis.causes.iter().filter_map(|blamed| ComplaintAsk::of(&self.round, blamed));
        all.filter(|it| self.asks.iter().all(|ask| ask.spec.job != it.complaint.witness))
    }
}

/// Blames the round's causes. Controls are asked for as soon as it is red or has another verdict, and never for a
/// command or a cancelled round. An inquiry's control is asked for at once, since the verdict waits for it.
pub fn explain(round: Round, evidence: &HashMap<JobName, Evidence>, tip_causes: &TipCauses) -> Explained {
    let (mut diagnosis, wanted) = diagnose(&round, evidence, tip_causes);
    let since = earliest_control(round.started_at);
    let verdict = of_jobs(&round);
    let will_ask = round.plan.purpose() != Purpose::Command && !matches!(verdict, Verdict::Cancelled(_));
    let ask = |spec: ControlSpec| {
        let evidence = evidence.get(&spec.job)?;
        let is_answered = evidence.result(&spec).is_some_and(|result| is_final(&result.job));
        let rejected = evidence.rejected.get(&spec.inputs).copied();
        let blamed = diagnosis.causes.iter().find(|blamed| blamed.jobs.contains(&spec.job));
        let cause = blamed.map(|blamed| blamed.cause.signature.clone());
        let is_early = is_under_way(&round) && round.job(&spec.job).is_some_and(|job| !job.card.matrix.is_empty());
        (!is_answered).then_some(ControlAsk { failed_round: round.id, spec, since, rejected, cause, is_early })
    };
    let mut asks =
        Vec::from_iter(wanted.into_iter().filter(|_| will_ask && verdict != Verdict::Running).filter_map(ask));
    for (job, rejected) in awaited_controls(&round).filter(|_| round.is_live()) {
        let spec = evidence.get(&job.card.name).map(|evidence| evidence.plain.clone());
        asks.extend(spec.map(|spec| ControlAsk {
            failed_round: round.id,
            spec,
            since,
            rejected,
            cause: None,
            is_early: false,
        }));
    }
    for cause in diagnosis.causes.iter_mut().filter(|_| !will_ask) {
        if let Blame::Unknown { why: why @ Unsettled::ControlPending } = &mut cause.blame {
            *why = Unsettled::ControlNotAsked;
        }
    }
    Explained { round, diagnosis, asks }
}

/// What must pass on the target before a round that it blocked is worth another go. Nothing is asked where that go
/// could not start, or where the change has a fault of its own.
pub fn recheck_ask(pull: &Pull, standing: &Standing, gating: &Explained) -> Option<RecheckAsk> {
    let Explained { round, diagnosis, .. } = gating;
    let has_own_fault = diagnosis.causes.iter().any(|cause| matches!(cause.blame, Blame::Change { .. }));
    let is_overridden = standing.has_override() && standing.tally.failed == 0;
    if pull.state != PullState::Open
        || standing.is_parked
        || has_own_fault
        || of_jobs(round) != Verdict::Failed
        || is_overridden
    {
        return None;
    }
    let blockers = diagnosis.causes.iter().filter_map(|cause| match &cause.blame {
        Blame::Target { control } | Blame::Dependency { control, .. } => Some(control.job.clone()),
        _ => None,
    });
    let jobs = Vec::from_iter(BTreeSet::from_iter(blockers));
    let labels = round.plan.code()?.sources.labels.clone();
    let ask = RecheckAsk {
        failed_round: round.id,
        jobs,
        labels,
        broken_tip: round.plan.tip.clone(),
        since: round.started_at,
        watches_dependencies: diagnosis.causes.iter().any(|cause| matches!(cause.blame, Blame::Dependency { .. })),
    };
    (!ask.jobs.is_empty()).then_some(ask)
}

/// The jobs of a control on `code`. They keep the failed round's cards, so that the control has just the identity
/// that was asked for.
pub fn plan_control<'j>(cards: &[&JobCard], jobs: &'j [Job], code: &Code) -> Vec<PlannedJob<'j>> {
    let mut cards = Vec::from_iter(cards.iter().map(|&card| card.clone()));
    expose(&mut cards, Exposure::of(code));
    jobs.iter().zip(cards).map(|(job, card)| PlannedJob { job, card, disposition: Disposition::Run }).collect()
}

/// Nobody waits for the blame of a closed pull request's own rounds.
pub fn is_worth_controls(pull: &Pull, round: &Round) -> bool {
    pull.state == PullState::Open || round.plan.purpose() == Purpose::Merged
}
