//! Brings one branch up to date. It does nothing slow itself: that is left to the errands that it wakes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::blame;
use super::context::Engine;
use super::memory::{KnownBranch, WatchedTip};
use super::task::{Freshness, Task};
use crate::config::{Job, JobSource};
use crate::model::{Branch, PullNumber, Sha, Timestamp, Verdict};
use crate::policy::{
    self, Asks, BranchDecision, BranchEffect, BranchRecord, BranchSituation, ControlAsk, Errand, Explained,
    HealthFacts, Readiness,
};

/// A decision on a branch, with what it went by.
pub(super) struct Decided {
    pub decision: BranchDecision,
    pub asks: Vec<(PullNumber, Asks)>,
    /// Each scheduled job's latest result. Absent while the jobs are not known.
    schedule: Option<Vec<Explained>>,
    own_controls: Vec<ControlAsk>,
    stored: BranchRecord,
}

impl Decided {
    pub fn wants(&self, errand: Errand) -> bool {
        self.decision.effects.contains(&BranchEffect::Run(errand))
    }

    /// All the controls that somebody waits for.
    pub fn control_asks(&self) -> impl Iterator<Item = &ControlAsk> {
        self.asks.iter().flat_map(|(_, asks)| &asks.controls).chain(&self.own_controls)
    }
}

pub(super) async fn reconcile(engine: &Engine, branch: &Branch) -> Result<()> {
    let mut watched_tip = None;
    // A pull request that asks after this look wakes the branch again.
    let record = engine.ledger.branch(branch)?;
    if record.batching.watches_tip()
        || record.health.is_watchful()
        || engine.ledger.asks_on(branch)?.iter().any(|(_, asks)| asks.recheck.is_some())
    {
        watched_tip = Some(WatchedTip(engine.host.branch_tip(branch).await?));
    }
    let lock = engine.branch_lock.lock();
    let Decided { decision, schedule, stored, .. } =
        settle(engine, branch, watched_tip.as_ref().and_then(|tip| tip.0.as_ref()))?;
    drop(lock);
    for effect in &decision.effects {
        let BranchEffect::Run(errand) = effect else { continue };
        let task = Task::Errand(branch.clone(), errand.clone());
        if matches!(errand, Errand::Merge | Errand::Batch) && decision.record != stored {
            // It may be another's turn now, who must not wait out the failures of the one before.
            engine.wake(task, Freshness::Stored);
        } else {
            engine.remind(task, Freshness::Stored, engine.host.now());
        }
    }
    let health = &decision.record.health;
    // Only a main branch has schedules, and its issue is left as it is while they are not known.
    let has_news = schedule.is_some() || !engine.main_branches.contains(branch) && !stored.health.is_empty();
    if has_news && !engine.rules().advisory {
        let rounds = schedule.unwrap_or_default();
        let is_red = rounds.iter().any(|it| health.is_still_red(&it.round, &it.diagnosis.causes));
        engine.host.show_branch(branch, &rounds, is_red, health.breakages())?;
    }
    engine.memory.lock().branches.insert(branch.clone(), KnownBranch { watched_tip, wake_at: decision.wake_at });
    Ok(())
}

/// Decides, stores the decision, and carries out all of it but the errands. The caller holds the branch lock.
fn settle(engine: &Engine, branch: &Branch, tip: Option<&Sha>) -> Result<Decided> {
    let decided = decide(engine, branch, tip)?;
    if decided.decision.record != decided.stored {
        engine.ledger.save_branch(branch, &decided.decision.record)?;
    }
    for effect in &decided.decision.effects {
        if let BranchEffect::Wake(number) = effect {
            engine.wake(Task::Pull(*number), Freshness::Stored);
        }
    }
    for effect in &decided.decision.effects {
        if let BranchEffect::Cancel(round, reason) = effect {
            engine.host.cancel(*round, reason)?;
        }
    }
    Ok(decided)
}

