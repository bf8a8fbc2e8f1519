//! The runner's part: makes attempts, gives out slots and devices, and ends jobs and rounds.

use super::history::Ending;
use super::site::{Checkout, SETTINGS};
use super::{Sabotage, Simulation};
use crate::model::*;
use crate::policy::{self, Disposition, Placement, PlannedJob};

pub fn cause(kind: CauseKind, message: &str) -> Cause {
    let signature = Signature(message.into());
    Cause { kind, message: message.into(), count: 1, file: None, line: None, signature, log_line: None }
}

impl Simulation {
    fn round_mut(&mut self, id: RoundId) -> &mut Round {
        let of_pulls = self.rows.iter_mut().flat_map(|row| &mut row.rounds);
        of_pulls.chain(&mut self.controls).find(|round| round.id == id).unwrap()
    }

    pub fn open_rounds(&self) -> impl Iterator<Item = &Round> {
        let of_pulls = self.rows.iter().flat_map(|row| &row.rounds);
        of_pulls.chain(&self.controls).filter(|round| round.ended_at.is_none())
    }

    fn attempt(&mut self, round: RoundId, state: AttemptState) -> Attempt {
        self.attempts += 1;
        Attempt { id: AttemptId(self.attempts), ..Attempt::new(round, state, None, self.world.now) }
    }

    pub fn open_round(&mut self, plan: Plan, checkout: Checkout, entries: Vec<PlannedJob>) {
        let id = self.oracle.round_opens(&self.world, &plan, checkout);
        let mut jobs = Vec::new();
        for PlannedJob { card, disposition, .. } in entries {
            let attempts = match disposition {
                Disposition::Run => Vec::new(),
                Disposition::Keep(attempts) => {
                    self.reached.insert("a kept result");
                    attempts
                }
                Disposition::Skip => vec![self.attempt(id, AttemptState::Skipped)],
                Disposition::Block(_) => vec![self.attempt(id, AttemptState::Blocked)],
            };
            jobs.push(RoundJob { card, attempts });
        }
        let (started_at, tally) = (self.world.now, Tally::default());
        let round = Round { id, plan, started_at, ended_at: None, cancelled: None, tally, jobs };
        checkout.change.map_or(&mut self.controls, |(pull, _)| &mut self.rows[pull].rounds).push(round);
    }

    pub fn schedule(&mut self) {
        let now = self.world.now;
        for id in Vec::from_iter(self.open_rounds().map(|round| round.id)) {
            let round = self.round_mut(id);
            let latest = round.jobs.iter_mut().filter_map(|job| job.attempts.last_mut());
            for attempt in latest.filter(|attempt| round.cancelled.is_some() && attempt.state == AttemptState::Waiting)
            {
                (attempt.state, attempt.ended_at) = (AttemptState::Cancelled, Some(now));
            }
            while let steps @ [_, ..] = &policy::next_steps(self.round_mut(id))[..] {
                for step in steps {
                    let attempt = self.attempt(id, step.state);
                    self.round_mut(id).jobs[step.job].attempts.push(attempt);
                }
            }
            let round = self.round_mut(id);
            round.ended_at = round.jobs.iter().all(policy::is_final).then_some(now);
        }
        let outage = |id: &DeviceId| Outage {
            unit: Unit::Device { pool: "boards".into(), id: id.clone() },
            kind: OutageKind::Quarantined,
            reason: String::new(),
            at: now,
        };
        let outages = Vec::from_iter(self.sick_devices.iter().map(outage));
        let is_shown = |round: &&Round| self.sabotage != Some(Sabotage::HideCancelledRounds) || round.is_live();
        for (candidate, placement) in policy::place(self.open_rounds().filter(is_shown), &SETTINGS, &outages, now) {
            let Placement::Start(devices) = placement else {
                self.reached.insert("a job without healthy devices");
                continue;
            };
            let job = &mut self.round_mut(candidate.round).jobs[candidate.job];
            let (name, attempt) = (job.card.name.clone(), job.attempts.last_mut().unwrap());
            (attempt.state, attempt.placed_at, attempt.devices) = (AttemptState::Running, Some(now), devices);
            let attempt = attempt.clone();
            self.oracle.attempt_starts(name, &attempt, &self.sick_devices);
        }
    }

    /// False if nothing runs.
    pub fn end_attempt(&mut self, choice: usize, ending: Ending) -> bool {
        let jobs = self.open_rounds().flat_map(|round| round.jobs.iter().enumerate().map(move |job| (round.id, job)));
        let running = jobs.filter(|(_, (_, job))| job.state() == AttemptState::Running);
        let running = Vec::from_iter(running.map(|(round, (index, _))| (round, index)));
        let Some(&(id, index)) = running.get(choice % running.len().max(1)) else { return false };
        let (now, checkout, sabotage) = (self.world.now, self.oracle.checkout(id), self.sabotage);
        let round = self.round_mut(id);
        let job = &mut round.jobs[index];
        let (state, cause) = match (ending, checkout.fault(job.card.name.as_str())) {
            // Now and then a job ends by itself before its cancellation reaches it.
            _ if round.cancelled.is_some() && choice < 4 => (AttemptState::Cancelled, None),
            (Ending::Error, _) => (AttemptState::Error, Some(cause(CauseKind::Other, "lost"))),
            (Ending::Network, _) => (AttemptState::Failed, Some(cause(CauseKind::Network, "no route"))),
            (_, Some(fault)) => (AttemptState::Failed, Some(cause(CauseKind::Compile, fault))),
            (Ending::Flake, None) => (AttemptState::Failed, Some(cause(CauseKind::Test, "flake"))),
            (Ending::Deserved, None) => (AttemptState::Passed, None),
        };
        let attempt = job.attempts.last_mut().unwrap();
        (attempt.state, attempt.ended_at, attempt.kept_bytes) = (state, Some(now), Some(1));
        attempt.report.causes.extend(cause);
        let truth = attempt.clone();
        if sabotage == Some(Sabotage::CallErrorsSkipped) && state == AttemptState::Error {
            attempt.state = AttemptState::Skipped;
        }
        self.oracle.attempt_ends(&truth);
        self.schedule();
        true
    }
}
