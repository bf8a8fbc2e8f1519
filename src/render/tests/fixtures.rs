//! Pull requests and rounds made by hand, in any state.

use std::time::Duration;

use crate::model::{
    Admission, Attempt, AttemptId, AttemptState, Base, Basis, Blame, BlamedCause, Cause, CauseKind, Change, Code,
    CommentId, ControlRun, Diagnosis, Grant, Inspection, JobCard, LabelRefusal, LogLine, MergeState, Origin, Pin, Plan,
    Pull, PullNumber, PullState, RepoId, Request, RequestKind, ReviewCount, Round, RoundId, RoundJob, Sha, Signature,
    Snapshot, Sources, Standing, Subject, Tally, Timestamp, Transcript, Trigger, Unsettled, Verdict, later,
};
use crate::policy;
use crate::render::{Names, PullFacts, RoundFacts};

pub fn sha(digit: &str) -> Sha {
    digit.repeat(40).parse().unwrap()
}

pub fn minute(count: u64) -> Timestamp {
    later(Timestamp::UNIX_EPOCH, Duration::from_secs(60 * count))
}

pub fn names() -> Names {
    Names {
        inspected: None,
        retest: "AT: RETEST".into(),
        wip: "AT: WIP".into(),
        stale: "AT: STALE".into(),
        automerge: "AT: AUTOMERGE".into(),
    }
}

pub fn cause(kind: CauseKind, message: &str) -> Cause {
    let signature = Signature(message.into());
    Cause { kind, message: message.into(), count: 1, file: None, line: None, signature, log_line: None }
}

/// A required job with one attempt.
pub fn job(name: &str, state: AttemptState) -> RoundJob {
    let mut attempt = Attempt::new(RoundId(0), state, None, minute(0));
    if state.is_red() {
        attempt.note = Some("step build exited with 2".into());
        attempt.report.causes.push(cause(CauseKind::Compile, "no member named 'lanes'"));
    }
    let card = JobCard {
        recipe: crate::model::Recipe("".into()),
        suppliers: Vec::new(),
        labels: None,
        history: false,
        reads: Default::default(),
        name: name.into(),
        matrix: Default::default(),
        definition: "".into(),
        inputs: "".into(),
        required: true,
        needs: Vec::new(),
        executor: "local".into(),
        devices: None,
        dependencies: Vec::new(),
        retry_after: Duration::ZERO,
        retry_times: 0,
        controls: true,
        priority: 0,
        unpinned: false,
        rerun: None,
    };
    RoundJob::new(card, vec![attempt])
}

pub fn blocked_job(name: &str, note: &str) -> RoundJob {
    let mut job = job(name, AttemptState::Blocked);
    job.attempts[0].note = Some(note.into());
    job
}

pub fn control(passed: bool) -> ControlRun {
    ControlRun { job: "gcc".into(), attempt: AttemptId(9), commit: sha("b"), passed }
}

pub fn requested(kind: RequestKind) -> Trigger {
    Trigger::Requested(Request { origin: Origin::Comment(CommentId(1)), by: Some("maintainer".into()), kind })
}

pub fn inspected() -> Admission {
    let origin = Origin::Comment(CommentId(1));
    Admission::Inspected(vec![Grant { commit: sha("a"), by: "maintainer".into(), at: minute(0), origin }])
}

/// A round with its blame.
#[derive(Clone)]
pub struct SampleRound {
    pub round: Round,
    pub diagnosis: Diagnosis,
}

impl SampleRound {
    pub fn new(id: u64, mut jobs: Vec<RoundJob>) -> Self {
        let id = RoundId(id);
        for attempt in jobs.iter_mut().flat_map(|job| &mut job.attempts) {
            attempt.round = id;
        }
        let pin = |branch: &str, sha| Pin { url: "https://example.org/kernels.git".into(), branch: branch.into(), sha };
        let mut sources = Sources::of_commit("KERNELS".into(), pin("main", sha("b")), sha("d"));
        sources.changes.push(Change { pull: Some(PullNumber(1)), head: pin("topic", sha("a")) });
        let base = Base { commit: sha("b"), tree: sha("e"), dependencies: Vec::new() };
        let code = Code { sources, dependencies: Vec::new(), base, newly_disabled: Vec::new() };
        let basis = Basis::Ready(Box::new(code));
        let mut plan = Plan::of_trusted(None, Subject::Pull(PullNumber(1)), &"main".into(), &sha("a"), basis, 100);
        plan.tip = sha("b");
        let ended_at = jobs.iter().all(|job| job.state().has_ended()).then(|| minute(1));
        let tally = Tally::of(&jobs);
        let round = Round { id, plan, started_at: minute(0), ended_at, cancelled: None, tally, jobs };
        Self { round, diagnosis: Diagnosis::default() }
    }

    /// The round of `/autotest run NAME`.
    pub fn of_command(id: u64, name: &str, state: AttemptState) -> Self {
        let mut job = job(name, state);
        job.card.required = false;
        let mut sample = Self::new(id, vec![job]).blamed(Blame::Infrastructure);
        sample.round.plan.trigger = requested(RequestKind::Run { jobs: name.into(), cases: Vec::new() });
        for blamed in &mut sample.diagnosis.causes {
            blamed.blame = Blame::Unknown { why: Unsettled::ControlNotAsked };
        }
        sample
    }

