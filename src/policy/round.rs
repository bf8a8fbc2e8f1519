//! Moves a round along: which jobs get an attempt, which another, and which none.

use std::collections::{BTreeSet, HashMap};

use crate::model::{AttemptState, CauseKind, JobCard, JobName, Round, RoundJob, Timestamp};

const MOST_ERRORS: usize = 2;

/// Whether the job has its result, and gets no more attempts in this round.
pub fn is_final(job: &RoundJob) -> bool {
    let Some(latest) = job.latest() else { return false };
    let count = |state| job.attempts.iter().filter(|attempt| attempt.state == state).count();
    match latest.state {
        AttemptState::Error => count(AttemptState::Error) >= MOST_ERRORS,
        // These come and go by themselves, so they get a second chance before anyone is blamed.
        AttemptState::Failed if count(AttemptState::Failed) == 1 => !latest
            .report
            .causes
            .first()
            .is_some_and(|cause| matches!(cause.kind, CauseKind::Network | CauseKind::Resource)),
        state => state.has_ended(),
    }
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
        if job.latest().is_some_and(|attempt| !attempt.state.has_ended()) || is_final(job) {
            continue;
        }
        let mut step = |state, note| steps.push(Next { job: index, state, note });
        if round.cancelled.is_some() {
            step(AttemptState::Cancelled, None);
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
    job.latest().is_some_and(|attempt| attempt.state == AttemptState::Waiting && attempt.note.is_some())
}

/// Since when none of these jobs of the round has been running. Absent while one is.
pub(super) fn idle_since<'a>(round: &Round, jobs: impl IntoIterator<Item = &'a RoundJob>) -> Option<Timestamp> {
    let mut attempts = jobs.into_iter().flat_map(|job| &job.attempts);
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
