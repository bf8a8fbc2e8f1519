//! Which task runs next. It has no clock and runs nothing, so that the bot and the simulation can share it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::task::{Freshness, Task, Urgency, Wake};
use crate::model::{Backoff, RepoId, Timestamp, later};

const AT_ONCE: usize = 4;
/// A task that takes longer stops counting towards `AT_ONCE`, so that it delays no other.
const SLOW: Duration = Duration::from_secs(2);

type Key = (RepoId, Task);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Done,
    /// It failed, or found that GitHub is not ready. It runs again after a pause that grows.
    Again,
}

#[derive(Clone, Copy)]
struct Waiting {
    freshness: Freshness,
    active_at: Timestamp,
    /// Absent when it is ready.
    not_before: Option<Timestamp>,
    /// It has only been reminded of, so a failure of the run in hand delays it.
    is_reminder: bool,
    /// A process that ends when its work is done waits for it.
    is_awaited: bool,
}

/// It guarantees that no task runs twice at once, that a wake-up during a run leads to another run, and that any
/// number of wake-ups in between lead to only one. The newest activity goes first.
#[derive(Default)]
pub struct Agenda {
    waiting: BTreeMap<Key, Waiting>,
    ready: BTreeSet<(Reverse<Timestamp>, Key)>,
    delayed: BTreeSet<(Timestamp, Key)>,
    /// How many of the waiting are awaited.
    awaited: usize,
    /// With how each was started, and when.
    running: BTreeMap<Key, (Freshness, Timestamp)>,
    backoffs: BTreeMap<Key, Backoff>,
}

impl Agenda {
    pub fn wake(&mut self, wake: Wake, now: Timestamp) {
        let key = (wake.repo, wake.task);
        let paused = self.waiting.get(&key).filter(|_| self.backoffs.contains_key(&key));
        let not_before = match wake.urgency {
            Urgency::News => None,
            Urgency::Reminder => paused.and_then(|waiting| waiting.not_before),
            Urgency::Progress(delay) => Some(later(now, delay)),
        };
        let is_reminder = wake.urgency == Urgency::Reminder;
        let is_awaited = not_before.is_none();
        self.put(
            key,
            Waiting { freshness: wake.freshness, active_at: wake.active_at, not_before, is_reminder, is_awaited },
        );
    }

    fn put(&mut self, key: Key, mut waiting: Waiting) {
        if let Some(old) = self.take(&key) {
            waiting = Waiting {
                freshness: waiting.freshness.max(old.freshness),
                active_at: waiting.active_at.max(old.active_at),
                not_before: waiting.not_before.min(old.not_before),
                is_reminder: waiting.is_reminder && old.is_reminder,
                is_awaited: waiting.is_awaited || old.is_awaited,
            };
        }
        match waiting.not_before {
            Some(at) => self.delayed.insert((at, key.clone())),
            None => self.ready.insert((Reverse(waiting.active_at), key.clone())),
        };
        self.awaited += usize::from(waiting.is_awaited);
        self.waiting.insert(key, waiting);
    }

    fn take(&mut self, key: &Key) -> Option<Waiting> {
        let waiting = self.waiting.remove(key)?;
        match waiting.not_before {
            Some(at) => self.delayed.remove(&(at, key.clone())),
            None => self.ready.remove(&(Reverse(waiting.active_at), key.clone())),
        };
        self.awaited -= usize::from(waiting.is_awaited);
        Some(waiting)
    }

    /// A task to run now, which counts as running until `finish` is told of it.
    pub fn start_next(&mut self, now: Timestamp) -> Option<(RepoId, Task, Freshness)> {
        while let Some((_, key)) = self.delayed.first().filter(|(at, _)| *at <= now).cloned() {
            let waiting = self.take(&key)?;
            self.put(key, Waiting { not_before: None, is_awaited: true, ..waiting });
        }
        if self.slow_at(now).count() >= AT_ONCE {
            return None;
        }
        let (_, key) = self.ready.iter().find(|(_, key)| !self.running.contains_key(key))?.clone();
        let Waiting { freshness, .. } = self.take(&key)?;
        self.running.insert(key.clone(), (freshness, now));
        Some((key.0, key.1, freshness))
    }

