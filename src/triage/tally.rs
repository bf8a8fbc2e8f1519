//! Counts the causes of one log, and tells them from their echoes.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;

use super::rule::Rank;
use super::sighting::{LONGEST_OUTPUT, SightedCause};
use super::{ranking, signature};
use crate::model::{Cause, CauseKind, Signature};

const MOST_PER_KIND: usize = 100;
const MOST_EXPLAINED: usize = 5000;
/// A symptom this many lines after a cause is its consequence.
const SYMPTOM_LINES: u64 = 40;

/// A rule, and one of its patterns.
pub type Source = (usize, usize);

/// The source of a cause that no line states.
const NO_RULE: Source = (usize::MAX, 0);

struct CountedCause {
    cause: Cause,
    rank: Rank,
    counts: Vec<(Source, u64)>,
    is_printed_by_test: bool,
}

impl CountedCause {
    fn add(&mut self, sighting: &SightedCause, source: Source) {
        match self.counts.iter_mut().find(|(known, _)| *known == source) {
            Some((_, count)) => *count += 1,
            None => self.counts.push((source, 1)),
        }
        // A later report of the same fault may be the one that knows its place, and a test knows more than
        // its harness.
        let precision = |cause: &Cause| (cause.line.is_some(), cause.file.is_some());
        let knows_more = sighting.is_printed_by_test && !self.is_printed_by_test;
        if (precision(&sighting.cause), knows_more) > (precision(&self.cause), false) {
            self.cause = Cause { log_line: self.cause.log_line, ..sighting.cause.clone() };
            self.is_printed_by_test = sighting.is_printed_by_test;
        }
    }
}

#[derive(Default)]
pub struct Tally {
    /// In log order.
    entries: IndexMap<Signature, CountedCause>,
    sizes: HashMap<(CauseKind, Rank), usize>,
    /// How many entries have [`Rank::Cause`].
    causes: usize,
    /// Failed tests whose output shows why they failed.
    explained: BTreeSet<Signature>,
    /// Cases that are reported by their sections.
    whole_cases: BTreeSet<Signature>,
    /// The last line with a cause that can explain a test's failure, or a symptom.
    last_explanation: Option<u64>,
    /// The line at which the latest test started. What came before explains nothing in it.
    test_start: u64,
    /// How many cases are causes because they never ended.
    unfinished: usize,
    /// The failed test whose output is being read, and the last line of that.
    open_test: Option<(Signature, u64)>,
}

impl Tally {
    pub fn has_cause(&self) -> bool {
        self.causes > 0
    }

    pub fn is_cause(&self, signature: &Signature) -> bool {
        self.entries.get(signature).is_some_and(|entry| entry.rank == Rank::Cause)
    }

    pub fn unfinished(&self) -> usize {
        self.unfinished
    }

    pub fn start_afresh(&mut self, line: u64) {
        self.test_start = line;
    }

    /// Counts a case that never ended. Its `log_line` is where it started.
    pub fn add_unfinished(&mut self, cause: &Cause) {
        self.unfinished += 1;
        self.count(&SightedCause::plain(cause.clone()), Rank::Cause, NO_RULE, cause.log_line.unwrap_or(0));
    }

    /// Returns how many causes of its kind and rank are known, if this one is new.
    pub fn add(&mut self, sighting: &SightedCause, rank: Rank, source: Source, line: u64) -> Option<usize> {
        let SightedCause { cause, output: (above, below), .. } = sighting;
        let follows = |lines| self.last_explanation.is_some_and(|last| last > self.test_start && line - last <= lines);
        if rank == Rank::Symptom && follows(SYMPTOM_LINES) && !self.entries.contains_key(&cause.signature) {
            // A result file will have that case as crashed.
            if sighting.case.is_some() {
                self.explain(cause.signature.clone());
            }
            return None;
        }
        if follows(*above as u64) {
            self.explain(cause.signature.clone());
        }
        if self.explained.contains(&cause.signature) {
            return None;
        }
        let rank = if rank == Rank::Symptom { Rank::Cause } else { rank };
        if rank == Rank::Cause {
            self.note_cause(cause, line, *below);
        }
        // A result file may name the case without the section that failed.
        if self.whole_cases.len() < MOST_EXPLAINED {
            self.whole_cases.extend(sighting.case.clone().filter(|case| *case != cause.signature));
        }
        self.count(sighting, rank, source, line)
    }

