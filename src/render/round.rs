//! A round as the templates see it.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::cause::CauseView;
use super::failure::{Failure, failures};
use super::table::Tables;
use super::{Few, variant};
use crate::model::*;

#[derive(Clone, Copy)]
pub struct RoundFacts<'a> {
    pub round: &'a Round,
    pub diagnosis: &'a Diagnosis,
    pub transcript: &'a dyn Fn(AttemptId) -> Option<Transcript>,
    /// The dashboard's public address, without a last slash.
    pub dashboard: Option<&'a str>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RoundView {
    #[serde(flatten)]
    pub(super) heading: Heading,
    /// `running`, `red` or `green`, by its required jobs; a command's jobs all count.
    state: &'static str,
    url: Option<String>,
    tests: Option<String>,
    /// Some job failed before it had results.
    is_cut_short: bool,
    is_scheduled: bool,
    conflicts: Few<String>,
    job_file_error: Option<String>,
    /// A command's round gets no controls, so its causes have no blame.
    is_blamed: bool,
    /// A person had to inspect its code, so what it left behind deserves care.
    is_inspected: bool,
    causes: Few<CauseView>,
    findings: Few<Finding>,
    tables: Tables,
    /// Why jobs wait or did not run, and what the result readers remark.
    notes: Few<Note>,
    /// Jobs that passed at a second attempt, with what stopped the first.
    retried: Few<Note>,
    unpinned: Few<JobName>,
    newly_disabled: Few<DisabledTest>,
    excused: Few<DisabledTest>,
    revived: Few<String>,
    failures: Few<Failure>,
    repositories: Vec<Repository>,
    labels: Vec<Label>,
    places: Few<Place>,
}

/// What tells one round from another.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Heading {
    head: String,
    target: Branch,
    tip: String,
    started: String,
    trigger: String,
    asked_by: Option<Login>,
    /// A `run` command's job pattern and cases.
    command: Option<String>,
    tally: String,
    basis: String,
}

#[derive(Clone, Debug, Serialize)]
struct Note {
    jobs: Few<JobName>,
    state: &'static str,
    text: String,
}

#[derive(Clone, Debug, Serialize)]
struct Repository {
    role: String,
    #[serde(flatten)]
    pin: Pin,
}

#[derive(Clone, Debug, Serialize)]
struct Place {
    name: JobName,
    executor: ExecutorName,
    label: Option<String>,
    url: Option<String>,
    host: Option<String>,
    devices: Vec<DeviceId>,
    time: Option<String>,
    /// The modules, and the first line of each fingerprint.
    environment: Vec<String>,
}

impl Heading {
    pub fn new(round: &Round) -> Self {
        let plan = &round.plan;
        let request = match &plan.trigger {
            Trigger::Requested(request) => Some(request),
            _ => None,
        };
        Self {
            head: plan.head.short().into(),
            target: plan.target.clone(),
            tip: plan.tip.short().into(),
            started: moment(round.started_at),
            trigger: variant(&plan.trigger),
            asked_by: request.and_then(|request| request.by.clone()),
            command: request
                .filter(|request| request.kind.is_run())
                .map(|request| clip(&request.kind.to_string(), 200)),
            tally: if round.jobs.is_empty() { round.tally } else { Tally::of(&round.jobs) }.to_string(),
            basis: variant(&plan.basis),
        }
    }
}

