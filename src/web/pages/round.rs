//! A round's page.

use anyhow::Result;
use serde_json::{Value, json};

use super::paging::{JOBS_A_PAGE, turn_to};
use super::with;
use crate::model::RoundJob;
use crate::view;
use crate::web::charts;
use crate::web::views::{AttemptBrief, JobJson, ReportedRound, RoundJson};
use crate::web::visit::Visit;

pub fn round(visit: &Visit) -> Result<Value> {
    let store = &visit.backend.store;
    let reported = ReportedRound::read(store, visit.round()?)?;
    let round = &reported.round;
    let now = visit.backend.handle.now();
    let mut view = RoundJson::read(store, &reported)?;
    view.jobs.clear();
    let mut jobs = Vec::from_iter(&round.jobs);
    if jobs.len() > JOBS_A_PAGE {
        jobs.sort_by_key(|job| (!job.state().is_red(), !job.state().holds_a_slot(), job.state().is_green()));
    }
    let pager = turn_to(visit, &mut jobs, JOBS_A_PAGE, |job| format!("{} is:{}", job.card.name, job.state().shown()));
    let has_artifacts =
        |job: &&RoundJob| job.latest().is_some_and(|it| it.kept_bytes.is_some() && !it.report.artifacts.is_empty());
    let rows = jobs.iter().map(|job| {
        let latest = job.latest().map(AttemptBrief::from);
        let more = json!({
            "latest": latest,
            "telling": view::telling_attempt(job).map(|attempt| attempt.id),
            "tries": view::tries(job).count(),
            "excused_seconds": view::run_time(job).filter(|_| view::is_excused(job)).map(|time| time.as_secs_f64()),
            "bars": charts::bars(job, round, now),
        });
        with(JobJson::new(job, round), more)
    });
    let more = json!({
        "jobs": rows.collect::<Result<Vec<_>>>()?,
        "has_artifacts": jobs.iter().any(has_artifacts),
        "is_long": round.jobs.len() > JOBS_A_PAGE,
        "grids": charts::grids(round),
        "pager": pager,
    });
    with(view, more)
}
