//! GoogleTest's console output, also where it is repeated or several MPI ranks print it at once.

use std::collections::HashSet;
use std::mem::take;
use std::sync::LazyLock;

use regex::Regex;

use super::listing::{Listing, Room};
use crate::model::{Case, CaseStatus};
use crate::results::input::pattern;
use crate::results::limits::{append, bounded};

/// It may follow output that did not end its line, or the rank that a launcher puts in front.
static MARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\[( RUN      |       OK |  FAILED  |  SKIPPED | DISABLED |  PASSED  |={10}|-{10})\] "));
static COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(Running )?([0-9]+) tests? from "));
static CLOSING_COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r" [0-9]+ (FAILED|DISABLED) TEST"));

/// How a failed check begins, after its place.
const FAILURE: &str = ": Failure\n";
/// More than this can only be garbled output.
const MOST_RUNNING: usize = 4096;
const LONGEST_NAME: usize = 4096;

#[derive(Default)]
pub(super) struct GoogleTest {
    /// A name is here once for each rank that is in that case.
    running: Vec<String>,
    /// What was printed since a case last began or ended.
    output: String,
    /// How many runs have begun and ended, and how many cases they have announced and ended.
    runs_begun: usize,
    runs_ended: usize,
    announced: usize,
    ended: usize,
    /// The skips since the last failed case, while no other case has run. `--gtest_fail_fast` skips all the rest.
    skips_after_failure: Option<Vec<String>>,
    is_repeated: bool,
    has_disagreement: bool,
    has_stray_failure: bool,
}

impl GoogleTest {
    pub fn has_begun(&self) -> bool {
        self.runs_begun + self.runs_ended + self.ended + self.running.len() > 0
    }

    pub fn is_running(&self) -> bool {
        self.runs_begun > self.runs_ended || !self.running.is_empty()
    }

    /// Their ends may be in a part of the output that is missing.
    pub fn forget_running_cases(&mut self) {
        self.running.clear();
        self.output.clear();
    }

    /// Of long output, the part from the first failure on is kept, or else the end.
    pub fn add_output(&mut self, line: &str) {
        if !append(&mut self.output, line) {
            let from_failure =
                self.output.find(FAILURE).map(|at| self.output[..at].rfind('\n').map_or(0, |end| end + 1));
            self.output.drain(..from_failure.unwrap_or(self.output.len()));
            append(&mut self.output, line);
        }
    }

    /// False if the line is not GoogleTest's own.
    pub fn read_mark(&mut self, line: &str, listing: &mut Listing, room: &Room) -> bool {
        let Some(mark) = MARK.find(line) else {
            self.is_repeated |= line.starts_with("Repeating all tests");
            return self.runs_ended > 0 && CLOSING_COUNT.is_match(line);
        };
        if !self.running.is_empty() {
            self.add_output(&line[..mark.start()]);
        }
        let text = line[mark.end()..].trim_end();
        match mark.as_str().trim_matches(['[', ']', ' ']) {
            "RUN" => self.begin(text, listing, room),
            "OK" => self.end(text, CaseStatus::Passed, listing, room),
            "FAILED" => self.end(text, CaseStatus::Failed, listing, room),
            "SKIPPED" => self.end(text, CaseStatus::Skipped, listing, room),
            "DISABLED" => listing.add(Case::plain(text, CaseStatus::Skipped, None), room),
            "==========" => self.count(text, listing),
            _ => {}
        }
        true
    }

    fn count(&mut self, text: &str, listing: &mut Listing) {
        let Some(found) = COUNT.captures(text) else { return };
        let count = found[2].parse().unwrap_or(usize::MAX);
        if found.get(1).is_some() {
            self.runs_begun += 1;
            self.announced = self.announced.saturating_add(count);
        } else {
            self.runs_ended += 1;
            listing.add_to_total(count);
        }
    }

    fn begin(&mut self, name: &str, listing: &mut Listing, room: &Room) {
        if self.running.is_empty() {
            self.set_output_aside(listing);
        }
        let is_overlap = !self.running.is_empty();
        if self.running.len() == MOST_RUNNING || name.len() > LONGEST_NAME || is_overlap && !room.take(name.len()) {
            listing.is_truncated = true;
        } else {
            self.running.push(name.to_owned());
        }
    }

    fn end(&mut self, text: &str, status: CaseStatus, listing: &mut Listing, room: &Room) {
        let timed = text.strip_suffix(" ms)").and_then(|text| text.rsplit_once(" ("));
        let millis = timed.and_then(|(_, millis)| millis.parse().ok());
        let described = timed.map_or(text, |(described, _)| described);
        let name = described.split_once(", where ").map_or(described, |(name, _)| name);
        match self.running.iter().position(|running| running == name) {
            Some(at) => drop(self.running.remove(at)),
            // With `--gtest_brief`, a failed case only ends.
            None if millis.is_some() => {}
            None => return self.has_stray_failure |= text.contains(": SetUpTest"),
        }
        self.ended += 1;
        let is_failed = |status| status == CaseStatus::Failed;
        self.has_disagreement |= listing.status_of(name).is_some_and(|known| is_failed(known) != is_failed(status));
        match (status, &mut self.skips_after_failure) {
            (CaseStatus::Failed, skips) => *skips = Some(Vec::new()),
            (CaseStatus::Passed, skips) => *skips = None,
            (CaseStatus::Skipped, Some(skips)) if !listing.is_truncated => skips.push(name.to_owned()),
            (CaseStatus::Skipped, _) => {}
        }
        // While another rank is in the case, the output may be that rank's failure.
        let output = if is_failed(status) || self.running.is_empty() { take(&mut self.output) } else { String::new() };
        let message = if is_failed(status) { bounded(&output) } else { None };
        listing.add(Case { millis, ..Case::plain(name, status, message) }, room);
    }

    fn set_output_aside(&mut self, listing: &mut Listing) {
        let output = take(&mut self.output);
        if output.contains(FAILURE) && !listing.outside.contains(FAILURE) {
            self.has_stray_failure = true;
            listing.outside.clear();
        }
        for line in output.lines() {
            append(&mut listing.outside, line);
        }
    }

    pub fn finish(mut self, listing: &mut Listing) {
        let has_ended = self.runs_ended > 0 && self.runs_ended >= self.runs_begun;
        let is_in_one_case = self.running.iter().all(|name| *name == self.running[0]);
        match self.running.pop().filter(|_| is_in_one_case && !has_ended) {
            Some(name) => {
                self.has_disagreement |= listing.status_of(&name) == Some(CaseStatus::Passed);
                listing.unfinished = Some(Case::plain(name, CaseStatus::Failed, bounded(&self.output)));
            }
            None => {
                self.set_output_aside(listing);
                listing.fails_otherwise |= !has_ended || self.ended < self.announced;
            }
        }
        listing.fails_otherwise |= self.has_stray_failure || self.has_disagreement && !self.is_repeated;
        listing.has_unnamed |= self.ended < listing.total.unwrap_or(0);
        let skips = self.skips_after_failure.unwrap_or_default();
        // A failure in setting up skips the cases that needed it, and brief output does not show what followed a failure.
        let hides_skips = self.has_stray_failure || listing.has_unnamed && self.ended > 0;
        listing.may_have_stopped = !has_ended || !skips.is_empty() || hides_skips;
        let skips = HashSet::<_>::from_iter(skips);
        listing.cases.retain(|name, case| case.status != CaseStatus::Skipped || !skips.contains(name));
    }
}
