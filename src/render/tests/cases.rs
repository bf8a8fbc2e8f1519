//! A sample of every state that has wording of its own.

use super::fixtures::{
    SamplePull, SampleRound, blocked_job, control, inspected, job, minute, names, requested, sha, short_transcript,
};
use crate::model::{
    Answer, AsideReason, AttemptState, Basis, BatchRun, Blame, CancelReason, CauseKind, Certainty, DependencyMove,
    Drift, Flakiness, FlakyCase, Flood, GroupVerdict, Inspection, JobChanges, JobFileUse, JobsStamp, LabelRefusal,
    MergeBar, MergeOutcome, MergeState, Origin, Override, Pull, PullNumber, PullState, QueuePlace, Refusal, RepoId,
    Request, RequestKind, ReviewId, RoundId, StaleReason, Subject, Trigger, Twin, Unsettled, Upstream, UpstreamPull,
    Verdict,
};
use crate::policy::{self, NextStep, NextStepFacts, Parked};
use crate::render::{IssueView, NoticeView, ReplyView};

/// Whether the templates of version 0.1.0 have the right words for a state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Age {
    Released,
    Newer,
}

pub struct Case<T> {
    pub name: &'static str,
    pub age: Age,
    pub sample: T,
}

/// A case for each pattern. It does not compile unless the patterns cover the whole type of what `$key` gives, and it
/// panics if a sample does not match its pattern.
macro_rules! every {
    ($key:expr; $($age:ident $pattern:pat => $sample:expr,)*) => {
        vec![$({
            let sample = $sample;
            assert!(matches!($key(&sample), $pattern), "the sample is no {}", stringify!($pattern));
            Case { name: stringify!($pattern), age: Age::$age, sample }
        }),*].into_iter().inspect(|case| match $key(&case.sample) { $($pattern => {})* }).collect::<Vec<_>>()
    };
}

pub fn case<T>(age: Age, name: &'static str, sample: T) -> Case<T> {
    Case { name, age, sample }
}

fn map<T, U>(cases: Vec<Case<T>>, mut make: impl FnMut(T) -> U) -> Vec<Case<U>> {
    cases.into_iter().map(|Case { name, age, sample }| Case { name, age, sample: make(sample) }).collect()
}

fn one_job(state: AttemptState) -> SampleRound {
    SampleRound::new(5, vec![job("gcc", state)])
}

pub fn passed() -> SamplePull {
    SamplePull::new(one_job(AttemptState::Passed))
}

pub fn failed(blame: Blame) -> SamplePull {
    SamplePull::new(one_job(AttemptState::Failed).blamed(blame))
}

fn failed_by_change() -> SamplePull {
    failed(Blame::Change { control: control(true) })
}

pub fn likely(pull: SamplePull) -> SamplePull {
    pull.with(|pull| pull.diagnosis_mut().causes[0].certainty = Certainty::Likely)
}

fn failed_by_target() -> SamplePull {
    failed(Blame::Target { control: control(false) })
}

pub fn dependency_blame() -> Blame {
    let moved =
        |alias: &str, url: &str| DependencyMove { alias: alias.into(), url: url.into(), good: sha("1"), bad: sha("2") };
    let moved = vec![moved("BLAS", "https://example.org/blas.git"), moved("MPI", "/srv/mpi.git")];
    Blame::Dependency { control: control(false), moved }
}

fn overridden() -> SamplePull {
    let reason = "the *GPU* is away, says @admin".into();
    let jobs = vec!["gcc".into()];
    let given = Override { by: "maintainer".into(), reason, at: minute(9), head: sha("a"), round: RoundId(5), jobs };
    SamplePull::new(one_job(AttemptState::Waiting)).with(|pull| {
        pull.standing.verdict = Verdict::Overridden;
        pull.standing.overrides = vec![given];
    })
}

fn errored() -> SamplePull {
    let mut sample = one_job(AttemptState::Error);
    let attempts = &mut sample.round.jobs[0].attempts;
    attempts[0].note = Some("the node was lost".into());
    attempts[0].report.causes[0].message = "the node was lost".into();
    attempts.push(attempts[0].clone());
    SamplePull::new(sample.blamed(Blame::Infrastructure))
}

fn without_code(basis: Basis) -> SamplePull {
    SamplePull::new(SampleRound::without_code(5, basis))
}

const JOB_FILE_ERROR: &str = ".autotester.yaml:4: unknown key `step`; did you mean `steps`?";

fn conflict() -> SamplePull {
    without_code(Basis::Conflict(vec!["src/gemm.c".into()]))
}

fn bad_job_file() -> SamplePull {
    without_code(Basis::BadJobFile(JOB_FILE_ERROR.into()))
}

