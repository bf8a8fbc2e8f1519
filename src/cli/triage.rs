//! `autotester triage`: the causes and the excerpt of logs.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;

use super::Finish;
use crate::model::{Cause, CauseKind, LogLine, Masker};
use crate::triage::{self, Rules, Triage};

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// A file of rules to try before the built-in ones; may be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// The logs, `-` for standard input. Causes are grouped across them; the excerpt is the first one's
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
}

/// A cause as scripts see it.
#[derive(Serialize)]
pub(super) struct CauseJson {
    kind: CauseKind,
    message: String,
    count: u64,
    file: Option<String>,
    line: Option<u32>,
}

impl From<&Cause> for CauseJson {
    fn from(cause: &Cause) -> Self {
        let Cause { kind, message, count, file, line, .. } = cause.clone();
        Self { kind, message, count, file, line }
    }
}

#[derive(Serialize)]
struct TriageJson {
    causes: Vec<CauseJson>,
    excerpt: Vec<LogLine>,
}

pub fn run(args: &Args) -> anyhow::Result<Finish> {
    let rules = Rules::load(&args.rules)?;
    let mut causes = Vec::new();
    let mut excerpt = None;
    for log in &args.logs {
        let found = read(log, &rules).with_context(|| format!("cannot read {}", log.display()))?;
        causes.extend(found.causes);
        excerpt.get_or_insert(found.excerpt);
    }
    let causes = triage::merge(causes);
    let excerpt = excerpt.unwrap_or_default();
    if args.json {
        super::print_json(&TriageJson { causes: causes.iter().map(CauseJson::from).collect(), excerpt })?;
    } else {
        super::print(&as_text(&causes, &excerpt))?;
    }
    Ok(Finish::Success)
}

fn read(log: &Path, rules: &Rules) -> std::io::Result<Triage> {
    let masker = Masker::default();
    if log == Path::new("-") {
        triage::read(std::io::stdin().lock(), rules, &masker)
    } else {
        triage::read(File::open(log)?, rules, &masker)
    }
}

fn as_text(causes: &[Cause], excerpt: &[LogLine]) -> String {
    let mut lines = vec![if causes.is_empty() { "No cause found." } else { "Causes" }.to_owned()];
    for cause in causes {
        let place = cause.place().map_or(String::new(), |place| format!("{place}: "));
        let times = if cause.count > 1 { format!(" ({} times)", cause.count) } else { String::new() };
        lines.push(format!("  {:<9}  {place}{}{times}", cause.kind.as_str(), cause.message));
    }
    if let Some(last) = excerpt.last() {
        let width = last.line.to_string().len();
        lines.push("\nExcerpt".to_owned());
        lines.extend(excerpt.iter().map(|LogLine { line, text }| format!("  {line:>width$} | {text}")));
    }
    lines.join("\n")
}