    pub fn without_code(id: u64, basis: Basis) -> Self {
        let mut sample = Self::new(id, Vec::new());
        sample.round.plan.basis = basis;
        sample
    }

    /// Gives the cause of each red job this blame.
    pub fn blamed(mut self, blame: Blame) -> Self {
        let red = self.round.jobs.iter().filter(|job| job.state().is_red());
        let blamed = red.map(|job| BlamedCause {
            cause: job.attempts[0].report.causes[0].clone(),
            jobs: vec![job.card.name.clone()],
            shared: Vec::new(),
            blame: blame.clone(),
            drift: Vec::new(),
            flaky_cases: Vec::new(),
            certainty: crate::model::Certainty::Shown,
            reruns: None,
            trace: None,
        });
        self.diagnosis.causes = blamed.collect();
        self
    }

    pub fn facts<'a>(&'a self, transcript: &'a dyn Fn(AttemptId) -> Option<Transcript>) -> RoundFacts<'a> {
        let dashboard = Some("https://ci.example.org");
        let repository = "https://git.example.org/example/kernels";
        RoundFacts { round: &self.round, diagnosis: &self.diagnosis, transcript, dashboard, repository }
    }
}

pub fn short_transcript(_: AttemptId) -> Option<Transcript> {
    let excerpt = vec![LogLine { line: 7, text: "gemm.c:7:3: error: no member named 'lanes'".into() }];
    Some(Transcript { excerpt, tail: Vec::new(), reproducer: Some("make".into()), in_place: None })
}

/// A trusted author's open pull request, approved, in a repository without automerge.
#[derive(Clone)]
pub struct SamplePull {
    pub snapshot: Snapshot,
    pub standing: Standing,
    pub label_refusal: Option<LabelRefusal>,
    pub is_advisory: bool,
    pub round: Option<SampleRound>,
    pub commands: Vec<SampleRound>,
    pub after_merge: Option<SampleRound>,
    pub earlier: Vec<Round>,
    pub transcript: Transcript,
}

impl SamplePull {
    pub fn without_round(verdict: Verdict) -> Self {
        let pull = Pull {
            number: PullNumber(1),
            title: String::new(),
            html_url: String::new(),
            author: None,
            state: PullState::Open,
            draft: false,
            head: sha("a"),
            head_branch: "topic".into(),
            head_repo: None,
            target: "main".into(),
            labels: Vec::new(),
            depends_on: Vec::new(),
            created_at: minute(0),
            updated_at: minute(0),
        };
        let snapshot = Snapshot {
            repo: RepoId(1),
            pull,
            began: minute(0),
            at: minute(0),
            activity: Default::default(),
            trust: Default::default(),
            in_overrider_team: Default::default(),
            is_in_doubt: false,
            has_lookups_left: false,
            trust_basis: None,
            tip: Some(sha("b")),
            upstream: Vec::new(),
        };
        let standing = Standing {
            inspection: Inspection::Cleared(Admission::Trusted),
            verdict,
            review: ReviewCount { approvers: vec!["reviewer".into()], objectors: Vec::new(), needed: 1 },
            merge: MergeState::ByHand,
            round: None,
            tally: Tally::default(),
            retry_at: None,
            retest_waits: false,
            missing_jobs: Vec::new(),
            twins: Vec::new(),
            is_parked: false,
            retests_are_spent: false,
            is_tried: false,
            overrides: Vec::new(),
        };
        Self {
            snapshot,
            standing,
            label_refusal: None,
            is_advisory: false,
            round: None,
            commands: Vec::new(),
            after_merge: None,
            earlier: Vec::new(),
            transcript: short_transcript(AttemptId(0)).unwrap(),
        }
    }

    /// With the verdict that the policy gives the round.
    pub fn new(sample: SampleRound) -> Self {
        let mut pull = Self::without_round(policy::of_jobs(&sample.round));
        pull.standing.inspection = Inspection::Cleared(sample.round.plan.admission.clone());
        pull.standing.round = Some(sample.round.id);
        pull.standing.tally = Tally::of(sample.round.jobs.iter().filter(|job| job.card.required));
        pull.round = Some(sample);
        pull
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn round_mut(&mut self) -> &mut Round {
        &mut self.round.as_mut().unwrap().round
    }

    pub fn diagnosis_mut(&mut self) -> &mut Diagnosis {
        &mut self.round.as_mut().unwrap().diagnosis
    }

    pub fn with_facts<T>(&self, work: impl FnOnce(PullFacts) -> T) -> T {
        let transcript = |_| Some(self.transcript.clone());
        let commands: Vec<_> = self.commands.iter().map(|sample| sample.facts(&transcript)).collect();
        let shown = self.round.iter().chain(&self.commands).chain(&self.after_merge);
        let mut rounds = self.earlier.clone();
        rounds.extend(shown.map(|sample| sample.round.clone()));
        rounds.sort_by_key(|round| round.id);
        work(PullFacts {
            snapshot: &self.snapshot,
            label_refusal: self.label_refusal,
            standing: &self.standing,
            names: &names(),
            is_advisory: self.is_advisory,
            round: self.round.as_ref().map(|sample| sample.facts(&transcript)),
            commands: &commands,
            after_merge: self.after_merge.as_ref().map(|sample| sample.facts(&transcript)),
            rounds: &rounds,
        })
    }
}
