//! The page of the jobs' and tests' health.

use std::cmp::Ordering;

use anyhow::Result;
use serde_json::{Value, json};

use super::paging::{PULLS_A_PAGE, turn_to};
use super::with::with;
use crate::view::history_path;
use crate::web::charts;
use crate::web::views::{DAYS, Health, JobHealth};
use crate::web::visit::Visit;

const TESTS_SHOWN: usize = 200;

/// An order of the jobs. Those that it finds equal stay in the order of their machine time.
struct Order {
    /// In the address, after `sort=`.
    word: &'static str,
    label: &'static str,
    compare: fn(&JobHealth, &JobHealth) -> Ordering,
}

/// The first is the default.
const ORDERS: [Order; 5] = [
    Order { word: "", label: "Machine time", compare: |_, _| Ordering::Equal },
    Order { word: "pass_rate", label: "Pass rate", compare: |a, b| pass_rate(a).total_cmp(&pass_rate(b)) },
    Order { word: "failures", label: "Failures", compare: |a, b| b.total.failed.cmp(&a.total.failed) },
    Order { word: "run_time", label: "Run time", compare: |a, b| run_time(b).total_cmp(&run_time(a)) },
    Order { word: "name", label: "Name", compare: |a, b| a.name.cmp(&b.name) },
];

/// A job that the machines have always lost has never passed.
fn pass_rate(job: &JobHealth) -> f64 {
    job.total.pass_rate.unwrap_or(0.0)
}

fn run_time(job: &JobHealth) -> f64 {
    job.total.mean_seconds.unwrap_or(0.0)
}

/// What the filter searches. A job is in each state that one of its attempts has ended in.
fn searched_text(JobHealth { repository, name, total, .. }: &JobHealth) -> String {
    let counts = [(total.passed, "is:passed"), (total.failed, "is:failed"), (total.errors, "is:error")];
    let states = counts.into_iter().filter(|(count, _)| *count > 0).map(|(_, state)| state);
    format!("{repository} {name} {}", Vec::from_iter(states).join(" "))
}

pub fn health(visit: &Visit) -> Result<Value> {
    let mut view = Health::read(&visit.backend)?;
    let hours: f64 = view.jobs.iter().map(|job| job.total.machine_hours).sum();
    let most = view.jobs.first().map_or(0.0, |job| job.total.machine_hours).max(f64::MIN_POSITIVE);
    let chosen = ORDERS.iter().find(|order| order.word == visit.query.sort).unwrap_or(&ORDERS[0]);
    view.jobs.sort_by(chosen.compare);
    let orders = ORDERS
        .map(|Order { word, label, .. }| json!({ "word": word, "label": label, "is_chosen": word == chosen.word }));
    let pager = turn_to(visit, &mut view.jobs, PULLS_A_PAGE, searched_text);
    let flaky = view.flaky_tests.iter().take(TESTS_SHOWN).map(|test| {
        let name = visit.backend.masker.mask(&test.name);
        with(test, json!({ "history": history_path(&name) }))
    });
    let jobs = std::mem::take(&mut view.jobs).into_iter().map(|mut job| {
        let more = json!({ "columns": charts::columns(&job), "share": charts::tenths(job.total.machine_hours / most * 100.0) });
        job.days.clear();
        with(job, more)
    });
    let more = json!({
        "jobs": jobs.collect::<Result<Vec<_>>>()?,
        "orders": orders,
        "flaky_tests": flaky.collect::<Result<Vec<_>>>()?,
        "days": DAYS,
        "machine_hours": hours,
        "flaky_count": view.flaky_tests.len(),
        "disabled_count": view.disabled_tests.len(),
        "has_several": visit.backend.visible_repos().len() > 1,
        "pager": pager,
    });
    view.disabled_tests.truncate(TESTS_SHOWN);
    with(view, more)
}
