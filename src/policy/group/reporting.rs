//! What GitHub shows on a group's commit, and what the group's own pull request is told.

use crate::config::Repository;
use crate::model::{Gate, GroupVerdict, MergeGroup, Pull, PullState, Round, StatusState, Timestamp};
use crate::policy::awaiting_blame::notice_at;
use crate::policy::controls::Explained;
use crate::policy::statuses::{Sharer, shown_status};

/// The state and description of one status on a commit that may be both a group's and the head of pull requests.
///
/// The worse shows, so that neither borrows the other's green. As among pull requests, a stranger's copy to the same
/// target has no say.
pub fn shown_on_commit(
    rules: &Repository,
    sharers: &[Sharer],
    group: Option<&MergeGroup>,
    gate: Gate,
) -> Option<(StatusState, String)> {
    let Some(group) = group.filter(|group| !group.is_gone) else { return shown_status(rules, sharers, gate) };
    let counts = |sharer: &&Sharer| sharer.has_a_say() || sharer.target != group.branch.target;
    let of_pulls = shown_status(rules, &Vec::from_iter(sharers.iter().filter(counts).cloned()), gate);
    of_pulls.into_iter().chain([group.standing.statuses()[gate].clone()]).max_by_key(|(state, _)| *state)
}

/// Whether the group was made for the pull request as that is now.
pub fn is_group_of(pull: &Pull, group: &MergeGroup) -> bool {
    pull.state == PullState::Open
        && pull.target == group.branch.target
        && group.entries().last().is_some_and(|entry| entry.head == pull.head)
}

/// The round whose controls the group's pull request asks for: one that runs, or that has failed. GitHub drops a group
/// as soon as it is red, which cancels the rest of its round and must not call off the blame.
pub fn group_round_to_explain(group: &MergeGroup, round: Round) -> Option<Round> {
    if group.standing.verdict.is_red() {
        Some(Round { cancelled: None, ..round })
    } else {
        round.is_live().then_some(round)
    }
}

/// That a pull request's group has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RedGroup {
    pub verdict: GroupVerdict,
    /// Until when its notice waits for the blame. Absent once it is due.
    pub notice_at: Option<Timestamp>,
}

pub fn red_group(group: &MergeGroup, explained: &Explained, now: Timestamp) -> Option<RedGroup> {
    let verdict = group.standing.verdict.clone();
    let notice_at = notice_at(&explained.round, &explained.diagnosis).filter(|at| *at > now);
    verdict.is_red().then_some(RedGroup { verdict, notice_at })
}
