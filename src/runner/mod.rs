//! Runs the rounds in the store: attempts, slots and device leases. It knows no GitHub, so it serves `run` too.

mod cache_choice;
mod case_report;
mod dependencies;
mod devices;
mod disabled_lists;
mod driver;
mod equipment;
mod gather;
mod gathered;
mod given_secrets;
mod judge;
mod kept_artifacts;
mod layout;
mod left_files;
mod masking;
mod probes;
mod queue_limits;
mod reading_lock;
mod rehearsal;
mod result_files;
mod retention;
mod scheduler;
mod script_context;
mod shared;
mod sink;
mod site;
mod watch;

use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

pub use cache_choice::cache_scope_of;
pub use dependencies::{dependencies_of, pin_dependencies, pin_dependency};
pub use disabled_lists::committed_list;
pub use rehearsal::{REHEARSE_COMMAND, rehearse};
pub use script_context::{reproducer, suppliers};
pub use shared::{GitAccess, RoundChange, RunnerContext};
pub use site::Installation;

use self::kept_artifacts::KeptArtifacts;
use self::shared::{Message, Shared};
use crate::engine::SavedWith;
use crate::model::{Attempt, CancelReason, Masker, Plan, RoundId};
use crate::policy::PlannedJob;
use crate::system::Loops;

/// Stopping its loop leaves the jobs running, for the next runner to adopt.
pub struct Runner {
    shared: Arc<Shared>,
}

impl Runner {
    /// Takes up whatever rounds the store has open.
    pub fn start(
        context: RunnerContext,
        site: Installation,
        changes: mpsc::UnboundedSender<RoundChange>,
        loops: &Loops,
    ) -> Self {
        let (inbox, messages) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared { context, site: Arc::new(site), inbox });
        shared.send(Message::Look);
        loops.spawn("the scheduler", scheduler::run(shared.clone(), messages, changes));
        Self { shared }
    }

    pub fn open_round(&self, plan: &Plan, jobs: &[PlannedJob], with: SavedWith) -> Result<RoundId> {
        let RunnerContext { store, clock, .. } = &self.shared.context;
        let round = store.create_round(plan, jobs, with, clock.now())?;
        self.shared.send(Message::Load(round));
        Ok(round)
    }

    pub fn cancel(&self, round: RoundId, reason: &CancelReason) -> Result<()> {
        self.shared.context.store.cancel_round(round, reason)?;
        self.shared.send(Message::Load(round));
        Ok(())
    }

    /// A round that was open at the start is held while it is in doubt whether these settings let it run.
    pub fn release(&self, round: RoundId) {
        self.shared.send(Message::Release(round));
    }

    /// Looks at once at what it would otherwise notice within seconds, such as a resumed device.
    pub fn look(&self) {
        self.shared.send(Message::Look);
    }

    /// Whether every artifact that the attempt left is still on disk, at its full size. It is true of one that left none.
    pub async fn has_artifacts(&self, attempt: &Attempt) -> bool {
        let Some(kept) = KeptArtifacts::of(attempt, self.shared.context.folder(&attempt.tag)) else { return true };
        spawn_blocking(move || kept.verify().is_ok()).await.unwrap_or(false)
    }

    pub fn masker(&self) -> Masker {
        self.shared.site.masker.clone()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_jobs_that_earlier_versions_stored_are_still_read() {
        crate::store::samples::assert_read_whole::<crate::config::Job>("data", "definitions");
    }
}