fn bad_job_change() -> SamplePull {
    without_code(Basis::BadJobChange(JOB_FILE_ERROR.into()))
}

fn unusable() -> SamplePull {
    without_code(Basis::Unusable("The commit 1111111 of the submodule ext/lib has not been pushed.".into()))
}

fn cancelled(reason: CancelReason) -> SamplePull {
    let mut sample = one_job(AttemptState::Cancelled);
    sample.round.cancelled = Some(reason);
    SamplePull::new(sample)
}

fn barred() -> SamplePull {
    let note = "it uses secrets, which only heads from trusted people get";
    let mut sample = SampleRound::new(5, vec![blocked_job("gcc", note)]);
    sample.round.plan.admission = inspected();
    SamplePull::new(sample)
}

/// `/autotest run build` has made the need pass, on an inspected head where an optional job is barred.
fn unblocked() -> SamplePull {
    let mut test = blocked_job("test", "needs build, which did not pass");
    test.card.needs.push("build".into());
    let mut upload = blocked_job("upload", "it uses secrets, which only heads from trusted people get");
    upload.card.required = false;
    let mut sample = SampleRound::new(5, vec![job("build", AttemptState::Passed), test, upload]);
    sample.round.plan.admission = inspected();
    SamplePull::new(sample)
}

fn uninspected() -> SamplePull {
    SamplePull::without_round(Verdict::Uninspected)
        .with(|pull| pull.standing.inspection = Inspection::Awaited(vec![sha("a")]))
}

fn troubled() -> SamplePull {
    SamplePull::without_round(Verdict::Troubled("cannot fetch the target branch".into()))
}

fn stale(reason: StaleReason) -> SamplePull {
    passed().with(|pull| pull.standing.verdict = Verdict::Stale(reason))
}

fn merging(pull: SamplePull, merge: MergeState) -> SamplePull {
    pull.with(|pull| {
        if merge == MergeState::Closed {
            pull.snapshot.pull.state = PullState::Closed;
        } else if matches!(merge, MergeState::Merged(_)) {
            pull.snapshot.pull.state = PullState::Merged { commit: sha("c"), at: minute(2) };
        }
        pull.standing.merge = merge;
    })
}

fn parked(pull: SamplePull) -> SamplePull {
    pull.with(|pull| pull.standing.is_parked = true)
}

fn with_twins(mut pull: SamplePull, twins: &[(u64, &str)]) -> SamplePull {
    let twin = |&(number, target): &(u64, &str)| Twin { number: PullNumber(number), target: target.into() };
    pull.standing.twins = twins.iter().map(twin).collect();
    pull
}

pub fn verdicts() -> Vec<Case<SamplePull>> {
    use {CancelReason as Cancel, StaleReason as Stale, Verdict as V};
    let verdict = |pull: &SamplePull| pull.standing.verdict.clone();
    every! { verdict;
        Released V::Uninspected => uninspected(),
        Released V::Draft => SamplePull::without_round(V::Draft),
        Released V::Wip => SamplePull::without_round(V::Wip),
        Released V::Unwatched => SamplePull::without_round(V::Unwatched),
        Newer V::Flooded(_) => SamplePull::without_round(V::Flooded(Flood::TooLong)),
        Released V::Starting => SamplePull::without_round(V::Starting),
        Released V::Troubled(_) => troubled(),
        Released V::Exhausted => SamplePull::without_round(V::Exhausted),
        Released V::Running => SamplePull::new(one_job(AttemptState::Running)),
        Released V::Cancelled(Cancel::Superseded) => cancelled(Cancel::Superseded),
        Released V::Cancelled(Cancel::Closed) => cancelled(Cancel::Closed),
        Released V::Cancelled(Cancel::Held) => cancelled(Cancel::Held),
        Released V::Cancelled(Cancel::Distrusted) => cancelled(Cancel::Distrusted),
        Released V::Cancelled(Cancel::Asked(_)) => cancelled(Cancel::Asked("maintainer".into())),
        Released V::Cancelled(Cancel::Unwanted) => cancelled(Cancel::Unwanted),
        Newer V::Cancelled(Cancel::Overdue) => cancelled(Cancel::Overdue),
        Released V::Conflict => conflict(),
        Newer V::BadJobFile => bad_job_file(),
        Newer V::BadJobChange => bad_job_change(),
        Newer V::Unusable => unusable(),
        Released V::Failed => failed_by_change(),
        Released V::Errored => errored(),
        Released V::Blocked => barred(),
        Released V::Passed => passed(),
        Released V::NothingToTest => SamplePull::new(one_job(AttemptState::Skipped)),
        Newer V::Overridden => overridden(),
        Released V::Stale(Stale::Age) => stale(Stale::Age),
        Released V::Stale(Stale::TargetMoved) => stale(Stale::TargetMoved),
        Newer V::Stale(Stale::NewJob) => stale(Stale::NewJob).with(|pull| pull.standing.missing_jobs = vec!["clang".into()]),
        Newer V::Stale(Stale::Labels) => stale(Stale::Labels),
    }
}

