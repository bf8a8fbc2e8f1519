//! Plays the random histories, and checks that they reach what matters and that the oracle can fail.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use super::*;
use crate::policy::{Action, Decision};

const HISTORIES: u64 = 2000;

/// Whether a decision shows a state.
type Sign = fn(&Decision, &Standing) -> bool;

fn starts(decision: &Decision, is_it: fn(&Trigger) -> bool) -> bool {
    matches!(&decision.action, Some(Action::Start(start)) if is_it(start.trigger()))
}

fn cancels(decision: &Decision, reason: CancelReason) -> bool {
    decision.cancel.iter().any(|(_, other)| *other == reason)
}

const SIGNS: &[(&str, Sign)] = &[
    ("a grant by label", |it, _| it.record.grants.iter().any(|grant| matches!(grant.origin, Origin::Label(_)))),
    ("a label after a force-push", |it, _| it.record.label_refusal == Some(LabelRefusal::ForcePushed)),
    ("a label too soon", |it, _| it.record.label_refusal == Some(LabelRefusal::TooSoon)),
    ("a label before a retarget", |it, _| it.record.label_refusal == Some(LabelRefusal::Retargeted)),
    ("an edited command", |it, _| it.record.replies.iter().any(|it| it.answer == Answer::Refused(Refusal::Edited))),
    ("trust in doubt", |_, it| it.inspection == Inspection::Unknown),
    ("a round that loses its trust", |it, _| cancels(it, CancelReason::Distrusted)),
    ("a superseded round", |it, _| cancels(it, CancelReason::Superseded)),
    ("a cancel command", |_, it| matches!(it.verdict, Verdict::Cancelled(CancelReason::Asked(_)))),
    ("a retest that waits", |_, it| it.retest_waits),
    ("a button", |it, _| starts(it, |it| matches!(it, Trigger::Requested(Request { origin: Origin::Button(_), .. })))),
    ("a run command", |it, _| starts(it, |it| matches!(it, Trigger::Requested(request) if request.kind.is_run()))),
    ("a timed retry", |it, _| starts(it, |it| *it == Trigger::Retry)),
    ("a resumed round", |it, _| starts(it, |it| *it == Trigger::Resumed)),
    ("a mended target", |it, _| starts(it, |it| *it == Trigger::TargetMended)),
    ("a retest for the queue", |it, _| starts(it, |it| *it == Trigger::MergeQueue)),
    ("a round with Depends-On", |it, _| matches!(&it.action, Some(Action::Start(it)) if !it.upstream().is_empty())),
    ("a wait in the queue", |_, it| matches!(it.merge, MergeState::Queued { ahead: 1.. })),
    ("a refused merge", |_, it| matches!(it.merge, MergeState::Refused(_))),
    ("a pass", |_, it| it.verdict == Verdict::Passed),
    ("nothing to test", |_, it| it.verdict == Verdict::NothingToTest),
    ("a conflict", |_, it| it.verdict == Verdict::Conflict),
    ("an error", |_, it| it.verdict == Verdict::Errored),
    ("a job without its secrets", |_, it| it.verdict == Verdict::Blocked),
    ("a head out of rounds", |_, it| it.verdict == Verdict::Exhausted),
    ("an old pass", |_, it| it.verdict == Verdict::Stale(StaleReason::Age)),
    ("a pass on an old tip", |_, it| it.verdict == Verdict::Stale(StaleReason::TargetMoved)),
];

/// The states that are noted where they happen; the last three are kinds of blame.
const OTHER_STATES: [&str; 7] = [
    "a kept result",
    "a job without healthy devices",
    "a crash before a round",
    "an automatic merge",
    "change",
    "target",
    "infrastructure",
];

impl Simulation {
    pub fn note_reached(&mut self, decision: &Decision) {
        let Some(standing) = &decision.standing else { return };
        self.reached.extend(SIGNS.iter().filter(|(_, shows)| shows(decision, standing)).map(|(name, _)| *name));
    }
}

fn simulate(setup: &Setup, steps: &[Step], sabotage: Option<Sabotage>) -> Simulation {
    let mut simulation = Simulation::new(setup, sabotage);
    simulation.play(steps);
    simulation.settle();
    simulation
}

/// Leaves out each step that the breach does not need.
fn shrink(setup: &Setup, mut steps: Vec<Step>, breach: Promise) -> Vec<Step> {
    let without = |steps: &[Step], index: usize| [&steps[..index], &steps[index + 1..]].concat();
    let still_breaks = |steps: &Vec<Step>| simulate(setup, steps, None).oracle.breach == Some(breach);
    while let Some(shorter) = (0..steps.len()).map(|index| without(&steps, index)).find(still_breaks) {
        steps = shorter;
    }
    steps
}

#[test]
fn random_histories_keep_every_promise() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = number("AUTOTESTER_FIRST_SEED", 0);
    let (next_seed, end) = (AtomicU64::new(first), first + number("AUTOTESTER_HISTORIES", HISTORIES));
    let counts = std::sync::Mutex::new(BTreeMap::<&str, u64>::new());
    let play = || {
        while let Some(seed) = Some(next_seed.fetch_add(1, Ordering::Relaxed)).filter(|seed| *seed < end) {
            let (setup, steps) = history(seed);
            let Simulation { oracle, reached, .. } = simulate(&setup, &steps, None);
            if let Some(breach) = oracle.breach {
                next_seed.store(end, Ordering::Relaxed);
                panic!("seed {seed} breaks {breach:?}\n{setup:?}\n{:?}", shrink(&setup, steps, breach));
            }
            let mut counts = counts.lock().unwrap();
            reached.into_iter().chain(["histories"]).for_each(|state| *counts.entry(state).or_default() += 1);
        }
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(play);
        }
    });
    let counts = counts.into_inner().unwrap();
    println!("{counts:#?}");
    let states = SIGNS.iter().map(|(name, _)| *name).chain(OTHER_STATES);
    assert_eq!(Vec::from_iter(states.filter(|state| !counts.contains_key(state))), [""; 0], "never reached");
}

#[test]
fn the_oracle_catches_gates_that_are_broken_on_purpose() {
    for (sabotage, promise) in Sabotage::ALL {
        let is_caught = (0..HISTORIES)
            .map(history)
            .any(|(setup, steps)| simulate(&setup, &steps, Some(sabotage)).oracle.breach == Some(promise));
        assert!(is_caught, "{sabotage:?} never broke {promise:?}");
    }
}
