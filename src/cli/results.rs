//! `autotester results`: counts a test-result file as a job would.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::{Finish, print, print_json};
use crate::model::{Finding, ResultFormat, Severity, Totals};
use crate::results::{self, Results};

const FORMATS: [&str; 7] = ["junit", "ctest", "tap", "tsv", "scenarios", "findings", "sarif"];
/// Of each failure's message.
const LINES_SHOWN: usize = 6;

#[derive(clap::Args)]
pub struct Args {
    /// The file's format; detected when not given
    #[arg(long, value_parser = PossibleValuesParser::new(FORMATS).try_map(|name| serde_json::from_value::<ResultFormat>(name.into())))]
    format: Option<ResultFormat>,
    /// Print the counts as JSON
    #[arg(long)]
    json: bool,
    /// A result file, or a log that holds the results
    file: PathBuf,
}

#[derive(serde::Serialize)]
struct Counts<'a> {
    #[serde(flatten)]
    totals: Totals,
    #[serde(skip_serializing_if = "Option::is_none")]
    findings: Option<&'a [Finding]>,
}

pub fn run(args: &Args) -> anyhow::Result<Finish> {
    let (format, mut results) = read(args).with_context(|| args.file.display().to_string())?;
    let mut findings = std::mem::take(&mut results.findings);
    findings.sort_by_key(|finding| finding.severity);
    let counts = Counts { totals: Totals::of(&results.cases), findings: format.is_review().then_some(&findings) };
    if args.json {
        print_json(&counts)?;
    } else {
        print(&describe(results, &counts).replace(|c: char| c.is_control() && !c.is_whitespace(), ""))?;
    }
    // P1 is a job's default `fail_on`.
    let is_severe = findings.iter().any(|finding| finding.severity == Severity::P1);
    Ok(if counts.totals.failed > 0 || is_severe { Finish::Failed } else { Finish::Success })
}

fn read(args: &Args) -> anyhow::Result<(ResultFormat, Results)> {
    let mut file = BufReader::new(File::open(&args.file)?);
    let format = match args.format {
        Some(format) => format,
        None => {
            let detected = results::detect(&mut file)?;
            file.rewind().context("a pipe needs --format")?;
            detected.with_context(|| format!("no test results recognised; give --format ({})", FORMATS.join(", ")))?
        }
    };
    Ok((format, results::read(format, file)?))
}

fn describe(mut results: Results, counts: &Counts) -> String {
    let mut lines = Vec::new();
    let mut entry = |heading: String, detail: &str| {
        lines.push(heading);
        lines.extend(detail.lines().take(LINES_SHOWN).map(|line| format!("    {line}")));
    };
    let has_cases = !results.cases.is_empty();
    for case in results.take_failed_cases() {
        entry(format!("FAILED {}", case.id()), case.message.as_deref().unwrap_or(""));
    }
    for Finding { severity, title, body, file, line } in counts.findings.unwrap_or_default() {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let place = file.as_ref().map(|file| format!("{file}{line}: ")).unwrap_or_default();
        entry(format!("{severity:?} {place}{title}"), body);
    }
    lines.extend(results.summary.iter().chain(&results.notes).cloned());
    let Totals { passed, failed, skipped } = counts.totals;
    lines.push(match counts.findings {
        Some([_]) => "1 finding".into(),
        Some(findings) => format!("{} findings", findings.len()),
        None if !has_cases => "No test cases. A job that declared this result would fail.".into(),
        None => format!("{passed} passed, {failed} failed, {skipped} skipped"),
    });
    lines.join("\n")
}
