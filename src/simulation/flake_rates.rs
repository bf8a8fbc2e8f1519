//! How often the inquiry is right, over flake rates. Rounds go through the production engine and policy, and a seeded
//! coin stands for the case. `AUTOTESTER_TRIALS` sets how many pull requests are tried for each figure.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use fastrand::Rng;

use super::harness::{Happened, KERNEL, RACY};
use super::history::Harness;
use super::memory_storage::MemoryStorage;
use super::sink::Sink;
use super::site::SETTINGS;
use super::storage::Storage;
use super::world::REPO;
use crate::config::{Inherited, Job, SiteSettings, parse_jobs};
use crate::engine::{self, Ledger, Milestones, SavedWith};
use crate::model::{
    AttemptState, Base, Basis, Blame, Code, Pin, Plan, PullNumber, Round, Sha, Sources, Subject, Timestamp, later,
};
use crate::policy::JobSelection;

const RATES: [f64; 8] = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5];
const TRIALS: usize = 300;
/// A target with a history has had this many runs, each on a commit of its own, and has one more with each move.
const HISTORY: usize = 40;
const PULLS_PER_HISTORY: usize = 10;

static JOBS: LazyLock<Vec<Job>> = LazyLock::new(|| {
    let text = "jobs: [{ name: unit, steps: test, results: [tap], rerun: again }]";
    parse_jobs("jobs.yaml", text.as_bytes(), &Inherited::default(), SiteSettings::Unknown).unwrap()
});

fn sha(number: usize) -> Sha {
    format!("{number:040}").try_into().unwrap()
}

/// A branch whose one racy case fails at some rate.
struct Site<'a> {
    storage: Arc<MemoryStorage>,
    coin: &'a mut Rng,
    now: Timestamp,
    commits: usize,
    tip: usize,
    rate: f64,
}

/// What a pull request was told, and what that took.
#[derive(Default)]
struct Told {
    has_passed: bool,
    is_blamed: bool,
    reruns: usize,
    has_built_target: bool,
}

impl<'a> Site<'a> {
    fn new(coin: &'a mut Rng, rate: f64, runs: usize) -> Self {
        let now = Timestamp::constant(1_800_000_000, 0);
        let mut site = Self { storage: Arc::default(), coin, now, commits: 0, tip: 0, rate };
        (0..runs).for_each(|_| site.move_and_run());
        site
    }

    fn move_tip(&mut self) {
        self.commits += 1;
        self.tip = self.commits;
    }

    fn move_and_run(&mut self) {
        self.run(Subject::Schedule("main".into()), self.tip, self.rate, &mut Told::default());
        self.move_tip();
    }

    /// One whose first run fails, and whose case fails at this rate after that.
    fn propose(&mut self, rate: f64) -> Told {
        self.commits += 1;
        let mut told = Told::default();
        let round = self.run(Subject::Pull(PullNumber(self.commits as u64)), self.commits, rate, &mut told);
        told.has_passed = round.jobs[0].state() == AttemptState::Passed;
        let causes = engine::explain(&*self.storage, round).unwrap().diagnosis.causes;
        told.is_blamed = causes.iter().any(|cause| matches!(cause.blame, Blame::Change { .. }));
        told
    }

    fn open(&self, subject: Subject, commit: usize) -> Round {
        let pin = Pin { url: String::new(), branch: "main".into(), sha: sha(commit) };
        let sources = Sources::of_commit("".into(), pin, sha(commit));
        let base = Base { commit: sha(self.tip), tree: sha(self.tip), dependencies: Vec::new() };
        let code = Code { sources, dependencies: Vec::new(), base, newly_disabled: Vec::new() };
        let plan = Plan::of_trusted(Some(REPO), subject, &"main".into(), &sha(commit), Basis::Ready(code.into()), 0);
        let jobs = JobSelection::plain(&plan, &SETTINGS, self.now).select(&[&JOBS[0]]);
        self.storage.round(self.storage.create_round(&plan, &jobs, SavedWith::None, self.now)).unwrap().unwrap()
    }

    /// Runs a round to its end, with the control that it asks for.
    fn run(&mut self, subject: Subject, commit: usize, rate: f64, told: &mut Told) -> Round {
        let mut round = self.open(subject, commit);
        loop {
            let ledger: Arc<dyn Ledger> = self.storage.clone();
            let (stopping, last_attempt) = (&mut BTreeSet::new(), &mut 0);
            let mut sink = Sink {
                lost_up_to: 0,
                sabotage: None,
                storage: &*self.storage,
                ledger: &ledger,
                held: Vec::new(),
                stopping,
                last_attempt,
            };
            Milestones::default().advance(&mut round, &mut sink, self.now).unwrap();
            if round.ended_at.is_some() {
                return round;
            }
            let is_first_of_pull = round.plan.subject.pull().is_some() && round.jobs[0].samples.is_empty();
            let Some(attempt) = round.jobs[0].newest_mut().filter(|attempt| !attempt.state.has_ended()) else {
                assert_eq!(engine::explain(&*ledger, round.clone()).unwrap().asks.len(), 1);
                self.run(Subject::Control, self.tip, self.rate, told);
                told.has_built_target = true;
                continue;
            };
            let rate = if attempt.workspace().round == attempt.round { rate } else { self.rate };
            let mut happened = Happened { passed: vec![KERNEL], ..Happened::default() };
            let has_failed = is_first_of_pull || self.coin.f64() < rate;
            if has_failed { &mut happened.failed } else { &mut happened.passed }.push(RACY);
            let cases = Harness::GoesOn.report(&happened, attempt);
            self.now = later(self.now, Duration::from_secs(60));
            attempt.ended_at = Some(self.now);
            self.storage.save_ended_attempt(attempt, &cases);
            told.reruns += usize::from(attempt.is_sample());
        }
    }
}

