//! `autotester demo`: a pull request's life on loopback, and a page that shows it.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use anyhow::{Result, ensure};
use tokio::signal::unix::{SignalKind, signal};

use super::{Finish, print};
use crate::demo::Stage;

#[derive(clap::Args)]
pub struct Args {
    /// Keep the settings, the bot's state and the page here: a new or empty folder, or an earlier demo's
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
    /// End with the story, without serving the pages
    #[arg(long)]
    exit: bool,
}

pub async fn run(args: Args) -> Result<Finish> {
    // Caught from the start, so that the temporary folders are always removed.
    let [mut terminate, mut interrupt] = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let (stop, stopped) = mpsc::channel();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () }
        stop.send(())
    });
    tokio::task::spawn_blocking(move || perform(&args, &stopped)).await??;
    Ok(Finish::Success)
}

fn perform(args: &Args, stopped: &Receiver<()>) -> Result<()> {
    let start = Instant::now();
    let mut stage = Stage::set(args.dir.as_deref(), !args.exit)?;
    print("The bot tests a small C library on a stand-in for GitHub. Nothing leaves this machine.")?;
    print(&format!("Compilers: {}. Backends: Serial, OpenMP, Pthread.", stage.compilers().join(", ")))?;
    let story = stage.play(&mut |step| {
        ensure!(stopped.try_recv().is_err(), "interrupted");
        print(&format!("\n{step}"))
    })?;
    print(&format!("\nThe story took {:.1} s.", start.elapsed().as_secs_f64()))?;
    if let Some(dir) = &args.dir {
        print(&format!("Its settings, job file and page are kept: {}", dir.join("index.html").display()))?;
    }
    let Some(dashboard) = stage.dashboard() else { return Ok(()) };
    print(&format!("\n  The pull requests, step by step:  {story}/"))?;
    print(&format!("  The dashboard:                    http://{dashboard}/"))?;
    print("\nSign in on the dashboard, with one click, to retest a round or drain a device.")?;
    print("Until Ctrl-C ends the demo, the reproducers in the comments work too.")?;
    Ok(stopped.recv()?)
}
