//! What a pull request has earned, worked out from the runs that really took place.

use super::books::{Oracle, Seen};
use super::early::Overridden;
use super::runs::{Conditions, SeenLabels, TrueRound, TrueRun};
use crate::model::{AttemptState, Purpose, Timestamp, between};
use crate::simulation::code::Commit;
use crate::simulation::history::{Flavour, Version};
use crate::simulation::site::STALE_AFTER;
use crate::simulation::world::World;

impl Oracle {
    /// The job file that counts for a branch at `tip`.
    pub(super) fn jobs_at(&self, world: &World, tip: Commit) -> Version {
        if self.setup.jobs_in_repo { world.objects.content(tip).jobs } else { world.operators_jobs }
    }

    /// The latest round that was opened to give this head its verdict.
    pub(super) fn verdict_round(&self, pull: usize, seen: Seen) -> Option<&TrueRound> {
        let is_its = |round: &&TrueRound| {
            round.purpose == Purpose::PullRequest
                && (round.pull, round.head, round.target) == (Some(pull), seen.head, seen.target)
                && (round.upstream == seen.upstream || !seen.is_open)
        };
        self.rounds.iter().rfind(is_its)
    }

    /// The round by which the tests are green, if they have a right to be.
    pub(super) fn earned_green(&self, world: &World, pull: usize, seen: Seen) -> Option<&TrueRound> {
        let round = self.verdict_round(pull, seen)?;
        let conditions = round.checkout?.conditions;
        let has_extra = round.jobs.iter().any(|job| job == "extra");
        let now = seen.is_open.then_some(world.now);
        let has_run_anything = world.objects.content(seen.head).flavour != Flavour::Docs || has_extra;
        let has_a_pass = has_run_anything && seen.overridden != Overridden::All;
        let has_other_labels = self.setup.has_labels_key && has_a_pass && conditions.labels != seen.labels;
        let has_old_tip = self.setup.stale_on_target_change && round.tip != seen.tip;
        let breaks_job_file =
            self.setup.jobs_in_repo && self.jobs_at(world, round.checkout?.commit) == Version::Unreadable;
        let is_stale = seen.is_open && (has_other_labels || has_old_tip);
        (!is_stale && !breaks_job_file && self.all_pass(world, round, conditions, has_extra, seen.overridden, now))
            .then_some(round)
    }

    /// Whether the job file at `tip` requires a job that the round did not have.
    pub(super) fn lacks_a_job(&self, world: &World, round: &TrueRound, tip: Commit) -> bool {
        !round.is_tried && self.jobs_at(world, tip) == Version::Extended && round.jobs.iter().all(|job| job != "extra")
    }

    /// Whether what would land has passed, under the job file and the labels as they are.
    pub(super) fn earned_merge(&self, world: &World, pull: usize, seen: Seen) -> bool {
        let Some(round) = self.earned_green(world, pull, seen) else { return false };
        let Some(checkout) = round.checkout else { return false };
        let tip = world.tip(pull);
        let Some(tree) = world.objects.merged_tree(tip, seen.head) else { return false };
        let jobs = self.jobs_at(world, if round.is_tried { checkout.commit } else { tip });
        let labels = SeenLabels::new(|tag| world.pulls[pull].labels.contains_key(&tag), self.setup.has_labels_key);
        let conditions = Conditions { tree, labels, is_rebuilt: jobs == Version::Rebuilt, ..checkout.conditions };
        tree == checkout.conditions.tree
            && jobs != Version::Unreadable
            && self.all_pass(world, round, conditions, jobs == Version::Extended, seen.overridden, Some(world.now))
    }

    /// Every job that the head starts has a pass as its last word, and no other required one has a failure as its.
    /// Overridden jobs are left out. Passes age only while `now` is given.
    fn all_pass(
        &self,
        world: &World,
        round: &TrueRound,
        conditions: Conditions,
        has_extra: bool,
        overridden: Overridden,
        now: Option<Timestamp>,
    ) -> bool {
        let is_started = world.objects.content(round.head).flavour != Flavour::Docs;
        let has_passed = |job: &str| {
            let is_same = |run: &&TrueRun| run.conditions == conditions.for_job(job);
            self.runs_with_a_say(round, job).filter(is_same).max_by_key(|run| run.id).is_some_and(|run| {
                run.state == AttemptState::Passed
                    && now.zip(run.ended_at).is_none_or(|(now, end)| between(end, now) < STALE_AFTER)
            })
        };
        let has_failed = |job: &str| {
            let counts = |run: &&TrueRun| {
                let its = self.round(run.round);
                let has_result = run.state == AttemptState::Passed || run.state.is_red();
                let is_for_verdict = its.purpose == Purpose::PullRequest || run.state == AttemptState::Passed;
                has_result && (run.conditions == conditions.for_job(job) || its.head == round.head && is_for_verdict)
            };
            self.runs_with_a_say(round, job)
                .filter(counts)
                .max_by_key(|run| run.id)
                .is_some_and(|run| run.state.is_red())
        };
        let is_good = |job: &str| overridden.covers(job) || if is_started { has_passed(job) } else { !has_failed(job) };
        // `board` needs `build`, so that counts where `board` runs, even if it is not required itself.
        (is_good("build") || !is_started && !self.setup.build_is_required)
            && is_good("board")
            && (is_good("sign") || !self.setup.secret_job_is_required)
            && (!has_failed("gpu") || overridden.covers("gpu"))
            && (!self.setup.shares_passes
                || is_good("app") && (!is_started || overridden.covers("kit") || self.has_a_kit(round, now)))
            && (!has_extra || has_passed("extra") || overridden.covers("extra"))
    }

    /// The whole runs of a job for the round's pull request and target. A `run` command has no say before it has a
    /// result, and neither a first network failure is one, nor a failure that its reruns may yet excuse.
    fn runs_with_a_say<'a>(&'a self, round: &'a TrueRound, job: &'a str) -> impl Iterator<Item = &'a TrueRun> {
        self.runs.iter().filter(move |run| run.job == job && !run.is_sample).filter(move |run| {
            let its = self.round(run.round);
            let is_earlier_failure = |other: &TrueRun| {
                (other.round, &other.job) == (run.round, &run.job)
                    && other.id < run.id
                    && !other.is_sample
                    && other.state == AttemptState::Failed
            };
            let is_under_inquiry = !run.happened.failed.is_empty() && (!its.is_over || its.is_cancelled);
            let is_failure = run.state == AttemptState::Failed
                && !is_under_inquiry
                && (!run.is_network_failure() || self.runs.iter().any(is_earlier_failure));
            let has_result = run.state == AttemptState::Passed || is_failure;
            (its.pull == round.pull || run.state == AttemptState::Passed && self.is_batch_of(its.id, round.pull))
                && its.target == round.target
                && !its.is_partial
                && (its.purpose == Purpose::PullRequest || its.purpose == Purpose::Command && has_result)
        })
    }
}
