//! All that a decision about one branch goes by, and what it can ask to have done.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::Job;
use crate::model::{Alias, CancelReason, Inputs, JobName, Label, PullNumber, Round, RoundId, Sha, Timestamp};
use crate::policy::asks::{Asks, ControlAsk, QueueEntry};
use crate::policy::culprits::{BreakageId, HealthFacts};
use crate::policy::evidence::ControlResult;

pub struct BranchSituation<'a> {
    pub now: Timestamp,
    /// When the latest sweep of the repository began.
    pub swept_at: Timestamp,
    /// Absent when the branch is gone, or when nobody has asked about its health.
    pub tip: Option<&'a Sha>,
    /// Of its pull requests, in the order of their numbers.
    pub asks: &'a [(PullNumber, Asks)],
    /// The controls that the blame of its own scheduled runs waits for.
    pub own_controls: &'a [ControlAsk],
    /// The recent runs on the branch under each identity that someone waits for, oldest first.
    pub results: &'a BTreeMap<Inputs, Vec<ControlResult>>,
    pub health: &'a HealthFacts,
    /// The open rounds on the branch's own code.
    pub open_rounds: &'a [Round],
    /// The retest that the first in the queue says that it waits for.
    pub retest: Option<&'a Round>,
    pub merge_batch: usize,
    /// The latest round of a batch. It is looked up only while there is a batch.
    pub batch_round: Option<&'a Round>,
    /// Until when the queue waits for pull requests that the last sweep has found changed.
    pub arrivals_until: Option<Timestamp>,
    /// The jobs whose schedules count here. Absent while they are not known.
    pub jobs: Option<&'a [Job]>,
}

impl<'a> BranchSituation<'a> {
    pub(in crate::policy) fn entry_of(&self, wanted: PullNumber) -> Option<&'a QueueEntry> {
        self.asks.iter().find(|(number, _)| *number == wanted)?.1.queue.as_ref()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BranchEffect {
    Cancel(RoundId, CancelReason),
    /// What the pull request's decision goes by has changed.
    Wake(PullNumber),
    Run(Errand),
}

/// Work for a branch that waits on the network. Each is done apart from the others, so one that hangs delays nothing
/// else, and is asked for again by every decision until it is done.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Errand {
    /// Merge the first in the queue.
    Merge,
    /// Do the work that the branch's record has for its batch.
    Batch,
    /// Start the control with this identity.
    Control(Inputs),
    /// Find out whether the job passes at the tip, under these labels.
    Recheck(JobName, Vec<Label>),
    /// Go on with the search for this breakage's commit.
    Search(BreakageId),
    /// Start the due jobs that have just these dependencies, and so stand or fall by the same fetches.
    Schedule(BTreeSet<Alias>),
}
