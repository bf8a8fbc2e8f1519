//! What a result file holds, whatever its format.

use std::collections::BTreeMap;

use super::error::ResultsError;
use super::limits::{MAX_CASES, MAX_FILE, MAX_MESSAGE, bounded};
use super::programs::{Ending, Inside, ProgramOutput, Room, Unfolded, unfold};
use crate::model::{Case, CaseOutcome, CaseStatus, Finding};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Results {
    /// As the file names them.
    pub cases: Vec<Case>,
    /// For each case, how much of its name is its JUnit class with the separator. Cases beyond its end have no class.
    pub class_lengths: Vec<usize>,
    /// What is inside the CTest tests, by their places in `cases`.
    pub insides: BTreeMap<usize, Inside>,
    /// The places of the failed CTest tests whose file does not say how they ended.
    pub without_ending: Vec<usize>,
    /// The harness says that it left tests unrun after a failure.
    pub has_stopped_early: bool,
    pub findings: Vec<Finding>,
    /// A review tool's own words on the whole change.
    pub summary: Option<String>,
    /// Short lines for the comment, such as the hint rate.
    pub notes: Vec<String>,
}

impl Results {
    /// Takes out the cases, and gives the finest of those that failed.
    pub fn take_failed_cases(&mut self) -> Vec<Case> {
        let mut failed = Vec::new();
        for (place, case) in std::mem::take(&mut self.cases).into_iter().enumerate() {
            let Unfolded { case, outcome, inner, .. } = unfold(case, self.insides.remove(&place));
            failed.extend(inner.into_iter().filter(|case| case.status == CaseStatus::Failed));
            failed.extend(matches!(outcome, CaseOutcome::Failed(_)).then_some(case));
        }
        failed
    }
}

/// The cases read so far, within the limits.
#[derive(Default)]
pub(super) struct Cases {
    pub list: Vec<Case>,
    pub insides: BTreeMap<usize, Inside>,
    bytes: usize,
    inner_room: Room,
}

impl Cases {
    pub fn push(&mut self, name: &str, status: CaseStatus, message: &str) -> Result<&mut Case, ResultsError> {
        let message = if status == CaseStatus::Passed { None } else { bounded(message) };
        self.bytes += name.len() + message.as_ref().map_or(0, String::len);
        let place = self.list.len();
        if place == MAX_CASES || self.bytes as u64 > MAX_FILE {
            return Err(ResultsError::TooLarge);
        }
        self.list.push(Case::plain(name, status, message));
        Ok(&mut self.list[place])
    }

    /// Adds a line of output to the last case, if that failed.
    pub fn explain(&mut self, line: &str) {
        self.explain_at(self.list.len().saturating_sub(1), line);
    }

    /// Output never uses up the room for cases.
    pub fn explain_at(&mut self, place: usize, line: &str) {
        let Some(case) = self.list.get_mut(place).filter(|case| case.status == CaseStatus::Failed) else { return };
        let length = case.message.as_ref().map_or(0, String::len) + line.len();
        if !line.trim().is_empty() && length < MAX_MESSAGE && (self.bytes as u64) < MAX_FILE / 4 {
            self.bytes += line.len() + 1;
            match &mut case.message {
                Some(message) => message.extend(["\n", line]),
                None => case.message = Some(line.trim().to_owned()),
            }
        }
    }

    pub fn new_output(&self) -> ProgramOutput {
        ProgramOutput::new(&self.inner_room)
    }

    /// Keeps what the `output` of the CTest test at `place` shows of its inner cases.
    pub fn look_inside(&mut self, place: usize, ending: Ending, output: ProgramOutput) {
        self.insides.extend(output.finish().map(|listing| (place, Inside { ending, listing })));
    }
}

impl From<Cases> for Results {
    fn from(cases: Cases) -> Self {
        Self { cases: cases.list, insides: cases.insides, ..Self::default() }
    }
}
