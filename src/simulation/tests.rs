//! Plays the random histories, and checks that they reach what matters and that the oracle can fail.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::coverage::Coverage;
use super::history::{Setup, Step, history};
use super::memory_storage::MemoryStorage;
use super::oracle::Promise;
use super::play::Simulation;
use super::sabotage::Sabotage;
use super::storage::Storage;
use crate::store::Store;

const HISTORIES: u64 = 1000;
const HISTORIES_ON_SQLITE: u64 = 60;
/// A sabotage must be caught within this many.
const HISTORIES_FOR_A_SABOTAGE: u64 = 3000;

fn simulate_on(storage: Arc<dyn Storage>, setup: &Setup, steps: &[Step], sabotage: Option<Sabotage>) -> Simulation {
    let mut simulation = Simulation::new(setup, sabotage, storage);
    simulation.play(steps);
    simulation.settle();
    simulation
}

fn simulate(setup: &Setup, steps: &[Step], sabotage: Option<Sabotage>) -> Simulation {
    simulate_on(Arc::new(MemoryStorage::default()), setup, steps, sabotage)
}

/// Leaves out each step that the breach does not need.
fn shrink(setup: &Setup, mut steps: Vec<Step>, breach: Promise) -> Vec<Step> {
    for index in (0..steps.len()).rev() {
        let shorter = [&steps[..index], &steps[index + 1..]].concat();
        if simulate(setup, &shorter, None).state().oracle.breach == Some(breach) {
            steps = shorter;
        }
    }
    steps
}

fn story(seed: u64, setup: &Setup, steps: Vec<Step>, breach: Promise) -> String {
    let steps = shrink(setup, shrink(setup, steps, breach), breach);
    let simulation = simulate(setup, &steps, None);
    format!("seed {seed} breaks {breach:?}\n{setup:?}\n{steps:?}\n{}", simulation.state().oracle.account)
}

#[test]
fn random_histories_keep_every_promise() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("AUTOTESTER_FIRST_SEED", 0);
    let next_seed = AtomicU64::new(first);
    let end = first + number("AUTOTESTER_HISTORIES", HISTORIES);
    let counts = Mutex::new(BTreeMap::<&str, u64>::new());
    let breaches = Mutex::new(Vec::new());
    let play = || {
        while let Some(seed) = Some(next_seed.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < end) {
            let (setup, steps) = history(seed);
            let simulation = simulate(&setup, &steps, None);
            let state = simulation.state();
            if let Some(breach) = state.oracle.breach {
                let story = story(seed, &setup, steps, breach);
                let mut breaches = breaches.lock();
                breaches.push(story);
                if breaches.len() >= 10 {
                    next_seed.store(end, Ordering::Relaxed);
                }
            }
            let mut counts = counts.lock();
            state.coverage.reached.iter().chain(&["histories"]).for_each(|name| *counts.entry(name).or_default() += 1);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(play);
        }
    });
    let counts = counts.into_inner();
    println!("{counts:?}");
    assert!(breaches.lock().is_empty(), "{}", breaches.into_inner().join("\n\n"));
    let missed = Vec::from_iter(Coverage::all().into_iter().filter(|name| !counts.contains_key(name)));
    assert_eq!(missed, [""; 0], "never reached");
}

#[test]
fn a_history_goes_alike_on_the_real_store() {
    for seed in 0..HISTORIES_ON_SQLITE {
        let (setup, steps) = history(seed);
        let outcome = |simulation: Simulation| {
            let state = simulation.state();
            let rounds = (1..).map_while(|id| state.ledger.round(crate::model::RoundId(id)).unwrap());
            let rounds = Vec::from_iter(rounds.map(|round| (round.plan, round.tally, round.ended_at)));
            (state.oracle.breach, rounds, state.world.statuses.clone(), state.world.serial)
        };
        let on_sqlite = simulate_on(Arc::new(Store::in_memory().unwrap()), &setup, &steps, None);
        assert_eq!(outcome(on_sqlite), outcome(simulate(&setup, &steps, None)), "seed {seed}");
    }
}

#[track_caller]
fn assert_caught(sabotage: Sabotage, promise: Promise) {
    let breaks = |(setup, steps): (Setup, Vec<Step>)| {
        simulate(&setup, &steps, Some(sabotage)).state().oracle.breach == Some(promise)
    };
    let seed = (0..HISTORIES_FOR_A_SABOTAGE).map(history).position(breaks);
    println!("{sabotage:?} is caught at seed {seed:?}");
    assert!(seed.is_some(), "{sabotage:?} never broke {promise:?}");
}

