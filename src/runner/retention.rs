//! Tidies the folders of ended attempts, and removes the logs, artifacts and workspaces of old ones.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::{JoinSet, spawn_blocking};

use super::layout;
use super::shared::{Message, Shared};
use crate::executor::ExecutorError;
use crate::model::{Attempt, AttemptId, AttemptState, ExecutorName, Timestamp, Work, between};
use crate::{config, workspace};

/// The size on record for a folder that has not been tidied and measured yet.
pub(super) const UNTIDIED: u64 = 0;

const LOOK_EVERY: Duration = Duration::from_secs(600);
/// What a comment was made from outlasts the logs, in case its pull request is opened again.
const LEAST_MEMORY: Duration = Duration::from_secs(90 * 24 * 3600);

#[derive(Default)]
pub(super) struct Retention {
    /// When the last of the timed looks began.
    looked_at: Option<Timestamp>,
    /// The attempts that have ended since the last sweep began.
    ended: Vec<AttemptId>,
    has_grown: bool,
    is_sweeping: bool,
    /// The size of all that is kept, which spares most sweeps from reading every attempt. Absent when not known.
    total: Option<u64>,
}

impl Retention {
    /// Without an attempt, for a round whose end has freed its attempts' files.
    pub fn note_end(&mut self, attempt: Option<AttemptId>) {
        self.ended.extend(attempt);
        self.has_grown = true;
    }

    pub fn note_cleaned(&mut self, total: Option<u64>) {
        self.is_sweeping = false;
        self.total = total;
    }

    pub fn start_if_due(&mut self, shared: &Arc<Shared>, tasks: &mut JoinSet<()>) {
        let now = shared.context.clock.now();
        let pace = LOOK_EVERY.min(shared.site.settings.retention.age).max(Duration::from_secs(1));
        let is_time = self.looked_at.is_none_or(|at| between(at, now) >= pace);
        if self.is_sweeping || !(is_time || self.has_grown) {
            return;
        }
        let looked_at = if is_time { Some(now) } else { self.looked_at };
        let Self { ended, total, .. } =
            std::mem::replace(self, Self { looked_at, is_sweeping: true, ..Self::default() });
        let (shared, guard) = (shared.clone(), shared.context.in_flight.begin(Work::Active));
        tasks.spawn(async move {
            let mut sweep = Cleanup { shared: &shared, now, out_of_reach: BTreeSet::new() };
            let swept = match total.filter(|_| !is_time) {
                Some(total) => sweep.add(&ended, total).await,
                None => sweep.all().await.and_then(|total| sweep.forget().map(|()| total)),
            };
            let total = swept.inspect_err(|error| tracing::warn!("cannot remove old attempts: {error:#}")).ok();
            shared.send(Message::Cleaned(total));
            drop(guard);
        });
    }
}

/// Those of `kept`, which is newest first, that are too old or no longer fit.
fn expired(kept: &[(AttemptId, Timestamp, u64)], limits: config::Retention, now: Timestamp) -> Vec<AttemptId> {
    let mut total = 0_u64;
    let mut is_expired = |ended_at, bytes| {
        let fits = between(ended_at, now) <= limits.age && total.saturating_add(bytes) <= limits.size;
        // One huge workspace goes by itself, and does not take all the older logs with it.
        total += if fits { bytes } else { 0 };
        !fits
    };
    kept.iter().filter(|(_, ended_at, bytes)| is_expired(*ended_at, *bytes)).map(|(id, ..)| *id).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Chore {
    /// Only a failed attempt keeps its workspace.
    Tidy,
    Remove,
}

struct Cleanup<'a> {
    shared: &'a Shared,
    now: Timestamp,
    /// Each is asked once, since every try may take as long as its timeout.
    out_of_reach: BTreeSet<ExecutorName>,
}

