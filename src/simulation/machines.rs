//! The runner's I/O: it holds the open rounds, starts what `policy::place` gives out, and ends attempts when told to.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::history::{Ending, Hindrance};
use super::oracle::Oracle;
use super::sabotage::Sabotage;
use super::site::{DEVICES, SETTINGS};
use super::storage::Storage;
use super::world::World;
use crate::engine::{AttemptSink, Milestones, RoundNews};
use crate::model::{
    Attempt, AttemptId, AttemptState, Cause, CauseKind, JobName, Outage, OutageKind, Round, RoundId, RoundJob,
    Signature, Subject, Timestamp, Unit,
};
use crate::policy::{self, Candidate};

#[derive(Default)]
pub struct Machines {
    pub rounds: BTreeMap<RoundId, Round>,
    /// The rounds in which something has changed.
    pub touched: BTreeSet<RoundId>,
    pub milestones: Milestones,
    /// The attempts up to this one have lost their artifacts.
    pub lost_up_to: u64,
    pub last_attempt: u64,
    /// A stopped attempt runs on until it is ended.
    stopping: BTreeSet<AttemptId>,
}

/// What the machines work with.
pub struct Surroundings<'a> {
    pub world: &'a World,
    pub oracle: &'a mut Oracle,
    pub storage: &'a dyn Storage,
    pub sabotage: Option<Sabotage>,
}

struct Sink<'a> {
    storage: &'a dyn Storage,
    held: Vec<AttemptId>,
    stopping: &'a mut BTreeSet<AttemptId>,
    last_attempt: &'a mut u64,
}

impl AttemptSink for Sink<'_> {
    fn add(&mut self, job: &JobName, attempt: Attempt) -> Result<Attempt> {
        let attempt = self.storage.add_attempt(job, attempt);
        *self.last_attempt = attempt.id.0;
        Ok(attempt)
    }

    fn save(&mut self, attempt: &Attempt) -> Result<()> {
        self.storage.save_attempt(attempt);
        Ok(())
    }

    fn stop(&mut self, attempt: AttemptId) -> bool {
        let is_held = self.held.contains(&attempt);
        self.stopping.extend(is_held.then_some(attempt));
        is_held
    }

    fn end(&mut self, round: &Round, now: Timestamp) -> Result<()> {
        self.storage.end_round(round, now);
        Ok(())
    }
}

fn cause(kind: CauseKind, message: &str) -> Cause {
    let signature = Signature(message.into());
    Cause { kind, message: message.into(), count: 1, file: None, line: None, signature, log_line: None }
}

fn outages(world: &World) -> Vec<Outage> {
    let sick = (0..DEVICES.len()).filter(|index| world.has(Hindrance::Device(*index)));
    let unit = |index: usize| Unit::Device { pool: "boards".into(), id: DEVICES[index].into() };
    sick.map(|index| Outage { unit: unit(index), kind: OutageKind::Drained, reason: String::new(), at: world.now })
        .collect()
}

fn never_starts(world: &World, round: &Round, job: &RoundJob) -> bool {
    let Subject::Pull(number) = round.plan.subject else { return false };
    job.card.name.as_str() == "build" && world.has(Hindrance::NeverStarts(number.0 as usize))
}

impl Machines {
    /// Does all that can be done without an attempt ending, and gives the news.
    pub fn move_along(&mut self, around: &mut Surroundings) -> Vec<RoundNews> {
        let mut news = Vec::new();
        while !self.touched.is_empty() {
            for id in std::mem::take(&mut self.touched) {
                let Some(round) = self.rounds.get_mut(&id) else { continue };
                let held = round.jobs.iter().filter_map(RoundJob::latest).filter(|it| it.state.holds_a_slot());
                let held = held.map(|attempt| attempt.id).collect();
                let mut sink = Sink {
                    storage: around.storage,
                    held,
                    stopping: &mut self.stopping,
                    last_attempt: &mut self.last_attempt,
                };
                news.push(self.milestones.advance(round, &mut sink, around.world.now).unwrap());
                if round.ended_at.is_some() {
                    self.rounds.remove(&id);
                    around.oracle.round_ends(id);
                }
            }
            self.place(around);
            self.start_or_drop_queued(around);
        }
        news
    }

