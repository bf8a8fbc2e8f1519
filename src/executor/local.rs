//! Runs attempts as detached processes, on the bot's machine or on a host reached by ssh.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use super::enclosure::Enclosure;
use super::error::ExecutorResult;
use super::faults;
use super::host::ShellHost;
use super::interface::Executor;
use super::launch::{Launch, Placed};
use super::progress::{Collected, Exit, Health, Progress, Sighting};
use super::records::SANDBOX_ADVICE;
use super::shell::{self, Script};
use super::supervisor::mark;
use super::survey::Survey;
use crate::config::Globs;
use crate::model::{AttemptTag, Handle};

pub struct Local(pub ShellHost);

impl Local {
    async fn progress(&self, launch: &Launch, seen: Survey) -> ExecutorResult<Progress> {
        if let Some(exit) = self.0.recorded_exit(&seen) {
            return Ok(Progress::Ended(exit));
        }
        if seen.alive {
            return Ok(Progress::Running);
        }
        // Nothing else would end what a dead supervisor left running.
        let arguments = [self.0.folder(launch), mark(&launch.tag).to_string()];
        self.0
            .transport
            .run(&Script::new(shell::PROCESSES).include(shell::LOCAL).call("end_abandoned", arguments))
            .await?;
        let why =
            "the job's supervisor is gone and left no result: it was killed, the host restarted or the disk is full";
        Ok(Progress::Ended(Exit::Lost(why.to_owned())))
    }
}

#[async_trait]
impl Executor for Local {
    fn tick(&self) -> Duration {
        Duration::from_millis(if self.0.transport.destination().is_some() { 1000 } else { 50 })
    }

    async fn find(&self, launch: &Launch) -> ExecutorResult<Option<Handle>> {
        Ok(self.0.survey_one(launch).await?.claim.map(Handle::from))
    }

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle> {
        let mut start = Script::new(shell::LOCAL);
        if matches!(self.0.supervisor.enclosure(launch), Enclosure::Bubblewrap { .. }) {
            start = start.call("require_bwrap", [SANDBOX_ADVICE]);
        }
        start = start.call("start_supervisor", [self.0.folder(launch)]);
        Ok(self.0.start(launch, &[], &start).await?.trim().into())
    }

    async fn poll(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Sighting>> {
        let launches: Vec<_> = jobs.iter().map(|job| &*job.launch).collect();
        let mut sightings = Vec::new();
        for (seen, launch) in self.0.survey(&launches).await?.into_iter().zip(launches) {
            let progress = self.progress(launch, seen).await?;
            sightings.push(Sighting { progress, handle: None, label: None, url: None });
        }
        Ok(sightings)
    }

    async fn cancel(&self, job: &Placed) -> ExecutorResult<()> {
        let script = Script::new(shell::PROCESSES).include(shell::LOCAL);
        self.0.transport.run(&script.call("stop_supervisor", [self.0.folder(&job.launch)])).await.map(drop)
    }

    async fn collect(&self, job: &Placed, wanted: &Globs) -> ExecutorResult<Collected> {
        self.0.collect(&job.launch, wanted).await
    }

    async fn discard(&self, tag: &AttemptTag, _folder: &Path) -> ExecutorResult<()> {
        self.0.discard(tag).await
    }

    async fn bytes_elsewhere(&self, tag: &AttemptTag) -> ExecutorResult<u64> {
        self.0.bytes_of_copy(tag).await
    }

    async fn check_device(&self, command: &str, env: &BTreeMap<String, String>) -> ExecutorResult<Health> {
        self.0.check_device(command, env).await
    }

    async fn answers(&self) -> bool {
        faults::passes(&self.0, &Script::default()).await
    }

    async fn faults(&self) -> Vec<String> {
        faults::of_host(&self.0, &faults::check_enclosure(&self.0)).await
    }
}
