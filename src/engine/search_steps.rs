//! Lists the steps of a branch's history, or of its dependencies', for a search.

use anyhow::{Context, Result};

use super::context::Engine;
use super::prepare::tip_before;
use crate::model::{Branch, Landing, LoggedCommit, PullState, Round, Sha};
use crate::policy::{self, Complaint, LandedPull, PastRun};

/// Oldest first, up to `newest` for the branch, each with the branch's tree. Empty if the job has not passed before.
pub(super) async fn steps_of(
    engine: &Engine,
    complaint: &Complaint,
    failed: &Round,
    newest: &Sha,
    runs: &[PastRun],
) -> Result<Vec<(Landing, Sha)>> {
    let host = &engine.host;
    if complaint.is_of_dependency() {
        let mut logs = Vec::new();
        for moved in &complaint.moved {
            logs.push((moved.alias.clone(), host.first_parents(Some(&moved.url), &moved.bad, &moved.good).await?));
        }
        let code = failed.plan.code().context("the round that failed has no code")?;
        return Ok(policy::dependency_landings(&logs, &code.base.tree));
    }
    let Some(oldest) = policy::oldest_tip(complaint, failed, runs) else { return Ok(Vec::new()) };
    let log = host.first_parents(None, newest, oldest).await?;
    Ok(policy::landings(&log, &landed_pulls(engine, &failed.plan.target, &log).await?))
}

async fn landed_pulls(engine: &Engine, branch: &Branch, log: &[LoggedCommit]) -> Result<Vec<LandedPull>> {
    let [oldest, later @ ..] = log else { return Ok(Vec::new()) };
    let mut landed = Vec::new();
    for pull in engine.host.closed_since(oldest.date).await?.iter().filter(|pull| pull.target == *branch) {
        let PullState::Merged { commit, .. } = &pull.state else { continue };
        let Some(index) = later.iter().position(|logged| logged.commit == *commit) else { continue };
        let before = if later[index].is_merge {
            log[index].commit.clone()
        } else {
            let rounds = engine.ledger.rounds_of_pull(pull.number, &pull.head)?;
            tip_before(engine, pull, commit, &later[index].tree, &rounds).await?
        };
        landed.push(LandedPull { number: pull.number, commit: commit.clone(), before });
    }
    Ok(landed)
}
