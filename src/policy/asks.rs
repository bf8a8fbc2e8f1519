//! What a pull request asks of its target branch. The branch alone decides what is merged and run there.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::culprits::{Breakage, Complaint, ComplaintAsk, Progress};
use super::evidence::ControlSpec;
use crate::model::{JobName, Label, MergeBid, Round, RoundId, Sha, Signature, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asks {
    /// Present while it is eligible for the merge queue.
    pub queue: Option<QueueEntry>,
    pub controls: Vec<ControlAsk>,
    pub recheck: Option<RecheckAsk>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub complaints: Vec<ComplaintAsk>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueEntry {
    pub joined_at: Timestamp,
    pub bid: MergeBid,
    pub readiness: Readiness,
    /// Absent if it must go alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<BatchTerms>,
}

/// What a batch that holds a pull request must be tested with. A change of these ends that batch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BatchTerms {
    pub labels: Vec<Label>,
    pub is_trusted: bool,
    /// The digest of what the operator's settings say of jobs.
    pub settings: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Readiness {
    /// This tree, the merge of its head into the target's tip, has passed as things are defined now.
    Ready(Sha),
    /// It has something to do first, such as to start a retest when its turn comes.
    Preparing,
    Retesting(RoundId),
    /// It cannot get on, and lets the others go first.
    Aside,
}

/// A control that a blame waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ControlAsk {
    /// The round that failed. The control runs its definitions on its base.
    pub failed_round: RoundId,
    pub spec: ControlSpec,
    /// Only a run that started since then will do.
    pub since: Timestamp,
    /// The latest run that was looked at, and says nothing about this failure.
    pub rejected: Option<RoundId>,
    /// What it is to explain. Absent for an inquiry's, which only this very job can serve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Signature>,
    /// The job is a cell of a matrix that has not ended, so others may yet fail alike.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_early: bool,
}

/// That a round failed through the target's fault, and is worth another go when these jobs pass there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecheckAsk {
    pub failed_round: RoundId,
    pub jobs: Vec<JobName>,
    pub labels: Vec<Label>,
    /// The tip on which they are known to fail.
    pub broken_tip: Sha,
    /// When the round started.
    pub since: Timestamp,
    /// A dependency is at fault, so the jobs may pass again without a move of the tip.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub watches_dependencies: bool,
}

impl RecheckAsk {
    pub(super) fn may_be_mended_at(&self, tip: &Sha) -> bool {
        *tip != self.broken_tip || self.watches_dependencies
    }
}

/// The rounds that wait for an open control: for their blame, for the branch to be mended, or for a culprit's name.
pub fn askers(control: &Round, asks: &[Asks], breakages: &[Breakage]) -> BTreeSet<RoundId> {
    let runs_any = |jobs: &[JobName]| jobs.iter().any(|job| control.job(job).is_some());
    if control.plan.is_search() {
        let asked = asks.iter().flat_map(|asks| &asks.complaints).map(|ask| &ask.complaint);
        let open = breakages
            .iter()
            .filter(|it| !matches!(it.pursuit().progress(), Progress::Over(_)) && runs_any(it.pursuit().jobs()));
        let is_searched = |complaint: &&Complaint| {
            open.clone().any(|breakage| breakage.cause().signature == complaint.cause.signature)
        };
        return asked.filter(is_searched).chain(open.clone().map(Breakage::complaint)).map(|it| it.round).collect();
    }
    let is_run = |ask: &&ControlAsk| control.jobs.iter().any(|job| job.card.inputs == ask.spec.inputs);
    let is_rechecked = |ask: &&RecheckAsk| runs_any(&ask.jobs) && ask.may_be_mended_at(&control.plan.head);
    let blames = asks.iter().flat_map(|asks| &asks.controls).filter(is_run).map(|ask| ask.failed_round);
    let rechecks = asks.iter().flat_map(|asks| &asks.recheck).filter(is_rechecked).map(|ask| ask.failed_round);
    blames.chain(rechecks).collect()
}
