//! Samples of all that is said of single cases: their reruns, their excuses, and changes to the suite.

use std::time::Duration;

use super::cases::{Age, Case, case, dependency_blame, failed, likely, passed};
use super::fixtures::{SamplePull, SampleRound, cause, control, job, minute, sha};
use crate::model::{
    Attempt, AttemptId, AttemptState, Basis, Blame, CaseFinding, CaseId, CauseKind, Conclusion, Counts, Doubt,
    ExcuseBar, Flakiness, Inquiry, Nesting, OnTarget, Reach, Rerun, RerunEvidence, RerunWork, RoundId, RoundJob,
    Signature, SomeCases, Submodule, SuiteChange, Unsettled, Verdict,
};
use crate::render::{PullView, Templates};

const FLAKY: Blame = Blame::Flaky { evidence: Flakiness::Counted };
const UNSETTLED: Blame = Blame::Unknown { why: Unsettled::Reruns };

fn change() -> Blame {
    Blame::Change { control: control(true) }
}

fn inner(name: &str) -> CaseId {
    CaseId { name: name.into(), nesting: Nesting::Inside("blas_unit".into()) }
}

fn counts(failures: u32, runs: u32) -> Counts {
    Counts { failures, passes: runs - failures }
}

fn finding(name: &str, own: Counts, target: OnTarget, conclusion: Conclusion) -> CaseFinding {
    CaseFinding { case: inner(name), signature: Signature(name.into()), own, target, conclusion }
}

fn flake() -> CaseFinding {
    finding("blas.racy", counts(1, 2), OnTarget::Tip(counts(1, 3)), Conclusion::Flaky)
}

fn counted(blame: Blame, cases: Vec<CaseFinding>, bar: Option<ExcuseBar>) -> SamplePull {
    failed(blame).with(|pull| {
        let blamed = &mut pull.diagnosis_mut().causes[0];
        blamed.cause = cause(CauseKind::Test, "3 is not 4");
        blamed.reruns = Some(RerunEvidence { job: "gcc".into(), cases, bar });
    })
}

/// It ran from one minute to another.
fn placed(mut attempt: Attempt, id: u64, from: u64, to: u64) -> Attempt {
    attempt.id = AttemptId(id);
    attempt.placed_at = Some(minute(from));
    attempt.started_at = Some(minute(from));
    attempt.ended_at = attempt.state.has_ended().then(|| minute(to));
    attempt
}

fn failed_job(inquiry: Option<Inquiry>) -> RoundJob {
    let mut job = job("gcc", AttemptState::Failed);
    let mut attempt = placed(job.attempts.remove(0), 1, 0, 4);
    attempt.round = RoundId(5);
    attempt.report.reach = Some(Reach::default());
    attempt.inquiry = inquiry;
    job.attempts.push(attempt);
    job
}

fn rerun(of: &Attempt, work: RerunWork, state: AttemptState) -> Attempt {
    let mut attempt = placed(Attempt::new(of.round, state, None, minute(6)), 2, 6, 7);
    let timeout = Duration::ZERO;
    attempt.rerun = Some(Rerun { of: of.id, workspace: of.workspace(), step: 1, work, watched: Vec::new(), timeout });
    attempt
}

fn under_inquiry(job: RoundJob) -> SamplePull {
    SamplePull::new(SampleRound::new(5, vec![job])).with(|pull| pull.standing.verdict = Verdict::Running)
}

/// With a sample that runs in a workspace of this round.
fn sampling(workspace: RoundId) -> SamplePull {
    let mut job = failed_job(None);
    let mut sample = rerun(&job.attempts[0], RerunWork::Cases(vec![inner("blas.racy")]), AttemptState::Running);
    sample.rerun.as_mut().unwrap().workspace.round = workspace;
    job.samples.push(sample);
    under_inquiry(job)
}

pub fn excused() -> SamplePull {
    let mut job = failed_job(Some(Inquiry::Excused(vec![flake()])));
    let later_steps = RerunWork::LaterSteps { owed_results: Vec::new() };
    job.attempts.push(rerun(&job.attempts[0], later_steps, AttemptState::Passed));
    let causes = counted(FLAKY, vec![flake()], None).diagnosis_mut().causes.clone();
    SamplePull::new(SampleRound::new(5, vec![job])).with(|pull| pull.diagnosis_mut().excused = causes)
}

pub fn flake_beside_a_fault() -> SamplePull {
    let broken = finding("blas.dot", counts(5, 5), OnTarget::Tip(counts(0, 5)), Conclusion::Change);
    let flaky = counted(FLAKY, vec![flake()], Some(ExcuseBar::OtherFailure)).diagnosis_mut().causes.remove(0);
    counted(change(), vec![broken], None).with(|pull| pull.diagnosis_mut().causes.push(flaky))
}

