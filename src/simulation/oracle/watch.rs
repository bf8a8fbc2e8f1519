//! What the oracle is told as it happens, and what must hold at that instant.

use std::collections::BTreeSet;

use super::books::{Oracle, Promise, Seen};
use super::consent::{self, Consent};
use super::early::Overridden;
use super::runs::{Checkout, Conditions, SeenLabels, TrueRound, TrueRun};
use crate::config::Job;
use crate::engine::PullReport;
use crate::model::{
    Admission, Attempt, AttemptState, Blame, DependencyPin, DeviceId, Gate, MergeState, Plan, PullState, Purpose,
    Rerun, Round, RoundId, RoundJob, Sha, Standing, StatusState, Subject, Timestamp, Trigger, Unsettled, Verdict,
    between,
};
use crate::policy::{Announcement, Explained, Record};
use crate::simulation::code::Commit;
use crate::simulation::harness::Happened;
use crate::simulation::history::{Deed, Hindrance, Person, Tag, Target, Version};
use crate::simulation::site::{DEVICES, SLOTS};
use crate::simulation::world::World;

/// What the simulated world's own failures say.
const OUTSIDE_ERRORS: [&str; 3] = ["GitHub answers with an error", "cannot fetch", "the connection was lost"];

impl Oracle {
    /// To be told before the world is.
    pub fn person_acts(&mut self, world: &World, pull: usize, deed: Deed, watched_since: Option<Timestamp>) {
        self.cases[pull].requests.person_acts(world, pull, deed, watched_since);
        if let Deed::Say(_, line) | Deed::SayInReview(_, line) = deed {
            self.cases[pull].overrides_asked += usize::from(Overridden::by(line) != Overridden::Nothing);
        }
    }

    pub fn task_fails(&mut self, error: &anyhow::Error) {
        self.require(OUTSIDE_ERRORS.contains(&&*error.root_cause().to_string()), Promise::NoErrorOfItsOwn);
    }

    /// What was said before the first list is history.
    pub fn bot_lists(&mut self, world: &World) {
        for (case, pull) in self.cases.iter_mut().zip(&world.pulls) {
            if !self.has_arrived {
                // Of one that is not in the list, nobody can tell what came first within that second.
                let unsure = pull.remarks.iter().find(|remark| !pull.is_open() && remark.act.at == world.now);
                case.consent.watched_after = unsure.map_or(world.serial, |remark| remark.act.serial - 1);
                case.requests.watched_after = case.consent.watched_after;
            }
            if case.listed.is_none() && pull.is_open() {
                case.listed = Some((pull.head(), pull.target));
                case.consent.list(world, pull);
            }
        }
        self.has_arrived = true;
    }

    /// The pull request as it is, with what people have agreed to by `consent`.
    pub(super) fn see(&self, world: &World, pull: usize, consent: &Consent) -> Seen {
        let now = &world.pulls[pull];
        Seen {
            head: now.head(),
            target: now.target,
            tip: world.shown_tip(now.target),
            upstream: world.open_upstream(pull).map(|upstream| upstream.head()),
            labels: SeenLabels::new(|tag| now.labels.contains_key(&tag), self.setup.has_labels_key),
            is_open: now.is_open(),
            is_held: consent::is_held(now),
            is_admitted: consent.admits(world, pull),
            is_trusted: consent::is_all_trusted(world, pull),
            allows_trial: consent.allows_trial(world, pull),
            overridden: consent.overridden(now, self.setup.has_overrider.then_some(Person::Maintainer)),
            is_approved: consent.approves(world, pull, self.setup.approvals),
            at: world.now,
        }
    }

