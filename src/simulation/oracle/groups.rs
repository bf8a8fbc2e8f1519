//! What a group of GitHub's merge queue may run and show, by the heads that it really holds.

use std::collections::{BTreeMap, BTreeSet};

use super::books::{Oracle, Promise, Seen};
use super::consent;
use super::runs::{SeenLabels, TrueRound};
use super::sharing::rests_on_secrets;
use crate::model::{AttemptState, Gate, Gates, MergeGroup, Sha, StatusState};
use crate::simulation::code::Commit;
use crate::simulation::history::{Flavour, Tag, Version};
use crate::simulation::queue::Entry;
use crate::simulation::world::{Serial, World};

#[derive(Default)]
pub(super) struct Groups {
    /// Which statuses the bot last wanted green on each.
    greens: BTreeMap<Commit, Gates<bool>>,
    /// The labellings that have had their place in the queue, each with its head.
    served: BTreeSet<(Serial, Commit)>,
}

/// The entries of a group, but for those that had landed when the bot first looked at it.
fn entries(world: &World, group: Commit, base: Commit) -> &[Entry] {
    let (_, all) = world.queue.groups.iter().find(|(its, _)| *its == group).unwrap();
    &all[all.len().saturating_sub(world.objects.heads_merged(base, group).len())..]
}

fn labelling(world: &World, pull: usize) -> Option<(Serial, Commit)> {
    Some((world.pulls[pull].labels.get(&Tag::Automerge)?.serial, world.pulls[pull].head()))
}

impl Oracle {
    /// As a reading of this instant would show each member that is not merged. Absent if it has other files by now.
    fn see_members(&self, world: &World, entries: &[Entry]) -> Vec<Option<Seen>> {
        let see = |entry: &Entry| {
            let mut consent = self.cases[entry.pull].consent.clone();
            consent.read(world, entry.pull, self.setup.inspection_label);
            let seen = self.see(world, entry.pull, &consent);
            let has_same_files = world.objects.tree(seen.head) == world.objects.tree(entry.head);
            (seen.is_open && has_same_files && seen.target == entry.target).then_some(seen)
        };
        entries.iter().filter(|entry| !world.pulls[entry.pull].is_merged()).map(see).collect()
    }

    pub(super) fn group_opens(&mut self, world: &World, round: &TrueRound, base: Option<Commit>) {
        let Some(base) = base else { return };
        self.require(round.checkout.is_some_and(|its| its.commit == round.head), Promise::OnlyTheTestedIsMerged);
        // A round in which nothing can run has only some of the jobs.
        let is_barred = !round.is_trusted && round.jobs.iter().all(|job| rests_on_secrets(job));
        self.require(!round.is_tried || is_barred, Promise::JobFilesRunOnlyWhenAsked);
        for seen in self.see_members(world, entries(world, round.head, base)) {
            self.require(seen.is_some_and(|seen| seen.is_admitted), Promise::GroupsHoldOnlyAdmittedCode);
            self.require(seen.is_some_and(|seen| !seen.is_held), Promise::HeldCodeWaits);
            self.require(
                seen.is_some_and(|seen| seen.is_trusted) || !round.is_trusted,
                Promise::SecretsOnlyForTheTrusted,
            );
        }
        let is_same = |other: &&TrueRound| {
            let labels = |round: &TrueRound| round.checkout.map(|its| its.conditions.labels);
            (other.head, labels(other), other.tip) == (round.head, labels(round), round.tip) && !other.is_cancelled
        };
        // The operator may edit the job file while the tip stays.
        self.require(!self.setup.jobs_in_repo || self.rounds.iter().all(|it| !is_same(&it)), Promise::WorkIsBounded);
    }

    /// Each status that turns green has been earned by every member, as that is at this instant.
    pub fn bot_decides_on_group(&mut self, world: &World, group: &MergeGroup) {
        let commit = Commit::of(&group.branch.commit);
        let statuses = group.standing.statuses();
        let now = Gates::from_fn(|gate| statuses[gate].0 == StatusState::Success);
        let before = self.groups.greens.insert(commit, now).unwrap_or_default();
        self.changes_of_mind += usize::from(before != now);
        let turns_green = |gate: Gate| now[gate] && !before[gate];
        if !Gate::ALL.into_iter().any(turns_green) {
            return;
        }
        let entries = entries(world, commit, Commit::of(&group.lineup.as_ref().unwrap().base));
        let members = self.see_members(world, entries);
        let are_all = |is_so: fn(Seen) -> bool| members.iter().all(|seen| seen.is_some_and(is_so));
        let is_admitted = !turns_green(Gate::Inspection) || are_all(|seen| seen.is_admitted);
        let has_passed = !turns_green(Gate::Tests) || self.has_passed_for_all(world, commit, entries);
        self.require(is_admitted, Promise::GroupsHoldOnlyAdmittedCode);
        self.require(!turns_green(Gate::Review) || are_all(|seen| seen.is_approved), Promise::ApprovedMeansApproved);
        self.require(has_passed, Promise::GroupsAreGreenOnlyIfPassed);
    }

    /// Whether each job that the target requires has passed on the group's own tree, under each member's labels.
    fn has_passed_for_all(&self, world: &World, group: Commit, entries: &[Entry]) -> bool {
        let is_started = entries.iter().any(|entry| world.objects.content(entry.head).flavour != Flavour::Docs);
        let jobs = self.jobs_at(world, world.shown_tip(entries[0].target));
        let required = self.required_of_several(jobs, is_started);
        let has_passed = |job: &str, labels: SeenLabels| {
            let mut runs = self.runs.iter().filter(|run| run.job == job && !run.is_sample && run.commit == group);
            let is_rebuilt = jobs == Version::Rebuilt && ["build", "board"].contains(&job);
            runs.any(|run| {
                run.state == AttemptState::Passed
                    && (run.conditions.labels, run.conditions.is_rebuilt) == (labels, is_rebuilt)
            })
        };
        entries.iter().all(|entry| {
            let labels =
                SeenLabels::new(|tag| world.pulls[entry.pull].labels.contains_key(&tag), self.setup.has_labels_key);
            required.iter().all(|(job, is_required)| !is_required || has_passed(job, labels))
        })
    }

    /// The head must have earned all three statuses, and a labelling gets one place in the queue for it.
    pub fn bot_enqueues(&mut self, world: &World, pull: usize, head: &Sha) {
        let case = &self.cases[pull];
        let is_earned =
            |seen: Seen| seen.head.sha() == *head && seen.is_admitted && seen.is_approved && case.had_earned;
        let is_asked = case.seen.is_some_and(is_earned) && consent::asks_for_merge(world, pull);
        let is_served = labelling(world, pull).is_some_and(|labelling| self.groups.served.contains(&labelling));
        self.require(is_asked, Promise::MergesAreAskedFor);
        self.require(!is_served, Promise::WorkIsBounded);
    }

    pub fn bot_has_enqueued(&mut self, world: &World, pull: usize) {
        // A head that comes back after another was enqueued is a new push.
        self.groups.served.retain(|(label, _)| Some(*label) != labelling(world, pull).map(|(label, _)| label));
        self.groups.served.extend(labelling(world, pull));
    }

    /// Every head is inspected by now, so no group that is left waits for its tests.
    pub(super) fn check_groups_are_over(&mut self, world: &World) {
        let is_tested = |group| world.statuses.get(&group).is_some_and(|it| it.tests == Some(StatusState::Success));
        self.require(world.queue.live_groups().all(|(group, _)| is_tested(group)), Promise::NothingWaitsWithoutReason);
    }
}
