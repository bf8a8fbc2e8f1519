//! How things stand now: pull requests, queues, executors and devices.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;

use super::parts::JobCounts;
use super::repos::{Repos, RoundBrief, Topic};
use crate::bot::RepoHealth;
use crate::config::ExecutorKind;
use crate::model::{
    AttemptId, AttemptState, Branch, ExecutorName, JobName, Login, Outage, Pull, PullNumber, Repo, RepoName, Round,
    RoundId, RoundJob, Sha, Standing, Timestamp, UnitState, Verdict,
};
use crate::view::{self, VerdictWord};
use crate::web::Backend;

#[derive(Serialize)]
pub struct Overview {
    repositories: Vec<Polling>,
    pub pulls: Vec<PullJson>,
    /// Open, but idle for so long, or into such a branch, that they have not been read.
    sleeping_pulls: usize,
    pub executors: Vec<ExecutorJson>,
    devices: Vec<DeviceJson>,
    rounds: Vec<RoundBrief>,
}

#[derive(Serialize)]
pub struct Polling {
    name: RepoName,
    swept_at: Option<Timestamp>,
    error: Option<String>,
    quota_left: Option<u64>,
}

#[derive(Serialize)]
pub struct PullJson {
    pub repository: RepoName,
    pub number: PullNumber,
    pub title: String,
    url: String,
    pub author: Option<Login>,
    head: Sha,
    pub branch: Branch,
    target: Branch,
    updated_at: Timestamp,
    pub verdict: VerdictWord,
    waits_for: String,
    round: Option<RoundId>,
    counts: JobCounts,
}

#[derive(Serialize)]
pub struct ExecutorJson {
    name: ExecutorName,
    kind: &'static str,
    state: &'static str,
    slots: usize,
    /// The last attempt, if the executor lost it.
    trouble: Option<LostAttempt>,
    pub active: Vec<LiveJob>,
    pub queue: Vec<LiveJob>,
}

#[derive(Serialize)]
struct LostAttempt {
    attempt: AttemptId,
    at: Option<Timestamp>,
    note: Option<String>,
}

#[derive(Serialize)]
pub struct LiveJob {
    /// Absent for a job that holds a slot, or that no healthy device can serve.
    position: Option<usize>,
    attempt: AttemptId,
    job: JobName,
    round: RoundId,
    #[serde(flatten)]
    topic: Topic,
    state: &'static str,
    since: Timestamp,
    note: Option<String>,
}

#[derive(Serialize)]
struct DeviceJson {
    pool: String,
    id: String,
    state: &'static str,
    reason: Option<String>,
    job: Option<JobName>,
    attempt: Option<AttemptId>,
}

impl Overview {
    pub fn read(backend: &Backend) -> Result<Self> {
        let Backend { store, settings, handle, .. } = backend;
        let repos = Repos::read(store)?;
        let open = store.open_rounds()?;
        let outages = store.outages()?;
        let mut pulls = Vec::new();
        let mut sleeping_pulls = 0;
        for repo in repos.watched(backend) {
            for row in store.open_standings(repo.id)? {
                sleeping_pulls += usize::from(row.is_none());
                pulls.extend(row.map(|(pull, standing)| PullJson::new(repo, pull, standing)));
            }
        }
        pulls.sort_by_key(|pull| std::cmp::Reverse(pull.updated_at));
        let pools = settings.devices.iter().map(|(name, pool)| (name, &pool.ids[..]));
        Ok(Self {
            repositories: handle.health().into_iter().map(Polling::from).collect(),
            pulls,
            sleeping_pulls,
            executors: executors(backend, &repos, &open, &outages)?,
            devices: UnitState::all(pools, &outages, &open).iter().map(DeviceJson::new).collect(),
            rounds: store.latest_rounds(12)?.iter().map(|round| repos.brief(round)).collect(),
        })
    }
}

impl From<RepoHealth> for Polling {
    fn from(RepoHealth { name, swept_at, error, quota_left, .. }: RepoHealth) -> Self {
        Self { name, swept_at, error, quota_left }
    }
}

