//! What the stand-in stores.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::queue_records::MergeQueue;
use super::required_checks::{CheckProgress, RequiredChecks};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    Triage,
    Write,
    Maintain,
    Admin,
}

#[derive(Default)]
pub struct Repo {
    pub id: u64,
    pub name: String,
    pub former_names: Vec<String>,
    pub fork_of: Option<u64>,
    pub private: bool,
    pub installation: Option<u64>,
    pub default_branch: String,
    pub branches: BTreeMap<String, String>,
    /// By login in lower case.
    pub access: BTreeMap<String, Access>,
    pub labels: Vec<String>,
    /// Issues and pull requests, by number.
    pub issues: BTreeMap<u64, HubIssue>,
    pub statuses: Vec<HubStatus>,
    pub checks: Vec<HubCheck>,
    /// Why branch protection refuses every merge through the API.
    pub protection: Option<String>,
    pub required_checks: RequiredChecks,
    /// By target branch.
    pub queues: BTreeMap<String, MergeQueue>,
    /// What came of each asynchronous request to merge, by its id.
    pub merge_results: BTreeMap<String, Value>,
    pub pushed_at: Timestamp,
    pub stars: u64,
    /// How many issues and pull requests are open.
    pub open_issues: u64,
}

impl Repo {
    /// They are part of the repository wherever an answer embeds it, as each listed pull request does.
    pub fn counters(&self) -> (Timestamp, u64, u64) {
        (self.pushed_at, self.stars, self.open_issues)
    }

    /// GitHub concludes a check run that has been left unfinished for 14 days.
    pub fn age_checks(&mut self, now: Timestamp) {
        let is_overdue = |check: &HubCheck| now.duration_since(check.created_at) > SignedDuration::from_hours(14 * 24);
        for check in self.checks.iter_mut().filter(|check| !check.is_completed() && is_overdue(check)) {
            check.state = "stale".into();
        }
    }

    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }

    pub fn access_of(&self, user: &str) -> Access {
        let owns = self.owner().eq_ignore_ascii_case(user);
        self.access.get(&user.to_lowercase()).copied().unwrap_or(if owns { Access::Admin } else { Access::Read })
    }

    /// The latest word on a commit under this name, whoever gave it.
    pub fn check_progress(&self, commit: &str, name: &str) -> CheckProgress {
        let status = self.statuses.iter().rfind(|status| status.commit == commit && status.context == name);
        let check = self.checks.iter().rfind(|check| check.commit == commit && check.name == name);
        let own = status.map(|status| &status.state).or(check.map(|check| &check.state));
        let other = self.required_checks.reported_by_others.get(&(commit.into(), name.into()));
        other.copied().or(own.map(|state| CheckProgress::of(state))).unwrap_or(CheckProgress::Expected)
    }

    /// Why protection keeps this head from being merged, if it does.
    pub fn merge_refusal(&self, head: &str) -> Option<String> {
        self.protection.clone().or_else(|| self.required_checks.refusal(|name| self.check_progress(head, name)))
    }

    /// The label as the repository spells it.
    pub fn label(&self, name: &str) -> Option<&String> {
        self.labels.iter().find(|label| label.eq_ignore_ascii_case(name))
    }
}

/// An issue, or the conversation of a pull request.
#[derive(Clone, Debug, Default)]
pub struct HubIssue {
    pub number: u64,
    pub author: String,
    pub title: String,
    pub body: String,
    pub labels: Vec<String>,
    pub comments: Vec<HubComment>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub(super) events: Vec<Event>,
    pub(super) pull: Option<Pull>,
    /// Changes whenever `updated_at` is set, also within one second.
    pub(super) revision: u64,
}

impl HubIssue {
    pub fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }

    pub(super) fn state(&self) -> &'static str {
        if self.is_open() { "open" } else { "closed" }
    }

    pub(super) fn pull(&self) -> &Pull {
        self.pull.as_ref().expect("a pull request")
    }

    pub(super) fn pull_mut(&mut self) -> &mut Pull {
        self.pull.as_mut().expect("a pull request")
    }
}

#[derive(Clone, Debug, Default)]
pub struct Pull {
    pub head_repo: u64,
    pub head_branch: String,
    pub head: String,
    pub target: String,
    /// As on GitHub, it does not follow the target branch.
    pub base_sha: String,
    pub draft: bool,
    pub merge_commit: Option<String>,
    pub reviews: Vec<Review>,
}

#[derive(Clone, Debug)]
pub struct HubComment {
    pub id: u64,
    pub author: String,
    pub body: String,
    /// Who reacted, and with what.
    pub reactions: Vec<(String, String)>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Event {
    pub id: u64,
    pub kind: &'static str,
    pub actor: String,
    pub label: Option<String>,
    pub at: Timestamp,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub author: String,
    pub state: String,
    pub body: String,
    pub commit: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HubStatus {
    pub commit: String,
    pub context: String,
    pub state: String,
    pub description: String,
    pub url: Option<String>,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HubCheck {
    pub id: u64,
    pub commit: String,
    pub name: String,
    pub external_id: String,
    /// `queued`, `in_progress`, or the conclusion.
    pub state: String,
    pub title: String,
    pub summary: String,
    pub url: Option<String>,
    /// As they were sent; updates add to them.
    pub annotations: Vec<Value>,
    pub actions: Vec<Value>,
    pub created_at: Timestamp,
}

impl HubCheck {
    pub fn is_completed(&self) -> bool {
        !matches!(self.state.as_str(), "" | "queued" | "in_progress")
    }
}
