//! Runs attempts as detached processes, on the bot's machine or on a host reached by ssh.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;

use super::site::Site;
use super::supervisor::{PROCESSES, SANDBOX_ADVICE, mark};
use super::survey::{self, Seen};
use super::{Collected, Executor, ExecutorResult, Exit, Health, Launch, Placed, Progress, Sighting, faults};
use crate::config::{Globs, Sandbox};
use crate::model::{AttemptTag, Handle};
use crate::script::quote;

pub struct Local(pub Site);

impl Local {
    async fn progress(&self, launch: &Launch, seen: Seen) -> ExecutorResult<Progress> {
        if let Some(record) = &seen.exit {
            return Ok(Progress::Ended(self.0.supervisor.exit(record, &seen.notes)));
        }
        if seen.alive {
            return Ok(Progress::Running);
        }
        // Nothing else would end what a dead supervisor left running.
        self.0.transport.run(&format!("{PROCESSES}end_marked {}", mark(&launch.tag))).await?;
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
        Ok(survey::one(&self.0, launch).await?.claim.map(Handle::from))
    }

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle> {
        let mut start = String::new();
        if self.0.supervisor.host.sandbox != Sandbox::None {
            let missing = quote(format!("bwrap is missing: {SANDBOX_ADVICE}"));
            start += &format!("type bwrap &>/dev/null || {{ echo {missing} >&2; exit 1; }}\n");
        }
        // The supervisor closes the pipe once the attempt is claimed.
        start += &format!(
            "said=$(setsid \"$BASH\" --norc {} </dev/null 2>&1 &)\n\
             readlink claim || {{ echo \"the job did not start: $said\" >&2; exit 1; }}",
            quote(self.0.folder(launch) + "/control/supervisor.sh")
        );
        Ok(self.0.start(launch, &[], &start).await?.trim().into())
    }

    async fn poll(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Sighting>> {
        let launches: Vec<_> = jobs.iter().map(|job| &*job.launch).collect();
        let mut sightings = Vec::new();
        for (seen, launch) in survey::all(&self.0, &launches).await?.into_iter().zip(launches) {
            let progress = self.progress(launch, seen).await?;
            sightings.push(Sighting { progress, handle: None, label: None, url: None });
        }
        Ok(sightings)
    }

    async fn cancel(&self, job: &Placed) -> ExecutorResult<()> {
        let folder = quote(self.0.folder(&job.launch));
        self.0.transport.run(&format!("{PROCESSES}pid=$(supervisor_of {folder}) && kill \"$pid\" || :")).await.map(drop)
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

    async fn faults(&self) -> Vec<String> {
        faults::of_host(&self.0, "").await
    }
}
