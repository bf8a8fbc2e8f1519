//! The search for the step of a history with which a cause came.
//!
//! Earlier runs only tell it where to look. A step is named when it has shown the cause under the failed round's
//! definitions, and the step before it has passed under those since that round failed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::complaint::Complaint;
use super::listing::PastRun;
use crate::model::{
    AttemptId, AttemptState, CaseResult, Code, CommitRange, DependencyPin, JobCard, JobName, Landing, Likeness, Rerun,
    RoundId, RoundJob, SearchLimit, SearchOutcome, Sha, Timestamp, Trace, later,
};
use crate::policy::evidence::{ControlResult, has_same_tools, usable_result};
use crate::policy::inquiry::{Confirmation, confirm, shows_a_flake};
use crate::policy::round::is_final;

/// A range in which so many steps fail otherwise is reported as it is.
const MOST_SKIPS: usize = 8;

const PATIENCE: Duration = Duration::from_secs(3 * 86400);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Search {
    job: JobName,
    /// Oldest first, and never empty. The last is where the cause was seen.
    steps: Vec<Step>,
    /// The round that it waits for, with the step that this tries.
    awaited: Option<(RoundId, usize)>,
    /// The round that runs the failed cases again on the culprit's parent.
    samples: Option<RoundId>,
    deadline: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Step {
    landing: Landing,
    hint: Option<Hint>,
    trial: Option<Trial>,
}

/// What a run from before the search says of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Hint {
    Passed(Likeness),
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Trial {
    round: RoundId,
    result: StepResult,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StepResult {
    Good,
    Bad,
    /// It fails otherwise, or could not be run.
    Skipped,
    Flaky,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SearchMove {
    /// Get a result for this step. With an attempt, it must be a newer one than that.
    Try(usize, Option<AttemptId>),
    /// This step has the cause in the second round, and the one before it has passed in the first.
    Compare(usize, [RoundId; 2]),
    /// Run the failed cases again in the workspace of the pass.
    Sample(Rerun),
    End(SearchOutcome),
}

/// The runs that `SearchMove::Compare` names.
pub struct Sides<'a> {
    pub parent: &'a RoundJob,
    pub parent_cases: &'a [CaseResult],
    /// Only a control keeps the workspace of a pass.
    pub is_parent_kept: bool,
    pub culprit: &'a RoundJob,
    /// Present once the cases have been run again on the parent.
    pub samples: Option<&'a RoundJob>,
}

impl Step {
    fn result(&self) -> Option<StepResult> {
        let hinted = self.hint.map(|hint| if hint == Hint::Failed { StepResult::Bad } else { StepResult::Good });
        self.trial.map(|trial| trial.result).or(hinted)
    }

    fn has(&self, result: StepResult) -> bool {
        self.result() == Some(result)
    }

    /// Present if it passed once, and has the cause now.
    fn refuted_pass(&self) -> Option<Likeness> {
        let Hint::Passed(likeness) = self.hint? else { return None };
        self.has(StepResult::Bad).then_some(likeness)
    }
}

impl Search {
    /// `card` and `code` are the failed round's, `steps` come with their trees, and `runs` are the job's, newest first.
    /// Absent if there are no steps.
    pub fn new(
        complaint: &Complaint,
        (card, code): (&JobCard, &Code),
        steps: Vec<(Landing, Sha)>,
        runs: &[PastRun],
        now: Timestamp,
    ) -> Option<Self> {
        let (landings, trees): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
        let steps = landings.into_iter().map(|landing| Step { landing, hint: None, trial: None }).collect();
        let mut search =
            Self { job: card.name.clone(), steps, awaited: None, samples: None, deadline: later(now, PATIENCE) };
        for (index, tree) in trees.iter().enumerate() {
            let pins = search.dependencies_at(index, &code.base.dependencies);
            let step = &mut search.steps[index];
            let hint = |past: &PastRun| {
                let its = past.plan.code()?;
                let mut used = its.dependencies.iter().filter(|pin| card.dependencies.contains(&pin.alias));
                let has_pins = used.all(|pin| pins.contains(pin));
                let has_tree = its.sources.tree == *tree;
                let is_same =
                    has_tree && has_pins && past.recipe == card.recipe && its.sources.labels == code.sources.labels;
                let is_near = match step.landing.dependency {
                    Some(_) => has_pins,
                    None => has_tree || past.plan.tip == step.landing.commit,
                };
                match (past.run.passed, is_same) {
                    (true, true) => Some(Hint::Passed(Likeness::Same)),
                    (true, false) => is_near.then_some(Hint::Passed(Likeness::Near)),
                    (false, _) => {
                        (is_same && past.run.causes.contains(&complaint.cause.signature)).then_some(Hint::Failed)
                    }
                }
            };
            // A pass counts for more than a failure, so that a commit which has had both is not taken for a culprit.
            step.hint = runs.iter().filter_map(hint).min_by_key(|hint| match hint {
                Hint::Passed(Likeness::Same) => 0,
                Hint::Passed(Likeness::Near) => 1,
                Hint::Failed => 2,
            });
        }
        (!trees.is_empty()).then_some(search)
    }

    pub fn job(&self) -> &JobName {
        &self.job
    }

    pub(super) fn deadline(&self) -> Timestamp {
        self.deadline
    }

    /// The round whose job must end before the search can go on.
    pub fn awaited_round(&self) -> Option<RoundId> {
        self.awaited.map(|(round, _)| round).or(self.samples)
    }

    pub fn sample_round(&self) -> Option<RoundId> {
        self.samples
    }

    /// The step that the awaited round tries.
    pub fn trial(&self) -> Option<&Landing> {
        self.awaited.map(|(_, step)| &self.steps[step].landing)
    }

    /// The ranges to which it has narrowed the cause so far.
    pub fn suspects(&self) -> Vec<CommitRange> {
        let (good, bad) = self.bounds();
        self.ranges(good, bad)
    }

    /// How many steps those have.
    pub fn suspect_steps(&self) -> usize {
        let (good, bad) = self.bounds();
        bad - good
    }

    /// The branch's commit at this step. Absent where a dependency moves.
    pub fn commit_at(&self, step: usize) -> Option<&Sha> {
        let landing = &self.steps[step].landing;
        landing.dependency.is_none().then_some(&landing.commit)
    }

    /// The failed round's dependency commits, with those that are searched as they are at this step.
    pub fn dependencies_at(&self, step: usize, failed: &[DependencyPin]) -> Vec<DependencyPin> {
        let (past, future) = self.steps.split_at(step + 1);
        let mut pins = failed.to_vec();
        for DependencyPin { alias, pin } in &mut pins {
            let is_its = |step: &&Step| step.landing.dependency.as_ref() == Some(alias);
            let reached = past.iter().rfind(is_its).map(|step| &step.landing.commit);
            if let Some(commit) = reached.or_else(|| future.iter().find(is_its).map(|step| &step.landing.before)) {
                pin.sha = commit.clone();
            }
        }
        pins
    }

    /// Which of the runs under a step's identity will do for `SearchMove::Try`. One from before the failed round can
    /// show the cause, and nothing else: the machines may have changed since.
    pub fn result_among<'a>(
        complaint: &Complaint,
        after: Option<AttemptId>,
        runs: &'a [ControlResult],
    ) -> Option<&'a ControlResult> {
        let will_do = |run: &&ControlResult| {
            run.job.latest().filter(|_| is_final(&run.job)).is_none_or(|attempt| {
                let is_telling = attempt.id > complaint.failure || attempt.has_cause(&complaint.cause.signature);
                is_telling && Some(attempt.id) > after
            })
        };
        usable_result(runs.iter().filter(will_do))
    }

    pub fn await_trial(&mut self, step: usize, round: RoundId) {
        self.awaited = Some((round, step));
    }

    pub fn await_samples(&mut self, round: RoundId) {
        self.samples = Some(round);
    }

    /// Takes in the job of the awaited round, which is absent if that was cancelled.
    pub fn note_result(&mut self, complaint: &Complaint, job: Option<&RoundJob>) {
        let Some((round, step)) = self.awaited.take() else { return };
        let result = |job: &RoundJob| match job.state() {
            _ if shows_a_flake(job, &complaint.cause) => StepResult::Flaky,
            AttemptState::Passed => StepResult::Good,
            AttemptState::Failed if job.latest().is_some_and(|it| it.has_cause(&complaint.cause.signature)) => {
                StepResult::Bad
            }
            _ => StepResult::Skipped,
        };
        self.steps[step].trial = job.map(|job| Trial { round, result: result(job) });
    }

    /// The last step that is taken to be good, or else the first of all, and the first bad one after it.
    fn bounds(&self) -> (usize, usize) {
        let last = self.steps.len() - 1;
        let good = self.steps[..last].iter().rposition(|step| step.has(StepResult::Good)).unwrap_or(0);
        (good, (good..last).find(|index| self.steps[*index].has(StepResult::Bad)).unwrap_or(last))
    }

    /// It guarantees that no step is tried twice, and that `Compare` names neighbours which this search has tried.
    pub fn next_move(&self) -> SearchMove {
        let steps = &self.steps;
        let last = steps.len() - 1;
        let is_untried = |index: &usize| steps[*index].trial.is_none();
        if steps.iter().any(|step| step.has(StepResult::Flaky)) {
            return SearchMove::End(SearchOutcome::Flaky);
        } else if is_untried(&last) {
            return SearchMove::Try(last, None);
        } else if !steps[last].has(StepResult::Bad) {
            return SearchMove::End(SearchOutcome::NotReproduced);
        }
        // A pull request's pass may have been owed to the pull request. The oldest pass tells whether it was.
        for (index, step) in steps.iter().enumerate() {
            match step.refuted_pass() {
                Some(likeness) if likeness == Likeness::Same || index == 0 => {
                    return SearchMove::End(SearchOutcome::OldPassFails(step.landing.commit.clone(), likeness));
                }
                Some(_) if is_untried(&0) => return SearchMove::Try(0, None),
                _ => {}
            }
        }
        let (good, bad) = self.bounds();
        let skips = steps[good..bad].iter().filter(|step| step.has(StepResult::Skipped)).count();
        let inside = Vec::from_iter((good + 1..bad).filter(is_untried));
        let widest = inside.chunk_by(|one, next| one + 1 == *next).max_by_key(|stretch| stretch.len());
        let middle = widest.filter(|_| skips < MOST_SKIPS).map(|stretch| stretch[stretch.len() / 2]);
        if let Some(step) = middle.or_else(|| [good, bad].into_iter().find(is_untried)) {
            return SearchMove::Try(step, None);
        }
        match (steps[good].trial, steps[bad].trial) {
            _ if good == bad => SearchMove::End(SearchOutcome::Older(steps[bad].landing.commit.clone())),
            (Some(parent), Some(culprit)) if skips == 0 => SearchMove::Compare(bad, [parent.round, culprit.round]),
            _ => SearchMove::End(self.narrowed(SearchLimit::Skips)),
        }
    }

    /// What follows from `SearchMove::Compare`.
    pub fn conclude(&self, complaint: &Complaint, step: usize, sides: &Sides) -> SearchMove {
        let (Some(pass), Some(failure)) = (sides.parent.latest(), sides.culprit.latest()) else {
            return SearchMove::End(self.narrowed(SearchLimit::Skips));
        };
        let has_same_tools = has_same_tools(&pass.report.environment, failure);
        // Where every run of the search has passed, the trouble may simply be over.
        let passes = self.steps.iter().filter_map(|step| step.trial).filter(|it| it.result == StepResult::Good).count();
        let may_be_over = step == self.steps.len() - 1 && passes > 1;
        if failure.id < pass.id && (may_be_over || !has_same_tools) {
            return SearchMove::Try(step, Some(pass.id));
        } else if !has_same_tools {
            return SearchMove::End(self.narrowed(SearchLimit::Tools));
        }
        let workspace = sides.is_parent_kept.then(|| pass.workspace());
        match confirm(&complaint.cause, sides.culprit, (workspace, sides.parent_cases), sides.samples) {
            Confirmation::Sample(rerun) => SearchMove::Sample(rerun),
            Confirmation::Flaky => SearchMove::End(SearchOutcome::Flaky),
            Confirmation::Stands(certainty) => {
                SearchMove::End(SearchOutcome::Culprit(self.steps[step].landing.clone(), certainty))
            }
        }
    }

    /// Present once it has had its time.
    pub fn overdue(&self, now: Timestamp) -> Option<SearchOutcome> {
        (self.deadline <= now).then(|| self.narrowed(SearchLimit::Time))
    }

    fn narrowed(&self, limit: SearchLimit) -> SearchOutcome {
        SearchOutcome::Narrowed(self.suspects(), limit)
    }

    fn ranges(&self, good: usize, bad: usize) -> Vec<CommitRange> {
        let steps =
            self.steps[..=bad][good + 1..].chunk_by(|one, next| one.landing.dependency == next.landing.dependency);
        let range = |steps: &[Step]| CommitRange {
            dependency: steps[0].landing.dependency.clone(),
            good: steps[0].landing.before.clone(),
            bad: steps[steps.len() - 1].landing.commit.clone(),
        };
        steps.map(range).collect()
    }

    /// Its range is from the last pass that was known before, so that a comment is not edited for each run.
    pub fn trace(&self, outcome: SearchOutcome) -> Trace {
        let last = self.steps.len() - 1;
        let has_passed = |step: &Step| matches!(step.hint, Some(Hint::Passed(_))) && step.has(StepResult::Good);
        Trace { ranges: self.ranges(self.steps[..last].iter().rposition(has_passed).unwrap_or(0), last), outcome }
    }
}
