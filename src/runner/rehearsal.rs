//! Tries out in a process of its own a reading that the bot did not live through, since that may be what ended it.

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::left_files::LeftFiles;
use super::site::Installation;
use super::{gather, judge};
use crate::config::{Job, Settings};
use crate::executor::{Collected, Exit, Folder};
use crate::model::{Attempt, AttemptState, Rerun, RoundId, Timestamp};

/// The hidden subcommand that calls [`rehearse`].
pub const REHEARSE_COMMAND: &str = "rehearse-reading";

/// After so many interruptions it no longer helps that a rehearsal goes well.
const MOST_INTERRUPTIONS: u64 = 8;

#[derive(Serialize, Deserialize)]
pub(super) struct Rehearsal {
    pub job: Job,
    pub folder: PathBuf,
    pub rerun: Option<Rerun>,
    pub started: Option<SystemTime>,
    pub has_succeeded: bool,
    pub log_tail: usize,
    pub max_log: u64,
    pub triage_rules: Vec<PathBuf>,
    pub retention_size: u64,
}

impl Rehearsal {
    /// An error means that the bot must not read these files.
    pub async fn hold(&self, interruptions: u64) -> Result<()> {
        const CRASHES: &str = "reading what the job left crashes the bot";
        ensure!(interruptions < MOST_INTERRUPTIONS, "{CRASHES}");
        // This is the running program, even if its file has been replaced.
        let mut command = Command::new("/proc/self/exe");
        command.arg(REHEARSE_COMMAND).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = command.kill_on_drop(true).spawn().context("cannot try out the reading of its files")?;
        let mut input = child.stdin.take().expect("it is a pipe");
        input.write_all(&serde_json::to_vec(self)?).await?;
        drop(input);
        let status = child.wait().await?;
        // An ordinary error is one that the bot will meet and report too.
        ensure!(status.code().is_some(), "{CRASHES} ({status})");
        Ok(())
    }
}

/// Reads an attempt's files as its driver would, and records nothing. Standard input says which.
pub fn rehearse() -> Result<()> {
    let Rehearsal { job, folder, rerun, started, has_succeeded, log_tail, max_log, triage_rules, retention_size } =
        serde_json::from_reader(std::io::stdin().lock())?;
    let mut settings = Settings { triage_rules, ..Settings::local(folder.clone()) };
    settings.retention.size = retention_size;
    let site = Installation::new(Arc::new(settings))?;
    let exit = if has_succeeded { Exit::Success } else { Exit::Failure { code: None, detail: None } };
    let collected = Collected { started, ..Collected::default() };
    let folder = Folder(folder);
    // A rerun that has a checkout of its own got its files from another host.
    let rerun = rerun.filter(|_| !folder.checkout().exists());
    let left = LeftFiles { job: &job, folder: &folder, collected: &collected, max_log, rerun: rerun.as_ref() };
    let gathered = gather::gather(&site, &left, &exit, log_tail)?;
    let mut attempt = Attempt::new(RoundId(0), AttemptState::Running, None, Timestamp::now());
    judge::judge(&mut attempt, &job, &exit, gathered, &collected, &site);
    Ok(())
}
