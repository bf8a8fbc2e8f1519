//! What one case's history says about the target, as far as it bears on one failure.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::chance::casts_doubt;
use super::weighing::Tip;
use crate::model::{Attempt, AttemptId, CaseOutcome, CaseRun, Counts, Inputs, PullNumber, Side, Signature, Timestamp};
use crate::policy::evidence::has_same_tools;

/// A run that is older than this is no evidence that a case is flaky.
const LATELY: Duration = Duration::from_secs(30 * 86400);

/// The most passes on earlier commits that count towards the tip's.
const MOST_PASSES_BEFORE: usize = 10;

/// The earliest end of a case's run that counts for a round which started at `start`.
pub fn earliest_case_run(start: Timestamp) -> Timestamp {
    start.checked_sub(LATELY).unwrap_or(Timestamp::MIN)
}

pub struct TargetRuns<'a> {
    /// On the target and on other pull requests, oldest first.
    runs: Vec<&'a CaseRun>,
    /// Those with which the case failed in the round.
    causes: BTreeSet<&'a Signature>,
}

impl<'a> TargetRuns<'a> {
    /// The round's own runs are no evidence for it, and neither are its pull request's others, nor runs with other tools.
    pub fn new(
        history: &'a [CaseRun],
        failure: &Attempt,
        pull: Option<PullNumber>,
        causes: BTreeSet<&'a Signature>,
    ) -> Self {
        let own = failure.workspace().attempt;
        let counts = |run: &&CaseRun| {
            run.workspace != own && Some(run.side) != pull.map(Side::Pull) && has_same_tools(&run.environment, failure)
        };
        Self { runs: history.iter().filter(counts).collect(), causes }
    }

    fn on_target(&self) -> impl DoubleEndedIterator<Item = &'a CaseRun> + Clone {
        self.runs.iter().copied().filter(|run| run.side == Side::Target)
    }

    fn fails_alike(&self, run: &CaseRun) -> bool {
        matches!(&run.outcome, CaseOutcome::Failed(Some(cause)) if self.causes.contains(cause))
    }

    fn have_every_cause(&self, runs: &[&CaseRun]) -> bool {
        let shows = |run: &CaseRun, cause| matches!(&run.outcome, CaseOutcome::Failed(Some(its)) if its == cause);
        self.causes.iter().all(|cause| runs.iter().any(|run| shows(run, *cause)))
    }

    pub(super) fn tip(&self, inputs: &Inputs) -> Tip {
        let (here, elsewhere): (Vec<_>, Vec<_>) = self.on_target().partition(|run| run.inputs == *inputs);
        let counts = counts_of(&here);
        let passes_before = elsewhere.iter().rev().take_while(|run| has_passed(run)).take(MOST_PASSES_BEFORE);
        Tip {
            counts,
            alike: here.iter().filter(|run| self.fails_alike(run)).count() as u32,
            is_flaky: counts.passes > 0 && self.have_every_cause(&here),
            passes_before: passes_before.count() as u32,
        }
    }

    /// How often the case has been run again under this identity since that attempt, for whoever asked.
    pub(super) fn reruns_since(&self, inputs: &Inputs, attempt: AttemptId) -> u32 {
        let is_one = |run: &&CaseRun| run.inputs == *inputs && run.attempt > attempt && run.attempt != run.workspace;
        self.on_target().filter(is_one).count() as u32
    }

    /// The target's counts, if it failed with these causes and passed under one identity, and no run of passes since
    /// suggests that it was mended. Real failures are left out: those with other causes, or where it never passed.
    pub fn known_flake(&self) -> Option<Counts> {
        let mut by_identity = BTreeMap::<&Inputs, Vec<&CaseRun>>::new();
        for run in self.on_target().filter(|run| has_passed(run) || self.fails_alike(run)) {
            by_identity.entry(&run.inputs).or_default().push(run);
        }
        by_identity.retain(|_, runs| runs.iter().any(|run| has_passed(run)));
        let flaky = by_identity.values().filter(|runs| !runs.iter().all(|run| has_passed(run)));
        let last_evidence = flaky.flatten().map(|run| run.attempt).max()?;
        let sound = Vec::from_iter(by_identity.into_values().flatten());
        let (before, since): (Vec<_>, Vec<_>) = sound.iter().partition(|run| run.attempt <= last_evidence);
        // Where the target itself is seldom run, other pull requests' passes are what shows a mend.
        let anyones = self.runs.iter().rev().take_while(|run| run.attempt > last_evidence && !self.fails_alike(run));
        let passes_since = since.len().max(anyones.filter(|run| has_passed(run)).count()) as u32;
        (self.have_every_cause(&sound) && !casts_doubt(passes_since, counts_of(&before))).then(|| counts_of(&sound))
    }
}

fn has_passed(run: &CaseRun) -> bool {
    run.outcome == CaseOutcome::Passed
}

fn counts_of(runs: &[&CaseRun]) -> Counts {
    let passes = runs.iter().filter(|run| has_passed(run)).count() as u32;
    Counts { failures: runs.len() as u32 - passes, passes }
}
