//! One installation's writes, one at a time.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::backlog::{Backlog, Key, Pending, WriteFailure};
use super::budget::{self, Urgency};
use super::context::PublisherContext;
use super::item::Item;
use super::report::Publication;
use super::write::{WriteError, Writer};
use crate::github::GitHubError;
use crate::model::{InFlightGuard, RepoId, Sha, Timestamp, Work, between, later};

/// `poll` sits out a rate limit that is shorter than this.
const SHORT_WAIT: Duration = Duration::from_secs(120);

/// It guarantees that a newer report of a subject replaces the older, that a green which no longer holds is withdrawn
/// before anything else is written, and that a write which fails is tried again and holds up no other.
pub struct WriteQueue {
    account: u64,
    context: Arc<PublisherContext>,
    state: Mutex<State>,
    woken: Notify,
    writes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    backlog: Backlog,
    /// The end of a rate limit.
    paused_until: Option<Timestamp>,
    /// Held while there is a write that `poll` should wait for.
    guard: Option<InFlightGuard>,
}

enum Next {
    Write(Key, Arc<Publication>, usize),
    Wait(Option<Timestamp>),
}

impl WriteQueue {
    pub fn new(account: u64, context: Arc<PublisherContext>) -> Self {
        Self { account, context, state: Mutex::default(), woken: Notify::new(), writes: watch::Sender::new(()) }
    }

    pub fn want(&self, mut report: Publication) -> Result<()> {
        report.items.shrink_to_fit();
        let mut state = self.state.lock();
        let key = report.key();
        let failures = state.backlog.take(&key).map(|pending| pending.failures).unwrap_or_default();
        // It is kept even with nothing due, until the queue has seen it: a write in flight may yet undo it.
        state.backlog.put(Pending { report: Arc::new(report), due: Vec::new(), failures }, &self.context)?;
        self.wake(&mut state);
        Ok(())
    }

    fn wake(&self, state: &mut State) {
        state.guard = Some(self.context.in_flight.begin(Work::Active));
        self.woken.notify_one();
    }

    pub fn look(&self) {
        let mut state = self.state.lock();
        if state.backlog.all().next().is_some() {
            self.wake(&mut state);
        }
    }

    /// Changes after each write.
    pub fn writes(&self) -> watch::Receiver<()> {
        self.writes.subscribe()
    }

    /// Whether a status of `head` is still to be written, with fair hope.
    pub fn is_busy_with(&self, repo: RepoId, head: &Sha) -> bool {
        let state = self.state.lock();
        let is_its = |pending: &Pending, index: usize| {
            matches!(&pending.report.items[index], Item::Status { head: its, .. } if its == head)
                && pending.is_worth_waiting_for(index)
        };
        let mut pending = state.backlog.on_head(head).filter(|((its, ..), _)| *its == repo).map(|(_, pending)| pending);
        state.guard.is_some() && pending.any(|pending| pending.due.iter().any(|(index, _)| is_its(pending, *index)))
    }

    pub fn failures(&self) -> Vec<String> {
        let state = self.state.lock();
        let failures = state.backlog.all().flat_map(|(_, pending)| {
            let repo = &pending.report.repo_target.client.repo().name;
            pending
                .failures
                .iter()
                .map(move |(slot, failure)| format!("{repo}: cannot write {slot}: {}", failure.error))
        });
        failures.collect()
    }

    pub async fn run(self: Arc<Self>) {
        loop {
            let pause = match self.step().await {
                Ok(None) => continue,
                Ok(Some(pause)) => pause,
                Err(error) => {
                    tracing::error!("cannot publish, and will try again: {error:#}");
                    self.state.lock().guard = None;
                    Duration::from_secs(5)
                }
            };
            let _ = tokio::time::timeout(pause, self.woken.notified()).await;
        }
    }

