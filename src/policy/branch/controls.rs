//! The controls that run on a branch: those that a blame waits for, and those that ask whether it is mended.

use std::collections::BTreeSet;

use super::record::{BranchRecord, RecheckState, TargetRecheck};
use super::situation::{BranchEffect, BranchSituation, Errand};
use crate::model::{AttemptState, Inputs, JobName, Label, RoundId, Sha, Timestamp};
use crate::policy::asks::ControlAsk;
use crate::policy::counted_blame::has_only_flaked;
use crate::policy::evidence::{ControlResult, earliest_control, usable_result};
use crate::policy::round::{is_final, is_stuck};

/// Starts the controls that are asked for and wakes those whose answer has come.
/// Returns the rounds that somebody still waits for.
pub(super) fn advance(
    situation: &BranchSituation,
    record: &mut BranchRecord,
    effects: &mut Vec<BranchEffect>,
) -> BTreeSet<RoundId> {
    let mut awaited = BTreeSet::new();
    let of_pulls = situation.asks.iter().flat_map(|(number, it)| it.controls.iter().map(|ask| (Some(*number), ask)));
    let asks = Vec::from_iter(of_pulls.chain(situation.own_controls.iter().map(|ask| (None, ask))));
    let is_running =
        |ask: &&ControlAsk| answer(situation, ask).is_some_and(|it| !is_final(&it.job) && !is_stuck(&it.job));
    let mut served = Vec::from_iter(asks.iter().map(|(_, ask)| *ask).filter(is_running));
    for (asker, ask) in asks {
        match answer(situation, ask) {
            None if served.iter().any(|other| gives_way(ask, other)) => effects.extend(asker.map(BranchEffect::Wake)),
            None => {
                served.push(ask);
                effects.push(BranchEffect::Run(Errand::Control(ask.spec.inputs.clone())));
            }
            Some(result) if is_final(&result.job) => effects.extend(asker.map(BranchEffect::Wake)),
            Some(result) => awaited.extend([result.round]),
        }
    }
    settle_rechecks(situation, record, &mut awaited);
    ask_for_rechecks(situation, record, effects);
    awaited
}

/// Which cell of a matrix fails first is chance. So an early ask waits while another job's control looks into the same
/// cause, since that one will serve it too once that job has failed in its own round.
fn gives_way(ask: &ControlAsk, other: &ControlAsk) -> bool {
    ask.is_early && ask.cause == other.cause && ask.spec.job != other.spec.job
}

fn runs<'a>(
    situation: &BranchSituation<'a>,
    inputs: &Inputs,
) -> impl DoubleEndedIterator<Item = &'a ControlResult> + Clone + use<'a> {
    situation.results.get(inputs).into_iter().flatten()
}

fn answer<'a>(situation: &BranchSituation<'a>, ask: &ControlAsk) -> Option<&'a ControlResult> {
    let will_do = |result: &&ControlResult| result.started_at >= ask.since && Some(result.round) > ask.rejected;
    usable_result(runs(situation, &ask.spec.inputs).filter(will_do))
}

/// Takes in the results of the rechecks, and forgets those that nobody asks for or whose control was lost.
fn settle_rechecks(situation: &BranchSituation, record: &mut BranchRecord, awaited: &mut BTreeSet<RoundId>) {
    let asks = Vec::from_iter(situation.asks.iter().filter_map(|(_, asks)| asks.recheck.as_ref()));
    record.rechecks.retain(|recheck| asks.iter().any(|ask| ask.jobs.iter().any(|job| recheck.is_of(job, &ask.labels))));
    record.rechecks.retain_mut(|recheck| {
        let RecheckState::Running(inputs) = &recheck.state else { return true };
        let is_recent = |result: &&ControlResult| result.started_at >= earliest_control(recheck.at);
        let Some(result) = usable_result(runs(situation, inputs).filter(is_recent)) else { return false };
        match result.job.state() {
            _ if !is_final(&result.job) => awaited.extend([result.round]),
            AttemptState::Passed => recheck.state = RecheckState::Mended,
            _ if has_only_flaked(&result.job) => recheck.state = RecheckState::Mended,
            _ => recheck.state = RecheckState::StillBroken,
        }
        true
    });
}

/// A recheck that runs is left to finish, so a branch that moves quickly costs one control at a time.
fn ask_for_rechecks(situation: &BranchSituation, record: &BranchRecord, effects: &mut Vec<BranchEffect>) {
    for (number, ask) in situation.asks.iter().filter_map(|(number, asks)| Some((*number, asks.recheck.as_ref()?))) {
        if record.mends(ask) {
            effects.push(BranchEffect::Wake(number));
            continue;
        }
        let Some(tip) = situation.tip.filter(|tip| ask.may_be_mended_at(tip)) else { continue };
        for job in &ask.jobs {
            let is_enough = |recheck: &TargetRecheck| match recheck.state {
                RecheckState::Running(_) => true,
                RecheckState::Mended => recheck.mends(job, ask),
                RecheckState::StillBroken if ask.watches_dependencies && recheck.at < situation.swept_at => false,
                RecheckState::StillBroken => recheck.tip == *tip,
            };
            if !record.rechecks.iter().any(|recheck| recheck.is_of(job, &ask.labels) && is_enough(recheck)) {
                effects.push(BranchEffect::Run(Errand::Recheck(job.clone(), ask.labels.clone())));
            }
        }
    }
}

/// Nothing tells of a dependency's move, so each sweep asks for its recheck. That runs only under a new identity.
pub(super) fn next_look(situation: &BranchSituation) -> Option<Timestamp> {
    let mut asks = situation.asks.iter().filter_map(|(_, asks)| asks.recheck.as_ref());
    asks.any(|ask| ask.watches_dependencies).then_some(situation.now)
}

/// Notes a recheck at `tip`, with the identity of its control. There is none where the job is gone or the job file
/// is broken, and then nothing stands in the way of a round that says so.
pub fn note_recheck(
    record: &mut BranchRecord,
    job: &JobName,
    labels: &[Label],
    tip: &Sha,
    control: Option<Inputs>,
    now: Timestamp,
) {
    record.rechecks.retain(|recheck| !recheck.is_of(job, labels));
    let state = control.map_or(RecheckState::Mended, RecheckState::Running);
    record.rechecks.push(TargetRecheck { job: job.clone(), labels: labels.to_vec(), tip: tip.clone(), at: now, state });
}
