//! A write queue's reports with their unwritten items, kept in the order of writing, since a first start has thousands.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;

use super::budget::Urgency;
use super::context::PublisherContext;
use super::item::{Due, Item};
use super::report::Publication;
use crate::model::{Backoff, RepoId, Sha, Subject, Timestamp};

pub type Key = (RepoId, Subject, Option<Sha>);

/// The newest activity first, and then by an item's place in its report.
type Rank = (Reverse<Timestamp>, Key, usize);

#[derive(Default)]
pub struct Backlog {
    pending: HashMap<Key, Pending>,
    /// Each item with its earliest time.
    queues: BTreeMap<Urgency, BTreeMap<Rank, Timestamp>>,
    by_head: HashMap<Sha, Vec<Key>>,
    /// The reports that have nothing left to write.
    done: BTreeSet<Key>,
}

pub struct Pending {
    pub report: Arc<Publication>,
    /// The items to write, by their place in the report.
    pub due: Vec<(usize, Due)>,
    /// By slot, so that it outlasts a newer report.
    pub failures: HashMap<String, WriteFailure>,
}

pub struct WriteFailure {
    pub backoff: Backoff,
    pub until: Timestamp,
    pub error: String,
    pub is_refusal: bool,
}

impl Pending {
    fn assess(&mut self, context: &PublisherContext) -> Result<()> {
        let mut all = Vec::new();
        let mut failures = HashMap::new();
        let sharers = self.report.sharers(&context.store)?;
        for (index, item) in self.report.items.iter().enumerate() {
            let Some(mut due) = item.due(&context.store, &self.report.repo_target, &sharers)? else { continue };
            if let Some((slot, failure)) = self.failures.remove_entry(&item.slot()) {
                due.at = due.at.max(failure.until);
                failures.insert(slot, failure);
            }
            all.push((index, due));
        }
        // While a green cannot be withdrawn, another status that turns green could complete the gate.
        let is_status = |index: usize| matches!(self.report.items[index], Item::Status { .. });
        if all.iter().any(|(index, due)| is_status(*index) && due.urgency == Urgency::Withdrawal) {
            all.retain(|(index, due)| !is_status(*index) || due.urgency == Urgency::Withdrawal);
        }
        self.due = all;
        self.failures = failures;
        Ok(())
    }

    pub fn is_worth_waiting_for(&self, index: usize) -> bool {
        let failure = || self.failures.get(&self.report.items[index].slot());
        self.failures.is_empty()
            || failure().is_none_or(|failure| !failure.is_refusal && failure.backoff.is_worth_waiting_for())
    }
}

impl Backlog {
    /// Works out what the report has left to write. One that cannot be assessed keeps what it had.
    pub fn put(&mut self, mut pending: Pending, context: &PublisherContext) -> Result<()> {
        let assessed = pending.assess(context);
        let key = pending.report.key();
        for &(index, Due { urgency, at }) in &pending.due {
            self.queues.entry(urgency).or_default().insert((Reverse(pending.report.active_at), key.clone(), index), at);
        }
        if let Some(head) = &pending.report.head {
            self.by_head.entry(head.clone()).or_default().push(key.clone());
        }
        if pending.due.is_empty() && assessed.is_ok() {
            self.done.insert(key.clone());
        }
        self.pending.insert(key, pending);
        assessed
    }

    pub fn take(&mut self, key: &Key) -> Option<Pending> {
        let pending = self.pending.remove(key)?;
        for &(index, Due { urgency, .. }) in &pending.due {
            self.queues.entry(urgency).or_default().remove(&(Reverse(pending.report.active_at), key.clone(), index));
        }
        if let Some((head, mut keys)) = pending.report.head.as_ref().and_then(|head| self.by_head.remove_entry(head)) {
            keys.retain(|other| other != key);
            self.by_head.extend((!keys.is_empty()).then_some((head, keys)));
        }
        self.done.remove(key);
        Some(pending)
    }

    pub fn take_done(&mut self) -> Option<Pending> {
        let key = self.done.first()?.clone();
        self.take(&key)
    }

    pub fn all(&self) -> impl Iterator<Item = (&Key, &Pending)> {
        self.pending.iter()
    }

    pub fn on_head(&self, head: &Sha) -> impl Iterator<Item = (&Key, &Pending)> {
        self.by_head.get(head).into_iter().flatten().filter_map(|key| self.pending.get_key_value(key))
    }

    /// The most urgent first, each with its items in order.
    pub fn queues(&self) -> impl Iterator<Item = (Urgency, impl Iterator<Item = (&Key, &Pending, usize, Timestamp)>)> {
        self.queues.iter().map(|(urgency, queue)| {
            (*urgency, queue.iter().map(|((_, key, index), at)| (key, &self.pending[key], *index, *at)))
        })
    }
}
