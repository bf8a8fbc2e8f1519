//! `autotester reproduce`: the shell block that repeats a pull request's job.

use anyhow::{Context, Result, bail};

use super::{ConfigArg, Finish, print};
use crate::model::{AttemptState, PullNumber, RoundJob};
use crate::runner;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// The repository, if the bot watches several
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// The pull request's number
    pull: u64,
    /// The job; by default the first that failed
    job: Option<String>,
}

pub fn run(args: &Args) -> Result<Finish> {
    let settings = args.config.load()?;
    let store = Store::open_or_empty(&settings.state_dir)?;
    let number = PullNumber(args.pull);
    let mut repos = store.repos()?;
    repos.retain(|watched| args.repo.as_ref().is_none_or(|name| watched.repo.name == name.into()));
    let repo = match &repos[..] {
        [only] => &only.repo,
        [] => bail!("the bot has not polled {}", args.repo.as_deref().unwrap_or("any repository")),
        _ => bail!("the bot watches several repositories: choose one with --repo"),
    };
    let snapshot = store.pull(repo.id, number)?.and_then(|row| row.snapshot);
    let head = snapshot.with_context(|| format!("the bot knows no pull request {number} of {}", repo.name))?.pull.head;
    let rounds = store.rounds_of_pull(repo.id, number, &head)?;
    let is_meant = |job: &&RoundJob| match &args.job {
        Some(name) => job.card.name.as_str() == name && job.latest().is_some(),
        None => job.state() == AttemptState::Failed,
    };
    // Without a name, an older round's failure would be mistaken for a present one.
    let searched = rounds.iter().rev().take(if args.job.is_some() { usize::MAX } else { 1 });
    let found = searched.flat_map(|round| round.jobs.iter().filter(is_meant).map(move |job| (round, job))).next();
    let Some((round, job, attempt)) = found.and_then(|(round, job)| Some((round, job, job.latest()?))) else {
        let names = Vec::from_iter(
            rounds.last().iter().flat_map(|round| &round.jobs).take(20).map(|job| job.card.name.as_str()),
        );
        let lack = args.job.as_ref().map_or("no job that failed".into(), |name| format!("no job named {name}"));
        bail!(
            "the head of pull request {number} has {lack}; its jobs are: {}",
            if names.is_empty() { "none yet".into() } else { names.join(", ") }
        );
    };
    let definition = store.definition(&job.card.definition)?;
    let stored = store.transcript(attempt.id)?.and_then(|transcript| transcript.reproducer);
    let suppliers = runner::suppliers(&store, round.id, &job.card.name)?;
    let text = stored.or_else(|| runner::reproducer(&settings, &round.plan, &definition, &suppliers, attempt));
    print(&text.with_context(|| format!("{} is a Jenkins job whose console gave no reproducer", job.card.name))?)?;
    Ok(Finish::Success)
}
