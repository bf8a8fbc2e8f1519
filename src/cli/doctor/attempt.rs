//! Takes one trial through an executor, waits for a limited time, and leaves nothing of it behind.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use super::trial::Outcome;
use crate::config::Globs;
use crate::executor::{Executor, ExecutorError, ExecutorResult, Exit, Launch, Placed, Progress};
use crate::model::STEP_MARKER;
use crate::workspace;

/// Slurm gives a cancelled job 30 seconds by default.
const TIME_TO_END: Duration = Duration::from_secs(45);
const LAST_LINES: usize = 5;
const LAST_BYTES: u64 = 2000;

/// When a trial is given up.
pub struct Limits<'a> {
    pub while_queued: Instant,
    pub while_running: Instant,
    pub interrupted: &'a CancellationToken,
}

/// How it went, and what could not be removed afterwards.
pub async fn run(executor: &dyn Executor, launch: Launch, limits: &Limits<'_>) -> (Outcome, Result<()>) {
    let launch = Arc::new(launch);
    let (outcome, removed_there) = match submit(executor, &launch).await {
        Ok(placed) => {
            let outcome = follow(executor, &placed, limits).await;
            let has_ended = matches!(outcome, Outcome::Ended { .. });
            (outcome, withdraw(executor, &placed, has_ended).await)
        }
        Err(error) => {
            // A submission without an answer may have taken effect. Where none did, the executor may well be away.
            let removed = match executor.find(&launch).await {
                Ok(Some(handle)) => withdraw(executor, &Placed { launch: launch.clone(), handle }, false).await,
                _ => executor.discard(&launch.tag, &launch.folder.0).await.or(Ok(())),
            };
            (failed(error), removed)
        }
    };
    let removed_here = remove_folder(&launch).await;
    (outcome, removed_there.and(removed_here).with_context(|| format!("the trial {} may be left behind", launch.tag)))
}

async fn submit(executor: &dyn Executor, launch: &Arc<Launch>) -> ExecutorResult<Placed> {
    tokio::fs::create_dir_all(launch.folder.checkout()).await?;
    Ok(Placed { handle: executor.submit(launch).await?, launch: launch.clone() })
}

fn failed(error: ExecutorError) -> Outcome {
    match error {
        ExecutorError::Refused(why) => Outcome::Refused(why),
        ExecutorError::Unreachable(why) => Outcome::Unreached(why),
    }
}

async fn look(executor: &dyn Executor, placed: &Placed) -> Progress {
    match executor.poll(std::slice::from_ref(placed)).await {
        Ok(mut sightings) => sightings.remove(0).progress,
        Err(error) => Progress::Unknown(error),
    }
}

async fn follow(executor: &dyn Executor, placed: &Placed, limits: &Limits<'_>) -> Outcome {
    loop {
        let (limit, otherwise) = match look(executor, placed).await {
            Progress::Ended(exit) => return ended(executor, placed, exit).await,
            Progress::Unknown(error) => return failed(error),
            Progress::Queued { reason } => (limits.while_queued, Outcome::Waited(reason)),
            Progress::Running => (limits.while_running, Outcome::Unfinished),
        };
        let next_look = sleep_until(limit.min(Instant::now() + executor.tick()));
        if Instant::now() >= limit || limits.interrupted.run_until_cancelled(next_look).await.is_none() {
            return otherwise;
        }
    }
}

async fn ended(executor: &dyn Executor, placed: &Placed, exit: Exit) -> Outcome {
    // The exit says enough without these.
    let collected = executor.collect(placed, &Globs::default()).await.unwrap_or_default();
    let log = placed.launch.folder.log();
    let last_lines = spawn_blocking(move || last_lines(&log)).await.ok().and_then(Result::ok).unwrap_or_default();
    Outcome::Ended { exit, collected: Box::new(collected), last_lines }
}

fn last_lines(log: &Path) -> io::Result<String> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LAST_BYTES)))?;
    let mut bytes = Vec::new();
    file.take(LAST_BYTES).read_to_end(&mut bytes)?;
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string();
    let of_last_step = text.lines().rev().take_while(|line| !line.starts_with(STEP_MARKER));
    let mut lines = Vec::from_iter(of_last_step.filter(|line| !line.trim().is_empty()).take(LAST_LINES));
    lines.reverse();
    Ok(lines.join("\n"))
}

/// Ends the job if need be, and then removes its files on the executor's host.
async fn withdraw(executor: &dyn Executor, placed: &Placed, has_ended: bool) -> Result<()> {
    if !has_ended {
        executor.cancel(placed).await?;
        let end = async {
            while !matches!(look(executor, placed).await, Progress::Ended(_)) {
                sleep(executor.tick().min(Duration::from_secs(2))).await;
            }
        };
        timeout_at(Instant::now() + TIME_TO_END, end).await.context("it was cancelled, but has not ended")?;
    }
    Ok(executor.discard(&placed.launch.tag, &placed.launch.folder.0).await?)
}

async fn remove_folder(launch: &Launch) -> Result<()> {
    let folder = launch.folder.0.clone();
    if tokio::fs::try_exists(&folder).await.unwrap_or(false) {
        spawn_blocking(move || workspace::remove_tree(&folder)).await??;
    }
    Ok(())
}
