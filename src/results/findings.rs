//! The plain JSON in which any linter or reviewer can report.

use serde::Deserialize;

use super::contents::Results;
use super::error::ResultsError;
use super::limits::bounded;
use crate::model::{Finding, Severity};

#[derive(Deserialize)]
#[serde(expecting = "an object with `summary` and `findings`")]
struct Review {
    summary: Option<String>,
    /// Required, so that a tool's error in JSON is not taken for a clean review.
    findings: Vec<WrittenFinding>,
}

#[derive(Deserialize)]
struct WrittenFinding {
    severity: Severity,
    title: String,
    body: Option<String>,
    file: Option<String>,
    line: Option<u32>,
}

pub(super) fn read(text: &str) -> Result<Results, ResultsError> {
    let review: Review = serde_json::from_str(text)?;
    let findings = review.findings.into_iter().map(|entry| Finding {
        severity: entry.severity,
        title: bounded(&entry.title).unwrap_or_default(),
        body: entry.body.as_deref().and_then(bounded).unwrap_or_default(),
        file: entry.file.as_deref().map(|file| file.trim_start_matches("./")).and_then(bounded),
        line: entry.line.filter(|line| *line > 0),
    });
    Ok(Results {
        findings: findings.collect(),
        summary: review.summary.as_deref().and_then(bounded),
        ..Results::default()
    })
}
