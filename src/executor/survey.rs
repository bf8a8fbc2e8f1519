//! Reads what supervisors have written, and brings local logs up to date: from the files themselves on this
//! machine, and with one command for all attempts on another.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::blocking::blocking;
use super::error::ExecutorResult;
use super::shell::{self, Script};
use super::transport::Transport;

/// A job can reach its notes through its script's descriptor, so they may be of any size.
const MOST_NOTES: u64 = 256 << 10;
/// How much log one survey of another host fetches, shared between its attempts.
const MOST_LOG: u64 = 16 << 20;

/// Where one attempt's files are.
pub struct AttemptFiles {
    /// The attempt's folder on the executor's host.
    pub folder: String,
    /// That folder is not the attempt's own, so its log must be copied to `local_log`.
    pub is_copy: bool,
    pub local_log: PathBuf,
}

/// What one look at an attempt's folder has shown.
#[derive(Debug, Default)]
pub struct Survey {
    /// The process or Slurm job that runs the attempt; absent before it starts.
    pub claim: Option<String>,
    /// The claim names a supervisor that runs on the executor's host itself.
    pub alive: bool,
    /// Read after `alive`, so a supervisor that was not alive has written all that it ever will.
    pub exit: Option<String>,
    /// Empty while the supervisor is alive.
    pub notes: Vec<u8>,
    /// The local log may still lack something.
    pub more_log: bool,
}

pub async fn all(transport: &Transport, attempts: Vec<AttemptFiles>) -> ExecutorResult<Vec<Survey>> {
    if attempts.is_empty() {
        Ok(Vec::new())
    } else if transport.destination().is_none() {
        Ok(blocking(move || attempts.iter().map(here).collect()).await?)
    } else {
        elsewhere(transport, attempts).await
    }
}

async fn elsewhere(transport: &Transport, attempts: Vec<AttemptFiles>) -> ExecutorResult<Vec<Survey>> {
    let share = MOST_LOG / attempts.len() as u64;
    let logs = Vec::from_iter(attempts.iter().map(|attempt| attempt.local_log.clone()));
    let starts = blocking(move || Ok(Vec::from_iter(logs.iter().map(|log| length(log))))).await?;
    let mut script = Script::new(shell::PROCESSES).include(shell::SURVEY);
    for (attempt, start) in attempts.iter().zip(&starts) {
        let arguments = [attempt.folder.clone(), start.to_string(), share.to_string(), MOST_NOTES.to_string()];
        script = script.call("survey", arguments);
    }
    let answer = transport.run(&script).await?;
    let read_all = move || {
        let mut rest = &answer[..];
        let read = |(attempt, start): (&AttemptFiles, u64)| read_answer(&mut rest, &attempt.local_log, start, share);
        attempts.iter().zip(starts).map(read).collect()
    };
    Ok(blocking(read_all).await?)
}

/// Takes one attempt's lines from what `survey.sh` printed, and writes its part of the log from `start` on.
fn read_answer(rest: &mut &[u8], local_log: &Path, start: u64, share: u64) -> io::Result<Survey> {
    let mut next = || field(rest).ok_or_else(|| io::Error::other("the answer was cut short"));
    let claim = filled(&next()?);
    let alive = !next()?.is_empty();
    let exit = filled(&next()?);
    let notes = next()?;
    let log = next()?;
    write_log(local_log, start, &log[..])?;
    Ok(Survey { claim, alive, exit, notes, more_log: log.len() as u64 == share })
}

fn here(AttemptFiles { folder, is_copy, local_log }: &AttemptFiles) -> io::Result<Survey> {
    let control = format!("{folder}/control/");
    let claim = if_present(fs::read_link(format!("{control}claim")))?.map(|claim| claim.display().to_string());
    let command = claim.as_ref().and_then(|pid| fs::read(format!("/proc/{pid}/cmdline")).ok());
    let alive = command.is_some_and(|command| memchr::memmem::find(&command, control.as_bytes()).is_some());
    let exit = if_present(fs::read(format!("{control}exit")))?.and_then(|record| filled(&record));
    let mut notes = Vec::new();
    if (exit.is_some() || !alive)
        && let Ok(file) = File::open(format!("{control}notes"))
    {
        file.take(MOST_NOTES).read_to_end(&mut notes)?;
    }
    if *is_copy && let Some(mut log) = if_present(File::open(format!("{folder}/log")))? {
        let start = log.seek(SeekFrom::Start(length(local_log)))?;
        write_log(local_log, start, log)?;
    }
    Ok(Survey { claim, alive, exit, notes, more_log: false })
}

/// Writes at a place rather than at the end, so that two surveys at once repeat nothing.
fn write_log(log: &Path, start: u64, mut bytes: impl Read) -> io::Result<()> {
    // An attempt whose folder was removed must not keep the others from being seen.
    let Some(mut file) = if_present(File::options().write(true).create(true).truncate(false).open(log))? else {
        return Ok(());
    };
    file.seek(SeekFrom::Start(start))?;
    io::copy(&mut bytes, &mut file).map(drop)
}

/// The next line, decoded from base64.
fn field(rest: &mut &[u8]) -> Option<Vec<u8>> {
    let (line, after) = rest.split_at(memchr::memchr(b'\n', rest)?);
    *rest = &after[1..];
    BASE64_STANDARD.decode(line).ok()
}

fn filled(bytes: &[u8]) -> Option<String> {
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).trim_end().to_owned())
}

fn length(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |metadata| metadata.len())
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
