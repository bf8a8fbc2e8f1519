//! Observes GitHub, asks `policy`, records what it decides, and hands over to `runner` and `publish`.

mod annotations;
mod controls;
mod dispatch;
mod handle;
mod merging;
mod observe;
mod prepare;
mod preview;
mod queue;
mod reconcile;
mod schedule;
mod sweep;
mod watched;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub use handle::{Handle, RepoHealth};
pub use preview::preview;

use self::dispatch::{Freshness, Wake};
use self::watched::Watched;
use crate::config::Settings;
use crate::github::GitHub;
use crate::model::*;
use crate::publish::{Publisher, PublisherContext};
use crate::render::Templates;
use crate::runner::{GitAccess, Installation, Runner, RunnerContext};
use crate::store::{Ownership, Store};
use crate::workspace::{Access, Mirrors};

/// All that the settings name, read and checked. Nothing has been started or stored yet.
pub struct Parts {
    settings: Arc<Settings>,
    clock: Clock,
    github: GitHub,
    site: Installation,
    templates: Templates,
}

impl Parts {
    pub fn new(settings: Arc<Settings>, clock: Clock) -> Result<Self> {
        Ok(Self {
            github: connect(&settings, &clock)?,
            site: Installation::new(settings.clone())?,
            templates: Templates::load(settings.templates_dir.as_deref())?,
            settings,
            clock,
        })
    }
}

fn connect(settings: &Settings, clock: &Clock) -> Result<GitHub> {
    let github = settings.github.as_ref().context("the settings have no `github` section")?;
    if settings.repositories.is_empty() {
        bail!("the settings name no repository");
    }
    GitHub::new(github, clock.clone())
}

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

/// What the bot's tasks have in common.
struct Core {
    settings: Arc<Settings>,
    store: Store,
    clock: Clock,
    in_flight: InFlight,
    github: GitHub,
    mirrors: Mirrors,
    runner: Runner,
    publisher: Publisher,
    handle: Handle,
    repos: Mutex<HashMap<RepoId, Arc<Watched>>>,
    /// The subjects whose last reconcile failed, each with its error.
    failures: Mutex<HashMap<(RepoId, Subject), String>>,
}

impl Core {
    /// A report is still worth publishing without one.
    fn transcript(&self, attempt: AttemptId) -> Option<Transcript> {
        self.store.transcript(attempt).inspect_err(|error| tracing::error!(%attempt, "{error:#}")).ok().flatten()
    }

    fn wake(&self, repo: RepoId, subject: Subject, freshness: Freshness) {
        self.handle.send(Wake::new(repo, subject, freshness, &self.clock));
    }
}

/// Dropping it is as safe as a crash: jobs run on, and the next bot on this state adopts them.
pub struct Bot {
    core: Arc<Core>,
    tasks: JoinSet<()>,
    ownership: Ownership,
}

impl Bot {
    /// Takes the state folder, and takes up the rounds that are open there. It polls only when told to.
    pub fn open(parts: Parts) -> Result<Self> {
        let ownership = Ownership::take(&parts.settings.state_dir)?;
        let store = Store::open(&ownership)?;
        Ok(Self::start(parts, store, ownership))
    }

    /// Goes on with other settings, which name the same state folder.
    pub async fn succeed(self, parts: Parts) -> Self {
        let store = self.core.store.clone();
        Self::start(parts, store, self.stop().await)
    }

    fn start(Parts { settings, clock, github, site, templates }: Parts, store: Store, ownership: Ownership) -> Self {
        let (in_flight, mirrors) = (InFlight::default(), Mirrors::new(settings.state_dir.join("mirrors")));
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
        let core = Arc::new(Core {
            runner: Runner::start(context, site, changes_in),
            publisher: Publisher::new(PublisherContext {
                store: store.clone(),
                templates,
                clock: clock.clone(),
                in_flight: in_flight.clone(),
                write_interval,
            }),
            repos: Mutex::default(),
            failures: Mutex::default(),
            settings,
            store,
            clock,
            in_flight,
            github,
            mirrors,
            handle,
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(dispatch::run(core.clone(), wakes, changes));
        Self { core, tasks, ownership }
    }

    pub fn handle(&self) -> Handle {
        self.core.handle.clone()
    }

    pub fn settings(&self) -> &Arc<Settings> {
        &self.core.settings
    }

    pub fn store(&self) -> &Store {
        &self.core.store
    }

    /// Knows the secrets that the settings name.
    pub fn masker(&self) -> Masker {
        self.core.runner.masker()
    }

    /// Sweeps each repository at the settings' pace, from now on. One that is slow or failing delays no other.
    pub fn keep_polling(&mut self) {
        for index in 0..self.core.settings.repositories.len() {
            let core = self.core.clone();
            self.tasks.spawn(async move {
                loop {
                    sweep::sweep(&core, index).await;
                    core.handle.until_next_sweep(index, core.settings.poll_interval).await;
                }
            });
        }
    }

    /// Sweeps each repository once, and waits until no work of the given kinds is left.
    /// The error lists what could not be done.
    pub async fn poll(&self, until_free_of: &[Work]) -> Result<()> {
        let core = &self.core;
        let sweeps = (0..core.settings.repositories.len()).map(|index| async move {
            let mut backoff = Backoff::default();
            while sweep::sweep(core, index).await == sweep::Outcome::MayPass {
                let pause = backoff.fail();
                if !backoff.is_worth_waiting_for() {
                    break;
                }
                tokio::time::sleep(pause).await;
            }
        });
        futures::future::join_all(sweeps).await;
        core.in_flight.until_free_of(until_free_of).await;
        let sweeps =
            core.handle.health().into_iter().filter_map(|repo| Some(format!("{}: {}", repo.name, repo.error?)));
        let mut failures: Vec<_> =
            sweeps.chain(core.failures.lock().values().cloned()).chain(core.publisher.failures()).collect();
        let more = failures.split_off(failures.len().min(10)).len();
        failures.extend((more > 0).then(|| format!("and {more} more")));
        if failures.is_empty() { Ok(()) } else { bail!("{}", failures.join("\n")) }
    }

    /// Returns when no work is in hand. Unlike `poll`, it makes no sweep.
    #[cfg(feature = "demo")]
    pub async fn until_idle(&self) {
        self.core.in_flight.until_free_of(&[Work::Active, Work::Awaited]).await;
    }

    /// Gives what is in hand a few seconds to finish, then stops. Jobs run on.
    pub async fn stop(mut self) -> Ownership {
        let _ = tokio::time::timeout(Duration::from_secs(5), self.core.in_flight.until_free_of(&[Work::Active])).await;
        self.tasks.shutdown().await;
        self.ownership
    }
}
