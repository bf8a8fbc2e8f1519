//! The order in which the waiting jobs will start.

use std::collections::HashMap;

use anyhow::Result;

use crate::model::{AttemptId, ExecutorName, Outage, Round, RoundJob};
use crate::web::Backend;

/// Each waiting attempt's position at its executor, from 1. Jobs that the visitor may not see take their places too.
#[derive(Default)]
pub struct Queue(HashMap<AttemptId, usize>);

impl Queue {
    pub fn read(backend: &Backend) -> Result<Self> {
        Ok(Self::of(backend, &backend.store.open_rounds()?, &backend.store.outages()?))
    }

    pub(super) fn of(backend: &Backend, open: &[Round], outages: &[Outage]) -> Self {
        let rounds = HashMap::<_, _>::from_iter(open.iter().map(|round| (round.id, round)));
        let mut lengths = HashMap::<&ExecutorName, usize>::new();
        let mut positions = HashMap::new();
        for (round, index) in backend.handle.queue(open, &backend.settings, outages) {
            let job = &rounds[&round].jobs[index];
            let length = lengths.entry(&job.card.executor).or_default();
            *length += 1;
            positions.extend(job.newest().map(|attempt| (attempt.id, *length)));
        }
        Self(positions)
    }

    /// Absent for an attempt that does not wait for a slot, or that no healthy device can serve.
    pub fn position(&self, attempt: AttemptId) -> Option<usize> {
        self.0.get(&attempt).copied()
    }

    pub(super) fn position_of(&self, job: &RoundJob) -> Option<usize> {
        self.position(job.newest()?.id)
    }
}
