//! Runs attempts as Slurm batch jobs, through Slurm's own commands on this machine or on a login node.

mod commands;
mod complaints;
mod obstacles;
mod queue;
mod request;
mod verdict;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;

use self::commands::{Clusters, Commands};
use self::obstacles::Obstacle;
use self::queue::{ListedJob, Queue, State};
use self::request::{Request, SlurmId};
use self::verdict::Evidence;
use super::error::ExecutorResult;
use super::host::ShellHost;
use super::interface::Executor;
use super::launch::{Launch, Placed};
use super::pace::Pace;
use super::progress::{Appraisal, Collected, Health, Progress, Sighting};
use super::survey::Survey;
use crate::config::{Globs, SlurmOptions, SlurmSettings};
use crate::model::{AttemptTag, Handle};

/// How long a shared file system may take to show a file that another machine wrote.
const FILE_DELAY: Duration = Duration::from_secs(90);

/// How often the jobs' own files are read, which costs Slurm nothing.
const TICK: Duration = Duration::from_secs(2);

/// A job's files tell when it starts and ends, so Slurm is needed only for the rare job that it takes away.
fn answer_lifetime(age: Duration) -> Duration {
    (age * 2).clamp(TICK, Duration::from_secs(60))
}

pub struct Slurm {
    commands: Commands,
    defaults: SlurmOptions,
    interval: Option<Duration>,
    pace: Pace,
    /// The jobs whose record has been seen. Losing this only costs a question.
    recorded: Mutex<HashSet<AttemptTag>>,
    /// Since when each completed job's record has been awaited. Losing this only lengthens the wait.
    awaited: Mutex<HashMap<AttemptTag, Instant>>,
}

/// A job, with what Slurm knows it by.
struct Watched<'a> {
    placed: &'a Placed,
    id: SlurmId,
    request: Request,
}

impl Watched<'_> {
    fn clusters(&self) -> Clusters<'_> {
        self.id.cluster.as_deref().or(self.request.clusters())
    }
}

impl Slurm {
    pub fn new(host: ShellHost, settings: &SlurmSettings) -> Self {
        Self {
            commands: Commands::new(host, &settings.keep_env),
            defaults: settings.defaults.clone(),
            interval: settings.poll_interval,
            pace: Pace::new(settings.poll_interval, answer_lifetime),
            recorded: Mutex::default(),
            awaited: Mutex::default(),
        }
    }

    fn host(&self) -> &ShellHost {
        &self.commands.host
    }

    fn watched<'a>(&self, placed: &'a Placed) -> Watched<'a> {
        Watched {
            placed,
            id: SlurmId::parse(placed.handle.as_str()),
            request: Request::of(&placed.launch, &self.defaults),
        }
    }

    async fn survey(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Survey>> {
        self.host().survey(&Vec::from_iter(jobs.iter().map(|job| &*job.launch))).await
    }

    /// How the jobs are by their files and Slurm's last answers, unless it is time to ask about any of them.
    async fn look_without_asking(&self, jobs: &[Placed]) -> ExecutorResult<Option<Vec<Sighting>>> {
        let now = Instant::now();
        let standing: Option<Vec<_>> = jobs.iter().map(|job| self.pace.standing(&job.launch.tag, now)).collect();
        let Some(mut sightings) = standing else { return Ok(None) };
        let mut has_news = false;
        for ((job, seen), sighting) in jobs.iter().zip(self.survey(jobs).await?).zip(&mut sightings) {
            has_news |= self.notice_record(&job.launch.tag, &seen);
            if seen.claim.is_some() {
                sighting.progress = Progress::Running;
            }
        }
        Ok((!has_news).then_some(sightings))
    }

    /// Says if the job's record is new. Slurm is then followed closely until it has ended the job too.
    fn notice_record(&self, tag: &AttemptTag, seen: &Survey) -> bool {
        let is_new = seen.exit.is_some() && self.recorded.lock().insert(tag.clone());
        if is_new {
            self.pace.forget(tag);
        }
        is_new
    }

    /// One `squeue` for each cluster, so that one which is away holds up no other's jobs.
    async fn look_and_ask(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Sighting>> {
        let watched = Vec::from_iter(jobs.iter().map(|job| self.watched(job)));
        let mut queues = HashMap::new();
        for clusters in HashSet::<Clusters>::from_iter(watched.iter().map(Watched::clusters)) {
            let there = Vec::from_iter(watched.iter().filter(|job| job.clusters() == clusters));
            queues.insert(clusters, self.list(clusters, &there).await);
        }
        if let Some(Err(error)) = queues.values().min_by_key(|queue| queue.is_err()) {
            return Err(error.clone());
        }
        // Slurm is asked first: what a job that it calls ended has written is then complete.
        let mut sightings = Vec::new();
        for (job, seen) in watched.iter().zip(self.survey(jobs).await?) {
            let sighting = match &queues[&job.clusters()] {
                Ok(queue) => self.sight(job, queue, &seen).await.unwrap_or_else(Sighting::failed),
                Err(error) => Sighting::failed(error.clone()),
            };
            let tag = &job.placed.launch.tag;
            self.notice_record(tag, &seen);
            self.pace.note(tag, &sighting, Instant::now());
            sightings.push(sighting);
        }
        Ok(sightings)
    }

    async fn list(&self, clusters: Clusters<'_>, jobs: &[&Watched<'_>]) -> ExecutorResult<Queue> {
        let names = Vec::from_iter(jobs.iter().map(|job| job.request.name.as_str()));
        let mut queue = self.commands.squeue(clusters, &names).await?;
        // A cluster that is asked by name tells nothing of a job that it has passed on, but its federation does.
        let is_passed_on = |name: &&str| matches!(queue.named(name), [ListedJob { state: State::Revoked, .. }]);
        let passed_on = Vec::from_iter(names.iter().copied().filter(is_passed_on));
        if clusters.is_some() && !passed_on.is_empty() {
            queue.add(self.commands.squeue(None, &passed_on).await.unwrap_or_default());
        }
        let forgotten = jobs.iter().filter(|job| queue.named(&job.request.name).is_empty());
        let forgotten = Vec::from_iter(forgotten.map(|job| job.id.number.as_str()));
        if !forgotten.is_empty() {
            queue.add(self.commands.sacct(clusters, &forgotten).await?);
        }
        Ok(queue)
    }

    /// Cancels a job that can never start, since Slurm would keep it for ever.
    async fn sight(&self, job: &Watched<'_>, queue: &Queue, seen: &Survey) -> ExecutorResult<Sighting> {
        let launch = &job.placed.launch;
        let evidence = Evidence {
            claim: seen.claim.as_deref(),
            recorded: self.host().recorded_exit(seen),
            timeout: launch.job.timeout,
            takes_less_time: job.request.takes_less_time(),
        };
        let listed = evidence.choose(queue.named(&job.request.name));
        let progress = if let Some(waiting) = listed.filter(|listed| listed.state == State::Waiting)
            && self.is_hopeless(job, waiting, evidence.obstacle(waiting)).await?
        {
            self.commands.scancel(job.clusters(), &job.request.name).await?;
            Progress::Ended(verdict::never_starts(waiting))
        } else {
            evidence.progress(listed, || self.record_is_overdue(&launch.tag))
        };
        let id = SlurmId { number: listed.map_or(&job.id.number, |listed| &listed.number).clone(), ..job.id.clone() };
        Ok(Sighting { progress, handle: (id != job.id).then(|| id.handle()), label: Some(id.label()), url: None })
    }

    async fn is_hopeless(
        &self,
        job: &Watched<'_>,
        listed: &ListedJob,
        obstacle: Option<Obstacle>,
    ) -> ExecutorResult<bool> {
        Ok(match obstacle {
            None => false,
            Some(Obstacle::Lasting) => true,
            Some(Obstacle::TooLongForOnePartition) => {
                let longest = self.commands.longest_time(job.clusters(), &listed.partitions).await?;
                listed.time_limit.zip(longest).is_some_and(|(asked, longest)| asked > longest)
            }
        })
    }

    fn record_is_overdue(&self, tag: &AttemptTag) -> bool {
        self.awaited.lock().entry(tag.clone()).or_insert_with(Instant::now).elapsed() > FILE_DELAY
    }

    fn forget(&self, tag: &AttemptTag) {
        self.pace.forget(tag);
        self.recorded.lock().remove(tag);
        self.awaited.lock().remove(tag);
    }
}

