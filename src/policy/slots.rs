//! Who starts next: slots and devices, shared fairly between rounds.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::stations::{heirs, holds_ids_of};
use crate::config::Settings;
use crate::model::{
    Attempt, AttemptState, DeviceId, ExecutorName, JobCard, Outage, OutageKind, PoolName, Round, RoundId, RoundJob,
    Subject, Timestamp, Unit, between,
};

/// A control that has waited this long takes its turn like any other job.
const CONTROL_PATIENCE: Duration = Duration::from_secs(30 * 60);

/// A waiting attempt, by its round and the index of its job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Candidate {
    pub round: RoundId,
    pub job: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// With the devices that it leases.
    Start(Vec<DeviceId>),
    /// It waits, and not merely for its turn.
    Stuck(String),
    /// It was stuck, and now only waits for its turn.
    Freed,
    /// The settings no longer have what it needs, or it has waited too long.
    Impossible(String),
}

impl Placement {
    /// Changes the waiting attempt, and tells whether there was anything to change. An impossible one is left to the
    /// caller, which ends it as an error.
    pub fn apply(self, attempt: &mut Attempt, now: Timestamp) -> bool {
        let note = match self {
            Self::Start(devices) => {
                attempt.state = AttemptState::Submitting;
                attempt.placed_at = Some(now);
                attempt.devices = devices;
                attempt.note = None;
                return true;
            }
            Self::Stuck(reason) => Some(reason),
            Self::Freed => None,
            Self::Impossible(_) => return false,
        };
        std::mem::replace(&mut attempt.note, note) != attempt.note
    }
}

/// One round's claim on one executor.
#[derive(Default)]
struct Line<'a> {
    held: usize,
    last_served: Option<Timestamp>,
    waiting: VecDeque<(usize, &'a RoundJob)>,
    yields: bool,
}

/// Candidates that merely wait for their turn, as they did before, are left out.
pub fn place<'a>(
    rounds: impl IntoIterator<Item = &'a Round>,
    settings: &Settings,
    outages: &[Outage],
    now: Timestamp,
) -> Vec<(Candidate, Placement)> {
    place_except(rounds, &BTreeSet::new(), settings, outages, now)
}

/// Like `place`, but the `held` rounds keep what they have and get nothing more.
pub fn place_except<'a>(
    rounds: impl IntoIterator<Item = &'a Round>,
    held: &BTreeSet<RoundId>,
    settings: &Settings,
    outages: &[Outage],
    now: Timestamp,
) -> Vec<(Candidate, Placement)> {
    let mut placements = Vec::new();
    let mut was_stuck = Vec::new();
    let mut executors = BTreeMap::<&ExecutorName, BTreeMap<RoundId, Line>>::new();
    let mut free: BTreeMap<_, _> =
        settings.devices.keys().map(|pool| (pool, usable(settings, outages, pool))).collect();
    let usable_count: BTreeMap<_, _> = free.iter().map(|(pool, ids)| (*pool, ids.len())).collect();
    let rounds = Vec::from_iter(rounds);
    for round in &rounds {
        let yields = yields(round, &rounds, now);
        for (index, job) in round.jobs.iter().enumerate() {
            let Some(attempt) = job.newest().filter(|attempt| attempt.round == round.id) else { continue };
            let line = executors.entry(&job.card.executor).or_default().entry(round.id).or_default();
            line.last_served = line.last_served.max(attempt.placed_at);
            line.yields = yields;
            if attempt.state.holds_a_slot() {
                line.held += 1;
                for heir in heirs(&job.card, attempt, settings) {
                    executors.entry(heir).or_default().entry(round.id).or_default().held += 1;
                }
                for (_, ids) in free.iter_mut().filter(|(pool, _)| holds_ids_of(&job.card, attempt, pool, settings)) {
                    ids.retain(|id| !attempt.devices.contains(id));
                }
            } else if attempt.state == AttemptState::Waiting
                && !attempt.is_held
                && round.cancelled.is_none()
                && !held.contains(&round.id)
            {
                match obstacle(&job.card, settings, &usable_count, outages) {
                    Some(placement) => placements.push((Candidate { round: round.id, job: index }, placement)),
                    None => {
                        line.waiting.push_back((index, job));
                        was_stuck.extend(attempt.note.is_some().then_some(Candidate { round: round.id, job: index }));
                    }
                }
            }
        }
    }
    for (name, mut lines) in executors {
        let slots = settings.executors.get(name).map_or(0, |executor| executor.slots);
        let mut open = slots.saturating_sub(lines.values().map(|line| line.held).sum());
        for line in lines.values_mut().filter(|_| open > 0) {
            // Reruns come first, since they stand between a failure and its verdict.
            line.waiting
                .make_contiguous()
                .sort_by_key(|(_, job)| (!job.is_under_inquiry(), Reverse(job.card.priority)));
        }
        // A job that needs several devices holds its pool, or jobs that need one would starve it.
        let mut reserved = BTreeSet::new();
        while open > 0 {
            let waiting = lines.iter_mut().filter(|(_, line)| !line.waiting.is_empty());
            let next = waiting.min_by_key(|(id, line)| (line.yields, line.held, line.last_served, **id));
            let Some((&round, line)) = next else { break };
            let Some((index, job)) = line.waiting.pop_front() else { break };
            let mut leased = Vec::new();
            if let Some((pool, count)) = &job.card.devices {
                match free.get_mut(pool) {
                    Some(ids) if ids.len() >= *count && !reserved.contains(pool) => leased.extend(ids.drain(..count)),
                    _ => {
                        reserved.insert(pool);
                        continue;
                    }
                }
            }
            open -= 1;
            line.held += 1;
            line.last_served = Some(now);
            placements.push((Candidate { round, job: index }, Placement::Start(leased)));
        }
    }
    was_stuck.retain(|candidate| placements.iter().all(|(placed, _)| placed != candidate));
    placements.extend(was_stuck.into_iter().map(|candidate| (candidate, Placement::Freed)));
    placements
}

