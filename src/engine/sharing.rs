//! Gives a round the results of the shared jobs that other rounds have run, and has it wait for those that they run.

use anyhow::Result;

use super::sink::AttemptSink;
use crate::model::{Attempt, AttemptState, Round, Timestamp};
use crate::policy::{self, Next, Share};

enum Step {
    Own(Next),
    /// The job at this index gets these attempts of another round.
    Take(usize, Vec<Attempt>),
}

/// Takes the results that are there, and gives the steps that are left for the round itself.
pub(super) fn own_steps(round: &mut Round, sink: &mut impl AttemptSink, now: Timestamp) -> Result<Vec<Next>> {
    let mut own = Vec::new();
    while own.is_empty() {
        let steps = steps(round, sink, now)?;
        if steps.is_empty() {
            break;
        }
        for step in steps {
            match step {
                Step::Own(next) => own.push(next),
                Step::Take(index, attempts) => {
                    round.jobs[index].attempts = attempts;
                    sink.keep(round.id, &round.jobs[index])?;
                }
            }
        }
    }
    Ok(own)
}

/// Whether a round that waited for another's run is to be advanced. It is to be asked when any round has changed.
pub fn is_done_waiting(round: &Round, sink: &impl AttemptSink, now: Timestamp) -> Result<bool> {
    Ok(round.jobs.iter().any(|job| policy::may_take(round, job)) && !steps(round, sink, now)?.is_empty())
}

fn steps(round: &Round, sink: &impl AttemptSink, now: Timestamp) -> Result<Vec<Step>> {
    let steps = policy::next_steps(round).into_iter().map(|next| step(round, next, sink, now).transpose());
    steps.flatten().collect()
}

/// Absent while the job waits for another round.
fn step(round: &Round, next: Next, sink: &impl AttemptSink, now: Timestamp) -> Result<Option<Step>> {
    let job = &round.jobs[next.job];
    if next.state != AttemptState::Waiting || !policy::may_take(round, job) {
        return Ok(Some(Step::Own(next)));
    }
    let others = sink.rounds_that_ran(&round.plan, &job.card.inputs)?;
    let fresh_for = sink.fresh_for(&round.plan)?;
    Ok(match policy::share(round, job, &others, |pass| sink.has_artifacts(pass), fresh_for, now) {
        Share::Run => Some(Step::Own(next)),
        Share::Wait => None,
        Share::Take(run) => Some(Step::Take(next.job, run.attempts.clone())),
    })
}
