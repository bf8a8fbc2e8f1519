//! What must hold once the bot has had its time: nothing is left undone, and whatever waits has a reason of its own.

use std::time::Duration;

use super::books::{Oracle, Promise};
use super::consent;
use super::runs::{TrueRound, TrueRun};
use crate::model::{AttemptState, MergeState, Purpose, Standing, StatusState, Timestamp, Verdict, between};
use crate::simulation::code::{Commit, Tree};
use crate::simulation::history::{Hindrance, Tag, Target, Version};
use crate::simulation::site::SLOTS;
use crate::simulation::world::World;

const DAY: i64 = 86400;

/// The bot cannot find out how this pull request stands, or cannot say so.
fn is_out_of_reach(world: &World, pull: usize) -> bool {
    [Hindrance::ReadingFails, Hindrance::FetchHangs, Hindrance::WritesFail].iter().any(|its| world.has(its(pull)))
}

fn sharers(world: &World, pull: usize) -> impl Iterator<Item = usize> {
    let head = world.pulls[pull].head();
    (0..world.pulls.len()).filter(move |other| world.pulls[*other].is_open() && world.pulls[*other].head() == head)
}

impl Oracle {
    pub(super) fn automatic_rounds(&self, pull: usize, head: Commit) -> usize {
        let own = self.rounds.iter().filter(|round| round.purpose == Purpose::PullRequest && round.pull == Some(pull));
        own.filter(|round| round.is_automatic && round.head == head).count()
    }

    /// Machines that never start their jobs have taken every slot.
    fn is_site_full(&self) -> bool {
        self.runs.iter().filter(|run| run.ended_at.is_none()).count() >= SLOTS
    }

    fn lacks_machines(&self, world: &World) -> bool {
        self.is_site_full() || world.hindrances.iter().any(|hindrance| matches!(hindrance, Hindrance::Device(_)))
    }

    /// The bot has swept and worked until nothing changed.
    pub fn bot_is_idle(&mut self, world: &World) {
        let is_anyone_out_of_reach = (0..world.pulls.len()).any(|pull| is_out_of_reach(world, pull));
        for pull in (0..world.pulls.len()).filter(|pull| world.pulls[*pull].is_open()) {
            let now = &world.pulls[pull];
            let is_shown_green =
                world.statuses.get(&now.head()).is_some_and(|it| it.tests == Some(StatusState::Success));
            // One that is out of reach may have been on this head when the bot last heard of it.
            if is_shown_green && !is_anyone_out_of_reach && !self.is_pausing(world) && now.target != Target::Attic {
                self.check_shown_green(world, pull);
            }
            // One that was reopened into a branch that is not tested need not be read again.
            let is_left_closed = now.target == Target::Attic && self.cases[pull].seen.is_some_and(|seen| !seen.is_open);
            if !is_out_of_reach(world, pull) && !self.is_pausing(world) && !is_left_closed {
                self.check_wait_for_verdict(world, pull);
            }
        }
        self.check_schedules(world);
    }

    /// A fetch that keeps failing is tried after ever longer pauses, and news of its pull request waits for those.
    fn is_pausing(&self, world: &World) -> bool {
        world.hindrances.iter().any(|hindrance| matches!(hindrance, Hindrance::FetchFails(_)))
    }

    /// A green that still shows has been earned under the head, the labels and the job file as they are.
    fn check_shown_green(&mut self, world: &World, pull: usize) {
        let has_earned = |other: usize| {
            let seen = self.see(world, other, &self.cases[other].consent);
            self.earned_green(world, other, seen).is_some_and(|round| !self.lacks_a_job(world, round, seen.tip))
                || self.has_passed_in_a_batch(world, other, seen)
        };
        let mut to_same_target =
            sharers(world, pull).filter(|other| world.pulls[*other].target == world.pulls[pull].target);
        // A draft that was never tested gets no writes, so what another has left on its head stays there.
        let is_silent = sharers(world, pull).all(|other| self.cases[other].standing.is_none());
        let promise = if sharers(world, pull).count() > 1 {
            Promise::SharedGreenIsEarnedByAll
        } else {
            Promise::GreenMeansPassed
        };
        self.require(is_silent || to_same_target.any(has_earned), promise);
    }

