//! The part of a branch's decision that is about its breakages.

use std::collections::BTreeSet;

use super::record::BranchRecord;
use super::situation::{BranchEffect, BranchSituation, Errand};
use crate::model::{RoundId, Timestamp};
use crate::policy::culprits::{BreakageId, Pursuit};

/// Has the searches go on, and wakes the pull requests that do not show yet what they have found. Adds the rounds
/// that they wait for to `awaited`, and returns their first deadline.
pub(super) fn advance(
    situation: &BranchSituation,
    record: &mut BranchRecord,
    effects: &mut Vec<BranchEffect>,
    awaited: &mut BTreeSet<RoundId>,
) -> Option<Timestamp> {
    let BranchSituation { now, tip, asks, open_rounds, .. } = *situation;
    let health = &mut record.health;
    let of_pulls = asks.iter().flat_map(|(_, asks)| &asks.complaints).map(|ask| &ask.complaint);
    let complaints = Vec::from_iter(situation.health.complaints.iter().chain(of_pulls));
    // A branch without schedules is given no jobs.
    health.hear(&complaints, situation.jobs.filter(|jobs| !jobs.is_empty()), now);
    health.review(situation.health, open_rounds, now);
    effects.extend(health.due(tip, open_rounds, now).into_iter().map(|id| BranchEffect::Run(Errand::Search(id))));
    for (number, asks) in asks {
        let is_behind = asks.complaints.iter().any(|ask| ask.shown != health.trace_for(&ask.complaint));
        effects.extend(is_behind.then_some(BranchEffect::Wake(*number)));
    }
    awaited.extend(health.awaited().map(|(round, _)| round));
    health.awaited().map(|(_, deadline)| deadline).min()
}

/// Takes in what a breakage's errand has done.
pub fn note_pursuit(record: &mut BranchRecord, id: &BreakageId, pursuit: &Pursuit) {
    record.health.note_pursuit(id, pursuit);
}
