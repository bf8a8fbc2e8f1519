use indexmap::IndexMap;

use super::*;
use crate::model::*;

fn sha(digit: &str) -> Sha {
    digit.repeat(40).parse().unwrap()
}

/// A round in which every job failed with a cause of its own.
fn red_round(jobs: usize, axes: &[&str]) -> (Round, Diagnosis) {
    let job = |n: usize| {
        let mut attempt = Attempt::new(
            RoundId(1),
            AttemptState::Failed,
            Some("step build exited with 2".into()),
            Timestamp::UNIX_EPOCH,
        );
        attempt.placed_at = attempt.ended_at;
        let matrix: IndexMap<_, _> =
            axes.iter().zip([n / 5, n % 5, 0]).map(|(axis, n)| (axis.to_string(), format!("{axis}-{n}"))).collect();
        let card = JobCard {
            name: format!("a-long-name-with-compiler-and-backend-{n}").into(),
            matrix,
            definition: "".into(),
            inputs: "".into(),
            required: true,
            needs: Vec::new(),
            executor: "local".into(),
            devices: None,
            dependencies: Vec::new(),
            retry_after: Default::default(),
            retry_times: 0,
            controls: true,
            unpinned: false,
        };
        RoundJob { card, attempts: vec![attempt] }
    };
    let jobs = Vec::from_iter((0..jobs).map(job));
    let cause = |job: &RoundJob| BlamedCause {
        cause: Cause {
            kind: CauseKind::Compile,
            message: format!("no match in {} {}", job.card.name, "é".repeat(2000)),
            count: 1,
            file: None,
            line: None,
            signature: Signature(String::new()),
            log_line: None,
        },
        jobs: vec![job.card.name.clone()],
        shared: Vec::new(),
        blame: Blame::Unknown { why: Unsettled::ControlsOff },
        drift: Vec::new(),
        flaky_cases: Vec::new(),
    };
    let diagnosis =
        Diagnosis { causes: jobs.iter().take(10).map(cause).collect(), more: jobs.len().saturating_sub(10) };
    let pin = Pin { url: "https://example.org/kernels.git".into(), branch: "main".into(), sha: sha("a") };
    let base = Base { commit: sha("a"), tree: sha("b"), dependencies: Vec::new() };
    let sources = Sources::of_commit("K".into(), pin, sha("b"));
    let basis = Basis::Ready(Box::new(Code { sources, dependencies: Vec::new(), base, newly_disabled: Vec::new() }));
    let plan = Plan::of_trusted(None, Subject::Pull(PullNumber(1)), &"main".into(), &sha("a"), basis, 100);
    let at = Timestamp::UNIX_EPOCH;
    (
        Round {
            id: RoundId(1),
            plan,
            started_at: at,
            ended_at: Some(at),
            cancelled: None,
            tally: Tally::default(),
            jobs,
        },
        diagnosis,
    )
}

fn comment(round: &Round, diagnosis: &Diagnosis, standing: &Standing, reproducer: &str) -> String {
    let at = Timestamp::UNIX_EPOCH;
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
        created_at: at,
        updated_at: at,
    };
    let (activity, trust, upstream) = Default::default();
    let snapshot =
        Snapshot { repo: RepoId(1), pull, began: at, at, activity, trust, is_in_doubt: false, tip: None, upstream };
    let line = |n| format!("line {n}: {}", "template argument deduction failed ".repeat(5));
    let transcript = |_| {
        let excerpt = (1..=30).map(|n| LogLine { line: n, text: line(n) }).collect();
        Some(Transcript {
            excerpt,
            tail: (1..=100).map(line).collect(),
            reproducer: Some(reproducer.into()),
            in_place: None,
        })
    };
    let [retest, wip, stale, automerge] = ["retest", "wip", "stale", "automerge"].map(Label::from);
    Templates::load(None).unwrap().comment(PullView::new(PullFacts {
        snapshot: &snapshot,
        record: &Record::default(),
        standing,
        names: &Names { inspected: None, retest, wip, stale, automerge },
        is_advisory: false,
        round: Some(RoundFacts {
            round,
            diagnosis,
            transcript: &transcript,
            dashboard: Some("https://ci.example.org"),
        }),
        label_refusal: None,
        commands: &[],
        after_merge: None,
        rounds: &[],
    }))
}

