//! One round: its jobs, its causes with their blame, what it tested and who let it.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

use super::attempt::AttemptBrief;
use super::cases::{CountedCase, SuiteJson};
use super::parts::{CauseJson, Named, TestCounts, named};
use super::queue::Queue;
use super::reported::{ReportedRound, was_run_again};
use super::repos::{Repos, RoundBrief};
use crate::model::{
    Admission, AttemptId, AttemptState, Basis, BlameWord, BlamedCause, Branch, Certainty, Code, ExecutorName, Grant,
    JobName, Label, Login, Override, Plan, PullNumber, Request, Round, RoundId, RoundJob, Sha, Tally, TimeSchema,
    Timestamp, Totals, Trigger, without_credentials, words,
};
use crate::store::Store;
use crate::view::{self, BlameText, OriginWord, VerdictWord};
use crate::web::Backend;

words! {
    /// What let a round's code run.
    AdmissionWord {
        /// All of it comes from trusted people.
        Trusted = "trusted",
        /// A maintainer has inspected it.
        Inspected = "inspected",
    }
}

/// One round.
#[derive(Serialize, JsonSchema)]
pub struct RoundJson {
    #[serde(flatten)]
    brief: RoundBrief,
    /// What it came to, as its comment says.
    verdict: VerdictWord,
    /// The same, but `passed` also where there was nothing to test.
    state: VerdictWord,
    /// Nothing is under way that can change its results or its blame.
    is_settled: bool,
    /// Its pull request's.
    title: Option<String>,
    url: Option<String>,
    /// What it is for, for people. Null for an ordinary round of a pull request.
    about: Option<String>,
    /// The pull requests of a batch or a merge group, in their order.
    members: Vec<MemberJson>,
    /// The rounds that asked for this one, or whose blame rests on it.
    serves: Vec<RoundBrief>,
    /// Its controls, the steps of the search for its culprit, and the batch whose run it keeps.
    served_by: Vec<RoundBrief>,
    tests: Option<TestCounts>,
    /// Why it was cancelled, or what kept it from having jobs, for people.
    note: Option<String>,
    /// The files that do not merge.
    conflicts: Vec<String>,
    /// The most important first.
    causes: Vec<BlamedCauseJson>,
    /// How many lesser causes are left out.
    more_causes: usize,
    /// The causes that failed no job, since they are the target's flakes.
    excused: Vec<BlamedCauseJson>,
    suites: Vec<SuiteJson>,
    pub jobs: Vec<JobJson>,
    /// The commit that its jobs checked out.
    commit: Option<Sha>,
    sources: Vec<SourceJson>,
    /// The labels that its jobs could see.
    labels: Vec<Label>,
    admission: AdmissionWord,
    /// The inspections that let it run.
    grants: Vec<GrantJson>,
    /// Who asked for it, if anyone did.
    request: Option<RequestJson>,
    /// Those given for its head, in this round or an earlier one.
    overrides: Vec<Override>,
    /// The latest 20 rounds of the same pull request, newest first.
    history: Vec<RoundBrief>,
}

#[derive(Serialize, JsonSchema)]
struct MemberJson {
    number: PullNumber,
    title: Option<String>,
    url: Option<String>,
    /// The round that its own verdict is of now.
    round: Option<RoundId>,
}

#[derive(Serialize, JsonSchema)]
pub struct JobJson {
    name: JobName,
    matrix: Vec<Named>,
    executor: ExecutorName,
    required: bool,
    /// A job is `running` until the reruns of its failed cases have decided.
    state: AttemptState,
    /// Its place in its executor's queue, from 1.
    position: Option<usize>,
    /// Its result is from an earlier round.
    kept: bool,
    /// Its result is from a later `run` command, whose attempts follow its own.
    run_again: bool,
    /// It went on after a failure that was excused, so it has the failed attempt and then one for the later steps.
    excused: bool,
    /// Why it waits, or why it ended as it did, for people.
    note: Option<String>,
    /// Oldest first.
    attempts: Vec<AttemptBrief>,
    /// The reruns of its failed cases.
    samples: Vec<AttemptBrief>,
}

