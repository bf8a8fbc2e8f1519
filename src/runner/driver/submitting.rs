//! Hands an attempt to its executor, exactly once, on devices that are healthy.

use anyhow::{Context, anyhow};
use tokio::task::spawn_blocking;

use super::attempt_driver::{Assignment, AttemptDriver, Provenance};
use super::stop::Stop;
use crate::executor::{ExecutorError, Health, Launch};
use crate::model::{AttemptState, Backoff, Handle, Unit, Work};
use crate::runner::devices::{self, CheckError, Checker};
use crate::runner::layout::Layout;

impl AttemptDriver {
    pub(super) async fn submit(&mut self, assignment: &Assignment) -> Result<Handle, Stop> {
        let Assignment { launch, watch, .. } = assignment;
        let mut may_exist = self.origin == Provenance::Adopted;
        let handle = loop {
            if may_exist && let Some(handle) = self.persist(assignment, || watch.executor.find(launch)).await? {
                break handle;
            }
            if self.orders.cancel.is_cancelled() {
                return Err(Stop::Cancelled);
            }
            if let Some(fault) = self.unhealthy_device(assignment).await? {
                // An earlier try may have left scripts that name this device.
                let was_tried = tokio::fs::metadata(&launch.folder.0).await.is_ok();
                return Err(if was_tried { anyhow!(fault).into() } else { Stop::GiveBack });
            }
            let ready = self.prepare(assignment).await?;
            if self.orders.cancel.is_cancelled() && !may_exist {
                return Err(Stop::Cancelled);
            }
            match watch.executor.submit(&ready).await {
                Ok(handle) => break handle,
                Err(ExecutorError::Refused(reason)) => return Err(anyhow!(reason).into()),
                Err(error) => self.wait_out(assignment, &error).await?,
            }
            may_exist = true;
        };
        self.backoff = Backoff::default();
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

    /// Makes the workspace, records what the attempt is sent off with, and gives the launch with its secrets.
    pub(super) async fn prepare(&self, assignment: &Assignment) -> anyhow::Result<Launch> {
        let launch = assignment.launch.clone();
        let layout =
            Layout { context: &self.shared.context, plan: &self.plan, job: &launch.job, supplies: &self.supplies };
        match launch.rerun {
            Some(_) => tokio::fs::create_dir_all(&launch.folder.0).await.context("cannot make its folder")?,
            None => layout.make(&launch.folder).await.context("cannot make its workspace")?,
        }
        let equipment = assignment.equipment.clone();
        let site = self.site.clone();
        let record = move || {
            equipment.store(&launch.folder).context("cannot record where it runs")?;
            Ok(Launch { secrets: site.give_secrets(&launch.job.secrets)?, ..Launch::clone(&launch) })
        };
        spawn_blocking(record).await?
    }

    /// Checks the leased devices, and describes the first that fails.
    pub(super) async fn unhealthy_device(&mut self, assignment: &Assignment) -> Result<Option<String>, Stop> {
        let Some((name, _)) = self.card.devices.clone() else { return Ok(None) };
        let checker = assignment.equipment.pool.as_ref().map(|pool| Checker { pool, watch: &assignment.watch });
        let mut first = None;
        for id in self.attempt.devices.clone() {
            let health = loop {
                match devices::check(&self.shared, checker, &name, &id).await {
                    Ok(health) => break health,
                    Err(CheckError::Other(error)) => return Err(error.into()),
                    Err(CheckError::Executor(ExecutorError::Refused(reason))) => return Err(anyhow!(reason).into()),
                    Err(_) if self.orders.cancel.is_cancelled() => return Err(Stop::Cancelled),
                    Err(CheckError::Executor(error)) => self.wait_out(assignment, &error).await?,
                }
            };
            if health != Health::Healthy {
                first.get_or_insert(format!("{} failed its health check", Unit::Device { pool: name.clone(), id }));
            }
        }
        Ok(first)
    }
}