fn next_step(pull: &SamplePull) -> NextStep {
    policy::next_step(NextStepFacts {
        pull: &pull.snapshot.pull,
        wip_label: &names().wip,
        standing: &pull.standing,
        round: pull.round.as_ref().map(|sample| &sample.round),
        diagnosis: pull.round.as_ref().map(|sample| &sample.diagnosis),
    })
}

pub fn next_steps() -> Vec<Case<SamplePull>> {
    use NextStep as N;
    let retried = |pull: SamplePull| pull.with(|pull| pull.standing.retry_at = Some(minute(30)));
    let wip = |pull: SamplePull| parked(pull).with(|pull| pull.snapshot.pull.labels.push(names().wip));
    let draft = |pull: SamplePull| parked(pull).with(|pull| pull.snapshot.pull.draft = true);
    every! { next_step;
        Released N::Nothing => merging(passed(), MergeState::Closed),
        Released N::Inspect(_) => uninspected().with(|pull| pull.standing.inspection = Inspection::Awaited(vec![sha("a"), sha("f")])),
        Released N::AwaitTrustLookup => uninspected().with(|pull| pull.standing.inspection = Inspection::Unknown),
        Released N::MarkReady => SamplePull::without_round(Verdict::Draft),
        Released N::RemoveWipLabel => SamplePull::without_round(Verdict::Wip),
        Released N::ChooseAnotherTarget => SamplePull::without_round(Verdict::Unwatched),
        Newer N::OpenAnother => uninspected().with(|pull| pull.standing.verdict = Verdict::Flooded(Flood::TooLong)),
        Newer N::AwaitQuota => SamplePull::without_round(Verdict::Flooded(Flood::TooLongForNow)),
        Released N::AwaitStart => troubled(),
        Released N::AwaitRound => SamplePull::new(one_job(AttemptState::Running)).with(|pull| pull.standing.retest_waits = true),
        Released N::ResolveConflict => conflict(),
        Newer N::MendTargetJobFile(None) => bad_job_file(),
        Newer N::MendTargetJobFile(Some(_)) => parked(bad_job_file()),
        Newer N::MendOwnJobFile => bad_job_change(),
        Newer N::MendCheckout => unusable(),
        Released N::ReopenFromOwnBranch => barred(),
        Newer N::RetestBlockedJobs => unblocked(),
        Released N::PushFix(Certainty::Shown) => failed_by_change(),
        Newer N::PushFix(Certainty::Likely) => retried(likely(failed_by_change())),
        Released N::AwaitTargetFix => retried(failed_by_target()),
        Released N::AwaitDependencyFix => retried(failed(dependency_blame())),
        Newer N::RetestOnceMended(Parked::Wip) => wip(failed_by_target()),
        Newer N::RetestOnceMended(Parked::Draft) => draft(failed(dependency_blame())),
        Newer N::RetestOnceMended(Parked::Otherwise) => parked(failed_by_target()),
        Released N::RetestFlaky => retried(failed(Blame::Flaky { evidence: Flakiness::PassedBefore })),
        Released N::FixOrRetest => retried(failed(Blame::Unknown { why: Unsettled::ControlsOff })),
        Released N::TellOperator => retried(errored()),
        Released N::AwaitQueueRetest => merging(stale(StaleReason::Age), MergeState::Queued { ahead: 1, batch: Vec::new() }),
        Released N::Retest => stale(StaleReason::Age),
        Released N::AddressReview => passed().with(|pull| pull.standing.review.objectors = vec!["maintainer".into(), "_reviewer_".into()]),
        Released N::GetApprovals => passed().with(|pull| pull.standing.review.needed = 2),
        Newer N::SettleTwins => with_twins(passed(), &[(12, "release")]),
        Released N::MergeByHand => passed(),
        Released N::MergeOrAskForIt => merging(passed(), MergeState::Offered),
        Released N::AwaitMerge => merging(passed(), MergeState::Queued { ahead: 0, batch: Vec::new() }),
        Newer N::AwaitReturnToQueue => merging(stale(StaleReason::Age), MergeState::Aside(AsideReason::NoAnswer)),
        Released N::ClearMergeObstacle => merging(passed(), MergeState::Barred(MergeBar::Stacked)),
    }
}

