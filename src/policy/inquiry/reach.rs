//! Whether a step that failed is certain to have done all its work.

use crate::config::Job;
use crate::model::{AttemptReport, Cause, CauseKind};

/// How harnesses are told to stop at a failure.
const STOP_OPTIONS: [&str; 9] = [
    "--stop-on-failure",
    "--gtest_fail_fast",
    "--gtest_break_on_failure",
    "--exitfirst",
    "--maxfail",
    "--fail-fast",
    "--failfast",
    "--abort",
    "--max-failures",
];

/// What the runner has found out about the end of a run in which cases failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunEnding {
    /// Every step exited with 0, and only the results fail the job.
    AllStepsRan,
    /// The command that failed was the last of its step, and wrote the results that have failures.
    LastCommandFailedCases,
    #[default]
    Uncertain,
}

/// `case_causes` are those of the report's failed cases.
pub fn is_step_done(job: &Job, ending: RunEnding, report: &AttemptReport, case_causes: &[Cause]) -> bool {
    // A report of a sanitizer, say, may have failed the command too, and need not come back with the failed cases.
    let is_stray = |cause: &Cause| {
        let may_be_an_echo = matches!(cause.kind, CauseKind::Test | CauseKind::Assertion | CauseKind::Other);
        !may_be_an_echo && case_causes.iter().all(|case| case.kind != cause.kind)
    };
    ending != RunEnding::Uncertain && !stops_at_a_failure(job) && !report.causes.iter().any(is_stray)
}

fn stops_at_a_failure(job: &Job) -> bool {
    let has_option = |line: &str| {
        let mut words = line.split_whitespace();
        STOP_OPTIONS.iter().any(|option| line.contains(option)) || line.contains("pytest") && words.any(|it| it == "-x")
    };
    job.steps.iter().map(|step| &step.run).chain(job.env.values()).flat_map(|text| text.lines()).any(has_option)
}
