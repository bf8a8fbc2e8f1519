//! The matrix as tables: a grid for jobs with two axes, a list for the others.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::Few;
use crate::model::{Attempt, AttemptState, Round, RoundJob, brief};

const MOST_COLUMNS: usize = 8;
const MOST_ROWS: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub(super) struct Tables {
    grids: Vec<Grid>,
    list: Few<Row>,
}

#[derive(Clone, Debug, Serialize)]
struct Grid {
    row_axis: String,
    column_axis: String,
    columns: Vec<String>,
    rows: Vec<GridRow>,
}

#[derive(Clone, Debug, Serialize)]
struct GridRow {
    name: String,
    /// Null where the matrix has no job.
    cells: Vec<Option<Cell>>,
}

#[derive(Clone, Debug, Serialize)]
struct Row {
    name: String,
    cell: Cell,
    time: Option<String>,
    tests: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct Cell {
    icon: &'static str,
    state: &'static str,
    /// The step that failed.
    step: Option<String>,
    optional: bool,
    /// From an earlier round.
    kept: bool,
    url: Option<String>,
}

pub(super) fn icon(state: AttemptState) -> &'static str {
    match state {
        AttemptState::Passed => "✅",
        AttemptState::Failed => "❌",
        AttemptState::Error => "⚠️",
        AttemptState::Running => "🔄",
        AttemptState::Waiting | AttemptState::Submitting | AttemptState::Queued => "⏳",
        AttemptState::Cancelled => "🚫",
        AttemptState::Skipped => "➖",
        AttemptState::Blocked => "⛔",
    }
}

impl Tables {
    pub fn new(round: &Round, link: impl Fn(&Attempt) -> Option<String>) -> Self {
        let cell = |job: &RoundJob| Cell {
            icon: icon(job.state()),
            state: job.state().shown(),
            step: job.latest().and_then(|attempt| Some(attempt.report.failed_step.as_ref()?.name.clone())),
            optional: !job.card.required,
            kept: job.latest().is_some_and(|attempt| attempt.round < round.id),
            url: job.latest().and_then(&link),
        };
        let mut families = IndexMap::<Vec<&String>, Vec<&RoundJob>>::new();
        round.jobs.iter().for_each(|job| families.entry(job.card.matrix.keys().collect()).or_default().push(job));
        let (mut grids, mut listed) = (Vec::new(), Vec::new());
        for (axes, jobs) in families {
            match grid(&axes, &jobs, cell) {
                Some(grid) => grids.push(grid),
                None => listed.extend(jobs),
            }
        }
        // Where the list may be cut, what went wrong comes first.
        if listed.len() > 20 {
            listed.sort_by_key(|job| (!job.state().is_red(), job.state().is_green()));
        }
        let rows = listed.into_iter().map(|job| Row {
            name: job.card.name.to_string(),
            cell: cell(job),
            time: job.latest().and_then(Attempt::run_time).map(brief),
            tests: job.latest().and_then(|attempt| attempt.report.totals).map(|totals| totals.to_string()),
        });
        Self { grids, list: Few::new(rows, MOST_ROWS) }
    }

    pub fn shrink(&mut self, least_rows: usize) -> bool {
        if self.list.trim(least_rows) {
            return true;
        }
        let cells = |grid: &Grid| grid.rows.iter().flat_map(|row| row.cells.iter().flatten()).count();
        let largest = (0..self.grids.len()).max_by_key(|&index| cells(&self.grids[index]));
        let Some(largest) = largest.filter(|&index| self.grids[index].rows.len() > least_rows) else { return false };
        self.list.more += cells(&self.grids.remove(largest));
        true
    }
}

fn grid(axes: &[&String], jobs: &[&RoundJob], cell: impl Fn(&RoundJob) -> Cell) -> Option<Grid> {
    let &[row_axis, column_axis] = axes else { return None };
    let values = |axis| jobs.iter().map(|job| &job.card.matrix[axis]).collect::<IndexSet<_>>();
    let (rows, columns) = (values(row_axis), values(column_axis));
    let by_place: HashMap<_, _> =
        jobs.iter().map(|job| ((&job.card.matrix[row_axis], &job.card.matrix[column_axis]), job)).collect();
    if by_place.len() < jobs.len() || columns.len() > MOST_COLUMNS || rows.len() > MOST_ROWS {
        return None;
    }
    let row = |name: &String| GridRow {
        name: name.clone(),
        cells: columns.iter().map(|column| by_place.get(&(name, *column)).map(|job| cell(job))).collect(),
    };
    Some(Grid {
        row_axis: row_axis.clone(),
        column_axis: column_axis.clone(),
        rows: rows.into_iter().map(row).collect(),
        columns: columns.into_iter().cloned().collect(),
    })
}
