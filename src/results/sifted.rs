//! What is kept of all of a job's result files together, which is bounded however many they are.

use std::collections::{BTreeMap, HashMap};

use super::contents::Results;
use super::disabled::DisabledList;
use super::programs::{Inside, Unfolded, unfold};
use crate::model::{
    Case, CaseId, CaseOutcome, CaseResult, CaseStatus, DisabledTest, Finding, Totals, fills_room_for_cases,
};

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
    /// How many of them there are, with those that `failed` has no room for.
    pub failed_count: usize,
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
    /// The place of each case in `all`.
    places: HashMap<CaseId, usize>,
    name_bytes: usize,
}

impl Sifted {
    /// Adds one file's contents, with the listed failures turned into skips. Its summary becomes a note.
    pub fn add(&mut self, mut results: Results, disabled: &DisabledList) {
        let last_run = results.cases.iter().rfind(|case| case.status != CaseStatus::Skipped);
        self.ends_on_failure |=
            results.has_stopped_early || last_run.is_some_and(|case| case.status == CaseStatus::Failed);
        for (place, case) in results.cases.into_iter().enumerate() {
            let class_length = results.class_lengths.get(place).copied().unwrap_or(0);
            let entry = (case.status != CaseStatus::Skipped).then(|| disabled.find(&case.name, class_length)).flatten();
            self.add_case(case, results.insides.remove(&place), entry);
        }
        self.findings.extend(results.findings);
        self.findings.sort_by_key(|finding| finding.severity);
        self.findings.truncate(MOST_FINDINGS);
        for note in results.summary.into_iter().chain(results.notes) {
            self.note(note);
        }
    }

    fn add_case(&mut self, case: Case, inside: Option<Inside>, entry: Option<&DisabledTest>) {
        if let Some(entry) = entry {
            *self.listed.entry(entry.name.clone()).or_insert(true) &= case.status == CaseStatus::Passed;
        }
        match (case.status, entry) {
            (CaseStatus::Failed, Some(entry)) => return self.excuse(case, entry),
            (CaseStatus::Failed, None) => self.totals.failed += 1,
            (CaseStatus::Passed, _) => self.totals.passed += 1,
            (CaseStatus::Skipped, _) => self.totals.skipped += 1,
        }
        let Unfolded { case, outcome, inner, is_cut } = unfold(case, inside);
        if is_cut && !self.cut_programs.contains(&case.name) {
            if self.cut_programs.len() < MOST_CASES {
                self.cut_programs.push(case.name.clone());
            } else {
                self.is_cut = true;
            }
        }
        for case in inner {
            let outcome = case.status.into();
            self.add_result(case, outcome);
        }
        self.add_result(case, outcome);
    }

    fn excuse(&mut self, case: Case, entry: &DisabledTest) {
        self.totals.skipped += 1;
        if self.has_room_for(&case) {
            self.remember(&case, CaseOutcome::Skipped);
        }
        if self.takes_room(&case, self.excused.len()) {
            self.excused.push((case, entry.reason.clone()));
        }
    }

    fn add_result(&mut self, case: Case, outcome: CaseOutcome) {
        let has_failed = matches!(outcome, CaseOutcome::Failed(_));
        // The first is kept whatever the excused ones have taken, since it explains the failure.
        let is_named = has_failed && (self.failed.is_empty() || self.takes_room(&case, self.failed.len()));
        self.failed_count += usize::from(has_failed);
        if is_named || self.has_room_for(&case) {
            self.remember(&case, outcome);
        }
        if is_named {
            self.failed.push(case);
        }
    }

    /// In `all`. It notes when there is none.
    fn has_room_for(&mut self, case: &Case) -> bool {
        let has_room = !fills_room_for_cases(self.all.len(), self.name_bytes) || self.places.contains_key(&case.id());
        self.is_cut |= !has_room;
        has_room
    }

    /// Of a name that comes twice, a failure stands, and a pass outweighs a skip.
    fn remember(&mut self, case: &Case, outcome: CaseOutcome) {
        let weight = |outcome: &CaseOutcome| match outcome {
            CaseOutcome::Skipped => 0,
            CaseOutcome::Passed => 1,
            CaseOutcome::PassedUnlisted => 2,
            CaseOutcome::FailedInside => 3,
            CaseOutcome::Failed(_) => 4,
        };
        let result = CaseResult { case: case.id(), outcome, millis: case.millis };
        match self.places.get(&result.case).map(|place| &mut self.all[*place]) {
            Some(known) if weight(&result.outcome) > weight(&known.outcome) => *known = result,
            Some(_) => {}
            None => {
                self.name_bytes += case.name.len();
                self.places.insert(case.id(), self.all.len());
                self.all.push(result);
            }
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
