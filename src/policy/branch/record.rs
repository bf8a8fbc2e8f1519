//! What the bot remembers of a target branch. Only `policy` can change it.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::Schedule;
use crate::model::{AsideReason, Inputs, JobName, Label, MergeBid, PullNumber, Sha, Timestamp, between};
use crate::policy::asks::{QueueEntry, Readiness, RecheckAsk};
use crate::policy::batch::Batching;
use crate::policy::culprits::BranchHealth;

/// How long GitHub may go on showing the tip from before a merge. After that, someone has put the branch back.
const TIP_LAG: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchRecord {
    /// The merge queue, without those who have stepped aside. The first has the turn, unless a batch is under way.
    pub(super) order: Vec<PullNumber>,
    pub(super) turn: Option<QueueTurn>,
    pub(super) delays: BTreeMap<PullNumber, Delay>,
    /// The latest merges that the bot has asked for and that were not refused, oldest first.
    pub(super) sent: Vec<SentMerge>,
    /// The tip that the bot's last merge replaced, and when.
    pub(super) replaced: Option<(Sha, Timestamp)>,
    #[serde(skip_serializing_if = "Batching::is_unused")]
    pub batching: Batching,
    pub(super) rechecks: Vec<TargetRecheck>,
    #[serde(skip_serializing_if = "BranchHealth::is_empty")]
    pub health: BranchHealth,
    /// The jobs' schedules as they were last known, for those who only read the record.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) timetable: BTreeMap<JobName, Schedule>,
    /// Up to when each job's schedule has been served.
    pub(super) served: BTreeMap<JobName, Timestamp>,
    /// Up to when all schedules were served by a version that kept one time for the whole branch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) all_served_at: Option<Timestamp>,
}

/// How the first in the queue has stood, and since when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct QueueTurn {
    pub number: PullNumber,
    pub readiness: Readiness,
    pub since: Timestamp,
}

/// That an entry did not get merged when it had the turn. It ends when the entry changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Delay {
    pub entry: QueueEntry,
    pub since: Timestamp,
    pub tries: u32,
    pub state: DelayState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum DelayState {
    /// It keeps the turn for a few quick tries.
    Trying,
    /// It is out of the queue until a sweep begins after this time and nobody else wants the turn.
    Aside(AsideReason, Timestamp),
    /// It has the turn for one more try. People are told the old reason until that works.
    Back(AsideReason),
    /// GitHub has refused for good, with this message.
    Refused(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SentMerge {
    pub number: PullNumber,
    pub head: Sha,
    pub tree: Sha,
}

/// Whether a job that was broken on the branch passes at a later tip.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct TargetRecheck {
    pub job: JobName,
    pub labels: Vec<Label>,
    pub tip: Sha,
    pub at: Timestamp,
    pub state: RecheckState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RecheckState {
    /// With the identity of its control.
    Running(Inputs),
    Mended,
    StillBroken,
}

impl TargetRecheck {
    pub fn is_of(&self, job: &JobName, labels: &[Label]) -> bool {
        self.job == *job && self.labels == labels
    }

    /// Whether it shows that `job` no longer stands in the way of the round that asks.
    pub fn mends(&self, job: &JobName, ask: &RecheckAsk) -> bool {
        self.is_of(job, &ask.labels)
            && self.state == RecheckState::Mended
            && ask.may_be_mended_at(&self.tip)
            && self.at >= ask.since
    }
}

impl BranchRecord {
    /// The pull request whose turn it is to be retested and merged.
    pub fn holder(&self) -> Option<PullNumber> {
        self.turn.as_ref().map(|turn| turn.number)
    }

    /// The merge queue, without those who have stepped aside.
    pub fn queue(&self) -> &[PullNumber] {
        &self.order
    }

    /// Each scheduled job, with when it is next due.
    pub fn schedules(&self) -> impl Iterator<Item = (&JobName, &Schedule, Option<Timestamp>)> {
        let next = |job, schedule: &Schedule| schedule.next_after(*self.served.get(job)?);
        self.timetable.iter().map(move |(job, schedule)| (job, schedule, next(job, schedule)))
    }

    /// The identities of the controls that its rechecks wait for.
    pub fn awaited_rechecks(&self) -> impl Iterator<Item = (&Inputs, Timestamp)> {
        self.rechecks.iter().filter_map(|recheck| match &recheck.state {
            RecheckState::Running(inputs) => Some((inputs, recheck.at)),
            RecheckState::Mended | RecheckState::StillBroken => None,
        })
    }

    /// One that has not joined yet will be the last.
    pub(in crate::policy) fn ahead_of(&self, number: PullNumber) -> usize {
        self.order.iter().position(|other| *other == number).unwrap_or(self.order.len())
    }

    pub(in crate::policy) fn aside_reason(&self, number: PullNumber, entry: &QueueEntry) -> Option<&AsideReason> {
        match &self.delays.get(&number).filter(|delay| delay.entry == *entry)?.state {
            DelayState::Aside(reason, _) | DelayState::Back(reason) => Some(reason),
            DelayState::Trying | DelayState::Refused(_) => None,
        }
    }

    pub(in crate::policy) fn refusal_of(&self, number: PullNumber) -> Option<(&MergeBid, &str)> {
        let delay = self.delays.get(&number)?;
        let DelayState::Refused(message) = &delay.state else { return None };
        Some((&delay.entry.bid, message))
    }

    pub(in crate::policy) fn sent_tree(&self, number: PullNumber, head: &Sha) -> Option<&Sha> {
        self.sent.iter().find(|sent| sent.number == number && sent.head == *head).map(|sent| &sent.tree)
    }

    /// Whether every job that the ask names has passed on the branch since its round began, or is gone.
    pub(in crate::policy) fn mends(&self, ask: &RecheckAsk) -> bool {
        ask.jobs.iter().all(|job| self.rechecks.iter().any(|recheck| recheck.mends(job, ask)))
    }
}

/// Whether `tip` is what GitHub showed before the bot's last merge, so that a pass on it says nothing any more.
pub fn is_tip_lagging(record: &BranchRecord, tip: &Sha, now: Timestamp) -> bool {
    record.replaced.as_ref().is_some_and(|(replaced, at)| replaced == tip && between(*at, now) < TIP_LAG)
}