    fn check_wait_for_verdict(&mut self, world: &World, pull: usize) {
        let case = &self.cases[pull];
        let is_slow = self.lacks_machines(world) || world.has(Hindrance::NeverStarts(pull));
        let has_reason = match case.standing.as_ref().map(|standing| &standing.verdict) {
            Some(Verdict::Starting | Verdict::Troubled(_)) => false,
            Some(Verdict::Running) => is_slow || self.setup.harness.is_some() && world.has(Hindrance::LibraryHangs),
            _ => !case.awaits_control || self.lacks_machines(world) || world.has(Hindrance::LibraryHangs),
        };
        let promise = if world.hindrances.is_empty() {
            Promise::NothingWaitsWithoutReason
        } else {
            Promise::TheStuckDelayNoOther
        };
        self.require(has_reason, promise);
    }

    /// `nightly` needs no device, so it has run since the last midnight whatever `burn` waits for. The tracking issue
    /// is red exactly while the last word of one of them is not a pass.
    fn check_schedules(&mut self, world: &World) {
        let Some(known_since) = self.schedules_known_since.filter(|_| self.setup.tests_the_target) else { return };
        let is_readable = self.jobs_at(world, world.tips[Target::Develop as usize]) != Version::Unreadable;
        if world.has(Hindrance::LibraryHangs) || self.is_site_full() || !is_readable {
            return;
        }
        // The last sweep was a moment ago.
        let swept = world.now.as_second() - 4;
        let midnight = Timestamp::from_second(swept - swept % DAY).unwrap();
        let last_run = |job: &str| {
            self.runs.iter().rfind(|run| run.job == job && self.round(run.round).purpose == Purpose::Schedule)
        };
        let has_run = last_run("nightly").is_some_and(|run| run.ended_at >= Some(midnight));
        let has_failed = ["nightly", "burn"].into_iter().filter_map(last_run).any(|run| run.state.is_red());
        let was_given_up = |round: &TrueRound| round.purpose == Purpose::Schedule && round.is_cancelled;
        let may_be_red = has_failed || self.rounds.iter().any(was_given_up) || self.lacks_machines(world);
        // A later pass in any round may show it mended, if it is of a job that has had the same cause.
        let is_mended = |failure: &TrueRun| {
            let has_had_it = |job| self.runs.iter().any(|run| run.job == job && run.causes == failure.causes);
            let mut later = self.runs.iter().filter(|run| run.round > failure.round || run.id > failure.id);
            later.any(|run| run.state == AttemptState::Passed && has_had_it(run.job.as_str()))
        };
        let must_be_red = last_run("nightly").is_some_and(|run| run.state.is_red() && !is_mended(run));
        let is_shown_right = if self.is_schedule_shown_red { may_be_red } else { !must_be_red };
        self.require((has_run || known_since >= midnight) && is_shown_right, Promise::SchedulesAreKept);
    }

