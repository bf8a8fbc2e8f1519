//! Runs an attempt as a build of an existing parameterised Jenkins job, which does its own checkout.

mod api;
mod console;
mod record;
mod report;
mod rules;
#[cfg(all(test, feature = "demo"))]
mod tests;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use self::api::Api;
use self::record::{BuildRecord, Stop};
use super::ExecutorError::Refused;
use super::blocking::blocking;
use super::{Collected, Executor, ExecutorResult, Exit, Health, Launch, Placed, Progress, Sighting};
use crate::config::{Globs, JenkinsJob, JenkinsSettings};
use crate::model::{AttemptTag, Handle};

/// Ever less polite ways to end a build, and the time that each gets.
const HALTS: [&str; 3] = ["stop", "term", "kill"];
const GRACE: Duration = Duration::from_secs(30);
/// A running build's console comes in pages. This many in one poll keep up with it, and let the others have a turn.
const PAGES: usize = 20;

pub struct Jenkins {
    api: Api,
    max_log: u64,
    /// A poll and a cancellation both rewrite records.
    turn: tokio::sync::Mutex<()>,
}

/// What a handle names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum HandleTarget {
    Queue(u64),
    Build(u64),
}

impl HandleTarget {
    fn of(handle: &Handle) -> ExecutorResult<Self> {
        let number = |prefix| handle.as_str().strip_prefix(prefix)?.parse().ok();
        let place = number("queue/").map(Self::Queue).or(number("build/").map(Self::Build));
        place.ok_or_else(|| Refused(format!("{handle} was not started on Jenkins")))
    }

    fn handle(self) -> Handle {
        match self {
            Self::Queue(id) => format!("queue/{id}").into(),
            Self::Build(number) => format!("build/{number}").into(),
        }
    }
}

fn job_of(launch: &Launch) -> ExecutorResult<&JenkinsJob> {
    launch.job.jenkins.as_ref().ok_or_else(|| Refused(format!("{} names no Jenkins job", launch.job.name)))
}

fn has_passed(since: SystemTime, time: Duration) -> bool {
    since.elapsed().is_ok_and(|elapsed| elapsed > time)
}

impl Jenkins {
    pub fn new(settings: &JenkinsSettings, max_log: u64) -> anyhow::Result<Self> {
        Ok(Self { api: Api::new(settings)?, max_log, turn: tokio::sync::Mutex::default() })
    }

    /// The build that came of this queue item, or else whatever has the record's parameters.
    async fn search(&self, job: &str, record: &BuildRecord, item: Option<u64>) -> ExecutorResult<Option<HandleTarget>> {
        // The queue first, so that an item which leaves it meanwhile is among the builds.
        let queued = self.api.queued(job).await?.into_iter().find(|item| item.actions.hold_all(&record.parameters));
        let next = self.api.definition(job).await?.map_or(0, |definition| definition.next_build_number);
        for number in record.first_build..next {
            let Some(build) = self.api.build(job, number).await? else { continue };
            // Queue ids start again after Jenkins crashes, so the parameters always count.
            let is_from_item = item.zip(build.queue_id).is_none_or(|(item, id)| id == item.cast_signed());
            if is_from_item && build.actions.hold_all(&record.parameters) {
                return Ok(Some(HandleTarget::Build(number)));
            }
        }
        Ok(queued.map(|item| HandleTarget::Queue(item.id)))
    }

