//! Reads what supervisors have written, and brings local logs up to date: from the files themselves on this
//! machine, and with one command for all attempts on another.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::site::Site;
use super::supervisor::PROCESSES;
use super::{ExecutorError, ExecutorResult, Launch};
use crate::script::quote;

/// A job can reach its notes through its script's descriptor, so they may be of any size.
const MOST_NOTES: u64 = 256 << 10;
/// How much log one survey of another host fetches, shared between its attempts.
const MOST_LOG: u64 = 16 << 20;

#[derive(Debug, Default)]
pub struct Seen {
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

pub async fn one(site: &Site, launch: &Launch) -> ExecutorResult<Seen> {
    Ok(all(site, &[launch]).await?.pop().unwrap_or_default())
}

pub async fn all(site: &Site, launches: &[&Launch]) -> ExecutorResult<Vec<Seen>> {
    if site.transport.destination().is_none() || launches.is_empty() {
        return Ok(launches.iter().map(|launch| here(site, launch)).collect::<io::Result<_>>()?);
    }
    let share = MOST_LOG / launches.len() as u64;
    let mut script = format!("{PROCESSES}{}", include_str!("survey.sh"));
    let mut starts = Vec::new();
    for launch in launches {
        let start = length(&launch.folder.log());
        script += &format!("survey {} {start} {share} {MOST_NOTES}\n", quote(site.folder(launch)));
        starts.push(start);
    }
    let answer = site.transport.run(&script).await?;
    let mut rest = &answer[..];
    let mut seen = Vec::new();
    for (launch, start) in launches.iter().zip(starts) {
        let mut next = || field(&mut rest).ok_or_else(|| ExecutorError::Unreachable("the answer was cut short".into()));
        let (claim, alive, exit, notes, log) = (next()?, next()?, next()?, next()?, next()?);
        write_log(&launch.folder.log(), start, &log[..])?;
        let more_log = log.len() as u64 == share;
        seen.push(Seen { claim: filled(&claim), alive: !alive.is_empty(), exit: filled(&exit), notes, more_log });
    }
    Ok(seen)
}

fn here(site: &Site, launch: &Launch) -> io::Result<Seen> {
    let folder = site.folder(launch);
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
    if site.is_copy()
        && let Some(mut log) = if_present(File::open(format!("{folder}/log")))?
    {
        let start = log.seek(SeekFrom::Start(length(&launch.folder.log())))?;
        write_log(&launch.folder.log(), start, log)?;
    }
    Ok(Seen { claim, alive, exit, notes, more_log: false })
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
    use base64::prelude::{BASE64_STANDARD, Engine};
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
