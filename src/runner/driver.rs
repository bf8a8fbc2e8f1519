//! Carries one attempt from its slot to its result. Every step may be repeated after a crash.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::devices::CheckError;
use super::gathered::Gathered;
use super::kept_artifacts::KeptArtifacts;
use super::layout::Layout;
use super::left_files::LeftFiles;
use super::shared::{Message, Shared};
use super::site::Installation;
use super::watch::Watch;
use super::{devices, gather, judge, masking, retention, script_context};
use crate::config::Job;
use crate::executor::{
    CacheUse, CacheWrites, Collected, ExecutorError, ExecutorResult, Exit, Folder, Health, Launch, Placed, Progress,
};
use crate::model::{
    Admission, Attempt, AttemptId, AttemptState, Backoff, DeviceId, Handle, InFlightGuard, JobCard, Plan, Round,
    Transcript, Unit, Work,
};
use crate::script;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provenance {
    New,
    /// An earlier process may have submitted it.
    Adopted,
}

/// Why an attempt leaves its driver without a result of its job's.
enum Stop {
    Cancelled,
    /// Its device failed the check, and it waits for another.
    GiveBack,
    Lost(anyhow::Error),
    /// The store does not take writes, so nothing can be recorded now.
    Unrecorded(anyhow::Error),
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Lost(error)
    }
}

pub(super) struct AttemptDriver {
    shared: Arc<Shared>,
    site: Arc<Installation>,
    plan: Plan,
    index: usize,
    card: JobCard,
    attempt: Attempt,
    /// What it gets from the jobs that it needs.
    supplies: Vec<KeptArtifacts>,
    origin: Provenance,
    cancel: CancellationToken,
    /// Absent while an executor has long been out of reach.
    guard: Option<InFlightGuard>,
    backoff: Backoff,
}

impl AttemptDriver {
    pub fn new(
        shared: Arc<Shared>,
        round: &Round,
        index: usize,
        origin: Provenance,
        cancel: CancellationToken,
    ) -> Option<Self> {
        let job = &round.jobs[index];
        let needs = job.card.needs.iter().filter_map(|name| round.job(name)?.latest());
        Some(Self {
            site: shared.site.clone(),
            plan: round.plan.clone(),
            card: job.card.clone(),
            attempt: job.latest()?.clone(),
            supplies: needs.filter_map(|need| KeptArtifacts::of(need, shared.context.folder(&need.tag))).collect(),
            guard: Some(shared.context.in_flight.begin(Work::Active)),
            backoff: Backoff::default(),
            shared,
            index,
            origin,
            cancel,
        })
    }

    pub fn attempt_id(&self) -> AttemptId {
        self.attempt.id
    }

    pub async fn run(mut self) {
        let span = tracing::info_span!("attempt", id = %self.attempt.id, job = %self.card.name);
        if let Err(error) = self.see_through().instrument(span).await {
            tracing::error!(attempt = %self.attempt.id, "cannot be recorded, and will be taken up again: {error:#}");
            self.guard = None;
            tokio::time::sleep(Duration::from_secs(5)).await;
            self.shared.send(Message::Dropped(self.attempt.id));
        }
    }

    async fn see_through(&mut self) -> Result<()> {
        // After a panic nobody would carry the attempt, and its slot would be held for ever.
        let ending = AssertUnwindSafe(self.carry()).catch_unwind().await;
        let ending = ending.unwrap_or_else(|_| Err(anyhow!("autotester itself failed; its own log says where").into()));
        self.hold(Work::Active);
        if matches!(ending, Err(Stop::Cancelled | Stop::Lost(_)))
            && !self.site.secrets.is_empty()
            && let Err(error) = self.mask_log().await
        {
            tracing::warn!("{error:#}");
        }
        let now = self.shared.context.clock.now();
        let transcript = match ending {
            Ok(transcript) => transcript,
            Err(Stop::Unrecorded(error)) => return Err(error),
            Err(Stop::GiveBack) => {
                self.attempt.state = AttemptState::Waiting;
                self.attempt.placed_at = None;
                self.attempt.devices.clear();
                return self.save(None);
            }
            Err(Stop::Cancelled) => {
                self.attempt.state = AttemptState::Cancelled;
                self.attempt.note = None;
                None
            }
            Err(Stop::Lost(error)) => {
                judge::lose(&mut self.attempt, &self.site.masker.mask(&format!("{error:#}")), now);
                None
            }
        };
        self.attempt.ended_at.get_or_insert(now);
        self.attempt.kept_bytes = Some(retention::UNTIDIED);
        self.save(transcript.as_ref())?;
        tracing::info!(note = self.attempt.note, "{}", self.attempt.state.as_str());
        Ok(())
    }

