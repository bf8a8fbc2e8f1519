//! Makes room on the state folder's disk when it is full, by giving up whatever is largest.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use rustix::fs::statvfs;
use tokio::task::spawn_blocking;

use super::attempt_files::{AttemptFiles, Chore, own_size};
use super::caches::Caches;
use crate::executor::Cache;
use crate::model::{AttemptId, AttemptState};
use crate::policy;
use crate::runner::shared::{Message, Shared};

pub(super) fn free_bytes(folder: &Path) -> Option<u64> {
    statvfs(folder).ok().map(|disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// Something that takes room on this disk.
enum Hog<'a> {
    Running(AttemptId),
    Ended(AttemptId),
    Cache(&'a Cache),
}

pub(super) async fn make_room(shared: &Shared, files: &mut AttemptFiles<'_>) -> Result<()> {
    let store = &shared.context.store;
    let has_room = async || store.look_for_room().await.is_ok();
    if has_room().await {
        return Ok(());
    }
    let caches = Caches::new(shared);
    caches.trim_mirrors().await?;
    if has_room().await {
        return Ok(());
    }
    let cache_folder = caches.in_state_folder().await.unwrap_or(None);
    let mut hogs = running_hogs(shared).await?;
    hogs.extend(store.kept_files()?.into_iter().map(|(id, _, bytes)| (bytes, Hog::Ended(id))));
    hogs.extend(cache_folder.iter().flat_map(|(_, caches)| caches).map(|cache| (cache.bytes, Hog::Cache(cache))));
    hogs.sort_by_key(|(bytes, _)| Reverse(*bytes));
    let in_use = HashSet::<_>::from_iter(store.attempts_in_use()?);
    for (_, hog) in hogs {
        match (hog, &cache_folder) {
            (Hog::Running(id), _) => {
                // Nothing else need go: there is room once it has ended.
                shared.send(Message::Evict(id));
                return Ok(());
            }
            (Hog::Ended(id), _) => {
                files.attend(id, Chore::DropWorkspace).await?;
                let has_passed = store.attempt(id)?.is_some_and(|(_, attempt)| attempt.state == AttemptState::Passed);
                let is_needed = has_passed && in_use.contains(&id);
                if !is_needed && !has_room().await {
                    files.attend(id, Chore::Remove).await?;
                }
            }
            (Hog::Cache(cache), Some((folder, _))) => _ = caches.discard_unless_in_use(folder, cache).await?,
            (Hog::Cache(_), None) => {}
        }
        if has_room().await {
            break;
        }
    }
    Ok(())
}

/// The running attempts that hold so much of the disk that ending them is what helps.
async fn running_hogs<'a>(shared: &Shared) -> Result<Vec<(u64, Hog<'a>)>> {
    let context = &shared.context;
    let disk = statvfs(&shared.site.settings.state_dir)?;
    let disk_bytes = disk.f_blocks.saturating_mul(disk.f_frsize);
    let mut hogs = Vec::new();
    for round in context.store.open_rounds()? {
        for attempt in round.jobs.iter().filter_map(|job| job.newest()).filter(|it| it.state.holds_a_slot()) {
            let folder = context.folder(&attempt.workspace().tag);
            let bytes = spawn_blocking(move || own_size(&folder)).await?;
            if policy::fills_the_disk(bytes, disk_bytes, shared.site.settings.retention) {
                hogs.push((bytes, Hog::Running(attempt.id)));
            }
        }
    }
    Ok(hogs)
}
