//! What a result file holds, whatever its format.

use super::error::ResultsError;
use super::limits::{MAX_CASES, MAX_FILE, MAX_MESSAGE, bounded};
use crate::model::{Case, CaseStatus, Finding};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Results {
    pub cases: Vec<Case>,
    /// For each case, how much of its name is its JUnit class with the separator. Cases beyond its end have no class.
    pub class_lengths: Vec<usize>,
    pub findings: Vec<Finding>,
    /// A review tool's own words on the whole change.
    pub summary: Option<String>,
    /// Short lines for the comment, such as the hint rate.
    pub notes: Vec<String>,
}

/// The cases read so far, within the limits.
#[derive(Default)]
pub(super) struct Cases {
    pub list: Vec<Case>,
    bytes: usize,
}

impl Cases {
    pub fn push(&mut self, name: &str, status: CaseStatus, message: &str) -> Result<(), ResultsError> {
        let message = if status == CaseStatus::Passed { None } else { bounded(message) };
        self.bytes += name.len() + message.as_ref().map_or(0, String::len);
        if self.list.len() == MAX_CASES || self.bytes as u64 > MAX_FILE {
            return Err(ResultsError::TooLarge);
        }
        self.list.push(Case::plain(name, status, message));
        Ok(())
    }

    /// Adds a line of output to the last case, if that failed. Output never uses up the room for cases.
    pub fn explain(&mut self, line: &str) {
        let Some(case) = self.list.last_mut().filter(|case| case.status == CaseStatus::Failed) else { return };
        let length = case.message.as_ref().map_or(0, String::len) + line.len();
        if !line.trim().is_empty() && length < MAX_MESSAGE && (self.bytes as u64) < MAX_FILE / 4 {
            self.bytes += line.len() + 1;
            match &mut case.message {
                Some(message) => message.extend(["\n", line]),
                None => case.message = Some(line.trim().to_owned()),
            }
        }
    }
}

impl From<Cases> for Results {
    fn from(cases: Cases) -> Self {
        Self { cases: cases.list, ..Self::default() }
    }
}