impl RoundView {
    pub fn new(facts: RoundFacts) -> Self {
        let RoundFacts { round, diagnosis, dashboard, .. } = facts;
        let code = round.plan.code();
        let reports = || round.jobs.iter().filter_map(RoundJob::latest).map(|attempt| &attempt.report);
        let totals: Vec<_> = reports().filter_map(|report| report.totals).collect();
        let mut findings: Vec<_> = reports().flat_map(|report| &report.findings).collect();
        findings.sort_by_key(|finding| (finding.severity, &finding.file, finding.line, &finding.title));
        findings.dedup();
        let causes =
            diagnosis.causes.iter().enumerate().map(|(index, cause)| CauseView::new(index + 1, cause, dashboard));
        let excused: IndexMap<_, _> =
            reports().flat_map(|report| &report.excused).map(|test| (&test.name, test)).collect();
        let revived: IndexSet<_> = reports().flat_map(|report| &report.revived).collect();
        let is_unpinned =
            |job: &&RoundJob| job.card.unpinned && job.latest().is_some_and(|attempt| attempt.placed_at.is_some());
        let is_command = round.plan.purpose() == Purpose::Command;
        let counted = || round.jobs.iter().filter(|job| job.card.required || is_command);
        Self {
            heading: Heading::new(round),
            state: match counted().all(|job| job.state().is_green()) && code.is_some() {
                true => "green",
                false if round.ended_at.is_none() => "running",
                false => "red",
            },
            url: dashboard.map(|dashboard| format!("{dashboard}/rounds/{}", round.id)),
            tests: (!totals.is_empty()).then(|| totals.into_iter().sum::<Totals>().to_string()),
            conflicts: Few::new(
                if let Basis::Conflict(files) = &round.plan.basis { files.clone() } else { Vec::new() },
                20,
            ),
            job_file_error: if let Basis::BadJobFile(error) = &round.plan.basis {
                Some(clip(error, 2000))
            } else {
                None
            },
            is_cut_short: reports().any(|report| report.failed_step.is_some() && report.totals.is_none()),
            is_scheduled: round.plan.purpose() == Purpose::Schedule,
            is_blamed: !is_command,
            is_inspected: round.plan.admission != Admission::Trusted,
            causes: Few { shown: causes.collect(), more: diagnosis.more },
            findings: Few::new(findings.into_iter().cloned(), 30),
            tables: Tables::new(round, |attempt| link(attempt, dashboard)),
            notes: notes(round.jobs.iter().flat_map(|job| remarks(job).map(move |text| (job, text)))),
            retried: notes(round.jobs.iter().filter_map(|job| Some((job, first_stumble(job)?)))),
            unpinned: Few::new(round.jobs.iter().filter(is_unpinned).map(|job| job.card.name.clone()), 5),
            newly_disabled: Few::new(code.into_iter().flat_map(|code| code.newly_disabled.clone()), 10),
            excused: Few::new(excused.into_values().cloned(), 10),
            revived: Few::new(revived.into_iter().cloned(), 10),
            failures: failures(facts),
            repositories: code.map(repositories).unwrap_or_default(),
            labels: code.map(|code| code.sources.labels.clone()).unwrap_or_default(),
            places: Few::new(round.jobs.iter().filter_map(Place::new), 100),
        }
    }

    /// Gives up one piece of detail from the given stage, the higher the more painful.
    pub(super) fn shrink(&mut self, stage: usize) -> bool {
        match stage {
            0 => self.failures.shorten_tails(10),
            1 => self.places.trim(10) || self.failures.trim(3) || self.tables.shrink(20),
            2 => {
                self.failures.shorten_tails(0) || self.findings.trim(5) || self.failures.trim(1) || self.places.trim(0)
            }
            _ => {
                let lists = [
                    self.tables.shrink(0),
                    self.findings.trim(0),
                    self.notes.trim(0),
                    self.retried.trim(0),
                    self.excused.trim(0),
                ];
                lists.contains(&true) || self.failures.trim(0) || self.causes.trim(1)
            }
        }
    }
}

pub(super) fn link(attempt: &Attempt, dashboard: Option<&str>) -> Option<String> {
    let page = dashboard
        .filter(|_| attempt.placed_at.is_some())
        .map(|dashboard| format!("{dashboard}/attempts/{}", attempt.id));
    page.or(attempt.url.clone())
}

fn remarks(job: &RoundJob) -> impl Iterator<Item = &String> {
    let explains_itself = |attempt: &&Attempt| !attempt.state.has_ended() || attempt.state == AttemptState::Blocked;
    let note = job.latest().filter(explains_itself).and_then(|attempt| attempt.note.as_ref());
    note.into_iter().chain(job.latest().into_iter().flat_map(|attempt| &attempt.report.notes))
}

fn first_stumble(job: &RoundJob) -> Option<&String> {
    let first = job.attempts.first().filter(|_| job.attempts.len() > 1 && job.state() == AttemptState::Passed)?;
    first.report.causes.first().map(|cause| &cause.message)
}

fn notes<'a>(all: impl Iterator<Item = (&'a RoundJob, &'a String)>) -> Few<Note> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    all.for_each(|(job, text)| groups.entry((text, job.state().as_str())).or_default().push(job.card.name.clone()));
    Few::new(
        groups.into_iter().map(|((text, state), jobs)| Note { jobs: Few::new(jobs, 3), state, text: clip(text, 1000) }),
        10,
    )
}

impl Place {
    fn new(job: &RoundJob) -> Option<Self> {
        let attempt = job.latest().filter(|attempt| attempt.placed_at.is_some())?;
        let Environment { host, modules, fingerprint } = &attempt.report.environment;
        let prints = fingerprint.iter().filter_map(|print| print.output.lines().find(|line| !line.trim().is_empty()));
        Some(Self {
            name: job.card.name.clone(),
            executor: job.card.executor.clone(),
            label: attempt.label.clone(),
            url: attempt.url.clone(),
            host: host.as_deref().map(|host| clip(host, 100)),
            devices: attempt.devices.clone(),
            time: attempt.run_time().map(brief),
            environment: modules
                .iter()
                .map(String::as_str)
                .chain(prints)
                .take(20)
                .map(|text| clip(text, 100))
                .collect(),
        })
    }
}

fn repositories(code: &Code) -> Vec<Repository> {
    let shown = |pin: &Pin| Pin { url: Masker::default().mask(&pin.url), ..pin.clone() };
    code.pins().map(|(role, pin)| Repository { role: role.into(), pin: shown(pin) }).collect()
}