impl Cleanup<'_> {
    /// Tidies the attempts that have just ended, and looks at the others only if the new total is too much.
    async fn add(&mut self, ended: &[AttemptId], mut total: u64) -> Result<u64> {
        for id in ended {
            if self.shared.context.store.attempt(*id)?.is_some_and(|(_, attempt)| attempt.kept_bytes == Some(UNTIDIED))
            {
                total += self.attend(*id, Chore::Tidy).await?.unwrap_or(UNTIDIED);
            }
        }
        if total > self.shared.site.settings.retention.size { self.all().await } else { Ok(total) }
    }

    /// Gives the size of all that stays.
    async fn all(&mut self) -> Result<u64> {
        let Shared { context, site, .. } = self.shared;
        let mut kept = context.store.kept_files()?;
        kept.retain(|(_, ended_at, _)| *ended_at <= self.now);
        for (id, _, bytes) in kept.iter_mut().filter(|(.., bytes)| *bytes == UNTIDIED) {
            *bytes = self.attend(*id, Chore::Tidy).await?.unwrap_or(UNTIDIED);
        }
        let in_use = HashSet::<_>::from_iter(context.store.attempts_in_use()?);
        for id in expired(&kept, site.settings.retention, self.now) {
            if !in_use.contains(&id) {
                self.attend(id, Chore::Remove).await?;
            }
        }
        Ok(context.store.kept_files()?.iter().map(|(.., bytes)| bytes).sum())
    }

    fn forget(&self) -> Result<()> {
        let horizon = self.now.checked_sub(self.shared.site.settings.retention.age.max(LEAST_MEMORY));
        horizon.map_or(Ok(()), |horizon| self.shared.context.store.forget_before(horizon))
    }

    /// Gives the size of what stays. Trouble with one attempt's files does not keep the others from going.
    async fn attend(&mut self, id: AttemptId, chore: Chore) -> Result<Option<u64>> {
        let Some((card, attempt)) = self.shared.context.store.attempt(id)? else { return Ok(None) };
        if self.out_of_reach.contains(&card.executor) {
            return Ok(None);
        }
        let left = match self.carry_out(chore, &card.executor, &attempt).await {
            Ok(left) => left,
            Err(error) => {
                tracing::warn!(attempt = %id, "its files stay until the next try: {error:#}");
                if let Some(ExecutorError::Unreachable(_)) = error.downcast_ref() {
                    self.out_of_reach.insert(card.executor);
                }
                return Ok(None);
            }
        };
        // On a full disk this fails, and removing more is what helps.
        if let Err(error) = self.shared.context.store.set_kept_bytes(id, left) {
            tracing::warn!(attempt = %id, "{error:#}");
        }
        Ok(left)
    }

    async fn carry_out(&self, chore: Chore, executor: &ExecutorName, attempt: &Attempt) -> Result<Option<u64>> {
        let folder = self.shared.context.folder(&attempt.tag);
        let executor = self.shared.site.executor(executor).ok().map(|watch| &watch.executor);
        let mut elsewhere = 0;
        if chore == Chore::Remove || attempt.state != AttemptState::Failed {
            let doomed = if chore == Chore::Remove { folder.0.clone() } else { folder.work() };
            spawn_blocking(move || workspace::remove_tree(&doomed)).await??;
            if let Some(executor) = executor {
                executor.discard(&attempt.tag, &folder.0).await?;
            }
        } else if let Some(executor) = executor {
            elsewhere = executor.bytes_elsewhere(&attempt.tag).await?;
        }
        if chore == Chore::Remove {
            return Ok(None);
        }
        layout::clear_drafts(&folder).await?;
        let here = spawn_blocking(move || workspace::size_of(&folder.0)).await?;
        Ok(Some(here.saturating_add(elsewhere).max(UNTIDIED + 1)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_old_and_what_does_not_fit_expire() {
        let day = |n: i64| Timestamp::from_second(n * 86_400).unwrap();
        let kept = [(5, 20, 40), (4, 19, 500), (3, 18, 50), (2, 17, 20), (1, 5, 1)]
            .map(|(id, at, bytes)| (AttemptId(id), day(at), bytes));
        let limits = config::Retention { age: Duration::from_secs(14 * 86_400), size: 100 };
        assert_eq!(expired(&kept, limits, day(20)), [4, 2, 1].map(AttemptId));
    }
}
