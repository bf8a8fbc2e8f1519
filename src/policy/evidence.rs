//! What other runs can tell about a failure: which controls it calls for, and which of their results count.

use std::collections::BTreeMap;

use super::round::is_final;
use super::selection::inputs;
use crate::model::*;

/// A job of a round on the target's own code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlResult {
    pub round: RoundId,
    pub job: RoundJob,
}

/// What is known about one failed job, beyond its own round.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Its whole runs on the target and on this pull request.
    pub history: Vec<Run>,
    /// Its last pass on this target branch, with the dependency commits that it had.
    pub last_pass: Option<(Attempt, Vec<DependencyPin>)>,
    /// The recent trials with the inputs of each of its `experiments`, oldest first.
    pub trials: BTreeMap<Inputs, Vec<ControlResult>>,
}

/// A control: a job on the round's base, with these dependency commits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlSpec {
    pub job: JobName,
    pub inputs: Inputs,
    pub dependencies: Vec<DependencyPin>,
}

impl Evidence {
    /// The plain control, and the one with the last pass's dependencies if those differ.
    pub fn experiments(&self, card: &JobCard, code: &Code) -> (ControlSpec, Option<ControlSpec>) {
        let with = |dependencies: Vec<DependencyPin>| ControlSpec {
            job: card.name.clone(),
            inputs: inputs(card, &code.base.tree, &dependencies, &code.sources.labels),
            dependencies,
        };
        let plain = with(code.base.dependencies.clone());
        let then = self.last_pass.iter().flat_map(|(_, dependencies)| dependencies);
        let rolled_back = plain.dependencies.iter().map(|now| {
            let same = |then: &&DependencyPin| (&then.alias, &then.pin.url) == (&now.alias, &now.pin.url);
            then.clone().find(same).filter(|_| card.dependencies.contains(&now.alias)).unwrap_or(now).clone()
        });
        let rolled_back = Some(with(rolled_back.collect())).filter(|old| old.inputs != plain.inputs && !card.unpinned);
        (plain, rolled_back)
    }

    pub(super) fn trial(&self, experiment: &ControlSpec) -> Option<&ControlResult> {
        usable_result(self.trials.get(&experiment.inputs)?)
    }
}

/// The latest trial that has a result, or else one that will have.
pub fn usable_result(trials: &[ControlResult]) -> Option<&ControlResult> {
    let mut usable =
        trials.iter().filter(|trial| !matches!(trial.job.state(), AttemptState::Cancelled | AttemptState::Skipped));
    usable.clone().rfind(|trial| is_final(&trial.job)).or_else(|| usable.next_back())
}

/// An older trial says nothing about a failure on a machine whose tools have changed since, nor about trouble
/// of the moment, such as a server that is down.
pub fn still_speaks(trial: &ControlResult, failure: &Attempt) -> bool {
    let older = trial
        .job
        .latest()
        .filter(|attempt| attempt.id < failure.id && attempt.ended_at.is_some_and(|end| Some(end) < failure.ended_at));
    let of_the_moment = failure
        .report
        .causes
        .first()
        .filter(|cause| matches!(cause.kind, CauseKind::Network | CauseKind::Resource | CauseKind::Device));
    older.is_none_or(|older| {
        has_same_tools(&older.report.environment, failure)
            && of_the_moment.is_none_or(|cause| older.has_cause(&cause.signature))
    })
}

/// A failure may have come before its fingerprint was taken.
pub(super) fn has_same_tools(then: &Environment, failure: &Attempt) -> bool {
    let now = &failure.report.environment;
    (now.fingerprint.is_empty() || then.fingerprint == now.fingerprint)
        && (now.modules.is_empty() || then.modules == now.modules)
}

/// Whether the target passes the job that these trials are of.
pub fn is_mended(trials: &[ControlResult]) -> bool {
    usable_result(trials).is_some_and(|trial| trial.job.state() == AttemptState::Passed)
}
