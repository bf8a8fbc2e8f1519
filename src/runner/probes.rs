//! Asks a silent executor whether it is back, while it has no job that would find out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::task::{AbortHandle, JoinSet};

use super::shared::Shared;
use crate::model::{ExecutorName, Round, RoundId, RoundJob, Timestamp, TroubleKind, between};

const PROBE_EVERY: Duration = Duration::from_secs(15);

/// The latest probe of each executor, and when it began.
#[derive(Default)]
pub(super) struct Probes(BTreeMap<ExecutorName, (AbortHandle, Timestamp)>);

impl Probes {
    pub fn start_due(
        &mut self,
        shared: &Arc<Shared>,
        rounds: &BTreeMap<RoundId, Round>,
        tasks: &mut JoinSet<()>,
    ) -> Result<()> {
        let now = shared.context.clock.now();
        for (name, trouble) in shared.context.store.troubles()? {
            let is_there = |job: &RoundJob| job.card.executor == name && job.state().holds_a_slot();
            let is_idle = || !rounds.values().flat_map(|round| &round.jobs).any(is_there);
            let is_due =
                self.0.get(&name).is_none_or(|(probe, at)| probe.is_finished() && between(*at, now) >= PROBE_EVERY);
            if trouble.kind == TroubleKind::Silence && is_due && is_idle() {
                let probe = tasks.spawn(probe(shared.clone(), name.clone()));
                self.0.insert(name, (probe, now));
            }
        }
        Ok(())
    }
}

async fn probe(shared: Arc<Shared>, name: ExecutorName) {
    let Ok(watch) = shared.site.executor(&name) else { return };
    if watch.executor.answers().await
        && let Err(error) = shared.context.store.end_trouble(&name, TroubleKind::Silence)
    {
        tracing::warn!("cannot note that {name} answers again: {error:#}");
    }
}
