//! What a round's jobs add up to, and for how long that holds.

use super::round::is_final;
use crate::config::Repository;
use crate::model::*;

/// `round` as its verdict counts it: a later `run` of a whole job on the same inputs is that job's latest attempt.
pub fn counted_round(round: &Round, all: &[Round]) -> Round {
    let mut counted = round.clone();
    let is_later_whole_run = |other: &&Round| {
        let is_whole = other.plan.commanded_cases().is_some_and(<[_]>::is_empty);
        is_whole && other.plan.head == round.plan.head && other.plan.target == round.plan.target
    };
    for other in all.iter().filter(is_later_whole_run) {
        for job in counted.jobs.iter_mut().filter(|job| is_final(job)) {
            let again =
                other.job(&job.card.name).filter(|again| again.card.inputs == job.card.inputs && is_final(again));
            let Some(again) =
                again.filter(|again| matches!(again.state(), AttemptState::Passed | AttemptState::Failed))
            else {
                continue;
            };
            if again.latest().map(|attempt| attempt.id) > job.latest().map(|attempt| attempt.id) {
                job.attempts.clone_from(&again.attempts);
            }
        }
    }
    counted
}

fn required(round: &Round) -> impl Iterator<Item = &RoundJob> {
    round.jobs.iter().filter(|job| job.card.required)
}

/// The verdict of a round taken by itself. Optional jobs neither delay nor change it.
pub fn of_jobs(round: &Round) -> Verdict {
    let any = |state| required(round).any(|job| job.state() == state);
    let is_done = required(round).all(is_final);
    match (&round.plan.basis, &round.cancelled) {
        (Basis::Conflict(_), _) => Verdict::Conflict,
        (Basis::BadJobFile(_), _) => Verdict::BadJobFile,
        (Basis::BadJobChange(_), _) => Verdict::BadJobChange,
        (Basis::Unusable(_), _) => Verdict::Unusable,
        _ if required(round).all(|job| job.state() == AttemptState::Skipped) && !runs_optional_jobs(round) => {
            Verdict::NothingToTest
        }
        _ if required(round).all(|job| job.state().is_green()) => Verdict::Passed,
        (_, Some(reason)) if !is_done || any(AttemptState::Cancelled) => Verdict::Cancelled(reason.clone()),
        _ if !is_done => Verdict::Running,
        _ if any(AttemptState::Failed) => Verdict::Failed,
        _ if any(AttemptState::Error) => Verdict::Errored,
        // A required job is blocked: by a need that is optional, or because it may not run on this head.
        _ if blocked_by(round, AttemptState::Failed) => Verdict::Failed,
        _ if blocked_by(round, AttemptState::Error) => Verdict::Errored,
        _ => Verdict::Blocked,
    }
}

fn runs_optional_jobs(round: &Round) -> bool {
    round.jobs.iter().any(|job| job.state() != AttemptState::Skipped)
}

fn blocked_by(round: &Round, state: AttemptState) -> bool {
    let mut seen = std::collections::BTreeSet::new();
    let mut blocked: Vec<_> = required(round).collect();
    while let Some(job) = blocked.pop() {
        if job.state() == state {
            return true;
        } else if job.state() == AttemptState::Blocked {
            blocked.extend(job.card.needs.iter().filter(|need| seen.insert(*need)).filter_map(|need| round.job(need)));
        }
    }
    false
}

/// A green round is as old as its oldest pass, which may be one that it kept.
pub(super) fn goes_stale_at(round: &Round, rules: &Repository) -> Option<Timestamp> {
    let oldest = required(round).filter_map(|job| job.latest()?.ended_at).min().unwrap_or(round.started_at);
    Some(later(oldest, rules.stale_after?))
}

/// The jobs of a red round that have timed retries left after `used`, each with when its retry is due.
pub(super) fn retries(round: &Round, used: usize) -> impl Iterator<Item = (&JobName, Timestamp)> {
    let left = round.jobs.iter().filter(move |job| job.state().is_red() && job.card.retry_times as usize > used);
    left.filter_map(|job| {
        Some((&job.card.name, later(job.latest()?.ended_at?.max(round.ended_at?), job.card.retry_after)))
    })
}