    /// Makes one write, or says how long there is none to make.
    async fn step(&self) -> Result<Option<Duration>> {
        let PublisherContext { store, clock, write_interval, .. } = &*self.context;
        let now = clock.now();
        let horizon = now.checked_sub(budget::WINDOW)?;
        let recent = if write_interval.is_zero() { Vec::new() } else { store.writes(self.account, horizon)? };
        let (key, report, index) = match self.choose(now, &recent)? {
            Next::Write(key, report, index) => (key, report, index),
            Next::Wait(until) => return Ok(Some(until.map_or(budget::WINDOW, |until| between(now, until)))),
        };
        if !write_interval.is_zero() {
            store.note_write(self.account, now, horizon)?;
        }
        let pull = report.subject.pull().or(report.subject.members().last().copied());
        let slot = report.items[index].slot();
        let writer = Writer { context: &self.context, repo_target: &report.repo_target, pull, slot };
        let result = writer.write(&report.items[index]).await;
        self.settle(&key, writer.slot, result)?;
        self.writes.send_replace(());
        Ok(None)
    }

    fn choose(&self, now: Timestamp, recent: &[Timestamp]) -> Result<Next> {
        let mut state = self.state.lock();
        let state = &mut *state;
        while let Some(done) = state.backlog.take_done() {
            if let Some(number) = done.report.subject.pull().filter(|_| done.report.is_last) {
                self.context.store.finish_pull(done.report.repo(), number)?;
            }
        }
        let paced = recent.last().map(|last| later(*last.min(&now), self.context.write_interval));
        let open_at = paced.max(state.paused_until).unwrap_or(now);
        let mut soonest = None::<Timestamp>;
        let mut is_awaited = false;
        for (urgency, items) in state.backlog.queues() {
            let affordable_at = budget::earliest(urgency, recent).unwrap_or(now);
            let floor = affordable_at.max(open_at);
            for (key, pending, index, due_at) in items {
                let at = due_at.max(floor);
                if at <= now {
                    state.guard = Some(self.context.in_flight.begin(Work::Active));
                    return Ok(Next::Write(key.clone(), pending.report.clone(), index));
                }
                let is_deferred = urgency == Urgency::Progress && due_at.max(affordable_at) > now;
                let is_near = between(now, at) < SHORT_WAIT;
                is_awaited |= !is_deferred && is_near && pending.is_worth_waiting_for(index);
                soonest = Some(soonest.map_or(at, |soonest| soonest.min(at)));
                // None of this urgency can go sooner, or change whether `poll` waits.
                if at == floor && (is_awaited || !is_near) {
                    break;
                }
            }
        }
        state.guard = is_awaited.then(|| self.context.in_flight.begin(Work::Active));
        Ok(Next::Wait(soonest))
    }

    fn settle(&self, key: &Key, slot: String, result: Result<(), WriteError>) -> Result<()> {
        let mut state = self.state.lock();
        let state = &mut *state;
        let Some(mut pending) = state.backlog.take(key) else { return Ok(()) };
        let mut backoff = pending.failures.remove(&slot).map(|failure| failure.backoff).unwrap_or_default();
        if let Err(error) = result {
            let is_refusal = error.is_refusal();
            let count = if is_refusal { &self.context.refused_writes } else { &self.context.failed_writes };
            count.add();
            let pause = if is_refusal { Duration::from_secs(600) } else { backoff.fail() };
            if let WriteError::GitHub(GitHubError::RateLimited { until }) = &error {
                state.paused_until = Some(*until);
            }
            tracing::warn!(repo = %pending.report.repo_target.client.repo().name, "cannot write {slot} yet: {error:#}");
            let until = later(self.context.clock.now(), pause);
            pending
                .failures
                .insert(slot.clone(), WriteFailure { backoff, until, error: format!("{error:#}"), is_refusal });
        }
        // Pull requests that share a head share its statuses, so one's write may settle or undo another's.
        let head = pending.report.head.as_ref().filter(|_| slot.starts_with("status"));
        let sharers =
            Vec::from_iter(head.into_iter().flat_map(|head| state.backlog.on_head(head)).map(|(key, _)| key.clone()));
        state.backlog.put(pending, &self.context)?;
        for key in sharers {
            if let Some(sharer) = state.backlog.take(&key) {
                state.backlog.put(sharer, &self.context)?;
            }
        }
        Ok(())
    }
}
