//! Scheduled runs on a target branch, and the issue that tracks their failures.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::Result;

use super::Core;
use super::controls::Inquest;
use super::dispatch::Freshness;
use super::prepare::{RoundBuilder, chosen};
use super::watched::{ScheduleMemo, Watched};
use crate::config::{Job, JobSource};
use crate::model::*;
use crate::policy::JobSelection;
use crate::publish::Publication;
use crate::render::{IssueView, RoundFacts, RoundView};
use crate::store::SavedWith;

fn is_due(job: &Job, served_at: Timestamp, now: Timestamp) -> bool {
    job.schedule.as_ref().and_then(|schedule| schedule.latest(now)).is_some_and(|fired| fired > served_at)
}

pub(super) async fn wake_due(core: &Core, watched: &Watched) -> Result<()> {
    let has_schedules = watched.rules.jobs.may_have(|job| job.schedule.is_some());
    for branch in watched.main_branches() {
        if !has_schedules && !core.publisher.has_open_issue(watched.id(), &branch)? {
            continue;
        }
        let tip = match &watched.rules.jobs {
            JobSource::File(_) => None,
            JobSource::InRepo(_) => watched.client().branch_tip(&branch).await?,
        };
        let (memory, now) = (watched.memory.lock(), core.clock.now());
        let is_quiet = |memo: &ScheduleMemo| {
            memo.tip == tip
                && !memo.jobs.as_deref().unwrap_or_default().iter().any(|job| is_due(job, memo.served_at, now))
        };
        let subject = Subject::Schedule(branch.clone());
        if !memory.schedules.get(&branch).is_some_and(is_quiet) && !memory.retries.contains_key(&subject) {
            core.wake(watched.id(), subject, Freshness::Stored);
        }
    }
    Ok(())
}

pub(super) async fn reconcile(core: &Core, watched: &Watched, branch: &Branch) -> Result<()> {
    let (store, repo, now) = (&core.store, watched.id(), core.clock.now());
    let (tip, known) = jobs_of(core, watched, branch).await?;
    let all = known.clone().unwrap_or_default();
    // What was due before the first look is history.
    let mut served_at = match store.schedule_mark(repo, branch)? {
        Some(mark) => mark,
        None => store.mark_schedule(repo, branch, now).map(|()| now)?,
    };
    let mut rounds = store.scheduled_rounds(repo, branch)?;
    let due = chosen(&all, |job| is_due(job, served_at, now));
    if !due.is_empty() && rounds.iter().all(|round| round.ended_at.is_some()) {
        start(core, watched, branch, &due, now).await?;
        served_at = now;
    }
    // A job that has no schedule any more cannot mend its last failure, so it no longer counts.
    let mut unseen: HashSet<_> = chosen(&all, |job| job.schedule.is_some()).into_iter().map(|job| job.name).collect();
    rounds.reverse();
    rounds.retain_mut(|round| {
        round.jobs.retain(|job| round.ended_at.is_some() && unseen.remove(&job.card.name));
        !round.jobs.is_empty()
    });
    if known.is_some() {
        report(core, watched, branch, &rounds).await?;
    }
    watched.memory.lock().schedules.insert(branch.clone(), ScheduleMemo { tip, jobs: known, served_at });
    Ok(())
}

/// With the tip that they were read from, if they are the branch's own. A broken file leaves them as they were.
async fn jobs_of(core: &Core, watched: &Watched, branch: &Branch) -> Result<(Option<Sha>, Option<Arc<[Job]>>)> {
    if let JobSource::File(jobs) = &watched.rules.jobs {
        return Ok((None, Some(jobs.clone())));
    }
    let Some(tip) = watched.client().branch_tip(branch).await? else { return Ok((None, Some(Arc::default()))) };
    let builder = RoundBuilder::new(core, watched).await?;
    if builder.fetch_commit(watched.url(), &tip).await.is_err() {
        builder.fetch_branch(branch).await?;
    }
    let known = || watched.memory.lock().schedules.get(branch).and_then(|memo| memo.jobs.clone());
    let jobs =
        builder.jobs(&tip).await?.inspect_err(|error| tracing::warn!(%branch, "the job file is broken: {error}"));
    Ok((Some(tip), jobs.ok().or_else(known)))
}

async fn start(core: &Core, watched: &Watched, branch: &Branch, jobs: &[Job], now: Timestamp) -> Result<()> {
    let builder = RoundBuilder::new(core, watched).await?;
    let Some(tip) = builder.fetch_branch(branch).await? else {
        return core.store.mark_schedule(watched.id(), branch, now);
    };
    let (code, _) = builder.finish(builder.target_draft(None, branch, &tip, &tip).await?, jobs).await?;
    let plan = builder.target_plan(Subject::Schedule(branch.clone()), branch, &tip, Basis::Ready(Box::new(code)));
    let entries = JobSelection::plain(&plan, now).select(&Vec::from_iter(jobs));
    let round = core.runner.open_round(&plan, &entries, SavedWith::Schedule(now))?;
    tracing::info!(%round, %branch, "starting {} scheduled jobs", entries.len());
    Ok(())
}

/// `rounds` hold each scheduled job's latest result, newest first.
async fn report(core: &Core, watched: &Watched, branch: &Branch, rounds: &[Round]) -> Result<()> {
    let mut inquest = Inquest::new(core, watched, Subject::Schedule(branch.clone()));
    let mut views = Vec::new();
    for round in rounds {
        let diagnosis = inquest.explain(round).await?;
        let (transcript, dashboard) = (|attempt| core.transcript(attempt), watched.repo_target.dashboard.as_deref());
        views.push(RoundView::new(RoundFacts { round, diagnosis: &diagnosis, transcript: &transcript, dashboard }));
    }
    let setback = inquest.close()?;
    let is_red = rounds.iter().flat_map(|round| &round.jobs).any(|job| job.card.required && !job.state().is_green());
    let view = IssueView { branch: branch.clone(), is_red, rounds: views };
    if !watched.rules.advisory {
        core.publisher.want(Publication::of_schedule(&watched.repo_target, core.publisher.context(), view))?;
    }
    setback.map_or(Ok(()), Err)
}