/// A new control lets other jobs go first, unless it explains a failure in a round that is still open. A search
/// always does, since no blame waits for it.
fn yields(round: &Round, all: &[&Round], now: Timestamp) -> bool {
    let is_explained = |other: &&Round| {
        let has_failed = |job: &&RoundJob| job.latest().is_some_and(|it| it.state == AttemptState::Failed);
        !other.plan.subject.is_target()
            && other.plan.code().is_some_and(|code| code.base.commit == round.plan.head)
            && other.jobs.iter().filter(has_failed).any(|job| round.job(&job.card.name).is_some())
    };
    round.plan.subject == Subject::Control
        && between(round.started_at, now) < CONTROL_PATIENCE
        && (round.plan.is_search() || !all.iter().any(is_explained))
}

fn usable(settings: &Settings, outages: &[Outage], pool: &PoolName) -> Vec<DeviceId> {
    let is_out =
        |id: &DeviceId| outages.iter().any(|outage| outage.unit == Unit::Device { pool: pool.clone(), id: id.clone() });
    settings.devices[pool].ids.iter().filter(|id| !is_out(id)).cloned().collect()
}

fn obstacle(
    card: &JobCard,
    settings: &Settings,
    usable: &BTreeMap<&PoolName, usize>,
    outages: &[Outage],
) -> Option<Placement> {
    if !settings.executors.contains_key(&card.executor) {
        return Some(Placement::Impossible(format!("the settings have no executor {}", card.executor)));
    }
    let (pool, count) = card.devices.as_ref()?;
    let Some(usable) = usable.get(pool) else {
        return Some(Placement::Impossible(format!("the settings have no device pool {pool}")));
    };
    if settings.devices[pool].ids.len() < *count {
        return Some(Placement::Impossible(format!("device pool {pool} has fewer than {count} devices")));
    }
    let out = outages.iter().filter_map(|outage| match (&outage.unit, outage.kind) {
        (Unit::Device { pool: its, id }, OutageKind::Drained) if its == pool => Some(format!("{id} is drained")),
        (Unit::Device { pool: its, id }, _) if its == pool => Some(format!("{id} is quarantined by its health check")),
        _ => None,
    });
    let lack = if *usable == 0 { "no healthy device" } else { "too few healthy devices" };
    (usable < count).then(|| Placement::Stuck(format!("{lack} in pool {pool}: {}", Vec::from_iter(out).join(", "))))
}
