//! A round's matrix as rows and columns, and a job's result as one cell of it.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::job::{is_excused, run_time, telling_attempt};
use super::words::job_icon;
use crate::model::{AttemptId, AttemptState, JobName, Round, RoundJob};

/// The jobs of a round that have the same axes.
pub struct Family<'a> {
    pub axes: Vec<&'a str>,
    pub jobs: Vec<&'a RoundJob>,
}

pub fn families(round: &Round) -> Vec<Family<'_>> {
    let mut families = IndexMap::<Vec<&str>, Vec<&RoundJob>>::new();
    for job in &round.jobs {
        families.entry(job.card.matrix.keys().map(String::as_str).collect()).or_default().push(job);
    }
    families.into_iter().map(|(axes, jobs)| Family { axes, jobs }).collect()
}

/// The last axis goes across, and the others down.
#[derive(Clone, Debug, Serialize)]
pub struct Grid<Place> {
    pub row_axes: String,
    pub column_axis: String,
    pub columns: Vec<String>,
    pub rows: Vec<GridRow<Place>>,
}

#[derive(Clone, Debug, Serialize)]
pub struct GridRow<Place> {
    pub name: String,
    /// One for each column.
    pub cells: Vec<Place>,
}

impl<'a> Family<'a> {
    /// `show` is given the jobs that have one place's values, which may be none or several.
    /// There is no grid with fewer than two axes, with more than `most_columns`, or if `show` gives up on a place.
    pub fn grid<Place>(
        &self,
        most_columns: usize,
        show: impl Fn(&[&'a RoundJob]) -> Option<Place>,
    ) -> Option<Grid<Place>> {
        let (across, down) = self.axes.split_last().filter(|(_, down)| !down.is_empty())?;
        let columns: IndexSet<_> = self.jobs.iter().map(|job| &job.card.matrix[*across]).collect();
        if columns.len() > most_columns {
            return None;
        }
        let mut rows = IndexMap::<String, Vec<Vec<&RoundJob>>>::new();
        for job in &self.jobs {
            let name = Vec::from_iter(down.iter().map(|axis| job.card.matrix[*axis].as_str())).join(" · ");
            let places = rows.entry(name).or_insert_with(|| vec![Vec::new(); columns.len()]);
            places[columns.get_index_of(&job.card.matrix[*across])?].push(job);
        }
        let rows = rows.into_iter().map(|(name, places)| {
            Some(GridRow { name, cells: places.iter().map(|jobs| show(jobs)).collect::<Option<_>>()? })
        });
        Some(Grid {
            rows: rows.collect::<Option<_>>()?,
            row_axes: down.join(" · "),
            column_axis: (*across).into(),
            columns: columns.into_iter().cloned().collect(),
        })
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct JobCell {
    job: JobName,
    icon: &'static str,
    state: &'static str,
    attempt: Option<AttemptId>,
    /// The step that failed.
    step: Option<String>,
    seconds: Option<u64>,
    optional: bool,
    /// The result is from an earlier round.
    pub kept: bool,
    /// Its result is that of a run which serves all rounds, or it waits for one.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    shared: bool,
    /// Its failed cases are being run again.
    rerunning: bool,
    /// It passed because its failed cases are the target's flakes.
    excused: bool,
}

impl JobCell {
    pub fn new(job: &RoundJob, round: &Round) -> Self {
        let latest = job.latest();
        let rerunning = job.is_under_inquiry();
        let failed_step = latest.filter(|_| !rerunning).and_then(|attempt| attempt.report.failed_step.as_ref());
        Self {
            job: job.card.name.clone(),
            icon: job_icon(job.state()),
            state: job.state().shown(),
            attempt: telling_attempt(job).map(|attempt| attempt.id),
            step: failed_step.map(|step| step.name.clone()),
            seconds: run_time(job).map(|time| time.as_secs().max(1)),
            optional: !job.card.required,
            kept: latest.is_some_and(|attempt| attempt.round < round.id),
            shared: round.shares(job) && latest.is_none_or(|attempt| attempt.round != round.id),
            rerunning,
            excused: is_excused(job) && job.state() == AttemptState::Passed,
        }
    }
}
