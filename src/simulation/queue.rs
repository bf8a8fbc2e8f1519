//! GitHub's merge queue in the simulated world. It squashes, and requires the three statuses.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use fastrand::Rng;

use super::code::Commit;
use super::history::{Deed, Hindrance, Mishap, Person, Setup, Step, Tag, Target};
use super::host::SimulatedHost;
use super::state::State;
use super::world::World;
use crate::engine::GitHubQueue;
use crate::model::{
    EnqueueAnswer, MergeGroup, PullNumber, QUEUE_BRANCH_PREFIX, QueueBranch, QueueCommit, Sha, StatusState,
};

/// Gives some histories without batches GitHub's queue, which people then fill and empty by hand too.
pub fn arrange(seed: u64, setup: &mut Setup, steps: &mut Vec<Step>) {
    let rng = &mut Rng::with_seed(seed ^ 0x9a0e0e);
    setup.has_github_queue = setup.merge_batch == 1 && rng.u8(..if setup.pulls.len() > 1 { 4 } else { 16 }) == 0;
    if !setup.has_github_queue {
        return;
    }
    for _ in 0..rng.usize(1..4) {
        let mut pulls = Vec::from_iter(0..setup.pulls.len());
        rng.shuffle(&mut pulls);
        let place = rng.usize(..=steps.len());
        let leave = rng.bool().then_some(Step::Dequeue(pulls[0]));
        // A label that only the entry ahead has tells whether its followers are tested under it too.
        let label = rng.bool().then_some(Step::On(pulls[0], Deed::Add(Tag::Fast, Person::Maintainer)));
        steps.splice(place..place, leave.into_iter().chain(label).chain(pulls.into_iter().map(Step::Enqueue)));
    }
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub pull: usize,
    pub head: Commit,
    pub target: Target,
    group: Option<Commit>,
}

#[derive(Default)]
pub struct Queue {
    /// Of all targets.
    entries: Vec<Entry>,
    /// Every group that there has been, with what it really holds.
    pub groups: Vec<(Commit, Vec<Entry>)>,
}

impl Queue {
    pub fn live_groups(&self) -> impl Iterator<Item = (Commit, Entry)> {
        self.entries.iter().filter_map(|entry| Some((entry.group?, *entry)))
    }
}

impl World {
    /// Whatever its own statuses say.
    pub fn enqueue(&mut self, pull: usize) {
        let its = &self.pulls[pull];
        if its.target != Target::Attic && self.queue.entries.iter().all(|entry| entry.pull != pull) {
            self.queue.entries.push(Entry { pull, head: its.head(), target: its.target, group: None });
        }
        self.tend_queue();
    }

    pub fn dequeue(&mut self, pull: usize) {
        self.queue.entries.retain(|entry| entry.pull != pull);
    }

    /// Merges what has passed, drops what has failed or changed, and makes the groups of the rest.
    pub fn tend_queue(&mut self) {
        for mut entry in std::mem::take(&mut self.queue.entries) {
            let mut members = Vec::from_iter(self.queue.entries.iter().filter(|it| it.target == entry.target).copied());
            let onto = members.last().and_then(|ahead| ahead.group).unwrap_or(self.tips[entry.target as usize]);
            let pull = &self.pulls[entry.pull];
            let is_as_entered = pull.is_open() && (pull.head(), pull.target) == (entry.head, entry.target);
            if !is_as_entered || self.objects.clash(onto, entry.head) {
                continue;
            }
            let is_first = members.is_empty();
            let group = entry.group.filter(|group| self.objects.parent(*group) == Some(onto)).unwrap_or_else(|| {
                self.serial += 1;
                let group = self.objects.group(onto, entry.head);
                members.push(entry);
                self.queue.groups.push((group, members));
                group
            });
            entry.group = Some(group);
            let shown = self.statuses.get(&group).copied().unwrap_or_default();
            if is_first && shown.iter().all(|(_, state)| *state == Some(StatusState::Success)) {
                self.land(entry.pull, group);
            } else if shown.tests <= Some(StatusState::Pending) {
                self.queue.entries.push(entry);
            }
        }
    }
}

#[async_trait]
impl GitHubQueue for SimulatedHost {
    async fn queue_branches(&self) -> Result<Vec<QueueBranch>> {
        let branch = |(group, entry): (Commit, Entry)| {
            QueueBranch::new(
                &format!("{QUEUE_BRANCH_PREFIX}{}/pr-{}-0", entry.target.branch(), entry.pull),
                group.sha(),
            )
        };
        Ok(self.state.lock().world.queue.live_groups().filter_map(branch).collect())
    }

    async fn line_to(&self, tip: &Sha, commit: &Sha) -> Result<Vec<QueueCommit>> {
        let objects = &self.state.lock().world.objects;
        let back_from = |sha| std::iter::successors(Some(Commit::of(sha)), |commit| objects.parent(*commit));
        let own = back_from(commit).take_while(|commit| back_from(tip).all(|known| known != *commit));
        let step = |it: Commit| QueueCommit {
            commit: it.sha(),
            parent: objects.parent(it).unwrap().sha(),
            merged: Vec::new(),
        };
        Ok(Vec::from_iter(own).into_iter().rev().map(step).collect())
    }

    async fn enqueue(&self, number: PullNumber, head: &Sha) -> Result<EnqueueAnswer> {
        let State { world, oracle, coverage, .. } = &mut *self.state.lock();
        let pull = number.0 as usize;
        oracle.bot_enqueues(world, pull, head);
        if world.has(Hindrance::OtherCheck(pull)) {
            return Ok(EnqueueAnswer::Refused("Required status check \"other\" is in progress.".into()));
        } else if world.pulls[pull].head().sha() != *head {
            return Ok(EnqueueAnswer::Refused("Head branch was modified.".into()));
        }
        world.enqueue(pull);
        coverage.note("an automatic enqueuing");
        ensure!(world.mishap.take() != Some(Mishap::AnswerLost), "the connection was lost");
        oracle.bot_has_enqueued(world, pull);
        Ok(EnqueueAnswer::Taken)
    }

    fn show_group(&self, group: &MergeGroup) -> Result<()> {
        let State { world, oracle, coverage, outbox, .. } = &mut *self.state.lock();
        oracle.bot_decides_on_group(world, group);
        coverage.note_group(group);
        outbox.heads.insert(Commit::of(&group.branch.commit));
        Ok(())
    }
}
