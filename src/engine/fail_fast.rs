//! Holds, spares and releases the jobs of a round with `fail_fast`.

use anyhow::Result;

use super::blame;
use super::sink::AttemptSink;
use crate::model::{Round, Timestamp};
use crate::policy::{self, Course};

/// Tells whether any job has changed. It runs before slots are given out, so no job starts between a failure and its
/// hold. Besides when a round advances, it is to be called when another round has changed, and as time passes.
pub fn step_fail_fast(round: &mut Round, sink: &mut impl AttemptSink, now: Timestamp) -> Result<bool> {
    let unstarted = policy::unstarted_jobs(round);
    if unstarted.is_empty() {
        return Ok(false);
    }
    let course = find_course(round, sink, now)?;
    let mut has_changed = false;
    for index in unstarted {
        let Some(attempt) = round.jobs[index].attempts.last_mut() else { continue };
        if let Some(changed) = course.applied_to(attempt, now) {
            sink.save(&changed)?;
            *attempt = changed;
            has_changed = true;
        } else if course == Course::Spare {
            sink.withdraw(attempt.id);
        }
    }
    Ok(has_changed)
}

fn find_course(round: &Round, sink: &impl AttemptSink, now: Timestamp) -> Result<Course> {
    let failures = policy::own_failures(round);
    if failures.is_empty() {
        return Ok(Course::Run);
    }
    let Some(ledger) = sink.ledger(&round.plan)? else { return Ok(Course::Run) };
    let (evidence, tip_causes) = blame::gather(&*ledger, round)?;
    let (diagnosis, _) = policy::diagnose(round, &evidence, &tip_causes);
    Ok(policy::course(&failures, &diagnosis, &evidence, now))
}
