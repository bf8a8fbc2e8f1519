//! What the rules find out about a pull request, and people are told.

use serde::{Deserialize, Serialize};

use super::{EventId, Login, Origin, Sha, Timestamp};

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
