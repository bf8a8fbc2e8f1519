//! From a CTest test and its listing to the finest cases. What its inner cases do not wholly explain stays its own.

use super::ending::Ending;
use super::listing::Listing;
use crate::model::{Case, CaseOutcome, CaseStatus, Nesting};
use crate::results::limits::bounded;

/// All that is known of a CTest test but its name and status.
#[derive(Debug, PartialEq, Eq)]
pub struct Inside {
    pub ending: Ending,
    pub listing: Listing,
}

pub struct Unfolded {
    /// It is a failed case itself only if its `outcome` is `Failed`.
    pub case: Case,
    pub outcome: CaseOutcome,
    pub inner: Vec<Case>,
    /// It may not have run all its inner cases.
    pub is_cut: bool,
}

/// For a case of any format. Only a CTest test has an `inside`, and only if its output shows a harness.
pub fn unfold(case: Case, inside: Option<Inside>) -> Unfolded {
    let outcome = match (case.status, inside) {
        (CaseStatus::Passed, Some(Inside { listing, .. })) => return merge_namesake(unfold_pass(case, listing)),
        (CaseStatus::Failed, Some(Inside { ending, listing })) => {
            return merge_namesake(unfold_failure(case, &ending, listing));
        }
        (CaseStatus::Passed, None) if case.nesting == Nesting::Program => CaseOutcome::PassedUnlisted,
        (status, _) => status.into(),
    };
    Unfolded { case, outcome, inner: Vec::new(), is_cut: false }
}

fn nested_in(program: &Case, cases: impl IntoIterator<Item = Case>) -> Vec<Case> {
    let nesting = Nesting::Inside(program.name.as_str().into());
    cases.into_iter().map(|case| Case { nesting: nesting.clone(), ..case }).collect()
}

fn unfold_pass(case: Case, listing: Listing) -> Unfolded {
    // Truncation alone is no sign that a program which passed has left early.
    let is_cut = listing.may_have_stopped && !listing.is_truncated;
    let outcome = match listing.total {
        Some(0) if !listing.is_truncated => CaseOutcome::Skipped,
        _ if (listing.is_truncated || listing.has_unnamed) && !is_cut => CaseOutcome::PassedUnlisted,
        _ => CaseOutcome::Passed,
    };
    // CTest has allowed these failures, as for `WILL_FAIL`, so they are neither failures nor passes.
    let allow = |case: Case| match case.status {
        CaseStatus::Failed => Case { status: CaseStatus::Skipped, ..case },
        _ => case,
    };
    let inner = nested_in(&case, listing.cases.into_values().map(allow));
    Unfolded { case, outcome, inner, is_cut }
}

fn unfold_failure(mut case: Case, ending: &Ending, mut listing: Listing) -> Unfolded {
    let is_ending_explained = listing.unfinished.is_some() || ending.follows_from_a_failed_case();
    if let Some(unfinished) = listing.unfinished {
        let message = format!("{}\n{}", ending.of_unfinished_case(), unfinished.message.as_deref().unwrap_or(""));
        listing.cases.insert(unfinished.name.clone(), Case { message: bounded(&message), ..unfinished });
    }
    let inner = nested_in(&case, listing.cases.into_values());
    let has_failed_inside = inner.iter().any(|case| case.status == CaseStatus::Failed);
    let is_explained = has_failed_inside && is_ending_explained && !listing.fails_otherwise && !listing.is_truncated;
    // Its whole output would give it the cause of its inner cases, or may be cut before its own.
    if has_failed_inside || listing.outside.contains(": Failure\n") {
        case.message = bounded(&ending.heading(&listing.outside));
    }
    let is_cut = listing.may_have_stopped || listing.is_truncated;
    let outcome = if is_explained { CaseOutcome::FailedInside } else { CaseOutcome::Failed(None) };
    Unfolded { case, outcome, inner, is_cut }
}

/// `gtest_discover_tests` and `catch_discover_tests` make a CTest test of each case, and those two are one.
fn merge_namesake(mut unfolded: Unfolded) -> Unfolded {
    if !matches!(&unfolded.inner[..], [only] if only.name == unfolded.case.name) {
        return unfolded;
    }
    let only = unfolded.inner.remove(0);
    let Unfolded { mut case, outcome, .. } = unfolded;
    let outcome = match (outcome, only.status) {
        (CaseOutcome::FailedInside, _) => {
            case.message = only.message;
            CaseOutcome::Failed(None)
        }
        (CaseOutcome::Failed(_), CaseStatus::Failed) => {
            case.message = bounded(&[only.message, case.message].map(Option::unwrap_or_default).join("\n"));
            CaseOutcome::Failed(None)
        }
        (CaseOutcome::Passed, CaseStatus::Skipped) => CaseOutcome::Skipped,
        (outcome, _) => outcome,
    };
    Unfolded { case, outcome, inner: Vec::new(), is_cut: false }
}