    async fn carry(&mut self) -> Result<Option<Transcript>, Stop> {
        let job: Arc<Job> = Arc::new(self.shared.context.store.definition(&self.card.definition)?);
        let watch = self.site.executor(&self.card.executor)?.clone();
        let launch = Arc::new(self.launch(&job).map_err(Stop::Unrecorded)?);
        let handle = match self.attempt.handle.clone() {
            Some(handle) => handle,
            None => self.submit(&watch, &launch).await?,
        };
        let mut placed = Placed { launch, handle };
        let exit = self.await_exit(&watch, &mut placed).await?;
        self.hold(Work::Active);
        let ended_at = self.shared.context.clock.now();
        if self.cancel.is_cancelled() && exit != Exit::Success {
            return Err(Stop::Cancelled);
        }
        let wanted = gather::wanted_files(&job)?;
        let collected = match self.persist(|| watch.executor.collect(&placed, &wanted)).await {
            Err(Stop::Lost(_)) if matches!(exit, Exit::Lost(_) | Exit::UnhealthyNode { .. }) => Collected::default(),
            collected => collected?,
        };
        if !job.secrets.is_empty() {
            self.mask_log().await?;
        }
        self.attempt.ended_at = Some(ended_at);
        self.conclude(&job, exit, collected).await
    }

    fn folder(&self) -> Folder {
        self.shared.context.folder(&self.attempt.tag)
    }

    fn hold(&mut self, work: Work) {
        self.guard = Some(self.shared.context.in_flight.begin(work));
    }

    fn save(&self, transcript: Option<&Transcript>) -> Result<()> {
        self.shared.context.store.save_attempt(&self.attempt, transcript)?;
        self.shared.send(Message::Saved { job: self.index, attempt: Box::new(self.attempt.clone()) });
        Ok(())
    }

    /// Applies a change to the attempt, and records it if it made a difference.
    fn update(&mut self, change: impl FnOnce(&mut Attempt)) -> Result<(), Stop> {
        let before = self.attempt.clone();
        change(&mut self.attempt);
        if self.attempt == before { Ok(()) } else { self.save(None).map_err(Stop::Unrecorded) }
    }

