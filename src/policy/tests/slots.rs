//! Who gets the three slots, and the three devices of the pool.

use super::*;

const THREE: &str = "{ name: a }, { name: b }, { name: c }";

fn placed(rounds: &[Round], outages: &[Outage], at: u64) -> String {
    let describe = |(Candidate { round, job }, placement)| match placement {
        Placement::Start(ids) => format!("{round}.{job}{}", String::from_iter(ids.iter().map(|id| format!("@{id}")))),
        Placement::Stuck(why) => format!("stuck: {why}"),
        Placement::Freed => "freed".into(),
        Placement::Impossible(why) => format!("impossible: {why}"),
    };
    Vec::from_iter(place(rounds, &SETTINGS, outages, minute(at)).into_iter().map(describe)).join(" ")
}

#[test]
fn the_round_that_holds_least_goes_next() {
    for (first, second, expected) in [
        ("w w w", "w w w", "1.0 2.0 1.1"),
        ("r r w", "w w w", "2.0"),
        ("w w w", "r w w", "1.0 2.1"),
        ("r r r", "w w w", ""),
        ("w w w", "p p p", "1.0 1.1 1.2"),
    ] {
        assert_eq!(placed(&[round(1, THREE, first), round(2, THREE, second)], &[], 0), expected, "{first}, {second}");
    }
}

#[test]
fn among_equals_the_one_served_longest_ago_goes_next() {
    let mut rounds = [round(1, THREE, "p w w"), round(2, THREE, "p w w"), round(3, THREE, "r r p")];
    for (round, at) in rounds.iter_mut().zip([5, 4]) {
        round.jobs[0].attempts[0].placed_at = Some(minute(at));
    }
    assert_eq!(placed(&rounds, &[], 6), "2.1");
}

#[test]
fn a_control_yields_until_it_has_waited_half_an_hour() {
    let mut rounds = [round(1, THREE, "w - -"), round(2, THREE, "r r w")];
    rounds[0].plan.subject = Subject::Control;
    assert_eq!([29, 30].map(|at| placed(&rounds, &[], at)), ["2.2", "1.0"]);
}

#[test]
fn a_job_that_needs_several_devices_keeps_later_ones_off_them() {
    let small = "{ name: a, device: boards }, { name: b, device: boards }, { name: c }";
    let mut rounds = [round(1, small, "r w w"), round(2, "{ name: all, device: { pool: boards, count: 3 } }", "w")];
    rounds[0].jobs[0].attempts[0].devices = vec!["0".into()];
    assert_eq!(placed(&rounds[..1], &[], 0), "1.1@1 1.2");
    assert_eq!(placed(&rounds, &[], 0), "1.2");
    rounds[0].jobs[0].attempts[0] =
        Attempt { state: AttemptState::Passed, placed_at: Some(minute(0)), ..rounds[0].jobs[0].attempts[0].clone() };
    assert_eq!(placed(&rounds, &[], 1), "2.0@0@1@2 1.2");
}

#[test]
fn a_job_that_cannot_get_its_devices_says_why_and_holds_nobody_up() {
    let unit = Unit::Device { pool: "boards".into(), id: "0".into() };
    let outages = [Outage { unit, kind: OutageKind::Drained, reason: String::new(), at: minute(0) }];
    for (device, expected) in [
        ("{ pool: boards, count: 3 }", "stuck: too few healthy devices in pool boards: 0 is drained"),
        ("{ pool: boards, count: 4 }", "impossible: device pool boards has fewer than 4 devices"),
        ("gone", "impossible: the settings have no device pool gone"),
    ] {
        let jobs = format!("{{ name: a, device: {device} }}, {{ name: b, device: boards }}");
        assert_eq!(placed(&[round(1, &jobs, "w w")], &outages, 0), format!("{expected} 1.1@1"));
    }
}
