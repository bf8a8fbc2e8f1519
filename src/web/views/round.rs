//! One round: its jobs, its causes with their blame, what it tested and who let it.

use anyhow::Result;
use serde::Serialize;

use super::*;
use crate::web::Backend;

#[derive(Serialize)]
pub struct RoundView {
    #[serde(flatten)]
    brief: RoundBrief,
    state: &'static str,
    title: Option<String>,
    url: Option<String>,
    tests: Option<TestCounts>,
    /// Why it was cancelled, or what is wrong with the job file.
    note: Option<String>,
    conflicts: Vec<String>,
    causes: Vec<Blamed>,
    more_causes: usize,
    pub jobs: Vec<JobView>,
    commit: Option<Sha>,
    sources: Vec<Source>,
    labels: Vec<Label>,
    /// `trusted`, or `inspected` by the grants.
    admission: &'static str,
    grants: Vec<GrantView>,
    request: Option<RequestView>,
    /// The latest rounds of the same pull request.
    history: Vec<RoundBrief>,
}

#[derive(Serialize)]
pub struct JobView {
    name: JobName,
    matrix: Vec<Named>,
    executor: ExecutorName,
    required: bool,
    state: &'static str,
    /// Its result is from an earlier round.
    kept: bool,
    attempts: Vec<AttemptBrief>,
}

#[derive(Serialize)]
struct Blamed {
    #[serde(flatten)]
    cause: CauseView,
    jobs: Vec<JobName>,
    only_with: Vec<Named>,
    blame: &'static str,
    evidence: String,
    control_attempt: Option<AttemptId>,
    /// What has changed since the job last passed, and which of its tests are known to be flaky.
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct Source {
    role: String,
    url: String,
    branch: Branch,
    commit: Sha,
}

#[derive(Serialize)]
struct GrantView {
    by: Login,
    at: Timestamp,
    commit: Sha,
    through: &'static str,
}

#[derive(Serialize)]
struct RequestView {
    by: Option<Login>,
    command: String,
    through: &'static str,
}

impl RoundView {
    pub fn read(Backend { store, .. }: &Backend, round: &Round) -> Result<Self> {
        let (repos, diagnosis, plan) = (Repos::read(store)?, store.diagnosis(round.id)?, &round.plan);
        let (mut pull, mut history) = (None, Vec::new());
        if let Some((repo, number)) = plan.repo.zip(plan.subject.pull()) {
            pull = store.pull(repo, number)?.and_then(|row| row.snapshot).map(|snapshot| snapshot.pull);
            history = store.latest_rounds_of_pull(repo, number, 20)?;
        }
        let totals: Vec<_> = round.jobs.iter().filter_map(|job| job.latest()?.report.totals).collect();
        let (admission, grants) = match &plan.admission {
            Admission::Trusted => ("trusted", &[][..]),
            Admission::Inspected(grants) => ("inspected", &grants[..]),
        };
        let grant = |Grant { commit, by, at, origin }: &Grant| GrantView {
            by: by.clone(),
            at: *at,
            commit: commit.clone(),
            through: origin_name(origin),
        };
        let (title, url) = pull.map(|pull| (pull.title, pull.html_url)).unzip();
        Ok(Self {
            brief: RoundBrief { counts: Some(Tally::of(&round.jobs).into()), ..repos.brief(round) },
            state: state(round),
            title,
            url,
            tests: (!totals.is_empty()).then(|| totals.into_iter().sum::<Totals>().into()),
            note: note(round),
            conflicts: if let Basis::Conflict(files) = &plan.basis { files.clone() } else { Vec::new() },
            causes: diagnosis.causes.iter().map(|cause| Blamed::new(cause, round)).collect(),
            more_causes: diagnosis.more,
            jobs: round.jobs.iter().map(|job| JobView::new(job, round)).collect(),
            commit: plan.code().map(|code| code.sources.commit.clone()),
            sources: plan.code().map(sources).unwrap_or_default(),
            labels: plan.code().map(|code| code.sources.labels.clone()).unwrap_or_default(),
            admission,
            grants: grants.iter().map(grant).collect(),
            request: if let Trigger::Requested(request) = &plan.trigger { Some(request.into()) } else { None },
            history: history.iter().map(|round| repos.brief(round)).collect(),
        })
    }
}

/// Of the round by itself. A pull request's verdict also knows of later commands, and of staleness.
fn state(round: &Round) -> &'static str {
    let is_gated = round.plan.purpose() == Purpose::PullRequest;
    let counted = || round.jobs.iter().filter(|job| job.card.required || !is_gated).map(RoundJob::state);
    match round.plan.basis {
        Basis::Conflict(_) => "conflict",
        Basis::BadJobFile(_) => "bad_job_file",
        _ if round.is_live() => "running",
        _ if counted().all(AttemptState::is_green) => "passed",
        _ if round.cancelled.is_some() => "cancelled",
        _ if counted().any(|state| state == AttemptState::Failed) => "failed",
        _ if counted().any(|state| state == AttemptState::Error) => "error",
        _ => "blocked",
    }
}