pub fn merge_states() -> Vec<Case<SamplePull>> {
    use {AsideReason as Aside, MergeBar as Bar, MergeOutcome as Outcome, MergeState as M};
    let states = every! { M::clone;
        Released M::ByHand => M::ByHand,
        Released M::Offered => M::Offered,
        Released M::Barred(Bar::UntrustedLabel) => M::Barred(Bar::UntrustedLabel),
        Released M::Barred(Bar::LabelBeforeRetarget) => M::Barred(Bar::LabelBeforeRetarget),
        Released M::Barred(Bar::Stacked) => M::Barred(Bar::Stacked),
        Released M::Barred(Bar::UnpinnedJob(_)) => M::Barred(Bar::UnpinnedJob("gcc".into())),
        Released M::Barred(Bar::DependsOn(_)) => M::Barred(Bar::DependsOn("https://example.org/blas/pull/3".into())),
        Released M::Barred(Bar::Exhausted) => M::Barred(Bar::Exhausted),
        Released M::Asked => M::Asked,
        Newer M::Queued { ahead: 1, .. } => M::Queued { ahead: 1, batch: vec![PullNumber(5), PullNumber(7)] },
        Released M::Queued { ahead: 0, .. } => M::Queued { ahead: 0, batch: Vec::new() },
        Released M::Queued { .. } => M::Queued { ahead: 2, batch: Vec::new() },
        Newer M::Aside(Aside::CannotStart(_)) => M::Aside(Aside::CannotStart("cannot fetch the target branch".into())),
        Newer M::Aside(Aside::RetestStuck) => M::Aside(Aside::RetestStuck),
        Newer M::Aside(Aside::NoAnswer) => M::Aside(Aside::NoAnswer),
        Newer M::Aside(Aside::StatusesNotShown) => M::Aside(Aside::StatusesNotShown),
        Newer M::Aside(Aside::MergeFailed(_)) => M::Aside(Aside::MergeFailed("502 Bad Gateway".into())),
        Newer M::Aside(Aside::AwaitsCheck(_)) => M::Aside(Aside::AwaitsCheck("Required status check \"docs\" is in progress.".into())),
        Newer M::GitHubQueue(QueuePlace::Entering) => M::GitHubQueue(QueuePlace::Entering),
        Newer M::GitHubQueue(QueuePlace::Delayed(_)) => M::GitHubQueue(QueuePlace::Delayed("Required status check \"docs\" is expected.".into())),
        Newer M::GitHubQueue(QueuePlace::Entered) => M::GitHubQueue(QueuePlace::Entered),
        Newer M::GitHubQueue(QueuePlace::Grouped { .. }) => M::GitHubQueue(QueuePlace::Grouped { ahead: vec![PullNumber(3)], verdict: GroupVerdict::Testing }),
        Newer M::GitHubQueue(QueuePlace::Dropped(_)) => M::GitHubQueue(QueuePlace::Dropped(GroupVerdict::Testing)),
        Released M::Refused(_) => M::Refused("Merge commits are not allowed".into()),
        Released M::Merged(None) => M::Merged(None),
        Released M::Merged(Some(Outcome::ByHand)) => M::Merged(Some(Outcome::ByHand)),
        Released M::Merged(Some(Outcome::AsTested)) => M::Merged(Some(Outcome::AsTested)),
        Released M::Merged(Some(Outcome::NotAsTested)) => M::Merged(Some(Outcome::NotAsTested)),
        Released M::Closed => M::Closed,
    };
    map(states, |merge| {
        let lacks_review = merge == M::Asked;
        merging(passed(), merge).with(|pull| pull.standing.review.approvers.retain(|_| !lacks_review))
    })
}

pub fn blames() -> Vec<Case<SamplePull>> {
    use {Blame as B, Flakiness as F, Unsettled as U};
    let blames = every! { B::clone;
        Released B::Change { .. } => B::Change { control: control(false) },
        Released B::Target { .. } => B::Target { control: control(false) },
        Released B::Dependency { .. } => dependency_blame(),
        Released B::Flaky { evidence: F::PassedBefore } => B::Flaky { evidence: F::PassedBefore },
        Released B::Flaky { evidence: F::OnTarget } => B::Flaky { evidence: F::OnTarget },
        Released B::Flaky { evidence: F::KnownCases } => B::Flaky { evidence: F::KnownCases },
        Released B::Infrastructure => B::Infrastructure,
        Released B::Unknown { why: U::ControlsOff } => B::Unknown { why: U::ControlsOff },
        Released B::Unknown { why: U::ControlPending } => B::Unknown { why: U::ControlPending },
        Newer B::Unknown { why: U::ControlNotAsked } => B::Unknown { why: U::ControlNotAsked },
        Released B::Unknown { why: U::ControlDidNotRun } => B::Unknown { why: U::ControlDidNotRun },
        Newer B::Flaky { evidence: F::Counted } => B::Flaky { evidence: F::Counted },
        Newer B::Unknown { why: U::ShownByAnotherJob(_) } => B::Unknown { why: U::ShownByAnotherJob("clang".into()) },
        Newer B::Unknown { why: U::Reruns } => B::Unknown { why: U::Reruns },
        Released B::Unknown { why: U::ControlFailedOtherwise(_) } => B::Unknown { why: U::ControlFailedOtherwise("mpi.h: No such file".into()) },
    };
    map(blames, |blame| if blame == B::Infrastructure { errored() } else { failed(blame) })
}