#[derive(Serialize, JsonSchema)]
struct BlamedCauseJson {
    #[serde(flatten)]
    cause: CauseJson,
    jobs: Vec<JobName>,
    /// The axis values that all these jobs have, and some job that passed has not.
    only_with: Vec<Named>,
    blame: BlameWord,
    /// Null unless the change, the target or a dependency is blamed.
    certainty: Option<Certainty>,
    /// Whose fault it is, for people.
    fault: String,
    /// Why, for people.
    evidence: String,
    /// The attempt of another round that the blame rests on.
    control_attempt: Option<AttemptId>,
    /// What the reruns of its cases counted, in one job.
    reruns: Option<RerunsJson>,
    /// What has changed since the job last passed, its culprit, and its known flakes, for people.
    remarks: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct RerunsJson {
    job: JobName,
    cases: Vec<CountedCase>,
}

#[derive(Serialize, JsonSchema)]
struct SourceJson {
    /// `source`, `target` or a dependency's alias.
    role: String,
    url: String,
    branch: Branch,
    commit: Sha,
}

#[derive(Serialize, JsonSchema)]
struct GrantJson {
    by: Login,
    #[schemars(with = "TimeSchema")]
    at: Timestamp,
    commit: Sha,
    through: OriginWord,
}

#[derive(Serialize, JsonSchema)]
struct RequestJson {
    by: Option<Login>,
    command: String,
    through: OriginWord,
}

impl RoundJson {
    pub fn read(backend: &Backend, reported: &ReportedRound) -> Result<Self> {
        let ReportedRound { round, outcome, diagnosis, history, is_settled } = reported;
        let store = &backend.store;
        let plan = &round.plan;
        let repos = Repos::read(store)?;
        let queue = if round.ended_at.is_none() { Queue::read(backend)? } else { Queue::default() };
        let briefs = |rounds: &[Round]| rounds.iter().map(|round| repos.brief(round)).collect();
        let mut served_by = store.rounds_serving(round.id)?;
        if let Trigger::Batch(run) = &plan.trigger {
            served_by.extend(store.round(run.round)?);
        }
        let row = plan.repo.zip(plan.subject.pull()).map(|(repo, number)| store.pull(repo, number)).transpose()?;
        let row = row.flatten();
        let given = row.iter().flat_map(|row| row.record.overrides_given());
        let overrides = given.filter(|it| it.head == plan.head && it.round <= round.id).cloned().collect();
        let pull = row.and_then(|row| row.snapshot).map(|snapshot| snapshot.pull);
        let mut brief = repos.brief(round);
        brief.counts = Some(Tally::of(&round.jobs).into());
        let totals: Vec<_> = round.jobs.iter().filter_map(|job| job.latest()?.report.totals).collect();
        let (admission, grants) = match &plan.admission {
            Admission::Trusted => (AdmissionWord::Trusted, &[][..]),
            Admission::Inspected(grants) => (AdmissionWord::Inspected, &grants[..]),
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
            is_settled: *is_settled,
            title,
            url,
            about: view::round_about(plan).map(|about| about.to_string()),
            members: members(store, plan)?,
            serves: briefs(&store.rounds_served_by(round.id)?),
            served_by: briefs(&served_by),
            tests: (!totals.is_empty()).then(|| totals.into_iter().sum::<Totals>().into()),
            note: view::round_note(round).map(|note| note.to_string()),
            conflicts: if let Basis::Conflict(files) = &plan.basis { files.clone() } else { Vec::new() },
            causes: diagnosis.causes.iter().map(cause).collect(),
            more_causes: diagnosis.more,
            excused: diagnosis.excused.iter().map(cause).collect(),
            suites: diagnosis.suites.iter().map(|change| SuiteJson::new(change, plan)).collect(),
            jobs: round.jobs.iter().map(|job| JobJson::new(job, round, &queue)).collect(),
            commit: plan.code().map(|code| code.sources.commit.clone()),
            sources: plan.code().map(sources).unwrap_or_default(),
            labels: plan.code().map(|code| code.sources.labels.clone()).unwrap_or_default(),
            admission,
            grants: grants.iter().map(grant).collect(),
            request: if let Trigger::Requested(request) = &plan.trigger { Some(request.into()) } else { None },
            overrides,
            history: briefs(history),
        })
    }
}

fn members(store: &Store, plan: &Plan) -> Result<Vec<MemberJson>> {
    let member = |&number: &PullNumber| {
        let row = plan.repo.map(|repo| store.pull(repo, number)).transpose()?.flatten();
        let round = row.as_ref().and_then(|row| row.standing.as_ref()?.round);
        let (title, url) = row.and_then(|row| row.snapshot).map(|it| (it.pull.title, it.pull.html_url)).unzip();
        Ok(MemberJson { number, title, url, round })
    };
    plan.subject.members().iter().map(member).collect()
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
    fn new(job: &RoundJob, round: &Round, queue: &Queue) -> Self {
        Self {
            name: job.card.name.clone(),
            matrix: named(&job.card.matrix),
            executor: job.card.executor.clone(),
            required: job.card.required,
            state: job.state().outward(),
            position: queue.position_of(job),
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
        let is_own = |id: &AttemptId| round.jobs.iter().flat_map(|job| &job.attempts).any(|it| it.id == *id);
        Self {
            cause: CauseJson::new(
                &blamed.cause,
                Some(&blamed.blame),
                seen_in,
                repos.place_url(&round.plan, &blamed.cause),
            ),
            jobs: blamed.jobs.clone(),
            only_with: named(blamed.shared.iter().map(|(axis, value)| (axis, value))),
            blame: blamed.blame.word(),
            certainty: view::certainty_word(blamed),
            fault: text.fault().to_string(),
            evidence: text.evidence().to_string(),
            control_attempt: text.control.map(|control| control.attempt).filter(|id| !is_own(id)),
            reruns: blamed.reruns.as_ref().map(|reruns| RerunsJson {
                job: reruns.job.clone(),
                cases: reruns.cases.iter().map(CountedCase::from).collect(),
            }),
            remarks: view::cause_remarks(blamed, usize::MAX).iter().map(ToString::to_string).collect(),
        }
    }
}
