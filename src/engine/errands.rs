//! A branch's work that waits on git. Each errand asks whether it is wanted, does its fetching with no lock held,
//! and asks again under the branch lock before it opens its round.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};

use super::branch::{decide, scheduled_jobs};
use super::context::Engine;
use super::host::{Completed, Draft};
use super::images::pinned;
use super::ledger::SavedWith;
use super::locked_branch::LockedBranch;
use super::memory::{KnownJobFile, WatchedTip};
use super::prepare::basis_of;
use super::task::{Freshness, Task};
use crate::config::Job;
use crate::model::{Alias, Basis, Branch, Inputs, JobName, Label, Sha, Subject};
use crate::policy::{self, Errand, JobSelection};

pub(super) async fn fetch(engine: &Engine, branch: &Branch) -> Result<()> {
    let tip = engine.host.fetch_branch(branch).await?;
    engine.memory.lock().fetched_tips.insert(branch.clone(), WatchedTip(tip));
    Ok(())
}

pub(super) async fn read_jobs(engine: &Engine, branch: &Branch) -> Result<()> {
    let tip = engine.host.branch_tip(branch).await?;
    if let Some(tip) = &tip {
        engine.host.fetch_commit(branch, tip).await?;
    }
    learn_jobs(engine, branch, tip).await
}

/// Notes the job file at a tip that has been fetched, and wakes those that went by another.
async fn learn_jobs(engine: &Engine, branch: &Branch, tip: Option<Sha>) -> Result<()> {
    let known = match &tip {
        None => KnownJobFile { tip, digest: None, jobs: Some(Default::default()) },
        Some(commit) => {
            let file = engine.job_file(commit).await?;
            if let Err(error) = &file.jobs {
                tracing::warn!(%branch, "the job file is broken: {error}");
            }
            KnownJobFile { tip, digest: file.digest, jobs: file.jobs.ok().or_else(|| scheduled_jobs(engine, branch)) }
        }
    };
    let mut memory = engine.memory.lock();
    memory.job_files.insert(branch.clone(), known);
    let behind = memory.pulls.values().flatten().filter(|known| known.is_behind(&BTreeMap::new(), &memory.job_files));
    for known in behind {
        engine.remind(Task::Pull(known.pull.number), Freshness::Reread, known.pull.updated_at);
    }
    engine.wake(Task::Branch(branch.clone()), Freshness::Stored);
    Ok(())
}

pub(super) async fn start_control(engine: &Engine, branch: &Branch, inputs: &Inputs) -> Result<()> {
    let errand = || Errand::Control(inputs.clone());
    let decided = decide(engine, branch, None)?;
    let ask = decided.control_asks().find(|ask| ask.spec.inputs == *inputs);
    let Some(ask) = ask.filter(|_| decided.wants(errand())) else { return Ok(()) };
    let failed = engine.ledger.round(ask.failed_round)?.context("the round that failed is gone")?;
    let cards = policy::with_supplier_cards(&failed, &ask.spec.job);
    let jobs = cards.iter().map(|card| engine.ledger.definition(&card.definition)).collect::<Result<Vec<_>>>()?;
    let failed_code = failed.plan.code().context("the round that failed has no code")?;
    let code = engine.host.control_code(failed_code, &ask.spec.dependencies, &Vec::from_iter(&jobs)).await?;
    let planned = policy::plan_control(&cards, &jobs, &code);
    if !planned.iter().any(|job| job.card.inputs == *inputs) {
        // It would never be found, and another would be started without end.
        bail!("the control of {} would not have the identity that was asked for", ask.spec.job);
    }
    let plan = engine.target_plan(Subject::Control, branch, &failed_code.base.commit, Basis::Ready(Box::new(code)));
    let _lock = engine.branch_lock.lock();
    if decide(engine, branch, None)?.wants(errand()) {
        engine.host.open_round(&plan, &planned, SavedWith::None)?;
    }
    engine.wake(Task::Branch(branch.clone()), Freshness::Stored);
    Ok(())
}

