//! Which cases a pull request drops, newly skips and adds.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{CaseId, CaseOutcome, CaseResult, JobName, Nesting, Sha, SomeCases, SuiteChange};

const MOST_NAMED: usize = 20;

/// Whether a case that a run lacks is known to be gone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completeness {
    Whole,
    /// It failed, so it may have stopped before some cases, or skipped them for that reason.
    MayBeCut,
}

/// How the cases `after` a change differ from those of a pass on `baseline`, if they do. It names no job yet.
pub fn suite_change(
    baseline: &Sha,
    before: &[CaseResult],
    after: &[CaseResult],
    completeness: Completeness,
) -> Option<SuiteChange> {
    let before = Suite::of(before);
    let after = Suite::of(after);
    let mut dropped = Vec::new();
    let mut newly_skipped = Vec::new();
    for case in before.finest_that_ran().filter(|_| completeness == Completeness::Whole) {
        match after.presence(case) {
            Presence::Absent => dropped.push(case),
            Presence::Skipped => newly_skipped.push(case),
            Presence::Ran | Presence::Unknown => {}
        }
    }
    let added = after.finest_that_ran().filter(|case| before.presence(case) == Presence::Absent).count() as u64;
    let is_changed = added > 0 || !dropped.is_empty() || !newly_skipped.is_empty();
    is_changed.then(|| SuiteChange {
        jobs: Vec::new(),
        baseline: baseline.clone(),
        dropped: some_cases(&dropped),
        newly_skipped: some_cases(&newly_skipped),
        added,
    })
}

/// Names each change once, with all the jobs that have it.
pub fn grouped_suite_changes(changes: Vec<(JobName, SuiteChange)>) -> Vec<SuiteChange> {
    let mut groups = Vec::<(SuiteChange, Vec<JobName>)>::new();
    for (job, change) in changes {
        match groups.iter_mut().find(|(known, _)| *known == change) {
            Some((_, jobs)) => jobs.push(job),
            None => groups.push((change, vec![job])),
        }
    }
    groups.into_iter().map(|(change, jobs)| SuiteChange { jobs, ..change }).collect()
}

fn some_cases(cases: &[&CaseId]) -> SomeCases {
    SomeCases { count: cases.len() as u64, first: cases.iter().take(MOST_NAMED).copied().cloned().collect() }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    Ran,
    Skipped,
    Absent,
    /// Its CTest test ran, and does not list its inner cases.
    Unknown,
}

struct Suite<'a> {
    outcomes: BTreeMap<&'a CaseId, &'a CaseOutcome>,
    /// The CTest tests that list inner cases.
    listing: BTreeSet<&'a str>,
    /// GoogleTest disables a case by renaming it. These are the skipped ones, under their former names.
    disabled: BTreeSet<CaseId>,
}

impl<'a> Suite<'a> {
    fn of(results: &'a [CaseResult]) -> Self {
        let is_disabled =
            |result: &&CaseResult| result.outcome == CaseOutcome::Skipped && result.case.name.contains("DISABLED_");
        let enabled =
            |result: &CaseResult| CaseId { name: result.case.name.replace("DISABLED_", ""), ..result.case.clone() };
        Self {
            outcomes: results.iter().map(|result| (&result.case, &result.outcome)).collect(),
            listing: results.iter().filter_map(|result| result.case.within()).collect(),
            disabled: results.iter().filter(is_disabled).map(enabled).collect(),
        }
    }

    fn lists_all_of(&self, program: &str) -> bool {
        self.listing.contains(program)
            && self.outcomes.get(&CaseId::program(program)) != Some(&&CaseOutcome::PassedUnlisted)
    }

    /// A CTest test stands for its inner cases unless it lists them all.
    fn finest_that_ran(&self) -> impl Iterator<Item = &'a CaseId> {
        let ran = self.outcomes.iter().filter(|(_, outcome)| ***outcome != CaseOutcome::Skipped).map(|(case, _)| *case);
        ran.filter(|case| match &case.nesting {
            Nesting::Plain => true,
            Nesting::Program => !self.lists_all_of(&case.name),
            Nesting::Inside(program) => self.lists_all_of(program),
        })
    }

    fn presence(&self, case: &CaseId) -> Presence {
        match (self.outcomes.get(case), case.within()) {
            (Some(CaseOutcome::Skipped), _) => Presence::Skipped,
            (Some(_), _) => Presence::Ran,
            (None, _) if self.disabled.contains(case) => Presence::Skipped,
            (None, Some(program)) if !self.lists_all_of(program) => match self.presence(&CaseId::program(program)) {
                Presence::Ran => Presence::Unknown,
                as_its_program => as_its_program,
            },
            (None, _) => Presence::Absent,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a case: `unit/` a CTest test, `unit/a` one inside it. `-` is a skip, `?` an unlisted pass.
    fn results(words: &str) -> Vec<CaseResult> {
        let result = |word: &str| {
            let outcome = match word.chars().last() {
                Some('-') => CaseOutcome::Skipped,
                Some('?') => CaseOutcome::PassedUnlisted,
                _ => CaseOutcome::Passed,
            };
            let word = word.trim_end_matches(['-', '?']);
            let case = match word.split_once('/') {
                Some((program, "")) => CaseId::program(program),
                Some((program, name)) => CaseId { name: name.into(), nesting: Nesting::Inside(program.into()) },
                None => CaseId { name: word.into(), nesting: Nesting::Plain },
            };
            CaseResult { case, outcome, millis: None }
        };
        words.split_whitespace().map(result).collect()
    }

    fn change(before: &str, after: &str, completeness: Completeness) -> Option<SuiteChange> {
        suite_change(&"a".repeat(40).parse().unwrap(), &results(before), &results(after), completeness)
    }

    #[test]
    fn only_what_both_runs_show_is_said() {
        for (before, after, expected) in [
            ("a b c", "a b c", None),
            ("a b c", "a b- d e", Some(("c", "b", 2))),
            ("a b-", "a c-", None),
            ("a b-", "a b", None),
            ("s.a s.b", "s.a s.DISABLED_b-", Some(("", "s.b", 0))),
            ("u/ u/a u/b", "u/ u/a u/c", Some(("b", "", 1))),
            ("u/ u/a u/b", "u/? u/a", None),
            ("u/? u/a", "u/ u/b u/c", None),
            ("u/? u/a", "u/? u/b", None),
            ("x u/ u/a u/b", "x", Some(("a b", "", 0))),
            ("x u/? u/a", "x", Some(("u", "", 0))),
            ("u/ u/a u/b", "u/-", Some(("", "a b", 0))),
            ("x", "x u/ u/a u/b v/? v/a", Some(("", "", 3))),
        ] {
            let names = |cases: SomeCases| Vec::from_iter(cases.first.into_iter().map(|case| case.name)).join(" ");
            let found = change(before, after, Completeness::Whole)
                .map(|it| (names(it.dropped), names(it.newly_skipped), it.added));
            let expected = expected.map(|(dropped, skipped, added)| (dropped.into(), skipped.into(), added));
            assert_eq!(found, expected, "{before} to {after}");
        }
    }

    #[test]
    fn a_run_that_may_be_cut_only_adds() {
        assert_eq!(change("a b c", "a b-", Completeness::MayBeCut), None);
        assert_eq!(change("a b c", "a d", Completeness::MayBeCut).map(|it| (it.dropped.count, it.added)), Some((0, 1)));
    }
}
