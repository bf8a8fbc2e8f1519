//! Ends the work of repositories that the settings no longer name.

use std::collections::BTreeSet;

use anyhow::Result;

use super::services::{Repos, Services};
use crate::github::GitHubError;
use crate::model::{CancelReason, Repo, RepoId, Round, Subject};
use crate::publish::sign_off;

/// Cancels their rounds, which the scheduler has held so far, and says so on their pull requests.
///
/// A name proves nothing, since the settings may keep one that a repository had earlier. So it goes by the ids that
/// GitHub gives for the settings' names, and does nothing while one of those cannot be looked up.
pub(super) async fn let_go_of_removed(services: &Services, repos: &Repos) -> Result<()> {
    let Services { settings, store, github, .. } = services;
    let taken_up = Vec::from_iter(repos.lock().iter().map(|(id, taken_up)| (*id, taken_up.index)));
    let is_unknown = |index: &usize| taken_up.iter().all(|(_, its)| its != index);
    let unknown_names = Vec::from_iter(
        (0..settings.repositories.len()).filter(is_unknown).map(|index| &settings.repositories[index].name),
    );
    let mut removed = Vec::new();
    for id in store.busy_repos()? {
        if taken_up.iter().all(|(its, _)| *its != id) {
            removed.extend(store.repo(id)?.map(|it| it.repo).filter(|repo| !unknown_names.contains(&&repo.name)));
        }
    }
    if removed.is_empty() {
        return Ok(());
    }
    for name in unknown_names {
        match github.repository(name).await {
            Ok(client) => removed.retain(|repo| repo.id != client.repo().id),
            Err(GitHubError::Refused { status: 404, .. }) => {}
            Err(error) => return Err(error.into()),
        }
    }
    let rounds = store.live_rounds()?;
    let rounds_of = |id: RepoId| Vec::from_iter(rounds.iter().filter(|round| round.plan.repo == Some(id)));
    for repo in &removed {
        tracing::info!(repo = %repo.name, "the settings no longer name it; cancelling its rounds");
        rounds_of(repo.id).iter().try_for_each(|round| services.runner.cancel(round.id, &CancelReason::Unwanted))?;
    }
    for repo in &removed {
        if let Err(error) = tell_pulls(services, repo, &rounds_of(repo.id)).await {
            tracing::warn!(repo = %repo.name, "its pull requests may still show as being tested: {error:#}");
        }
    }
    Ok(())
}

/// It is tried once, since the App has often left the repository too.
async fn tell_pulls(services: &Services, repo: &Repo, rounds: &[&Round]) -> Result<()> {
    let pull_of = |round: &&Round| if let Subject::Pull(number) = round.plan.subject { Some(number) } else { None };
    let client = services.github.repository(&repo.name).await?;
    anyhow::ensure!(client.repo().id == repo.id, "another repository has its name now");
    for number in BTreeSet::from_iter(rounds.iter().filter_map(pull_of)) {
        if let Some(row) = services.store.pull(repo.id, number)?
            && let (Some(snapshot), Some(standing)) = (&row.snapshot, &row.standing)
        {
            sign_off(services.publisher.context(), &client, &snapshot.pull, standing).await?;
        }
    }
    Ok(())
}
