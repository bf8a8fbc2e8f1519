//! One attempt: how it went, where it ran, and what it left.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::cases::CaseName;
use super::parts::{CauseJson, Named, TestCounts, named};
use super::queue::Queue;
use super::repos::{Repos, Topic};
use crate::config::Job;
use crate::model::{
    Attempt, AttemptId, AttemptState, DeviceId, Environment, ExecutorName, FailedCase, Finding, Inquiry, JobCard,
    JobName, Rerun, RoundId, RoundJob, Severity, TimeSchema, Timestamp, Transcript,
};
use crate::view::{self, RerunSide, WorkWord};
use crate::web::Backend;
use crate::web::downloads::may_hold_secrets;

/// One run of a job.
#[derive(Serialize, JsonSchema)]
pub struct AttemptBrief {
    id: AttemptId,
    state: AttemptState,
    /// Why it waits, or why it ended as it did, for people.
    note: Option<String>,
    failed_step: Option<String>,
    #[schemars(with = "TimeSchema")]
    created_at: Timestamp,
    #[schemars(with = "Option<TimeSchema>")]
    started_at: Option<Timestamp>,
    #[schemars(with = "Option<TimeSchema>")]
    ended_at: Option<Timestamp>,
    tests: Option<TestCounts>,
    /// The paths of the first 200. None once retention has removed them.
    artifacts: Vec<String>,
    /// How many it left, whether or not they are still kept.
    artifact_count: usize,
    /// It failed, but only by the target's flakes, so its job went on.
    excused: bool,
    rerun: Option<RerunJson>,
}

/// What an attempt does in the workspace of another.
#[derive(Serialize, JsonSchema)]
struct RerunJson {
    /// The failed attempt that it follows up.
    of: AttemptId,
    work: WorkWord,
    side: RerunSide,
    /// The same for people.
    title: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct AttemptJson {
    #[serde(flatten)]
    brief: AttemptBrief,
    job: JobName,
    round: RoundId,
    #[serde(flatten)]
    topic: Topic,
    executor: ExecutorName,
    /// Its place in that executor's queue, from 1.
    position: Option<usize>,
    /// The executor's own name and page for it.
    label: Option<String>,
    url: Option<String>,
    host: Option<String>,
    devices: Vec<DeviceId>,
    matrix: Vec<Named>,
    env: Vec<Named>,
    modules: Vec<String>,
    /// Each of its fingerprint commands, with the output.
    fingerprint: Vec<Named>,
    causes: Vec<CauseJson>,
    /// The first 200.
    failed_cases: Vec<CaseJson>,
    /// How many cases failed. The cases inside a CTest test count each by itself.
    failed_case_count: usize,
    /// Secrets are masked in the downloads of its artifacts, which may alter a binary file.
    masks_artifacts: bool,
    /// The worst 200.
    findings: Vec<FindingJson>,
    notes: Vec<String>,
    /// The last lines of a failed log, which outlast it.
    tail: Vec<String>,
    /// A shell script that repeats the failure.
    reproducer: Option<String>,
    /// All the attempts of its job in its round.
    attempts: Vec<AttemptBrief>,
    /// The reruns that gathered evidence about that job's failures.
    samples: Vec<AttemptBrief>,
    /// What the reruns of its own failed cases counted, for people.
    rerun_counts: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct CaseJson {
    #[serde(flatten)]
    case: CaseName,
    message: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct FindingJson {
    severity: Severity,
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
            state: attempt.state.outward(),
            note: attempt.note.clone(),
            failed_step: report.failed_step.as_ref().map(|step| step.name.clone()),
            created_at: attempt.created_at,
            started_at: attempt.started_at,
            ended_at: attempt.ended_at,
            tests: report.totals.map(TestCounts::from),
            artifacts: attempt.kept_bytes.map(|_| report.artifacts.clone()).unwrap_or_default(),
            artifact_count: report.artifact_count(),
            excused: matches!(attempt.inquiry, Some(Inquiry::Excused(_))),
            rerun: attempt.rerun.as_ref().map(|rerun| RerunJson::new(rerun, RerunSide::of(attempt))),
        }
    }
}

impl RerunJson {
    fn new(rerun: &Rerun, side: RerunSide) -> Self {
        Self { of: rerun.of, work: view::rerun_word(&rerun.work), side, title: view::rerun_title(rerun, side) }
    }
}

impl AttemptJson {
    pub fn read(backend: &Backend, (card, attempt): &(JobCard, Attempt)) -> Result<Self> {
        let store = &backend.store;
        let job: Job = store.definition(&card.definition)?;
        let report = &attempt.report;
        let Environment { host, modules, fingerprint } = &report.environment;
        let Transcript { tail, reproducer, .. } = store.transcript(attempt.id)?.unwrap_or_default();
        let case = |FailedCase { case, .. }: &FailedCase| CaseJson {
            case: CaseName::from(&case.id()),
            message: case.message.clone(),
        };
        let finding = |Finding { severity, title, body, file, line }| FindingJson { severity, title, body, file, line };
        let repos = Repos::read(store)?;
        let plan = store.plan(attempt.round)?;
        let workspace_plan = store.plan(attempt.workspace().round)?;
        let cause = |cause| CauseJson::new(cause, None, Some(attempt), repos.place_url(&workspace_plan, cause));
        let whole_job = RoundJob::new(card.clone(), store.attempts_of(attempt.round, &card.name)?);
        let queue = (attempt.state == AttemptState::Waiting).then(|| Queue::read(backend)).transpose()?;
        let counted = attempt.inquiry.as_ref().and_then(Inquiry::findings).filter(|findings| !findings.is_empty());
        Ok(Self {
            brief: attempt.into(),
            job: card.name.clone(),
            round: attempt.round,
            topic: repos.topic(&plan),
            executor: card.executor.clone(),
            position: queue.and_then(|queue| queue.position(attempt.id)),
            label: attempt.label.clone(),
            url: attempt.url.clone(),
            host: host.clone(),
            devices: attempt.devices.clone(),
            matrix: named(&card.matrix),
            env: named(&job.env),
            modules: if modules.is_empty() { job.modules } else { modules.clone() },
            fingerprint: named(fingerprint.iter().map(|print| (&print.command, &print.output))),
            causes: report.causes.iter().map(cause).collect(),
            failed_cases: report.failed_cases.iter().map(case).collect(),
            failed_case_count: report.failed_case_count(),
            masks_artifacts: !report.artifacts.is_empty() && may_hold_secrets(backend, card, attempt)?,
            findings: report.findings.iter().cloned().map(finding).collect(),
            notes: report.notes.clone(),
            tail,
            reproducer,
            attempts: whole_job.attempts.iter().map(AttemptBrief::from).collect(),
            samples: whole_job.samples.iter().map(AttemptBrief::from).collect(),
            rerun_counts: counted.map(|findings| view::counts_text(findings, &plan).to_string()),
        })
    }
}
