//! Judges the bot by the promises of the design. It goes by the world's true history and by what the bot
//! does and shows; it calls no rule of the policy, and takes nothing on the word of the bot's record.

mod consent;
mod requests;

use std::collections::BTreeSet;
use std::time::Duration;

use self::consent::Consent;
use self::requests::Requests;
use super::history::{Flavour, Setup, Tag, Target};
use super::site::{Checkout, SLOTS};
use super::world::{Commit, World};
use crate::model::*;
use crate::policy::Decision;

const STALE_AFTER: Duration = Duration::from_secs(5 * 86400);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    OnlyInspectedCodeRuns,
    HeldCodeWaits,
    OutdatedRoundsStop,
    SecretsOnlyForTheTrusted,
    GreenMeansPassed,
    ApprovedMeansApproved,
    OnlyTheTestedIsMerged,
    MergesAreAskedFor,
    NothingIsOverbooked,
    BlameHasEvidence,
    WorkIsBounded,
    NoRequestIsLost,
    NoRequestIsDoubled,
    StrangersGetNoAnswer,
    Settles,
}

struct TrueRound {
    checkout: Checkout,
    /// The checkout without the change.
    base: Checkout,
    purpose: Purpose,
    is_partial: bool,
    is_automatic: bool,
    is_trusted: bool,
    /// The bot has read that it must stop.
    is_outdated: bool,
}

/// A pull request at the bot's last reading.
#[derive(Clone, Copy)]
struct Seen {
    head: Commit,
    target: Target,
    tip: Commit,
    upstream: Option<Commit>,
    is_open: bool,
}

#[derive(Default)]
struct Case {
    seen: Option<Seen>,
    consent: Consent,
    requests: Requests,
}

pub struct Oracle {
    /// The first promise that was broken.
    pub breach: Option<Promise>,
    setup: Setup,
    cases: Vec<Case>,
    rounds: Vec<TrueRound>,
    /// Every attempt that has started.
    runs: Vec<(JobName, Attempt)>,
}

impl Oracle {
    pub fn new(setup: &Setup) -> Self {
        let cases = setup.pulls.iter().map(|_| Case::default()).collect();
        Self { breach: None, setup: setup.clone(), cases, rounds: Vec::new(), runs: Vec::new() }
    }

    pub fn require(&mut self, holds: bool, promise: Promise) {
        self.breach = self.breach.or((!holds).then_some(promise));
    }

    fn round(&self, id: RoundId) -> &TrueRound {
        &self.rounds[id.0 as usize]
    }

    pub fn checkout(&self, id: RoundId) -> Checkout {
        self.round(id).checkout
    }

    pub fn base(&self, id: RoundId) -> Checkout {
        self.round(id).base
    }

    pub fn seen_tip(&self, pull: usize) -> Commit {
        self.cases[pull].seen.unwrap().tip
    }

    /// What was said before the first look is history.
    pub fn bot_arrives(&mut self, world: &World) {
        for case in &mut self.cases {
            (case.consent.watched_after, case.requests.watched_after) = (world.serial, world.serial);
        }
    }

    pub fn bot_reads(&mut self, world: &World, pull: usize, rounds: &[Round]) {
        let (now, case) = (&world.pulls[pull], &mut self.cases[pull]);
        let upstream = world.open_upstream(pull).map(|upstream| upstream.head());
        let seen =
            Seen { head: now.head(), target: now.target, tip: world.tip(pull), upstream, is_open: now.is_open() };
        let has_new_head = case.seen.replace(seen).is_some_and(|before| before.head != seen.head);
        case.consent.read(world, pull, self.setup.inspection_label);
        case.requests.read(world, pull, has_new_head);
        let is_admitted = case.consent.admits(world, pull);
        for round in rounds.iter().filter(|round| round.ended_at.is_none()) {
            let truth = &mut self.rounds[round.id.0 as usize];
            let has_leave = if truth.is_trusted { consent::is_all_trusted(world, pull) } else { is_admitted };
            truth.is_outdated |= !seen.is_open
                || !truth.is_of(pull, seen)
                || now.labels.contains_key(&Tag::Wip)
                || !has_leave && world.failing_lookups.is_empty();
        }
        let runs_on = rounds.iter().any(|round| round.is_live() && self.round(round.id).is_outdated);
        self.require(!runs_on, Promise::OutdatedRoundsStop);
    }