    pub fn bot_reads(&mut self, world: &World, pull: usize) {
        self.cases[pull].consent.read(world, pull, self.setup.inspection_label);
        let seen = self.see(world, pull, &self.cases[pull].consent);
        let case = &mut self.cases[pull];
        let has_new_head = case.seen.replace(seen).is_some_and(|before| before.head != seen.head);
        case.requests.read(world, pull, has_new_head);
        let is_wip = world.pulls[pull].labels.contains_key(&Tag::Wip);
        let own = self.rounds.iter_mut().filter(|round| round.pull == Some(pull) && round.purpose != Purpose::Merged);
        for round in own.filter(|round| !round.is_over) {
            let has_leave = if round.is_trusted { seen.is_trusted } else { seen.is_admitted };
            let is_forbidden = !has_leave || round.is_tried && !seen.allows_trial;
            round.is_outdated |= !seen.is_open
                || (round.head, round.target, round.upstream) != (seen.head, seen.target, seen.upstream)
                || is_wip
                || is_forbidden && world.failing_lookups.is_empty();
        }
    }

    pub fn bot_decides(&mut self, world: &World, pull: usize, standing: Option<&Standing>, record: &Record) {
        let Some(seen) = self.cases[pull].seen else { return };
        let runs_on =
            |round: &TrueRound| round.pull == Some(pull) && round.is_outdated && !round.is_cancelled && !round.is_over;
        self.require(!self.rounds.iter().any(runs_on), Promise::OutdatedRoundsStop);

        let earned = self.earned_green(world, pull, seen);
        let is_in_a_batch = self.has_passed_in_a_batch(world, pull, seen);
        let has_earned = earned.is_some() || is_in_a_batch;
        let lacks_a_job =
            seen.is_open && !is_in_a_batch && earned.is_some_and(|round| self.lacks_a_job(world, round, seen.tip));
        let case = &mut self.cases[pull];
        case.requests.note_presses(world, pull, seen.head);
        let are_answers_due = case.requests.answers_are_due(world, pull, record.replies(), seen.is_admitted)
            && case.requests.cancels_are_due(world, pull, record, seen.head, seen.is_admitted);
        case.had_earned = has_earned;
        let before = std::mem::replace(&mut case.standing, standing.cloned());
        self.changes_of_mind += usize::from(before.as_ref().map(gist) != standing.map(gist));
        self.require(are_answers_due, Promise::StrangersGetNoAnswer);

        let Some(standing) = standing else { return };
        let is_green = |gate: Gate| standing.states()[gate] == StatusState::Success;
        let was_green = before.is_some_and(|before| before.verdict.is_green() && before.round == standing.round);
        self.require(!is_green(Gate::Tests) || has_earned && (was_green || !lacks_a_job), Promise::GreenMeansPassed);
        self.require(!is_green(Gate::Inspection) || seen.is_admitted, Promise::OnlyInspectedCodeRuns);
        self.require(!is_green(Gate::Review) || seen.is_approved, Promise::ApprovedMeansApproved);
    }

    pub fn bot_reports(&mut self, pull: usize, report: &PullReport) {
        report.shown.iter().for_each(|explained| self.check_blame(explained));
        let rounds = self.rounds.iter().filter(|round| round.pull == Some(pull)).count();
        let case = &mut self.cases[pull];
        let is_open = report.snapshot.pull.state == PullState::Open;
        let current = report.shown.gating.iter().filter(|_| is_open).chain(&report.shown.after_merge);
        let blames = Vec::from_iter(current.flat_map(|it| &it.diagnosis.causes).map(|cause| &cause.blame));
        case.awaits_control =
            blames.iter().any(|blame| matches!(blame, Blame::Unknown { why: Unsettled::ControlPending }));
        case.blames_target = !blames.is_empty() && blames.iter().all(|blame| matches!(blame, Blame::Target { .. }));
        case.was_told_untested |= report.announcements.iter().any(|it| matches!(it, Announcement::UntestedMerge(_)));
        // Each round and each override may turn the verdict there and back.
        let most = 2 * (rounds + case.overrides_asked);
        let is_too_many =
            |it: &Announcement| matches!(it, Announcement::Verdict(notice) if notice.number as usize > most);
        self.require(!report.announcements.iter().any(is_too_many), Promise::WorkIsBounded);
    }

