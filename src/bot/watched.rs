//! A repository that is being watched: its client, and what the sweeps need to tell who has woken.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;

use crate::config::{Job, Repository, Settings};
use crate::github::{GitHub, RepoClient};
use crate::model::*;
use crate::publish::RepoTarget;
use crate::render::Names;
use crate::store::PullRow;
use crate::workspace::Access;

/// `updated_at` counts whole seconds, so only a reading that began this long after it has surely seen all.
const SETTLING: Duration = Duration::from_secs(2);
/// A reading that is older says little of what `updated_at` does not show.
pub(super) const AUDIT_AFTER: Duration = Duration::from_secs(30 * 60);

pub(super) struct Watched {
    pub rules: Arc<Repository>,
    pub github: GitHub,
    pub repo_target: Arc<RepoTarget>,
    /// The bot's first look at it, by GitHub's clock.
    pub since: Timestamp,
    /// This process's first.
    taken_up_at: Timestamp,
    pub memory: Mutex<Memory>,
    /// Held while controls are looked for and made, so that pull requests share them.
    pub controls: tokio::sync::Mutex<()>,
    ca_file: Option<PathBuf>,
}

/// All of it can be rebuilt from the store and GitHub.
#[derive(Default)]
pub(super) struct Memory {
    /// The open pull requests that the store has; absent for one that has never been read.
    pub pulls: HashMap<PullNumber, Option<Known>>,
    /// The closed ones that have been dealt with.
    pub closed: HashSet<PullNumber>,
    /// The head branches of open pull requests, where they are in the repository itself.
    pub head_branches: HashSet<Branch>,
    pub retries: HashMap<Subject, Timestamp>,
    pub schedules: HashMap<Branch, ScheduleMemo>,
    /// Held during a merge into the branch. Each holds the tip that the bot's last merge replaced.
    pub merges: HashMap<Branch, Arc<tokio::sync::Mutex<Option<Sha>>>>,
}

/// An open pull request as it was last read.
pub(super) struct Known {
    /// Shared with the list of open ones, once a sweep has found the two equal.
    pub pull: Arc<Pull>,
    /// Whether only a change in the list can mean news.
    pub is_settled: bool,
    /// The target's tip, if its moving matters.
    pub watched_tip: Option<Option<Sha>>,
    pub wake_at: Option<Timestamp>,
    pub read_at: Timestamp,
}

pub(super) struct ScheduleMemo {
    pub tip: Option<Sha>,
    /// Absent while the job file has been broken for as long as this process knows it.
    pub jobs: Option<Arc<[Job]>>,
    pub served_at: Timestamp,
}

impl Known {
    pub fn new(row: &PullRow, wake_at: Option<Timestamp>) -> Option<Self> {
        let snapshot = row.snapshot.as_ref()?;
        let is_quiet = between(snapshot.pull.updated_at, snapshot.began) >= SETTLING;
        let has_open_upstream = snapshot
            .upstream
            .iter()
            .filter_map(|upstream| upstream.found.as_ref())
            .any(|found| found.pull.state == PullState::Open);
        Some(Self {
            pull: Arc::new(snapshot.pull.clone()),
            is_settled: is_quiet && !has_open_upstream && !snapshot.is_in_doubt,
            watched_tip: row.watches_target.then(|| snapshot.tip.clone()),
            wake_at,
            read_at: snapshot.at,
        })
    }
}

impl Watched {
    pub async fn new(
        settings: &Settings,
        rules: &Arc<Repository>,
        github: &GitHub,
        client: RepoClient,
        since: Timestamp,
    ) -> Result<Self> {
        let Repository { labels, statuses, .. } = &**rules;
        let dashboard = settings.dashboard.as_ref().and_then(|dashboard| dashboard.public_url.as_ref());
        let taken_up_at = client.now();
        let repo_target = RepoTarget {
            client,
            login: github.login().await?,
            contexts: Gates {
                inspection: statuses.inspection.clone(),
                tests: statuses.tests.clone(),
                review: statuses.review.clone(),
            },
            check_name: github.is_app().then(|| statuses.check.clone()),
            names: Names {
                inspected: rules.inspection_label.then(|| labels.inspected.clone()),
                retest: labels.retest.clone(),
                wip: labels.wip.clone(),
                stale: labels.stale.clone(),
                automerge: labels.automerge.clone(),
            },
            is_advisory: rules.advisory,
            wants_notices: rules.notify,
            dashboard: dashboard.map(|url| url.as_str().trim_end_matches('/').to_owned()),
        };
        Ok(Self {
            rules: rules.clone(),
            github: github.clone(),
            repo_target: Arc::new(repo_target),
            since,
            taken_up_at,
            memory: Mutex::default(),
            controls: Default::default(),
            ca_file: settings.github.as_ref().and_then(|github| github.ca_file.clone()),
        })
    }

    pub fn client(&self) -> &RepoClient {
        &self.repo_target.client
    }

    pub fn id(&self) -> RepoId {
        self.client().repo().id
    }

    pub fn url(&self) -> &str {
        &self.client().repo().clone_url
    }

    pub async fn access(&self) -> Result<Access> {
        Ok(Access { url: self.url().into(), token: self.client().git_token().await?, ca_file: self.ca_file.clone() })
    }

    /// Whether this process made a reading, and not long ago.
    pub fn is_recent(&self, read_at: Timestamp, now: Timestamp) -> bool {
        read_at > self.taken_up_at && between(read_at, now) <= AUDIT_AFTER
    }

    pub fn main_branches(&self) -> Vec<Branch> {
        crate::policy::main_branches(&self.rules, &self.client().repo().default_branch)
    }

    pub fn note_head_branches(&self, open: &[Arc<Pull>]) {
        let is_own = |pull: &&Arc<Pull>| pull.head_repo.as_ref().is_some_and(|repo| repo.id == self.id());
        self.memory.lock().head_branches = open.iter().filter(is_own).map(|pull| pull.head_branch.clone()).collect();
    }

    /// A main branch may be the head of a pull request too, as `develop` is of one into `master`.
    pub fn is_stacked(&self, pull: &Pull) -> bool {
        let is_a_head = self.memory.lock().head_branches.contains(&pull.target);
        is_a_head && !self.main_branches().contains(&pull.target)
    }

    /// Leaves the subject to the first sweep after `at`.
    pub fn retry_at(&self, subject: Subject, at: Timestamp) {
        self.memory.lock().retries.insert(subject, at);
    }

    pub fn remember(&self, row: &PullRow, wake_at: Option<Timestamp>) {
        let mut memory = self.memory.lock();
        memory.retries.remove(&Subject::Pull(row.number));
        match Known::new(row, wake_at) {
            Some(known) if known.pull.state != PullState::Open => {
                memory.pulls.remove(&row.number);
                memory.closed.insert(row.number);
            }
            known => {
                memory.pulls.insert(row.number, known);
                memory.closed.remove(&row.number);
            }
        }
    }
}
