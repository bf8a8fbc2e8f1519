//! The log of an error-scenario harness, which feeds an operator bad arguments and exits 0 whatever happens.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::contents::{Cases, Results};
use super::error::ResultsError;
use super::input::{Lines, pattern};
use super::limits::{MAX_CASES, MAX_FILE};
use crate::model::CaseStatus;

static STARTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[FUZZ_VERIFY\] *case_|== Scenario +[0-9]+ *\|"));
static CHECK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"case_([0-9]+): *expected_code=([^,]*), *actual_code=([^,]*), *expected_name=([^,]*), *match=(YES|NO)")
});
static SCENARIO: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"== Scenario +([0-9]+) *\| *ret=(\S*) *\| *(\w+) *\|(?: *EZ:(\S*) *\|)?(.*)"));

/// All that was printed of one scenario. It may be printed again, and then a failure stands.
#[derive(Default)]
struct Scenario {
    description: String,
    class: String,
    checked: bool,
    failure: Option<String>,
    /// Whether its error message gives a hint; nothing when the call returned no error.
    hint: Option<bool>,
    error_message: String,
}

pub(super) fn recognises(line: &str) -> bool {
    STARTS.is_match(line)
}

pub(super) fn read(mut lines: Lines) -> Result<Results, ResultsError> {
    let mut scenarios = BTreeMap::<u64, Scenario>::new();
    let mut current = None;
    let mut bytes = 0;
    while let Some(line) = lines.next()? {
        if let Some(scenario) = current.and_then(|number| scenarios.get_mut(&number))
            && let Some((_, message)) = line.split_once("aclnn error msg:")
        {
            scenario.error_message = message.replace("(no aclnn error msg)", "").trim().to_owned();
        } else if !recognises(line) {
            continue;
        } else if line.contains("BASE_INVALID") {
            return Err(ResultsError::Void(format!("the baseline is invalid, so no scenario counts: {}", line.trim())));
        } else {
            current = note(line, &mut scenarios);
        }
        bytes += line.len() as u64;
        if current.is_none() {
            return Err(lines.malformed("a scenario's line is cut short or garbled"));
        }
        if bytes > MAX_FILE || scenarios.len() > MAX_CASES {
            return Err(ResultsError::TooLarge);
        }
    }
    let mut cases = Cases::default();
    for (number, scenario) in &scenarios {
        let name = format!("case_{number}");
        let unchecked = (!scenario.checked && scenario.class != "BASE_CHECK_OK").then_some("its code was not checked");
        match scenario.failure.as_deref().or(unchecked) {
            None => {
                cases.push(&name, CaseStatus::Passed, "")?;
            }
            Some(failure) => {
                cases.push(&name, CaseStatus::Failed, failure)?;
                cases.explain(format!("{}: {}", scenario.class, scenario.description).trim_matches([':', ' ']));
                cases.explain(&scenario.error_message);
            }
        }
    }
    Ok(Results { notes: notes(&scenarios), ..cases.into() })
}

/// Records what a line says of a scenario, and gives that scenario's number.
fn note(line: &str, scenarios: &mut BTreeMap<u64, Scenario>) -> Option<u64> {
    if let Some((_, [number, expected, actual, name, matched])) = CHECK.captures(line).map(|found| found.extract()) {
        let number = number.parse().ok()?;
        let scenario = scenarios.entry(number).or_default();
        scenario.checked = true;
        if matched == "NO" {
            scenario.failure = Some(format!("expected {expected} ({name}), got {actual}"));
        }
        return Some(number);
    }
    let found = SCENARIO.captures(line)?;
    let number = found[1].parse().ok()?;
    let scenario = scenarios.entry(number).or_default();
    scenario.class = found[3].to_owned();
    scenario.description = found[5].trim_matches([' ', '=']).to_owned();
    scenario.hint = found.get(4).filter(|_| &found[2] != "0").map(|hint| hint.as_str() == "PASS");
    if scenario.class == "SETUP_ERROR" {
        scenario.failure = Some("the scenario could not be set up".into());
    }
    Some(number)
}

fn notes(scenarios: &BTreeMap<u64, Scenario>) -> Vec<String> {
    let mut classes = BTreeMap::<&str, usize>::new();
    for scenario in scenarios.values().filter(|scenario| !scenario.class.is_empty()) {
        *classes.entry(&scenario.class).or_default() += 1;
    }
    let classes: Vec<_> = classes.iter().map(|(class, count)| format!("{class} {count}")).collect();
    let hints: Vec<bool> = scenarios.values().filter_map(|scenario| scenario.hint).collect();
    let given = hints.iter().filter(|given| **given).count();
    let errors = hints.len();
    let rate = (100 * given).checked_div(errors);
    let rate = rate.map(|rate| format!("Hint rate: {rate}% ({given} of {errors} error messages give a hint)"));
    (!classes.is_empty()).then(|| format!("Error classes: {}", classes.join(", "))).into_iter().chain(rate).collect()
}
