//! What a sweep needs to tell who has woken. All of it can be rebuilt from the ledger and GitHub.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::arrivals::Arrivals;
use super::ledger::PullRow;
use super::task::Freshness;
use crate::config::{Job, Repository};
use crate::model::{Branch, Flood, Pull, PullNumber, PullState, QueueBranch, Sha, Snapshot, Timestamp, between};
use crate::policy;

/// `updated_at` counts whole seconds, so only a reading that began this long after it has surely seen all.
const SETTLING: Duration = Duration::from_secs(2);
/// A reading that is older says little of what `updated_at` does not show.
pub(super) const AUDIT_AFTER: Duration = Duration::from_secs(30 * 60);

#[derive(Default)]
pub(super) struct Memory {
    /// The open pull requests that the ledger has; absent for one that has never been read.
    pub pulls: BTreeMap<PullNumber, Option<KnownPull>>,
    /// The closed ones that have been dealt with.
    pub closed: BTreeSet<PullNumber>,
    /// The merged ones whose jobs still run, each with when it was last updated.
    pub following: BTreeMap<PullNumber, Timestamp>,
    /// The branches on which a pull request is stacked.
    pub stack_branches: BTreeSet<Branch>,
    pub arrivals: Arrivals,
    pub branches: BTreeMap<Branch, KnownBranch>,
    pub job_files: BTreeMap<Branch, KnownJobFile>,
    /// What `Task::Fetch` last found.
    pub fetched_tips: BTreeMap<Branch, WatchedTip>,
    /// The groups of GitHub's merge queue. Absent until they have been listed.
    pub queue_branches: Option<Vec<QueueBranch>>,
    /// What the ledger holds has been read and woken, as each process does once.
    pub is_taken_up: bool,
    /// When the latest sweep began.
    pub swept_at: Timestamp,
}

/// What a move of a branch is compared with.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct WatchedTip(pub Option<Sha>);

/// An open pull request as it was last read.
pub(super) struct KnownPull {
    /// Shared with the list of open ones, once a sweep has found the two equal.
    pub pull: Arc<Pull>,
    /// What each sweep asks for though the list shows no change. Absent if only such a change can mean news.
    pub unsettled: Option<Freshness>,
    pub awaits_a_person: bool,
    pub watched_tip: Option<WatchedTip>,
    pub watched_job_file: Option<String>,
    pub wake_at: Option<Timestamp>,
    pub read_at: Timestamp,
}

pub(super) struct KnownBranch {
    pub watched_tip: Option<WatchedTip>,
    pub wake_at: Option<Timestamp>,
}

/// The repository's own job file at a branch's tip.
pub(super) struct KnownJobFile {
    pub tip: Option<Sha>,
    pub digest: Option<String>,
    /// A broken file leaves the jobs as they were. Absent while it has been broken for as long as this process knows.
    pub jobs: Option<Arc<[Job]>>,
}

impl KnownPull {
    fn new(rules: &Repository, row: &PullRow, snapshot: &Snapshot, wake_at: Option<Timestamp>) -> Self {
        let standing = row.standing.as_ref();
        let is_quiet = between(snapshot.pull.updated_at, snapshot.began) >= SETTLING;
        let is_incomplete = snapshot.has_lookups_left || snapshot.activity.flood == Some(Flood::TooLongForNow);
        let unsettled = if !is_quiet || snapshot.is_in_doubt {
            Some(Freshness::Reread)
        } else if is_incomplete || !policy::is_trust_current(rules, snapshot) {
            Some(Freshness::Spare)
        } else {
            (!policy::watched_upstream(snapshot, standing).is_empty()).then_some(Freshness::IfUpstreamMoved)
        };
        Self {
            pull: Arc::new(snapshot.pull.clone()),
            unsettled,
            awaits_a_person: policy::awaits_a_person(&snapshot.pull, standing),
            watched_tip: row.watches_target.then(|| WatchedTip(snapshot.tip.clone())),
            watched_job_file: row.watched_job_file.clone(),
            wake_at,
            read_at: snapshot.at,
        }
    }

    /// Whether its target has moved, or has another job file, in a way that matters to it.
    pub fn is_behind(&self, tips: &BTreeMap<Branch, WatchedTip>, job_files: &BTreeMap<Branch, KnownJobFile>) -> bool {
        let tip = self.watched_tip.as_ref().zip(tips.get(&self.pull.target));
        let file = job_files.get(&self.pull.target).and_then(|file| file.digest.as_ref());
        tip.is_some_and(|(then, now)| then != now)
            || self.watched_job_file.as_ref().zip(file).is_some_and(|(then, now)| then != now)
    }
}

impl Memory {
    pub fn remember(&mut self, rules: &Repository, row: &PullRow, wake_at: Option<Timestamp>) {
        match &row.snapshot {
            Some(snapshot) if snapshot.pull.state != PullState::Open => {
                self.pulls.remove(&row.number);
                self.closed.insert(row.number);
            }
            snapshot => {
                self.pulls.insert(
                    row.number,
                    snapshot.as_ref().map(|snapshot| KnownPull::new(rules, row, snapshot, wake_at)),
                );
                self.closed.remove(&row.number);
            }
        }
    }
}
