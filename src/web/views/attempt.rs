//! One attempt: how it went, where it ran, and what it left.

use anyhow::Result;
use serde::Serialize;

use super::parts::{CauseJson, Named, TestCounts, named};
use super::repos::{Repos, Topic};
use crate::config::Job;
use crate::model::{
    Attempt, AttemptId, DeviceId, Environment, ExecutorName, FailedCase, Finding, JobCard, JobName, RoundId, Timestamp,
    Transcript,
};
use crate::web::Backend;

#[derive(Serialize)]
pub struct AttemptBrief {
    id: AttemptId,
    state: &'static str,
    note: Option<String>,
    failed_step: Option<String>,
    created_at: Timestamp,
    started_at: Option<Timestamp>,
    ended_at: Option<Timestamp>,
    tests: Option<TestCounts>,
    /// None once retention has removed them.
    artifacts: Vec<String>,
}

#[derive(Serialize)]
pub struct AttemptJson {
    #[serde(flatten)]
    brief: AttemptBrief,
    job: JobName,
    round: RoundId,
    #[serde(flatten)]
    topic: Topic,
    executor: ExecutorName,
    /// The executor's own name and page for it.
    label: Option<String>,
    url: Option<String>,
    host: Option<String>,
    devices: Vec<DeviceId>,
    matrix: Vec<Named>,
    env: Vec<Named>,
    modules: Vec<String>,
    fingerprint: Vec<Named>,
    causes: Vec<CauseJson>,
    failed_cases: Vec<CaseJson>,
    findings: Vec<FindingJson>,
    notes: Vec<String>,
    /// It outlasts the log.
    tail: Vec<String>,
    reproducer: Option<String>,
    /// All the attempts of its job in its round.
    attempts: Vec<AttemptBrief>,
}

#[derive(Serialize)]
struct CaseJson {
    name: String,
    message: Option<String>,
}

#[derive(Serialize)]
struct FindingJson {
    severity: String,
    title: String,
    body: String,
    file: Option<String>,
    line: Option<u32>,
}

impl From<&Attempt> for AttemptBrief {
    fn from(attempt: &Attempt) -> Self {
        let report = &attempt.report;
        Self {
            id: attempt.id,
            state: attempt.state.shown(),
            note: attempt.note.clone(),
            failed_step: report.failed_step.as_ref().map(|step| step.name.clone()),
            created_at: attempt.created_at,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            tests: report.totals.map(TestCounts::from),
            artifacts: attempt.kept_bytes.map(|_| report.artifacts.clone()).unwrap_or_default(),
        }
    }
}

impl AttemptJson {
    pub fn read(Backend { store, .. }: &Backend, (card, attempt): &(JobCard, Attempt)) -> Result<Self> {
        let job: Job = store.definition(&card.definition)?;
        let report = &attempt.report;
        let Environment { host, modules, fingerprint } = &report.environment;
        let Transcript { tail, reproducer, .. } = store.transcript(attempt.id)?.unwrap_or_default();
        let case =
            |FailedCase { case, .. }: &FailedCase| CaseJson { name: case.name.clone(), message: case.message.clone() };
        let finding = |Finding { severity, title, body, file, line }| FindingJson {
            severity: format!("{severity:?}"),
            title,
            body,
            file,
            line,
        };
        Ok(Self {
            brief: attempt.into(),
            job: card.name.clone(),
            round: attempt.round,
            topic: Repos::read(store)?.topic(&store.plan(attempt.round)?),
            executor: card.executor.clone(),
            label: attempt.label.clone(),
            url: attempt.url.clone(),
            host: host.clone(),
            devices: attempt.devices.clone(),
            matrix: named(&card.matrix),
            env: named(&job.env),
            modules: if modules.is_empty() { job.modules } else { modules.clone() },
            fingerprint: named(fingerprint.iter().map(|print| (&print.command, &print.output))),
            causes: report.causes.iter().map(|cause| CauseJson::new(cause, None, Some(attempt))).collect(),
            failed_cases: report.failed_cases.iter().map(case).collect(),
            findings: report.findings.iter().cloned().map(finding).collect(),
            notes: report.notes.clone(),
            tail,
            reproducer,
            attempts: store.attempts_of(attempt.round, &card.name)?.iter().map(AttemptBrief::from).collect(),
        })
    }
}
