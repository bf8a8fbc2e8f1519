//! `autotester status`: the open pull requests, the branches and the jobs in hand, as the state folder has them.

use anyhow::Result;
use serde::Serialize;

use super::{ConfigArg, Finish, print, print_json, table};
use crate::model::{Branch, ExecutorName, Gates, JobName, PullNumber, RepoName, Sha, Snapshot, StatusState, clip};
use crate::store::Store;
use crate::view::{self, MergeQueue, VerdictWord};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Status {
    pulls: Vec<PullStatus>,
    branches: Vec<BranchStatus>,
    jobs: Vec<JobStatus>,
}

#[derive(Serialize)]
struct PullStatus {
    repository: RepoName,
    number: PullNumber,
    title: String,
    head: Sha,
    inspection: StatusState,
    tests: StatusState,
    review: StatusState,
    verdict: VerdictWord,
    waits_for: String,
}

#[derive(Serialize)]
struct BranchStatus {
    repository: RepoName,
    name: Branch,
    #[serde(flatten)]
    merge_queue: MergeQueue,
    /// With the search for a culprit, if there is one.
    health: String,
}

#[derive(Serialize)]
struct JobStatus {
    repository: Option<RepoName>,
    subject: String,
    name: JobName,
    state: &'static str,
    executor: ExecutorName,
    note: Option<String>,
}

pub fn run(args: &Args) -> Result<Finish> {
    let status = read(&Store::open_or_empty(&args.config.load()?.state_dir)?)?;
    if args.json {
        return print_json(&status).map(|()| Finish::Success);
    }
    let pulls = status.pulls.into_iter().map(|pull| {
        [
            format!("{}#{}", pull.repository, pull.number),
            pull.head.short().into(),
            clip(&pull.title, 50),
            pull.waits_for,
        ]
    });
    let jobs = status.jobs.into_iter().map(|job| {
        [
            job.name.to_string(),
            job.state.into(),
            job.executor.to_string(),
            format!("for {}", job.subject),
            job.note.unwrap_or_default(),
        ]
    });
    let branches = status
        .branches
        .iter()
        .map(|it| [format!("{}:{}", it.repository, it.name), it.merge_queue.line(), it.health.clone()]);
    let or = |rows: String, none: &str| if rows.is_empty() { none.into() } else { rows };
    print(&format!(
        "{}\n\n{}\n\n{}",
        or(table(pulls), "No open pull request is known."),
        or(table(branches), "No branch is known."),
        or(table(jobs), "No job runs or waits.")
    ))?;
    Ok(Finish::Success)
}

fn read(store: &Store) -> Result<Status> {
    let repos = store.repos()?;
    let open = store.open_rounds()?;
    let mut status = Status::default();
    for repo in repos.iter().map(|watched| &watched.repo) {
        for row in store.open_pulls(repo.id)? {
            let (Some(Snapshot { pull, .. }), Some(standing)) = (row.snapshot, row.standing) else { continue };
            let Gates { inspection, tests, review } = standing.states();
            let round = open.iter().find(|round| Some(round.id) == standing.round);
            let diagnosis = standing.round.map(|round| store.diagnosis(round)).transpose()?.unwrap_or_default();
            status.pulls.push(PullStatus {
                repository: repo.name.clone(),
                number: pull.number,
                title: pull.title,
                head: pull.head,
                inspection,
                tests,
                review,
                verdict: view::verdict_word(&standing.verdict),
                waits_for: view::waits_for(&standing, round, &diagnosis),
            });
        }
        for name in store.known_branches(repo)? {
            let record = store.branch(repo.id, &name)?;
            status.branches.push(BranchStatus {
                repository: repo.name.clone(),
                name,
                merge_queue: MergeQueue::of(&record),
                health: view::health_line(&record),
            });
        }
    }
    for round in open {
        let repo = repos.iter().map(|watched| &watched.repo).find(|repo| Some(repo.id) == round.plan.repo);
        status.jobs.extend(round.jobs.iter().filter(|job| !job.state().has_ended()).map(|job| JobStatus {
            repository: repo.map(|repo| repo.name.clone()),
            subject: round.plan.subject.to_string(),
            name: job.card.name.clone(),
            state: job.state().shown(),
            executor: job.card.executor.clone(),
            note: view::job_note(job),
        }));
    }
    Ok(status)
}
