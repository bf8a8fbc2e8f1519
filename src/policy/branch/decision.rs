//! From all that is known of a branch to what is to be done on it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::record::BranchRecord;
use super::schedule::{firings, scheduled_names};
use super::situation::{BranchEffect, BranchSituation, Errand};
use super::{controls, health, queue};
use crate::model::{Alias, AttemptState, CancelReason, JobName, Purpose, Round, Timestamp, later};
use crate::policy::round::{idle_since, is_final};

/// A round on the branch of which nothing has run for this long is given up, unless a blame waits for it.
const OVERDUE_AFTER: Duration = Duration::from_secs(2 * 86400);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BranchDecision {
    pub record: BranchRecord,
    pub effects: Vec<BranchEffect>,
    /// The jobs that each `Errand::Schedule` is to start.
    pub due_jobs: BTreeMap<BTreeSet<Alias>, Vec<JobName>>,
    /// When time alone will change the decision.
    pub wake_at: Option<Timestamp>,
}

/// Decides all that is to be done on a branch. Like `decide`, it goes by state alone, and may be asked at any time.
///
/// It guarantees that:
/// - one pull request has the turn, and only that one is merged;
/// - the turn never waits without a deadline, and whoever loses it is given a reason and comes back by itself;
/// - a control is started only while someone waits for it, and once for all who do;
/// - each scheduled job runs whether or not another is stuck;
/// - every pull request whose decision this one changes is woken.
pub fn decide_branch(situation: &BranchSituation, record: &BranchRecord) -> BranchDecision {
    let mut record = record.clone();
    let mut effects = Vec::new();
    let mut times = Vec::from_iter(queue::advance(situation, &mut record, &mut effects));
    let mut awaited = controls::advance(situation, &mut record, &mut effects);
    times.extend(controls::next_look(situation));
    times.extend(health::advance(situation, &mut record, &mut effects, &mut awaited));
    let firings = firings(situation, &mut record);
    effects.extend(firings.due.keys().map(|dependencies| BranchEffect::Run(Errand::Schedule(dependencies.clone()))));
    times.extend(firings.next_at);
    let live = situation.open_rounds.iter().filter(|round| round.is_live() && !record.batching.awaits(round));
    for round in live.filter(|round| !awaited.contains(&round.id) || round.plan.purpose() != Purpose::Control) {
        let overdue_at = later(idle_since(round, &round.jobs).unwrap_or(situation.now), OVERDUE_AFTER);
        if is_unwanted(situation, round) {
            effects.push(BranchEffect::Cancel(round.id, CancelReason::Unwanted));
        } else if overdue_at <= situation.now {
            effects.push(BranchEffect::Cancel(round.id, CancelReason::Overdue));
        } else {
            times.push(overdue_at);
        }
    }
    BranchDecision { record, effects, due_jobs: firings.due, wake_at: times.into_iter().min() }
}

/// A control that has begun runs on although nobody waits for it, since the next failure may need it.
fn is_unwanted(situation: &BranchSituation, round: &Round) -> bool {
    match (round.plan.purpose(), situation.jobs) {
        (Purpose::Control, _) => {
            round.jobs.iter().all(|job| job.attempts.iter().all(|it| it.state == AttemptState::Waiting))
        }
        (Purpose::Schedule, Some(jobs)) => {
            let scheduled = scheduled_names(jobs);
            let mut left = round.jobs.iter().filter(|job| !is_final(job)).peekable();
            left.peek().is_some() && left.all(|job| !scheduled.contains(&job.card.name))
        }
        _ => false,
    }
}
