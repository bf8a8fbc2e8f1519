//! A round as the templates see it.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::cause::CauseView;
use super::failure::Failures;
use super::few::Few;
use super::markdown::Markdown;
use super::state_words;
use super::table::Tables;
use crate::model::{
    Admission, AttemptState, Basis, Branch, Code, DeviceId, DisabledTest, Environment, ExecutorName, Finding, JobName,
    Label, Login, Pin, Purpose, RequestKind, Round, RoundId, RoundJob, Totals, Trigger, brief, clip, moment,
    without_credentials,
};
use crate::view::{self, Progress, RoundFacts, TriggerWord};

#[derive(Clone, Debug, Serialize)]
pub struct RoundView {
    #[serde(skip)]
    pub(super) id: RoundId,
    #[serde(skip)]
    pub(super) progress: Progress,
    #[serde(flatten)]
    heading: RoundHeading,
    /// For a round that has a section to itself.
    pub(super) title: Markdown,
    state: &'static str,
    url: Option<String>,
    tests: Option<String>,
    /// Some job failed before it had results.
    is_cut_short: bool,
    is_scheduled: bool,
    is_conflict: bool,
    conflicts: Few<String>,
    /// The error that kept it from having jobs.
    obstacle: Option<String>,
    /// The same, for templates that know no other such error. After a merge they would call any a broken job file.
    job_file_error: Option<String>,
    overdue_note: Option<Markdown>,
    /// A command's round gets no controls, so its causes have no blame.
    is_blamed: bool,
    /// A person had to inspect its code, so what it left behind deserves care.
    is_inspected: bool,
    causes: Few<CauseView>,
    /// The causes that failed no job, since they are the target's flakes.
    excused_causes: Few<CauseView>,
    /// Which tests the pull request drops, newly skips and adds.
    suite_notes: Few<Markdown>,
    findings: Few<FindingView>,
    tables: Tables,
    /// Why jobs wait or did not run, and what the result readers remark.
    notes: Few<JobNote>,
    /// Jobs that passed at a second attempt, with what stopped the first.
    retried: Few<JobNote>,
    unpinned: Few<JobName>,
    newly_disabled: Few<DisabledTest>,
    excused: Few<DisabledTest>,
    revived: Few<String>,
    failures: Failures,
    repositories: Vec<RepositoryView>,
    labels: Vec<Label>,
    places: Few<PlacementView>,
}

/// What tells one round from another.
#[derive(Clone, Debug, Serialize)]
pub(super) struct RoundHeading {
    head: String,
    target: Branch,
    tip: String,
    started: String,
    /// Why it ran.
    why: Markdown,
    result: Markdown,
    trigger: TriggerWord,
    asked_by: Option<Login>,
    /// A `run` command with its job pattern and cases, or `try-jobs`.
    command: Option<String>,
    tally: String,
    basis: &'static str,
}

#[derive(Clone, Debug, Serialize)]
struct FindingView {
    #[serde(flatten)]
    finding: Finding,
    place_url: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
struct JobNote {
    jobs: Few<JobName>,
    state: &'static str,
    text: String,
}

#[derive(Clone, Debug, Serialize)]
struct RepositoryView {
    role: String,
    #[serde(flatten)]
    pin: Pin,
}

#[derive(Clone, Debug, Serialize)]
struct PlacementView {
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

impl RoundHeading {
    pub fn new(round: &Round) -> Self {
        let plan = &round.plan;
        let request = if let Trigger::Requested(request) = &plan.trigger { Some(request) } else { None };
        let command = request.and_then(|request| match request.kind {
            RequestKind::Run { .. } => Some(clip(&request.kind.to_string(), 200)),
            RequestKind::TryJobs(_) => Some("try-jobs".into()),
            RequestKind::Retest
            | RequestKind::RetestAll
            | RequestKind::RetestMatching(_)
            | RequestKind::RetestAny(_) => None,
        });
        Self {
            head: plan.head.short().into(),
            target: plan.target.clone(),
            tip: plan.tip.short().into(),
            started: moment(round.started_at),
            why: view::trigger_text(&plan.trigger).into(),
            result: view::round_result(round).into(),
            trigger: view::trigger_word(&plan.trigger),
            asked_by: request.and_then(|request| request.by.clone()),
            command,
            tally: view::tally(round).to_string(),
            basis: state_words::basis(&plan.basis),
        }
    }
}

impl RoundView {
    pub fn new(facts: RoundFacts) -> Self {
        Self::among(facts, &[])
    }

