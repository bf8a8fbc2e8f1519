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

use self::queue::{Entry, Queue};
use super::site::Site;
use super::transport::TRY_AGAIN;
use super::{Collected, Executor, ExecutorError, ExecutorResult, Health, Launch, Placed, Sighting, faults, survey};
use crate::config::{Globs, SlurmOptions};
use crate::model::{AttemptTag, Handle};
use crate::script::{quote, quote_all};

/// How long a shared file system may take to show a file that another machine wrote.
const FILE_DELAY: Duration = Duration::from_secs(90);

pub struct Slurm {
    site: Site,
    defaults: SlurmOptions,
    /// Since when each completed job's record has been awaited. Losing this only lengthens the wait.
    awaited: Mutex<HashMap<AttemptTag, Instant>>,
}

impl Slurm {
    pub fn new(site: Site, defaults: SlurmOptions) -> Self {
        Self { site, defaults, awaited: Mutex::default() }
    }

    async fn squeue(&self, launches: &[&Launch]) -> ExecutorResult<Queue> {
        Ok(Queue::parse(&self.site.transport.text(&squeue(launches)).await?))
    }

    /// Jobs that the controller has forgotten. Without accounting there is no answer, and their records decide.
    async fn sacct(&self, jobs: &[&Placed]) -> ExecutorResult<Queue> {
        let ids: Vec<_> = jobs.iter().map(|job| job.handle.as_str()).collect();
        let script =
            format!("timeout 60 sacct -nPX -o JobName,JobID,State -j {} 2>/dev/null || :", quote(ids.join(",")));
        Ok(Queue::parse(&self.site.transport.text(&script).await?))
    }

    fn record_is_overdue(&self, tag: &AttemptTag) -> bool {
        self.awaited.lock().entry(tag.clone()).or_insert_with(Instant::now).elapsed() > FILE_DELAY
    }
}

fn name(launch: &Launch) -> String {
    format!("autotester-{}", launch.tag)
}

/// Shell that lists these attempts' jobs. However `squeue` fails, that says nothing about them.
fn squeue(launches: &[&Launch]) -> String {
    let names: Vec<_> = launches.iter().map(|launch| name(launch)).collect();
    format!(
        "type squeue >/dev/null; unset \"${{!SQUEUE_@}}\"\n\
         squeue -h -a -t all -u $UID -o '%j|%i|%T|%r' -n {} || exit {TRY_AGAIN}",
        quote(names.join(","))
    )
}

#[async_trait]
impl Executor for Slurm {
    fn tick(&self) -> Duration {
        Duration::from_secs(3)
    }

    async fn find(&self, launch: &Launch) -> ExecutorResult<Option<Handle>> {
        match self.squeue(&[launch]).await?.entry(&name(launch), None) {
            Some(entry) => Ok(Some(entry.id.as_str().into())),
            None => Ok(survey::one(&self.site, launch).await?.claim.map(Handle::from)),
        }
    }

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle> {
        let arguments = request::arguments(launch, &self.defaults, &name(launch));
        // Where the file system has no locks, two jobs may be queued; the claim still lets only one run.
        let start = format!(
            "type sbatch >/dev/null; exec 9>>submit.lock; flock -w 60 9 2>/dev/null || :\n\
             readlink claim && exit\n\
             queued=$({})\n\
             [ -z \"$queued\" ] || {{ cut -d'|' -f2 <<<\"$queued\"; exit; }}\n\
             SLURM_EXPORT_ENV=ALL sbatch {} supervisor.sh",
            squeue(&[launch]),
            quote_all(arguments)
        );
        let printed = self.site.start(launch, &["SLURM_CONF"], &start).await.map_err(request::classify)?;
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
        let seen = survey::all(&self.site, &launches).await?;
        let sight = |(job, seen): (&Placed, survey::Seen)| {
            let entry: Option<&Entry> = queue.entry(&name(&job.launch), seen.claim.as_deref());
            let recorded = seen.exit.map(|record| self.site.supervisor.exit(&record, &seen.notes));
            let progress = queue::progress(entry, recorded, || self.record_is_overdue(&job.launch.tag));
            let id = entry.map_or(job.handle.as_str(), |entry| &entry.id);
            let handle = (id != job.handle.as_str()).then(|| id.into());
            Sighting { progress, handle, label: Some(format!("Slurm job {id}")), url: None }
        };
        Ok(jobs.iter().zip(seen).map(sight).collect())
    }

    async fn cancel(&self, job: &Placed) -> ExecutorResult<()> {
        let script = format!(
            "unset \"${{!SCANCEL_@}}\"; scancel -Q -u $UID -n {} || exit {TRY_AGAIN}",
            quote(name(&job.launch))
        );
        self.site.transport.run(&script).await.map(drop)
    }

    async fn collect(&self, job: &Placed, wanted: &Globs) -> ExecutorResult<Collected> {
        self.awaited.lock().remove(&job.launch.tag);
        self.site.collect(&job.launch, wanted).await
    }

    async fn discard(&self, tag: &AttemptTag, _folder: &Path) -> ExecutorResult<()> {
        self.site.discard(tag).await
    }

    async fn bytes_elsewhere(&self, tag: &AttemptTag) -> ExecutorResult<u64> {
        self.site.bytes_of_copy(tag).await
    }

    async fn check_device(&self, command: &str, env: &BTreeMap<String, String>) -> ExecutorResult<Health> {
        self.site.check_device(command, env).await
    }

    async fn faults(&self) -> Vec<String> {
        let check = format!(
            "if ! type sbatch squeue scancel &>/dev/null; then\n\
             fault 'sbatch, squeue or scancel is not on PATH: install the Slurm clients, or name a login node in ssh'\n\
             else said=$(sbatch --test-only {} --wrap true 2>&1) ||\n\
             fault \"Slurm takes no job ($said): check the controller, SLURM_CONF and this executor's options\"; fi",
            quote_all(request::options(&SlurmOptions::default(), &self.defaults))
        );
        faults::of_host(&self.site, &check).await
    }
}
