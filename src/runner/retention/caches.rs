//! Removes the caches that are long unused or no longer fit, on every executor's host, and has the mirrors pruned.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::{Job, Retention};
use crate::executor::{Cache, CacheFolder};
use crate::model::{Code, ExecutorName, Round, Timestamp, between};
use crate::policy;
use crate::runner::cache_choice::cache_use;
use crate::runner::shared::Shared;

/// Measuring a cache reads all its folders, and a process from cron lives for seconds.
const LOOK_EVERY: Duration = Duration::from_secs(3600);

/// What the last look found. It is only a shortcut, so one that cannot be read or written is done without.
#[derive(Default, Serialize, Deserialize)]
struct LastLook {
    /// At all of them.
    at: Option<Timestamp>,
    /// By the place of each folder of caches.
    bytes: BTreeMap<String, u64>,
}

pub(super) struct Caches<'a> {
    shared: &'a Shared,
}

impl<'a> Caches<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared }
    }

    fn look_file(&self) -> PathBuf {
        self.shared.site.settings.state_dir.join("caches.json")
    }

    async fn last_look(&self) -> LastLook {
        let bytes = tokio::fs::read(self.look_file()).await.unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub async fn last_size(&self) -> u64 {
        self.last_look().await.bytes.values().fold(0, |sum, bytes| sum.saturating_add(*bytes))
    }

    /// Looks at the caches of these executors, and at all caches and mirrors if that is due.
    pub async fn prune(&self, used: &BTreeSet<ExecutorName>, now: Timestamp) -> Result<()> {
        // `autotester run` shares the bot's caches, and cannot know which of them are in use.
        if !self.shared.site.owns_state() {
            return Ok(());
        }
        let limits = self.shared.site.settings.retention;
        let mut look = self.last_look().await;
        let is_due = look.at.is_none_or(|at| between(at, now) >= LOOK_EVERY.min(limits.age));
        let folders = self.folders(|executor| is_due || used.contains(executor));
        if is_due {
            look.at = Some(now);
            look.bytes.retain(|place, _| folders.contains_key(place));
            self.prune_mirrors(limits).await?;
        }
        for (place, folder) in folders {
            look.bytes.remove(&place);
            let size = look.bytes.values().fold(limits.size, |room, bytes| room.saturating_sub(*bytes));
            match self.prune_folder(&folder, Retention { size, ..limits }, now).await {
                Ok(bytes) => _ = look.bytes.insert(place, bytes),
                Err(error) => tracing::warn!("cannot prune the caches in {place}: {error:#}"),
            }
        }
        let _ = tokio::fs::write(self.look_file(), serde_json::to_vec(&look)?).await;
        Ok(())
    }

    /// Drops what no open round needs and has been unused for long, and more if they are still too large.
    async fn prune_mirrors(&self, limits: Retention) -> Result<()> {
        let context = &self.shared.context;
        let open = context.store.open_rounds()?;
        context.mirrors.prune(limits.age, &code_of(&open)).await;
        if context.mirrors.size().await > limits.size {
            self.trim_mirrors().await?;
        }
        Ok(())
    }

    /// Drops all that no open round needs, but for what the next one would fetch again.
    pub async fn trim_mirrors(&self) -> Result<()> {
        let context = &self.shared.context;
        let open = context.store.open_rounds()?;
        context.mirrors.trim(&code_of(&open)).await;
        Ok(())
    }

    /// Those of the chosen executors, by their places.
    fn folders(&self, is_chosen: impl Fn(&ExecutorName) -> bool) -> BTreeMap<String, CacheFolder> {
        let settings = &self.shared.site.settings;
        let hosts = settings.executors.iter().filter(|(name, _)| is_chosen(name)).filter_map(|(_, it)| it.host());
        hosts.map(|host| CacheFolder::of(host, settings)).map(|folder| (folder.place(), folder)).collect()
    }

    /// Gives the size of what stays.
    async fn prune_folder(&self, folder: &CacheFolder, limits: Retention, now: Timestamp) -> Result<u64> {
        let caches = folder.list().await?;
        let mut total = caches.iter().fold(0_u64, |sum, cache| sum.saturating_add(cache.bytes));
        let uses = Vec::from_iter(caches.iter().map(|cache| (cache.used_at, cache.bytes)));
        for cache in policy::expired_caches(&uses, limits, now).into_iter().map(|index| &caches[index]) {
            if self.discard_unless_in_use(folder, cache).await? {
                total = total.saturating_sub(cache.bytes);
            }
        }
        Ok(total)
    }

    /// The caches in the state folder, with that folder.
    pub async fn in_state_folder(&self) -> Result<Option<(CacheFolder, Vec<Cache>)>> {
        let place = self.shared.site.settings.state_dir.join("caches").display().to_string();
        let Some(folder) = self.folders(|_| true).remove(&place) else { return Ok(None) };
        let caches = folder.list().await?;
        Ok(Some((folder, caches)))
    }

    pub async fn discard_unless_in_use(&self, folder: &CacheFolder, cache: &Cache) -> Result<bool> {
        let store = &self.shared.context.store;
        for round in store.open_rounds()? {
            for job in round.jobs.iter().filter(|job| job.state().holds_a_slot()) {
                let job: Job = store.definition(&job.card.definition)?;
                let scope = cache_use(store, &self.shared.site.settings.state_dir, &round.plan, &job)?.scope;
                if job.cache.iter().any(|used| cache.name == format!("{scope}/{used}")) {
                    return Ok(false);
                }
            }
        }
        folder.discard(cache).await?;
        tracing::info!("removed the cache {}/{}", folder.place(), cache.name);
        Ok(true)
    }
}

fn code_of(rounds: &[Round]) -> Vec<&Code> {
    rounds.iter().filter_map(|round| round.plan.code()).collect()
}