fn with_suite(baseline: &str, dropped: SomeCases, newly_skipped: SomeCases) -> SamplePull {
    let change = SuiteChange { jobs: vec!["gcc".into()], baseline: sha(baseline), dropped, newly_skipped, added: 3 };
    passed().with(|pull| pull.diagnosis_mut().suites.push(change))
}

pub fn shrunk() -> SamplePull {
    let dropped = SomeCases { count: 30, first: vec![inner("blas.gemm"), CaseId::program("@lapack`*")] };
    with_suite("f", dropped, SomeCases { count: 1, first: vec![inner("blas.dot")] })
}

/// Four jobs have one link error, and the last has another besides.
pub fn failed_alike() -> SamplePull {
    let mut jobs = ["gcc", "clang", "icc", "nvcc"].map(|name| job(name, AttemptState::Failed));
    for (job, id) in jobs.iter_mut().zip(1..) {
        job.attempts[0] = placed(job.attempts[0].clone(), id, 0, 1);
        job.attempts[0].report.causes = vec![cause(CauseKind::Link, "undefined reference to dgemm")];
    }
    jobs[3].attempts[0].report.causes.push(cause(CauseKind::Link, "undefined reference to cudaMalloc"));
    SamplePull::new(SampleRound::new(5, jobs.into()))
}

pub fn cases() -> Vec<Case<SamplePull>> {
    use {Conclusion as C, OnTarget as T};
    let one = |blame, own, target, conclusion| counted(blame, vec![finding("blas.dot", own, target, conclusion)], None);
    let doubted = |own, target, doubt| one(UNSETTLED, own, target, C::Unknown(doubt));
    let barred = |bar| counted(FLAKY, vec![flake()], Some(bar));
    let target = || Blame::Target { control: control(false) };
    let new = |name| finding(name, counts(3, 3), T::LacksCase, C::Change);
    let lately = finding("blas.axpy", counts(3, 3), T::Lately(counts(0, 40)), C::Change);
    let several = counted(change(), vec![new("blas.gemm"), lately, new("blas.gemv")], None)
        .with(|pull| pull.diagnosis_mut().causes[0].jobs.push("clang".into()));
    let waiting = under_inquiry(failed_job(Some(Inquiry::AwaitsControl { rejected: None })));
    let samples = [
        ("one sample of the target's fault", likely(failed(target()))),
        ("one sample of a dependency's fault", likely(failed(dependency_blame()))),
        ("too few runs", likely(one(change(), counts(2, 2), T::Tip(counts(0, 2)), C::LikelyChange))),
        ("several cases and jobs", several),
        ("broken on the target", one(target(), counts(5, 5), T::Tip(counts(5, 5)), C::Target)),
        ("could be chance", doubted(counts(1, 11), T::Tip(counts(0, 11)), Doubt::Counts)),
        ("a rerun failed", doubted(counts(1, 1), T::NotRun, Doubt::RerunFailed)),
        ("no build of the target", doubted(counts(1, 2), T::NotRun, Doubt::NoTarget)),
        ("excuses are off", barred(ExcuseBar::TurnedOff)),
        ("cut short", barred(ExcuseBar::CutShort)),
        ("a flake beside a fault", flake_beside_a_fault()),
        ("excused", excused()),
        ("a sample runs", sampling(RoundId(5))),
        ("a sample runs on the target", sampling(RoundId(6))),
        ("the target is being built", waiting),
        ("tests added", with_suite("b", SomeCases::default(), SomeCases::default())),
        ("tests lost", shrunk()),
        ("failed alike", failed_alike()),
    ];
    samples.into_iter().map(|(name, sample)| case(Age::Newer, name, sample)).collect()
}

#[test]
fn only_a_place_in_the_repository_is_a_link() {
    let link = |file: &str, line| {
        let mut pull = failed(change());
        let Basis::Ready(code) = &mut pull.round_mut().plan.basis else { unreachable!() };
        code.sources.submodules.push(Submodule { path: "ext/blt".into(), url: String::new(), sha: sha("1") });
        let cause = &mut pull.diagnosis_mut().causes[0].cause;
        cause.file = Some(file.into());
        cause.line = line;
        let comment = Templates::load(None).unwrap().comment(pull.with_facts(PullView::new));
        let start = format!("](https://git.example.org/example/kernels/blob/{}/", sha("a"));
        Some(comment.split_once(&start)?.1.split_once(')')?.0.to_owned())
    };
    assert_eq!(link("./src/a (b)#?é.c", Some(7)).unwrap(), "src/a%20%28b%29%23%3F%C3%A9.c#L7");
    assert_eq!(link("ext/blt.md", Some(7)).unwrap(), "ext/blt.md?plain=1#L7");
    assert_eq!([link("src/a.c", None), link("a.c", None)], [Some("src/a.c".into()), None]);
    for outside in ["/usr/include/stdio.h", "../deps/a.c", "src/../../a.c", "ext/blt/a.c", ""] {
        assert_eq!(link(outside, Some(7)), None, "{outside}");
    }
}
