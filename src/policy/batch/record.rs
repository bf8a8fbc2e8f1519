//! What a branch remembers of its batches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::search::{FailureRate, Prefixes};
use crate::model::{BatchRun, PullNumber, Purpose, Round, RoundId, Sha, Timestamp};
use crate::policy::asks::{BatchTerms, QueueEntry, Readiness};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Batching {
    pub(super) batch: Option<Batch>,
    pub(super) rate: FailureRate,
    /// The entries that take their turn by themselves.
    pub(super) alone: BTreeMap<PullNumber, Alone>,
    /// What the branch's errand is to do, and since when.
    pub(super) due: Option<(BatchWork, Timestamp)>,
    /// The tip on which a batch stopped halfway, and that is being tested for it.
    pub(super) untested_tip: Option<Sha>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Alone {
    pub head: Sha,
    /// The run of the first bad prefix, if the entry was its last member.
    pub failure: Option<BatchRun>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchWork {
    /// Make a batch of the first of these, and of those after it that can join it.
    Form(Vec<PullNumber>),
    /// Test the prefix of this length.
    Test(usize),
    /// Make sure that the tip is one that was tested.
    CheckTip,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Batch {
    /// The target's commit that it is built on.
    pub tip: Sha,
    pub(super) tip_tree: Sha,
    pub members: Vec<Member>,
    pub(super) known: Prefixes,
    /// The rounds of the longest prefix that has passed, and of the shortest that has failed.
    pub(super) pass: Option<RoundId>,
    pub(super) failure: Option<RoundId>,
    pub(super) stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub number: PullNumber,
    pub head: Sha,
    pub terms: BatchTerms,
    /// That of the tip with the members up to this one.
    pub tree: Sha,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Stage {
    /// Its next prefix is to be tested.
    Searching,
    /// The branch's latest batch round tests the prefix of this length.
    Testing(usize),
    /// Only the members that passed are left, and so many of them have been merged.
    Landing(usize),
    Ended,
}

impl Member {
    /// Whether the pull request still is what was taken into the batch.
    pub fn is(&self, entry: &QueueEntry) -> bool {
        entry.bid.head == self.head && entry.terms.as_ref() == Some(&self.terms)
    }
}

impl Batch {
    /// `first` is its first member's entry, whose own pass may be of the first prefix.
    pub fn new(tip: Sha, tip_tree: Sha, members: Vec<Member>, first: &QueueEntry) -> Self {
        let has_passed = members.first().is_some_and(|it| first.readiness == Readiness::Ready(it.tree.clone()));
        let known = Prefixes { longest_passing: has_passed.into(), shortest_failing: None };
        Self { tip, tip_tree, members, known, pass: None, failure: None, stage: Stage::Searching }
    }

    pub fn numbers(&self) -> Vec<PullNumber> {
        self.members.iter().map(|member| member.number).collect()
    }

    /// Whether it, or a prefix of it, has failed.
    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Whether a tip with this tree is as the batch found it, or as it was tested.
    pub fn vouches_for(&self, tree: &Sha) -> bool {
        *tree == self.tip_tree || self.members.last().is_some_and(|last| last.tree == *tree)
    }
}

impl Batching {
    pub fn is_unused(&self) -> bool {
        *self == Self::default()
    }

    pub fn batch(&self) -> Option<&Batch> {
        self.batch.as_ref()
    }

    pub fn work(&self) -> Option<&BatchWork> {
        self.due.as_ref().map(|(work, _)| work)
    }

    /// Whether a move of the tip makes its batch worthless.
    pub fn watches_tip(&self) -> bool {
        self.batch.as_ref().is_some_and(|batch| matches!(batch.stage, Stage::Searching | Stage::Testing(_)))
    }

    /// The pull requests that are tested or merged together with this one, itself included.
    pub fn members_with(&self, number: PullNumber) -> Vec<PullNumber> {
        let open = self.batch.as_ref().filter(|batch| batch.stage != Stage::Ended);
        open.map(Batch::numbers).filter(|numbers| numbers.contains(&number)).unwrap_or_default()
    }

    fn landing(&self) -> Option<&Batch> {
        self.batch.as_ref().filter(|batch| matches!(batch.stage, Stage::Landing(_)))
    }

    /// The pull request as a member of a batch that has passed, and is being merged.
    pub fn passed_member(&self, number: PullNumber) -> Option<&Member> {
        self.landing()?.members.iter().find(|member| member.number == number)
    }

    /// The round that such a member is merged on.
    pub fn pass_of(&self, number: PullNumber) -> Option<RoundId> {
        self.passed_member(number).and(self.landing()?.pass)
    }

    /// The tree that the tip must have when such a member is merged.
    pub fn tree_before(&self, number: PullNumber) -> Option<&Sha> {
        let batch = self.landing()?;
        let position = batch.members.iter().position(|member| member.number == number)?;
        Some(batch.members[..position].last().map_or(&batch.tip_tree, |ahead| &ahead.tree))
    }

    /// The run in which this head was found to be the bad entry.
    pub(in crate::policy) fn failure_of(&self, number: PullNumber, head: &Sha) -> Option<&BatchRun> {
        self.alone.get(&number).filter(|alone| alone.head == *head)?.failure.as_ref()
    }

    /// Whether the round is the test of a tip on which a batch stopped halfway.
    pub(in crate::policy) fn awaits(&self, round: &Round) -> bool {
        round.plan.purpose() == Purpose::Control && self.untested_tip.as_ref() == Some(&round.plan.tip)
    }

    pub(in crate::policy) fn note_merge(&mut self) {
        self.rate.note_merge();
    }

    pub fn note_alone(&mut self, number: PullNumber, head: &Sha) {
        self.alone.entry(number).or_insert_with(|| Alone { head: head.clone(), failure: None });
        self.due = None;
    }

    /// To be stored with the round that tests so many of the batch's members.
    pub fn note_testing(&mut self, batch: Batch, length: usize) {
        self.batch = Some(Batch { stage: Stage::Testing(length), ..batch });
        self.due = None;
    }

    /// The batch cannot go on as it was planned.
    pub fn note_stopped(&mut self) {
        self.due = None;
        self.batch = self.landing().map(|batch| Batch { stage: Stage::Ended, ..batch.clone() });
    }

    /// To be stored with the round that tests the `untested` tip, if there is one.
    pub fn note_tip_checked(&mut self, untested: Option<&Sha>) {
        self.due = None;
        self.batch = None;
        self.untested_tip = untested.cloned().or(self.untested_tip.take());
    }
}
