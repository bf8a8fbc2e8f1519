//! The plain questions that the rules ask of what was read from GitHub.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::Repository;
use crate::model::{
    Activity, Branch, Event, EventKind, Label, Login, Pull, PullState, Repo, Review, Snapshot, Timestamp, UpstreamPull,
    between,
};

pub(super) fn last_labelling<'a>(activity: &'a Activity, label: &Label) -> Option<&'a Event> {
    activity.events.iter().rfind(|event| matches!(&event.kind, EventKind::Labeled(added) if added == label))
}

/// Only each person's last verdict counts.
pub(super) fn latest_reviews(activity: &Activity) -> BTreeMap<&Login, &Review> {
    activity.reviews.iter().filter_map(|review| Some((review.author.as_ref()?, review))).collect()
}

/// The pull requests of dependencies whose code is tested along with this one.
pub(super) fn open_upstream(snapshot: &Snapshot) -> impl Iterator<Item = &UpstreamPull> {
    let found = snapshot.upstream.iter().filter_map(|upstream| upstream.found.as_ref());
    found.filter(|upstream| upstream.pull.state == PullState::Open)
}

/// Absent when the lookup failed. A deleted account is not trusted.
pub(super) fn is_trusted(snapshot: &Snapshot, login: Option<&Login>) -> Option<bool> {
    login.map_or(Some(false), |login| snapshot.trust.get(login).copied())
}

/// The labels that jobs may see: all but the bot's own.
pub fn labels_for_jobs(rules: &Repository, pull: &Pull) -> Vec<Label> {
    pull.labels.iter().filter(|label| !rules.labels.all().contains(label)).cloned().collect()
}

pub fn is_watched(rules: &Repository, branch: &Branch) -> bool {
    rules.branches.as_ref().is_none_or(|branches| branches.matches(branch.as_str()))
}

/// A pull request that has never been read sleeps while it is idle.
pub fn is_asleep(rules: &Repository, pull: &Pull, now: Timestamp) -> bool {
    between(pull.updated_at, now) > rules.ignore_older_than
}

/// The branches that the settings name outright, and the default one if it is watched.
pub fn main_branches(rules: &Repository, default: &Branch) -> Vec<Branch> {
    let patterns = rules.branches.iter().flat_map(|branches| branches.patterns());
    let named = patterns.filter(|pattern| globset::escape(pattern) == **pattern).map(Branch::from);
    let default = is_watched(rules, default).then(|| default.clone());
    BTreeSet::from_iter(named.chain(default)).into_iter().collect()
}

/// The branches on which a pull request would be stacked: the heads of open ones, where they are in `repo` itself.
/// A main branch may be a head too, as `develop` is of a pull request into `master`, and is none of these.
pub fn stack_branches<'a>(rules: &Repository, repo: &Repo, open: impl Iterator<Item = &'a Pull>) -> BTreeSet<Branch> {
    let main = main_branches(rules, &repo.default_branch);
    let own = open.filter(|pull| pull.head_repo.as_ref().is_some_and(|its| its.id == repo.id));
    own.map(|pull| &pull.head_branch).filter(|branch| !main.contains(branch)).cloned().collect()
}
