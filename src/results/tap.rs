//! The Test Anything Protocol, for any number of streams. An indented subtest counts through its parent.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;

use super::contents::{Cases, Results};
use super::error::ResultsError;
use super::input::{Lines, pattern};
use crate::model::{CaseStatus, millis_of};

static PLAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^1\.\.([0-9]+)\s*(?:#.*)?$"));
static POINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(not ok|ok)(?:\s+([0-9]+))?(\s.*)?$"));
static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\s#\s*(skip(?:ped)?|todo)\b:?(.*)"));
/// After a test's name, or among its diagnostics.
static DURATION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r" +# time=([0-9.]+)(m?s)$|^ {1,2}duration_ms: ([0-9.]+)$"));

pub(super) fn recognises(line: &str) -> bool {
    line.starts_with("TAP version ") || PLAN.is_match(line) || POINT.captures(line).is_some_and(|p| p.get(2).is_some())
}

/// The output of one test program.
#[derive(Default)]
struct Stream {
    planned: Option<usize>,
    numbers: HashSet<usize>,
}

impl Stream {
    /// Checks that the plan was met, and begins the next stream.
    fn close(&mut self) -> Result<(), ResultsError> {
        let Self { planned, numbers } = std::mem::take(self);
        let ran = numbers.len();
        match planned {
            None if ran > 0 => Err(ResultsError::Truncated(format!("{ran} tests are in no plan (1..N)"))),
            Some(planned) if ran < planned => {
                Err(ResultsError::Truncated(format!("{ran} of {planned} planned tests ran")))
            }
            Some(planned) if numbers.iter().any(|number| !(1..=planned).contains(number)) => {
                Err(ResultsError::Malformed(format!("tests ran that are not in the plan 1..{planned}")))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn read(mut lines: Lines) -> Result<Results, ResultsError> {
    let mut cases = Cases::default();
    let mut stream = Stream::default();
    // Catch2 prints a line for each assertion, and names its test case in a comment before it.
    let mut catch2_case = None::<String>;
    let mut in_diagnostics = false;
    while let Some(line) = lines.next()? {
        if let Some(point) = POINT.captures(line) {
            let number = point.get(2).map_or(stream.numbers.len() + 1, |number| number.as_str().parse().unwrap_or(0));
            let rest = point.get(3).map_or("", |rest| rest.as_str());
            let (rest, millis) = without_duration(rest);
            let (status, description, reason) = outcome(&point[1] == "ok", rest);
            let case = match &catch2_case {
                Some(name) => cases.push(name, status, reason.unwrap_or(&description))?,
                None if description.is_empty() => {
                    cases.push(&format!("test {number}"), status, reason.unwrap_or(""))?
                }
                None => cases.push(&description, status, reason.unwrap_or(""))?,
            };
            case.millis = millis;
            if !stream.numbers.insert(number) {
                return Err(lines.malformed(&format!("test {number} is reported twice, or a plan (1..N) is missing")));
            }
            if stream.planned == Some(stream.numbers.len()) {
                stream.close()?;
            }
            in_diagnostics = true;
        } else if let Some(plan) = PLAN.captures(line) {
            if stream.planned.is_some() {
                stream.close()?;
            }
            stream.planned = Some(plan[1].parse().unwrap_or(usize::MAX));
            if !stream.numbers.is_empty() || stream.planned == Some(0) {
                stream.close()?;
            }
            catch2_case = None;
            in_diagnostics = false;
        } else if line.trim_start().get(..9).is_some_and(|start| start.eq_ignore_ascii_case("Bail out!")) {
            return Err(ResultsError::Void(format!("the tests gave up: {}", line.trim())));
        } else if line.starts_with("# rng-seed: ") || (catch2_case.is_some() && line.starts_with("# ")) {
            catch2_case = Some(line[2..].trim().to_owned());
        } else {
            in_diagnostics &= line.is_empty() || (line.starts_with(['#', ' ', '\t']) && !line.contains("# Subtest"));
            if in_diagnostics
                && let Some(case) = cases.list.last_mut()
                && let ("", Some(millis)) = without_duration(line)
            {
                case.millis = Some(millis);
            } else if in_diagnostics && !matches!(line.trim(), "---" | "...") {
                cases.explain(line.trim_start_matches('#').trim_start());
            }
        }
    }
    stream.close()?;
    Ok(cases.into())
}

fn without_duration(text: &str) -> (&str, Option<u32>) {
    let Some(found) = DURATION.captures(text) else { return (text, None) };
    let number = found.get(1).or(found.get(3)).and_then(|number| number.as_str().parse::<f64>().ok());
    let per_second = if found.get(2).is_some_and(|unit| unit.as_str() == "s") { 1. } else { 1000. };
    (&text[..text.len() - found[0].len()], number.and_then(|number| millis_of(number / per_second)))
}

/// The status, description and directive's reason in what follows a test's number.
fn outcome(ok: bool, rest: &str) -> (CaseStatus, String, Option<&str>) {
    let directive = DIRECTIVE.captures(rest).map(|found| found.extract());
    let description = &rest[..rest.len() - directive.map_or(0, |(whole, _)| whole.len())];
    let status = match directive {
        Some((_, [word, _])) if !ok || !word.eq_ignore_ascii_case("todo") => CaseStatus::Skipped,
        _ if ok => CaseStatus::Passed,
        _ => CaseStatus::Failed,
    };
    let description = description.trim();
    let description = description.strip_prefix("- ").unwrap_or(if description == "-" { "" } else { description });
    (status, description.replace(r"\#", "#"), directive.map(|(_, [_, reason])| reason))
}