    pub fn bot_reports(&mut self, world: &World, pull: usize, decision: &Decision, is_fresh: bool) {
        let case = &mut self.cases[pull];
        let (is_admitted, is_approved) =
            (case.consent.admits(world, pull), case.consent.approves(world, pull, self.setup.approvals));
        // A press that is taken in on a stored reading is judged by that reading.
        case.requests.note_presses(world, pull, case.seen.unwrap().head);
        let are_answers_due = case.requests.answers_are_due(world, pull, &decision.record.replies, is_admitted);
        self.require(are_answers_due, Promise::StrangersGetNoAnswer);
        let rounds = self.rounds.iter().filter(|round| round.checkout.change.is_some_and(|change| change.0 == pull));
        let notices = decision.record.notice.as_ref().map_or(0, |notice| notice.number as usize);
        self.require(notices <= 2 * rounds.count(), Promise::WorkIsBounded);
        let Some(standing) = &decision.standing else { return };
        let Gates { inspection, tests, review } =
            Gates::from_fn(|gate| standing.states()[gate] == StatusState::Success);
        self.require(!tests || self.passed(pull, world.now).is_some(), Promise::GreenMeansPassed);
        self.require(!(is_fresh && inspection) || is_admitted, Promise::OnlyInspectedCodeRuns);
        self.require(!(is_fresh && review) || is_approved, Promise::ApprovedMeansApproved);
    }

    /// The checkout on which every job that gates the pull request has a fresh pass as its last word.
    fn passed(&self, pull: usize, now: Timestamp) -> Option<Checkout> {
        let seen = self.cases[pull].seen?;
        let is_its = |round: &&TrueRound| round.purpose == Purpose::PullRequest && round.is_of(pull, seen);
        let checkout = self.rounds.iter().rfind(is_its)?.checkout;
        let has_passed = |job: &str| {
            let runs = self.runs.iter().filter(|(name, _)| name.as_str() == job).map(|(_, attempt)| attempt);
            let runs =
                runs.filter(|run| self.round(run.round).checkout == checkout && !self.round(run.round).is_partial);
            // A `run` command has no say before it has a result. A first network failure is not one.
            let has_a_say = |run: &&Attempt| {
                let is_earlier_failure = |other: &Attempt| {
                    other.round == run.round && other.id < run.id && other.state == AttemptState::Failed
                };
                let is_network = run.report.causes.iter().any(|cause| cause.kind == CauseKind::Network);
                self.round(run.round).purpose == Purpose::PullRequest
                    || run.state == AttemptState::Passed
                    || run.state == AttemptState::Failed && (!is_network || runs.clone().any(is_earlier_failure))
            };
            runs.clone().filter(has_a_say).max_by_key(|run| run.id).is_some_and(|run| {
                run.state == AttemptState::Passed
                    && (!seen.is_open || between(run.ended_at.unwrap(), now) < STALE_AFTER)
            })
        };
        let required = &["build", "board", "sign"][..2 + usize::from(self.setup.secret_job_is_required)];
        let is_stale = seen.is_open && self.setup.stale_on_target_change && checkout.tip != seen.tip;
        let could_run = matches!(checkout.basis(checkout.dependency), Basis::Ready(_));
        let is_tested = checkout.head_is(Flavour::Docs) || required.iter().all(|job| has_passed(job));
        (could_run && is_tested && !is_stale).then_some(checkout)
    }

    pub fn bot_merges(&mut self, world: &World, pull: usize, head: &Sha, tree: &Sha) {
        let (now, consent) = (&world.pulls[pull], &self.cases[pull].consent);
        let (is_admitted, is_approved) =
            (consent.admits(world, pull), consent.approves(world, pull, self.setup.approvals));
        let is_it = |tested: Checkout| {
            tested.change == Some((pull, now.head())) && tested.tip == world.tip(pull) && tested.tree() == *tree
        };
        let is_tested = self.passed(pull, world.now).is_some_and(is_it) && now.head().sha() == *head;
        self.require(is_tested, Promise::OnlyTheTestedIsMerged);
        self.require(is_admitted && is_approved && consent::asks_for_merge(world, pull), Promise::MergesAreAskedFor);
    }

