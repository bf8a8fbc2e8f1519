//! Each job where it would run: what its executor says of its request, and then a trial.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, StreamExt};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::attempt::{self, Limits};
use super::finding::{Fault, Finding, Note};
use super::trial::{self, Outcome, Trial};
use crate::config::{self, ExecutorKind, Inherited, Job, Settings, SiteSettings};
use crate::executor::{self, Appraisal, CacheUse, CacheWrites, Executor, Folder, Launch};
use crate::model::{Alias, AttemptTag, ExecutorName};

/// The jobs that were found for one repository.
pub struct RepositoryJobs {
    pub alias: Alias,
    pub jobs: Vec<Job>,
}

/// What the trials on all executors share.
pub struct Trials<'a> {
    settings: &'a Settings,
    repositories: &'a [RepositoryJobs],
    wait: Duration,
    /// No trial is submitted, or left in a queue, after this.
    deadline: Instant,
    interrupted: &'a CancellationToken,
    /// The state folder and its parents, where trials will have to make them.
    absent_folders: Vec<PathBuf>,
}

impl<'a> Trials<'a> {
    pub fn new(
        settings: &'a Settings,
        repositories: &'a [RepositoryJobs],
        wait: Duration,
        interrupted: &'a CancellationToken,
    ) -> Self {
        let absent = settings.state_dir.ancestors().take_while(|folder| !folder.exists());
        let absent_folders = absent.map(Path::to_owned).collect();
        Self { settings, repositories, wait, deadline: Instant::now() + wait, interrupted, absent_folders }
    }

    /// Empty if the executor has no job to try.
    pub async fn on(&self, name: &ExecutorName) -> Vec<Finding> {
        // An executor that cannot be opened has its fault in its own section.
        let Ok(executor) = executor::open(name, self.settings) else { return Vec::new() };
        let trials = self.trials_for(name);
        let findings = stream::iter(&trials).map(|trial| self.check(&*executor, trial));
        let findings = findings.buffered(self.settings.executors[name].slots.max(1)).concat().await;
        executor.remarks().await.into_iter().map(Note::Remark).map(Ok).chain(findings).collect()
    }

    fn trials_for(&self, name: &ExecutorName) -> Vec<Trial> {
        let executor = &self.settings.executors[name];
        let all = self.repositories.iter().flat_map(|found| found.jobs.iter().map(|job| (&found.alias, job)));
        let trials = trial::distinct(all.filter(|(_, job)| job.executor == *name), executor);
        if !trials.is_empty() || !matches!(executor.kind, ExecutorKind::Slurm(_)) {
            return trials;
        }
        // Only a job can tell whether a cluster's nodes have the sandbox and share the folder.
        let file =
            serde_json::json!({ "jobs": [{ "name": "any-job", "executor": name, "timeout": "1m", "steps": ":" }] });
        let site = SiteSettings::Known(self.settings);
        let plain = config::parse_jobs("doctor", file.to_string().as_bytes(), &Inherited::default(), site);
        let alias = Alias::from("ANY");
        trial::distinct(plain.iter().flatten().map(|job| (&alias, job)), executor)
    }

    async fn check(&self, executor: &dyn Executor, trial: &Trial) -> Vec<Finding> {
        if self.interrupted.is_cancelled() {
            return vec![trial.untried(&format!("no trial had been made {}", self.why_stopped()))];
        }
        vec![match executor.appraise(&self.launch(trial, trial.job.clone())).await {
            Appraisal::Sound(what) => trial.works(&what),
            Appraisal::Untriable(why) => trial.untried(&why),
            Appraisal::Refused(why) => trial.fault(&why),
            Appraisal::Triable if self.is_over() => {
                trial.untried(&format!("no trial had been made {}", self.why_stopped()))
            }
            Appraisal::Triable => return self.attempt(executor, trial).await,
        }]
    }

    /// The real request goes first, since only its submission shows all limits. If that must wait, a brief one follows.
    async fn attempt(&self, executor: &dyn Executor, trial: &Trial) -> Vec<Finding> {
        let limits = |while_queued| Limits {
            while_queued,
            while_running: self.deadline + self.wait,
            interrupted: self.interrupted,
        };
        let soon = self.deadline.min(Instant::now() + self.wait / 4);
        let (mut outcome, mut removed) =
            attempt::run(executor, self.launch(trial, trial.job.clone()), &limits(soon)).await;
        if matches!(outcome, Outcome::Waited(_)) && removed.is_ok() && !self.is_over() {
            let second;
            (second, removed) = attempt::run(executor, self.launch(trial, trial.brief()), &limits(self.deadline)).await;
            // What is refused only for being brief says nothing of the job.
            if !matches!(second, Outcome::Refused(_)) {
                outcome = second;
            }
        }
        let leftover = removed.map_err(|error| Fault::new(error, "end it and remove its folder by hand")).err();
        [trial.finding(outcome, self.why_stopped())].into_iter().chain(leftover.map(Err)).collect()
    }

    fn is_over(&self) -> bool {
        self.interrupted.is_cancelled() || Instant::now() >= self.deadline
    }

    fn why_stopped(&self) -> &'static str {
        if self.interrupted.is_cancelled() { "when doctor was interrupted" } else { "when the time of --wait ran out" }
    }

    /// Its folder is in the state folder, which a cluster's nodes may share, but not among the bot's attempts.
    fn launch(&self, trial: &Trial, job: Job) -> Launch {
        let tag = AttemptTag::random();
        let variables = [
            ("TEST_REPO_ALIAS", trial.alias.as_str()),
            ("AUTOTESTER_JOB", job.name.as_str()),
            ("AUTOTESTER_ATTEMPT", tag.as_str()),
        ];
        Launch {
            variables: variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into(),
            folder: Folder(self.settings.state_dir.join(format!("trial-{tag}"))),
            tag,
            job: Arc::new(job),
            secrets: Default::default(),
            device_nodes: Vec::new(),
            cache: CacheUse { scope: "doctor".to_owned(), writes: CacheWrites::Discard },
            avoid_nodes: Vec::new(),
            rerun: None,
        }
    }
}

/// Whoever runs this may not be the bot's user, so a state folder that was made for the trials goes with them.
impl Drop for Trials<'_> {
    fn drop(&mut self) {
        for folder in &self.absent_folders {
            // This fails, as it should, if a bot has begun to use the folder meanwhile.
            _ = std::fs::remove_dir(folder);
        }
    }
}