pub fn label_refusals() -> Vec<Case<SamplePull>> {
    use LabelRefusal as L;
    let refusals = every! { L::clone;
        Released L::TurnedOff => L::TurnedOff,
        Released L::Untrusted => L::Untrusted,
        Released L::HeadNotSeenBefore => L::HeadNotSeenBefore,
        Released L::ForcePushed => L::ForcePushed,
        Released L::TooSoon => L::TooSoon,
        Released L::Retargeted => L::Retargeted,
    };
    map(refusals, |refusal| uninspected().with(|pull| pull.label_refusal = Some(refusal)))
}

/// Each trigger heads a round, and stands in the table of earlier rounds.
pub fn triggers() -> Vec<Case<SamplePull>> {
    use {RequestKind as R, Trigger as T};
    let triggers = every! { T::clone;
        Released T::First => T::First,
        Released T::Resumed => T::Resumed,
        Released T::Retry => T::Retry,
        Released T::TargetMoved => T::TargetMoved,
        Released T::TargetMended => T::TargetMended,
        Released T::MergeQueue => T::MergeQueue,
        Newer T::Unblocked => T::Unblocked,
        Newer T::Search => T::Search,
        Newer T::Confirmation(_) => T::Confirmation(Box::new(super::traces::sample())),
        Newer T::Batch(_) => T::Batch(BatchRun { round: RoundId(3), ahead: vec![PullNumber(5)] }),
        Released T::Requested(_) => T::Requested(Request {
            origin: Origin::Review(ReviewId(1)),
            by: None,
            kind: R::Retest,
        }),
    };
    let requests = every! { R::clone;
        Released R::Retest => R::Retest,
        Released R::RetestAll => R::RetestAll,
        Released R::RetestMatching(_) => R::RetestMatching("gcc*".into()),
        Released R::RetestAny(_) => R::RetestAny(vec!["gcc*".into(), "clang".into()]),
        Released R::TryJobs(_) => R::TryJobs(sha("a")),
        Released R::Run { .. } => R::Run { jobs: "gcc|clang".into(), cases: vec!["gemm".into()] },
    };
    map(triggers.into_iter().chain(map(requests, requested)).collect(), |trigger| {
        let mut pull = passed();
        let mut earlier = SampleRound::new(1, vec![job("gcc", AttemptState::Failed)]).round;
        earlier.plan.trigger = trigger;
        if earlier.plan.commanded_cases().is_none() {
            pull.round_mut().plan.trigger = earlier.plan.trigger.clone();
        }
        pull.with(|pull| pull.earlier.push(earlier))
    })
}

fn with_job_changes(mut pull: SamplePull, changes: JobChanges, tried_by: Option<&str>) -> SamplePull {
    let stamp = JobsStamp { settings: String::new(), file: None };
    let plan = &mut pull.round_mut().plan;
    plan.job_file = Some(JobFileUse { stamp, changes: Some(changes), tried_by: tried_by.map(Into::into) });
    if tried_by.is_some() {
        plan.trigger = requested(RequestKind::TryJobs(sha("a")));
    }
    pull
}

fn job_changes() -> JobChanges {
    JobChanges { added: vec!["clang".into(), "nvcc".into()], removed: vec!["icc".into()], changed: vec!["gcc".into()] }
}

pub fn job_files() -> Vec<Case<SamplePull>> {
    let tried = Some("maintainer");
    vec![
        case(Age::Newer, "changed, and passed", with_job_changes(passed(), job_changes(), None)),
        case(Age::Newer, "changed, and failed", with_job_changes(failed_by_change(), job_changes(), None)),
        case(Age::Newer, "changed, and the target's is broken", with_job_changes(bad_job_file(), job_changes(), None)),
        case(Age::Newer, "only its layout changed", with_job_changes(passed(), JobChanges::default(), None)),
        case(Age::Newer, "tried, and passed", with_job_changes(passed(), job_changes(), tried)),
        case(Age::Newer, "tried, and failed", with_job_changes(failed_by_change(), job_changes(), tried)),
        case(
            Age::Newer,
            "changed, and closed",
            merging(with_job_changes(passed(), job_changes(), None), MergeState::Closed),
        ),
    ]
}