    fn place(&mut self, around: &mut Surroundings) {
        let is_hidden =
            |round: &Round| around.sabotage == Some(Sabotage::HideCancelledRounds) && round.cancelled.is_some();
        let rounds = self.rounds.values().filter(|round| !is_hidden(round));
        for (Candidate { round, job }, placement) in
            policy::place(rounds, &SETTINGS, &outages(around.world), around.world.now)
        {
            let round = self.rounds.get_mut(&round).unwrap();
            let attempt = round.jobs[job].attempts.last_mut().unwrap();
            if !placement.apply(attempt, around.world.now) {
                continue;
            }
            let is_submitted = attempt.state == AttemptState::Submitting;
            if is_submitted {
                attempt.state = AttemptState::Queued;
            }
            around.storage.save_attempt(attempt);
            self.touched.insert(round.id);
            if is_submitted {
                around.oracle.attempt_starts(around.world, round, job);
            }
        }
    }

    fn start_or_drop_queued(&mut self, around: &mut Surroundings) {
        let now = around.world.now;
        for round in self.rounds.values_mut() {
            for index in 0..round.jobs.len() {
                let is_jammed = never_starts(around.world, round, &round.jobs[index]);
                let Some(attempt) = round.jobs[index].attempts.last_mut().filter(|it| it.state == AttemptState::Queued)
                else {
                    continue;
                };
                if self.stopping.remove(&attempt.id) {
                    attempt.state = AttemptState::Cancelled;
                    attempt.ended_at = Some(now);
                    around.oracle.attempt_ends(attempt);
                } else if is_jammed {
                    continue;
                } else {
                    attempt.state = AttemptState::Running;
                    attempt.started_at = Some(now);
                }
                around.storage.save_attempt(attempt);
                self.touched.insert(round.id);
            }
        }
    }

    /// Ends the running attempt that `choice` picks. False if none runs.
    pub fn end_attempt(&mut self, choice: usize, ending: Ending, around: &mut Surroundings) -> bool {
        let jobs = self
            .rounds
            .values()
            .flat_map(|round| round.jobs.iter().enumerate().map(|(index, job)| (round.id, index, job)));
        let running = Vec::from_iter(
            jobs.filter(|(_, _, job)| job.state() == AttemptState::Running).map(|(id, index, _)| (id, index)),
        );
        let Some(&(id, index)) = running.get(choice % running.len().max(1)) else { return false };
        let round = self.rounds.get_mut(&id).unwrap();
        let supplier = round.jobs[index].card.needs.first().and_then(|need| round.job(need)?.latest());
        let lacks_artifacts =
            supplier.is_some_and(|pass| pass.state == AttemptState::Passed && pass.id.0 <= self.lost_up_to);
        let attempt = round.jobs[index].attempts.last_mut().unwrap();
        let (state, cause) = match (ending, around.oracle.fault_of(around.world, attempt.id)) {
            _ if self.stopping.remove(&attempt.id) => (AttemptState::Cancelled, None),
            _ if lacks_artifacts => (AttemptState::Error, Some(cause(CauseKind::Other, "the artifacts are gone"))),
            (Ending::Error, _) => (AttemptState::Error, Some(cause(CauseKind::Other, "the node died"))),
            (Ending::Network, _) => (AttemptState::Failed, Some(cause(CauseKind::Network, "no route"))),
            (_, Some(fault)) => (AttemptState::Failed, Some(cause(CauseKind::Compile, fault))),
            (Ending::Flake, None) => (AttemptState::Failed, Some(cause(CauseKind::Test, "a race"))),
            (Ending::Deserved, None) => (AttemptState::Passed, None),
        };
        attempt.state = state;
        attempt.report.causes.extend(cause);
        attempt.ended_at = Some(around.world.now);
        attempt.kept_bytes = Some(1);
        around.oracle.attempt_ends(attempt);
        if around.sabotage == Some(Sabotage::CallErrorsSkipped) && state == AttemptState::Error {
            attempt.state = AttemptState::Skipped;
        }
        around.storage.save_attempt(attempt);
        self.touched.insert(id);
        true
    }
}
