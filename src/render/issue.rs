//! The tracking issue of a branch's scheduled runs, as the templates see it.

use serde::Serialize;

use super::few::Shrink;
use super::round::{RoundView, shrink_rounds};
use crate::model::Branch;

#[derive(Clone, Debug, Serialize)]
pub struct IssueView {
    pub branch: Branch,
    pub is_red: bool,
    /// The rounds that hold some job's latest result, newest first.
    pub rounds: Vec<RoundView>,
}

impl Shrink for IssueView {
    fn shrink(&mut self) -> bool {
        shrink_rounds(&mut self.rounds)
    }
}