fn failed(round: &Round) -> Standing {
    Standing {
        inspection: Inspection::Cleared(Admission::Trusted),
        verdict: Verdict::Failed,
        review: ReviewCount { approvers: Vec::new(), objectors: Vec::new(), needed: 1 },
        merge: MergeState::ByHand,
        round: Some(round.id),
        tally: Tally::of(&round.jobs),
        retry_at: None,
        retest_waits: false,
        missing_jobs: Vec::new(),
        twins: Vec::new(),
        is_parked: false,
    }
}

#[test]
fn five_hundred_failed_jobs_fit_with_the_verdict_the_causes_and_a_reproducer() {
    for axes in [&[][..], &["compiler", "backend"], &["compiler", "backend", "type"]] {
        let (round, diagnosis) = red_round(500, axes);
        let text = comment(&round, &diagnosis, &failed(&round), &"make -j\n".repeat(300));
        assert!(text.len() <= MOST_BYTES, "{}", text.len());
        assert!(text.contains("500 of 500 required jobs failed") && text.contains("**Next:**"));
        assert_eq!(text.matches("<!-- autotester:blame unknown -->").count(), 10);
        assert!(text.contains("make -j") && text.contains("more failed jobs do not fit"));
        assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
    }
}

#[test]
fn tails_shrink_before_anything_else_and_keep_their_ends() {
    let (round, diagnosis) = red_round(1, &[]);
    assert!(comment(&round, &diagnosis, &failed(&round), "make").contains("Last 100 lines"));
    let (round, diagnosis) = red_round(4, &[]);
    let text = comment(&round, &diagnosis, &failed(&round), "make");
    assert!(!text.contains("Last 100 lines") && !text.contains("do not fit"));
    assert_eq!((text.matches("line 100:").count(), text.matches("```sh\nmake\n").count()), (4, 4));
}

#[test]
fn a_reproducer_that_cannot_fit_is_left_out_and_its_log_is_not() {
    let (round, diagnosis) = red_round(1, &[]);
    let text = comment(&round, &diagnosis, &failed(&round), &"make -j\n".repeat(10_000));
    assert!(
        !text.contains("make -j") && text.contains("line 100:") && text.contains("`autotester reproduce`"),
        "{text}"
    );
}

#[test]
fn every_verdict_has_a_headline_and_a_next_step_of_its_own() {
    let (round, diagnosis) = red_round(0, &[]);
    let verdicts = [
        Verdict::Uninspected,
        Verdict::Draft,
        Verdict::Wip,
        Verdict::Unwatched,
        Verdict::Troubled("cannot fetch".into()),
        Verdict::Exhausted,
        Verdict::Running,
        Verdict::Cancelled(CancelReason::Closed),
        Verdict::Conflict,
        Verdict::BadJobFile,
        Verdict::Failed,
        Verdict::Errored,
        Verdict::Blocked,
        Verdict::Passed,
        Verdict::NothingToTest,
        Verdict::Stale(StaleReason::Age),
        Verdict::Stale(StaleReason::TargetMoved),
    ];
    let mut headlines = std::collections::BTreeSet::new();
    for verdict in verdicts {
        let is_green = verdict.is_green();
        let text = comment(&round, &diagnosis, &Standing { verdict, ..failed(&round) }, "");
        let headline = text.lines().nth(1).unwrap().to_owned();
        assert!(headline.starts_with("### ") && text.contains("**Next:**"), "{text}");
        assert_eq!(headline.contains('✅'), is_green, "{headline}");
        assert!(headlines.insert(headline), "{text}");
    }
}

#[test]
fn a_command_in_a_review_is_answered_in_words_even_when_accepted() {
    let [retest, wip, stale, automerge] = ["retest", "wip", "stale", "automerge"].map(Label::from);
    let names = Names { inspected: None, retest, wip, stale, automerge };
    let view = ReplyView::to_review(&Answer::Accepted, &sha("a"), &names, Some(&"maintainer".into()));
    assert_eq!(
        Templates::load(None).unwrap().reply(&view),
        "**To the command in maintainer's review:**\n\nAccepted. The status comment shows what follows."
    );
}
