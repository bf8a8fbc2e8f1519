//! The console output of Catch2 2 and 3. It names the cases that fail or are skipped, and with `--durations` the rest.

use std::collections::VecDeque;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use super::listing::{Listing, Room};
use crate::model::{Case, CaseStatus};
use crate::results::input::{millis, pattern};
use crate::results::limits::{append, bounded};

static DURATION: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]+\.[0-9]{3}) s: (.+)$"));
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:No tests ran$|All tests passed \(.* in ([0-9]+) test cases?\)|test cases: +([0-9]+))")
});
static FAILED_COUNT: LazyLock<Regex> = LazyLock::new(|| pattern(r"([0-9]+) failed *(?:\||$)"));

/// A heading is known only by its last line, so this many lines are held back.
const LONGEST_HEADING: usize = 24;

#[derive(Default)]
pub(super) struct Catch2 {
    /// From its banner, which comes before the first heading, until its summary.
    is_reporting: bool,
    follows_double_rule: bool,
    held: VecDeque<String>,
    /// What is printed under the headings of each case, by its name.
    reports: IndexMap<String, Report>,
    /// The report that the held lines belong to.
    current: Option<usize>,
    /// Of cases and sections, which look alike.
    durations: IndexMap<String, u32>,
    last_timed: String,
    /// By its summary.
    failed: Option<usize>,
}

#[derive(Default)]
struct Report {
    text: String,
    has_failed: bool,
    is_skipped: bool,
    is_fatal: bool,
    /// Its name was wrapped at a place that may or may not have had a space.
    is_name_doubtful: bool,
}

impl Catch2 {
    pub fn has_begun(&self) -> bool {
        self.is_reporting || self.failed.is_some()
    }

    pub fn has_failures(&self) -> bool {
        self.is_reporting || self.failed > Some(0)
    }

    /// False if the line is not known to be Catch2's.
    pub fn read(&mut self, line: &str, listing: &mut Listing, room: &Room) -> bool {
        let follows_double_rule = std::mem::replace(&mut self.follows_double_rule, is_rule(line, '='));
        if follows_double_rule && let Some(summary) = SUMMARY.captures(line) {
            self.end_report(listing, room);
            self.is_reporting = false;
            let number = |digits: &str| digits.parse().unwrap_or(usize::MAX);
            listing.add_to_total(summary.get(1).or(summary.get(2)).map_or(0, |total| number(total.as_str())));
            let failed = FAILED_COUNT.captures(line).map_or(0, |failed| number(&failed[1]));
            self.failed = Some(self.failed.unwrap_or(0).saturating_add(failed));
        } else if line.contains(" s: ")
            && let Some((_, [seconds, name])) = DURATION.captures(line).map(|found| found.extract())
        {
            self.end_report(listing, room);
            if room.take(name.len()) {
                let sum = self.durations.entry(name.to_owned()).or_default();
                *sum = sum.saturating_add(millis(seconds).unwrap_or(0));
            }
            name.clone_into(&mut self.last_timed);
        } else if line.ends_with(" host application.") && line.contains(" is a Catch") {
            self.is_reporting = true;
        } else if !self.is_reporting {
            return self.failed.is_some() && line.starts_with("assertions: ");
        } else if is_rule(line, '.')
            && let Some((name, is_name_doubtful)) = self.take_heading()
        {
            self.end_report(listing, room);
            listing.is_truncated |= !room.take(name.len());
            if !listing.is_truncated || self.reports.contains_key(&name) {
                let entry = self.reports.entry(name);
                self.current = Some(entry.index());
                entry.or_insert(Report { is_name_doubtful, ..Report::default() });
            }
        } else if !self.follows_double_rule {
            self.held.push_back(line.to_owned());
            self.release(LONGEST_HEADING, listing, room);
        }
        true
    }