struct Outcomes(Vec<Told>);

impl Outcomes {
    /// Of pull requests whose case fails at the rate `own`, on a target where it fails at `target`.
    fn of(own: f64, target: f64, history: usize) -> Self {
        let trials = std::env::var("AUTOTESTER_TRIALS").map_or(TRIALS, |text| text.parse().unwrap());
        let coin = &mut Rng::with_seed((own * 1e4 + target * 1e2) as u64 + history as u64);
        let mut told = Vec::new();
        while told.len() < trials {
            let mut site = Site::new(coin, target, history);
            for _ in 0..if history == 0 { 1 } else { PULLS_PER_HISTORY } {
                told.push(site.propose(own));
                site.move_tip();
                (0..history.min(1)).for_each(|_| site.move_and_run());
            }
        }
        Self(told)
    }

    fn mean(&self, of: fn(&Told) -> usize) -> f64 {
        self.0.iter().map(of).sum::<usize>() as f64 / self.0.len() as f64
    }

    fn passed(&self) -> f64 {
        self.mean(|told| told.has_passed.into())
    }

    fn blamed(&self) -> f64 {
        self.mean(|told| told.is_blamed.into())
    }

    fn print(self, what: &str) -> Self {
        let [passed, blamed] = [self.passed(), self.blamed()].map(|share| share * 100.0);
        let builds = self.mean(|told| told.has_built_target.into());
        let reruns = self.mean(|told| told.reruns);
        println!(
            "{what}: {passed:.1}% pass, {blamed:.2}% blamed, {reruns:.1} reruns, {builds:.2} builds of the target"
        );
        self
    }
}

fn check_the_innocent(history: usize, least_passing: f64) {
    let mut pooled = Vec::new();
    for rate in RATES {
        let innocent = Outcomes::of(rate, rate, history).print(&format!("innocent, rate {rate}, history {history}"));
        assert!(innocent.blamed() <= 0.01, "at the rate {rate}");
        pooled.extend(innocent.0.into_iter().filter(|_| rate >= 0.1));
    }
    assert!(Outcomes(pooled).print(&format!("pooled, history {history}")).passed() >= least_passing);
}

#[test]
fn innocent_pull_requests_pass_and_are_not_blamed_without_a_history() {
    check_the_innocent(0, 0.88);
}

#[test]
fn innocent_pull_requests_pass_and_are_not_blamed_with_a_history() {
    check_the_innocent(HISTORY, 0.98);
}

#[test]
fn a_case_that_always_fails_is_never_excused_and_a_sound_one_is_blamed() {
    for (target, history) in [(0.0, 0), (0.0, HISTORY), (0.1, 0), (0.3, HISTORY), (0.5, 0), (1.0, 0)] {
        let broken = Outcomes::of(1.0, target, history).print(&format!("always, target {target}, history {history}"));
        assert_eq!(broken.passed(), 0.0);
        assert!(target > 0.0 || broken.blamed() >= 0.99);
        assert!(target < 1.0 || broken.blamed() == 0.0);
    }
}

#[test]
fn a_race_that_the_change_brings_is_never_excused() {
    for rate in [0.1, 0.5, 0.9] {
        assert_eq!(Outcomes::of(rate, 0.0, 0).print(&format!("own race {rate}")).passed(), 0.0);
    }
}

#[test]
fn a_race_that_was_mended_and_is_brought_back_is_not_excused() {
    let coin = &mut Rng::with_seed(1);
    for _ in 0..20 {
        let mut site = Site::new(coin, 0.5, HISTORY);
        site.rate = 0.0;
        (0..10).for_each(|_| site.move_and_run());
        let told = site.propose(0.5);
        assert!(told.has_built_target && !told.has_passed);
    }
}

#[test]
fn a_flake_that_is_made_much_worse_gets_through_less_often() {
    for history in [0, HISTORY] {
        let [worse, far_worse] = [0.5, 0.9].map(|rate| {
            Outcomes::of(rate, 0.1, history).print(&format!("0.1 made {rate}, history {history}")).passed()
        });
        assert!(far_worse < worse / 2.0);
    }
}
