//! Ties a round to what its jobs' images hold, and notices when they hold something else.

use anyhow::Result;

use super::context::Engine;
use crate::config::Job;
use crate::model::{AttemptState, Round, RoundId};

/// The jobs as a round that begins now is to store them.
pub(super) async fn pinned(engine: &Engine, jobs: &[&Job]) -> Vec<Job> {
    let mut jobs = Vec::from_iter(jobs.iter().map(|&job| job.clone()));
    engine.host.pin_images(&mut jobs).await;
    jobs
}

/// The round, if one of its passes was in an image that has changed since.
pub(super) async fn outdated_round(engine: &Engine, round: Option<RoundId>) -> Result<Option<Round>> {
    let may_have_images = engine.rules().jobs.may_have(|job| job.container.is_some());
    let Some(id) = round.filter(|_| may_have_images) else { return Ok(None) };
    let Some(round) = engine.ledger.round(id)? else { return Ok(None) };
    let mut then = Vec::new();
    for job in round.jobs.iter().filter(|job| job.state() == AttemptState::Passed) {
        let definition = engine.ledger.definition(&job.card.definition)?;
        then.extend(definition.container.is_some().then_some(definition));
    }
    let now = pinned(engine, &Vec::from_iter(&then)).await;
    Ok((now != then).then_some(round))
}
