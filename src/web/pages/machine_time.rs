//! The page of machine time: its sums as stacked bars.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::paging::{PULLS_A_PAGE, turn_to};
use super::with::with;
use crate::web::charts;
use crate::web::views::{MachineTime, SpentTime};
use crate::web::visit::Visit;

/// The periods that the page offers, in days.
const PERIODS: [usize; 3] = [7, 30, 90];

pub fn machine_time(visit: &Visit) -> Result<Value> {
    let mut view = MachineTime::read(visit)?;
    let busiest_day = most(&view.days, |day| &day.spent);
    let busiest_job = most(&view.jobs, |job| &job.spent);
    let pager = turn_to(visit, &mut view.jobs, PULLS_A_PAGE, |job| format!("{} {}", job.repository, job.name));
    let saved = &view.saved;
    let savings = [saved.kept_passes.machine_hours, saved.shared_jobs.machine_hours, saved.batch_hours];
    let scale = savings.into_iter().fold(view.total.machine_hours, f64::max);
    let [kept, shared, batched] = savings.map(|hours| balance(hours, scale));
    let more = json!({
        "period": view.days.len(),
        "periods": PERIODS,
        "parts": charts::stack(&view.total, view.total.machine_hours),
        "busiest_day": busiest_day,
        "days": stacked(&view.days, |day| &day.spent, busiest_day)?,
        "executors": stacked(&view.executors, |it| &it.spent, most(&view.executors, |it| &it.spent))?,
        "jobs": stacked(&view.jobs, |job| &job.spent, busiest_job)?,
        "balances": { "all": balance(savings.iter().sum(), scale), "kept": kept, "shared": shared, "batched": batched },
        "has_several": visit.backend.visible_repos().len() > 1,
        "pager": pager,
    });
    with(view, more)
}

fn most<T>(rows: &[T], spent: fn(&T) -> &SpentTime) -> f64 {
    rows.iter().map(|row| spent(row).machine_hours).fold(0.0, f64::max)
}

/// Each row with the parts of its bar, on a scale that ends at `whole` hours.
fn stacked<T: Serialize>(rows: &[T], spent: fn(&T) -> &SpentTime, whole: f64) -> Result<Vec<Value>> {
    rows.iter().map(|row| with(row, json!({ "parts": charts::stack(spent(row), whole) }))).collect()
}

/// A saving that may be negative, with its bar on a scale that ends at `whole` hours.
fn balance(hours: f64, whole: f64) -> Value {
    json!({ "machine_hours": hours.abs(), "is_loss": hours < 0.0, "length": charts::percent(hours.abs(), whole) })
}