    /// A heading is a rule, the case's name, its sections indented by two, another rule, and the case's place.
    fn take_heading(&mut self) -> Option<(String, bool)> {
        let mut rules = (0..self.held.len()).rev().filter(|at| is_rule(&self.held[*at], '-'));
        let below = rules.next()?;
        let above = rules.next()?;
        let is_section = |line: &&String| line.len() - line.trim_start().len() == 2;
        let mut parts = self.held.range(above + 1..below).take_while(|line| !is_section(line)).map(|line| line.trim());
        let mut name = parts.next()?.to_owned();
        let mut is_doubtful = false;
        for part in parts {
            // A name is wrapped at a space, after a closing sign or before an opening one.
            let is_at_sign =
                name.ends_with(|c| "])}>.,:;*+-=&/\\".contains(c)) || part.starts_with(['[', '(', '{', '<', '|']);
            is_doubtful |= is_at_sign;
            if !name.ends_with(['/', '\\', '.']) && !name.ends_with("::") {
                name.push(' ');
            }
            name.push_str(part);
        }
        self.held.truncate(above);
        Some((name, is_doubtful))
    }

    /// Gives all but the last `kept` of the held lines to the current report.
    fn release(&mut self, kept: usize, listing: &mut Listing, room: &Room) {
        for line in self.held.drain(..self.held.len().saturating_sub(kept)) {
            let Some(report) = self.current.map(|at| &mut self.reports[at]) else { continue };
            report.has_failed |= line.trim_end().ends_with(": FAILED:");
            report.is_skipped |= line.trim_end().ends_with(": SKIPPED:");
            report.is_fatal |= line.starts_with("due to a fatal error condition");
            if report.has_failed && append(&mut report.text, &line) && !room.take(line.len()) {
                listing.is_truncated = true;
                self.current = None;
            }
        }
    }

    fn end_report(&mut self, listing: &mut Listing, room: &Room) {
        self.release(0, listing, room);
        self.current = None;
    }

    pub fn finish(mut self, listing: &mut Listing, room: &Room) {
        self.end_report(listing, room);
        let has_ended = !self.is_reporting;
        let reported = self.reports.values().filter(|report| report.has_failed).count();
        let counted = self.failed.filter(|_| has_ended).unwrap_or(reported);
        // A failure that `[!mayfail]` allows is printed like any other, and only the summary leaves it out.
        let are_failures_known = counted >= reported || counted == 0;
        listing.fails_otherwise |= !has_ended || counted != reported;
        let are_all_timed = listing.total == Some(self.durations.len());
        let unspaced = |name: &str| name.replace(' ', "");
        let timed_names = IndexMap::<_, _>::from_iter(self.durations.keys().map(|name| (unspaced(name), name)));
        for (wrapped, report) in self.reports {
            let whole = timed_names.get(&unspaced(&wrapped)).filter(|_| report.is_name_doubtful);
            listing.fails_otherwise |= report.has_failed && report.is_name_doubtful && whole.is_none();
            let name = whole.map_or(wrapped, |name| (*name).clone());
            let status = match (report.has_failed, report.is_skipped) {
                (true, _) if !are_failures_known && !report.is_fatal => continue,
                (true, _) if counted > 0 => CaseStatus::Failed,
                (true, _) | (_, true) => CaseStatus::Skipped,
                (false, false) => CaseStatus::Passed,
            };
            let case =
                Case { millis: self.durations.get(&name).copied(), ..Case::plain(name, status, bounded(&report.text)) };
            if report.is_fatal {
                listing.unfinished = Some(case);
            } else {
                listing.add(case, room);
            }
        }
        for (name, millis) in self.durations.iter().filter(|_| are_all_timed && are_failures_known) {
            if listing.status_of(name).is_none() {
                listing.add(Case { millis: Some(*millis), ..Case::plain(name, CaseStatus::Passed, None) }, room);
            }
        }
        listing.has_unnamed = listing.total != Some(listing.cases.len());
        // `--abort` leaves no sign, so only a later case's duration shows that it went on after its failures.
        let has_gone_on =
            !self.last_timed.is_empty() && listing.status_of(&self.last_timed) != Some(CaseStatus::Failed);
        listing.may_have_stopped =
            !has_ended || listing.unfinished.is_some() || counted > 0 && !(has_gone_on && are_failures_known);
    }
}

/// They span the console, which is 80 columns wide unless Catch2 was built otherwise.
fn is_rule(line: &str, sign: char) -> bool {
    line.len() >= 79 && line.chars().all(|c| c == sign)
}
