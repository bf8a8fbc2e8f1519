//! The last month of each job, and the tests that need attention.

use std::cmp::Reverse;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::Serialize;

use super::repos::Repos;
use crate::model::{CaseSummary, DisabledTest, Flake, JobName, PullNumber, Repo, RepoName, TimeSchema, Timestamp};
use crate::store::{CaseQuery, DisabledEntry, JobDay, Store};
use crate::web::Backend;

pub const DAYS: u32 = 30;
/// How many of a flaky case's results are looked at to tell whether it still runs.
const LATEST_RESULTS: u32 = 10;

#[derive(Serialize, JsonSchema)]
pub struct Health {
    /// The first of the 30 days that it covers. Days are in UTC.
    #[schemars(with = "String", extend("format" = "date"))]
    since: Date,
    /// Those that took most machine time first.
    pub jobs: Vec<JobHealth>,
    /// Those that have run in these days, by their failures.
    pub flaky_tests: Vec<FlakyTest>,
    /// The entries of the default branch's lists, oldest first.
    pub disabled_tests: Vec<Disabled>,
}

#[derive(Serialize, JsonSchema)]
pub struct JobHealth {
    pub repository: RepoName,
    pub name: JobName,
    #[serde(flatten)]
    pub total: Outcomes,
    pub days: Vec<Day>,
}

#[derive(Serialize, JsonSchema)]
pub struct Day {
    #[schemars(with = "String", extend("format" = "date"))]
    pub date: Date,
    #[serde(skip)]
    pub index: u32,
    #[serde(flatten)]
    pub outcomes: Outcomes,
}

#[derive(Serialize, JsonSchema)]
pub struct Outcomes {
    pub passed: u32,
    pub failed: u32,
    /// The attempts that the machinery lost.
    pub errors: u32,
    /// Of passes and failures; the machinery's errors do not count.
    pub pass_rate: Option<f64>,
    /// Of the passes, since a failure stops early.
    pub mean_seconds: Option<f64>,
    pub machine_hours: f64,
}

#[derive(Serialize, JsonSchema)]
pub struct FlakyTest {
    repository: RepoName,
    job: JobName,
    pub name: String,
    /// The CTest test that it is inside.
    within: Option<String>,
    #[serde(flatten)]
    flake: Flake,
}

#[derive(Serialize, JsonSchema)]
pub struct Disabled {
    repository: RepoName,
    name: String,
    reason: Option<String>,
    /// When the bot first saw it.
    #[schemars(with = "TimeSchema")]
    since: Timestamp,
    /// For an entry that a job generates, and so far only on pull requests: the last of them.
    pull: Option<PullNumber>,
}

impl Health {
    pub fn read(backend: &Backend) -> Result<Self> {
        let today = backend.handle.now().to_zoned_datetime(TimeZone::UTC).start_of_day()?;
        let start = today.checked_sub(jiff::Span::new().days(DAYS - 1))?;
        let mut health =
            Self { since: start.date(), jobs: Vec::new(), flaky_tests: Vec::new(), disabled_tests: Vec::new() };
        for repo in Repos::read(&backend.store)?.watched(backend) {
            health.flaky_tests.extend(flaky_tests(&backend.store, repo, start.timestamp())?);
            health.jobs.extend(jobs(&backend.store, repo, &start)?);
            let disabled = |DisabledEntry { test: DisabledTest { name, reason }, first_seen, pull }| Disabled {
                repository: repo.name.clone(),
                name,
                reason,
                since: first_seen,
                pull,
            };
            health.disabled_tests.extend(backend.store.disabled_tests(repo.id)?.into_iter().map(disabled));
        }
        health.jobs.sort_by(|a, b| b.total.machine_hours.total_cmp(&a.total.machine_hours));
        health.flaky_tests.sort_by_key(|test| Reverse(test.flake.failures));
        health.disabled_tests.sort_by_key(|test| test.since);
        Ok(health)
    }
}

fn jobs(store: &Store, repo: &Repo, start: &jiff::ZonedDateTime) -> Result<Vec<JobHealth>> {
    let all = store.job_days(repo.id, start.timestamp())?;
    let outcomes = |days: &[JobDay]| {
        let passed: u32 = days.iter().map(|day| day.passed).sum();
        let failed: u32 = days.iter().map(|day| day.failed).sum();
        Outcomes {
            passed,
            failed,
            errors: days.iter().map(|day| day.errors).sum(),
            pass_rate: (passed + failed > 0).then(|| f64::from(passed) / f64::from(passed + failed)),
            mean_seconds: (passed > 0)
                .then(|| days.iter().map(|day| day.passing_seconds).sum::<f64>() / f64::from(passed)),
            machine_hours: days.iter().map(|day| day.seconds).sum::<f64>() / 3600.0,
        }
    };
    let day = |day: &JobDay| Day {
        date: start.date().saturating_add(jiff::Span::new().days(day.day)),
        index: day.day,
        outcomes: outcomes(std::slice::from_ref(day)),
    };
    let job = |days: &[JobDay]| JobHealth {
        repository: repo.name.clone(),
        name: days[0].job.clone(),
        total: outcomes(days),
        days: days.iter().map(day).collect(),
    };
    Ok(all.chunk_by(|a, b| a.job == b.job).map(job).collect())
}

fn flaky_tests(store: &Store, repo: &Repo, since: Timestamp) -> Result<Vec<FlakyTest>> {
    let query = CaseQuery { repos: vec![repo], only_flaky: true, latest: LATEST_RESULTS, ..CaseQuery::default() };
    let has_run = |case: &CaseSummary| case.on_target.iter().chain(&case.on_pulls).any(|run| run.ended_at >= since);
    let test = |CaseSummary { job, case, flake, .. }| {
        let within = case.within().map(str::to_owned);
        Some(FlakyTest { repository: repo.name.clone(), job, name: case.name, within, flake: flake? })
    };
    Ok(store.list_cases(&query)?.into_iter().filter(has_run).filter_map(test).collect())
}