    pub fn round_opens(&mut self, world: &World, plan: &Plan, checkout: Checkout) -> RoundId {
        let is_automatic = !matches!(plan.trigger, Trigger::Requested(_));
        let mut is_trusted = true;
        if let Some((pull, head)) = checkout.change {
            let now = &world.pulls[pull];
            is_trusted = plan.admission == Admission::Trusted;
            let is_admitted = self.cases[pull].consent.admits(world, pull) && plan.head == head.sha();
            self.require(is_admitted, Promise::OnlyInspectedCodeRuns);
            self.require(!is_trusted || consent::is_all_trusted(world, pull), Promise::SecretsOnlyForTheTrusted);
            self.require(now.is_open() && !consent::is_held(now), Promise::HeldCodeWaits);
            let before =
                self.rounds.iter().filter(|round| round.is_automatic && round.checkout.change == checkout.change);
            self.require(!is_automatic || before.count() < 5, Promise::WorkIsBounded);
        } else {
            // One for each job at most, however many pull requests ask.
            let is_same = |other: Checkout| Checkout { target: checkout.target, ..other } == checkout;
            let before = self.rounds.iter().filter(|round| is_same(round.checkout));
            self.require(before.count() < 3, Promise::WorkIsBounded);
        }
        self.rounds.push(TrueRound {
            checkout,
            base: Checkout { change: None, dependency: world.dependency_tip(), ..checkout },
            purpose: plan.purpose(),
            is_partial: plan.commanded_cases().is_some_and(|cases| !cases.is_empty()),
            is_automatic,
            is_trusted,
            is_outdated: false,
        });
        RoundId(self.rounds.len() as u64 - 1)
    }

    pub fn attempt_starts(&mut self, job: JobName, attempt: &Attempt, sick: &BTreeSet<DeviceId>) {
        let TrueRound { is_trusted, is_outdated, .. } = *self.round(attempt.round);
        self.require(!is_outdated, Promise::OutdatedRoundsStop);
        self.require(is_trusted || job.as_str() != "sign", Promise::SecretsOnlyForTheTrusted);
        let running = Vec::from_iter(self.runs.iter().map(|(_, run)| run).filter(|run| run.ended_at.is_none()));
        let is_free = |id: &&DeviceId| !sick.contains(id) && running.iter().all(|run| !run.devices.contains(id));
        let needed = match job.as_str() {
            "build" => 0,
            "board" => 2,
            _ => 1,
        };
        let has_devices = attempt.devices.len() == needed
            && BTreeSet::from_iter(attempt.devices.iter().filter(is_free)).len() == needed;
        self.require(has_devices && running.len() < SLOTS, Promise::NothingIsOverbooked);
        // One error and one network failure are forgiven.
        let before = self.runs.iter().filter(|(name, run)| *name == job && run.round == attempt.round);
        self.require(before.count() < 3, Promise::WorkIsBounded);
        self.runs.push((job, attempt.clone()));
    }

    pub fn attempt_ends(&mut self, attempt: &Attempt) {
        self.runs.iter_mut().rfind(|(_, run)| run.id == attempt.id).unwrap().1 = attempt.clone();
    }

    pub fn bot_blames(&mut self, round: RoundId, blamed: &BlamedCause) {
        let (Blame::Change { control } | Blame::Target { control }) = &blamed.blame else { return };
        let base = self.base(round);
        let is_evidence = |(job, run): &(JobName, Attempt)| {
            let has_cause = run.report.causes.iter().any(|cause| cause.message == blamed.cause.message);
            run.id == control.attempt
                && blamed.jobs.contains(job)
                && Checkout { target: base.target, ..self.checkout(run.round) } == base
                && matches!(run.state, AttemptState::Passed | AttemptState::Failed)
                && has_cause == matches!(blamed.blame, Blame::Target { .. })
        };
        self.require(self.runs.iter().any(is_evidence), Promise::BlameHasEvidence);
    }

    /// Nothing holds the pull request back any more, and the bot has had all the time that it asked for.
    pub fn all_is_over(&mut self, world: &World, pull: usize, standing: Option<&Standing>) {
        let now = &world.pulls[pull];
        if now.is_open() {
            let is_final = |standing: &Standing| {
                use Verdict::*;
                !matches!(standing.verdict, Uninspected | Draft | Wip | Unwatched | Starting | Troubled(_) | Running)
                    && !matches!(standing.merge, MergeState::Queued { .. })
            };
            let has_labels_left = [Tag::Retest, Tag::Inspected].iter().any(|tag| now.labels.contains_key(tag));
            self.require(standing.is_some_and(is_final) && !has_labels_left, Promise::Settles);
            self.require(!self.cases[pull].requests.is_any_owed(), Promise::NoRequestIsLost);
        }
    }
}

impl TrueRound {
    fn is_of(&self, pull: usize, seen: Seen) -> bool {
        let upstream = Some(self.checkout.dependency).filter(|commit| *commit != self.base.dependency);
        (self.checkout.change, self.checkout.target) == (Some((pull, seen.head)), seen.target)
            && (upstream == seen.upstream || !seen.is_open)
    }
}
