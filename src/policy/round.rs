//! Moves a round along: which jobs get an attempt, which another, and which none.

use std::collections::{BTreeSet, HashMap};

use crate::model::{AttemptState, CauseKind, Inquiry, JobCard, JobName, Round, RoundId, RoundJob, Timestamp, Trigger};

const MOST_ERRORS: usize = 2;

/// Whether the job has its result, and gets no more attempts in this round.
pub fn is_final(job: &RoundJob) -> bool {
    let Some(latest) = job.latest() else { return false };
    match latest.state {
        AttemptState::Error => count(job, AttemptState::Error) >= MOST_ERRORS,
        AttemptState::Failed => !job.is_under_inquiry() && !gets_second_chance(job),
        state => state.has_ended(),
    }
}

fn count(job: &RoundJob, state: AttemptState) -> usize {
    job.attempts.iter().filter(|attempt| attempt.state == state).count()
}

/// Trouble with the network or with resources comes and goes, so the job runs again before anyone is blamed.
pub(super) fn gets_second_chance(job: &RoundJob) -> bool {
    let first_cause = job.latest().and_then(|attempt| attempt.report.causes.first());
    count(job, AttemptState::Failed) == 1
        && first_cause.is_some_and(|cause| matches!(cause.kind, CauseKind::Network | CauseKind::Resource))
}

/// A new attempt for the job at this index of the round.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Next {
    pub job: usize,
    /// `Waiting` to run it, or how it ends without running.
    pub state: AttemptState,
    pub note: Option<String>,
}

/// Ask again after applying these, since a blocked job blocks those that need it.
pub fn next_steps(round: &Round) -> Vec<Next> {
    let mut by_name = None;
    let mut steps = Vec::new();
    for (index, job) in round.jobs.iter().enumerate() {
        if job.newest().is_some_and(|attempt| !attempt.state.has_ended()) || is_final(job) {
            continue;
        }
        let mut step = |state, note| steps.push(Next { job: index, state, note });
        if round.cancelled.is_some() {
            step(AttemptState::Cancelled, None);
            continue;
        } else if job.is_under_inquiry() || matches!(round.plan.trigger, Trigger::Confirmation(_)) {
            continue;
        }
        let by_name: &HashMap<_, _> =
            by_name.get_or_insert_with(|| round.jobs.iter().map(|job| (&job.card.name, job)).collect());
        let mut needs = job.card.needs.iter().filter_map(|name| by_name.get(name));
        if let Some(need) = needs.clone().find(|need| is_final(need) && !need.state().is_green()) {
            step(AttemptState::Blocked, Some(format!("needs {}, which did not pass", need.card.name)));
        } else if needs.all(|need| need.state().is_green()) {
            step(AttemptState::Waiting, None);
        }
    }
    steps
}

/// Whether the job waits, and not merely for its turn.
pub fn is_stuck(job: &RoundJob) -> bool {
    job.newest().is_some_and(|attempt| attempt.state == AttemptState::Waiting && attempt.note.is_some())
}

/// The jobs whose inquiry waits for a build of the target, each with the latest round that will not do.
pub(super) fn awaited_controls(round: &Round) -> impl Iterator<Item = (&RoundJob, Option<RoundId>)> {
    round.jobs.iter().filter_map(|job| match job.latest()?.inquiry {
        Some(Inquiry::AwaitsControl { rejected }) => Some((job, rejected)),
        _ => None,
    })
}

/// Since when none of these jobs of the round has been running. Absent while one is.
pub(super) fn idle_since<'a>(round: &Round, jobs: impl IntoIterator<Item = &'a RoundJob>) -> Option<Timestamp> {
    let mut attempts = jobs.into_iter().flat_map(|job| job.attempts.iter().chain(&job.samples));
    attempts.try_fold(round.started_at, |since, attempt| {
        (attempt.state != AttemptState::Running).then(|| attempt.ended_at.map_or(since, |ended| since.max(ended)))
    })
}

/// The cards of a job of `round` and of those whose artifacts it needs, in the round's order.
/// A need that only gates it says nothing about the fault.
pub fn with_supplier_cards<'a>(round: &'a Round, job: &'a JobName) -> Vec<&'a JobCard> {
    let mut taken = BTreeSet::from([job]);
    let mut open = vec![job];
    while let Some(job) = open.pop().and_then(|name| round.job(name)) {
        open.extend(job.card.suppliers.iter().filter(|supplier| taken.insert(supplier)));
    }
    round.jobs.iter().map(|job| &job.card).filter(|card| taken.contains(&card.name)).collect()
}
