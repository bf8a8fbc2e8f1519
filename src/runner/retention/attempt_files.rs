//! Removes and measures the files of one ended attempt, here and on its executor's host.

use std::collections::BTreeSet;

use anyhow::Result;
use tokio::task::spawn_blocking;

use crate::executor::{ExecutorError, Folder};
use crate::model::{Attempt, AttemptId, ExecutorName, JobCard};
use crate::policy;
use crate::runner::equipment::Equipment;
use crate::runner::layout;
use crate::runner::shared::Shared;
use crate::runner::watch::Watch;
use crate::workspace::{remove_tree, size_of};

/// The size on record for a folder that has not been tidied and measured yet.
pub const UNTIDIED: u64 = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Chore {
    /// The workspace goes, unless the attempt is one that keeps it.
    Tidy,
    /// The log and the artifacts stay.
    DropWorkspace,
    Remove,
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Executor(#[from] ExecutorError),
    #[error("{0:#}")]
    Other(#[from] anyhow::Error),
}

pub(super) struct AttemptFiles<'a> {
    shared: &'a Shared,
    /// Each is asked once, since every try may take as long as its timeout.
    out_of_reach: BTreeSet<ExecutorName>,
}

impl<'a> AttemptFiles<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared, out_of_reach: BTreeSet::new() }
    }

    /// Gives the size of what stays. Trouble with one attempt's files does not keep the others from going.
    pub async fn attend(&mut self, id: AttemptId, chore: Chore) -> Result<Option<u64>> {
        let store = &self.shared.context.store;
        let Some((card, attempt)) = store.attempt(id)? else { return Ok(None) };
        if self.out_of_reach.contains(&card.executor) {
            return Ok(None);
        }
        let left = match carry_out(self.shared, chore, &card, &attempt).await {
            Ok(left) => left,
            Err(trouble) => {
                tracing::warn!(attempt = %id, "its files stay until the next try: {trouble}");
                if let Trouble::Executor(ExecutorError::Unreachable(_)) = trouble {
                    self.out_of_reach.insert(card.executor);
                }
                return Ok(None);
            }
        };
        let record = || match chore {
            Chore::DropWorkspace => store.forget_workspace(id).and_then(|()| store.set_kept_bytes(id, left)),
            Chore::Tidy | Chore::Remove => store.set_kept_bytes(id, left),
        };
        // On a full disk this fails, and removing more is what helps.
        if let Err(error) = record() {
            tracing::warn!(attempt = %id, "{error:#}");
        }
        Ok(left)
    }
}

/// Removes the workspace of an attempt whose end is not recorded yet, and its log too if the disk is full even then.
pub async fn free_room_of(shared: &Shared, card: &JobCard, attempt: &Attempt) -> Result<()> {
    let dropped = carry_out(shared, Chore::DropWorkspace, card, attempt).await;
    if shared.context.store.look_for_room().await.is_err() {
        let log = shared.context.folder(&attempt.tag).log();
        spawn_blocking(move || remove_tree(&log)).await??;
    }
    Ok(dropped.map(drop)?)
}

async fn carry_out(shared: &Shared, chore: Chore, card: &JobCard, attempt: &Attempt) -> Result<Option<u64>, Trouble> {
    let folder = shared.context.folder(&attempt.tag);
    let watch = executor_of(shared, card, &folder).await;
    let mut elsewhere = 0;
    if chore != Chore::Tidy || !policy::keeps_workspace(attempt, card, shared.context.store.is_control(attempt.round)?)
    {
        remove_workspace(&folder).await?;
        if let Some(watch) = watch {
            watch.executor.discard(&attempt.tag, &folder.0).await?;
        }
    } else if let Some(watch) = watch {
        elsewhere = watch.executor.bytes_elsewhere(&attempt.tag).await?;
    }
    let here = measure_or_remove(folder, chore).await?;
    Ok(here.map(|here| here.saturating_add(elsewhere).max(UNTIDIED + 1)))
}

/// Absent if the attempt did not record it, and the settings no longer have it.
async fn executor_of(shared: &Shared, card: &JobCard, folder: &Folder) -> Option<Watch> {
    let card = card.clone();
    let folder = folder.clone();
    let settings = shared.site.settings.clone();
    let equipment = spawn_blocking(move || Equipment::of(&card, &folder, &settings)).await.ok()?.ok()?;
    shared.site.executor_with(&equipment.executor).ok()
}

async fn remove_workspace(folder: &Folder) -> Result<()> {
    let parts = [folder.work(), folder.history()];
    Ok(spawn_blocking(move || parts.iter().try_for_each(|part| remove_tree(part))).await??)
}

async fn measure_or_remove(folder: Folder, chore: Chore) -> Result<Option<u64>> {
    if chore == Chore::Remove {
        spawn_blocking(move || remove_tree(&folder.0)).await??;
        return Ok(None);
    }
    layout::clear_drafts(&folder).await?;
    Ok(Some(spawn_blocking(move || own_size(&folder)).await?))
}

/// Without its history, which is the mirror's under another name.
pub(super) fn own_size(folder: &Folder) -> u64 {
    size_of(&folder.0).saturating_sub(size_of(&folder.history()))
}
