//! Fetches, merges and pins all that a pull request's rounds need, before they are created.

use std::sync::Arc;

use anyhow::Result;

use super::context::Engine;
use super::host::{Completed, Draft, Merged};
use super::images::pinned;
use super::ledger::{PullRow, SavedWith};
use crate::config::{Job, Occasion};
use crate::model::{Basis, JobsStamp, Plan, Pull, Round, Sha, Subject, Trigger};
use crate::policy::{self, JobSelection, PlannedJob, PresentJobs, Record, Start};

/// A round whose jobs are yet to be selected.
pub(super) struct Prepared {
    pub plan: Plan,
    /// Those of the round, with their images pinned.
    pub jobs: Arc<[Job]>,
    /// Absent where no job filters by path.
    pub changed: Option<Vec<String>>,
}

impl Prepared {
    /// For a plan on which nothing can run.
    pub fn obstructed(plan: Plan) -> Self {
        Self { plan, jobs: Arc::default(), changed: None }
    }

    /// Which jobs run, in what order, and which keep a result of the `earlier` rounds.
    pub async fn select(&self, engine: &Engine, earlier: &[Round]) -> Result<Vec<PlannedJob<'_>>> {
        let Self { plan, jobs, changed } = self;
        let jobs = policy::jobs_of_round(jobs, &plan.trigger);
        let selection = JobSelection {
            changed: changed.as_deref(),
            earlier,
            fresh_for: engine.rules().stale_after,
            ..JobSelection::plain(plan, &engine.setting.settings, engine.host.now())
        };
        let mut planned = selection.select(&jobs);
        let mut lost = Vec::new();
        for pass in Vec::from_iter(policy::kept_supplies(&planned)) {
            if !engine.host.has_artifacts(pass).await {
                lost.push(pass.id);
            }
        }
        if !lost.is_empty() {
            planned = JobSelection { lost_artifacts: &lost, ..selection }.select(&jobs);
        }
        let pull = plan.subject.pull();
        policy::prioritise(&mut planned, &engine.ledger.job_outcomes(&plan.target, pull)?, pull);
        Ok(planned)
    }
}

/// Absent where no job wants to know, or there is no change to filter by.
pub(super) async fn changed_paths(engine: &Engine, jobs: &[&Job], basis: &Basis) -> Result<Option<Vec<String>>> {
    match basis {
        Basis::Ready(code)
            if code.base.commit != code.sources.commit && jobs.iter().any(|job| policy::has_path_filter(job)) =>
        {
            engine.host.changed_paths(code).await.map(Some)
        }
        _ => Ok(None),
    }
}

pub(super) fn basis_of(completed: Completed) -> Basis {
    match completed {
        Completed::Code(code) => Basis::Ready(code),
        Completed::Unusable(message) => Basis::Unusable(message),
    }
}

/// Absent when the target branch is gone.
pub(super) async fn pull_round(engine: &Engine, pull: &Pull, start: &Start) -> Result<Option<Prepared>> {
    let host = &engine.host;
    let Some(tip) = host.fetch_pull(pull).await? else { return Ok(None) };
    let plan = |basis, job_file| Plan {
        job_file,
        ..start.plan(engine.setting.repo.id, pull.number, tip.clone(), basis, engine.rules().log_tail)
    };
    let obstructed = |plan| Ok(Some(Prepared::obstructed(plan)));
    let (merged, of_target) = futures::try_join!(host.merge(&tip, &pull.head), engine.job_file(&tip))?;
    let (commit, tree) = match merged {
        Merged::Clean { commit, tree } => (commit, tree),
        Merged::Conflict(files) => return obstructed(plan(Basis::Conflict(files), None)),
    };
    let of_merge = engine.job_file(&commit).await?;
    let (all, used) = policy::choose_job_file(&engine.setting.settings_digest, of_target, of_merge, start.tried_by());
    let all = match all {
        Ok(all) => all,
        Err(basis) => return obstructed(plan(basis, Some(used))),
    };
    let jobs = policy::jobs_of_round(&all, start.trigger());
    let draft = Draft {
        branch: &pull.target,
        tip: &tip,
        pull: Some(pull),
        commit: &commit,
        tree: &tree,
        base: &tip,
        upstream: start.upstream(),
        labels: policy::labels_for_jobs(engine.rules(), pull),
    };
    let basis = basis_of(host.complete(draft, &jobs).await?);
    let changed = changed_paths(engine, &jobs, &basis).await?;
    Ok(Some(Prepared { plan: plan(basis, Some(used)), jobs: pinned(engine, &jobs).await.into(), changed }))
}

/// Selects the jobs and creates the round, if it is worth creating. Gives the row as it is to be from now on.
pub(super) async fn open_pull_round(
    engine: &Engine,
    prepared: &Prepared,
    row: &PullRow,
    rounds: &[Round],
) -> Result<PullRow> {
    let Prepared { plan, jobs, .. } = prepared;
    let jobs = policy::jobs_of_round(jobs, &plan.trigger);
    let earlier = with_results_that_may_count(engine, plan, &jobs, rounds)?;
    let planned = prepared.select(engine, &earlier).await?;
    let mut row = row.clone();
    if let Some(snapshot) = &mut row.snapshot {
        snapshot.tip = Some(plan.tip.clone());
    }
    if policy::note_start(&mut row.record, plan, planned.len(), rounds) {
        engine.host.open_round(plan, &planned, SavedWith::Pull(&row))?;
    }
    Ok(row)
}