/// A pull request without a standing gets no writes: it is a draft, or its target is not tested.
pub fn verdict_name(pull: &Pull, standing: Option<&Standing>) -> VerdictWord {
    let unreported = if pull.draft { &Verdict::Draft } else { &Verdict::Unwatched };
    view::verdict_word(standing.map_or(unreported, |standing| &standing.verdict))
}

impl PullJson {
    fn new(repo: &Repo, pull: Pull, standing: Option<Standing>) -> Self {
        let standing = standing.as_ref();
        Self {
            verdict: verdict_name(&pull, standing),
            waits_for: match standing {
                Some(standing) => standing.waits_for(),
                None if pull.draft => "Waiting: this is a draft".into(),
                None => "Not tested".into(),
            },
            round: standing.and_then(|standing| standing.round),
            counts: standing.map(|standing| standing.tally).unwrap_or_default().into(),
            repository: repo.name.clone(),
            number: pull.number,
            title: pull.title,
            url: pull.html_url,
            author: pull.author,
            head: pull.head,
            branch: pull.head_branch,
            target: pull.target,
            updated_at: pull.updated_at,
        }
    }
}

fn executors(backend: &Backend, repos: &Repos, open: &[Round], outages: &[Outage]) -> Result<Vec<ExecutorJson>> {
    let order: HashMap<_, _> = backend.handle.queue(open, &backend.settings, outages).into_iter().zip(0..).collect();
    let mut live = HashMap::<&ExecutorName, Vec<LiveJob>>::new();
    for round in open {
        for (index, job) in round.jobs.iter().enumerate() {
            let Some(attempt) = job.newest().filter(|attempt| !attempt.state.has_ended()) else { continue };
            live.entry(&job.card.executor).or_default().push(LiveJob {
                position: order.get(&(round.id, index)).copied(),
                attempt: attempt.id,
                job: job.card.name.clone(),
                round: round.id,
                topic: repos.topic(&round.plan),
                state: attempt.state.shown(),
                since: attempt.started_at.or(attempt.placed_at).unwrap_or(attempt.created_at),
                note: attempt.note.clone(),
            });
        }
    }
    let mut last: HashMap<_, _> = backend.store.last_outcomes()?.into_iter().collect();
    let views = backend.settings.executors.iter().map(|(name, executor)| {
        let (mut queue, active): (Vec<_>, Vec<_>) =
            live.remove(name).into_iter().flatten().partition(|entry| entry.state == "waiting");
        queue.sort_by_key(|entry| entry.position.unwrap_or(usize::MAX));
        queue.iter_mut().filter_map(|entry| entry.position.as_mut()).zip(1..).for_each(|(position, n)| *position = n);
        let lost = last.remove(name).filter(|attempt| attempt.state == AttemptState::Error);
        ExecutorJson {
            name: name.clone(),
            kind: match executor.kind {
                ExecutorKind::Local(_) => "local",
                ExecutorKind::Slurm(_) => "slurm",
                ExecutorKind::Jenkins(_) => "jenkins",
            },
            state: match (&lost, active.is_empty()) {
                (Some(_), _) => "troubled",
                (None, true) => "idle",
                (None, false) => "busy",
            },
            slots: executor.slots,
            trouble: lost.map(|attempt| LostAttempt { attempt: attempt.id, at: attempt.ended_at, note: attempt.note }),
            active,
            queue,
        }
    });
    Ok(views.collect())
}

impl DeviceJson {
    fn new(unit: &UnitState) -> Self {
        let (pool, id) = unit.place();
        let job = unit.lease.map(|(_, job)| job);
        Self {
            pool,
            id,
            state: unit.name(),
            reason: unit.outage.map(|outage| outage.reason.clone()),
            job: job.map(|job| job.card.name.clone()),
            attempt: job.and_then(RoundJob::newest).map(|attempt| attempt.id),
        }
    }
}
