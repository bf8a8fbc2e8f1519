//! What a round's jobs add up to, and for how long that holds.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::causes::{MOST_CAUSES, groups};
use super::round::{awaited_controls, idle_since, is_final, is_stuck};
use crate::config::Repository;
use crate::model::{Attempt, AttemptState, Basis, JobName, Round, RoundId, RoundJob, Tally, Timestamp, Verdict, later};

/// `round` as its verdict counts it: a later `run` of a whole job with the same identity is that job's latest attempt.
pub fn counted_round(round: &Round, all: &[Round]) -> Round {
    let mut counted = round.clone();
    let is_whole_run = |other: &&Round| {
        let is_whole = other.plan.commanded_cases().is_some_and(<[_]>::is_empty);
        is_whole && other.plan.head == round.plan.head && other.plan.target == round.plan.target
    };
    for other in all.iter().filter(is_whole_run) {
        for job in counted.jobs.iter_mut().filter(|job| is_final(job)) {
            let replaces = |again: &&RoundJob| {
                again.card.inputs == job.card.inputs
                    && is_final(again)
                    && matches!(again.state(), AttemptState::Passed | AttemptState::Failed)
                    && again.latest().zip(job.latest()).is_some_and(|(again, own)| is_newer(again, own))
            };
            if let Some(again) = other.job(&job.card.name).filter(replaces) {
                job.attempts.clone_from(&again.attempts);
            }
        }
    }
    counted
}

/// A run that was under way when the round skipped its job is news to that round too.
fn is_newer(again: &Attempt, own: &Attempt) -> bool {
    again.id > own.id || own.state == AttemptState::Skipped && again.ended_at >= own.ended_at
}

/// The jobs that the verdict depends on: the required ones and, unless one is skipped, all that it needs.
pub fn gating_jobs(round: &Round) -> Vec<&RoundJob> {
    let mut gating = Vec::from_iter(round.jobs.iter().filter(|job| job.card.required));
    let optional = round.jobs.iter().filter(|job| !job.card.required);
    let mut optional: HashMap<_, _> = optional.map(|job| (&job.card.name, job)).collect();
    let mut next = 0;
    while let Some(job) = gating.get(next).copied().filter(|_| !optional.is_empty()) {
        if job.state() != AttemptState::Skipped {
            gating.extend(job.card.needs.iter().filter_map(|need| optional.remove(need)));
        }
        next += 1;
    }
    gating
}

/// The verdict of a round taken by itself, whatever its purpose. It is green only if every gating job has passed or
/// was skipped by its paths, and red as soon as one has failed for good. Other jobs neither delay nor change it.
pub fn of_jobs(round: &Round) -> Verdict {
    match &round.plan.basis {
        Basis::Conflict(_) => return Verdict::Conflict,
        Basis::BadJobFile(_) => return Verdict::BadJobFile,
        Basis::BadJobChange(_) => return Verdict::BadJobChange,
        Basis::Unusable(_) => return Verdict::Unusable,
        Basis::Ready(_) => {}
    }
    let gating = gating_jobs(round);
    let is_cut_short = gating.iter().any(|job| job.state() == AttemptState::Cancelled && !job.is_spared());
    let is_done = gating.iter().all(|job| is_final(job));
    match &round.cancelled {
        _ if round.jobs.iter().all(|job| job.state() == AttemptState::Skipped) => Verdict::NothingToTest,
        _ if gating.iter().all(|job| job.state().is_green()) => Verdict::Passed,
        Some(reason) if !is_done || is_cut_short => Verdict::Cancelled(reason.clone()),
        _ if gating.iter().any(|job| has_failed_for_good(job)) => Verdict::Failed,
        _ if !is_done => Verdict::Running,
        _ if gating.iter().any(|job| job.state() == AttemptState::Error) => Verdict::Errored,
        _ => Verdict::Blocked,
    }
}

fn has_failed_for_good(job: &RoundJob) -> bool {
    job.state() == AttemptState::Failed && is_final(job)
}

/// When the first gating job failed for good, which is after its reruns. Absent while none has.
pub(super) fn failed_at(round: &Round) -> Option<Timestamp> {
    let failed = gating_jobs(round).into_iter().filter(|job| has_failed_for_good(job));
    failed.filter_map(|job| job.newest()?.ended_at).min().map(|at| at.max(round.started_at))
}