#[async_trait]
impl Executor for Slurm {
    fn tick(&self) -> Duration {
        self.interval.unwrap_or(TICK)
    }

    async fn find(&self, launch: &Launch) -> ExecutorResult<Option<Handle>> {
        Ok(self.commands.find(launch, &Request::of(launch, &self.defaults)).await?.map(|id| id.handle()))
    }

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle> {
        Ok(self.commands.submit(launch, &Request::of(launch, &self.defaults)).await?.handle())
    }

    async fn poll(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Sighting>> {
        match self.look_without_asking(jobs).await? {
            Some(sightings) => Ok(sightings),
            None => self.look_and_ask(jobs).await,
        }
    }

    async fn cancel(&self, job: &Placed) -> ExecutorResult<()> {
        let watched = self.watched(job);
        self.commands.scancel(watched.clusters(), &watched.request.name).await?;
        self.pace.forget(&job.launch.tag);
        Ok(())
    }

    async fn collect(&self, job: &Placed, wanted: &Globs) -> ExecutorResult<Collected> {
        self.forget(&job.launch.tag);
        self.host().collect(&job.launch, wanted).await
    }

    async fn discard(&self, tag: &AttemptTag, _folder: &Path) -> ExecutorResult<()> {
        self.forget(tag);
        self.host().discard(tag).await
    }

    async fn bytes_elsewhere(&self, tag: &AttemptTag) -> ExecutorResult<u64> {
        self.host().bytes_of_copy(tag).await
    }

    async fn check_device(&self, command: &str, env: &BTreeMap<String, String>) -> ExecutorResult<Health> {
        self.host().check_device(command, env).await
    }

    async fn answers(&self) -> bool {
        self.commands.answers(request::clusters(&self.defaults.args)).await
    }

    async fn faults(&self) -> Vec<String> {
        self.commands.faults(request::clusters(&self.defaults.args)).await
    }

    async fn remarks(&self) -> Vec<String> {
        let ignored = self.commands.ignored_variables().await.unwrap_or_default();
        let remark =
            format!("Slurm's commands do not get {}: name those that jobs need in keep_env", ignored.join(", "));
        Vec::from_iter((!ignored.is_empty()).then_some(remark))
    }

    async fn appraise(&self, launch: &Launch) -> Appraisal {
        // Slurm lists some requests that it refuses as failed jobs, which must not pass for the attempt's.
        let request = Request::named("autotester-doctor".to_owned(), launch, &self.defaults);
        complaints::appraise(self.commands.try_request(&request).await)
    }
}
