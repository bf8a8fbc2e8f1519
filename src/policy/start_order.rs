//! Which of a round's jobs start first: those that history says are likeliest to fail soonest.

use std::collections::HashMap;
use std::time::Duration;

use super::selection::{Disposition, PlannedJob};
use crate::model::{JobName, JobOutcome, PullNumber};

/// The order goes by this many of a branch's latest rounds, and by this many of the pull request's own.
pub const BRANCH_ROUNDS_FOR_ORDER: usize = 40;
pub const OWN_ROUNDS_FOR_ORDER: usize = 5;

/// No failure counts as quicker than this, which is about what it takes to start a job.
const QUICKEST: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Past {
    runs: u32,
    failures: u32,
    /// Of all the failures together.
    time_to_fail: Duration,
    /// Its last result for this pull request is a failure.
    is_own_failure: bool,
}

impl Past {
    /// The rate of failures, over the seconds that one takes.
    fn hazard(&self) -> f64 {
        let time_to_fail = (self.time_to_fail / self.failures).max(QUICKEST);
        f64::from(self.failures) / f64::from(self.runs) / time_to_fail.as_secs_f64()
    }
}

/// Gives the required jobs that have failed before their priorities: the pull request's own last failures first, and
/// then by hazard. A need gets the highest of all that wait for it. Other jobs keep the job file's order.
/// `history` is oldest first.
pub fn prioritise(planned: &mut [PlannedJob], history: &[JobOutcome], pull: Option<PullNumber>) {
    let mut pasts = HashMap::<&JobName, Past>::new();
    for outcome in history {
        let past = pasts.entry(&outcome.job).or_default();
        past.runs += 1;
        if outcome.has_failed {
            past.failures += 1;
            past.time_to_fail += outcome.took;
        }
        if pull.is_some() && outcome.pull == pull {
            past.is_own_failure = outcome.has_failed;
        }
    }
    let jobs = Vec::from_iter(planned.iter().map(|it| it.job));
    let can_fail = planned.iter().enumerate().filter(|(_, it)| it.job.required && it.disposition == Disposition::Run);
    let mut suspects = Vec::from_iter(can_fail.filter_map(|(index, it)| Some((index, pasts.get(&it.job.name)?))));
    suspects.retain(|(_, past)| past.failures > 0);
    suspects.sort_by(|(_, a), (_, b)| b.is_own_failure.cmp(&a.is_own_failure).then(b.hazard().total_cmp(&a.hazard())));

    let index_of: HashMap<_, _> = jobs.iter().enumerate().map(|(index, job)| (&job.name, index)).collect();
    for ((suspect, _), priority) in suspects.iter().zip((1..=suspects.len()).rev()) {
        let mut open = vec![*suspect];
        while let Some(index) = open.pop() {
            if planned[index].card.priority == 0 {
                planned[index].card.priority = priority;
                open.extend(jobs[index].needs.iter().filter_map(|need| index_of.get(need).copied()));
            }
        }
    }
}
