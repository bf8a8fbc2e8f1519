//! The page of the jobs' and tests' health.

use anyhow::Result;
use serde_json::{Value, json};

use super::paging::{PULLS_A_PAGE, turn_to};
use super::with;
use crate::web::charts;
use crate::web::views::{DAYS, Health};
use crate::web::visit::Visit;

const TESTS_SHOWN: usize = 200;

pub fn health(visit: &Visit) -> Result<Value> {
    let mut view = Health::read(&visit.backend)?;
    let hours: f64 = view.jobs.iter().map(|job| job.total.machine_hours).sum();
    let most = view.jobs.first().map_or(0.0, |job| job.total.machine_hours).max(f64::MIN_POSITIVE);
    let pager = turn_to(visit, &mut view.jobs, PULLS_A_PAGE, |job| format!("{} {}", job.repository, job.name));
    let jobs = std::mem::take(&mut view.jobs).into_iter().map(|mut job| {
        let more = json!({ "columns": charts::columns(&job), "share": charts::tenths(job.total.machine_hours / most * 100.0) });
        job.days.clear();
        with(job, more)
    });
    let more = json!({
        "jobs": jobs.collect::<Result<Vec<_>>>()?,
        "days": DAYS,
        "machine_hours": hours,
        "flaky_count": view.flaky_tests.len(),
        "disabled_count": view.disabled_tests.len(),
        "has_several": visit.backend.settings.repositories.len() > 1,
        "pager": pager,
    });
    view.flaky_tests.truncate(TESTS_SHOWN);
    view.disabled_tests.truncate(TESTS_SHOWN);
    with(view, more)
}
