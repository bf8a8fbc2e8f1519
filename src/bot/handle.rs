//! What the web side may ask of a running bot.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::{Notify, mpsc};

use crate::config::Settings;
use crate::engine::{Freshness, Task, Wake};
use crate::model::{Clock, EventCount, InFlight, InFlightGuard, PullNumber, RepoId, RepoName, Timestamp, Work};

/// However many webhooks come, sweeps are at least this far apart.
const LEAST_GAP: Duration = Duration::from_secs(1);

/// How the polling of one repository goes.
#[derive(Clone, Debug, Serialize)]
pub struct RepoHealth {
    /// As the settings have it.
    pub name: RepoName,
    /// Absent until it has been found on GitHub.
    pub id: Option<RepoId>,
    /// The end of the last sweep that worked.
    pub swept_at: Option<Timestamp>,
    /// Why the last sweep failed, if it did.
    pub error: Option<String>,
    pub sweeps: u64,
    pub failed_sweeps: u64,
    /// What is left of the hour's requests to GitHub.
    pub quota_left: Option<u64>,
    /// The tasks whose last run failed, each with its error.
    #[serde(skip)]
    pub failing_tasks: BTreeMap<Task, String>,
    #[serde(skip)]
    pub failed_reconciles: u64,
}

#[derive(Clone)]
pub struct Handle {
    wakes: mpsc::UnboundedSender<(Option<Wake>, InFlightGuard)>,
    /// In the order of the settings.
    repos: Arc<[(Mutex<RepoHealth>, Notify)]>,
    in_flight: InFlight,
    clock: Clock,
    /// The writes that GitHub has refused, and those that failed in any other way.
    pub refused_writes: EventCount,
    pub failed_writes: EventCount,
}

impl Handle {
    pub(super) fn new(
        settings: &Settings,
        in_flight: InFlight,
        clock: Clock,
    ) -> (Self, mpsc::UnboundedReceiver<(Option<Wake>, InFlightGuard)>) {
        let (wakes, woken) = mpsc::unbounded_channel();
        let health = |name| RepoHealth {
            name,
            id: None,
            swept_at: None,
            error: None,
            sweeps: 0,
            failed_sweeps: 0,
            quota_left: None,
            failing_tasks: BTreeMap::new(),
            failed_reconciles: 0,
        };
        let repos =
            settings.repositories.iter().map(|rules| (Mutex::new(health(rules.name.clone())), Notify::new())).collect();
        (
            Self {
                wakes,
                repos,
                in_flight,
                clock,
                refused_writes: EventCount::default(),
                failed_writes: EventCount::default(),
            },
            woken,
        )
    }

    /// Has a pull request read again. One of a repository that is not watched is ignored.
    pub fn mark_dirty(&self, repo: RepoId, number: PullNumber) {
        self.send(Wake::news(repo, Task::Pull(number), Freshness::Reread, self.now()));
    }

    /// Like `mark_dirty`, for news that anyone can cause. While the quota is low, it is left to the next sweep.
    pub fn hint(&self, repo: RepoId, number: PullNumber) {
        self.send(Wake::news(repo, Task::Pull(number), Freshness::Spare, self.now()));
    }

    /// Has a repository swept soon, as after a push to a target branch.
    pub fn sweep_soon(&self, repo: RepoId) {
        self.repos
            .iter()
            .filter(|(health, _)| health.lock().id == Some(repo))
            .for_each(|(_, woken)| woken.notify_one());
    }

    pub fn health(&self) -> Vec<RepoHealth> {
        self.repos.iter().map(|(health, _)| health.lock().clone()).collect()
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(super) fn send(&self, wake: Wake) {
        // The dispatcher is gone only when the bot has stopped.
        let _ = self.wakes.send((Some(wake), self.in_flight.begin(Work::Active)));
    }

    /// Has the dispatcher look again at what waits for its time, since the clock may have jumped.
    pub(super) fn look(&self) {
        let _ = self.wakes.send((None, self.in_flight.begin(Work::Active)));
    }

    pub(super) fn note(&self, index: usize, change: impl FnOnce(&mut RepoHealth)) {
        change(&mut self.repos[index].0.lock());
    }

    pub(super) async fn until_next_sweep(&self, index: usize, interval: Duration) {
        tokio::time::sleep(LEAST_GAP.min(interval)).await;
        let _ = tokio::time::timeout(interval.saturating_sub(LEAST_GAP), self.repos[index].1.notified()).await;
    }
}
