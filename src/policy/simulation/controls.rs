//! Starts the controls that `diagnose` asks for, and those that ask whether a moved target is mended.

use std::collections::HashMap;

use super::Simulation;
use super::site::{self, Checkout};
use super::world::REPO;
use crate::model::*;
use crate::policy::{self, ControlResult, Evidence, JobSelection};

impl Simulation {
    fn trials(&self, inputs: &Inputs) -> Vec<ControlResult> {
        let jobs = self.controls.iter().flat_map(|round| round.jobs.iter().map(|job| (round.id, job)));
        jobs.filter(|(_, job)| job.card.inputs == *inputs)
            .map(|(round, job)| ControlResult { round, job: job.clone() })
            .collect()
    }

    pub fn is_mended(&self, pull: usize) -> bool {
        let probe = self.rows[pull].record.probe.as_ref();
        probe.is_some_and(|probe| probe.controls.iter().all(|inputs| policy::is_mended(&self.trials(inputs))))
    }

    /// Tells whether the record has a new probe.
    pub fn explain(&mut self, pull: usize, snapshot: &Snapshot) -> bool {
        let row = &self.rows[pull];
        let Some(standing) = row.standing.as_ref().filter(|_| snapshot.pull.state == PullState::Open) else {
            return false;
        };
        let Some(round) = row.rounds.iter().find(|round| Some(round.id) == standing.round) else { return false };
        let (round, has_failed) = (policy::counted_round(round, &row.rounds), standing.verdict == Verdict::Failed);
        let is_settled = !matches!(policy::of_jobs(&round), Verdict::Running | Verdict::Cancelled(_));
        let Some(code) = round.plan.code().filter(|_| is_settled) else { return false };
        let mut evidence = HashMap::new();
        for job in policy::suspects(&round) {
            let mut known = Evidence::default();
            let (control, _) = known.experiments(&job.card, code);
            known.trials.insert(control.inputs.clone(), self.trials(&control.inputs));
            evidence.insert(job.card.name.clone(), known);
        }
        let (diagnosis, wanted) = policy::diagnose(&round, &evidence);
        let base = self.oracle.base(round.id);
        for cause in &diagnosis.causes {
            self.reached.insert(cause.blame.kind());
            self.oracle.bot_blames(round.id, cause);
        }
        for experiment in wanted {
            if policy::usable_result(&self.trials(&experiment.inputs)).is_none() {
                self.control(base, &experiment.job);
            }
        }
        let (blocked, tip) = (policy::blocked_jobs(&diagnosis), self.oracle.seen_tip(pull));
        let is_asked = |probe: &Probe| probe.round == round.id && probe.tip == tip.sha();
        if !has_failed
            || blocked.is_empty()
            || tip == base.tip
            || self.rows[pull].record.probe.as_ref().is_some_and(is_asked)
        {
            return false;
        }
        let moved = Checkout { tip, dependency: self.world.dependency_tip(), ..base };
        let controls = blocked.into_iter().filter_map(|job| self.control(moved, job)).collect();
        self.rows[pull].record.probe = Some(Probe { round: round.id, tip: tip.sha(), at: self.world.now, controls });
        true
    }

    /// Opens a control unless there is one. Returns the job's inputs, unless the job file is broken.
    fn control(&mut self, checkout: Checkout, name: &JobName) -> Option<Inputs> {
        let (branch, basis) = (checkout.target.branch(), checkout.basis(checkout.dependency));
        let plan = Plan::of_trusted(Some(REPO), Subject::Control, &branch, &checkout.tip.sha(), basis, 0);
        let jobs =
            policy::with_needs(site::jobs(&self.setup), |job| job.name == *name, |need| !need.artifacts.is_empty());
        let entries = JobSelection::plain(&plan, self.world.now).select(&jobs);
        let inputs = entries.iter().find(|entry| entry.card.name == *name)?.card.inputs.clone();
        if policy::usable_result(&self.trials(&inputs)).is_none() {
            self.open_round(plan, checkout, entries);
        }
        Some(inputs)
    }
}
