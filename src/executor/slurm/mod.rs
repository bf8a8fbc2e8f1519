//! Runs attempts as Slurm batch jobs, through Slurm's own commands on this machine or on a login node.
//!
//! Jobs are found by their name, which holds the attempt's tag, because Slurm uses its ids again.

mod queue;
mod request;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;

use self::queue::Queue;
use super::error::{ExecutorError, ExecutorResult};
use super::faults;
use super::host::ShellHost;
use super::interface::Executor;
use super::launch::{Launch, Placed};
use super::progress::{Collected, Health, Sighting};
use super::shell::{self, Script};
use super::survey::Survey;
use crate::config::{Globs, SlurmOptions};
use crate::model::{AttemptTag, Handle};

/// How long a shared file system may take to show a file that another machine wrote.
const FILE_DELAY: Duration = Duration::from_secs(90);

pub struct Slurm {
    host: ShellHost,
    defaults: SlurmOptions,
    /// Since when each completed job's record has been awaited. Losing this only lengthens the wait.
    awaited: Mutex<HashMap<AttemptTag, Instant>>,
}

impl Slurm {
    pub fn new(host: ShellHost, defaults: SlurmOptions) -> Self {
        Self { host, defaults, awaited: Mutex::default() }
    }

    async fn squeue(&self, launches: &[&Launch]) -> ExecutorResult<Queue> {
        let names = Vec::from_iter(launches.iter().map(|launch| name(launch)));
        let script = Script::new(shell::SLURM).call("list_jobs", [names.join(",")]);
        Ok(Queue::parse(&self.host.transport.text(&script).await?))
    }

    /// Jobs that the controller has forgotten. Without accounting there is no answer, and their records decide.
    async fn sacct(&self, jobs: &[&Placed]) -> ExecutorResult<Queue> {
        let ids: Vec<_> = jobs.iter().map(|job| job.handle.as_str()).collect();
        let script = Script::new(shell::SLURM).call("list_accounted_jobs", [ids.join(",")]);
        Ok(Queue::parse(&self.host.transport.text(&script).await?))
    }

    fn record_is_overdue(&self, tag: &AttemptTag) -> bool {
        self.awaited.lock().entry(tag.clone()).or_insert_with(Instant::now).elapsed() > FILE_DELAY
    }
}

fn name(launch: &Launch) -> String {
    format!("autotester-{}", launch.tag)
}

#[async_trait]
impl Executor for Slurm {
    fn tick(&self) -> Duration {
        Duration::from_secs(3)
    }

    async fn find(&self, launch: &Launch) -> ExecutorResult<Option<Handle>> {
        match self.squeue(&[launch]).await?.entry(&name(launch), None) {
            Some(entry) => Ok(Some(entry.id.as_str().into())),
            None => Ok(self.host.survey_one(launch).await?.claim.map(Handle::from)),
        }
    }

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle> {
        let arguments = request::arguments(launch, &self.defaults, &name(launch));
        let start = Script::new(shell::SLURM).call("submit_once", [name(launch)].into_iter().chain(arguments));
        let printed = self.host.start(launch, &["SLURM_CONF"], &start).await.map_err(request::classify)?;
        let id = request::job_id(&printed).map(Handle::from);
        id.ok_or_else(|| ExecutorError::Unreachable(format!("sbatch named no job: {}", printed.trim())))
    }

    async fn poll(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Sighting>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        // Slurm is asked first: what a job that it calls ended has written is then complete.
        let launches: Vec<_> = jobs.iter().map(|job| &*job.launch).collect();
        let mut queue = self.squeue(&launches).await?;
        let forgotten: Vec<_> = jobs.iter().filter(|job| queue.entry(&name(&job.launch), None).is_none()).collect();
        if !forgotten.is_empty() {
            queue.add_ended(self.sacct(&forgotten).await?);
        }
        let seen = self.host.survey(&launches).await?;
        let sight = |(job, seen): (&Placed, Survey)| {
            let entry = queue.entry(&name(&job.launch), seen.claim.as_deref());
            let recorded = self.host.recorded_exit(&seen);
            let progress = queue::progress(entry, recorded, || self.record_is_overdue(&job.launch.tag));
            let id = entry.map_or(job.handle.as_str(), |entry| &entry.id);
            let handle = (id != job.handle.as_str()).then(|| id.into());
            Sighting { progress, handle, label: Some(format!("Slurm job {id}")), url: None }
        };
        Ok(jobs.iter().zip(seen).map(sight).collect())
    }

    async fn cancel(&self, job: &Placed) -> ExecutorResult<()> {
        let script = Script::new(shell::SLURM).call("cancel_job", [name(&job.launch)]);
        self.host.transport.run(&script).await.map(drop)
    }

    async fn collect(&self, job: &Placed, wanted: &Globs) -> ExecutorResult<Collected> {
        self.awaited.lock().remove(&job.launch.tag);
        self.host.collect(&job.launch, wanted).await
    }

    async fn discard(&self, tag: &AttemptTag, _folder: &Path) -> ExecutorResult<()> {
        self.host.discard(tag).await
    }

    async fn bytes_elsewhere(&self, tag: &AttemptTag) -> ExecutorResult<u64> {
        self.host.bytes_of_copy(tag).await
    }

    async fn check_device(&self, command: &str, env: &BTreeMap<String, String>) -> ExecutorResult<Health> {
        self.host.check_device(command, env).await
    }

    async fn faults(&self) -> Vec<String> {
        let options = request::options(&SlurmOptions::default(), &self.defaults);
        let check = Script::new(shell::SLURM).call("check_slurm", options);
        faults::of_host(&self.host, &check).await
    }
}
