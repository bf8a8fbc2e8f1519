//! The pull requests that a sweep has found changed while they ask for a merge. A branch gives out its turn only once
//! it has heard of them all, so that those who become eligible in one sweep go in the order of their labels.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{Branch, Pull, PullNumber, Timestamp, later};

/// How long one whose reconcile is slow may keep the others waiting.
const PATIENCE: Duration = Duration::from_secs(30);

/// Each as it was listed, with the time until which it is waited for. That is absent once it has been reconciled.
#[derive(Default)]
pub(super) struct Arrivals(BTreeMap<PullNumber, (Arc<Pull>, Option<Timestamp>)>);

impl Arrivals {
    /// `changed` are all that a sweep has found. One that keeps failing is waited for only once.
    pub fn expect<'a>(&mut self, changed: impl Iterator<Item = &'a Arc<Pull>>, now: Timestamp) {
        let until = |pull: &Arc<Pull>| match self.0.get(&pull.number) {
            Some((known, until)) if known == pull => *until,
            _ => Some(later(now, PATIENCE)),
        };
        let awaited = self.0.iter().filter(|(_, (_, until))| until.is_some_and(|until| until > now));
        let awaited = awaited.map(|(number, arrival)| (*number, arrival.clone()));
        self.0 = awaited.chain(changed.map(|pull| (pull.number, (pull.clone(), until(pull))))).collect();
    }

    /// Gives the branch that was waiting for it.
    pub fn note_reconciled(&mut self, number: PullNumber) -> Option<Branch> {
        let (pull, until) = self.0.get_mut(&number)?;
        until.take().map(|_| pull.target.clone())
    }

    pub fn awaited_until(&self, branch: &Branch) -> Option<Timestamp> {
        self.0.values().filter(|(pull, _)| pull.target == *branch).filter_map(|(_, until)| *until).max()
    }
}
