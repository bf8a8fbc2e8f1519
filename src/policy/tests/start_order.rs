//! The order in which a round's jobs start, by their history.

use super::*;

/// Each outcome is a job, a pull request, whether it failed, and its seconds. The round is of pull request 1.
fn order(jobs: &str, history: &[(&str, u64, bool, u64)]) -> String {
    let outcome = |&(job, pull, has_failed, seconds): &(&str, u64, bool, u64)| JobOutcome {
        job: job.into(),
        pull: Some(PullNumber(pull)),
        has_failed,
        took: Duration::from_secs(seconds),
    };
    let parsed = parse(jobs);
    let mut round = round(1, jobs, "w w w");
    let mut planned = JobSelection::plain(&round.plan, &SETTINGS, minute(0)).select(&Vec::from_iter(&parsed));
    prioritise(&mut planned, &Vec::from_iter(history.iter().map(outcome)), Some(PullNumber(1)));
    round.jobs.iter_mut().zip(planned).for_each(|(job, planned)| job.card = planned.card);
    let started = place([&round], &SETTINGS, &[], minute(0));
    started.iter().map(|(candidate, _)| round.jobs[candidate.job].card.name.as_str()).collect()
}

const THREE: &str = "{ name: a }, { name: b }, { name: c }";

#[test]
fn the_likeliest_to_fail_soonest_starts_first() {
    assert_eq!(order(THREE, &[]), "abc");
    assert_eq!(order(THREE, &[("a", 2, false, 900), ("c", 2, false, 1)]), "abc");
    assert_eq!(order(THREE, &[("b", 2, true, 60), ("b", 3, false, 60), ("c", 2, true, 60)]), "cba");
    assert_eq!(order(THREE, &[("b", 2, true, 10), ("b", 3, false, 900), ("c", 2, true, 60)]), "bca");
}

#[test]
fn a_pull_requests_own_failure_comes_first_until_it_has_passed() {
    assert_eq!(order(THREE, &[("b", 2, true, 1), ("c", 1, true, 900)]), "cba");
    assert_eq!(order(THREE, &[("b", 2, true, 1), ("c", 1, true, 900), ("c", 1, false, 900)]), "bca");
}

#[test]
fn a_need_inherits_and_an_optional_job_turns_nothing_red() {
    assert_eq!(
        order("{ name: a }, { name: b }, { name: c, needs: [b] }", &[("a", 2, true, 9), ("c", 2, true, 1)]),
        "bca"
    );
    assert_eq!(order("{ name: a }, { name: b }, { name: c, required: false }", &[("c", 1, true, 1)]), "abc");
}
