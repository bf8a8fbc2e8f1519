//! The matrix as tables: a grid for jobs with two axes, a list for the others.

use serde::Serialize;

use super::few::Few;
use crate::model::{Round, RoundJob, brief};
use crate::view::{self, Grid, JobCell, RoundFacts};

const MOST_COLUMNS: usize = 8;
const MOST_ROWS: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub(super) struct Tables {
    grids: Vec<GridView>,
    list: Few<ListRow>,
}

#[derive(Clone, Debug, Serialize)]
struct GridView {
    row_axis: String,
    /// A cell is null where the matrix has no job.
    #[serde(flatten)]
    grid: Grid<Option<CellView>>,
}

#[derive(Clone, Debug, Serialize)]
struct ListRow {
    name: String,
    cell: CellView,
    time: Option<String>,
    tests: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct CellView {
    #[serde(flatten)]
    result: JobCell,
    /// The head that a kept result is of, if that is another.
    kept_from: Option<String>,
    /// The target's tip that it was merged with, if that is another.
    kept_against: Option<String>,
    url: Option<String>,
}

impl CellView {
    fn new(job: &RoundJob, facts: RoundFacts, history: &[Round]) -> Self {
        let result = JobCell::new(job, facts.round);
        let kept = job.latest().filter(|_| result.kept);
        let origin = kept.and_then(|attempt| history.iter().find(|round| round.id == attempt.round));
        let other_head = origin.map(|round| &round.plan.head).filter(|head| **head != facts.round.plan.head);
        let other_tip = origin.map(|round| &round.plan.tip).filter(|tip| **tip != facts.round.plan.tip);
        Self {
            result,
            kept_from: other_head.map(|head| head.short().into()),
            kept_against: other_tip.map(|tip| tip.short().into()),
            url: view::telling_attempt(job).and_then(|attempt| facts.link_to(attempt)),
        }
    }
}

impl Tables {
    /// `history` has the rounds from which results may have been kept.
    pub fn new(facts: RoundFacts, history: &[Round]) -> Self {
        let cell = |job| CellView::new(job, facts, history);
        let mut grids = Vec::new();
        let mut listed = Vec::new();
        for family in view::families(facts.round) {
            // A Markdown cell has room for one job.
            let grid = (family.axes.len() == 2)
                .then(|| family.grid(MOST_COLUMNS, |jobs| (jobs.len() <= 1).then(|| jobs.first().copied().map(cell))));
            match grid.flatten().filter(|grid| grid.rows.len() <= MOST_ROWS) {
                Some(grid) => grids.push(GridView { row_axis: grid.row_axes.clone(), grid }),
                None => listed.extend(family.jobs),
            }
        }
        // Where the list may be cut, what went wrong comes first.
        if listed.len() > 20 {
            listed.sort_by_key(|job| (!job.state().is_red(), job.state().is_green()));
        }
        let rows = listed.into_iter().map(|job| ListRow {
            name: job.card.name.to_string(),
            cell: cell(job),
            time: view::run_time(job).map(brief),
            tests: job.latest().and_then(|attempt| attempt.report.totals).map(|totals| totals.to_string()),
        });
        Self { grids, list: Few::new(rows, MOST_ROWS) }
    }

    pub fn shrink(&mut self, least_rows: usize) -> bool {
        if self.list.trim(least_rows) {
            return true;
        }
        let largest = self.grids.iter().enumerate().max_by_key(|(_, view)| view.job_count());
        let Some((index, _)) = largest.filter(|(_, view)| view.grid.rows.len() > least_rows) else { return false };
        let removed = self.grids.remove(index);
        self.list.more += removed.job_count();
        true
    }
}

impl GridView {
    fn job_count(&self) -> usize {
        self.grid.rows.iter().flat_map(|row| row.cells.iter().flatten()).count()
    }
}