    fn count(&mut self, sighting: &SightedCause, rank: Rank, source: Source, line: u64) -> Option<usize> {
        let cause = &sighting.cause;
        if let Some(entry) = self.entries.get_mut(&cause.signature) {
            entry.add(sighting, source);
            self.causes += usize::from(rank == Rank::Cause && entry.rank != rank);
            entry.rank = entry.rank.max(rank);
            return None;
        }
        let size = self.sizes.entry((cause.kind, rank)).or_default();
        if *size == MOST_PER_KIND {
            return None;
        }
        *size += 1;
        self.causes += usize::from(rank == Rank::Cause);
        let cause = Cause { log_line: Some(line), ..cause.clone() };
        let is_printed_by_test = sighting.is_printed_by_test;
        self.entries.insert(
            cause.signature.clone(),
            CountedCause { cause, rank, counts: vec![(source, 1)], is_printed_by_test },
        );
        Some(*size)
    }

    fn note_cause(&mut self, cause: &Cause, line: u64, output_below: usize) {
        // Tests that fail for reasons of their own complain about the network too.
        if cause.kind != CauseKind::Network {
            if cause.kind != CauseKind::Test {
                self.last_explanation = Some(line);
            }
            // A failed check explains no crash.
            let explains = |test: &Signature| {
                *test != cause.signature && (cause.kind != CauseKind::Test || signature::as_failed_test(test).is_none())
            };
            if let Some((test, _)) = self.open_test.take_if(|(test, end)| line <= *end && explains(test)) {
                self.explain(test);
            }
        }
        if output_below > 0 {
            self.open_test = Some((cause.signature.clone(), line + output_below as u64));
        }
    }

    pub fn explain(&mut self, test: Signature) {
        if self.explained.len() < MOST_EXPLAINED {
            self.remove(&test);
            self.explained.insert(test);
        }
    }

    fn remove(&mut self, signature: &Signature) {
        if let Some(CountedCause { cause, rank, .. }) = self.entries.shift_remove(signature) {
            self.causes -= usize::from(rank == Rank::Cause);
            self.sizes.entry((cause.kind, rank)).and_modify(|size| *size = size.saturating_sub(1));
        }
    }

    /// Whether a test that ends at `line` or later may have printed something that we counted.
    pub fn has_news_near(&self, line: u64) -> bool {
        let first_seen = self.entries.last().and_then(|(_, entry)| entry.cause.log_line);
        first_seen.is_some_and(|seen| line <= seen + LONGEST_OUTPUT as u64)
    }

    /// Forgets what was first seen from `line` on.
    pub fn forget_since(&mut self, line: u64) {
        while let Some((signature, _)) = self.entries.last()
            && self.forget(&signature.clone(), line)
        {}
    }

    /// Forgets a cause if it was first seen from `line` on. A sanitizer fails a run whose tests all pass, so it stays.
    pub fn forget(&mut self, signature: &Signature, line: u64) -> bool {
        let is_harmless = |cause: &Cause| cause.log_line >= Some(line) && cause.kind != CauseKind::Sanitizer;
        let forgets = self.entries.get(signature).is_some_and(|entry| is_harmless(&entry.cause));
        if forgets {
            self.remove(signature);
            self.last_explanation = None;
        }
        forgets
    }

    /// The causes of the best rank that the log has, and the failed tests that they explain.
    pub fn finish(mut self) -> (Vec<Cause>, BTreeSet<Signature>) {
        let reported = self.entries.keys().chain(&self.explained);
        let ended_badly: Vec<_> = reported.filter_map(signature::as_failed_test).collect();
        self.explained.extend(ended_badly);
        self.explained.append(&mut self.whole_cases);
        let best = self.entries.values().map(|entry| entry.rank).max();
        let causes = self.entries.into_values().filter(|entry| Some(entry.rank) == best).map(|entry| {
            let counts = entry.counts.iter().map(|(_, count)| *count);
            // One failed test is reported in several ways: as it ends, in a summary, by the tool around it.
            let reported_again = matches!(entry.cause.kind, CauseKind::Test | CauseKind::Timeout | CauseKind::Crash);
            Cause { count: if reported_again { counts.max().unwrap_or(1) } else { counts.sum() }, ..entry.cause }
        });
        (ranking::merge(causes), self.explained)
    }
}
