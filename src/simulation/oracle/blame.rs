//! Whether a blame rests on runs that really took place, and whether a control was worth running.

use std::time::Duration;

use super::books::{Case, Oracle, Promise};
use super::runs::{Conditions, TrueRound, TrueRun};
use super::sharing::has_no_checkout;
use crate::model::{AttemptId, AttemptState, Blame, BlamedCause, Purpose, between};
use crate::policy::Explained;
use crate::simulation::code::Commit;
use crate::simulation::history::Flavour;
use crate::simulation::world::World;

impl Oracle {
    /// What is wrong with the code that an attempt has before it, if anything is.
    pub fn fault_of(&self, world: &World, attempt: AttemptId) -> Option<&'static str> {
        let run = self.runs.iter().rfind(|run| run.id == attempt)?;
        let content = world.objects.content(run.commit);
        let is_broken = |library: Commit| world.objects.content(library).flavour == Flavour::Broken;
        match run.job.as_str() {
            "build" | "nightly" | "deploy" if content.breaks_build => Some("in the target"),
            "build" | "nightly" | "kit" if run.conditions.library.is_some_and(is_broken) => Some("in the library"),
            "board" if content.breaks_board => Some("in the kernel"),
            _ => None,
        }
    }

    pub(super) fn check_blame(&mut self, explained: &Explained) {
        let round = self.round(explained.round.id);
        let holds = explained.diagnosis.causes.iter().all(|blamed| self.has_evidence(round, blamed));
        self.require(holds, Promise::BlameHasEvidence);
    }

    fn has_evidence(&self, round: &TrueRound, blamed: &BlamedCause) -> bool {
        let Some(checkout) = round.checkout else { return false };
        let runs = || self.runs.iter().filter(|run| blamed.jobs.iter().any(|job| job.as_str() == run.job));
        let shows_it = |run: &TrueRun| run.causes.contains(&blamed.cause.message);
        let is_under = |run: &TrueRun, conditions: Conditions| run.conditions == conditions.for_job(&run.job);
        let control = |attempt: AttemptId| {
            let is_control = |run: &&TrueRun| run.id == attempt && is_under(run, checkout.base);
            runs().find(is_control).filter(|run| matches!(run.state, AttemptState::Passed | AttemptState::Failed))
        };
        // A flake may cut a control short, so that only a rerun in its workspace reaches the cause.
        let has_shown_it = |attempt| {
            control(attempt)
                .is_some_and(|control| runs().any(|run| run.workspace == control.workspace && shows_it(run)))
        };
        let has_passed = |conditions| runs().any(|run| run.state == AttemptState::Passed && is_under(run, conditions));
        let case = blamed.cause.message.as_str();
        let on_base = || runs().filter(|run| is_under(run, checkout.base));
        let has_flaked = || {
            let mut own = runs().filter(|run| shows_it(run) && is_under(run, checkout.conditions));
            own.any(|run| self.has_flaked_on_target(case, run))
        };
        let has_passed_case = || on_base().any(|run| run.happened.passed.contains(&case));
        match &blamed.blame {
            // The counts can show a change although the target has the cause too.
            Blame::Change { .. } if blamed.reruns.is_some() && has_passed_case() => true,
            Blame::Flaky { .. } if has_flaked() => true,
            Blame::Change { control: it } => control(it.attempt).is_some_and(|run| !shows_it(run)),
            Blame::Target { control: it } => has_shown_it(it.attempt),
            Blame::Dependency { control: it, moved } => {
                let before = Conditions { library: moved.first().map(|it| Commit::of(&it.good)), ..checkout.base };
                has_shown_it(it.attempt) && before != checkout.base && has_passed(before)
            }
            Blame::Flaky { .. } => [checkout.conditions, checkout.base].into_iter().any(|conditions| {
                has_passed(conditions) && runs().any(|run| shows_it(run) && is_under(run, conditions))
            }),
            Blame::Infrastructure => runs().any(|run| run.state == AttemptState::Error && shows_it(run)),
            Blame::Unknown { .. } => true,
        }
    }

    /// A control explains a failure on its base, or tells a pull request that could be retested that it may be.
    /// One run serves all who ask for a day, unless a failure of the moment or a lost workspace calls for a newer one.
    pub(super) fn is_control_useful(&self, control: &TrueRound) -> bool {
        let Some(checkout) = control.checkout else { return false };
        let has_failed = |round: &TrueRound| {
            let keeps_failures = round.purpose == Purpose::PullRequest;
            let is_kept =
                |run: &TrueRun| self.round(run.round).pull == round.pull || self.is_batch_of(run.round, round.pull);
            let is_its = |run: &TrueRun| run.round == round.id || keeps_failures && is_kept(run);
            let may_be_its = |run: &TrueRun| is_its(run) || has_no_checkout(&run.job) && round.jobs.contains(&run.job);
            round.target == control.target && self.runs.iter().any(|run| run.state.is_red() && may_be_its(run))
        };
        let is_its_base = |round: &&TrueRound| {
            !matches!(round.purpose, Purpose::Control | Purpose::Command)
                && round.checkout.is_some_and(|its| its.base.tree == checkout.conditions.tree)
        };
        let could_be_retested = |(pull, case): (usize, &Case)| {
            let seen = case.seen.filter(|seen| seen.is_open && !seen.is_held);
            seen.and_then(|seen| self.verdict_round(pull, seen)).is_some_and(has_failed)
        };
        let is_wanted = self.rounds.iter().filter(is_its_base).any(has_failed)
            || self.cases.iter().enumerate().any(could_be_retested);
        let is_same = |other: &&TrueRound| {
            other.purpose == Purpose::Control
                && !other.is_cancelled
                && (other.target, &other.jobs) == (control.target, &control.jobs)
                && other.checkout.is_some_and(|its| its.conditions == checkout.conditions)
                && between(other.started_at, control.started_at) < Duration::from_secs(23 * 3600)
        };
        let calls_for_another =
            |run: &&TrueRun| run.is_network_failure() || run.is_sample && run.state == AttemptState::Error;
        is_wanted && self.rounds.iter().filter(is_same).count() <= self.runs.iter().filter(calls_for_another).count()
    }
}
