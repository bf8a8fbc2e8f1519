//! Runs one reconcile per subject at a time, the newest activity first, and merges the wake-ups in between.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::{Id, JoinSet};
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use super::{Core, reconcile, schedule};
use crate::github::GitHubError;
use crate::model::*;
use crate::runner::RoundChange;

const AT_ONCE: usize = 4;
/// A reconcile that takes longer stops counting towards `AT_ONCE`, so that it delays no other.
const SLOW: Duration = Duration::from_secs(2);
/// Progress is gathered for this long. A reconcile reads the whole round, so a larger one waits longer.
const PROGRESS_DELAY: Duration = Duration::from_secs(2);
const PROGRESS_DELAY_PER_JOB: Duration = Duration::from_millis(10);

type Key = (RepoId, Subject);

/// Whether GitHub must be read again. The stronger sorts last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Freshness {
    Stored,
    /// Nothing has happened lately, so the reading may wait for spare quota.
    Spare,
    Reread,
}

pub(super) struct Wake {
    pub repo: RepoId,
    pub subject: Subject,
    pub freshness: Freshness,
    pub active_at: Timestamp,
}

impl Wake {
    pub fn new(repo: RepoId, subject: Subject, freshness: Freshness, clock: &Clock) -> Self {
        Self { repo, subject, freshness, active_at: clock.now() }
    }
}

struct Dirty {
    freshness: Freshness,
    active_at: Timestamp,
    /// Absent when it is ready.
    not_before: Option<Instant>,
    guard: Option<InFlightGuard>,
}

struct Running {
    key: Key,
    freshness: Freshness,
    since: Instant,
    _guard: InFlightGuard,
}

struct Dispatcher {
    core: Arc<Core>,
    dirty: HashMap<Key, Dirty>,
    ready: BTreeSet<(Reverse<Timestamp>, Key)>,
    delayed: BTreeSet<(Instant, Key)>,
    running: HashMap<Id, Running>,
    backoffs: HashMap<Key, Backoff>,
    tasks: JoinSet<Result<()>>,
}

pub(super) async fn run(
    core: Arc<Core>,
    mut wakes: mpsc::UnboundedReceiver<(Wake, InFlightGuard)>,
    mut changes: mpsc::UnboundedReceiver<RoundChange>,
) {
    let (dirty, ready, delayed, running, backoffs, tasks) = Default::default();
    let mut dispatcher = Dispatcher { core, dirty, ready, delayed, running, backoffs, tasks };
    loop {
        let next_look = dispatcher.start_ready();
        tokio::select! {
            // All that a sweep found is queued before any of it starts, so that the newest goes first.
            Some(first) = wakes.recv() => {
                for (wake, guard) in [first].into_iter().chain(std::iter::from_fn(|| wakes.try_recv().ok())) {
                    dispatcher.mark(wake, None, Some(guard));
                }
            }
            Some(change) = changes.recv() => dispatcher.hear(&change),
            Some(joined) = dispatcher.tasks.join_next_with_id() => match joined {
                Ok((id, result)) => dispatcher.finish(id, result),
                Err(panic) => dispatcher.finish(panic.id(), Err(panic.into())),
            },
            () = sleep_until(next_look) => {}
        }
    }
}

impl Dispatcher {
    fn mark(&mut self, wake: Wake, not_before: Option<Instant>, guard: Option<InFlightGuard>) {
        let key = (wake.repo, wake.subject);
        let mut dirty = Dirty { freshness: wake.freshness, active_at: wake.active_at, not_before, guard };
        if let Some(old) = self.dirty.remove(&key) {
            match old.not_before {
                Some(at) => self.delayed.remove(&(at, key.clone())),
                None => self.ready.remove(&(Reverse(old.active_at), key.clone())),
            };
            dirty = Dirty {
                freshness: dirty.freshness.max(old.freshness),
                active_at: dirty.active_at.max(old.active_at),
                not_before: dirty.not_before.min(old.not_before),
                guard: dirty.guard.or(old.guard),
            };
        }
        match dirty.not_before {
            Some(at) => self.delayed.insert((at, key.clone())),
            None => self.ready.insert((Reverse(dirty.active_at), key.clone())),
        };
        self.dirty.insert(key, dirty);
    }

