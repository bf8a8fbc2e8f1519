//! From an ended job to its attempt's result: its files are fetched, masked, read and judged.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};

use super::attempt_driver::{Assignment, AttemptDriver};
use super::stop::Stop;
use crate::executor::{Collected, ExecutorError, Exit, Placed};
use crate::model::{AttemptState, Unit};
use crate::runner::gathered::Gathered;
use crate::runner::judge::Judged;
use crate::runner::left_files::LeftFiles;
use crate::runner::reading_lock::ReadingLock;
use crate::runner::rehearsal::Rehearsal;
use crate::runner::{devices, disabled_lists, gather, judge, masking, script_context};

/// An ended job whose files are here, and held against other readers.
struct Ended<'a> {
    assignment: &'a Assignment,
    collected: Arc<Collected>,
    lock: ReadingLock,
}

impl AttemptDriver {
    pub(super) async fn conclude(
        &mut self,
        assignment: &Assignment,
        placed: &Placed,
        mut exit: Exit,
    ) -> Result<Judged, Stop> {
        let job = &assignment.launch.job;
        let ended_at = self.now();
        let lock = ReadingLock::take(&self.folder()).await.context("cannot read its folder")?;
        let collected = Arc::new(self.collect(assignment, placed, &exit, &lock).await?);
        if lock.interruptions > 0 {
            self.rehearsal(assignment, &collected, &exit).hold(lock.interruptions).await?;
        }
        self.attempt.ended_at = Some(ended_at);
        if let Exit::UnhealthyNode { node, output } = &exit {
            let unit = Unit::Node { executor: self.card.executor.clone(), name: node.clone() };
            devices::quarantine(&self.shared, unit, output).map_err(Stop::Unrecorded)?;
        }
        let ended = Ended { assignment, collected, lock };
        let gathered = self.gather(&ended, &exit).await?;
        self.note_generated_lists(&gathered).await;
        if judge::is_failure(job, &exit, &gathered)
            && let Some(fault) = self.unhealthy_device(assignment).await?
        {
            exit = Exit::Lost(fault);
        }
        let mut judged = self.judge(&ended, exit, gathered).await?;
        let is_for_people = self.attempt.state == AttemptState::Failed && !self.attempt.is_sample();
        if let Some(transcript) = judged.transcript.as_mut().filter(|_| is_for_people) {
            let collected = &ended.collected;
            let settings = &self.site.settings;
            let suppliers = script_context::suppliers(&self.shared.context.store, self.attempt.round, &job.name)
                .map_err(Stop::Unrecorded)?;
            let reproducer = script_context::reproducer(settings, &self.plan, job, &suppliers, &self.attempt)
                .or_else(|| collected.reproducer.clone());
            transcript.reproducer = reproducer.map(|text| self.site.masker.mask(&text));
            transcript.in_place =
                collected.workspace.as_ref().map(|kept| script_context::in_place(settings, job, &self.attempt, kept));
        }
        Ok(judged)
    }

    /// They only inform the dashboard, so the attempt does not fail with this.
    async fn note_generated_lists(&self, gathered: &Gathered) {
        let lists = if self.attempt.is_sample() { &[][..] } else { &gathered.disabled_lists };
        let context = &self.shared.context;
        let noting = disabled_lists::note_generated(context, &self.plan, &self.card.name, lists, &self.site.masker);
        if let Err(error) = noting.await {
            tracing::warn!("cannot note its disabled tests: {error:#}");
        }
    }

    async fn collect(
        &mut self,
        assignment: &Assignment,
        placed: &Placed,
        exit: &Exit,
        lock: &ReadingLock,
    ) -> Result<Collected, Stop> {
        let job = &assignment.launch.job;
        let wanted = gather::wanted_files(job)?;
        // It is a task of its own, which keeps the lock, since a reload must not leave half of it running unguarded.
        let fetch = || {
            let executor = assignment.watch.executor.clone();
            let placed = placed.clone();
            let wanted = wanted.clone();
            let lock = lock.clone();
            let task = tokio::spawn(async move {
                let _held = lock;
                executor.collect(&placed, &wanted).await
            });
            async { task.await.unwrap_or_else(|error| Err(ExecutorError::Refused(error.to_string()))) }
        };
        let is_lost = matches!(exit, Exit::Lost(_) | Exit::UnhealthyNode { .. });
        let collected = match self.persist(assignment, fetch).await {
            Err(Stop::Lost(_)) if is_lost => Collected::default(),
            collected => collected?,
        };
        let needs_workspace = !is_lost && job.jenkins.is_none() && !wanted.is_empty();
        let tag = if collected.found.is_some() { self.attempt.tag.clone() } else { self.attempt.workspace().tag };
        if needs_workspace && tokio::fs::symlink_metadata(self.shared.context.folder(&tag).work()).await.is_err() {
            return Err(anyhow!("its workspace is gone").into());
        }
        Ok(collected)
    }

    fn rehearsal(&self, assignment: &Assignment, collected: &Collected, exit: &Exit) -> Rehearsal {
        Rehearsal {
            job: (*assignment.launch.job).clone(),
            folder: self.folder().0,
            rerun: self.attempt.rerun.clone(),
            started: collected.started,
            has_succeeded: *exit == Exit::Success,
            log_tail: self.plan.log_tail,
            max_log: assignment.equipment.executor.max_log,
            triage_rules: self.site.settings.triage_rules.clone(),
            retention_size: self.site.settings.retention.size,
        }
    }

    async fn gather(&self, ended: &Ended<'_>, exit: &Exit) -> Result<Gathered> {
        let site = self.site.clone();
        let folder = self.folder();
        let tail = self.plan.log_tail;
        let job = ended.assignment.launch.job.clone();
        let max_log = ended.assignment.equipment.executor.max_log;
        let exit = exit.clone();
        let rerun = self.attempt.rerun.clone();
        let collected = ended.collected.clone();
        // Artifacts and caches can bring a job the secrets of another.
        let is_supplied = !self.supplies.is_empty() || !job.cache.is_empty();
        let may_have_secrets = !job.secrets.is_empty() || is_supplied && site.has_known_secrets();
        let reading = move || {
            if may_have_secrets {
                masking::mask_log(&folder.log(), &site.masker).context("cannot mask the secrets in its log")?;
            }
            gather::gather(
                &site,
                &LeftFiles { job: &job, folder: &folder, collected: &collected, max_log, rerun: rerun.as_ref() },
                &exit,
                tail,
            )
        };
        ended.lock.read(reading).await?
    }

    /// Each failed case is triaged, and there may be thousands, so this too keeps off the async threads.
    async fn judge(&mut self, ended: &Ended<'_>, exit: Exit, gathered: Gathered) -> Result<Judged> {
        let site = self.site.clone();
        let job = ended.assignment.launch.job.clone();
        let collected = ended.collected.clone();
        let mut attempt = self.attempt.clone();
        let judging = move || {
            let judged = judge::judge(&mut attempt, &job, &exit, gathered, &collected, &site);
            (attempt, judged)
        };
        let (attempt, judged) = ended.lock.read(judging).await?;
        self.attempt = attempt;
        Ok(judged)
    }
}
