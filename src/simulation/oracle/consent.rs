//! What trusted people have really agreed to: which commits may run, and which may be merged.

use std::collections::BTreeMap;
use std::time::Duration;

use super::early::Overridden;
use crate::model::{EventKind, ReviewVerdict, Timestamp, between};
use crate::simulation::code::Commit;
use crate::simulation::history::{Line, Person, Tag, Target};
use crate::simulation::world::{Act, Proposal, Serial, World};

const QUIET_PERIOD: Duration = Duration::from_secs(600);

/// A time through which the bot's readings showed one head.
#[derive(Clone)]
struct Spell {
    head: Commit,
    since: Timestamp,
    serial: Serial,
    was_admitted: bool,
}

#[derive(Clone, Default)]
pub struct Consent {
    pub watched_after: Serial,
    spells: Vec<Spell>,
    /// The labellings and comments that the bot has had its chance to judge.
    judged: Vec<Serial>,
    grants: Vec<(Commit, Act)>,
    /// Who has asked for the present head to be tested with its own job file.
    trials: Vec<Act>,
    /// What has been said of the present head in the words of an override.
    overrides: Vec<(Overridden, Act)>,
    pub has_ever_overridden: bool,
    /// The commit that GitHub first gave the bot for each review.
    reviewed: BTreeMap<Serial, Commit>,
}

pub fn is_surely_trusted(world: &World, person: Person) -> bool {
    world.trusted.contains(&person) && !world.failing_lookups.contains(&person)
}

fn comes_from_trusted(world: &World, pull: &Proposal) -> bool {
    pull.fork_owner.into_iter().chain([pull.author]).all(|person| is_surely_trusted(world, person))
}

/// The pull requests whose heads run when this one is tested.
fn sources(world: &World, pull: usize) -> impl Iterator<Item = &Proposal> {
    world.open_upstream(pull).into_iter().chain([&world.pulls[pull]])
}

pub fn is_all_trusted(world: &World, pull: usize) -> bool {
    sources(world, pull).all(|source| comes_from_trusted(world, source))
}

pub fn is_held(pull: &Proposal) -> bool {
    pull.draft || pull.labels.contains_key(&Tag::Wip) || pull.target == Target::Attic
}

/// Whether it was done for the present target, by someone who is trusted now.
fn counts(world: &World, pull: &Proposal, act: &Act) -> bool {
    is_surely_trusted(world, act.by) && act.serial > pull.last(&EventKind::Retargeted)
}

pub fn asks_for_merge(world: &World, pull: usize) -> bool {
    let pull = &world.pulls[pull];
    pull.labels.get(&Tag::Automerge).is_some_and(|label| counts(world, pull, label))
        && pull.is_open()
        && !is_held(pull)
        && pull.target != Target::Topic
        && (!pull.has_upstream || world.upstream.is_merged())
}

impl Consent {
    /// The list of open pull requests shows their heads too.
    pub fn list(&mut self, world: &World, pull: &Proposal) {
        if self.spells.is_empty() && between(pull.updated_at, world.now) > Duration::from_secs(3600) {
            self.spells.push(Spell { head: pull.head(), since: world.now, serial: world.serial, was_admitted: false });
        }
    }

    pub fn read(&mut self, world: &World, number: usize, takes_labels: bool) {
        let pull = &world.pulls[number];
        if self.spells.last().is_none_or(|spell| spell.head != pull.head()) {
            self.spells.push(Spell { head: pull.head(), since: world.now, serial: world.serial, was_admitted: false });
            self.grants.clear();
            self.trials.clear();
            self.overrides.clear();
        }
        let unread = pull.remarks.iter().filter(|it| !self.judged.contains(&it.act.serial) && it.edited_at.is_none());
        let said = unread.filter(|it| it.act.head == pull.head()).map(|it| (Overridden::by(it.line), it.act));
        self.overrides.extend(said.filter(|(jobs, _)| *jobs != Overridden::Nothing));
        self.has_ever_overridden |= !self.overrides.is_empty();
        let label = pull.labels.get(&Tag::Inspected);
        let label = label.map(|act| (*act, Some(act.head).filter(|_| takes_labels && self.is_unmistakable(pull, act))));
        let remarks = pull.remarks.iter().filter(|remark| remark.act.serial > self.watched_after);
        let commands = remarks.map(|remark| (remark.act, remark.names.filter(|_| remark.edited_at.is_none())));
        for (act, commit) in Vec::from_iter(commands.chain(label)) {
            if !world.failing_lookups.contains(&act.by) && !self.judged.contains(&act.serial) {
                self.judged.push(act.serial);
                let is_there = |commit: &Commit| sources(world, number).any(|source| source.head() == *commit);
                let commit = commit.filter(|commit| world.trusted.contains(&act.by) && is_there(commit));
                if pull.remarks.iter().any(|remark| remark.act.serial == act.serial && remark.line == Line::TryJobs) {
                    self.trials.extend(commit.map(|_| act));
                } else {
                    self.grants.extend(commit.map(|commit| (commit, act)));
                }
            }
        }
        for opinion in &pull.opinions {
            self.reviewed.entry(opinion.act.serial).or_insert(opinion.commit);
        }
        let is_admitted = self.admits(world, number);
        self.spells.last_mut().unwrap().was_admitted |= is_admitted;
    }

    fn is_unmistakable(&self, pull: &Proposal, label: &Act) -> bool {
        let [earlier @ .., spell] = &self.spells[..] else { return false };
        let first = earlier.iter().find(|earlier| earlier.head == spell.head).unwrap_or(spell);
        let replaced_unread = earlier.last().is_some_and(|before| !before.was_admitted);
        spell.since < label.at
            && pull.last(&EventKind::ForcePushed) <= first.serial
            && (!replaced_unread || between(spell.since, label.at) >= QUIET_PERIOD)
    }

    pub fn admits(&self, world: &World, pull: usize) -> bool {
        let is_granted =
            |head| self.grants.iter().any(|(commit, act)| *commit == head && counts(world, &world.pulls[pull], act));
        sources(world, pull).all(|source| comes_from_trusted(world, source) || is_granted(source.head()))
    }

    pub fn overridden(&self, pull: &Proposal, overrider: Option<Person>) -> Overridden {
        let counts = |act: &Act| Some(act.by) == overrider && act.serial > pull.last(&EventKind::Retargeted);
        self.overrides.iter().filter(|(_, act)| counts(act)).map(|(jobs, _)| *jobs).max().unwrap_or(Overridden::Nothing)
    }

    pub fn allows_trial(&self, world: &World, pull: usize) -> bool {
        self.trials.iter().any(|act| counts(world, &world.pulls[pull], act))
    }

    pub fn approves(&self, world: &World, pull: usize, needed: usize) -> bool {
        let pull = &world.pulls[pull];
        let last_words = BTreeMap::from_iter(pull.opinions.iter().map(|opinion| (opinion.act.by, opinion)));
        let with =
            |verdict| last_words.values().filter(move |opinion| opinion.verdict == verdict).map(|opinion| &opinion.act);
        let is_of_this_head = |act: &Act| self.reviewed.get(&act.serial) == Some(&pull.head());
        let approvals = with(ReviewVerdict::Approved).filter(|act| act.by != pull.author && is_of_this_head(act));
        approvals.filter(|act| counts(world, pull, act)).count() >= needed
            && !with(ReviewVerdict::ChangesRequested).any(|act| world.trusted.contains(&act.by))
    }
}
