//! What is kept of all of a job's result files together, which is bounded however many they are.

use std::collections::BTreeMap;

use super::contents::Results;
use super::disabled::DisabledList;
use crate::model::{Case, CaseResult, CaseStatus, Finding, Totals};

/// Of failed cases, and of excused ones. The rest are only counted.
const MOST_CASES: usize = 5000;
const MOST_CASE_BYTES: usize = 16 << 20;
const MOST_FINDINGS: usize = 200;
const MOST_NOTES: usize = 200;

#[derive(Default)]
pub struct Sifted {
    pub totals: Totals,
    /// The finest cases that failed: a CTest test gives way to the inner cases that explain it.
    pub failed: Vec<Case>,
    /// Some cases failed that `failed` has no room for.
    pub has_unnamed_failures: bool,
    /// Every case, for its history: CTest tests and their inner cases alike. Failures have no signature yet.
    pub all: Vec<CaseResult>,
    /// There were more cases than `all` has room for.
    pub is_cut: bool,
    /// The CTest tests that ended before all of their inner cases had run.
    pub cut_programs: Vec<String>,
    /// In some file no case ran after the last that failed.
    pub ends_on_failure: bool,
    /// Failed cases that count as skipped, as they were, each with the list's reason.
    pub excused: Vec<(Case, Option<String>)>,
    /// The worst, with the worst first.
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
    /// For each entry of the list whose cases ran, whether they all passed.
    listed: BTreeMap<String, bool>,
    case_bytes: usize,
}

impl Sifted {
    /// Adds one file's contents, with the listed failures turned into skips. Its summary becomes a note.
    pub fn add(&mut self, results: Results, disabled: &DisabledList) {
        let class_lengths = results.class_lengths.into_iter().chain(std::iter::repeat(0));
        for (case, class_length) in results.cases.into_iter().zip(class_lengths) {
            self.add_case(case, class_length, disabled);
        }
        self.findings.extend(results.findings);
        self.findings.sort_by_key(|finding| finding.severity);
        self.findings.truncate(MOST_FINDINGS);
        for note in results.summary.into_iter().chain(results.notes) {
            self.note(note);
        }
    }

    fn add_case(&mut self, case: Case, class_length: usize, disabled: &DisabledList) {
        if case.status == CaseStatus::Skipped {
            self.totals.skipped += 1;
            return;
        }
        let entry = disabled.find(&case.name, class_length);
        if let Some(entry) = entry {
            *self.listed.entry(entry.name.clone()).or_insert(true) &= case.status == CaseStatus::Passed;
        }
        match (case.status, entry) {
            (CaseStatus::Failed, None) => {
                self.totals.failed += 1;
                // The first is kept whatever the excused ones have taken, since it explains the failure.
                if self.failed.is_empty() || self.takes_room(&case, self.failed.len()) {
                    self.failed.push(case);
                }
            }
            (CaseStatus::Failed, Some(entry)) => {
                self.totals.skipped += 1;
                if self.takes_room(&case, self.excused.len()) {
                    self.excused.push((case, entry.reason.clone()));
                }
            }
            _ => self.totals.passed += 1,
        }
    }

    /// False if there is none for it.
    fn takes_room(&mut self, case: &Case, kept: usize) -> bool {
        let bytes = self.case_bytes + case.name.len() + case.message.as_ref().map_or(0, String::len);
        let fits = kept < MOST_CASES && bytes <= MOST_CASE_BYTES;
        if fits {
            self.case_bytes = bytes;
        }
        fits
    }

    pub fn note(&mut self, note: String) {
        if self.notes.len() < MOST_NOTES {
            self.notes.push(note);
        }
    }

    /// The entries of the list that may no longer be needed: their cases ran, and all passed.
    pub fn revived(&self) -> impl Iterator<Item = &str> {
        self.listed.iter().filter(|(_, passed)| **passed).map(|(name, _)| name.as_str())
    }
}