fn note(round: &Round) -> Option<String> {
    if let Basis::BadJobFile(error) = &round.plan.basis {
        return Some(error.clone());
    }
    Some(match round.cancelled.as_ref()? {
        CancelReason::Superseded => "Cancelled by a push, or a change of target or of Depends-On.".into(),
        CancelReason::Closed => "Cancelled when the pull request was closed.".into(),
        CancelReason::Held => "Cancelled when the pull request became a draft or work in progress.".into(),
        CancelReason::Distrusted => "Cancelled: the person who let it run is no longer trusted.".into(),
        CancelReason::Asked(by) => format!("Cancelled by {by}."),
        CancelReason::Overdue => "Cancelled: nothing of it has run for two days.".into(),
        CancelReason::Unwanted => "Cancelled: nobody waits for it any more.".into(),
    })
}

fn sources(code: &Code) -> Vec<Source> {
    code.pins()
        .map(|(role, pin)| Source {
            role: role.into(),
            url: pin.url.clone(),
            branch: pin.branch.clone(),
            commit: pin.sha.clone(),
        })
        .collect()
}

fn origin_name(origin: &Origin) -> &'static str {
    match origin {
        Origin::Label(_) => "label",
        Origin::Comment(_) => "comment",
        Origin::Review(_) => "review",
        Origin::Button(_) => "button",
    }
}

impl From<&Request> for RequestView {
    fn from(Request { origin, by, kind }: &Request) -> Self {
        Self { by: by.clone(), command: kind.to_string(), through: origin_name(origin) }
    }
}

impl JobView {
    pub fn new(job: &RoundJob, round: &Round) -> Self {
        Self {
            name: job.card.name.clone(),
            matrix: named(&job.card.matrix),
            executor: job.card.executor.clone(),
            required: job.card.required,
            state: job.state().shown(),
            kept: job.latest().is_some_and(|attempt| attempt.round != round.id),
            attempts: job.attempts.iter().map(AttemptBrief::from).collect(),
        }
    }
}

impl Blamed {
    fn new(blamed: &BlamedCause, round: &Round) -> Self {
        let attempts = blamed.jobs.iter().filter_map(|name| round.job(name)?.latest());
        let seen_in = attempts.into_iter().find(|attempt| attempt.has_cause(&blamed.cause.signature));
        let drift = blamed.drift.iter().map(|Drift { what, before, after }| {
            format!("Since the job last passed, {what} went from “{before}” to “{after}”.")
        });
        let flaky = blamed.flaky_cases.iter().map(|FlakyCase { name, failures, runs }| {
            format!("{name} is known to be flaky: it failed {failures} of {runs} runs.")
        });
        Self {
            cause: CauseView::new(&blamed.cause, seen_in),
            jobs: blamed.jobs.clone(),
            only_with: named(blamed.shared.iter().map(|(axis, value)| (axis, value))),
            blame: blamed.blame.kind(),
            evidence: evidence(&blamed.blame, &round.plan.target),
            control_attempt: match &blamed.blame {
                Blame::Change { control } | Blame::Target { control } | Blame::Dependency { control, .. } => {
                    Some(control.attempt)
                }
                _ => None,
            },
            remarks: drift.chain(flaky).collect(),
        }
    }
}

fn evidence(blame: &Blame, target: &Branch) -> String {
    let on_target = |control: &ControlRun, outcome: &str| {
        format!("{} {outcome} on {target} by itself, at {}", control.job, control.commit.short())
    };
    match blame {
        Blame::Change { control } if control.passed => on_target(control, "passes") + ".",
        Blame::Change { control } => on_target(control, "does not have this error") + ".",
        Blame::Target { control } => on_target(control, "fails the same way") + ".",
        Blame::Dependency { control, moved } => {
            let ranges = moved.iter().map(|it| format!("{} {}..{}", it.alias, it.good.short(), it.bad.short()));
            format!(
                "{}, but not before {}.",
                on_target(control, "fails the same way"),
                Vec::from_iter(ranges).join(" or ")
            )
        }
        Blame::Flaky { evidence: Flakiness::PassedBefore } => "The job has passed with exactly these inputs.".into(),
        Blame::Flaky { evidence: Flakiness::OnTarget } => {
            format!("On {target} by itself, the same inputs have both passed and failed like this.")
        }
        Blame::Flaky { evidence: Flakiness::KnownCases } => {
            "These tests have both passed and failed on unchanged code.".into()
        }
        Blame::Infrastructure => "The executor lost the job, or its device failed a health check.".into(),
        Blame::Unknown { why: Unsettled::ControlNotAsked } => "No control is run for this round.".into(),
        Blame::Unknown { why: Unsettled::ControlsOff } => "No control is run for this job.".into(),
        Blame::Unknown { why: Unsettled::ControlPending } => format!("The job is to be tried on {target} by itself."),
        Blame::Unknown { why: Unsettled::ControlDidNotRun } => format!("The control on {target} could not be run."),
        Blame::Unknown { why: Unsettled::ControlFailedOtherwise(cause) } => {
            format!("{target} by itself fails too, before it could show this: {cause}")
        }
    }
}
