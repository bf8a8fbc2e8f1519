//! One cleanup: it tidies what has just ended, and removes what is too old or no longer fits.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::Result;

use super::attempt_files::{AttemptFiles, Chore, UNTIDIED};
use super::caches::Caches;
use super::full_disk;
use crate::config;
use crate::model::{AttemptId, ExecutorName, Timestamp, between};
use crate::policy;
use crate::runner::shared::Shared;

/// What a comment was made from outlasts the logs, in case its pull request is opened again.
const LEAST_MEMORY: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Default)]
pub(super) struct Chores {
    pub ended: Vec<AttemptId>,
    /// Those of the rounds that have ended, whose caches may have grown.
    pub used_executors: BTreeSet<ExecutorName>,
    /// What attempts kept after the last cleanup. Without it, all of them are looked at.
    pub known_total: Option<u64>,
    /// The disk was found full.
    pub makes_room: bool,
}

/// Gives the size of all that attempts keep afterwards.
pub(super) async fn clean_up(shared: &Shared, chores: Chores, now: Timestamp) -> Result<u64> {
    let store = &shared.context.store;
    let mut files = AttemptFiles::new(shared);
    let mut added = 0_u64;
    for id in chores.ended {
        if store.attempt(id)?.is_some_and(|(_, attempt)| attempt.kept_bytes == Some(UNTIDIED)) {
            added = added.saturating_add(files.attend(id, Chore::Tidy).await?.unwrap_or(UNTIDIED));
        }
    }
    if chores.makes_room {
        full_disk::make_room(shared, &mut files).await?;
    }
    let mut limits = shared.site.settings.retention;
    if chores.known_total.is_none() || !chores.used_executors.is_empty() {
        Caches::new(shared).prune(&chores.used_executors, now).await?;
    }
    limits.size = limits.size.saturating_sub(Caches::new(shared).last_size().await);
    if let Some(total) = chores.known_total.filter(|_| !chores.makes_room).map(|total| total.saturating_add(added))
        && total <= within_the_disk(shared, limits, total).size
    {
        return Ok(total);
    }
    let total = prune_attempts(shared, &mut files, limits, now).await?;
    if let Some(horizon) = now.checked_sub(limits.age.max(LEAST_MEMORY)).ok().filter(|_| chores.known_total.is_none()) {
        store.forget_before(horizon)?;
    }
    Ok(total)
}

/// The limits, with no more size than leaves room for the next jobs.
fn within_the_disk(shared: &Shared, limits: config::Retention, kept: u64) -> config::Retention {
    let free = full_disk::free_bytes(&shared.context.attempts_dir).unwrap_or(u64::MAX);
    config::Retention { size: limits.size.min(policy::share_of_disk(kept, free)), ..limits }
}

async fn prune_attempts(
    shared: &Shared,
    files: &mut AttemptFiles<'_>,
    limits: config::Retention,
    now: Timestamp,
) -> Result<u64> {
    let store = &shared.context.store;
    let for_reruns = HashSet::<_>::from_iter(store.workspaces_in_use()?);
    for id in store.control_passes_before(policy::earliest_control(now))? {
        let work = store.attempt(id)?.map(|(_, attempt)| shared.context.folder(&attempt.tag).work());
        if !for_reruns.contains(&id) && tokio::fs::try_exists(work.unwrap_or_default()).await? {
            files.attend(id, Chore::DropWorkspace).await?;
        }
    }
    let mut kept = store.kept_files()?;
    kept.retain(|(_, ended_at, _)| *ended_at <= now);
    for (id, _, bytes) in kept.iter_mut().filter(|(.., bytes)| *bytes == UNTIDIED) {
        *bytes = files.attend(*id, Chore::Tidy).await?.unwrap_or(UNTIDIED);
    }
    let limits = within_the_disk(shared, limits, sum(&kept));
    let in_use = HashSet::<_>::from_iter(store.attempts_in_use()?);
    let mut room = limits.size;
    for (id, ended_at, mut bytes) in kept {
        let is_old = between(ended_at, now) > limits.age;
        let is_in_use = in_use.contains(&id) || for_reruns.contains(&id);
        // A workspace goes before its log, and only reruns need it.
        if bytes > room && (is_in_use || !is_old) && !for_reruns.contains(&id) {
            bytes = files.attend(id, Chore::DropWorkspace).await?.unwrap_or(bytes);
        }
        if (is_old || bytes > room) && !is_in_use {
            files.attend(id, Chore::Remove).await?;
        } else if bytes <= room {
            // One huge attempt does not take all the older logs with it.
            room -= bytes;
        }
    }
    Ok(sum(&store.kept_files()?))
}

fn sum(kept: &[(AttemptId, Timestamp, u64)]) -> u64 {
    kept.iter().fold(0, |sum, (.., bytes)| sum.saturating_add(*bytes))
}