pub fn twins() -> Vec<Case<SamplePull>> {
    let one = |pull| with_twins(pull, &[(12, "release")]);
    let queued = |pull| merging(pull, MergeState::Queued { ahead: 0, batch: Vec::new() });
    vec![
        case(Age::Newer, "two", with_twins(merging(passed(), MergeState::Offered), &[(12, "release"), (14, "@lts")])),
        case(Age::Newer, "automerge asked", one(merging(passed(), MergeState::Asked))),
        case(Age::Newer, "queued", one(queued(passed()))),
        case(Age::Newer, "stale and queued", one(queued(stale(StaleReason::Age)))),
        case(Age::Newer, "not approved", one(passed().with(|pull| pull.standing.review.approvers.clear()))),
        case(Age::Newer, "nothing to test", one(SamplePull::new(one_job(AttemptState::Skipped)))),
    ]
}

fn every_kind_of_cause() -> SamplePull {
    use CauseKind as K;
    let kinds = every! { K::clone;
        Released K::Configure => K::Configure,
        Released K::Compile => K::Compile,
        Released K::Link => K::Link,
        Released K::Test => K::Test,
        Released K::Assertion => K::Assertion,
        Released K::Sanitizer => K::Sanitizer,
        Released K::Crash => K::Crash,
        Released K::Timeout => K::Timeout,
        Released K::Resource => K::Resource,
        Released K::Device => K::Device,
        Released K::Network => K::Network,
        Released K::Other => K::Other,
    };
    let mut pull = failed(Blame::Unknown { why: Unsettled::ControlsOff });
    let causes = &mut pull.round.as_mut().unwrap().diagnosis.causes;
    let model = causes.remove(0);
    for kind in kinds {
        let mut blamed = model.clone();
        blamed.cause.kind = kind.sample;
        causes.push(blamed);
    }
    let first = &mut causes[0];
    first.cause.file = Some("CMakeLists.txt".into());
    first.cause.line = Some(7);
    first.cause.count = 59;
    first.jobs = ["gcc", "clang", "icc", "nvcc", "hipcc", "xlc"].map(Into::into).into();
    first.shared = vec![("backend".into(), "OpenMP".into()), ("type".into(), "float".into())];
    first.drift.push(Drift { what: "gcc --version".into(), before: "gcc 12".into(), after: "gcc 13".into() });
    first.flaky_cases.push(FlakyCase { name: "gemm.race".into(), failures: 3, runs: 40 });
    pull
}

fn matrix() -> SamplePull {
    use AttemptState as S;
    let states = [S::Passed, S::Failed, S::Running, S::Submitting, S::Skipped];
    let places = [("gcc", "Serial"), ("gcc", "OpenMP"), ("clang", "Serial"), ("clang", "OpenMP"), ("nvcc", "Cuda")];
    let jobs = places.into_iter().zip(states).map(|((compiler, backend), state)| {
        let mut job = job(&format!("{compiler}-{backend}"), state);
        job.card.matrix = [("compiler".into(), compiler.into()), ("backend".into(), backend.into())].into();
        job.card.required = compiler != "nvcc";
        job
    });
    let sample = SampleRound::new(5, jobs.collect()).blamed(Blame::Unknown { why: Unsettled::ControlPending });
    SamplePull::new(sample).with(|pull| pull.round_mut().jobs[0].attempts[0].round = RoundId(1))
}

fn depends_on() -> SamplePull {
    let mut pull = passed();
    let merged = PullState::Merged { commit: sha("f"), at: minute(0) };
    for state in [Some(PullState::Open), Some(PullState::Closed), Some(merged), None] {
        let found = state.map(|state| UpstreamPull {
            alias: "BLAS".into(),
            repo: RepoId(2),
            pull: Pull { state, ..pull.snapshot.pull.clone() },
        });
        pull.snapshot.upstream.push(Upstream { url: "https://example.org/blas/pull/3".into(), found });
    }
    pull
}

fn on_target(subject: Subject, mut sample: SampleRound) -> SampleRound {
    sample.round.id = RoundId(8);
    for attempt in sample.round.jobs.iter_mut().flat_map(|job| &mut job.attempts) {
        attempt.round = RoundId(8);
    }
    sample.round.plan.subject = subject;
    sample.round.plan.head = sha("c");
    sample
}