/// An earlier head's results count where a job reads the same there, as after an amended commit.
fn with_results_that_may_count(engine: &Engine, plan: &Plan, jobs: &[&Job], rounds: &[Round]) -> Result<Vec<Round>> {
    let mut earlier = Vec::new();
    for round in rounds.iter().filter(|round| round.plan.subject == plan.subject) {
        if round.plan.head == plan.head {
            earlier.push(round.clone());
        } else if policy::may_have_same_inputs(&round.plan, plan, jobs) {
            earlier.extend(engine.ledger.round(round.id)?);
        }
    }
    if let Trigger::Batch(run) = &plan.trigger {
        earlier.extend(engine.ledger.round(run.round)?);
    }
    Ok(earlier)
}

/// Compares a green round with the job definitions at `tip`.
pub(super) async fn check_jobs(engine: &Engine, record: &mut Record, round: &Round, tip: &Sha) -> Result<()> {
    let host = &engine.host;
    let plan = &round.plan;
    if engine.rules().jobs.is_in_repo() {
        host.fetch_commit(&plan.target, tip).await?;
    }
    let file = engine.job_file(tip).await?;
    let stamp = JobsStamp { settings: engine.setting.settings_digest.clone(), file: file.digest };
    if policy::note_same_jobs(record, round, tip, &stamp) {
        return Ok(());
    }
    let jobs = file.jobs.as_deref().ok();
    let mut changed = None;
    if jobs.unwrap_or_default().iter().any(policy::has_path_filter) {
        // The mirror may have been made anew since the round, and the merge is then made again.
        host.fetch_commit(&plan.target, &plan.tip).await?;
        host.fetch_commit(&plan.target, &plan.head).await?;
        host.merge(&plan.tip, &plan.head).await?;
        changed = changed_paths(engine, &Vec::from_iter(jobs.unwrap_or_default()), &plan.basis).await?;
    }
    let in_images = pinned(engine, &policy::jobs_for(jobs.unwrap_or_default(), Occasion::PullRequest)).await;
    let jobs = jobs.and(Some(&in_images[..]));
    let present =
        PresentJobs { tip, stamp: &stamp, jobs, changed: changed.as_deref(), settings: &engine.setting.settings };
    policy::note_job_check(record, round, &present);
    Ok(())
}

/// Compares a merged commit with what was tested, and opens its round if any job runs after merges.
/// Gives the row as it is to be from now on.
pub(super) async fn follow_merge(
    engine: &Engine,
    row: &PullRow,
    pull: &Pull,
    commit: &Sha,
    rounds: &[Round],
) -> Result<PullRow> {
    let host = &engine.host;
    let mut row = row.clone();
    let may_have_jobs = engine.rules().jobs.may_have(|job| job.on.contains(&Occasion::Merged));
    if !may_have_jobs && !policy::was_merged_by_bot(&row.record) {
        policy::note_merged(&mut row.record, None);
        return Ok(row);
    }
    host.fetch_branch(&pull.target).await?;
    host.fetch_commit(&pull.target, commit).await?;
    let tree = host.tree(commit).await?;
    policy::note_merged(&mut row.record, Some(&tree));
    let file = engine.job_file(commit).await?;
    let jobs = policy::jobs_for(file.jobs.as_deref().unwrap_or_default(), Occasion::Merged);
    let basis = match &file.jobs {
        Err(error) => Basis::BadJobFile(error.to_string()),
        Ok(_) if jobs.is_empty() => return Ok(row),
        Ok(_) => {
            let base = tip_before(engine, pull, commit, &tree, rounds).await?;
            let labels = policy::labels_for_jobs(engine.rules(), pull);
            let draft = Draft {
                branch: &pull.target,
                tip: commit,
                pull: Some(pull),
                commit,
                tree: &tree,
                base: &base,
                upstream: &[],
                labels,
            };
            basis_of(host.complete(draft, &jobs).await?)
        }
    };
    let changed = changed_paths(engine, &jobs, &basis).await?;
    let jobs = pinned(engine, &jobs).await;
    let jobs = Vec::from_iter(&jobs);
    let plan = engine.target_plan(Subject::Merged(pull.number), &pull.target, commit, basis);
    let selection = JobSelection::plain(&plan, &engine.setting.settings, host.now());
    let planned = JobSelection { changed: changed.as_deref(), ..selection }.select(&jobs);
    host.open_round(&plan, &planned, SavedWith::Pull(&row))?;
    Ok(row)
}

/// The tip that a pull request replaced when it landed as `commit`, whose tree is `tree`. `rounds` are its own.
pub(super) async fn tip_before(
    engine: &Engine,
    pull: &Pull,
    commit: &Sha,
    tree: &Sha,
    rounds: &[Round],
) -> Result<Sha> {
    let has_tested_it = |round: &&Round| {
        !round.plan.subject.is_target() && round.plan.code().is_some_and(|code| code.sources.tree == *tree)
    };
    match rounds.iter().rfind(has_tested_it).filter(|tested| !matches!(tested.plan.trigger, Trigger::Batch(_))) {
        Some(tested) => Ok(tested.plan.tip.clone()),
        None => engine.host.tip_before(&pull.head, commit, tree).await,
    }
}
