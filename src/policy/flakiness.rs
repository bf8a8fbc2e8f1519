//! Which test cases a job's history shows to be flaky.

use std::collections::BTreeSet;

use crate::model::{CaseOutcome, CaseRun, Flake, Side};

/// Whether a case has both failed and passed under one identity.
pub fn is_unsteady(runs: &[CaseRun]) -> bool {
    !unsteady_failures(runs).is_empty()
}

/// How flaky a case is, from its `runs` in one job. Real failures count neither as failures nor as runs: those under
/// inputs on which it never passed, and those of a race that only one pull request has. But a failure on the target
/// that has a flake's cause, and was the only run under its inputs, is that flake.
pub fn flake(runs: &[CaseRun], job_has_run_on_target: bool) -> Option<Flake> {
    let mut failures = unsteady_failures(runs);
    failures.retain(|failure| !is_own_race(failure, runs, job_has_run_on_target));
    let never_tried_again = |run: &&CaseRun| runs.iter().filter(|other| other.inputs == run.inputs).count() == 1;
    let has_its_cause = |run: &&CaseRun| failures.iter().any(|failure| failure.outcome == run.outcome);
    let on_target = runs.iter().filter(|run| run.side == Side::Target);
    let lone_failures = Vec::from_iter(on_target.filter(has_its_cause).filter(never_tried_again));
    failures.extend(lone_failures);
    let last_failure = failures.iter().map(|failure| failure.attempt).max()?;
    let passes = runs.iter().filter(|run| has_passed(run)).count();
    Some(Flake { failures: failures.len(), runs: failures.len() + passes, last_failure })
}

fn has_passed(run: &CaseRun) -> bool {
    run.outcome == CaseOutcome::Passed
}

fn unsteady_failures(runs: &[CaseRun]) -> Vec<&CaseRun> {
    let passed_on = BTreeSet::from_iter(runs.iter().filter(|run| has_passed(run)).map(|run| &run.inputs));
    runs.iter().filter(|run| !has_passed(run) && passed_on.contains(&run.inputs)).collect()
}

/// Whether only this failure's pull request has shown its cause, although others would have: nobody else has the case,
/// or it came back there, and the target has passed often enough to show it twice at that rate.
fn is_own_race(failure: &CaseRun, runs: &[CaseRun], job_has_run_on_target: bool) -> bool {
    let (own, others): (Vec<_>, Vec<_>) = runs.iter().partition(|run| run.side == failure.side);
    if failure.side == Side::Target || others.iter().any(|run| run.outcome == failure.outcome) {
        return false;
    }
    if others.is_empty() {
        return job_has_run_on_target;
    }
    let own_failures = own.iter().filter(|run| run.outcome == failure.outcome).count();
    let target_passes = others.iter().filter(|run| run.side == Side::Target && has_passed(run)).count();
    own_failures >= 2 && target_passes * own_failures >= 2 * own.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{AttemptId, Environment, PullNumber, Signature, Timestamp};

    /// Each word is `INPUTS:OUTCOMES`. Inputs that start with a digit are that pull request's. A dot is a pass, and a
    /// letter a failure with that cause.
    fn counts(history: &str, job_has_run_on_target: bool) -> Option<(usize, usize)> {
        let mut runs = Vec::new();
        for (inputs, outcomes) in history.split(' ').map(|word| word.split_once(':').unwrap()) {
            runs.extend(outcomes.chars().map(|outcome| CaseRun {
                attempt: AttemptId(1),
                workspace: AttemptId(1),
                ended_at: Timestamp::UNIX_EPOCH,
                side: inputs[..1].parse().map_or(Side::Target, |number| Side::Pull(PullNumber(number))),
                inputs: inputs.into(),
                environment: Environment::default(),
                outcome: if outcome == '.' {
                    CaseOutcome::Passed
                } else {
                    CaseOutcome::Failed(Some(Signature(outcome.into())))
                },
            }));
        }
        flake(&runs, job_has_run_on_target).map(|flake| (flake.failures, flake.runs))
    }

    #[test]
    fn real_failures_are_left_out() {
        for (history, expected) in [
            ("t:... u:r v:..", None),
            ("t:.r. 1:r.", Some((2, 5))),
            ("t:.r. 1:xxx 2:r", Some((1, 3))),
            ("t:r u:rr v:x 1:r.", Some((2, 3))),
            ("t:. 1:r.", Some((1, 3))),
            ("t:.......... 1:r.r..r", None),
            ("t:.......... 1:r.r..r 2:r", Some((3, 16))),
            ("t:r......... 1:x.x.x", Some((1, 12))),
            ("1a:r.r 1b:.", None),
        ] {
            assert_eq!(counts(history, true), expected, "{history}");
        }
        assert_eq!(counts("1:r.", false), Some((1, 2)));
    }
}
