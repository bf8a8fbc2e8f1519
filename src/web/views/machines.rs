//! The executors with their jobs and troubles, and the devices.

use std::collections::HashMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::queue::Queue;
use super::repos::{Repos, Topic};
use crate::config::ExecutorKind;
use crate::model::{
    AttemptId, AttemptState, ExecutorName, ExecutorTrouble, JobName, Login, Round, RoundId, RoundJob, TimeSchema,
    Timestamp, TroubleKind, UnitState, UnitWord, words,
};
use crate::web::Backend;

words! {
    /// How an executor runs its jobs.
    ExecutorKindWord {
        /// As processes, here or through ssh.
        Local = "local",
        /// As Slurm jobs.
        Slurm = "slurm",
        /// As builds of Jenkins jobs.
        Jenkins = "jenkins",
    }
}

words! {
    /// How an executor is doing.
    ExecutorWord {
        /// It has no job.
        Idle = "idle",
        /// It has a job.
        Busy = "busy",
        /// It does not answer, or has lost a job.
        Troubled = "troubled",
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ExecutorJson {
    pub name: ExecutorName,
    kind: ExecutorKindWord,
    state: ExecutorWord,
    /// How many jobs it may hold.
    slots: usize,
    /// How many it holds.
    slots_in_use: usize,
    /// Why it is troubled.
    trouble: Option<TroubleJson>,
    /// The jobs that hold a slot.
    pub active: Vec<LiveJob>,
    /// The jobs that wait for one, in the order in which they would start.
    pub queue: Vec<LiveJob>,
}

#[derive(Serialize, JsonSchema)]
struct TroubleJson {
    kind: TroubleKind,
    /// The attempt that met it. This and the note are null for someone who may not see that attempt.
    attempt: Option<AttemptId>,
    /// When it was last met.
    #[schemars(with = "TimeSchema")]
    at: Timestamp,
    /// What happened, for people.
    note: Option<String>,
}

/// A job that runs or waits.
#[derive(Serialize, JsonSchema)]
pub struct LiveJob {
    /// Its place in its executor's queue, from 1. Null if it holds a slot, or no healthy device can serve it.
    position: Option<usize>,
    attempt: AttemptId,
    pub job: JobName,
    round: RoundId,
    #[serde(flatten)]
    pub topic: Topic,
    pub state: AttemptState,
    /// When it came to be in this state.
    #[schemars(with = "TimeSchema")]
    since: Timestamp,
    /// What holds it up, for people.
    note: Option<String>,
}

/// A device, or a Slurm node that is out of use.
#[derive(Serialize, JsonSchema)]
pub struct DeviceJson {
    /// For a node, its executor.
    pub pool: String,
    pub id: String,
    pub state: UnitWord,
    /// What its health check printed, or why it was drained.
    reason: Option<String>,
    /// The job that has it.
    job: Option<JobName>,
    attempt: Option<AttemptId>,
    /// When a person last restored it on the dashboard, if it is in use now.
    restored: Option<Restoration>,
}

/// Who gave a device back to the jobs, and when.
#[derive(Serialize, JsonSchema)]
struct Restoration {
    by: Login,
    #[schemars(with = "TimeSchema")]
    at: Timestamp,
}

pub(super) fn executors(backend: &Backend, repos: &Repos, open: &[Round], queue: &Queue) -> Result<Vec<ExecutorJson>> {
    let mut live = HashMap::<&ExecutorName, Vec<LiveJob>>::new();
    let mut in_use = HashMap::<&ExecutorName, usize>::new();
    for round in open {
        for job in &round.jobs {
            let Some(attempt) = job.newest().filter(|attempt| !attempt.state.has_ended()) else { continue };
            *in_use.entry(&job.card.executor).or_default() += usize::from(attempt.state.holds_a_slot());
            if !backend.may_see_round(&round.plan) {
                continue;
            }
            live.entry(&job.card.executor).or_default().push(LiveJob {
                position: queue.position(attempt.id),
                attempt: attempt.id,
                job: job.card.name.clone(),
                round: round.id,
                topic: repos.topic(&round.plan),
                state: attempt.state.outward(),
                since: attempt.started_at.or(attempt.placed_at).unwrap_or(attempt.created_at),
                note: attempt.note.clone(),
            });
        }
    }
    let mut troubles = backend.store.troubles()?;
    let views = backend.settings.executors.iter().map(|(name, executor)| {
        let (mut queue, active): (Vec<_>, Vec<_>) =
            live.remove(name).into_iter().flatten().partition(|entry| entry.state == AttemptState::Waiting);
        queue.sort_by_key(|entry| entry.position.unwrap_or(usize::MAX));
        let trouble = troubles.remove(name).map(|trouble| TroubleJson::read(backend, trouble)).transpose()?;
        let slots_in_use = in_use.remove(name).unwrap_or(0);
        Ok(ExecutorJson {
            name: name.clone(),
            kind: match executor.kind {
                ExecutorKind::Local(_) => ExecutorKindWord::Local,
                ExecutorKind::Slurm(_) => ExecutorKindWord::Slurm,
                ExecutorKind::Jenkins(_) => ExecutorKindWord::Jenkins,
            },
            state: match (&trouble, slots_in_use) {
                (Some(_), _) => ExecutorWord::Troubled,
                (None, 0) => ExecutorWord::Idle,
                (None, _) => ExecutorWord::Busy,
            },
            slots: executor.slots,
            slots_in_use,
            trouble,
            active,
            queue,
        })
    });
    views.collect()
}

impl TroubleJson {
    fn read(backend: &Backend, ExecutorTrouble { kind, attempt, at, note }: ExecutorTrouble) -> Result<Self> {
        let plan = backend.store.attempt(attempt)?.map(|(_, attempt)| backend.store.plan(attempt.round)).transpose()?;
        let is_visible = plan.is_some_and(|plan| backend.may_see_round(&plan));
        Ok(Self { kind, attempt: is_visible.then_some(attempt), at, note: note.filter(|_| is_visible) })
    }
}

impl DeviceJson {
    pub(super) fn read(backend: &Backend, unit: &UnitState) -> Result<Self> {
        let (pool, id) = unit.place();
        let job = unit.lease.filter(|(round, _)| backend.may_see_round(&round.plan)).map(|(_, job)| job);
        let restored = backend.store.last_restoration(&unit.unit)?.filter(|_| unit.outage.is_none());
        Ok(Self {
            pool,
            id,
            state: unit.word(),
            reason: unit.outage.map(|outage| outage.reason.clone()),
            job: job.map(|job| job.card.name.clone()),
            attempt: job.and_then(RoundJob::newest).map(|attempt| attempt.id),
            restored: restored.map(|(by, at)| Restoration { by, at }),
        })
    }
}
