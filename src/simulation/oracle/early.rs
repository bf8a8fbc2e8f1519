//! What an override really covers, and what `fail_fast` must hold back and may spare.

use super::books::{Oracle, Promise};
use super::runs::TrueRun;
use super::sharing::has_no_checkout;
use crate::model::{AttemptState, Purpose, RequestKind, Round, RoundJob, between};
use crate::simulation::history::Line;
use crate::simulation::world::World;

/// The jobs that an overrider has named for the present head and target. The wider sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overridden {
    Nothing,
    Board,
    All,
}

impl Overridden {
    pub fn by(line: Line) -> Self {
        match line {
            Line::OverrideBoard => Self::Board,
            Line::OverrideAll => Self::All,
            _ => Self::Nothing,
        }
    }

    pub fn covers(self, job: &str) -> bool {
        self == Self::All || self == Self::Board && job == "board"
    }
}

impl Oracle {
    /// No job has its first start in a round whose `build` or `sign` has just failed, while nothing says whose fault
    /// that is.
    pub(super) fn check_hold(&mut self, world: &World, round: &Round, job: &RoundJob) {
        let truth = self.round(round.id);
        let Some(pull) = truth.pull.filter(|_| self.setup.fail_fast && truth.purpose == Purpose::PullRequest) else {
            return;
        };
        let request = round.plan.trigger.request().map(|request| &request.kind);
        let is_exempt = request.is_some_and(|kind| *kind == RequestKind::RetestAll || !kind.patterns().is_empty())
            || round.plan.is_tried()
            // Other rounds may be waiting for a shared job.
            || has_no_checkout(job.card.name.as_str())
            || job.attempts.len() > 1
            || !job.samples.is_empty()
            || self.cases[pull].consent.has_ever_overridden;
        let is_unexplained = |failure: &TrueRun| {
            let is_evidence = |run: &TrueRun| run.job == failure.job && run.round != round.id && run.ended_at.is_some();
            // The control of a job that needs a device may have been stuck.
            let may_be_stuck = failure.job == "sign" && self.rounds.iter().any(|it| it.purpose == Purpose::Control);
            failure.ended_at.is_some_and(|end| between(end, world.now).as_secs() < 3600)
                && !may_be_stuck
                && !self.runs.iter().any(is_evidence)
        };
        let is_required = |job: &str| match job {
            "build" => self.setup.build_is_required,
            _ => job == "sign" && self.setup.secret_job_is_required,
        };
        let mut failures = self.runs.iter().filter(|run| run.round == round.id && run.state == AttemptState::Failed);
        let slips = failures.any(|run| is_required(&run.job) && !run.is_network_failure() && is_unexplained(run));
        self.require(is_exempt || !slips, Promise::FailFastGoesByTheBlame);
    }

    /// Jobs are spared only for a failure that another run of that job has not shown.
    pub(super) fn check_spared(&mut self, round: &Round) {
        if !round.jobs.iter().any(RoundJob::is_spared) {
            return;
        }
        let is_the_changes = |failure: &TrueRun| {
            let is_alike = |run: &&TrueRun| run.job == failure.job && self.round(run.round).purpose != Purpose::Command;
            let mut others = self.runs.iter().filter(is_alike).filter(|run| run.workspace != failure.workspace);
            others.any(|run| run.ended_at.is_some() && failure.causes.iter().any(|cause| !run.causes.contains(cause)))
        };
        let mut failures = self.runs.iter().filter(|run| run.round == round.id && run.state == AttemptState::Failed);
        self.require(self.setup.fail_fast && failures.any(is_the_changes), Promise::FailFastGoesByTheBlame);
    }
}