    /// Hours have passed in which nothing changed. Whoever is still in the merge queue is there through their own trouble.
    pub fn deadlines_have_passed(&mut self, world: &World) {
        let promise = if world.hindrances.is_empty() {
            Promise::NothingWaitsWithoutReason
        } else {
            Promise::TheStuckDelayNoOther
        };
        let within_reach =
            |pull: &usize| world.pulls[*pull].is_open() && !sharers(world, *pull).any(|it| is_out_of_reach(world, it));
        for pull in (0..world.pulls.len()).filter(within_reach) {
            let Some(standing) = &self.cases[pull].standing else { continue };
            let own = [Hindrance::FetchFails, Hindrance::NeverStarts, Hindrance::OtherCheck];
            let lacks_a_control = self.setup.harness.is_some() && world.has(Hindrance::LibraryHangs);
            let has_own_trouble =
                self.lacks_machines(world) || lacks_a_control || own.iter().any(|its| world.has(its(pull)));
            let has_reason = match standing.merge {
                MergeState::Queued { .. } => false,
                MergeState::Aside(_) => has_own_trouble,
                MergeState::Asked => has_own_trouble || !standing.twins.is_empty() || !self.deserves_merge(world, pull),
                _ => true,
            };
            let has_real_twins = standing.twins.iter().all(|twin| {
                let other = twin.number.0 as usize;
                is_out_of_reach(world, other) || sharers(world, pull).any(|sharer| sharer == other)
            });
            self.require(has_reason && has_real_twins, promise);
        }
        // A round on the target is given up two days after anything of it last ran.
        let is_overdue = |round: &TrueRound| {
            let last_end = self.runs.iter().filter(|run| run.round == round.id).filter_map(|run| run.ended_at).max();
            matches!(round.purpose, Purpose::Schedule | Purpose::Merged)
                && !round.is_over
                && between(last_end.unwrap_or(round.started_at), world.now) > Duration::from_secs(2 * DAY as u64 + 60)
        };
        self.require(!self.rounds.iter().any(is_overdue), Promise::NothingWaitsWithoutReason);
    }

    /// By the bot's own word all three gates are passed, and by the world's the merge is asked for.
    fn deserves_merge(&self, world: &World, pull: usize) -> bool {
        let is_green = |standing: &Standing| standing.states().iter().all(|(_, state)| *state == StatusState::Success);
        self.cases[pull].standing.as_ref().is_some_and(is_green) && consent::asks_for_merge(world, pull)
    }

    /// Nothing holds any pull request back any more, and the bot has had all the time that it asked for.
    pub fn all_is_over(&mut self, world: &World) {
        self.check_batches_are_over();
        self.check_groups_are_over(world);
        for (pull, now) in world.pulls.iter().enumerate() {
            let case = &self.cases[pull];
            if now.is_merged() {
                let is_told_right = case.was_told_untested == (case.landed_as_tested == Some(false));
                let has_round =
                    self.rounds.iter().any(|round| round.purpose == Purpose::Merged && round.pull == Some(pull));
                let needs_round = self.setup.tests_the_target && case.landed_as_tested.is_some();
                self.require(
                    is_told_right && (has_round || !needs_round) && !case.awaits_control,
                    Promise::MergesAreFollowedUp,
                );
                continue;
            }
            let is_final = |standing: &Standing| {
                !matches!(standing.verdict, Verdict::Uninspected | Verdict::Draft | Verdict::Wip | Verdict::Unwatched)
                    && standing.retry_at.is_none()
            };
            let has_labels_left = [Tag::Retest, Tag::Inspected].iter().any(|tag| now.labels.contains_key(tag));
            let is_settled = case.standing.as_ref().is_some_and(is_final) && !has_labels_left;
            let is_any_owed = case.requests.is_any_owed();
            self.require(!self.is_left_behind_a_mended_target(world, pull), Promise::NothingWaitsWithoutReason);
            self.require(is_settled, Promise::Settles);
            self.require(!is_any_owed, Promise::NoRequestIsLost);
        }
        self.require(
            self.rounds.iter().all(|round| round.is_over || round.purpose == Purpose::Schedule),
            Promise::Settles,
        );
    }

    /// It was told that it would be retested when the target is mended. The target is, and no run has denied that.
    fn is_left_behind_a_mended_target(&self, world: &World, pull: usize) -> bool {
        let case = &self.cases[pull];
        let Some(round) = case.seen.and_then(|seen| self.verdict_round(pull, seen)) else { return false };
        let tip = world.tip(pull);
        let is_there = |run: &TrueRun| {
            run.commit == tip || [Tree::NONE, world.objects.tree(tip).without_docs()].contains(&run.conditions.tree)
        };
        let has_failed_there = self.runs.iter().any(|run| is_there(run) && run.state != AttemptState::Passed);
        case.blames_target
            && case.standing.as_ref().is_some_and(|standing| standing.verdict == Verdict::Failed)
            && round.tip != tip
            && !has_failed_there
            && !world.objects.content(tip).breaks_build
            && self.automatic_rounds(pull, round.head) < 5
    }
}