    pub fn bot_reports_schedule(&mut self, now: Timestamp, rounds: &[Explained], is_red: bool) {
        rounds.iter().for_each(|explained| self.check_blame(explained));
        self.schedules_known_since.get_or_insert(now);
        self.is_schedule_shown_red = is_red;
    }

    /// Each tested branch to which the bot knows the commit to be proposed has a pull request that has earned it.
    pub fn tests_turn_green(&mut self, head: Commit) {
        let proposals = self.cases.iter().filter_map(|case| match case.seen {
            Some(seen) => seen.is_open.then_some((seen.head, seen.target, case.had_earned)),
            None => case.listed.map(|(head, target)| (head, target, false)),
        });
        let proposals = Vec::from_iter(proposals.filter(|(its, target, _)| *its == head && *target != Target::Attic));
        let is_earned =
            |(_, target, _): &(_, Target, _)| proposals.iter().any(|(_, its, earned)| its == target && *earned);
        self.require(proposals.iter().all(is_earned), Promise::SharedGreenIsEarnedByAll);
    }

    pub fn bot_merges(&mut self, world: &World, pull: usize, head: &Sha) {
        let mut consent = self.cases[pull].consent.clone();
        consent.read(world, pull, self.setup.inspection_label);
        let seen = Seen { tip: world.tip(pull), ..self.see(world, pull, &consent) };
        let is_tested = self.lands_in_a_batch(world, pull, seen) || self.earned_merge(world, pull, seen);
        self.require(seen.head.sha() == *head && is_tested, Promise::OnlyTheTestedIsMerged);
        let is_allowed = self.verdict_round(pull, seen).is_some_and(|round| !round.is_tried || seen.allows_trial);
        let is_asked = seen.is_admitted && seen.is_approved && consent::asks_for_merge(world, pull);
        self.require(is_asked && is_allowed, Promise::MergesAreAskedFor);
    }

    pub fn bot_has_merged(&mut self, pull: usize, as_tested: bool) {
        self.cases[pull].landed_as_tested = Some(as_tested);
    }

    /// `lost_up_to` is the last attempt whose artifacts are gone.
    pub fn round_opens(&mut self, world: &World, round: &Round, jobs: &[&Job], lost_up_to: u64) {
        let truth = self.true_round(world, round, jobs);
        let follows_a_batch = self.tests_a_batchs_tip(world, &truth);
        match (truth.purpose, truth.pull) {
            _ if follows_a_batch => {}
            _ if matches!(round.plan.subject, Subject::Batch(_)) => self.batch_opens(world, &round.plan, &truth),
            _ if matches!(round.plan.subject, Subject::Group(_)) => {
                self.group_opens(world, &truth, round.plan.code().map(|code| Commit::of(&code.base.commit)))
            }
            (Purpose::PullRequest | Purpose::Command, Some(pull)) => {
                self.pull_round_opens(world, pull, &round.plan, &truth)
            }
            _ if round.plan.is_search() => self.search_round_opens(&truth),
            (Purpose::Control, _) => self.require(self.is_control_useful(&truth), Promise::NoControlIsWasted),
            _ => {}
        }
        let is_lost =
            |job: &RoundJob| job.latest().is_some_and(|it| it.state == AttemptState::Passed && it.id.0 <= lost_up_to);
        let will_run = round.job(&"board".into()).is_some_and(|job| job.attempts.is_empty());
        self.require(!(will_run && round.job(&"build".into()).is_some_and(is_lost)), Promise::LostArtifactsAreRebuilt);
        self.rounds.push(truth);
    }

