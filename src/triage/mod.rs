//! Reads a log of any size and says what went wrong: ranked causes and a short excerpt.
//!
//! One fast pass ([`scan`]) counts the causes and keeps the few [`blocks`] of the log that may matter.
//! The slower, general scoring of the [`excerpt`] sees only those.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek, SeekFrom};

use crate::model::{Case, Cause, CauseKind, LogLine, Masker, Signature};

mod blocks;
mod excerpt;
mod ranking;
mod rule;
mod rule_file;
mod rules;
mod scan;
mod sighting;
mod signature;
mod suspicion;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod words;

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
}

pub fn read(log: impl Read, rules: &Rules, masker: &Masker) -> io::Result<Triage> {
    let (tally, kept) = scan::scan(log, rules, masker)?;
    let certain = tally.has_cause();
    let (mut causes, explained) = tally.finish();
    let excerpt = excerpt::choose(&kept, causes.first().filter(|_| certain), rules, masker);
    if !certain {
        causes.sort_by_key(|cause| !excerpt.iter().any(|shown| Some(shown.line) == cause.log_line));
    }
    Ok(Triage { causes, excerpt, explained })
}

/// Why one test case failed: what the rules find in its message, or else the test itself.
pub fn of_case(case: &Case, rules: &Rules, masker: &Masker) -> Cause {
    let output = case.message.as_deref().unwrap_or_default();
    let (tally, _) = scan::scan(output.as_bytes(), rules, masker).expect("reading from memory cannot fail");
    if tally.has_cause()
        && let Some(cause) = tally.finish().0.into_iter().next()
    {
        return Cause { count: 1, log_line: None, ..cause };
    }
    let name = masker.mask(&text::without_checkout(&case.name));
    let lines = output.lines().map(|line| text::shown(line.as_bytes(), masker));
    let mut lines = lines.filter(|line| !line.is_empty());
    let first = lines.next();
    // GoogleTest gives the place a line of its own.
    let place = first.as_deref().and_then(text::place);
    let message = match if place.is_some() { lines.next() } else { first } {
        Some(detail) => format!("{name} failed: {}", detail.trim()),
        None => format!("{name} failed"),
    };
    let (file, line) = place.unzip();
    let signature = signature::of(CauseKind::Test, &name);
    Cause { kind: CauseKind::Test, message: text::shorten(&message), count: 1, file, line, signature, log_line: None }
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
