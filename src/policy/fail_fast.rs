//! `fail_fast`: what becomes of the jobs that have not started, once a required one has failed.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::evidence::Evidence;
use super::round::{gets_second_chance, is_stuck};
use super::verdict::gating_jobs;
use crate::model::{
    Attempt, AttemptState, Blame, BlamedCause, Diagnosis, JobName, Round, RoundJob, Timestamp, Unsettled, later,
};

/// How long a failure holds jobs, beyond the time that its job took and that its control will take too.
const HOLD_PATIENCE: Duration = Duration::from_secs(3600);

const SPARED: &str = "spared by fail_fast, since a failure is blamed on this pull request; a retest runs it";

/// What the jobs that have not started are to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    Run,
    Hold,
    Spare,
}

/// The indices of the jobs that `fail_fast` may still act on. Second attempts and reruns are never among them.
pub fn unstarted_jobs(round: &Round) -> Vec<usize> {
    let is_unstarted = |job: &RoundJob| match &job.attempts[..] {
        [only] if only.state == AttemptState::Cancelled => !only.is_held,
        [only] => matches!(only.state, AttemptState::Waiting | AttemptState::Submitting | AttemptState::Queued),
        _ => false,
    };
    // Other rounds may be waiting for a shared job.
    let is_its_own = |job| is_unstarted(job) && !round.shares(job);
    let applies = round.plan.fail_fast && round.is_live();
    (0..round.jobs.len()).filter(|index| applies && is_its_own(&round.jobs[*index])).collect()
}

/// The gating jobs that have failed in this very round, those under inquiry too. A failure that was kept from an
/// earlier round holds nothing, since this one was started in spite of it.
pub fn own_failures(round: &Round) -> Vec<&RoundJob> {
    let has_failed = |attempt: &Attempt| attempt.state == AttemptState::Failed && attempt.round == round.id;
    let mut jobs = gating_jobs(round);
    jobs.retain(|job| job.latest().is_some_and(has_failed) && !gets_second_chance(job));
    jobs
}

/// Jobs are spared if one of the `failures` is the change's, and held while that may still turn out so.
pub fn course(
    failures: &[&RoundJob],
    diagnosis: &Diagnosis,
    evidence: &HashMap<JobName, Evidence>,
    now: Timestamp,
) -> Course {
    let jobs_with = |is_it: fn(&Blame) -> bool| {
        let causes = diagnosis.causes.iter().filter(|blamed| is_it(&blamed.blame));
        BTreeSet::from_iter(causes.flat_map(|blamed: &BlamedCause| &blamed.jobs))
    };
    let at_fault = jobs_with(|blame| matches!(blame, Blame::Change { .. }));
    let pending = jobs_with(|blame| matches!(blame, Blame::Unknown { why: Unsettled::ControlPending }));
    let is_control_stuck = evidence.values().filter_map(Evidence::plain_result).any(|control| is_stuck(&control.job));
    let awaits_blame = |job: &&RoundJob| {
        let is_open = job.is_under_inquiry() || pending.contains(&job.card.name);
        is_open && job.latest().and_then(hold_ends_at).is_some_and(|at| now < at)
    };
    if failures.iter().any(|job| at_fault.contains(&job.card.name)) {
        Course::Spare
    } else if !is_control_stuck && failures.iter().any(awaits_blame) {
        Course::Hold
    } else {
        Course::Run
    }
}

fn hold_ends_at(failure: &Attempt) -> Option<Timestamp> {
    Some(later(failure.ended_at?, HOLD_PATIENCE + failure.run_time().unwrap_or_default()))
}

impl Course {
    /// What becomes of an unstarted job's attempt. Absent if it stays as it is, as one does that an executor has.
    pub fn applied_to(self, attempt: &Attempt, now: Timestamp) -> Option<Attempt> {
        match (self, attempt.state, attempt.is_held) {
            (Self::Spare, AttemptState::Waiting, _) | (_, AttemptState::Cancelled, false) => Some(Attempt {
                state: AttemptState::Cancelled,
                ended_at: Some(now),
                note: Some(SPARED.into()),
                is_held: true,
                ..attempt.clone()
            }),
            (Self::Hold, AttemptState::Waiting, false) => {
                Some(Attempt { is_held: true, note: None, ..attempt.clone() })
            }
            // Its `queue_timeout` counts from now.
            (Self::Run, AttemptState::Waiting, true) => {
                Some(Attempt { is_held: false, created_at: now, ..attempt.clone() })
            }
            _ => None,
        }
    }
}
