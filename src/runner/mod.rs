//! Runs the rounds in the store: attempts, slots and device leases. It knows no GitHub, so it serves `run` too.

mod artifacts;
mod dependencies;
mod devices;
mod driver;
mod gather;
mod gathered;
mod judge;
mod kept_artifacts;
mod layout;
mod left_files;
mod masking;
mod result_files;
mod retention;
mod scheduler;
mod script_context;
mod site;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;
use tokio::sync::mpsc;
use tokio::task::AbortHandle;

pub use dependencies::pin_dependencies;
pub use script_context::reproducer;
pub use site::Installation;

use crate::executor::Folder;
use crate::model::*;
use crate::policy::{Disposition, PlannedJob};
use crate::store::{NewJob, SavedWith, Store};
use crate::workspace::{Access, Mirrors};

/// That something in a round has changed.
#[derive(Debug)]
pub struct RoundChange {
    pub round: RoundId,
    pub repo: Option<RepoId>,
    pub subject: Subject,
    /// How many the round has.
    pub jobs: usize,
    /// Present when the round, or the last of its required jobs, has ended, or a job is stuck. Progress has none.
    pub news: Option<InFlightGuard>,
}

/// Gets the credentials for fetching a repository.
pub type GitAccess = Box<dyn Fn(RepoId) -> BoxFuture<'static, Result<Access>> + Send + Sync>;

/// What the runner's tasks have in common.
pub struct RunnerContext {
    pub store: Store,
    pub mirrors: Mirrors,
    /// For when a mirror has lost the commits of a round.
    pub git_access: Option<GitAccess>,
    pub clock: Clock,
    pub in_flight: InFlight,
    /// Holds a folder for each attempt.
    pub attempts_dir: PathBuf,
}

impl RunnerContext {
    pub fn folder(&self, tag: &AttemptTag) -> Folder {
        Folder(self.attempts_dir.join(tag.as_str()))
    }
}

struct Shared {
    context: RunnerContext,
    site: Arc<Installation>,
    inbox: mpsc::UnboundedSender<(Message, InFlightGuard)>,
}

enum Message {
    /// The round is new, or has been cancelled.
    Load(RoundId),
    Saved {
        job: usize,
        attempt: Box<Attempt>,
    },
    /// Its driver could not write to the store, and it must be adopted anew.
    Dropped(AttemptId),
    /// A device's health has changed, or time has passed.
    Look,
    /// Retention has finished a sweep.
    Swept(Option<u64>),
}

impl Shared {
    fn send(&self, message: Message) {
        // The scheduler is gone only when the process is on its way out.
        let _ = self.inbox.send((message, self.context.in_flight.begin(Work::Active)));
    }
}

/// Dropping it stops its tasks and leaves the jobs running, for the next runner to adopt.
pub struct Runner {
    shared: Arc<Shared>,
    scheduler: AbortHandle,
}

impl Runner {
    /// Takes up whatever rounds the store has open.
    pub fn start(context: RunnerContext, site: Installation, changes: mpsc::UnboundedSender<RoundChange>) -> Self {
        let (inbox, messages) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared { context, site: Arc::new(site), inbox });
        shared.send(Message::Look);
        let scheduler = tokio::spawn(scheduler::run(shared.clone(), messages, changes)).abort_handle();
        Self { shared, scheduler }
    }

    pub fn open_round(&self, plan: &Plan, entries: &[PlannedJob], with: SavedWith) -> Result<RoundId> {
        let jobs: Vec<_> = entries
            .iter()
            .map(|PlannedJob { job, card, disposition }| {
                let (kept_from, ending) = match disposition {
                    Disposition::Run => (None, None),
                    Disposition::Keep(attempts) => (attempts.first().map(|attempt| attempt.round), None),
                    Disposition::Skip => {
                        (None, Some((AttemptState::Skipped, Some("none of its paths changed".into()))))
                    }
                    Disposition::Block(reason) => (None, Some((AttemptState::Blocked, Some(reason.clone())))),
                };
                NewJob { card, definition: *job, kept_from, ending }
            })
            .collect();
        let RunnerContext { store, clock, .. } = &self.shared.context;
        let round = store.create_round(plan, &jobs, with, clock.now())?;
        self.shared.send(Message::Load(round));
        Ok(round)
    }

    pub fn cancel(&self, round: RoundId, reason: &CancelReason) -> Result<()> {
        self.shared.context.store.cancel_round(round, reason)?;
        self.shared.send(Message::Load(round));
        Ok(())
    }

    /// Looks at once at what it would otherwise notice within seconds, such as a resumed device.
    pub fn look(&self) {
        self.shared.send(Message::Look);
    }

    pub fn masker(&self) -> Masker {
        self.shared.site.masker.clone()
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.scheduler.abort();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_jobs_that_earlier_versions_stored_are_still_read() {
        crate::store::samples::assert_read_whole::<crate::config::Job>("data", "definitions");
    }
}
