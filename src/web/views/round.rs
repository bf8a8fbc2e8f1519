//! One round: its jobs, its causes with their blame, what it tested and who let it.

use anyhow::Result;
use serde::Serialize;

use super::attempt::AttemptBrief;
use super::cases::{CountedCase, SuiteJson};
use super::parts::{CauseJson, Named, TestCounts, named};
use super::repos::{Repos, RoundBrief};
use crate::model::{
    Admission, AttemptId, Basis, BlamedCause, Branch, Certainty, Code, ExecutorName, Grant, JobName, Label, Login,
    Override, Purpose, Reads, Request, Round, RoundId, RoundJob, Sha, Tally, Timestamp, Totals, Trigger, Verdict,
    without_credentials,
};
use crate::store::Store;
use crate::view::{self, BlameText, OriginWord, VerdictWord};

const MOST_HISTORY: u32 = 20;

/// A round as its comment tells of it.
pub struct ReportedRound {
    /// A job that a command has run again has that run's attempts after its own.
    pub round: Round,
    outcome: Verdict,
    /// The latest rounds of the same pull request, without their jobs.
    history: Vec<Round>,
}

impl ReportedRound {
    pub fn read(store: &Store, stored: Round) -> Result<Self> {
        let plan = &stored.plan;
        let mut history = Vec::new();
        let mut siblings = Vec::new();
        if let Some((repo, number)) = plan.repo.zip(plan.subject.pull()) {
            history = store.latest_rounds_of_pull(repo, number, MOST_HISTORY)?;
            // Reading every job of the head is wasted where no command can have replaced a result.
            let is_command = |round: &Round| round.plan.purpose() == Purpose::Command;
            if history.len() == MOST_HISTORY as usize || history.iter().any(is_command) {
                siblings = store.rounds_of_pull(repo, number, &plan.head)?;
            }
        }
        let mut round = view::round_to_report(&stored, &siblings);
        let outcome = view::outcome(&round);
        for (job, own) in round.jobs.iter_mut().zip(stored.jobs) {
            if was_run_again(job, stored.id) {
                job.attempts.splice(..0, own.attempts);
                job.samples.splice(..0, own.samples);
            }
        }
        Ok(Self { round, outcome, history })
    }
}

fn was_run_again(job: &RoundJob, round: RoundId) -> bool {
    job.latest().is_some_and(|attempt| attempt.round > round && job.card.reads != Reads::Nothing)
}

#[derive(Serialize)]
pub struct RoundJson {
    #[serde(flatten)]
    brief: RoundBrief,
    /// What it came to, in the words of a pull request's verdict.
    verdict: VerdictWord,
    /// The same, but with one word for all that is green.
    state: VerdictWord,
    title: Option<String>,
    url: Option<String>,
    tests: Option<TestCounts>,
    /// Why it was cancelled, or what kept it from having jobs.
    note: Option<String>,
    conflicts: Vec<String>,
    causes: Vec<BlamedCauseJson>,
    more_causes: usize,
    /// The causes that failed no job, since they are the target's flakes.
    excused: Vec<BlamedCauseJson>,
    suites: Vec<SuiteJson>,
    pub jobs: Vec<JobJson>,
    commit: Option<Sha>,
    sources: Vec<SourceJson>,
    labels: Vec<Label>,
    /// `trusted`, or `inspected` by the grants.
    admission: &'static str,
    grants: Vec<GrantJson>,
    request: Option<RequestJson>,
    /// Those given for its head, in this round or an earlier one.
    overrides: Vec<Override>,
    /// The latest rounds of the same pull request.
    history: Vec<RoundBrief>,
}

#[derive(Serialize)]
pub struct JobJson {
    name: JobName,
    matrix: Vec<Named>,
    executor: ExecutorName,
    required: bool,
    state: &'static str,
    /// Its result is from an earlier round.
    kept: bool,
    /// Its result is from a later `run` command.
    run_again: bool,
    /// It went on after a failure that was excused.
    excused: bool,
    note: Option<String>,
    attempts: Vec<AttemptBrief>,
    samples: Vec<AttemptBrief>,
}

#[derive(Serialize)]
struct BlamedCauseJson {
    #[serde(flatten)]
    cause: CauseJson,
    jobs: Vec<JobName>,
    only_with: Vec<Named>,
    blame: &'static str,
    certainty: Option<Certainty>,
    /// The same for people.
    fault: String,
    evidence: String,
    control_attempt: Option<AttemptId>,
    reruns: Option<RerunsJson>,
    /// What has changed since the job last passed, and which of its tests are known to be flaky.
    remarks: Vec<String>,
}

#[derive(Serialize)]
struct RerunsJson {
    job: JobName,
    cases: Vec<CountedCase>,
}

#[derive(Serialize)]
struct SourceJson {
    role: String,
    url: String,
    branch: Branch,
    commit: Sha,
}

#[derive(Serialize)]
struct GrantJson {
    by: Login,
    at: Timestamp,
    commit: Sha,
    through: OriginWord,
}

#[derive(Serialize)]
struct RequestJson {
    by: Option<Login>,
    command: String,
    through: OriginWord,
}

