//! What a batch may run and vouch for, by the heads that it really holds.

use std::collections::BTreeSet;

use super::books::{Oracle, Promise, Seen};
use super::consent;
use super::runs::{Conditions, SeenLabels, TrueRound};
use crate::model::{AttemptState, Plan, Purpose, RoundId};
use crate::simulation::code::{Commit, Tree};
use crate::simulation::history::{Flavour, Target, Version};
use crate::simulation::world::World;

struct TrueMember {
    pull: usize,
    head: Commit,
    /// The tree of the batch up to and with this member.
    tree: Tree,
}

#[derive(Default)]
pub(super) struct Batches {
    rounds: Vec<(RoundId, Vec<TrueMember>)>,
    /// The branches on which a batch has begun to land, and whose tip nobody has tested since.
    untested: BTreeSet<Target>,
}

impl Oracle {
    pub(super) fn batch_opens(&mut self, world: &World, plan: &Plan, round: &TrueRound) {
        let mut members = Vec::new();
        let mut onto = round.tip;
        let heads = world.objects.heads_merged(round.tip, round.head);
        self.require(heads.len() == plan.subject.members().len(), Promise::OnlyInspectedCodeRuns);
        for (number, head) in plan.subject.members().iter().zip(heads) {
            let pull = number.0 as usize;
            let mut consent = self.cases[pull].consent.clone();
            consent.read(world, pull, self.setup.inspection_label);
            let seen = self.see(world, pull, &consent);
            self.require(
                seen.is_admitted && (seen.head, seen.target) == (head, round.target),
                Promise::OnlyInspectedCodeRuns,
            );
            self.require(seen.is_trusted || !round.is_trusted, Promise::SecretsOnlyForTheTrusted);
            self.require(seen.is_open && !seen.is_held && consent::asks_for_merge(world, pull), Promise::HeldCodeWaits);
            onto = world.objects.tested_merge(onto, head).unwrap();
            members.push(TrueMember { pull, head, tree: world.objects.tree(onto) });
        }
        self.batches.rounds.push((round.id, members));
    }

    /// Each job that heads which are tested together may need, and whether they do. `is_started` says that one of
    /// them changes more than documents.
    pub(super) fn required_of_several(&self, jobs: Version, is_started: bool) -> [(&'static str, bool); 4] {
        [
            ("build", is_started),
            ("board", is_started),
            ("sign", is_started && self.setup.secret_job_is_required),
            ("extra", jobs == Version::Extended),
        ]
    }

    pub(super) fn is_batch_of(&self, round: RoundId, pull: Option<usize>) -> bool {
        self.batches.rounds.iter().any(|(id, members)| *id == round && members.iter().any(|it| Some(it.pull) == pull))
    }

    /// The batches that hold this head, and passed as things are defined and labelled for it. Each comes with the
    /// tree up to this head, and its whole tree.
    fn passed_batches(&self, world: &World, pull: usize, seen: Seen, labels: SeenLabels) -> Vec<(Tree, Tree)> {
        let has_passed = |(id, members): &(RoundId, Vec<TrueMember>)| {
            let round = self.round(*id);
            let conditions = round.checkout?.conditions;
            let jobs = self.jobs_at(world, round.tip);
            let wanted = Conditions { labels, is_rebuilt: jobs == Version::Rebuilt, ..conditions };
            let is_started = members.iter().any(|it| world.objects.content(it.head).flavour != Flavour::Docs);
            let required = self.required_of_several(jobs, is_started);
            let is_passed = |job: &str| {
                let last = self.runs.iter().rfind(|run| run.round == *id && run.job == job && !run.is_sample);
                last.is_some_and(|run| run.state == AttemptState::Passed && run.conditions == wanted.for_job(job))
            };
            let member = members.iter().find(|it| (it.pull, it.head) == (pull, seen.head))?;
            let all_pass = required.into_iter().all(|(job, is_required)| !is_required || is_passed(job));
            (all_pass && round.target == seen.target).then_some((member.tree, conditions.tree))
        };
        self.batches.rounds.iter().filter_map(has_passed).collect()
    }

    pub(super) fn has_passed_in_a_batch(&self, world: &World, pull: usize, seen: Seen) -> bool {
        !self.passed_batches(world, pull, seen, seen.labels).is_empty()
    }

    /// Whether the merge leaves a tree on the way to one that has passed in a batch. It notes if that is not the last.
    pub(super) fn lands_in_a_batch(&mut self, world: &World, pull: usize, seen: Seen) -> bool {
        let lands = world.objects.merged_tree(world.tip(pull), seen.head);
        let mut batches = self.passed_batches(world, pull, seen, seen.labels);
        batches.retain(|(tree, _)| Some(*tree) == lands);
        if batches.iter().any(|(tree, whole)| tree == whole) {
            self.batches.untested.remove(&seen.target);
        } else if !batches.is_empty() && !self.earned_merge(world, pull, seen) && world.will_merge(pull) {
            self.batches.untested.insert(seen.target);
        }
        !batches.is_empty()
    }

    /// Whether the round is a control of the present tip of a branch that has had a batch.
    pub(super) fn tests_a_batchs_tip(&mut self, world: &World, round: &TrueRound) -> bool {
        let had_batch = self.batches.rounds.iter().any(|(id, _)| self.round(*id).target == round.target);
        let has_jobs = ["board", "gpu"].iter().all(|job| round.jobs.iter().any(|its| its == job));
        let is_whole = has_jobs || self.jobs_at(world, round.tip) == Version::Unreadable;
        let is_one = had_batch && is_whole && round.purpose == Purpose::Control;
        self.batches.untested.retain(|target| !is_one || *target != round.target);
        is_one
    }

    pub(super) fn check_batches_are_over(&mut self) {
        self.require(self.batches.untested.is_empty(), Promise::BatchesLeaveATestedTip);
    }
}
