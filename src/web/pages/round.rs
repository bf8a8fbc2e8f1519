//! A round's page.

use anyhow::Result;
use serde_json::{Value, json};

use super::paging::{JOBS_A_PAGE, turn_to};
use super::with::with;
use crate::model::RoundJob;
use crate::view;
use crate::web::downloads::may_hold_secrets;
use crate::web::views::{AttemptBrief, MOST_HISTORY, ReportedRound, RoundJson};
use crate::web::visit::Visit;
use crate::web::{acts, charts};

pub fn round(visit: &Visit) -> Result<Value> {
    let reported = ReportedRound::read(&visit.backend.store, visit.round()?)?;
    let round = &reported.round;
    let now = visit.backend.handle.now();
    let mut view = RoundJson::read(&visit.backend, &reported)?;
    let mut jobs = Vec::from_iter(round.jobs.iter().zip(std::mem::take(&mut view.jobs)));
    if jobs.len() > JOBS_A_PAGE {
        jobs.sort_by_key(|(job, _)| (!job.state().is_red(), !job.state().holds_a_slot(), job.state().is_green()));
    }
    let words = |job: &RoundJob| format!("{} is:{}", job.card.name, job.state().shown());
    let pager = turn_to(visit, &mut jobs, JOBS_A_PAGE, |(job, _)| words(job));
    let with_artifacts = jobs.iter().filter_map(|(job, _)| {
        let latest = job.latest().filter(|it| it.kept_bytes.is_some() && !it.report.artifacts.is_empty())?;
        Some(may_hold_secrets(&visit.backend, &job.card, latest))
    });
    let are_masked = with_artifacts.collect::<Result<Vec<_>>>()?;
    let rows = jobs.iter().map(|(job, row)| {
        let more = json!({
            "latest": job.latest().map(AttemptBrief::from),
            "telling": view::telling_attempt(job).map(|attempt| attempt.id),
            "tries": view::tries(job).count(),
            "excused_seconds": view::run_time(job).filter(|_| view::is_excused(job)).map(|time| time.as_secs_f64()),
            "bars": charts::bars(job, round, now),
        });
        with(row, more)
    });
    let grids = charts::grids(round).into_iter().map(|grid| {
        let shares_cells = grid.rows.iter().flat_map(|row| &row.cells).any(|jobs| jobs.len() > 1);
        with(grid, json!({ "shares_cells": shares_cells }))
    });
    let more = json!({
        "jobs": rows.collect::<Result<Vec<_>>>()?,
        "has_artifacts": !are_masked.is_empty(),
        "masks_artifacts": are_masked.contains(&true),
        "jobs_without_files": round.jobs.iter().filter(|job| job.latest().is_some_and(view::has_lost_its_files)).count(),
        "has_more_history": reported.history.len() == MOST_HISTORY as usize,
        "is_long": round.jobs.len() > JOBS_A_PAGE,
        "grids": grids.collect::<Result<Vec<_>>>()?,
        "buttons": acts::buttons(&visit.backend, round)?,
        "pager": pager,
    });
    with(view, more)
}
