//! The runner's I/O: it holds the open rounds, starts what `policy::place` gives out, and ends attempts when told to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::harness::cause;
use super::history::{Ending, Harness, Hindrance};
use super::oracle::Oracle;
use super::sabotage::Sabotage;
use super::sink::Sink;
use super::site::{DEVICES, SETTINGS};
use super::storage::Storage;
use super::world::World;
use crate::engine::{self, Ledger, Milestones, RoundNews};
use crate::model::{AttemptId, AttemptState, CauseKind, Outage, OutageKind, Round, RoundId, RoundJob, Subject, Unit};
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
    pub ledger: &'a Arc<dyn Ledger>,
    pub harness: Option<Harness>,
    pub sabotage: Option<Sabotage>,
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
            let now = around.world.now;
            let touched = std::mem::take(&mut self.touched);
            let newest = self.rounds.values().flat_map(|round| &round.jobs).filter_map(RoundJob::newest);
            let mut sink = Sink {
                storage: around.storage,
                ledger: around.ledger,
                held: newest.filter(|it| it.state.holds_a_slot()).map(|attempt| attempt.id).collect(),
                stopping: &mut self.stopping,
                last_attempt: &mut self.last_attempt,
                lost_up_to: self.lost_up_to,
                sabotage: around.sabotage,
            };
            for id in touched {
                let Some(round) = self.rounds.get_mut(&id) else { continue };
                news.push(self.milestones.advance(round, &mut sink, now).unwrap());
                around.oracle.round_advances(round);
                if round.ended_at.is_some() {
                    self.rounds.remove(&id);
                }
            }
            for round in self.rounds.values_mut() {
                self.touched.extend(engine::step_inquiries(round, &mut sink, now).unwrap().then_some(round.id));
                self.touched.extend(engine::step_fail_fast(round, &mut sink, now).unwrap().then_some(round.id));
                self.touched.extend(engine::is_done_waiting(round, &sink, now).unwrap().then_some(round.id));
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
            let attempt = round.jobs[job].newest_mut().unwrap();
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
                let Some(attempt) = round.jobs[index].newest_mut().filter(|it| it.state == AttemptState::Queued) else {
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
            jobs.filter(|(_, _, job)| job.newest().is_some_and(|it| it.state == AttemptState::Running))
                .map(|(id, index, _)| (id, index)),
        );
        let Some(&(id, index)) = running.get(choice % running.len().max(1)) else { return false };
        let round = self.rounds.get_mut(&id).unwrap();
        let supplier = round.jobs[index].card.needs.first().and_then(|need| round.job(need)?.latest());
        let is_lost = |attempt: AttemptId| attempt.0 <= self.lost_up_to;
        let lacks_artifacts = supplier.is_some_and(|pass| pass.state == AttemptState::Passed && is_lost(pass.id));
        let harness = around.harness.filter(|_| round.jobs[index].card.rerun.is_some());
        let attempt = round.jobs[index].newest_mut().unwrap();
        let lacks_files = attempt.rerun.as_ref().map_or(lacks_artifacts, |rerun| is_lost(rerun.workspace.attempt));
        let mut cases = Vec::new();
        let (state, cause) = match (ending, around.oracle.fault_of(around.world, attempt.id)) {
            _ if self.stopping.remove(&attempt.id) => (AttemptState::Cancelled, None),
            _ if lacks_files => (AttemptState::Error, Some(cause(CauseKind::Other, "the files are gone"))),
            (Ending::Error, _) => (AttemptState::Error, Some(cause(CauseKind::Other, "the node died"))),
            (Ending::Network, _) => (AttemptState::Failed, Some(cause(CauseKind::Network, "no route"))),
            (Ending::Deserved, _) if harness.is_some() => {
                let harness = harness.unwrap();
                let happened = harness.run(attempt, around.oracle.content_of(around.world, attempt.id));
                cases = harness.report(&happened, attempt);
                around.oracle.cases_run(attempt.id, happened);
                around.sabotage.inspect(|sabotage| sabotage.tamper_with_report(attempt));
                (attempt.state, None)
            }
            (_, Some(fault)) if harness.is_none() => (AttemptState::Failed, Some(cause(CauseKind::Compile, fault))),
            (Ending::Flake, _) => (AttemptState::Failed, Some(cause(CauseKind::Test, "a race"))),
            (Ending::Deserved, _) => (AttemptState::Passed, None),
        };
        attempt.state = state;
        attempt.report.causes.extend(cause);
        attempt.ended_at = Some(around.world.now);
        attempt.kept_bytes = Some(1);
        around.oracle.attempt_ends(attempt);
        if around.sabotage == Some(Sabotage::CallErrorsSkipped) && state == AttemptState::Error {
            attempt.state = AttemptState::Skipped;
        }
        around.storage.save_ended_attempt(attempt, &cases);
        self.touched.insert(id);
        true
    }
}
