//! The page of the test cases: each one's strips, its flake rate and its plot of durations.

use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::with::with;
use crate::model::{AttemptId, Flake, LatestResult, TimedPass, between, brief, moment};
use crate::view::TestHistory;
use crate::web::charts::tenths;
use crate::web::views::TestList;
use crate::web::visit::Visit;

#[derive(Serialize)]
struct Strip {
    side: &'static str,
    /// Oldest first.
    marks: Vec<Mark>,
}

#[derive(Serialize)]
struct Mark {
    attempt: AttemptId,
    passed: bool,
    label: String,
    /// The keyboard stops only at the failures and at the newest result, or a page would have thousands of stops.
    is_stop: bool,
}

#[derive(Serialize)]
struct Plot {
    /// In percent of its width and height.
    points: String,
    label: String,
}

pub fn test_list(visit: &Visit) -> Result<Value> {
    let TestList { tests, next } = TestList::read(visit)?;
    let page = visit.query.page.unwrap_or(1);
    Ok(json!({
        "tests": tests.into_iter().map(row).collect::<Result<Vec<_>>>()?,
        "next": next,
        "previous": (page > 1).then(|| page - 1),
        "page": page.max(1),
        "q": visit.query.q,
        "has_several": visit.backend.visible_repos().len() > 1,
    }))
}

fn row(test: TestHistory) -> Result<Value> {
    let more = json!({
        "strips": [strip("Target", &test.on_target), strip("Pull requests", &test.on_pulls)],
        "flake_rate": test.flake.map(flake_rate),
        "last_failure": test.causes.iter().map(|cause| cause.last_attempt).max(),
        "mean": test.mean_millis.map(duration),
        "plot": plot(&test.durations),
    });
    with(TestHistory { on_target: Vec::new(), on_pulls: Vec::new(), durations: Vec::new(), ..test }, more)
}

fn strip(side: &'static str, newest_first: &[LatestResult]) -> Strip {
    let mark = |(age, result): (usize, &LatestResult)| {
        let outcome = if result.passed { "Passed" } else { "Failed" };
        let pull = result.pull.map(|number| format!(" on #{number}")).unwrap_or_default();
        let time = result.millis.map(|millis| format!(" in {}", duration(millis))).unwrap_or_default();
        Mark {
            attempt: result.attempt,
            passed: result.passed,
            label: format!("{outcome}{pull}{time}, {}", moment(result.ended_at)),
            is_stop: age == 0 || !result.passed,
        }
    };
    Strip { side, marks: newest_first.iter().enumerate().rev().map(mark).collect() }
}

fn flake_rate(Flake { failures, runs, .. }: Flake) -> String {
    format!("{}%", tenths(failures as f64 / runs as f64 * 100.0))
}

fn duration(millis: u32) -> String {
    match millis {
        ..1000 => format!("{millis} ms"),
        1000..60_000 => format!("{} s", tenths(f64::from(millis) / 1000.0)),
        _ => brief(Duration::from_millis(millis.into())),
    }
}

/// It takes two passes to draw a line. The bottom is zero.
fn plot(passes: &[TimedPass]) -> Option<Plot> {
    let [first, .., last] = passes else { return None };
    let longest = passes.iter().map(|pass| pass.millis).max()?;
    let age = |pass: &TimedPass| between(first.ended_at, pass.ended_at).as_secs_f64();
    let point = |pass: &TimedPass| {
        let height = f64::from(pass.millis) / f64::from(longest.max(1));
        format!("{:.1},{:.1}", age(pass) / age(last) * 100.0, height * 100.0)
    };
    let told = |pass: &TimedPass| format!("{} at {}", duration(pass.millis), moment(pass.ended_at));
    Some(Plot {
        points: Vec::from_iter(passes.iter().map(point)).join(" "),
        label: format!("From {} to {}. The top is {}.", told(first), told(last), duration(longest)),
    })
}
