//! Which test cases a job's history shows to be flaky.

use std::collections::BTreeMap;

use crate::model::{FlakyCase, Inputs, Run};

/// The cases of one job that have both failed and passed on the same inputs, with their rates over `runs`.
///
/// Only failures are stored, so a case has passed where a run came to its end without failing it.
pub fn flaky_cases(runs: &[Run]) -> Vec<FlakyCase> {
    let runs: Vec<_> = runs.iter().filter(|run| run.came_to_its_end).collect();
    let mut failures = BTreeMap::<&str, Vec<&Inputs>>::new();
    for run in &runs {
        for name in &run.failed_cases {
            failures.entry(name).or_default().push(&run.inputs);
        }
    }
    let has_passed =
        |name: &str, inputs: &Inputs| runs.iter().any(|run| run.inputs == *inputs && !run.failed_cases.contains(name));
    failures
        .into_iter()
        .filter(|(name, failed_on)| failed_on.iter().any(|inputs| has_passed(name, inputs)))
        .map(|(name, failed_on)| FlakyCase { name: name.into(), failures: failed_on.len(), runs: runs.len() })
        .collect()
}