    fn true_round(&self, world: &World, round: &Round, jobs: &[&Job]) -> TrueRound {
        let plan = &round.plan;
        let is_rebuilt = jobs.iter().any(|job| job.env.contains_key("REBUILT"));
        let checkout = plan.code().map(|code| {
            let conditions = |commit: &Sha, dependencies: &[DependencyPin]| Conditions {
                tree: world.objects.tree(Commit::of(commit)),
                labels: SeenLabels::among(&code.sources.labels, self.setup.has_labels_key),
                library: dependencies.first().map(|dependency| Commit::of(&dependency.pin.sha)),
                is_rebuilt,
            };
            Checkout {
                commit: Commit::of(&code.sources.commit),
                conditions: conditions(&code.sources.commit, &code.dependencies),
                base: conditions(&code.base.commit, &code.base.dependencies),
            }
        });
        let has = |name: &str| jobs.iter().any(|job| job.name.as_str() == name);
        let tip = Commit::of(&plan.tip);
        let targets = self.jobs_at(world, tip);
        let is_foreign = targets == Version::Unreadable
            || has("build") && is_rebuilt != (targets == Version::Rebuilt)
            || plan.purpose() == Purpose::PullRequest && has("extra") != (targets == Version::Extended);
        TrueRound {
            id: round.id,
            purpose: plan.purpose(),
            pull: plan.subject.pull().map(|number| number.0 as usize),
            head: Commit::of(&plan.head),
            target: Target::of(&plan.target),
            tip,
            upstream: plan.upstream.first().map(Commit::of),
            checkout,
            jobs: jobs.iter().map(|job| job.name.to_string()).collect(),
            started_at: world.now,
            is_partial: plan.commanded_cases().is_some_and(|cases| !cases.is_empty()),
            is_automatic: !matches!(plan.trigger, Trigger::Requested(_)),
            is_trusted: plan.admission == Admission::Trusted,
            is_tried: checkout.is_some() && is_foreign,
            is_outdated: false,
            is_cancelled: false,
            is_over: false,
        }
    }

    /// It must go by a reading that is a minute old at most.
    fn pull_round_opens(&mut self, world: &World, pull: usize, plan: &Plan, round: &TrueRound) {
        let case = &mut self.cases[pull];
        let is_due = plan.trigger.request().is_none_or(|request| case.requests.serve(request));
        let is_allowed = plan.trigger.request().is_none_or(|request| case.requests.is_within_allowance(world, request));
        let Some(seen) = case.seen.as_mut().filter(|seen| between(seen.at, world.now).as_secs() <= 60) else {
            return self.require(false, Promise::OnlyInspectedCodeRuns);
        };
        seen.tip = round.tip;
        let seen = *seen;
        let is_what_was_read = (round.head, round.target, round.upstream) == (seen.head, seen.target, seen.upstream);
        self.require(seen.is_admitted && is_what_was_read, Promise::OnlyInspectedCodeRuns);
        self.require(!round.is_trusted || seen.is_trusted, Promise::SecretsOnlyForTheTrusted);
        self.require(!round.is_tried || seen.allows_trial, Promise::JobFilesRunOnlyWhenAsked);
        self.require(seen.is_open && !seen.is_held, Promise::HeldCodeWaits);
        self.require(is_due, Promise::NoRequestIsDoubled);
        self.require(is_allowed, Promise::WorkIsBounded);
        self.require(!round.is_automatic || self.automatic_rounds(pull, seen.head) < 5, Promise::WorkIsBounded);
    }

    pub fn round_is_cancelled(&mut self, id: RoundId) {
        self.rounds[id.0 as usize - 1].is_cancelled = true;
    }

