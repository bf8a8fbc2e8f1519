//! What other runs can tell about a failure: which controls it calls for, and which of their results count.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::identity::{Exposure, Identities};
use super::round::is_final;
use crate::model::{
    Attempt, AttemptState, CaseId, CaseRun, CauseKind, DependencyPin, Environment, Inputs, JobCard, JobName, Plan,
    Reads, Round, RoundId, RoundJob, Run, Timestamp,
};

/// A run on the target speaks for a round that starts up to this much later.
const CONTROL_LIFE: Duration = Duration::from_secs(24 * 3600);

/// The earliest start of a run on the target that still speaks for a round which started at `start`.
pub fn earliest_control(start: Timestamp) -> Timestamp {
    // In whole seconds, so that it compares alike with a time that has been stored and one that has not.
    Timestamp::from_second(start.as_second() - CONTROL_LIFE.as_secs().cast_signed()).unwrap_or(Timestamp::MIN)
}

/// A job of a round on the target's own code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ControlResult {
    pub round: RoundId,
    pub started_at: Timestamp,
    pub job: RoundJob,
    /// It is a batch's pass of the same tree, which keeps no workspace and adds nothing to the target's history.
    pub is_batch: bool,
}

/// A control: a job on the round's base, with these dependency commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ControlSpec {
    pub job: JobName,
    pub inputs: Inputs,
    pub dependencies: Vec<DependencyPin>,
}

/// What is known about one failed job, beyond its own round.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// Its whole runs on the target and on this pull request.
    pub(super) history: Vec<Run>,
    /// Those of its first failed cases.
    pub case_histories: BTreeMap<CaseId, Vec<CaseRun>>,
    /// Its last pass for this target branch.
    pub(super) last_pass: Option<Attempt>,
    pub(super) plain: ControlSpec,
    /// The control with the last pass's dependencies, if those differ.
    pub(super) rolled_back: Option<ControlSpec>,
    /// The recent runs under the identity of each of the two, oldest first.
    results: BTreeMap<Inputs, Vec<ControlResult>>,
    /// The latest of each that says nothing about this failure.
    pub(super) rejected: BTreeMap<Inputs, RoundId>,
}

impl Evidence {
    /// Absent for a round that ran nothing.
    pub fn new(round: &Round, card: &JobCard, history: Vec<Run>, last_pass: Option<(Attempt, Plan)>) -> Option<Self> {
        let code = round.plan.code()?;
        let with = |dependencies: Vec<DependencyPin>| {
            let cards = round.jobs.iter().map(|job| &job.card).filter(|_| !card.suppliers.is_empty());
            let inputs = Identities::new(cards, Exposure::of_base(code, &dependencies)).of(card);
            ControlSpec { job: card.name.clone(), inputs, dependencies }
        };
        // A control is trusted code, and a job file that was only tried may have named any commit of a dependency.
        let last_pass = last_pass.filter(|(_, plan)| !plan.is_tried());
        let then = last_pass.iter().filter_map(|(_, plan)| plan.code()).flat_map(|code| &code.dependencies);
        let rolled_back = code.base.dependencies.iter().map(|now| {
            let same = |then: &&DependencyPin| (&then.alias, &then.pin.url) == (&now.alias, &now.pin.url);
            then.clone().find(same).unwrap_or(now).clone()
        });
        let plain = with(code.base.dependencies.clone());
        let rolled_back = Some(Vec::from_iter(rolled_back)).filter(|old| *old != plain.dependencies && !card.unpinned);
        let rolled_back = rolled_back.map(with).filter(|old| old.inputs != plain.inputs);
        let last_pass = last_pass.map(|(attempt, _)| attempt);
        Some(Self {
            history,
            case_histories: BTreeMap::new(),
            last_pass,
            plain,
            rolled_back,
            results: BTreeMap::new(),
            rejected: BTreeMap::new(),
        })
    }

    /// The identities of the controls that could tell something.
    pub fn control_identities(&self) -> Vec<Inputs> {
        [&self.plain].into_iter().chain(&self.rolled_back).map(|spec| spec.inputs.clone()).collect()
    }

    /// Takes in the runs under one of those, oldest first.
    pub fn add_results(&mut self, inputs: Inputs, mut results: Vec<ControlResult>, failure: &Attempt) {
        let rejected = results.iter().rfind(|result| !still_speaks(result, failure));
        self.rejected.extend(rejected.map(|result| (inputs.clone(), result.round)));
        results.retain(|result| still_speaks(result, failure));
        self.results.insert(inputs, results);
    }

    /// A job without a checkout has nothing of the change before it, so its failure is its own control.
    pub fn add_own_run(&mut self, round: &Round, job: &RoundJob) {
        if job.card.reads == Reads::Nothing && job.card.controls && job.card.inputs == self.plain.inputs {
            let own =
                ControlResult { round: round.id, started_at: round.started_at, job: job.clone(), is_batch: false };
            self.results.entry(job.card.inputs.clone()).or_default().push(own);
        }
    }

    /// That of the job on the round's base, as it is.
    pub fn plain_result(&self) -> Option<&ControlResult> {
        self.result(&self.plain)
    }

    pub(super) fn result(&self, spec: &ControlSpec) -> Option<&ControlResult> {
        usable_result(self.results.get(&spec.inputs)?.iter())
    }
}

/// The latest of the runs that has a result, or else one that will have.
pub fn usable_result<'a>(
    runs: impl DoubleEndedIterator<Item = &'a ControlResult> + Clone,
) -> Option<&'a ControlResult> {
    let mut usable = runs.filter(|run| !matches!(run.job.state(), AttemptState::Cancelled | AttemptState::Skipped));
    usable.clone().rfind(|run| is_final(&run.job)).or_else(|| usable.next_back())
}

/// An older run says nothing about a failure on a machine whose tools have changed since, nor about trouble
/// of the moment, such as a server that is down.
fn still_speaks(result: &ControlResult, failure: &Attempt) -> bool {
    let older = result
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