/// The jobs whose schedules count on the branch. Absent while they are not known.
pub(super) fn scheduled_jobs(engine: &Engine, branch: &Branch) -> Option<Arc<[Job]>> {
    match &engine.rules().jobs {
        _ if !engine.main_branches.contains(branch) => Some(Arc::default()),
        JobSource::File(jobs) => Some(jobs.clone()),
        JobSource::InRepo(_) => engine.memory.lock().job_files.get(branch)?.jobs.clone(),
    }
}

/// What the policy makes of the branch as it is stored. An errand asks this to learn whether it is still wanted.
pub(super) fn decide(engine: &Engine, branch: &Branch, tip: Option<&Sha>) -> Result<Decided> {
    let ledger = &engine.ledger;
    let stored = ledger.branch(branch)?;
    let asks = ledger.asks_on(branch)?;
    let jobs = scheduled_jobs(engine, branch);
    let mut schedule = None;
    if let Some(jobs) = jobs.as_ref().filter(|_| engine.main_branches.contains(branch)) {
        let results = policy::schedule_results(jobs, ledger.scheduled_rounds(branch)?);
        let rounds = results.into_iter().map(|round| blame::explain(&**ledger, round));
        schedule = Some(rounds.collect::<Result<Vec<_>>>()?);
    }
    let mut own_controls = Vec::from_iter(schedule.iter().flatten().flat_map(|it| it.asks.clone()));
    let batch_round = stored.batching.batch().map(|_| ledger.latest_batch_round(branch)).transpose()?.flatten();
    // A batch asks for a control only to excuse a flake. Its failures are searched out by its prefixes.
    if let Some(round) = batch_round.as_ref().filter(|round| policy::of_jobs(round) == Verdict::Running) {
        own_controls.extend(blame::explain(&**ledger, round.clone())?.asks);
    }
    let asked = asks.iter().flat_map(|(_, asks)| &asks.controls).chain(&own_controls);
    let rechecked = stored.awaited_rechecks().map(|(inputs, at)| (inputs, policy::earliest_control(at)));
    let mut awaited = BTreeMap::new();
    for (inputs, since) in asked.map(|ask| (&ask.spec.inputs, ask.since)).chain(rechecked) {
        awaited.entry(inputs).and_modify(|earliest: &mut Timestamp| *earliest = since.min(*earliest)).or_insert(since);
    }
    let results =
        awaited.into_iter().map(|(inputs, since)| Ok((inputs.clone(), ledger.control_results(branch, inputs, since)?)));
    let holder = asks.iter().find(|(number, _)| Some(*number) == stored.holder());
    let retest = match holder.and_then(|(_, asks)| asks.queue.as_ref()).map(|entry| &entry.readiness) {
        Some(Readiness::Retesting(round)) => ledger.round(*round)?,
        _ => None,
    };
    let complaints = schedule.iter().flatten().flat_map(Explained::complaints).map(|ask| ask.complaint).collect();
    let runs = stored.health.watched_jobs().into_iter();
    let runs =
        runs.map(|(job, after)| Ok((job.clone(), ledger.past_runs(job, branch, after)?))).collect::<Result<_>>()?;
    let swept_at = engine.memory.lock().swept_at;
    let arrivals_until = engine.memory.lock().arrivals.awaited_until(branch);
    let situation = BranchSituation {
        now: engine.host.now(),
        swept_at,
        tip,
        asks: &asks,
        own_controls: &own_controls,
        results: &results.collect::<Result<_>>()?,
        health: &HealthFacts { complaints, runs },
        open_rounds: &ledger.open_rounds_on(branch)?,
        retest: retest.as_ref(),
        merge_batch: engine.rules().merge_batch,
        batch_round: batch_round.as_ref(),
        arrivals_until,
        jobs: jobs.as_deref(),
    };
    let decision = policy::decide_branch(&situation, &stored);
    Ok(Decided { decision, asks, schedule, own_controls, stored })
}