    pub fn finish(&mut self, repo: RepoId, task: Task, ending: Ending, now: Timestamp) {
        let key = (repo, task);
        let Some((freshness, _)) = self.running.remove(&key) else { return };
        if ending == Ending::Done {
            self.backoffs.remove(&key);
            return;
        }
        let backoff = self.backoffs.entry(key.clone()).or_default();
        let not_before = Some(later(now, backoff.fail()));
        let is_awaited = backoff.is_worth_waiting_for();
        // What was read before a long pause is out of date after it.
        let mut freshness = if is_awaited { freshness } else { Freshness::Reread };
        if self.waiting.get(&key).is_some_and(|waiting| waiting.is_reminder) {
            freshness = self.take(&key).map_or(freshness, |reminder| reminder.freshness.max(freshness));
        }
        self.put(key, Waiting { freshness, active_at: now, not_before, is_reminder: true, is_awaited });
    }

    /// When each running task that still counts will stop counting.
    fn slow_at(&self, now: Timestamp) -> impl Iterator<Item = Timestamp> {
        self.running.values().map(|(_, since)| later(*since, SLOW)).filter(move |at| *at > now)
    }

    /// When time alone may give `start_next` something.
    pub fn next_look(&self, now: Timestamp) -> Option<Timestamp> {
        let held_back = self.slow_at(now).filter(|_| !self.ready.is_empty());
        held_back.chain(self.delayed.first().map(|(at, _)| *at)).min()
    }

    /// Whether a task runs, or will very soon.
    pub fn is_busy(&self) -> bool {
        !self.running.is_empty() || self.awaited > 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::PullNumber;

    fn at(millis: u64) -> Timestamp {
        later(Timestamp::UNIX_EPOCH, Duration::from_millis(millis))
    }

    fn wake(agenda: &mut Agenda, number: u64, urgency: Urgency, now: u64) {
        let wake = Wake::news(RepoId(1), Task::Pull(PullNumber(number)), Freshness::Stored, at(now));
        agenda.wake(Wake { urgency, ..wake }, at(now));
    }

    fn start_all(agenda: &mut Agenda, now: u64) -> Vec<u64> {
        let number = |(_, task, _)| if let Task::Pull(PullNumber(number)) = task { number } else { 0 };
        std::iter::from_fn(|| agenda.start_next(at(now))).map(number).collect()
    }

    fn finish(agenda: &mut Agenda, number: u64, ending: Ending, now: u64) {
        agenda.finish(RepoId(1), Task::Pull(PullNumber(number)), ending, at(now));
    }

    #[test]
    fn wake_ups_during_a_run_lead_to_one_more_run() {
        let agenda = &mut Agenda::default();
        wake(agenda, 1, Urgency::News, 0);
        assert_eq!(start_all(agenda, 0), [1]);
        wake(agenda, 1, Urgency::News, 1);
        wake(agenda, 1, Urgency::Reminder, 2);
        assert_eq!(start_all(agenda, 2), [0; 0]);
        finish(agenda, 1, Ending::Done, 3);
        assert_eq!(start_all(agenda, 3), [1]);
        finish(agenda, 1, Ending::Done, 4);
        assert!(!agenda.is_busy());
    }

    #[test]
    fn the_newest_go_first_and_slow_ones_hold_no_place() {
        let agenda = &mut Agenda::default();
        (1..=6).for_each(|number| wake(agenda, number, Urgency::News, number));
        assert_eq!(start_all(agenda, 10), [6, 5, 4, 3]);
        assert_eq!(agenda.next_look(at(10)), Some(at(2010)));
        assert_eq!(start_all(agenda, 2010), [2, 1]);
    }

    #[test]
    fn a_failing_task_waits_out_its_pause_unless_there_is_news() {
        let agenda = &mut Agenda::default();
        wake(agenda, 1, Urgency::Reminder, 0);
        assert_eq!(start_all(agenda, 0), [1]);
        wake(agenda, 1, Urgency::Reminder, 0);
        finish(agenda, 1, Ending::Again, 0);
        wake(agenda, 1, Urgency::Reminder, 50);
        assert_eq!(start_all(agenda, 99), [0; 0]);
        assert_eq!(start_all(agenda, 100), [1]);
        finish(agenda, 1, Ending::Again, 100);
        wake(agenda, 1, Urgency::News, 101);
        assert_eq!(start_all(agenda, 101), [1]);
    }

    #[test]
    fn nobody_waits_for_progress_or_for_a_task_that_keeps_failing() {
        let agenda = &mut Agenda::default();
        wake(agenda, 1, Urgency::Progress(Duration::from_secs(2)), 0);
        assert!(!agenda.is_busy());
        let mut tries = 0;
        while tries == 0 || agenda.is_busy() {
            tries += 1;
            assert_eq!(start_all(agenda, tries * 10_000), [1]);
            finish(agenda, 1, Ending::Again, tries * 10_000);
        }
        assert_eq!(tries, 7);
        assert!(agenda.next_look(at(70_000)).is_some());
    }
}
