//! Tables for the rules that the model test leaves open: fairness, order, and what is kept.

mod round;
mod selection;
mod slots;

use std::time::Duration;

use super::simulation::{Checkout, Commit, Flavour, Target, parse};
use super::*;
use crate::model::*;

fn minute(count: u64) -> Timestamp {
    later(Timestamp::UNIX_EPOCH, Duration::from_secs(60 * count))
}

fn plan(trigger: Trigger, tip: u64) -> Plan {
    let [head, tip, dependency] = [100, tip, 200].map(|serial| Commit(serial, Flavour::Plain));
    let basis = Checkout { change: Some((1, head)), target: Target::Develop, tip, dependency }.basis(dependency);
    Plan { trigger, ..Plan::of_trusted(None, Subject::Pull(PullNumber(1)), &"develop".into(), &head.sha(), basis, 0) }
}

/// A first round, begun at minute 0, of the `jobs` of a YAML list. Each word of `states` gives one job's attempts,
/// a letter each: `w`aiting, `r`unning, `p`assed, `f`ailed, `n`etwork failure, `e`rror, `s`kipped, `b`locked.
fn round(id: u64, jobs: &str, states: &str) -> Round {
    use AttemptState::*;
    let (id, plan, jobs) = (RoundId(id), plan(Trigger::First, 1), parse(jobs));
    let attempt = |letter| {
        let state = [Waiting, Running, Passed, Failed, Failed, Error, Skipped, Blocked]["wrpfnesb".find(letter)?];
        let mut attempt = Attempt { kept_bytes: Some(1), ..Attempt::new(id, state, None, minute(0)) };
        attempt.report.causes.extend((letter == 'n').then(|| simulation::cause(CauseKind::Network, "no route")));
        Some(attempt)
    };
    let entries =
        JobSelection::plain(&plan, minute(0)).select(&Vec::from_iter(&jobs)).into_iter().zip(states.split(' '));
    let jobs = entries
        .map(|(entry, word)| RoundJob { card: entry.card, attempts: word.chars().filter_map(attempt).collect() });
    let jobs = jobs.collect();
    Round { id, plan, started_at: minute(0), ended_at: None, cancelled: None, tally: Tally::default(), jobs }
}
