//! What a driver knows of its attempt, and how it records a change.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::stop::Stop;
use crate::config::QueueTimeout;
use crate::executor::{Folder, Launch};
use crate::model::{Attempt, AttemptId, Backoff, InFlightGuard, JobCard, Plan, Round, Timestamp, Work};
use crate::runner::equipment::Equipment;
use crate::runner::judge::Judged;
use crate::runner::kept_artifacts::KeptArtifacts;
use crate::runner::shared::{Message, Shared};
use crate::runner::site::Installation;
use crate::runner::watch::Watch;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provenance {
    New,
    /// An earlier process may have submitted it.
    Adopted,
}

/// The ways in which the scheduler can have a job ended.
#[derive(Clone, Default)]
pub struct Orders {
    pub cancel: CancellationToken,
    /// Its workspace has filled the state folder's disk.
    pub evict: CancellationToken,
    /// It is to be cancelled if its executor has not started it.
    pub withdraw: CancellationToken,
}

/// What runs where, which stays the same for the whole attempt.
pub(super) struct Assignment {
    pub launch: Arc<Launch>,
    pub equipment: Equipment,
    pub watch: Watch,
    pub queue_timeout: QueueTimeout,
}

pub struct AttemptDriver {
    pub(super) shared: Arc<Shared>,
    pub(super) site: Arc<Installation>,
    /// That of the round which built its workspace.
    pub(super) plan: Plan,
    index: usize,
    pub(super) card: JobCard,
    pub(super) attempt: Attempt,
    /// What it gets from the jobs that it needs.
    pub(super) supplies: Vec<KeptArtifacts>,
    pub(super) origin: Provenance,
    pub(super) orders: Orders,
    /// Absent while an executor has long been out of reach.
    pub(super) guard: Option<InFlightGuard>,
    pub(super) backoff: Backoff,
    /// Whether the executor answered the last question. Absent before the first.
    pub(super) is_answered: Option<bool>,
}

impl AttemptDriver {
    pub fn new(shared: Arc<Shared>, round: &Round, index: usize, origin: Provenance, orders: Orders) -> Option<Self> {
        let job = &round.jobs[index];
        let needs = job.card.needs.iter().filter_map(|name| round.job(name)?.latest());
        Some(Self {
            site: shared.site.clone(),
            plan: round.plan.clone(),
            card: job.card.clone(),
            attempt: job.newest()?.clone(),
            supplies: needs.filter_map(|need| KeptArtifacts::of(need, shared.context.folder(&need.tag))).collect(),
            guard: Some(shared.context.in_flight.begin(Work::Active)),
            backoff: Backoff::default(),
            is_answered: None,
            shared,
            index,
            origin,
            orders,
        })
    }

    pub fn attempt_id(&self) -> AttemptId {
        self.attempt.id
    }

    pub(super) fn folder(&self) -> Folder {
        self.shared.context.folder(&self.attempt.tag)
    }

    pub(super) fn now(&self) -> Timestamp {
        self.shared.context.clock.now()
    }

    pub(super) fn hold(&mut self, work: Work) {
        self.guard = Some(self.shared.context.in_flight.begin(work));
    }

    pub(super) fn save(&self) -> Result<()> {
        self.shared.context.store.save_attempt(&self.attempt, None)?;
        self.tell_scheduler();
        Ok(())
    }

    pub(super) fn save_end(&self, Judged { transcript, cases }: &Judged) -> Result<()> {
        self.shared.context.store.save_ended_attempt(&self.attempt, transcript.as_ref(), cases)?;
        self.tell_scheduler();
        Ok(())
    }

    fn tell_scheduler(&self) {
        self.shared.send(Message::Saved { job: self.index, attempt: Box::new(self.attempt.clone()) });
    }

    /// Applies a change to the attempt, and records it if it made a difference.
    pub(super) fn update(&mut self, change: impl FnOnce(&mut Attempt)) -> Result<(), Stop> {
        let before = self.attempt.clone();
        change(&mut self.attempt);
        if self.attempt == before { Ok(()) } else { self.save().map_err(Stop::Unrecorded) }
    }
}
