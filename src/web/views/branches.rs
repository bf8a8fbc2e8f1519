//! The tested branches: what is broken on each, its merge queue, its schedules and its commits.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::commits::CommitJson;
use super::merge_queue::MergeQueueJson;
use super::parts::CauseJson;
use super::repos::Repos;
use crate::model::{
    Alias, AttemptId, AttemptState, Branch, Certainty, CommitRange, JobName, PullNumber, Repo, RepoName, RoundId,
    SearchOutcome, Sha, TimeSchema, Timestamp,
};
use crate::store::Store;
use crate::view::{self, BranchRecord, Breakage};
use crate::web::Backend;
use crate::web::refused::not_found;
use crate::web::visit::Visit;

/// The commits of one answer are shared among its branches, so that many branches cost little more than a few.
const COMMITS_IN_ALL: usize = 120;
const MOST_COMMITS: usize = 40;
const LEAST_COMMITS: usize = 3;

/// `?branch=OWNER/NAME:BRANCH` asks for one branch alone, and `skip=N` leaves out its N newest commits.
#[derive(Serialize, JsonSchema)]
pub struct Branches {
    /// By repository, with its default branch first.
    pub branches: Vec<BranchJson>,
}

#[derive(Serialize, JsonSchema)]
pub struct BranchJson {
    pub repository: RepoName,
    pub name: Branch,
    /// Whether a cause is known that no run has shown mended.
    is_broken: bool,
    /// The same for people, as `autotester status` has it.
    health: String,
    /// The causes that the branch or a dependency has, until about a day after their mend.
    breakages: Vec<BreakageJson>,
    #[serde(flatten)]
    merge_queue: MergeQueueJson,
    /// First those whose last run has not passed, and then by when they are due.
    schedules: Vec<ScheduleJson>,
    /// Its first parents as they were last fetched, newest first. The latest 500 are kept.
    pub commits: Vec<CommitJson>,
    /// The `skip` that gives the older commits. It is null if there are none.
    next: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
struct BreakageJson {
    /// The job that has shown it on the branch's own code.
    job: JobName,
    /// The round that first failed by it.
    round: RoundId,
    cause: CauseJson,
    is_mended: bool,
    /// What the search for its commit has found, for people.
    note: Option<String>,
    /// One of these ranges has brought it.
    suspects: Vec<RangeJson>,
    culprit: Option<CulpritJson>,
    /// It is null unless a search is under way.
    search: Option<SearchJson>,
}

/// The commits after `good`, up to `bad`.
#[derive(Serialize, JsonSchema)]
struct RangeJson {
    /// It is null for the branch's own commits.
    dependency: Option<Alias>,
    good: Sha,
    bad: Sha,
}

#[derive(Serialize, JsonSchema)]
struct CulpritJson {
    commit: Sha,
    /// It is null for a commit of the branch itself.
    dependency: Option<Alias>,
    /// The commit on GitHub, unless it is a dependency's.
    url: Option<String>,
    pull: Option<PullNumber>,
    certainty: Certainty,
}

#[derive(Serialize, JsonSchema)]
struct SearchJson {
    /// The job that it runs.
    job: JobName,
    /// The commit that it is trying.
    commit: Option<Sha>,
    /// The round that it waits for.
    round: Option<RoundId>,
    /// How far it has come, for people.
    note: String,
}

#[derive(Serialize, JsonSchema)]
struct ScheduleJson {
    job: JobName,
    /// Its cron line, in UTC.
    schedule: String,
    /// It is past while a run is due, and waits for the one before to end.
    #[schemars(with = "Option<TimeSchema>")]
    next_at: Option<Timestamp>,
    last_run: Option<ScheduledRun>,
}

#[derive(Serialize, JsonSchema)]
struct ScheduledRun {
    state: AttemptState,
    attempt: Option<AttemptId>,
    #[schemars(with = "TimeSchema")]
    started_at: Timestamp,
}

pub fn branch_label(repository: &RepoName, branch: &Branch) -> String {
    format!("{repository}:{branch}")
}

impl Branches {
    pub fn read(visit: &Visit) -> Result<Self> {
        let Visit { backend, query, .. } = visit;
        let repos = Repos::read(&backend.store)?;
        let mut tested = Vec::new();
        for repo in repos.watched(backend) {
            tested.extend(tested_branches(backend, repo)?.into_iter().map(|branch| (repo, branch)));
        }
        if !query.branch.is_empty() {
            // Masked, or a guess at a secret in a name could be confirmed.
            tested.retain(|(repo, branch)| backend.masker.mask(&branch_label(&repo.name, branch)) == query.branch);
            if tested.is_empty() {
                return Err(not_found("tested branch"));
            }
        }
        let count = (COMMITS_IN_ALL / tested.len().max(1)).clamp(LEAST_COMMITS, MOST_COMMITS);
        let read = |(repo, branch)| BranchJson::read(&backend.store, &repos, repo, branch, query.skip, count);
        Ok(Self { branches: tested.into_iter().map(read).collect::<Result<_>>()? })
    }
}

fn tested_branches(backend: &Backend, repo: &Repo) -> Result<Vec<Branch>> {
    // The settings may have an earlier name of the repository.
    let polled = backend.handle.health().into_iter().find(|polled| polled.id == Some(repo.id));
    let name = polled.as_ref().map_or(&repo.name, |polled| &polled.name);
    let rules = backend.settings.repositories.iter().find(|rules| rules.name == *name);
    let mut branches = Vec::from_iter(backend.store.known_branches(repo)?);
    branches.retain(|branch| rules.is_some_and(|rules| view::is_watched(rules, branch)));
    branches.sort_by_key(|branch| *branch != repo.default_branch);
    Ok(branches)
}

impl BranchJson {
    fn read(store: &Store, repos: &Repos, repo: &Repo, name: Branch, skip: usize, count: usize) -> Result<Self> {
        let record = store.branch(repo.id, &name)?;
        let breakages = record.health.breakages();
        let listed = store.listed_commits(repo.id, &name)?;
        let marks = view::commit_marks(&listed, breakages);
        let shown = listed.iter().skip(skip).take(count);
        let commits = shown.map(|it| CommitJson::read(store, repo, &name, it, marks.get(&it.commit).copied()));
        Ok(Self {
            repository: repo.name.clone(),
            is_broken: !breakages.iter().all(Breakage::is_mended),
            health: view::health_line(&record),
            breakages: breakages.iter().map(|it| BreakageJson::read(store, repos, repo, it)).collect::<Result<_>>()?,
            merge_queue: MergeQueueJson::read(store, repo, &name, &record)?,
            schedules: schedules(store, repo, &name, &record)?,
            commits: commits.collect::<Result<_>>()?,
            next: Some(skip.saturating_add(count)).filter(|next| *next < listed.len()),
            name,
        })
    }
}

impl BreakageJson {
    fn read(store: &Store, repos: &Repos, repo: &Repo, breakage: &Breakage) -> Result<Self> {
        let complaint = breakage.complaint();
        let failure = store.attempt(complaint.failure)?.map(|(_, attempt)| attempt);
        let place_url = repos.place_url(&store.plan(complaint.round)?, &complaint.cause);
        let trace = breakage.trace();
        let culprit = match trace.as_ref().map(|trace| &trace.outcome) {
            Some(SearchOutcome::Culprit(landing, certainty)) => Some(CulpritJson {
                commit: landing.commit.clone(),
                dependency: landing.dependency.clone(),
                url: landing.dependency.is_none().then(|| view::commit_url(repo, &landing.commit)),
                pull: landing.pull,
                certainty: *certainty,
            }),
            _ => None,
        };
        let range = |CommitRange { dependency, good, bad }| RangeJson { dependency, good, bad };
        Ok(Self {
            job: complaint.witness.clone(),
            round: complaint.round,
            cause: CauseJson::new(&complaint.cause, None, failure.as_ref(), place_url),
            is_mended: breakage.is_mended(),
            note: trace.as_ref().and_then(view::trace_text).map(|text| text.to_string()),
            suspects: view::suspects(breakage).into_iter().map(range).collect(),
            culprit,
            search: breakage.search().map(|search| SearchJson {
                job: search.job().clone(),
                commit: search.trial().map(|landing| landing.commit.clone()),
                round: search.awaited_round(),
                note: view::search_note(search),
            }),
        })
    }
}

fn schedules(store: &Store, repo: &Repo, branch: &Branch, record: &BranchRecord) -> Result<Vec<ScheduleJson>> {
    let mut schedules = Vec::new();
    for (job, schedule, next_at) in record.schedules() {
        let last_run = store.last_scheduled(repo.id, branch, job)?.map(|(started_at, run)| ScheduledRun {
            state: run.state().outward(),
            attempt: view::telling_attempt(&run).map(|attempt| attempt.id),
            started_at,
        });
        schedules.push(ScheduleJson { job: job.clone(), schedule: schedule.to_string(), next_at, last_run });
    }
    schedules.sort_by_key(|it| (it.last_run.as_ref().is_none_or(|run| run.state.is_green()), it.next_at));
    Ok(schedules)
}
