//! SARIF 2.1, as static analysers write it: the few fields that make a finding.

use std::collections::HashMap;

use serde::Deserialize;
use url::Url;

use super::contents::Results;
use super::error::ResultsError;
use super::limits::{MAX_FILE, bounded};
use crate::model::{Finding, Severity};

#[derive(Deserialize)]
#[serde(expecting = "a SARIF object with `runs`")]
struct Log {
    runs: Vec<Run>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    tool: Tool,
    invocations: Vec<Invocation>,
    artifacts: Vec<Artifact>,
    /// Absent when the tool did not get as far as analysing.
    results: Option<Vec<SarifResult>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tool {
    driver: Component,
    extensions: Vec<Component>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Component {
    name: Option<String>,
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    id: String,
    default_configuration: SarifResult,
    short_description: Message,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Invocation {
    execution_successful: Option<bool>,
    tool_execution_notifications: Vec<SarifResult>,
}

/// A result. A notification, and a rule's defaults, have some of the same fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SarifResult {
    rule_id: Option<String>,
    rule_index: Option<i64>,
    kind: Option<String>,
    level: Option<Level>,
    message: Message,
    locations: Vec<Location>,
    suppressions: Option<Vec<Suppression>>,
    baseline_state: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Error,
    Warning,
    Note,
    None,
}

#[derive(Default, Deserialize)]
struct Message {
    text: Option<String>,
}

#[derive(Deserialize)]
struct Suppression {
    status: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    physical_location: PhysicalLocation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: File,
    region: Region,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Artifact {
    location: File,
}

#[derive(Default, Deserialize)]
struct File {
    uri: Option<String>,
    index: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: Option<u32>,
}

pub(super) fn read(text: &str) -> Result<Results, ResultsError> {
    let log: Log = serde_json::from_str(text)?;
    if log.runs.is_empty() {
        return Err(ResultsError::Void("it holds no run of any tool".into()));
    }
    let mut findings = Vec::new();
    let mut bytes = 0;
    for run in &log.runs {
        let components = [&run.tool.driver].into_iter().chain(&run.tool.extensions);
        let rules: HashMap<_, _> = components.flat_map(|part| &part.rules).map(|rule| (&rule.id, rule)).collect();
        for report in run.reports()?.iter().filter(|report| report.stands()) {
            let by_id = report.rule_id.as_ref().and_then(|id| rules.get(id).copied());
            let finding = run.finding(report, by_id.or(at(&run.tool.driver.rules, report.rule_index)));
            // Many short results can each borrow one long description.
            bytes += finding.title.len() + finding.body.len() + finding.file.as_ref().map_or(0, String::len);
            if bytes as u64 > MAX_FILE {
                return Err(ResultsError::TooLarge);
            }
            findings.push(finding);
        }
    }
    Ok(Results { findings, ..Results::default() })
}

impl Run {
    fn reports(&self) -> Result<&[SarifResult], ResultsError> {
        let failed = self.invocations.iter().find(|call| call.execution_successful == Some(false));
        if let (Some(reports), None) = (&self.results, failed) {
            return Ok(reports);
        }
        let notices = failed.iter().flat_map(|call| &call.tool_execution_notifications);
        let why = notices.filter_map(|notice| bounded(notice.message.text.as_ref()?)).next();
        let tool = self.tool.driver.name.as_deref().unwrap_or("the tool");
        Err(ResultsError::Void(format!("{tool} failed: {}", why.as_deref().unwrap_or("its analysis did not finish"))))
    }

    fn finding(&self, report: &SarifResult, rule: Option<&Rule>) -> Finding {
        let severity = match report.level.or(rule.and_then(|rule| rule.default_configuration.level)) {
            Some(Level::Error) => Severity::P1,
            Some(Level::Warning) | None => Severity::P2,
            Some(Level::Note | Level::None) => Severity::P3,
        };
        let text = report.message.text.as_ref().or(rule.and_then(|rule| rule.short_description.text.as_ref()));
        let text = text.and_then(|text| bounded(text)).unwrap_or_default();
        let (headline, body) = text.split_once('\n').unwrap_or((&text, ""));
        let id = report.rule_id.as_ref().or(rule.map(|rule| &rule.id));
        let place = report.locations.first().map(|location| &location.physical_location);
        let uri = place.map(|place| &place.artifact_location).and_then(|file| {
            file.uri.as_ref().or(at(&self.artifacts, file.index).and_then(|artifact| artifact.location.uri.as_ref()))
        });
        Finding {
            severity,
            title: id.map_or(headline.to_owned(), |id| format!("{headline} [{id}]")).trim().to_owned(),
            body: body.trim().to_owned(),
            file: uri.and_then(|uri| path(uri)),
            line: place.and_then(|place| place.region.start_line).filter(|line| *line > 0),
        }
    }
}

impl SarifResult {
    /// Not a check that passed, a result that the code suppresses, or one that a baseline had and is now gone.
    fn stands(&self) -> bool {
        let accepted = |suppression: &Suppression| matches!(suppression.status.as_deref(), None | Some("accepted"));
        !matches!(self.kind.as_deref(), Some("pass" | "notApplicable" | "informational"))
            && !self.suppressions.iter().flatten().any(accepted)
            && self.baseline_state.as_deref() != Some("absent")
    }
}

/// SARIF writes -1 for no index.
fn at<T>(list: &[T], index: Option<i64>) -> Option<&T> {
    list.get(usize::try_from(index?).ok()?)
}

/// A relative URI stays relative.
fn path(uri: &str) -> Option<String> {
    let path = Url::parse("file:///").ok()?.join(uri).ok()?.to_file_path().ok()?;
    let is_absolute = uri.starts_with('/') || uri.starts_with("file:");
    Some(if is_absolute { &path } else { path.strip_prefix("/").ok()? }.to_string_lossy().into_owned())
}
