//! What the runner's tasks have in common, and what they tell the scheduler.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use futures::future::BoxFuture;
use tokio::sync::mpsc;

use super::site::Installation;
use crate::engine::RoundNews;
use crate::executor::Folder;
use crate::model::{Attempt, AttemptId, AttemptTag, Clock, InFlight, InFlightGuard, RepoId, RoundId, Work};
use crate::store::Store;
use crate::workspace::{Access, Mirrors};

/// That something in a round has changed. The guard of a milestone counts as work until it has been heard.
pub type RoundChange = (RoundNews, Option<InFlightGuard>);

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

pub(super) struct Shared {
    pub context: RunnerContext,
    pub site: Arc<Installation>,
    pub inbox: mpsc::UnboundedSender<(Message, InFlightGuard)>,
}

pub(super) enum Message {
    /// The round is new, or has been cancelled.
    Load(RoundId),
    /// The round may start jobs again, if it was held.
    Release(RoundId),
    Saved {
        job: usize,
        attempt: Box<Attempt>,
    },
    /// Its driver could not write to the store, and it must be adopted anew.
    Dropped(AttemptId),
    /// Its job has filled the disk, and must end.
    Evict(AttemptId),
    /// A device's health has changed, or time has passed.
    Look,
    /// Retention has finished a cleanup.
    Cleaned(Option<u64>),
}

impl Shared {
    pub fn send(&self, message: Message) {
        // The scheduler is gone only when the process is on its way out.
        let _ = self.inbox.send((message, self.context.in_flight.begin(Work::Active)));
    }
}
