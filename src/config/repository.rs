//! One repository's rules as the rest of the program sees them.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Dependency, Globs, Job, Retry};
use crate::model::{Alias, Label, Login, RepoName, TeamName};

pub(super) const DAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug)]
pub struct Repository {
    pub name: RepoName,
    pub jobs: JobSource,
    pub alias: Alias,
    /// Absent for all branches.
    pub branches: Option<Globs>,
    pub trusted_teams: Vec<TeamName>,
    pub trusted_users: Vec<Login>,
    pub approvals: usize,
    pub inspection_label: bool,
    pub label_quiet_period: Duration,
    pub ignore_older_than: Duration,
    pub advisory: bool,
    /// Absent for never.
    pub stale_after: Option<Duration>,
    pub stale_on_target_change: bool,
    pub notify: bool,
    pub log_tail: usize,
    /// Absent when off.
    pub automerge: Option<MergeMethod>,
    /// The most pull requests that automerge tests together.
    pub merge_batch: usize,
    pub github_merge_queue: bool,
    pub fail_fast: bool,
    pub bisect: bool,
    pub overrider_teams: Vec<TeamName>,
    pub overrider_users: Vec<Login>,
    pub labels: Labels,
    pub statuses: StatusNames,
    /// What each job has unless it says otherwise.
    pub inherited: Inherited,
}

impl Repository {
    /// With every setting at its default.
    pub fn new(name: RepoName, jobs: JobSource) -> Self {
        Self {
            alias: alias_of(name.as_str()),
            name,
            jobs,
            branches: None,
            trusted_teams: Vec::new(),
            trusted_users: Vec::new(),
            approvals: 1,
            inspection_label: true,
            label_quiet_period: Duration::from_secs(10 * 60),
            ignore_older_than: 14 * DAY,
            advisory: false,
            stale_after: Some(5 * DAY),
            stale_on_target_change: false,
            notify: true,
            log_tail: 100,
            automerge: None,
            merge_batch: 1,
            github_merge_queue: false,
            fail_fast: false,
            bisect: true,
            overrider_teams: Vec::new(),
            overrider_users: Vec::new(),
            labels: Labels::default(),
            statuses: StatusNames::default(),
            inherited: Inherited::default(),
        }
    }
}

/// The last part of a repository's name in capitals, letters and digits only.
pub fn alias_of(name: &str) -> Alias {
    let last = name.rsplit(['/', ':']).next().unwrap_or(name);
    last.to_ascii_uppercase().chars().filter(char::is_ascii_alphanumeric).collect::<String>().into()
}

#[derive(Clone, Debug)]
pub enum JobSource {
    /// The operator's file, already expanded.
    File(Arc<[Job]>),
    /// A path on the target branch.
    InRepo(String),
}

impl JobSource {
    /// None where they must be read from a target branch.
    pub fn known(&self) -> &[Job] {
        match self {
            Self::File(jobs) => jobs,
            Self::InRepo(_) => &[],
        }
    }

    pub fn is_in_repo(&self) -> bool {
        matches!(self, Self::InRepo(_))
    }

    /// False only when it is certain that no job is like that.
    pub fn may_have(&self, is_like: impl Fn(&Job) -> bool) -> bool {
        self.is_in_repo() || self.known().iter().any(is_like)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inherited {
    pub retry: Retry,
    pub controls: bool,
    pub submodules: bool,
    pub dependencies: Vec<Dependency>,
}

impl Default for Inherited {
    fn default() -> Self {
        let retry = Retry { after: Duration::from_secs(150 * 60), times: 1 };
        Self { retry, controls: true, submodules: false, dependencies: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    pub inspected: Label,
    pub retest: Label,
    pub wip: Label,
    pub stale: Label,
    pub automerge: Label,
}

impl Default for Labels {
    fn default() -> Self {
        Self {
            inspected: "AT: PRE-TEST INSPECTED".into(),
            retest: "AT: RETEST".into(),
            wip: "AT: WIP".into(),
            stale: "AT: STALE".into(),
            automerge: "AT: AUTOMERGE".into(),
        }
    }
}

impl Labels {
    pub fn all(&self) -> [&Label; 5] {
        [&self.inspected, &self.retest, &self.wip, &self.stale, &self.automerge]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatusNames {
    pub inspection: String,
    pub tests: String,
    pub review: String,
    /// The check run's name.
    pub check: String,
}

impl Default for StatusNames {
    fn default() -> Self {
        Self {
            inspection: "Pre-Test Inspection".to_owned(),
            tests: "Pull Request AutoTester".to_owned(),
            review: "Pre-Merge Inspection".to_owned(),
            check: "AutoTester".to_owned(),
        }
    }
}
