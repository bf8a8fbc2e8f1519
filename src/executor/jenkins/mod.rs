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
use std::time::{Duration, Instant, SystemTime};

use async_trait::async_trait;
use futures::stream::{self, StreamExt};

use self::api::{Api, Build};
use self::console::Position;
use self::record::{BuildRecord, Stop};
use super::ExecutorError::{Refused, Unreachable};
use super::blocking::blocking;
use super::pace::Pace;
use super::{Appraisal, Collected, Executor, ExecutorResult, Exit, Health, Launch, Placed, Progress, Sighting};
use crate::config::{Globs, JenkinsJob, JenkinsSettings};
use crate::model::{AttemptTag, Handle};

/// Ever less polite ways to end a build, and the time that each gets.
const HALTS: [&str; 3] = ["stop", "term", "kill"];
const GRACE: Duration = Duration::from_secs(30);
/// A running build's console comes in pages. This many in one poll keep up with it, and let the others have a turn.
const PAGES: usize = 20;
/// A page that Jenkins cuts short has this many line ends, and so at least as many bytes.
const FULL_PAGE: u64 = 10_000;
/// How many builds are asked about at once.
const AT_ONCE: usize = 4;
/// The interval that Jenkins' own page on its API names.
const TICK: Duration = Duration::from_secs(5);

/// A build's end is noticed within a tenth of its time.
fn answer_lifetime(age: Duration) -> Duration {
    (age / 10).min(Duration::from_secs(30))
}

pub struct Jenkins {
    api: Api,
    max_log: u64,
    interval: Option<Duration>,
    pace: Pace,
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
        let interval = settings.poll_interval;
        let pace = Pace::new(interval, answer_lifetime);
        Ok(Self { api: Api::new(settings)?, max_log, interval, pace, turn: tokio::sync::Mutex::default() })
    }

    /// The record of a submission that Jenkins would take, and that would build what is asked.
    async fn plan(&self, launch: &Launch) -> ExecutorResult<BuildRecord> {
        let job = job_of(launch)?;
        let refuse = |why: &str| Refused(format!("the Jenkins job {} {why}", job.job));
        let Some(definition) = self.api.definition(&job.job).await? else {
            self.api.greet().await?;
            return Err(refuse("does not exist, or the bot's user may not read it"));
        };
        let parameters = rules::parameters(job, &launch.variables, &definition).map_err(|why| refuse(&why))?;
        Ok(BuildRecord { first_build: definition.next_build_number, parameters, ..BuildRecord::default() })
    }

    /// Asks Jenkins only if its last answer no longer stands.
    async fn sight(&self, job: &Placed) -> ExecutorResult<Sighting> {
        let tag = &job.launch.tag;
        if let Some(sighting) = self.pace.standing(tag, Instant::now()) {
            return Ok(sighting);
        }
        let sighting = self.visit(job, None).await?;
        self.pace.note(tag, &sighting, Instant::now());
        Ok(sighting)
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
        let dequeued = if record.stop.is_some() { self.api.dequeue(id).await } else { Ok(()) };
        *place = match self.api.queue_item(id).await? {
            Some(item) if item.cancelled => return lost("it was taken off Jenkins' queue"),
            Some(item) => match item.executable {
                Some(build) => HandleTarget::Build(build.number),
                None => return dequeued.map(|()| Progress::Queued { reason: item.why }),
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
        // While nothing is to be done about a build that was seen running, its open console says enough.
        let is_in_time = record.running_since.is_some_and(|since| !has_passed(since, launch.job.timeout));
        if is_in_time && record.stop.is_none() && self.copy_console(launch, number, record).await? {
            return Ok(Progress::Running);
        }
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
        let has_timed_out = has_timed_out(launch, &build).await?;
        Ok(Progress::Ended(rules::exit(&build, record.stop, has_timed_out, launch.job.timeout, self.max_log)))
    }

    /// Says if more is to come. A console that has been closed is fetched once more from its start, to fill any gaps.
    async fn copy_console(&self, launch: &Launch, number: u64, record: &mut BuildRecord) -> ExecutorResult<bool> {
        for _ in 0..PAGES {
            let start = record.console.offset;
            if record.stop == Some(Stop::Flooded) || record.console.is_whole {
                return Ok(false);
            }
            let Some(page) = self.api.console(&job_of(launch)?.job, number, start).await? else { return Ok(false) };
            let more = console::append(page, &launch.folder.log(), &mut record.console, self.max_log).await?;
            if record.console.length > self.max_log {
                record.stop = Some(Stop::Flooded);
            } else if more && record.console.offset < start + FULL_PAGE {
                return Ok(true);
            } else if !more && !record.console.is_whole {
                record.console = Position::default();
            }
        }
        Ok(true)
    }
}

/// Whether a time limit of the Jenkins job's own aborted the build.
async fn has_timed_out(launch: &Launch, build: &Build) -> ExecutorResult<bool> {
    if build.result.as_deref() != Some("ABORTED") {
        return Ok(false);
    }
    let log = launch.folder.log();
    Ok(build.actions.have_timeout()
        || blocking(move || console::tells_of_timeout(BufReader::new(File::open(log)?))).await?)
}

#[async_trait]
impl Executor for Jenkins {
    fn tick(&self) -> Duration {
        self.interval.unwrap_or(TICK)
    }

    async fn find(&self, launch: &Launch) -> ExecutorResult<Option<Handle>> {
        let Some(record) = BuildRecord::load(&launch.folder).await? else { return Ok(None) };
        Ok(self.search(&job_of(launch)?.job, &record, None).await?.map(HandleTarget::handle))
    }

    async fn submit(&self, launch: &Launch) -> ExecutorResult<Handle> {
        let record = self.plan(launch).await?;
        tokio::fs::create_dir_all(&launch.folder.0).await?;
        tokio::fs::write(launch.folder.log(), "").await?;
        record.save(&launch.folder).await?;
        Ok(HandleTarget::Queue(self.api.enqueue(&job_of(launch)?.job, &record.parameters).await?).handle())
    }

    async fn poll(&self, jobs: &[Placed]) -> ExecutorResult<Vec<Sighting>> {
        let _turn = self.turn.lock().await;
        let sights = Vec::from_iter(jobs.iter().map(|job| self.sight(job)));
        let seen: Vec<_> = stream::iter(sights).buffered(AT_ONCE).collect().await;
        if let [Err(first), ..] = &seen[..]
            && seen.iter().all(|other| other.as_ref().err() == Some(first))
        {
            return Err(first.clone());
        }
        // Trouble with one build must not hold up the others.
        Ok(seen.into_iter().map(|seen| seen.unwrap_or_else(Sighting::failed)).collect())
    }

    async fn cancel(&self, job: &Placed) -> ExecutorResult<()> {
        let _turn = self.turn.lock().await;
        self.pace.forget(&job.launch.tag);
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
    async fn discard(&self, tag: &AttemptTag, _folder: &Path) -> ExecutorResult<()> {
        self.pace.forget(tag);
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

    async fn appraise(&self, launch: &Launch) -> Appraisal {
        match self.plan(launch).await {
            Ok(_) => Appraisal::Sound("the Jenkins job takes its parameters; no build was started".to_owned()),
            Err(Refused(why)) => Appraisal::Refused(why),
            Err(Unreachable(why)) => Appraisal::Untriable(why),
        }
    }
}
