//! Gathers the evidence about a round's failures, and stores what `policy` makes of it.

use std::collections::HashMap;

use anyhow::Result;

use super::context::Engine;
use crate::model::{JobName, Plan, Round};
use crate::policy::{self, Evidence, Explained};

pub(super) fn explain(engine: &Engine, round: Round) -> Result<Explained> {
    let evidence = evidence(engine, &round)?;
    let explained = policy::explain(round, &evidence);
    engine.ledger.save_diagnosis(explained.round.id, &explained.diagnosis)?;
    Ok(explained)
}

/// With the blame as it last stood, and asking for nothing more.
pub(super) fn recall(engine: &Engine, round: Round) -> Result<Explained> {
    Ok(Explained { diagnosis: engine.ledger.diagnosis(round.id)?, round, asks: Vec::new() })
}

fn evidence(engine: &Engine, round: &Round) -> Result<HashMap<JobName, Evidence>> {
    let ledger = &engine.ledger;
    let Plan { subject, target, .. } = &round.plan;
    let mut all = HashMap::new();
    for job in policy::suspects(round) {
        let Some(failure) = job.latest() else { continue };
        let name = &job.card.name;
        let history = ledger.runs(name, subject.pull())?;
        let last_pass = ledger.last_pass(name, target, failure.id)?;
        let Some(mut evidence) = Evidence::new(round, &job.card, history, last_pass) else { continue };
        for inputs in evidence.control_identities() {
            let results = ledger.control_results(target, &inputs, policy::earliest_control(round.started_at))?;
            evidence.add_results(inputs, results, failure);
        }
        all.insert(name.clone(), evidence);
    }
    Ok(all)
}