fn after_merge(pull: SamplePull) -> SampleRound {
    on_target(Subject::Merged(PullNumber(1)), pull.round.unwrap())
}

fn merged(then: SamplePull) -> SamplePull {
    merging(passed(), MergeState::Merged(Some(MergeOutcome::AsTested)))
        .with(|pull| pull.after_merge = Some(after_merge(then)))
}

/// The parts of a comment that the lists above do not reach.
pub fn parts() -> Vec<Case<SamplePull>> {
    use AttemptState::{Failed, Passed, Running};
    let commands = |commands: &[(u64, &str, AttemptState)]| {
        let commands = commands.iter().map(|&(id, name, state)| SampleRound::of_command(id, name, state));
        passed().with(|pull| pull.commands = commands.collect())
    };
    let two_jobs = |second| SampleRound::new(5, vec![job("gcc", Passed), job("clang", second)]);
    let optional = |mut sample: SampleRound| {
        sample.round.jobs.last_mut().unwrap().card.required = false;
        SamplePull::new(sample)
    };
    let earlier = |pulls: Vec<SamplePull>| {
        let rounds = pulls.into_iter().zip(1..).map(|(mut pull, id)| {
            pull.round_mut().id = RoundId(id);
            pull.round_mut().plan.head = sha("f");
            pull.round.unwrap().round
        });
        passed().with(|pull| pull.earlier = rounds.collect())
    };
    let mut needy = blocked_job("test", "needs build, which did not pass");
    needy.card.needs.push("build".into());
    let kept = earlier(vec![passed()]).with(|pull| pull.round_mut().jobs[0].attempts[0].round = RoundId(1));
    let unreviewed = |needed| {
        passed().with(|pull| {
            pull.standing.review.approvers.clear();
            pull.standing.review.needed = needed;
        })
    };
    vec![
        case(Age::Released, "every kind of cause", every_kind_of_cause()),
        case(Age::Released, "a matrix", matrix()),
        case(Age::Released, "two passed", SamplePull::new(two_jobs(Passed))),
        case(Age::Released, "one of two failed", SamplePull::new(two_jobs(Failed))),
        case(Age::Released, "no required job", optional(one_job(Passed))),
        case(
            Age::Released,
            "an optional need failed",
            optional(SampleRound::new(5, vec![needy, job("build", Failed)])),
        ),
        case(Age::Released, "no common history", without_code(Basis::Conflict(Vec::new()))),
        case(Age::Released, "one approval is missing", unreviewed(1)),
        case(Age::Released, "no approval is needed", unreviewed(0)),
        case(Age::Released, "advisory", passed().with(|pull| pull.is_advisory = true)),
        case(Age::Released, "dependencies", depends_on()),
        case(Age::Released, "a command runs", commands(&[(6, "soak", Running)])),
        case(Age::Released, "a command failed", commands(&[(6, "soak", Failed)])),
        case(Age::Newer, "two commands", commands(&[(7, "bench", Passed), (6, "soak", Failed)])),
        case(Age::Released, "earlier rounds that could not run", earlier(vec![conflict(), bad_job_file()])),
        case(Age::Newer, "earlier rounds that the author mended", earlier(vec![bad_job_change(), unusable()])),
        case(Age::Newer, "a pass of an earlier head", kept),
        case(Age::Released, "running after the merge", merged(SamplePull::new(one_job(Running)))),
        case(Age::Released, "failed after the merge", merged(failed_by_change())),
        case(Age::Released, "an optional job failed after the merge", merged(optional(two_jobs(Failed)))),
        case(Age::Released, "a broken job file after the merge", merged(bad_job_file())),
        case(Age::Newer, "overdue after the merge", merged(cancelled(CancelReason::Overdue))),
    ]
}

