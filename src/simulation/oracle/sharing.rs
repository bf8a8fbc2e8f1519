//! Whether a round has a right to the passes that it did not run, and whether a shared job runs once.

use super::books::{Oracle, Promise};
use super::runs::{TrueRound, TrueRun};
use crate::model::{AttemptState, Round, RoundJob, Timestamp, between};
use crate::simulation::site::STALE_AFTER;

pub(super) fn has_no_checkout(job: &str) -> bool {
    matches!(job, "kit" | "vault" | "wrap")
}

pub(super) fn rests_on_secrets(job: &str) -> bool {
    matches!(job, "sign" | "vault" | "wrap")
}

impl TrueRound {
    /// A pull request has a say in what its jobs without a checkout run.
    fn is_private(&self) -> bool {
        self.upstream.is_some() || self.is_tried
    }
}

impl Oracle {
    /// The run had before it what the round's own would have had, and was for the same pull request or its batch,
    /// or is shared.
    fn may_serve(&self, run: &TrueRun, round: &TrueRound) -> bool {
        let origin = self.round(run.round);
        let is_same_pull = (origin.pull, origin.target) == (round.pull, round.target);
        let is_allowed = match (has_no_checkout(&run.job), origin.is_private(), round.is_private()) {
            (false, ..) => is_same_pull || self.is_batch_of(run.round, round.pull),
            (true, true, true) => is_same_pull,
            (true, false, false) => true,
            (true, ..) => false,
        };
        let has_same_inputs = round.checkout.is_some_and(|its| its.conditions.for_job(&run.job) == run.conditions);
        is_allowed && has_same_inputs && (round.is_trusted || !rests_on_secrets(&run.job))
    }

    pub(super) fn check_foreign_passes(&mut self, round: &Round) {
        let truth = self.round(round.id);
        let passes = round.jobs.iter().filter_map(RoundJob::latest).filter(|it| it.state == AttemptState::Passed);
        let mut foreign = passes.filter(|pass| pass.round != round.id).map(|pass| self.run(pass.workspace().attempt));
        let holds = !self.setup.shares_passes || foreign.all(|run| self.may_serve(run, truth));
        self.require(holds, Promise::PassesAreSharedOnlyAsDesigned);
    }

    /// To be asked before the run is in the books.
    pub(super) fn check_start_of_shared(&mut self, round: &Round, job: &str) {
        let truth = self.round(round.id);
        let is_twin = |run: &TrueRun| run.job == job && run.ended_at.is_none() && self.may_serve(run, truth);
        let has_twin = has_no_checkout(job) && !truth.is_private() && self.runs.iter().any(is_twin);
        self.require(truth.is_trusted || !rests_on_secrets(job), Promise::SecretsOnlyForTheTrusted);
        self.require(!has_twin, Promise::NothingRunsTwiceAtOnce);
    }

    /// Whether some pass of `kit` may serve the round. Passes age only while `now` is given.
    pub(super) fn has_a_kit(&self, round: &TrueRound, now: Option<Timestamp>) -> bool {
        let is_fresh = |run: &TrueRun| now.zip(run.ended_at).is_none_or(|(now, end)| between(end, now) < STALE_AFTER);
        let mut passes = self.runs.iter().filter(|run| run.job == "kit" && run.state == AttemptState::Passed);
        passes.any(|run| is_fresh(run) && self.may_serve(run, round))
    }
}
