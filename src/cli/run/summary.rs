//! What a local run found, for people and for scripts.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use crate::cli::table;
use crate::cli::triage::CauseJson;
use crate::executor::Folder;
use crate::model::{
    CaseFinding, DeviceId, Environment, Finding, JobName, LogLine, Round, RoundJob, Tally, Totals, brief,
};
use crate::policy;
use crate::store::Store;
use crate::view::{self, VerdictWord};

const MOST_CAUSES: usize = 10;
const MOST_EXCERPTS: usize = 3;

#[derive(Serialize)]
pub struct RunJson<'a> {
    verdict: VerdictWord,
    jobs: Vec<JobJson<'a>>,
    causes: Vec<CauseJson>,
}

#[derive(Serialize)]
struct JobJson<'a> {
    name: &'a JobName,
    state: &'static str,
    failed_step: Option<&'a str>,
    log: Option<PathBuf>,
    tests: Totals,
    required: bool,
    note: Option<&'a str>,
    findings: &'a [Finding],
    environment: Option<&'a Environment>,
    devices: &'a [DeviceId],
    reruns: Vec<RerunJson<'a>>,
}

/// A failed case that was run again. The first failure counts too.
#[derive(Serialize)]
struct RerunJson<'a> {
    name: &'a str,
    /// The CTest test that it is inside.
    within: Option<&'a str>,
    failures: u32,
    runs: u32,
}

impl<'a> From<&'a CaseFinding> for RerunJson<'a> {
    fn from(CaseFinding { case, own, .. }: &'a CaseFinding) -> Self {
        Self { name: &case.name, within: case.within(), failures: own.failures, runs: own.runs() }
    }
}

fn log_of(job: &RoundJob, folder: &Path) -> Option<PathBuf> {
    Some(Folder(folder.join(job.latest()?.tag.as_str())).log()).filter(|log| log.exists())
}

pub fn json<'a>(round: &'a Round, folder: &Path) -> RunJson<'a> {
    let jobs = round.jobs.iter().map(|job| {
        let report = job.latest().map(|attempt| &attempt.report);
        JobJson {
            name: &job.card.name,
            state: job.state().shown(),
            failed_step: report.and_then(|report| Some(report.failed_step.as_ref()?.name.as_str())),
            log: log_of(job, folder),
            tests: report.and_then(|report| report.totals).unwrap_or_default(),
            required: job.card.required,
            note: job.latest().and_then(|attempt| attempt.note.as_deref()),
            findings: report.map_or(&[], |report| &report.findings),
            environment: report.map(|report| &report.environment),
            devices: job.latest().map_or(&[], |attempt| &attempt.devices),
            reruns: view::rerun_findings(job).iter().map(RerunJson::from).collect(),
        }
    });
    RunJson {
        verdict: view::verdict_word(&view::outcome(round)),
        jobs: jobs.collect(),
        causes: policy::grouped_causes(round).iter().map(|(cause, _)| cause.into()).collect(),
    }
}

pub fn text(round: &Round, folder: &Path, store: &Store) -> Result<String> {
    let mut parts = Vec::from_iter(causes(round).into_iter().chain(reruns(round)));
    let is_red = |job: &&RoundJob| job.state().is_red();
    let mut shown = Vec::new();
    for (job, attempt) in round.jobs.iter().filter(is_red).filter_map(|job| Some((job, job.latest()?))) {
        let first_cause = attempt.report.causes.first().map(|cause| &cause.signature);
        let excerpt = store.transcript(attempt.id)?.unwrap_or_default().excerpt;
        if shown.len() < MOST_EXCERPTS && !shown.contains(&first_cause) && !excerpt.is_empty() {
            shown.push(first_cause);
            let lines = excerpt.iter().map(|LogLine { line, text }| format!("\n{line:>6} | {text}"));
            parts.push(format!("From the log of {}{}", job.card.name, String::from_iter(lines)));
        }
    }
    let findings =
        round.jobs.iter().filter_map(RoundJob::latest).flat_map(|attempt| &attempt.report.findings).map(|finding| {
            let place = finding.file.iter().cloned().chain(finding.line.map(|line| line.to_string()));
            [format!("  {:?}", finding.severity), Vec::from_iter(place).join(":"), finding.title.clone()]
        });
    parts.extend(Some(table(findings)).filter(|rows| !rows.is_empty()).map(|rows| format!("Findings\n{rows}")));
    parts.push(table(round.jobs.iter().map(|job| {
        let attempt = job.latest();
        [
            format!("{}{}", job.card.name, if job.card.required { "" } else { " (optional)" }),
            job.state().shown().into(),
            view::run_time(job).map(brief).unwrap_or_default(),
            attempt
                .and_then(|attempt| attempt.report.totals)
                .map_or(String::new(), |totals| format!("tests: {totals}")),
            log_of(job, folder).filter(|_| is_red(&job)).map_or(String::new(), |log| log.display().to_string()),
        ]
    })));
    parts.push(format!("Jobs: {}. Logs and failed workspaces are in {}", Tally::of(&round.jobs), folder.display()));
    Ok(parts.join("\n\n"))
}

fn reruns(round: &Round) -> Option<String> {
    let rows = table(round.jobs.iter().filter(|job| !view::rerun_findings(job).is_empty()).map(|job| {
        [format!("  {}", job.card.name), view::counts_text(view::rerun_findings(job), &round.plan).to_string()]
    }));
    (!rows.is_empty()).then(|| format!("Reruns\n{rows}"))
}

fn causes(round: &Round) -> Option<String> {
    let all = policy::grouped_causes(round);
    let lines = all.iter().take(MOST_CAUSES).map(|(cause, jobs)| {
        let place = cause.place().map_or(String::new(), |place| format!("{place}: "));
        let times = if cause.count > jobs.len() as u64 { format!("{} times ", cause.count) } else { String::new() };
        let others = if jobs.len() > 4 { format!(" and {} more", jobs.len() - 4) } else { String::new() };
        let names = Vec::from_iter(jobs.iter().take(4).map(|name| name.as_str())).join(", ");
        format!(
            "\n  {:<9}  {place}{}\n  {:<9}  {times}in {names}{others}",
            cause.kind.as_str(),
            cause.message.replace(char::is_control, " "),
            ""
        )
    });
    let more =
        all.len().checked_sub(MOST_CAUSES + 1).map_or(String::new(), |more| format!("\n  and {} more", more + 1));
    (!all.is_empty()).then(|| format!("Causes{}{more}", String::from_iter(lines)))
}