    /// Looks at a job, and ends it if the record or `stop` gives a reason.
    async fn visit(&self, placed: &Placed, stop: Option<Stop>) -> ExecutorResult<Sighting> {
        let launch = &*placed.launch;
        let job = &job_of(&placed.launch)?.job;
        let loaded = BuildRecord::load(&launch.folder).await?.unwrap_or_default();
        let mut record = BuildRecord { stop: loaded.stop.or(stop), ..loaded.clone() };
        let mut place = HandleTarget::of(&placed.handle)?;
        let progress = self.follow(launch, &mut place, &mut record).await;
        if record != loaded {
            record.save(&launch.folder).await?;
        }
        let (label, page) = match place {
            HandleTarget::Queue(_) => (job.clone(), String::new()),
            HandleTarget::Build(number) => (format!("{job} #{number}"), format!("{number}/")),
        };
        Ok(Sighting {
            progress: progress?,
            handle: Some(place.handle()).filter(|handle| *handle != placed.handle),
            label: Some(label),
            url: Some(self.api.job_url(job, &page).into()),
        })
    }

    async fn follow(
        &self,
        launch: &Launch,
        place: &mut HandleTarget,
        record: &mut BuildRecord,
    ) -> ExecutorResult<Progress> {
        let lost = |why: &str| Ok(Progress::Ended(Exit::Lost(why.into())));
        let id = match *place {
            HandleTarget::Queue(id) => id,
            HandleTarget::Build(number) => return self.follow_build(launch, number, record).await,
        };
        if record.stop.is_some() {
            self.api.dequeue(id).await;
        }
        *place = match self.api.queue_item(id).await? {
            Some(item) if item.cancelled => return lost("it was taken off Jenkins' queue"),
            Some(item) => match item.executable {
                Some(build) => HandleTarget::Build(build.number),
                None => return Ok(Progress::Queued { reason: item.why }),
            },
            None => match self.search(&job_of(launch)?.job, record, Some(id)).await? {
                Some(found) => found,
                None => return lost("it vanished from Jenkins' queue"),
            },
        };
        match *place {
            HandleTarget::Queue(_) => Ok(Progress::Queued { reason: None }),
            HandleTarget::Build(number) => self.follow_build(launch, number, record).await,
        }
    }

    async fn follow_build(&self, launch: &Launch, number: u64, record: &mut BuildRecord) -> ExecutorResult<Progress> {
        let job = job_of(launch)?;
        let Some(build) = self.api.build(&job.job, number).await? else {
            // A proxy whose Jenkins is down may answer 404 too.
            self.api.greet().await?;
            return Ok(Progress::Ended(Exit::Lost("Jenkins no longer has the build".into())));
        };
        // The job may have been edited, or made anew, since it was checked.
        let was_given = |name: &String| launch.variables.get(name).is_some_and(|sha| build.actions.hold(name, sha));
        if let Some(name) = rules::essential(job, &launch.variables).iter().find(|name| !was_given(name)) {
            return Ok(Progress::Ended(Exit::Lost(format!("the Jenkins build does not have our {name}"))));
        }
        let since = *record.running_since.get_or_insert_with(SystemTime::now);
        if build.building && has_passed(since, launch.job.timeout) {
            record.stop.get_or_insert(Stop::TimedOut);
        }
        if build.building && record.stop.is_some() && record.halted_at.is_none_or(|at| has_passed(at, GRACE)) {
            self.api.halt(&job.job, number, HALTS[record.halts.min(HALTS.len() - 1)]).await?;
            record.halts += 1;
            record.halted_at = Some(SystemTime::now());
        }
        // The console is closed a moment after the build.
        let is_open = self.copy_console(launch, number, record).await? && !has_passed(since, launch.job.timeout);
        if build.building || is_open {
            return Ok(Progress::Running);
        }
        Ok(Progress::Ended(rules::exit(&build, record.stop, launch.job.timeout, self.max_log)))
    }

    /// Says if more is to come.
    async fn copy_console(&self, launch: &Launch, number: u64, record: &mut BuildRecord) -> ExecutorResult<bool> {
        for _ in 0..PAGES {
            let start = record.console.offset;
            if record.stop == Some(Stop::Flooded) {
                return Ok(false);
            }
            let Some(page) = self.api.console(&job_of(launch)?.job, number, start).await? else { return Ok(false) };
            let more = console::append(page, &launch.folder.log(), &mut record.console, self.max_log).await?;
            if record.console.length > self.max_log {
                record.stop = Some(Stop::Flooded);
            } else if !more || record.console.offset == start {
                return Ok(more);
            }
        }
        Ok(true)
    }
}

