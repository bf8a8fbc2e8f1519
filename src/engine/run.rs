//! Runs one task, and says which tasks a change in a round concerns.

use std::time::Duration;

use anyhow::{Context, Result};

use super::advance::RoundNews;
use super::agenda::Ending;
use super::context::Engine;
use super::task::{Freshness, Task, Urgency, Wake};
use super::{batches, branch, errands, groups, merging, pull, search};
use crate::model::{Subject, Timestamp};
use crate::policy::Errand;

/// Progress is gathered for this long. A reconcile reads the whole round, so a larger one waits longer.
const PROGRESS_DELAY: Duration = Duration::from_secs(2);
const PROGRESS_DELAY_PER_JOB: Duration = Duration::from_millis(10);

impl Engine {
    /// An error is a failure. `Ending::Again` without one is ordinary waiting.
    pub async fn run(&self, task: &Task, freshness: Freshness) -> Result<Ending> {
        match task {
            Task::Pull(number) => {
                let reconciled = pull::reconcile(self, *number, freshness).await;
                let waiting = self.memory.lock().arrivals.note_reconciled(*number);
                waiting.into_iter().for_each(|branch| self.wake(Task::Branch(branch), Freshness::Stored));
                reconciled?
            }
            Task::Errand(branch, Errand::Batch) => return batches::run(self, branch).await,
            Task::Branch(branch) => branch::reconcile(self, branch).await?,
            Task::Group(commit) => groups::reconcile(self, commit).await?,
            Task::ReadJobs(branch) => errands::read_jobs(self, branch).await?,
            Task::Fetch(branch) => errands::fetch(self, branch).await?,
            Task::Errand(branch, Errand::Merge) => return merging::merge_first(self, branch).await,
            Task::Errand(branch, Errand::Control(inputs)) => {
                errands::start_control(self, branch, inputs).await.context("cannot start a control")?
            }
            Task::Errand(branch, Errand::Recheck(job, labels)) => {
                errands::recheck(self, branch, job, labels).await.context("cannot start a control")?
            }
            Task::Errand(branch, Errand::Search(id)) => search::pursue(self, branch, id).await?,
            Task::Errand(branch, Errand::Schedule(group)) => errands::start_scheduled(self, branch, group).await?,
        }
        Ok(Ending::Done)
    }
}

/// A round's pull request hears of all its changes. The branch hears the news of a round on a target, and of a batch.
pub fn wakes_for(news: &RoundNews, now: Timestamp) -> Vec<Wake> {
    let Some(repo) = news.repo else { return Vec::new() };
    let delay = PROGRESS_DELAY.max(PROGRESS_DELAY_PER_JOB * news.jobs as u32);
    let urgency = if news.is_milestone { Urgency::News } else { Urgency::Progress(delay) };
    let is_the_branchs = news.subject.is_target() || matches!(news.subject, Subject::Batch(_));
    let branch = (is_the_branchs && news.is_milestone).then(|| Task::Branch(news.target.clone()));
    let mut tasks = Vec::from_iter(news.subject.pull().map(Task::Pull).into_iter().chain(branch));
    if let (Subject::Group(members), true) = (&news.subject, news.is_milestone) {
        // Its own pull request asks for its controls.
        tasks.extend(members.last().copied().map(Task::Pull).into_iter().chain([Task::Group(news.head.clone())]));
    }
    tasks.into_iter().map(|task| Wake { urgency, ..Wake::news(repo, task, Freshness::Stored, now) }).collect()
}
