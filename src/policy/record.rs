//! What the bot remembers of a pull request that GitHub cannot tell it. Only `policy` can change it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{
    Branch, CommentId, EventId, Grant, Handover, JobName, JobsStamp, LabelRefusal, Login, MergeBid, MergeOutcome,
    Notice, Origin, Override, PressAnswer, Reply, Request, ReviewId, RoundId, Sha, StaleReason, Timestamp,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// It was open at the bot's first look at the repository.
    pub(super) inherited: bool,
    /// The bot has seen it open, so its merge is news whenever that comes.
    pub(super) was_seen_open: bool,
    pub(super) inspection: InspectionRecord,
    pub(super) requests: RequestRecord,
    pub(super) testing: TestRecord,
    pub(super) merge: MergeRecord,
    pub(super) notice: Option<Notice>,
    /// Those of the present head and target, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) overrides: Vec<Override>,
    /// They count for nothing, and are kept for the dashboard.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) ended_overrides: Vec<Override>,
}

/// What people have vouched for, and for which head and target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct InspectionRecord {
    pub head: Option<HeadSighting>,
    pub first_sightings: BTreeMap<Sha, FirstSighting>,
    /// Absent until its activity has been read once.
    pub target: Option<Branch>,
    /// Until then, its target in the list of open ones, and when that was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub listed_target: Option<(Branch, Timestamp)>,
    pub retarget: Option<Retarget>,
    pub grants: Vec<Grant>,
    /// Why the last inspection label on this head did not count.
    pub label_refusal: Option<LabelRefusal>,
    /// The commit of each review as first seen; absent where the review approves nothing.
    pub reviewed: BTreeMap<ReviewId, Option<Sha>>,
    /// Who has allowed this head to be tested with its own job file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tried_by: Option<Login>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RequestRecord {
    /// What has been taken in, and is never looked at again.
    pub consumed: BTreeSet<Origin>,
    /// Taken in, and waiting for their round.
    pub waiting: Vec<Request>,
    pub replies: Vec<Reply>,
    /// To the latest presses of buttons, by their deliveries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub press_answers: Vec<(String, PressAnswer)>,
    /// Reviews up to this time were read by a version that took no commands from them, and are history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reviews_since: Option<Timestamp>,
    /// The comments up to this one are consumed, and no longer listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consumed_through: Option<CommentId>,
    /// What has asked for a retest of this head in the name of its author, who was not trusted.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub outsider_retests: BTreeSet<Origin>,
    /// That author has been refused one more, and gets no further answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub outsider_was_refused: bool,
}

impl RequestRecord {
    pub fn is_consumed(&self, origin: &Origin) -> bool {
        self.consumed.contains(origin) || matches!(origin, Origin::Comment(id) if Some(*id) <= self.consumed_through)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TestRecord {
    /// A round that has gone stale for good.
    pub stale: Option<(RoundId, StaleReason)>,
    /// Why the round that is due could not be prepared.
    pub start_error: Option<String>,
    /// The target's tip at the time of that error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_error_at: Option<Sha>,
    /// A tip of the target on which the last round's obstacle was found to remain.
    pub obstructed_at: Option<Sha>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job_check: Option<JobCheck>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct MergeRecord {
    pub queued_at: Option<Timestamp>,
    pub refusal: Option<MergeRefusal>,
    /// The tested tree, if the bot has asked for the merge.
    pub sent_tree: Option<Sha>,
    pub outcome: Option<MergeOutcome>,
    /// The last request that GitHub's merge queue has taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handover: Option<Handover>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handover_delay: Option<HandoverDelay>,
}

/// That GitHub's merge queue has not taken a request, for a reason that passes by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct HandoverDelay {
    pub handover: Handover,
    pub reason: String,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct HeadSighting {
    pub sha: Sha,
    /// By GitHub's clock.
    pub since: Timestamp,
    pub was_cleared: bool,
    pub replaced_uncleared: bool,
    /// The remarks of that second which were there already.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub older: BTreeSet<Origin>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FirstSighting {
    pub at: Timestamp,
    /// The last event known to be older, which settles the order within one second.
    pub after: Option<EventId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Retarget {
    pub at: Timestamp,
    /// The last event of this kind that is known.
    pub event: Option<EventId>,
    /// The target changed and no event said so, so `at` is when the bot noticed.
    pub unexplained: bool,
    /// What was there, and not taken in, when the change was seen. This settles the order within one second.
    #[serde(default)]
    pub older: BTreeSet<Origin>,
}

/// What was found when a green round was compared with the job definitions of a later time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct JobCheck {
    pub round: RoundId,
    pub tip: Sha,
    pub stamp: JobsStamp,
    /// The jobs that must have passed, by those definitions. Empty if they are the round's own.
    pub gating: Vec<JobName>,
    /// One of them passed under another definition.
    pub is_redefined: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct MergeRefusal {
    pub bid: MergeBid,
    pub message: String,
}

impl Record {
    pub fn label_refusal(&self) -> Option<LabelRefusal> {
        self.inspection.label_refusal
    }

    /// The latest answers to commands, oldest first.
    pub fn replies(&self) -> &[Reply] {
        &self.requests.replies
    }

    /// Absent until the press of this delivery has been taken in.
    pub fn answer_to(&self, delivery: &str) -> Option<&PressAnswer> {
        self.requests.press_answers.iter().find(|(its, _)| its == delivery).map(|(_, answer)| answer)
    }

    /// The webhook deliveries whose button presses have been taken in.
    pub fn consumed_deliveries(&self) -> impl Iterator<Item = &str> {
        self.requests.consumed.iter().filter_map(|origin| match origin {
            Origin::Button(delivery) => Some(delivery.as_str()),
            _ => None,
        })
    }

    /// Every override that was given, oldest first, whether it still counts or not.
    pub fn overrides_given(&self) -> impl Iterator<Item = &Override> {
        self.ended_overrides.iter().chain(&self.overrides)
    }

    pub(super) fn end_overrides(&mut self) {
        self.ended_overrides.append(&mut self.overrides);
    }

    /// Absent until its merge has been followed up.
    pub fn merge_outcome(&self) -> Option<MergeOutcome> {
        self.merge.outcome
    }

    /// Whether what `origin` did at `at` may have been meant for an earlier target.
    pub(super) fn predates_target(&self, origin: &Origin, at: Timestamp) -> bool {
        self.inspection.retarget.as_ref().is_some_and(|retarget| at < retarget.at || retarget.older.contains(origin))
    }
}
