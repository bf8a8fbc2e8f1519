//! Gathers the evidence about a round's failures, and stores what `policy` makes of it.

use std::collections::HashMap;

use anyhow::Result;

use super::ledger::Ledger;
use crate::model::{JobName, Plan, Round, RoundJob};
use crate::policy::{self, Evidence, Explained, TipCauses};

pub fn explain(ledger: &dyn Ledger, round: Round) -> Result<Explained> {
    let (evidence, tip_causes) = gather(ledger, &round)?;
    let mut explained = policy::explain(round, &evidence, &tip_causes);
    explained.diagnosis.suites = ledger.suite_changes(&explained.round)?;
    let Explained { round, diagnosis, .. } = &mut explained;
    if !diagnosis.causes.is_empty() {
        ledger.branch(&round.plan.target)?.health.add_traces(round, &mut diagnosis.causes);
    }
    ledger.save_diagnosis(explained.round.id, &explained.diagnosis)?;
    Ok(explained)
}

/// All that the blame of the round's failures goes by.
pub(super) fn gather(ledger: &dyn Ledger, round: &Round) -> Result<(HashMap<JobName, Evidence>, TipCauses)> {
    let mut all = HashMap::new();
    for job in policy::suspects(round) {
        all.extend(evidence(ledger, round, job)?.map(|evidence| (job.card.name.clone(), evidence)));
    }
    let tip_causes = match round.plan.code().filter(|_| !all.is_empty()) {
        Some(code) => {
            ledger.tip_causes(&round.plan.target, &code.base.commit, policy::earliest_control(round.started_at))?
        }
        None => TipCauses::new(),
    };
    Ok((all, tip_causes))
}

/// With the blame as it last stood, and asking for nothing more.
pub(super) fn recall(ledger: &dyn Ledger, round: Round) -> Result<Explained> {
    Ok(Explained { diagnosis: ledger.diagnosis(round.id)?, round, asks: Vec::new() })
}

/// About a job whose latest attempt has failed.
pub(super) fn evidence(ledger: &dyn Ledger, round: &Round, job: &RoundJob) -> Result<Option<Evidence>> {
    let Plan { subject, target, .. } = &round.plan;
    let Some(failure) = job.latest() else { return Ok(None) };
    let name = &job.card.name;
    let history = ledger.runs(name, subject.pull())?;
    let last_pass = ledger.last_pass(name, target, failure.id)?;
    let Some(mut evidence) = Evidence::new(round, &job.card, history, last_pass) else { return Ok(None) };
    for inputs in evidence.control_identities() {
        let results = ledger.control_results(target, &inputs, policy::earliest_control(round.started_at))?;
        evidence.add_results(inputs, results, failure);
    }
    evidence.add_own_run(round, job);
    for case in policy::suspect_cases(job) {
        let runs = ledger.case_runs(name, target, &case, policy::earliest_case_run(round.started_at))?;
        evidence.case_histories.insert(case, runs);
    }
    Ok(Some(evidence))
}
