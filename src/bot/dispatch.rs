//! Runs the engines' tasks as the agenda gives them out.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::{Id, JoinSet};
use tracing::Instrument;

use super::services::{Repos, Services};
use crate::engine::{self, Agenda, Ending, Task, Wake};
use crate::model::{InFlightGuard, RepoId, Work, between};
use crate::runner::RoundChange;

struct Dispatcher {
    services: Arc<Services>,
    repos: Repos,
    agenda: Agenda,
    /// Each with its repository's place among the settings'.
    running: HashMap<Id, (RepoId, usize, Task)>,
    tasks: JoinSet<Result<Ending>>,
}

pub(super) async fn run(
    services: Arc<Services>,
    repos: Repos,
    mut wakes: mpsc::UnboundedReceiver<(Option<Wake>, InFlightGuard)>,
    mut changes: mpsc::UnboundedReceiver<RoundChange>,
) {
    let clock = services.clock.clone();
    let in_flight = services.in_flight.clone();
    let mut dispatcher =
        Dispatcher { services, repos, agenda: Agenda::default(), running: HashMap::new(), tasks: JoinSet::new() };
    // What has been heard counts as work until the agenda has it, and the agenda counts for as long as it is busy.
    let mut guards = Vec::new();
    loop {
        dispatcher.start_ready();
        let busy = dispatcher.agenda.is_busy().then(|| in_flight.begin(Work::Active));
        guards.clear();
        guards.extend(busy);
        let now = clock.now();
        let pause = dispatcher.agenda.next_look(now).map_or(Duration::from_secs(3600), |at| between(now, at));
        tokio::select! {
            // All that a sweep found is queued before any of it starts, so that the newest goes first.
            Some(first) = wakes.recv() => {
                for (wake, guard) in [first].into_iter().chain(std::iter::from_fn(|| wakes.try_recv().ok())) {
                    wake.into_iter().for_each(|wake| dispatcher.agenda.wake(wake, clock.now()));
                    guards.push(guard);
                }
            }
            Some((news, guard)) = changes.recv() => {
                let now = clock.now();
                engine::wakes_for(&news, now).into_iter().for_each(|wake| dispatcher.agenda.wake(wake, now));
                guards.extend(guard);
            }
            Some(joined) = dispatcher.tasks.join_next_with_id() => match joined {
                Ok((id, result)) => dispatcher.finish(id, result),
                Err(panic) => dispatcher.finish(panic.id(), Err(panic.into())),
            },
            () = tokio::time::sleep(pause) => {}
        }
    }
}

impl Dispatcher {
    fn start_ready(&mut self) {
        let now = self.services.clock.now();
        while let Some((repo, task, freshness)) = self.agenda.start_next(now) {
            // A repository's first sweep wakes all its tasks, so nothing is lost before it.
            let Some(taken_up) = self.repos.lock().get(&repo).cloned() else {
                self.agenda.finish(repo, task, Ending::Done, now);
                continue;
            };
            let pull = if let Task::Pull(number) = &task { Some(number.0) } else { None };
            let span = tracing::info_span!("reconcile", repo = %taken_up.watched.rules.name, pull);
            let its_task = task.clone();
            let work = async move { taken_up.engine.run(&its_task, freshness).await };
            let id = self.tasks.spawn(work.instrument(span)).id();
            self.running.insert(id, (repo, taken_up.index, task));
        }
    }

    fn finish(&mut self, id: Id, result: Result<Ending>) {
        let Some((repo, index, task)) = self.running.remove(&id) else { return };
        let Services { handle, runner, clock, .. } = &*self.services;
        handle.note(index, |health| match &result {
            Ok(_) => {
                health.failing_tasks.remove(&task);
            }
            Err(error) => {
                let message = runner.masker().mask(&format!("{}, {task}: {error:#}", health.name));
                tracing::warn!("{message}");
                health.failing_tasks.insert(task.clone(), message);
                health.failed_reconciles += 1;
            }
        });
        self.agenda.finish(repo, task, result.unwrap_or(Ending::Again), clock.now());
    }
}