    fn hear(&mut self, change: &RoundChange) {
        let (Some(repo), core) = (change.repo, self.core.clone()) else { return };
        let mut subjects = match &change.subject {
            Subject::Pull(number) | Subject::Merged(number) => vec![Subject::Pull(*number)],
            Subject::Schedule(_) if change.news.is_some() => vec![change.subject.clone()],
            _ => Vec::new(),
        };
        if change.news.is_some() && change.subject.is_target() {
            match core.store.interested_in(change.round) {
                Ok(interested) => subjects.extend(interested),
                Err(error) => tracing::error!("cannot tell who waits for round {}: {error:#}", change.round),
            }
        }
        let delay = PROGRESS_DELAY.max(PROGRESS_DELAY_PER_JOB * change.jobs as u32);
        for subject in subjects {
            let wake = Wake::new(repo, subject, Freshness::Stored, &core.clock);
            match change.news {
                Some(_) => self.mark(wake, None, Some(core.in_flight.begin(Work::Active))),
                None => self.mark(wake, Some(Instant::now() + delay), None),
            }
        }
    }

    /// Returns when there may next be something to start.
    fn start_ready(&mut self) -> Instant {
        let now = Instant::now();
        while let Some((_, key)) = self.delayed.first().filter(|(at, _)| *at <= now).cloned() {
            self.delayed.pop_first();
            if let Some(dirty) = self.dirty.get_mut(&key) {
                dirty.not_before = None;
                self.ready.insert((Reverse(dirty.active_at), key));
            }
        }
        let slow_at = |running: &HashMap<Id, Running>| {
            Vec::from_iter(running.values().map(|task| task.since + SLOW).filter(|at| *at > now))
        };
        while slow_at(&self.running).len() < AT_ONCE {
            let is_free = |(_, key): &&(_, Key)| !self.running.values().any(|task| task.key == *key);
            let Some(next) = self.ready.iter().find(is_free).cloned() else { break };
            self.ready.remove(&next);
            self.start(next.1);
        }
        let next_delayed = self.delayed.first().map(|(at, _)| *at);
        slow_at(&self.running).into_iter().chain(next_delayed).min().unwrap_or(now + Duration::from_secs(3600))
    }

    fn start(&mut self, key: Key) {
        let Some(Dirty { freshness, guard: _handed_on, .. }) = self.dirty.remove(&key) else { return };
        // A repository's first sweep wakes all its subjects, so nothing is lost before it.
        let Some(watched) = self.core.repos.lock().get(&key.0).cloned() else { return };
        let (core, subject) = (self.core.clone(), key.1.clone());
        let span =
            tracing::info_span!("reconcile", repo = %watched.rules.name, pull = subject.pull().map(|number| number.0));
        let work = async move {
            match subject {
                Subject::Pull(number) => reconcile::reconcile(&core, &watched, number, freshness).await,
                Subject::Schedule(branch) => schedule::reconcile(&core, &watched, &branch).await,
                _ => Ok(()),
            }
        };
        let id = self.tasks.spawn(work.instrument(span)).id();
        self.running.insert(
            id,
            Running { key, freshness, since: Instant::now(), _guard: self.core.in_flight.begin(Work::Active) },
        );
    }

    fn finish(&mut self, id: Id, result: Result<()>) {
        let Some(Running { key, freshness, _guard, .. }) = self.running.remove(&id) else { return };
        let core = self.core.clone();
        let Err(error) = result else {
            self.backoffs.remove(&key);
            core.failures.lock().remove(&key);
            return;
        };
        let Some(watched) = core.repos.lock().get(&key.0).cloned() else { return };
        let message = core.runner.masker().mask(&format!("{}, {}: {error:#}", watched.rules.name, key.1));
        tracing::warn!("{message}");
        core.failures.lock().insert(key.clone(), message);
        let backoff = self.backoffs.entry(key.clone()).or_default();
        let mut pause = backoff.fail();
        if let Some(GitHubError::RateLimited { until }) = error.downcast_ref() {
            pause = pause.max(between(core.clock.now(), *until));
        }
        if backoff.is_worth_waiting_for() && pause < Duration::from_secs(10) {
            let wake = Wake::new(key.0, key.1, freshness, &core.clock);
            self.mark(wake, Some(Instant::now() + pause), Some(core.in_flight.begin(Work::Active)));
        } else {
            watched.retry_at(key.1, later(core.clock.now(), pause));
        }
    }
}
