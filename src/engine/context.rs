//! The engine of one repository, and what all its tasks have in common.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::host::Host;
use super::ledger::Ledger;
use super::memory::Memory;
use super::task::{Freshness, Task, Urgency, Wake};
use crate::config::{JobSource, Repository, Settings};
use crate::model::{Basis, Branch, Login, Plan, Repo, Sha, Subject, Timestamp};
use crate::policy::{self, JobFile};

/// What stays the same for as long as an engine lives.
pub struct Setting {
    pub settings: Arc<Settings>,
    pub rules: Arc<Repository>,
    pub repo: Repo,
    /// The bot's own account.
    pub bot: Login,
    /// The bot's first look at the repository, and this process's first, by GitHub's clock.
    pub watched_since: Timestamp,
    pub taken_up_at: Timestamp,
    /// What `policy::settings_digest` gives for these settings and rules.
    pub settings_digest: String,
}

pub struct Engine {
    pub(super) setting: Setting,
    pub(super) main_branches: Vec<Branch>,
    pub(super) ledger: Arc<dyn Ledger>,
    pub(super) host: Arc<dyn Host>,
    pub(super) memory: Mutex<Memory>,
    /// Held from the reading of a branch's record to its saving, and never across the network. So a branch's
    /// reconciler and its errands each change it whole, and two errands cannot start the same control.
    pub(super) branch_lock: Mutex<()>,
}

impl Engine {
    pub fn new(setting: Setting, ledger: Arc<dyn Ledger>, host: Arc<dyn Host>) -> Self {
        Self {
            main_branches: policy::main_branches(&setting.rules, &setting.repo.default_branch),
            setting,
            ledger,
            host,
            memory: Mutex::default(),
            branch_lock: Mutex::default(),
        }
    }

    pub fn rules(&self) -> &Arc<Repository> {
        &self.setting.rules
    }

    pub(super) fn wake(&self, task: Task, freshness: Freshness) {
        self.host.wake(Wake::news(self.setting.repo.id, task, freshness, self.host.now()));
    }

    pub(super) fn remind(&self, task: Task, freshness: Freshness, active_at: Timestamp) {
        self.host.wake(Wake { repo: self.setting.repo.id, task, freshness, urgency: Urgency::Reminder, active_at });
    }

    /// The operator's job file, or the repository's own at a commit that has been fetched.
    pub(super) async fn job_file(&self, commit: &Sha) -> Result<JobFile> {
        match &self.rules().jobs {
            JobSource::File(jobs) => Ok(JobFile { digest: None, jobs: Ok(jobs.clone()) }),
            JobSource::InRepo(path) => self.host.job_file(commit, path).await,
        }
    }

    /// For a round on a commit of the branch itself.
    pub(super) fn target_plan(&self, subject: Subject, branch: &Branch, commit: &Sha, basis: Basis) -> Plan {
        Plan::of_trusted(Some(self.setting.repo.id), subject, branch, commit, basis, self.rules().log_tail)
    }
}