/// Whether a gating job still runs or waits, as it may in a round that is red already.
pub(super) fn is_under_way(round: &Round) -> bool {
    round.cancelled.is_none() && !gating_jobs(round).into_iter().all(is_final)
}

/// When the last gating job ended. Absent while one has no result.
pub(super) fn verdict_at(round: &Round) -> Option<Timestamp> {
    let ended_at = |job: &RoundJob| job.latest()?.ended_at.filter(|_| is_final(job));
    gating_jobs(round).into_iter().try_fold(round.started_at, |last, job| Some(last.max(ended_at(job)?)))
}

/// A green round is as old as its oldest pass, which may be one that it kept.
pub(super) fn goes_stale_at(round: &Round, rules: &Repository) -> Option<Timestamp> {
    let oldest = gating_jobs(round).into_iter().filter_map(|job| job.latest()?.ended_at).min();
    Some(later(oldest.unwrap_or(round.started_at), rules.stale_after?))
}

/// When the next timed retry of a red round is due, after `used` of them. It does not wait for optional jobs.
pub(super) fn retry_at(round: &Round, used: usize) -> Option<Timestamp> {
    let verdict_at = verdict_at(round)?;
    let left = round.jobs.iter().filter(|job| job.state().is_red() && job.card.retry_times as usize > used);
    left.filter_map(|job| Some(later(job.latest()?.ended_at?.max(verdict_at), job.card.retry_after))).min()
}

/// For a round that is neither red nor green as `counted` has it: whether a job was blocked by needs that have all
/// passed since, or was spared for a failure that no longer counts.
pub(super) fn is_unblocked(round: &Round, counted: &Round) -> bool {
    let green = |round: &'_ Round| -> BTreeSet<JobName> {
        round.jobs.iter().filter(|job| job.state().is_green()).map(|job| job.card.name.clone()).collect()
    };
    let then = green(round);
    let now = green(counted);
    let were_needs_met_since = |job: &RoundJob| {
        job.card.needs.iter().any(|need| !then.contains(need)) && job.card.needs.iter().all(|need| now.contains(need))
    };
    let can_run = |job: &RoundJob| job.is_spared() || job.state() == AttemptState::Blocked && were_needs_met_since(job);
    gating_jobs(counted).into_iter().any(can_run)
}

/// The states of the required jobs, and of an optional need that keeps the round from being green by itself.
pub(super) fn required_tally(round: &Round) -> Tally {
    let gating = gating_jobs(round);
    let are_required_green = gating.iter().all(|job| !job.card.required || job.state().is_green());
    Tally::of(gating.into_iter().filter(|job| job.card.required || are_required_green && !job.state().is_green()))
}

/// How far an open round has come, in all that somebody may be waiting for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Milestone {
    has_verdict: bool,
    is_red: bool,
    /// How many causes there are to blame.
    causes: usize,
    holds_jobs: bool,
    /// Each stuck job, with its reason.
    stuck: Vec<(JobName, Option<String>)>,
    /// How many jobs have their result, in a round on a target. Each may be a control, or a scheduled job's latest.
    results: usize,
    /// The jobs whose inquiry waits for a control, each with the round that will not do.
    controls: Vec<(JobName, Option<RoundId>)>,
}

pub fn milestone(round: &Round) -> Milestone {
    let stuck = round.jobs.iter().filter(|job| is_stuck(job));
    let is_red = failed_at(round).is_some();
    Milestone {
        has_verdict: verdict_at(round).is_some(),
        is_red,
        causes: if is_red { groups(round).len().min(MOST_CAUSES) } else { 0 },
        holds_jobs: round.jobs.iter().any(RoundJob::is_held),
        stuck: stuck.map(|job| (job.card.name.clone(), job.newest().and_then(|it| it.note.clone()))).collect(),
        results: round.jobs.iter().filter(|job| round.plan.subject.is_target() && is_final(job)).count(),
        controls: awaited_controls(round).map(|(job, rejected)| (job.card.name.clone(), rejected)).collect(),
    }
}

/// A queue retest of which nothing has run for this long lets the others go first.
const RETEST_PATIENCE: Duration = Duration::from_secs(2 * 3600);

/// From when a queue retest counts as stuck. Absent while one of its jobs runs, since that has a timeout.
pub(super) fn retest_stuck_at(round: &Round) -> Option<Timestamp> {
    let gating = gating_jobs(round);
    if gating.iter().any(|job| is_stuck(job)) {
        return Some(round.started_at);
    }
    Some(later(idle_since(round, gating)?, RETEST_PATIENCE))
}
