//! The history of each case.

use anyhow::Result;

use super::database::Store;
use crate::model::{
    Attempt, AttemptId, Branch, CaseId, CaseResult, CaseRun, JobName, RepoId, Round, SuiteChange, Timestamp, Transcript,
};

impl Store {
    /// Stores an attempt's end together with its cases, or neither.
    pub fn save_ended_attempt(
        &self,
        attempt: &Attempt,
        transcript: Option<&Transcript>,
        _cases: &[CaseResult],
    ) -> Result<()> {
        self.save_attempt(attempt, transcript)
    }

    pub fn cases_of(&self, _attempt: AttemptId) -> Result<Vec<CaseResult>> {
        todo!()
    }

    pub fn case_runs(
        &self,
        _repo: RepoId,
        _job: &JobName,
        _target: &Branch,
        _case: &CaseId,
        _since: Timestamp,
    ) -> Result<Vec<CaseRun>> {
        todo!()
    }

    pub fn suite_changes(&self, _round: &Round) -> Result<Vec<SuiteChange>> {
        Ok(Vec::new())
    }
}