/// The basis of a round on the branch's own tip, which has been fetched.
pub(super) async fn basis_at(
    engine: &Engine,
    branch: &Branch,
    tip: &Sha,
    labels: &[Label],
    jobs: &[&Job],
) -> Result<Completed> {
    let tree = &engine.host.tree(tip).await?;
    let draft = Draft { branch, tip, pull: None, commit: tip, tree, base: tip, upstream: &[], labels: labels.to_vec() };
    engine.host.complete(draft, jobs).await
}

pub(super) async fn recheck(engine: &Engine, branch: &Branch, job: &JobName, labels: &[Label]) -> Result<()> {
    let host = &engine.host;
    let errand = || Errand::Recheck(job.clone(), labels.to_vec());
    let tip = host.branch_tip(branch).await?;
    let Some(tip) = tip.as_ref() else { return Ok(()) };
    if !decide(engine, branch, Some(tip))?.wants(errand()) {
        return Ok(());
    }
    host.fetch_commit(branch, tip).await?;
    let file = engine.job_file(tip).await?;
    let jobs = pinned(engine, &policy::with_suppliers(file.jobs.as_deref().unwrap_or_default(), job)).await;
    let jobs = Vec::from_iter(&jobs);
    let basis = basis_of(basis_at(engine, branch, tip, labels, &jobs).await?);
    let plan = engine.target_plan(Subject::Control, branch, tip, basis);
    let now = host.now();
    let planned = JobSelection::plain(&plan, &engine.setting.settings, now).select(&jobs);
    let control = planned.iter().find(|it| it.card.name == *job).map(|it| it.card.inputs.clone());
    let mut locked = LockedBranch::read(engine, branch)?;
    if decide(engine, branch, Some(tip))?.wants(errand()) {
        let mut is_new = false;
        if let Some(inputs) = &control {
            let results = engine.ledger.control_results(branch, inputs, policy::earliest_control(now))?;
            is_new = policy::usable_result(results.iter()).is_none();
        }
        policy::note_recheck(&mut locked.record, job, labels, tip, control, now);
        if is_new {
            locked.save_with_round(&plan, &planned)?;
        } else {
            locked.save()?;
        }
    }
    engine.wake(Task::Branch(branch.clone()), Freshness::Stored);
    Ok(())
}

pub(super) async fn start_scheduled(engine: &Engine, branch: &Branch, group: &BTreeSet<Alias>) -> Result<()> {
    let host = &engine.host;
    let due_jobs = || anyhow::Ok(decide(engine, branch, None)?.decision.due_jobs.remove(group));
    if due_jobs()?.is_none() {
        return Ok(());
    }
    let tip = host.fetch_branch(branch).await?;
    if engine.rules().jobs.is_in_repo() {
        learn_jobs(engine, branch, tip.clone()).await?;
    }
    let Some(due) = due_jobs()? else { return Ok(()) };
    let all = scheduled_jobs(engine, branch).unwrap_or_default();
    let jobs = pinned(engine, &policy::with_needs(&all, |job| due.contains(&job.name), |_| true)).await;
    let jobs = Vec::from_iter(&jobs);
    let mut plan = None;
    if let Some(tip) = &tip {
        let basis = match basis_at(engine, branch, tip, &[], &jobs).await? {
            Completed::Code(code) => Basis::Ready(code),
            Completed::Unusable(message) => bail!("{message}"),
        };
        plan = Some(engine.target_plan(Subject::Schedule(branch.clone()), branch, tip, basis));
    }
    let mut locked = LockedBranch::read(engine, branch)?;
    policy::note_scheduled(&mut locked.record, &due, host.now());
    match &plan {
        Some(plan) => {
            let planned = JobSelection::plain(plan, &engine.setting.settings, host.now()).select(&jobs);
            locked.save_with_round(plan, &planned)?;
        }
        None => locked.save()?,
    }
    engine.wake(Task::Branch(branch.clone()), Freshness::Stored);
    Ok(())
}
