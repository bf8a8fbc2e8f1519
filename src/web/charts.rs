//! The geometry of the grid, the timeline and the small plots. The templates draw them.

use serde::Serialize;

use super::views::{DAYS, JobHealth, SpentTime};
use crate::model::{Attempt, Round, RoundJob, TimeUse, Timestamp, between};
use crate::view::{self, Grid, JobCell};

const MOST_COLUMNS: usize = 12;
const MOST_CELLS: usize = 240;

/// A matrix too large to take in at a glance gets no grid; the list has every job.
pub fn grids(round: &Round) -> Vec<Grid<Vec<JobCell>>> {
    let cells = |jobs: &[&RoundJob]| Some(jobs.iter().map(|job| JobCell::new(job, round)).collect());
    let small = view::families(round).into_iter().filter(|family| family.jobs.len() <= MOST_CELLS);
    small.filter_map(|family| family.grid(MOST_COLUMNS, cells)).collect()
}

/// A stretch of waiting or of running, in percent of the round's time.
#[derive(Debug, PartialEq, Serialize)]
pub struct Bar {
    /// Absent while it waited.
    state: Option<&'static str>,
    x: f64,
    width: f64,
}

pub fn bars(job: &RoundJob, round: &Round, now: Timestamp) -> Vec<Bar> {
    let whole = between(round.started_at, round.ended_at.unwrap_or(now)).as_secs_f64().max(0.001);
    let at = |time| (between(round.started_at, time).as_secs_f64() / whole * 100.0).min(100.0);
    let bar =
        |state, from, to| Bar { state, x: tenths(at(from).min(99.5)), width: tenths((at(to) - at(from)).max(0.5)) };
    let has_queued = |attempt: &&Attempt| attempt.placed_at.is_some() || !attempt.state.has_ended();
    let own = job.attempts.iter().chain(&job.samples).filter(|attempt| attempt.round == round.id).filter(has_queued);
    own.flat_map(|attempt| {
        let end = attempt.ended_at.unwrap_or(now);
        let ran = attempt.started_at.map(|start| bar(Some(attempt.state.shown()), start, end));
        [bar(None, attempt.created_at, attempt.started_at.unwrap_or(end))].into_iter().chain(ran)
    })
    .collect()
}

/// One day of a job's two plots, in percent of their height.
#[derive(Serialize)]
pub struct Column {
    x: u32,
    date: String,
    passed: u32,
    failed: u32,
    seconds: Option<f64>,
    pass_height: f64,
    time_height: f64,
}

pub fn columns(job: &JobHealth) -> Vec<Column> {
    let longest = job.days.iter().filter_map(|day| day.outcomes.mean_seconds).fold(0.001, f64::max);
    let days = job.days.iter().filter(|day| day.index < DAYS);
    days.filter_map(|day| {
        Some(Column {
            x: day.index,
            date: day.date.to_string(),
            passed: day.outcomes.passed,
            failed: day.outcomes.failed,
            seconds: day.outcomes.mean_seconds,
            pass_height: tenths(day.outcomes.pass_rate? * 100.0),
            time_height: tenths(day.outcomes.mean_seconds.unwrap_or(0.0) / longest * 100.0),
        })
    })
    .collect()
}

/// One purpose's part of a stacked bar, in percent of the scale.
#[derive(Serialize)]
pub struct Part {
    purpose: TimeUse,
    title: &'static str,
    machine_hours: f64,
    start: f64,
    length: f64,
}

/// The scale ends at `whole` hours.
pub fn stack(spent: &SpentTime, whole: f64) -> Vec<Part> {
    let mut before = 0.0;
    let mut parts = Vec::new();
    for (&purpose, &machine_hours) in &spent.purposes {
        let title = view::time_use_title(purpose);
        parts.push(Part {
            purpose,
            title,
            machine_hours,
            start: percent(before, whole),
            length: percent(machine_hours, whole),
        });
        before += machine_hours;
    }
    parts
}

pub fn percent(part: f64, whole: f64) -> f64 {
    tenths(part / whole.max(f64::MIN_POSITIVE) * 100.0)
}

pub fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}
