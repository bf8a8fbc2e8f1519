//! One life of the bot's process: the production engine and agenda, with their tasks polled by hand.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use anyhow::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;

use super::history::Person;
use super::host::SimulatedHost;
use super::site::{self, SETTINGS};
use super::state::State;
use super::world::REPO;
use crate::config::Repository;
use crate::engine::{Agenda, Ending, Engine, Lifespan, Listing, Setting, Task};
use crate::model::Timestamp;

/// Dropping it is a crash.
pub struct Process {
    state: Arc<Mutex<State>>,
    pub rules: Arc<Repository>,
    /// Absent until its first sweep.
    engine: Option<Arc<Engine>>,
    settings_digest: String,
    agenda: Agenda,
    /// The tasks that wait for something that hangs.
    hanging: Vec<(Task, BoxFuture<'static, Result<Ending>>)>,
}

impl Process {
    pub fn start(shared: &Arc<Mutex<State>>) -> Self {
        let State { setup, world, sabotage, .. } = &*shared.lock();
        let (rules, settings_digest) = site::rules(setup, world.operators_jobs, *sabotage);
        Self {
            state: shared.clone(),
            rules: rules.into(),
            engine: None,
            settings_digest,
            agenda: Agenda::default(),
            hanging: Vec::new(),
        }
    }

    /// `watched_since` is absent before the bot's very first look.
    pub fn sweep(&mut self, watched_since: Option<Timestamp>) {
        let (now, pulls, ledger) = {
            let State { world, oracle, ledger, .. } = &mut *self.state.lock();
            oracle.bot_lists(world);
            (world.now, world.open_pulls(), ledger.clone())
        };
        let listing = Listing { pulls: &pulls, at: now };
        let engine = self.engine.get_or_insert_with(|| {
            let setting = Setting {
                settings: SETTINGS.clone(),
                rules: self.rules.clone(),
                repo: site::repo(),
                bot: Person::Bot.login(),
                watched_since: watched_since.unwrap_or(now),
                taken_up_at: now,
                settings_digest: self.settings_digest.clone(),
            };
            let host = SimulatedHost { state: self.state.clone(), rules: self.rules.clone() };
            Arc::new(Engine::new(setting, ledger, Arc::new(host)))
        });
        if watched_since.is_none() {
            engine.inherit(&listing).unwrap();
        }
        // Processes of both kinds come up, and no promise depends on how many pull requests they audit.
        let lifespan = if now.as_second() % 2 == 0 { Lifespan::Lasting } else { Lifespan::OneSweep };
        engine.sweep(&listing, lifespan).now_or_never().unwrap().unwrap();
    }

    /// Finishes a task that has stopped hanging, or else runs the next that is due. False if there is neither.
    pub fn step(&mut self) -> bool {
        let (now, wakes) = {
            let mut state = self.state.lock();
            (state.world.now, std::mem::take(&mut state.wakes))
        };
        // A repository's first sweep wakes all its tasks, so the bot drops what comes before it.
        let Some(engine) = self.engine.clone() else { return false };
        wakes.into_iter().for_each(|wake| self.agenda.wake(wake, now));
        if (0..self.hanging.len()).any(|index| self.resume(index, now)) {
            return true;
        }
        let Some((_, task, freshness)) = self.agenda.start_next(now) else { return false };
        let its_task = task.clone();
        self.hanging.push((task, async move { engine.run(&its_task, freshness).await }.boxed()));
        self.resume(self.hanging.len() - 1, now);
        true
    }

    /// Whether it has ended.
    fn resume(&mut self, index: usize, now: Timestamp) -> bool {
        let (task, work) = &mut self.hanging[index];
        self.state.lock().task = Some(task.clone());
        let outcome = work.poll_unpin(&mut Context::from_waker(Waker::noop()));
        let mut state = self.state.lock();
        state.task = None;
        let Poll::Ready(result) = outcome else { return false };
        if let Err(error) = &result {
            state.oracle.task_fails(error);
        }
        let (task, _) = self.hanging.remove(index);
        self.agenda.finish(REPO, task, result.unwrap_or(Ending::Again), now);
        true
    }
}
