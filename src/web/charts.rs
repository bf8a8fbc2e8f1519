//! The geometry of the grid, the timeline and the small plots. The templates draw them.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::views::{DAYS, JobHealth};
use crate::model::*;

const MOST_COLUMNS: usize = 12;
const MOST_CELLS: usize = 240;

/// The jobs that have the same axes: the last axis across, the others down.
#[derive(Serialize)]
pub struct Grid {
    row_axes: String,
    column_axis: String,
    columns: Vec<String>,
    rows: Vec<GridRow>,
}

#[derive(Serialize)]
struct GridRow {
    name: String,
    cells: Vec<Vec<Cell>>,
}

#[derive(Serialize)]
struct Cell {
    job: JobName,
    state: &'static str,
    attempt: Option<AttemptId>,
    step: Option<String>,
    seconds: Option<u64>,
    kept: bool,
}

/// A matrix too large to take in at a glance gets no grid; the list has every job.
pub fn grids(round: &Round) -> Vec<Grid> {
    let mut families = IndexMap::<Vec<&str>, Vec<&RoundJob>>::new();
    for job in &round.jobs {
        families.entry(job.card.matrix.keys().map(String::as_str).collect()).or_default().push(job);
    }
    families.into_iter().filter_map(|(axes, jobs)| grid(&axes, &jobs, round.id)).collect()
}

fn grid(axes: &[&str], jobs: &[&RoundJob], round: RoundId) -> Option<Grid> {
    let (across, down) = axes.split_last().filter(|(_, down)| !down.is_empty())?;
    let columns: IndexSet<_> = jobs.iter().map(|job| &job.card.matrix[*across]).collect();
    if columns.len() > MOST_COLUMNS || jobs.len() > MOST_CELLS {
        return None;
    }
    let mut rows = IndexMap::<String, Vec<Vec<Cell>>>::new();
    for job in jobs {
        let name = Vec::from_iter(down.iter().map(|axis| job.card.matrix[*axis].as_str())).join(" · ");
        let row = rows.entry(name).or_insert_with(|| columns.iter().map(|_| Vec::new()).collect());
        let latest = job.latest();
        row[columns.get_index_of(&job.card.matrix[*across])?].push(Cell {
            job: job.card.name.clone(),
            state: job.state().shown(),
            attempt: latest.map(|attempt| attempt.id),
            step: latest.and_then(|attempt| Some(attempt.report.failed_step.as_ref()?.name.clone())),
            seconds: latest.and_then(Attempt::run_time).map(|time| time.as_secs().max(1)),
            kept: latest.is_some_and(|attempt| attempt.round != round),
        });
    }
    Some(Grid {
        row_axes: down.join(" · "),
        column_axis: (*across).into(),
        columns: columns.into_iter().cloned().collect(),
        rows: rows.into_iter().map(|(name, cells)| GridRow { name, cells }).collect(),
    })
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
    let own = job.attempts.iter().filter(|attempt| attempt.round == round.id).filter(has_queued);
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

pub fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}
