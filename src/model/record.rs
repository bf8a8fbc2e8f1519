//! What the bot remembers of a pull request that GitHub cannot tell it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::*;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// It was open at the bot's first look at the repository.
    pub inherited: bool,
    /// So its merge, whenever that is, is news.
    pub was_seen_open: bool,
    pub head: Option<HeadSighting>,
    pub first_sightings: BTreeMap<Sha, FirstSighting>,
    /// Absent until its activity has been read once.
    pub target: Option<Branch>,
    pub retarget: Option<Retarget>,
    pub grants: Vec<Grant>,
    /// Why the last inspection label on this head did not count.
    pub label_refusal: Option<LabelRefusal>,
    /// The commit of each review as first seen; absent where the review approves nothing.
    pub reviewed: BTreeMap<ReviewId, Option<Sha>>,
    /// What has been taken in, and is never looked at again.
    pub consumed: BTreeSet<Origin>,
    /// Taken in, and waiting for their round.
    pub requests: Vec<Request>,
    pub replies: Vec<Reply>,
    pub stale: Option<(RoundId, StaleReason)>,
    pub notice: Option<Notice>,
    /// Why the round that is due could not be prepared.
    pub trouble: Option<String>,
    /// A tip of the target on which the last round's obstacle was found to remain.
    pub obstructed_at: Option<Sha>,
    pub probe: Option<Probe>,
    pub queued_at: Option<Timestamp>,
    pub merge_refusal: Option<MergeRefusal>,
    /// The tested tree, noted before the bot asks for the merge.
    pub merging: Option<Sha>,
    pub aftermath: Option<MergeOutcome>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeadSighting {
    pub sha: Sha,
    /// By GitHub's clock.
    pub since: Timestamp,
    pub was_cleared: bool,
    pub replaced_uncleared: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FirstSighting {
    pub at: Timestamp,
    /// The last event known to be older, which settles the order within one second.
    pub after: Option<EventId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retarget {
    pub at: Timestamp,
    /// The last event of this kind that is known.
    pub event: Option<EventId>,
    /// The target changed and no event said so, so `at` is when the bot noticed.
    pub unexplained: bool,
    /// What was there, and not taken in, when the change was seen. This settles the order within one second.
    #[serde(default)]
    pub older: BTreeSet<Origin>,
}

impl Record {
    /// Whether what `origin` did at `at` may have been meant for an earlier target.
    pub fn predates_target(&self, origin: &Origin, at: Timestamp) -> bool {
        self.retarget.as_ref().is_some_and(|retarget| at < retarget.at || retarget.older.contains(origin))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    pub commit: Sha,
    pub by: Login,
    pub at: Timestamp,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LabelRefusal {
    TurnedOff,
    Untrusted,
    HeadNotSeenBefore,
    ForcePushed,
    TooSoon,
    Retargeted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StaleReason {
    Age,
    TargetMoved,
    /// The job file now requires a job that the round has no pass of.
    NewJob,
    /// A job with a `labels` key would now see other labels than it passed with.
    Labels,
}

/// The last turn of the verdict that people are told of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// Counts the pull request's notices.
    pub number: u32,
    pub head: Sha,
    pub turn: Turn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    Red,
    Green,
}

/// The controls that ask whether a newer tip mends what blocked a round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probe {
    pub round: RoundId,
    pub tip: Sha,
    pub at: Timestamp,
    pub controls: Vec<Inputs>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeRefusal {
    pub bid: MergeBid,
    pub message: String,
}

/// What a merge was asked with. A refused merge is asked for again only when this has changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeBid {
    pub head: Sha,
    pub label: EventId,
    pub approvals: usize,
}

/// What was found when the merged commit was looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeOutcome {
    ByHand,
    AsTested,
    /// The target moved in the instant before the bot's merge.
    NotAsTested,
}