    /// `history` has the rounds from which results may have been kept.
    pub(super) fn among(facts: RoundFacts, history: &[Round]) -> Self {
        let RoundFacts { round, diagnosis, dashboard, .. } = facts;
        let code = round.plan.code();
        let reports = || round.jobs.iter().filter_map(RoundJob::latest).map(|attempt| &attempt.report);
        let totals: Vec<_> = reports().filter_map(|report| report.totals).collect();
        let mut findings: Vec<_> = reports().flat_map(|report| &report.findings).collect();
        findings.sort_by_key(|finding| (finding.severity, &finding.file, finding.line, &finding.title));
        findings.dedup();
        let findings = findings.into_iter().map(|finding| FindingView {
            finding: finding.clone(),
            place_url: facts.link_to_place(finding.file.as_deref(), finding.line),
        });
        let cause_view = |(blamed, number)| CauseView::new(number, blamed, facts);
        let causes = diagnosis.causes.iter().zip(1..).map(cause_view);
        let suite_notes = diagnosis.suites.iter().map(|change| view::suite_note(change, &round.plan).into());
        let excused: IndexMap<_, _> =
            reports().flat_map(|report| &report.excused).map(|test| (&test.name, test)).collect();
        let revived: IndexSet<_> = reports().flat_map(|report| &report.revived).collect();
        let is_unpinned =
            |job: &&RoundJob| job.card.unpinned && job.latest().is_some_and(|attempt| attempt.placed_at.is_some());
        let purpose = round.plan.purpose();
        let progress = Progress::of(round);
        let conflicts = if let Basis::Conflict(files) = &round.plan.basis { Some(files) } else { None };
        let obstacle = view::obstacle(&round.plan.basis).map(|error| clip(error, 2000));
        let is_unusable_merge = purpose == Purpose::Merged && matches!(round.plan.basis, Basis::Unusable(_));
        Self {
            id: round.id,
            progress,
            heading: RoundHeading::new(round),
            title: view::round_title(round, progress).into(),
            state: state_words::progress(progress),
            url: dashboard.map(|dashboard| format!("{dashboard}/rounds/{}", round.id)),
            tests: (!totals.is_empty()).then(|| totals.into_iter().sum::<Totals>().to_string()),
            is_conflict: conflicts.is_some(),
            conflicts: Few::new(conflicts.into_iter().flatten().cloned(), 20),
            job_file_error: obstacle.clone().filter(|_| !is_unusable_merge),
            obstacle,
            overdue_note: view::overdue_note(round).map(Into::into),
            is_cut_short: reports().any(|report| report.failed_step.is_some() && report.totals.is_none()),
            is_scheduled: purpose == Purpose::Schedule,
            is_blamed: purpose != Purpose::Command,
            is_inspected: round.plan.admission != Admission::Trusted,
            causes: Few { shown: causes.collect(), more: diagnosis.more },
            excused_causes: Few::new(diagnosis.excused.iter().zip(1..).map(cause_view), 20),
            suite_notes: Few::new(suite_notes, 10),
            findings: Few::new(findings, 30),
            tables: Tables::new(facts, history),
            notes: notes(round.jobs.iter().flat_map(|job| remarks(job).map(move |text| (job, text)))),
            retried: notes(round.jobs.iter().filter_map(|job| Some((job, first_stumble(job)?)))),
            unpinned: Few::new(round.jobs.iter().filter(is_unpinned).map(|job| job.card.name.clone()), 5),
            newly_disabled: Few::new(code.into_iter().flat_map(|code| code.newly_disabled.clone()), 10),
            excused: Few::new(excused.into_values().cloned(), 10),
            revived: Few::new(revived.into_iter().cloned(), 10),
            failures: Failures::new(facts),
            repositories: code.map(repositories).unwrap_or_default(),
            labels: code.map(|code| code.sources.labels.clone()).unwrap_or_default(),
            places: Few::new(round.jobs.iter().filter_map(PlacementView::new), 100),
        }
    }

