//! How things stand now: pull requests, queues, executors and devices.

use std::cmp::Reverse;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::machines::{DeviceJson, ExecutorJson, executors};
use super::parts::JobCounts;
use super::queue::Queue;
use super::repos::{Repos, RoundBrief};
use crate::bot::RepoHealth;
use crate::model::{
    AttemptState, Branch, Login, Pull, PullNumber, Repo, RepoName, Round, RoundId, Sha, Standing, TimeSchema,
    Timestamp, UnitState, Verdict,
};
use crate::store::Store;
use crate::view::{self, VerdictWord};
use crate::web::Backend;

const LATEST_ROUNDS: u32 = 12;

/// How things stand now.
#[derive(Serialize, JsonSchema)]
pub struct Overview {
    repositories: Vec<Polling>,
    /// The open pull requests, the last opened first.
    pub pulls: Vec<PullJson>,
    /// How many more are open, but idle for so long, or into such a branch, that they have not been read.
    sleeping_pulls: usize,
    pub executors: Vec<ExecutorJson>,
    pub devices: Vec<DeviceJson>,
    /// The latest 12, newest first.
    rounds: Vec<RoundBrief>,
}

/// How the polling of a repository goes.
#[derive(Serialize, JsonSchema)]
pub struct Polling {
    name: RepoName,
    /// The end of the last sweep that worked.
    #[schemars(with = "Option<TimeSchema>")]
    swept_at: Option<Timestamp>,
    /// Why the last sweep failed, if it did.
    error: Option<String>,
    /// What is left of the hour's requests to GitHub.
    quota_left: Option<u64>,
}

/// An open pull request.
#[derive(Serialize, JsonSchema)]
pub struct PullJson {
    pub repository: RepoName,
    pub number: PullNumber,
    pub title: String,
    url: String,
    /// Null for a deleted account.
    pub author: Option<Login>,
    head: Sha,
    /// The branch that it comes from.
    pub branch: Branch,
    target: Branch,
    #[schemars(with = "TimeSchema")]
    created_at: Timestamp,
    /// As GitHub has it, so the bot's own comments move it too.
    #[schemars(with = "TimeSchema")]
    updated_at: Timestamp,
    pub verdict: VerdictWord,
    /// Its verdict is `running`, but none of its jobs runs at the moment.
    pub only_waits: bool,
    /// The best place that one of its jobs has in a queue.
    position: Option<usize>,
    /// What stands between it and its merge, for people.
    waits_for: String,
    /// The round that the verdict is of.
    round: Option<RoundId>,
    /// Of its required jobs.
    counts: JobCounts,
}

impl Overview {
    pub fn read(backend: &Backend) -> Result<Self> {
        let Backend { store, settings, .. } = backend;
        let repos = Repos::read(store)?;
        let open = store.open_rounds()?;
        let outages = store.outages()?;
        let queue = Queue::of(backend, &open, &outages);
        let mut pulls = Vec::new();
        let mut sleeping_pulls = 0;
        for repo in repos.watched(backend) {
            for row in store.open_standings(repo.id)? {
                match row {
                    Some((pull, standing)) => pulls.push(PullJson::read(store, repo, pull, standing, &open, &queue)?),
                    None => sleeping_pulls += 1,
                }
            }
        }
        // By what never changes, so that no row moves under its reader.
        pulls.sort_by_key(|pull| Reverse(pull.created_at));
        let pools = settings.devices.iter().map(|(name, pool)| (name, &pool.ids[..]));
        let latest = store.rounds_before(backend.visible_repos(), None, LATEST_ROUNDS)?;
        Ok(Self {
            repositories: backend.polled_repos().into_iter().map(Polling::from).collect(),
            pulls,
            sleeping_pulls,
            executors: executors(backend, &repos, &open, &queue)?,
            devices: UnitState::all(pools, &outages, &open)
                .iter()
                .map(|unit| DeviceJson::read(backend, unit))
                .collect::<Result<_>>()?,
            rounds: latest.iter().map(|round| repos.brief(round)).collect(),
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
    fn read(
        store: &Store,
        repo: &Repo,
        pull: Pull,
        standing: Option<Standing>,
        open: &[Round],
        queue: &Queue,
    ) -> Result<Self> {
        let standing = standing.as_ref();
        let verdict = verdict_name(&pull, standing);
        let round = standing.and_then(|standing| standing.round);
        let open_round = open.iter().find(|it| Some(it.id) == round);
        let jobs = || open_round.iter().flat_map(|round| &round.jobs);
        let diagnosis = round.map(|round| store.diagnosis(round)).transpose()?.unwrap_or_default();
        Ok(Self {
            verdict,
            only_waits: verdict == VerdictWord::Running && jobs().all(|job| job.state() != AttemptState::Running),
            position: jobs().filter_map(|job| queue.position_of(job)).min(),
            waits_for: match standing {
                Some(standing) => view::waits_for(standing, open_round, &diagnosis),
                None if pull.draft => "Waiting: this is a draft".into(),
                None => "Not tested".into(),
            },
            round,
            counts: standing.map(|standing| standing.tally).unwrap_or_default().into(),
            repository: repo.name.clone(),
            number: pull.number,
            title: pull.title,
            url: pull.html_url,
            author: pull.author,
            head: pull.head,
            branch: pull.head_branch,
            target: pull.target,
            created_at: pull.created_at,
            updated_at: pull.updated_at,
        })
    }
}
