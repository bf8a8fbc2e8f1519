//! The table that a board run prints: a header, then a row for each case, with tabs between the columns.

use super::contents::{Cases, Results};
use super::error::ResultsError;
use super::input::Lines;
use crate::model::{CaseStatus, millis_of};

/// The columns, found by their names.
struct Header {
    names: Vec<String>,
    case: usize,
    status: usize,
    /// With how many of its unit make a second.
    duration: Option<(usize, f64)>,
}

impl Header {
    fn parse(line: &str) -> Option<Self> {
        let names: Vec<_> = cells(line.contains('\t').then_some(line)?).map(str::to_lowercase).collect();
        let column = |wanted: &str| names.iter().position(|name| name.replace(['_', ' '], "") == wanted);
        let case = ["testcase", "case", "test", "name"].into_iter().find_map(column)?;
        let in_seconds = ["seconds", "duration", "time", "elapsed"].into_iter().find_map(column).map(|at| (at, 1.));
        let in_millis = ["ms", "durationms", "timems", "elapsedms"].into_iter().find_map(column).map(|at| (at, 1000.));
        Some(Self { case, status: column("status")?, duration: in_millis.or(in_seconds), names })
    }

    fn millis(&self, row: &[&str]) -> Option<u32> {
        let (column, per_second) = self.duration?;
        millis_of(row.get(column)?.parse::<f64>().ok()? / per_second)
    }

    /// The other cells of a row. Free text comes first and bare, so that like failures read alike.
    fn message(&self, row: &[&str]) -> String {
        let others =
            row.iter().enumerate().filter(|(at, cell)| ![self.case, self.status].contains(at) && !cell.is_empty());
        let mut text = Vec::new();
        let mut named = Vec::new();
        for (at, cell) in others {
            match self.names.get(at).map_or("", String::as_str) {
                "info" | "message" | "" => text.push((*cell).to_owned()),
                name => named.push(format!("({name}: {cell})")),
            }
        }
        [text, named].concat().join(" ")
    }
}

pub(super) fn recognises(line: &str) -> bool {
    Header::parse(line).is_some()
}

pub(super) fn read(mut lines: Lines) -> Result<Results, ResultsError> {
    let mut cases = Cases::default();
    let mut header = None;
    let mut in_table = false;
    while let Some(line) = lines.next()? {
        if let Some(found) = Header::parse(line) {
            header = Some(found);
            in_table = true;
            continue;
        }
        let Some(header) = header.as_ref().filter(|_| !line.trim().is_empty()) else { continue };
        let row: Vec<&str> = cells(line).collect();
        let cell = |column: usize| row.get(column).copied().unwrap_or("");
        let is_short = row.len() < header.names.len();
        let word = cell(header.status);
        let is_row = match status(word).filter(|_| row.len() > 1) {
            Some(status) => {
                cases.push(cell(header.case), status, &header.message(&row))?.millis = header.millis(&row);
                true
            }
            None if row.len() > 1 && !cell(header.case).is_empty() && (in_table || !is_short) => {
                let cause = format!("the status is {word:?}, not OK, FAIL, SKIP or XFAIL");
                return Err(lines.malformed(&cause));
            }
            None if line.split_whitespace().nth(header.status).and_then(status) == Some(CaseStatus::Failed) => {
                return Err(lines.malformed("the columns of this failure are not separated by tabs"));
            }
            // Other output, around the table or between its rows.
            None => false,
        };
        if (in_table || is_row) && is_short && lines.is_cut() {
            return Err(ResultsError::Truncated("the table ends in the middle of a row".into()));
        }
        in_table = is_row;
    }
    header
        .ok_or_else(|| ResultsError::Malformed("no header with `testcase` and `status`, separated by tabs".into()))?;
    Ok(cases.into())
}

fn cells(line: &str) -> impl Iterator<Item = &str> {
    line.split('\t').map(str::trim).map(|cell| cell.strip_prefix('"').and_then(|c| c.strip_suffix('"')).unwrap_or(cell))
}

fn status(word: &str) -> Option<CaseStatus> {
    match &*word.to_ascii_uppercase() {
        "OK" | "PASS" | "PASSED" => Some(CaseStatus::Passed),
        "FAIL" | "FAILED" => Some(CaseStatus::Failed),
        "SKIP" | "SKIPPED" | "XFAIL" => Some(CaseStatus::Skipped),
        _ => None,
    }
}
