//! Tables for the rules that the simulation leaves open: fairness, order, and what is kept.

mod identity;
mod round;
mod selection;
mod sharing;
mod slots;
mod start_order;

use std::sync::LazyLock;
use std::time::Duration;

use super::selection::Disposition;
use super::*;
use crate::config::{Dependency, Inherited, Job, Pool, Settings, SiteSettings, parse_jobs};
use crate::model::*;

/// Three slots, and a pool of three devices.
static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let mut settings = Settings::local("state".into());
    settings.executors.values_mut().for_each(|executor| executor.slots = 3);
    let ids = ["0", "1", "2"].map(DeviceId::from).into();
    let pool =
        Pool { executor: "local".into(), ids, env: None, nodes: Vec::new(), health: None, recheck: Duration::ZERO };
    settings.devices.insert("boards".into(), pool);
    settings
});

/// The jobs of a YAML list.
fn parse(jobs: &str) -> Vec<Job> {
    let library = Dependency { alias: "LIBRARY".into(), url: "library".into(), reference: "main".into() };
    let inherited = Inherited { dependencies: vec![library], ..Default::default() };
    let text = format!("defaults: {{ steps: make }}\njobs: [{jobs}]");
    parse_jobs("jobs.yaml", text.as_bytes(), &inherited, SiteSettings::Unknown).unwrap()
}

fn sha(number: u64) -> Sha {
    format!("{number:040}").parse().unwrap()
}

fn cause(kind: CauseKind, message: &str) -> Cause {
    let signature = Signature(message.into());
    Cause { kind, message: message.into(), count: 1, file: None, line: None, signature, log_line: None }
}

/// The head 100 merged into `tip`, with one dependency.
fn code(tip: u64) -> Code {
    let pin = |number| Pin { url: String::new(), branch: "develop".into(), sha: sha(number) };
    let dependencies = vec![DependencyPin { alias: "LIBRARY".into(), pin: pin(200) }];
    let sources = Sources {
        changes: vec![Change { pull: Some(PullNumber(1)), head: pin(100) }],
        commit: sha(1000 + tip),
        ..Sources::of_commit("KERNELS".into(), pin(tip), sha(2000 + tip))
    };
    let base = Base { commit: sha(tip), tree: sha(3000 + tip), dependencies: dependencies.clone() };
    Code { sources, dependencies, base, newly_disabled: Vec::new() }
}

fn minute(count: u64) -> Timestamp {
    later(Timestamp::UNIX_EPOCH, Duration::from_secs(60 * count))
}

fn plan(trigger: Trigger, tip: u64) -> Plan {
    let basis = Basis::Ready(Box::new(code(tip)));
    Plan { trigger, ..Plan::of_trusted(None, Subject::Pull(PullNumber(1)), &"develop".into(), &sha(100), basis, 0) }
}

/// A first round, begun at minute 0, of the `jobs` of a YAML list. Each word of `states` gives one job's attempts,
/// a letter each: `w`aiting, `r`unning, `p`assed, `f`ailed, `n`etwork failure, `e`rror, `s`kipped, `b`locked.
fn round(id: u64, jobs: &str, states: &str) -> Round {
    use AttemptState::*;
    let id = RoundId(id);
    let plan = plan(Trigger::First, 1);
    let jobs = parse(jobs);
    let attempt = |letter| {
        let state = [Waiting, Running, Passed, Failed, Failed, Error, Skipped, Blocked]["wrpfnesb".find(letter)?];
        let mut attempt = Attempt { kept_bytes: Some(1), ..Attempt::new(id, state, None, minute(0)) };
        attempt.report.causes.extend((letter == 'n').then(|| cause(CauseKind::Network, "no route")));
        Some(attempt)
    };
    let entries = JobSelection::plain(&plan, &SETTINGS, minute(0))
        .select(&Vec::from_iter(&jobs))
        .into_iter()
        .zip(states.split(' '));
    let jobs = entries.map(|(entry, word)| RoundJob::new(entry.card, word.chars().filter_map(attempt).collect()));
    let jobs = jobs.collect();
    Round { id, plan, started_at: minute(0), ended_at: None, cancelled: None, tally: Tally::default(), jobs }
}
