//! The real world as one repository's engine sees it: GitHub and the runner here, git and the publisher beside this.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::Mutex;

use super::observe::{find_upstream, observe, spare_quota};
use super::services::Services;
use super::watched::Watched;
use crate::config::Job;
use crate::engine::{Forge, Machines, PullRow, SavedWith, Wake, Waker};
use crate::executor;
use crate::github::MergeAnswer;
use crate::model::{
    Attempt, Branch, ButtonPress, CancelReason, Plan, Pull, PullNumber, RoundId, Sha, Snapshot, Timestamp, UpstreamPull,
};
use crate::policy::{JobFile, MergeAttempt, PlannedJob};

pub(super) struct RepoHost {
    pub services: Arc<Services>,
    pub watched: Arc<Watched>,
    /// Most commits have the same job file as the one that was parsed last.
    pub last_job_file: Mutex<Option<JobFile>>,
}

impl Waker for RepoHost {
    fn now(&self) -> Timestamp {
        self.services.clock.now()
    }

    fn wake(&self, wake: Wake) {
        self.services.handle.send(wake);
    }
}

#[async_trait]
impl Forge for RepoHost {
    fn has_spare_quota(&self) -> bool {
        spare_quota(&self.watched) > 0
    }

    async fn observe(&self, row: &PullRow, buttons: &[ButtonPress]) -> Result<Option<Snapshot>> {
        observe(&self.watched, row, buttons).await
    }

    async fn upstream_pull(&self, address: &str) -> Result<Option<UpstreamPull>> {
        find_upstream(&self.watched, address).await
    }

    async fn branch_tip(&self, branch: &Branch) -> Result<Option<Sha>> {
        Ok(self.watched.client().branch_tip(branch).await?)
    }

    async fn recently_closed(&self) -> Result<Vec<Arc<Pull>>> {
        Ok(self.watched.client().recently_closed().await?)
    }

    async fn merge_pull(&self, number: PullNumber, head: &Sha, tip: &Sha) -> Result<MergeAttempt> {
        let method = self.watched.rules.automerge.context("automerge is off")?;
        Ok(match self.watched.client().merge(number, head, method).await? {
            MergeAnswer::Merged(commit) => {
                tracing::info!(pull = number.0, commit = commit.short(), "merged");
                MergeAttempt::Merged(tip.clone())
            }
            MergeAnswer::HeadMoved => MergeAttempt::HeadMoved,
            MergeAnswer::Refused(message) => MergeAttempt::Refused(message),
        })
    }
}

#[async_trait]
impl Machines for RepoHost {
    fn open_round(&self, plan: &Plan, jobs: &[PlannedJob], with: SavedWith) -> Result<RoundId> {
        let round = self.services.runner.open_round(plan, jobs, with)?;
        let Plan { subject, head, trigger, admission, .. } = plan;
        tracing::info!(%round, head = head.short(), ?trigger, ?admission, "starting {} jobs for {subject}", jobs.len());
        Ok(round)
    }

    fn cancel(&self, round: RoundId, reason: &CancelReason) -> Result<()> {
        tracing::info!(%round, ?reason, "cancelling");
        self.services.runner.cancel(round, reason)
    }

    fn release(&self, round: RoundId) {
        self.services.runner.release(round);
    }

    async fn has_artifacts(&self, pass: &Attempt) -> bool {
        self.services.runner.has_artifacts(pass).await
    }

    async fn pin_images(&self, jobs: &mut [Job]) {
        executor::pin_images(jobs, &self.services.settings).await;
    }
}