pub fn comments() -> [(&'static str, Vec<Case<SamplePull>>); 10] {
    [
        ("verdicts", verdicts()),
        ("next_steps", next_steps()),
        ("merge_states", merge_states()),
        ("blames", blames()),
        ("label_refusals", label_refusals()),
        ("triggers", triggers()),
        ("job_files", job_files()),
        ("twins", twins()),
        ("parts", parts()),
        ("reruns", super::reruns::cases()),
    ]
}

pub fn notice_of_verdict(pull: &SamplePull) -> NoticeView {
    let round = pull.round.clone().unwrap_or_else(|| one_job(AttemptState::Waiting));
    NoticeView::of_verdict(&pull.standing.verdict, round.facts(&short_transcript))
}

pub fn notices() -> Vec<Case<NoticeView>> {
    let of_verdict = |Case { name, sample, .. }: Case<SamplePull>| {
        use Verdict as V;
        let was_told =
            matches!(sample.standing.verdict, V::Errored | V::Conflict | V::BadJobFile | V::Passed | V::NothingToTest);
        case(if was_told { Age::Released } else { Age::Newer }, name, notice_of_verdict(&sample))
    };
    let red_merge = |pull| NoticeView::of_red_merge(after_merge(pull).facts(&short_transcript));
    let mut linked = NoticeView::of_untested_merge(&sha("c"));
    linked.url = Some("https://example.org/kernels/pull/1#issuecomment-3".into());
    let tried = with_job_changes(passed(), job_changes(), Some("maintainer"));
    let others = [
        case(Age::Newer, "two blames", notice_of_verdict(&super::reruns::flake_beside_a_fault())),
        case(Age::Newer, "passed with its own job file", notice_of_verdict(&tried)),
        case(Age::Newer, "failed after the merge", red_merge(failed_by_change())),
        case(Age::Newer, "overdue after the merge", red_merge(cancelled(CancelReason::Overdue))),
        case(Age::Released, "not as tested", linked),
    ];
    verdicts().into_iter().map(of_verdict).chain(others).collect()
}

pub fn answers() -> Vec<Case<Answer>> {
    use {Answer as A, Refusal as R};
    every! { A::clone;
        Released A::Accepted => A::Accepted,
        Newer A::Help => A::Help,
        Released A::Refused(R::Unknown(_)) => A::Refused(R::Unknown("retset".into())),
        Released A::Refused(R::Usage(_)) => A::Refused(R::Usage("/autotest cancel".into())),
        Released A::Refused(R::NotAFullSha) => A::Refused(R::NotAFullSha),
        Released A::Refused(R::NotTheHead(_)) => A::Refused(R::NotTheHead(sha("f"))),
        Released A::Refused(R::Edited) => A::Refused(R::Edited),
        Released A::Refused(R::Retargeted) => A::Refused(R::Retargeted),
        Released A::Refused(R::Closed) => A::Refused(R::Closed),
        Released A::Refused(R::Uninspected) => A::Refused(R::Uninspected),
        Released A::Refused(R::Held) => A::Refused(R::Held),
        Released A::Refused(R::NothingRuns) => A::Refused(R::NothingRuns),
        Released A::Refused(R::NoSuchJob(_)) => A::Refused(R::NoSuchJob("gcc-*".into())),
        Released A::Refused(R::CannotRun) => A::Refused(R::CannotRun),
        Newer A::Refused(R::NoJobFile) => A::Refused(R::NoJobFile),
        Newer A::Refused(R::TooLong) => A::Refused(R::TooLong),
        Newer A::Refused(R::RetestsSpent) => A::Refused(R::RetestsSpent),
        Newer A::Refused(R::NotAnOverrider) => A::Refused(R::NotAnOverrider),
        Newer A::Refused(R::OverrideTooEarly) => A::Refused(R::OverrideTooEarly),
        Newer A::Refused(R::NothingToOverride(_)) => A::Refused(R::NothingToOverride("gpu-*".into())),
    }
}

pub fn replies() -> Vec<Case<ReplyView>> {
    let reply = |Case { name, age, sample }| Some(case(age, name, ReplyView::new(&sample, &sha("a"), &names())?));
    let to_review =
        |answer, by: Option<&str>| ReplyView::to_review(&answer, &sha("a"), &names(), by.map(Into::into).as_ref());
    let to_reviews = [
        case(Age::Released, "accepted in a review", to_review(Answer::Accepted, Some("maintainer"))),
        case(Age::Released, "refused in a review", to_review(Answer::Refused(Refusal::NothingRuns), None)),
    ];
    answers().into_iter().filter_map(reply).chain(to_reviews).collect()
}

pub fn issues() -> Vec<Case<IssueView>> {
    let issue = |is_red, pulls: Vec<SamplePull>| {
        let rounds = pulls.into_iter().map(|pull| on_target(Subject::Schedule("main".into()), pull.round.unwrap()));
        let rounds = Vec::from_iter(rounds);
        let rounds = Vec::from_iter(rounds.iter().map(|sample| sample.facts(&short_transcript)));
        IssueView::new(&"main".into(), &rounds, is_red, &[])
    };
    vec![
        case(Age::Released, "red", issue(true, vec![failed_by_target(), passed()])),
        case(Age::Newer, "overdue", issue(true, vec![cancelled(CancelReason::Overdue)])),
        case(Age::Released, "green", issue(false, vec![passed()])),
        case(Age::Released, "no longer scheduled", issue(false, Vec::new())),
    ]
}