    /// Gives up one piece of detail of this kind, and tells whether there was any.
    fn shrink(&mut self, detail: Detail) -> bool {
        match detail {
            Detail::LongTails => self.failures.shorten_tails(10),
            Detail::LongLists => {
                self.places.trim(10) || self.failures.unlink_cases(1) || self.failures.trim(3) || self.tables.shrink(20)
            }
            Detail::AllButOneFailure => {
                self.failures.shorten_tails(0)
                    || self.findings.trim(5)
                    || self.failures.trim(1)
                    || self.places.trim(0)
                    || self.failures.unlink_cases(0)
            }
            Detail::AllButOneCause => {
                let lists = [
                    self.tables.shrink(0),
                    self.findings.trim(0),
                    self.notes.trim(0),
                    self.retried.trim(0),
                    self.excused.trim(0),
                    self.excused_causes.trim(1),
                    self.suite_notes.trim(1),
                ];
                lists.contains(&true) || self.failures.trim(0) || self.causes.trim(1)
            }
        }
    }
}

/// What a round can do without.
#[derive(Clone, Copy)]
enum Detail {
    LongTails,
    LongLists,
    AllButOneFailure,
    AllButOneCause,
}

/// Every round gives up a piece of the cheapest kind of detail that any has left. False when none has any.
pub(super) fn shrink_rounds<'a>(rounds: impl IntoIterator<Item = &'a mut RoundView>) -> bool {
    let mut rounds = Vec::from_iter(rounds);
    for detail in [Detail::LongTails, Detail::LongLists, Detail::AllButOneFailure, Detail::AllButOneCause] {
        let mut has_shrunk = false;
        for round in &mut rounds {
            has_shrunk |= round.shrink(detail);
        }
        if has_shrunk {
            return true;
        }
    }
    false
}

fn remarks(job: &RoundJob) -> impl Iterator<Item = String> {
    let needs_explaining = !job.state().has_ended() || job.state() == AttemptState::Blocked || job.is_spared();
    let note = view::job_note(job).filter(|_| needs_explaining);
    note.into_iter().chain(job.latest().into_iter().flat_map(|attempt| attempt.report.notes.clone()))
}

fn first_stumble(job: &RoundJob) -> Option<String> {
    let passed_later = view::tries(job).count() > 1 && job.state() == AttemptState::Passed;
    let first = job.attempts.first().filter(|_| passed_later)?;
    first.report.causes.first().map(|cause| cause.message.clone())
}

fn notes<'a>(all: impl Iterator<Item = (&'a RoundJob, String)>) -> Few<JobNote> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    all.for_each(|(job, text)| groups.entry((text, job.state().shown())).or_default().push(job.card.name.clone()));
    Few::new(
        groups.into_iter().map(|((text, state), jobs)| JobNote {
            jobs: Few::new(jobs, 3),
            state,
            text: clip(&text, 1000),
        }),
        10,
    )
}

impl PlacementView {
    fn new(job: &RoundJob) -> Option<Self> {
        let attempt = view::telling_attempt(job).filter(|attempt| attempt.placed_at.is_some())?;
        let Environment { host, modules, fingerprint } = &attempt.report.environment;
        let prints = fingerprint.iter().filter_map(|print| print.output.lines().find(|line| !line.trim().is_empty()));
        Some(Self {
            name: job.card.name.clone(),
            executor: job.card.executor.clone(),
            label: attempt.label.clone(),
            url: attempt.url.clone(),
            host: host.as_deref().map(|host| clip(host, 100)),
            devices: attempt.devices.clone(),
            time: view::run_time(job).map(brief),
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

fn repositories(code: &Code) -> Vec<RepositoryView> {
    let shown = |pin: &Pin| Pin { url: without_credentials(&pin.url), ..pin.clone() };
    code.pins().map(|(role, pin)| RepositoryView { role: role.into(), pin: shown(pin) }).collect()
}
