//! Polls a repository: finds it on GitHub, lists its open pull requests, and lets its engine sweep them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::host::RepoHost;
use super::removed::let_go_of_removed;
use super::services::{Repos, Services, TakenUp};
use super::watched::Watched;
use crate::config::JobSource;
use crate::engine::{Engine, Lifespan, Listing};
use crate::github::{GitHubError, Seen};
use crate::model::{Backoff, Pull, RepoName, Work, between};
use crate::store::{RepoLedger, WatchedRepo};

#[derive(Debug, thiserror::Error)]
enum SweepError {
    /// The repository itself could not be found or listed.
    #[error(transparent)]
    GitHub(#[from] GitHubError),
    #[error("it is the same repository as {0}, which the settings name too")]
    NamedTwice(RepoName),
    #[error("{0:#}")]
    Other(#[from] anyhow::Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Done,
    /// It failed in a way that may pass in a moment.
    MayPass,
    Failed,
}

/// For a process that sweeps only once, and so tries again for a few seconds.
pub(super) async fn sweep_patiently(services: &Arc<Services>, repos: &Repos, index: usize) {
    let mut backoff = Backoff::default();
    while sweep_as(services, repos, index, Lifespan::OneSweep).await == Outcome::MayPass {
        let pause = backoff.fail();
        if !backoff.is_worth_waiting_for() {
            break;
        }
        tokio::time::sleep(pause).await;
    }
}

/// Sweeps the settings' repository at `index`, in a process that will do so again and again.
pub(super) async fn sweep(services: &Arc<Services>, repos: &Repos, index: usize) -> Outcome {
    sweep_as(services, repos, index, Lifespan::Lasting).await
}

async fn sweep_as(services: &Arc<Services>, repos: &Repos, index: usize, lifespan: Lifespan) -> Outcome {
    let _guard = services.in_flight.begin(Work::Active);
    let result = look(services, repos, index, lifespan).await;
    // One repository's sweeps see to this for all, whether they work or not.
    if index == 0
        && let Err(error) = let_go_of_removed(services, repos).await
    {
        tracing::warn!("cannot stop the jobs of a repository that the settings may have lost: {error:#}");
    }
    services.runner.look();
    services.publisher.look();
    services.handle.look();
    let now = services.clock.now();
    services.handle.note(index, |health| {
        health.sweeps += 1;
        health.failed_sweeps += u64::from(result.is_err());
        health.error = result.as_ref().err().map(ToString::to_string);
        if let Ok(watched) = &result {
            health.id = Some(watched.id());
            health.swept_at = Some(now);
            health.quota_left = watched.client().quota_left();
        }
    });
    let Err(error) = result else { return Outcome::Done };
    tracing::warn!(repo = %services.settings.repositories[index].name, "cannot poll: {error}");
    match error {
        SweepError::GitHub(GitHubError::Unavailable(_)) | SweepError::Other(_) => Outcome::MayPass,
        SweepError::GitHub(GitHubError::RateLimited { until }) if between(now, until) < Duration::from_secs(5) => {
            Outcome::MayPass
        }
        SweepError::GitHub(GitHubError::NotFound | GitHubError::Refused { .. }) => {
            // The App may have been installed anew, under another id.
            repos.lock().retain(|_, taken_up| taken_up.index != index);
            Outcome::Failed
        }
        SweepError::GitHub(_) | SweepError::NamedTwice(_) => Outcome::Failed,
    }
}

async fn look(
    services: &Arc<Services>,
    repos: &Repos,
    index: usize,
    lifespan: Lifespan,
) -> Result<Arc<Watched>, SweepError> {
    let known = repos.lock().values().find(|taken_up| taken_up.index == index).cloned();
    let (taken_up, listed) = match known {
        Some(taken_up) => {
            let listed = taken_up.watched.client().open_pulls().await?;
            (taken_up, listed)
        }
        None => take_up(services, repos, index).await?,
    };
    taken_up.engine.sweep(&Listing { pulls: &listed.value, at: listed.at }, lifespan).await?;
    Ok(taken_up.watched)
}

/// This process's first look at a repository.
async fn take_up(
    services: &Arc<Services>,
    repos: &Repos,
    index: usize,
) -> Result<(TakenUp, Seen<Vec<Arc<Pull>>>), SweepError> {
    let Services { settings, github, store, .. } = &**services;
    let rules = &settings.repositories[index];
    let client = github.repository(&rules.name).await?;
    let repo = client.repo().clone();
    let listed = client.open_pulls().await?;
    let watched = Arc::new(Watched::new(settings, rules, github, client).await?);
    let mut repos = repos.lock();
    if let Some(twin) = repos.get(&repo.id) {
        return Err(SweepError::NamedTwice(twin.watched.rules.name.clone()));
    }
    let stored = store.repo(repo.id)?;
    let since = stored.as_ref().map_or(listed.at, |stored| stored.since);
    let watched_repo = WatchedRepo { repo, since };
    let ledger = Arc::new(RepoLedger::new(store.clone(), watched_repo.clone()));
    let host =
        Arc::new(RepoHost { services: services.clone(), watched: watched.clone(), last_job_file: Mutex::default() });
    let engine = Arc::new(Engine::new(watched.setting(settings, since), ledger, host));
    match stored {
        None => engine.inherit(&Listing { pulls: &listed.value, at: listed.at })?,
        Some(_) => store.watch_repo(&watched_repo, &[])?,
    }
    if let JobSource::File(jobs) = &rules.jobs {
        store.keep_disabled_lists_of(watched.id(), jobs)?;
    }
    // They may be held, if the settings have an earlier name of the repository. A pull request releases its own.
    for round in store.live_rounds()? {
        if round.plan.repo == Some(watched.id()) && round.plan.subject.is_target() {
            services.runner.release(round.id);
        }
    }
    let taken_up = TakenUp { index, watched, engine };
    repos.insert(watched_repo.repo.id, taken_up.clone());
    Ok((taken_up, listed))
}
