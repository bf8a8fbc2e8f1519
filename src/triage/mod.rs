//! Reads a log of any size and says what went wrong: ranked causes and a short excerpt.
//!
//! One fast pass ([`scan`]) counts the causes and keeps the few [`blocks`] of the log that may matter.
//! The slower, general scoring of the [`excerpt`] sees only those.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom};

use self::harness::Output;
use self::scan::Scanned;
use crate::model::{Cause, CauseKind, LogLine, Masker, Signature};

mod blocks;
mod case_cause;
mod compile_errors;
mod excerpt;
mod failed_target;
mod harness;
mod markers;
mod ranking;
mod rule;
mod rule_file;
mod rules;
mod scan;
mod sighting;
mod signature;
mod source_files;
mod suspicion;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod words;

pub use case_cause::{echo_of_case, of_case};
pub use ranking::merge;
pub use rules::Rules;

/// How far from its end [`tail`] looks into a log.
const TAIL_BYTES: u64 = 512 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Triage {
    /// The most important first.
    pub causes: Vec<Cause>,
    /// In log order.
    pub excerpt: Vec<LogLine>,
    /// The signatures of failed tests that `causes` already explains, and so leaves out. What [`of_case`] says
    /// of such a test is an echo.
    pub explained: BTreeSet<Signature>,
    /// If the first cause is a compile or link error, what to ask make or ninja for to meet it again.
    pub failed_target: Option<String>,
    /// The cases, or else the CTest tests, that had started and not ended when the log did.
    pub running: Option<String>,
}

pub fn read(log: impl Read, rules: &Rules, masker: &Masker) -> io::Result<Triage> {
    let Scanned { tally, kept, failed_target, last } = scan::scan(log, Output::default(), rules, masker)?;
    let certain = tally.has_cause();
    let (mut causes, explained) = tally.finish();
    let excerpt = excerpt::choose(&kept, causes.first().filter(|_| certain), rules, masker);
    if !certain {
        causes.sort_by_key(|cause| !excerpt.iter().any(|shown| Some(shown.line) == cause.log_line));
    }
    let running = harness::still_running(last.iter().flat_map(|block| blocks::lines(&block.bytes)), masker);
    let is_of_build = causes.first().is_some_and(|cause| matches!(cause.kind, CauseKind::Compile | CauseKind::Link));
    Ok(Triage { causes, excerpt, explained, failed_target: failed_target.filter(|_| is_of_build), running })
}

/// The last `lines` lines, or fewer if they are very long.
pub fn tail(mut log: impl Read + Seek, lines: usize, masker: &Masker) -> io::Result<Vec<String>> {
    let start = log.seek(SeekFrom::End(0))?.saturating_sub(TAIL_BYTES);
    log.seek(SeekFrom::Start(start))?;
    let mut end = Vec::new();
    log.take(TAIL_BYTES).read_to_end(&mut end)?;
    // A line that we entered halfway may start with half a secret, which no masker would know.
    let cut = if start == 0 { 0 } else { memchr::memchr2(b'\n', b'\r', &end).map_or(end.len(), |at| at + 1) };
    let mut last: Vec<_> = blocks::lines(&end[cut..]).rev().take(lines).map(|line| text::shown(line, masker)).collect();
    last.reverse();
    Ok(last)
}
