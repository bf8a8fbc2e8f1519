//! Holds the attempts that wait for a slot or a device to their `queue_timeout`. Drivers do so for the others.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::shared::Shared;
use crate::config::{Job, QueueTimeout};
use crate::model::{AttemptState, Definition, JobCard, Round, RoundId, Timestamp};
use crate::policy::{self, Candidate, Placement};

/// The limits of the jobs that have waited since the machines were last idle.
#[derive(Default)]
pub(super) struct QueueLimits(HashMap<Definition, QueueTimeout>);

impl QueueLimits {
    /// Makes the placement of each overdue attempt impossible, unless it is to start now.
    pub fn refuse_overdue(
        &mut self,
        shared: &Shared,
        rounds: &BTreeMap<RoundId, Round>,
        placements: &mut Vec<(Candidate, Placement)>,
        now: Timestamp,
    ) -> Result<()> {
        if rounds.is_empty() {
            self.0 = HashMap::new();
        }
        for round in rounds.values().filter(|round| round.is_live()) {
            for (index, job) in round.jobs.iter().enumerate() {
                let Some(attempt) = job.newest().filter(|it| it.state == AttemptState::Waiting) else { continue };
                let Some(overdue) = policy::overdue_in_queue(attempt, self.of(shared, &job.card)?, now) else {
                    continue;
                };
                let refusal = Placement::Impossible(match &attempt.note {
                    Some(why) => format!("{overdue}: {why}"),
                    None => overdue,
                });
                let candidate = Candidate { round: round.id, job: index };
                match placements.iter_mut().find(|(placed, _)| *placed == candidate) {
                    Some((_, Placement::Start(_))) => {}
                    Some((_, placement)) => *placement = refusal,
                    None => placements.push((candidate, refusal)),
                }
            }
        }
        Ok(())
    }

    fn of(&mut self, shared: &Shared, card: &JobCard) -> Result<QueueTimeout> {
        if let Some(limit) = self.0.get(&card.definition) {
            return Ok(*limit);
        }
        let job: Job = shared.context.store.definition(&card.definition)?;
        let of_executor = shared.site.settings.executors.get(&card.executor).map(|executor| executor.queue_timeout);
        let limit = job.queue_timeout.or(of_executor).unwrap_or(QueueTimeout::Never);
        self.0.insert(card.definition.clone(), limit);
        Ok(limit)
    }
}
