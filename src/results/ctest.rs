//! What CTest prints on its console, for any number of runs.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::contents::{Cases, Results};
use super::error::ResultsError;
use super::input::{Lines, pattern};
use crate::model::CaseStatus;

/// Repeats of a test, by `--repeat`, have no count in front.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^ *(?:[0-9]+/[0-9]+ )?(?:Test|MemCheck) +#([0-9]+): (.*?) \.*(   Passed|\*\*\*.*?)(?: +[0-9.]+ sec.*)?$")
});
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[0-9]+% tests passed(?:, ([0-9]+) tests? failed)? out of ([0-9]+)"));
static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?: *Start +[0-9]+: |test [0-9]+$)"));

pub(super) fn recognises(line: &str) -> bool {
    line.starts_with("Test project ") || RESULT.is_match(line)
}

pub(super) fn read(mut lines: Lines) -> Result<Results, ResultsError> {
    let mut cases = Cases::default();
    // The tests of the run that has not printed its summary yet, by number and name, with their place in `cases`.
    let mut run = HashMap::<(String, String), usize>::new();
    let mut failed = 0;
    let mut in_output = false;
    while let Some(line) = lines.next()? {
        if let Some((_, [number, name, outcome])) = RESULT.captures(line).map(|found| found.extract()) {
            let outcome = outcome.trim_start_matches(['*', ' ']);
            let status = status(outcome);
            cases.push(name, status, outcome)?;
            failed += usize::from(status == CaseStatus::Failed);
            let last = cases.list.len() - 1;
            let first = *run.entry((number.into(), name.into())).or_insert(last);
            in_output = first == last;
            if first != last {
                // As for CTest itself, the last repeat decides.
                failed -= usize::from(cases.list.swap_remove(first).status == CaseStatus::Failed);
            }
        } else if let Some(summary) = SUMMARY.captures(line) {
            let count = |group| summary.get(group).map_or(0, |count| count.as_str().parse().unwrap_or(usize::MAX));
            if count(1) > failed || count(2) > cases.list.len() {
                return Err(lines.malformed("CTest's summary counts tests whose results are not in this output"));
            }
            run.clear();
            in_output = false;
        } else if line.starts_with("Test project ") && !run.is_empty() && failed == 0 {
            // After a failure this may be that test's own output, and nothing can pass any more.
            break;
        } else if in_output {
            in_output = !START.is_match(line);
            cases.explain(if in_output { line } else { "" });
        }
    }
    if !run.is_empty() {
        return Err(ResultsError::Truncated("a CTest run ends without its summary".into()));
    }
    Ok(cases.into())
}

fn status(outcome: &str) -> CaseStatus {
    match outcome {
        "Passed" => CaseStatus::Passed,
        _ if outcome.starts_with("Skipped") || outcome.starts_with("Not Run (Disabled)") => CaseStatus::Skipped,
        _ => CaseStatus::Failed,
    }
}
