//! Readers of test results, review findings and disabled-test lists.
//!
//! What cannot be read whole is an error, never a shorter list of passes.

mod contents;
mod ctest;
mod disabled;
#[cfg(test)]
mod disabled_tests;
mod endings;
mod error;
mod findings;
mod input;
mod junit;
mod limits;
#[cfg(test)]
mod program_tests;
mod programs;
mod sarif;
mod scenarios;
mod sifted;
mod tap;
#[cfg(test)]
mod tests;
mod tsv;

use std::io::BufRead;

pub use contents::Results;
pub use disabled::DisabledList;
pub use error::ResultsError;
use input::{Lines, json_document, xml_document};
pub use limits::MAX_FILE;
pub use sifted::Sifted;

use crate::model::ResultFormat;

pub fn read(format: ResultFormat, input: impl BufRead) -> Result<Results, ResultsError> {
    match format {
        ResultFormat::Junit => junit::read(&xml_document(input)?),
        ResultFormat::Findings => findings::read(&json_document(input)?),
        ResultFormat::Sarif => sarif::read(&json_document(input)?),
        ResultFormat::Ctest => ctest::read(Lines::new(input)?),
        ResultFormat::Tap => tap::read(Lines::new(input)?),
        ResultFormat::Tsv => tsv::read(Lines::new(input)?),
        ResultFormat::Scenarios => scenarios::read(Lines::new(input)?),
    }
}

/// The format of the first line that only one format would hold.
pub fn detect(input: impl BufRead) -> Result<Option<ResultFormat>, ResultsError> {
    let mut lines = Lines::new(input)?;
    let mut opening = None;
    while let Some(line) = lines.next()? {
        opening = opening.or(line.trim_start().chars().next());
        let signs = [
            (ResultFormat::Junit, opening == Some('<') && line.contains("<testsuite")),
            (ResultFormat::Sarif, opening == Some('{') && (line.contains("\"runs\"") || line.contains("/sarif-"))),
            (ResultFormat::Findings, opening == Some('{') && line.contains("\"findings\"")),
            (ResultFormat::Ctest, ctest::recognises(line)),
            (ResultFormat::Tap, tap::recognises(line)),
            (ResultFormat::Tsv, tsv::recognises(line)),
            (ResultFormat::Scenarios, scenarios::recognises(line)),
        ];
        if let Some((format, _)) = signs.into_iter().find(|(_, holds)| *holds) {
            return Ok(Some(format));
        }
    }
    Ok(None)
}