#[async_trait]
impl Executor for Jenkins {
    fn tick(&self) -> Duration {
        Duration::from_secs(2)
    }

    async fn find(&self, launch: &Launch) -> ExecutorResult<Option<Handle>> {
        let Some(record) = BuildRecord::load(&launch.folder).await? else { return Ok(None) };
        Ok(self.search(&job_of(launch)?.job, &record, None).await?.map(HandleTarget::handle))
    }

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle> {
        let job = job_of(launch)?;
        let refuse = |why: &str| Refused(format!("the Jenkins job {} {why}", job.job));
        let Some(definition) = self.api.definition(&job.job).await? else {
            self.api.greet().await?;
            return Err(refuse("does not exist, or the bot's user may not read it"));
        };
        let parameters = rules::parameters(job, &launch.variables, &definition).map_err(|why| refuse(&why))?;
        let record = BuildRecord { first_build: definition.next_build_number, parameters, ..BuildRecord::default() };
        tokio::fs::create_dir_all(&launch.folder.0).await?;
        tokio::fs::write(launch.folder.log(), "").await?;
        record.save(&launch.folder).await?;
        Ok(HandleTarget::Queue(self.api.enqueue(&job.job, &record.parameters).await?).handle())
    }

    async fn poll(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Sighting>> {
        let _turn = self.turn.lock().await;
        let seen = futures::future::join_all(jobs.iter().map(|job| self.visit(job, None))).await;
        if seen.iter().all(Result::is_err) {
            return seen.into_iter().collect();
        }
        // Trouble with one build must not hold up the others.
        let as_before = |job: &Placed, error| {
            tracing::warn!(job = %job.launch.job.name, "{error}");
            let progress = match HandleTarget::of(&job.handle) {
                Ok(HandleTarget::Build(_)) => Progress::Running,
                _ => Progress::Queued { reason: Some(format!("{error}")) },
            };
            Sighting { progress, handle: None, label: None, url: None }
        };
        Ok(jobs.iter().zip(seen).map(|(job, seen)| seen.unwrap_or_else(|error| as_before(job, error))).collect())
    }

    async fn cancel(&self, job: &Placed) -> ExecutorResult<()> {
        let _turn = self.turn.lock().await;
        self.visit(job, Some(Stop::Cancelled)).await.map(drop)
    }

    async fn collect(&self, job: &Placed, _wanted: &Globs) -> ExecutorResult<Collected> {
        let handle = self.visit(job, None).await?.handle;
        let mut collected = Collected::default();
        if let HandleTarget::Build(number) = HandleTarget::of(handle.as_ref().unwrap_or(&job.handle))? {
            let name = &job_of(&job.launch)?.job;
            let node = self.api.build(name, number).await?.and_then(|build| build.built_on);
            collected.environment.host = node.filter(|node| !node.is_empty());
            collected.cases = report::cases(&self.api, name, number).await?;
            let log = job.launch.folder.log();
            collected.reproducer = blocking(move || console::reproducer(BufReader::new(File::open(log)?))).await?;
        }
        Ok(collected)
    }

    /// Jenkins keeps and removes builds by its own rules.
    async fn discard(&self, _tag: &AttemptTag, _folder: &Path) -> ExecutorResult<()> {
        Ok(())
    }

    async fn bytes_elsewhere(&self, _tag: &AttemptTag) -> ExecutorResult<u64> {
        Ok(0)
    }

    async fn check_device(&self, _command: &str, _env: &BTreeMap<String, String>) -> ExecutorResult<Health> {
        Err(Refused("a Jenkins executor has no devices".into()))
    }

    async fn faults(&self) -> Vec<String> {
        self.api.greet().await.err().iter().map(ToString::to_string).collect()
    }
}
