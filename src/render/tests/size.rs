//! What a comment gives up in order to fit.

use super::cases::passed;
use super::fixtures::{SamplePull, SampleRound, cause, job};
use crate::model::{
    AttemptState, Blame, Case, CaseStatus, CauseKind, FailedCase, LogLine, Nesting, Signature, Transcript, Unsettled,
};
use crate::render::templates::MOST_BYTES;
use crate::render::{PullView, Templates};

fn red_pull(jobs: usize, axes: &[&str]) -> SamplePull {
    SamplePull::new(red_round(jobs, axes))
}

/// Every job failed with a cause of its own.
fn red_round(jobs: usize, axes: &[&str]) -> SampleRound {
    let job = |n: usize| {
        let mut job = job(&format!("a-long-name-with-compiler-and-backend-{n}"), AttemptState::Failed);
        let values = axes.iter().zip([n / 5, n % 5, 0]);
        job.card.matrix = values.map(|(axis, n)| (axis.to_string(), format!("{axis}-{n}"))).collect();
        let attempt = &mut job.attempts[0];
        attempt.placed_at = attempt.ended_at;
        attempt.report.causes = vec![cause(CauseKind::Compile, &format!("no match in {n} {}", "é".repeat(2000)))];
        job
    };
    let mut sample =
        SampleRound::new(1, (0..jobs).map(job).collect()).blamed(Blame::Unknown { why: Unsettled::ControlsOff });
    sample.diagnosis.causes.truncate(10);
    sample.diagnosis.more = jobs.saturating_sub(10);
    sample
}

fn comment(mut pull: SamplePull, reproducer: &str) -> String {
    let line = |n| format!("line {n}: {}", "template argument deduction failed ".repeat(5));
    pull.transcript = Transcript {
        excerpt: (1..=30).map(|n| LogLine { line: n, text: line(n) }).collect(),
        tail: (1..=100).map(line).collect(),
        reproducer: Some(reproducer.into()),
        in_place: None,
    };
    let text = Templates::load(None).unwrap().comment(pull.with_facts(PullView::new));
    assert!(text.len() <= MOST_BYTES, "{}", text.len());
    assert_eq!(text.matches("<details>").count(), text.matches("</details>").count());
    text
}

#[test]
fn five_hundred_failed_jobs_fit_with_the_verdict_the_causes_and_a_reproducer() {
    for axes in [&[][..], &["compiler", "backend"], &["compiler", "backend", "type"]] {
        let text = comment(red_pull(500, axes), &"make -j\n".repeat(300));
        assert!(text.contains("500 of 500 required jobs failed") && text.contains("**Next:**"));
        assert_eq!(text.matches("<!-- autotester:blame unknown -->").count(), 10);
        assert!(text.contains("make -j") && text.contains("more failed jobs do not fit"));
    }
}

#[test]
fn tails_shrink_before_anything_else_and_keep_their_ends() {
    assert!(comment(red_pull(1, &[]), "make").contains("Last 100 lines"));
    let text = comment(red_pull(4, &[]), "make");
    assert!(!text.contains("Last 100 lines") && !text.contains("do not fit"));
    assert_eq!(text.matches("line 100:").count(), 4);
    assert_eq!(text.matches("```sh\nmake\n").count(), 4);
}

#[test]
fn a_reproducer_that_cannot_fit_is_left_out_and_its_log_is_not() {
    let text = comment(red_pull(1, &[]), &"make -j\n".repeat(10_000));
    assert!(
        !text.contains("make -j") && text.contains("line 100:") && text.contains("`autotester reproduce`"),
        "{text}"
    );
}

#[test]
fn the_links_of_later_jobs_cases_go_before_any_reproducer() {
    let failed = |n| FailedCase {
        case: Case {
            name: format!("{n} {}", "é".repeat(300)),
            status: CaseStatus::Failed,
            message: None,
            nesting: Nesting::Plain,
            millis: None,
        },
        signature: Signature("test".into()),
    };
    let mut sample = red_round(4, &[]);
    for job in &mut sample.round.jobs {
        job.attempts[0].report.failed_cases = (0..15).map(failed).collect();
    }
    let text = comment(SamplePull::new(sample), "make");
    assert_eq!([text.matches("/tests?q=").count(), text.matches("```sh\nmake\n").count()], [15, 4]);
}

/// The commands `run job-N`, of which the oldest `failed` failed and the others passed.
fn with_commands(count: u64, failed: u64) -> SamplePull {
    let command = |n| {
        let state = if n < failed { AttemptState::Failed } else { AttemptState::Passed };
        SampleRound::of_command(10 + n, &format!("job-{n}"), state)
    };
    passed().with(|pull| pull.commands = (0..count).rev().map(command).collect())
}

#[test]
fn an_old_failed_command_outlasts_any_number_of_newer_passes() {
    let text = comment(with_commands(200, 1), "make");
    assert!(text.contains("#### ❌ `run job-0`") && text.contains("Last 100 lines"), "{text}");
    assert!(text.contains("#### ✅ `run job-199`") && text.contains("more commands"), "{text}");
}

#[test]
fn passed_commands_give_up_their_room_before_failed_ones() {
    let text = comment(with_commands(6, 4), "make");
    assert_eq!(text.matches("#### ❌ `run job-").count(), 4, "{text}");
    assert!(!text.contains("#### ✅") && text.contains("- ✅ `run job-5`"), "{text}");
}

#[test]
fn failed_commands_that_do_not_fit_are_listed_before_the_passes() {
    let text = comment(with_commands(60, 25), "make");
    assert_eq!(text.matches("❌ `run job-").count(), 25, "{text}");
}
