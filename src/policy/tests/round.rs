//! Which jobs get an attempt, and what a round's jobs add up to.

use super::*;

const CHAIN: &str = "{ name: a }, { name: b, needs: [a] }";

fn steps(round: &Round) -> String {
    Vec::from_iter(
        next_steps(round).iter().map(|step| format!("{} {}", round.jobs[step.job].card.name, step.state.as_str())),
    )
    .join(", ")
}

#[test]
fn a_job_runs_when_its_needs_are_green_and_is_forgiven_one_mishap_of_each_kind() {
    for (states, expected) in [
        ("- -", "a waiting"),
        ("r -", ""),
        ("p -", "b waiting"),
        ("s -", "b waiting"),
        ("f -", "b blocked"),
        ("b -", "b blocked"),
        ("e -", "a waiting"),
        ("ee -", "b blocked"),
        ("n -", "a waiting"),
        ("nn -", "b blocked"),
        ("en -", "a waiting"),
        ("ene -", "b blocked"),
        ("p p", ""),
    ] {
        assert_eq!(steps(&round(1, CHAIN, states)), expected, "{states}");
    }
}

#[test]
fn a_cancelled_round_starts_nothing() {
    for (states, expected) in [("r -", "b cancelled"), ("e -", "a cancelled, b cancelled"), ("p p", "")] {
        let round = Round { cancelled: Some(CancelReason::Held), ..round(1, CHAIN, states) };
        assert_eq!(steps(&round), expected, "{states}");
    }
}

#[test]
fn an_optional_job_counts_only_where_a_required_one_needs_it() {
    let jobs = "{ name: a, required: false }, { name: b, needs: [a] }, { name: c, required: false }";
    for (states, expected) in [
        ("p p r", Verdict::Passed),
        ("p p f", Verdict::Passed),
        ("s s s", Verdict::NothingToTest),
        ("p n p", Verdict::Running),
        ("f b p", Verdict::Failed),
        ("f - p", Verdict::Failed),
        ("ee - p", Verdict::Running),
        ("p r f", Verdict::Running),
        ("ee b p", Verdict::Errored),
        ("b b f", Verdict::Blocked),
    ] {
        assert_eq!(of_jobs(&round(1, jobs, states)), expected, "{states}");
    }
}
