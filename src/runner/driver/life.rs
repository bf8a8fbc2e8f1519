//! The steps of an attempt in their order, and the recording of its end.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use tokio::task::spawn_blocking;
use tracing::Instrument;

use super::attempt_driver::{Assignment, AttemptDriver};
use super::stop::Stop;
use crate::config::Job;
use crate::executor::{Exit, Launch, Placed};
use crate::model::{AttemptState, DeviceId, Unit, Work};
use crate::runner::cache_choice::cache_use;
use crate::runner::equipment::Equipment;
use crate::runner::judge::Judged;
use crate::runner::reading_lock::ReadingLock;
use crate::runner::shared::Message;
use crate::runner::{judge, masking, retention, script_context};
use crate::script;

/// How long a driver waits for the store to take writes again.
const STORE_PAUSE: Duration = Duration::from_secs(5);

impl AttemptDriver {
    pub async fn run(mut self) {
        let span = tracing::info_span!("attempt", id = %self.attempt.id, job = %self.card.name);
        if let Err(error) = self.see_through().instrument(span).await {
            tracing::error!(attempt = %self.attempt.id, "cannot be recorded, and will be taken up again: {error:#}");
            self.guard = None;
            tokio::time::sleep(STORE_PAUSE).await;
            self.shared.send(Message::Dropped(self.attempt.id));
        }
    }

    async fn see_through(&mut self) -> Result<()> {
        // After a panic nobody would carry the attempt, and its slot would be held for ever.
        let ending = AssertUnwindSafe(self.carry()).catch_unwind().await;
        let ending = ending.unwrap_or_else(|_| Err(anyhow!("autotester itself failed; its own log says where").into()));
        self.hold(Work::Active);
        if matches!(ending, Err(Stop::Cancelled | Stop::Lost(_)))
            && let Err(error) = self.mask_abandoned_log().await
        {
            tracing::warn!("{error:#}");
        }
        let now = self.now();
        let mut judged = match ending {
            Ok(judged) => judged,
            Err(Stop::Unrecorded(error)) => return Err(error),
            Err(Stop::GiveBack) => {
                self.attempt.state = AttemptState::Waiting;
                self.attempt.placed_at = None;
                self.attempt.station = None;
                self.attempt.devices.clear();
                return self.save();
            }
            Err(Stop::Cancelled) => {
                self.attempt.state = AttemptState::Cancelled;
                self.attempt.note = None;
                Judged::default()
            }
            Err(Stop::Lost(error)) => {
                judge::lose(&mut self.attempt, &self.site.masker.mask(&format!("{error:#}")), now);
                Judged::default()
            }
        };
        self.attempt.ended_at.get_or_insert(now);
        self.attempt.kept_bytes = Some(retention::UNTIDIED);
        self.note_outcome();
        self.record_end(&mut judged).await?;
        tracing::info!(note = self.attempt.note, "{}", self.attempt.state.as_str());
        Ok(())
    }

    /// A job that ran out of disk gives its room back first: it may have left none for the record, or for the next job.
    async fn record_end(&self, judged: &mut Judged) -> Result<()> {
        if !judge::ran_out_of_disk(&self.attempt) {
            let saved = self.save_end(judged);
            if saved.is_ok() || self.shared.context.store.look_for_room().await.is_ok() {
                return saved;
            }
        }
        if let Err(error) = retention::free_room_of(&self.shared, &self.card, &self.attempt).await {
            tracing::warn!("cannot remove its workspace: {error:#}");
        }
        if let Some(transcript) = &mut judged.transcript {
            transcript.in_place = None;
        }
        self.save_end(judged)
    }

