//! Runs an `engine` for each repository on the real world: GitHub, the mirrors, the store, `runner` and `publish`.

mod annotations;
mod batches;
mod commit_lists;
mod disabled_lists;
mod dispatch;
mod display;
mod git;
mod groups;
mod handle;
mod history;
mod host;
mod observe;
mod parts;
mod people;
mod preview;
mod queue;
mod removed;
mod services;
mod sweep;
mod watched;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc;

pub use handle::{Handle, RepoHealth};
pub use parts::Parts;
pub use people::People;
pub use preview::preview;

use self::services::{Repos, Services};
use crate::config::Settings;
use crate::github::GitHub;
use crate::model::{InFlight, Masker, Work};
use crate::publish::{Publisher, PublisherContext};
use crate::runner::{GitAccess, Runner, RunnerContext};
use crate::store::{Ownership, Store};
use crate::system::{Loops, LoopsOwner};
use crate::workspace::{Access, Mirrors};

/// It goes by the store, since rounds are taken up before any repository has been swept.
fn git_access(settings: &Settings, store: &Store, github: &GitHub) -> GitAccess {
    let parts = (store.clone(), github.clone(), settings.github.as_ref().and_then(|github| github.ca_file.clone()));
    Box::new(move |id| {
        let (store, github, ca_file) = parts.clone();
        Box::pin(async move {
            let client =
                github.repository(&store.repo(id)?.context("the repository is not watched")?.repo.name).await?;
            Ok(Access { url: client.repo().clone_url.clone(), token: client.git_token().await?, ca_file })
        })
    })
}

/// Dropping it is as safe as a crash: jobs run on, and the next bot on this state adopts them.
pub struct Bot {
    services: Arc<Services>,
    repos: Repos,
    loops: Loops,
    loops_owner: LoopsOwner,
    ownership: Ownership,
}

impl Bot {
    /// Takes the state folder, and takes up the rounds that are open there. It polls only when told to.
    pub fn open(parts: Parts) -> Result<Self> {
        let ownership = Ownership::take(&parts.settings.state_dir)?;
        let store = Store::open(&ownership)?;
        store.identify_old_jobs(&parts.settings)?;
        Ok(Self::start(parts, store, ownership))
    }

    /// Goes on with other settings, which name the same state folder.
    pub async fn succeed(self, parts: Parts) -> Self {
        let store = self.services.store.clone();
        Self::start(parts, store, self.stop().await)
    }

    fn start(Parts { settings, clock, github, site, templates }: Parts, store: Store, ownership: Ownership) -> Self {
        let in_flight = InFlight::default();
        let mirrors = Mirrors::new(settings.state_dir.join("mirrors")).with_clock(clock.clone());
        let (loops, loops_owner) = Loops::start();
        let (changes_in, changes) = mpsc::unbounded_channel();
        let (handle, wakes) = Handle::new(&settings, in_flight.clone(), clock.clone());
        let attempts_dir = settings.attempts_dir();
        let context = RunnerContext {
            store: store.clone(),
            mirrors: mirrors.clone(),
            git_access: Some(git_access(&settings, &store, &github)),
            clock: clock.clone(),
            in_flight: in_flight.clone(),
            attempts_dir,
        };
        let write_interval = settings.github.as_ref().map_or(Duration::ZERO, |github| github.write_interval);
        let publishing = PublisherContext {
            store: store.clone(),
            templates,
            clock: clock.clone(),
            in_flight: in_flight.clone(),
            write_interval,
            refused_writes: handle.refused_writes.clone(),
            failed_writes: handle.failed_writes.clone(),
        };
        let runner = Runner::start(context, site.owning_state(), changes_in, &loops);
        let publisher = Publisher::new(publishing, loops.clone());
        let services =
            Arc::new(Services { settings, store, clock, in_flight, github, mirrors, runner, publisher, handle });
        let repos = Repos::default();
        loops.spawn("the dispatcher", dispatch::run(services.clone(), repos.clone(), wakes, changes));
        Self { services, repos, loops, loops_owner, ownership }
    }

    /// Returns when one of the bot's loops has died. The process must then end, so that it is started afresh.
    pub async fn failure(&self) -> anyhow::Error {
        self.loops_owner.failure().await
    }

    pub fn handle(&self) -> Handle {
        self.services.handle.clone()
    }

    pub fn people(&self) -> People {
        People { services: self.services.clone(), repos: self.repos.clone() }
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.services.settings
    }

    pub fn store(&self) -> &Store {
        &self.services.store
    }

    /// Knows the secrets that the settings name.
    pub fn masker(&self) -> Masker {
        self.services.runner.masker()
    }

    /// Sweeps each repository at the settings' pace, from now on. One that is slow or failing delays no other.
    pub fn keep_polling(&mut self) {
        for index in 0..self.services.settings.repositories.len() {
            let services = self.services.clone();
            let repos = self.repos.clone();
            self.loops.spawn("the polling of a repository", async move {
                loop {
                    sweep::sweep(&services, &repos, index).await;
                    services.handle.until_next_sweep(index, services.settings.poll_interval).await;
                }
            });
        }
    }

    /// Sweeps each repository once, and waits until no work of the given kinds is left.
    /// The error lists what could not be done.
    pub async fn poll(&self, until_free_of: &[Work]) -> Result<()> {
        let services = &self.services;
        let sweeps =
            (0..services.settings.repositories.len()).map(|index| sweep::sweep_patiently(services, &self.repos, index));
        let work = async {
            futures::future::join_all(sweeps).await;
            services.in_flight.until_free_of(until_free_of).await;
        };
        tokio::select! {
            biased;
            error = self.failure() => return Err(error),
            () = work => {}
        }
        let mut failures = Vec::new();
        for repo in services.handle.health() {
            failures.extend(repo.error.map(|error| format!("{}: {error}", repo.name)));
            failures.extend(repo.failing_tasks.into_values());
        }
        failures.extend(services.publisher.failures());
        let more = failures.split_off(failures.len().min(10)).len();
        failures.extend((more > 0).then(|| format!("and {more} more")));
        if failures.is_empty() { Ok(()) } else { bail!("{}", failures.join("\n")) }
    }

    /// Returns when no work is in hand. Unlike `poll`, it makes no sweep.
    #[cfg(feature = "demo")]
    pub async fn until_idle(&self) {
        self.services.in_flight.until_free_of(&[Work::Active, Work::Awaited]).await;
    }

    /// Gives what is in hand a few seconds to finish, then stops. Jobs run on.
    pub async fn stop(self) -> Ownership {
        let _ =
            tokio::time::timeout(Duration::from_secs(5), self.services.in_flight.until_free_of(&[Work::Active])).await;
        self.loops_owner.stop().await;
        self.ownership
    }
}
