//! `autotester run`: the matrix on a copy of a local work tree, by the same runner as the bot's.

mod args;
mod mirrors;
mod plan;
mod progress;
mod setting;
mod summary;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

pub use self::args::Args;
use self::mirrors::RunMirrors;
use self::progress::{Progress, tell};
use self::setting::Setting;
use super::Finish;
use crate::engine::SavedWith;
use crate::model::{CancelReason, Clock, InFlight, Round, RoundId, Verdict, Work};
use crate::policy::{self, JobSelection};
use crate::runner::{Installation, RoundChange, Runner, RunnerContext};
use crate::store::Store;
use crate::system::Loops;

pub async fn run(args: &Args) -> Result<Finish> {
    let setting = Setting::new(args)?;
    let store = Store::in_memory()?;
    let clock = Clock::default();
    let in_flight = InFlight::default();
    let site = Installation::new(Arc::new(setting.settings.clone()))?;
    let _devices = setting.reserve_devices(&store)?;
    let folder = setting.new_folder(&site).await?;
    let taken = RunMirrors::take(&setting.settings.state_dir)?;
    let mirrors = taken.mirrors.clone();
    let plan = plan::plan(&setting, &mirrors).await?;

    let (changes_in, changes) = mpsc::unbounded_channel();
    let context = RunnerContext {
        store: store.clone(),
        mirrors,
        git_access: None,
        clock: clock.clone(),
        in_flight: in_flight.clone(),
        attempts_dir: folder.clone(),
    };
    let (loops, loops_owner) = Loops::start();
    let runner = Runner::start(context, site, changes_in, &loops);
    let entries = JobSelection::plain(&plan, &setting.settings, clock.now()).select(&Vec::from_iter(&setting.jobs));
    let jobs = if entries.len() == 1 { "job" } else { "jobs" };
    tell("starting", &format!("{} {jobs} in {}", entries.len(), folder.display()));
    let id = runner.open_round(&plan, &entries, SavedWith::None)?;
    let round = tokio::select! {
        round = see_through(&runner, &store, &in_flight, id, changes) => round?,
        error = loops_owner.failure() => return Err(error),
    };

    if args.json {
        super::print_json(&summary::json(&round, &folder))?;
    } else {
        super::print(&summary::text(&round, &folder, &store)?)?;
    }
    if let Err(error) = taken.prune(&setting.settings.state_dir, setting.settings.retention.age).await {
        tracing::warn!("cannot prune the mirrors of earlier runs: {error:#}");
    }
    match policy::of_jobs(&round) {
        Verdict::Passed | Verdict::NothingToTest => Ok(Finish::Success),
        Verdict::Failed => Ok(Finish::Failed),
        Verdict::Cancelled(_) => bail!("the run was cut short"),
        _ => bail!("a required job could not be run"),
    }
}

/// Jobs are detached from this process, so it must end them itself when it is told to stop.
async fn see_through(
    runner: &Runner,
    store: &Store,
    in_flight: &InFlight,
    id: RoundId,
    mut changes: mpsc::UnboundedReceiver<RoundChange>,
) -> Result<Round> {
    let [mut interrupt, mut terminate, mut hangup] =
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
    let mut progress = Progress::new();
    loop {
        let must_stop = tokio::select! {
            _ = changes.recv() => false,
            _ = interrupt.recv() => true,
            _ = terminate.recv() => true,
            _ = hangup.recv() => true,
            // Nothing runs and nothing can: no device is healthy, or an executor stays out of reach.
            () = in_flight.until_free_of(&[Work::Active, Work::Awaited]) => true,
        };
        while changes.try_recv().is_ok() {}
        let round = store.round(id)?.context("the round has vanished")?;
        progress.show(&round);
        if round.ended_at.is_some() || must_stop && round.cancelled.is_some() {
            // The news of its end may still be on its way, and counts as work until it has been heard.
            tokio::select! {
                () = in_flight.until_free_of(&[Work::Active]) => {}
                () = async { while changes.recv().await.is_some() {} } => {}
            }
            return Ok(round);
        } else if must_stop {
            runner.cancel(id, &CancelReason::Unwanted)?;
        }
    }
}
