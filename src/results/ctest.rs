//! What CTest prints on its console, for any number of runs.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::contents::{Cases, Results};
use super::error::ResultsError;
use super::input::{Lines, millis, pattern};
use super::limits::append;
use super::programs::{Ending, ProgramOutput};
use crate::model::{CaseStatus, Nesting};

/// Repeats of a test, by `--repeat`, have no count in front. Some signals are named before the stars.
static RESULT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^ *(?:(?<done>[0-9]+)/(?<planned>[0-9]+) )?(?:Test|MemCheck) +#(?<number>[0-9]+): (?<name>.*?) \.*",
        r"(?<outcome>   Passed|\*\*\*.*?|[A-Z][^.*]*\*\*\*Exception:.*?)(?: +(?<seconds>[0-9.]+) sec.*)?$",
    ))
});
static SUMMARY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[0-9]+% tests passed(?:, ([0-9]+) tests? failed)? out of ([0-9]+)"));
static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?: *Start +[0-9]+: |test [0-9]+$)"));

/// How many tests that run at once have their output read.
const MOST_AT_ONCE: usize = 512;

pub(super) fn recognises(line: &str) -> bool {
    line.starts_with("Test project ") || RESULT.is_match(line)
}

/// The line on which a test ends.
pub(super) struct TestResult<'a> {
    number: &'a str,
    pub name: &'a str,
    pub outcome: &'a str,
    millis: Option<u32>,
    /// Whether its run has more tests to come. A repeat does not say.
    is_before_others: Option<bool>,
}

impl<'a> TestResult<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let found = RESULT.captures(line)?;
        let text = |group| found.name(group).map(|text| text.as_str());
        Some(Self {
            number: text("number")?,
            name: text("name")?,
            outcome: text("outcome")?.trim_start_matches(['*', ' ']),
            millis: text("seconds").and_then(millis),
            is_before_others: text("done").map(|done| Some(done) != text("planned")),
        })
    }

    pub fn status(&self) -> CaseStatus {
        match self.outcome {
            "Passed" => CaseStatus::Passed,
            other if other.starts_with("Skipped") || other.starts_with("Not Run (Disabled)") => CaseStatus::Skipped,
            _ => CaseStatus::Failed,
        }
    }
}

pub(super) fn read(mut lines: Lines) -> Result<Results, ResultsError> {
    let mut console = Console::default();
    while let Some(line) = lines.next()? {
        if let Some(result) = TestResult::parse(line) {
            console.end_test(&result)?;
        } else if let Some(summary) = SUMMARY.captures(line) {
            let count = |group| summary.get(group).map_or(0, |count| count.as_str().parse().unwrap_or(usize::MAX));
            if count(1) > console.failed || count(2) > console.cases.list.len() {
                return Err(lines.malformed("CTest's summary counts tests whose results are not in this output"));
            }
            console.end_run();
        } else if line.starts_with("Test project ") && !console.run.is_empty() && console.failed == 0 {
            // After a failure this may be that test's own output, and nothing can pass any more.
            break;
        } else {
            console.add_output(line);
        }
    }
    if !console.run.is_empty() {
        return Err(ResultsError::Truncated("a CTest run ends without its summary".into()));
    }
    Ok(Results { has_stopped_early: console.has_stopped_early, ..console.cases.into() })
}

#[derive(Default)]
struct Console {
    cases: Cases,
    /// The tests of the run that has not printed its summary yet, by number and name, with their place in `cases`.
    run: HashMap<(String, String), usize>,
    failed: usize,
    /// With `-V`, each line of output starts with the number of its test. These have not ended.
    running: HashMap<String, Running>,
    /// With `--output-on-failure`, a test's output follows its result.
    followed: Option<Followed>,
    has_tests_to_come: bool,
    has_stopped_early: bool,
}

struct Running {
    output: ProgramOutput,
    /// Absent while CTest still says how it starts the test.
    text: Option<String>,
}

struct Followed {
    place: usize,
    ending: Ending,
    output: ProgramOutput,
}

impl Console {
    fn end_test(&mut self, result: &TestResult) -> Result<(), ResultsError> {
        self.end_output();
        let status = result.status();
        let ending = Ending::parse(result.outcome);
        let words = if matches!(ending, Ending::Crash(_)) { &ending.heading("") } else { result.outcome };
        let case = self.cases.push(result.name, status, words)?;
        case.nesting = Nesting::Program;
        case.millis = result.millis;
        self.failed += usize::from(status == CaseStatus::Failed);
        self.has_tests_to_come = result.is_before_others.unwrap_or(self.has_tests_to_come);
        let last = self.cases.list.len() - 1;
        let place = *self.run.entry((result.number.into(), result.name.into())).or_insert(last);
        if place != last {
            // As for CTest itself, the last repeat decides.
            self.failed -= usize::from(self.cases.list.swap_remove(place).status == CaseStatus::Failed);
            self.cases.insides.remove(&place);
        }
        if let Some(Running { output, text }) = self.running.remove(result.number) {
            for line in text.unwrap_or_default().lines() {
                self.cases.explain_at(place, line);
            }
            self.cases.look_inside(place, ending, output);
        } else if status == CaseStatus::Failed && self.running.is_empty() {
            self.followed = Some(Followed { place, ending, output: self.cases.new_output() });
        }
        Ok(())
    }

    fn add_output(&mut self, line: &str) {
        if self.followed.is_some() && START.is_match(line) {
            self.end_output();
        } else if let Some(Followed { place, output, .. }) = &mut self.followed {
            output.add_line(line);
            self.cases.explain_at(*place, line);
        } else if let Some((number, line)) = line.split_once(": ") {
            self.add_numbered_output(number, line);
        }
    }

    fn add_numbered_output(&mut self, number: &str, line: &str) {
        let has_room = self.running.len() < MOST_AT_ONCE;
        match self.running.get_mut(number) {
            Some(Running { output, text: Some(text) }) => {
                output.add_line(line);
                append(text, line);
            }
            Some(Running { text, .. }) => *text = line.starts_with("Test timeout computed").then(String::new),
            None if has_room && (line.starts_with("Test command: ") || line.starts_with("MemCheck command: ")) => {
                self.running.insert(number.to_owned(), Running { output: self.cases.new_output(), text: None });
            }
            None => {}
        }
    }

    fn end_output(&mut self) {
        if let Some(Followed { place, ending, output }) = self.followed.take() {
            self.cases.look_inside(place, ending, output);
        }
    }

    fn end_run(&mut self) {
        self.end_output();
        self.has_stopped_early |= self.has_tests_to_come && self.failed > 0;
        self.run.clear();
        self.running.clear();
    }
}