    pub fn attempt_starts(&mut self, world: &World, round: &Round, index: usize) {
        let job = round.jobs[index].card.name.as_str();
        let TrueRound { is_outdated, checkout, .. } = *self.round(round.id);
        let (Some(attempt), Some(checkout)) = (round.jobs[index].newest(), checkout) else { return };
        self.require(!is_outdated, Promise::OutdatedRoundsStop);
        self.check_hold(world, round, &round.jobs[index]);
        self.check_start_of_shared(round, job);

        let running = Vec::from_iter(self.runs.iter().filter(|run| run.ended_at.is_none()));
        let is_sick = |id: &DeviceId| {
            DEVICES.iter().position(|it| *it == id.as_str()).is_none_or(|it| world.has(Hindrance::Device(it)))
        };
        let is_free = |id: &&DeviceId| !is_sick(id) && running.iter().all(|run| !run.devices.contains(id));
        let needed = match job {
            "sign" | "soak" | "deploy" => 1,
            "board" => 2,
            "burn" => 3,
            _ => 0,
        };
        let has_devices = attempt.devices.len() == needed
            && BTreeSet::from_iter(attempt.devices.iter().filter(is_free)).len() == needed;
        self.require(has_devices && running.len() < SLOTS, Promise::NothingIsOverbooked);
        if let Some(rerun) = &attempt.rerun {
            return self.rerun_starts(attempt, rerun);
        }
        // One error and one network failure are forgiven.
        let builds = self.runs.iter().filter(|run| run.job == job && run.round == round.id && run.workspace == run.id);
        self.require(builds.count() < 3, Promise::WorkIsBounded);

        // `board` tests the binary that it is given, whatever its own round says.
        let supplier = round.job(&"build".into()).and_then(RoundJob::latest).filter(|_| job == "board");
        let supplied =
            supplier.and_then(|pass| self.runs.iter().rfind(|run| run.id == pass.id)).map(|run| run.conditions);
        self.runs.push(TrueRun {
            id: attempt.id,
            round: round.id,
            job: job.into(),
            commit: checkout.commit,
            conditions: supplied.unwrap_or(checkout.conditions.for_job(job)),
            devices: attempt.devices.clone(),
            state: attempt.state,
            causes: Vec::new(),
            workspace: attempt.id,
            is_sample: false,
            happened: Happened::default(),
            ended_at: None,
        });
    }

    /// It has before it what its workspace was built from, and has that workspace to itself.
    fn rerun_starts(&mut self, attempt: &Attempt, rerun: &Rerun) {
        let there = || self.runs.iter().filter(|run| run.workspace == rerun.workspace.attempt);
        let is_free = there().all(|run| run.ended_at.is_some());
        // Ten samples, ten runs of the step, and the later steps.
        let is_bounded = there().filter(|run| run.round == attempt.round && run.id > rerun.of).count() <= 20;
        self.require(is_free, Promise::NothingIsOverbooked);
        self.require(is_bounded, Promise::WorkIsBounded);
        self.runs.push(TrueRun {
            id: attempt.id,
            round: attempt.round,
            devices: attempt.devices.clone(),
            state: attempt.state,
            causes: Vec::new(),
            is_sample: attempt.is_sample(),
            happened: Happened::default(),
            ended_at: None,
            ..self.run(rerun.workspace.attempt).clone()
        });
    }

    pub fn attempt_ends(&mut self, attempt: &Attempt) {
        let run = self.runs.iter_mut().rfind(|run| run.id == attempt.id).unwrap();
        run.state = attempt.state;
        run.causes = attempt.report.causes.iter().map(|cause| cause.message.clone()).collect();
        run.ended_at = attempt.ended_at;
    }

    /// All attempts up to this one have ended.
    pub fn last_ended_attempt(&self) -> u64 {
        let first_open = self.runs.iter().filter(|run| run.ended_at.is_none()).map(|run| run.id.0).min();
        self.runs.iter().map(|run| run.id.0).filter(|id| first_open.is_none_or(|open| *id < open)).max().unwrap_or(0)
    }
}

/// What a person would notice of a standing.
fn gist(standing: &Standing) -> (std::mem::Discriminant<Verdict>, std::mem::Discriminant<MergeState>, Option<RoundId>) {
    (std::mem::discriminant(&standing.verdict), std::mem::discriminant(&standing.merge), standing.round)
}