    async fn carry(&mut self) -> Result<Judged, Stop> {
        self.go_by_its_workspace().map_err(Stop::Unrecorded)?;
        let assignment = self.assignment().await?;
        let steps = assignment.launch.job.steps.len();
        if self.attempt.rerun.as_ref().is_some_and(|rerun| !rerun.is_sample() && rerun.step == steps) {
            // An excuse has left only the artifacts to collect, and that needs no job on the machine.
            self.prepare(&assignment).await?;
            let placed = Placed { launch: assignment.launch.clone(), handle: "".into() };
            return self.conclude(&assignment, &placed, Exit::Success).await;
        }
        let handle = match self.attempt.handle.clone() {
            Some(handle) => handle,
            None => self.submit(&assignment).await?,
        };
        let mut placed = Placed { launch: assignment.launch.clone(), handle };
        let exit = self.await_exit(&assignment, &mut placed).await?;
        self.hold(Work::Active);
        if self.orders.cancel.is_cancelled() && exit != Exit::Success {
            return Err(Stop::Cancelled);
        }
        self.conclude(&assignment, &placed, exit).await
    }

    /// A sample on the target is the target's code, with that round's variables and caches.
    fn go_by_its_workspace(&mut self) -> Result<()> {
        let builder = self.attempt.workspace().round;
        if builder != self.attempt.round {
            self.plan = self.shared.context.store.round(builder)?.context("its workspace's round is gone")?.plan;
        }
        Ok(())
    }

    async fn assignment(&self) -> Result<Assignment, Stop> {
        let job: Job = self.shared.context.store.definition(&self.card.definition)?;
        let timeout = self.attempt.rerun.as_ref().map_or(job.timeout, |rerun| rerun.timeout);
        let job = Arc::new(Job { timeout, ..job });
        let card = self.card.clone();
        // A rerun goes to the machine that has its workspace.
        let is_sent = self.attempt.handle.is_some();
        let folder = if is_sent { self.folder() } else { self.shared.context.folder(&self.attempt.workspace().tag) };
        let settings = self.site.settings.clone();
        let reading = spawn_blocking(move || Equipment::of(&card, &folder, &settings));
        let equipment = reading.await.context("cannot read what it began with")??;
        Ok(Assignment {
            watch: self.site.executor_with(&equipment.executor)?,
            queue_timeout: job.queue_timeout.unwrap_or(equipment.executor.queue_timeout),
            launch: Arc::new(self.launch(&job, &equipment).map_err(Stop::Unrecorded)?),
            equipment,
        })
    }

    fn launch(&self, job: &Arc<Job>, equipment: &Equipment) -> Result<Launch> {
        let mut variables =
            script_context::with_context(&self.plan, job, &self.attempt.tag, script::variables).unwrap_or_default();
        let ids: Vec<_> = self.attempt.devices.iter().map(DeviceId::as_str).collect();
        let pool = equipment.pool.as_ref();
        variables.extend(pool.and_then(|pool| Some((pool.env.clone()?, ids.join(",")))));
        let nodes =
            pool.iter().flat_map(|pool| &pool.nodes).flat_map(|node| ids.iter().map(|id| node.replace("{{id}}", id)));
        let avoid_nodes = self.shared.context.store.outages()?.into_iter().filter_map(|outage| match outage.unit {
            Unit::Node { executor, name } if executor == self.card.executor => Some(name),
            _ => None,
        });
        Ok(Launch {
            tag: self.attempt.tag.clone(),
            folder: self.folder(),
            job: job.clone(),
            variables,
            secrets: Default::default(),
            device_nodes: BTreeSet::from_iter(nodes).into_iter().map(PathBuf::from).collect(),
            cache: cache_use(&self.shared.context.store, &self.site.settings.state_dir, &self.plan, job)?,
            avoid_nodes: avoid_nodes.collect(),
            rerun: self.attempt.rerun.clone(),
        })
    }

    /// The job may have printed a secret before it was cancelled or lost.
    async fn mask_abandoned_log(&self) -> Result<()> {
        let log = self.folder().log();
        if !self.site.has_known_secrets() || !tokio::fs::try_exists(&log).await? {
            return Ok(());
        }
        let lock = ReadingLock::take(&self.folder()).await?;
        if lock.interruptions > 0 {
            // Masking it may be what ended the last process.
            return Ok(tokio::fs::remove_file(log).await?);
        }
        let masker = self.site.masker.clone();
        lock.read(move || masking::mask_log(&log, &masker)).await?.context("cannot mask the secrets in its log")
    }
}
