//! Whether a job that passed after a failure had the right to, by what really ran in its workspace.

use super::books::{Oracle, Promise};
use super::runs::TrueRun;
use crate::model::{Attempt, AttemptId, AttemptState, Purpose, Round};
use crate::simulation::code::Content;
use crate::simulation::harness::{Happened, KERNEL, RACY};
use crate::simulation::world::World;

impl Oracle {
    pub(super) fn run(&self, attempt: AttemptId) -> &TrueRun {
        self.runs.iter().rfind(|run| run.id == attempt).unwrap()
    }

    /// Of the code that an attempt has before it.
    pub fn content_of(&self, world: &World, attempt: AttemptId) -> Content {
        world.objects.content(self.run(attempt).commit)
    }

    pub fn cases_run(&mut self, attempt: AttemptId, happened: Happened) {
        self.runs.iter_mut().rfind(|run| run.id == attempt).unwrap().happened = happened;
    }

    pub fn round_advances(&mut self, round: &Round) {
        self.check_spared(round);
        self.rounds[round.id.0 as usize - 1].is_over = round.ended_at.is_some();
        self.check_foreign_passes(round);
        let own = round.jobs.iter().filter_map(|job| job.latest()).filter(|attempt| attempt.round == round.id);
        for pass in own.filter(|attempt| attempt.state == AttemptState::Passed && attempt.rerun.is_some()) {
            self.check_excuse(pass);
        }
    }

    fn check_excuse(&mut self, pass: &Attempt) {
        let built = self.run(pass.workspace().attempt);
        let runs = || self.runs.iter().filter(|run| run.workspace == built.id).map(|run| &run.happened);
        let has_passed = |case: &&str| runs().any(|run| run.passed.contains(case));
        let hides_nothing = [RACY, KERNEL].iter().all(has_passed) && runs().any(|run| run.has_run_later_step);
        let are_the_targets = runs().flat_map(|run| &run.failed).all(|case| self.has_flaked_on_target(case, built));
        self.require(hides_nothing, Promise::ExcusesHideNothing);
        self.require(are_the_targets, Promise::OnlyTheTargetsFlakesAreExcused);
    }

    /// Whether the case has failed and passed under one set of conditions on the target of the run that failed.
    /// The commit that a merge made is not yet the target to itself.
    pub(super) fn has_flaked_on_target(&self, case: &str, failed: &TrueRun) -> bool {
        let its = self.round(failed.round);
        let on_target = self.runs.iter().filter(|run| {
            let builder = self.round(self.run(run.workspace).round);
            let is_own = its.purpose == Purpose::Merged && run.workspace == failed.workspace;
            matches!(builder.purpose, Purpose::Control | Purpose::Merged | Purpose::Schedule)
                && builder.target == its.target
                && !is_own
        });
        on_target.clone().filter(|run| run.happened.failed.contains(&case)).any(|failure| {
            on_target.clone().any(|run| run.conditions == failure.conditions && run.happened.passed.contains(&case))
        })
    }
}
