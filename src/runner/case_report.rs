//! What an ended attempt tells of its cases: each one's result for the history, and how far its tests came.

use std::collections::HashMap;
use std::fs::File;

use super::gathered::Gathered;
use super::left_files::LeftFiles;
use crate::executor::Exit;
use crate::model::{
    Attempt, AttemptState, CaseId, CaseOutcome, CaseResult, Masker, Nesting, ResultFormat, STEP_MARKER, Signature,
};
use crate::policy::RunEnding;
use crate::triage;

/// How much of the log's end is searched for a step's failed cases.
const LAST_LINES: usize = 5000;

pub(super) fn run_ending(left: &LeftFiles, exit: &Exit, gathered: &Gathered, masker: &Masker) -> RunEnding {
    let files = &gathered.result_files;
    let is_last_commands = |began| {
        files.oldest_failure.is_none_or(|written| written >= began)
            && files.failure_in_log.is_none_or(|format| are_printed_by_last_command(left, format, gathered, masker))
    };
    match exit {
        _ if files.has_damage || gathered.results.is_cut => RunEnding::Uncertain,
        Exit::Success => RunEnding::AllStepsRan,
        _ if left.collected.last_command_began.is_some_and(is_last_commands) => RunEnding::LastCommandFailedCases,
        _ => RunEnding::Uncertain,
    }
}

/// The log has no mark where a command begins. So the last step must name the failed cases, and must have only one
/// command, or a harness whose failure would have ended it.
fn are_printed_by_last_command(left: &LeftFiles, format: ResultFormat, gathered: &Gathered, masker: &Masker) -> bool {
    let step = left.job.steps.iter().find(|step| Some(&step.name) == left.collected.last_step.as_ref());
    let is_one_command = step.is_some_and(|step| !step.run.trim().contains(['\n', ';']));
    let lines = File::open(left.folder.log()).and_then(|log| triage::tail(log, LAST_LINES, masker)).unwrap_or_default();
    let of_step = Vec::from_iter(lines.iter().rev().take_while(|line| !line.starts_with(STEP_MARKER)));
    let is_named = |case: CaseId| of_step.iter().any(|line| line.contains(case.listed_name()));
    (is_one_command || format == ResultFormat::Ctest) && gathered.results.failed.iter().all(|it| is_named(it.id()))
}

/// The id under which a case is stored and shown. `text` masks and shortens.
pub(super) fn shown_id(case: CaseId, text: impl Fn(&str) -> String) -> CaseId {
    let nesting = match &case.nesting {
        Nesting::Inside(program) if text(program) != **program => Nesting::Inside(text(program).into()),
        _ => case.nesting,
    };
    CaseId { name: text(&case.name), nesting }
}

/// Each result with its shown id, and each failure with its cause.
pub(super) fn history(
    mut all: Vec<CaseResult>,
    causes: HashMap<CaseId, Signature>,
    text: impl Fn(&str) -> String,
) -> Vec<CaseResult> {
    for result in &mut all {
        if let CaseOutcome::Failed(cause) = &mut result.outcome {
            *cause = causes.get(&result.case).cloned();
        }
        result.case = shown_id(result.case.clone(), &text);
    }
    all
}

/// Those of a rerun's watched cases that passed. None counts if the run failed for a reason that no case gives.
pub(super) fn watched_passes(attempt: &Attempt, all: &[CaseResult]) -> Vec<CaseId> {
    let is_sound = attempt.state == AttemptState::Passed || !attempt.report.failed_cases.is_empty();
    let Some(rerun) = attempt.rerun.as_ref().filter(|_| is_sound && attempt.report.reach.is_some()) else {
        return Vec::new();
    };
    let outcome = |case: &CaseId| all.iter().find(|result| result.case == *case).map(|result| &result.outcome);
    let has_passed = |case: &&CaseId| {
        let program = case.within().and_then(|name| outcome(&CaseId::program(name)));
        let has_failed = attempt.report.failed_cases.iter().any(|failed| failed.case.id() == **case);
        !has_failed && CaseOutcome::shown(outcome(case), program) == Some(CaseOutcome::Passed)
    };
    rerun.watched.iter().filter(has_passed).cloned().collect()
}
