//! Jobs with `checkout: false`, which run once for all the rounds of a repository.
//!
//! The first round that is ready for such a job runs it. The others have no attempt meanwhile, and then take its result.

use std::time::Duration;

use super::round::is_final;
use super::selection::{is_fresh_result, named_jobs};
use crate::model::{Attempt, AttemptState, CancelReason, RequestKind, Round, RoundJob, Subject, Timestamp};

/// What a round does about a job that it is ready to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share<'a> {
    Run,
    /// Another round runs it.
    Wait,
    Take(&'a RoundJob),
}

/// Whether another round's run may yet be this job's.
pub fn may_take(round: &Round, job: &RoundJob) -> bool {
    round.is_live() && round.shares(job) && job.attempts.is_empty()
}

/// `others` are the latest rounds of the repository that ran a job with this identity themselves. It is asked only
/// about a job that the round would start now, so a round takes nothing that it could not have run.
///
/// The last result counts. A round takes a pass while it is fresh and has its files, and a failure only if it waited for it.
pub fn share<'a>(
    round: &Round,
    job: &RoundJob,
    others: &'a [Round],
    has_artifacts: impl Fn(&Attempt) -> bool,
    fresh_for: Option<Duration>,
    now: Timestamp,
) -> Share<'a> {
    let its_run = |other: &'a Round| other.job(&job.card.name).filter(|run| other.shares(run));
    let runs = others.iter().filter_map(its_run);
    let has_result = |run: &&RoundJob| is_final(run) && (run.state() == AttemptState::Passed || run.state().is_red());
    let last = runs.clone().filter(has_result).max_by_key(|run| run.latest().map(|attempt| attempt.id));
    let will_do = |run: &&RoundJob| {
        let Some(result) = run.latest() else { return false };
        let is_new = result.ended_at > Some(round.started_at);
        if result.state.is_red() {
            return is_new;
        }
        let is_wanted = is_fresh_result(run, fresh_for, now) && (is_new || !wants_it_anew(round, job));
        is_wanted && result.kept_bytes.is_some() && has_artifacts(result)
    };
    match last.filter(will_do) {
        Some(run) => Share::Take(run),
        None if runs.clone().any(|run| !is_final(run)) => Share::Wait,
        None => Share::Run,
    }
}

/// A person has asked for it, or it is the job that a control is to show passing or failing on today's machines.
fn wants_it_anew(round: &Round, job: &RoundJob) -> bool {
    let name = &job.card.name;
    let is_needed = || round.jobs.iter().any(|other| other.card.needs.contains(name));
    round.plan.trigger.request().is_some_and(|request| request.kind == RequestKind::RetestAll)
        || named_jobs(&round.plan).iter().any(|glob| glob.is_match(name.as_str()))
        || round.plan.subject == Subject::Control && !is_needed()
}

/// A shared run that has begun outlasts its round's cancellation, since other rounds wait for it or soon will. Where a
/// person or the operator has ended the round it stops, and the next that waits runs it.
pub fn outlasts_cancel(round: &Round, job: &RoundJob) -> bool {
    let is_meant =
        matches!(round.cancelled, Some(CancelReason::Asked(_) | CancelReason::Unwanted | CancelReason::Overdue));
    round.shares(job) && job.state().holds_a_slot() && !is_meant
}