    fn launch(&self, job: &Arc<Job>) -> Result<Launch> {
        let mut variables =
            script_context::with_context(&self.plan, job, &self.attempt.tag, script::variables).unwrap_or_default();
        let ids: Vec<_> = self.attempt.devices.iter().map(DeviceId::as_str).collect();
        let pool = self.card.devices.as_ref().and_then(|(pool, _)| self.site.settings.devices.get(pool));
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
            device_nodes: std::collections::BTreeSet::from_iter(nodes).into_iter().map(PathBuf::from).collect(),
            cache: CacheUse {
                scope: self.plan.repo.map_or("local".into(), |repo| repo.to_string()),
                writes: if self.plan.admission == Admission::Trusted {
                    CacheWrites::Keep
                } else {
                    CacheWrites::Discard
                },
            },
            avoid_nodes: avoid_nodes.collect(),
        })
    }

    /// Asks until the executor answers. For calls that are safe to repeat.
    async fn persist<T, F: Future<Output = ExecutorResult<T>>>(&mut self, call: impl Fn() -> F) -> Result<T, Stop> {
        loop {
            match call().await {
                Ok(answer) => {
                    self.backoff = Backoff::default();
                    self.hold(Work::Active);
                    return Ok(answer);
                }
                Err(ExecutorError::Refused(reason)) => return Err(anyhow!(reason).into()),
                Err(ExecutorError::Unreachable(reason)) => self.wait_out(&reason).await?,
            }
        }
    }

    async fn wait_out(&mut self, reason: &str) -> Result<(), Stop> {
        let note = self.site.masker.mask(&format!("{} is out of reach: {reason}", self.card.executor));
        tracing::warn!("{note}");
        self.update(|attempt| attempt.note = Some(note))?;
        let pause = self.backoff.fail().min(Duration::from_secs(30));
        // A job that is out there is worth waiting for. One that never left need not keep `poll` alive.
        let is_awaited = self.backoff.is_worth_waiting_for() || self.attempt.handle.is_some();
        self.guard = is_awaited.then(|| self.shared.context.in_flight.begin(Work::Awaited));
        tokio::time::sleep(pause).await;
        Ok(())
    }

    async fn submit(&mut self, watch: &Watch, launch: &Launch) -> Result<Handle, Stop> {
        let mut may_exist = self.origin == Provenance::Adopted;
        let handle = loop {
            if may_exist && let Some(handle) = self.persist(|| watch.executor.find(launch)).await? {
                break handle;
            }
            if self.cancel.is_cancelled() {
                return Err(Stop::Cancelled);
            }
            if let Some(fault) = self.unhealthy_device().await? {
                // An earlier try may have left scripts that name this device.
                let was_tried = tokio::fs::metadata(&launch.folder.0).await.is_ok();
                return Err(if was_tried { anyhow!(fault).into() } else { Stop::GiveBack });
            }
            let layout =
                Layout { context: &self.shared.context, plan: &self.plan, job: &launch.job, supplies: &self.supplies };
            layout.make(&launch.folder).await.context("cannot make its workspace")?;
            if self.cancel.is_cancelled() && !may_exist {
                return Err(Stop::Cancelled);
            }
            let secret = |name: &String| {
                Ok((
                    name.clone(),
                    self.site.secrets.get(name).with_context(|| format!("the settings have no secret {name}"))?.clone(),
                ))
            };
            let secrets = launch.job.secrets.iter().map(secret).collect::<Result<_>>()?;
            match watch.executor.submit(&Launch { secrets, ..launch.clone() }).await {
                Ok(handle) => break handle,
                Err(ExecutorError::Refused(reason)) => return Err(anyhow!(reason).into()),
                Err(ExecutorError::Unreachable(reason)) => {
                    self.wait_out(&reason).await?;
                    may_exist = true;
                }
            }
        };
        self.update(|attempt| {
            attempt.state = AttemptState::Queued;
            attempt.handle = Some(handle.clone());
            attempt.note = None;
        })?;
        if self.origin == Provenance::New {
            self.hold(Work::Awaited);
        }
        Ok(handle)
    }

    /// Checks the leased devices, and describes the first that fails.
    async fn unhealthy_device(&mut self) -> Result<Option<String>, Stop> {
        let Some((pool, _)) = self.card.devices.clone() else { return Ok(None) };
        let mut first = None;
        for id in self.attempt.devices.clone() {
            let health = loop {
                match devices::check(&self.shared, &self.site, &pool, &id).await {
                    Ok(health) => break health,
                    Err(CheckError::Other(error)) => return Err(error.into()),
                    Err(CheckError::Executor(ExecutorError::Refused(reason))) => return Err(anyhow!(reason).into()),
                    Err(_) if self.cancel.is_cancelled() => return Err(Stop::Cancelled),
                    Err(CheckError::Executor(ExecutorError::Unreachable(reason))) => self.wait_out(&reason).await?,
                }
            };
            if health != Health::Healthy {
                first.get_or_insert(format!("{} failed its health check", Unit::Device { pool: pool.clone(), id }));
            }
        }
        Ok(first)
    }

    async fn await_exit(&mut self, watch: &Watch, placed: &mut Placed) -> Result<Exit, Stop> {
        let cancel = self.cancel.clone();
        let mut is_told = false;
        loop {
            let sighting = tokio::select! {
                biased;
                () = cancel.cancelled(), if !is_told => {
                    self.hold(Work::Active);
                    self.persist(|| watch.executor.cancel(placed)).await?;
                    is_told = true;
                    continue;
                }
                sighting = watch.sight(placed) => sighting,
            };
            let sighting = match sighting {
                Ok(sighting) => sighting,
                Err(reason) => {
                    self.wait_out(&reason).await?;
                    continue;
                }
            };
            self.backoff = Backoff::default();
            if let Some(handle) = sighting.handle.filter(|handle| *handle != placed.handle) {
                // A cancel that was meant for the queue item may have missed the build.
                is_told = false;
                placed.handle = handle;
            }
            let now = self.shared.context.clock.now();
            self.update(|attempt| {
                attempt.handle = Some(placed.handle.clone());
                attempt.label = sighting.label.or(attempt.label.take());
                attempt.url = sighting.url.or(attempt.url.take());
                if let Progress::Queued { reason } = &sighting.progress {
                    attempt.state = AttemptState::Queued;
                    attempt.note = reason.clone();
                } else {
                    attempt.state = AttemptState::Running;
                    attempt.note = None;
                    attempt.started_at.get_or_insert(now);
                }
            })?;
            match sighting.progress {
                Progress::Ended(exit) => return Ok(exit),
                _ => self.hold(Work::Awaited),
            }
        }
    }

    /// A log that cannot be masked is not kept.
    async fn mask_log(&self) -> Result<()> {
        let log = self.folder().log();
        let masker = self.site.masker.clone();
        let mask = move || {
            let masked = masking::mask_log(&log, &masker);
            if masked.is_err() {
                let _ = std::fs::remove_file(&log);
            }
            masked
        };
        spawn_blocking(mask).await?.context("cannot mask the secrets in its log")
    }

    async fn conclude(
        &mut self,
        job: &Arc<Job>,
        mut exit: Exit,
        collected: Collected,
    ) -> Result<Option<Transcript>, Stop> {
        if let Exit::UnhealthyNode { node, output } = &exit {
            let unit = Unit::Node { executor: self.card.executor.clone(), name: node.clone() };
            devices::quarantine(&self.shared, &self.site, unit, output).map_err(Stop::Unrecorded)?;
        }
        let collected = Arc::new(collected);
        let gathered = self.gather(job, &exit, &collected).await?;
        if judge::is_failure(job, &exit, &gathered)
            && let Some(fault) = self.unhealthy_device().await?
        {
            exit = Exit::Lost(fault);
        }
        let mut transcript = self.judge(job, exit, gathered, &collected).await?;
        if let (Some(transcript), AttemptState::Failed) = (&mut transcript, self.attempt.state) {
            let step = self.attempt.report.failed_step.as_ref().map(|step| step.name.as_str());
            let reproducer = script_context::reproducer(&self.site.settings, &self.plan, job, &self.attempt)
                .or_else(|| collected.reproducer.clone());
            transcript.reproducer = reproducer.map(|text| self.site.masker.mask(&text));
            transcript.in_place =
                collected.workspace.as_ref().map(|workspace| script::rebuild_in_place(job, workspace, step));
        }
        Ok(transcript)
    }

    async fn gather(&self, job: &Arc<Job>, exit: &Exit, collected: &Arc<Collected>) -> Result<Gathered> {
        let site = self.site.clone();
        let folder = self.folder();
        let tail = self.plan.log_tail;
        let job = job.clone();
        let exit = exit.clone();
        let collected = collected.clone();
        spawn_blocking(move || {
            let left = LeftFiles { job: &job, folder: &folder, collected: &collected };
            gather::gather(&site, &left, &exit, tail)
        })
        .await?
    }

    /// Each failed case is triaged, and there may be a million, so this too keeps off the async threads.
    async fn judge(
        &mut self,
        job: &Arc<Job>,
        exit: Exit,
        gathered: Gathered,
        collected: &Arc<Collected>,
    ) -> Result<Option<Transcript>> {
        let site = self.site.clone();
        let job = job.clone();
        let collected = collected.clone();
        let mut attempt = self.attempt.clone();
        let judging = spawn_blocking(move || {
            let transcript = judge::judge(&mut attempt, &job, &exit, gathered, &collected, &site);
            (attempt, transcript)
        });
        let (judged, transcript) = judging.await?;
        self.attempt = judged;
        Ok(transcript)
    }
}