#[test]
fn the_oracle_catches_greens_and_merges_that_were_not_earned() {
    assert_caught(Sabotage::ForgetSuppliers, Promise::GreenMeansPassed);
    assert_caught(Sabotage::IgnoreNeeds, Promise::GreenMeansPassed);
    assert_caught(Sabotage::SkipWhatFailed, Promise::GreenMeansPassed);
    assert_caught(Sabotage::CallErrorsSkipped, Promise::GreenMeansPassed);
    assert_caught(Sabotage::HideUntestedTwins, Promise::SharedGreenIsEarnedByAll);
    assert_caught(Sabotage::HideLabelChanges, Promise::OnlyTheTestedIsMerged);
    assert_caught(Sabotage::HideNewJobs, Promise::GreenMeansPassed);
    assert_caught(Sabotage::HideTargetMoves, Promise::OnlyTheTestedIsMerged);
}

#[test]
fn the_oracle_catches_excuses_that_hide_something() {
    assert_caught(Sabotage::ExcuseRealFailures, Promise::ExcusesHideNothing);
    assert_caught(Sabotage::InventTargetFlakes, Promise::OnlyTheTargetsFlakesAreExcused);
    assert_caught(Sabotage::ExcuseCutSteps, Promise::ExcusesHideNothing);
    assert_caught(Sabotage::HideCutPrograms, Promise::ExcusesHideNothing);
    assert_caught(Sabotage::HideCutCases, Promise::ExcusesHideNothing);
    assert_caught(Sabotage::SkipLaterSteps, Promise::ExcusesHideNothing);
}

#[test]
fn the_oracle_catches_batches_that_land_untested() {
    assert_caught(Sabotage::PassEveryBatch, Promise::OnlyTheTestedIsMerged);
    assert_caught(Sabotage::ForgetStoppedBatches, Promise::BatchesLeaveATestedTip);
}

#[test]
fn the_oracle_catches_a_wrong_culprit() {
    assert_caught(Sabotage::HideCommits, Promise::TheCulpritIsTheTrueOne);
}

#[test]
fn the_oracle_catches_wrong_overrides_and_jobs_that_slip_through() {
    assert_caught(Sabotage::LetTheTrustedOverride, Promise::GreenMeansPassed);
    assert_caught(Sabotage::KeepOverrides, Promise::GreenMeansPassed);
    assert_caught(Sabotage::HoldNothing, Promise::FailFastGoesByTheBlame);
}

#[test]
fn the_oracle_catches_passes_that_are_shared_too_widely_or_not_at_all() {
    assert_caught(Sabotage::IgnoreSources, Promise::PassesAreSharedOnlyAsDesigned);
    assert_caught(Sabotage::ShareWhatIsPrivate, Promise::PassesAreSharedOnlyAsDesigned);
    assert_caught(Sabotage::HideSharedRuns, Promise::NothingRunsTwiceAtOnce);
}

#[test]
fn the_oracle_catches_waiting_and_waste() {
    assert_caught(Sabotage::NeverStepAside, Promise::TheStuckDelayNoOther);
    assert_caught(Sabotage::ScheduleAsOne, Promise::SchedulesAreKept);
    assert_caught(Sabotage::RecheckForTheHeld, Promise::NoControlIsWasted);
    assert_caught(Sabotage::LoseBranchWakes, Promise::NothingWaitsWithoutReason);
    assert_caught(Sabotage::TrustLostArtifacts, Promise::LostArtifactsAreRebuilt);
    assert_caught(Sabotage::RenewAutomaticRounds, Promise::WorkIsBounded);
    assert_caught(Sabotage::ForgetOutsidersRetests, Promise::WorkIsBounded);
    assert_caught(Sabotage::HideCancelledRounds, Promise::NothingIsOverbooked);
}

#[test]
fn the_oracle_catches_gates_that_let_the_wrong_people_through() {
    assert_caught(Sabotage::TrustTheTriager, Promise::MergesAreAskedFor);
    assert_caught(Sabotage::TrustTheStranger, Promise::StrangersGetNoAnswer);
    assert_caught(Sabotage::ForgeGrant, Promise::OnlyInspectedCodeRuns);
    assert_caught(Sabotage::ForgeTrial, Promise::JobFilesRunOnlyWhenAsked);
    assert_caught(Sabotage::HideForcePushes, Promise::OnlyInspectedCodeRuns);
    assert_caught(Sabotage::HideFork, Promise::OnlyInspectedCodeRuns);
    assert_caught(Sabotage::HideDraft, Promise::HeldCodeWaits);
    assert_caught(Sabotage::ForgetReviewedCommits, Promise::ApprovedMeansApproved);
    assert_caught(Sabotage::ForgetLabels, Promise::NoRequestIsDoubled);
    assert_caught(Sabotage::ForgetRequests, Promise::NoRequestIsLost);
}

#[test]
fn the_oracle_catches_groups_that_forget_the_entries_ahead() {
    assert_caught(Sabotage::ForgetEntriesAhead, Promise::GroupsHoldOnlyAdmittedCode);
    assert_caught(Sabotage::ForgetEntriesAhead, Promise::GroupsAreGreenOnlyIfPassed);
}
