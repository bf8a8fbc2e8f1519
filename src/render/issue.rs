//! The tracking issue of a branch, as the templates see it.

use serde::Serialize;

use super::breakage::BreakageView;
use super::few::Shrink;
use super::round::{RoundView, shrink_rounds};
use crate::model::Branch;
use crate::view::{Breakage, RoundFacts};

#[derive(Clone, Debug, Serialize)]
pub struct IssueView {
    pub branch: Branch,
    pub is_open: bool,
    /// A scheduled job has failed, and no later run has shown that mended.
    pub is_red: bool,
    /// It is closed because a later run has passed.
    is_mended: bool,
    /// The tracked causes that `rounds` do not show.
    breakages: Vec<BreakageView>,
    /// Whether to tell of the scheduled jobs.
    has_schedule: bool,
    /// The rounds that hold some job's latest result, newest first.
    rounds: Vec<RoundView>,
}

impl IssueView {
    pub fn new(branch: &Branch, rounds: &[RoundFacts], is_red: bool, breakages: &[Breakage]) -> Self {
        let is_open = is_red || breakages.iter().any(|it| it.is_tracked() && !it.is_mended());
        let is_shown = |breakage: &Breakage| {
            let mut causes = rounds.iter().flat_map(|facts| &facts.diagnosis.causes);
            causes.any(|blamed| blamed.cause.signature == breakage.cause().signature)
        };
        let listed = breakages.iter().filter(|it| it.is_tracked() && !is_shown(it));
        let listed = Vec::from_iter(listed.map(|breakage| BreakageView::new(branch, breakage)));
        let has_failures = rounds.iter().any(|facts| !facts.diagnosis.causes.is_empty());
        Self {
            branch: branch.clone(),
            is_open,
            is_red,
            is_mended: !is_open && (has_failures || !listed.is_empty()),
            has_schedule: has_failures || is_red || listed.is_empty() || !is_open && !rounds.is_empty(),
            breakages: listed,
            rounds: rounds.iter().map(|facts| RoundView::new(*facts)).collect(),
        }
    }
}

impl Shrink for IssueView {
    fn shrink(&mut self) -> bool {
        shrink_rounds(&mut self.rounds) || self.breakages.pop().is_some()
    }
}
