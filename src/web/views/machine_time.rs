//! Where machine time went in the last days, and how much was saved.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use super::repos::Repos;
use crate::model::{ExecutorName, JobName, RepoName, Saving, TimeKind, TimeOutcome, TimeSum, TimeUse};
use crate::web::visit::Visit;

const USUAL_DAYS: u32 = 30;
/// Retention keeps at least so many.
const MOST_DAYS: u32 = 90;

/// The time of the attempts that ended in the last `?days=N`: 30 unless given, and 90 at most. An attempt counts from
/// when it leaves its executor's queue, whatever number of nodes or devices it holds.
#[derive(Serialize, JsonSchema)]
pub struct MachineTime {
    /// The first day, in UTC.
    #[schemars(with = "String", extend("format" = "date"))]
    since: Date,
    #[serde(flatten)]
    pub total: SpentTime,
    pub saved: SavedTime,
    /// Every day of the period, oldest first.
    pub days: Vec<DayTime>,
    /// Those that took most come first.
    pub executors: Vec<ExecutorTime>,
    /// Those that took most come first.
    pub jobs: Vec<JobTime>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct SpentTime {
    pub machine_hours: f64,
    /// How many attempts took them.
    attempts: u64,
    /// The part that went to attempts which were cancelled.
    cancelled_hours: f64,
    /// The part that went to attempts which the machinery lost.
    lost_hours: f64,
    /// The hours by what they were spent on.
    pub purposes: BTreeMap<TimeUse, f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct DayTime {
    #[schemars(with = "String", extend("format" = "date"))]
    date: Date,
    #[serde(flatten)]
    pub spent: SpentTime,
}

#[derive(Serialize, JsonSchema)]
pub struct ExecutorTime {
    name: ExecutorName,
    #[serde(flatten)]
    pub spent: SpentTime,
}

#[derive(Serialize, JsonSchema)]
pub struct JobTime {
    pub repository: RepoName,
    pub name: JobName,
    #[serde(flatten)]
    pub spent: SpentTime,
}

/// Estimates: a run that was not needed is taken to be as long as the pass that stood in for it.
#[derive(Default, Serialize, JsonSchema)]
pub struct SavedTime {
    /// Passes that a round kept from an earlier one, unless it was cancelled.
    pub kept_passes: SparedRuns,
    /// Likewise for jobs without a checkout.
    pub shared_jobs: SparedRuns,
    /// The retests that pull requests did without, since they were merged on a batch's pass.
    batched_retests: SparedRuns,
    /// The hours of those retests, less those of all batches, failed ones too. It is negative where batches cost more.
    pub batch_hours: f64,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct SparedRuns {
    pub machine_hours: f64,
    /// How many runs of a job.
    runs: u64,
}

fn hours(sum: &TimeSum) -> f64 {
    sum.time.as_secs_f64() / 3600.0
}

impl SpentTime {
    fn add(&mut self, purpose: TimeUse, sum: &TimeSum) {
        self.machine_hours += hours(sum);
        self.attempts += sum.runs;
        *self.purposes.entry(purpose).or_default() += hours(sum);
        match sum.outcome {
            TimeOutcome::Result => {}
            TimeOutcome::Cancelled => self.cancelled_hours += hours(sum),
            TimeOutcome::Lost => self.lost_hours += hours(sum),
        }
    }
}

impl SavedTime {
    fn add(&mut self, saving: Saving, sum: &TimeSum) {
        let spared = match saving {
            Saving::KeptPass => &mut self.kept_passes,
            Saving::SharedJob => &mut self.shared_jobs,
            Saving::BatchedRetest => &mut self.batched_retests,
        };
        spared.machine_hours += hours(sum);
        spared.runs += sum.runs;
    }
}

impl MachineTime {
    pub fn read(visit: &Visit) -> Result<Self> {
        let backend = &visit.backend;
        let period = visit.query.days.unwrap_or(USUAL_DAYS).clamp(1, MOST_DAYS);
        let today = backend.handle.now().to_zoned_datetime(TimeZone::UTC).date();
        let since = today.checked_sub(jiff::Span::new().days(period - 1))?;
        let dates = since.series(jiff::Span::new().days(1)).take_while(|date| *date <= today);
        let mut days = BTreeMap::from_iter(dates.map(|date| (date, SpentTime::default())));
        let mut total = SpentTime::default();
        let mut saved = SavedTime::default();
        let mut executors = BTreeMap::<_, SpentTime>::new();
        let mut jobs = BTreeMap::<_, SpentTime>::new();
        for repo in Repos::read(&backend.store)?.watched(backend) {
            for (date, sum) in backend.store.machine_days(repo.id, since)? {
                match sum.kind {
                    TimeKind::Saved(saving) => saved.add(saving, &sum),
                    TimeKind::Spent(purpose) => {
                        total.add(purpose, &sum);
                        days.entry(date).or_default().add(purpose, &sum);
                        executors.entry(sum.executor.clone()).or_default().add(purpose, &sum);
                        jobs.entry((repo.name.clone(), sum.job.clone())).or_default().add(purpose, &sum);
                    }
                }
            }
        }
        saved.batch_hours = saved.batched_retests.machine_hours - total.purposes.get(&TimeUse::Batch).unwrap_or(&0.0);
        Ok(Self {
            since,
            total,
            saved,
            days: days.into_iter().map(|(date, spent)| DayTime { date, spent }).collect(),
            executors: largest_first(executors).map(|(name, spent)| ExecutorTime { name, spent }).collect(),
            jobs: largest_first(jobs).map(|((repository, name), spent)| JobTime { repository, name, spent }).collect(),
        })
    }
}

fn largest_first<K>(times: BTreeMap<K, SpentTime>) -> impl Iterator<Item = (K, SpentTime)> {
    let mut times = Vec::from_iter(times);
    times.sort_by(|(_, one), (_, other)| other.machine_hours.total_cmp(&one.machine_hours));
    times.into_iter()
}