impl RoundJson {
    pub fn read(store: &Store, ReportedRound { round, outcome, history }: &ReportedRound) -> Result<Self> {
        let plan = &round.plan;
        let repos = Repos::read(store)?;
        let diagnosis = store.diagnosis(round.id)?;
        let row = plan.repo.zip(plan.subject.pull()).map(|(repo, number)| store.pull(repo, number)).transpose()?;
        let row = row.flatten();
        let given = row.iter().flat_map(|row| row.record.overrides_given());
        let overrides = given.filter(|it| it.head == plan.head && it.round <= round.id).cloned().collect();
        let pull = row.and_then(|row| row.snapshot).map(|snapshot| snapshot.pull);
        let mut brief = repos.brief(round);
        brief.counts = Some(Tally::of(&round.jobs).into());
        let totals: Vec<_> = round.jobs.iter().filter_map(|job| job.latest()?.report.totals).collect();
        let (admission, grants) = match &plan.admission {
            Admission::Trusted => ("trusted", &[][..]),
            Admission::Inspected(grants) => ("inspected", &grants[..]),
        };
        let grant = |Grant { commit, by, at, origin }: &Grant| GrantJson {
            by: by.clone(),
            at: *at,
            commit: commit.clone(),
            through: view::origin_word(origin),
        };
        let (title, url) = pull.map(|pull| (pull.title, pull.html_url)).unzip();
        let cause = |blamed| BlamedCauseJson::new(blamed, round, &repos);
        Ok(Self {
            brief,
            verdict: view::verdict_word(outcome),
            state: view::round_state_word(outcome),
            title,
            url,
            tests: (!totals.is_empty()).then(|| totals.into_iter().sum::<Totals>().into()),
            note: view::round_note(round).map(|note| note.to_string()),
            conflicts: if let Basis::Conflict(files) = &plan.basis { files.clone() } else { Vec::new() },
            causes: diagnosis.causes.iter().map(cause).collect(),
            more_causes: diagnosis.more,
            excused: diagnosis.excused.iter().map(cause).collect(),
            suites: diagnosis.suites.iter().map(|change| SuiteJson::new(change, plan)).collect(),
            jobs: round.jobs.iter().map(|job| JobJson::new(job, round)).collect(),
            commit: plan.code().map(|code| code.sources.commit.clone()),
            sources: plan.code().map(sources).unwrap_or_default(),
            labels: plan.code().map(|code| code.sources.labels.clone()).unwrap_or_default(),
            admission,
            grants: grants.iter().map(grant).collect(),
            request: if let Trigger::Requested(request) = &plan.trigger { Some(request.into()) } else { None },
            overrides,
            history: history.iter().map(|round| repos.brief(round)).collect(),
        })
    }
}

fn sources(code: &Code) -> Vec<SourceJson> {
    code.pins()
        .map(|(role, pin)| SourceJson {
            role: role.into(),
            url: without_credentials(&pin.url),
            branch: pin.branch.clone(),
            commit: pin.sha.clone(),
        })
        .collect()
}

impl From<&Request> for RequestJson {
    fn from(Request { origin, by, kind }: &Request) -> Self {
        Self { by: by.clone(), command: kind.to_string(), through: view::origin_word(origin) }
    }
}

impl JobJson {
    pub fn new(job: &RoundJob, round: &Round) -> Self {
        Self {
            name: job.card.name.clone(),
            matrix: named(&job.card.matrix),
            executor: job.card.executor.clone(),
            required: job.card.required,
            state: job.state().shown(),
            kept: job.latest().is_some_and(|attempt| attempt.round < round.id),
            run_again: was_run_again(job, round.id),
            excused: view::is_excused(job),
            note: view::job_note(job),
            attempts: job.attempts.iter().map(AttemptBrief::from).collect(),
            samples: job.samples.iter().map(AttemptBrief::from).collect(),
        }
    }
}

impl BlamedCauseJson {
    fn new(blamed: &BlamedCause, round: &Round, repos: &Repos) -> Self {
        let attempts = blamed.jobs.iter().filter_map(|name| round.job(name)).flat_map(|job| job.attempts.iter().rev());
        let seen_in = attempts.into_iter().find(|attempt| attempt.has_cause(&blamed.cause.signature));
        let text = BlameText::new(blamed, &round.plan);
        Self {
            cause: CauseJson::new(
                &blamed.cause,
                Some(&blamed.blame),
                seen_in,
                repos.place_url(&round.plan, &blamed.cause),
            ),
            jobs: blamed.jobs.clone(),
            only_with: named(blamed.shared.iter().map(|(axis, value)| (axis, value))),
            blame: blamed.blame.kind(),
            certainty: view::certainty_word(blamed),
            fault: text.fault().to_string(),
            evidence: text.evidence().to_string(),
            control_attempt: text.control.map(|control| control.attempt),
            reruns: blamed.reruns.as_ref().map(|reruns| RerunsJson {
                job: reruns.job.clone(),
                cases: reruns.cases.iter().map(CountedCase::from).collect(),
            }),
            remarks: view::cause_remarks(blamed, usize::MAX).iter().map(ToString::to_string).collect(),
        }
    }
}
