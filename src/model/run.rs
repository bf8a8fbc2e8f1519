//! What a job's history knows of one pass or failure.

use std::collections::BTreeSet;

use super::attempt::Environment;
use super::cause::Signature;
use super::ids::{AttemptId, Inputs};

/// A pass or a failure in a job's history: as much of the attempt as blame goes by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    pub attempt: AttemptId,
    pub inputs: Inputs,
    pub passed: bool,
    pub causes: BTreeSet<Signature>,
    /// Where it ran, and with which tools.
    pub environment: Environment,
}

#[cfg(test)]
impl Run {
    /// What the store's history gives for this attempt.
    pub fn of(card: &super::JobCard, attempt: &super::Attempt) -> Self {
        let report = &attempt.report;
        Self {
            attempt: attempt.id,
            inputs: card.inputs.clone(),
            passed: attempt.state == super::AttemptState::Passed,
            causes: report.causes.iter().map(|cause| cause.signature.clone()).collect(),
            environment: report.environment.clone(),
        }
    }
}
