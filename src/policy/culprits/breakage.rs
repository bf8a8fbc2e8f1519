//! One cause that a branch or a dependency has, from the first complaint until it is mended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::bisection::Search;
use super::complaint::Complaint;
use crate::model::{
    AttemptId, Cause, CauseKind, JobName, PullNumber, RoundId, SearchOutcome, Sha, Signature, Timestamp, Trace,
};

/// So many of the first complaint's jobs are watched for a mend, beside the witness of each complaint.
const MOST_JOBS_WATCHED: usize = 8;

/// The round of its first complaint, and its cause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BreakageId(RoundId, Signature);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakage {
    pub(super) complaint: Complaint,
    pub(super) pursuit: Pursuit,
    /// The jobs whose passes can show it mended, each with the failure after which they count.
    pub(super) watched: BTreeMap<JobName, AttemptId>,
    /// The round that has shown it mended.
    pub(super) mended_by: Option<RoundId>,
    /// When it was found, or mended.
    pub(super) since: Timestamp,
    /// It keeps the branch's issue open until it is mended.
    pub(super) is_tracked: bool,
}

/// The part of a breakage that its errand changes, and nothing else does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pursuit {
    /// The commit from which the search goes back.
    pub(super) commit: Sha,
    /// Those that may do the search.
    pub(super) jobs: Vec<JobName>,
    /// Absent until the errand has looked.
    pub(super) tip: Option<BranchTip>,
    pub(super) progress: Progress,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchTip {
    pub commit: Sha,
    pub tree: Sha,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// The commits are yet to be listed.
    Unlisted,
    Searching(Search),
    Over(Trace),
}

impl Breakage {
    pub(super) fn new(complaint: &Complaint, now: Timestamp) -> Self {
        let Complaint { commit, jobs, .. } = complaint.clone();
        let watched = jobs.iter().take(MOST_JOBS_WATCHED).chain([&complaint.witness]);
        let watched = watched.map(|job| (job.clone(), complaint.failure)).collect();
        let pursuit = Pursuit { commit, jobs, tip: None, progress: Progress::Unlisted };
        Self { complaint: complaint.clone(), pursuit, watched, mended_by: None, since: now, is_tracked: false }
    }

    /// Takes in a later complaint that it answers.
    pub(super) fn hear(&mut self, complaint: &Complaint) {
        self.watched.entry(complaint.witness.clone()).or_insert(complaint.failure);
        self.complaint.merged_pull = self.complaint.merged_pull.or(complaint.merged_pull);
    }

    pub fn id(&self) -> BreakageId {
        BreakageId(self.complaint.round, self.complaint.cause.signature.clone())
    }

    pub fn complaint(&self) -> &Complaint {
        &self.complaint
    }

    pub fn cause(&self) -> &Cause {
        &self.complaint.cause
    }

    pub fn pursuit(&self) -> &Pursuit {
        &self.pursuit
    }

    /// Present while it is under way.
    pub fn search(&self) -> Option<&Search> {
        let Progress::Searching(search) = &self.pursuit.progress else { return None };
        Some(search)
    }

    pub fn is_mended(&self) -> bool {
        self.mended_by.is_some()
    }

    pub fn is_tracked(&self) -> bool {
        self.is_tracked
    }

    /// No commit is to blame for a network or a device. A search that has begun is finished after a mend.
    pub fn is_worth_a_search(&self) -> bool {
        !self.is_mended() && !matches!(self.cause().kind, CauseKind::Network | CauseKind::Device)
    }

    /// Absent until the commits are listed.
    pub fn trace(&self) -> Option<Trace> {
        match &self.pursuit.progress {
            Progress::Unlisted => None,
            Progress::Searching(search) => Some(search.trace(SearchOutcome::Running)),
            Progress::Over(trace) => Some(trace.clone()),
        }
    }

    /// The culprit's pull request with its commit, unless the jobs after its merge have told it already.
    pub fn pull_to_tell(&self) -> Option<(PullNumber, &Sha)> {
        let Progress::Over(trace) = &self.pursuit.progress else { return None };
        let culprit = trace.culprit()?;
        culprit.pull.filter(|pull| Some(*pull) != self.complaint.merged_pull).map(|pull| (pull, &culprit.commit))
    }

    /// A cause that comes back after its mend is another breakage. So is an unexplained failure of other jobs.
    pub(super) fn answers(&self, complaint: &Complaint) -> bool {
        let shares_a_job = || complaint.jobs.iter().any(|job| self.complaint.jobs.contains(job));
        self.cause().signature == complaint.cause.signature
            && self.mended_by.is_none_or(|mend| complaint.round <= mend)
            && (complaint.cause.kind != CauseKind::Other || shares_a_job())
    }
}

impl Pursuit {
    pub fn commit(&self) -> &Sha {
        &self.commit
    }

    pub fn jobs(&self) -> &[JobName] {
        &self.jobs
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.progress, Progress::Over(_))
    }

    pub fn has_seen(&self, tip: &Sha) -> bool {
        self.tip.as_ref().is_some_and(|seen| seen.commit == *tip)
    }

    /// The commit that must still be on the branch for what was found to hold.
    pub fn anchor(&self) -> &Sha {
        let Progress::Over(trace) = &self.progress else { return &self.commit };
        trace.culprit().map_or(&self.commit, |culprit| &culprit.commit)
    }

    /// After a force-push that has removed the anchor, the search starts anew from the tip.
    pub fn note_tip(&mut self, tip: BranchTip, has_anchor: bool) {
        if !has_anchor {
            self.commit = tip.commit.clone();
            self.progress = Progress::Unlisted;
        }
        self.tip = Some(tip);
    }

    pub fn go_on(&mut self, search: Search) {
        self.progress = Progress::Searching(search);
    }

    pub fn give_up(&mut self) {
        if !self.is_over() {
            self.progress = Progress::Over(Trace::not_searched());
        }
    }

    /// A cheaper job that does not show the cause on the branch leaves the search to the witness.
    pub fn end(&mut self, complaint: &Complaint, search: &Search, outcome: SearchOutcome) {
        if outcome == SearchOutcome::NotReproduced && *search.job() != complaint.witness && self.jobs.len() > 1 {
            self.jobs = vec![complaint.witness.clone()];
            self.progress = Progress::Unlisted;
        } else {
            self.progress = Progress::Over(search.trace(outcome));
        }
    }
}
