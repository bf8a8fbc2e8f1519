//! Whether more is to be said of a round's failures, and what stands when the bot has turned away from it.

use super::awaiting_blame::is_open;
use super::causes::{MOST_CAUSES, excused_groups, groups, shared_axes};
use super::culprits::ComplaintAsk;
use super::group::is_group_of;
use crate::model::{
    AttemptState, Blame, BlamedCause, Certainty, Diagnosis, MergeGroup, Pull, PullState, Purpose, Round, SearchOutcome,
    Standing, Unsettled,
};

/// Whether the blame lags behind the jobs, awaits a control, or awaits the search for a culprit.
pub fn is_blame_unfinished(round: &Round, diagnosis: &Diagnosis) -> bool {
    let awaits_culprit = |blamed: &BlamedCause| {
        ComplaintAsk::of(round, blamed).is_some()
            && blamed.trace.as_ref().is_none_or(|trace| trace.outcome == SearchOutcome::Running)
    };
    is_open(round, diagnosis, |_| true)
        || diagnosis.causes.iter().any(awaits_culprit)
        || diagnosis.excused.is_empty() && !excused_groups(round).is_empty()
}

/// Whether the reconciles of its pull request keep a round's blame current.
pub fn is_explained_by_pull(round: &Round, pull: &Pull, standing: Option<&Standing>) -> bool {
    let is_open = pull.state == PullState::Open;
    match round.plan.purpose() {
        Purpose::PullRequest => is_open && standing.is_some_and(|standing| standing.round == Some(round.id)),
        Purpose::Command => is_open && round.plan.head == pull.head && round.plan.target == pull.target,
        Purpose::Merged => true,
        Purpose::Control | Purpose::Schedule | Purpose::Local => false,
    }
}

/// The same for a merge group's round. `group` is the latest of `pull`, its last member.
pub fn is_explained_in_group(round: &Round, pull: &Pull, group: &MergeGroup) -> bool {
    let is_cared_for = !group.is_gone || group.standing.verdict.is_red();
    is_group_of(pull, group) && group.standing.round == Some(round.id) && is_cared_for
}

/// The same for a scheduled round, among the branch's latest.
pub fn is_explained_by_branch(round: &Round, scheduled: &[Round]) -> bool {
    scheduled.iter().all(|other| other.id <= round.id || other.ended_at.is_none())
}

/// For a round that nobody explains any more, or ever did. It has every cause, and promises no control and no search.
pub fn last_word(round: &Round, mut diagnosis: Diagnosis) -> Diagnosis {
    let not_asked = Blame::Unknown { why: Unsettled::ControlNotAsked };
    for blamed in &mut diagnosis.causes {
        if blamed.blame == (Blame::Unknown { why: Unsettled::ControlPending }) {
            blamed.blame = not_asked.clone();
        }
        if let Some(trace) = blamed.trace.as_mut().filter(|trace| trace.outcome == SearchOutcome::Running) {
            trace.outcome = SearchOutcome::NotSearched;
        }
    }
    let mut groups = groups(round);
    diagnosis.more = diagnosis.more.max(groups.len().saturating_sub(MOST_CAUSES));
    groups.truncate(MOST_CAUSES);
    groups.retain(|group| diagnosis.causes.iter().all(|blamed| blamed.cause.signature != group.cause.signature));
    for group in groups {
        let is_lost = group.jobs.iter().all(|job| job.state() == AttemptState::Error);
        diagnosis.causes.push(BlamedCause {
            jobs: group.jobs.iter().map(|job| job.card.name.clone()).collect(),
            shared: shared_axes(round, &group.jobs),
            cause: group.cause,
            blame: if is_lost { Blame::Infrastructure } else { not_asked.clone() },
            drift: Vec::new(),
            flaky_cases: Vec::new(),
            certainty: Certainty::Likely,
            reruns: None,
            trace: None,
        });
    }
    diagnosis
}
