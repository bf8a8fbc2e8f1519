//! Which pull requests may be tested as one, and with which jobs and rights.

use std::collections::BTreeSet;

use crate::config::{Job, Occasion};
use crate::model::{Admission, Sha};
use crate::policy::asks::BatchTerms;
use crate::policy::selection::with_needs;

/// What comes of putting a head on top of a batch's earlier members.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stacking {
    Clean {
        commit: Sha,
        tree: Sha,
    },
    Conflict,
    /// It shares unmerged commits with them, or the configured method would give another tree than a merge does.
    Uncertain,
}

/// A batch asks only whether it may be merged, so it runs the required jobs and what they need.
pub fn jobs_of_batch(all: &[Job]) -> Vec<&Job> {
    with_needs(all, |job| job.required && job.on.contains(&Occasion::PullRequest), |_| true)
}

/// A Jenkins job is told of one pull request, so it cannot build a batch.
pub fn can_batch(jobs: &[&Job]) -> bool {
    jobs.iter().all(|job| job.jenkins.is_none())
}

/// Whether each job sees the same of both, and can run for both. Their dependencies are the same already, since a
/// pull request with an open `Depends-On` is not in the queue.
pub fn may_join(jobs: &[&Job], first: &BatchTerms, other: &BatchTerms) -> bool {
    jobs.iter().all(|job| {
        let [seen, others] = [first, other].map(|it| BTreeSet::from_iter(it.labels.iter().filter(|it| job.sees(it))));
        seen == others && (job.secrets.is_empty() || first.is_trusted == other.is_trusted)
    })
}

/// One head that had to be inspected means no secrets for the whole.
pub fn admission_of<'a>(members: impl IntoIterator<Item = &'a Admission>) -> Admission {
    let grants = members.into_iter().filter_map(|admission| match admission {
        Admission::Trusted => None,
        Admission::Inspected(grants) => Some(grants.clone()),
    });
    grants.reduce(|all, more| [all, more].concat()).map_or(Admission::Trusted, Admission::Inspected)
}
