//! All of a simulation but the bot's own tasks, which share it behind one lock.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::code::Commit;
use super::coverage::Coverage;
use super::history::{Hindrance, Person, Setup, Tag};
use super::machines::Machines;
use super::oracle::Oracle;
use super::sabotage::{Sabotage, Tampered};
use super::storage::Storage;
use super::world::World;
use crate::config::Repository;
use crate::engine::{Ledger, Task, Wake};
use crate::model::{Gates, PullNumber, StatusState};
use crate::policy;

/// What the publisher has been told and has not written yet. It is lost with the process.
#[derive(Default)]
pub struct Outbox {
    pub heads: BTreeSet<Commit>,
    /// By the key under which each is done once.
    pub unlabellings: BTreeMap<String, (usize, Tag)>,
    /// The closed pull requests whose last word this is.
    pub finished: BTreeSet<PullNumber>,
}

pub struct State {
    pub setup: Setup,
    pub sabotage: Option<Sabotage>,
    pub world: World,
    pub oracle: Oracle,
    pub coverage: Coverage,
    pub storage: Arc<dyn Storage>,
    pub ledger: Arc<dyn Ledger>,
    pub machines: Machines,
    pub outbox: Outbox,
    done_once: BTreeSet<String>,
    /// On their way to the agenda.
    pub wakes: Vec<Wake>,
    /// The task that is running at this instant.
    pub task: Option<Task>,
}

impl State {
    pub fn new(setup: &Setup, sabotage: Option<Sabotage>, storage: Arc<dyn Storage>) -> Self {
        let honest = storage.clone().ledger();
        Self {
            setup: setup.clone(),
            sabotage,
            world: World::new(setup),
            oracle: Oracle::new(setup),
            coverage: Coverage::default(),
            ledger: sabotage.map_or(honest.clone(), |sabotage| Arc::new(Tampered(honest, sabotage))),
            storage,
            machines: Machines::default(),
            outbox: Outbox::default(),
            done_once: BTreeSet::new(),
            wakes: Vec::new(),
            task: None,
        }
    }

    /// As the publisher does, this looks each status up only when it writes it.
    pub fn write_statuses(&mut self, rules: &Repository, head: Commit) {
        let world = &mut self.world;
        if (0..world.pulls.len()).any(|pull| {
            world.has(Hindrance::WritesFail(pull)) && world.pulls[pull].is_open() && world.pulls[pull].head() == head
        }) {
            return;
        }
        self.outbox.heads.remove(&head);
        let sharers = self.ledger.sharers(&head.sha()).unwrap();
        let before = world.statuses.get(&head).copied().unwrap_or_default();
        let group = self.ledger.group(&head.sha()).unwrap();
        let wanted = Gates::from_fn(|gate| {
            policy::shown_on_commit(rules, &sharers, group.as_ref(), gate).map(|(state, _)| state)
        });
        world.statuses.insert(head, Gates::from_fn(|gate| wanted[gate].or(before[gate])));
        if wanted.tests == Some(StatusState::Success) {
            self.oracle.tests_turn_green(head);
        }
        world.tend_queue();
    }

    pub fn publish(&mut self, rules: &Repository) {
        for head in self.outbox.heads.clone() {
            self.write_statuses(rules, head);
        }
        for (key, (pull, tag)) in std::mem::take(&mut self.outbox.unlabellings) {
            if self.done_once.insert(key) {
                self.world.unlabel(pull, tag, Person::Bot);
            }
        }
        if self.outbox.heads.is_empty() {
            std::mem::take(&mut self.outbox.finished).into_iter().for_each(|number| self.storage.finish_pull(number));
        }
    }
}
